import colorsys
import dataclasses
import pickle
import subprocess
import sys

import numba
import numpy as np
import pytest
from PIL import Image
from scipy.fft import dctn

from huesift.decode import Picture, decode
from huesift.describe.classes import DEFAULT_CLASSES, STATIC_CLASSES, Classes
from huesift.describe.columns import EMBEDDING_SCALE, row_dtype
from huesift.describe.rows import Describer, class_limits
from huesift.describe.voters import VOTERS, borda
from huesift.describe.weights import shipped_network
from huesift.errors import InputError
from huesift_kernels.colour import to_colours
from huesift_kernels.layout import CHANNELS, PLACES, dct_term
from huesift_kernels.matrix import add_levels
from huesift_kernels.resample import resample, scratch_for
from tests.twins import describe as twin
from tests.twins import voters as twin_voters

WIDEST = Classes(
    hue_starts=tuple(range(3, 256, 4)),
    saturation_starts=tuple(range(0, 256, 32)),
    lightness_starts=tuple(range(0, 256, 32)),
)
NARROWEST = Classes(hue_starts=(200,), saturation_starts=(0,), lightness_starts=(0,), saturation_min=0)


def _working_images():
    rng = np.random.default_rng(0)
    noise = [rng.integers(0, 256, (side, side, 3), np.uint8) for side in (2, 3, 5, 8, 13, 24, 40, 64)]
    smooth = [np.asarray(Image.fromarray(each).resize((64, 64), Image.Resampling.BICUBIC)) for each in noise]
    flat = [np.full((64, 64, 3), colour, np.uint8) for colour in (0, 255, (255, 0, 0), (10, 200, 90))]
    checks = np.indices((64, 64, 3))[:2].sum(axis=0).astype(np.uint8) % 2 * 255
    halves = np.zeros((64, 64, 3), np.uint8)
    halves[:32, :, 2] = halves[32:, :, :2] = 255
    return [*smooth, *flat, checks, halves, smooth[4] // 8 + 100, smooth[3][..., :1].repeat(3, axis=2)]


IMAGES = _working_images()


def describe(image, classes=DEFAULT_CLASSES):
    return Describer(classes).describe(decode(image))


def planes_of(image):
    return np.ascontiguousarray(image.transpose(2, 0, 1))


def resampled(pixels, box, shape=(64, 64)):
    planes = np.empty((3, *shape), np.uint8)
    resample(pixels, *box, planes, scratch_for(pixels))
    return planes.transpose(1, 2, 0)


@pytest.mark.parametrize(
    "size", [(1, 1), (3, 10), (5, 11), (64, 64), (94, 125), (375, 500), (20000, 12), (2, 3000)]
)
def test_resampling_gives_the_mean_of_each_area(size):
    pixels = np.random.default_rng(1).integers(0, 256, (*size, 3), np.uint8)
    height, width = size
    for box, shape in (
        ((0, 0, width, height), (64, 64)),
        ((0.1 * width, 0.2 * height, 0.77 * width, height), (16, 256)),
    ):
        assert abs(resampled(pixels, box, shape) - twin.area_means(pixels, box, shape)).max() < 0.501
        assert (resampled(np.full_like(pixels, (255, 1, 128)), box, shape) == (255, 1, 128)).all()


@numba.njit
def _convert(planes, colours):
    to_colours(planes, colours)


def converted(pixels):
    colours = np.empty((5, 4096), np.uint8)
    _convert(np.ascontiguousarray(pixels.T).reshape(3, 64, 64), colours.ravel())
    return colours


def test_colours_equal_the_twin_over_the_whole_cube():
    for start in range(0, 1 << 24, 4096):
        pixels = np.arange(start, start + 4096, dtype="<u4").view(np.uint8).reshape(-1, 4)[:, :3]
        assert np.array_equal(converted(pixels), twin.colours(pixels))


def test_colours_are_within_one_step_of_colorsys():
    steps = [0, 1, 2, *range(7, 250, 10), 252, 253, 254, 255]
    for pixels in np.stack(np.meshgrid(steps, steps, steps), axis=-1).astype(np.uint8).reshape(8, 4096, 3):
        hls = np.array([colorsys.rgb_to_hls(*pixel) for pixel in (pixels / 255).tolist()]).T
        hsv = np.array([colorsys.rgb_to_hsv(*pixel) for pixel in (pixels / 255).tolist()]).T
        assert abs(converted(pixels) - 255 * np.array([hls[0], hls[2], hls[1], hsv[1], hsv[2]])).max() <= 1


def test_the_dct_agrees_with_scipy():
    cells = np.random.default_rng(2).uniform(0, 255, (3, 8, 8))
    term = numba.njit(lambda values, index: dct_term(values, index))
    expected = dctn(cells, axes=(1, 2), norm="ortho").reshape(3, 64)[CHANNELS, PLACES]
    assert [term(cells.ravel(), index) for index in range(12)] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("classes", [DEFAULT_CLASSES, STATIC_CLASSES, WIDEST, NARROWEST])
def test_the_matrix_and_its_vectors_equal_the_twin(classes):
    for image in IMAGES:
        found, expected = describe(image, classes), twin.matrix(image, classes)
        assert np.array_equal(found.matrix, expected)
        assert np.array_equal(found.hue, expected.sum(axis=1))
        assert np.array_equal(found.qualifier, expected.sum(axis=0))
        totals = np.ones((3, 256), np.int64)
        add_levels(planes_of(image), class_limits(classes), totals)
        assert np.array_equal(totals - 1, twin.levels(image, classes))


@pytest.mark.parametrize("image", IMAGES)
def test_each_descriptor_equals_its_twin(image):
    found, features = describe(image), Describer().features(decode(image))
    row = found.row[0]
    assert np.array_equal(found.rgb, twin.rgb(image))
    assert np.array_equal(found.hsv, twin.hsv(image))
    assert found.layout.tolist() == twin.layout(image)
    assert row["dominant"].tolist() == twin.dominant(image)
    for name in ("rgb", "hsv", "edges"):
        assert np.array_equal(row[name], twin.roots(getattr(twin, name)(image)))
    stored = [row[name].ravel() for name in ("rgb", "hsv", "edges", "dominant", "layout")]
    assert np.array_equal(features, np.concatenate([twin.texture(image), *stored, np.zeros(4)]))
    assert abs(found.embedding - twin.embedding(features, shipped_network())).max() < 3 / EMBEDDING_SCALE


def test_known_pictures():
    red, gray = (
        describe(np.full((5, 9, 3), (255, 0, 0), np.uint8)),
        describe(np.full((99, 7, 3), 200, np.uint8)),
    )
    assert red.matrix[0, 5] == 1  # the class that wraps; middle lightness, full saturation
    assert red.dominant == [((255, 0, 0), 1.0)]
    assert gray.matrix[-1, 6] == 1
    assert gray.layout.tolist() == [54, 16, 16, 16, 16, 16, 32, 16, 16, 32, 16, 16]
    stripes = np.zeros((64, 64, 3), np.uint8)
    stripes[:, ::2] = 255
    assert describe(stripes).edges.tolist() == [1] * 16 + [0] * 64


def test_texture_is_the_same_in_a_mirror():
    for image in IMAGES[:8]:
        assert np.array_equal(twin.texture(image), twin.texture(image[:, ::-1]))


def test_embeddings_have_one_exact_length_so_each_is_nearest_to_itself():
    rng = np.random.default_rng(3)
    noisy = [
        np.clip(image + rng.integers(-2, 3, image.shape), 0, 255).astype(np.uint8) for image in IMAGES * 20
    ]
    vectors = np.concatenate([describe(image).row["embedding"] for image in noisy]).astype(int)
    products = vectors @ vectors.T
    assert (products.diagonal() == EMBEDDING_SCALE**2).all()
    assert products.max() == EMBEDDING_SCALE**2


def test_the_embedding_does_not_depend_on_the_classes():
    assert np.array_equal(describe(IMAGES[3]).embedding, describe(IMAGES[3], WIDEST).embedding)


def test_a_border_is_part_of_the_papers_descriptors():
    framed = np.pad(IMAGES[4][:32, :32], ((16, 16), (16, 16), (0, 0)))
    found = describe(framed)
    assert np.array_equal(found.hsv, twin.hsv(framed))
    assert found.row["box"][0].tolist() != [0, 0, 1, 1]


def test_describing_into_rows_touches_only_that_row_and_not_its_file_fields():
    describer = pickle.loads(pickle.dumps(Describer()))
    facts = {
        "width": 7,
        "height": 8,
        "depth": 16,
        "frames": 300,
        "metadata": 9,
        "taken": -5,
        "quality": 101,
        "alpha": True,
    }
    rows = np.zeros(3, describer.dtype)
    rows["origin"] = 2
    before = rows.copy()
    describer.describe_into(Picture(IMAGES[2], **facts), rows, 1)
    assert {name: rows[name][1] for name in facts} == facts
    assert rows[::2].tobytes() == before[::2].tobytes()
    assert rows["origin"][1] == 2
    assert np.array_equal(rows["embedding"][1], describe(IMAGES[2]).row["embedding"][0])
    with pytest.raises(TypeError, match="other classes"):
        describer.describe_into(decode(IMAGES[2]), np.zeros(1, row_dtype(NARROWEST)), 0)


def test_a_row_leaves_room_for_its_key():
    assert row_dtype(DEFAULT_CLASSES).itemsize <= 1880


@pytest.mark.parametrize("name", VOTERS)
def test_each_voter_equals_its_twin(name):
    voter = VOTERS[name]
    stored = np.concatenate([describe(image).row[voter.column] for image in IMAGES])
    rows = np.array([9, 0, 3, 3])
    for at, query in enumerate(stored):
        found = voter.distances(query, stored)
        expected = [twin_voters.DISTANCES[name](query.astype(float), each.astype(float)) for each in stored]
        assert found == pytest.approx(expected, rel=1e-5, abs=1e-6)
        assert voter.scores(found)[at] == 1
        assert found.max() <= np.float32(voter.farthest) * 1.001
        assert np.array_equal(voter.distances(query, stored, rows), found[rows])
    assert (
        len(voter.distances(stored[0], stored, rows[:0])) == len(voter.distances(stored[0], stored[:0])) == 0
    )


def test_the_hue_voter_takes_any_classes_but_not_a_mixture():
    few, usual = (
        np.concatenate([describe(image, each).row["hue"] for image in IMAGES])
        for each in (NARROWEST, DEFAULT_CLASSES)
    )
    expected = [twin_voters.hellinger(few[0], each) for each in few]
    assert VOTERS["hue"].distances(few[0], few) == pytest.approx(expected, abs=1e-6)
    with pytest.raises(InputError, match="other classes"):
        VOTERS["hue"].distances(few[0], usual)


def test_borda_gives_the_papers_example():
    preferences = np.array(
        [
            [[0, 0, 0], [1, 0, 1], [1, 0, 0]],
            [[0, 0, 1], [1, 0, 1], [0, 0, 0]],
            [[0, 1, 0], [0, 0, 0], [1, 1, 0]],
        ]
    )
    assert borda(preferences.sum(axis=1)).tolist() == [2, 4, 3]  # a column's sum counts those ahead


def test_borda_equals_its_twin_with_ties():
    distances = np.random.default_rng(4).integers(0, 20, (3, 200)) / 8
    assert np.array_equal(borda(distances), twin_voters.borda(distances))
    assert borda(np.zeros((3, 0))).tolist() == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hue_starts": (5, 200, 100)}, "round the circle"),
        ({"hue_starts": (5, 5)}, "distinct"),
        ({"hue_starts": ()}, "1 to 64"),
        ({"hue_starts": (1.5, 256)}, "whole numbers"),
        ({"lightness_starts": (10, 20)}, "from 0"),
        ({"lightness_min": 250, "lightness_max": 10}, "at most lightness_max"),
    ],
)
def test_impossible_classes_are_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        dataclasses.replace(DEFAULT_CLASSES, **change)


def test_classes_come_from_a_file_or_a_name(tmp_path):
    path = tmp_path / "classes.json"
    WIDEST.save(path, images=3)
    assert Classes.load(path) == WIDEST
    assert Classes.load("static").hue_starts[0] == 246
    for content in (b"[1]", b"{", b"\xff\xd8\xff", b"[" * 100_000):
        path.write_bytes(content)
        with pytest.raises(InputError, match="huesift learn"):
            Classes.load(path)


def test_declaring_a_describer_does_not_load_numba():
    code = "import sys, huesift.describe.rows as rows; rows.Describer(); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"False"

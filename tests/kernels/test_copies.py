import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from bench.fit_palette import features
from bench.lookalikes import scene
from huesift.copies import geometry
from huesift.decode import decode
from huesift.describe.rows import Describer
from huesift.describe.weights import palette_weights
from huesift.search.cells import Cells, empty_best, unpack
from huesift_kernels import align as aligning
from huesift_kernels.windows import ASPECTS, SPANS, WINDOWS
from tests.twins import copies as twin


def row_of(image):
    return Describer().describe(decode(image)).row


def align(first, second):
    matches = geometry.match_one(row_of(first), row_of(second))
    return tuple(matches["warp"][0, :6]) if len(matches) else None


def clustered(rng, count, size=64, length=127):
    points = rng.normal(size=(40, size))[rng.integers(40, size=count)] + 0.4 * rng.normal(size=(count, size))
    return (
        np.round(length * points / np.linalg.norm(points, axis=1, keepdims=True))
        .clip(-127, 127)
        .astype(np.int8)
    )


@pytest.mark.parametrize("seed", range(12))
def test_exhaustive_top_k_equals_its_twin(seed):
    rng = np.random.default_rng(seed)
    rows, size, count = rng.integers(1, 900), rng.choice([32, 64, 96, 128]), rng.choice([1, 9, 890])
    vectors = clustered(rng, rows, size, 256)[rng.integers(rows, size=rows)]  # with ties
    queries = np.vstack([vectors, -vectors, clustered(rng, rows, size, 256)])[
        rng.integers(3 * rows, size=1 + 3 * seed)
    ]
    hidden = rng.random(rows) < 0.2
    best = empty_best(len(queries), count)
    Cells.single(rows).offer(queries, vectors, best, hidden=hidden.view(np.uint8))
    for query, found, dots in zip(queries, *unpack(best), strict=True):
        assert (found[found >= 0].tolist(), dots[found >= 0].tolist()) == twin.top(
            query, vectors, count, hidden
        )


@pytest.mark.parametrize("cells", [1, 12])
@pytest.mark.parametrize("queries", [1, 200])
def test_a_turned_shape_finds_its_row(cells, queries):
    rng = np.random.default_rng(0)
    vectors = clustered(rng, 2000)
    turned = np.array([twin.turn_shape(vector, rng.integers(8)) for vector in vectors[:queries]], np.int8)
    best = empty_best(queries, 1)
    Cells.build(vectors, cells, turned=True, workers=2).offer(turned, vectors, best, probes=2)
    found, dots = unpack(best)
    assert found[:, 0].tolist() == list(range(queries))
    assert (dots[:, 0] == (turned.astype(int) ** 2).sum(axis=1)).all()


def test_a_query_meets_a_bounded_part_of_a_crowded_cell():
    rng = np.random.default_rng(0)
    vectors = clustered(rng, 4000)
    cells, best = Cells.build(vectors, 2, turned=False, workers=1), empty_best(4000, 300)
    cells.offer(vectors, vectors, best, probes=1, widest=128)
    found, _ = unpack(best)
    assert (found >= 0).sum(axis=1).max() == 128
    assert (found == np.arange(4000)[:, None]).any(axis=1).all()


@pytest.mark.parametrize("seed", range(20))
def test_trimming_equals_its_twin(seed):
    rng = np.random.default_rng(seed)
    paper = ("white", "black", "navy")[seed % 3]
    margins = tuple(int(margin) for margin in rng.integers(0, 25, 4) * (rng.random(4) < 0.6))
    image = ImageOps.expand(scene(seed, (90, 70)), margins, paper)
    if margins[3] > 15:
        ImageDraw.Draw(image).text((margins[0] + 20, image.height - 14), "a caption", "gray")
    box = np.round(row_of(image)["box"][0] * np.tile(image.size, 2))
    assert tuple(box) == twin.trim(np.asarray(image))
    assert abs(box - [*margins[:2], margins[0] + 90, margins[1] + 70]).max() <= 2


@pytest.mark.parametrize("seed", range(4))
def test_the_copy_descriptors_equal_their_twin(seed):
    image = scene(seed, (64, 64))
    row = row_of(image)
    luma = (np.asarray(image) @ [77, 150, 29]).reshape(32, 2, 32, 2).sum(axis=(1, 3))
    assert (row["thumb"][0] == (luma + 512) // 1024).all()
    assert abs(row["shape"][0] - 127 * twin.window_shape(row["thumb"][0], (0, 1), (0, 1))).max() < 0.55
    palette = features(row)[0].astype(float) @ palette_weights().transpose(0, 2, 1).reshape(-1, 64)
    assert abs(row["palette"][0] - 127 * palette / np.linalg.norm(palette)).max() < 0.51


@pytest.mark.parametrize("turn", range(8))
def test_the_best_window_equals_its_twin(turn):
    whole = np.asarray(scene(turn, (200, 160)).convert("L"))
    crop = twin.turn_picture(whole[20:140, 5 * turn : 5 * turn + 150], turn)
    rows = [row_of(Image.fromarray(pixels)) for pixels in (whole, crop)]
    columns = geometry.stacked_columns(*rows)
    scores, poses = geometry.fit_windows(columns, np.array([0]), np.array([1]))
    window, found = divmod(int(poses[0]), 8)
    assert (twin.turn_picture(crop, found) == whole[20:140, 5 * turn : 5 * turn + 150]).all()
    shape = twin.turn_shape(rows[1]["shape"][0], found) / 127
    fitting = np.flatnonzero(abs(ASPECTS) < 0.06)
    near = fitting[np.argsort(abs(SPANS[WINDOWS[fitting]] - SPANS[WINDOWS[window]]).sum(axis=(1, 2)))[:10]]
    expected = [twin.window_shape(rows[0]["thumb"][0], *SPANS[WINDOWS[each]]) @ shape for each in near]
    assert (window, scores[0]) == (near[np.argmax(expected)], pytest.approx(max(expected), abs=1e-3))


@pytest.mark.parametrize("seed", range(6))
def test_alignment_equals_its_twin(seed):
    image = scene(seed, (200, 200))
    outer, inner = (row_of(each)["thumb"] for each in (image, image.crop((10, 20, 170, 180))))
    start = np.array([[[0.8, 0, -0.05], [0, 0.8, 0]]]) + np.random.default_rng(seed).normal(
        0, 0.015, (1, 2, 3)
    )
    expected, agreement = twin.align(outer[0], inner[0], start[0])
    scores = np.empty(1, np.float32)
    aligning.align(outer.copy(), inner.copy(), -1, start, scores)
    assert (start[0], scores[0]) == (pytest.approx(expected, abs=1e-3), pytest.approx(agreement, abs=2e-3))
    assert start[0] == pytest.approx(np.array([[0.8, 0, -0.05], [0, 0.8, 0]]), abs=0.01)


def test_warps_are_in_whole_frames_and_in_either_direction():
    image = scene(1, (400, 300))
    framed, crop = ImageOps.expand(image, 50, "white"), ImageOps.mirror(image.crop((100, 50, 400, 300)))
    assert align(framed, crop) == pytest.approx((-0.6, 0, 0.9, 0, 0.625, 0.25), abs=0.02)
    assert align(crop, framed) == pytest.approx((-1 / 0.6, 0, 1.5, 0, 1.6, -0.4), abs=0.05)
    assert align(image, scene(2, (400, 300))) is None

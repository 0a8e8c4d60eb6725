import numpy as np
import pytest
from PIL import Image, ImageOps

from huesift.copies.keypoints import match_pair
from huesift.copies.transform import Transform
from huesift.decode import decode
from huesift.demo import draw_scene
from huesift.describe.rows import Describer
from huesift.search.keypoint_index import MIRROR
from huesift_kernels.matching import MODELS, match_keypoints
from tests.support.textures import texture
from tests.twins import matching as twin

#: Each takes shares of a copy's frame to shares of its source's.
WARPS = {
    "crop": Transform.onto(0.3, 0.2, 0.8, 0.7),
    "mirrored crop": Transform.onto(0.9, 0.2, 0.3, 0.8),
    "pasted": Transform.onto(-0.6, -0.2, 1.4, 1.8),
    "turned": Transform(0.82, -0.43, 0.3, 0.76, 0.82, -0.3),
    "skewed": Transform(1, 0.25, -0.1, 0, 1, 0),
    "perspective": Transform(1.2, 0.1, -0.05, 0.1, 1.1, -0.05, 0.25, 0.05),
}


def row_of(image):
    return Describer(keypoints=True).describe(decode(image)).row


def warped(image, warp):
    frame = Transform.onto(0, 0, *image.size)
    terms = frame.after(warp.after(frame.inverse()))
    return image.transform(image.size, Image.Transform.PERSPECTIVE, terms, Image.Resampling.BICUBIC)


@pytest.mark.parametrize("name", WARPS)
def test_a_warp_is_recovered(name):
    source, warp = texture(1), WARPS[name]
    best = match_pair(row_of(source), row_of(warped(source, warp)))[0]
    assert max(Transform(*best["warp"].tolist()).gap(warp)) < 0.04


def test_unrelated_and_plain_pictures_do_not_match():
    rows = [row_of(image) for image in (*map(texture, range(6)), Image.new("RGB", (300, 200), "gray"))]
    assert not any(len(match_pair(one, other)) for at, one in enumerate(rows) for other in rows[:at])


def side_by_side(*seeds):
    return np.hstack([texture(seed, (240, 360)) for seed in seeds])


def test_two_shared_pictures_give_two_warps():
    matches = match_pair(row_of(side_by_side(1, 2)), row_of(side_by_side(2, 1)))
    assert sorted(matches["warp"][:, 2]) == pytest.approx([-0.5, 0.5], abs=0.02)


@pytest.mark.parametrize("name", [*WARPS, "swapped", "unrelated", "scene"])
def test_the_kernel_finds_its_twins_homographies(name):
    images = {
        "swapped": lambda: (side_by_side(1, 2), side_by_side(2, 1)),
        "unrelated": lambda: (texture(2), texture(3)),
        "scene": lambda: (draw_scene(1), ImageOps.mirror(draw_scene(1).rotate(20))),
    }.get(name, lambda: (texture(2), warped(texture(2), WARPS[name])))()
    rows = np.concatenate([row_of(image) for image in images])
    codes, places, counts = (
        np.ascontiguousarray(rows[f"keypoint_{x}"]) for x in ("codes", "places", "count")
    )
    codes, widths = codes.view(np.int64), np.sqrt(rows["width"] / rows["height"])
    jobs, owners = np.array([[0, 1, 0], [0, 1, MIRROR]]), np.zeros((2, 256), np.uint8)
    warps, strengths = np.empty((2, MODELS, 8)), np.zeros((2, MODELS), np.float32)
    match_keypoints(codes, places, counts, widths, jobs, owners, warps, strengths)
    own = ([column[at, : counts[at]] for at in (0, 1)] for column in (codes, places))
    codes, places = own
    for job, flip in enumerate(jobs[:, 2]):
        expected = twin.match(codes, places, widths, flip)
        assert owners[job].max() == len(expected)
        for model, (terms, strength, inliers) in enumerate(expected):
            keypoints = {each for _, one, other in inliers for each in (one, 128 + other)}
            assert set(np.flatnonzero(owners[job] == model + 1)) == keypoints
            assert warps[job, model] == pytest.approx(terms, abs=1e-5)
            assert strengths[job, model] == strength

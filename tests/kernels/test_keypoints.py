import numpy as np
import pytest
from scipy import ndimage

from huesift.describe.weights import keypoint_network
from huesift_kernels import blobs, patch_codes, patches, salience, scale_space
from huesift_kernels.blobs import LINES_SIZE
from huesift_kernels.halve import halve
from huesift_kernels.jit import kernel
from huesift_kernels.keypoints import SPACE_SIZE
from huesift_kernels.patch_codes import HIDDEN, WEIGHT_BITS
from huesift_kernels.patches import DEVIATION, HALF
from huesift_kernels.salience import ROW_MASK
from tests.twins import keypoints as twin

flat_share = kernel()(salience.flat_share)
resample_gray = kernel("space", "spans")(scale_space.resample_gray)
build_space = kernel("space", "octaves")(scale_space.build_space)
find_blobs = kernel("lines", "blobs")(blobs.find_blobs)
rank_blobs = kernel("space", "keys")(salience.rank_blobs)
keep_best = kernel("keys", "best")(salience.keep_best)
sample_patches = kernel("places", "patches")(patches.sample_patches)
encode_patches = kernel("hidden", "codes")(patch_codes.encode_patches)

#: The source's width and height, then the gray plane's.
SIZES = [(150, 97, 150, 97), (333, 120, 131, 47), (40, 90, 49, 113), (16, 300, 16, 300), (700, 400, 64, 37)]


def scene(width, height, rng):
    """Clouds, a flat panel and a corner of full contrast."""
    clouds = ndimage.gaussian_filter(rng.normal(size=(height, width, 3)), (2, 2, 0))
    pixels = (128 + 500 * clouds).clip(0, 255).astype(np.uint8)
    pixels[: height // 4, width // 3 :] = 255
    pixels[-9:, :9] = 255 * rng.integers(0, 2, (9, 9, 1))
    return pixels


@pytest.mark.parametrize(("columns", "rows", "width", "height"), SIZES)
def test_each_step_matches_its_twin_whatever_the_scratch_held(columns, rows, width, height):
    rng = np.random.default_rng(width)
    pixels = scene(columns, rows, rng)
    assert flat_share(pixels) == pytest.approx(twin.flat_share(pixels))

    size = scale_space.space_size(width, height)
    space = rng.integers(-(2**15), 2**15, 2 * size, np.int16)
    beyond, spans = space[size:].copy(), np.full_like(scale_space.spans_for(pixels), np.nan)
    resample_gray(pixels, width, height, space, spans)
    octaves = np.empty((scale_space.MAX_OCTAVES, 4), np.int64)
    octaves = octaves[: build_space(space, width, height, octaves)]
    gray = space[: octaves[0, 0]].reshape(height, -1)[:, :width]
    assert abs(gray - twin.gray(pixels, width, height)).max() < 0.51
    planes = twin.scale_space(gray)
    for (start, across, down, pitch), wanted in zip(octaves, planes, strict=True):
        assert np.array_equal(space[start:][: 5 * down * pitch].reshape(5, down, pitch)[..., :across], wanted)

    blobs = np.empty((2000, 4), np.float32)
    blobs = blobs[: find_blobs(space, octaves, np.full(LINES_SIZE, np.nan, np.float32), blobs)]
    assert len(blobs) > 20
    np.testing.assert_allclose(blobs, twin.blobs(planes), atol=1e-3)
    assert find_blobs(space, octaves, np.zeros(LINES_SIZE, np.float32), np.empty((7, 4), np.float32)) == 7

    rank_blobs(space, octaves, blobs, keys := np.empty(len(blobs), np.int64))
    assert np.array_equal(keys & ROW_MASK, np.arange(len(blobs)))
    scores = (-(keys >> 16)).astype(np.int32).view(np.float32)
    np.testing.assert_allclose(scores, twin.scores(gray, blobs), rtol=1e-4)
    assert np.array_equal(space[size:], beyond)
    for most in (1, 17, len(blobs), len(blobs) + 5):
        best = np.empty((most, 4), np.float32)
        count = keep_best(blobs, np.r_[keys, [-(2**50)] * 8], best)
        assert np.array_equal(best[:count], blobs[keys.argsort()[:most]])

    blobs = np.ascontiguousarray(blobs[:: len(blobs) // 20])
    places, patches = np.empty((len(blobs), 4), np.uint8), np.empty((len(blobs), 2 * HALF), np.int16)
    sample_patches(space, octaves, blobs, 50, places, patches)
    for blob, place, patch in zip(blobs, places.tolist(), patches, strict=True):
        assert place[:3] == [
            int((blob[0] + 0.5) * 256 / width),
            int((blob[1] + 0.5) * 256 / height),
            50 + blob[2],
        ]
        assert abs((place[3] - twin.angle(planes, blob) + 128) % 256 - 128) < 0.7
        assert abs(patch - twin.patch(planes, blob, place[3])).max() < 4


def test_the_scratch_holds_every_frame():
    heights = range(16, scale_space.MAX_SIDE + 1)
    widths = (min(round(288**2 / (height - 0.5)), scale_space.MAX_SIDE) for height in heights)
    assert max(map(scale_space.space_size, widths, heights)) <= SPACE_SIZE


def test_codes_match_their_twin():
    patches = np.random.default_rng(0).normal(0, DEVIATION * 2**0.5, (200, 2 * HALF)).astype(np.int16)
    codes = np.empty(len(patches), np.uint64)
    encode_patches(patches, keypoint_network(), np.empty((len(patches), 2 * HIDDEN), np.int16), codes)
    assert np.array_equal(codes, twin.codes(patches, keypoint_network()))


def test_no_patch_overflows_the_network():
    first, biases, second, _ = keypoint_network()
    length = DEVIATION * (4 * HALF) ** 0.5  # of any patch, since it is normalised
    units = np.sqrt(np.square(first, dtype=float).sum((0, 2, 4))).ravel() * length + abs(biases)
    hidden = 2 * units / 2**WEIGHT_BITS
    assert hidden.max() < 2**15
    assert (abs(second[:, 0]) * hidden.reshape(-1, 1, 2)).sum((1, 3)).max() < 2**31


@pytest.mark.parametrize("shape", [(1, 1), (2, 11), (7, 12), (9, 13), (30, 22), (31, 101)])
def test_halving_matches_its_twin(shape):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    wanted = twin.halve(pixels)
    out = np.zeros(wanted.size + 1, np.uint8)
    halve(pixels, out[:-1].reshape(wanted.shape))
    assert np.array_equal(out, [*wanted.ravel(), 0])

"""One call from an image's pixels to its keypoints."""

import math

import numpy as np

from huesift_kernels.blobs import SCALE_STEPS, find_blobs
from huesift_kernels.jit import Array, inline, kernel
from huesift_kernels.patch_codes import Network, encode_patches
from huesift_kernels.patches import sample_patches
from huesift_kernels.salience import flat_share, keep_best, rank_blobs
from huesift_kernels.scale_space import BASE_SIGMA, MAX_SIDE, build_space, resample_gray, space_size

#: The part of a picture that is not flat is searched at a quarter of its size, within these many pixels squared.
#: Time grows with the area, but beside decoding a large picture it is little, and that may be a collage.
_SHRINK, _LEAST_SIDE, _MOST_SIDE = 4, 144, 192
#: A frame that is mostly flat, as a screenshot is, gets up to this many pixels squared in all.
_FRAME_SIDE = 288
#: A small picture is enlarged by at most this factor. More would find only the pattern of its pixels.
_MAX_ZOOM = 1.25
#: A picture with a shorter side has no room for a keypoint's rings.
_SHORTEST = 16
#: Elements for the scale space of any frame. A tall one has the most padding.
SPACE_SIZE = space_size(_FRAME_SIDE**2 // MAX_SIDE + 1, MAX_SIDE)


@inline
def _working_size(pixels: Array, full_side: float) -> tuple[int, int]:
    rows, columns = pixels.shape[0], pixels.shape[1]
    side = min(max(full_side / _SHRINK, _LEAST_SIDE), _MOST_SIDE)
    side /= max(math.sqrt(1 - flat_share(pixels)), side / _FRAME_SIDE)
    zoom = min(side / math.sqrt(rows * columns), _MAX_ZOOM, MAX_SIDE / max(rows, columns))
    return int(np.rint(columns * zoom)), int(np.rint(rows * zoom))


@kernel("scratch", "found", "spans")
def describe_keypoints(
    pixels: Array,
    full_side: float,
    scale_octaves: int,
    network: Network,
    scratch: tuple[Array, Array, Array, Array, Array, Array, Array],
    found: tuple[Array, Array, Array],
    spans: Array,
) -> int:
    """Fill the first rows of the codes, places and patches in `found`, and return how many.

    `full_side` is the square root of the picture's area before any reduction. A scale byte of 0 is a sigma that many
    `scale_octaves` below the frame's side. `scratch` and `spans` are working space for the steps.
    """
    (space, octaves, lines, blobs, keys, best, hidden), (codes, places, patches) = scratch, found
    if min(pixels.shape[0], pixels.shape[1]) < _SHORTEST:
        return 0
    width, height = _working_size(pixels, full_side)
    if min(width, height) < _SHORTEST:
        return 0
    resample_gray(pixels, width, height, space, spans)
    octaves = octaves[: build_space(space, width, height, octaves)]
    blobs = blobs[: find_blobs(space, octaves, lines, blobs)]
    rank_blobs(space, octaves, blobs, keys)
    count = keep_best(blobs, keys, best[: len(codes)])
    first_scale = SCALE_STEPS * (scale_octaves + math.log2(BASE_SIGMA / math.sqrt(width * height)))
    sample_patches(space, octaves, best[:count], int(first_scale + 0.5), places, patches)
    encode_patches(patches[:count], network, hidden, codes)
    return count

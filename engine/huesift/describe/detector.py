"""The steps from pixels to keypoints, each one kernel. Importing this module loads numba."""

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.describe.keypoints import SCALE_OCTAVES, SCALE_STEPS
from huesift.describe.weights import keypoint_network
from huesift_kernels import scale_space
from huesift_kernels.blobs import LINES_SIZE, find_blobs
from huesift_kernels.patch_codes import HIDDEN, encode_patches
from huesift_kernels.patches import HALF, sample_patches
from huesift_kernels.salience import ROW_MASK, flat_share, rank_blobs

#: The part of a picture that is not flat is searched at about this many pixels squared. Time grows with the area.
_TEXTURED_SIDE = 160
#: A frame that is mostly flat, as a screenshot is, gets up to this many pixels squared in all.
_LARGEST_SIDE = 288
#: A small picture is enlarged by at most this factor. More would find only the pattern of its pixels.
_MAX_ZOOM = 1.25
#: A picture with a shorter side has no room for a keypoint's rings.
_SHORTEST = 16
#: A photograph has under 2,000 blobs. A regular pattern may have more, and then loses some of its finest.
_MOST_BLOBS = 4096


def _aligned(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that starts on a cache line, so that no vector of it lies across two."""
    raw = np.empty(array.nbytes + 64, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, raw, -raw.ctypes.data % 64)
    copy[...] = array
    return copy


class _Scratch(threading.local):
    """Kept by each thread, because fresh pages would cost as much as the search does."""

    def __init__(self) -> None:
        self.space = np.empty(0, np.int16)
        self.lines = _aligned(np.zeros(LINES_SIZE, np.float32))
        self.blobs = np.empty((_MOST_BLOBS, 4), np.float32)


_SCRATCH = _Scratch()
_NETWORK: Any = tuple(map(_aligned, keypoint_network()))


def working_size(pixels: NDArray[np.uint8]) -> tuple[int, int]:
    """The width and height at which to search a picture; zeros if it is too small or too narrow."""
    rows, columns, _ = pixels.shape
    if min(rows, columns) < _SHORTEST:
        return 0, 0
    side = _TEXTURED_SIDE / max(math.sqrt(1 - flat_share(pixels)), _TEXTURED_SIDE / _LARGEST_SIDE)
    zoom = min(side / math.sqrt(rows * columns), _MAX_ZOOM, scale_space.MAX_SIDE / max(rows, columns))
    size = round(columns * zoom), round(rows * zoom)
    return size if min(size) >= _SHORTEST else (0, 0)


def find_patches(pixels: NDArray[np.uint8], most: int) -> tuple[NDArray[np.uint8], NDArray[np.int16]]:
    """The places of the most salient keypoints, and the samples from which their codes are made."""
    (width, height), scratch = working_size(pixels), _SCRATCH
    if not width:
        return np.empty((0, 4), np.uint8), np.empty((0, 2 * HALF), np.int16)
    if len(scratch.space) < (size := scale_space.space_size(width, height)):
        scratch.space = _aligned(np.zeros(size, np.int16))
    space, octaves = scratch.space, np.empty((scale_space.MAX_OCTAVES, 4), np.int64)
    scale_space.resample_gray(pixels, width, height, space, scale_space.spans_for(pixels, width))
    octaves = octaves[: scale_space.build_space(space, width, height, octaves)]
    blobs = scratch.blobs[: find_blobs(space, octaves, scratch.lines, scratch.blobs)]
    rank_blobs(space, octaves, blobs, keys := np.empty(len(blobs), np.int64))
    keys.sort()
    blobs = blobs.take(keys[:most] & ROW_MASK, 0)
    places, patches = np.empty((len(blobs), 4), np.uint8), np.empty((len(blobs), 2 * HALF), np.int16)
    octave = SCALE_OCTAVES + math.log2(scale_space.BASE_SIGMA / math.sqrt(width * height))
    sample_patches(space, octaves, blobs, round(SCALE_STEPS * octave), places, patches)
    return places, patches


def encode(patches: NDArray[np.int16]) -> NDArray[np.uint64]:
    """The code of each patch."""
    codes = np.empty(len(patches), np.uint64)
    encode_patches(patches, _NETWORK, np.empty((len(patches), 2 * HIDDEN), np.int16), codes)
    return codes

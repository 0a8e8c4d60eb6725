"""Calls the keypoint kernel, with working space that each thread keeps. Importing this module loads numba."""

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.decode import Picture
from huesift.describe.columns import SCALE_OCTAVES
from huesift.describe.weights import keypoint_network
from huesift_kernels.blobs import LINES_SIZE
from huesift_kernels.keypoints import SPACE_SIZE, describe_keypoints
from huesift_kernels.patch_codes import HIDDEN
from huesift_kernels.patches import HALF
from huesift_kernels.scale_space import MAX_OCTAVES, spans_for

#: A photograph has under 2,000 blobs. A regular pattern may have more, and then loses some of its finest.
_MOST_BLOBS = 4096


def _aligned(size: int, dtype: Any) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector of them lies across two."""
    raw = np.zeros(size * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(size, dtype, raw, -raw.ctypes.data % 64)


class Detector(threading.local):
    """Finds up to `most` keypoints. Each thread keeps its arrays: fresh pages would cost as much as the search."""

    def __init__(self, most: int) -> None:
        self._network: Any = tuple(_aligned(array.size, array.dtype) for array in keypoint_network())
        for copy, array in zip(self._network, keypoint_network(), strict=True):
            copy[:] = array.ravel()
        self._scratch = (
            _aligned(SPACE_SIZE, np.int16),
            np.empty((MAX_OCTAVES, 4), np.int64),
            _aligned(LINES_SIZE, np.float32),
            np.empty((_MOST_BLOBS, 4), np.float32),
            np.empty(_MOST_BLOBS + 8, np.int64),
            np.empty((most, 4), np.float32),
            _aligned(most * 2 * HIDDEN, np.int16),
        )
        self._found = (
            np.empty(most, np.uint64),
            np.empty((most, 4), np.uint8),
            np.empty((most, 2 * HALF), np.int16),
        )

    def find(self, picture: Picture) -> tuple[NDArray[np.uint64], NDArray[np.uint8], NDArray[np.int16]]:
        """Codes, places, and the patches that the codes were made from. The thread's next call overwrites them."""
        pixels, side = picture.pixels, math.sqrt(picture.width * picture.height)
        codes, places, patches = found = self._found
        count = describe_keypoints(
            pixels, side, SCALE_OCTAVES, self._network, self._scratch, found, spans_for(pixels)
        )
        return codes[:count], places[:count], patches[:count]

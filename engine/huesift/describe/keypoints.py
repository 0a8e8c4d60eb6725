"""A picture's keypoints: small regions that can be found again in a copy that shows only part of it.

Each has a 64-bit code, which changes in few bits under edits, and a place of four bytes: x, y, scale and angle.
"""

import math
import threading
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.describe.columns import KEYPOINTS
from huesift.describe.weights import keypoint_network

if TYPE_CHECKING:
    from huesift.decode import Picture

#: The bits of a code that flip when the picture is mirrored. The others stay.
MIRROR_MASK = np.uint64(0xFFFFFFFF)
#: Keypoints need the picture decoded to at least this many pixels squared.
KEYPOINT_SIDE = 160
#: A scale byte b means a sigma of 2 ** (b / 24 - 10) times the square root of the frame's area.
_SCALE_STEPS, _SCALE_OCTAVES = 24, 10
_MOST_BLOBS = 4096
_LARGEST, _SMALLEST = 224, 128
_COMPASS = np.array([2.5, 4.0], np.float32)


class Keypoints(NamedTuple):
    """Strongest first."""

    codes: NDArray[np.uint64]
    places: NDArray[np.uint8]
    """(n, 4): x and y in 256ths of the frame's width and height, log scale, and angle in 256ths of a turn."""


def unpack_places(places: NDArray[np.uint8], width: float, height: float) -> NDArray[np.float32]:
    """x, y and sigma in the pixels of a frame whose corner is (0, 0), and radians from +x towards +y."""
    x, y, scale, angle = np.moveaxis(places.astype(np.float32), -1, 0)
    sigma = math.sqrt(width * height) * 2 ** (scale / _SCALE_STEPS - _SCALE_OCTAVES)
    return np.stack([(x + 0.5) * (width / 256), (y + 0.5) * (height / 256), sigma, angle * (np.pi / 128)], -1)


def mirrored(keypoints: Keypoints) -> Keypoints:
    """The keypoints of the picture flipped left to right."""
    places = keypoints.places.copy()
    places[..., 0], places[..., 3] = 255 - places[..., 0], 128 - places[..., 3]
    return Keypoints(keypoints.codes ^ MIRROR_MASK, places)


def find_keypoints(picture: "Picture") -> Keypoints:
    """Up to KEYPOINTS of them. A plain or tiny picture has none."""
    from huesift_kernels.patches import HIDDEN, encode_patches

    places, patches = find_patches(picture)
    codes = np.empty(len(places), np.uint64)
    encode_patches(patches, *keypoint_network(), np.empty((len(places), 2 * HIDDEN), np.int16), codes)
    return Keypoints(codes, places)


def _working_size(picture: "Picture") -> tuple[int, int]:
    rows, columns, _ = picture.pixels.shape
    side = math.sqrt(rows * columns)
    zoom = min(max(side, min(_SMALLEST, 1.5 * side)), _LARGEST) / side
    zoom = min(zoom, 1024 / max(rows, columns))
    return round(columns * zoom), round(rows * zoom)


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.space = np.empty(0, np.int16)
        self.lines = np.zeros(20 * 1056, np.float32)


_SCRATCH = _Scratch()


def _blobs(picture: "Picture") -> Any:
    from huesift_kernels import scale_space as s
    from huesift_kernels.blobs import find_blobs

    width, height = _working_size(picture)
    if min(width, height, *picture.pixels.shape[:2]) < 16:
        return None
    if len(_SCRATCH.space) < s.space_size(width, height):
        _SCRATCH.space = np.zeros(s.space_size(width, height), np.int16)
    space, pitch = _SCRATCH.space, s.pitch_for(width)
    spans = np.empty(s.spans_size(picture.pixels.shape[1], width), np.float32)
    s.resample_gray(picture.pixels, width, space[: pitch * height].reshape(height, pitch), spans)
    octaves = np.empty((s.MAX_OCTAVES, 4), np.int64)
    octaves = octaves[: s.build_space(space, width, height, octaves)]
    found = np.empty((_MOST_BLOBS, 5), np.float32)
    return space, octaves, found[: find_blobs(space, octaves, _SCRATCH.lines, found)]


def _score(blobs: Any) -> Any:
    from huesift_kernels.blobs import SIGMAS

    return blobs[:, 3] * SIGMAS[blobs[:, 2].astype(np.intp)] * np.square(1.05 - blobs[:, 4])


def find_patches(picture: "Picture", most: int = KEYPOINTS) -> tuple[NDArray[np.uint8], NDArray[np.int16]]:
    """The places of the strongest keypoints, and the samples from which their codes are made."""
    from huesift_kernels.patches import HALF, sample_patches
    from huesift_kernels.scale_space import BASE_SIGMA

    if (found := _blobs(picture)) is None:
        return np.empty((0, 4), np.uint8), np.empty((0, 2 * HALF), np.int16)
    space, octaves, blobs = found
    blobs = blobs[np.argsort(-_score(blobs), kind="stable")[:most]]
    angles, patches = np.empty(len(blobs), np.uint8), np.empty((len(blobs), 2 * HALF), np.int16)
    sample_patches(space, octaves, blobs, _COMPASS, angles, patches)
    width, height = octaves[0, 1:3].tolist()
    places = np.empty((len(blobs), 4), np.uint8)
    places[:, :2] = (blobs[:, :2] + 0.5) * [256 / width, 256 / height]
    places[:, 2] = blobs[:, 2] + round(
        _SCALE_STEPS * (_SCALE_OCTAVES + math.log2(BASE_SIGMA / math.sqrt(width * height)))
    )
    places[:, 3] = angles
    return places, patches

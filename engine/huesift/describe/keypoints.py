"""A picture's keypoints: small regions that can be found again in a copy that shows only part of it.

Each has a 64-bit code, which changes in few bits under edits, and a place of four bytes: x, y, scale and angle.
"""

import functools
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.describe.columns import KEYPOINTS, SCALE_OCTAVES, SCALE_STEPS

if TYPE_CHECKING:
    from huesift.decode import Picture
    from huesift.describe.detector import Detector

#: The bits of a code that flip when the picture is mirrored. The others stay.
MIRROR_MASK = np.uint64(0xFFFFFFFF)
#: Keypoints need the picture decoded to at least this many pixels squared.
KEYPOINT_SIDE = 160


class Keypoints(NamedTuple):
    """Strongest first."""

    codes: NDArray[np.uint64]
    places: NDArray[np.uint8]
    """(n, 4): x and y in 256ths of the frame's width and height, log scale, and angle in 256ths of a turn."""


def unpack_places(places: NDArray[np.uint8], width: float, height: float) -> NDArray[np.float32]:
    """x, y and sigma in the pixels of a frame whose corner is (0, 0), and radians from +x towards +y."""
    x, y, scale, angle = np.moveaxis(places.astype(np.float32), -1, 0)
    sigma = math.sqrt(width * height) * 2 ** (scale / SCALE_STEPS - SCALE_OCTAVES)
    return np.stack([(x + 0.5) * (width / 256), (y + 0.5) * (height / 256), sigma, angle * (np.pi / 128)], -1)


def mirrored(keypoints: Keypoints) -> Keypoints:
    """The keypoints of the picture flipped left to right."""
    places = keypoints.places.copy()
    places[..., 0], places[..., 3] = 255 - places[..., 0], 128 - places[..., 3]
    return Keypoints(keypoints.codes ^ MIRROR_MASK, places)


def find_keypoints(picture: "Picture") -> Keypoints:
    """Up to KEYPOINTS of them. A plain or tiny picture has none."""
    codes, places, _ = _detector().find(picture)
    return Keypoints(codes.copy(), places.copy())


@functools.cache
def _detector() -> "Detector":
    from huesift.describe.detector import Detector

    return Detector(KEYPOINTS)

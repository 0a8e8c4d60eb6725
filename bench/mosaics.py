"""Any number of distractors with a full load of keypoints, none of which is a copy of anything.

A mosaic is about 50 irregular pieces of two photos. Each piece comes from a random place, turned and scaled in its own
way, so no two pieces agree on a warp, while the colours and textures are still those of photos.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy.spatial import KDTree

PREFIX = "mosaic-"
#: Sides in pixels: of a mosaic, a typical piece, a stored photo, and the pattern of which a mosaic is a window.
_SIDE, _PIECE, _PHOTO, _PATTERN = 160, 24, 192, 1536
#: The most photos that are stored, at 110 KB each.
_PHOTOS = 2000


def _file(index: Path) -> Path:
    return index.with_name(f"{index.name}.photos.npy")


def store_photos(paths: Sequence[Path], index: Path) -> None:
    """Keep small versions of the photos beside the index, from which each mosaic can be made again."""
    small = [ImageOps.fit(Image.open(path).convert("RGB"), (_PHOTO, _PHOTO)) for path in paths[:_PHOTOS]]
    np.save(_file(index), np.array(small))


class Mosaics:
    """Makes the mosaic of a key, and so serves as the index's loader."""

    def __init__(self, index: Path) -> None:
        photos, rng = np.load(_file(index), mmap_mode="r"), np.random.default_rng(0)
        self._count, self._pixels = len(photos), np.asarray(photos).reshape(-1, 3)
        centres = rng.uniform(0, _PATTERN, ((_PATTERN // _PIECE) ** 2, 2))
        points = np.indices((_PATTERN, _PATTERN)).transpose(1, 2, 0)
        piece = KDTree(centres).query(points)[1]
        turns = rng.uniform(0.8, 1.25, len(centres)) * np.exp(1j * rng.uniform(0, math.tau, len(centres)))
        moves = (points - centres[piece]) @ [1j, 1] * turns[piece]
        offsets = (np.rint(moves.imag) * _PHOTO + np.rint(moves.real)).astype(np.int32)
        #: For each pixel: its distance from its piece's centre in a photo's pixels, and in the low byte its piece.
        self._pattern = offsets << 8 | (piece % 256).astype(np.int32)

    @classmethod
    def beside(cls, index: Path) -> "Mosaics | None":
        """The loader of an index, if it holds mosaics."""
        return cls(index) if _file(index).exists() else None

    def __call__(self, key: str) -> NDArray[np.uint8]:
        rng = np.random.default_rng(int(key.removeprefix(PREFIX)))
        # The window is stretched unevenly, or mosaics from one part of the pattern would match by their seams.
        steps = np.exp(rng.uniform(-0.6, 0.6, (2, _SIDE // 16))).repeat(16, axis=1)
        rows, columns = (steps.cumsum(axis=1) + rng.uniform(0, _PATTERN - 2 * _SIDE, (2, 1))).astype(int)
        window = self._pattern[rows, columns[0] : columns[-1] + 1].take(columns - columns[0], axis=1)
        photos = rng.integers(self._count, size=2)[rng.integers(2, size=256)]
        y, x = rng.integers(_PIECE, _PHOTO - _PIECE, (2, 256))
        places = ((photos * _PHOTO + y) * _PHOTO + x).take(window & 255) + (window >> 8)
        mosaic: NDArray[np.uint8] = self._pixels.take(places, axis=0, mode="clip")
        return mosaic

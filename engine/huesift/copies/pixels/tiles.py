"""What two aligned images look like, tile by tile."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.pyramid import Plane
from huesift_kernels.tiles import FIGURES, compare_tiles, fit_flow

Mask = NDArray[np.bool_]

#: How far a tile's contrast may stray from the picture's once the colours were changed.
_SLACK = 1.6
#: A difference in blur below this is not worth a second pass; one above the cap is no longer blur.
_MIN_BLUR, _MAX_BLUR = 0.04, 0.6
#: A mean squared Laplacian below this is grain, and says little about blur.
_EDGE = 8


@dataclass(frozen=True, slots=True)
class Tiles:
    """One value for each 8x8 tile of the overlap. Paired figures have the base's row first."""

    mean: Plane  #: paired
    variance: Plane  #: paired
    covariance: Plane
    low: Plane  #: paired
    high: Plane  #: paired
    fine: Plane  #: paired; the mean squared Laplacian
    shared: Plane  #: the mean product of the two Laplacians
    error: Plane  #: the mean squared difference that tone and blur do not explain
    over: Plane  #: the largest such difference where the base is the brighter
    under: Plane  #: and where it is the darker
    blur: float  #: how much blurrier the base is than the other, as half a variance in pixels
    place: NDArray[np.int64]  #: each tile's index in the grid
    shape: tuple[int, int]  #: the grid's rows and columns

    def __len__(self) -> int:
        return len(self.place)

    def spread(self, values: Plane | Mask) -> Plane:
        """The values on the grid of tiles, with zeros outside the overlap."""
        grid = np.zeros(self.shape, np.float32)
        grid.ravel()[self.place] = values
        return grid


def _grid(plane: Plane) -> tuple[int, int]:
    """The rows and columns of tiles in a plane."""
    return (plane.shape[0] + 5) // 8, (plane.shape[1] + 5) // 8


def flow(fixed: Plane, moved: Plane) -> tuple[float, NDArray[np.float64], Plane]:
    """The correlation, the normal equations and each tile's shift, as `fit_flow` gives them."""
    normal, shifts = np.empty((9, 8)), np.empty((2, *_grid(fixed)), np.float32)
    return fit_flow(fixed, moved, normal, shifts), normal, shifts


def compare(overlay: Overlay, level: int, gain: float | None) -> Tiles:
    """Tiles at one level of the base. `gain` is the base's contrast over the other's, if the tone changed."""
    return compare_planes(*overlay.planes(level), gain)


def compare_planes(fixed: Plane, moved: Plane, gain: float | None) -> Tiles:
    shape = _grid(fixed)
    out = np.empty((FIGURES, *shape), np.float32)
    tone = (1.0, 1.0) if gain is None else (gain, _SLACK)
    compare_tiles(fixed, moved, *tone, 0.0, out)
    inside = np.isfinite(out[12].ravel()).nonzero()[0]
    kept = out.reshape(FIGURES, -1)[:, inside] if len(inside) < math.prod(shape) else out.reshape(FIGURES, -1)
    curve = (kept[9] + kept[10] + 2 * kept[11]) / 4
    edge = kept[11].clip(0)  # only edges that both show have a say: not noise, and not a watermark
    weight = edge / ((edge + _EDGE) * (kept[12] + 0.02 * curve + 1))
    blur = min(
        max(float(kept[15] @ weight) / (float((curve + _EDGE) @ weight) + 1e-6), -_MAX_BLUR), _MAX_BLUR
    )
    if abs(blur) > _MIN_BLUR:
        compare_tiles(fixed, moved, *tone, blur, out)
        kept = out.reshape(FIGURES, -1)[:, inside]
    pairs = kept[0:2], kept[2:4], kept[4], kept[5:7], kept[7:9], kept[9:11]
    return Tiles(*pairs, kept[11], kept[12], kept[13], kept[14], blur, inside, shape)

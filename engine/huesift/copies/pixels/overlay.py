"""Two images laid over each other."""

import math
from dataclasses import dataclass

import numpy as np

from huesift.copies.pixels.pyramid import Plane, Pyramid, sample
from huesift.copies.transform import IDENTITY, Transform

#: Below this share of either frame, an overlap says nothing about the picture.
_MIN_OVERLAP = 0.04


@dataclass(frozen=True, slots=True)
class Overlay:
    """`other` seen on the pixel grid of `base`. `warp` takes shares of the base's frame to the other's."""

    base: Pyramid
    other: Pyramid
    warp: Transform

    @property
    def densities(self) -> tuple[float, float]:
        """The other's pixels for each of the base's, along the base's two axes."""
        a, b, _, d, e, *_ = self.warp.tangent()
        width, height = self.other.width, self.other.height
        return math.hypot(a * width, d * height) / self.base.width, math.hypot(
            b * width, e * height
        ) / self.base.height

    @property
    def step(self) -> float:
        """The coarser of the two quantiser steps."""
        return max(self.base.step, self.other.step)

    @property
    def is_usable(self) -> bool:
        """Whether the warp is finite and the frames share enough to compare."""
        if not (
            math.isfinite(sum(self.warp)) and _MIN_OVERLAP < abs(self.warp.determinant) < 1 / _MIN_OVERLAP
        ):
            return False
        left, top, right, bottom = self.warp.inverse().overlap()
        return min(right - left, bottom - top) > math.sqrt(_MIN_OVERLAP)

    def level(self, side: int) -> int:
        """The base's coarsest level at which the overlap is at least `side` pixels square, or else 0."""
        left, top, right, bottom = self.warp.inverse().overlap()
        width, height = (right - left) * self.base.width, (bottom - top) * self.base.height
        room = min(math.sqrt(width * height) / side, min(width, height) / 16)
        return min(max(int(room).bit_length() - 1, 0), self.base.top)

    def window(self, level: int) -> tuple[Plane, Transform]:
        """The base's part of the overlap, and the map from its pixels to shares of the base's frame."""
        plane, grid = self.base.plane(level), self.base.grid(level)
        left, top, right, bottom = self.warp.inverse().overlap()
        x0, x1 = _span(left, right, grid.a, plane.shape[1])
        y0, y1 = _span(top, bottom, grid.e, plane.shape[0])
        return np.ascontiguousarray(plane[y0:y1, x0:x1]), grid.inverse().after(Transform(1, 0, x0, 0, 1, y0))

    def moved(self, level: int, place: Transform, shape: tuple[int, ...], *, exact: bool = False) -> Plane:
        """The other image over a window of the base. `exact` averages over each pixel's area."""
        density = min(self.densities) * (1 << level)
        source = min(max(int(density * (1.1 if exact else 1.4)).bit_length() - 1, 0), self.other.top)
        plane, where = self.other.plane(source), self.other.grid(source).after(self.warp).after(place)
        if plane.shape == shape and max(where.gap(IDENTITY)) < 1e-9:
            return plane
        taps = min(math.ceil(max(self.densities) * 2.0 ** (level - source) - 0.2), 4) if exact else 1
        # The window of a tilted image takes in the edges of its frame.
        tilted = min(abs(where.a), abs(where.b)) * max(shape) > 1 or not where.is_affine
        return sample(plane, where, shape, taps=max(taps, 1), rim=-1.0 if tilted else 3.0)


def _span(start: float, stop: float, extent: float, size: int) -> tuple[int, int]:
    """Whole pixels between two shares. A pixel is left out at a cut, where a border would bleed in."""
    first = math.ceil(start * extent + 0.75) if start * extent > 0.3 else 0
    last = min(math.floor(stop * extent - 0.75), size) if (1 - stop) * extent > 0.3 else size
    first = max(min(first, last - 10), 0)
    return first, max(last, first + 10)

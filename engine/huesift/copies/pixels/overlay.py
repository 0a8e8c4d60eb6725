"""Two images laid over each other."""

import math
from dataclasses import dataclass

import numpy as np

from huesift.copies.pixels.pyramid import Plane, Pyramid, sample, smooth
from huesift.copies.transform import IDENTITY, Box, Polygon, Transform
from huesift.lazy import lazy

#: Below this share of either frame, an overlap says nothing about the picture.
_MIN_OVERLAP = 0.015


@dataclass(frozen=True)
class Overlay:
    """`other` seen on the pixel grid of `base`. `warp` takes shares of the base's frame to the other's."""

    base: Pyramid
    other: Pyramid
    warp: Transform

    @property
    def outline(self) -> Polygon:
        """The overlap, in shares of the base's frame."""
        back = self.warp.inverse()
        # The corners of the larger frame may lie beyond the horizon of the smaller.
        return back.shared() if _is_in_front(back) else tuple(back.apply(*at) for at in self.warp.shared())

    @lazy
    def box(self) -> Box:
        """A box in the base's frame that holds the overlap."""
        if self.warp.is_affine:
            return self.warp.inverse().overlap()
        xs, ys = zip(*self.outline or [(0.0, 0.0)], strict=True)
        return max(min(xs), 0.0), max(min(ys), 0.0), min(max(xs), 1.0), min(max(ys), 1.0)

    @property
    def share(self) -> float:
        """How much of the base's frame that box fills."""
        left, top, right, bottom = self.box
        return max(right - left, 0) * max(bottom - top, 0)

    @lazy
    def linear(self) -> Transform:
        """The affine map that agrees with the warp in the middle of the overlap."""
        left, top, right, bottom = self.box
        return self.warp.tangent((left + right) / 2, (top + bottom) / 2)

    @property
    def tilt(self) -> float:
        """About the sine of the angle by which the warp turns the axes away from the other frame's axes."""
        a, b, _, d, e, *_ = map(abs, self.linear)
        return max(min(a, b) / max(a, b), min(d, e) / max(d, e))

    @property
    def is_in_front(self) -> bool:
        return _is_in_front(self.warp)

    def reversed(self) -> "Overlay":
        return Overlay(self.other, self.base, self.warp.inverse())

    @lazy
    def densities(self) -> tuple[float, float]:
        """The other's pixels for each of the base's, along the base's two axes."""
        a, b, _, d, e, *_ = self.linear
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
            math.isfinite(sum(self.warp)) and (_is_in_front(self.warp) or _is_in_front(self.warp.inverse()))
        ):
            return False
        scale = abs(self.linear.determinant)
        return self.share * min(scale, 1) > _MIN_OVERLAP and scale < 1 / _MIN_OVERLAP

    def level(self, side: int) -> int:
        """The base's coarsest level at which the overlap is at least `side` pixels square, or else 0."""
        left, top, right, bottom = self.box
        width, height = (right - left) * self.base.width, (bottom - top) * self.base.height
        room = min(math.sqrt(width * height) / side, min(width, height) / 16)
        return min(max(int(room).bit_length() - 1, 0), self.base.top)

    def window(self, level: int) -> tuple[Plane, Transform]:
        """The base's part of the overlap, and the map from its pixels to shares of the base's frame."""
        plane, grid = self.base.plane(level), self.base.grid(level)
        left, top, right, bottom = self.box
        x0, x1 = _span(left, right, grid.a, plane.shape[1])
        y0, y1 = _span(top, bottom, grid.e, plane.shape[0])
        return np.ascontiguousarray(plane[y0:y1, x0:x1]), grid.inverse().after(Transform(1, 0, x0, 0, 1, y0))

    def planes(self, level: int) -> tuple[Plane, Plane]:
        """The overlap in both images, on one grid and equally smooth."""
        fixed, place = self.window(level)
        moved = self.moved(level, place, fixed.shape, exact=True)
        return (
            (fixed, moved) if level else (smooth(fixed), smooth(moved))
        )  # the other levels are smooth already

    def moved(
        self,
        level: int,
        place: Transform,
        shape: tuple[int, ...],
        *,
        exact: bool = False,
        rim: float | None = None,
    ) -> Plane:
        """The other image over a window of the base. `exact` averages over each pixel's area."""
        density = min(self.densities) * (1 << level)
        source = min(max(int(density * (1.1 if exact else 1.4)).bit_length() - 1, 0), self.other.top)
        plane, where = self.other.plane(source), self.other.grid(source).after(self.warp).after(place)
        if plane.shape == shape and max(where.gap(IDENTITY)) < 1e-9:
            return plane
        taps = min(math.ceil(max(self.densities) * 2.0 ** (level - source) - 0.2), 4) if exact else 1
        return sample(plane, where, shape, taps=max(taps, 1), rim=self.rim(shape) if rim is None else rim)

    def rim(self, shape: tuple[int, ...]) -> float:
        """How many pixels beyond its frame the other is sampled. A tilted window takes in that frame's edges."""
        return -1.5 if self.tilt * max(shape) > 1 or not self.warp.is_affine else 3.0


def _is_in_front(warp: Transform) -> bool:
    """Whether the whole unit square is well on one side of the horizon, so that its outline is a convex shape."""
    depths = 1, 1 + warp.g, 1 + warp.h, 1 + warp.g + warp.h
    return min(depths) > 0.1 * max(depths)


def _span(start: float, stop: float, extent: float, size: int) -> tuple[int, int]:
    """Whole pixels between two shares. A pixel is left out at a cut, where a border would bleed in."""
    first = math.ceil(start * extent + 0.75) if start * extent > 0.3 else 0
    last = min(math.floor(stop * extent - 0.75), size) if (1 - stop) * extent > 0.3 else size
    first = max(min(first, last - 10), 0)
    return first, max(last, first + 10)

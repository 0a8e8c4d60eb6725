"""The one form of a warp: a projective map of the plane."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

#: Left, top, right and bottom.
Box = tuple[float, float, float, float]
Point = tuple[float, float]
Polygon = tuple[Point, ...]

#: Added to divisors, so that a singular map gives huge terms instead of an exception.
_TINY = 1e-30
#: A corner this near to an edge of the unit square lies on it, so that sides which all but coincide do not cross.
_ON_EDGE = 0.002


class Transform(NamedTuple):
    """Takes (x, y) to (ax + by + c, dx + ey + f) / (gx + hy + 1). With six terms it is affine.

    Between two images, it takes points of the second to the first. Coordinates are then shares of each whole,
    upright frame, from its top left corner.

    The terms are plain floats, since NumPy is several times slower at this size. `from_array` makes one whose
    terms are arrays, on which `after`, `inverse`, `apply`, `outline` and `determinant` work elementwise.
    """

    a: float
    b: float
    c: float
    d: float
    e: float
    f: float
    g: float = 0.0
    h: float = 0.0

    @classmethod
    def onto(cls, left: float, top: float, right: float, bottom: float) -> "Transform":
        """The map from the unit square to a box."""
        return cls(right - left, 0.0, left, 0.0, bottom - top, top)

    @classmethod
    def from_array(cls, terms: ArrayLike) -> "Transform":
        """Many transforms as one, from an array whose last axis holds six or eight terms."""
        return cls(*np.moveaxis(np.asarray(terms), -1, 0))

    def to_array(self) -> NDArray[np.floating[Any]]:
        """The eight terms, along the last axis."""
        return np.stack(np.broadcast_arrays(*self), axis=-1)

    def apply(self, x: float, y: float) -> Point:
        """Where a point goes."""
        a, b, c, d, e, f, g, h = self
        w = g * x + h * y + 1 + _TINY
        return (a * x + b * y + c) / w, (d * x + e * y + f) / w

    def after(self, inner: "Transform") -> "Transform":
        """`inner`, then this."""
        (a, b, c, d, e, f, g, h), (p, q, r, s, t, u, v, w) = self, inner
        scale = 1 / (g * r + h * u + 1 + _TINY)
        return Transform(
            (a * p + b * s + c * v) * scale,
            (a * q + b * t + c * w) * scale,
            (a * r + b * u + c) * scale,
            (d * p + e * s + f * v) * scale,
            (d * q + e * t + f * w) * scale,
            (d * r + e * u + f) * scale,
            (g * p + h * s + v) * scale,
            (g * q + h * t + w) * scale,
        )

    def inverse(self) -> "Transform":
        """The way back."""
        a, b, c, d, e, f, g, h = self
        scale = 1 / (a * e - b * d + _TINY)
        return Transform(
            (e - f * h) * scale,
            (c * h - b) * scale,
            (b * f - c * e) * scale,
            (f * g - d) * scale,
            (a - c * g) * scale,
            (c * d - a * f) * scale,
            (d * h - e * g) * scale,
            (b * g - a * h) * scale,
        )

    def outline(self) -> tuple[Point, Point, Point, Point]:
        """Where the corners of the unit square go, clockwise from the top left."""
        return self.apply(0, 0), self.apply(1, 0), self.apply(1, 1), self.apply(0, 1)

    @property
    def determinant(self) -> float:
        """The ratio of areas at the centre of the unit square; negative for a mirror."""
        a, b, c, d, e, f, g, h = self
        w = 1 + (g + h) / 2
        return (a * (e - f * h) - b * (d - f * g) + c * (d * h - e * g)) / (w * w * w + _TINY)

    @property
    def is_affine(self) -> bool:
        return not (self.g or self.h)

    def tangent(self, x: float = 0.5, y: float = 0.5) -> "Transform":
        """The affine map that agrees with this one around a point, by default the centre of the unit square."""
        if self.is_affine:
            return self
        a, b, _, d, e, _, g, h = self
        (u, v), w = self.apply(x, y), 1 + g * x + h * y + _TINY
        a, b, d, e = (a - g * u) / w, (b - h * u) / w, (d - g * v) / w, (e - h * v) / w
        return Transform(a, b, u - a * x - b * y, d, e, v - d * x - e * y)

    def bounds(self) -> Box:
        """The box around the outline."""
        a, b, c, d, e, f, g, h = self
        if g or h:
            xs, ys = zip(*self.outline(), strict=True)
            return min(xs), min(ys), max(xs), max(ys)
        x, y, across, down = c + (a + b) / 2, f + (d + e) / 2, (abs(a) + abs(b)) / 2, (abs(d) + abs(e)) / 2
        return x - across, y - down, x + across, y + down

    def overlap(self) -> Box:
        """`bounds`, cut to the unit square."""
        left, top, right, bottom = self.bounds()
        return max(left, 0.0), max(top, 0.0), min(right, 1.0), min(bottom, 1.0)

    def shared(self) -> Polygon:
        """`outline`, cut to the unit square by Sutherland and Hodgman's method."""
        corners = [(_snapped(x), _snapped(y)) for x, y in self.outline()]
        for axis, edge, outwards in ((0, 0, -1), (1, 0, -1), (0, 1, 1), (1, 1, 1)):
            ring, corners = corners, []
            for start, end in zip(ring, ring[1:] + ring[:1], strict=True):
                near, far = (start[axis] - edge) * outwards, (end[axis] - edge) * outwards
                if near <= 0:
                    corners.append(start)
                if near * far < 0:
                    along = near / (near - far)
                    corners.append(
                        (start[0] + along * (end[0] - start[0]), start[1] + along * (end[1] - start[1]))
                    )
        return tuple(corners)

    def rounded(self) -> "Transform":
        """The nearest affine map with whole terms, which for like frames is a mirror or a quarter turn."""
        return Transform(*(float(round(term)) for term in self[:6]))

    def gap(self, other: "Transform") -> Point:
        """The farthest that the two maps put a corner of the unit square apart, across and down."""
        if self.is_affine and other.is_affine:
            left, top, right, bottom = Transform(*(u - v for u, v in zip(self, other, strict=True))).bounds()
            return max(-left, right), max(-top, bottom)
        across, down = np.abs(np.subtract(self.outline(), other.outline())).max(0).tolist()
        return across, down


def _snapped(share: float) -> float:
    return next((edge for edge in (0.0, 1.0) if abs(share - edge) < _ON_EDGE), share)


IDENTITY = Transform(1.0, 0.0, 0.0, 0.0, 1.0, 0.0)

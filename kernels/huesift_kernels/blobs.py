"""Finds blobs: the maxima, over place and scale, of the absolute determinant of the Hessian.

Saddles count as blobs too. They are as stable as spots, and double the number that a small picture has.
"""

from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, routine
from huesift_kernels.scale_space import BASE_SIGMA, GRAY_LEVEL, LEVELS, MAX_OCTAVES, MAX_SIDE, STEPS
from huesift_kernels.simd import bits, convert, first_lanes, load, lowest_bit, maximum, store, view

#: Scales are counted in this many steps an octave, from BASE_SIGMA.
SCALE_STEPS = 24
#: The sigma of each scale, in pixels of the first octave.
SIGMAS = (BASE_SIGMA * 2 ** (np.arange((MAX_OCTAVES + 1) * SCALE_STEPS) / SCALE_STEPS)).astype(np.float32)
#: Makes each level's determinant a squared contrast in gray levels, whatever its scale.
NORMS = ((BASE_SIGMA * 2 ** (np.arange(LEVELS) / STEPS)) ** 4 / GRAY_LEVEL**2).astype(np.float32)
#: A smaller determinant is noise or rounding.
FLOOR = 0.25
#: A blob is at least this many sigmas inside the frame.
MARGIN = 2.0
#: The columns of a blob: its centre in pixels of the first octave, an index into SIGMAS, and its contrast.
X, Y, SCALE, CONTRAST = range(4)
#: Floats for three rows of each level's determinant, and one row of maxima for each inner level.
LINES_SIZE = (3 * LEVELS + STEPS + 1) * (MAX_SIDE + 16)


@inline
def _determinants(
    space: Array, row: int, width: int, pitch: int, norm: float, lines: Array, line: int
) -> None:
    """The absolute determinant along one row of a plane. The first and last values mean nothing."""
    for x in range(0, width, 16):
        at = row + x
        twice = load(space, at, 16) << 1
        xx = load(space, at - 1, 16) + load(space, at + 1, 16) - twice
        yy = load(space, at - pitch, 16) + load(space, at + pitch, 16) - twice
        xy = load(space, at - pitch - 1, 16) + load(space, at + pitch + 1, 16)
        xy -= load(space, at - pitch + 1, 16) + load(space, at + pitch - 1, 16)
        mixed = convert(xy, np.float32) * 0.25
        determinant = (convert(xx, np.float32) * convert(yy, np.float32) - mixed * mixed) * norm
        store(lines, line + x, view(determinant, np.int32) & 0x7FFFFFFF)


@inline
def _largest_of_three(lines: Array, at: int, step: int) -> Any:
    return maximum(maximum(load(lines, at, 8), load(lines, at + step, 8)), load(lines, at + 2 * step, 8))


@inline
def _column_maxima(lines: Array, width: int, line: int, maxima: int) -> None:
    """For each inner level and column, the largest determinant in three rows of three levels, or FLOOR."""
    for x in range(0, width, 8):
        below, middle = _largest_of_three(lines, x, line), _largest_of_three(lines, 3 * line + x, line)
        for level in range(STEPS):
            above = _largest_of_three(lines, 3 * (level + 2) * line + x, line)
            store(lines, maxima + level * line + x, maximum(maximum(below, middle), maximum(above, FLOOR)))
            below, middle = middle, above


@inline
def _value(lines: Array, at: int) -> Any:
    return np.float64(lines[np.uint64(at)])


@inline
def _along(lines: Array, at: int, back: int, on: int) -> tuple[float, float]:
    """The slope and the negated curvature on an axis, whose neighbours are at the offsets `back` and `on`."""
    before, after = _value(lines, at + back), _value(lines, at + on)
    return (after - before) / 2, 2 * _value(lines, at) - before - after + 1e-6


@inline
def _twist(lines: Array, at: int, back: int, on: int, step: int) -> float:
    """The negated mixed derivative of that axis and one whose neighbours are `step` away."""
    rising = _value(lines, at + on + step) + _value(lines, at + back - step)
    return (_value(lines, at + on - step) + _value(lines, at + back + step) - rising) / 4  # type: ignore[no-any-return]


@routine
def _summit(lines: Array, at: int, up: int, down: int, level: int) -> tuple[float, float, float]:
    """From a maximum to the top of the quadratic through its neighbours, in columns, rows and levels."""
    (gx, xx), (gy, yy) = _along(lines, at, -1, 1), _along(lines, at, up, down)
    gs, ss = _along(lines, at, -level, level)
    xy, ys = _twist(lines, at, up, down, 1), _twist(lines, at, up, down, level)
    xs = _twist(lines, at, -1, 1, level)
    a, b, c = yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy  # the cofactors, for Cramer's rule
    d, e, f = xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy
    determinant = xx * a + xy * b + xs * c
    dx, dy, ds = a * gx + b * gy + c * gs, b * gx + d * gy + e * gs, c * gx + e * gy + f * gs
    if max(abs(dx), abs(dy), abs(ds)) < determinant:
        return dx / determinant, dy / determinant, ds / determinant
    return gx / xx, gy / yy, gs / ss  # that top is out of reach: take each axis by itself


@inline
def inset(x: float, y: float, octaves: Array) -> float:
    """How many pixels inside the frame a point is."""
    return min(min(x, octaves[0, 1] - 1 - x), min(y, octaves[0, 2] - 1 - y))


@inline
def _maxima(lines: Array, centres: int, columns: int, length: int) -> int:
    """A bit for each of up to 64 determinants that no neighbour exceeds."""
    hits = 0
    for x in range(0, min(length, 64), 8):
        hits |= bits(load(lines, centres + x, 8) >= _largest_of_three(lines, columns + x - 1, 1)) << x
    return hits & first_lanes(length)


@routine
def find_blobs(space: Array, octaves: Array, lines: Array, blobs: Array) -> int:
    """Fill rows of `blobs`, coarsest octave first, until they run out. Returns how many it filled."""
    count = 0
    for octave in range(len(octaves) - 1, -1, -1):
        start, width, height, pitch = (
            octaves[octave, 0],
            octaves[octave, 1],
            octaves[octave, 2],
            octaves[octave, 3],
        )
        line = pitch + 16
        maxima = 3 * LEVELS * line  # before these, each level keeps its last three rows, row y at y % 3
        for y in range(height - 2):
            for level in range(LEVELS):
                row = start + (level * height + y + 1) * pitch
                _determinants(space, row, width, pitch, NORMS[level], lines, (3 * level + (y + 1) % 3) * line)
            if y < 2:
                continue
            _column_maxima(lines, width, line, maxima)
            up, down = ((y - 1) % 3 - y % 3) * line, ((y + 1) % 3 - y % 3) * line
            for level in range(1, STEPS + 1):
                centres = (3 * level + y % 3) * line
                for left in range(2, width - 2, 64):
                    hits = _maxima(
                        lines, centres + left, maxima + (level - 1) * line + left, width - 2 - left
                    )
                    while hits and count < len(blobs):
                        x = left + lowest_bit(hits)
                        hits &= hits - 1
                        dx, dy, ds = _summit(lines, centres + x, up, down, 3 * line)
                        across, below = (x + dx) * (1 << octave), (y + dy) * (1 << octave)
                        scale = np.uint64((STEPS * octave + level + ds) * (SCALE_STEPS // STEPS) + 0.5)
                        blobs[count, X], blobs[count, Y], blobs[count, SCALE] = across, below, scale
                        blobs[count, CONTRAST] = np.sqrt(lines[centres + x])
                        count += inset(across, below, octaves) >= MARGIN * SIGMAS[scale]
    return count

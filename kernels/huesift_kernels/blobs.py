"""Finds blobs and saddles: the maxima, over place and scale, of the Hessian's absolute determinant."""

from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, kernel, routine
from huesift_kernels.scale_space import BASE_SIGMA, GRAY_LEVEL, LEVELS, MAX_SIDE, STEPS
from huesift_kernels.simd import (
    bits,
    convert,
    first_lanes,
    load,
    lowest_bit,
    maximum,
    splat,
    store,
    total,
    view,
    where,
)

#: Scales are counted in this many steps an octave, from BASE_SIGMA.
SCALE_STEPS = 24
#: The sigma of each scale, in pixels of the first octave.
SIGMAS = (BASE_SIGMA * 2 ** (np.arange(7 * SCALE_STEPS) / SCALE_STEPS)).astype(np.float32)
#: Makes each level's determinant the square of a contrast in gray levels, whatever its scale.
NORMS = ((BASE_SIGMA * 2 ** (np.arange(LEVELS) / STEPS)) ** 4 / GRAY_LEVEL**2).astype(np.float32)
#: A smaller determinant is noise or rounding.
FLOOR = 0.25
#: A pixel is flat if the next two across, or the next two down, are within this much of it.
FLAT = GRAY_LEVEL // 2
#: Flat pixels are counted this many sigmas around a blob, and FLAT_MARGIN pixels more.
FLAT_REACH, FLAT_MARGIN = 3, 3
#: A blob is at least this many sigmas inside the frame.
MARGIN = 2.0
_LINE = MAX_SIDE + 16
_LANE_NUMBERS = np.arange(16, dtype=np.int16)


@inline
def _gap(a: Any, b: Any) -> Any:
    return maximum(a - b, b - a)


@routine
def _count_flat(space: Array, width: int, height: int, pitch: int, flat: int) -> None:
    """Row y of the plane at `flat` gets the number of flat pixels above row y of the gray plane, by column."""
    for x in range(0, width, 16):
        store(space, flat + x, splat(0, np.int16, 16))
    for at in range(0, (height - 2) * pitch, 16):
        here = load(space, at, 16)
        across = maximum(_gap(here, load(space, at + 1, 16)), _gap(here, load(space, at + 2, 16)))
        down = maximum(_gap(here, load(space, at + pitch, 16)), _gap(here, load(space, at + 2 * pitch, 16)))
        above = load(space, flat + at, 16)
        store(space, flat + at + pitch, where((across <= FLAT) | (down <= FLAT), above + 1, above))


@inline
def _flat_share(space: Array, flat: int, octaves: Array, x: int, y: int, reach: int) -> float:
    width, height, pitch = octaves[0, 1], octaves[0, 2], octaves[0, 3]
    left, right = max(x - reach - 1, 0), min(x + reach, width - 2)
    top, bottom = max(y - reach - 1, 0), min(y + reach, height - 2)
    counts = splat(0, np.int32, 16)
    for at in range(left, right, 16):
        columns = load(space, flat + bottom * pitch + at, 16) - load(space, flat + top * pitch + at, 16)
        counts += convert(where(load(_LANE_NUMBERS, 0, 16) < right - at, columns, 0), np.int32)
    return total(counts) / ((right - left) * (bottom - top))  # type: ignore[no-any-return]


@inline
def _respond(space: Array, row: int, width: int, pitch: int, norm: float, lines: Array, line: int) -> None:
    """The absolute determinant along one row. Its first and last values mean nothing."""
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
def _column_peak(lines: Array, at: int, line: int) -> Any:
    return maximum(maximum(load(lines, at, 8), load(lines, at + line, 8)), load(lines, at + 2 * line, 8))


@inline
def _vertex(before: float, peak: float, after: float) -> float:
    """Where the parabola through three values has its top, from -0.5 to 0.5."""
    return (after - before) / (2 * (2 * peak - before - after) + 1e-9)


@kernel("space", "lines", "found")
def find_blobs(space: Array, octaves: Array, lines: Array, found: Array) -> int:
    """Fill rows of `found` with x, y, scale, contrast and flat share, coarsest octave first. Returns how many."""
    flat = octaves[-1, 0] + LEVELS * octaves[-1, 2] * octaves[-1, 3]
    _count_flat(space, octaves[0, 1], octaves[0, 2], octaves[0, 3], flat)
    count = 0
    for octave in range(len(octaves) - 1, -1, -1):
        start, width, height, pitch = (
            octaves[octave, 0],
            octaves[octave, 1],
            octaves[octave, 2],
            octaves[octave, 3],
        )
        line = pitch + 16
        stack, peaks = 3 * line, 3 * LEVELS * line  # each level keeps its last three rows
        for y in range(1, height - 1):
            for level in range(LEVELS):
                row = start + (level * height + y) * pitch
                _respond(space, row, width, pitch, NORMS[level], lines, level * stack + y % 3 * line)
            if y < 3:
                continue
            for x in range(0, width, 8):
                below, middle = _column_peak(lines, x, line), _column_peak(lines, stack + x, line)
                for level in range(STEPS):
                    above = _column_peak(lines, (level + 2) * stack + x, line)
                    store(
                        lines,
                        peaks + level * line + x,
                        maximum(maximum(below, middle), maximum(above, FLOOR)),
                    )
                    below, middle = middle, above
            for level in range(1, STEPS + 1):
                centres, near = level * stack + (y - 1) % 3 * line, peaks + (level - 1) * line
                for left in range(2, width - 2, 64):
                    hits = 0
                    for x in range(left, min(left + 64, width - 2), 8):
                        around = maximum(load(lines, near + x - 1, 8), load(lines, near + x + 1, 8))
                        around = maximum(around, load(lines, near + x, 8))
                        hits |= bits(load(lines, centres + x, 8) >= around) << (x - left)
                    hits &= first_lanes(width - 2 - left)
                    while hits and count < len(found):
                        x = left + lowest_bit(hits)
                        hits &= hits - 1
                        at, column = centres + x, level * stack + x
                        peak = np.float64(lines[at])
                        across = (x + _vertex(lines[at - 1], peak, lines[at + 1])) * (1 << octave)
                        down = _vertex(lines[column + (y - 2) % 3 * line], peak, lines[column + y % 3 * line])
                        down = (y - 1 + down) * (1 << octave)
                        depth = STEPS * octave + level + _vertex(lines[at - stack], peak, lines[at + stack])
                        scale = int(depth * (SCALE_STEPS // STEPS) + 0.5)
                        sigma = SIGMAS[scale]
                        inside = min(
                            min(across, octaves[0, 1] - 1 - across), min(down, octaves[0, 2] - 1 - down)
                        )
                        if inside >= MARGIN * sigma:
                            reach = int(FLAT_REACH * sigma) + FLAT_MARGIN
                            found[count, 0], found[count, 1], found[count, 2] = across, down, scale
                            found[count, 3] = np.sqrt(peak)
                            found[count, 4] = _flat_share(
                                space, flat, octaves, int(across + 0.5), int(down + 0.5), reach
                            )
                            count += 1
    return count

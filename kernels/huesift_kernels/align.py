"""Lucas-Kanade alignment of 32x32 thumbnails, and how well their gradients then agree.

Of a pair, the inner picture is the one that may be a crop of the outer. A warp is a 2x3 affine matrix that takes a
point of the inner picture to the outer one, both measured from the centre as fractions of the width and height.
"""

import math
from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, kernel, routine
from huesift_kernels.simd import convert, every, gather, load, maximum, minimum, splat, sqrt, store, total
from huesift_kernels.stack import local

#: Floats in each row of the scratch array: a thumbnail, with a margin for loads of its neighbours.
_ROW = 1024 + 64
#: Scratch rows: six derivatives of the inner picture by the warp, then these.
_INNER, _WARPED, _OUTER, _SPARE, _WORK = (row * _ROW for row in range(6, 11))
#: `system` holds the 6x6 normal matrix, then its right-hand side, then the update to the warp that solves it.
_RIGHT_SIDE, _UPDATE = 36, 42
#: Iterations at 16 and at 32 pixels. Most pairs stop sooner, when no term of the warp changes by _CONVERGED.
_COARSE_ITERATIONS, _FINE_ITERATIONS, _CONVERGED = 8, 4, 0.002
#: Fraction of the normal matrix's mean diagonal added to it, so that a lone edge cannot slide along itself.
DAMPING = 0.01
#: Gradients under this share of a picture's mean gradient count for less, as they are mostly noise.
SOFTNESS = 0.5
_LANES = np.arange(8, dtype=np.float32)
#: Which of 16 or 32 columns have both neighbours.
_INSIDE = np.array([[0 < x < side - 1 for x in range(32)] for side in (16, 32)], np.float32)


@routine
def _dot(work: Array, a: int, b: int, count: int) -> float:
    sums = splat(0, np.float32, 32)
    for i in range(0, count, 32):
        sums += load(work, a + i, 32) * load(work, b + i, 32)
    return total(sums)  # type: ignore[no-any-return]


@routine
def _centre(work: Array, at: int, count: int) -> float:
    """Subtract the mean; return the Euclidean norm of what is left."""
    sums = splat(0, np.float32, 32)
    for i in range(at, at + count, 32):
        sums += load(work, i, 32)
    mean = total(sums) / count
    for i in range(at, at + count, 32):
        store(work, i, load(work, i, 32) - mean)
    return math.sqrt(_dot(work, at, at, count)) + 1e-3


@routine
def _read(thumbs: Array, thumb: int, side: int, work: Array, at: int) -> None:
    for y in range(side):
        if side == 32:
            store(work, at + y * 32, convert(load(thumbs, thumb * 1024 + y * 32, 32), np.float32))
        else:
            line = convert(load(thumbs, thumb * 1024 + y * 64, 32), np.float32)
            line += convert(load(thumbs, thumb * 1024 + y * 64 + 32, 32), np.float32)
            store(work, at + y * 16, (every(line, 0, 2) + every(line, 1, 2)) * 0.25)


@inline
def _gradients(work: Array, at: int, x: int, y: int, side: int) -> Any:
    """Central differences of 8 pixels; zero at the edge."""
    inside = load(_INSIDE, (side >> 5) * 32 + x, 8) * _INSIDE[side >> 5, y]
    at += y * side + x
    across = (load(work, at + 1, 8) - load(work, at - 1, 8)) * inside
    return across, (load(work, at + side, 8) - load(work, at - side, 8)) * inside


@routine
def _sample(quads: Array, side: int, warp: Array, work: Array) -> None:
    """Warp the outer picture onto the inner one, bilinearly. A quad packs a pixel's 2x2 neighbourhood in an int32."""
    middle = (side - 1) / 2
    for y in range(side):
        left = warp[0, 1] * (y - middle) + warp[0, 2] * side + middle
        top = warp[1, 1] * (y - middle) + warp[1, 2] * side + middle
        for x in range(0, side, 8):
            xs = load(_LANES, 0, 8) + (x - middle)
            u = minimum(maximum(xs * warp[0, 0] + left, 0), side - 1.001)
            v = minimum(maximum(xs * warp[1, 0] + top, 0), side - 1.001)
            column, row = convert(u, np.int32), convert(v, np.int32)
            u, v = u - convert(column, np.float32), v - convert(row, np.float32)
            quad = gather(quads, row * side + column)
            a, b = convert(quad & 255, np.float32), convert(quad >> 8 & 255, np.float32)
            c, d = convert(quad >> 16 & 255, np.float32), convert(quad >> 24 & 255, np.float32)
            a, c = a + (b - a) * u, c + (d - c) * u
            store(work, _WARPED + y * side + x, a + (c - a) * v)


@routine
def _prepare(side: int, work: Array, quads: Array, system: Array) -> None:
    """Pack the outer picture; differentiate the inner one, and invert the damped normal matrix in place."""
    for i in range(0, side * side, 8):
        near = (
            convert(load(work, _OUTER + i, 8), np.int32)
            | convert(load(work, _OUTER + i + 1, 8), np.int32) << 8
        )
        at = _OUTER + i + side
        far = convert(load(work, at, 8), np.int32) | convert(load(work, at + 1, 8), np.int32) << 8
        store(quads, i, near | far << 16)
    for y in range(side):
        for x in range(0, side, 8):
            across, down = _gradients(work, _INNER, x, y, side)
            xs, at = (load(_LANES, 0, 8) + (x + 0.5)) / side - 0.5, y * side + x
            for axis in range(2):
                slope = (down if axis else across) * (side / 2)
                store(work, 3 * axis * _ROW + at, slope * xs)
                store(work, (3 * axis + 1) * _ROW + at, slope * ((y + 0.5) / side - 0.5))
                store(work, (3 * axis + 2) * _ROW + at, slope)
    for i in range(6):
        for j in range(i + 1):
            system[6 * i + j] = system[6 * j + i] = _dot(work, i * _ROW, j * _ROW, side * side)
    damping = DAMPING * (system[0] + system[7] + system[21] + system[28]) / 4 + 1e-3
    for i in range(6):
        pivot = 1 / (system[6 * i + i] + damping)
        system[6 * i + i] = 1.0
        for j in range(6):
            system[6 * i + j] *= pivot
        for other in range(6):
            if other != i:
                factor = system[6 * other + i]
                system[6 * other + i] = 0.0
                for j in range(6):
                    system[6 * other + j] -= factor * system[6 * i + j]


@routine
def _iterate(side: int, length: float, work: Array, system: Array, warp: Array) -> float:
    """One inverse-compositional update, after matching brightness and contrast. Returns its largest term."""
    count = side * side
    gain = length / _centre(work, _WARPED, count)
    for i in range(0, count, 32):
        store(work, _SPARE + i, load(work, _WARPED + i, 32) * gain - load(work, _INNER + i, 32))
    for i in range(6):
        system[_RIGHT_SIDE + i] = _dot(work, i * _ROW, _SPARE, count)
    size = 0.0
    for i in range(6):
        change = 0.0
        for j in range(6):
            change += system[6 * i + j] * system[_RIGHT_SIDE + j]
        system[_UPDATE + i] = change
        size = max(size, abs(change))
    for axis in range(2):
        across, down = warp[axis, 0], warp[axis, 1]
        for i in range(3):
            warp[axis, i] -= across * system[_UPDATE + i] + down * system[_UPDATE + 3 + i]
    return size


@routine
def _unit_gradients(work: Array, at: int, side: int, out: Array) -> None:
    """Write the gradients, scaled towards unit length: x components of 8 pixels, then their y components, and so on."""
    sums = splat(0, np.float32, 8)
    for y in range(side):
        for x in range(0, side, 8):
            across, down = _gradients(work, at, x, y, side)
            store(out, 2 * (y * side + x), across)
            store(out, 2 * (y * side + x) + 8, down)
            sums += sqrt(across * across + down * down)
    floor = (SOFTNESS * total(sums) / (side - 2) ** 2) ** 2 + 1
    for i in range(0, 2 * side * side, 16):
        across, down = load(out, i, 8), load(out, i + 8, 8)
        scale = splat(1, np.float32, 8) / sqrt(across * across + down * down + floor)
        store(out, i, across * scale)
        store(out, i + 8, down * scale)


@kernel("warps", "scores")
def align(outers: Array, inners: Array, coarse_min: float, warps: Array, scores: Array) -> None:
    """Refine each pair's warp in place, and score how well the gradients then agree, from -1 to 1.

    A pair that scores under `coarse_min` at 16 pixels is not refined at 32.
    """
    work, quads, system = local(np.float32, _WORK), local(np.int32, 1024), local(np.float64, 48)
    directions = local(np.float32, 4096)
    for i in range(0, _WORK, 32):
        store(work, i, splat(0, np.float32, 32))
    for pair in range(len(warps)):
        warp = warps[pair]
        for side in range(16, 33, 16):
            _read(outers, pair, side, work, _OUTER)
            _read(inners, pair, side, work, _INNER)
            length = _centre(work, _INNER, side * side)
            _prepare(side, work, quads, system)
            remaining = _COARSE_ITERATIONS if side == 16 else _FINE_ITERATIONS
            while True:
                _sample(quads, side, warp, work)
                if remaining == 0:
                    break
                remaining = remaining - 1 if _iterate(side, length, work, system, warp) >= _CONVERGED else 0
            count = 2 * side * side
            _unit_gradients(work, _INNER, side, directions)
            _unit_gradients(work, _WARPED, side, directions[count:])
            lengths = _dot(directions, 0, 0, count) * _dot(directions, count, count, count)
            scores[pair] = _dot(directions, 0, count, count) / math.sqrt(lengths + 1e-6)
            if scores[pair] < coarse_min:
                break

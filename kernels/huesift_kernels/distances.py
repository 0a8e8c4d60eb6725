"""Distances from one stored row to many.

Each kernel takes a flat query, a two-dimensional column, the int64 rows to read, and a float32 output.
With no rows listed it reads the first `len(out)`.
"""

import numpy as np

from huesift_kernels.edges import magnitude
from huesift_kernels.jit import Array, inline, kernel
from huesift_kernels.simd import convert, largest, load, madd, minimum, splat, sqrt, total, view
from huesift_kernels.stack import local

#: The standard's weights for the 6 Y, 3 Cb and 3 Cr coefficients.
_LAYOUT_WEIGHTS = np.array([2, 2, 2, 1, 1, 1, 2, 1, 1, 4, 2, 2])


@inline
def _row(rows: Array, index: int) -> int:
    return rows[index] if len(rows) else index


@kernel("out")
def share_distances(query: Array, column: Array, rows: Array, out: Array) -> None:
    """Euclidean distance between shares that are stored as 255 * sqrt(share), in a multiple of 16 bins."""
    size = len(query)
    for index in range(len(out)):
        start, squares = _row(rows, index) * size, splat(0, np.float32, 16)
        for at in range(0, size, 16):
            a, b = convert(load(query, at, 16), np.int32), convert(load(column, start + at, 16), np.int32)
            gap = convert(madd(view(a - b, np.int16), view(a + b, np.int16)), np.float32)  # a * a - b * b
            squares += gap * gap
        out[index] = np.sqrt(np.float64(total(squares))) / (255 * 255)


@kernel("out")
def root_distances(query: Array, column: Array, rows: Array, out: Array) -> None:
    """Hellinger distance, sqrt(1 - BC), between such stored shares. It orders rows as Bhattacharyya's does."""
    size, length = len(query), 0
    for at in range(size):
        length += int(query[at]) * int(query[at])
    for index in range(len(out)):
        start = _row(rows, index) * size
        products = squares = splat(0, np.int32, 16)
        for at in range(0, size, 32):
            roots = convert(load(column, start + at, 32), np.int16)
            products += madd(roots, convert(load(query, at, 32), np.int16))
            squares += madd(roots, roots)
        coefficient = total(products) / np.sqrt(max(float(length * total(squares)), 1.0))
        out[index] = np.sqrt(max(1.0 - coefficient, 0.0))


@kernel("out")
def hue_distances(query: Array, column: Array, rows: Array, out: Array) -> None:
    """Hellinger distance between uint16 shares that all have one sum."""
    size, whole = len(query), 0.0
    for at in range(size):
        whole += query[at]
    for index in range(len(out)):
        start, product = _row(rows, index) * size, 0.0
        if size >= 8:
            shares = convert(load(column, start, 8), np.float64)
            product = total(sqrt(shares * convert(load(query, 0, 8), np.float64)))
        for at in range(8 if size >= 8 else 0, size):
            product += np.sqrt(float(query[at]) * float(column[_row(rows, index), at]))
        out[index] = np.sqrt(max(1.0 - product / whole, 0.0))


@kernel("out")
def layout_distances(query: Array, column: Array, rows: Array, out: Array) -> None:
    """The MPEG-7 distance: over the three channels, the sum of weighted Euclidean distances."""
    squares = local(np.int64, 12)
    for index in range(len(out)):
        row = np.uint64(_row(rows, index))
        for at in range(12):
            gap = np.int64(query[at]) - np.int64(column[row, at])
            squares[at] = gap * gap * _LAYOUT_WEIGHTS[at]
        luma = squares[0] + squares[1] + squares[2] + squares[3] + squares[4] + squares[5]
        blue, red = squares[6] + squares[7] + squares[8], squares[9] + squares[10] + squares[11]
        out[index] = np.sqrt(np.float32(luma)) + np.sqrt(np.float32(blue)) + np.sqrt(np.float32(red))


@kernel("out")
def edge_distances(query: Array, column: Array, rows: Array, out: Array) -> None:
    """Mean absolute difference of the stored roots, from 0 to 1, in a multiple of 16 bins."""
    size = len(query)
    for index in range(len(out)):
        start, gaps = _row(rows, index) * size, splat(0, np.int16, 16)
        for at in range(0, size, 16):
            roots = convert(load(column, start + at, 16), np.int16)
            gaps += magnitude(roots - convert(load(query, at, 16), np.int16))
        out[index] = total(gaps) / (255 * size)


@inline
def _field(colours: Array, index: int) -> Array:
    """One byte of each of eight packed (red, green, blue, share)."""
    return convert(colours >> 8 * index & 255, np.float32)  # type: ignore[no-any-return]


@kernel("out")
def dominant_distances(query: Array, column: Array, rows: Array, out: Array) -> None:
    """RGB distance from each dominant colour to the other image's nearest, weighted by share, averaged both ways."""
    for index in range(len(out)):
        colours = view(load(column, 32 * _row(rows, index), 32), np.int32)
        reds, greens, blues = _field(colours, 0), _field(colours, 1), _field(colours, 2)
        nearest, forward = splat(1e9, np.float32, 8), 0.0
        for at in range(0, 32, 4):
            red, green, blue = reds - query[at], greens - query[at + 1], blues - query[at + 2]
            squares = red * red + green * green + blue * blue
            nearest = minimum(nearest, squares)
            forward += float(query[at + 3]) * np.sqrt(abs(largest(squares * -1)))
        out[index] = (forward + total(sqrt(nearest) * _field(colours, 3))) / (2 * 255)

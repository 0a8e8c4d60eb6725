"""Exact area resampling: each output pixel is the mean of the source area that it covers.

Eight output rows are made at a time: blended from source rows, transposed so that each has a lane, blended
across, and transposed back.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, kernel, routine
from huesift_kernels.simd import convert, every, load, shuffler, splat, store, view
from huesift_kernels.stack import local

#: The widest output.
MAX_SIDE = 256
#: Output rows made together: the lanes of a vector.
_ROWS = 8
#: Marks the end of each output pixel's weights.
_END = np.float32(-1)
_BAND = _ROWS * MAX_SIDE


def _swapping(*order: int) -> Callable[..., Any]:
    """The shuffle that reorders the bits of each lane's number."""
    return shuffler(np.arange(2 ** len(order)).reshape((2,) * len(order)).transpose(order).ravel())


_SWAP_HALVES = _swapping(1, 0, 2, 3)
_TRANSPOSE_HALVES = _swapping(3, 4, 2, 0, 1)
_BY_CHANNEL = _swapping(3, 4, 0, 1, 2)


def scratch_for(pixels: Array) -> Array:
    """Scratch for any box of `pixels`: eight blended rows, the same transposed, and the horizontal weights."""
    return np.empty(2 * _ROWS * (3 * pixels.shape[1] + 8) + pixels.shape[1] + 3 * MAX_SIDE, np.float32)


@inline
def _span(start: float, step: float, index: int, size: int) -> tuple[int, int, float, float]:
    """The first and last source pixel under an output pixel, and their weights. Others weigh 1 / step."""
    low = start + step * index
    first = min(max(int(low), 0), size - 1)
    last = min(max(int(low + step - 1e-9), first), size - 1)
    head = 1.0 if first == last else (first + 1 - low) / step
    return first, last, head, 1.0 - head - max(last - first - 1, 0) / step


@inline
def _blend_rows(pixels: Array, top: float, step: float, row: int, begin: int, end: int, out: Array) -> None:
    """The vertical pass: bytes `begin` to `end` of one output row, at the source's width."""
    first, last, head, tail = _span(top, step, row, pixels.shape[0])
    stride, inner = 3 * pixels.shape[1], 1.0 / step
    if stride < 32:  # narrower than a vector: go by single lanes
        for at in range(begin, end):
            value = 0.0
            for y in range(first, last + 1):
                value += pixels[y, at // 3, at % 3] * (head if y == first else tail if y == last else inner)
            out[at] = value
        return
    for start in range(begin, end, 32):
        at = min(start, stride - 32)
        mean = convert(load(pixels, first * stride + at, 32), np.float32) * head
        mean += convert(load(pixels, last * stride + at, 32), np.float32) * tail
        y = first + 1
        while y < last:
            stop = min(y + 256, last)  # so many bytes add up within 16 bits
            whole = splat(0, np.uint16, 32)
            while y < stop:
                whole += convert(load(pixels, y * stride + at, 32), np.uint16)
                y += 1
            mean += convert(whole, np.float32) * inner
        store(out, at, mean)


@routine
def _transpose(source: Array, pitch: int, step: int, blocks: int, out: Array) -> None:
    """Transpose 8x8 blocks of 32-bit values, whose rows are `pitch` apart and which start `step` apart.

    Two passes, because in a single loop LLVM merges their shuffles into slower ones.
    """
    pair = local(np.float32, 16)
    for block in range(blocks):
        for row in range(4):
            at = block * step + row * pitch
            store(pair, 0, load(source, at, 8))
            store(pair, 8, load(source, at + 4 * pitch, 8))
            store(pair, 0, _SWAP_HALVES(load(pair, 0, 16)))
            store(out, 64 * block + 8 * row, load(pair, 0, 8))
            store(out, 64 * block + 8 * row + 32, load(pair, 8, 8))
    for at in range(0, 64 * blocks, 32):
        store(out, at, _TRANSPOSE_HALVES(load(out, at, 32)))


@routine
def _blend_columns(transposed: Array, weights: Array, firsts: Array, band: Array) -> None:
    """The horizontal pass. Each column of `band` gets eight pixels, one in each lane."""
    tap = 0
    for x in range(len(firsts)):
        red = green = blue = splat(0.5, np.float32, 8)
        at, share = 8 * firsts[x], weights[np.uint64(tap)]
        while share > _END:  # LLVM would unroll a counted loop, which costs more than these few iterations
            red += load(transposed, at, 8) * share
            green += load(transposed, at + 8, 8) * share
            blue += load(transposed, at + 16, 8) * share
            at, tap = at + 24, tap + 1
            share = weights[np.uint64(tap)]
        tap += 1
        store(
            band,
            8 * x,
            convert(red, np.int32) | convert(green, np.int32) << 8 | convert(blue, np.int32) << 16,
        )


@routine
def _store_band(band: Array, planes: Array, top: int) -> None:
    """Write eight finished rows from their columns."""
    columns, plane, transposed = planes.shape[2], planes.shape[1] * planes.shape[2], local(np.float32, _BAND)
    _transpose(band, 8, 64, columns // 8, transposed)
    for x in range(0, columns, 8):
        for row in range(_ROWS):
            channels = view(_BY_CHANNEL(view(load(transposed, 8 * (x + row), 8), np.uint8)), np.int64)
            at = (top + row) * columns + x
            store(planes, at, every(channels, 0, 4))
            store(planes, at + plane, every(channels, 1, 4))
            store(planes, at + 2 * plane, every(channels, 2, 4))


@routine
def resample_box(
    pixels: Array, x0: float, y0: float, x1: float, y1: float, planes: Array, scratch: Array
) -> None:
    """Resample a non-empty box of (h, w, 3) `pixels`, in pixel units, into (3, rows, columns) `planes`.

    Both output sides are multiples of 8, up to MAX_SIDE. `scratch` comes from `scratch_for(pixels)`.
    """
    width, rows, columns = pixels.shape[1], planes.shape[1], planes.shape[2]
    if width == columns == x1 - x0 and pixels.shape[0] == rows == y1 - y0:
        for at in range(0, rows * columns, 32):
            mixed = load(pixels, 3 * at, 96)
            store(planes, at, every(mixed, 0, 3))
            store(planes, rows * columns + at, every(mixed, 1, 3))
            store(planes, 2 * rows * columns + at, every(mixed, 2, 3))
        return

    pitch, step = 3 * width + 8, (x1 - x0) / columns
    firsts, transposed, weights = (
        local(np.int64, MAX_SIDE),
        scratch[_ROWS * pitch :],
        scratch[2 * _ROWS * pitch :],
    )
    taps = end = 0
    for x in range(columns):
        first, last, head, tail = _span(x0, step, x, width)
        for tap in range(first, last + 1):
            weights[taps] = head if tap == first else tail if tap == last else 1.0 / step
            taps += 1
        weights[taps] = _END
        firsts[x], taps, end = 3 * first, taps + 1, 3 * last + 3

    begin = firsts[0]
    band = local(np.float32, _BAND)  # holds bytes: red, green, blue and one spare for each pixel
    for y in range(0, rows, _ROWS):
        for row in range(min(_ROWS, rows - y)):
            _blend_rows(pixels, y0, (y1 - y0) / rows, y + row, begin, end, scratch[row * pitch :])
        _transpose(scratch[begin:], pitch, 8, (end - begin + 7) // 8, transposed[8 * begin :])
        _blend_columns(transposed, weights, firsts[:columns], band)
        _store_band(band, planes, y)


@kernel("planes", "scratch")
def resample(
    pixels: Array, x0: float, y0: float, x1: float, y1: float, planes: Array, scratch: Array
) -> None:
    """`resample_box`, for Python."""
    resample_box(pixels, x0, y0, x1, y1, planes, scratch)

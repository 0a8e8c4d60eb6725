"""From the places of a scan's blocks to their DC terms, and from those to RGB."""

from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, kernel
from huesift_kernels.jpeg.stream import peek
from huesift_kernels.jpeg.tables import LONGEST_CODE
from huesift_kernels.simd import convert, load, maximum, minimum, shuffler, store, view
from huesift_kernels.stack import local

#: `to_rgb` works on this many pixels at once, and may read and write that many past the end of its arrays.
SPARE = 16
#: Codes of up to this many bits are looked up in a table that fits the L1 cache, for each of up to 3 components.
_SHORT = 9
_SHORT_SYMBOLS = 3 << _SHORT
_doubled = shuffler(lane // 2 for lane in range(SPARE))
_three_of_four = shuffler(lane for lane in range(4 * SPARE) if lane % 4 < 3)


@kernel("differences")
def read_differences(stream: Array, symbols: Array, starts: Array, pairs: Array, differences: Array) -> None:
    """Decode the int16 DC difference at the start of each block. `pairs` names the tables of each block of an MCU."""
    short = local(np.uint32, _SHORT_SYMBOLS)
    for at in range(min(len(symbols) >> LONGEST_CODE + 1, 3) << _SHORT):
        short[at] = symbols[at >> _SHORT << LONGEST_CODE + 1 | (at << LONGEST_CODE - _SHORT) & 0xFFFF]
    place = 0
    for block in range(len(differences)):
        word = peek(stream, np.int64(starts[block]), 32)  # type: ignore[arg-type]
        pair = pairs[np.uint64(place)]
        symbol = short[np.uint64(pair << _SHORT | word >> 32 - _SHORT)]
        if not 0 < symbol >> 16 <= _SHORT:
            symbol = symbols[np.uint64(2 * pair << LONGEST_CODE | word >> 16)]
        used = symbol & 0xFF
        mask = (1 << used - (symbol >> 16)) - 1
        value = word >> 32 - used & mask
        differences[block] = value - (2 * value - mask >> 63 & mask)  # no branch: signs cannot be predicted
        place = place + 1 if place + 1 < len(pairs) else 0


@kernel("plane")
def sum_differences(
    differences: Array, first: int, across: int, down: int, interval: int, plane: Array
) -> None:
    """Write one component's DC terms into its plane, which has room for `across` by `down` blocks for each MCU.

    `differences` is (MCU rows, MCU columns, blocks), of which the component's start at `first`. The sum starts
    again every `interval` MCUs.
    """
    term = left = 0
    for y in range(differences.shape[0]):
        upper, lower = plane[y * down], plane[y * down + down - 1]
        for x in range(differences.shape[1]):
            if not left:
                term, left = 0, interval
            left -= 1
            blocks = differences[y, x]
            for line in range(down):
                out, at = lower if line else upper, np.uint64(first + line * across)
                term += blocks[at]
                out[np.uint64(x * across)] = term
                if across > 1:
                    term += blocks[at + np.uint64(1)]
                    out[np.uint64(x * across + 1)] = term


@inline
def _clipped(levels: Any) -> Any:
    return minimum(maximum(levels, 0), 255)


@inline
def _levels(terms: Any, scale: Array) -> Any:
    return _clipped((convert(terms, np.int32) * scale[0] + scale[1] >> 3) + 128)


@kernel("pixels")
def to_rgb(
    planes: Array, scales: Array, across: int, down: int, size: tuple[int, int], pixels: Array
) -> None:
    """Convert (3, rows + 1, columns) DC terms of YCbCr to the flat RGB of `size` (rows, columns).

    A term times `scales[component, 0]`, plus `scales[component, 1]`, is eight times its block's mean. Chroma is halved
    `across` and `down` times, 0 or 1. A row of `planes` has at least SPARE columns.
    """
    stride, area = planes.shape[2], planes.shape[1] * planes.shape[2]
    for y in range(size[0]):
        for x in range(0, size[1], SPARE):
            chroma = area + (y >> down) * stride + (x >> across)
            blue, red = load(planes, chroma, SPARE), load(planes, area + chroma, SPARE)
            if across:
                blue, red = _doubled(blue), _doubled(red)
            luma = _levels(load(planes, y * stride + x, SPARE), scales[0]) << 16 | 0x8000
            cb, cr = _levels(blue, scales[1]) - 128, _levels(red, scales[2]) - 128
            packed = _clipped(luma + cr * 91881 >> 16)  # JFIF's factors, times 65,536
            packed |= _clipped(luma - cb * 22554 - cr * 46802 >> 16) << 8
            packed |= _clipped(luma + cb * 116130 >> 16) << 16
            store(pixels, 3 * (y * size[1] + x), _three_of_four(view(packed, np.uint8)))

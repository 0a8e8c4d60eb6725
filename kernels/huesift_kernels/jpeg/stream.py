"""A scan's entropy-coded data as one run of bits."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from huesift_kernels.jit import Array, inline, kernel
from huesift_kernels.simd import bits, load, lowest_bit, store

_VECTOR = 64
#: Bytes that a stream needs beyond its data, for a vector written, or a word read, at its last byte.
PADDING = 2 * _VECTOR
_FIRST_RESTART = 0xD0


@intrinsic  # type: ignore[untyped-decorator]
def _big_endian_word(_: Any, array: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(64).as_pointer())
        return builder.bswap(builder.load(address, align=1))

    return types.uint64(array, types.int64), build


@inline
def peek(stream: Array, position: int, count: int) -> int:
    """The next 1 to 56 bits from a bit position."""
    _ = stream[
        np.uint64((position >> 3) + 7)
    ]  # compiles to nothing, but lets NUMBA_BOUNDSCHECK see the load below
    word = _big_endian_word(stream, position >> 3) << np.uint64(position & 7)
    return np.int64(word >> np.uint64(64 - count))  # type: ignore[return-value]


@kernel("stream", "bounds")
def unstuff(data: Array, start: int, stream: Array, bounds: Array) -> int:
    """Copy the scan at `data[start:]` without its stuffed zeros and restart markers.

    `bounds` gets the bit at which each restart interval starts, and then the end of the last. Returns where the marker
    after the scan starts, or -1 if there is none, or the restart markers are not the ones that `bounds` has room for.
    No more is written than is read, so `stream` needs `len(data) - start + PADDING` bytes.
    """
    at, out, interval = start, 0, 0
    bounds[0] = 0
    while at + 1 < len(data):
        if at + _VECTOR < len(data):
            chunk = load(data, at, _VECTOR)
            _ = stream[out + _VECTOR - 1]  # for NUMBA_BOUNDSCHECK
            store(stream, out, chunk)
            found = bits(chunk == 0xFF)
            plain = lowest_bit(found) if found else _VECTOR
            at, out = at + plain, out + plain
            if not found:
                continue
        if data[at] != 0xFF or data[at + 1] == 0:
            stream[out] = data[at]
            at, out = at + 1 + (data[at] == 0xFF), out + 1
            continue
        interval += 1
        bounds[interval] = 8 * out
        if interval == len(bounds) - 1:
            return at
        if data[at + 1] != _FIRST_RESTART + (interval - 1) % 8:
            break
        at += 2
    return -1

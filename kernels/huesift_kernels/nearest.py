"""Top-k by the dot product of int8 vectors, over ranges of a list of rows.

A result is packed as `dot << 32 | LAST - row_id`, so one comparison orders by score and then by lowest id.
Each query keeps its best in a min-heap, which starts full of EMPTY.

Vectors have a multiple of 32 lanes, up to 128, and a length of at most 256. When several queries search the same rows,
they are first multiplied by a batch of those rows without their lowest bits, in 16-bit sums, which is faster. That
bounds each dot product from above, and only rows that could then enter the heap are multiplied in full.
"""

from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, kernel, routine
from huesift_kernels.simd import (
    bits,
    convert,
    first_lanes,
    load,
    lowest_bit,
    madd,
    madd_bytes,
    maximum,
    prefetch,
    splat,
    store,
    total,
    view,
)
from huesift_kernels.stack import local
from huesift_kernels.turns import turned

EMPTY = -(1 << 63)
LAST = (1 << 32) - 1
#: Rows in a batch: 16 KB of 64-dimensional vectors, which stay in the L1 cache.
_BATCH = 256
_BATCH_PAIRS = _BATCH * 64
#: Taken off each 16-bit sum, so that the largest fits. A very negative one wraps round, and costs a full product.
_BIAS = 8192
#: Transposing a batch pays for itself from this many queries.
_TRANSPOSE_FROM = 4
#: Rows are scattered, so each is requested this many rows before it is needed.
_AHEAD = 16


@routine
def _push(best: Array, query: int, dot: int, row_id: int) -> None:
    value = dot << 32 | LAST - row_id
    if value <= best[query, 0]:
        return
    size, parent = best.shape[1], 0
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        child += best[query, min(child + 1, size - 1)] < best[query, child]
        if best[query, child] >= value:
            break
        best[query, parent] = best[query, child]
        parent = child
    best[query, parent] = value


@inline
def _widen(vectors: Array, row: int, turn: int, out: Array, at: int) -> None:
    size = vectors.shape[1]
    if turn:
        store(out, at, turned(convert(load(vectors, row * size, 64), np.int16), turn))
    else:
        for i in range(0, size, 32):
            store(out, at + i // 2, convert(load(vectors, row * size + i, 32), np.int16))


@routine
def _load_query(queries: Array, query: int, turn: int, scratch: Array, at: int) -> None:
    """Write its int16 lanes, then its pairs of bytes twice in each word, then its sum and that of its positives."""
    pairs = queries.shape[1] // 2
    _widen(queries, query, turn, scratch, at)
    whole = positive = splat(0, np.int16, 32)
    for pair in range(0, pairs, 16):
        lanes = view(load(scratch, at + pair, 16), np.int16)
        whole, positive = whole + lanes, positive + maximum(lanes, 0)
        store(
            scratch, at + pairs + pair, convert(view(convert(lanes, np.int8), np.uint16), np.int32) * 0x10001
        )
    scratch[at + 2 * pairs], scratch[at + 2 * pairs + 1] = total(whole), total(positive)


@inline
def _dot(scratch: Array, at: int, rows: Array, lane: int, pairs: int) -> Any:
    sums = splat(0, np.int32, 16)
    for pair in range(0, pairs, 16):
        sums += madd(
            view(load(scratch, at + pair, 16), np.int16), view(load(rows, lane * pairs + pair, 16), np.int16)
        )
    return total(sums)


@inline
def _transpose_row(rows: Array, lane: int, pairs: int, batch: Array) -> None:
    """Put a row, halved to unsigned bytes, in `batch`, whose axes are (group of 128 rows, pair of dimensions, row)."""
    halved = local(np.uint16, 64)
    for pair in range(0, pairs, 16):
        store(
            halved, pair, convert((view(load(rows, lane * pairs + pair, 16), np.int16) >> 1) + 64, np.uint8)
        )
    for pair in range(pairs):
        batch[np.uint64(((lane >> 7) * pairs + pair) * 128 + (lane & 127))] = halved[pair]


@inline
def _may_reach(scratch: Array, at: int, batch: Array, group: int, pairs: int, floor: int) -> tuple[int, int]:
    """Masks of the 128 rows whose dot product could be `floor` or more."""
    low = high = splat(-64 * scratch[at + 2 * pairs] - _BIAS, np.int16, 64)
    for pair in range(pairs):
        mine, place = (
            view(splat(scratch[np.uint64(at + pairs + pair)], np.int32, 32), np.int8),
            (group * pairs + pair) * 128,
        )
        low += madd_bytes(view(load(batch, place, 64), np.uint8), mine)
        high += madd_bytes(view(load(batch, place + 64, 64), np.uint8), mine)
    least = max(((floor - scratch[at + 2 * pairs + 1]) >> 1) - _BIAS, -32768)
    return bits(low >= least), bits(high >= least)


@kernel("scratch", "best")
def nearest(
    queries: Array,
    probes: Array,
    vectors: Array,
    members: Array,
    turns: Array,
    hidden: Array,
    offset: int,
    scratch: Array,
    best: Array,
) -> None:
    """For each probe (first, last, query, turn), push the best of rows `members[first:last]` on that query's heap.

    Equal ranges must be adjacent. `turns` holds a turn (see `turns.py`) for each member, and `hidden` a flag for
    each row; either may be empty. A row's id is `offset + row`. `scratch` is int32, with 16 words more than a
    vector's lanes for each probe in the longest run of equal ranges.
    """
    pairs, stride = vectors.shape[1] // 2, vectors.shape[1] + 16
    rows, batch = local(np.int32, _BATCH_PAIRS), local(np.uint16, _BATCH_PAIRS)
    start = 0
    while start < len(probes):
        first, last = probes[start, 0], probes[start, 1]
        count = 0
        while start + count < len(probes) and probes[start + count, 0] == first:
            _load_query(queries, probes[start + count, 2], probes[start + count, 3], scratch, count * stride)
            count += 1
        for base in range(first, last, _BATCH):
            filled = min(_BATCH, last - base)
            for lane in range(filled):
                ahead = members[min(base + lane + _AHEAD, last - 1)] * 2 * pairs
                prefetch(vectors, ahead)
                prefetch(vectors, ahead + 2 * pairs - 1)
                _widen(
                    vectors, members[base + lane], turns[base + lane] if len(turns) else 0, rows, lane * pairs
                )
                if count >= _TRANSPOSE_FROM:
                    _transpose_row(rows, lane, pairs, batch)
            for each in range(count):
                query, at = probes[start + each, 2], each * stride
                low = high = -1
                for half in range((filled + 63) >> 6):
                    if count >= _TRANSPOSE_FROM and not half & 1:
                        low, high = _may_reach(scratch, at, batch, half >> 1, pairs, best[query, 0] >> 32)
                    likely = (high if half & 1 else low) & first_lanes(filled - 64 * half)
                    while likely:
                        lane = 64 * half + lowest_bit(likely)
                        likely &= likely - 1
                        dot = _dot(scratch, at, rows, lane, pairs)
                        if dot >= best[query, 0] >> 32:
                            row = members[base + lane]
                            if not (len(hidden) and hidden[row]):
                                _push(best, query, dot, offset + row)
        start += count

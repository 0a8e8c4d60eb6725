"""The prefilter's rule (see docs/internals/papers.md), as a radius search over blocks of 64 rows.

A row is kept when its hue distance is under `hue_min`, or under `hue_max` with a qualifier distance under
`qualifier_min`.

Between the square roots of two histograms, a Bhattacharyya distance below t is a Euclidean distance below
sqrt(2 - 2 exp(-t)).

A block is int16 roots laid out (pairs of dimensions, 64 rows, 2). A box is two such blocks, which hold the lowest
and highest corners of the bounding boxes of 64 blocks. Rows within rounding of a threshold are decided in float64.
"""

import math
from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, kernel, routine
from huesift_kernels.simd import bits, first_lanes, load, lowest_bit, madd, maximum, prefetch, splat, view

BLOCK = 64
#: The stored value of a root of 1. Any larger and squared distances, which reach 2, would overflow int32.
ROOT_SCALE = 16384


@inline
def _distances(blocks: Array, block: int, query: Array) -> Any:
    pairs = blocks.shape[1]
    sums = splat(0, np.int32, 64)
    for pair in range(pairs):
        gap = load(blocks, (block * pairs + pair) * 128, 128) - view(
            splat(query[pair], np.int32, 64), np.int16
        )
        sums += madd(gap, gap)
    return sums


@routine
def _in_reach(boxes: Array, box: int, query: Array, reach: int, count: int) -> int:
    """A mask of a box's 64 entries within squared distance `reach` of the query. All boxes have `count` entries."""
    pairs = boxes.shape[2]
    sums = splat(0, np.int32, 64)
    for pair in range(pairs):
        centre = view(splat(query[pair], np.int32, 64), np.int16)
        low = load(boxes, (2 * box * pairs + pair) * 128, 128)
        high = load(boxes, ((2 * box + 1) * pairs + pair) * 128, 128)
        gap = maximum(maximum(low - centre, centre - high), 0)
        sums += madd(gap, gap)
    return bits(sums <= reach) & first_lanes(count - box * BLOCK)  # type: ignore[no-any-return]


@routine
def _pack(shares: Array, query: int, scale: float, out: Array) -> None:
    """Roots of a query's shares, two to an int32."""
    for i in range(shares.shape[1]):
        root = int(math.sqrt(shares[query, i] / scale) * ROOT_SCALE + 0.5)
        out[i >> 1] = out[i >> 1] | root << 16 if i & 1 else root


@routine
def _band(threshold: float, size: int) -> tuple[int, int]:
    """Squared distances below the first are surely inside, and those above the second surely outside."""
    radius = math.sqrt(2 - 2 * math.exp(-threshold)) * ROOT_SCALE
    error = math.sqrt(size) + 1
    return int(max(radius - error, 0.0) ** 2), int((radius + error) ** 2)


@routine
def _distance(shares: Array, query: int, stored: Array, row: int, scale: float) -> float:
    overlap = 0.0
    for i in range(shares.shape[1]):
        overlap += math.sqrt(float(shares[query, i]) * stored[row, i])
    return max(-math.log(overlap / scale), 0.0)


@kernel("scratch", "out", "ends")
def prefilter(
    hues: Array,
    qualifiers: Array,
    first: int,
    hue_min: float,
    hue_max: float,
    qualifier_min: float,
    stored_hues: Array,
    stored_qualifiers: Array,
    share_scale: float,
    hue_blocks: Array,
    qualifier_blocks: Array,
    boxes: Array,
    top_boxes: Array,
    ids: Array,
    hidden: Array,
    scratch: Array,
    out: Array,
    ends: Array,
) -> int:
    """Write the ids that each query from `first` keeps, while `out` has room for every row.

    `ends[q]` is where the ids of query q end. Returns the first query not done.
    """
    rows, blocks = len(ids), len(hue_blocks)
    hue, qualifier = scratch[0], scratch[1]
    near_in, near_out = _band(hue_min, hues.shape[1])
    far_in, far_out = _band(hue_max, hues.shape[1])
    alike_in, alike_out = _band(qualifier_min, qualifiers.shape[1])
    reach = max(near_out, far_out)
    found = 0
    for query in range(first, len(hues)):
        if found + rows > len(out):
            return query
        _pack(hues, query, share_scale, hue)
        _pack(qualifiers, query, share_scale, qualifier)
        for top in range(len(top_boxes)):
            groups = _in_reach(top_boxes, top, hue, reach, len(boxes))
            while groups:
                group = top * BLOCK + lowest_bit(groups)
                groups &= groups - 1
                reached = _in_reach(boxes, group, hue, reach, blocks)
                while reached:
                    block = group * BLOCK + lowest_bit(reached)
                    reached &= reached - 1
                    if reached:
                        ahead = (group * BLOCK + lowest_bit(reached)) * hue_blocks.shape[1] * 128
                        for line in range(0, hue_blocks.shape[1] * 128, 32):
                            prefetch(hue_blocks, ahead + line)
                    by_hue = _distances(hue_blocks, block, hue)
                    kept = bits(by_hue <= reach) & first_lanes(rows - block * BLOCK)
                    if not kept:
                        continue
                    sure = bits(by_hue < near_in)
                    if kept & ~sure and far_out > near_out:
                        by_qualifier = _distances(qualifier_blocks, block, qualifier)
                        kept &= bits(by_hue <= near_out) | bits(by_qualifier <= alike_out)
                        sure |= bits(by_hue < far_in) & bits(by_qualifier < alike_in)
                    unsure = kept & ~sure
                    while unsure:
                        lane = lowest_bit(unsure)
                        unsure &= unsure - 1
                        row = block * BLOCK + lane
                        distance = _distance(hues, query, stored_hues, row, share_scale)
                        if distance >= hue_min and (
                            distance >= hue_max
                            or _distance(qualifiers, query, stored_qualifiers, row, share_scale)
                            >= qualifier_min
                        ):
                            kept ^= 1 << lane
                    if len(hidden):
                        for lane in range(min(BLOCK, rows - block * BLOCK)):
                            kept &= ~(np.int64(hidden[block * BLOCK + lane]) << lane)
                    while kept:
                        out[found] = ids[block * BLOCK + lowest_bit(kept)]
                        found += 1
                        kept &= kept - 1
        ends[query] = found
    return len(hues)

"""An edge histogram with MPEG-7's five filters, on blocks of 2x2 working pixels."""

import numpy as np

from huesift_kernels.colour import PIXELS, SIDE
from huesift_kernels.histograms import count, store_roots
from huesift_kernels.jit import Array, inline, routine
from huesift_kernels.simd import convert, every, load, maximum, splat, store
from huesift_kernels.stack import local

#: 16 * kind + region. The kinds are vertical, horizontal, 45 degrees, 135 degrees and undirected.
EDGE_BINS = 80
#: The standard's least filter response for an edge.
EDGE_THRESHOLD = 11
_BLOCKS = PIXELS // 4
_REGION_COLUMNS = (np.arange(32) // 8).astype(np.int16)


@inline
def magnitude(value: Array) -> Array:
    """The absolute value of each lane."""
    return maximum(value, value * -1)  # type: ignore[no-any-return]


@routine
def to_luma(planes: Array, luma: Array) -> None:
    """BT.601 luma, 0-255, as int16."""
    for at in range(0, PIXELS, 32):
        mixed = convert(load(planes, at, 32), np.uint16) * 77
        mixed += convert(load(planes, PIXELS + at, 32), np.uint16) * 150
        mixed += convert(load(planes, 2 * PIXELS + at, 32), np.uint16) * 29
        store(luma, at, (mixed + 128) >> 8)


@routine
def store_edges(luma: Array, out: Array, start: int) -> None:
    """Write 255 * sqrt(share of the region's blocks) for each of EDGE_BINS into `out[start:]`."""
    bins, counts = local(np.uint16, _BLOCKS), local(np.int32, 96)
    for y in range(SIDE // 2):
        upper, lower = load(luma, 2 * y * SIDE, SIDE), load(luma, (2 * y + 1) * SIDE, SIDE)
        a, b, c, d = every(upper, 0, 2), every(upper, 1, 2), every(lower, 0, 2), every(lower, 1, 2)
        # Responses are times 7, so that sqrt(2) becomes 10, and times 8: the low three bits hold the kind.
        best = splat(56 * EDGE_THRESHOLD, np.int16, 32)
        best = maximum(best, magnitude(a - b + c - d) * 56 + 5)
        best = maximum(best, magnitude(a + b - c - d) * 56 + 4)
        best = maximum(best, magnitude(a - d) * 80 + 3)
        best = maximum(best, magnitude(b - c) * 80 + 2)
        strongest = maximum(convert(best, np.uint16), convert(magnitude(a - b - c + d), np.uint16) * 112 + 1)
        kind = convert(strongest & 7, np.int16) * -1 + 5
        store(bins, 32 * y, kind * 16 + load(_REGION_COLUMNS, 0, 32) + y // 8 * 4)
    count(bins, len(bins), counts, len(counts))
    store_roots(counts, EDGE_BINS, _BLOCKS // 16, out, start)

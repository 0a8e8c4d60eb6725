"""How much of some colours each stored HSV histogram holds."""

import numpy as np

from huesift_kernels.jit import Array, kernel
from huesift_kernels.simd import convert, load, madd, prefetch, splat, total

#: A bin that lies wholly inside a colour has this weight, so that a weighted root fits 16 bits.
FULL_WEIGHT = 128
_BINS = 256
#: Rows may be scattered, so each is requested this many rows before it is needed.
_AHEAD = 8


@kernel("shares")
def colour_shares(roots: Array, rows: Array, weights: Array, shares: Array) -> None:
    """Fill float32 `shares` (colours, rows) from histograms of 255 * sqrt(share) and int16 weights (colours, bins)."""
    for at in range(len(rows)):
        for line in range(0, _BINS, 64):
            prefetch(roots, rows[min(at + _AHEAD, len(rows) - 1)] * _BINS + line)
        for colour in range(len(weights)):
            sums = splat(0, np.int32, 16)
            for first in range(0, _BINS, 32):
                root = convert(load(roots, rows[at] * _BINS + first, 32), np.int16)
                sums += madd(root * load(weights, colour * _BINS + first, 32), root)
            shares[colour, at] = total(sums) * np.float32(1 / (FULL_WEIGHT * 255 * 255))

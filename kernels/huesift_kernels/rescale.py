"""Resample a picture by a separable filter that is given as tables of weights."""

import numpy as np

from huesift_kernels import simd
from huesift_kernels.jit import Array, kernel


@kernel("line", "spare", "out")
def rescale(
    pixels: Array,
    tops: Array,
    down: Array,
    lefts: Array,
    across: Array,
    line: Array,
    spare: Array,
    out: Array,
) -> None:
    """Fill `out` (h, 3 w) from `pixels` (H, 3 W), both interleaved RGB.

    Row y weighs the rows from `tops[y]` by `down[y]`, and column x those from `lefts[x]` by `across[x]`.
    `line` is 3 W + 1 zeros, and `spare` 4 w bytes of scratch.
    """
    for y in range(out.shape[0]):
        for x in range(pixels.shape[1]):
            line[x] = 0
        last = down.shape[1] - 1
        for tap in range(0, last + 1, 3):  # three rows a pass, as the passes are bound by `line`'s stores
            a, b, c = (
                pixels[tops[y] + tap],
                pixels[tops[y] + min(tap + 1, last)],
                pixels[tops[y] + min(tap + 2, last)],
            )
            first, zero = down[y, tap], np.float32(0)
            second = down[y, tap + 1] if tap + 1 <= last else zero
            third = down[y, tap + 2] if tap + 2 <= last else zero
            if first != 0 or second != 0 or third != 0:
                for x in range(pixels.shape[1]):
                    line[x] += first * np.float32(a[x]) + second * np.float32(b[x]) + third * np.float32(c[x])
        for x in range(len(lefts)):
            even = odd = simd.splat(0.25, np.float32, 4)  # red, green, blue and a spare; the sum rounds
            at, taps = 3 * lefts[x], across.shape[1]
            for pair in range(taps // 2):
                even = even + simd.load(line, at + 6 * pair, 4) * across[x, np.uint64(2 * pair)]
                odd = odd + simd.load(line, at + 6 * pair + 3, 4) * across[x, np.uint64(2 * pair + 1)]
            if taps % 2:
                even = even + simd.load(line, at + 3 * taps - 3, 4) * across[x, taps - 1]
            levels = simd.minimum(simd.maximum(even + odd, np.float32(0)), np.float32(255))
            simd.store(spare, 4 * x, simd.convert(simd.convert(levels, np.int32), np.uint8))
        for x in range(len(lefts)):
            for band in range(3):
                out[y, 3 * x + band] = spare[4 * x + band]

"""Resample a picture by a separable filter that is given as tables of weights."""

import numpy as np

from huesift_kernels.jit import Array, kernel


@kernel("line", "out")
def rescale(
    pixels: Array, tops: Array, down: Array, lefts: Array, across: Array, line: Array, out: Array
) -> None:
    """Fill `out` (h, 3 w) from `pixels` (H, 3 W), both interleaved RGB. `line` is 3 W floats of scratch.

    Row y weighs the rows from `tops[y]` by `down[y]`, and column x those from `lefts[x]` by `across[x]`.
    """
    for y in range(out.shape[0]):
        for x in range(len(line)):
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
                for x in range(len(line)):
                    line[x] += first * np.float32(a[x]) + second * np.float32(b[x]) + third * np.float32(c[x])
        for x in range(len(lefts)):
            red = green = blue = np.float32(0.5)
            at = np.uint64(3 * lefts[x])
            for tap in range(across.shape[1]):
                weight = across[x, tap]
                red += weight * line[at]
                green += weight * line[at + np.uint64(1)]
                blue += weight * line[at + np.uint64(2)]
                at += np.uint64(3)
            out[y, 3 * x] = np.uint8(min(max(red, np.float32(0)), np.float32(255)))
            out[y, 3 * x + 1] = np.uint8(min(max(green, np.float32(0)), np.float32(255)))
            out[y, 3 * x + 2] = np.uint8(min(max(blue, np.float32(0)), np.float32(255)))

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
        for tap in range(down.shape[1]):
            weight, row = down[y, tap], pixels[tops[y] + tap]
            if weight != 0:
                for x in range(len(line)):
                    line[x] += weight * np.float32(row[x])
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

"""Halves the sides of RGB pixels, as a decoder that is asked for fewer does."""

import numpy as np

from huesift_kernels.jit import Array, kernel
from huesift_kernels.simd import convert, load, shuffler, store

#: The channels of every other pixel among ten, and one lane that the next store overwrites.
_EVEN_PIXELS = shuffler([*(6 * pixel + channel for pixel in range(5) for channel in range(3)), 0])


@kernel("out")
def halve(pixels: Array, out: Array) -> None:
    """Each pixel of `out` is the rounded mean of four. An odd last row or column counts twice."""
    height, width = pixels.shape[0], pixels.shape[1]
    for y in range(out.shape[0]):
        top, bottom, x = 2 * y, min(2 * y + 1, height - 1), 0
        while 2 * x + 12 <= width:
            upper, lower = 3 * (top * width + 2 * x), 3 * (bottom * width + 2 * x)
            sums = convert(load(pixels, upper, 32), np.uint16) + convert(
                load(pixels, upper + 3, 32), np.uint16
            )
            sums += convert(load(pixels, lower, 32), np.uint16) + convert(
                load(pixels, lower + 3, 32), np.uint16
            )
            store(out, 3 * (y * out.shape[1] + x), _EVEN_PIXELS(convert((sums + 2) >> 2, np.uint8)))
            x += 5
        for rest in range(x, out.shape[1]):
            left, right = 6 * rest, 3 * min(2 * rest + 1, width - 1)
            four = convert(load(pixels, 3 * top * width + left, 3), np.uint16)
            four += convert(load(pixels, 3 * top * width + right, 3), np.uint16)
            four += convert(load(pixels, 3 * bottom * width + left, 3), np.uint16)
            four += convert(load(pixels, 3 * bottom * width + right, 3), np.uint16)
            store(out, 3 * (y * out.shape[1] + rest), convert((four + 2) >> 2, np.uint8))

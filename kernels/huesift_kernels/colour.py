"""RGB to HSL and HSV, 0-255 each. The two share their hue, which is 256 equal steps round the circle."""

import numpy as np

from huesift_kernels.jit import Array, routine
from huesift_kernels.simd import convert, load, maximum, minimum, store, where

#: Descriptors are computed on the working image: the picture resampled to this many pixels a side.
SIDE = 64
PIXELS = SIDE * SIDE
#: Where each plane starts in `colours`, a flat uint8 array of COLOURS elements.
HUE, SATURATION, LIGHTNESS, HSV_SATURATION, VALUE, COLOURS = range(0, 6 * PIXELS, PIXELS)


@routine
def to_colours(planes: Array, colours: Array) -> None:
    """Convert (3, 64, 64) RGB planes. Each quotient of small whole numbers truncates exactly in float32."""
    for at in range(0, PIXELS, 16):
        red = convert(load(planes, at, 16), np.int16)
        green = convert(load(planes, PIXELS + at, 16), np.int16)
        blue = convert(load(planes, 2 * PIXELS + at, 16), np.int16)
        high, low = maximum(maximum(red, green), blue), minimum(minimum(red, green), blue)
        chroma, both = high - low, high + low

        sixths = where(high == green, blue - red + chroma * 2, red - green + chroma * 4)  # times chroma
        sixths = where(high == red, where(green < blue, green - blue + chroma * 6, green - blue), sixths)
        hue = convert(sixths, np.float32) * 128 / convert(maximum(chroma * 3, 1), np.float32)
        store(colours, HUE + at, convert(convert(hue, np.int32), np.uint8))

        scaled = convert(chroma, np.float32) * 255
        divisor = convert(maximum(minimum(both, both * -1 + 510), 1), np.float32)
        store(colours, SATURATION + at, convert(convert(scaled / divisor + 0.5, np.int32), np.uint8))
        divisor = convert(maximum(high, 1), np.float32)
        store(colours, HSV_SATURATION + at, convert(convert(scaled / divisor + 0.5, np.int32), np.uint8))
        store(colours, LIGHTNESS + at, convert((both + 1) >> 1, np.uint8))
        store(colours, VALUE + at, convert(high, np.uint8))

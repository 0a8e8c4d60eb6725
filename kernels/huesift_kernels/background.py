"""The plain ground that a product, a logo or a page stands on."""

from typing import Any

import numpy as np

from huesift_kernels.colour import HSV_SATURATION, HUE, PIXELS, VALUE
from huesift_kernels.jit import Array, inline, routine
from huesift_kernels.simd import convert, every, load, maximum, minimum, splat, total, where

_SIDE, _LAST = 64, 63
#: Levels by which a channel of the ground may vary, through compression or uneven light.
_TOLERANCE = 14
#: The ground fills at least this many of the 256 pixels along the edges: the subject may touch some of them.
_MIN_EDGE = 150


@inline
def _near(planes: Array, line: int, pixel: int) -> Any:
    """1 for each pixel of a line that has the colour of `pixel`, else 0."""
    gap = splat(0, np.uint8, _SIDE)
    for channel in range(3):
        levels, level = (
            load(planes, channel * PIXELS + line * _SIDE, _SIDE),
            planes[channel, pixel >> 6, pixel & 63],
        )
        gap = maximum(gap, maximum(levels, level) - minimum(levels, level))
    return where(gap <= _TOLERANCE, splat(1, np.uint8, _SIDE), 0)


@routine
def store_background(planes: Array, colours: Array, row: Array, start: int) -> None:
    """Write the red, green, blue and HSV bin of the corner whose colour lines the edges, and 255 * its share.

    All five bytes are 0 if there is no such corner. `colours` is what `to_colours` made of the planes.
    """
    most = _MIN_EDGE - 1
    for at in range(5):
        row[start + at] = 0
    for corner in (0, _LAST, PIXELS - _SIDE, PIXELS - 1):
        columns = splat(0, np.uint8, _SIDE)
        for line in range(_SIDE):
            columns += _near(planes, line, corner)
        counts = convert(columns, np.int32)
        edge = total(_near(planes, 0, corner) + _near(planes, _LAST, corner)) + total(every(counts, 0, _LAST))
        if edge > most:
            most = edge
            for channel in range(3):
                row[start + channel] = planes[channel, corner >> 6, corner & 63]
            hue, saturation = colours[HUE + corner] >> 4, colours[HSV_SATURATION + corner] >> 6
            row[start + 3] = hue << 4 | saturation << 2 | colours[VALUE + corner] >> 6
            row[start + 4] = (255 * total(counts) + PIXELS // 2) // PIXELS

"""Finding the picture inside uniform borders and caption bars."""

import numpy as np

from huesift_kernels.jit import Array, inline, routine
from huesift_kernels.simd import bits, convert, load

#: A border's outermost line varies by at most this many levels; a sky or a wall usually varies more.
_FLAT = 5
#: Further in, JPEG ringing from the picture's edge may change a border's pixels by this many levels.
_RINGING = 20
#: A caption bar takes at most this fraction of the width or height.
_BAR = 0.4
#: A picture that would be left with fewer pixels than this across is not trimmed at all.
_SMALLEST = 8
#: Borders are trimmed this many times, since one may lie inside another.
_PASSES = 2


@inline
def _differs(pixels: Array, at: int, corner: int, tolerance: int) -> bool:
    gap = convert(load(pixels, at, 3), np.int16) - convert(load(pixels, corner, 3), np.int16)
    return bits((gap > tolerance) | (gap < -tolerance)) != 0  # type: ignore[no-any-return]


@routine
def _outliers(pixels: Array, at: int, along: int, length: int, corner: int, tolerance: int, most: int) -> int:
    """How many pixels of a line differ from the corner, counted up to `most`."""
    outliers = 0
    for i in range(length):
        outliers += _differs(pixels, at + i * along, corner, tolerance)
        if outliers >= most:
            break
    return outliers


@routine
def _margin(pixels: Array, corner: int, along: int, length: int, inward: int, depth: int) -> int:
    """Lines to cut from the side that starts at `corner`: those of one colour, or a bar with text in it.

    A line has `length` pixels, `along` bytes apart. There are `depth` lines, `inward` bytes apart.
    """
    if _outliers(pixels, corner, along, length, corner, _RINGING, 1):
        return 0
    certain = not _outliers(pixels, corner, along, length, corner, _FLAT, 1)
    cut, far, most = 1, (length - 1) * along, length // 2
    while cut < depth and not _outliers(pixels, corner + cut * inward, along, length, corner, _RINGING, 1):
        cut += 1
    for line in range(cut, int(depth * _BAR)):
        at = corner + line * inward
        if _differs(pixels, at, corner, _RINGING) or _differs(pixels, at + far, corner, _RINGING):
            # Text keeps clear of a bar's ends and of the picture, which then fills the line.
            clear = _outliers(pixels, at - inward, along, length, corner, _RINGING, most)
            clear = min(
                clear, _outliers(pixels, at - min(2, line) * inward, along, length, corner, _RINGING, most)
            )
            if (
                10 * clear <= length
                and _outliers(pixels, at + inward, along, length, corner, _RINGING, most) == most
            ):
                certain |= line > cut + 2  # lettering lay between, and its ringing may have reached the edge
                cut = line
            break
    return cut + 1 if certain else 0  # the next line is part border


@routine
def trim(pixels: Array) -> tuple[int, int, int, int]:
    """(left, top, right, bottom) of the picture in RGB pixels, which are addressed by byte."""
    height, width = pixels.shape[0], pixels.shape[1]
    left, top, right, bottom = 0, 0, width, height
    pixel, line = 3, 3 * width  # steps, in bytes
    for _ in range(_PASSES):
        # The sides go first: a bar shows only once the picture reaches the ends of the lines.
        before = _margin(pixels, top * line + left * 3, line, bottom - top, pixel, right - left)
        after = _margin(pixels, top * line + (right - 1) * 3, line, bottom - top, -pixel, right - left)
        if right - left - before - after >= _SMALLEST:
            left, right = left + before, right - after
        above = _margin(pixels, top * line + left * 3, pixel, right - left, line, bottom - top)
        below = _margin(pixels, (bottom - 1) * line + left * 3, pixel, right - left, -line, bottom - top)
        if bottom - top - above - below >= _SMALLEST:
            top, bottom = top + above, bottom - below
        if above + below + before + after == 0:
            break
    return left, top, right, bottom

"""Histograms of the working image: bins are found in vectors, then counted."""

import numpy as np

from huesift_kernels.colour import HSV_SATURATION, HUE, PIXELS, VALUE
from huesift_kernels.jit import Array, routine
from huesift_kernels.simd import convert, load, splat, sqrt, store
from huesift_kernels.stack import local

RGB_BINS = 64  # 16 * red + 4 * green + blue, four levels each
HSV_BINS = 256  # 16 * hue + 4 * saturation + value, with 16, 4 and 4 levels
#: The most bins that `count` takes, and the room for its four partial histograms.
MAX_BINS = 65 * 64
_TALLIES = 4 * MAX_BINS


@routine
def count_quarters(bins: Array, length: int, tallies: Array, size: int) -> None:
    """Count each quarter of `bins[:length]` into its own `size` int32 tallies.

    Neighbours often share a bin; four tallies keep each increment from waiting for the one before.
    """
    for at in range(0, 4 * size, 8):
        store(tallies, at, splat(0, np.int32, 8))
    quarter, step = np.uint64(length // 4), np.uint64(size)
    for index in range(quarter):
        for part in range(np.uint64(4)):
            tallies[part * step + bins[part * quarter + index]] += np.int32(1)


@routine
def count(bins: Array, length: int, counts: Array, size: int) -> None:
    """Count uint16 `bins[:length]` into `size` int32 counts, for a multiple of 8."""
    tallies = local(np.int32, _TALLIES)
    count_quarters(bins, length, tallies, size)
    for at in range(0, size, 8):
        upper = load(tallies, at, 8) + load(tallies, size + at, 8)
        store(counts, at, upper + load(tallies, 2 * size + at, 8) + load(tallies, 3 * size + at, 8))


@routine
def rgb_bins(planes: Array, bins: Array) -> None:
    """The RGB bin of each pixel."""
    for at in range(0, PIXELS, 32):
        red, green = load(planes, at, 32) >> 6, load(planes, PIXELS + at, 32) >> 6
        store(bins, at, convert(red << 4 | green << 2 | load(planes, 2 * PIXELS + at, 32) >> 6, np.uint16))


@routine
def rgb_histogram(planes: Array, counts: Array) -> None:
    """Count (3, 64, 64) planes into RGB_BINS int32 counts."""
    bins = local(np.uint16, PIXELS)
    rgb_bins(planes, bins)
    count(bins, PIXELS, counts, RGB_BINS)


@routine
def hsv_histogram(colours: Array, counts: Array) -> None:
    """Count what `to_colours` made into HSV_BINS int32 counts."""
    bins = local(np.uint16, PIXELS)
    for at in range(0, PIXELS, 32):
        hue, saturation = load(colours, HUE + at, 32) >> 4, load(colours, HSV_SATURATION + at, 32) >> 6
        store(bins, at, convert(hue << 4 | saturation << 2 | load(colours, VALUE + at, 32) >> 6, np.uint16))
    count(bins, PIXELS, counts, HSV_BINS)


@routine
def store_roots(counts: Array, size: int, whole: int, out: Array, start: int) -> None:
    """Write 255 * sqrt(count / whole), rounded, into `out[start : start + size]`, for a multiple of 8."""
    for at in range(0, size, 8):
        root = sqrt(convert(load(counts, at, 8), np.float32) * (1.0 / whole))
        store(out, start + at, convert(convert(root * 255 + 0.5, np.int32), np.uint8))

"""The columns that copy detection searches, all made from the picture inside any border.

`thumb` is a 32x32 gray thumbnail, `shape` its low DCT frequencies, and `palette` a learned projection of the colour
and luma histograms, which survives a crop.
"""

import math

import numpy as np

from huesift_kernels.colour import PIXELS
from huesift_kernels.histograms import HSV_BINS, RGB_BINS, count, store_roots
from huesift_kernels.jit import Array, routine
from huesift_kernels.simd import convert, every, load, madd, maximum, minimum, splat, store, total, view
from huesift_kernels.stack import local
from huesift_kernels.windows import SCALE, as_floats, project_down, rounded, window_shape

#: 32 levels of luma, counted apart for smooth and textured pixels. Only these tell gray pictures apart after a crop.
LUMA_BINS = 64
#: A thumbnail pixel is textured when it differs from a neighbour by this many levels.
TEXTURE_CONTRAST = 10
#: Square roots of the HSV, RGB and luma histograms, then 32 constants that give the projection its bias term.
FEATURES = HSV_BINS + RGB_BINS + LUMA_BINS + 32


@routine
def _thumbnail(planes: Array, row: Array, at: int) -> None:
    for y in range(32):
        luma = splat(0, np.int32, 64)
        for line in range(128 * y, 128 * y + 128, 64):
            weighted = convert(load(planes, line, 64), np.uint16) * 77
            weighted += convert(load(planes, PIXELS + line, 64), np.uint16) * 150
            luma += convert(weighted + convert(load(planes, 2 * PIXELS + line, 64), np.uint16) * 29, np.int32)
        store(row, at + 32 * y, convert(every(luma, 0, 2) + every(luma, 1, 2) + 512 >> 10, np.uint8))


@routine
def _luma_histogram(row: Array, at: int, counts: Array) -> None:
    """Count the thumbnail's first 31 lines. A pixel's neighbours are the next in memory and the one below."""
    bins = local(np.uint16, 1024)
    for i in range(0, 992, 32):
        here, beside, below = load(row, at + i, 32), load(row, at + i + 1, 32), load(row, at + i + 32, 32)
        spread = maximum(here, maximum(beside, below)) - minimum(here, minimum(beside, below))
        textured = minimum(maximum(spread, TEXTURE_CONTRAST - 1) - (TEXTURE_CONTRAST - 1), 1)
        store(bins, i, convert(here >> 3 << 1 | textured, np.uint16))
    count(bins, 992, counts, LUMA_BINS)


@routine
def store_copy_descriptors(
    planes: Array, rgb: Array, hsv: Array, weights: Array, row: Array, offsets: Array
) -> None:
    """Write the thumb, shape and palette columns at those three `offsets` of a row's bytes.

    `planes` and the histograms `rgb` and `hsv` describe the picture inside its border.
    `weights` projects the histograms to the palette vector: int16, (FEATURES / 2, 64, 2).
    """
    _thumbnail(planes, row, offsets[0])

    floats, column_dcts = local(np.float32, 1024), local(np.float32, 256)
    as_floats(row, offsets[0], floats)
    project_down(floats, 0, column_dcts)
    store(row, offsets[1], convert(window_shape(column_dcts, 0, 0, SCALE), np.int8))

    lumas, roots, pairs = local(np.int32, LUMA_BINS), local(np.uint8, FEATURES), local(np.int32, FEATURES)
    _luma_histogram(row, offsets[0], lumas)
    store_roots(hsv, HSV_BINS, PIXELS, roots, 0)
    store_roots(rgb, RGB_BINS, PIXELS, roots, HSV_BINS)
    store_roots(lumas, LUMA_BINS, 992, roots, HSV_BINS + RGB_BINS)
    store(roots, FEATURES - 32, splat(255, np.uint8, 32))
    for i in range(0, FEATURES, 32):
        store(pairs, i // 2, convert(load(roots, i, 32), np.int16))
    sums = splat(0, np.int32, 64)
    for i in range(FEATURES // 2):
        sums += madd(load(weights, i * 128, 128), view(splat(pairs[i], np.int32, 64), np.int16))
    palette = convert(sums, np.float32)
    store(
        row,
        offsets[2],
        convert(rounded(palette * (SCALE / math.sqrt(total(palette * palette) + 1))), np.int8),
    )

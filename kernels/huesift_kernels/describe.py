"""One call from an image's pixels to every descriptor in its row."""

import numpy as np

from huesift_kernels.background import store_background
from huesift_kernels.borders import trim
from huesift_kernels.colour import COLOURS, PIXELS, to_colours
from huesift_kernels.copy_descriptors import store_copy_descriptors
from huesift_kernels.dominant import store_dominant
from huesift_kernels.edges import store_edges, to_luma
from huesift_kernels.histograms import HSV_BINS, RGB_BINS, hsv_histogram, rgb_histogram, store_roots
from huesift_kernels.jit import Array, kernel
from huesift_kernels.layout import CELLS, store_layout, sum_cells
from huesift_kernels.matrix import count_matrix, store_margins
from huesift_kernels.network import FEATURES, Layers, store_embedding
from huesift_kernels.resample import resample_box
from huesift_kernels.simd import load, splat, store
from huesift_kernels.stack import local
from huesift_kernels.texture import TEXTURE_FEATURES, store_texture

#: The columns that `describe` fills. It is given their byte offsets in a row, in this order.
FIELDS = (
    *("hue", "qualifier", "rgb", "hsv", "layout", "edges", "dominant", "background", "embedding"),
    *("box", "thumb", "shape", "palette"),
)
_HUE, _QUALIFIER, _RGB, _HSV, _LAYOUT, _EDGES, _DOMINANT, _BACKGROUND, _EMBEDDING, _BOX, _THUMB, *_ = range(
    len(FIELDS)
)


@kernel("row", "counts", "features", "planes", "scratch")
def describe(
    pixels: Array,
    tables: tuple[Array, Array, Array, int, int],
    network: Layers,
    row: Array,
    counts: Array,
    features: Array,
    planes: Array,
    scratch: Array,
) -> None:
    """Fill the bytes of `row`, and `counts` with the RGB histogram, the HSV histogram and the matrix.

    `tables` holds the class limits, the offsets of FIELDS, the palette's weights, and the scales of shares and
    of the embedding. `features` is left holding the network's input; `planes` and `scratch` are working space.
    """
    limits, offsets, palette, share_scale, length = tables
    rgb, hsv = local(np.int32, RGB_BINS), local(np.int32, HSV_BINS)
    matrix = counts[RGB_BINS + HSV_BINS :]
    height, width = pixels.shape[0], pixels.shape[1]
    resample_box(pixels, 0.0, 0.0, float(width), float(height), planes, scratch)
    colours, luma, cells = local(np.uint8, COLOURS), local(np.int16, PIXELS), local(np.uint16, CELLS)
    to_colours(planes, colours)
    count_matrix(colours, limits, matrix)
    store_margins(matrix, limits, share_scale, row, offsets[_HUE], offsets[_QUALIFIER])
    rgb_histogram(planes, rgb)
    store_roots(rgb, RGB_BINS, PIXELS, row, offsets[_RGB])
    hsv_histogram(colours, hsv)
    store_roots(hsv, HSV_BINS, PIXELS, row, offsets[_HSV])
    sum_cells(planes, cells)
    store_layout(cells, row, offsets[_LAYOUT])
    to_luma(planes, luma)
    store_edges(luma, row, offsets[_EDGES])
    store_dominant(planes, rgb, row, offsets[_DOMINANT])
    store_background(planes, colours, row, offsets[_BACKGROUND])
    store_texture(planes, luma, cells, features)
    for at in range(TEXTURE_FEATURES, FEATURES, 64):  # the five columns from rgb on are adjacent in a row
        store(features, at, load(row, offsets[_RGB] + at - TEXTURE_FEATURES, 64))
    store(features, FEATURES - 4, splat(0, np.uint8, 4))
    store_embedding(features, network, length, row, offsets[_EMBEDDING])
    store(counts, 0, load(rgb, 0, RGB_BINS))
    for at in range(0, HSV_BINS, 64):
        store(counts, RGB_BINS + at, load(hsv, at, 64))

    left, top, right, bottom = trim(pixels)
    box = local(np.float32, 4)
    box[0], box[1], box[2], box[3] = left / width, top / height, right / width, bottom / height
    store(row, offsets[_BOX], load(box, 0, 4))
    if right - left < width or bottom - top < height:  # copies are described without their border
        resample_box(pixels, float(left), float(top), float(right), float(bottom), planes, scratch)
        to_colours(planes, colours)
        rgb_histogram(planes, rgb)
        hsv_histogram(colours, hsv)
    store_copy_descriptors(planes, rgb, hsv, palette, row, offsets[_THUMB:])

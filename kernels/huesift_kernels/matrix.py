"""The hue-qualifier matrix (see docs/internals/papers.md): pixels counted by hue class, gray last, and by qualifier.

A qualifier is a saturation class and a lightness class together, such as dull and dark.
"""

from collections.abc import Sequence

import numpy as np

from huesift_kernels.colour import COLOURS, HUE, LIGHTNESS, PIXELS, SATURATION, to_colours
from huesift_kernels.histograms import count
from huesift_kernels.jit import Array, inline, kernel, routine
from huesift_kernels.simd import convert, load, splat, store, where
from huesift_kernels.stack import local


def pack_limits(starts: Sequence[Sequence[int]], gray: tuple[int, int, int]) -> Array:
    """The H, S and L class starts and (S_min, L_min, L_max), as these kernels take them.

    Each of the first three rows holds a count, then the starts; hues are measured from the first class.
    """
    limits = np.zeros((4, 1 + max(4, *map(len, starts))), np.int64)
    for row, levels in zip(limits, starts, strict=False):
        row[: 1 + len(levels)] = len(levels), *((level - levels[0]) % 256 for level in levels)
    limits[3, :4] = *gray, starts[0][0]
    return limits


@inline
def _coloured(colours: Array, at: int, limits: Array) -> Array:
    """Which of 64 pixels are not gray."""
    light = load(colours, LIGHTNESS + at, 64)
    visible = (light >= limits[3, 1]) & (light <= limits[3, 2])
    return visible & (load(colours, SATURATION + at, 64) >= limits[3, 0])  # type: ignore[no-any-return]


@inline
def _class_of(levels: Array, limits: Array, row: int) -> Array:
    found = splat(0, np.uint8, 64)
    for index in range(2, limits[row, 0] + 1):
        found = where(levels >= limits[row, index], found + 1, found)
    return found  # type: ignore[no-any-return]


@routine
def count_matrix(colours: Array, limits: Array, matrix: Array) -> None:
    """Count into the flat int32 `matrix`, whose size is (n_H + 1) * n_Q rounded up to a multiple of 8."""
    cells = local(np.uint16, PIXELS)
    hues, saturations, qualifiers = limits[0, 0], limits[1, 0], limits[1, 0] * limits[2, 0]
    for at in range(0, PIXELS, 64):
        hue = _class_of(load(colours, HUE + at, 64) - limits[3, 3], limits, 0)
        saturation = _class_of(load(colours, SATURATION + at, 64), limits, 1)
        lightness = _class_of(load(colours, LIGHTNESS + at, 64), limits, 2)
        coloured = _coloured(colours, at, limits)  # last: LLVM takes a mask apart to carry it past a loop
        cell = convert(where(coloured, hue, hues), np.uint16) * qualifiers
        store(cells, at, cell + convert(lightness * saturations + where(coloured, saturation, 0), np.uint16))
    count(cells, PIXELS, matrix, len(matrix))


@routine
def store_margins(
    matrix: Array, limits: Array, scale: int, row: Array, hue_at: int, qualifier_at: int
) -> None:
    """Write the matrix's row sums (hue) and column sums (qualifier) into `row`, as uint16 shares times `scale`."""
    hues, qualifiers = limits[0, 0] + 1, limits[1, 0] * limits[2, 0]
    for hue in range(hues):
        pixels = 0
        for qualifier in range(qualifiers):
            pixels += matrix[hue * qualifiers + qualifier]
        store(row, hue_at + 2 * hue, splat(pixels * scale // PIXELS, np.uint16, 1))
    for qualifier in range(qualifiers):
        pixels = 0
        for hue in range(hues):
            pixels += matrix[hue * qualifiers + qualifier]
        store(row, qualifier_at + 2 * qualifier, splat(pixels * scale // PIXELS, np.uint16, 1))


@kernel("totals")
def add_levels(planes: Array, limits: Array, totals: Array) -> None:
    """Add to the (3, 256) int64 histograms of H, S and L. Gray pixels count for L only."""
    colours, bins, counts = local(np.uint8, COLOURS), local(np.uint16, PIXELS), local(np.int32, 264)
    to_colours(planes, colours)
    for channel in range(3):
        for at in range(0, PIXELS, 64):
            levels = convert(load(colours, HUE + channel * PIXELS + at, 64), np.uint16)
            store(bins, at, levels if channel == 2 else where(_coloured(colours, at, limits), levels, 256))
        count(bins, len(bins), counts, len(counts))
        for level in range(256):
            totals[channel, level] += counts[level]

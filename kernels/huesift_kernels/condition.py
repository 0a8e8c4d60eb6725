"""How bright, how varied and how sharp a picture is. Both its sides must have at least SHORTEST pixels."""

from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, kernel, routine
from huesift_kernels.simd import (
    convert,
    every,
    largest,
    load,
    madd,
    maximum,
    minimum,
    splat,
    store,
    total,
    where,
)
from huesift_kernels.stack import local

#: The sides of the squares in which sharpness and levels are measured.
TILE, BLOCK = 16, 8
SHORTEST = TILE + 2
#: Motion blur leaves the edges along it sharp, so each of this many directions is measured apart.
DIRECTIONS = 16
#: The tile of this rank stands for the sharpest part, so that a speck does not; with few tiles, a better one does.
RANK, TILES_PER_RANK = 3, 30
#: The first quartile of the tiles' squared curvatures is taken for noise, up to this: a deviation of 3 levels.
MOST_NOISE = 20.0
#: A slope under this share of the picture's contrast, per pixel, is too faint to show whether it is sharp.
FAINT_SLOPE = 1 / 22
#: If one direction has under this share of another's squared slope, the picture is stripes or a bare horizon.
STRIPES = 1 / 400

_ANGLES = np.arange(DIRECTIONS) * np.pi / DIRECTIONS
_COS2, _BOTH, _SIN2 = np.cos(_ANGLES) ** 2, np.cos(_ANGLES) * np.sin(_ANGLES), np.sin(_ANGLES) ** 2
#: From sums of products of derivatives to mean squares in each direction. The filters' gains are 8 and 4.
_SLOPE = (np.stack([_COS2, 2 * _BOTH, _SIN2]) / (8**2 * TILE**2 / 2)).astype(np.float32)
_CURVATURE = (
    np.stack([_COS2**2, 2 * _COS2 * _BOTH, 2 * _COS2 * _SIN2, _BOTH**2, 2 * _BOTH * _SIN2, _SIN2**2])
    / (4**2 * TILE**2 / 2)
).astype(np.float32)


@routine
def _levels(pixels: Array) -> tuple[int, float, float]:
    """The brightest level that two pixels in a column share; the widest range of a channel's block means; and the
    deviation of the pixels from their blocks' means."""
    height, width = pixels.shape[0], pixels.shape[1]
    peaks, scatter, blocks = splat(0, np.int16, 24), 0, 0
    ends = local(np.int64, 6)
    for channel in range(3):
        ends[channel], ends[3 + channel] = 255 * BLOCK**2, 0
    for top in range(0, height, BLOCK):
        for left in range(0, width, BLOCK):
            at = 3 * (min(top, height - BLOCK) * width + min(left, width - BLOCK))
            sums, squares = splat(0, np.int16, 24), splat(0, np.int32, 12)
            for y in range(0, BLOCK, 2):
                upper = convert(load(pixels, at + 3 * y * width, 24), np.int16)
                lower = convert(load(pixels, at + 3 * (y + 1) * width, 24), np.int16)
                peaks, sums = maximum(peaks, minimum(upper, lower)), sums + upper + lower
                squares += madd(upper, upper) + madd(lower, lower)
            scatter += BLOCK**2 * total(every(squares, 0, 3) + every(squares, 1, 3) + every(squares, 2, 3))
            means = total(every(sums, 0, 3)), total(every(sums, 1, 3)), total(every(sums, 2, 3))
            for channel in range(3):
                mean = np.int64(means[channel])
                ends[channel], ends[3 + channel] = min(ends[channel], mean), max(ends[3 + channel], mean)
                scatter -= mean * mean
            blocks += 1
    peak = largest(maximum(maximum(every(peaks, 0, 3), every(peaks, 1, 3)), every(peaks, 2, 3)))
    contrast = max(ends[3] - ends[0], ends[4] - ends[1], ends[5] - ends[2]) / BLOCK**2
    return peak, contrast, np.sqrt(scatter / (3 * blocks)) / BLOCK**2


@inline
def _weighted(weights: Array, row: int, sums: Any) -> Any:
    return load(weights, row * DIRECTIONS, DIRECTIONS) * np.float32(total(sums))


@inline
def _tile(gray: Array, at: int, width: int) -> tuple[Any, Any]:
    """The mean squares of the first and of the second derivative in each direction, over every other row."""
    xx = xy = yy = aa = ab = ac = bb = bc = cc = splat(0, np.int32, 8)
    for y in range(0, TILE, 2):
        up = at + y * width
        mid, down = up + width, up + 2 * width
        nw, north, ne = load(gray, up, TILE), load(gray, up + 1, TILE), load(gray, up + 2, TILE)
        west, centre, east = load(gray, mid, TILE), load(gray, mid + 1, TILE), load(gray, mid + 2, TILE)
        sw, south, se = load(gray, down, TILE), load(gray, down + 1, TILE), load(gray, down + 2, TILE)
        before, after = nw + west * 2 + sw, ne + east * 2 + se
        above, below = nw + north * 2 + ne, sw + south * 2 + se
        x_slope, y_slope = after - before, below - above
        # The second derivative along (cos, sin) is a cos² + b cos sin + c sin².
        a = before + after - (north + centre * 2 + south) * 2
        b = (se - sw - ne + nw) * 2
        c = above + below - (west + centre * 2 + east) * 2
        xx, xy, yy = xx + madd(x_slope, x_slope), xy + madd(x_slope, y_slope), yy + madd(y_slope, y_slope)
        aa, ab, ac = aa + madd(a, a), ab + madd(a, b), ac + madd(a, c)
        bb, bc, cc = bb + madd(b, b), bc + madd(b, c), cc + madd(c, c)
    slope = _weighted(_SLOPE, 0, xx) + _weighted(_SLOPE, 1, xy) + _weighted(_SLOPE, 2, yy)
    curvature = _weighted(_CURVATURE, 0, aa) + _weighted(_CURVATURE, 1, ab) + _weighted(_CURVATURE, 2, ac)
    curvature += _weighted(_CURVATURE, 3, bb) + _weighted(_CURVATURE, 4, bc) + _weighted(_CURVATURE, 5, cc)
    return slope, curvature


@inline
def _noise(tiles: Array) -> Any:
    """The first quartile of the squared curvatures in each direction, up to MOST_NOISE, found by bisection."""
    noise, step, one = splat(0, np.float32, DIRECTIONS), MOST_NOISE / 2, splat(1, np.float32, DIRECTIONS)
    for _ in range(7):
        trial, below = noise + step, splat(0, np.float32, DIRECTIONS)
        for tile in range(len(tiles)):
            below += where(load(tiles, (2 * tile + 1) * DIRECTIONS, DIRECTIONS) < trial, one, 0)
        noise, step = where(below < len(tiles) / 4, trial, noise), step / 2
    return noise


@routine
def _sharpness(pixels: Array, contrast: float, gray: Array, tiles: Array) -> float:
    """Squared curvature over squared slope, in the sharpest tiles of the least sharp direction.

    An edge that is blurred by a Gaussian of deviation s gives about 1 / (2 s²), whatever its contrast.
    """
    height, width = pixels.shape[0], pixels.shape[1]
    for at in range(0, height * width, TILE):
        start = min(at, height * width - TILE)
        colours = convert(load(pixels, 3 * start, 48), np.int16)
        luma = every(colours, 0, 3) * 5 + every(colours, 1, 3) * 9 + every(colours, 2, 3) * 2
        store(gray, start, (luma + 8) >> 4)
    tile = 0
    for top in range(0, height - 2, TILE):
        for left in range(0, width - 2, TILE):
            corner = min(top, height - SHORTEST) * width + min(left, width - SHORTEST)
            slope, curvature = _tile(gray, corner, width)
            store(tiles, 2 * tile * DIRECTIONS, slope)
            store(tiles, (2 * tile + 1) * DIRECTIONS, curvature)
            tile += 1
    noise = _noise(tiles)
    floor = noise + (FAINT_SLOPE * max(contrast, 1.0)) ** 2
    first = second = third = steepest = splat(0, np.float32, DIRECTIONS)
    for tile in range(len(tiles)):
        slope = load(tiles, 2 * tile * DIRECTIONS, DIRECTIONS)
        ratio = (load(tiles, (2 * tile + 1) * DIRECTIONS, DIRECTIONS) - noise * 2) / (slope + floor)
        third, second = maximum(third, minimum(second, ratio)), maximum(second, minimum(first, ratio))
        first, steepest = maximum(first, ratio), maximum(steepest, slope)
    rank = min(RANK, 1 + len(tiles) // TILES_PER_RANK)
    ratios = first if rank == 1 else second if rank == 2 else third
    is_stripes = -largest(steepest * -1) < STRIPES * largest(steepest)
    return largest(ratios) if is_stripes else -largest(ratios * -1)  # type: ignore[no-any-return]


@kernel("gray", "tiles")
def measure(pixels: Array, gray: Array, tiles: Array) -> tuple[int, float, float, float]:
    """The peak, contrast, grain and sharpness. `gray` and `tiles` are working space."""
    peak, contrast, grain = _levels(pixels)
    return peak, contrast, grain, _sharpness(pixels, contrast, gray, tiles)

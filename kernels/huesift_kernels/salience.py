"""Ranks blobs by how likely a copy is to show them again, and to show them as part of a photograph.

Interface text, captions and drawings lie on grounds of one exact colour. Photographs seldom have such flat pixels.
"""

from typing import Any

import numpy as np

from huesift_kernels.blobs import CONTRAST, SCALE, SIGMAS, X, Y, inset
from huesift_kernels.jit import Array, inline, routine
from huesift_kernels.scale_space import GRAY_LEVEL, LEVELS
from huesift_kernels.simd import bits, convert, load, maximum, splat, store, total, where
from huesift_kernels.stack import local

#: A pixel is flat if the next two across, or the next two down, are within this much of it.
FLAT = GRAY_LEVEL // 2
#: Flat pixels are counted this many sigmas around a blob, and FLAT_MARGIN pixels more.
FLAT_REACH, FLAT_MARGIN = 3, 3
#: A larger flat share costs nothing more, so that the blobs of a drawing still rank by their contrast.
MOST_FLAT = 0.5
#: A blob fewer sigmas than this from the frame's edge has rings outside it, where a copy shows something else.
CLEAR = 6.0
#: Under this sigma in pixels, a blob's place and scale are less exact.
SHARP = 2.2
#: The strength of a blob is set against that of its neighbours, summed on a grid of this many nodes a side.
GRID = 4
#: Takes a blob's row number out of its key.
ROW_MASK = 0xFFFF
#: `flat_share` reads about this many rows.
SAMPLED_ROWS = 24
_KEY_BITS = 47
_NODES = GRID * GRID
_LANE_NUMBERS = np.arange(16, dtype=np.int16)
_GRID_LINES = np.arange(GRID, dtype=np.float32)
_NODE_COLUMNS, _NODE_ROWS = np.tile(_GRID_LINES, GRID), np.repeat(_GRID_LINES, GRID)


@routine
def flat_share(pixels: Array) -> float:
    """The share of runs of 8 pixels that have one colour, in some rows of RGB pixels at least 9 wide."""
    height, width = pixels.shape[0], pixels.shape[1]
    flat = runs = 0
    for y in range(0, height, height // SAMPLED_ROWS + 1):
        for at in range(3 * y * width, 3 * ((y + 1) * width - 8), 24):
            flat += bits(load(pixels, at, 24) == load(pixels, at + 3, 24)) == 0xFFFFFF
            runs += 1
    return flat / runs


@inline
def _gap(a: Any, b: Any) -> Any:
    return maximum(a - b, b - a)


@routine
def _count_flat(space: Array, height: int, pitch: int, counts: int) -> None:
    """Row y of the plane at `counts` gets the number of flat pixels above row y of the gray plane, by column."""
    for x in range(0, pitch, 16):
        store(space, counts + x, splat(0, np.int16, 16))
    for at in range(0, (height - 2) * pitch, 16):
        here = load(space, at, 16)
        across = maximum(_gap(here, load(space, at + 1, 16)), _gap(here, load(space, at + 2, 16)))
        down = maximum(_gap(here, load(space, at + pitch, 16)), _gap(here, load(space, at + 2 * pitch, 16)))
        above = load(space, counts + at, 16)
        store(space, counts + at + pitch, where((across <= FLAT) | (down <= FLAT), above + 1, above))


@inline
def _flat_around(space: Array, counts: int, octaves: Array, x: int, y: int, reach: int) -> float:
    width, height, pitch = octaves[0, 1], octaves[0, 2], octaves[0, 3]
    left, right = max(x - reach - 1, 0), min(x + reach, width - 2)
    top, bottom = max(y - reach - 1, 0), min(y + reach, height - 2)
    flat = splat(0, np.int32, 16)
    for at in range(left, right, 16):
        columns = load(space, counts + bottom * pitch + at, 16) - load(space, counts + top * pitch + at, 16)
        flat += convert(where(load(_LANE_NUMBERS, 0, 16) < right - at, columns, 0), np.int32)
    return total(flat) / ((right - left) * (bottom - top))  # type: ignore[no-any-return]


@inline
def _three_quarters(value: float) -> Any:
    """That power, by square roots, which unlike `pow` round alike on every CPU."""
    root = np.sqrt(np.float32(value))
    return root * np.sqrt(root)


@inline
def _strength(blobs: Array, at: int) -> Any:
    """Coarse blobs count for more, since they outlast blur and shrinking."""
    return _three_quarters(blobs[at, CONTRAST] * np.sqrt(SIGMAS[np.uint64(blobs[at, SCALE])]))


@inline
def _tent(nodes: Array, share: float) -> Any:
    position = min(max(share * GRID - 0.5, 0.0), GRID - 1.0)
    return maximum(
        splat(1, np.float32, _NODES) - _gap(load(nodes, 0, _NODES), splat(position, np.float32, _NODES)), 0
    )


@inline
def _node_weights(x: float, y: float, octaves: Array) -> Any:
    """The bilinear weight of each node of the grid at a point."""
    return _tent(_NODE_COLUMNS, x * (1 / octaves[0, 1])) * _tent(_NODE_ROWS, y * (1 / octaves[0, 2]))


@routine
def rank_blobs(space: Array, octaves: Array, blobs: Array, keys: Array) -> None:
    """Give each blob a key that sorts the most salient first, and ends in its row number."""
    counts = octaves[-1, 0] + LEVELS * octaves[-1, 2] * octaves[-1, 3]
    _count_flat(space, octaves[0, 2], octaves[0, 3], counts)
    crowding, score = splat(0, np.float32, _NODES), local(np.float32, 1)
    for at in range(len(blobs)):
        crowding += _node_weights(blobs[at, X], blobs[at, Y], octaves) * _strength(blobs, at)
    for at in range(len(blobs)):
        x, y, sigma = blobs[at, X], blobs[at, Y], SIGMAS[np.uint64(blobs[at, SCALE])]
        reach = int(FLAT_REACH * sigma) + FLAT_MARGIN
        flat = _flat_around(space, counts, octaves, int(x + 0.5), int(y + 0.5), reach)
        textured, clear = 1 - min(flat, MOST_FLAT), min(inset(x, y, octaves) / sigma, CLEAR)
        neighbours = total(_node_weights(x, y, octaves) * crowding)
        strength = _strength(blobs, at) / _three_quarters(neighbours)
        score[0] = strength * min(sigma, SHARP) * clear**2 * textured**8
        # Positive floats sort as their bits do.
        keys[at] = at - (ROW_MASK + 1) * np.int64(score.view(np.int32)[0])


@inline
def _count_less(keys: Array, count: int, bound: int) -> int:
    less = splat(0, np.int64, 8)
    for at in range(0, count, 8):
        less -= (load(keys, at, 8) - bound) >> 63
    return total(less)  # type: ignore[no-any-return]


@routine
def keep_best(blobs: Array, keys: Array, best: Array) -> int:
    """Copy the blobs with the least keys to `best`, in order. Returns how many. `keys` has 8 spare elements."""
    count, wanted = len(blobs), min(len(blobs), len(best))
    store(keys, count, splat(0, np.int64, 8))  # every real key is less
    bound = -1 << _KEY_BITS
    for bit in range(_KEY_BITS - 1, -1, -1):  # bisect for the key that is last among the best
        bound += (_count_less(keys, count, bound + (1 << bit)) < wanted) << bit
    kept = 0
    for at in range(count):
        keys[kept] = keys[at]
        kept += keys[at] <= bound
    store(keys, kept, splat(0, np.int64, 8))
    for at in range(kept):
        store(best, 4 * _count_less(keys, kept, keys[at]), load(blobs, 4 * (keys[at] & ROW_MASK), 4))
    return kept

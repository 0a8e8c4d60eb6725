"""Shape vectors: the weighted 8x8 DCT of a 32x32 thumbnail, or of a crop window inside it."""

import math
from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, kernel, routine
from huesift_kernels.simd import convert, largest, load, madd, maximum, shuffler, splat, store, total, where
from huesift_kernels.stack import local
from huesift_kernels.turns import transposed

SIDE = 32
#: A shape is a unit vector times this scale.
SCALE = 127
#: Crop sides and offsets step by this fraction of the frame: a crop half a step off still has a similar DCT.
_STEP = 0.07
#: The smallest window, as a share of the area: a little under the half-area crops that must be found.
_MIN_AREA = 0.4
#: A window fits a picture whose aspect is within this log ratio: half the step between small windows.
_ASPECT_SLACK = 0.06

#: (start, length) of each span that a window can take along an axis; the first is the whole side.
SPANS = np.array([(at * _STEP, 1 - cut * _STEP) for cut in range(8) for at in range(cut + 1)])


def _bases() -> Array:
    """(span, pixel, frequency): each cosine integrated over the part of each pixel inside the span."""
    edges = np.clip((np.arange(SIDE + 1) / SIDE - SPANS[:, :1]) / SPANS[:, 1:], 0, 1)[..., None]
    integrals = edges * np.sinc(edges * np.arange(8)) * np.sqrt([1, 2, 2, 2, 2, 2, 2, 2])
    return np.asarray(np.diff(integrals, axis=1), np.float32)


def _windows() -> tuple[Array, Array]:
    """(span across, span down) of each window and its log aspect: the whole frame, then the rest by aspect."""
    across, down = np.divmod(np.arange(1, len(SPANS) ** 2), len(SPANS))
    width, height = SPANS[across, 1], SPANS[down, 1]
    aspect = np.log(width / height).round(9)
    order = [i for i in np.argsort(aspect, kind="stable") if width[i] * height[i] >= _MIN_AREA]
    return np.vstack([[0, 0], np.c_[across, down][order]]), np.r_[0.0, aspect[order]]


BASES = _bases()
WINDOWS, ASPECTS = _windows()
_REACH = np.c_[SPANS[:, 0] * SIDE, np.ceil(SPANS.sum(axis=1) * SIDE - 1e-6)].astype(np.int64)
#: Photos' spectra fall with frequency; these weights flatten that, and zero the mean.
WEIGHTS = (np.add.outer(np.arange(8), np.arange(8)) ** 0.7).astype(np.float32)
#: Below this length a weighted DCT is rounding noise, and the picture is flat.
_FLAT = 0.05

_each_eight_times = shuffler(np.repeat(range(8), 8))
_all_eight_times = shuffler(np.tile(range(8), 8))
# Summing even and odd frequencies apart gives all four flips from one product.
_by_parity = shuffler(np.arange(64).reshape(8, 4, 2).transpose(0, 2, 1).ravel())
_swap_ones, _swap_twos, _swap_fours = (shuffler(np.arange(8) ^ bit) for bit in (1, 2, 4))
_BUTTERFLY = np.array([[1, 1, -1, -1] * 2, [1] * 4 + [-1] * 4, [0, 0, 1, 1, 2, 2, 3, 3]], np.int32)
#: The low bits of a score hold its window and turn.
_TAG_BITS = 13
#: Windows' vectors have this norm, so that scores are fine enough to spare those bits.
_WINDOW_SCALE = 32767
#: Scratch sizes: column DCTs; the windows' vectors and one shape; and the thumbnail that each was made from.
_COLUMN_DCTS, _CACHE, _MADE = len(SPANS) * SIDE * 8, (len(WINDOWS) + 1) * 64, len(WINDOWS) + len(SPANS)


@inline
def _project(values: Array, at: int, stride: int, span: int) -> Any:
    """The DCT along one axis of 8 neighbouring columns: lanes are (column, frequency)."""
    sums = splat(0, np.float32, 64)
    for i in range(_REACH[span, 0], _REACH[span, 1]):
        cosines = _all_eight_times(load(BASES, (span * SIDE + i) * 8, 8))
        sums += _each_eight_times(load(values, at + i * stride, 8)) * cosines
    return sums


@routine
def project_down(pixels: Array, span: int, out: Array) -> None:
    """The DCT down the columns, which all windows with that vertical span share."""
    for x in range(0, SIDE, 8):
        store(out, (span * SIDE + x) * 8, _project(pixels, x, SIDE, span))


@inline
def rounded(values: Any) -> Any:
    """64 floats as the nearest int32."""
    return convert(values + where(values > 0, splat(0.5, np.float32, 64), -0.5), np.int32)


@inline
def window_shape(column_dcts: Array, across: int, down: int, length: int) -> Any:
    """The DCT across the rows, as rounded int32 lanes with norm `length`; zero when the window is flat."""
    shape = _project(column_dcts, down * SIDE * 8, 8, across) * load(WEIGHTS, 0, 64)
    norm = math.sqrt(total(shape * shape))
    return rounded(shape * (length / norm if norm > _FLAT else 0.0))


@inline
def as_floats(thumbs: Array, at: int, out: Array) -> None:
    """Copy the thumbnail that starts at an offset."""
    for i in range(0, SIDE * SIDE, 32):
        store(out, i, convert(load(thumbs, at + i, 32), np.float32))


@routine
def _first_from(aspect: float) -> int:
    low, high = 1, len(ASPECTS)
    while low < high:
        middle = (low + high) >> 1
        if ASPECTS[middle] < aspect:
            low = middle + 1
        else:
            high = middle
    return low


@kernel("scores", "poses")
def best_windows(
    thumbs: Array,
    outer: Array,
    shapes: Array,
    aspects: Array,
    scores: Array,
    poses: Array,
) -> None:
    """For each pair i, the window of `thumbs[outer[i]]` and the turn that `shapes[i]` fits best.

    `aspects[i]` holds the log aspects of the outer and the inner picture. Pairs of one thumbnail must be adjacent,
    and share its windows. A pose is `window * 8 + turn`.
    """
    pixels, column_dcts = local(np.float32, 1024), local(np.float32, _COLUMN_DCTS)
    cache, made = local(np.int16, _CACHE), local(np.int32, _MADE)
    for i in range(_MADE):
        made[i] = -1
    for pair in range(len(outer)):
        owner = outer[pair]
        if pair == 0 or owner != outer[pair - 1]:
            as_floats(thumbs, owner * SIDE * SIDE, pixels)
        shape = convert(load(shapes, pair * 64, 64), np.int16)
        best = splat(-(1 << 31), np.int32, 8)
        for turn in range(0, 8, 4):
            if turn:
                shape = transposed(shape)
            store(cache, len(WINDOWS) * 64, _by_parity(shape))
            aspect = (-aspects[pair, 1] if turn else aspects[pair, 1]) - aspects[pair, 0]
            first = _first_from(aspect - _ASPECT_SLACK)
            for step in range(first - 1, _first_from(aspect + _ASPECT_SLACK)):
                window = step if step >= first else 0  # a stretched copy fits only the whole frame
                if made[window] != owner:
                    made[window] = owner
                    across, down = WINDOWS[window, 0], WINDOWS[window, 1]
                    if made[len(WINDOWS) + down] != owner:
                        made[len(WINDOWS) + down] = owner
                        project_down(pixels, down, column_dcts)
                    made_shape = convert(window_shape(column_dcts, across, down, _WINDOW_SCALE), np.int16)
                    store(cache, window * 64, _by_parity(made_shape))
                sums = splat(0, np.int32, 8)
                for i in range(0, 64, 16):
                    sums += madd(load(cache, window * 64 + i, 16), load(cache, len(WINDOWS) * 64 + i, 16))
                sums += _swap_ones(sums)
                sums = _swap_twos(sums) + sums * load(_BUTTERFLY, 0, 8)
                sums = _swap_fours(sums) + sums * load(_BUTTERFLY, 8, 8)
                # Of equal scores the whole frame and the lowest turn win.
                tags = splat((1 << _TAG_BITS) - 1 - window * 8 - turn, np.int32, 8) - load(_BUTTERFLY, 16, 8)
                best = maximum(best, sums >> 5 << _TAG_BITS | tags)
        winner = largest(best)
        scores[pair] = (winner >> _TAG_BITS << 5) / (SCALE * _WINDOW_SCALE)
        poses[pair] = ~winner & (1 << _TAG_BITS) - 1

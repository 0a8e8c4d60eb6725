"""Find the filter that takes one picture to another of another size, and apply it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from huesift.copies.proof.blocks import FINE, Corners, Floats, dct
from huesift.copies.proof.planes import contiguous, luma_windows
from huesift.decode.picture import Pixels
from huesift_kernels.rescale import rescale

Array = NDArray[Any]
#: A filter's weight at a distance in source pixels, given how many source pixels make one of the target's.
Shape = Callable[[Array, float], Array]

#: Lanczos, the widest filter in use, reaches this many pixels of the coarser picture.
_RADIUS = 3
#: A source is first averaged down to between one and two times this scale, which bounds the filter's width.
_MAX_SCALE = 4
#: Blocks that a filter is fitted to: the busiest, where filters differ most.
_FITTED_BLOCKS = 64
#: A fitted filter is piecewise linear, with at least this many knots to a pixel of the coarser picture.
_KNOTS = 5
#: Gauss-Newton rounds, and the damping that holds knots which no pixel depends on.
_ROUNDS, _DAMPING = 3, 1e-4
#: The weight of coefficients under a step and a half. Encoders drop them, which a fit would take for blur.
_SMALL_WEIGHT = 0.1
#: A usual filter is taken as it is when no more than this share of large coefficients stray from it.
_EXACT = 0.003
#: A fitted filter replaces a usual one when its misfit is this many times smaller; less is overfitting.
_BETTER = 1.15
#: The same for clipping between passes, which is slower and has nothing to overfit.
_CLIPPING = 1.01
#: Reducing in two steps changes fine detail by less than this share. More is sharpening or softening.
_PLAIN_GAIN = 0.1


def _cubic(distance: Array) -> Array:
    t = np.minimum(abs(distance), 2)
    return np.asarray(np.where(t < 1, (1.5 * t - 2.5) * t * t + 1, ((-0.5 * t + 2.5) * t - 4) * t + 2))


def _box(distance: Array) -> Array:
    return np.asarray((distance > -0.5) & (distance <= 0.5), np.float32)


_USUAL: tuple[Shape, ...] = (
    lambda t, scale: np.sinc(t / scale) * np.sinc(t / scale / 3) * (abs(t) < 3 * scale),  # Lanczos
    lambda t, scale: _cubic(t / scale),
    lambda t, scale: np.maximum(1 - abs(t) / scale, 0),  # bilinear
    lambda t, scale: np.clip(scale / 2 + 0.5 - abs(t), 0, 1),  # by area, or bilinear on the source's grid
    lambda t, scale: np.maximum(1 - abs(t), 0),
    lambda t, scale: _box(t / scale),
    lambda t, scale: _box(t),  # nearest
    lambda t, scale: _box(t + 1e-3),  # nearest, with ties the other way, as in ImageMagick
    lambda t, scale: _box(t + scale / 2 - 1e-3),  # the first pixel covered, as in OpenCV
)
_TIED = {_USUAL[5]: Image.Resampling.BOX, _USUAL[6]: Image.Resampling.NEAREST}
_OVERSHOOTING = {_USUAL[0]: Image.Resampling.LANCZOS, _USUAL[1]: Image.Resampling.BICUBIC}


@dataclass(frozen=True, slots=True)
class _Axis:
    """Where the target's pixels lie among the source's, along one side."""

    source: int
    target: int
    scale: float
    start: float = 0

    @property
    def width(self) -> float:
        return max(self.scale, 1)

    def taps(self, first: Array, count: int) -> tuple[Array, Array]:
        """For runs of `count` target pixels: the first source pixel read, and each one's distances."""
        centres = (first[:, None] + np.arange(count) + 0.5) * self.scale + self.start - 0.5
        span = min(math.ceil((count - 1) * self.scale + 2 * _RADIUS * self.width) + 1, self.source)
        starts = np.ceil(centres[:, 0] - _RADIUS * self.width).astype(np.intp).clip(0, self.source - span)
        return starts, ((starts[:, None] - centres)[..., None] + np.arange(span)).astype(np.float32)

    def weights(self, shape: Shape, distances: Array) -> Floats:
        weights = shape(distances, self.width).astype(np.float32)
        return np.asarray(weights / np.maximum(weights.sum(-1, keepdims=True), 1e-6))


@dataclass(frozen=True, slots=True)
class Resampling:
    """A source, with a separable filter and the places at which to apply it."""

    pixels: Pixels
    axes: tuple[_Axis, _Axis]
    shape: Shape
    in_pillow: Image.Resampling | None = None
    """The same filter as Pillow runs it, clipping between the two passes. That shows around print."""
    is_plain: bool = True
    """Whether the filter leaves detail about as strong as one of the usual filters does."""

    def _read(self, corners: Corners) -> tuple[Floats, list[Array]]:
        (tops, down), (lefts, across) = (
            axis.taps(at, 8) for axis, at in zip(self.axes, corners, strict=True)
        )
        patches = luma_windows(self.pixels, (tops, lefts), (down.shape[2], across.shape[2]))
        return patches - 128, [down, across]

    def _filter(self, patches: Floats, distances: list[Array]) -> Floats:
        down, across = (axis.weights(self.shape, t) for axis, t in zip(self.axes, distances, strict=True))
        halfway = patches @ across.swapaxes(1, 2)
        if self.in_pillow is not None:
            halfway = halfway.clip(-128, 127)
        return dct((down @ halfway).clip(-128, 127).reshape(-1, 64))

    def blocks(self, corners: Corners) -> Floats:
        """The luma coefficients of some blocks of the result."""
        return self._filter(*self._read(corners))

    def apply(self, pixels: Pixels) -> Pixels:
        """The whole result for `pixels`, which are the source's or others of their size."""
        pixels = contiguous(pixels)
        if self.in_pillow is not None:
            down, across = self.axes
            box = (
                0,
                0,
                min(across.scale * across.target, across.source),
                min(down.scale * down.target, down.source),
            )
            return np.asarray(
                Image.fromarray(pixels).resize((across.target, down.target), self.in_pillow, box)
            )
        tables: list[Array] = []
        for axis in self.axes:
            starts, distances = axis.taps(np.arange(axis.target), 1)
            tables += starts.astype(np.int64), axis.weights(self.shape, distances[:, 0])
        rows = pixels.reshape(len(pixels), -1)
        out = np.empty((self.axes[0].target, self.axes[1].target, 3), np.uint8)
        tops, downwards, lefts, sideways = tables
        rescale(
            rows,
            tops,
            downwards,
            lefts,
            sideways,
            np.zeros(rows.shape[1] + 1, np.float32),
            np.empty(4 * len(lefts), np.uint8),
            out.reshape(len(out), -1),
        )
        return out


def prereduced(pixels: Pixels, shape: tuple[int, ...]) -> tuple[Pixels, int]:
    """`pixels` averaged down to a few times `shape`, and the factor."""
    factor = max(min(len(pixels) // shape[0], pixels.shape[1] // shape[1]) // _MAX_SCALE, 1)
    return (np.asarray(Image.fromarray(contiguous(pixels)).reduce(factor)) if factor > 1 else pixels), factor


def fit(
    source: Pixels, shape: tuple[int, ...], corners: Corners, values: Floats, steps: Floats
) -> Resampling:
    """The resampling of `source` to `shape` that best gives the coefficients `values` at `corners`."""
    pixels, factor = prereduced(source, shape)
    down, across = (_Axis(pixels.shape[n], shape[n], source.shape[n] / shape[n] / factor) for n in (0, 1))
    busiest = np.argsort(np.square(values[:, 1:] / steps[1:]).sum(1))[-_FITTED_BLOCKS:]
    corners, values = (corners[0][busiest], corners[1][busiest]), values[busiest]
    large = abs(values) > 1.5 * steps
    weights = np.where(large, 1, _SMALL_WEIGHT) / np.sqrt(np.square(steps) / 12 + 0.1)

    def misfit(predicted: Floats) -> float:
        return float(np.square((predicted - values) * weights).sum())

    usual = [Resampling(pixels, (down, across), one) for one in _USUAL]
    read = usual[0]._read(corners)
    misfits = [misfit(one._filter(*read)) for one in usual]
    best, least = usual[int(np.argmin(misfits))], min(misfits)
    if factor == 1 and best.shape in _TIED:  # only Pillow's own arithmetic breaks ties as it does
        best = replace(best, in_pillow=_TIED[best.shape])
    if (overshooting := _OVERSHOOTING.get(best.shape)) is not None:
        clipping = replace(best, in_pillow=overshooting)
        if _CLIPPING * (other := misfit(clipping._filter(*read))) < least:
            best, least = clipping, other
    strays = abs(best._filter(*read) - values) > steps / 2 + 1
    if strays[large].sum() <= _EXACT * large.sum():
        return best
    fitted = replace(best, in_pillow=None)
    for _ in range(_ROUNDS):
        fitted = _refined(fitted, corners, values, weights)
    ours, theirs = fitted.blocks(corners), best._filter(*read)
    if _BETTER * misfit(ours) >= least:
        return best
    gain = np.linalg.norm(ours[:, FINE]) / (np.linalg.norm(theirs[:, FINE]) + 1)
    return replace(fitted, is_plain=bool(abs(gain - 1) < _PLAIN_GAIN))


def _refined(start: Resampling, corners: Corners, values: Floats, weights: Array) -> Resampling:
    """One Gauss-Newton step on the filter's knots, and on the offset and the scale of each axis."""
    width = start.axes[0].width
    spacing = 1 / math.ceil(_KNOTS / width)
    knots = np.arange(0, _RADIUS * width + spacing / 2, spacing, dtype=np.float32)
    heights = start.shape(knots, width).astype(np.float64)
    linear = replace(start, shape=lambda t, _: np.interp(abs(t), knots, heights, right=0))
    patches, distances = linear._read(corners)
    down, across = (axis.weights(linear.shape, t) for axis, t in zip(start.axes, distances, strict=True))
    halfway = patches @ across.swapaxes(1, 2), (down @ patches).swapaxes(1, 2)
    by_knot, by_place = [], []
    for n, (axis, t, half) in enumerate(zip(start.axes, distances, halfway, strict=True)):
        now = (down, across)[n] @ half
        hats = np.maximum(1 - abs(abs(t) - knots[:-1, None, None, None]) / np.float32(spacing), 0)
        total = linear.shape(t, width).sum(-1, keepdims=True).clip(1e-6)
        change = (hats @ half - hats.sum(-1, keepdims=True) * now) / total
        slope = (
            axis.weights(linear.shape, t - spacing / 2) - axis.weights(linear.shape, t + spacing / 2)
        ) @ half
        share = (corners[n][:, None, None] + np.arange(8)[:, None] + 0.5) / axis.target
        moves = np.stack([slope, slope * share]) / spacing
        by_knot.append(change.swapaxes(2, 3) if n else change)
        by_place.append(moves.swapaxes(2, 3) if n else moves)
    slopes = np.concatenate([by_knot[0] + by_knot[1], *by_place])
    slopes = (dct(slopes.reshape(len(slopes), -1, 64)) * weights).reshape(len(slopes), -1)
    errors = ((values - linear._filter(patches, distances)) * weights).ravel()
    normal = np.einsum("ai,bi->ab", slopes, slopes)
    normal += np.eye(len(normal)) * (_DAMPING * normal.trace() / len(normal) + 1e-6)
    step = np.linalg.solve(normal, np.einsum("ai,i->a", slopes, errors))
    refined = heights + np.append(step[:-4], 0)
    moved = [
        replace(axis, start=axis.start + shift, scale=axis.scale + stretch / axis.target)
        for axis, (shift, stretch) in zip(
            start.axes, step[-4:].clip(-width / 2, width / 2).reshape(2, 2), strict=True
        )
    ]
    return Resampling(
        start.pixels, (moved[0], moved[1]), lambda t, _: np.interp(abs(t), knots, refined, right=0)
    )

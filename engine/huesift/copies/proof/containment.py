"""Whether every block of a copy is its prediction, within what the copy's encoding explains."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.copies.proof.blocks import COSINES, Floats, blocks_at, coded, dct
from huesift.copies.proof.direction import Sample
from huesift.copies.proof.planes import averaged, to_ycc
from huesift.copies.proof.still import Component, Still
from huesift.decode.picture import Pixels
from huesift_kernels.blockwise import block_excess, block_sums, convolve

Plane = NDArray[Any]

#: Pixels compared at a time, which bounds memory and keeps the arrays in the cache.
_STRIP = 2**18
#: What rounding to 8 bits may move a coefficient by. Converters disagree by a level, which is 8 in DC.
_ROUNDING = np.array([8] + [1] * 63, np.float32)
#: The norm of a block's unexplained coefficients that is always allowed: half a level at each pixel.
_FLOOR = 4.0
#: The least and the most that an inexact filter is allowed, as a share of a block's contrast: in luma, and
#: in chroma, which encoders subsample each in their own way.
_SHARES = (0.02, 0.15), (0.1, 0.5)
#: A block may be this many times as inexact as the usual busy block, which is this quantile of them.
_OUTLIER, _USUAL = 5.0, 0.8
#: Contrast that every block is taken to have, so that flat ones have a share too.
_BASE_CONTRAST = 24.0
#: A codec whose steps are unknown may err by this many times its root mean square error in busy blocks.
_PEAK_ERROR = 4.5
#: The norm of such a codec's errors in a block is at most this many times its largest in one coefficient.
_BLOCK_ERROR = 3.0
#: Converters shift a whole plane by up to this many levels. More is a change of tone, tint or saturation.
_DRIFT = 0.7
#: The same for WebP, AVIF and HEIC, whose levels may be a sixth coarser, and which round flat areas all one way.
_STUDIO_DRIFT = 1.0
#: Plain copies stay below this `_worst_patch`: in luma, and in chroma, whose few edges err far more than the rest.
_PATCHES = 0.65, 1.0
#: The least usual error of a patch, in levels, and the fewest patches that a picture counts as having.
_PATCH_FLOOR, _FEW_PATCHES = 0.15, 1000
#: More error than this, in levels, is not coding noise: WebP at quality 10 stays below it on most photos.
_MAX_NOISE = 12.0
#: Trellis quantisation rounds down by up to this many steps. It is allowed when this share of coefficients need it.
_TRELLIS, _TRELLIS_SHARE = 1.25, 0.02
#: With fewer stray coefficients than this, encoding the prediction may well give the very copy.
_REPRODUCIBLE = 0.01
#: libjpeg interpolates halved chroma so that averaging it again blurs it by [1 6 1] / 8. This is the inverse.
_UNBLUR = np.sqrt(2, dtype=np.float32) * np.float32(2 * np.sqrt(2) - 3) ** abs(
    np.arange(-3, 4, dtype=np.float32)
)
_AS_IT_IS = np.eye(7, dtype=np.float32)[3]


@dataclass(frozen=True, slots=True)
class Tolerance:
    """What the comparison of luma allowed: an error in each coefficient, and a share of a block's contrast."""

    errors: Floats
    share: float

    def shows(self, change: Floats, contrast: float) -> bool:
        """Whether a change to a block's coefficients would have been found."""
        return bool(_beyond(change, self.errors)[0] > _FLOOR + self.share * contrast)


def _norms(blocks: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("nk,nk->n", blocks, blocks)))


def _unblurred(plane: Plane, factors: tuple[int, int]) -> Plane:
    if max(factors) != 2:
        return plane
    down, across = (_UNBLUR / _UNBLUR.sum() if factor == 2 else _AS_IT_IS for factor in factors)
    padded, out = np.pad(plane, 3, "symmetric"), np.empty_like(plane)
    convolve(padded, down, across, np.empty(padded.shape[1], np.float32), out)
    return out


def _strips(ours: Plane, theirs: Plane) -> Iterator[tuple[Floats, Floats]]:
    """Two planes as floats, a strip at a time. Partial blocks are filled with `theirs`, which adds no error."""
    rows = max(_STRIP // ours.shape[1] // 8, 1) * 8
    for top in range(0, len(ours), rows):
        strip, guess = ours[top : top + rows], theirs[top : top + rows]
        if len(guess) % 8 or guess.shape[1] % 8:
            guess = np.pad(guess, ((0, -len(guess) % 8), (0, -guess.shape[1] % 8)), "edge")
            strip, shown = guess.astype(np.float32), strip
            strip[: len(shown), : shown.shape[1]] = shown
        yield np.ascontiguousarray(strip, np.float32), np.ascontiguousarray(guess, np.float32)


def _sums(ours: Plane, theirs: Plane) -> Floats:
    """`block_sums` of two planes."""
    parts = []
    for found, predicted in _strips(ours, theirs):
        parts.append(np.empty((5, found.size // 64), np.float32))
        block_sums(found, predicted, parts[-1])
    return np.concatenate(parts, 1)


def _excess(ours: Plane, theirs: Plane, errors: Floats) -> Floats:
    """`block_excess` of two planes."""
    parts = []
    for found, predicted in _strips(ours, theirs):
        parts.append(np.empty(found.size // 64, np.float32))
        block_excess(found, predicted, COSINES, errors, np.empty(64, np.float32), parts[-1])
    return np.concatenate(parts)


def _partial(shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Which of a plane's blocks reach past its right or bottom edge."""
    partial = np.zeros((-(-shape[0] // 8), -(-shape[1] // 8)), bool)
    partial[shape[0] // 8 :] = partial[:, shape[1] // 8 :] = True
    return partial.ravel()


def _beyond(differences: Floats, errors: Floats) -> Floats:
    """The norm, for each block, of what `errors` leaves unexplained."""
    excess = abs(differences)
    excess -= errors
    return _norms(np.maximum(excess, 0, out=excess))


def _beyond_steps(
    ours: Plane, theirs: Plane, chosen: NDArray[np.intp], steps: Floats, trellis: bool
) -> Floats:
    """`_beyond` for some blocks of a JPEG's plane, allowing for what its decoder clipped and cropped."""
    (blocks, shows), (guess, _) = blocks_at(ours, chosen), blocks_at(theirs, chosen)
    errors, predicted = steps / 2 + _ROUNDING, dct(guess - np.float32(128))
    values, clipped = coded(blocks, predicted, steps)
    if trellis:
        errors = errors + (abs(values) < abs(predicted)) * (np.float32(_TRELLIS - 0.5) * steps)
    unexplained = _beyond(values - predicted, errors) - clipped
    if (partial := ~shows.all(1)).any():
        # Their coefficients cannot be had back, but what shows of their error is no more than the whole.
        shown = _norms((blocks[partial].astype(np.float32) - guess[partial]) * shows[partial])
        explained = _norms(
            np.minimum(abs(predicted[partial]), steps * (_TRELLIS if trellis else 0.5)) + _ROUNDING
        )
        unexplained[partial] = shown - explained
    return unexplained


def _drift(expected: Floats, found: Floats) -> float:
    """The root mean square, in levels, of the offset and gain between blocks' means. Coding noise averages out."""
    error, centred = found - expected, expected - expected.mean()
    return float(np.hypot(error.mean(), (error * centred).mean() / np.hypot(centred.std(), 1)))


class _Blocks(NamedTuple):
    """A plane of the copy beside its prediction, with one number for each block."""

    unexplained: Floats
    contrast: Floats
    expected: Floats  #: the mean level
    found: Floats
    errors: Floats  #: what was allowed in each coefficient
    patch: float = 0  #: `_worst_patch`, where the steps are unknown
    drift: float = _DRIFT  #: the most `_drift` that the format explains


def _contrast(level: Floats, power: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(power - level * level / 64, 0)))


def _by_steps(ours: Plane, theirs: Plane, steps: Floats, trellis: bool) -> _Blocks:
    """Compare a JPEG's plane with its prediction."""
    error, _, level, power, _ = _sums(ours, theirs)
    unexplained = _excess(ours, theirs, steps / 2 + _ROUNDING)
    doubtful = np.flatnonzero((unexplained > 0) | _partial(ours.shape))
    for start in range(0, len(doubtful), _STRIP // 64):
        chosen = doubtful[start : start + _STRIP // 64]
        unexplained[chosen] = _beyond_steps(ours, theirs, chosen, steps, trellis)
    expected = np.round(level / 8 / steps[0]) * steps[0] / 8
    errors = steps * np.float32(_TRELLIS if trellis else 0.5) + _ROUNDING
    return _Blocks(unexplained, _contrast(level, power), expected, (level + error) / 64, errors)


def _by_noise(ours: Plane, theirs: Plane, least: float | None) -> _Blocks:
    """Compare a plane whose steps are unknown, allowing at least `least` in a coefficient; or, for None, an exact one.

    The codec's noise is measured in detail, where a tint adds none.
    """
    error, square, level, power, quarters = _sums(ours, theirs)
    contrast, means = _contrast(level, power), (level / 64, (level + error) / 64)
    if least is None:
        return _Blocks(_excess(ours, theirs, _ROUNDING), contrast, *means, _ROUNDING)
    usual = math.sqrt(max(np.quantile(square - error * error / 64, 0.95), 0)) / 8
    errors = _ROUNDING + np.float32(max(_PEAK_ERROR * min(max(usual, 1), _MAX_NOISE), least))
    # A speck spreads thinly over all coefficients, so their norm is bounded too.
    unexplained = np.maximum(_excess(ours, theirs, errors), np.sqrt(square) - _BLOCK_ERROR * errors.min())
    grid = -(-len(ours) // 8), -1
    patch = _worst_patch(quarters.reshape(grid) / 4, contrast.reshape(grid))
    return _Blocks(unexplained, contrast, *means, errors, patch, _STUDIO_DRIFT)


def _worst_patch(squares: Floats, contrast: Floats) -> float:
    """The largest coarse error in any two by two blocks, over what the codec leaves elsewhere.

    `squares` are the blocks' mean squared errors at a quarter of the size. Codecs drop fine detail and keep the
    coarse, so a faint mark or a blurred spot stands out there, though it is within the noise of each coefficient.
    """
    if min(squares.shape) < 2:
        return 0
    errors, contrast = ((one[1:] + one[:-1]) / 4 for one in (squares, contrast))
    errors, contrast = np.sqrt(errors[:, 1:] + errors[:, :-1]), contrast[:, 1:] + contrast[:, :-1]
    busy = errors[contrast >= np.quantile(contrast, 0.95)]
    usual = max(np.quantile(errors, 0.9), np.median(busy)) + _PATCH_FLOOR
    # The largest of n normal errors grows as the root of log n.
    return float(errors.max() / usual / math.sqrt(math.log(max(errors.size, _FEW_PATCHES))))


def _tolerance(blocks: _Blocks, is_chroma: bool) -> Tolerance | None:
    """The tolerance that every block is within, if there is one."""
    if _drift(blocks.expected, blocks.found) > blocks.drift or blocks.patch > _PATCHES[is_chroma]:
        return None
    contrast, shares = blocks.contrast + _BASE_CONTRAST, _SHARES[is_chroma]
    busy = contrast >= np.quantile(contrast, 0.9)
    usual = max(float(np.quantile((blocks.unexplained / contrast)[busy], _USUAL)), 0)
    share = min(_OUTLIER * usual + shares[0], shares[1])
    return (
        Tolerance(blocks.errors, share) if (blocks.unexplained <= _FLOOR + share * contrast).all() else None
    )


def contains(predicted: Pixels, copy: Still, sample: Sample) -> Tolerance | None:
    """The tolerance within which `predicted` gives `copy` everywhere and in colour, or None if it does not."""
    if tolerance := _by_planes(predicted, copy, sample):
        return tolerance
    if copy.components and sample.strays() < _REPRODUCIBLE and copy.is_encoding_of(predicted):
        return Tolerance(sample.steps / 2 + _ROUNDING, _SHARES[0][0])
    return None


def _by_planes(predicted: Pixels, copy: Still, sample: Sample) -> Tolerance | None:
    tolerances: list[Tolerance] = []
    trellis = sample.strays() - 2 * sample.strays(outward=True) > _TRELLIS_SHARE
    for band, planes in enumerate(zip(copy.ycc, to_ycc(predicted), strict=True)):
        component: Component | None = copy.components[band] if band < len(copy.components) else None
        factors = component.subsampling if component else (2, 2) if band and not copy.is_lossless else (1, 1)
        ours, theirs = (plane if factors == (1, 1) else averaged(plane, factors) for plane in planes)
        if component:
            blocks = _by_steps(_unblurred(ours, factors), theirs, component.steps, trellis)
        elif copy.is_lossless or copy.components:  # a gray JPEG has no chroma to be wrong about
            blocks = _by_noise(ours, theirs, None)
        else:  # chroma's steps are like luma's, though few blocks are busy enough to show it
            blocks = _by_noise(ours, theirs, float(tolerances[0].errors.min()) if band else 0)
        if (tolerance := _tolerance(blocks, band > 0)) is None:
            return None
        tolerances.append(tolerance)
    return tolerances[0]

"""Whether one still picture is shown to have been made from another, and to hold nothing else."""

import numpy as np

from huesift.copies.proof.containment import contains
from huesift.copies.proof.direction import Sample, predict
from huesift.copies.proof.legibility import is_legible
from huesift.copies.proof.resampling import Resampling, prereduced
from huesift.copies.proof.still import Still
from huesift.decode.picture import Pixels

#: A shorter side has too few blocks to tell a direction by.
_MIN_SIDE = 16
#: Reducing rounds each side, and some programs round twice: the aspect may be off by this many pixels.
_ASPECT_PIXELS = 2
#: Predictions under the first `Sample.lattice` are spread evenly, and over the second they repeat the lattice.
_EVEN, _REPEATED = 0.2, 0.5
#: Shares of stray coefficients: what an exact prediction leaves, a close one, and one that is surely wrong.
_EXACT, _CLOSE, _WRONG = 0.005, 0.15, 0.25
#: A JPEG with steps this many times as coarse as another's was not made from it if that one repeats them.
_COARSER = 1.7
#: Coding drops detail, so `Sample.dropped` is over the first on one grid, and under the second on none.
_DROPPED, _ADDED = 0.6, 0.35
#: Coding changes `Sample.gain` by less than this; sharpening and softening change it by more.
_GAIN = 0.07
#: The `Sample.error` of rounding to 8 bits a few times, in levels.
_ROUNDED = 0.7
#: Lossless coding of alpha, or resampling it, errs by no more than this many levels.
_ALPHA_LEVELS = 8


def derives(source: Still, copy: Still) -> bool:
    """Whether `source`, reduced and encoded as `copy` was, gives it everywhere, and is the earlier of the two."""
    (height, width), (rows, columns) = source.shape, copy.shape
    if (
        rows > height
        or columns > width
        or min(rows, columns) < _MIN_SIDE
        or copy.frame.bits > source.frame.bits
    ):
        return False
    if abs(rows * width - columns * height) > _ASPECT_PIXELS * max(height, width):
        return False
    if source.shape == copy.shape and source.is_lossless and copy.is_lossless:
        return False  # they differ, and no coding explains it
    for pixels in map(copy.as_coded, source.renderings()):
        sample, resampling = predict(pixels, copy)
        if not _is_earlier(source, copy, sample):
            return False
        if not _holds_alpha(source, copy, resampling):
            return False
        tolerance = contains(resampling.apply(resampling.pixels) if resampling else pixels, copy, sample)
        if tolerance:
            return is_legible(pixels, height / rows, tolerance)
    return False


def _is_earlier(source: Still, copy: Still, forward: Sample) -> bool:
    """Whether there is positive evidence that `source` came first, given how well it predicts `copy`."""

    def backward() -> Sample:
        return predict(source.as_coded(copy.rgb), source)[0]

    resized = source.shape != copy.shape
    if not resized and abs(forward.gain() - 1) > _GAIN:
        return False
    if not resized and source.components and backward().lattice() > (_REPEATED if copy.components else _EVEN):
        # The copy repeats the source's lattice. Between JPEGs of like steps that holds both ways round.
        if not copy.components or source.components[0].steps.sum() > _COARSER * forward.steps.sum():
            return True
    if copy.components:
        strays = forward.strays(outward=True)
        if forward.lattice() > _EVEN or strays > _CLOSE:
            return False
        if not resized and source.components:
            finer = source.components[0].steps.sum() < forward.steps.sum()
            return bool(finer) and backward().strays() > 4 * strays + _EXACT * 4
        if strays < _EXACT or not resized:
            return strays < 4 * _EXACT and forward.lattice() > -1.5 * _EVEN
    elif copy.is_lossless:
        if not resized:
            return forward.error() < _ROUNDED and not source.components
        if forward.error() > 2 * _ROUNDED:
            return False
    elif min(dropped := forward.dropped()) < _ADDED or max(dropped) < _DROPPED:
        return False
    elif not resized:
        return not source.components or backward().strays() > _CLOSE / 3
    # What is left is a larger source, which must hold detail that enlarging the copy does not give.
    reverse = backward()
    if source.components:
        return reverse.strays(outward=True) > _WRONG
    return reverse.error() > 2 * _ROUNDED and reverse.error() > forward.error() * (
        3 if copy.is_lossless else 1.5
    )


def _holds_alpha(source: Still, copy: Still, resampling: Resampling | None) -> bool:
    """Whether the source gives the copy's transparency. An opaque copy may have been laid on white."""
    if copy.alpha is None or source.alpha is None:
        return copy.alpha is None
    alpha: Pixels = source.alpha
    if resampling is None:
        return np.array_equal(alpha, copy.alpha)
    alpha = resampling.apply(prereduced(np.dstack([alpha] * 3), copy.shape)[0])[..., 0]
    return bool(abs(alpha.astype(np.int16) - copy.alpha).max() <= _ALPHA_LEVELS)

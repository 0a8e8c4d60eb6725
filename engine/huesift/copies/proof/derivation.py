"""Whether one still picture is shown to have been made from another, and to hold nothing else."""

import numpy as np

from huesift.copies.proof.containment import contains
from huesift.copies.proof.direction import Sample, predict, repeats_pixels
from huesift.copies.proof.legibility import is_legible
from huesift.copies.proof.resampling import Resampling, prereduced
from huesift.copies.proof.still import Still
from huesift.copies.proof.surplus import FINER_DETAIL, MORE_PIXELS
from huesift.decode.picture import Pixels

#: A shorter side has too few blocks to tell a direction by.
_MIN_SIDE = 16
#: Reducing rounds each side, and some programs round twice: the aspect may be off by this many pixels.
_ASPECT_PIXELS = 2
#: Predictions under the first `Sample.lattice` are spread evenly, and over the second they repeat the lattice.
_EVEN, _REPEATED = 0.2, 0.5
#: A lattice that another codec has blurred still stands out by this much, in all steps and in the coarsest alike.
_FAINT = 0.12
#: Noise that blurs a lattice makes strays instead, so each share of them counts as this much lattice.
_NOISY = 6
#: Shares of stray coefficients that a prediction leaves: an exact one, a close one, a rough one, a wrong one.
_EXACT, _CLOSE, _ROUGH, _WRONG = 0.008, 0.02, 0.15, 0.25
#: Enlarging a copy misses its source by this many times the copy's own error: a WebP or its like, and any other.
_UNEXPLAINED = 1.5, 3
#: A JPEG with steps this many times as coarse as another's was not made from it if that one repeats them.
_COARSER = 1.7
#: Coding drops detail, so the two shares of `Sample.dropped` add up to more than this. Two later saves give up to 1.1.
_DROPPED = 1.13
#: Those shares differ by less than the first part of one for noise, and by more than the second for WebP's errors.
_GRIDLESS, _WEBP_GRID = 0.06, 0.2
#: Grain has a `Sample.masking` of 1, and up to this where black or white clips it.
_GRAIN = 1.7
#: A JPEG's source leaves less `Sample.noise` than this in it. Another shot, with a sensor's noise, leaves more.
_NOISE = 1.5
#: Codecs err more where there is detail, so their `Sample.masking` is over this.
_MASKING = 1.1
#: Coding changes `Sample.gain` by less than this; sharpening and softening change it by more.
_GAIN = 0.07
#: The `Sample.error` of rounding to 8 bits a few times, in levels.
_ROUNDED = 0.7
#: Lossless coding of alpha, or resampling it, errs by no more than this many levels.
_ALPHA_LEVELS = 8


def derives(source: Still, copy: Still) -> tuple[str, ...]:
    """What `source` holds beyond `copy`, if it gives the copy everywhere and came first. Otherwise nothing."""
    if not _fits_in(copy, source) or copy.frame.bits > source.frame.bits:
        return ()
    resized = source.shape != copy.shape
    if not (resized or source.components or copy.components) and source.is_lossless == copy.is_lossless:
        return ()  # no coding explains how lossless files differ, and only JPEG's steps order lossy ones
    for pixels in map(copy.as_coded, source.renderings(copy)):
        sample, resampling = predict(pixels, copy)
        earlier = _is_the_larger_source if resized else _is_earlier
        if not (earlier(source, copy, sample) and _holds_alpha(source, copy, resampling)):
            continue
        if tolerance := contains(resampling.apply(resampling.pixels) if resampling else pixels, copy, sample):
            if (legible := is_legible(pixels, source.shape[0] / copy.shape[0], tolerance)) is False:
                return ()
            more = (MORE_PIXELS if resized else FINER_DETAIL) + ("clearer print",) * bool(legible)
            return more + ("its own sharpness",) * bool(resampling and not resampling.is_plain)
    return ()


def came_first(still: Still, other: Still) -> bool:
    """Whether `other` is evidently `still` enlarged, given grain, recorded anew or damaged.

    This orders two files of which neither is proved to hold the other. It lets neither go.
    """
    if not _fits_in(still, other):
        return False
    if still.components and still.is_twin_of(other):
        return _roughness(still) < _roughness(other)
    remade = _backward(still, other)
    if still.components and _repeats_lattice(remade):
        # JPEGs of one size and of like steps repeat each other's.
        is_like = still.shape == other.shape and other.components
        if not is_like or remade.steps.sum() > _COARSER * other.components[0].steps.sum():
            return True
    if still.is_lossless and _has_grain(remade):
        return True
    made = _backward(other, still)
    if still.shape == other.shape:
        coarse, fine = made.dropped()
        by_webp = remade.strays() > _ROUGH and fine > coarse + _WEBP_GRID
        return bool(still.components) and other.is_lossless and by_webp
    if other.components:
        return made.strays() < _ROUGH and made.strays() < remade.strays()
    if other.is_lossless:
        return made.error() < _ROUNDED and made.error() < remade.error()
    return _dropped_detail(made) and made.strays(outward=True) < _ROUGH


def _roughness(still: Still) -> int:
    """The squared steps across the edges of a JPEG's blocks. A damaged block does not fit its neighbours."""
    lines = (line for plane in still.ycc for line in (plane, plane.T))
    return sum(
        int(np.square(line[8::8].astype(np.int32) - line[7:-1:8]).sum(dtype=np.int64)) for line in lines
    )


def _fits_in(small: Still, large: Still) -> bool:
    """Whether `small` has the size of `large`, or that of a reduction of it."""
    (height, width), (rows, columns) = large.shape, small.shape
    skew = abs(rows * width - columns * height) / max(height, width)
    return _MIN_SIDE <= rows <= height and _MIN_SIDE <= columns <= width and skew <= _ASPECT_PIXELS


def _backward(source: Still, copy: Still) -> Sample:
    """How well the copy predicts the source, as it would if the source had been made from it."""
    return predict(source.as_coded(copy.rgb), source)[0]


def _dropped_detail(forward: Sample) -> bool:
    """Whether the copy's error is the source's detail: mostly so on both grids, or very much so on one."""
    dropped = forward.dropped()
    return (min(dropped) > 0.5 or sum(dropped) > _DROPPED) and forward.masking() > _MASKING


def _repeats_lattice(sample: Sample) -> bool:
    """Whether the prediction was made from the JPEG that it predicts. Later noise hides the coarsest steps last."""
    return max(sample.lattice(), sample.lattice(coarsest=True)) > _EVEN


def _has_grain(sample: Sample) -> bool:
    """Whether the prediction is the file with noise added, which unlike a codec's knows no grid and no detail."""
    coarse, fine = sample.dropped()
    return (
        coarse > 0.5
        and abs(coarse - fine) < _GRIDLESS * coarse
        and sample.masking() < _GRAIN
        and sample.error() > _ROUNDED
    )


def _is_earlier(source: Still, copy: Still, forward: Sample) -> bool:
    """Of two pictures of one size, whether there is positive evidence that `source` came first."""
    if abs(forward.gain() - 1) > _GAIN:
        return False
    strays, lattice = forward.strays(outward=True), forward.lattice()
    is_even = strays < 1.5 * _CLOSE and lattice + _NOISY * strays < _EVEN and forward.noise() < _NOISE
    if not source.components:
        if copy.components:
            return is_even and not forward.has_own_lattice()
        return forward.error() < _ROUNDED if copy.is_lossless else _dropped_detail(forward)
    backward = _backward(source, copy)
    if not copy.components:
        if copy.is_lossless:  # the same pixels, as another decoder gives them
            return backward.lattice() > _REPEATED and forward.error() < _ROUNDED
        if backward.strays() < 2 * _CLOSE:  # the copy could have been the source
            return _repeats_lattice(backward)
        is_faint = min(backward.lattice(), backward.lattice(coarsest=True)) > _FAINT
        return is_faint or _repeats_lattice(backward) or _dropped_detail(forward)
    coarseness = float(backward.steps.sum() / forward.steps.sum())
    if 1 <= coarseness <= _COARSER:  # like steps, though cameras have tables of other shapes
        return is_even and strays < _EXACT and backward.strays() > _ROUGH
    if coarseness >= 1:
        # Clipping to the RGB cube blurs the lattice of a vivid photo, and then the strays tell.
        needed = _EVEN if strays < _CLOSE < backward.strays() / 2 else _REPEATED
        return backward.lattice() > needed
    if coarseness < 1 / _COARSER**2 and forward.has_own_lattice():
        return False
    return is_even and backward.strays() > 4 * strays + _CLOSE


def _is_the_larger_source(source: Still, copy: Still, forward: Sample) -> bool:
    """Whether there is positive evidence that `source` is no enlargement of `copy`."""
    if copy.components:
        strays = forward.strays(outward=True)
        if max(forward.lattice(), forward.lattice(coarsest=True) * 2) > _EVEN or strays > _ROUGH * 2 / 3:
            return False
        if strays < (_CLOSE if forward.is_full and forward.lattice() < _EVEN / 4 else _EXACT):
            return True  # noise around the lattice cannot be both this even and this small
    else:
        explained = forward.error() < 2 * _ROUNDED if copy.is_lossless else _dropped_detail(forward)
        if not explained or repeats_pixels(source.rgb, source.shape[0] / copy.shape[0]):
            return False
    backward = _backward(source, copy)
    if source.components:
        return backward.strays(outward=True) > _WRONG
    if copy.components and forward.strays(outward=True) < 2 * _CLOSE and forward.lattice() < _EVEN / 2:
        return backward.error() > 2 * _ROUNDED
    is_webp_like = not (copy.is_lossless or copy.components)
    return backward.error() > max(2 * _ROUNDED, forward.error() * _UNEXPLAINED[not is_webp_like])


def _holds_alpha(source: Still, copy: Still, resampling: Resampling | None) -> bool:
    """Whether the source gives the copy's transparency. An opaque copy may have been laid on white."""
    if copy.alpha is None or source.alpha is None:
        return copy.alpha is None
    alpha: Pixels = source.alpha
    if resampling is None:
        return np.array_equal(alpha, copy.alpha)
    alpha = resampling.apply(prereduced(np.dstack([alpha] * 3), copy.shape)[0])[..., 0]
    return bool(abs(alpha.astype(np.int16) - copy.alpha).max() <= _ALPHA_LEVELS)

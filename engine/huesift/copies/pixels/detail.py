"""Which of two copies at unlike scales holds more real detail. Enlarging a picture adds none."""

import math

import numpy as np
from numpy.typing import NDArray

from huesift.copies.pixels.graphics import has_paper
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.pyramid import Plane, Pyramid, decode_within, luminance, sample
from huesift.copies.transform import IDENTITY, Transform

#: Spectra are taken of this many rows and as many columns, each this long.
_LINES, _LENGTH = 32, 256
#: A smaller enlargement leaves no band of frequencies to test: in a photo, and in print, whose rules echo anyway.
_MIN_ENLARGEMENT = 1.2, 1.45
#: Frequencies this coherent with the small picture's are its echoes: shrinking never folds in so much.
_EXACT_ECHO = 0.7
#: With less than this many times the energy that interpolation gives, a coherence of a + b log(times) is enough.
_SURPLUS, _ECHO = 2.2, (0.2, 0.35)
#: The largest side (of a square of equal area) whose enlargement is looked for: 16 megapixels.
_MAX_SIDE = 4096


def _spectra(lines: list[Plane]) -> NDArray[np.complex64]:
    slopes = np.diff(np.concatenate(lines))
    return np.fft.rfft(slopes * np.hanning(slopes.shape[1]).astype(np.float32)).astype(np.complex64)


def _is_enlargement(small: Pyramid, large: Pyramid, warp: Transform) -> bool:
    """Whether the frequencies that only `large` can hold are echoes of `small`, to which `warp` takes it."""
    side = math.sqrt(small.picture.width * small.picture.height)
    if side > _MAX_SIDE:
        return False
    small, picture = small if small.reduction == 1 else Pyramid(small.content, _MAX_SIDE), large.picture
    if large.reduction > 1 and picture.pixels.size < 3 * (1.4 * side) ** 2:
        picture = decode_within(large.content, math.ceil(1.4 * side))
    height, width = picture.pixels.shape[:2]
    reduction, length = round(picture.width / width), min(height, width, _LENGTH)
    grid = Transform(picture.width / reduction, 0, -0.5, 0, picture.height / reduction, -0.5)
    onto_small, limit = (
        small.grid(0).after(warp).after(grid.inverse()),
        length / 2 * side / math.sqrt(height * width),
    )
    if length < _LINES or limit * _MIN_ENLARGEMENT[has_paper(small)] > length / 2 + 1:
        return False
    real, guessed = [], []
    for pixels, turn in (
        (picture.pixels, IDENTITY),
        (picture.pixels.swapaxes(0, 1), Transform(0, 1, 0, 1, 0, 0)),
    ):
        stride, start = len(pixels) // _LINES, (pixels.shape[1] - length) // 2
        real.append(luminance(pixels[::stride, start : start + length]))
        lines = onto_small.after(turn).after(Transform(1, 0, start, 0, stride, 0))
        guessed.append(sample(small.plane(0), lines, real[-1].shape, rim=math.inf))
    ours, theirs = _spectra(real), _spectra(guessed)
    powers = np.stack([abs(ours) ** 2, abs(theirs) ** 2, (ours * theirs.conj()).real]).sum(1)
    below, above = (
        powers[:, int(low * limit) : int(high * limit) + 1].sum(1) + 1e-6
        for low, high in ((0.4, 0.8), (1.1, 1.4))
    )
    coherence, surplus = above[2] / math.sqrt(above[0] * above[1]), above[0] / above[1] * below[1] / below[0]
    # Repeating pixels leaves strong and exact echoes; interpolating leaves weak ones, which saving blurs.
    return bool(
        coherence > _EXACT_ECHO
        or (surplus < _SURPLUS and coherence > _ECHO[0] + _ECHO[1] * math.log(surplus))
    )


def more_detail(overlay: Overlay, larger: int) -> int:
    """1 for the base, -1 for the other. `larger` says the same of their scales."""
    warp = overlay.warp.rounded()
    if max(overlay.warp.gap(warp)) > 0.01:
        return larger
    small, large = (overlay.other, overlay.base)[::larger]
    if large.picture.metadata > small.picture.metadata:  # straight from the camera
        return larger
    return -larger if _is_enlargement(small, large, warp if larger > 0 else warp.inverse()) else larger

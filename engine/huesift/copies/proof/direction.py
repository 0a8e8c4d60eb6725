"""Evidence, from a sample of blocks, of which of two pictures was made from the other."""

import math
from typing import NamedTuple

import numpy as np

from huesift.copies.proof.blocks import FINE, Floats, coded, dct, quartered
from huesift.copies.proof.planes import luma_windows
from huesift.copies.proof.resampling import Resampling, fit
from huesift.copies.proof.still import SAMPLED_BLOCKS, Still
from huesift.decode.picture import Pixels

#: How far rounding pixels to 8 bits moves a coefficient, at about two standard deviations.
_ROUNDING = 0.6
#: Rounding pixels blurs a lattice of finer steps than this; they are used only when there are too few others.
_CLEAR_STEP, _ENOUGH = 4, 100
#: The step assumed of WebP, AVIF and HEIC, only to tell the coefficients that they keep from those they drop.
_ASSUMED_STEP = 10
#: A coefficient that strays further than this was clipped, and counts for no more as noise.
_OUTLYING = 3
#: The quantile from which steps are among the coarsest in use.
_COARSEST = 0.85
#: Another lattice is looked for in these low frequencies, among steps within this ratio, and must be this clear.
_LOW, _ALIKE, _OWN_LATTICE = [1, 2, 3, 8, 9, 10, 16, 17, 18, 24, 11, 25, 4, 32], 0.6, 0.5
#: A row repeats the last if, at this many places, it differs by under this share of what rows usually do.
_LINES, _REPEAT = 128, 0.3


class Sample(NamedTuple):
    """Luma coefficients of some blocks of a file, beside those predicted from another."""

    values: Floats
    predicted: Floats
    steps: Floats

    @property
    def is_full(self) -> bool:
        """Whether the picture had about as many blocks as were wanted."""
        return len(self.values) >= 0.75 * SAMPLED_BLOCKS

    def _kept(self) -> tuple[Floats, Floats, Floats]:
        """The AC coefficients that the file's encoder did not round to zero, with predictions and steps."""
        values, predicted = self.values[:, 1:], self.predicted[:, 1:]
        steps = np.broadcast_to(self.steps[1:], values.shape)
        kept = abs(values) > steps / 2 + _ROUNDING
        if np.count_nonzero(clear := kept & (steps >= _CLEAR_STEP)) >= _ENOUGH:
            kept = clear
        return values[kept], predicted[kept], steps[kept]

    def lattice(self, *, coarsest: bool = False) -> float:
        """How closely the predictions sit on the file's quantisation lattice: 1 on it, 0 spread evenly.

        A JPEG's source knows nothing of its steps, whereas whatever was made from it repeats them.
        With `coarsest`, only the largest steps count, which added noise hides last.
        """
        _, predicted, steps = self._kept()
        used = (steps > 1) & (abs(predicted) > steps / 2)
        if not used.any():
            return 0.0
        cosines, steps = np.cos(2 * math.pi * predicted[used] / steps[used]), steps[used]
        if not coarsest:
            return float(cosines.mean())
        cosines = cosines[steps >= np.quantile(steps, _COARSEST)]
        return float(cosines.mean()) - 1 / math.sqrt(len(cosines))  # less what chance gives

    def has_own_lattice(self) -> bool:
        """Whether the predictions repeat other steps about as coarse as the file's: a JPEG was on their way."""
        found = []
        for column, step in zip(self.predicted.T[_LOW], self.steps[_LOW], strict=True):
            others = np.arange(max(math.ceil(_ALIKE * step), _CLEAR_STEP - 1), step / _ALIKE + 2)
            phases = abs(column[abs(column) > step]) / others[:, None]
            if phases.size and phases.shape[1] >= _ENOUGH / 4:
                found.append(np.cos(2 * math.pi * phases).mean(1).max() > _OWN_LATTICE)
        return 2 * sum(found) > len(found)

    def strays(self, *, outward: bool = False) -> float:
        """The share of kept coefficients that are no rounding of their predictions.

        With `outward`, only those larger than predicted count: some encoders round down to save bits.
        """
        values, predicted, steps = self._kept()
        error = (values - predicted) * np.sign(values)
        beyond = (error if outward else abs(error)) > steps / 2 + _ROUNDING
        return float(beyond.mean()) if len(values) else 0.0

    def noise(self) -> float:
        """The deviation, in levels, of the noise that the strays imply, however coarse the steps that hide it."""
        values, predicted, steps = self._kept()
        excess = ((values - predicted) * np.sign(values) - steps / 2).clip(0, _OUTLYING)
        return 2 * math.sqrt((excess * steps).mean()) if len(values) else 0.0

    def error(self) -> float:
        """The root mean square of the AC errors, in levels."""
        return float(np.sqrt(np.square(self.values - self.predicted)[:, 1:].mean()))

    def dropped(self) -> tuple[float, float]:
        """The share of the error that is the prediction's detail: 1 if the file dropped it, 0 if it added it.

        It shows best on the grid of the codec that dropped it, so this is on grids of 8x8 and of 4x4.
        """
        shares, limit = [], 4 * max(self.error(), 1)
        for values, predicted in (
            (self.values[:, 1:], self.predicted[:, 1:]),
            (quartered(self.values), quartered(self.predicted)),
        ):
            error = (predicted - values) * (abs(values + predicted) < limit)
            shares.append(float((error * predicted).sum() / (np.square(error).sum() + 1e-6)))
        return shares[0], shares[1]

    def masking(self) -> float:
        """The error in the busiest quarter of the blocks over that in the flattest. Added noise gives 1."""
        order = np.argsort(np.square(self.values[:, 1:]).sum(1))
        errors, quarter = np.square(self.values - self.predicted)[order, 1:], max(len(order) // 4, 1)
        return math.sqrt(errors[-quarter:].mean() / (errors[:quarter].mean() + 1e-6))

    def gain(self) -> float:
        """The file's strong fine detail over the prediction's. Coding keeps it near 1; filters do not."""
        values, predicted = self.values[:, FINE], self.predicted[:, FINE]
        strong = abs(values + predicted) > 4 * np.maximum(self.steps[FINE], 3 * self.error())
        if np.count_nonzero(strong) < _ENOUGH / 4:
            return 1.0
        tilt = float(np.median((values - predicted)[strong] / (values + predicted)[strong]))
        return (1 + tilt) / max(1 - tilt, 1e-3)


def repeats_pixels(pixels: Pixels, scale: float) -> bool:
    """Whether rows and columns repeat as they do when a picture is enlarged by `scale` without a filter.

    Programs differ in which ones they repeat, so no fitted filter would give such an enlargement.
    """
    for lines in (pixels, pixels.swapaxes(0, 1)):
        some = lines[:, :: max(lines.shape[1] // _LINES, 1), 1].astype(np.int16)
        change = abs(np.diff(some, axis=0)).mean(1)
        if (change <= _REPEAT * change.mean()).mean() < (1 - 1 / scale) / 2:
            return False
    return True


def predict(source: Pixels, copy: Still) -> tuple[Sample, Resampling | None]:
    """A sample of `copy` as `source` predicts it, with the resampling if their sizes differ.

    `source` is turned as the copy is coded.
    """
    shape = copy.coded_rgb.shape[:2]
    corners, blocks = copy.luma_blocks
    values = dct(blocks.astype(np.float32) - 128)
    assumed = np.full(64, 1 if copy.is_lossless else _ASSUMED_STEP, np.float32)
    steps = copy.components[0].steps if copy.components else assumed
    resampling = None
    if source.shape[:2] == shape:
        predicted = dct(luma_windows(source, corners).round().reshape(-1, 64) - 128)
    else:
        resampling = fit(source, shape, corners, values, steps)
        predicted = resampling.blocks(corners)
    if copy.components:
        values = coded(blocks, predicted, steps)[0]
    return Sample(values, predicted, steps), resampling

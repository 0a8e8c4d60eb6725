"""The study: two aligned images compared at 80 to 160 pixels, at the finest scale that both still hold.

Blur, pixelation, sharpening and noise take detail from one image only. Once the other has lost as much, a copy matches
its source again wherever nothing hides it. Another shot of the scene does not: its parallax is there at every scale.
"""

import math
from dataclasses import dataclass

import numpy as np

from huesift.copies.pixels.aligning import STUDY_SIDE
from huesift.copies.pixels.changes import quantile
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.pyramid import Plane, smooth
from huesift.copies.pixels.tiles import Mask, Tiles, compare_planes, flow
from huesift.lazy import lazy

#: A tile has little weight if its variance is below the first plus the second times the squared quantiser step.
_FAINT = 1.0, 0.01
#: The misfit is this low quantile of the tiles' residuals, so that a watermark does not raise it.
_MISFIT_QUANTILE = 0.4
#: A tile matches if it correlates by this much.
_ALIKE = 0.85
#: A smaller change of contrast, as a log ratio, is left to each tile's own gain.
_SAME_GAIN = 0.1
#: Blur (see `Tiles.blur`) that one smoothing adds, and the most that the comparison of tiles makes up for by itself.
_SMOOTHING, _MAX_BLUR = 0.25, 0.28
#: In calm tiles, noise raises the squared Laplacian to this many times the other image's; the second if that was
#: resampled, which softens it.
_ONE_SIDED = 1.4, 2.5
#: It adds at least the first to that, and the second times the squared quantiser step.
_NOISY = 22, 0.1
#: Detail that both have is this many times stronger in a sharper image.
_STRENGTHENED = 1.25
#: One image holds other detail if its squared Laplacian is usually larger by this log ratio.
_ROUGHER = 0.45
#: Under the first misfit a pair needs no smoothing at all, and under the second none of both images.
_EXACT, _CLEAN = 0.002, 0.02
#: The most rounds of smoothing, and the most that smooth both. Beyond them a tile holds only a slope.
_MAX_ROUNDS, _MAX_BOTH = 7, 3
#: A tile differs if its error is this share of its variance, plus this many times the usual error, plus this.
_UNEXPLAINED, _ABOVE_USUAL, _MIN_ERROR = 0.15, 6, 12
#: It also differs if its mean is off the tone curve by this many levels, plus this many times the usual distance.
_OFF_CURVE, _ABOVE_SCATTER = 16, 4


@dataclass(frozen=True)
class Study:
    overlay: Overlay
    level: int
    planes: tuple[Plane, Plane]  #: the overlap in the base and in the other, made equally sharp
    tiles: Tiles
    misfit: float
    gain: float  #: the base's contrast over the other's
    blur: float  #: how much blurrier the base was, in the unit of `Tiles.blur`
    noisy: int = 0  #: which had noise added: 1 the base, -1 the other, 0 neither
    softer: int = 0  #: likewise, which held less detail, if that took any smoothing to make up for

    @lazy
    def _faint(self) -> float:
        return _FAINT[0] + _FAINT[1] * self.overlay.step**2

    @lazy
    def matching(self) -> Mask:
        """The tiles in which both show the same thing. Flat tiles neither match nor differ."""
        return _correlated(self.tiles, self._faint) & ~self.differing

    @lazy
    def curve(self) -> tuple[tuple[float, float, float], float]:
        """The quadratic that gives the base's gray from the other's, and how far a copy's tiles may stray from it."""
        ours, theirs = self.tiles.mean
        if abs(ours - theirs).max() < _OFF_CURVE:
            return (0.0, 1.0, 0.0), _OFF_CURVE
        alike = _correlated(self.tiles, self._faint)
        ours, theirs = ours[alike], theirs[alike]
        offset = quantile(ours - self.gain * theirs, 0.5)
        left, terms = ours - self.gain * theirs - offset, np.vander(theirs / 128, 3)
        kept = abs(left) <= _OFF_CURVE + _ABOVE_SCATTER * quantile(abs(left), 0.5)
        bend = np.linalg.solve(terms[kept].T @ terms[kept] + 0.02 * np.eye(3), left[kept] @ terms[kept])
        scatter, (square, slope, constant) = quantile(abs(left - terms @ bend), 0.5), bend.tolist()
        return (
            square / 128**2,
            self.gain + slope / 128,
            offset + constant,
        ), _OFF_CURVE + _ABOVE_SCATTER * scatter

    def toned(self, grays: Plane) -> Plane:
        """The other's grays as the base would show them."""
        square, slope, constant = self.curve[0]
        return ((square * grays + slope) * grays + constant).clip(0, 255)

    @lazy
    def differing(self) -> Mask:
        """The tiles that show something else in each."""
        tiles = self.tiles
        variance = tiles.variance[0] + tiles.variance[1] * self.gain**2
        usual = quantile(tiles.error[_correlated(tiles, self._faint)], 0.3)
        unexplained: Mask = tiles.error > _UNEXPLAINED * variance + _ABOVE_USUAL * usual + _MIN_ERROR
        off_curve: Mask = abs(tiles.mean[0] - self.toned(tiles.mean[1])) > self.curve[1]
        return unexplained | off_curve

    @lazy
    def parallax(self) -> float:
        """By how many pixels the matching tiles are still shifted.

        Noise shifts each tile its own way and depth shifts neighbours alike, so this is the root of the median
        product of neighbouring shifts.
        """
        shifts, inside, products = flow(*self.planes)[2], self.tiles.spread(self.matching) > 0, []
        for each, where in ((shifts, inside), (shifts.swapaxes(1, 2), inside.T)):
            products.append((each[:, 1:] * each[:, :-1]).sum(0)[where[1:] & where[:-1]])
        both = np.concatenate(products)
        return math.sqrt(max(quantile(both, 0.7) + quantile(both, 0.3), 0))


def _correlated(tiles: Tiles, faint: float) -> Mask:
    alike: Mask = tiles.covariance > _ALIKE * np.sqrt(tiles.variance[0] * tiles.variance[1]) + faint / 2
    return alike


def misfit(tiles: Tiles, gain: float, step: float) -> float:
    """The share of a tile's variance that the other image leaves unexplained, in the better tiles."""
    if not tiles:
        return 1.0
    ours, theirs = tiles.variance[0], tiles.variance[1] * (gain * gain)
    weaker, faint = np.minimum(ours, theirs), _FAINT[0] + _FAINT[1] * step * step
    unexplained = tiles.error / (ours + theirs + faint)
    edges = 1 - tiles.shared / np.sqrt(tiles.fine[0] * tiles.fine[1] + 1e-3)
    unexplained = np.minimum(unexplained, abs(edges))  # a vignette tilts a tile but leaves its edges
    order = unexplained.argsort()
    weights = (weaker / (weaker + faint))[order].cumsum()
    return float(unexplained[order[weights.searchsorted(_MISFIT_QUANTILE * weights[-1])]])


def _gain(tiles: Tiles) -> float:
    ours, theirs = tiles.variance[:, _correlated(tiles, _FAINT[0])]
    return math.sqrt(quantile(ours / theirs, 0.5)) or 1.0


def noisier(overlay: Overlay, tiles: Tiles, least: float = _NOISY[0]) -> int:
    """Which has noise added: 1 the base, -1 the other, 0 neither.

    Noise adds fine detail even to calm tiles, and unlike sharpening it does not strengthen the detail that both have.
    """
    resampled = overlay.warp != overlay.warp.rounded() or max(overlay.densities) > 1
    for sign, (own, plain) in ((1, tiles.fine), (-1, tiles.fine[::-1])):
        calm = plain <= quantile(plain, 0.3)
        surplus = quantile((own - _ONE_SIDED[resampled] * plain)[calm], 0.5)
        if min(surplus, 2 * quantile(own - plain, 0.4)) > max(least, _NOISY[1] * overlay.step**2):
            return sign * bool(tiles.shared.sum() < _STRENGTHENED * plain.sum())
    return 0


def _roughness(tiles: Tiles) -> float:
    """The usual log ratio of the base's squared Laplacian to the other's."""
    return math.log(quantile((tiles.fine[0] + 1) / (tiles.fine[1] + 1), 0.5))


def study(overlay: Overlay) -> Study:
    """Smooth the sharper image until it is as soft as the other, and then both while their finest detail differs."""
    level = overlay.level(STUDY_SIDE)
    (fixed, moved), gain, blur = overlay.planes(level), 1.0, 0.0
    tiles = compare_planes(fixed, moved, gain)
    if not tiles or (unexplained := misfit(tiles, gain, overlay.step)) < _EXACT:
        return Study(overlay, level, (fixed, moved), tiles, unexplained if tiles else 1.0, gain, tiles.blur)
    if abs(math.log(seen := _gain(tiles))) > _SAME_GAIN:
        tiles = compare_planes(fixed, moved, gain := seen)
        unexplained = misfit(tiles, gain, overlay.step)
    # A pair that fits this badly is no plain copy, so weaker noise may be the cause.
    noisy = noisier(overlay, tiles, _NOISY[0] / 3 if unexplained > _CLEAN else _NOISY[0])
    roughness, both = _roughness(tiles), 0
    one_sided = bool(noisy) or abs(roughness) > _ROUGHER
    for turn in range(_MAX_ROUNDS):
        blurred = abs(tiles.blur) > _MAX_BLUR
        if one_sided and unexplained > _CLEAN and both < _MAX_BOTH and (not blurred or (noisy and not both)):
            for _ in range(both := both + 1):
                fixed, moved = smooth(fixed), smooth(moved)
        elif blurred:
            for _ in range(1 + turn // 2 + (abs(tiles.blur) > 2 * _SMOOTHING)):
                fixed, moved = (fixed, smooth(moved)) if tiles.blur > 0 else (smooth(fixed), moved)
                blur += math.copysign(_SMOOTHING, tiles.blur)
        else:
            break
        tiles = compare_planes(fixed, moved, gain := _gain(tiles))
        unexplained = misfit(tiles, gain, overlay.step)
    softer = int(math.copysign(1, -roughness)) if blur or both else 0
    return Study(overlay, level, (fixed, moved), tiles, unexplained, gain, blur + tiles.blur, noisy, softer)

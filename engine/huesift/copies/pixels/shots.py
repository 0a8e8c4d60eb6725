"""Tell a second exposure of a still scene from a copy: a copy shares its original's noise."""

import numpy as np

from huesift.copies.pixels.changes import quantile
from huesift.copies.pixels.tiles import Tiles
from huesift.decode import Picture

#: Noise shows best in this share of the tiles: those with the least detail that are not blank.
_CALM = 0.4
#: Fewer calm tiles than this prove nothing.
_MIN_TILES = 12
#: The mean squared Laplacian that rounding to whole levels leaves after smoothing.
_ROUNDING = 0.08
#: Saving gives a copy at most this much noise of its own, over the squared quantiser step, where the two
#: share no detail; and this many times more where they share all of it, since detail is what gets rounded.
_SAVING, _WITH_DETAIL = 0.0022, 120
#: Saving again with the same settings changes this many times less.
_SAME_SETTINGS = 3.5
#: Files of unlike size or quality may hide a coarser generation, so they must also share less detail than this,
#: and have more noise than that generation's blocks leave in smooth places.
_UNSHARED, _BLOCKING = 0.2, 0.4
#: Two exposures have about as much noise each; saving removes or adds noise on one side.
_BALANCE = 0.65
#: Whatever saving leaves of a picture's noise is more alike to it than this.
_UNRELATED = 0.1
#: Resampling leaves this share of the fine detail unshared.
_RESAMPLED = 0.045
#: The share beyond that, times its energy, stays under this many squared steps; no step counts as less than 3.
_OTHER_DETAIL, _FINE_STEP = 0.015, 3


def has_fresh_noise(tiles: Tiles, step: float, *, same_settings: bool, tone_changed: bool) -> bool:
    """Whether each has fine noise of its own, more than saving with this quantiser step would make."""
    total = tiles.fine[0] + tiles.fine[1]
    shown = total > _ROUNDING
    calm = shown & (total <= quantile(total[shown], _CALM))
    if np.count_nonzero(calm) < _MIN_TILES:
        return False
    both = tiles.shared[calm]
    less, more = sorted(quantile(fine[calm] - both, 0.5) for fine in tiles.fine)
    if less < _ROUNDING:
        return False
    shared = max(quantile(both, 0.5), 0.0)
    share = shared / (shared + less)
    if less < _BALANCE * more and share > _UNRELATED:
        return False
    limit: float = _SAVING * _WITH_DETAIL**share * step * step
    if not same_settings:
        return less > max(limit, _BLOCKING) and share < _UNSHARED
    return less > (limit if tone_changed else limit / _SAME_SETTINGS)


def has_other_detail(tiles: Tiles, step: float) -> bool:
    """Whether the busier tiles' fine detail differs by more than resampling and saving explain."""
    total = tiles.fine[0] + tiles.fine[1]
    busy = total >= quantile(total, 0.5)
    shared, present = tiles.shared[busy], np.sqrt(tiles.fine[0][busy] * tiles.fine[1][busy] + 1e-3)
    unshared, energy = quantile(1 - shared / present, 0.5), quantile(present - shared, 0.5)
    return (unshared - _RESAMPLED) * energy > _OTHER_DETAIL * (step * step + _FINE_STEP**2)


def taken_apart(first: Picture, second: Picture) -> bool:
    """Whether both have a capture time and these differ. Editors may drop the fraction of a second."""
    early, late = sorted((first.taken, second.taken))
    return bool(early and late) and early not in (late, late - late % 1000)

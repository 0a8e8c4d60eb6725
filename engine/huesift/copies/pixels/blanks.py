"""Pictures of nothing, which have no detail to align or to compare."""

import math

import numpy as np

from huesift.copies.evidence import Evidence
from huesift.copies.pixels.changes import find_changes
from huesift.copies.pixels.colour import has_colour_patch
from huesift.copies.pixels.framing import frame
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.pyramid import Pyramid
from huesift.copies.pixels.shots import taken_apart
from huesift.copies.pixels.tiles import compare

#: Luminance that spans fewer levels than this is blank.
_BLANK = 5
#: Blanks match if their variance is below the first, or else if their grain correlates by the second.
_NO_GRAIN, _GRAIN = 0.002, 0.4
#: Levels by which a blank's colour may move when saved at the same quality, and at another.
_SHIFT = 0.5, 1.5


def is_blank(image: Pyramid) -> bool:
    """Whether the luminance is even, once grain is averaged away."""
    return bool(np.ptp(image.plane(0 if image.reduction > 2 else min(image.top, 2))) < _BLANK)


def measure_blanks(overlay: Overlay) -> Evidence:
    """Two blanks match if their colour does, and whatever grain they have."""
    base, other = overlay.base.picture, overlay.other.picture
    framing, tiles = frame(overlay), compare(overlay, min(overlay.base.top, 1), None)
    shift = np.abs(base.pixels[::4, ::4].mean((0, 1)) - other.pixels[::4, ::4].mean((0, 1))).max()
    grain = tiles.variance.mean(1)
    same_grain = (
        grain.max() < _NO_GRAIN or tiles.covariance.mean() > _GRAIN * math.sqrt(grain.prod()) + 5 * _NO_GRAIN
    )
    same_colour = shift <= _SHIFT[base.quality != other.quality]
    match = bool(same_grain and same_colour) and not (
        framing.edits or taken_apart(base, other) or _has_speck(overlay)
    )
    return Evidence(
        aligned=True, misfit=float(not match), blank=True, blanks_match=match, resized=bool(framing.larger)
    )


def _has_speck(overlay: Overlay) -> bool:
    """Whether they differ in some place that is too small to move the averages, or only in its hue."""
    close = Overlay(overlay.base.closer(), overlay.other.closer(), overlay.warp)
    changes = find_changes(compare(close, 0, None), close.step, tone_changed=False, close=True)
    return changes is not None or has_colour_patch(close)

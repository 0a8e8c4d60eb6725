"""Which of two copies to keep."""

from collections.abc import Sequence

import numpy as np

from huesift.copies.evidence import Evidence
from huesift.copies.pixels.changes import SHARPER
from huesift.copies.pixels.coefficients import requantised
from huesift.copies.pixels.comparison import Comparison
from huesift.copies.pixels.detail import more_detail
from huesift.copies.pixels.overlay import Overlay
from huesift.decode import LOSSLESS

#: In photos, neighbouring pixels differ about as much as they do at a quarter of the size. Where the geometric mean of
#: that ratio in two copies is above this, the rougher was sharpened; above the second if it looks like noise.
_ROUGH = 1.2, 0.85
#: A seam around a mark that is plainer by this log ratio tells which image bears it.
_PLAINER = 0.1


def _less_degraded(pair: Comparison) -> int:
    """The rougher of a pair that differ in all their fine detail, unless it is rougher than photos are."""
    rougher, product = pair.noisy or -pair.softer, 1.0
    for image in (pair.overlay.base, pair.overlay.other):
        fine, coarse = (
            float(abs(np.diff(image.plane(level)[::4])).mean()) for level in (0, min(image.top, 2))
        )
        product *= fine / (coarse + 0.01)
    is_edit = product > _ROUGH[bool(pair.noisy)] ** 2 and rougher != pair.framing.larger
    return -rougher if is_edit else rougher


def _more_detail(pair: Comparison, seen: Evidence) -> int:
    if pair.degraded:
        return _less_degraded(pair)
    if pair.framing.larger:
        return more_detail(pair.overlay, pair.framing.larger)
    if seen.change and not (seen.refocused or seen.frame_edits):
        return 0 if pair.cut else requantised(pair.overlay.base, pair.overlay.other)
    return 0 if pair.edits or (seen.colour_patch and not seen.refocused) else pair.generations.earlier()


def prefer(pair: Comparison, seen: Evidence) -> tuple[int, str, int]:
    """The copy to keep, why, and the one with more real detail: 1 the base, -1 the other, 0 neither.

    The first reason that tells them apart decides.
    """
    framing, tone = pair.framing, pair.tone
    detail = _more_detail(pair, seen)
    ours, theirs = framing.beyond
    padded = [bool(margins & {"border", "caption"}) for margins in framing.beyond]
    marked = pair.changes.marked if pair.changes and not seen.refocused else 0
    # A mark that hides texture can pass for the absence of one, and it is seldom the source that bears a mark.
    unmarked = -marked if abs(marked) >= SHARPER[marked * detail > 0] else 0
    cleaner = pair.cuts.other - pair.cuts.base
    reasons = (
        (framing.among_others[1] - framing.among_others[0], "the picture alone"),
        (("scene" in ours) - ("scene" in theirs), "uncropped"),
        (padded[1] - padded[0], "without the added border or caption"),
        (cleaner * (abs(cleaner) > _PLAINER), "with nothing drawn or pasted on it"),
        (unmarked, "without the added border, caption or watermark"),
        (("blank" in ours) - ("blank" in theirs), "uncropped"),
        (tone.gray[1] - tone.gray[0] if "gray" in tone.edits else 0, "in colour"),
        (detail, "most real detail"),
    )
    return *_first_reason(pair.overlay, reasons), detail


def prefer_by_file(overlay: Overlay, seen: Evidence) -> tuple[int, str, int]:
    """`prefer` for pictures that are equal or blank, so that only their files can tell them apart."""
    base, other = overlay.base.picture, overlay.other.picture
    if larger := int(np.sign(base.width * base.height - other.width * other.height)):
        return larger, "larger", larger
    source = ((other.quality == LOSSLESS) - (base.quality == LOSSLESS)) * seen.equal
    return *_first_reason(overlay, [(source, "the lossless file was made from it")]), 0


def _first_reason(overlay: Overlay, reasons: Sequence[tuple[float, str]]) -> tuple[int, str]:
    base, other = overlay.base.picture, overlay.other.picture
    same_size = (base.width, base.height) == (other.width, other.height)
    for lead, why in (
        ((base.whole - other.whole) * same_size, "not cut short"),
        ((base.format == "RAW") - (other.format == "RAW"), "it is the RAW file"),
        *reasons,
        (base.depth - other.depth, "more bits per channel"),
        (base.metadata - other.metadata, "has its camera metadata"),
    ):
        if lead:
            return int(np.sign(lead)), why
    return 0, ""

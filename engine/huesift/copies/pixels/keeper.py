"""Which of two copies to keep."""

import math

from huesift.copies.evidence import Evidence
from huesift.copies.pixels.changes import SHARPER
from huesift.copies.pixels.coefficients import requantised
from huesift.copies.pixels.comparison import Comparison
from huesift.copies.pixels.detail import more_detail


def _more_detail(pair: Comparison, seen: Evidence) -> int:
    if pair.framing.larger:
        return more_detail(pair.overlay, pair.framing.larger)
    if seen.change and not (seen.refocused or seen.frame_edits):
        return requantised(pair.overlay.base, pair.overlay.other)
    return 0 if pair.edits or (seen.colour_patch and not seen.refocused) else pair.generations.earlier()


def prefer(pair: Comparison, seen: Evidence) -> tuple[int, str, int]:
    """The copy to keep, why, and the one with more real detail: 1 the base, -1 the other, 0 neither.

    The first reason that tells them apart decides.
    """
    framing, tone = pair.framing, pair.tone
    base, other, detail = pair.overlay.base.picture, pair.overlay.other.picture, _more_detail(pair, seen)
    ours, theirs = framing.beyond
    padded = [bool(margins & {"border", "caption"}) for margins in framing.beyond]
    marked = pair.changes.marked if pair.changes and not seen.refocused else 0
    # A mark that hides texture can pass for the absence of one, and it is seldom the source that bears a mark.
    unmarked = -marked if abs(marked) >= SHARPER[marked * detail > 0] else 0
    for lead, why in (
        (("scene" in ours) - ("scene" in theirs), "uncropped"),
        (padded[1] - padded[0], "without the added border or caption"),
        (unmarked, "without the added border, caption or watermark"),
        (("blank" in ours) - ("blank" in theirs), "uncropped"),
        (tone.gray[1] - tone.gray[0] if "gray" in tone.edits else 0, "in colour"),
        (detail, "most real detail"),
        (base.depth - other.depth, "more bits per channel"),
        (base.metadata - other.metadata, "has its camera metadata"),
    ):
        if lead:
            return int(math.copysign(1, lead)), why, detail
    return 0, "", detail

"""Align and measure one frame of each image: whole, and then with one cut down to the pane that holds the other."""

from collections.abc import Iterator

import numpy as np

from huesift.copies.evidence import Evidence
from huesift.copies.pixels.aligning import STUDY_SIDE, align, refine, whole_frames
from huesift.copies.pixels.blanks import is_blank, measure_blanks
from huesift.copies.pixels.comparison import Comparison, compare_aligned
from huesift.copies.pixels.deciding import MAX_PARALLAX, MIN_MATCHING, OWN_PICTURES, decide
from huesift.copies.pixels.measuring import measure
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.panes import find_pane, pane_in_layout, surroundings
from huesift.copies.pixels.study import Study, study

#: The evidence, the refined overlay, and the comparison if one was made.
Examined = tuple[Evidence, Overlay, Comparison | None]


def examine(rough: Overlay) -> Examined:
    if not rough.is_usable:
        return Evidence(), rough, None
    if (exact := whole_frames(rough)) and is_blank(rough.base) and is_blank(rough.other):
        return measure_blanks(exact), exact, None
    if (overlay := align(_large_enough(rough))) is None:
        return Evidence(), rough, None
    whole = _measured(seen := study(overlay))
    if not _may_be_in_pane(seen, whole[0]):
        return whole
    # If the whole frames pass as well, a pane must account for most of what differs between them.
    most_hidden = whole[0].hidden_share / 2 if decide(whole[0]).is_copy else 1
    inner = (_measured(study(pane)) for pane in _panes(seen, whole[0]))
    return next(
        (each for each in inner if decide(each[0]).is_copy and each[0].hidden_share <= most_hidden), whole
    )


def _large_enough(overlay: Overlay) -> Overlay:
    """Decode more of a file in which the picture is a small part."""
    if overlay.base.reduction == overlay.other.reduction == 1:
        return overlay
    base, other = (
        each.base.closer() if each.base.within(each.box).size < STUDY_SIDE**2 else each.base
        for each in (overlay, overlay.reversed())
    )
    return Overlay(base, other, overlay.warp)


def _measured(seen: Study) -> Examined:
    if (pair := compare_aligned(seen)) is None:
        return Evidence(aligned=True, misfit=seen.misfit), seen.overlay, None
    return measure(pair), pair.overlay, pair


def _may_be_in_pane(seen: Study, whole: Evidence) -> bool:
    """Whether some part matches, and the rest may be what surrounds it in one of the two."""
    if not (seen.tiles and seen.differing.any()) or np.count_nonzero(seen.matching) < MIN_MATCHING:
        return False
    if whole_frames(seen.overlay):  # a pane is seldom just where its picture lay in the source
        return False
    verdict = decide(whole)
    if verdict.is_copy:
        return "crop" in verdict.edits or bool(whole.among_others)
    is_template = whole.template or (verdict.reason == OWN_PICTURES and not whole.among_others)
    return not is_template and (bool(whole.among_others) or seen.parallax < MAX_PARALLAX)


def _panes(seen: Study, whole: Evidence) -> Iterator[Overlay]:
    """The pair with each image in turn cut down to its pane, if it has one. The wider view is the likelier to."""
    base_is_wider = abs(seen.overlay.linear.determinant) > 1
    for is_base in (base_is_wider, not base_is_wider):
        each = seen if is_base else study(seen.overlay.reversed())
        if not (each.tiles and (box := find_pane(each) or (whole.sticks_out and pane_in_layout(each)))):
            continue
        image, other, warp = each.overlay.base, each.overlay.other, each.overlay.warp
        pane = image.pane(box, surroundings(image, box, plain=False) or "border")
        overlay = Overlay(pane, other, warp.after(pane.place))
        overlay = overlay if is_base else overlay.reversed()
        if overlay.is_usable:
            level = overlay.level(STUDY_SIDE)
            if aligned := refine(overlay, range(level, level - 1, -1)):
                yield aligned

"""The last stage of a verdict: the table in docs/verdicts.md, applied to the evidence."""

from huesift.copies.evidence import Evidence
from huesift.copies.verdict import Verdict

#: The largest misfit of a copy, and of another shot of the same scene.
COPY_MISFIT, _SIMILAR_MISFIT = 0.05, 0.12
#: The largest share of a picture that an overlay may cover, and that any other change may.
_MAX_OVERLAID, _MAX_RETOUCHED = 0.6, 0.2
#: The more is changed, the better the rest must match: share times misfit stays below this, for each of those.
_OVERLAID_DOUBT, _RETOUCHED_DOUBT = 0.004, 0.0003
#: The fewest pixels in which an edit is accepted, and the fewest tiles for a crop or turn with local changes.
_MIN_PIXELS, _MIN_TILES = 200, 30
#: A mean squared error below this is only rounding.
_ROUNDING = 0.05


def decide(seen: Evidence) -> Verdict:
    """The kind, score, reason and edits. The first objection that holds makes the pair no copy."""
    if seen.equal:  # the first frame is settled, whatever else was measured on it
        seen = Evidence(
            equal=True,
            aligned=True,
            misfit=0.0,
            frames_match=seen.frames_match,
            speed_differs=seen.speed_differs,
        )
    score, edits = max(1 - seen.misfit, 0.0), _edits(seen)
    if reason := _objection(seen):
        return Verdict("similar" if seen.misfit < _SIMILAR_MISFIT else "different", score, reason)
    names = edits + ("resize",) * seen.resized
    if edits:
        return Verdict("edited", score, "the pixels match apart from the edits", names)
    reason = "both are blank, in one colour" if seen.blank else "the pixels match everywhere"
    return Verdict("same", score, reason, names)


def _objection(seen: Evidence) -> str:
    edited, changed = bool(seen.frame_edits or seen.tone_edits), seen.changed_share > 0
    unequal = edited or changed or seen.squared_error > _ROUNDING
    tiny = (edited and seen.pixels < _MIN_PIXELS) or (
        changed and seen.frame_edits and seen.tiles < _MIN_TILES
    )
    most, doubt = (_MAX_OVERLAID, _OVERLAID_DOUBT) if seen.overlaid else (_MAX_RETOUCHED, _RETOUCHED_DOUBT)
    too_changed = seen.changed_share > most or seen.changed_share * seen.misfit > doubt
    reframed_data = (seen.frame_edits or seen.resized) and not (changed or seen.tone_edits or seen.blank)
    table = (
        (not seen.aligned, "the pixels do not match"),
        (seen.blank and not seen.blanks_match, "neither shows anything to match"),
        (seen.misfit > COPY_MISFIT, "the details do not match"),
        (seen.viewpoint_moved, "the viewpoint moved"),
        (seen.data_images == 2 and not reframed_data, "they hold data, and their samples differ"),
        (seen.own_noise, "each has its own noise: they are two exposures"),
        (seen.own_detail, "their fine detail differs: they are two exposures"),
        (seen.taken_apart and unequal, "they were taken at different times"),
        (tiny, "they are too small for these edits to be proved"),
        (seen.rewritten or (changed and seen.graphic), "the text or drawing differs in places"),
        (seen.graphic and seen.colour_patch, "the drawing's colours differ in places"),
        (seen.simple, "so simple a picture in another colour, place or direction is another picture"),
        (too_changed, "each shows something that the other does not"),
        (not seen.frames_match, "they begin alike, but their frames or pages differ"),
    )
    return next((reason for holds, reason in table if holds), "")


def _edits(seen: Evidence) -> tuple[str, ...]:
    edits = seen.frame_edits + seen.tone_edits
    if seen.refocused or seen.sharpness_differs:
        edits += ("sharpness",)
    elif seen.change:
        edits += (seen.change,)
    elif seen.colour_patch and not edits:
        edits += ("retouch",)
    others = {
        "values": seen.data_images and not edits,
        "legibility": seen.illegible,
        "speed": seen.speed_differs,
    }
    edits += tuple(name for name, found in others.items() if found)
    return tuple(dict.fromkeys(edits))

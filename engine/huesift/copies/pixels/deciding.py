"""The last stage of a verdict: its kind, reason and edits, from the evidence alone."""

from huesift.copies.evidence import Evidence
from huesift.copies.verdict import Verdict

#: The largest misfit of a copy, and of another shot of the same scene.
COPY_MISFIT, _SIMILAR_MISFIT = 0.05, 0.12
#: The largest parallax of a copy, in pixels of the study; if it is sharp, and covered, in perspective or freehand;
#: and if it is both of the last, as nearly every other shot is.
MAX_PARALLAX, _DOUBTFUL_PARALLAX, _PERSPECTIVE_PARALLAX = 0.25, 0.095, 0.03
#: A hand-held camera is hardly ever level enough for its second shot to pass for only these edits.
_UPRIGHT = frozenset({"crop", "mirror", "stretch", "border", "caption"})
#: In perspective and freehand, the misfit must be as small as resampling leaves it, or for the second, blur or noise.
_PERSPECTIVE_MISFIT = 0.006, 0.02
#: The largest share of a picture that may differ: under an overlay, if it is blurred or noisy, and otherwise.
_MAX_OVERLAID, _MAX_DEGRADED, _MAX_RETOUCHED = 0.6, 0.33, 0.2
#: The more differs, the better the rest must match. Share times misfit stays below the first for a retouched
#: picture, the second if it was also resampled, and the third for any change if a camera could have framed it so.
_RETOUCHED_DOUBT, _REFRAMED_DOUBT, _FREEHAND_DOUBT = 0.0003, 0.002, 0.015
#: Likewise if the frames are only nudged: two models of a product in one pose differ in places and fit loosely.
_NUDGED_DOUBT = 0.003
#: If both have a seam this plain around a difference, each has its own picture there.
_OWN_SEAM, _COMMON_PANE = 0.45, 0.9
#: A change of tone can leave this share of a picture off its curve, such as a border or one strong colour.
_OFF_CURVE = 0.1
#: The fewest matching tiles that prove a picture which is partly hidden, degraded or among other content.
MIN_MATCHING = 10
#: The fewest pixels in which an edit is accepted, and the fewest tiles for a crop or turn with local changes.
_MIN_PIXELS, _MIN_TILES = 200, 30
#: A mean squared error below this is only rounding.
_ROUNDING = 0.05

OWN_PICTURES = "each has its own picture in one template"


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
    scant = (
        seen.noisy or seen.refocused or seen.covered or seen.among_others
    ) and seen.matching_tiles < MIN_MATCHING
    reframed_data = (seen.frame_edits or seen.resized) and not (changed or seen.tone_edits or seen.blank)
    table = (
        (not seen.aligned, "the pixels do not match"),
        (seen.blank and not seen.blanks_match, "neither shows anything to match"),
        (seen.misfit > COPY_MISFIT, "the details do not match"),
        (seen.sticks_out or _has_moved(seen), "the viewpoint moved"),
        (_is_posed_again(seen), "they are two shots in one pose"),
        (seen.among_others == 2, "each shows it among other things"),
        (_has_own_pictures(seen), OWN_PICTURES),
        (seen.data_images == 2 and not reframed_data, "they hold data, and their samples differ"),
        (seen.own_noise, "each has its own noise: they are two exposures"),
        (seen.own_detail, "their fine detail differs: they are two exposures"),
        (seen.taken_apart and unequal, "they were taken at different times"),
        (tiny or scant, "they are too small for these edits to be proved"),
        (
            seen.rewritten or (changed and seen.graphic and not seen.overlaid),
            "the text or drawing differs in places",
        ),
        (seen.template or seen.incidental, "they share only text or an interface"),
        (seen.graphic and seen.colour_patch, "the drawing's colours differ in places"),
        (seen.simple, "so simple a picture in another colour, place or direction is another picture"),
        (_is_too_changed(seen), "each shows something that the other does not"),
        (not seen.frames_match, "they begin alike, but their frames or pages differ"),
    )
    return next((reason for holds, reason in table if holds), "")


def _has_moved(seen: Evidence) -> bool:
    degraded = seen.noisy or seen.refocused
    if "perspective" in seen.frame_edits and seen.freehand:
        return seen.parallax > _PERSPECTIVE_PARALLAX or seen.misfit > _PERSPECTIVE_MISFIT[degraded]
    turned = seen.freehand and not _UPRIGHT.issuperset(seen.frame_edits)
    doubtful = "perspective" in seen.frame_edits or turned or seen.covered
    return seen.parallax > (_DOUBTFUL_PARALLAX if doubtful and not degraded else MAX_PARALLAX)


def _has_own_pictures(seen: Evidence) -> bool:
    same_detail = not (seen.changed_share or seen.noisy or seen.refocused)
    if seen.tone_edits and same_detail and seen.hidden_share < _OFF_CURVE:
        return False
    return seen.common_seam > _OWN_SEAM or seen.common_pane > _COMMON_PANE


def _is_posed_again(seen: Evidence) -> bool:
    """Whether a loose fit is all that speaks for an edit. Unshared detail is no excuse, as it also passes for noise."""
    skewed = "perspective" in seen.frame_edits
    if not seen.nudged or seen.misfit < _PERSPECTIVE_MISFIT[0] or (seen.blurred and not skewed):
        return False
    most = _PERSPECTIVE_PARALLAX if skewed else _DOUBTFUL_PARALLAX
    return seen.parallax > most or seen.hidden_share * seen.misfit > _NUDGED_DOUBT


def _is_too_changed(seen: Evidence) -> bool:
    if seen.overlaid or seen.noisy or seen.refocused:
        most, doubt = (
            _MAX_OVERLAID if seen.overlaid else _MAX_DEGRADED,
            _FREEHAND_DOUBT if seen.freehand else 1,
        )
    else:
        most, doubt = _MAX_RETOUCHED, _REFRAMED_DOUBT if seen.frame_edits else _RETOUCHED_DOUBT
    return seen.hidden_share > most or seen.hidden_share * seen.misfit > doubt


def _edits(seen: Evidence) -> tuple[str, ...]:
    edits = seen.frame_edits + seen.tone_edits
    if seen.covered:
        edits += ("covered",)
    if seen.noisy:
        edits += ("noise",)
    elif seen.refocused or seen.sharpness_differs:
        edits += ("sharpness",)
    if seen.change and not (seen.covered or (seen.refocused and seen.changed_share)):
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

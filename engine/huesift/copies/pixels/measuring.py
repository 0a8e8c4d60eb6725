"""The second stage of a verdict: reduce the comparison of two aligned images to `Evidence`."""

from dataclasses import replace

import numpy as np

from huesift.copies.evidence import Evidence
from huesift.copies.pixels.colour import has_colour_patch
from huesift.copies.pixels.comparison import REFOCUSED, Comparison
from huesift.copies.pixels.deciding import COPY_MISFIT
from huesift.copies.pixels.graphics import REWRITTEN, Drawing, find_drawing, has_paper, is_rewritten
from huesift.copies.pixels.legibility import SmallPrint, compare_small_print, has_print
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.panes import common_pane, surroundings
from huesift.copies.pixels.shots import has_fresh_noise, has_other_detail, taken_apart

#: A graphic with fewer tiles of strokes, at the size of the study, is too simple for an edit to be proved.
_MIN_STROKES = 40
#: A second shot that lies inside the first has a larger misfit than this; a true crop seldom has.
_ZOOM_MISFIT = 0.008
#: A smaller misfit leaves no room for parallax.
_EXACT = 0.002
#: Saving without resizing blurs by half of this at most (see `Tiles.blur`), even as a coarse WebP.
_SOFTENED = 0.11
#: A screen's main picture fills this much of it or of its source; the second if it is mostly plain, as interfaces are.
_MAIN_PICTURE = 0.2, 0.33


def measure(pair: Comparison) -> Evidence:
    """Everything that `decide` needs, or as much as rules the pair out."""
    framing, tone, tiles, overlay, study = pair.framing, pair.tone, pair.tiles, pair.overlay, pair.study
    if pair.misfit > COPY_MISFIT or framing.sticks_out:
        return Evidence(aligned=True, misfit=pair.misfit, sticks_out=framing.sticks_out)
    matching, hidden = (int(np.count_nonzero(each)) for each in (study.matching, study.differing))
    base, other, changes = overlay.base.picture, overlay.other.picture, pair.changes
    # Resampling leaves errors at fine, sharp detail, which the study smooths away and a mark survives.
    is_marked = hidden or not framing.edits or overlay.warp == overlay.warp.rounded()
    same_settings = framing.same_size and not framing.larger and base.quality == other.quality
    # One camera's files are all one size, so what passes for a crop among them could be a closer shot.
    may_be_zoomed = framing.same_size and pair.misfit > _ZOOM_MISFIT and "crop" in framing.edits
    # Fine print aliases in the study, so a pair that matches everywhere in the close look is not asked for parallax.
    may_have_moved = pair.misfit > _EXACT and (framing.edits or changes or not pair.close)
    seen = Evidence(
        aligned=True,
        misfit=pair.misfit,
        parallax=study.parallax if may_have_moved else 0.0,
        matching_tiles=matching,
        hidden_share=hidden / max(matching + hidden, 1),
        common_seam=pair.cuts.common,
        common_pane=common_pane(study) if hidden > 3 and (pair.cuts.solid or not pair.cut) else 0.0,
        freehand=framing.freehand,
        nudged=framing.nudged,
        covered=bool(pair.covered),
        among_others=sum(framing.among_others),
        incidental=_is_incidental(pair),
        blurred=abs(study.blur) > _SOFTENED,
        noisy=bool(pair.noisy),
        resized=bool(framing.larger),
        frame_edits=framing.edits,
        tone_edits=tone.edits,
        refocused=bool(pair.softer and not pair.noisy) or (pair.close and abs(tiles.blur) > REFOCUSED),
        changed_share=float(changes.share) if changes else 0.0,
        change=changes.edit if changes and is_marked else "watermark" * (pair.degraded and bool(pair.cut)),
        overlaid=bool(pair.cut or (changes and changes.overlaid)),
        colour_patch=tone.has_patch
        or (not (pair.edits or changes or pair.degraded) and has_colour_patch(overlay)),
        own_noise=pair.close
        and has_fresh_noise(tiles, overlay.step, same_settings=same_settings, tone_changed=bool(tone.edits)),
        own_detail=pair.close and may_be_zoomed and has_other_detail(tiles, overlay.step),
        taken_apart=taken_apart(base, other),
        squared_error=float(tiles.error.mean()),
        pixels=base.width * base.height,
        tiles=len(tiles),
        rewritten=bool(changes and pair.close and is_rewritten(tiles, changes.tiles, paper=pair.paper)),
    )
    if seen.own_noise or seen.rewritten:
        return seen
    if pair.degraded:
        drawing = find_drawing(study.tiles, study.differing if hidden else None)
        return replace(seen, template=pair.paper and _is_template(pair, drawing))
    if not (changes or pair.edits or seen.colour_patch):
        return _with_subtle_differences(seen, pair)
    if not (pair.paper or pair.sparse):
        return seen
    drawing = find_drawing(tiles, changes.tiles if changes else None)
    rewritten = bool(changes and drawing.strokes[changes.tiles].mean() > REWRITTEN)
    template = bool(changes or seen.among_others) and _is_template(pair, drawing)
    return replace(
        seen,
        graphic=drawing.is_graphic,
        overlaid=bool(pair.cut and not tone.edits) if drawing.is_graphic else seen.overlaid,
        template=template,
        rewritten=rewritten,
        simple=_is_simple(pair, drawing),
    )


def _is_incidental(pair: Comparison) -> bool:
    """Whether they share a small part of two screens, such as a row of avatars. It needs no seam in the second."""
    if not any(pair.framing.among_others):
        return False
    sides = pair.overlay, pair.overlay.reversed()
    largest = max(each.share * each.base.place.determinant for each in sides)
    return largest < _MAIN_PICTURE[pair.paper] and all(map(_is_on_screen, sides))


def _is_on_screen(overlay: Overlay) -> bool:
    """Whether the base is a screen around the overlap. A large photo can leave it little ground, but it has print."""
    image = overlay.base
    around = image.surroundings or surroundings(image, overlay.box, plain=False)
    return around == "screenshot" or (has_paper(image) and has_print(image.plane(0)))


def _is_template(pair: Comparison, drawing: Drawing) -> bool:
    """Whether what they share is an interface, a banner or a frame, rather than a picture."""
    is_part = bool(pair.overlay.base.surroundings or pair.overlay.other.surroundings)
    if drawing.is_graphic and is_part:
        return True
    if drawing.is_mostly_drawn:
        # A thing on a plain ground is mostly outlines too, and lettering on one copy of it is no second photo.
        lettered = pair.cut and not pair.cuts.solid and pair.changes and pair.changes.overlaid
        return (drawing.hides_photos and not lettered) or pair.has_print
    return drawing.hides_photos and not pair.cut and pair.has_print  # a screen with one photo in common


def _with_subtle_differences(seen: Evidence, pair: Comparison) -> Evidence:
    """The last checks of a pair that would otherwise be `same`."""
    softened = not seen.resized and abs(pair.tiles.blur) > _SOFTENED
    if seen.refocused or softened or pair.generations.differ_in_sharpness():
        return replace(seen, sharpness_differs=True)
    worst = float(np.maximum(pair.tiles.over, pair.tiles.under).max())
    text = compare_small_print(pair.overlay, worst) if pair.paper else SmallPrint()
    return replace(seen, rewritten=text.rewritten, illegible=text.illegible)


def _is_simple(pair: Comparison, drawing: Drawing) -> bool:
    """Whether there is too little in the picture to prove that one was edited from the other."""
    if not drawing.is_graphic:
        return pair.sparse and not drawing.is_textured
    base, other = pair.overlay.base.picture, pair.overlay.other.picture
    icon = all(pair.tone.gray) and (base.alpha or other.alpha or base.width == base.height)
    return icon or bool(np.count_nonzero(drawing.strokes) < _MIN_STROKES * pair.zoom)

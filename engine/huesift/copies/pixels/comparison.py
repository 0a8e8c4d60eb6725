"""Two aligned images compared tile by tile: first small, then near full size if the answer needs it.

The small comparison, at one to two times `STUDY_SIDE`, is called the *study*, and the large one the *close look*.
"""

import math
from dataclasses import dataclass

from huesift.copies.pixels.aligning import STUDY_SIDE, refine
from huesift.copies.pixels.changes import LocalChanges, find_changes, misfit
from huesift.copies.pixels.deciding import COPY_MISFIT
from huesift.copies.pixels.framing import Framing, frame
from huesift.copies.pixels.generations import Generations
from huesift.copies.pixels.graphics import has_paper, is_sparse
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.tiles import Tiles, compare
from huesift.copies.pixels.tone import Tone, compare_tone
from huesift.lazy import lazy

#: More blur than this between two pictures (see `Tiles.blur`) is an edit, not a side effect of resizing.
REFOCUSED = 0.33
#: Fine print aliases when reduced, so up to this misfit it still gets the close look.
_FINE_PRINT_MISFIT = 0.2
#: If the larger file was decoded to under this share of the base's pixels a side, the base is halved too.
_MIN_DENSITY = 0.72
#: Resampling leaves errors as large as saving with this quantiser step does.
_RESAMPLING_STEP = 10
#: Text shows JPEG ringing, so its quantiser step is multiplied by the first. The second caps the result, so that
#: a changed digit is not taken for noise.
_RINGING, _PRINT_STEP = 2, 22
#: The framing of a pair that the study rules out.
_UNMEASURED = Framing((), (frozenset(), frozenset()), moved=False, larger=0, same_size=False)


@dataclass(frozen=True)
class Comparison:
    """The figures of a pair, at the finest level that it needed."""

    overlay: Overlay
    framing: Framing
    tone: Tone
    tiles: Tiles
    misfit: float
    paper: bool  #: much of it is a few plain tones, so it may be a graphic
    sparse: bool  #: at the size of the study, little of it has texture
    close: bool = False  #: whether this is the close look
    zoom: float = 1.0  #: tiles here for each tile of the study, along one side

    @property
    def edits(self) -> tuple[str, ...]:
        """Those that affect the whole picture."""
        return self.framing.edits + self.tone.edits

    @lazy
    def changes(self) -> LocalChanges | None:
        overlay, step = self.overlay, self.overlay.step
        if self.paper:
            step = min(_RINGING * step, _PRINT_STEP)
        if self.framing.edits or not self.framing.same_size:
            step = max(step, _RESAMPLING_STEP)
        posterised = (overlay.base.is_gif or overlay.other.is_gif) and not self.paper
        return find_changes(
            self.tiles, step, tone_changed=bool(self.tone.edits) or posterised, close=self.close
        )

    @lazy
    def generations(self) -> Generations:
        return Generations(self.overlay, self.tiles)


def compare_aligned(overlay: Overlay) -> Comparison:
    """The study, or the close look if the pair may be `same`, two shots, or a graphic."""
    study = _study(overlay)
    if study.paper:
        return _close_look(study)
    if study.misfit > COPY_MISFIT or study.framing.moved:
        return study
    may_be_two_shots = study.framing.same_size and not {"mirror", "rotate"} & set(study.edits)
    return _close_look(study) if may_be_two_shots or study.sparse or not study.edits else study


def _study(overlay: Overlay) -> Comparison:
    tone, level = compare_tone(overlay), overlay.level(STUDY_SIDE)
    tiles = compare(overlay, level, tone.gain)
    if abs(tiles.blur) > REFOCUSED and level < overlay.level(STUDY_SIDE // 3):  # one is much the softer
        tiles = compare(overlay, level + 1, tone.gain)
    unexplained = misfit(tiles, tone.gain, overlay.step) if tiles else 1.0
    paper = unexplained < _FINE_PRINT_MISFIT and (has_paper(overlay.base) or has_paper(overlay.other))
    framing = frame(overlay) if unexplained <= COPY_MISFIT or paper else _UNMEASURED
    return Comparison(overlay, framing, tone, tiles, unexplained, paper, is_sparse(tiles))


def _close_look(study: Comparison) -> Comparison:
    rough, tone = study.overlay, study.tone
    overlay = Overlay(rough.base.closer(), rough.other.closer(), rough.warp)
    level = int(min(overlay.densities) < _MIN_DENSITY and overlay.other.reduction > overlay.base.reduction)
    if not (study.framing.same_size and overlay.warp == overlay.warp.rounded()):
        overlay = refine(overlay, range(min(overlay.level(STUDY_SIDE) - 1, 2), level - 1, -1)) or overlay
    if overlay.warp != rough.warp and (tone.edits or tone.has_patch):
        tone = compare_tone(overlay)
    tiles = compare(overlay, min(level, overlay.base.top), tone.gain if tone.edits else None)
    if not tiles:
        return study
    unexplained = study.misfit if study.misfit < COPY_MISFIT else misfit(tiles, tone.gain, overlay.step)
    zoom = math.sqrt(len(tiles) / len(study.tiles))
    framing = study.framing if overlay.warp == rough.warp else frame(overlay)
    return Comparison(
        overlay, framing, tone, tiles, unexplained, study.paper, study.sparse, close=True, zoom=zoom
    )

"""Two aligned images compared tile by tile: first small, then near full size if the answer needs it.

The small comparison, at one to two times `STUDY_SIDE`, is called the *study*, and the large one the *close look*.
"""

import math
from dataclasses import dataclass, replace

from huesift.copies.pixels.aligning import STUDY_SIDE, refine
from huesift.copies.pixels.changes import LocalChanges, find_changes
from huesift.copies.pixels.deciding import COPY_MISFIT
from huesift.copies.pixels.framing import Framing, frame
from huesift.copies.pixels.generations import Generations
from huesift.copies.pixels.graphics import has_paper, is_sparse
from huesift.copies.pixels.legibility import has_print
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.seams import Cuts, find_cuts
from huesift.copies.pixels.study import Study, misfit, noisier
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
#: With this much blur between them in a reduced study, the two have no fine detail in common.
_DEGRADED = 0.15
#: What differs was put on the image whose seam around it is plainer by this log ratio.
_PLAINER = 0.25


@dataclass(frozen=True)
class Comparison:
    """The figures of a pair, at the finest level that it needed."""

    study: Study
    overlay: Overlay
    framing: Framing
    tone: Tone
    tiles: Tiles
    misfit: float
    paper: bool  #: much of it is a few plain tones, so it may be a graphic
    sparse: bool  #: at the size of the study, little of it has texture
    noisy: int = 0  #: which had noise added: 1 the base, -1 the other, 0 neither
    softer: int = 0  #: likewise, which is so much the softer that every edge differs
    close: bool = False  #: whether this is the close look
    zoom: float = 1.0  #: tiles here for each tile of the study, along one side

    @property
    def degraded(self) -> bool:
        """Whether the two have too little fine detail in common for anything but the study."""
        return bool(self.noisy or self.softer)

    @property
    def edits(self) -> tuple[str, ...]:
        """Those that affect the whole picture."""
        return self.framing.edits + self.tone.edits

    @lazy
    def changes(self) -> LocalChanges | None:
        if self.degraded:
            return None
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
    def cuts(self) -> Cuts:
        return find_cuts(self.study) if self.study.differing.any() else Cuts()

    @property
    def cut(self) -> int:
        """Which alone has a seam around what differs: 1 the base, -1 the other, 0 neither or both."""
        lead = self.cuts.base - self.cuts.other
        return _sign(lead) * (abs(lead) > _PLAINER)

    @property
    def covered(self) -> int:
        """Which has a sticker or another picture on it: 1 the base, -1 the other, 0 neither."""
        is_bar = self.changes and self.changes.edit in ("border", "caption")
        return 0 if is_bar else self.cut * self.cuts.solid

    @lazy
    def has_print(self) -> bool:
        """Whether they share lines of print, as pages and screens do."""
        return self.paper and _shows_print(self.overlay)

    @lazy
    def generations(self) -> Generations:
        return Generations(self.overlay, self.tiles)


def compare_aligned(study: Study) -> Comparison | None:
    """The study, or the close look if the pair may be `same`, two shots, or a graphic. None if it is no copy."""
    overlay, opposite = study.overlay, study.overlay.reversed()
    if study.misfit > _FINE_PRINT_MISFIT:
        return None
    paper = has_paper(overlay.base, overlay.box) or has_paper(overlay.other, opposite.box)
    if study.misfit > COPY_MISFIT and not paper:
        return None
    softer = study.softer or (_sign(study.blur) if study.level and abs(study.blur) > _DEGRADED else 0)
    degraded = bool(study.noisy or softer) and not (paper and _shows_print(overlay))
    framing, tone, tiles = frame(overlay), compare_tone(overlay), study.tiles
    pair = Comparison(study, overlay, framing, tone, tiles, study.misfit, paper, is_sparse(tiles))
    if degraded:
        return replace(pair, noisy=study.noisy, softer=softer)
    if framing.sticks_out:
        return pair
    may_be_two_shots = framing.same_size and not {"mirror", "rotate"} & set(pair.edits)
    return _close_look(pair) if paper or may_be_two_shots or pair.sparse or not pair.edits else pair


def _sign(value: float) -> int:
    return 1 if value > 0 else -1


def _shows_print(overlay: Overlay) -> bool:
    return any(has_print(each.base.within(each.box)) for each in (overlay.reversed(), overlay))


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
    noisy, softer = noisier(overlay, tiles), _sign(tiles.blur) * (abs(tiles.blur) > REFOCUSED)
    if (noisy or softer) and not study.has_print:
        return replace(study, noisy=noisy, softer=softer)
    unexplained = study.misfit if study.misfit < COPY_MISFIT else misfit(tiles, tone.gain, overlay.step)
    zoom = math.sqrt(len(tiles) / len(study.tiles))
    framing = study.framing if overlay.warp == rough.warp else frame(overlay)
    return replace(
        study,
        overlay=overlay,
        framing=framing,
        tone=tone,
        tiles=tiles,
        misfit=unexplained,
        close=True,
        zoom=zoom,
    )

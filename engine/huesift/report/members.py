"""What the page is told about one image, beyond its line in the groups file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from huesift.copies.transform import IDENTITY, Polygon, Transform
from huesift.report.answers import Answers
from huesift.report.previews import UNREAD, Pair, Previews, Source
from huesift.results import Copy, Member

#: A polygon whose corners all lie this near the frame's (as shares of it) is the whole frame.
_FULL_FRAME = 0.015
#: With this many times the other's pixels over the part that both show, a file may hold more detail.
_FINER = 1.2
_SQUARE = ((0, 0), (1, 0), (1, 1), (0, 1))


def warp_of(copy: Copy) -> Transform | None:
    """The homography from the copy's frame to the keeper's, if the two show one picture."""
    if not copy.outline or tuple(copy.outline) == _SQUARE:
        return IDENTITY if copy.outline or copy.kind in ("identical", "same") else None
    rows = [
        row
        for (x, y), (u, v) in zip(_SQUARE, copy.outline, strict=True)
        for row in ((x, y, 1, 0, 0, 0, -u * x, -u * y), (0, 0, 0, x, y, 1, -v * x, -v * y))
    ]
    warp = Transform(*np.linalg.lstsq(np.array(rows, float), np.ravel(copy.outline))[0].round(6).tolist())
    return warp if warp.determinant else None


def by_doubt(pairs: Sequence[tuple[Copy, Pair]]) -> list[Pair]:
    """The pairs whose differences a thumbnail is likeliest to hide come first."""
    ranked = sorted(pairs, key=lambda one: (one[1].warp is None, one[0].kind != "same", -one[0].score))
    return [pair for _, pair in ranked]


def shown(source: Source | None, previews: Previews) -> dict[str, Any]:
    """The numbers of an image's pictures in the page."""
    return dict(previews.shown[source.identity]) if source else {}


def placed(copy: Copy, pair: Pair | None, previews: Previews) -> dict[str, Any]:
    """How a copy lies on its keeper, and where the two differ."""
    warp = warp_of(copy)
    fields = {
        "warp": None if warp == IDENTITY else warp or "none",
        "region": _part(copy.region),
        "keeperRegion": _part(copy.keeper_region or (warp.shared() if warp and warp != IDENTITY else ())),
        "places": previews.places.get(pair.identity) if pair else None,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _part(polygon: Polygon) -> Polygon | None:
    whole = all(min(value, 1 - value) < _FULL_FRAME for corner in polygon for value in corner)
    return None if whole else polygon


def holdings(
    copy: Copy, keeper: Member, pair: Pair | None, previews: Previews, answers: Answers
) -> dict[str, Any]:
    """What the copy has that the keeper lacks, and the reverse, for when another file is made the keeper."""
    ours: list[str] = [*answers.held_by(copy), *answers.beside(copy, keeper)]
    theirs = answers.beside(keeper, copy)
    if copy.hash != keeper.hash:
        inside = previews.holds.get(pair and pair.identity, (UNREAD, UNREAD))
        warp = warp_of(copy)
        ratio = (
            copy.width * copy.height / (abs(warp.determinant) * keeper.width * keeper.height) if warp else 1
        )
        frames = pair.copy.frames - pair.keeper.frames if pair else 0
        ours += [*inside[0], *_in_picture(copy.other_content, ratio, frames)]
        theirs += [*inside[1], *_in_picture(copy.keeper_other_content, 1 / ratio, -frames)]
        # An edit is known to differ. In a copy that passes for the same, a mark or a retouch would go unnoticed.
        if copy.kind == "same" and any(
            one["changed"] for one in previews.places.get(pair and pair.identity, ())
        ):
            ours.append("a local change")
    if answers.is_redundant(copy, keeper):
        ours = []
    return {name: list(dict.fromkeys(held)) for name, held in (("holds", ours), ("lacks", theirs)) if held}


def _in_picture(other_content: bool, pixel_ratio: float, more_frames: int) -> list[str]:
    found = {
        "other content": other_content,
        "more pixels": pixel_ratio > _FINER,
        "more frames": more_frames > 0,
    }
    return [phrase for phrase, held in found.items() if held]

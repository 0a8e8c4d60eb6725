"""What one image shows beyond the frame of the other: more of the scene, padding, or something else altogether."""

import math
from typing import NamedTuple

import numpy as np

from huesift.copies.pixels.changes import quantile
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.panes import surroundings
from huesift.copies.pixels.pyramid import Plane, Pyramid, sample
from huesift.copies.pixels.seams import SIDES, Seam, are_seams, lines_along
from huesift.copies.transform import Transform

#: Frames coincide to within this many pixels (resizers differ by half of one) plus this share.
_TOLERANCE_PIXELS, _TOLERANCE_SHARE = 0.7, 0.002
#: A margin is padding when these shares of its outer part, and of all of it, are one gray; text may be the rest.
_PADDING, _PADDING_LEVELS = (0.7, 0.4), 8
#: A margin is no padding if something runs on into it along this share of the side.
_CROSSING = 0.03
#: Paint strays by less than the first many levels on the whole, and the second right beside the picture.
_PAINT = 0.7, 4
#: Editors fill corners with black or white, which later edits keep below the first level or above the second.
_FILL = 75, 245
#: Black fill stays under this many levels, and this share of the picture beside it.
_BLACK = 30, 0.55
#: Paint that begins where the picture ends counts as the first seam, and a margin that continues it as the second.
_CERTAIN, _NO_SEAM = Seam(strength=1.5, step=255, length=1), Seam(strength=0, step=255, length=1)
#: A margin continues the picture if the changes along the two correlate by this much.
_RUNS_ON = 0.5
#: A border ends in a step of at least this many levels, more if it is uneven itself.
_STEP = 4
#: Ink is this far from its padding, and a caption has at least this share of ink.
_INK_LEVELS, _MIN_INK = 60, 0.03
#: Rows and columns of the samples taken from a margin.
_MARGIN = (8, 48)
#: A margin is sampled to this many times the size of the picture at most.
_MAX_DEPTH = 2
#: The edits that put a picture among other content.
AMONG_OTHERS = frozenset({"screenshot", "pasted"})


def _tolerance(overlay: Overlay) -> tuple[float, float]:
    """The tolerance across and down, in shares of the base."""
    base, (across, down) = overlay.base, overlay.densities
    pixels = _TOLERANCE_PIXELS + (base.reduction > 1 or overlay.other.reduction > 1) * 0.4
    return (
        pixels / (base.width * min(across, 1)) + _TOLERANCE_SHARE,
        pixels / (base.height * min(down, 1)) + _TOLERANCE_SHARE,
    )


class _Margin(NamedTuple):
    """What an image shows beyond one side of the other's frame."""

    padding: str  #: "blank", "border" or "caption" if it is plain, and otherwise ""
    exact: bool = False  #: it is one gray from its first pixels on, as paint is and no scene
    gray: float = 128.0
    runs_on: bool = False  #: it plainly continues the picture


def _is_black_fill(plane: Plane, strip: Transform, inner: Plane) -> bool:
    """Whether the first pixels of a margin are black beside a picture that is not, under any noise, blur or stripes."""
    near = sample(plane, strip, _MARGIN, taps=2, rim=0.5)
    seen = np.isfinite(near[1] + inner)
    outside, inside = quantile(near[:, seen][np.isfinite(near[:, seen])], 0.6), quantile(inner[seen], 0.6)
    return bool(seen.sum() > len(seen) / 8) and outside < min(_BLACK[0], _BLACK[1] * inside)


def _margin(
    image: Pyramid, side: Transform, tolerance: float, depth: float, *, skewed: bool
) -> _Margin | None:
    (rows, columns), edge, plane = _MARGIN, image.grid(0).after(side), image.plane(0)
    start = min(1.5 * tolerance, depth / 2)
    strip = Transform(1 / columns, 0, 0.5 / columns, 0, (depth - start) / rows, start)
    values = sample(plane, edge.after(strip), _MARGIN, rim=0.5)
    inside = int(np.count_nonzero(values == values))
    if inside < columns / 2:
        return None
    inner = sample(plane, edge.after(strip._replace(f=-2 * tolerance)), (1, columns))[0]
    if skewed and _is_black_fill(plane, edge.after(strip._replace(e=tolerance / 2)), inner):
        return _Margin("border", exact=True, gray=0)
    outer = np.sort(values[values == values][-max(columns, inside // 4) :])
    gray = float(outer[len(outer) // 2])
    distance = abs(values - gray)
    plain = np.count_nonzero(abs(outer - gray) < _PADDING_LEVELS) / len(outer)
    crossing = (abs(inner - gray) > 2 * _PADDING_LEVELS) & (distance[0] > 2 * _PADDING_LEVELS)
    if (
        plain < _PADDING[0]
        or np.count_nonzero(distance < _PADDING_LEVELS) < _PADDING[1] * inside
        or np.count_nonzero(crossing) > _CROSSING * inside / rows
    ):
        before, after = inner[1:] - inner[:-1], values[0, 1:] - values[0, :-1]
        seen = np.isfinite(before + after)
        before, after = before[seen], after[seen]
        runs_on = before @ after > _RUNS_ON * math.sqrt((before @ before) * (after @ after))
        return _Margin("", runs_on=bool(runs_on) and len(before) > columns / 3)
    scatter, first = quantile(distance[distance < _PADDING_LEVELS], 0.5), distance[0][values[0] == values[0]]
    exact = scatter < _PAINT[0] and quantile(first, 0.8) < _PAINT[1]
    if np.count_nonzero(abs(inner - gray) < _STEP + 4 * scatter) > columns / 2:
        # It goes on as the picture ends. Sky or paper can be as even as paint, but seldom black or white.
        return _Margin("blank", exact and (gray < _PAINT[1] or gray > _FILL[1]), gray)
    inked = np.count_nonzero(distance > _INK_LEVELS) > _MIN_INK * inside
    return _Margin("caption" if inked else "border", exact, gray)


def margins(overlay: Overlay, opposite: Overlay, *, skewed: bool) -> tuple[frozenset[str], bool]:
    """What the base shows beyond the frame of the other, and whether it has fill there.

    `opposite` is the same pair, reversed.
    """
    image, tolerances = overlay.base, _tolerance(opposite)
    left, top, right, bottom = (overlay.warp if overlay.is_in_front else overlay.linear).bounds()
    sides = []
    for index, depth in enumerate((-left, -top, right - 1, bottom - 1)):
        if depth > (tolerance := tolerances[index % 2]):
            side = opposite.warp.after(SIDES[index])
            if margin := _margin(image, side, tolerance, min(depth, _MAX_DEPTH), skewed=skewed):
                sides.append((margin, side, tolerance, depth))
    found, seams, busy, filled = {image.surroundings} - {""}, [], False, False
    if not found and 2 * sum(margin.runs_on for margin, *_ in sides) >= max(len(sides), 1):
        return frozenset({"scene"}), False
    for margin, side, tolerance, depth in sides:
        is_cut = margin.exact
        if margin.padding != "blank":
            known = _CERTAIN if is_cut else _NO_SEAM if margin.runs_on else None
            seams.append(known or lines_along(image, side, -tolerance, tolerance).seam())
            is_cut = are_seams(seams[-1:])
        filled |= is_cut and not _FILL[0] < margin.gray < _FILL[1]
        if margin.padding == "blank" or (margin.padding and (is_cut or depth < 3 * tolerance)):
            found.add(margin.padding)
        else:
            busy = True
    if busy and not are_seams(seams, otherwise=filled or bool(image.surroundings)):
        return frozenset({"scene"} | found & AMONG_OTHERS), False
    if (seams or filled) and not image.surroundings:
        around = surroundings(image, overlay.box, plain=not busy)
        if busy and not around and len(seams) == 1 and not skewed:  # a thing's edge, on a plain ground
            return frozenset({"scene"}), False
        found.add(around or ("border" if busy else ""))
    return frozenset(found & AMONG_OTHERS or found - {""}), filled

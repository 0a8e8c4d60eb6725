"""How the two frames lie on each other, and what each shows beyond the other."""

import math
from dataclasses import dataclass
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
#: A smaller turn, in degrees, is an error of measurement.
_MIN_TILT = 0.4
#: A turn by fewer degrees than this levels a horizon.
_MAX_STRAIGHTENED = 9.5
#: A smaller skew, in degrees, is an error of measurement too.
_MIN_SKEW = 1.0
#: Proportions that differ by less than this share were only rounded to whole pixels.
_MIN_STRETCH = 0.015
#: Scales within this share of each other are one scale.
_SAME_SCALE = 0.02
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
_SEAM = 4
#: Ink is this far from its padding, and a caption has at least this share of ink.
_INK_LEVELS, _MIN_INK = 60, 0.03
#: Rows and columns of the samples taken from a margin.
_MARGIN = (8, 48)
#: A margin is sampled to this many times the size of the picture at most.
_MAX_DEPTH = 2
#: The edits that put a picture among other content.
_AMONG_OTHERS = frozenset({"screenshot", "pasted"})


@dataclass(frozen=True, slots=True)
class Framing:
    """Paired fields have the base first."""

    edits: tuple[str, ...]
    #: What each shows beyond the other's frame: "scene", "blank", "border", "caption", "screenshot" or "pasted".
    beyond: tuple[frozenset[str], frozenset[str]]
    larger: int  #: which has more pixels on the same ground: 1 the base, -1 the other, 0 neither
    same_size: bool  #: the files have as many pixels, as two shots from one camera do
    freehand: bool  #: the frames differ, and no paint or seam shows the one in the other
    angle: float  #: degrees by which the other is turned anticlockwise, after any mirror

    @property
    def sticks_out(self) -> bool:
        """Whether each shows some of the scene that the other lacks."""
        return "scene" in self.beyond[0] & self.beyond[1]

    @property
    def among_others(self) -> tuple[bool, bool]:
        return bool(self.beyond[0] & _AMONG_OTHERS), bool(self.beyond[1] & _AMONG_OTHERS)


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
        return _Margin(
            "", runs_on=bool(before @ after > _RUNS_ON * math.sqrt((before @ before) * (after @ after)))
        )
    scatter, first = quantile(distance[distance < _PADDING_LEVELS], 0.5), distance[0][values[0] == values[0]]
    exact = scatter < _PAINT[0] and quantile(first, 0.8) < _PAINT[1]
    if np.count_nonzero(abs(inner - gray) < _SEAM + 4 * scatter) > columns / 2:
        return _Margin(
            "blank", exact and (gray < _PAINT[1] or gray > _FILL[1]), gray
        )  # it goes on as the picture ends: sky, or paper
    inked = np.count_nonzero(distance > _INK_LEVELS) > _MIN_INK * inside
    return _Margin("caption" if inked else "border", exact, gray)


def _margins(overlay: Overlay, opposite: Overlay, *, skewed: bool) -> tuple[frozenset[str], bool]:
    """What the base shows beyond the frame of the other, and whether it has fill there.

    `opposite` is the same pair, reversed.
    """
    image, tolerances = overlay.base, _tolerance(opposite)
    left, top, right, bottom = (overlay.warp if overlay.is_in_front else overlay.linear).bounds()
    found, seams, busy, filled = {image.surroundings} - {""}, [], False, False
    for index, depth in enumerate((-left, -top, right - 1, bottom - 1)):
        tolerance, side = tolerances[index % 2], opposite.warp.after(SIDES[index])
        if depth <= tolerance or not (
            margin := _margin(image, side, tolerance, min(depth, _MAX_DEPTH), skewed=skewed)
        ):
            continue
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
        return frozenset({"scene"} | found & _AMONG_OTHERS), False
    if (seams or filled) and not image.surroundings:
        around = surroundings(image, overlay.box, plain=not busy)
        if (
            busy and not around and len(seams) == 1 and not skewed
        ):  # the edge of a thing on a plain background
            return frozenset({"scene"}), False
        found.add(around or ("border" if busy else ""))
    return frozenset(found & _AMONG_OTHERS or found - {""}), filled


def frame(overlay: Overlay) -> Framing:
    """Name the geometric edits."""
    base, other, warp = overlay.base.picture, overlay.other.picture, overlay.linear
    mirrored = warp.determinant < 0
    a, d = (
        term / base.width * (-1 if mirrored else 1) for term in (warp.a * other.width, warp.d * other.height)
    )
    b, e = warp.b * other.width / base.height, warp.e * other.height / base.height
    pixel = 1 / min(
        overlay.base.width, overlay.base.height, overlay.other.width, overlay.other.height
    )  # as an angle
    # A stretch before or after a turn leaves the axes of one of the two frames at right angles.
    skew, stretch, angle = min(
        (
            abs(a * b + d * e) / (math.hypot(a, d) * math.hypot(b, e)),
            math.hypot(a, d) / math.hypot(b, e),
            math.atan2(-d, a),
        ),
        (
            abs(a * d + b * e) / (math.hypot(a, b) * math.hypot(d, e)),
            math.hypot(a, b) / math.hypot(d, e),
            math.atan2(b, a),
        ),
    )
    skewed = skew > math.radians(_MIN_SKEW) + pixel or not overlay.warp.is_affine
    angle = math.degrees(math.atan2(b - d, a + e) if skewed else angle)
    quarters = round(angle / 90)
    tilt = abs(angle - 90 * quarters)
    tilted = tilt > (
        _MAX_STRAIGHTENED + math.degrees(skew) if skewed else _MIN_TILT + math.degrees(pixel) / 4
    )
    opposite = overlay.reversed()
    (ours, filled_base), (theirs, filled_other) = (
        _margins(overlay, opposite, skewed=skewed),
        _margins(opposite, overlay, skewed=skewed),
    )
    margins = ours | theirs
    # A scene can have straight edges around what another shot shows, and one camera's files are all one size.
    same_size = base.width * base.height == other.width * other.height
    composed = bool(margins & _AMONG_OTHERS) and not (
        same_size or overlay.base.surroundings or overlay.other.surroundings
    )
    freehand = (skewed or bool(margins & {"scene", "pasted"})) and not (
        filled_base or filled_other or composed
    )
    slanted = tilted or skewed  # the corners are filled in
    found = {
        "mirror": mirrored,
        "rotate": quarters % (2 if mirrored else 4) != 0 or (tilted and tilt > _MAX_STRAIGHTENED),
        "straighten": tilted and tilt <= _MAX_STRAIGHTENED,
        "perspective": skewed,
        "crop": ("scene" in margins and not skewed) or (margins == {"blank"} and not slanted),
        "border": "border" in margins and not slanted,
        "caption": "caption" in margins and not slanted,
        "screenshot": "screenshot" in margins,
        "pasted": "pasted" in margins,
        "stretch": not skewed and abs(stretch - 1) > _MIN_STRETCH + 1.5 * pixel,
    }
    scale = math.sqrt(abs(a * e - b * d))
    larger = (scale < 1 - _SAME_SCALE) - (scale > 1 + _SAME_SCALE)
    angle = round(angle, 1) if tilted else 90.0 * (quarters if quarters > -2 else 2)
    return Framing(
        tuple(name for name in found if found[name]), (ours, theirs), larger, same_size, freehand, angle
    )

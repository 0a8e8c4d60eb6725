"""How the two frames lie on each other, and what each shows beyond the other."""

import math
from dataclasses import dataclass

import numpy as np

from huesift.copies.pixels.changes import quantile
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.pyramid import Pyramid, sample
from huesift.copies.transform import Transform

#: Frames coincide to within this many pixels (resizers differ by half of one) plus this share.
_TOLERANCE_PIXELS, _TOLERANCE_SHARE = 0.7, 0.002
#: A smaller turn, in degrees, is an error of measurement.
_MIN_TILT = 0.4
#: No editor skews a picture by this many degrees; a camera that moves does.
_MAX_SKEW = 1.0
#: Proportions that differ by less than this share were only rounded to whole pixels.
_MIN_STRETCH = 0.015
#: Scales within this share of each other are one scale.
_SAME_SCALE = 0.02
#: A margin is padding when these shares of its outer part, and of all of it, are one gray; text may be the rest.
_PADDING, _PADDING_LEVELS = (0.7, 0.4), 8
#: A border ends in a step of at least this many levels, more if it is uneven itself.
_SEAM = 4
#: Ink is this far from its padding, and a caption has at least this share of ink.
_INK_LEVELS, _MIN_INK = 60, 0.03
#: Rows and columns of the samples taken from a margin.
_MARGIN = (8, 48)
#: For each side of a frame, the map from (along it, outwards from it) to shares of that frame.
_SIDES = (
    Transform(0, -1, 0, 1, 0, 0),
    Transform(1, 0, 0, 0, -1, 0),
    Transform(0, 1, 1, 1, 0, 0),
    Transform(1, 0, 0, 0, 1, 1),
)


@dataclass(frozen=True, slots=True)
class Framing:
    """Paired fields have the base first."""

    edits: tuple[str, ...]
    #: What each shows beyond the other's frame: "scene", "blank", "border" or "caption".
    beyond: tuple[frozenset[str], frozenset[str]]
    moved: bool  #: the camera must have moved: neither lies inside the other, or one is skewed
    larger: int  #: which has more pixels on the same ground: 1 the base, -1 the other, 0 neither
    same_size: bool  #: the files have as many pixels, as two shots from one camera do


def _tolerance(image: Pyramid, other: Pyramid, warp: Transform) -> tuple[float, float]:
    """The tolerance across and down, in shares of `image`, which `warp` takes to `other`."""
    pixels = _TOLERANCE_PIXELS + (image.reduction > 1 or other.reduction > 1) * 0.4
    across, down = Overlay(image, other, warp).densities
    return pixels / (image.width * min(across, 1)) + _TOLERANCE_SHARE, pixels / (
        image.height * min(down, 1)
    ) + _TOLERANCE_SHARE


def _margins(image: Pyramid, other: Pyramid, warp: Transform) -> frozenset[str]:
    """What `image` shows beyond the frame of `other`; `warp` takes the first to the second."""
    back = warp.inverse()
    left, top, right, bottom = warp.bounds()
    tolerances, found = _tolerance(other, image, back), set[str]()
    rows, columns = _MARGIN
    for index, depth in enumerate((-left, -top, right - 1, bottom - 1)):
        tolerance = tolerances[index % 2]
        if depth <= tolerance:
            continue
        edge, plane = image.grid(0).after(back).after(_SIDES[index]), image.plane(0)
        start = min(tolerance, depth / 2)
        strip = Transform(1 / columns, 0, 0.5 / columns, 0, (depth - start) / rows, start)
        values = sample(plane, edge.after(strip), _MARGIN, rim=0.5)
        inside = int(np.count_nonzero(values == values))
        if inside < columns / 2:
            continue
        outer = np.sort(values[values == values][-max(columns, inside // 4) :])
        gray = outer[len(outer) // 2]
        distance = abs(values - gray)
        plain = np.count_nonzero(abs(outer - gray) < _PADDING_LEVELS) / len(outer)
        if plain < _PADDING[0] or np.count_nonzero(distance < _PADDING_LEVELS) < _PADDING[1] * inside:
            found.add("scene")
            continue
        inner = sample(plane, edge.after(strip._replace(f=-2 * tolerance)), (1, columns))
        if (
            np.count_nonzero(
                abs(inner - gray) < _SEAM + 4 * quantile(distance[distance < _PADDING_LEVELS], 0.5)
            )
            > columns / 2
        ):
            found.add("blank")  # it goes on as the picture ends: sky, or paper
        else:
            found.add("caption" if np.count_nonzero(distance > _INK_LEVELS) > _MIN_INK * inside else "border")
    return frozenset({"scene"} if "scene" in found else found)


def frame(overlay: Overlay) -> Framing:
    """Name the geometric edits."""
    base, other, warp = overlay.base.picture, overlay.other.picture, overlay.warp.tangent()
    a, d = warp.a * other.width / base.width, warp.d * other.height / base.width
    b, e = warp.b * other.width / base.height, warp.e * other.height / base.height
    across, down = math.hypot(a, d), math.hypot(b, e)
    mirrored = warp.determinant < 0
    angle = math.degrees(math.atan2(d, a))
    quarters = round(angle / 90)
    pixel_angle = 1 / min(overlay.base.width, overlay.base.height)  # the angle that one pixel spans
    tilted = abs(angle - 90 * quarters) > _MIN_TILT + math.degrees(pixel_angle) / 4
    beyond = (
        _margins(overlay.base, overlay.other, overlay.warp),
        _margins(overlay.other, overlay.base, overlay.warp.inverse()),
    )
    margins = beyond[0] | beyond[1]
    padding = set() if tilted else margins & {"border", "caption"}
    found = {
        "mirror": mirrored,
        "rotate": quarters % (2 if mirrored else 4) != 0,
        "straighten": tilted,
        "crop": "scene" in margins or ("blank" in margins and not padding and not tilted),
        "border": "border" in padding,
        "caption": "caption" in padding,
        "stretch": abs(across / down - 1) > _MIN_STRETCH + 1.5 * pixel_angle,
    }
    skew = abs(a * b + d * e) / (across * down)
    skewed = skew > math.radians(_MAX_SKEW) + pixel_angle or max(overlay.warp.gap(warp)) > pixel_angle
    moved = skewed or "scene" in beyond[0] & beyond[1]
    scale = math.sqrt(across * down)
    larger = (scale < 1 - _SAME_SCALE) - (scale > 1 + _SAME_SCALE)
    same_size = base.width * base.height == other.width * other.height
    return Framing(tuple(name for name in found if found[name]), beyond, moved, larger, same_size)

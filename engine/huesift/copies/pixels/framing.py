"""How the two frames lie on each other, and the names of the edits that put them so."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from huesift.copies.pixels.margins import AMONG_OTHERS, margins
from huesift.copies.pixels.overlay import Overlay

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
#: Two shots of one pose share more than this of each frame.
_POSED = 0.75
#: Under this skew, in degrees, and this change of depth across the frame, no margin proves that a warp is an edit.
_SLIGHT = 1.5, 0.05


@dataclass(frozen=True, slots=True)
class Framing:
    """Paired fields have the base first."""

    edits: tuple[str, ...]
    #: What each shows beyond the other's frame: "scene", "blank", "border", "caption", "screenshot" or "pasted".
    beyond: tuple[frozenset[str], frozenset[str]]
    larger: int  #: which has more pixels on the same ground: 1 the base, -1 the other, 0 neither
    same_size: bool  #: the files have as many pixels, as two shots from one camera do
    freehand: bool  #: the frames differ as those of two shots could: no fill or other content marks an edit
    nudged: bool  #: the frames nearly coincide, and nothing proves that an editor moved them
    angle: float  #: degrees by which the other is turned anticlockwise, after any mirror

    @property
    def sticks_out(self) -> bool:
        """Whether each shows some of the scene that the other lacks."""
        return "scene" in self.beyond[0] & self.beyond[1]

    @property
    def among_others(self) -> tuple[bool, bool]:
        return bool(self.beyond[0] & AMONG_OTHERS), bool(self.beyond[1] & AMONG_OTHERS)


class _Shape(NamedTuple):
    """What a warp does to a small square of pixels, once any mirror is taken out."""

    skew: float  #: in radians
    stretch: float  #: the ratio of the sides
    angle: float  #: in radians, anticlockwise
    mean_angle: float  #: that of the nearest plain turn, which a skewed square has instead
    scale: float


def _shape(overlay: Overlay) -> _Shape:
    base, other, warp = overlay.base.picture, overlay.other.picture, overlay.linear
    width = math.copysign(base.width, warp.determinant)
    a, d = warp.a * other.width / width, warp.d * other.height / width
    b, e = warp.b * other.width / base.height, warp.e * other.height / base.height
    # A stretch before or after a turn leaves the axes of one of the two frames at right angles.
    axes = (complex(a, -d), complex(e, b)), (complex(a, b), complex(e, -d))
    skew, stretch, angle = min(
        (
            abs((across / down).imag) * abs(down / across),
            abs(across / down),
            math.atan2(across.imag, across.real),
        )
        for across, down in axes
    )
    return _Shape(skew, stretch, angle, math.atan2(b - d, a + e), math.sqrt(abs(a * e - b * d)))


def frame(overlay: Overlay) -> Framing:
    """Name the geometric edits."""
    base, other, shape, opposite = overlay.base, overlay.other, _shape(overlay), overlay.reversed()
    pixel = 1 / min(base.width, base.height, other.width, other.height)  # the angle that one spans
    mirrored = overlay.linear.determinant < 0
    skewed = shape.skew > math.radians(_MIN_SKEW) + pixel or not overlay.warp.is_affine
    angle = math.degrees(shape.mean_angle if skewed else shape.angle)
    quarters = round(angle / 90)
    tilt = abs(angle - 90 * quarters)
    least = _MAX_STRAIGHTENED + math.degrees(shape.skew) if skewed else _MIN_TILT + math.degrees(pixel) / 4
    tilted = tilt > least
    ours, we_have_fill = margins(overlay, opposite, skewed=skewed)
    theirs, they_have_fill = margins(opposite, overlay, skewed=skewed)
    beyond, slanted = ours | theirs, tilted or skewed  # a slanted picture's border only fills its corners
    found = {
        "mirror": mirrored,
        "rotate": quarters % (2 if mirrored else 4) != 0 or (tilted and tilt > _MAX_STRAIGHTENED),
        "straighten": tilted and tilt <= _MAX_STRAIGHTENED,
        "perspective": skewed,
        "crop": ("scene" in beyond and not skewed) or (beyond == {"blank"} and not slanted),
        "border": "border" in beyond and not slanted,
        "caption": "caption" in beyond and not slanted,
        "screenshot": "screenshot" in beyond,
        "pasted": "pasted" in beyond,
        "stretch": not skewed and abs(shape.stretch - 1) > _MIN_STRETCH + 1.5 * pixel,
    }
    same_size = base.picture.width * base.picture.height == other.picture.width * other.picture.height
    # A scene can have straight edges where another shot ends, and some box of it nearly always has. So other content
    # is no proof of an edit around a pane, nor in files of one size, as one camera's are.
    composed = bool(beyond & AMONG_OTHERS) and not (same_size or base.surroundings or other.surroundings)
    reframed = skewed or bool(beyond & {"scene", "pasted"})
    # On a plain ground, a second shot has a blank margin just where an edit has its fill.
    unmarked = beyond <= {"blank", "scene"} and (slanted or "blank" in beyond)
    depth = abs(overlay.warp.g) + abs(overlay.warp.h)
    slight = skewed and shape.skew < math.radians(_SLIGHT[0]) and depth < _SLIGHT[1]
    posed = not found["rotate"] and min(overlay.share, opposite.share) > _POSED
    return Framing(
        edits=tuple(name for name in found if found[name]),
        beyond=(ours, theirs),
        larger=(shape.scale < 1 - _SAME_SCALE) - (shape.scale > 1 + _SAME_SCALE),
        same_size=same_size,
        freehand=reframed and not (we_have_fill or they_have_fill or composed),
        nudged=posed and (unmarked or slight),
        angle=round(angle, 1) if tilted else 90.0 * (quarters if quarters > -2 else 2),
    )

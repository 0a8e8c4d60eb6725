"""Seams: where a picture is cut off and something else begins.

A scene goes on smoothly across any line. A picture that was put on a screen, in a collage or under a sticker does not,
and the seam is in the file that was put together, never in its source.
"""

import math
from typing import NamedTuple

import numpy as np

from huesift.copies.pixels.pyramid import Plane, Pyramid, sample
from huesift.copies.pixels.study import Study
from huesift.copies.transform import Transform

#: For each side of the unit square, the map from (along it, outwards from it) to the square's coordinates.
SIDES = (
    Transform(0, -1, 0, 1, 0, 0),
    Transform(1, 0, 0, 0, -1, 0),
    Transform(0, 1, 1, 1, 0, 0),
    Transform(1, 0, 0, 0, 1, 1),
)
#: Lines are seams if the steps across them exceed those beside them by a log ratio of the first, plus the second
#: over the root of their number: a scene has one straight edge more often than four.
_SEAM, _CHANCE = 0.35, 0.5
#: No side counts for more than this, so that one edge cannot speak for all.
_CLEAR = 1.5
#: A line is looked at in this many stretches, each the mean of this many samples, which averages texture away.
_STRETCHES, _SAMPLES = 32, 4
#: Steps of the first many levels are noise, and a plain ground has steps of less than the second.
_NOISE, _GROUND = 2.0, 0.7
#: A line is looked at where it is one to two times this many pixels long.
_LINE_PIXELS = 160
#: The steps beside a line are taken from this many to that many pixels off it.
_NEAR, _FAR = 3, 6
#: The edge of a difference has the first many equal pixels before it, and the second many unequal ones after.
_BEFORE, _AFTER = 6, 3
#: With fewer pixels of such an edge, nothing is known of its cause.
_MIN_EDGE = 12


class Seam(NamedTuple):
    """What was found along one line."""

    strength: float  #: the log ratio of the steps across it to those beside it
    step: float  #: the usual step across it, in levels
    length: float  #: the share of it that lies in the image


class Lines(NamedTuple):
    """Parallel lines a pixel apart, with the figures of a `Seam` for each."""

    places: Plane
    strengths: Plane
    steps: Plane
    length: float

    def seam(self, at: int | None = None) -> Seam:
        """One of them, by default the strongest."""
        at = int(self.strengths.argmax()) if at is None else at
        return Seam(float(self.strengths[at]), float(self.steps[at]), self.length)


def lines_along(image: Pyramid, side: Transform, first: float, last: float) -> Lines:
    """The lines from `first` to `last` outwards of a side. `side` takes (along, outwards) to shares of the image."""
    a, b, _, d, e, *_ = image.grid(0).after(side).tangent(0.5, 0)
    level = min(max(int(math.hypot(a, d) / _LINE_PIXELS).bit_length() - 1, 0), image.top)
    pixel, columns = (1 << level) / math.hypot(b, e), _STRETCHES * _SAMPLES
    reach = int((last - first) / 2 / pixel) + 1
    places = (first + last) / 2 + pixel * np.arange(-reach, reach + 1, dtype=np.float32)
    strip = Transform(0.9 / columns, 0, 0.05, 0, pixel, float(places[0]) - (_FAR + 1) * pixel)
    shape = len(places) + 2 * _FAR + 2, columns
    values = sample(image.plane(level), image.grid(level).after(side).after(strip), shape, rim=_FAR)
    values = values.reshape(-1, _STRETCHES, _SAMPLES).sum(2) / _SAMPLES
    steps = np.log(abs(values[2:] - values[:-2]) + _NOISE)
    steps = steps[:, np.isfinite(steps[[0, min(2 * _FAR + reach, len(steps) - 1)]]).all(0)]
    if not steps.size:
        return Lines(places, 0 * places, 0 * places, 0.0)
    profile = np.nan_to_num(steps.mean(1), nan=math.log(_NOISE))
    beside = np.convolve(profile, np.full(_FAR - _NEAR + 1, 1 / (_FAR - _NEAR + 1), np.float32), "valid")
    inside, across, outside = beside[: len(places)], profile[_FAR:-_FAR], beside[-len(places) :]
    # Texture that ends on a plain ground makes a seam even where its own steps are as large.
    is_ground = (outside < math.log(_NOISE + _GROUND)) & (inside > outside) & (steps.shape[1] == _STRETCHES)
    usual = np.where(is_ground, (inside + outside) / 2, inside)
    return Lines(places, across - usual, np.exp(across) - _NOISE, steps.shape[1] / _STRETCHES)


def are_seams(sides: list[Seam], *, otherwise: bool = False) -> bool:
    """Whether the sides of a picture are seams on the whole.

    A side that is as plain as what lies beyond it has no say, and if all are, the answer is `otherwise`.
    """
    telling = [side for side in sides if side.step > _NOISE]
    if not (length := sum(side.length for side in telling)):
        return otherwise
    return sum(
        min(max(side.strength, 0), _CLEAR) * side.length for side in telling
    ) > _SEAM * length + _CHANCE * math.sqrt(length)


def _across_edges(gaps: Plane, limit: float, grays: Plane) -> Plane:
    """Three grays of each image at each place where, going down, the gap between them rises above the limit.

    They lie well before the edge, just before it and just after.
    """
    equal, unequal = gaps < limit, gaps >= limit  # neither holds outside the overlap
    count = max(len(gaps) - _BEFORE - _AFTER, 0)
    edges = np.ones((count, gaps.shape[1]), np.bool_)
    for at in range(1, _BEFORE + _AFTER + 1):
        edges &= (equal if at <= _BEFORE else unequal)[at : at + count]
    ys, xs = edges.nonzero()
    return grays[:, ys + np.array([[1], [_BEFORE - 1], [_BEFORE + _AFTER]]), xs]


def cuts(seen: Study) -> tuple[float, float]:
    """How plainly the base, and the other, has a seam around the places where they differ.

    Each is the mean log ratio of the steps across the edge of those places to the steps just outside it.
    """
    both = np.stack([seen.planes[0], seen.toned(seen.planes[1])])
    gaps = abs(both[0] - both[1])
    found = [
        _across_edges(each[::way], seen.curve[1], grays[:, ::way])
        for each, grays in ((gaps, both), (gaps.T, both.swapaxes(1, 2)))
        for way in (1, -1)
    ]
    steps = np.log(abs(np.diff(np.concatenate(found, 2), axis=1)) + 2 * _NOISE)
    if steps.shape[2] < _MIN_EDGE:
        return 0.0, 0.0
    base, other = (steps[:, 1] - steps[:, 0]).mean(1).tolist()
    return base, other


def has_solid_patch(seen: Study) -> bool:
    """Whether the two differ all over some square of 8 pixels, as they do under a sticker and not under lettering."""
    unequal = abs(seen.planes[0] - seen.toned(seen.planes[1])) > seen.curve[1] / 2
    for _ in range(2):
        for shift in (1, 2, 4):
            unequal = unequal[shift:] & unequal[:-shift]
        unequal = unequal.T
    return bool(unequal.any())

"""Seams: where a picture is cut off and something else begins.

A scene goes on smoothly across any line. A picture that was put on a screen, in a collage or under a sticker does not,
and the seam is in the file that was put together, never in its source.
"""

import math
from typing import NamedTuple

import numpy as np

from huesift.copies.pixels.pyramid import Plane, Pyramid, sample
from huesift.copies.pixels.study import Study
from huesift.copies.pixels.tiles import Mask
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
#: A line that no step of this many levels crosses lies on a plain ground.
_PLAIN = 6
#: Detail that runs on across a line lowers its strength by this many times its correlation, less this for chance.
_RUNNING_ON = 1.5, 0.2
#: A line is looked at where it is one to two times this many pixels long.
_LINE_PIXELS = 160
#: The steps beside a line are taken from this many to that many pixels off it.
_NEAR, _FAR = 3, 6
#: The edge of a difference has the first many equal pixels before it, and the second many unequal ones after.
_BEFORE, _AFTER = 6, 3
#: With fewer pixels of such an edge, nothing is known of its cause.
_MIN_EDGE = 12
#: Under this misfit, such edges are looked for this many levels finer than the study.
_CLOSELY, _FINER = 0.003, 2
#: Pictures differ in the first share of some square of half a tile, and a sticker in the second of a whole one.
#: Lettering has more gaps.
_DENSE = 0.9, 0.97
#: In the study itself, edges of the scene pass for seams more often, so a common one counts the first much, and only
#: around the second share of the tiles.
_COARSELY, _FEW = 0.6, 0.05


class Seam(NamedTuple):
    """What was found along one line."""

    strength: float  #: the log ratio of the steps across it to those beside it
    step: float  #: the largest step across it, in levels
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
    values = values[:, np.isfinite(values[[0, -1 - reach]]).all(0)]
    if values.shape[1] < 2:
        return Lines(places, 0 * places, 0 * places, 0.0)
    steps = np.fmax(abs(values[2:] - values[:-2]), 0)  # none beyond the frame
    profile = np.log(steps + _NOISE).mean(1)
    beside = np.convolve(profile, np.full(_FAR - _NEAR + 1, 1 / (_FAR - _NEAR + 1), np.float32), "valid")
    inside, across, outside = beside[: len(places)], profile[_FAR:-_FAR], beside[-len(places) :]
    # Texture that ends on a plain ground makes a seam even where its own steps are as large.
    is_ground = (outside < math.log(_NOISE + _GROUND)) & (inside > outside) & (steps.shape[1] == _STRETCHES)
    strengths = across - np.where(is_ground, (inside + outside) / 2, inside)
    detail = values[:, 1:] - values[:, :-1]
    detail /= np.sqrt(np.vecdot(detail, detail) + _STRETCHES)[:, None]
    running_on = np.vecdot(detail[_FAR - 1 : -_FAR - 3], detail[_FAR + 3 : 1 - _FAR])
    strengths -= _RUNNING_ON[0] * np.fmax(running_on - _RUNNING_ON[1], 0)
    return Lines(places, strengths, steps[_FAR:-_FAR].max(1), steps.shape[1] / _STRETCHES)


def are_seams(sides: list[Seam], *, otherwise: bool = False) -> bool:
    """Whether the sides of a picture are seams on the whole.

    A side that is as plain as what lies beyond it has no say, and if all are, the answer is `otherwise`.
    """
    telling = [side for side in sides if side.step > _PLAIN]
    if not (length := sum(side.length for side in telling)):
        return otherwise
    return sum(
        min(max(side.strength, 0), _CLEAR) * side.length for side in telling
    ) > _SEAM * length + _CHANCE * math.sqrt(length)


def _across_edges(equal: Mask, unequal: Mask, grays: Plane) -> Plane:
    """Three grays of each image at each place where, going down, equal pixels give way to unequal ones.

    They lie well before the edge, just before it and just after.
    """
    count = max(len(equal) - _BEFORE - _AFTER, 0)
    edges = ~unequal[_BEFORE : _BEFORE + count]  # the edge may fall within this pixel
    for at in range(1, _BEFORE):
        edges &= equal[at : at + count]
    for at in range(_BEFORE + 1, _BEFORE + _AFTER + 1):
        edges &= unequal[at : at + count]
    ys, xs = np.divmod(np.flatnonzero(edges), edges.shape[1])
    return grays[:, ys + np.array([[1], [_BEFORE - 1], [_BEFORE + _AFTER]]), xs]


class Cuts(NamedTuple):
    """What surrounds the places where two images differ."""

    base: float = (
        0.0  #: the mean log ratio of its steps across the edge of those places to its steps just outside
    )
    other: float = 0.0
    solid: bool = False  #: they differ all over some square as large as a tile of the study
    common: float = 0.0  #: the weaker of the two ratios, if those places are more solid than lettering


def find_cuts(seen: Study) -> Cuts:
    """Seams are as sharp as a pixel, so a pair that matches closely is looked at with more of them."""
    finer = min(seen.level, _FINER) if seen.misfit < _CLOSELY and not (seen.noisy or seen.softer) else 0
    ours, theirs = seen.overlay.planes(seen.level - finer) if finer else seen.planes
    # Tiles are spread over the plane, so they lie within one tile of these places.
    ys, xs = np.divmod(seen.tiles.place[seen.differing], seen.tiles.shape[1])
    tile = 8 << finer
    around = tuple(slice(max(at.min() - 2, 0) * tile, (at.max() + 2) * tile) for at in (ys, xs))
    both = np.stack([ours[around], seen.toned(theirs[around])])
    gaps, limit = abs(both[0] - both[1]), seen.curve[1]
    equal, unequal = gaps < limit / (3 if finer else 1.5), gaps >= limit  # neither holds outside the overlap
    turned = np.ascontiguousarray(equal.T), np.ascontiguousarray(unequal.T), both.swapaxes(1, 2)
    found = [
        _across_edges(same[::way], other[::way], grays[:, ::way])
        for same, other, grays in ((equal, unequal, both), turned)
        for way in (1, -1)
    ]
    steps = np.log(abs(np.diff(np.concatenate(found, 2), axis=1)) + 2 * _NOISE)
    if steps.shape[2] < _MIN_EDGE:
        return Cuts()
    counts, densest, side = (gaps > limit / 2).astype(np.uint16), {}, 1
    while side < tile:  # count the unequal pixels in every square, doubling its side
        counts = counts[side:] + counts[:-side]
        counts, side = counts[:, side:] + counts[:, :-side], 2 * side
        densest[side] = int(counts.max(initial=0)) / side**2
    base, other = (steps[:, 1] - steps[:, 0]).mean(1).tolist()
    is_picture = densest[max(tile // 2, 8)] > _DENSE[0] and bool(finer or seen.differing.mean() > _FEW)
    return Cuts(
        base, other, densest[tile] > _DENSE[1], min(base, other) * (1 if finer else _COARSELY) * is_picture
    )

"""What the 8x8 DCT of two pictures of one size tells of their past."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.copies.pixels.pyramid import Plane, Pyramid, decode_within, luminance
from huesift.copies.proof.blocks import dct, split
from huesift.decode.jpeg import coded_luminance, luminance_steps
from huesift.decode.picture import Picture, Pixels

#: Pictures are decoded whole up to twice this side.
_WHOLE_SIDE = 4096
#: JPEG's blocks are sampled in a lattice of one to two times this many a side.
_BLOCKS = 16
#: How far rounding to 8-bit RGB moves a coefficient: as the scale of a logistic distribution, and at most.
_ROUNDING, _LEEWAY = 0.3, 1.0
#: The share of coefficients that clipped colours move by any amount.
_STRAYS = 0.02
#: Log odds: the most that one block may add, and the least that all must add up to.
_BLOCK_ODDS, _MIN_ODDS = 4, 10
#: The share of blocks that may be no rounding of the source's, for a mark's sake.
_MARKED = 0.4
#: Rounding moves a coefficient by a quarter of a step on average. Under the first share, it was rounded before.
_SETTLED, _ROUNDED = 0.2, 0.225
#: A file that uses under this share of the levels that another does has been rounded more.
_THINNED = 0.9
#: Fewer coefficients than this prove nothing.
_ENOUGH = 40
#: A coefficient above the first was kept and one below the second dropped; saving again brings none back.
_KEPT, _DROPPED = 2.5, 1.0
#: The AC coefficients that a sharpening radius of a pixel or two acts on.
_FINE = np.add.outer(np.arange(8), np.arange(8)).ravel()[1:] >= 3


def _lattice(pixels: Pixels, picture: Picture) -> Pixels:
    """Whole blocks from all over the picture, side by side. Reduced pixels are repeated."""
    rows, columns = (
        (8 * np.arange(0, size // 8, max(size // (8 * _BLOCKS), 1))[:, None] + np.arange(8)).ravel()
        for size in (picture.height, picture.width)
    )
    reduction = round(picture.width / pixels.shape[1])
    return np.asarray(
        pixels.take(rows // reduction, 0, mode="clip").take(columns // reduction, 1, mode="clip")
    )


def _transform(plane: NDArray[Any]) -> Plane:
    """The 63 AC coefficients of each block."""
    return np.asarray(dct(split(plane))[:, 1:], np.float32)


def _unclipped(*lattices: Pixels) -> NDArray[np.bool_]:
    """The blocks in which no channel of any picture is at an end of its range."""
    shown = np.dstack(lattices)
    return np.asarray(~split(((shown == 0) | (shown == 255)).any(2)).any(1))


def requantised(base: Pyramid, other: Pyramid) -> int:
    """Of two JPEGs of one size, the one whose coefficients, rounded to the other's steps, give the other's.

    Saving again moves each coefficient by at most half of the new step. Where the new step is the finer,
    that is so close a match as two unrelated roundings would seldom give. 0 if it is unclear.
    """
    ours, theirs = ((image.picture.width, image.picture.height) for image in (base, other))
    if not (base.jpeg and other.jpeg) or ours != theirs or min(ours) < 16:
        return 0
    steps = np.stack([luminance_steps(file).ravel()[1:] for file in (base.jpeg, other.jpeg)])[:, None]
    if not steps.all() or np.array_equal(*steps):
        return 0
    planes = [_lattice(coded_luminance(file), base.picture) for file in (base.jpeg, other.jpeg)]
    levels = (np.stack([_transform(plane) for plane in planes]) / steps).round()
    gap = abs(np.subtract(*levels * steps))
    edges = np.tanh((np.stack([steps, -steps]) / 2 - gap) / (2 * _ROUNDING))
    reached = (edges[0] - edges[1]) / 2  # the chance that each file's value is a rounding of the other's
    first = np.log(steps * reached[::-1] + _STRAYS * steps.min(0))
    # Where both hold the same multiple of their steps, or next to nothing, either could be the source.
    telling = (levels[0] != levels[1]) & (abs(levels * steps).max(0) > 1)
    odds = ((first[0] - first[1]) * telling).sum(1).clip(-_BLOCK_ODDS, _BLOCK_ODDS)
    sound = _unclipped(*(_lattice(image.picture.pixels, image.picture) for image in (base, other)))
    total = float(odds[sound].sum())
    if abs(total) <= _MIN_ODDS:
        return 0
    misfits = (gap > steps[int(total > 0)] / 2 + _LEEWAY).any(1)[sound & telling.any(1)]
    return 0 if misfits.mean() > _MARKED else 1 if total > 0 else -1


class Coefficients:
    """Those of the displayed luminance, whatever the files' formats. Pairs have the base first."""

    def __init__(self, base: Pyramid, other: Pyramid) -> None:
        pictures = (
            image.picture if image.reduction == 1 else decode_within(image.content, _WHOLE_SIDE)
            for image in (base, other)
        )
        lattices = [_lattice(picture.pixels, picture) for picture in pictures]
        self._values = np.stack([_transform(luminance(lattice)) for lattice in lattices])
        self._sound = _unclipped(*lattices)
        self._steps = [
            luminance_steps(image.jpeg).ravel()[1:] if image.jpeg else np.zeros(63, np.float32)
            for image in (base, other)
        ]

    def source(self) -> int:
        """The one that the other descends from: 1 the base, -1 the other, 0 if it is unclear."""
        return int(np.sign(self._is_source(0) - self._is_source(1)))

    def _is_source(self, side: int) -> int:
        """For a JPEG, -1 if it is a rounding of the other, and 1 if another format has settled on its steps."""
        values, steps = self._values[:, self._sound], self._steps[side]
        coded = abs(values[side]) > steps / 2 + _LEEWAY / 2
        if not steps.all() or np.count_nonzero(coded) < _ENOUGH:
            return 0
        gaps, widths = abs(values[0] - values[1])[coded], np.broadcast_to(steps, coded.shape)[coded]
        moved, strays = (gaps * widths).sum() / (widths * widths).sum(), np.mean(gaps > widths / 2 + _LEEWAY)
        if moved > _ROUNDED and strays < 1.5 * _STRAYS:
            return -1
        return int(moved < _SETTLED and not self._steps[1 - side].any())

    def fuller(self) -> int:
        """Of two JPEGs, the one that uses more levels: an earlier, coarser save leaves gaps among them."""
        steps = np.maximum(np.maximum(*self._steps), _KEPT)
        levels = (self._values[:, self._sound] / steps).round() * 64 + np.arange(63)
        ours, theirs = (len(np.unique(used)) for used in levels)
        return (theirs < _THINNED * ours) - (ours < _THINNED * theirs)

    def gain(self) -> float:
        """The log of how much stronger the base's fine detail is, in coefficients too large for saving to bias."""
        ours, theirs = self._values[:, self._sound][..., _FINE]
        noise = np.sqrt(np.square(ours - theirs).sum(0) / max(len(ours), 1))
        large = abs(ours + theirs) > 4 * np.maximum(np.maximum(*self._steps)[_FINE] + _KEPT, 2 * noise)
        if np.count_nonzero(large) < _ENOUGH:
            return 0.0
        tilt = float(np.median((ours - theirs)[large] / (ours + theirs)[large]))
        return 2 * math.atanh(min(max(tilt, -0.9), 0.9))

    def kept(self) -> tuple[int, int, int]:
        """How many only the base keeps, how many only the other, and how many the base keeps in all."""
        sizes = abs(self._values)
        ours, theirs = np.count_nonzero((sizes > _KEPT) & (sizes[::-1] < _DROPPED), axis=(1, 2)).tolist()
        return ours, theirs, int(np.count_nonzero(sizes[0] > _KEPT))

"""Which of several shots of one scene is the sharpest.

Each picture is split into octaves of detail (a Laplacian pyramid). Shake and defocus take energy from the fine
octaves and leave the coarse ones, and exposure scales all alike, so sharpness is the ratio of the two. Noise adds
fine energy too. It is subtracted, and shots are compared at the finest octave in which it is small in all of them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from huesift.copies.reading import Content

#: The side of the tiles whose energies are compared, and the share of them that is taken to show only noise.
_TILE, _CALM = 12, 0.25
#: Among this many tiles or more, none counts for more than this quantile, so that a stamp or a logo adds little.
_MANY_TILES, _BUSIEST = 100, 0.95
#: A tile with less energy is clipped or painted, and says nothing about the noise elsewhere.
_FLAT = 0.02
#: White noise loses four fifths of its energy with each octave, and a camera's at least this factor.
_NOISE_FALL = 2.5
#: An octave is used when the most detail in it is this many times the most noise.
_CLEAR = 3
#: The coarse octave is that of the picture reduced to two to this power a side: 45 pixels.
_COARSE = 5.5
_TINY = 1e-4


class Octaves(NamedTuple):
    """One picture's mean squared detail in each octave, the coarsest first."""

    scales: list[float]  #: the base 2 logarithm of the picture's side, at each level of its pyramid
    detail: list[float]  #: without the noise
    noise: list[float]


def measure_octaves(content: Content) -> Octaves:
    """Runs on a worker. A camera's picture is read at about half its size, where a shake of two pixels still shows."""
    from huesift.copies.pixels.pyramid import CLOSE_SIDE, Pyramid, smooth

    image, levels, noise = Pyramid(content, CLOSE_SIDE), [], math.inf
    for level in range(image.top + 1):
        plane = image.plane(level)
        energy = np.square(plane - smooth(plane))
        rows, columns = (side // _TILE for side in plane.shape)
        tiles = energy[: rows * _TILE, : columns * _TILE].reshape(rows, _TILE, columns, _TILE).mean((1, 3))
        shown = tiles[tiles > _FLAT]
        noise = min(float(np.quantile(shown, _CALM)) if len(shown) else 0, noise / _NOISE_FALL)
        mean = (
            np.minimum(tiles, np.quantile(tiles, _BUSIEST)).mean()
            if tiles.size >= _MANY_TILES
            else energy.mean()
        )
        levels.append((math.log2(plane.size) / 2, max(float(mean) - noise, 0), noise))
    return Octaves(*map(list, zip(*reversed(levels), strict=True)))


def sharpness(shots: Sequence[Octaves]) -> list[float]:
    """A logarithm for each shot, larger for a sharper one. The figures compare only within one call."""
    finest = min(shot.scales[-1] for shot in shots)
    coarse = min(_COARSE, finest - 1)
    scales = [*np.arange(finest, coarse + 0.9, -1), coarse]
    detail, noise = (
        np.array([np.interp(scales, shot.scales, np.log(np.add(shot[part], _TINY))) for shot in shots])
        for part in (1, 2)
    )
    clear = detail.max(axis=0) - noise.max(axis=0) >= math.log(_CLEAR)
    octave = min(np.flatnonzero(clear[:-1]), default=-2)
    return list((detail[:, octave] - detail[:, -1]).tolist())

"""The candidate policy: which images are compared with one, and when the search gives up.

Sweeps, `copies_of`, `add_if_new` and `compare` all take their numbers from here.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.describe.columns import EMBEDDING_SCALE


class Route(NamedTuple):
    """A stored column of vectors, whose nearest neighbours are an image's candidates."""

    column: str
    candidates: int  #: neighbours listed for each image, at the least effort
    probes: int  #: k-means cells searched
    norm: int = 127  #: the length of each vector
    turned: bool = False  #: whether a query is also tried mirrored and in quarter turns
    trimmed_only: bool = False  #: whether only pictures with a border take this route

    def takers(self, trimmed: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which pictures take this route, given which have a border."""
        return trimmed | (not self.trimmed_only)


#: The colours and tones. They survive any crop or turn, but rank the original less sharply than shape does.
PALETTE = Route("palette", candidates=8, probes=40)
#: The layout of light and dark. It survives recolouring and light crops.
SHAPE = Route("shape", candidates=5, probes=32, turned=True)
#: The embedding that `search` ranks by. It covers the whole frame, so it holds where trimming a border is unsteady.
EMBEDDING = Route("embedding", candidates=8, probes=24, norm=EMBEDDING_SCALE, trimmed_only=True)
ROUTES = (PALETTE, SHAPE, EMBEDDING)

#: An image may fail this many pixel checks before its less likely matches are dropped.
PIXEL_FAILURES = 3
#: Sweeps of fewer images than these can afford four times, and twice, the candidates.
_SMALL, _MEDIUM = 3000, 100_000
#: Past this many images a sweep searches a falling share of the cells, by this power of the count. Ten times the
#: images then take well under twenty times as long.
_LARGE, _FALLOFF = 1_000_000, 0.35


class Effort(NamedTuple):
    """How hard to look for each image's copies."""

    breadth: int  #: multiplies each route's candidates
    patience: int  #: an image stops aligning candidates once its failures lead its successes by this many
    probe_share: float = 1.0  #: multiplies each route's probes

    @classmethod
    def of_sweep(cls, images: int) -> "Effort":
        if images < _MEDIUM:
            return cls(breadth=4 if images < _SMALL else 2, patience=5)
        return cls(breadth=1, patience=3, probe_share=min(1, (_LARGE / images) ** _FALLOFF))


#: A sweep can find a pair from either of its images, and a lookup only from one. So at any size of index, a lookup
#: lists twice the candidates of a large sweep.
LOOKUP_EFFORT = Effort.of_sweep(_SMALL)


# The route over keypoints. Its numbers follow from how many keypoints the images that are searched have in all.

#: The images with the most votes that a query is matched with at a time, at the least effort.
VOTED = 4
#: In a sweep, a keypoint stops voting once it is an inlier of this many matches.
KEYPOINT_USES = 3
#: The most times that a sweep's query takes further candidates. Each of a collage's photos may need a wave.
WAVES = 12
#: Tables in a sweep's join. Each gives two near codes one more chance to meet.
TABLES = 8
#: Neighbours that a lookup lists for each keypoint. It takes the next number while half as many images match.
LISTED = (32, 256, 2048)


def key_bits(keypoints: int) -> int:
    """The bits in each table of a join. A bucket then holds a few dozen keypoints, however many there are."""
    return max(keypoints.bit_length() - 3, 8)


def code_radius(keypoints: int) -> float:
    """The distance in bits within which a typical code has a few neighbours by chance."""
    return min(25 - 0.75 * key_bits(keypoints), 15)


def code_radii(keypoints: int) -> NDArray[np.int64]:
    """The greatest distance of a vote in a bucket of 1, 2, 4... keypoints, which keeps chance votes equally rare.

    Among photos, chance neighbours double with each 1.2 bits of radius, and with each doubling of the bucket.
    """
    return (code_radius(keypoints) - 1.2 * (np.arange(12) - 4)).clip(2, 15).astype(np.int64)

"""Each descriptor that can rank images, and the Borda count that combines their rankings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from huesift.errors import InputError

_EVERY_ROW = np.empty(0, np.int64)


@dataclass(frozen=True, slots=True)
class Voter:
    """A stored column and a distance over it."""

    name: str
    column: str
    kernel: str  #: in `huesift_kernels.distances`
    farthest: float  #: no distance is larger

    def distances(
        self, query: NDArray[Any], stored: NDArray[Any], rows: NDArray[np.int64] | None = None
    ) -> NDArray[np.float32]:
        """From `query`, one value of the column, to each of `stored`, or to `stored[rows]`."""
        from huesift_kernels import distances

        flat = np.ascontiguousarray(query).reshape(-1)
        if flat.dtype != stored.dtype or flat.size != math.prod(stored.shape[1:]):
            raise InputError(f"the query's {self.column} was made with other classes; describe it again")
        out = np.empty(len(stored if rows is None else rows), np.float32)
        column = np.ascontiguousarray(stored).reshape(len(stored), flat.size)
        getattr(distances, self.kernel)(flat, column, _EVERY_ROW if rows is None else rows, out)
        return out

    def scores(self, distances: NDArray[np.float32]) -> NDArray[np.float32]:
        """Distances as scores, from 1 for equal descriptors down to 0."""
        return np.maximum(1 - distances / np.float32(self.farthest), 0)


VOTERS = {
    voter.name: voter
    for voter in (
        Voter("rgb", "rgb", "share_distances", math.sqrt(2)),
        Voter("hsv", "hsv", "share_distances", math.sqrt(2)),
        Voter("layout", "layout", "layout_distances", 361.0),
        Voter("hue", "hue", "hue_distances", 1.0),
        Voter("hsv-bhattacharyya", "hsv", "root_distances", 1.0),
        Voter("edges", "edges", "edge_distances", 1.0),
        Voter("dominant", "dominant", "dominant_distances", 255 * math.sqrt(3)),
    )
}
#: The three that `--method borda` combines, as in its paper (see docs/internals/papers.md).
PAPER_VOTERS = ("rgb", "hsv", "layout")
#: The learned ranking, the vote, and each of VOTERS.
Method = Literal["default", "borda", "rgb", "hsv", "layout", "hue", "hsv-bhattacharyya", "edges", "dominant"]
METHODS: tuple[Method, ...] = get_args(Method)


def sort_keys(distances: NDArray[np.float32]) -> NDArray[np.int64]:
    """`distance's bits << 32 | candidate`, nearest first, for distances that are not negative.

    Such floats sort as their bits do, and a plain sort is several times faster than a stable argsort.
    """
    keys = abs(distances).view(np.int32).astype(np.int64) << 32 | np.arange(len(distances))
    keys.sort()
    return keys


def borda(distances: ArrayLike | Sequence[NDArray[np.float32]]) -> NDArray[np.int64]:
    """Each candidate's points, from non-negative distances of shape (voters, candidates).

    A voter gives a candidate one point for each candidate that is strictly farther, so ties score alike.
    """
    from huesift_kernels.borda import add_points

    table = np.asarray(distances, np.float32)
    points = np.zeros(table.shape[1], np.int64)
    for ballot in table:
        add_points(sort_keys(ballot), points)
    return points

"""The distinct contents in a sweep, numbered in order of their hash.

These numbers, the *nodes*, break every tie. So no result depends on file order, workers or shards.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.copies.matches import Nodes
from huesift.copies.reading import IndexView
from huesift.describe.columns import NOT_DESCRIBED
from huesift.store import Snapshot


@dataclass(frozen=True)
class IndexRows(IndexView):
    """The rows of one index that take part in a sweep."""

    slots: NDArray[np.int64]


def gather(
    snapshots: Sequence[Snapshot], name: str, in_reference: NDArray[np.bool_], slots: NDArray[np.int64]
) -> NDArray[Any]:
    """A column, for rows of the swept index and perhaps of the reference."""
    if len(snapshots) == 1:
        return snapshots[0].take(name, slots)
    swept = snapshots[0].take(name, slots[~in_reference])
    column = np.empty((len(slots), *swept.shape[1:]), swept.dtype)
    column[~in_reference], column[in_reference] = swept, snapshots[1].take(name, slots[in_reference])
    return column


class Collection:
    """`indexes` holds the images to sweep, and then the reference, if there is one. A *file* is a row of either."""

    def __init__(self, indexes: Sequence[IndexRows]) -> None:
        self.indexes, self.has_reference = indexes, len(indexes) > 1
        self.snapshots = [index.snapshot for index in indexes]
        digests = np.concatenate([index.snapshot.take("digest", index.slots) for index in indexes])
        order = np.lexsort(digests.T[::-1])
        digests = digests[order]
        #: For each file, in order of its node: which index it is in, and its slot there.
        self.in_reference = order >= len(indexes[0].slots)
        self.slot = np.concatenate([index.slots for index in indexes])[order]
        firsts = np.flatnonzero(np.r_[True, (digests[1:] != digests[:-1]).any(axis=1)][: len(order)])
        #: The files of node n are `starts[n]` to `starts[n + 1]`.
        self.starts = np.r_[firsts, len(order)]
        self.digests = digests[firsts]
        self.is_reference = self.in_reference[self.starts[1:] - 1]
        #: The file whose row stands for each node: one that has keypoints, if any has.
        self.described = firsts
        #: The column `keypoint_count`. It is NOT_DESCRIBED throughout in a quick sweep.
        self.keypoint_counts = np.full(len(firsts), NOT_DESCRIBED, np.uint8)
        if len(order) and all(index.keypoints for index in indexes):
            counts = self.file_column("keypoint_count", np.arange(len(order)))
            choices = (counts == NOT_DESCRIBED) * len(order) + np.arange(len(order))
            self.described = np.minimum.reduceat(choices, firsts) % len(order)
            self.keypoint_counts = counts[self.described]
        #: Which nodes are pictures, and not files that could not be decoded.
        self.is_picture = self.columns("broken", np.arange(len(firsts))) == 0

    def __len__(self) -> int:
        return len(self.digests)

    def columns(self, name: str, nodes: Nodes) -> NDArray[Any]:
        """A column that depends only on the content."""
        return self.file_column(name, self.described[nodes])

    def file_column(self, name: str, files: NDArray[np.int64]) -> NDArray[Any]:
        return gather(self.snapshots, name, self.in_reference[files], self.slot[files])

    def files(self, nodes: Sequence[int]) -> Iterator[tuple[list[int], NDArray[np.int64]]]:
        """For each index, the node and the slot of each file that it has of these nodes."""
        owners = np.array(nodes, np.int64)
        counts = self.starts[owners + 1] - self.starts[owners]
        files = np.arange(counts.sum()) + np.repeat(self.starts[owners] - (counts.cumsum() - counts), counts)
        for number in range(len(self.indexes)):
            own = self.in_reference[files] == number
            yield np.repeat(owners, counts)[own].tolist(), self.slot[files[own]]

    def find(self, digests: NDArray[np.uint64]) -> Nodes:
        """The node of each digest, or -1."""
        if not len(self):
            return np.full(len(digests), -1)
        places = np.searchsorted(np.ascontiguousarray(self.digests[:, 0]), digests[:, 0])
        nodes = places.clip(max=len(self) - 1)
        return np.where((self.digests[nodes] == digests).all(axis=1), nodes, -1)

"""The rows of a snapshot that have a keypoint like one of a query's."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.describe.keypoints import MIRROR_MASK
from huesift.search.keypoint_rows import usable_keypoints
from huesift.store import Segment, Snapshot
from huesift_kernels.code_index import RADIUS, SIGNATURE_RADIUS, fill_index, probe_index

#: `MIRROR_MASK` as the kernels take it. To them codes are int64.
MIRROR = int(MIRROR_MASK.view(np.int64))
#: A query tries every bucket whose number differs from its own in at most this many bits.
_FLIPPED = 2
_NOTHING = (RADIUS + 1) << 33
_Index = tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]


class Neighbours(NamedTuple):
    """For each of a query's keypoints, a row of its neighbours, nearest first. Unfilled places are far away."""

    slots: NDArray[np.int64]
    distances: NDArray[np.int64]
    mirrored: NDArray[np.int64]


def index_arrays(
    codes: NDArray[np.uint64], counts: NDArray[np.uint8], order: NDArray[np.int64]
) -> dict[str, NDArray[np.uint32]]:
    """The index of the rows in `order`, as a shard stores it. `counts` are usable ones."""
    starts = np.zeros((8 << (len(order) - 1).bit_length()) + 1, np.uint32)
    entries = np.zeros(int(counts.sum()) + 16, np.uint32)
    fill_index(codes.view(np.int64), counts, order, MIRROR, starts, entries)
    return {"keypoint_starts": starts, "keypoint_entries": entries}


def keypoint_neighbours(
    snapshot: Snapshot, codes: NDArray[np.uint64], count: int, allowed: NDArray[np.bool_] | None = None
) -> Neighbours:
    """Up to `count` neighbours of each code, among the slots that are `allowed`."""
    found = [np.full((len(codes), count), _NOTHING)]
    queries = np.ascontiguousarray(codes).view(np.int64)
    lists = np.empty((SIGNATURE_RADIUS + 1, count), np.int64)
    for segment in snapshot.segments:
        hidden = segment.hidden
        if allowed is not None:
            barred = ~allowed[segment.start : segment.start + segment.count]
            if barred.all():
                continue
            hidden = barred.view(np.uint8) | hidden if len(hidden) else barred.view(np.uint8)
        if index := _index(segment):
            found.append(np.full((len(codes), count), _NOTHING))
            probe_index(queries, MIRROR, *index, hidden, lists, found[-1])
            found[-1] += segment.start << 1
    best = np.sort(np.concatenate(found, axis=1), axis=1)[:, :count]
    return Neighbours(best >> 1 & 0xFFFFFFFF, best >> 33, best & 1)


def _index(segment: Segment) -> _Index | None:
    """The arrays that a probe reads, or None if there are no keypoints. Small shards and the log store no index."""
    if "keypoints" not in segment.cache:
        index = None
        if (
            segment.has("keypoint_count")
            and (counts := usable_keypoints(segment.column("keypoint_count"))).any()
        ):
            codes = segment.column("keypoint_codes")
            starts, entries = segment.extra("keypoint_starts"), segment.extra("keypoint_entries")
            if starts is None or entries is None:
                starts, entries = index_arrays(codes, counts, np.arange(segment.count)).values()
            index = _flips(len(starts).bit_length() - 1), starts, entries, codes.view(np.int64), counts
        segment.cache["keypoints"] = index
    cached: _Index | None = segment.cache["keypoints"]
    return cached


@functools.cache
def _flips(bits: int) -> NDArray[np.int64]:
    """Every number of that many bits with at most `_FLIPPED` set, fewest first."""
    choices = (itertools.combinations(range(bits), size) for size in range(_FLIPPED + 1))
    return np.array([sum(1 << bit for bit in each) for each in itertools.chain(*choices)], np.int64)

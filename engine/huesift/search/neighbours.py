"""The rows of a snapshot whose vectors are nearest to a query's."""

import numpy as np
from numpy.typing import NDArray

from huesift.search.cells import Cells, Vectors, empty_best, unpack
from huesift.store import Segment, Snapshot


def neighbours(
    snapshot: Snapshot, column: str, queries: Vectors, count: int, *, probes: int | None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """(slots, dot products) of each query's best `count`, from `probes` cells a shard, or from all if None."""
    best = empty_best(len(queries), count)
    for segment in snapshot.segments:
        _cells(segment, column, probes is None).offer(
            queries,
            segment.column(column),
            best,
            probes=probes or 1,
            hidden=segment.hidden,
            offset=segment.start,
        )
    return unpack(best)


def _cells(segment: Segment, column: str, exhaustive: bool) -> Cells:
    key, turned = ("cells", column, exhaustive), column == "shape"
    if key not in segment.cache:
        stored = None if exhaustive else Cells.restore(segment.extra, column, turned=turned)
        segment.cache[key] = stored or Cells.single(segment.count, turned=turned)
    cells: Cells = segment.cache[key]
    return cells

"""The rows of a snapshot whose vectors are nearest to a query's, among all rows or those that a filter allows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.search.cells import NO_FLAGS, Cells, Vectors, empty_best, unpack
from huesift.store import Allowed, Segment, Snapshot
from huesift.store.filters import cached

#: A filter that keeps up to this many rows of a shard gets their vectors side by side, which is five times faster to
#: read than scattered rows. It takes at most 12 MB.
_MAX_GATHERED = 1 << 17
#: So few rows are all read, which costs no more than choosing cells.
_MAX_SCANNED = 1 << 14
#: A filtered search reads `share ** this` times as many rows as a plain one, where the filter keeps that share of them.
#: The nearest rows of a sparse set lie in more cells, but not in proportionally more.
_ROWS_BY_SHARE = 0.25


class _Subset(NamedTuple):
    """The rows of a segment that a filter allows."""

    cells: Cells
    vectors: Vectors
    rows: NDArray[np.int32] | None  #: the segment's row of each vector, if they were gathered


def neighbours(
    snapshot: Snapshot,
    column: str,
    queries: Vectors,
    count: int,
    *,
    probes: int | None,
    allowed: Allowed | None = None,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """(slots, dot products) of each query's best `count`, from `probes` cells a shard, or from all if None."""
    best, gathered = empty_best(len(queries), count), []
    for segment in snapshot.segments:
        cells = _cells(segment, column, probes is None)
        if allowed is None:
            vectors, hidden = segment.column(column), segment.hidden
            cells.offer(queries, vectors, best, probes=probes or 1, hidden=hidden, offset=segment.start)
            continue
        key = allowed.rule, column, probes is None, len(segment.removed)
        cache = {} if allowed.rule is None else segment.cache.setdefault(_Subset, {})
        subset = cached(cache, key, _subset, segment, column, cells, allowed)
        if kept := len(subset.cells.members):
            usual = (probes or 1) * segment.count / (len(cells.starts) - 1)
            wanted = int(usual * (kept / segment.count) ** _ROWS_BY_SHARE)
            for at in range(len(queries)):  # singly, as each probes as far as it needs to
                subset.cells.offer(
                    queries[at : at + 1], subset.vectors, best[at : at + 1], rows=wanted, offset=segment.start
                )
            gathered += [] if subset.rows is None else [(segment.start, subset.rows)]
    slots, dots = unpack(best)
    for start, rows in gathered:
        own = (slots >= start) & (slots < start + len(rows))
        slots[own] = start + rows[slots[own] - start]
    return slots, dots


def _cells(segment: Segment, column: str, exhaustive: bool) -> Cells:
    key, turned = ("cells", column, exhaustive), column == "shape"
    if key not in segment.cache:
        stored = None if exhaustive else Cells.restore(segment.extra, column, turned=turned)
        segment.cache[key] = stored or Cells.single(segment.count, turned=turned)
    cells: Cells = segment.cache[key]
    return cells


def _subset(segment: Segment, column: str, cells: Cells, allowed: Allowed) -> _Subset:
    mask = allowed.mask[segment.start : segment.start + segment.count]
    if np.count_nonzero(mask) <= _MAX_SCANNED or not len(cells.centres):
        rows = np.flatnonzero(mask).astype(np.int32)
        cells = Cells(cells.centres[:0], np.array([0, len(rows)]), rows, NO_FLAGS, cells.turned)
    else:
        cells = cells.restricted(mask)
    if len(cells.members) > _MAX_GATHERED:
        return _Subset(cells, segment.column(column), None)
    in_order = replace(cells, members=np.arange(len(cells.members), dtype=np.int32))
    return _Subset(in_order, segment.column(column).take(cells.members, axis=0), cells.members)

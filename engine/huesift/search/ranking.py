"""Ranked search: the learned embedding by default, or a Borda count of three descriptors, or one descriptor."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.describe.columns import EMBEDDING_SCALE
from huesift.describe.voters import METHODS, PAPER_VOTERS, VOTERS, borda
from huesift.errors import InputError
from huesift.results import Hit
from huesift.search.neighbours import neighbours
from huesift.store import Allowed, Snapshot
from huesift.workers.threads import spans, thread_map

#: Cells searched in each large shard: the fewest that keep 95% of the exhaustive top 10, with a margin.
_PROBES = 50
#: Searches for up to this many hits read the same cells, so that pages of them fit together. More hits read more.
_FIRST_PAGES = 100
#: Queries in one task: few, so that a modest batch still uses every core.
_QUERIES_AT_ONCE = 128
#: Rows in one task of an exhaustive scan.
_ROWS_AT_ONCE = 65536

Ranked = tuple[NDArray[np.int64], NDArray[np.floating[Any]]]


def checked_count(name: str, count: object, least: int = 1) -> int:
    """A caller's number of hits."""
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < least:
        raise InputError(f"{name} is {count!r}; give a whole number from {least}")
    return int(count)


def page(snapshot: Snapshot, allowed: Allowed | None, k: object, offset: object) -> slice:
    """The ranks, from 0, that a caller asks for and the rows can fill."""
    start = checked_count("offset", offset, 0)
    return slice(
        start, min(start + checked_count("k", k), len(snapshot) if allowed is None else allowed.count)
    )


def as_hits(
    snapshot: Snapshot,
    slots: NDArray[np.int64],
    scores: NDArray[Any],
    ranks: Iterable[Mapping[str, int]] = (),
) -> list[Hit]:
    keys, ids = snapshot.keys(slots), snapshot.take("id", slots).tolist()
    return list(map(Hit, keys, scores.tolist(), ids, ranks or iter(dict, None), snapshot.metadata(slots)))


def rank(
    snapshot: Snapshot,
    queries: NDArray[Any],
    wanted: slice,
    *,
    method: str,
    exact: bool,
    explain: bool,
    workers: int,
    allowed: Allowed | None = None,
) -> list[list[Hit]]:
    """One `page` of the best rows for each query row. Only the default method has a search that is not exhaustive."""
    if method not in METHODS:
        raise InputError(f"method is {method!r}; give one of {', '.join(METHODS)}")
    if wanted.start >= wanted.stop or not len(queries):
        return [[] for _ in queries]
    scans = explain or method != "default"  # every row, for one query at a time
    live = np.zeros(0, np.int64) if not scans else snapshot.slots() if allowed is None else allowed.slots
    parts = spans(len(queries), 1 if scans else _QUERIES_AT_ONCE)
    threads_per_query = workers if len(parts) == 1 else 1

    def run(part: slice) -> list[list[Hit]]:
        """From queries to hits, so that one thread's Python overlaps another's kernel."""
        some = queries[part]
        if method == "default":
            vectors = np.ascontiguousarray(some["embedding"])
            slots, scores = _by_embedding(snapshot, vectors, wanted.stop, exact, allowed)
        else:
            slots, scores = _by_voters(snapshot, live, some[0], wanted.stop, method, threads_per_query)
        slots, scores = slots[..., wanted].ravel(), scores[..., wanted].ravel()
        ranks = _ranks(snapshot, live, some[0], slots, threads_per_query) if explain else ()
        hits = as_hits(snapshot, slots, scores, ranks)
        return [hits[each] for each in spans(len(hits), wanted.stop - wanted.start)]

    return [hits for found in thread_map(run, parts, workers) for hits in found]


def _by_embedding(
    snapshot: Snapshot, queries: NDArray[np.int8], k: int, exact: bool, allowed: Allowed | None
) -> Ranked:
    """Equal scores come in the order of their ids."""
    search = functools.partial(neighbours, snapshot, "embedding", count=k, allowed=allowed)
    slots, dots = search(queries, probes=None if exact else _PROBES + max(k - _FIRST_PAGES, 0) // 4)
    if len(short := np.flatnonzero(slots[:, -1] < 0)):  # the cells held fewer than k live rows
        slots[short], dots[short] = search(queries[short], probes=None)
    if len(tied := np.flatnonzero((dots[:, 1:] == dots[:, :-1]).any(axis=1))):
        ids = snapshot.take("id", slots[tied]).reshape(len(tied), k)
        slots[tied] = np.take_along_axis(slots[tied], np.lexsort((ids, -dots[tied])), axis=1)
    return slots, dots / EMBEDDING_SCALE**2


def _distances(snapshot: Snapshot, name: str, query: Any, workers: int) -> NDArray[np.float32]:
    """From the query to every slot, live or not."""
    voter = VOTERS[name]
    columns = (segment.column(voter.column) for segment in snapshot.segments)
    parts = [column[part] for column in columns for part in spans(len(column), _ROWS_AT_ONCE)]
    workers = workers if snapshot.end > _ROWS_AT_ONCE else 1
    return np.concatenate(
        list(thread_map(lambda part: voter.distances(query[voter.column], part), parts, workers))
    )


def _by_voters(
    snapshot: Snapshot, live: NDArray[np.int64], query: Any, k: int, method: str, workers: int
) -> Ranked:
    costs: NDArray[Any]
    if method == "borda":
        costs = -borda([_distances(snapshot, name, query, workers)[live] for name in PAPER_VOTERS])
    else:
        costs = _distances(snapshot, method, query, workers)[live]
    near = np.flatnonzero(costs <= np.partition(costs, k - 1)[k - 1])
    best = near[np.lexsort((snapshot.take("id", live[near]), costs[near]))[:k]]
    if method != "borda":
        return live[best], VOTERS[method].scores(costs[best].astype(np.float32))
    most = len(PAPER_VOTERS) * (len(live) - 1)
    return live[best], -costs[best] / most if most else np.ones(1)


def _ranks(
    snapshot: Snapshot, live: NDArray[np.int64], query: Any, slots: NDArray[np.int64], workers: int
) -> list[Mapping[str, int]]:
    """For each slot, one more than the rows that each voter finds strictly nearer."""
    table = []
    for name in VOTERS:
        distances = _distances(snapshot, name, query, workers)
        table.append((np.sort(distances[live]).searchsorted(distances[slots]) + 1).tolist())
    return [dict(zip(VOTERS, ranks, strict=True)) for ranks in zip(*table, strict=True)]

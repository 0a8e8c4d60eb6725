"""Ranked search: the learned embedding by default, or a Borda count of three descriptors, or one descriptor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.describe.columns import EMBEDDING_SCALE
from huesift.describe.voters import METHODS, PAPER_VOTERS, VOTERS, borda
from huesift.errors import InputError
from huesift.results import Hit
from huesift.search.neighbours import neighbours
from huesift.store import Snapshot
from huesift.workers.threads import spans, thread_map

#: Cells searched in each large shard: the fewest that keep 95% of the exhaustive top 10, with a margin.
_PROBES = 48
#: Queries in one task: few, so that a modest batch still uses every core.
_QUERIES_AT_ONCE = 128
#: Rows in one task of an exhaustive scan.
_ROWS_AT_ONCE = 65536

Ranked = tuple[NDArray[np.int64], NDArray[np.floating[Any]]]


def checked_k(k: object) -> int:
    """A caller's number of neighbours."""
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"k is {k!r}; give a whole number from 1")
    return int(k)


def rank(
    snapshot: Snapshot,
    queries: NDArray[Any],
    k: int,
    *,
    method: str,
    exact: bool,
    explain: bool,
    workers: int,
) -> list[list[Hit]]:
    """The best k rows for each query row. Only the default method has a search that is not exhaustive."""
    if method not in METHODS:
        raise InputError(f"method is {method!r}; give one of {', '.join(METHODS)}")
    k = min(checked_k(k), len(snapshot))
    if not k or not len(queries):
        return [[] for _ in queries]
    scans = explain or method != "default"  # every row, for one query at a time
    live = snapshot.slots() if scans else np.zeros(0, np.int64)
    parts = spans(len(queries), 1 if scans else _QUERIES_AT_ONCE)
    threads_per_query = workers if len(parts) == 1 else 1

    def run(part: slice) -> list[list[Hit]]:
        """From queries to hits, so that one thread's Python overlaps another's kernel."""
        some = queries[part]
        if method == "default":
            slots, scores = _by_embedding(snapshot, np.ascontiguousarray(some["embedding"]), k, exact)
        else:
            slots, scores = _by_voters(snapshot, live, some[0], k, method, threads_per_query)
        slots = slots.ravel()
        fields: list[Any] = [
            snapshot.keys(slots),
            scores.ravel().tolist(),
            snapshot.take("id", slots).tolist(),
        ]
        fields.append(
            _ranks(snapshot, live, some[0], slots, threads_per_query) if explain else iter(dict, None)
        )
        fields.append(snapshot.metadata(slots))
        hits = list(map(Hit, *fields))
        return [sorted(hits[each], key=lambda hit: (-hit.score, hit.id)) for each in spans(len(hits), k)]

    return [hits for found in thread_map(run, parts, workers) for hits in found]


def _by_embedding(snapshot: Snapshot, queries: NDArray[np.int8], k: int, exact: bool) -> Ranked:
    slots, dots = neighbours(snapshot, "embedding", queries, k, probes=None if exact else _PROBES + k // 4)
    if len(short := np.flatnonzero(slots[:, -1] < 0)):  # the cells held fewer than k live rows
        slots[short], dots[short] = neighbours(snapshot, "embedding", queries[short], k, probes=None)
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

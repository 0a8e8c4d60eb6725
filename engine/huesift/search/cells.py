"""Nearest int8 vectors: exhaustively, or within the k-means cells closest to each query.

Everything is integer arithmetic with ties broken by row, so results depend only on the vectors and their order.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.workers.threads import spans, thread_map
from huesift_kernels.nearest import EMPTY, LAST, nearest
from huesift_kernels.turns import UNTURN_ORDER, UNTURN_SIGNS

Vectors = NDArray[np.int8]
#: One heap of packed results for each query; see `unpack`.
Best = NDArray[np.int64]

NO_FLAGS = np.zeros(0, np.uint8)
#: Rows sampled for each centre, and rounds of k-means. More of either barely moves recall.
_SAMPLE, _ROUNDS = 32, 5
#: Rows in one task: enough to pay for transposing the centres, few enough to stay in cache.
_ASSIGNED_AT_ONCE = 2048


def empty_best(queries: int, count: int) -> Best:
    """Heaps for the best `count` rows of each query."""
    return np.full((queries, count), EMPTY, np.int64)


def unpack(best: Best) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """(rows, dot products), best first. Unfilled entries have row -1."""
    ranked = np.sort(best, axis=1)[:, ::-1]
    return np.where(ranked == EMPTY, -1, LAST - (ranked & LAST)), ranked >> 32


@dataclass(frozen=True)
class Cells:
    """Rows grouped by their nearest centre.

    With `turned`, vectors are shapes: each centre is stored in all 8 turns, and each row is compared in the
    one that fits its centre best.
    """

    centres: Vectors  #: empty when one cell holds every row
    starts: NDArray[np.int64]
    members: NDArray[np.int32]
    turns: NDArray[np.uint8]
    turned: bool
    #: `(cell << 32) + dot with its centre` for each member, ascending. Only `widest` needs it.
    places: NDArray[np.int64] | None = None

    @staticmethod
    @functools.lru_cache(maxsize=32)
    def single(rows: int, *, turned: bool = False) -> "Cells":
        """One cell, for an exhaustive search."""
        return Cells(
            np.zeros((0, 0), np.int8), np.array([0, rows]), np.arange(rows, dtype=np.int32), NO_FLAGS, turned
        )

    @staticmethod
    def build(
        vectors: Vectors, count: int, *, turned: bool, workers: int, rows: NDArray[np.int64] | None = None
    ) -> "Cells":
        """Cluster the vectors, or those `rows` of them, around `count` centres."""
        rows = np.arange(len(vectors)) if rows is None else rows
        if count < 2:
            return replace(Cells.single(len(rows), turned=turned), members=rows.astype(np.int32))
        centres = _centres(vectors[_evenly_spaced(rows, count * _SAMPLE)], count, turned, workers)
        cell, turn, fit = _assign(vectors, rows, centres, turned, workers)
        places = (cell << 32) + fit
        order = np.argsort(places, kind="stable")
        starts = np.r_[0, np.bincount(cell, minlength=count).cumsum()]
        turns = turn[order].astype(np.uint8) if turned else NO_FLAGS
        return Cells(centres, starts, rows[order].astype(np.int32), turns, turned, places[order])

    def arrays(self, prefix: str, *, places: bool = False) -> dict[str, NDArray[Any]]:
        """What `restore` needs."""
        names = ["centres", "starts", "members", *["turns"] * self.turned]
        names += ["places"] * (places and self.places is not None)
        return {f"{prefix}_{name}": getattr(self, name) for name in names}

    @staticmethod
    def restore(array: Callable[[str], Any], prefix: str, *, turned: bool) -> "Cells | None":
        """The cells whose `arrays` can be looked up, if there are any."""
        centres, starts, members, places = (
            array(f"{prefix}_{n}") for n in ("centres", "starts", "members", "places")
        )
        turns = array(f"{prefix}_turns") if turned else NO_FLAGS
        return None if centres is None else Cells(centres, starts, members, turns, turned, places)

    def restricted(self, allowed: NDArray[np.bool_]) -> "Cells":
        """The cells with only the rows that are allowed, less those that this leaves empty."""
        kept = np.flatnonzero(allowed.take(self.members))
        starts = kept.searchsorted(self.starts)
        filled = np.diff(starts) > 0
        centres = self.centres[filled.repeat(8 if self.turned else 1)]
        turns = self.turns[kept] if self.turned else NO_FLAGS
        return Cells(centres, np.r_[starts[:-1][filled], len(kept)], self.members[kept], turns, self.turned)

    def offer(
        self,
        queries: Vectors,
        vectors: Vectors,
        best: Best,
        *,
        probes: int = 1,
        rows: int = 0,
        widest: int | None = None,
        hidden: NDArray[np.uint8] = NO_FLAGS,
        offset: int = 0,
    ) -> None:
        """Push the best rows of each query's `probes` nearest cells on its heap in `best`, as `offset + row`.

        With `rows`, as many cells are probed as hold about that many rows for each query.
        Of a cell with more than `widest` rows, a query is compared with those about as near the centre as itself.
        """
        probes = max(probes, rows * (len(self.starts) - 1) // max(len(self.members), 1))
        plan = self._probe(queries, probes, widest) if len(self.centres) else self._everything(len(queries))
        while (
            rows and probes < len(self.centres) and 2 * (plan[:, 1] - plan[:, 0]).sum() < rows * len(queries)
        ):
            plan = self._probe(queries, probes := 2 * probes, widest)  # the nearest cells are thinly filled
        longest = min(len(plan), len(queries) * (8 if self.turned else 1))
        scratch = np.empty(longest * (vectors.shape[1] + 16), np.int32)
        nearest(queries, plan, vectors, self.members, self.turns, hidden, offset, scratch, best)

    def _everything(self, queries: int) -> NDArray[np.int64]:
        plan = np.zeros((queries * (8 if self.turned else 1), 4), np.int64)
        plan[:, 1] = len(self.members)
        plan[:, 2], plan[:, 3] = np.divmod(np.arange(len(plan)), 8 if self.turned else 1)
        return plan

    def _probe(self, queries: Vectors, probes: int, widest: int | None) -> NDArray[np.int64]:
        probes = min(probes, len(self.centres))
        cell, turn, fit = _nearest_centres(queries, self.centres, self.turned, probes)
        first, last = self.starts[cell], self.starts[cell + 1]
        if widest is not None and self.places is not None:
            wide = np.flatnonzero(last - first > widest)
            place = np.searchsorted(self.places, (cell[wide] << 32) + fit[wide]) - first[wide]
            step = widest // 4  # queries share a few ranges, so that each range is transposed once
            first[wide] += ((place - 3 * step // 2) // step).clip(0) * step
            last = np.minimum(last, first + widest)
        order = np.argsort(first)
        order = order[(last > first)[order]]
        return np.stack([first[order], last[order], order // probes, turn[order]], axis=1)


def _nearest_centres(
    vectors: Vectors, centres: Vectors, turned: bool, count: int
) -> tuple[NDArray[np.int64], ...]:
    """(cell, turn, dot) of `count` centres for each vector, flattened."""
    best = empty_best(len(vectors), count)
    Cells.single(len(centres)).offer(vectors, centres, best)
    packed = best.ravel()
    found, bits = LAST - (packed & LAST), 3 if turned else 0
    return found >> bits, found & (1 << bits) - 1, packed >> 32


def _assign(
    vectors: Vectors, rows: NDArray[np.int64], centres: Vectors, turned: bool, workers: int
) -> tuple[NDArray[np.int64], ...]:
    parts = spans(len(rows), _ASSIGNED_AT_ONCE)
    found = thread_map(lambda part: _nearest_centres(vectors[rows[part]], centres, turned, 1), parts, workers)
    return tuple(np.concatenate(column) for column in zip(*found, strict=True))


def _evenly_spaced(items: NDArray[Any], count: int) -> NDArray[Any]:
    """Up to `count` items at even steps."""
    count = min(count, len(items))
    return items[np.arange(count) * len(items) // count]


def _centres(sample: Vectors, count: int, turned: bool, workers: int) -> Vectors:
    """Spherical k-means."""
    sums = _evenly_spaced(sample, count).astype(np.int64)
    for done in range(_ROUNDS + 1):
        scaled = 127 * sums / np.sqrt((sums * sums).sum(axis=1, keepdims=True).clip(1))
        centres: Vectors = scaled.round().astype(np.int8)
        if turned:
            centres = np.ascontiguousarray(centres[:, UNTURN_ORDER] * UNTURN_SIGNS).reshape(-1, 64)
        if done == _ROUNDS:
            break
        cell, turn, _ = _assign(sample, np.arange(len(sample)), centres, turned, workers)
        upright = sample
        if turned:
            upright = np.empty_like(sample)
            np.put_along_axis(upright, UNTURN_ORDER[turn], sample * UNTURN_SIGNS[turn], axis=1)
        order = np.argsort(cell)
        used, firsts = np.unique(cell[order], return_index=True)
        sums[used] = np.add.reduceat(upright[order], firsts, dtype=np.int64)
    return centres

"""A sweep: identical files, then candidates, geometry, pixels and groups."""

import contextlib
import logging
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from huesift.copies.checking import Checker
from huesift.copies.clusters import Clusters, Rules, cluster
from huesift.copies.collection import Collection, Nodes, Side
from huesift.copies.crowds import KIN, LARGEST, resolve_crowds
from huesift.copies.dismissals import dismissed_pairs
from huesift.copies.files import Files
from huesift.copies.groups import build_groups
from huesift.copies.keeper import Keeping
from huesift.copies.matches import Matches, as_pairs, ends, merged, unmoved
from huesift.copies.memory import Memory
from huesift.copies.routes import LIKENESS, SHAPE
from huesift.copies.similar import add_similar
from huesift.copies.verdict import Verdict
from huesift.errors import InputError
from huesift.lazy import lazy
from huesift.progress import Progress
from huesift.results import LEVELS, Group
from huesift.workers.pool import Workers

if TYPE_CHECKING:
    from huesift.copies.join import Join

#: A cluster this large may have filled its members' candidate lists, and hidden another cluster of the same picture.
_SATURATED = 4
#: Times that such clusters look again, with only their keepers in view. Each divides their number by ten or so.
_ROUNDS = 6

_log = logging.getLogger(__name__)


def sweep(
    sides: Sequence[Side], *, level: str, keep: str | os.PathLike[str], workers: Workers, progress: Progress
) -> list[Group]:
    """The groups among the first side, or between it and the second."""
    if level not in LEVELS:
        raise InputError(f"level is {level!r}; give one of {', '.join(LEVELS)}")
    keeping = Keeping(keep)
    if len(sides) > 1 and not len(sides[1].slots):
        raise InputError("the reference holds no images; check its path, and that its disk is mounted")
    if len(sides) > 1 and _lies_within(*sides):
        raise InputError(
            "every image to sweep is also in the reference, which is always kept; "
            "name a reference that leaves them out"
        )
    with contextlib.ExitStack() as stack:
        return _Sweep(Collection(sides), keeping, workers, progress, stack).run(level)


def _lies_within(inner: Side, outer: Side) -> bool:
    """Whether two sides of one index name the same rows."""
    same = inner.store.uuid == outer.store.uuid and 0 < len(inner.slots) <= len(outer.slots)
    return same and bool(
        np.isin(inner.snapshot.take("id", inner.slots), outer.snapshot.take("id", outer.slots)).all()
    )


class _Sweep:
    def __init__(
        self,
        collection: Collection,
        keeping: Keeping,
        workers: Workers,
        progress: Progress,
        stack: contextlib.ExitStack,
    ) -> None:
        self._collection, self._keeping, self._workers = collection, keeping, workers
        self._progress, self._stack = progress, stack
        self._against = len(collection.sides) > 1
        self._queries = np.flatnonzero(collection.is_sound & ~collection.is_reference)
        self._targets = (
            np.flatnonzero(collection.is_sound & collection.is_reference) if self._against else self._queries
        )
        self._memory = Memory(collection.sides[0].store.path)
        self._files = Files(collection, keeping.order)
        self._checker = stack.enter_context(
            contextlib.closing(Checker(self._files.locate, workers, self._memory, progress))
        )
        self._dismissed = dismissed_pairs()

    def run(self, level: str) -> list[Group]:
        collection, files = self._collection, self._files
        repeated = (np.diff(collection.starts) > 1) & (collection.is_reference | (not self._against))
        files.load(np.flatnonzero(repeated).tolist())
        clusters: Clusters = {node: {} for node, held in files.items() if len(held) > 1}
        twins: dict[int, int] = {}
        if level != "identical" and len(self._queries) and len(self._targets) > (not self._against):
            matches, found = self._find(("same",) if level == "same" else ("same", "edited"))
            members = set[int]().union(*found.values())
            clusters = {node: {} for node in clusters if node not in members} | found
            twins = self._twins(matches, clusters)
            if level == "similar":
                add_similar(clusters, collection, files, self._join, self._queries, self._allowed)
        if files.stale:
            _log.warning(
                "files left out, as they have gone or changed since they were indexed: %d", len(files.stale)
            )
        return build_groups(clusters, twins, files, self._keeping, self._dismissed)

    def _find(self, kinds: tuple[str, ...]) -> tuple[Matches, Clusters]:
        """Matches are remembered, so only what is new since the last sweep is looked up."""
        collection = self._collection
        scope = f"{kinds[-1]}-{'loader' if collection.sides[0].loader else 'files'}"
        matches, queries = (merged(), self._queries) if self._against else self._recall(scope)
        hidden, looked = None, bool(len(queries))
        for _ in range(_ROUNDS):
            known = len(matches)
            if len(queries):
                matches = merged(matches, self._discover(queries, hidden))
            if hidden is not None and len(matches) == known:
                break
            clusters = self._cluster(matches, kinds)
            large = {node: members for node, members in clusters.items() if len(members) >= _SATURATED}
            if self._against or not np.isin(queries, [*large, *set[int]().union(*large.values())]).any():
                break
            queries, hidden = np.array(sorted(large)), np.zeros(len(collection), bool)
            hidden[[member for members in large.values() for member in members]] = True
        readable, unread = self._files.readable(ends(matches)), sorted(self._checker.unread)
        if looked and not self._against:
            digests = collection.digests.copy()
            digests[[*unread, *self._files.stale]] = 0  # to be looked up again, when they may be back
            self._memory.save_matches(scope, digests, matches)
        if count := len(np.union1d(ends(matches[~readable]).ravel(), unread)):
            _log.warning(
                "images whose likely copies are unverified, as pixels could not be read again: %d", count
            )
        return matches[readable], clusters

    def _recall(self, scope: str) -> tuple[Matches, Nodes]:
        """The matches that still hold, and the nodes to look up: new ones, and those that lost a match."""
        digests, matches = self._memory.matches(scope)
        nodes = self._collection.find(digests)
        pairs = nodes[ends(matches)]
        whole = (pairs >= 0).all(axis=0)
        matches["first"], matches["second"] = pairs
        done = np.zeros(len(self._collection) + 1, bool)  # the last place takes the -1s
        done[nodes], done[pairs[:, ~whole]] = True, False
        return matches[whole], self._queries[~done[self._queries]]

    def _discover(self, queries: Nodes, hidden: NDArray[np.bool_] | None) -> Matches:
        def kin(node: int) -> Nodes:
            found = []
            for route in (SHAPE, LIKENESS):
                others, dots = self._join.nearest(np.array([node]), LARGEST, route)
                found.append(others[(dots >= KIN * route.length**2) & (others >= 0)])
            close = np.unique(np.concatenate(found))
            close = close if hidden is None else close[~hidden[close]]
            return close[self._files.readable(close[None])]

        matches = self._join.matches(queries, hidden)
        readable = self._files.readable(ends(matches))
        self._checker.expected = np.unique(ends(matches[readable])).tolist()
        resolved = resolve_crowds(matches[readable], kin, self._checker, self._collection.is_reference)
        return merged(resolved, matches[~readable])

    def _cluster(self, matches: Matches, kinds: tuple[str, ...]) -> Clusters:
        matches = matches[self._files.readable(ends(matches))]
        if kinds == ("same",):
            matches = matches[unmoved(matches["warp"])]
        self._checker.expected = np.unique(ends(matches)).tolist()
        return cluster(as_pairs(matches), self._rules(kinds))

    def _rules(self, kinds: tuple[str, ...]) -> Rules:
        def keeps_first(a: int, b: int, verdict: Verdict) -> bool:
            return self._keeping.keeps_first(self._files[a][0], self._files[b][0], verdict)

        return Rules(self._checker.judge, kinds, self._allowed, keeps_first)

    def _twins(self, matches: Matches, clusters: Clusters) -> dict[int, int]:
        """For edited members that are the same as each other, the best of them."""
        owner = np.full(len(self._collection), -1)
        for node, members in clusters.items():
            owner[[member for member, verdict in members.items() if verdict.kind == "edited"]] = node
        first, second = owner[ends(matches)]
        pairs = as_pairs(matches[(first == second) & (first >= 0) & unmoved(matches["warp"])])
        twins = cluster(pairs, self._rules(("same",)))
        return {member: node for node, members in twins.items() for member in members}

    def _allowed(self, a: int, b: int) -> bool:
        collection = self._collection
        if self._against and collection.is_reference[a] == collection.is_reference[b]:
            return False
        return (
            not self._dismissed
            or tuple(sorted(collection.digests[n].tobytes().hex() for n in (a, b))) not in self._dismissed
        )

    @lazy
    def _join(self) -> "Join":
        from huesift.copies.join import joining

        return self._stack.enter_context(
            joining(self._collection, self._targets, self._memory.folder, self._workers, self._progress)
        )

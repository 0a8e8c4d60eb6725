"""A sweep: identical files, then candidates, geometry, pixels and groups."""

import contextlib
import functools
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from huesift.copies.bursts import add_scenes
from huesift.copies.checking import Checker
from huesift.copies.clusters import Clusters, cluster
from huesift.copies.collages import Pane, describe_panes, lie_in_separate_panes
from huesift.copies.collection import Collection, IndexRows
from huesift.copies.composites import attach_composites
from huesift.copies.crowds import resolve_crowds
from huesift.copies.dismissals import dismissed_pairs
from huesift.copies.files import Files
from huesift.copies.groups import build_groups
from huesift.copies.keeper import Keeping
from huesift.copies.matches import Matches, Nodes, as_links, ends, is_unmoved, matches_of, merged
from huesift.copies.memory import Cache, Memory
from huesift.copies.proving import Prover
from huesift.copies.referee import Referee
from huesift.copies.similar import add_to_reference, find_scenes
from huesift.errors import InputError
from huesift.lazy import lazy
from huesift.results import LEVELS, Group, Progress
from huesift.store import Allowed, Snapshot
from huesift.workers.pool import Failed, Workers

if TYPE_CHECKING:
    from huesift.copies.join import Join

#: A cluster this large may have filled its members' candidate lists, and hidden another cluster of the same picture.
_SATURATED = 4
#: The most rounds of searching, the first included. Each later one divides such clusters' number by ten or so.
_ROUNDS = 6

_log = logging.getLogger(__name__)


def sweep(
    indexes: Sequence[IndexRows],
    *,
    level: str,
    keep: str | os.PathLike[str] | Keeping,
    workers: Workers,
    progress: Progress,
) -> list[Group]:
    """The groups among the first index's rows, or between them and the second's, which are the reference."""
    if level not in LEVELS:
        raise InputError(f"level is {level!r}; give one of {', '.join(LEVELS)}")
    keeping = keep if isinstance(keep, Keeping) else Keeping(keep)
    if len(indexes) > 1 and not len(indexes[1].slots):
        raise InputError("the reference holds no images; check its path, and that its disk is mounted")
    if len(indexes) > 1 and _lies_within(*indexes):
        raise InputError(
            "every image to sweep is also in the reference, which is always kept; "
            "name a reference that leaves them out"
        )
    with contextlib.ExitStack() as stack:
        return _Sweep(Collection(indexes), level, keeping, workers, progress, stack).run()


def _lies_within(inner: IndexRows, outer: IndexRows) -> bool:
    """Whether all the inner rows are among the outer ones, in one index."""
    same = inner.store.uuid == outer.store.uuid and 0 < len(inner.slots) <= len(outer.slots)
    return same and bool(
        np.isin(inner.snapshot.take("id", inner.slots), outer.snapshot.take("id", outer.slots)).all()
    )


class _Sweep:
    def __init__(
        self,
        collection: Collection,
        level: str,
        keeping: Keeping,
        workers: Workers,
        progress: Progress,
        stack: contextlib.ExitStack,
    ) -> None:
        self._collection, self._level, self._keeping = collection, level, keeping
        self._workers, self._progress, self._stack = workers, progress, stack
        self._against = collection.has_reference
        #: Copies of the queries are looked for among the targets.
        self._queries = np.flatnonzero(collection.is_picture & ~collection.is_reference)
        self._targets = np.flatnonzero(collection.is_picture & (collection.is_reference == self._against))
        self._memory = Memory(collection.indexes[0].store.path)
        self._files = Files(collection, keeping.order)
        self._checker = stack.enter_context(Checker(workers, self._memory, progress))
        self._dismissed = dismissed_pairs()
        strictness = "same" if level == "same" else "edited"
        self._referee = Referee(
            collection, self._files, Prover(self._checker), keeping, self._dismissed, strictness
        )

    def run(self) -> list[Group]:
        collection, files = self._collection, self._files
        repeated = (np.diff(collection.starts) > 1) & (collection.is_reference == self._against)
        files.load(np.flatnonzero(repeated).tolist())
        clusters: Clusters = {node: {} for node, held in files.items() if len(held) > 1}
        same_as: dict[int, int] = {}
        also_shows: dict[int, list[int]] = {}
        if self._level != "identical" and len(self._queries) and len(self._targets) > (not self._against):
            matches, found = self._find()
            if self._level != "same":
                also_shows = attach_composites(found, self._referee)
            members = set[int]().union(*found.values())
            clusters = {node: {} for node in clusters if node not in members} | found
            if self._level == "similar":
                self._add_similar(clusters)
            same_as = self._same_as(matches, clusters)
        if files.stale:
            _log.warning(
                "files left out, as they have gone or changed since they were indexed: %d", len(files.stale)
            )
        return build_groups(clusters, same_as, also_shows, files, self._keeping, self._dismissed)

    def _add_similar(self, clusters: Clusters) -> None:
        if self._against:
            add_to_reference(clusters, self._queries, self._join, self._referee)
        else:
            scenes = find_scenes(clusters, self._queries, self._join, self._referee)
            add_scenes(clusters, scenes, self._referee, self._checker, Cache(self._memory.folder, "octaves"))

    def _find(self) -> tuple[Matches, Clusters]:
        """The matches whose images can be read, and their clusters. It searches only where `_recall` cannot answer."""
        collection = self._collection
        scope = f"{self._referee.level}-{'loader' if collection.indexes[0].loader else 'files'}"
        scope += "" if collection.indexes[0].keypoints else "-quick"
        matches, queries = (merged(), self._queries) if self._against else self._recall(scope)
        if len(queries):
            matches = merged(matches, self._discover(queries, np.zeros(len(collection), bool)))
            from huesift.copies.grounds import match_across_grounds

            across = match_across_grounds(collection.columns, queries, self._targets, self._redescribe)
            matches = merged(matches, across) if len(across) else matches
        matches, clusters = self._merge_saturated(matches, self._cluster(matches), queries)
        matches, clusters = self._open_collages(matches, clusters, search=len(queries) > 0)
        readable, unread = self._files.readable(ends(matches)), sorted(self._checker.failures)
        if len(queries) and not self._against:
            digests = collection.digests.copy()
            digests[[*unread, *self._files.stale]] = 0  # to be looked up again, when they may be back
            self._memory.save_matches(scope, digests, collection.keypoint_counts, matches)
        if count := len(np.union1d(ends(matches[~readable]).ravel(), unread)):
            _log.warning(
                "images whose likely copies are unverified, as pixels could not be read again: %d", count
            )
        return matches[readable], clusters

    def _recall(self, scope: str) -> tuple[Matches, Nodes]:
        """The matches that still hold, and the nodes to look up: any that are new, gained keypoints or lost a match."""
        digests, keypoints, matches = self._memory.matches(scope)
        nodes = self._collection.find(digests)
        pairs = nodes[ends(matches)]
        both_present = (pairs >= 0).all(axis=0)
        matches["first"], matches["second"] = pairs
        done = np.zeros(len(self._collection) + 1, bool)  # contents that have gone are -1, the extra place
        done[nodes] = keypoints == self._collection.keypoint_counts[nodes]
        done[pairs[:, ~both_present]] = False
        return matches[both_present], self._queries[~done[self._queries]]

    def _discover(self, queries: Nodes, hidden: NDArray[np.bool_]) -> Matches:
        """The queries' matches among the nodes that are not hidden: candidates, geometry, then crowds."""
        matches = self._join.matches(queries, hidden)
        readable = self._readable(matches)
        resolved = resolve_crowds(matches[readable], self._join, self._files, self._checker, hidden)
        return merged(resolved, matches[~readable])

    def _redescribe(self, nodes: Nodes) -> list[NDArray[Any] | Failed]:
        """Each node's row on the other ground."""
        from huesift.copies.grounds import on_other_ground

        readable = nodes[self._readable(matches_of(nodes, nodes, 0))].tolist()
        rows = self._checker.map(
            "reading transparent pictures", on_other_ground, [(node,) for node in readable]
        )
        found = dict(zip(readable, rows, strict=True))
        return [found.get(node, Failed("it cannot be read again")) for node in nodes.tolist()]

    def _cluster(self, matches: Matches) -> Clusters:
        """Runs the pixel check. At the level `same`, crops and turns are dropped before it."""
        matches = matches[is_unmoved(matches)] if self._level == "same" else matches
        return cluster(as_links(matches[self._readable(matches)]), self._referee)

    def _merge_saturated(
        self, matches: Matches, clusters: Clusters, queries: Nodes
    ) -> tuple[Matches, Clusters]:
        """Merge large clusters of one picture: search again from their keepers, with their members hidden."""
        for _ in range(1, _ROUNDS):
            keepers = sorted(node for node, members in clusters.items() if len(members) >= _SATURATED)
            members = [member for keeper in keepers for member in clusters[keeper]]
            if self._against or not np.isin(queries, keepers + members).any():
                break
            queries, hidden, known = np.array(keepers), np.zeros(len(self._collection), bool), len(matches)
            hidden[members] = True
            matches = merged(matches, self._discover(queries, hidden))
            if len(matches) == known:
                break
            clusters = self._cluster(matches)
        return matches, clusters

    def _open_collages(
        self, matches: Matches, clusters: Clusters, *, search: bool
    ) -> tuple[Matches, Clusters]:
        """Cut each keeper that may be a collage into panes. With `search`, look each pane up as an image of its own."""
        composites, members = self._referee.composites, set[int]().union(*clusters.values())
        nodes = sorted(composites.parts.keys() - members) if self._level != "same" else []
        if not search:  # only a file that no verdict has shown to be a composite can still change a group
            nodes = [
                node for node in nodes if node not in composites.nodes and len(composites.parts[node]) > 1
            ]
        cut = functools.partial(describe_panes, keypoints=all(i.keypoints for i in self._collection.indexes))
        found, known = [], len(composites.nodes)
        results = self._checker.map("reading collages", cut, [(node,) for node in nodes])
        for node, panes in zip(nodes, results, strict=True):
            if panes and not isinstance(panes, Failed):
                if lie_in_separate_panes(composites.parts[node].values(), panes):
                    composites.nodes.add(node)
                found += [self._match_panes(node, panes)] if search else []
        if not any(map(len, found)) and len(composites.nodes) == known:
            return matches, clusters
        matches = merged(matches, *found)
        return matches, self._cluster(matches)

    def _match_panes(self, node: int, panes: Sequence[Pane]) -> Matches:
        from huesift.copies.lookup import match_panes

        collection = self._collection
        searched = self._searched[self._against and not collection.is_reference[node]]
        digests, matches = match_panes(panes, *searched, self._workers)
        nodes = collection.find(np.frombuffer(b"".join(digests), "<u8").reshape(-1, 2))
        matches["first"], matches["second"] = node, nodes[matches["second"]]
        return matches[~np.isin(matches["second"], [-1, node, *self._referee.composites.parts[node]])]

    @lazy
    def _searched(self) -> list[tuple[Snapshot, Allowed | None]]:
        """Each index as a lookup takes it, with the rows that take part unless all do."""
        return [
            (index.snapshot, None if allowed.count == len(index.snapshot) else allowed)
            for index in self._collection.indexes
            for allowed in [index.snapshot.matching().only(index.slots)]
        ]

    def _same_as(self, matches: Matches, clusters: Clusters) -> dict[int, int]:
        """Maps each edited or similar member to a better one of its cluster that is `same` as it, if there is one."""
        keeper = np.full(len(self._collection), -1)
        for node, members in clusters.items():
            keeper[[member for member, verdict in members.items() if verdict.kind != "same"]] = node
        first, second = keeper[ends(matches)]
        links = as_links(matches[(first == second) & (first >= 0) & is_unmoved(matches)])
        inner = cluster(links, replace(self._referee, level="same"))
        return {member: node for node, members in inner.items() for member in members}

    def _readable(self, matches: Matches) -> NDArray[np.bool_]:
        """Which matches have two images that can be read again. The checker is told where those are."""
        readable, reader = self._files.readable(ends(matches)), self._checker.reader
        nodes = np.unique(ends(matches[readable])).tolist()
        reader.include(self._files.locate(node for node in nodes if node not in reader.locations))
        return readable

    @lazy
    def _join(self) -> "Join":
        from huesift.copies.join import joining

        return self._stack.enter_context(
            joining(self._collection, self._targets, self._memory.folder, self._workers, self._progress)
        )

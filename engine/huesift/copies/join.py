"""The matches among many images, found in tasks that threads or a cluster's workers run.

One round of tasks lists each query's nearest images by each route. A second takes the pairs in both directions and
runs the geometric check. Between the two, pairs wait in files, so no process ever holds them all. Keypoints have two
such rounds of their own: one casts their votes, and the other matches the images that they voted for.
"""

import contextlib
import math
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from huesift.copies.candidates import KEYPOINT_USES, PALETTE, ROUTES, VOTED, WAVES, Effort, Route
from huesift.copies.collection import Collection, gather
from huesift.copies.geometry import ENOUGH, check_pairs, has_border, log_aspects
from huesift.copies.keypoints import match_votes
from huesift.copies.matches import Matches, Nodes, merged
from huesift.copies.tables import Part, roles_of
from huesift.errors import HuesiftError, StoreError
from huesift.filesystem import if_modes_are_kept, replace_file
from huesift.lazy import lazy
from huesift.opening import open_store
from huesift.results import Progress
from huesift.search.arrange import cell_count
from huesift.search.cells import NO_FLAGS, Cells, empty_best, unpack
from huesift.search.keypoint_rows import usable_keypoints
from huesift.store import Snapshot
from huesift.workers.pool import Crashed, Failed, Workers
from huesift.workers.threads import spans, thread_map
from huesift_kernels.votes import QUERY_AT

#: A query meets at most this many rows of one cell, so that gray, flat and repeated pictures cost no more.
_WIDEST = 4096
#: Each task of the second round reads from every task of the first, so tasks are few, and grow with the job.
_TASKS, _SMALLEST_TASK = 64, 256
#: Images whose pairs are in memory together.
_LISTED_AT_ONCE, _CHECKED_AT_ONCE = 16384, 1024
#: A work folder this old was left by a sweep that was killed.
_ABANDONED_SECONDS = 2 * 86400


class _Workspace:
    """What tasks share: named arrays in a folder, and the indexes. It travels to a worker as a few paths."""

    def __init__(self, folder: Path | None, collection: Collection, *, on_cluster: bool) -> None:
        self.stopped = False
        self._folder, self._on_cluster, self._effort = folder, on_cluster, Effort.of_sweep(len(collection))
        # Against a reference, copies cannot be reached through each other.
        self._enough = len(collection) if collection.has_reference else ENOUGH
        self._collection: Collection | None = collection
        self._indexes = [index.store.path for index in collection.indexes]
        self._arrays: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_collection": None, "_arrays": {}}

    def put(self, name: str, array: NDArray[Any]) -> None:
        """On one machine, an array that the disk has no room for stays in memory."""
        array = np.ascontiguousarray(array)
        try:
            if self._folder is None:
                raise OSError("no folder could be made")
            _save(self._folder / f"{name}.npy", array)
        except OSError as error:
            if self._on_cluster:
                raise StoreError(
                    f"cannot write the sweep's working files for {self._indexes[0]}: {Failed.of(error).reason}; "
                    "free some space, and check that every worker may write to its folder"
                ) from error
            self._arrays[name] = array

    def get(self, name: str) -> Any:
        """None if there is no such array."""
        if name not in self._arrays and self._folder and (path := self._folder / f"{name}.npy").exists():
            self._arrays[name] = np.asarray(np.load(path, mmap_mode="r"))
        return self._arrays.get(name)

    def columns(self, name: str, nodes: Nodes) -> NDArray[Any]:
        if name in ("shape", "aspect"):
            return np.take(self.get(name), nodes, axis=0)
        if self._collection is not None:
            return self._collection.columns(name, nodes)
        in_reference, ids = self.get("in_reference")[nodes], self.get("id")[nodes]
        slots = np.choose(in_reference * 1, [snapshot.find_ids(ids) for snapshot in self._snapshots])
        if (slots < 0).any():
            raise StoreError(f"images were removed from {self._indexes[0]} during the sweep; run it again")
        return gather(self._snapshots, name, in_reference, slots)

    @lazy
    def _snapshots(self) -> list[Snapshot]:
        return [open_store(path).snapshot() for path in self._indexes]

    def nearest(
        self, route: Route, queries: Nodes, count: int, hidden: str
    ) -> tuple[Nodes, NDArray[np.int64]]:
        """(nodes, dot products) nearest to each query, best first; -1 where there is none."""
        cells = Cells.restore(self.get, route.column, turned=route.turned)
        vectors, best = self.get(route.column), empty_best(len(queries), count)
        assert cells is not None
        cells.offer(
            vectors[queries],
            vectors,
            best,
            probes=math.ceil(route.probes * self._effort.probe_share),
            widest=_WIDEST,
            hidden=self.get(hidden),
        )
        return unpack(best)

    def list_pairs(self, task: tuple[str, Route, str, str, slice]) -> None:
        """Write `outer << 32 | inner << 1 | by palette` for both directions of each candidate, in order."""
        name, route, queries_name, hidden, span = task
        queries, found = self.get(queries_name)[span], []
        for part in spans(len(queries), _LISTED_AT_ONCE):
            if self.stopped:
                return
            others, _ = self.nearest(
                route, queries[part], route.candidates * self._effort.breadth + 1, hidden
            )
            mine = np.broadcast_to(queries[part, None], others.shape)
            real = (others >= 0) & (others != mine)
            mine, others, flag = mine[real], others[real], int(route == PALETTE)
            found += [mine << 32 | others << 1 | flag, others << 32 | mine << 1 | flag]
        pairs = np.concatenate(found)
        pairs.sort()
        self.put(name, pairs)

    def check_pairs(self, task: tuple[Sequence[str], slice]) -> Matches:
        """The matches in which a node of the task's span is the outer picture."""
        names, span = task
        bounds = np.array([span.start, span.stop]) << 32
        pairs = np.concatenate([each[slice(*each.searchsorted(bounds))] for each in map(self.get, names)])
        pairs.sort()
        pairs = pairs[np.r_[pairs[1:] >> 1 != pairs[:-1] >> 1, True][: len(pairs)]]
        cuts = pairs.searchsorted(np.arange(span.start, span.stop, _CHECKED_AT_ONCE)[1:] << 32)
        found = []
        for part in np.split(pairs, cuts):
            if len(part) and not self.stopped:
                candidates = part >> 32, (part & 0xFFFFFFFF) >> 1, part & 1
                found.append(check_pairs(self.columns, *candidates, self._effort.patience, self._enough))
        return merged(*found)

    def list_votes(self, task: tuple[str, str, Part]) -> None:
        name, roles, part = task
        if not self.stopped:
            self.put(name, part.votes(self.columns, self.get(f"{roles}-counts"), self.get(roles)))

    def match_votes(self, task: tuple[Sequence[str], slice]) -> Matches:
        """The matches of the task's span of nodes with the images that they voted for."""
        names, span = task
        bounds = np.r_[span.start : span.stop : _CHECKED_AT_ONCE, span.stop].astype(np.uint64) << QUERY_AT
        lists, found = [(each, each.searchsorted(bounds)) for each in map(self.get, names)], []
        for at in range(len(bounds) - 1):
            if not self.stopped:
                votes = np.sort(np.concatenate([each[cuts[at] : cuts[at + 1]] for each, cuts in lists]))
                found.append(
                    match_votes(self.columns, votes, VOTED * self._effort.breadth, KEYPOINT_USES, WAVES)
                )
        return merged(*found)


def _save(path: Path, array: NDArray[Any]) -> None:
    """A task may run twice, so the file appears whole or not at all. It need not outlast a power cut."""
    draft = path.with_name(f"draft-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            # Not `np.save`: it writes through C's buffer, and ignores a full disk when that is flushed.
            npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
            file.write(array.data)
        with if_modes_are_kept():
            draft.chmod(path.parent.stat().st_mode & 0o666)
        replace_file(draft, path)
    finally:
        draft.unlink(missing_ok=True)


class Join:
    """Finds matches between any nodes and the `targets`."""

    def __init__(
        self,
        collection: Collection,
        targets: Nodes,
        folder: Path | None,
        workers: Workers,
        progress: Progress,
    ) -> None:
        self.collection, self._targets = collection, targets
        self._workers, self._progress = workers, progress
        self.workspace = workspace = _Workspace(folder, collection, on_cluster=workers.client is not None)
        self._cell_order: dict[Route, NDArray[np.int32]] = {}
        self._rounds = 0
        pictures = np.flatnonzero(collection.is_picture)
        aspects = np.zeros(len(collection), np.float32)
        aspects[pictures] = log_aspects(collection.columns, pictures)
        workspace.put("aspect", aspects)
        workspace.put("hidden0", NO_FLAGS)
        if workers.client is not None:
            workspace.put("in_reference", collection.in_reference[collection.described])
            workspace.put("id", collection.columns("id", np.arange(len(collection))))

    def matches(self, queries: Nodes, hidden: NDArray[np.bool_]) -> Matches:
        """What passes the geometric check, of the targets near each query that are not hidden."""
        self._rounds += 1
        workspace, flags, tasks = self.workspace, f"hidden{self._rounds}", []
        workspace.put(flags, hidden.view(np.uint8) if hidden.any() else NO_FLAGS)
        trimmed = has_border(self.collection.columns("box", queries))
        for route in ROUTES:
            name, some = f"queries{self._rounds}-{route.column}", queries[route.takers(trimmed)]
            workspace.put(name, some[np.argsort(self._prepare(route)[some])])  # neighbours share cells
            tasks += [(f"{name}-{span.start}", route, name, flags, span) for span in self._split(len(some))]
        self._run("finding candidates", workspace.list_pairs, tasks)
        names = [task[0] for task in tasks]
        checks = [(names, span) for span in self._split(len(self.collection))]
        by_thumbnail = self._run("checking geometry", workspace.check_pairs, checks)
        return merged(*by_thumbnail, *self._by_keypoints(queries, self._targets[~hidden[self._targets]]))

    def _by_keypoints(self, queries: Nodes, targets: Nodes) -> list[Matches]:
        workspace, counts = self.workspace, usable_keypoints(self.collection.keypoint_counts)
        if not (counts[queries].any() and counts[targets].any()):
            return []
        name, roles = f"roles{self._rounds}", roles_of(counts, queries, targets)
        workspace.put(name, roles)
        workspace.put(f"{name}-counts", counts)
        parts = Part.all(counts, roles, self._workers.count)
        tasks = [(f"votes{self._rounds}-{number}", name, part) for number, part in enumerate(parts)]
        self._run("joining keypoints", workspace.list_votes, tasks)
        checks = [([task[0] for task in tasks], span) for span in self._split(len(counts))]
        return self._run("matching keypoints", workspace.match_votes, checks)

    def nearest(self, queries: Nodes, count: int, route: Route) -> tuple[Nodes, NDArray[np.int64]]:
        """(targets, dot products) nearest to each query by one route, best first."""
        self._prepare(route)
        parts = spans(len(queries), _LISTED_AT_ONCE // 4)
        found = thread_map(
            lambda part: self.workspace.nearest(route, queries[part], count, "hidden0"),
            parts,
            self._workers.count,
        )
        nodes, dots = zip(*found, strict=True)
        return np.concatenate(nodes), np.concatenate(dots)

    def _prepare(self, route: Route) -> NDArray[np.int32]:
        """Cluster the targets once. Returns each node's place in the order of the cells."""
        if route not in self._cell_order:
            nodes, targets = len(self.collection), self._targets
            self.workspace.put(route.column, self.collection.columns(route.column, np.arange(nodes)))
            count = cell_count(route.column, len(targets))
            vectors = self.workspace.get(route.column)
            cells = Cells.build(
                vectors, count, turned=route.turned, workers=self._workers.count, rows=targets
            )
            for name, array in cells.arrays(route.column, places=True).items():
                self.workspace.put(name, array)
            self._cell_order[route] = np.zeros(nodes, np.int32)
            self._cell_order[route][cells.members] = np.arange(len(targets))
        return self._cell_order[route]

    def _split(self, count: int) -> list[slice]:
        return spans(count, max(_SMALLEST_TASK, -(-count // max(_TASKS, 4 * self._workers.count))))

    def _run(self, stage: str, function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        workers, done = self._workers, []
        on_cluster = workers.client is not None
        for result in (
            workers.map(function, tasks, heavy=True)
            if on_cluster
            else thread_map(function, tasks, workers.count)
        ):
            if isinstance(result, Crashed):
                raise HuesiftError(
                    "a task of the sweep kept killing its worker; give the workers more memory"
                )
            done.append(result)
            self._progress(stage, len(done), len(tasks))
        return done


@contextlib.contextmanager
def joining(
    collection: Collection, targets: Nodes, home: Path | None, workers: Workers, progress: Progress
) -> Iterator[Join]:
    """A join whose files lie under `home`, or in the system's temporary folder, until the block ends."""
    for old in home.glob("work-*") if home else ():
        with contextlib.suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(old)
    with contextlib.ExitStack() as stack:
        folder = None
        with contextlib.suppress(OSError):
            made = tempfile.TemporaryDirectory(prefix="work-", dir=home, ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(made))
            if home:
                shutil.copymode(home, folder)  # a cluster's workers may run as other users
        join = Join(collection, targets, folder, workers, progress)
        try:
            yield join
        finally:
            join.workspace.stopped = True

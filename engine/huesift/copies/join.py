"""The self-join, in tiles that threads or a cluster's workers run.

One round of tiles lists each query's nearest rows by each route. A second takes the pairs in both directions and
runs the geometric check. Between the two, pairs wait in files, so no process ever holds them all.
"""

import contextlib
import math
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.copies.collection import Collection, Nodes, gather
from huesift.copies.geometry import ENOUGH, check_pairs, is_trimmed, log_aspects
from huesift.copies.matches import Matches, merged
from huesift.copies.routes import LIKENESS, PALETTE, SHAPE, Route, breadth, patience, reach
from huesift.errors import HuesiftError, StoreError
from huesift.lazy import lazy
from huesift.opening import open_store
from huesift.progress import Progress
from huesift.search.arrange import cell_count
from huesift.search.cells import NO_FLAGS, Cells, empty_best, unpack
from huesift.store import Snapshot
from huesift.workers.pool import Crashed, Workers
from huesift.workers.threads import spans, thread_map

#: A query meets at most this many rows of one cell, so that gray, flat and repeated pictures cost no more.
_WIDEST = 4096
#: Each tile of the second round reads from every tile of the first, so tiles are few, and grow with the job.
_TILES, _SMALLEST_TILE = 64, 256
#: Images whose pairs are in memory together.
_LISTED_AT_ONCE, _CHECKED_AT_ONCE = 16384, 1024
#: A work folder this old was left by a sweep that was killed.
_ABANDONED_SECONDS = 2 * 86400


class _Tiles:
    """What tiles share: arrays in a folder, and the rows. It travels to a worker as a few paths."""

    def __init__(self, folder: Path, collection: Collection) -> None:
        self.folder, self.nodes = folder, len(collection)
        self.stopped = False
        # Against a reference, copies cannot be reached through each other.
        self._enough = ENOUGH if len(collection.sides) == 1 else len(collection)
        self._collection: Collection | None = collection
        self._indexes = [side.store.path for side in collection.sides]
        self._arrays: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_collection": None, "_arrays": {}}

    def put(self, name: str, array: NDArray[Any]) -> None:
        """A tile may run twice, so a file appears whole or not at all."""
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as draft:
            np.save(draft, array)
        Path(draft.name).chmod(self.folder.stat().st_mode & 0o666)
        Path(draft.name).replace(self.folder / f"{name}.npy")

    def get(self, name: str) -> Any:
        if name not in self._arrays:
            path = self.folder / f"{name}.npy"
            self._arrays[name] = np.asarray(np.load(path, mmap_mode="r")) if path.exists() else None
        return self._arrays[name]

    def columns(self, name: str, nodes: Nodes) -> NDArray[Any]:
        if name in ("shape", "aspect"):
            return np.take(self.get(name), nodes, axis=0)
        if self._collection is not None:
            return self._collection.columns(name, nodes)
        sides, ids = self.get("side")[nodes], self.get("id")[nodes]
        slots = np.choose(sides, [snapshot.find_ids(ids) for snapshot in self._snapshots])
        if (slots < 0).any():
            raise StoreError(f"images were removed from {self._indexes[0]} during the sweep; run it again")
        return gather(self._snapshots, name, sides, slots)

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
            probes=math.ceil(route.probes * reach(self.nodes)),
            widest=_WIDEST,
            hidden=self.get(hidden),
        )
        return unpack(best)

    def list_pairs(self, task: tuple[str, Route, str, str, slice]) -> None:
        """Write `outer << 32 | inner << 1 | by palette` for both directions of each candidate, in order."""
        name, route, queries_name, hidden, tile = task
        queries, found = self.get(queries_name)[tile], []
        for part in spans(len(queries), _LISTED_AT_ONCE):
            if self.stopped:
                return
            others, _ = self.nearest(route, queries[part], route.candidates * breadth(self.nodes) + 1, hidden)
            mine = np.broadcast_to(queries[part, None], others.shape)
            real = (others >= 0) & (others != mine)
            mine, others, flag = mine[real], others[real], int(route == PALETTE)
            found += [mine << 32 | others << 1 | flag, others << 32 | mine << 1 | flag]
        pairs = np.concatenate(found)
        pairs.sort()
        self.put(name, pairs)

    def check_pairs(self, task: tuple[Sequence[str], slice]) -> Matches:
        """The matches in which a node of the tile is the outer picture."""
        names, tile = task
        bounds = np.array([tile.start, tile.stop]) << 32
        pairs = np.concatenate([each[slice(*each.searchsorted(bounds))] for each in map(self.get, names)])
        pairs.sort()
        pairs = pairs[np.r_[pairs[1:] >> 1 != pairs[:-1] >> 1, True][: len(pairs)]]
        cuts = pairs.searchsorted(np.arange(tile.start, tile.stop, _CHECKED_AT_ONCE)[1:] << 32)
        return merged(
            *(
                check_pairs(
                    self.columns,
                    part >> 32,
                    (part & 0xFFFFFFFF) >> 1,
                    part & 1,
                    patience(self.nodes),
                    self._enough,
                )
                for part in np.split(pairs, cuts)
                if len(part) and not self.stopped
            )
        )


class Join:
    """Finds matches between any nodes and the `targets`."""

    def __init__(
        self, collection: Collection, targets: Nodes, folder: Path, workers: Workers, progress: Progress
    ) -> None:
        self._collection, self._targets, self._workers, self._progress = (
            collection,
            targets,
            workers,
            progress,
        )
        self.tiles = tiles = _Tiles(folder, collection)
        self._cell_order: dict[Route, NDArray[np.int32]] = {}
        self._rounds = 0
        sound = np.flatnonzero(collection.is_sound)
        aspects = np.zeros(len(collection), np.float32)
        aspects[sound] = log_aspects(collection.columns, sound)
        tiles.put("aspect", aspects)
        tiles.put("hidden0", NO_FLAGS)
        if workers.client is not None:
            tiles.put("side", collection.side[collection.starts[:-1]])
            tiles.put("id", collection.columns("id", np.arange(len(collection))))

    def matches(self, queries: Nodes, hidden: NDArray[np.bool_] | None = None) -> Matches:
        """What passes the geometric check, of the targets near each query that are not hidden."""
        self._rounds += 1
        self.tiles.put(f"hidden{self._rounds}", NO_FLAGS if hidden is None else hidden.view(np.uint8))
        tasks = []
        trimmed = queries[is_trimmed(self._collection.columns, queries)]
        for route, some in ((SHAPE, queries), (PALETTE, queries), (LIKENESS, trimmed)):
            name = f"queries{self._rounds}-{route.column}"
            self.tiles.put(name, some[np.argsort(self._prepare(route)[some])])  # neighbours share cells
            parts = self._split(len(some))
            tasks += [(f"{name}-{part.start}", route, name, f"hidden{self._rounds}", part) for part in parts]
        self._run("finding candidates", self.tiles.list_pairs, tasks)
        names = [task[0] for task in tasks]
        checks = [(names, tile) for tile in self._split(len(self._collection))]
        return merged(*self._run("checking geometry", self.tiles.check_pairs, checks))

    def nearest(self, queries: Nodes, count: int, route: Route) -> tuple[Nodes, NDArray[np.int64]]:
        """(targets, dot products) nearest to each query by one route, best first."""
        self._prepare(route)
        parts = spans(len(queries), _LISTED_AT_ONCE // 4)
        found = thread_map(
            lambda part: self.tiles.nearest(route, queries[part], count, "hidden0"),
            parts,
            self._workers.count,
        )
        nodes, dots = zip(*found, strict=True)
        return np.concatenate(nodes), np.concatenate(dots)

    def _prepare(self, route: Route) -> NDArray[np.int32]:
        """Cluster the targets once. Returns each node's place in the order of the cells."""
        if route not in self._cell_order:
            nodes, targets = len(self._collection), self._targets
            self.tiles.put(route.column, self._collection.columns(route.column, np.arange(nodes)))
            count = cell_count(route.column, len(targets))
            vectors = self.tiles.get(route.column)
            cells = Cells.build(
                vectors, count, turned=route.turned, workers=self._workers.count, rows=targets
            )
            for name, array in cells.arrays(route.column, places=True).items():
                self.tiles.put(name, array)
            self._cell_order[route] = np.zeros(nodes, np.int32)
            self._cell_order[route][cells.members] = np.arange(len(targets))
        return self._cell_order[route]

    def _split(self, count: int) -> list[slice]:
        return spans(count, max(_SMALLEST_TILE, -(-count // max(_TILES, 4 * self._workers.count))))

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
                    "a tile of the sweep kept killing its worker; give the workers more memory"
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
    with tempfile.TemporaryDirectory(prefix="work-", dir=home, ignore_cleanup_errors=True) as folder:
        if home:
            shutil.copymode(home, folder)  # a cluster's workers may run as other users
        join = Join(collection, targets, Path(folder), workers, progress)
        try:
            yield join
        finally:
            join.tiles.stopped = True

"""An index's folder: snapshots for readers, and atomic, durable commits for writers."""

import logging
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from huesift.errors import InputError, StoreError
from huesift.filesystem import make_folder
from huesift.store import commits, disk, folder
from huesift.store.batch import Batch, Slots
from huesift.store.locks import FolderLock, holding
from huesift.store.log import LOG_ROWS
from huesift.store.manifest import Manifest, ShardEntry, checksummed_json, read_checksummed_json
from huesift.store.merge_plan import QUICK_ROWS, SHARD_ROWS, plan_merges
from huesift.store.parts import MemoryPart, Part, Shard
from huesift.store.reader import Reader, State
from huesift.store.schema import Schema
from huesift.store.segment import Segment
from huesift.store.shard_writing import Arrange, write_shard
from huesift.store.snapshot import Snapshot

# Up to this many rows go to the log. Describing more takes longer than writing them a shard.
SMALL_ROWS = 64
# Each shard holds a file descriptor, and 256 is a common limit.
MAX_SHARDS = 128

_logger = logging.getLogger(__name__)


class Store:
    """Safe from any number of threads and processes, and after a fork. Made by `Store.open`."""

    def __init__(
        self, path: Path, manifest: Manifest, schema: Schema, arrange: Arrange, timeout: float
    ) -> None:
        self.path = path
        self.uuid = manifest.uuid
        self.settings = manifest.settings
        self._declared = schema
        self._arrange = arrange
        self._timeout = timeout
        self._reader = Reader(path, manifest.uuid, schema)
        self._writer = FolderLock(path / folder.WRITER_LOCK)
        self._merger = FolderLock(path / folder.MERGER_LOCK)
        self._durable_log = ""  # the log of a manifest that is known to be on disk
        self._merge_limit = 0  # rows in the merge that is due once the writer's lock is free; 0 for none
        self._tidy_limit = 0  # rows that `tidy` may rewrite; 0 until a commit, to finish an interrupted merge

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        create: bool,
        settings: dict[str, Any] | None,
        schema_for: Callable[[dict[str, Any]], Schema],
        arrange: Arrange,
        timeout: float = 60,
    ) -> "Store":
        """`settings` are used on creation. A writer waits `timeout` seconds for another one."""
        root = Path(path).absolute()
        if not folder.has_index(root):
            if not create:
                raise StoreError(f"there is no index at {root}; make one with `huesift index` or create=True")
            _create(root, settings or {}, schema_for(settings or {}), timeout)
        manifest = Manifest.read(root)
        store = cls(root, manifest, schema_for(manifest.settings), arrange, timeout)
        store.snapshot()
        return store

    def snapshot(self) -> Snapshot:
        """The latest commit of any process. It is the same object for as long as nothing changes."""
        return self._reader.snapshot()

    def state(self) -> State:
        """The latest snapshot, with the manifest and the part of the log that it was read from."""
        return self._reader.refresh()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep every other writer out, so that what is checked still holds at the commit. Re-entrant."""
        limit = 0
        with holding(self._writer, self._timeout):
            yield
            if self._writer.depth == 1:
                limit, self._merge_limit = self._merge_limit, 0
        if limit:
            self._merge_if_possible(limit)

    def commit(
        self, batch: Batch | None = None, *, remove: ArrayLike = (), shards: Sequence[str] = ()
    ) -> Slots:
        """Add rows and remove ids, atomically and durably. A row replaces any earlier one with its key.

        Returns the new ids: those of the staged `shards` in the order given, then those of `batch`.
        """
        if batch is None:
            batch = Batch(np.empty(0, self._declared.dtype), [], [])
        part, gone = self._part(batch), np.asarray(remove, np.int64).ravel()
        small = not shards and len(batch) <= SMALL_ROWS and len(gone) <= LOG_ROWS
        with self.writing(), disk.changing(self.path), commits.cleaning_up(self.path):
            state = self._reader.refresh()
            # The first rows always make a shard, so that an index which lost its manifest is not taken for empty.
            if small and state.manifest.shards:
                after = self._append(state, part, gone)
            else:
                after = self._publish(state, part, gone, shards)
            self._tidy_limit = max(self._tidy_limit, QUICK_ROWS if small else SHARD_ROWS)
        return np.arange(state.snapshot.next_id, after.next_id, dtype=np.int64)

    def accept(self, schema: Schema, source: Path) -> None:
        """Make room for the columns that `source`, an index of another version, has and this one lacks."""
        with self.writing(), disk.changing(self.path), commits.cleaning_up(self.path):
            state = self._reader.refresh()
            wider = state.snapshot.schema.including(schema.stored, source)
            if wider is not state.snapshot.schema:
                commits.publish(self.path, state.manifest, replace(state.snapshot, schema=wider))

    def stage(self, batch: Batch) -> str:
        """Write a shard without taking the lock. `commit(shards=[name])` adopts it, from any process."""
        if not len(batch):
            raise InputError("the batch to stage is empty; give at least one row")
        path = self.path / disk.unique_name("staged", ".h5")
        with disk.changing(self.path):
            entry = write_shard(path, [Segment(self._part(batch))], self.snapshot().schema, self._arrange)
            disk.write_file(path.with_suffix(".json"), [checksummed_json(vars(entry))])
        return path.name

    def tidy(self) -> None:
        """Merge shards of like size. After small commits alone, no large shard is rewritten."""
        limit, self._tidy_limit = self._tidy_limit or SHARD_ROWS, QUICK_ROWS
        self._merge_if_possible(limit)

    def compact(self) -> None:
        """Merge everything into as few shards as possible, and free the space of removed rows."""
        with holding(self._merger, self._timeout), disk.changing(self.path):
            with holding(self._writer, self._timeout), commits.cleaning_up(self.path):
                commits.clean_up(self.path)
                state = self._reader.refresh()
                if state.tail or state.log_records > 1:
                    commits.publish(self.path, state.manifest, state.snapshot)
            self._merge(self._plan(SHARD_ROWS, thorough=True))

    def erase_removed(self) -> None:
        """Leave no byte of any row that has been removed or replaced. After a kill, calling it again finishes.

        Every shard with such a row is written anew, as is all that is derived from its rows. Staged shards may hold
        the same images, so they are deleted, and whoever staged them gets an error at the commit.
        """
        with holding(self._merger, self._timeout), disk.changing(self.path):
            with holding(self._writer, self._timeout), commits.cleaning_up(self.path):
                # Always a new log: the old one may end in a record that was never committed.
                commits.publish(self.path, self.state().manifest, self.snapshot())
            self._merge(self._plan(QUICK_ROWS, thorough=False))  # or each erasure would leave a small shard
            self._merge([[shard] for shard in self._shards() if len(shard.removed)])
            with holding(self._writer, self._timeout):
                folder.erase_unused(self.path, self.state().manifest)

    def check(self) -> list[str]:
        """Verify every byte on disk. Returns a message for each fault."""
        try:
            state = Reader(self.path, self.uuid, self._declared).refresh()
        except StoreError as error:
            return [str(error)]
        parts = [segment.part for segment in state.snapshot.segments]
        problems = [problem for part in parts if isinstance(part, Shard) for problem in part.problems()]
        if state.bad_last_record:
            problems.append(
                f"{state.log_path} ends in a record that fails its checksum and is ignored; "
                "repeat the last change to the index"
            )
        return problems

    def close(self) -> None:
        self._reader.close()

    def _part(self, batch: Batch) -> MemoryPart:
        self.snapshot().schema.check(batch.rows.dtype, self.path)
        return MemoryPart.of(batch)

    def _append(self, state: State, part: MemoryPart, gone: Slots) -> Snapshot:
        full = state.log_records > LOG_ROWS or (state.tail.count if state.tail else 0) + part.count > LOG_ROWS
        if full or not state.manifest.lists(state.snapshot.schema):
            commits.publish(self.path, state.manifest, state.snapshot)
            self._merge_limit = max(self._merge_limit, QUICK_ROWS)
            state = self._reader.refresh()
        after, freed = commits.advance(state.snapshot, [part] if part.count else [], gone)
        if part.count or len(freed):
            if self._durable_log != state.manifest.log:
                commits.clean_up(self.path)
                self._durable_log = state.manifest.log
            commits.append(self.path, state, after, freed, part)
        return after

    def _publish(self, state: State, part: MemoryPart, gone: Slots, staged: Sequence[str]) -> Snapshot:
        entries = [self._staged(name) for name in staged]
        if part.count:
            path = commits.new_shard_path(self.path)
            entries.append(write_shard(path, [Segment(part)], state.snapshot.schema, self._arrange))
        shards: list[Part] = []
        first_id = state.snapshot.next_id
        for entry in entries:
            shards.append(commits.adopt(self.path, replace(entry, first_id=first_id), state.snapshot.schema))
            first_id += entry.rows
        after, freed = commits.advance(state.snapshot, shards, gone)
        if shards or len(freed):
            commits.publish(self.path, state.manifest, after)
        for name in staged:
            disk.delete((self.path / name).with_suffix(".json"))
        if len(after.segments) >= MAX_SHARDS:
            self._merge_limit = SHARD_ROWS
        return after

    def _staged(self, name: str) -> ShardEntry:
        path = self.path / name
        if not path.is_file():
            raise StoreError(
                f"the staged shard {path} is missing; "
                "every worker must see the index's folder, and an erasure deletes staged shards. Add the images again"
            )
        return ShardEntry.from_json(read_checksummed_json(path.with_suffix(".json"))[-1])

    def _merge_if_possible(self, limit: int) -> None:
        """The rows are safe already, so a merge that cannot be done now is left for later."""
        try:
            if not self._plan(limit, thorough=False) or not self._merger.acquire(0):
                return
            try:
                self._merge(self._plan(limit, thorough=False))
            finally:
                self._merger.release()
        except (OSError, StoreError) as error:
            _logger.warning("the shards of %s were left unmerged: %s", self.path, error)

    def _plan(self, limit: int, *, thorough: bool) -> list[list[Segment]]:
        return plan_merges(self._shards(), limit=limit, thorough=thorough)

    def _shards(self) -> list[Segment]:
        return [s for s in self.snapshot().segments if isinstance(s.part, Shard) and s.live]

    def _merge(self, groups: list[list[Segment]]) -> None:
        """Needs the merger's lock. Other writers wait only while each finished shard is swapped in."""
        folder.delete_unfinished_merges(self.path)
        while groups:
            group = groups.pop()  # so that its files are unmapped, and their space freed, before the next
            path = self.path / disk.unique_name("merging", ".h5")
            try:
                entry = write_shard(path, group, self.snapshot().schema, self._arrange)
                with holding(self._writer, self._timeout), commits.cleaning_up(self.path):
                    state = self._reader.refresh()
                    after = commits.substitute(
                        state.snapshot, group, commits.adopt(self.path, entry, state.snapshot.schema)
                    )
                    commits.publish(self.path, state.manifest, after, log_to_shard=False)
            finally:
                disk.delete(path)
            self._reader.refresh()


def _create(root: Path, settings: dict[str, Any], schema: Schema, timeout: float) -> None:
    with disk.changing(root):
        make_folder(root)
        with holding(FolderLock(root / folder.WRITER_LOCK), timeout):
            if not folder.has_index(root):
                manifest = Manifest(str(uuid.uuid4()), settings, {}, frozenset(), "", ())
                commits.publish(root, manifest, Snapshot((), schema, "", 0, 0))

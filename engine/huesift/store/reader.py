"""Following an index's commits, without its lock and without writing anything."""

import itertools
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from huesift.errors import StoreError
from huesift.filesystem import file_version, open_shared
from huesift.store import disk, log
from huesift.store.fields import kinds_in
from huesift.store.locks import ThreadLock
from huesift.store.manifest import MANIFEST, Manifest
from huesift.store.parts import MemoryPart, Shard
from huesift.store.schema import Schema
from huesift.store.segment import Segment
from huesift.store.snapshot import Snapshot

FileVersion = tuple[int, ...] | None


@dataclass(frozen=True)
class State:
    """A snapshot, and how far into which files it was read."""

    manifest: Manifest
    manifest_version: FileVersion
    snapshot: Snapshot
    log_path: str
    log_version: FileVersion = (
        None  # None while the log has a torn end, which a writer may replace at any time
    )
    log_records: int = 0
    log_end: int = 0
    last_at: int = 0
    last_header: bytes = b""
    bad_last_record: bool = False
    tail: MemoryPart | None = None  # the log's rows


class Reader:
    """Gives the latest snapshot, reading only what has changed since the one before."""

    def __init__(self, folder: Path, uuid: str, declared: Schema) -> None:
        self._folder = folder
        self._manifest_path = str(folder / MANIFEST)
        self._uuid = uuid
        self._declared = declared
        self._lock = ThreadLock()
        self._state: State | None = None
        self._closed = False

    def snapshot(self) -> Snapshot:
        state = self._state
        if (
            state is not None
            and state.log_version is not None
            and state.log_version == _version_of(state.log_path)
            and state.manifest_version == _version_of(self._manifest_path)
        ):
            return state.snapshot
        return self.refresh().snapshot

    def refresh(self) -> State:
        """The latest commit, by reading the log rather than trusting its size and time."""
        with self._lock.threads:
            if self._closed:
                raise StoreError(f"the index {self._folder} is closed; open it again")
            state = self._state
            try:
                if state is not None and state.manifest_version == _version_of(self._manifest_path):
                    state = self._follow_log(state)
                else:
                    state = None
            except StoreError:
                state = None  # a writer may have moved on; real damage is found again below
            self._state = state or self._load()
            return self._state

    def close(self) -> None:
        """Let go of the maps. Each is unmapped when the last array that views it goes."""
        with self._lock.threads:
            self._closed = True
            self._state = None

    def _load(self) -> State:
        failed_on = None
        while True:
            file_state = _version_of(self._manifest_path)
            manifest = Manifest.read(self._folder)
            if manifest.uuid != self._uuid:
                raise StoreError(f"{self._folder} now holds another index; open it again")
            try:
                return self._follow_log(self._open_shards(manifest, file_state))
            except StoreError:
                # A writer deletes the files of the manifest it replaces, and overwrites a torn record.
                # Only a fault that shows twice under one manifest is real.
                if failed_on == manifest.log:
                    raise
                failed_on = manifest.log

    def _open_shards(self, manifest: Manifest, file_state: FileVersion) -> State:
        known = {s.name: s.part for s in self._state.snapshot.segments} if self._state else {}
        schema = manifest.schema(self._declared, self._folder)
        segments, start = [], 0
        for entry in manifest.shards:
            segments.append(Segment(known.get(entry.name) or Shard(self._folder, entry, schema), start))
            start += entry.rows
        snapshot = Snapshot(tuple(segments), schema, "", 0, 0, manifest.fields)
        return State(manifest, file_state, snapshot, str(self._folder / manifest.log))

    def _follow_log(self, state: State) -> State:
        path = self._folder / state.manifest.log
        with disk.reading(path), open_shared(path) as file:
            file_state = _version_of(file.fileno())
            file.seek(state.last_at)
            if file.read(len(state.last_header)) != state.last_header:
                raise disk.damaged(path, "lost a record")  # as when a writer takes back a failed commit
            file.seek(state.log_end)
            data = file.read()
        parsed = log.parse(data, path, state.manifest)
        if not parsed.records and not state.log_records:
            raise disk.damaged(path, "lacks its first record")
        state = replace(
            state,
            log_version=file_state if parsed.end == len(data) else None,
            bad_last_record=parsed.bad_last_record,
        )
        if not parsed.records:
            return state
        header = data[parsed.last : parsed.last + log.HEADER_BYTES]
        tail = _grow_tail(state, parsed.records)
        latest, end = parsed.records[-1], state.log_end + parsed.end
        version = f"{path.stem}-{end}-{header[-8:].hex()}"
        segments = _segments(state, tail, parsed.records)
        fields = state.manifest.fields | tail.kinds if tail else state.manifest.fields
        return replace(
            state,
            snapshot=Snapshot(
                segments, state.snapshot.schema, version, latest.next_id, latest.visible, fields
            ),
            log_records=state.log_records + len(parsed.records),
            log_end=end,
            last_at=state.log_end + parsed.last,
            last_header=header,
            tail=tail,
        )


def _grow_tail(state: State, records: list[log.Record]) -> MemoryPart | None:
    """Earlier snapshots share the columns, but see only the rows that they had."""
    schema, old, adding = state.snapshot.schema, state.tail, [record for record in records if record.keys]
    if not adding:
        return old
    columns, at = (dict(old.columns), old.count) if old else ({}, 0)
    for stored, alike in itertools.groupby(adding, lambda record: record.columns):
        names = list(map(schema.own_name, stored.split()))
        rows = np.frombuffer(b"".join(record.rows for record in alike), schema.dtype_of(names))
        for name in names:
            if name not in columns:
                columns[name] = np.zeros(log.LOG_ROWS, schema.dtype[name])
                if (default := schema.default(name)) != 0:
                    columns[name][:] = default
            columns[name][at : at + len(rows)] = rows[name]
        at += len(rows)
    keys = [key for record in adding for key in record.keys]
    notes = [note for record in adding for note in record.notes]
    meta = [each for record in adding for each in record.meta]
    kinds = kinds_in(meta)
    if old:
        keys, notes, meta = old.lists["key"] + keys, old.lists["note"] + notes, [*old.meta, *meta]
        kinds |= old.kinds
    name = f"{state.manifest.log}:{at}"
    return MemoryPart(name, records[-1].next_id - at, columns, keys, notes, meta, kinds)


def _segments(state: State, tail: MemoryPart | None, records: list[log.Record]) -> tuple[Segment, ...]:
    segments = list(state.snapshot.segments)
    if tail is not None and state.tail is None:
        segments.append(Segment(tail, state.snapshot.end))
    elif tail is not None and tail is not state.tail:
        segments[-1] = Segment(tail, segments[-1].start, segments[-1].removed)
    removed = np.sort(np.frombuffer(b"".join(record.removed for record in records), "<i8"))
    return tuple(segment.without(removed) for segment in segments) if len(removed) else tuple(segments)


def _version_of(file: str | int) -> FileVersion:
    try:
        return file_version(os.stat(file))
    except OSError:
        return None

"""The steps of a commit, in the order that makes it atomic. All run under the writer's lock."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from huesift.errors import InputError, StoreError
from huesift.filesystem import sync_folder
from huesift.meta import MAX_FIELDS
from huesift.store import disk, tables
from huesift.store.batch import Slots
from huesift.store.fields import field_names
from huesift.store.folder import delete_unused
from huesift.store.log import Record
from huesift.store.manifest import MANIFEST, Manifest, ShardEntry
from huesift.store.parts import MemoryPart, Part, Shard
from huesift.store.reader import State
from huesift.store.schema import Schema
from huesift.store.segment import Segment, join
from huesift.store.selection import Selection
from huesift.store.shard_writing import write_shard
from huesift.store.snapshot import Snapshot


def advance(snapshot: Snapshot, parts: Sequence[Part], remove: Slots) -> tuple[Snapshot, Slots]:
    """The snapshot with `parts` added and the ids `remove` removed, and the slots that this frees.

    Each part's ids must run on from the one before. A row replaces any earlier one with its key.
    """
    fields = snapshot.fields.union(*(part.kinds for part in parts))
    if len(names := field_names(fields)) > MAX_FIELDS:
        raise InputError(
            f"the index would have {len(names):,} metadata fields, and holds at most {MAX_FIELDS}; "
            "use fewer names, and put what varies in their values"
        )
    added, start = [], snapshot.end
    for part in parts:
        added.append(Segment(part, start))
        start += part.count
    segments = (*snapshot.segments, *added)
    new = join([segment.start + segment.column("id").argsort() for segment in added])
    keys = Selection(segments, new, snapshot.schema).texts("key")
    latest = dict(zip(keys, new.tolist(), strict=True))
    freed = [snapshot.find_encoded_keys(list(latest))]
    if len(latest) < len(keys):
        freed.append(np.setdiff1d(new, list(latest.values())))
    if len(remove):
        freed.append(snapshot.find_ids(remove))
    slots = join(freed)
    slots = tables.distinct(slots[slots >= 0])
    visible = len(snapshot) + sum(part.count - part.broken for part in parts)
    if len(slots):
        visible -= int(np.count_nonzero(Selection(segments, slots, snapshot.schema).take("broken") == 0))
        segments = tuple(segment.without(slots) for segment in segments)
    return replace(
        snapshot, segments=segments, next_id=snapshot.next_id + len(new), visible=visible, fields=fields
    ), slots


def substitute(snapshot: Snapshot, sources: Sequence[Segment], merged: Shard) -> Snapshot:
    """The snapshot with `merged` in place of `sources`, less the rows removed while it was written.

    The result must only be published, not read: its segments keep their old starts.
    """
    kept = {segment.name: segment for segment in snapshot.segments}
    lost = []
    for source in sources:
        now = kept.pop(source.name, None)  # a shard goes once all its rows are removed
        if now is None or now.live < source.live:
            removed = np.arange(source.count) if now is None else now.removed
            lost.append(source.part.take("id", np.setdiff1d(removed, source.removed, assume_unique=True)))
    segment = Segment(merged)
    rows = np.sort(replace(snapshot, segments=(segment,)).find_ids(join(lost)))
    segments = sorted((*kept.values(), segment.without(rows)), key=lambda s: s.part.first_id)
    return replace(snapshot, segments=tuple(segments))


def append(folder: Path, state: State, after: Snapshot, freed: Slots, part: MemoryPart) -> None:
    """Commit by one record in the log."""
    record = Record.of(after.next_id, after.visible, freed, part, after.schema)
    disk.append(folder / state.manifest.log, state.log_end, record.to_bytes(state.manifest.log))


def publish(folder: Path, manifest: Manifest, snapshot: Snapshot, *, log_to_shard: bool = True) -> None:
    """Commit by a new manifest with a new log. The old log's rows become a shard, or else move to it.

    Both are in the current format and the old shards stay as they are, so this also migrates an index.
    """
    shards, removed, start = [], [], 0
    tail = None
    for segment in snapshot.segments:
        part = segment.part
        if not segment.live:
            continue
        if isinstance(part, Shard):
            shards.append(part.entry)
        elif log_to_shard:
            shards.append(write_shard(new_shard_path(folder), [segment], snapshot.schema, None))
            start += segment.live
            continue
        elif isinstance(part, MemoryPart):
            tail = part
        removed.append(segment.removed + start)
        start += segment.count
    log, schema = disk.unique_name("log", ".bin"), snapshot.schema
    manifest = Manifest(manifest.uuid, manifest.settings, schema.stored, snapshot.fields, log, tuple(shards))
    first = Record.of(snapshot.next_id, snapshot.visible, join(removed), tail, schema)
    disk.write_file(folder / manifest.log, [first.to_bytes(manifest.log)])
    sync_folder(folder)  # the files must outlive a power cut if the manifest that names them does
    disk.replace_file(folder / MANIFEST, [manifest.to_bytes()])
    delete_unused(folder, manifest)


def new_shard_path(folder: Path) -> Path:
    return folder / disk.unique_name("shard", ".h5")


def adopt(folder: Path, entry: ShardEntry, schema: Schema) -> Shard:
    """Give a shard that was written without the lock its lasting name."""
    path = new_shard_path(folder)
    disk.rename(folder / entry.name, path)
    return Shard(folder, replace(entry, name=path.name), schema)


@contextlib.contextmanager
def cleaning_up(folder: Path) -> Iterator[None]:
    """Give back the space that a failed commit took."""
    try:
        yield
    except BaseException:
        with contextlib.suppress(OSError, StoreError):
            clean_up(folder)
        raise


def clean_up(folder: Path) -> None:
    """Make the manifest durable, should its writer have died too soon, and delete what it does not name."""
    sync_folder(folder)
    delete_unused(folder, Manifest.read(folder))

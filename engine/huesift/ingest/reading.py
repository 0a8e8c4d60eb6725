"""Read: what a worker does with a chunk. It fetches, hashes, looks up, decodes and describes."""

import functools
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from huesift.decode import decode
from huesift.describe.rows import Describer, describer_for
from huesift.errors import DecoderError, ImageError, StoreError
from huesift.ingest.cache import Standard
from huesift.ingest.chunks import Chunk
from huesift.ingest.writing import COMMIT_ROWS, joined
from huesift.meta import Changes, Meta, changed
from huesift.opening import classes_of, open_store
from huesift.sources.entries import ARCHIVE, CALLER, FILE, Entry, Skipped
from huesift.sources.fetching import Content, batches
from huesift.sources.rules import Rules
from huesift.store import Batch, Snapshot, Store
from huesift.workers.pool import Failed, deadline

Mask = NDArray[np.bool_]


class Job:
    """What all of a run's chunks share. In another process it opens the store for itself."""

    def __init__(
        self, store: Store, rules: Rules, *, min_size: int, keypoints: bool, meta: Changes, stage: bool
    ) -> None:
        self._store: Store | None = store
        self._address = os.path.abspath(store.path), store.uuid
        self.classes, self.rules, self.min_size = classes_of(store), rules, min_size
        self.keypoints = keypoints
        self.meta = meta  #: for every row, under what its entry says
        snapshot, dtype = store.snapshot(), self.describer.dtype
        self.standard = Standard.of(store.path, snapshot, dtype)
        self.was_empty = not snapshot.segments  #: if the index was, there is nothing to look up
        others = snapshot.schema.columns.keys() - set(dtype.names or ())
        has_others = any(segment.has(name) for segment in snapshot.segments for name in others)
        #: The type of rows, if stored ones have columns that this run does not describe: a reused row keeps them.
        self.wider_dtype = snapshot.dtype if has_others else None
        self.stage = stage  #: write shards rather than return rows

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_store": None}

    @property
    def describer(self) -> Describer:
        return describer_for(self.classes, self.keypoints)

    @property
    def store(self) -> Store:
        return self._store or _worker_store(*self._address, os.getpid())


@functools.lru_cache(maxsize=1)
def _worker_store(path: str, uuid: str, pid: int) -> Store:
    store = open_store(path) if os.path.isdir(path) else None
    if store is None or store.uuid != uuid:
        raise StoreError(f"a worker does not see the index at {path}; put it in a folder that all share")
    return store


@dataclass(slots=True)
class Tally:
    """What became of some entries, besides their rows. Tallies add up."""

    counts: Counter[str] = field(default_factory=Counter)  #: by the names of `Summary`'s fields
    skipped: list[Skipped] = field(default_factory=list)  #: got no row, and are tried again by the next run
    stale: list[int] = field(default_factory=list)  #: ids of rows whose file is a picture no more
    reused: list[bytes] = field(default_factory=list)  #: digests of local files whose content was known

    def __iadd__(self, other: "Tally") -> "Tally":
        self.counts.update(other.counts)
        self.skipped += other.skipped
        self.stale += other.stale
        self.reused += other.reused
        return self


@dataclass(slots=True)
class Outcome:
    """A chunk's rows, or the shards that hold them, and what the next run need not read again."""

    batch: Batch | None = None
    shards: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    others: list[Entry] = field(default_factory=list)  #: files and objects that are not pictures
    small: list[Entry] = field(default_factory=list)  #: pictures under `min_size`
    refused: list[Entry] = field(default_factory=list)  #: stored as unreadable
    finished: tuple[Entry, int] | None = None  #: an archive that was read whole, and its row count


def read_chunk(job: Job, chunk: Chunk) -> Outcome:
    whole = Outcome()
    waiting: list[Batch] = []
    keys: set[str] = set()
    for fetched in batches(chunk.listed(job.rules)):
        part = _read_batch(job, fetched)
        whole.tally += part.tally
        whole.others += part.others
        whole.small += part.small
        whole.refused += part.refused
        if part.batch is not None:
            waiting.append(part.batch)
            if chunk.archive is not None:
                keys.update(part.batch.keys)
        if job.stage and sum(map(len, waiting)) >= COMMIT_ROWS:
            whole.shards.append(job.store.stage(joined(waiting)))
            waiting = []
    if waiting and job.stage:
        whole.shards.append(job.store.stage(joined(waiting)))
    elif waiting:
        whole.batch = joined(waiting)
    if chunk.archive is not None and not whole.tally.skipped:
        whole.finished = chunk.archive, len(keys)
    return whole


def _read_batch(job: Job, fetched: Sequence[tuple[Entry, Content]]) -> Outcome:
    """The rows for a few entries: copied from a row with the same digest if there is one, or else described."""
    snapshot = None if job.was_empty else job.store.snapshot()
    others = [entry for entry, content in fetched if content is None]
    skipped = [
        Skipped(entry.key, content.reason) for entry, content in fetched if isinstance(content, Failed)
    ]
    tally = Tally(Counter(other_files=len(others)), skipped, _stale_ids(snapshot, others))
    outcome = Outcome(tally=tally, others=[entry for entry in others if entry.origin != ARCHIVE])
    pictures = [(entry, content) for entry, content in fetched if isinstance(content, (bytes, ImageError))]
    if not pictures:
        return outcome
    entries = [entry for entry, _ in pictures]
    digests = np.frombuffer(b"".join([_digest(*picture) for picture in pictures]), "<u8").reshape(-1, 2)
    known, twins, meta = _look_up(snapshot, entries, digests)
    reused = twins >= 0
    if snapshot is not None:
        reused[reused] = ~job.standard.outdated(snapshot, twins[reused])
    rows = np.zeros(len(entries), job.describer.dtype)
    problems = _describe(job.describer, pictures, rows, np.flatnonzero(~reused).tolist())
    if snapshot is not None:
        rows = snapshot.schema.converted(rows, rows.dtype if job.wider_dtype is None else job.wider_dtype)
        if reused.any():
            rows[reused] = snapshot.schema.converted(snapshot.batch(twins[reused]).rows, rows.dtype)

    wanted, notes = np.ones(len(rows), bool), [""] * len(rows)
    for at, problem in problems.items():
        # No broken row is stored for a failure of ours, which the next run retries. Nor is one for an image that
        # the caller gave by key, where it could replace a good row.
        if isinstance(problem, Failed) or entries[at].origin == CALLER:
            wanted[at] = False
            skipped.append(
                Skipped(entries[at].key, problem.reason if isinstance(problem, Failed) else problem)
            )
        else:
            rows["broken"][at], notes[at] = 1, problem
            outcome.refused.append(entries[at]._replace(content=None))
    _fill_file_columns(rows, entries, digests)

    readable = wanted & (rows["broken"] == 0)
    # A row that exists is kept up to date, whatever its size.
    small = readable & ~known & (np.minimum(rows["width"], rows["height"]) < job.min_size)
    outcome.small = [
        entries[at] for at in np.flatnonzero(small) if entries[at].origin not in (CALLER, ARCHIVE)
    ]
    readable &= ~small
    reused &= readable & (rows["origin"] != CALLER)
    tally.reused = [
        digest.tobytes() for digest in digests[readable & (twins >= 0) & (rows["origin"] == FILE)]
    ]
    tally.counts.update(
        added=int((readable & ~reused).sum()),
        unchanged=int((reused & known).sum()),
        moved=int((reused & ~known).sum()),
        too_small=int(small.sum()),
    )
    if kept := np.flatnonzero(wanted & ~small).tolist():
        rows = rows if len(kept) == len(rows) else rows[kept]
        meta = [changed(changed(meta[at], job.meta), entries[at].meta) for at in kept]
        outcome.batch = Batch(rows, [entries[at].key for at in kept], [notes[at] for at in kept], meta)
    return outcome


def _stale_ids(snapshot: Snapshot | None, others: Sequence[Entry]) -> list[int]:
    if snapshot is None or not others:
        return []
    slots = snapshot.find_keys([entry.key for entry in others])
    slots = slots[slots >= 0]
    ids: list[int] = snapshot.take("id", slots[snapshot.take("origin", slots) != CALLER]).tolist()
    return ids


def _digest(entry: Entry, content: bytes | ImageError) -> bytes:
    if isinstance(entry.content, np.ndarray):
        return entry.content["digest"].tobytes()
    # A file that was refused unread must match no other.
    return xxhash.xxh3_128_digest(content if isinstance(content, bytes) else ascii(entry[:6]).encode())


def _look_up(
    snapshot: Snapshot | None, entries: Sequence[Entry], digests: NDArray[np.uint64]
) -> tuple[Mask, NDArray[np.int64], list[Meta]]:
    """For each entry: whether its key has a row; the slot of a readable row with its content, or -1; its metadata.

    Metadata stays with its key, or follows a file that has moved.
    """
    meta = [Meta()] * len(entries)
    if snapshot is None:
        return np.zeros(len(entries), bool), np.full(len(entries), -1), meta
    same_key, twins = snapshot.find_keys([entry.key for entry in entries]), snapshot.find_digests(digests)
    twins[~snapshot.has_unbroken_row(twins)] = -1
    if snapshot.fields:
        found = twins[twins >= 0]
        sources = zip(
            snapshot.keys(found), snapshot.metadata(found), snapshot.take("origin", found), strict=True
        )
        for at, (key, had, origin) in zip(np.flatnonzero(twins >= 0).tolist(), sources, strict=True):
            if had and origin == entries[at].origin == FILE and not os.path.lexists(key):
                meta[at] = had
        known = np.flatnonzero(same_key >= 0)
        for at, had in zip(known.tolist(), snapshot.metadata(same_key[known]), strict=True):
            meta[at] = had
    return same_key >= 0, twins, meta


def _describe(
    describer: Describer,
    pictures: Sequence[tuple[Entry, bytes | ImageError]],
    rows: NDArray[np.void],
    which: list[int],
) -> dict[int, str | Failed]:
    """Fill some rows. For each that stays empty, returns its file's damage, or `Failed` if the fault is ours."""
    problems: dict[int, str | Failed] = {}
    describe_into, side = describer.describe_into, describer.side
    for at in which:
        entry, content = pictures[at]
        deadline()
        try:
            if isinstance(content, ImageError):
                problems[at] = str(content)
            elif isinstance(entry.content, np.ndarray):
                rows[at] = entry.content[0]
            else:
                describe_into(decode(content, side=side, rough=True), rows, at)
        except Exception as error:
            is_damage = isinstance(error, ImageError) and not isinstance(error, DecoderError)
            problems[at] = str(error) if is_damage else Failed.of(error)
    return problems


def _fill_file_columns(rows: NDArray[np.void], entries: Sequence[Entry], digests: NDArray[np.uint64]) -> None:
    _, origins, sizes, mtimes, stamps, places, carried, _ = zip(*entries, strict=True)
    rows["digest"], rows["origin"], rows["stamp"], rows["place"] = digests, origins, stamps, places
    rows["size"] = [
        row["size"][0] if isinstance(row, np.ndarray) else size
        for row, size in zip(carried, sizes, strict=True)
    ]
    fits = max(map(abs, mtimes)) < 2**63
    rows["mtime"] = mtimes if fits else [mtime if abs(mtime) < 2**63 else 0 for mtime in mtimes]

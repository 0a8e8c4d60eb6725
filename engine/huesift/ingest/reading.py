"""What a worker does with a chunk: fetch, hash, look up, decode, describe."""

import functools
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from huesift.decode import MAX_BYTES, decode
from huesift.describe.classes import Classes
from huesift.describe.columns import WORKING_SIDE, row_dtype
from huesift.describe.rows import describer_for
from huesift.errors import ImageError, StoreError
from huesift.images import read_one as read_one
from huesift.ingest.chunks import Chunk
from huesift.ingest.writing import COMMIT_ROWS, joined
from huesift.opening import open_store
from huesift.sources.entries import ARCHIVE, CALLER, FILE, Coverage, Entry, Skipped, reason_for
from huesift.sources.fetching import TOO_LARGE, contents
from huesift.sources.rules import Rules
from huesift.store import Batch, Snapshot, Store
from huesift.workers.pool import deadline


def warm(classes: Classes) -> None:
    """Load the kernel that describes."""
    read_one(np.zeros((WORKING_SIDE, WORKING_SIDE, 3), np.uint8), describer_for(classes))


@functools.lru_cache(maxsize=1)
def _worker_store(path: str, uuid: str, pid: int) -> Store:
    store = open_store(path) if os.path.isdir(path) else None
    if store is None or store.uuid != uuid:
        raise StoreError(f"a worker does not see the index at {path}; put it in a folder that all share")
    return store


class Job:
    """What all of a run's chunks share. In another process it opens the store for itself."""

    def __init__(
        self, store: Store, classes: Classes, rules: Rules, *, min_size: int, fresh: bool, stage: bool
    ) -> None:
        self._store: Store | None = store
        self._address = os.path.abspath(store.path), store.uuid
        self.classes, self.rules, self.min_size = classes, rules, min_size
        self.fresh = fresh  #: the index was empty, so there is nothing to look up
        self.stage = stage  #: write shards rather than return rows

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_store": None}

    @property
    def store(self) -> Store:
        return self._store or _worker_store(*self._address, os.getpid())


@dataclass(slots=True)
class Outcome:
    """What became of a chunk's entries."""

    batch: Batch | None = None
    shards: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)  #: by the names of `Summary`'s fields
    coverage: Coverage = field(default_factory=Coverage)  #: failures that may pass
    others: list[Entry] = field(default_factory=list)  #: files and objects that are not pictures
    small: list[Entry] = field(default_factory=list)  #: and those under the least size
    stale: list[int] = field(default_factory=list)  #: ids of rows whose file is a picture no more
    reused: list[bytes] = field(default_factory=list)  #: digests of known content under new paths
    finished: tuple[Entry, int] | None = None  #: an archive that was read whole, and its rows


def read_chunk(job: Job, chunk: Chunk) -> Outcome:
    outcome = Outcome()
    batches: list[Batch] = []
    keys: set[str] = set()
    for entries in chunk.pieces(job.rules, outcome.coverage):
        batches.append(_Piece(job, entries, outcome).read())
        if chunk.archive is not None:
            keys.update(batches[-1].keys)
        if job.stage and sum(len(batch.keys) for batch in batches) >= COMMIT_ROWS:
            outcome.shards.append(job.store.stage(joined(batches)))
            batches = []
    if any(batch.keys for batch in batches):
        if job.stage:
            outcome.shards.append(job.store.stage(joined(batches)))
        else:
            outcome.batch = joined(batches)
    if chunk.archive is not None and not outcome.coverage.held:
        outcome.finished = chunk.archive, len(keys)
    return outcome


class _Piece:
    """The rows for a few entries. Whatever can be is done for all of them at once."""

    def __init__(self, job: Job, entries: Sequence[Entry], outcome: Outcome) -> None:
        self._job, self._outcome = job, outcome
        self._snapshot: Snapshot | None = None if job.fresh else job.store.snapshot()
        self._entries: list[Entry] = []
        self._data: list[bytes] = []
        self._digests = bytearray()
        self._fetch(entries)
        count = len(self._entries)
        self._keys = [entry.key for entry in self._entries]
        self._rows = np.zeros(count, row_dtype(job.classes))
        self._notes = [""] * count
        self._wanted = np.ones(count, bool)  # gets a row
        self._known = np.zeros(count, bool)  # its key has a row already
        self._reused = np.zeros(count, bool)  # its content has

    def _fetch(self, entries: Sequence[Entry]) -> None:
        others = []
        for entry, data in zip(entries, contents(entries), strict=True):
            if isinstance(data, bytes):
                ready = isinstance(entry.content, np.ndarray)
                self._digests += entry.content["digest"].tobytes() if ready else xxhash.xxh3_128_digest(data)
            elif data is None:
                others.append(entry)
                continue
            elif data.args == (TOO_LARGE,):  # never hashed, so it must match nothing
                self._digests += xxhash.xxh3_128_digest(ascii(entry[:6]).encode())
                data = b""
            else:
                self._outcome.coverage.fail(entry.key, reason_for(data))
                continue
            self._entries.append(entry)
            self._data.append(data)
        self._outcome.counts["other_files"] += len(others)
        self._outcome.others += [entry for entry in others if entry.origin != ARCHIVE]
        if others and self._snapshot is not None:
            slots = self._snapshot.find_keys([entry.key for entry in others])
            slots = slots[slots >= 0]
            slots = slots[self._snapshot.take("origin", slots) != CALLER]
            self._outcome.stale += self._snapshot.take("id", slots).tolist()

    def read(self) -> Batch:
        rows, entries = self._rows, self._entries
        if not entries:
            return Batch(rows, [], [])
        digests = np.frombuffer(self._digests, "<u8").reshape(-1, 2)
        if self._snapshot is not None:
            self._look_up(self._snapshot, digests)
        self._decode(np.flatnonzero(~self._reused).tolist())
        _, origins, sizes, mtimes, stamps, places, carried, labels = zip(*entries, strict=True)
        rows["digest"], rows["origin"], rows["stamp"], rows["place"] = digests, origins, stamps, places
        rows["size"] = [
            c["size"][0] if isinstance(c, np.ndarray) else s for c, s in zip(carried, sizes, strict=True)
        ]
        rows["mtime"] = mtimes if max(map(abs, mtimes)) < 2**63 else [t * (abs(t) < 2**63) for t in mtimes]
        good = self._wanted & (rows["broken"] == 0)
        for at in np.flatnonzero(good).tolist() if labels.count(None) < len(labels) else ():
            if labels[at] is not None:
                self._notes[at] = labels[at]
        self._count(good, digests)
        if self._wanted.all():
            return Batch(rows, self._keys, self._notes)
        kept = np.flatnonzero(self._wanted).tolist()
        return Batch(rows[kept], [self._keys[at] for at in kept], [self._notes[at] for at in kept])

    def _look_up(self, snapshot: Snapshot, digests: NDArray[np.uint64]) -> None:
        """Copy the rows of known content. A label stays with its key, or follows a file that has moved."""
        old, twins = snapshot.find_keys(self._keys), snapshot.find_digests(digests)
        self._known = old >= 0
        self._reused = snapshot.is_sound(twins)
        if self._reused.any():
            found = snapshot.batch(twins[self._reused])
            self._rows[self._reused] = found.rows
            sources = zip(found.keys, found.notes, found.rows["origin"].tolist(), strict=True)
            for at, (key, note, origin) in zip(np.flatnonzero(self._reused).tolist(), sources, strict=True):
                if note and origin == self._entries[at].origin == FILE and not os.path.lexists(key):
                    self._notes[at] = note
        labelled = np.flatnonzero(snapshot.is_sound(old))
        for at, note in zip(labelled.tolist(), snapshot.notes(old[labelled]), strict=True):
            self._notes[at] = note

    def _decode(self, places: list[int]) -> None:
        if not places:
            return
        describe_into, rows = describer_for(self._job.classes).describe_into, self._rows
        for at in places:
            entry, data = self._entries[at], self._data[at]
            deadline()
            try:
                if entry.size > MAX_BYTES:
                    raise ImageError(TOO_LARGE)
                if isinstance(entry.content, np.ndarray):
                    rows[at] = entry.content[0]
                else:
                    describe_into(decode(data, side=WORKING_SIDE), rows, at)
            except ImageError as error:
                if entry.origin == CALLER:  # nothing could read it again, and its key may have a good row
                    self._wanted[at] = False
                    self._outcome.coverage.skipped.append(Skipped(entry.key, str(error)))
                else:
                    rows["broken"][at], self._notes[at] = 1, str(error)

    def _count(self, good: NDArray[np.bool_], digests: NDArray[np.uint64]) -> None:
        rows, outcome = self._rows, self._outcome
        # A row that exists is kept up to date, whatever its size.
        small = good & ~self._known & (np.minimum(rows["width"], rows["height"]) < self._job.min_size)
        self._wanted &= ~small
        good = good & ~small
        entries = (self._entries[at] for at in np.flatnonzero(small))
        outcome.small += [entry for entry in entries if entry.origin not in (CALLER, ARCHIVE)]
        reused = good & self._reused & (rows["origin"] != CALLER)
        outcome.reused += [digest.tobytes() for digest in digests[reused & (rows["origin"] == FILE)]]
        outcome.counts.update(
            added=int((good & ~reused).sum()),
            unchanged=int((reused & self._known).sum()),
            moved=int((reused & ~self._known).sum()),
            too_small=int(small.sum()),
        )

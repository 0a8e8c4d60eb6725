"""Bringing an index up to date with some sources."""

import contextlib
import functools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.describe.descriptor import Descriptor
from huesift.describe.rows import describer_for
from huesift.errors import InputError, StoreError
from huesift.images import descriptor_row, encoded, read_one
from huesift.ingest.changes import Changes, Stamps
from huesift.ingest.chunks import Dispatch
from huesift.ingest.memo import Memo
from huesift.ingest.reading import Job, Outcome, read_chunk, warm
from huesift.ingest.vanished import unseen, vanished
from huesift.ingest.writing import COMMIT_ROWS, Writer
from huesift.opening import classes_of
from huesift.progress import Progress, silent
from huesift.sources.entries import Entry, PathKeys, Skipped, archive_of, is_url
from huesift.sources.listing import Listing
from huesift.sources.rules import Rules
from huesift.store import Batch, Snapshot, Store
from huesift.store.tables import distinct
from huesift.workers.pool import Workers
from huesift.workers.threads import spans

__all__ = ["Skipped", "Summary", "add"]

Slots = NDArray[np.int64]


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    """What one call of `add` did."""

    added: int = 0  #: images that were new to the index
    unchanged: int = 0
    moved: int = 0  #: new paths whose content the index had: moves, renames and copies
    removed: int = 0  #: rows whose file has gone
    other_files: int = 0  #: not pictures
    too_small: int = 0  #: under `min_size`
    skipped: tuple[Skipped, ...] = ()
    #: The rows that the sources come to, unreadable files included, in rising order.
    ids: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64), repr=False, compare=False)


def add(
    store: Store,
    items: Any,
    *,
    workers: Workers,
    labels: Mapping[str, str] | None = None,
    exclude: str | Iterable[str] = (),
    min_size: int = 0,
    progress: Progress = silent,
) -> Summary:
    """Read what is new or changed among `items`, and drop what has gone from the folders among them."""
    if not isinstance(min_size, int | np.integer) or min_size < 0:
        raise InputError(f"min_size is {min_size!r}; give a whole number of pixels from 0")
    return _Run(
        store, items, workers, labels_by_key(labels or {}), Rules(exclude), int(min_size), progress
    ).run()


def labels_by_key(labels: Mapping[str, str]) -> dict[str, str]:
    """Labels under the names given, and under the keys that those come to as paths. None is no label."""
    if not hasattr(labels, "items") or not all(isinstance(name, str | os.PathLike) for name in labels):
        raise InputError(f"labels is {labels!r:.80}; give a dict from each key or path to its label")
    given = {os.fspath(name): str(label) for name, label in labels.items() if label is not None}
    key = PathKeys()
    paths = ((name, archive_of(name)) for name in given if not is_url(name) and "\0" not in name)
    return {key(file) + name[len(file) :]: given[name] for name, file in paths} | given


class _Run:
    def __init__(
        self,
        store: Store,
        items: Any,
        workers: Workers,
        labels: dict[str, str],
        rules: Rules,
        min_size: int,
        progress: Progress,
    ) -> None:
        self._store, self._labels, self._rules, self._min_size = store, labels, rules, min_size
        self._before = before = store.snapshot()
        self._listing = Listing(
            items, rules, self._capture, lambda keys: (before.find_keys(keys) >= 0).tolist()
        )
        self._coverage = self._listing.coverage
        self._counts: Counter[str] = Counter()
        self._memo = Memo(store.path, rules, min_size)
        self._changes = Changes(before, self._memo, self._coverage, self._counts)
        self._dispatch = Dispatch(workers, rules, self._coverage, progress)
        self._job = Job(
            store,
            classes_of(store),
            rules,
            min_size=min_size,
            fresh=not before.segments,
            stage=workers.client is not None,
        )
        self._writer = Writer(store)
        self._opened: dict[str, Entry] = {}  # archives that were read, and are not yet in the memo
        self._stale: list[int] = []
        self._reused: list[bytes] = []
        self._failure: Exception | None = None

    def run(self) -> Summary:
        chunks = self._dispatch.plan(self._listing, self._sift_archives, self._sift_entries)
        outcomes = self._dispatch.run(
            functools.partial(read_chunk, self._job), chunks, functools.partial(warm, self._job.classes)
        )
        try:
            with contextlib.closing(outcomes):
                for outcome in outcomes:
                    self._take(outcome)
            self._writer.flush()
        except (KeyboardInterrupt, StoreError):
            self._writer.abandon()
            raise
        except Exception:
            self._writer.flush()
            raise
        if self._failure is not None:
            raise self._failure
        return self._finish()

    def _capture(self, image: Any) -> Any:
        if isinstance(image, Descriptor):
            return descriptor_row(image, self._job.classes)
        data = encoded(image)
        # Describing pixels costs little more than the copy that sending them to a worker would need.
        return read_one(image, describer_for(self._job.classes))[0].rows if data is None else data

    def _sift_archives(self, archives: Iterable[Entry]) -> Iterable[Entry]:
        self._opened = {archive.key: archive for archive in self._changes.archives(archives)}
        return self._opened.values()

    def _until_failure(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """If the caller's iterable raises, what it gave before is stored first: it may not come again."""
        try:
            yield from entries
        except Exception as error:
            self._failure = error

    def _sift_entries(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        changed, labels = self._changes.entries(self._until_failure(entries)), self._labels
        return (entry._replace(label=labels.get(entry.key)) for entry in changed) if labels else changed

    def _take(self, outcome: Outcome) -> None:
        self._writer.put(outcome.batch, outcome.shards)
        self._counts.update(outcome.counts)
        self._coverage.held |= outcome.coverage.held
        self._coverage.skipped += outcome.coverage.skipped
        self._stale += outcome.stale
        self._reused += outcome.reused
        statements = [*map(self._memo.other, outcome.others), *map(self._memo.small, outcome.small)]
        if outcome.finished is not None:  # noted at once, so that a killed run does not read it again
            statements.append(self._memo.archive(*outcome.finished))
            del self._opened[outcome.finished[0].key]
        self._memo.learn(statements)

    def _finish(self) -> Summary:
        before, now = self._before, self._store.snapshot()
        kept = np.concatenate([np.empty(0, np.int64), *self._changes.unchanged])
        self._counts["unchanged"] += int(np.count_nonzero(before.take("broken", kept) == 0))
        slots = distinct(now.find_ids(np.concatenate([before.take("id", kept), *self._writer.ids])))
        if len(slots) and slots[0] < 0:  # replaced, perhaps by another process at work on the same sources
            others = unseen(now, slots[1:], self._coverage, self._rules)[0]
            slots = np.concatenate([slots[1:], others[now.take("id", others) >= before.next_id]])

        gone = now.take("id", vanished(now, slots, self._reused, self._coverage, self._rules))
        gone = distinct(np.concatenate([gone[gone < before.next_id], np.array(self._stale, np.int64)]))
        self._note_archives(now)

        broken = now.take("broken", slots) != 0
        skipped = [*self._coverage.skipped, *map(Skipped, now.keys(slots[broken]), now.notes(slots[broken]))]
        small = ~broken & (np.minimum(now.take("width", slots), now.take("height", slots)) < self._min_size)
        ids = np.concatenate([now.take("id", slots[broken]), self._relabel(now, slots[~broken & ~small])])
        self._counts["too_small"] += int(small.sum())
        self._counts["unchanged"] = max(0, self._counts["unchanged"] - int(small.sum()))
        if len(gone):
            self._store.commit(remove=gone)
        if len(gone) or self._writer.ids:
            self._store.tidy()
        return Summary(
            **self._counts,
            removed=len(gone),
            skipped=tuple(sorted(set(skipped), key=lambda one: (one.key, one.reason))),
            ids=np.sort(ids),
        )

    def _note_archives(self, now: Snapshot) -> None:
        faulty = set(map(archive_of, self._coverage.held))
        if done := [archive for key, archive in self._opened.items() if key not in faulty]:
            stamps = Stamps(now)
            self._memo.learn([self._memo.archive(archive, len(stamps.slots(archive))) for archive in done])

    def _relabel(self, now: Snapshot, slots: Slots) -> NDArray[np.int64]:
        """Rewrite the rows whose label differs from the one given. Returns the ids that `slots` then have."""
        ids: NDArray[np.int64] = now.take("id", slots)
        for span in spans(len(slots), COMMIT_ROWS) if self._labels else ():
            keys, notes = now.keys(slots[span]), now.notes(slots[span])
            labels: Sequence[str] = list(map(self._labels.get, keys, notes))
            if differ := [at for at, label in enumerate(labels) if label != notes[at]]:
                old = now.batch(slots[span][differ])
                new = self._store.commit(Batch(old.rows, old.keys, [labels[at] for at in differ]))
                self._writer.ids.append(new)
                ids[span][differ] = new
        return ids

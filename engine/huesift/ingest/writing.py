"""Commit: store rows while the next ones are being read."""

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from types import TracebackType
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from huesift.errors import StoreError
from huesift.store import Batch, Store

Result = TypeVar("Result")

#: Bounds the memory that rows wait in, and makes shards large enough to be worth ordering.
COMMIT_ROWS = 16_384
#: Bounds the work that a killed run loses.
COMMIT_SECONDS = 10.0
#: New shards after which merging starts beside the reading, before the store has to stop and merge.
_TIDY_SHARDS = 64
#: How long Ctrl-C waits for a commit under way, which is atomic whether or not it gets to finish.
_GRACE_SECONDS = 0.4


def joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    dtype = batches[0].rows.dtype
    # As opaque records, rows are copied whole rather than field by field.
    rows = np.concatenate([batch.rows.view((np.void, dtype.itemsize)) for batch in batches]).view(dtype)
    keys = list(itertools.chain.from_iterable(batch.keys for batch in batches))
    notes = list(itertools.chain.from_iterable(batch.notes for batch in batches))
    return Batch(rows, keys, notes, list(itertools.chain.from_iterable(batch.meta for batch in batches)))


class Writer:
    """Gathers rows, or shards that workers staged, and commits them in order on another thread."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._batches: list[Batch] = []
        self._shards: list[str] = []
        self._rows = 0
        self._since = time.monotonic()
        self._running: Future[NDArray[np.int64]] | None = None
        self._tidying: Future[None] | None = None
        self._untidy = 0
        #: The ids of each finished commit.
        self.ids: list[NDArray[np.int64]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        """What was read is stored even after an error, unless the store is at fault or the user wants out."""
        if error is None or (isinstance(error, Exception) and not isinstance(error, StoreError)):
            self.flush()
        elif self._running is not None:
            wait([self._running], _GRACE_SECONDS)

    def put(self, batch: Batch | None, shards: Sequence[str] = ()) -> None:
        if batch is not None:
            if self._rows + len(batch.keys) > COMMIT_ROWS:
                self._start()
            self._batches.append(batch)
            self._rows += len(batch.keys)
        self._shards += shards
        if time.monotonic() - self._since > COMMIT_SECONDS:
            self._start()

    def flush(self) -> None:
        """Return once everything is durable."""
        self._wait()
        if self._batches or self._shards:
            self.ids.append(self._commit(*self._take()))
        if self._tidying is not None:
            self._tidying.result()

    def _take(self) -> tuple[list[Batch], list[str]]:
        taken = self._batches, self._shards
        self._batches, self._shards, self._rows, self._since = [], [], 0, time.monotonic()
        return taken

    def _commit(self, batches: list[Batch], shards: list[str]) -> NDArray[np.int64]:
        return self._store.commit(joined(batches) if batches else None, shards=shards)

    def _wait(self) -> None:
        if self._running is not None:
            self.ids.append(self._running.result())
            self._running = None

    def _start(self) -> None:
        self._wait()
        batches, shards = self._take()
        if not batches and not shards:
            return
        self._running = _in_background(lambda: self._commit(batches, shards))
        self._untidy += len(shards) + bool(batches)
        if self._untidy >= _TIDY_SHARDS and (self._tidying is None or self._tidying.done()):
            self._untidy, self._tidying = 0, _in_background(self._store.tidy)


def _in_background(work: Callable[[], Result]) -> Future[Result]:
    """On a daemon thread: an executor's would keep an interrupted program from exiting."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="huesift-writer", daemon=True).start()
    return future

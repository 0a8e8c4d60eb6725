"""The one seam through which work reaches threads, processes or a Dask cluster."""

import contextlib
import functools
import itertools
import logging
import multiprocessing
import operator
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from huesift.errors import HuesiftError
from huesift.workers import processes
from huesift.workers.hangs import deadline
from huesift.workers.processes import ProcessPool, WorkerDied, WorkerHung
from huesift.workers.threads import (
    CARRIED_BYTES,
    Result,
    Task,
    put_back,
    thread_map,
    weightless,
    worker_count,
)

__all__ = ["Crashed", "Failed", "Workers", "deadline"]

Item = TypeVar("Item")

#: Tasks in flight for each worker: enough that one slow task at the head leaves no core idle.
_AHEAD = 4
#: Items in one task by default: a few milliseconds each, against a fraction of one to send a task.
_BATCH_ITEMS = 8
#: A batch that carries this much is full, however few its items.
_BATCH_BYTES = CARRIED_BYTES // 32

_CRASHED = "reading it crashed the worker"

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Crashed(Generic[Task]):
    """Stands in for the result of a task that hung, or that killed its process twice."""

    task: Task
    reason: str


@dataclass(frozen=True, slots=True)
class Failed:
    """Stands in for the result of one item that raised an exception, hung, or killed its process."""

    reason: str

    @classmethod
    def of(cls, error: Exception) -> "Failed":
        """An exception in words for the user. One that nobody expected is named, and its traceback is logged."""
        if isinstance(error, OSError):
            return cls(error.strerror or str(error) or type(error).__name__)
        if isinstance(error, HuesiftError):
            return cls(str(error))
        _log.debug("unexpected failure", exc_info=error)
        return cls(f"unexpected {type(error).__name__}: {error}".removesuffix(": "))


class Workers:
    """Where tasks run. Processes start with the first task that needs them and serve until `close`.

    `isolate` is for a program that owns its process: every task runs in a worker process, and on Linux those
    are forked. `client` is a Dask client, whose cluster then runs every task.
    """

    def __init__(self, count: int | None = None, *, isolate: bool = False, client: Any = None) -> None:
        self.isolate = isolate
        self.client = client
        self.count = worker_count(count) if client is None else self._cluster_threads()
        self._pools: dict[int, ProcessPool] = {}  # by pid: a forked child needs its own
        self._locks: dict[int, threading.Lock] = {}
        weakref.finalize(self, _close, self._pools, wait=False)

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        *,
        heavy: bool,
        warm: Callable[[], object] | None = None,
        weigh: Callable[[Task], int] = weightless,
    ) -> Generator[Result | Crashed[Task], None, None]:
        """Results in order, with few tasks drawn ahead. A task may run twice, and no tasks start nothing.

        `heavy` says that the job is worth starting processes for. `warm` loads what the tasks need: it runs
        here just before processes start, so that kernels are compiled once and forks inherit them. `weigh`
        gives the bytes of content that a task carries, so that few large ones are in memory together.
        """
        rest = iter(tasks)
        first = deque(itertools.islice(rest, 1))
        if not first:
            return
        tasks = put_back(first, rest)
        wants_processes = self.isolate or (heavy and self.count > 1)
        if self.client is not None:
            from distributed import KilledWorker

            timed = functools.partial(processes.timed, function, processes.HANG_SECONDS)
            # Not `client.get_executor()`: it fails if a worker dies while its result is being fetched.
            submit = functools.partial(self.client.submit, timed, pure=False)
            yield from self._ordered(submit, tasks, KilledWorker, weigh)
        elif wants_processes and not multiprocessing.current_process().daemon:
            pool = self._processes(warm)
            yield from self._ordered(lambda task: pool.submit(function, task), tasks, WorkerDied, weigh)
        else:
            yield from thread_map(function, tasks, self.count, weigh)

    def map_batches(
        self,
        function: Callable[[Task], Result],
        batches: Iterable[Task],
        split: Callable[[Task], Iterable[Task] | None],
        *,
        heavy: bool,
        warm: Callable[[], object] | None = None,
        weigh: Callable[[Task], int] = weightless,
    ) -> Generator[Result | Crashed[Task], None, None]:
        """Like `map`, but a batch that crashes runs again as the parts that `split` gives, to find the cause.

        Only a batch for which `split` gives None comes back as `Crashed`.
        """
        options: dict[str, Any] = {"heavy": heavy, "warm": warm, "weigh": weigh}
        with contextlib.closing(self.map(function, batches, **options)) as results:
            for result in results:
                if isinstance(result, Crashed) and (parts := split(result.task)) is not None:
                    yield from self.map_batches(function, parts, split, **options)
                else:
                    yield result

    def map_items(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        *,
        count: int | None = None,
        batch: int = _BATCH_ITEMS,
        heavy: bool,
        warm: Callable[[], object] | None = None,
        weigh: Callable[[Item], int] = weightless,
    ) -> Generator[Result | Failed, None, None]:
        """`function(item)` for each item, in order. One that raises, hangs or crashes gives `Failed`, and no other.

        Items are drawn as needed and travel up to `batch` at a time; fewer if there are too few to keep every
        worker busy, which takes a `count` of them or a `len`.
        """
        if count := count or operator.length_hint(items):
            batch = max(1, min(batch, count // (_AHEAD * self.count)))
        results = self.map_batches(
            functools.partial(_each, function),
            _batched(items, batch, weigh),
            _singly,
            heavy=heavy,
            warm=warm,
            weigh=lambda some: sum(map(weigh, some)),
        )
        with contextlib.closing(results):
            for result in results:
                yield from [Failed(result.reason)] if isinstance(result, Crashed) else result

    def close(self) -> None:
        """End the processes. A Dask client stays open: it is the caller's."""
        _close(self._pools, wait=True)

    def _cluster_threads(self) -> int:
        threads: int = sum(self.client.nthreads().values())
        if not threads:
            _log.warning("the Dask cluster has no workers; tasks will wait for one to join")
        return max(1, threads)

    def _processes(self, warm: Callable[[], object] | None) -> Executor:
        pid = os.getpid()
        with self._locks.setdefault(pid, threading.Lock()):
            if pid not in self._pools:
                # fsspec's event loop and its open connections do not survive a fork.
                fork = self.isolate and sys.platform == "linux" and "fsspec.asyn" not in sys.modules
                if warm is not None:
                    warm()
                self._pools[pid] = ProcessPool(self.count, fork=fork)
            return self._pools[pid]

    def _ordered(
        self,
        submit: Callable[[Task], Future[Result]],
        tasks: Iterable[Task],
        died: type[Exception],
        weigh: Callable[[Task], int],
    ) -> Iterator[Result | Crashed[Task]]:
        pending: deque[tuple[Task, Future[Result]]] = deque()
        carried = 0

        def take(*, retry: bool = True) -> Result | Crashed[Task]:
            nonlocal carried
            task, future = pending[0]
            result: Result | Crashed[Task]
            try:
                result = future.result()
            except (died, WorkerHung) as error:
                if retry and not isinstance(error, WorkerHung):  # the death may have had another cause
                    pending[0] = task, submit(task)
                    return take(retry=False)
                result = Crashed(task, str(error) if isinstance(error, WorkerDied) else _CRASHED)
            carried -= weigh(pending.popleft()[0])
            return result

        try:
            for number, task in enumerate(tasks, 1):
                if self.client is not None and number % (2 * _AHEAD * self.count) == 0:
                    self.count = self._cluster_threads()  # clusters grow
                pending.append((task, submit(task)))
                carried += weigh(task)
                while pending and (
                    len(pending) >= _AHEAD * self.count or carried >= CARRIED_BYTES or pending[0][1].done()
                ):
                    yield take()
            while pending:
                yield take()
        except CancelledError:
            raise HuesiftError(
                "the workers were closed, or the cluster was lost; run the job again"
            ) from None
        finally:
            for _, future in reversed(pending):  # waiting tasks first, or they would start
                future.cancel()


def _batched(items: Iterable[Item], size: int, weigh: Callable[[Item], int]) -> Iterator[Sequence[Item]]:
    batch, weight = [], 0
    for item in items:
        batch.append(item)
        weight += weigh(item)
        if len(batch) >= size or weight >= _BATCH_BYTES:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def _each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result | Failed]:
    results: list[Result | Failed] = []
    for item in items:
        deadline()
        try:
            results.append(function(item))
        except Exception as error:
            results.append(Failed.of(error))
    return results


def _singly(items: Sequence[Item]) -> list[Sequence[Item]] | None:
    return [[item] for item in items] if len(items) > 1 else None


def _close(pools: dict[int, ProcessPool], *, wait: bool) -> None:
    if pool := pools.pop(os.getpid(), None):
        pool.shutdown(wait)

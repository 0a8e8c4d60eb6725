"""Threads for kernels, which run without the GIL."""

import functools
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

from huesift.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")

#: Content that the tasks under way may carry together. One task that carries more runs alone.
CARRIED_BYTES = 256 << 20


def worker_count(workers: int | None) -> int:
    """`workers`, or by default the cores that this process may use."""
    if workers is None:
        return _cores()
    if not isinstance(workers, int) or workers < 1:
        raise InputError(f"workers is {workers!r}; give a whole number from 1, or None for every core")
    return workers


@functools.cache
def _cores() -> int:
    import loky

    return int(loky.cpu_count())  # honours affinity and container quotas


@functools.cache
def thread_pool(workers: int) -> Executor:
    """The shared pool of that size. Its tasks must not wait on it."""
    return ThreadPoolExecutor(workers, thread_name_prefix="huesift")


if hasattr(os, "register_at_fork"):  # a pool inherited through fork has no threads
    os.register_at_fork(after_in_child=thread_pool.cache_clear)


def weightless(task: object) -> int:
    """The `weigh` of tasks that carry no content."""
    return 0


def ordered_map(
    executor: Executor,
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    ahead: int,
    weigh: Callable[[Task], int] = weightless,
) -> Iterator[Result]:
    """Like `executor.map`, but no task is drawn while `ahead` are under way, or `CARRIED_BYTES` by `weigh`."""
    pending: deque[Future[Result]] = deque()
    weights: deque[int] = deque()
    try:
        for task in tasks:
            pending.append(executor.submit(function, task))
            weights.append(weigh(task))
            while len(pending) >= ahead or sum(weights) >= CARRIED_BYTES:
                weights.popleft()
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def thread_map(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    workers: int,
    weigh: Callable[[Task], int] = weightless,
) -> Iterator[Result]:
    """Results in order. A lone task, or a lone worker, runs in the calling thread."""
    rest = iter(tasks)
    first = deque(itertools.islice(rest, 1 if workers == 1 else 2))
    if len(first) < 2:
        return map(function, put_back(first, rest))
    return ordered_map(thread_pool(workers), function, put_back(first, rest), 3 * workers, weigh)


def put_back(drawn: deque[Task], rest: Iterator[Task]) -> Iterator[Task]:
    """Like `itertools.chain`, which would keep the drawn tasks, and all that they carry, until the end."""
    while drawn:
        yield drawn.popleft()
    yield from rest


def spans(count: int, size: int) -> list[slice]:
    """`range(count)` in slices of `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]

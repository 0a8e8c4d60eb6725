"""Locks that stay right across threads, processes and forks."""

import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huesift.errors import StoreError
from huesift.store import disk

# Another process's commit takes about a millisecond, so a longer sleep would mostly be idle time.
POLL_SECONDS = 0.001


class ThreadLock:
    """A re-entrant lock that a forked child finds free."""

    def __init__(self) -> None:
        self.threads = threading.RLock()
        _LOCKS.add(self)

    def reset(self) -> None:
        self.threads = threading.RLock()


class FolderLock(ThreadLock):
    """A re-entrant lock on a file, held by one thread of one process. The system frees it on a kill."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.depth = 0
        self._descriptor: int | None = None
        super().__init__()

    def acquire(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        if not self.threads.acquire(timeout=timeout):
            return False
        held = False
        try:
            held = self.depth > 0 or self._lock_file(deadline)
        finally:
            if held:
                self.depth += 1
            else:
                self._close()
                self.threads.release()
        return held

    def release(self) -> None:
        import filelock

        if self._descriptor is None:  # a child that was forked inside the locked block
            return
        self.depth -= 1
        try:
            if self.depth == 0:
                filelock.unlock_descriptor(self._descriptor)
        finally:
            if self.depth == 0:
                self._close()
            self.threads.release()

    def reset(self) -> None:
        # Closing the inherited descriptor leaves the parent's lock in place; unlocking it would not.
        self._close()
        self.depth = 0
        super().reset()

    def _lock_file(self, deadline: float) -> bool:
        import filelock  # slow to import, and readers never need it

        self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
        while not filelock.lock_descriptor(self._descriptor, blocking=False):
            if time.monotonic() >= deadline:
                return False
            time.sleep(POLL_SECONDS)
        return True

    def _close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)


@contextmanager
def holding(lock: FolderLock, timeout: float) -> Iterator[None]:
    with disk.changing(lock.path.parent):
        held = lock.acquire(timeout)
    if not held:
        raise StoreError(
            f"another writer has held {lock.path} for {timeout:g} s; wait for it to finish and try again"
        )
    try:
        yield
    finally:
        lock.release()


_LOCKS: weakref.WeakSet[ThreadLock] = weakref.WeakSet()


def _reset_locks() -> None:
    for lock in _LOCKS:
        lock.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_locks)

"""How much memory all the workers of one machine may take together for large files and large pictures."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator

from huesift.workers.hangs import timer_stopped

#: A budget is lent in shares of this size. A smaller need takes none, so ordinary photos never wait.
SHARE = 2**26
#: Short beside the work on a file or picture that needs a share.
_POLL_SECONDS = 0.01

_shared: str | os.PathLike[str] | None = None


def share_budget(folder: str | os.PathLike[str]) -> None:
    """Share each budget with every process that names the same existing folder. For worker processes."""
    global _shared
    _shared = folder


def free_budgets() -> None:
    """Start this process's budgets afresh, because a thread that hung may hold shares for ever."""
    FILES.reset()
    DECODING.reset()


class Budget:
    """`size` bytes for the threads of this process, or for the processes that called `share_budget`."""

    def __init__(self, name: str, size: int, share: int = SHARE) -> None:
        self._name, self._share, self._count = name, share, size // share
        self.reset()
        if hasattr(os, "register_at_fork"):  # the threads that held shares are not in the child
            os.register_at_fork(after_in_child=self.reset)

    @contextlib.contextmanager
    def reserved(self, size: int) -> Iterator[None]:
        """Wait until `size` bytes are free, and hold them. A need above the whole budget runs alone.

        Never nest two reservations from one budget.
        """
        with contextlib.ExitStack() as held:
            if size >= self._share:
                count = min(-(-size // self._share), self._count)
                with timer_stopped():
                    if _shared is None:
                        self._take_from_threads(count, held)
                    else:
                        self._take_from_processes(count, held, _shared)
            yield

    def reset(self) -> None:
        self._turn, self._shares = threading.Lock(), threading.Semaphore(self._count)

    def _take_from_threads(self, count: int, held: contextlib.ExitStack) -> None:
        with self._turn:  # one collector at a time, so that no two wait on each other's shares
            for _ in range(count):
                held.enter_context(self._shares)

    def _take_from_processes(
        self, count: int, held: contextlib.ExitStack, folder: str | os.PathLike[str]
    ) -> None:
        """Shares are lock files, which the system frees when the process that holds them is killed."""
        from filelock import FileLock, Timeout

        stem = os.path.join(folder, self._name)
        wanted = [f"{stem}-{number}" for number in range(self._count)]
        with FileLock(f"{stem}-turn").acquire(poll_interval=_POLL_SECONDS):
            while True:
                for path in list(wanted):
                    with contextlib.suppress(Timeout):
                        held.enter_context(FileLock(path, blocking=False))
                        wanted.remove(path)
                        count -= 1
                    if not count:
                        return
                time.sleep(_POLL_SECONDS)


#: For the bytes of files. It is taken before `DECODING`, never inside it.
FILES = Budget("files", 2**30)
#: For the pixels of decodes in progress.
DECODING = Budget("decoding", 2**31)

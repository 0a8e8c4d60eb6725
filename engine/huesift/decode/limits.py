"""How large an image may be, and how much memory all running decoders may take together."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator

from huesift.errors import ImageError

#: Above the 200 MP of the largest phone and medium-format cameras.
MAX_PIXELS = 250_000_000
#: Decoders pay for each row and column too, so a thin strip is not cheap.
MAX_SIDE = 1_000_000
#: Holds the largest picture as an uncompressed 16-bit RGBA TIFF.
MAX_BYTES = 2**31
#: What decodes in progress may take together. One that needs more than this runs alone.
BUDGET = 2**31
#: The budget is lent in shares of this size. A smaller decode takes none, so ordinary photos never wait.
SHARE = 2**26
#: Short beside the decode of a picture that needs a share.
_POLL_SECONDS = 0.01

Waiting = Callable[[], contextlib.AbstractContextManager[object]]


def truncated(kind: str) -> ImageError:
    """The error for a file of this format that was cut short."""
    return ImageError(
        f"truncated {kind}: the data ends before the picture does; restore it from another copy"
    )


def check_size(width: int, height: int) -> None:
    """Refuse, before any pixel is decoded, an image with no pixels or too many."""
    if width <= 0 or height <= 0:
        raise ImageError(f"the image is {width}x{height} and so has no pixels")
    if width * height > MAX_PIXELS or width > MAX_SIDE or height > MAX_SIDE:
        raise ImageError(
            f"the image is {width}x{height}, over the limit of {MAX_PIXELS:,} pixels "
            f"or {MAX_SIDE:,} on a side: scale it down"
        )


class _ThreadBudget:
    """Shares for the threads of one process."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._shares = threading.Semaphore(BUDGET // SHARE)

    def take(self, count: int, held: contextlib.ExitStack) -> None:
        with self._turn:  # one collector at a time, so that no two wait on each other's shares
            for _ in range(count):
                held.enter_context(self._shares)


class _FolderBudget:
    """Shares as lock files, which the system frees when the process that holds them is killed."""

    def __init__(self, folder: str | os.PathLike[str], waiting: Waiting) -> None:
        self._folder, self._waiting = folder, waiting

    def take(self, count: int, held: contextlib.ExitStack) -> None:
        from filelock import FileLock, Timeout

        wanted = [os.path.join(self._folder, f"share-{n}") for n in range(BUDGET // SHARE)]
        turn = FileLock(os.path.join(self._folder, "turn"))
        with self._waiting(), turn.acquire(poll_interval=_POLL_SECONDS):
            while True:
                for path in list(wanted):
                    with contextlib.suppress(Timeout):
                        held.enter_context(FileLock(path, blocking=False))
                        wanted.remove(path)
                        count -= 1
                    if not count:
                        return
                time.sleep(_POLL_SECONDS)


_budget: _ThreadBudget | _FolderBudget = _ThreadBudget()


def share_budget(folder: str | os.PathLike[str], waiting: Waiting = contextlib.nullcontext) -> None:
    """Draw on one budget with every process that names the same existing folder. For worker processes.

    Each wait for the budget runs inside `waiting()`, where a worker can pause its hang timer.
    """
    global _budget
    _budget = _FolderBudget(folder, waiting)


@contextlib.contextmanager
def reserved(size: int) -> Iterator[None]:
    """Wait until `size` bytes of the budget are free, and hold them. Never nest two of these."""
    with contextlib.ExitStack() as held:
        if size >= SHARE:
            _budget.take(-(-min(size, BUDGET) // SHARE), held)
        yield


def _forget_other_threads() -> None:
    global _budget
    if isinstance(_budget, _ThreadBudget):
        _budget = _ThreadBudget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)

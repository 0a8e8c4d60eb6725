"""Time limits on reading one file. A task calls `deadline` before each, which restarts its timer if it has one.

A worker process is ended by the system or by a C thread, so even a loop that holds the GIL is stopped. A Dask
worker is not ours to end: there the task gets a thread of its own, which is abandoned.
"""

import contextlib
import faulthandler
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")

#: A timer is restarted at most this often, in seconds. On Windows that starts a thread.
_RESTART_SECONDS = 0.1


class Timer:
    """Notes when it was last started. The subclasses also act on it."""

    def __init__(self, seconds: int) -> None:
        self.seconds = seconds
        self.started: float | None = None

    def start(self) -> None:
        now = time.monotonic()
        if self.started is None or now - self.started > _RESTART_SECONDS:
            self.started = now
            self._set(self.seconds)

    def stop(self) -> None:
        self.started = None
        self._set(0)

    def _set(self, seconds: int) -> None:
        """Act after so many seconds; after 0, never."""


class ProcessTimer(Timer):
    """Ends this process, for any of its threads. It leaves a stack trace in `trace` or, on POSIX, dies of SIGALRM."""

    def __init__(self, seconds: int, trace: str) -> None:
        global _process_timer
        super().__init__(seconds)
        _process_timer = self
        if sys.platform == "win32":
            self._trace = open(trace, "wb")  # noqa: SIM115
        else:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)

    def _set(self, seconds: int) -> None:
        if sys.platform != "win32":
            signal.alarm(seconds)
        elif seconds:
            faulthandler.dump_traceback_later(seconds, exit=True, file=self._trace)
        else:
            faulthandler.cancel_dump_traceback_later()


_process_timer: Timer | None = None
_thread_timer: ContextVar[Timer | None] = ContextVar("timer", default=None)


def deadline() -> None:
    """Call before each file. It restarts the hang timer, and does nothing where there is none."""
    if timer := _process_timer or _thread_timer.get():
        timer.start()


@contextlib.contextmanager
def timer_stopped() -> Iterator[None]:
    """For a wait that is no hang, such as for other workers to free memory."""
    timer = _process_timer or _thread_timer.get()
    running = timer if timer and timer.started is not None else None
    if running:
        running.stop()
    yield
    if running:
        running.start()


def on_timed_thread(call: Callable[[], Result], seconds: int) -> Future[Result]:
    """Wait for `call`. If it passes a deadline, it is left running and its future is not done."""
    future: Future[Result] = Future()
    timer = Timer(seconds)

    def run() -> None:
        _thread_timer.set(timer)
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="huesift-task", daemon=True).start()
    while not future.done() and (left := (timer.started or math.inf) + seconds - time.monotonic()) > 0:
        wait([future], min(left, seconds))
    return future

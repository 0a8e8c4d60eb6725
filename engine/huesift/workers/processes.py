"""Worker processes that can die one at a time.

The usual process pools share one queue, so a dead worker breaks the pool, and one killed while it writes
hangs it. Here each process has its own pipe and a thread that waits on it: a death costs exactly one task.
"""

import contextlib
import faulthandler
import gc
import multiprocessing
import multiprocessing.process
import os
import pickle
import queue
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from huesift.errors import HuesiftError
from huesift.workers.budget import free_budgets, share_budget
from huesift.workers.hangs import ProcessTimer, on_timed_thread

#: Several times what the largest picture that is accepted takes to decode.
HANG_SECONDS = 60
_HUNG = "reading it hung for {} s"
#: How soon a busy worker notices that its parent is gone.
_ORPHAN_CHECK_SECONDS = 0.2
#: Every core already has a worker, so BLAS must not start threads of its own.
_ONE_BLAS_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class WorkerDied(Exception):
    """The process that ran a task is gone."""


class WorkerHung(WorkerDied):
    """A task passed its deadline."""


def timed(function: Callable[[Any], Any], seconds: int, task: Any) -> Any:
    """`function(task)` in a process that is not ours to end. Raises WorkerHung."""
    future = on_timed_thread(lambda: function(task), seconds)
    if not future.done():
        free_budgets()
        raise WorkerHung(_HUNG.format(seconds))
    return future.result()


def _trace_path(folder: str, pid: int) -> str:
    return os.path.join(folder, f"hung-{pid}")


def _exit_with(parent: int, folder: str) -> None:
    while os.getppid() == parent:
        time.sleep(_ORPHAN_CHECK_SECONDS)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def _serve(pipe: Any, parent: int, folder: str, hang_seconds: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    faulthandler.disable()  # the parent names the file instead
    if sys.platform != "win32":
        threading.Thread(target=_exit_with, args=(parent, folder), daemon=True).start()
    timer = ProcessTimer(hang_seconds, _trace_path(folder, os.getpid()))
    share_budget(folder)
    gc.freeze()  # a collection would touch, and so copy, every page shared with the parent
    with contextlib.suppress(EOFError, OSError):
        pipe.send_bytes(b"ready")
        while True:
            message = pipe.recv_bytes()
            try:
                function, args, kwargs = pickle.loads(message)
                message = pickle.dumps((function(*args, **kwargs), None), pickle.HIGHEST_PROTOCOL)
            except Exception as error:
                error.add_note(f"In the worker:\n{traceback.format_exc()}")
                message = pickle.dumps((None, error))
            timer.stop()
            pipe.send_bytes(message)
    shutil.rmtree(folder, ignore_errors=True)  # the parent has gone
    os._exit(0)


class _Worker:
    def __init__(self, folder: str, *, fork: bool) -> None:
        self._folder = folder
        self._pipe, far = multiprocessing.Pipe()
        args = (far, os.getpid(), folder, HANG_SECONDS)
        self._process: Any
        if fork:
            self._process = multiprocessing.get_context("fork").Process(target=_serve, args=args)
        else:
            from loky.backend import get_context  # its processes never import the caller's __main__

            self._process = get_context("loky").Process(target=_serve, args=args, env=_ONE_BLAS_THREAD)
        self._process.start()
        far.close()
        self._ready = False
        # Or the exit handler of this process, and of each fork of it, would wait for the worker.
        multiprocessing.process._children.discard(self._process)  # type: ignore[attr-defined]

    def call(self, message: bytes) -> bytes:
        try:
            self._ready = self._ready or bool(self._pipe.recv_bytes())
            self._pipe.send_bytes(message)
            return self._pipe.recv_bytes()
        except (EOFError, OSError):
            self.close()
        code = self._process.exitcode or 0
        if code > 0 and not self._ready:
            raise HuesiftError(f"{sys.executable} cannot start a worker (status {code}); try one worker")
        if self._has_hung():
            raise WorkerHung(_HUNG.format(HANG_SECONDS))
        raise WorkerDied(f"reading it crashed the worker ({signal.strsignal(-code) if code < 0 else code})")

    def _has_hung(self) -> bool:
        if sys.platform == "win32":
            trace = _trace_path(self._folder, self._process.pid)
            return os.path.exists(trace) and os.path.getsize(trace) > 0
        return bool(self._process.exitcode == -signal.SIGALRM)

    def is_alive(self) -> bool:
        return self._process.exitcode is None

    def kill(self) -> None:
        if self.is_alive():
            with contextlib.suppress(OSError):
                os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def close(self) -> None:
        self.kill()
        self._process.join()
        self._pipe.close()


class ProcessPool(Executor):
    """`count` processes. With `fork` they start as copies of this one; replacements always start afresh."""

    def __init__(self, count: int, *, fork: bool) -> None:
        self._folder = tempfile.mkdtemp(prefix="huesift-")  # where decoders share their memory budget
        self._idle: queue.SimpleQueue[_Worker | None] = queue.SimpleQueue()
        for _ in range(count):
            self._idle.put(_Worker(self._folder, fork=True) if fork else None)
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="huesift-worker")
        self._busy: dict[Future[Any], _Worker] = {}
        self._lock = threading.RLock()  # the garbage collector may call `shutdown` at any point
        self._pid = os.getpid()
        self._closed = False

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Cancelling the future ends the task even while it runs, at the cost of its process."""
        future: Future[Any] = Future()
        future.add_done_callback(self._stop)
        self._threads.submit(self._run, future, (function, args, kwargs))
        return future

    def _stop(self, future: Future[Any]) -> None:
        with self._lock:
            if worker := self._busy.pop(future, None):
                worker.kill()

    def _run(self, future: Future[Any], call: tuple[Any, ...]) -> None:
        if future.cancelled():
            return
        try:
            result, error = pickle.loads(self._call(future, pickle.dumps(call, pickle.HIGHEST_PROTOCOL)))
        except Exception as failure:
            result, error = None, failure
        if not future.set_running_or_notify_cancel():
            return
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)

    def _call(self, future: Future[Any], message: bytes) -> bytes:
        worker, usable = self._idle.get(), False
        try:
            if worker is None or not worker.is_alive():
                worker = _Worker(self._folder, fork=False)
            with self._lock:
                if self._closed or future.cancelled():
                    raise WorkerDied("the workers were closed")
                self._busy[future] = worker
            message = worker.call(message)
            with self._lock:
                usable = self._busy.pop(future, None) is not None
            return message
        finally:
            if worker and not usable:
                self._stop(future)
                worker.close()
            self._idle.put(worker if usable else None)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End every process now. In a forked child, which does not own them, do nothing."""
        if os.getpid() != self._pid:
            return
        with self._lock:
            self._closed = True
            busy = list(self._busy)
        for future in busy:
            future.cancel()
        self._threads.shutdown(wait)
        idle = list(filter(None, [self._idle.get() for _ in range(self._idle.qsize())]))
        for worker in idle:
            worker.kill()  # all first, so that they are torn down side by side
        for worker in idle:
            worker.close()
        shutil.rmtree(self._folder, ignore_errors=True)

"""The store's writes, and the messages for files that cannot be read or written.

Crash safety rests on these functions and on `huesift.filesystem` alone.
"""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from huesift.errors import StoreError
from huesift.filesystem import delete_file, open_shared, replacing, sync_file
from huesift.filesystem import replace_file as rename_file

Bytes = bytes | memoryview

# An fsync cannot be interrupted, so none is given more than a disk writes in a fraction of a second.
FLUSH_BYTES = 64 << 20

_BINARY = getattr(os, "O_BINARY", 0)


def unique_name(kind: str, suffix: str) -> str:
    """A file name that no process has used or will use."""
    return f"{kind}-{secrets.token_hex(8)}{suffix}"


def read(path: Path) -> bytes:
    with open_shared(path) as file:
        return file.read()


def write_file(path: Path, chunks: Iterable[Bytes]) -> None:
    """Create a file and flush it. Its name is durable once its folder has been synced."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o666)
    try:
        try:
            _stream(descriptor, chunks)
            sync_file(descriptor)
        finally:
            os.close(descriptor)
    except BaseException:
        delete(path)
        raise


def replace_file(path: Path, chunks: Iterable[Bytes]) -> None:
    """Give `path` new content, atomically and durably. Raises OSError."""
    with replacing(path) as file:
        _stream(file.fileno(), chunks)


def append(path: Path, end: int, data: Bytes) -> None:
    """Write `data` durably at `end`, dropping what lies beyond. On failure the file ends at `end`."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | _BINARY)
    try:
        if os.fstat(descriptor).st_size > end:
            os.ftruncate(descriptor, end)
        _write(descriptor, data)
        sync_file(descriptor)
    except OSError:
        with contextlib.suppress(OSError):
            os.ftruncate(descriptor, end)
        raise
    finally:
        os.close(descriptor)


def rename(source: Path, target: Path) -> None:
    rename_file(source, target)


def delete(path: Path) -> None:
    """Delete a file that nothing refers to. One that cannot be deleted yet goes later."""
    with contextlib.suppress(OSError):
        delete_file(path)


def erase(path: Path) -> None:
    """Delete a file or a folder if it is there, or raise StoreError."""
    try:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            delete_file(path)
    except OSError as error:
        if os.path.lexists(path):
            raise StoreError(
                f"cannot delete {path}: {error.strerror}; close the programs that have it open, and try again"
            ) from error


def damaged(path: Path, fault: str) -> StoreError:
    """The error for a file of an index whose content is wrong; `fault` completes a sentence about it."""
    return StoreError(
        f"{path} {fault}; restore the index from a backup, or delete its folder and index the images again"
    )


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read a file of an index into a StoreError."""
    try:
        yield
    except FileNotFoundError as error:
        raise damaged(path, "is missing") from error
    except OSError as error:
        raise StoreError(
            f"cannot read {path}: {error.strerror}; check its permissions, its disk and the open-file limit"
        ) from error


@contextlib.contextmanager
def changing(folder: Path) -> Iterator[None]:
    """Turn a failure to write in an index's folder into a StoreError."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "free some space and try again" if full else "check that it is a folder you may write to"
        raise StoreError(f"cannot write the index {folder}: {error.strerror}; {remedy}") from error


def _stream(descriptor: int, chunks: Iterable[Bytes]) -> None:
    """Write a large file while a thread, started only if needed, flushes what came before."""
    with ThreadPoolExecutor(1, thread_name_prefix="huesift-flush") as flusher:
        flush, unflushed = None, 0
        for chunk in chunks:
            _write(descriptor, chunk)
            unflushed += len(chunk)
            if unflushed >= FLUSH_BYTES:
                if flush is not None:
                    flush.result()
                flush, unflushed = flusher.submit(sync_file, descriptor), 0
        if flush is not None:
            flush.result()  # the system reports a write error to one fsync only


def _write(descriptor: int, data: Bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]

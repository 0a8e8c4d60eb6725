"""Getting the bytes of entries, wherever they lie, without holding many at once."""

import contextlib
import functools
import os
import stat
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from huesift.decode import HEAD_BYTES, MAX_BYTES, has_image_extension, is_image
from huesift.errors import ImageError
from huesift.sources.archives import find_member, open_container
from huesift.sources.containers import LARGE, Container, worth_reading
from huesift.sources.entries import (
    ARCHIVE,
    CALLER,
    FILE,
    MEMBER,
    Entry,
    archive_of,
    file_entry,
    is_member,
    is_parquet,
    is_url,
)
from huesift.sources.remote import REQUESTS, fetch, object_at
from huesift.workers.budget import FILES
from huesift.workers.pool import Failed, deadline

#: Non-blocking, in case a pipe has taken the place of the file that was listed.
_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
#: A batch is full at this many bytes, with each file counted as so many more. It then takes about 60 ms.
_BATCH_BYTES, _FILE_BYTES = 6_000_000, 10_000

TOO_LARGE = f"it is larger than the limit of {MAX_BYTES >> 20} MiB"
_NO_PICTURE = "it does not start like a picture in any format that is read: convert it"

#: The bytes; None if it is no picture; ImageError if it is refused unread; or a failure that may pass.
Content = bytes | ImageError | Failed | None


def read_file(path: str, count: int) -> bytes:
    """Up to `count` bytes from the start of a local file."""
    file = os.open(path, _FLAGS)
    try:
        data = os.read(file, count)
        while len(data) < count and (more := os.read(file, count - len(data))):
            data += more
        return data
    finally:
        os.close(file)


class Reader:
    """Reads files, objects and members. The latest archive stays open, so members are best asked for in order."""

    def __init__(self) -> None:
        self._container: Container | None = None
        self._prefix = "\0"  # what the keys of its members start with

    def read(self, key: str, origin: int, place: int, count: int) -> bytes:
        """Up to `count` bytes from the start. Raises OSError."""
        if origin == FILE:
            return read_file(key, count)
        if origin != ARCHIVE:
            return fetch(key, 0, count) if count else b""
        if self._container is None or not key.startswith(self._prefix):
            self.close()
            self._container = open_container(archive_of(key))
            self._prefix = self._container.key + MEMBER
        return self._container.read(place, count)

    def close(self) -> None:
        if self._container is not None:
            self._container.close()


def read_start(key: str, origin: int, place: int, count: int) -> bytes:
    """`Reader.read` for a lone file, object or member."""
    with contextlib.closing(Reader()) as reader:
        return reader.read(key, origin, place, count)


def entry_at(name: str) -> Entry:
    """The one file, object or member that a caller named. Raises OSError."""
    if is_member(name):
        return find_member(entry_at(archive_of(name)), name)
    if is_url(name):
        return object_at(name)
    status = os.stat(name)
    if not stat.S_ISREG(status.st_mode):
        raise OSError("not a file")
    return file_entry(name, status)


@contextlib.contextmanager
def fetched(entry: Entry) -> Iterator[bytes]:
    """The bytes of one entry, counted against the memory budget until the block ends.

    Raises ImageError with the reason if it is no picture or cannot be read.
    """
    with contextlib.closing(batches([entry])) as found:
        ((_, content),) = next(found)
        if isinstance(content, bytes):
            yield content
        elif isinstance(content, Failed):
            raise ImageError(content.reason)
        else:
            raise content or ImageError(_NO_PICTURE)


def batches(entries: Iterable[Entry]) -> Generator[list[tuple[Entry, Content]], None, None]:
    """The entries with their content, a few megabytes at a time. Each list is emptied when the next is drawn.

    A `LARGE` picture comes alone, and holds its part of the memory budget until then.
    """
    with contextlib.closing(Reader()) as reader:
        for some in _grouped(entries):
            with contextlib.ExitStack() as held:
                content = functools.partial(_content, reader.read, held)
                if len(some) > 1 and any(map(_needs_request, some)):
                    with ThreadPoolExecutor(REQUESTS) as threads:
                        contents = list(threads.map(functools.partial(_content, read_start, held), some))
                else:
                    contents = list(map(content, some))
                batch = list(zip(some, contents, strict=True))
                del contents
                yield batch
                batch.clear()


def _needs_request(entry: Entry) -> bool:
    return entry.origin != FILE and entry.content is None and is_url(entry.key)


def _grouped(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    some: list[Entry] = []
    total = 0
    for entry in entries:
        if some and (total >= _BATCH_BYTES or entry.size >= LARGE):
            yield some
            some, total = [], 0
        some.append(entry)
        total += _FILE_BYTES + entry.size if entry.size < LARGE else _BATCH_BYTES
    if some:
        yield some


def _content(
    read: Callable[[str, int, int, int], bytes], held: contextlib.ExitStack, entry: Entry
) -> Content:
    key, origin, size, _, _, place, carried, _ = entry
    if isinstance(carried, Failed):
        return carried
    if origin == CALLER:
        return carried if isinstance(carried, bytes) else b""
    data: bytes | None = carried
    deadline()
    try:
        # Where going back would mean starting over, the listing has looked at the head already.
        if data is None and place >= 0 and (size >= LARGE or not has_image_extension(key)):
            data = read(key, origin, place, min(size, HEAD_BYTES))
        if data is None or (carried is None and len(data) < size and worth_reading(key, size, data)):
            if size >= LARGE:
                held.enter_context(FILES.reserved(size))
            data = read(key, origin, place, size)
    except Exception as error:
        return Failed.of(error)
    has_head = len(data) >= min(size, HEAD_BYTES)
    # A row of an image column claims to be a picture, as a file does by its extension.
    if has_head and not is_image(key, data) and not (origin == ARCHIVE and is_parquet(archive_of(key))):
        return None
    if len(data) == size:
        return data
    if has_head and not worth_reading(key, size, data):
        return ImageError(TOO_LARGE if size > MAX_BYTES else _NO_PICTURE)
    return Failed("it was cut short, or changed while it was read")

"""What every kind of archive offers: list the members, and read some of them again in order."""

import abc
import io
from collections.abc import Callable, Iterator
from typing import IO

from huesift.decode import MAX_BYTES, is_image
from huesift.decode.formats import format_of
from huesift.meta import Changes
from huesift.sources.entries import Entry, is_url
from huesift.sources.remote import RemoteFile, fetch
from huesift.workers.budget import SHARE

#: A file of this size or more is read only within the memory budget, and never travels between processes.
LARGE = SHARE
#: Large members are decompressed this many bytes at a time, so that none is in memory twice.
STEP = 16 << 20
#: Takes many small members in one system call, and wastes little on a large one.
_LOCAL_BUFFER = 1 << 15
#: Large enough that a request's latency is small beside its transfer.
_REMOTE_BUFFER = 8 << 20

#: Name, size, mtime in ns, place, content and metadata, as `Entry` has them.
Member = tuple[str, int, int, int, bytes | None, Changes | None]


def worth_reading(name: str, size: int, head: bytes) -> bool:
    """Whether to read the rest of a file that starts with `head`. A large one needs more than a picture's name."""
    return is_image(name, head) and (size < LARGE or (size <= MAX_BYTES and format_of(head) is not None))


class Container(abc.ABC):
    """One archive, local or remote. It is opened on first use, and every failure to read it is an OSError.

    A member's `place` is any number by which `read` finds it. A negative one says that it can be reached only by
    passing all before it: such members are asked for by falling place, and their listing must carry their content.
    """

    def __init__(self, key: str, size: int | None = None) -> None:
        self.key, self.size, self.remote = key, size, is_url(key)
        self._file: IO[bytes] | None = None

    @abc.abstractmethod
    def members(self, wanted: Callable[[str], bool]) -> Iterator[Member | Entry]:
        """The files with wanted names. Raises, after those before the fault, unless the archive is whole.

        Carried content is the whole member, or only its head if it is not `worth_reading`. It is None for a
        picture that is `LARGE`. An `Entry` is a file outside the archive, which a row of a table names.
        """

    @abc.abstractmethod
    def read(self, place: int, count: int) -> bytes:
        """The first `count` bytes of a member. Above `HEAD_BYTES`, `count` must be its whole size."""

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def open(self) -> io.BufferedReader:
        """The archive's own bytes, for reading in order."""
        if self.remote:
            return io.BufferedReader(RemoteFile(self.key, self.size), _REMOTE_BUFFER)
        return io.BufferedReader(io.FileIO(self.key), _LOCAL_BUFFER)

    def span(self, start: int, count: int) -> bytes:
        """Some of the archive's own bytes. If it is remote, many threads may ask at once."""
        if self.remote:
            return fetch(self.key, start, start + count) if count else b""
        file = self._file = self._file or self.open()
        file.seek(start)
        return file.read(count)

"""Tar archives, plain or compressed.

One process lists an archive for all the workers, so ordinary headers are parsed here: `tarfile` takes eight to ten
times as long over each, and keeps them all. Sparse members, which come in four formats, are left to `tarfile`.
"""

import bz2
import contextlib
import io
import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

from huesift import deflate
from huesift.decode import HEAD_BYTES
from huesift.sources.containers import LARGE, STEP, Container, Member, worth_reading
from huesift.sources.samples import is_sample_text, with_texts
from huesift.workers.pool import deadline

BLOCK = 512
_END = bytes(BLOCK)
#: Far above any real long name or set of extended attributes.
_MAX_EXTENSION = 1 << 20
#: How far past the end marker to look: more than any blocking factor pads.
_MAX_PADDING = 1 << 22
_FILES = frozenset(b"0\x007")
_WITHOUT_DATA = frozenset(b"123456")
_PAX, _LONG_NAME, _OLD_SPARSE = b"xLS"
_EXTENSIONS = frozenset(b"xLK")
_SPARSE_SIZES = {b"GNU.sparse.size", b"GNU.sparse.realsize"}
#: Added to the offset of a sparse member's first header. All other places are even.
_SPARSE = 1
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": deflate.gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}
#: The last second that a signed 64-bit count of nanoseconds can hold.
_LAST_SECOND = 2**63 // 10**9


class Tar(Container):
    """A member's place is the offset of its data; see also `_SPARSE`. In a compressed tar it is the complement."""

    _stream: IO[bytes] | None = None  # the decompressor that `read` carries on with

    def members(self, wanted: Callable[[str], bool]) -> Iterator[Member]:
        return with_texts(self._files(wanted), self.read)

    def _files(self, wanted: Callable[[str], bool]) -> Iterator[Member]:
        with self.open() as file, damage_as_os_error(), decompressed(file) as stream:
            compressed = stream is not file
            for name, size, seconds, offset, data in tar_members(stream):
                if data is file and self.size is not None and offset + size > self.size:
                    raise EOFError(f"it ends inside {name}")
                if not wanted(name):
                    continue
                content = None
                if compressed or self.remote:
                    content = data.read(min(size, HEAD_BYTES))
                    if worth_reading(name, size, content) or is_sample_text(name, size):
                        content = content + data.read(size - len(content)) if size < LARGE else None
                mtime = seconds * 10**9 if abs(seconds) < _LAST_SECOND else 0
                yield name, size, mtime, ~offset if compressed else offset, content, None

    def read(self, place: int, count: int) -> bytes:
        offset = max(place, ~place)
        if place >= 0 and not offset & _SPARSE:
            return self.span(place, count)
        with damage_as_os_error():
            if self._stream is None:
                self._compressed = self.open()
                self._stream = decompressed(self._compressed)
            _seek(self._stream, offset & ~_SPARSE)
            data = _sparse_member(self._stream, b"")[1] if offset & _SPARSE else self._stream
            whole = io.BytesIO()
            while whole.write(data.read(min(count - whole.tell(), STEP))):
                deadline()
            return whole.getvalue()

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()
            self._compressed.close()
        super().close()


def decompressed(file: io.BufferedReader) -> IO[bytes]:
    """The file itself if it is a plain tar. Names lie, so its first bytes decide."""
    head = file.peek(BLOCK)[:BLOCK]
    return file if is_header(head) or head[:2] not in _DECOMPRESSORS else _DECOMPRESSORS[head[:2]](file)


def _seek(stream: IO[bytes], offset: int) -> None:
    """A decompressor seeks by decompressing, which over gigabytes is slow but no hang."""
    if not isinstance(stream, io.BufferedReader):
        for stop in range(stream.tell() + STEP, offset, STEP):
            deadline()
            if stream.seek(stop) < stop:
                break
    stream.seek(offset)


@contextlib.contextmanager
def damage_as_os_error() -> Iterator[None]:
    try:
        yield
    except (EOFError, ValueError, deflate.zlib.error, lzma.LZMAError, tarfile.TarError) as error:
        raise OSError(f"the archive is cut short or damaged ({error})") from error


def _number(field: bytes) -> int:
    try:
        return int(field.rstrip(b"\0 "), 8)
    except ValueError:
        if field[:1] >= b"\x80":  # GNU's base 256, for what octal cannot hold
            return int.from_bytes(field[1:], "big", signed=field[0] == 0xFF)
        return int(field.partition(b"\0")[0].strip() or b"0", 8)


def is_header(block: bytes) -> bool:
    """Whether the checksum holds. The low half of Adler-32 is the sum of the bytes plus one."""
    try:
        stated = _number(block[148:156])
    except ValueError:
        return False
    return zlib.adler32(block[:148] + b"        " + block[156:]) & 0xFFFF == (stated + 1) % 65521


def _pax_records(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while at < len(data) and data[at]:
        space = data.index(b" ", at)
        end = at + int(data[at:space])
        if end <= space:
            raise ValueError("bad extended header")
        name, _, value = data[space + 1 : end - 1].partition(b"=")
        yield name, value
        at = end


class _Rewound:
    """A stream as it was before `passed` was read. A decompressor could go back only by starting over."""

    def __init__(self, stream: IO[bytes], passed: bytes) -> None:
        self._stream, self._passed, self.seek = stream, passed, stream.seek

    def tell(self) -> int:
        return self._stream.tell() - len(self._passed)

    def read(self, count: int) -> bytes:
        data, self._passed = self._passed[:count], self._passed[count:]
        return data + self._stream.read(count - len(data))

    def seekable(self) -> bool:
        return True


def _sparse_member(stream: IO[bytes], headers: bytes) -> tuple[tarfile.TarInfo, IO[bytes]]:
    """The member whose `headers` have just been read from `stream`, and its content with the holes filled."""
    try:
        archive = tarfile.TarFile(fileobj=cast(IO[bytes], _Rewound(stream, headers)), encoding="utf-8")
    except IndexError:
        raise EOFError("it ends inside a sparse member's map") from None
    info = archive.next()
    if info is None or info.size < 0 or (data := archive.extractfile(info)) is None:
        raise ValueError("bad sparse member")
    return info, data


def tar_members(stream: IO[bytes]) -> Iterator[tuple[str, int, int, int, IO[bytes]]]:
    """Each regular file's name, size, mtime in seconds and offset, and a stream that stands at its first byte.

    Only ever seeks forward. Raises EOFError or ValueError unless the archive is whole.
    """
    at = size = 0
    extended: dict[bytes, bytes] = {}
    headers = b""  # those that extend the coming member's own
    while True:
        if size > STEP:
            _seek(stream, at)
        else:
            stream.seek(at)
        block = stream.read(BLOCK)
        if len(block) < BLOCK:
            raise EOFError("it ends early")
        if block == _END:
            # Reading on also makes a decompressor verify its checksum.
            if stream.read(_MAX_PADDING).strip(b"\0") or stream.read(1):
                raise ValueError(f"there is more after the end marker at byte {at}")
            return
        if not is_header(block):
            raise ValueError(f"no tar header at byte {at}")
        at += BLOCK
        kind = block[156]
        size = int(extended[b"size"]) if b"size" in extended else _number(block[124:136])
        if size < 0 or (kind in _EXTENSIONS and len(headers) + size > _MAX_EXTENSION):
            raise ValueError(f"impossible size at byte {at}")
        if kind in _EXTENSIONS:
            records = stream.read(size + -size % BLOCK)
            headers += block + records
            if kind == _LONG_NAME:
                extended[b"path"] = records[:size].partition(b"\0")[0]
            elif kind == _PAX and (b" path=" in records or b"size=" in records):  # most hold only times
                extended.update(_pax_records(records[:size]))
        else:
            if kind == _OLD_SPARSE or (extended and extended.keys() & _SPARSE_SIZES):
                info, data = _sparse_member(stream, headers + block)
                # A long name is in `path` too, but as a stand-in, which `tarfile` may prefer.
                title = info.pax_headers.get("GNU.sparse.name", info.name)
                yield title, info.size, int(info.mtime), at - BLOCK - len(headers) + _SPARSE, data
                if kind == _OLD_SPARSE:  # its map goes on in blocks that the size leaves out
                    at = info.offset_data
            elif kind in _FILES:
                name = block[:100].partition(b"\0")[0]
                if block[345] and block[257:263] == b"ustar\0":
                    name = block[345:500].partition(b"\0")[0] + b"/" + name
                name = extended.get(b"path", name)
                yield name.decode("utf-8", "surrogateescape"), size, _number(block[136:148]), at, stream
            elif kind in _WITHOUT_DATA:
                size = 0
            extended.clear()
            headers = b""
        at += size + -size % BLOCK

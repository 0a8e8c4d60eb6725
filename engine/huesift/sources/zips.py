"""Zip archives. A member is read from its offset alone: `zipfile` would parse the whole directory in each worker."""

import calendar
import functools
import io
import struct
import zipfile
from collections.abc import Callable, Iterator

from isal import isal_zlib

from huesift.sources.containers import STEP, Container, Member

#: Signature, flags, method, and the lengths of the name and the extra field.
_HEADER = struct.Struct("<4s2xHH16xHH")
#: Room for a header and for deflate's tables, so that one read nearly always gets the member too.
_SLACK = 1024
_STORED, _DEFLATED = 0, 8
_SYMLINK = 0o12


class Zip(Container):
    """A member's place is the offset of its local header."""

    def members(self, wanted: Callable[[str], bool]) -> Iterator[Member]:
        try:
            with self.open() as file, zipfile.ZipFile(file) as directory:
                infos, end = directory.infolist(), file.seek(0, io.SEEK_END)
        except (zipfile.BadZipFile, EOFError, ValueError, NotImplementedError) as error:
            raise OSError(f"the archive is cut short or damaged ({error})") from error
        for info in infos:
            name = info.filename
            if not 0 <= info.header_offset < end:
                raise OSError(f"the archive is cut short or damaged ({name} lies outside it)")
            if info.external_attr >> 28 != _SYMLINK and not name.endswith("/") and wanted(name):
                yield name, info.file_size, _mtime(info.date_time), info.header_offset, None

    def read(self, place: int, count: int) -> bytes:
        step = min(count + count // 8, STEP) + _SLACK  # deflate can expand its input by an eighth
        data = self.span(place, step)
        signature, flags, method, name, extra = _HEADER.unpack_from(data.ljust(_HEADER.size))
        if signature != b"PK\x03\x04":
            raise OSError("the archive is damaged or has changed")
        if flags & 1:
            raise OSError("it is encrypted; unpack the archive first")
        start = _HEADER.size + name + extra
        if method == _STORED or not count:
            return data[start : start + count] if start + count <= step else self.span(place + start, count)
        if method != _DEFLATED:
            raise OSError(f"zip method {method} is neither store nor deflate; unpack the archive first")
        try:
            return self._inflate(memoryview(data)[start:], place + max(start, len(data)), step, count)
        except isal_zlib.error as error:  # type: ignore[misc]  # isal's stub has its error as an instance
            raise OSError(f"the archive is damaged ({error})") from error

    def _inflate(self, packed: bytes | memoryview, at: int, step: int, count: int) -> bytes:
        """At most `count` bytes from the stream that starts with `packed` and goes on at offset `at`."""
        inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
        data = inflater.decompress(packed, min(count, STEP))
        if len(data) == count:
            return data
        whole = io.BytesIO()
        whole.write(data)
        while whole.tell() < count and not inflater.eof:
            if not (packed := inflater.unconsumed_tail):
                packed = self.span(at, step)
                at += len(packed)
            if not whole.write(inflater.decompress(packed, min(count - whole.tell(), STEP))) and not packed:
                break
        return whole.getvalue()


@functools.lru_cache(maxsize=256)
def _mtime(date: tuple[int, ...]) -> int:
    """Zip records no time zone, so this takes UTC and is the same on every machine."""
    return calendar.timegm(date) * 10**9 if 1 <= date[1] <= 12 else 0

"""Zip archives. A member is read from its offset alone: `zipfile` would parse the whole directory in each worker."""

import calendar
import contextlib
import functools
import io
import struct
import zipfile
from collections.abc import Callable, Iterator

from huesift.decode import HEAD_BYTES
from huesift.deflate import zlib
from huesift.sources.containers import STEP, Container, Member

#: Signature, flags, method, CRC, and the lengths of the name and the extra field.
_HEADER = struct.Struct("<4s2xHH4x4s8xHH")
_ENCRYPTED, _CRC_FOLLOWS, _UTF8 = 1, 1 << 3, 1 << 11
#: A CRC that follows the data may have a signature of four bytes before it.
_TRAILER = 8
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
            name = member_name(info)
            if not 0 <= info.header_offset < end:
                raise OSError(f"the archive is cut short or damaged ({name} lies outside it)")
            if info.external_attr >> 28 != _SYMLINK and not name.endswith("/") and wanted(name):
                yield name, info.file_size, _mtime(info.date_time), info.header_offset, None, None

    def read(self, place: int, count: int) -> bytes:
        step = min(count + count // 8, STEP) + _SLACK  # deflate can expand its input by an eighth
        data = self.span(place, step)
        signature, flags, method, crc, name, extra = _HEADER.unpack_from(data.ljust(_HEADER.size))
        if signature != b"PK\x03\x04":
            raise OSError("the archive is damaged or has changed")
        if flags & _ENCRYPTED:
            raise OSError("it is encrypted; unpack the archive first")
        start = _HEADER.size + name + extra
        is_whole = count > HEAD_BYTES
        if method == _STORED or not count:
            end = start + count
            content = data[start:end] if end <= step else self.span(place + start, count)
        elif method == _DEFLATED:
            try:  # asking for one byte more takes the stream to its end
                content, end = self._inflate(data, place, start, count + is_whole)
            except zlib.error as error:
                raise OSError(f"the archive is damaged ({error})") from error
        else:
            raise OSError(f"zip method {method} is neither store nor deflate; unpack the archive first")
        if is_whole:
            stated = [crc]
            if flags & _CRC_FOLLOWS:
                trailer = (
                    data[end : end + _TRAILER] if end + _TRAILER <= step else self.span(place + end, _TRAILER)
                )
                stated += trailer[:4], trailer[4:]
            if zlib.crc32(content).to_bytes(4, "little") not in stated:
                raise OSError("the archive is damaged (this member fails its CRC check)")
        return content

    def _inflate(self, data: bytes, place: int, start: int, count: int) -> tuple[bytes, int]:
        """At most `count` bytes of the stream at `start`, and where it ends if it does. Offsets count from `place`.

        `data` is what has been read from `place` on.
        """
        inflater, taken = zlib.decompressobj(-zlib.MAX_WBITS), len(data)
        content = inflater.decompress(memoryview(data)[start:], min(count, STEP))
        if len(content) < count and not inflater.eof:
            whole, taken = io.BytesIO(), max(start, taken)
            whole.write(content)
            while whole.tell() < count and not inflater.eof:
                if not (packed := inflater.unconsumed_tail):
                    packed = self.span(place + taken, len(data))
                    taken += len(packed)
                if (
                    not whole.write(inflater.decompress(packed, min(count - whole.tell(), STEP)))
                    and not packed
                ):
                    break
            content = whole.getvalue()
        return content, taken - len(inflater.unused_data)


def member_name(info: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 and do not flag it. A name in CP437 is hardly ever valid UTF-8."""
    if not info.flag_bits & _UTF8 and not info.orig_filename.isascii():
        with contextlib.suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename


@functools.lru_cache(maxsize=256)
def _mtime(date: tuple[int, ...]) -> int:
    """Zip records no time zone, so this takes UTC and is the same on every machine."""
    return calendar.timegm(date) * 10**9 if 1 <= date[1] <= 12 else 0

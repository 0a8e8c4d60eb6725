"""TIFF directories, which hold the layout of a TIFF file and the EXIF fields of every format.

Pillow's reader is not used: it warns through the process-wide `warnings` module about damaged fields, and
costs more than decoding a small JPEG.
"""

import contextlib
import struct
from datetime import datetime, timedelta
from typing import NamedTuple

#: tag -> (type, count, the value or the offset of the value)
Directory = dict[int, tuple[int, int, bytes]]

_ORIENTATION, _EXIF_DIRECTORY, _GPS_DIRECTORY, _TAKEN, _TAKEN_FRACTION = 274, 34665, 34853, 36867, 37521
#: Description, make, model, artist and copyright: the fields of the first directory that are worth keeping.
_CAMERA_TAGS = frozenset({270, 271, 272, 315, 33432})
#: Versions, colour space and pixel counts, which any editor or screenshot tool writes.
_BOILERPLATE_TAGS = frozenset({36864, 37121, 40960, 40961, 40962, 40963, 40965})

TYPE_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 18: 8}
_INTEGER_CODES = {1: "B", 3: "H", 4: "I", 8: "h", 9: "i", 13: "I", 16: "Q", 18: "Q"}
_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)


class Exif(NamedTuple):
    """The little of an EXIF block that huesift uses."""

    orientation: int = 1
    fields: int = 0
    taken: int = 0


NO_EXIF = Exif()


class Tags:
    """Reads the directories of a TIFF or BigTIFF structure. Raises struct.error if the header is cut."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.order = "<" if data.startswith(b"II") else ">"
        big = data[2:4] in (b"+\0", b"\0+")
        self.counter = struct.Struct(self.order + ("Q" if big else "H"))
        self.entry = struct.Struct(self.order + ("HHQ8s" if big else "HHI4s"))
        self.offset = struct.Struct(self.order + ("Q" if big else "I"))
        self.first: int = self.offset.unpack_from(data, self.offset.size)[0]

    def directory(self, at: int) -> tuple[Directory, int]:
        """The entries at `at`, or as many as the data holds, and the offset of the next directory."""
        start = at + self.counter.size
        if not 0 < at < start <= len(self.data):
            return {}, 0
        size = self.entry.size
        end = start + size * min(self.counter.unpack_from(self.data, at)[0], (len(self.data) - start) // size)
        entries = self.entry.iter_unpack(memoryview(self.data)[start:end])
        following = (
            self.offset.unpack_from(self.data, end)[0] if end + self.offset.size <= len(self.data) else 0
        )
        return {tag: (kind, count, value) for tag, kind, count, value in entries}, following

    def raw(self, directory: Directory, tag: int) -> bytes:
        """The bytes of a field: none if it is absent or lies outside the data."""
        kind, count, value = directory.get(tag, (0, 0, b""))
        size = TYPE_SIZES.get(kind, 0) * count
        if size <= len(value):
            return value[:size]
        (at,) = self.offset.unpack(value)
        return self.data[at : at + size] if at + size <= len(self.data) else b""

    def numbers(self, directory: Directory, tag: int) -> tuple[int, ...]:
        """The values of an integer field."""
        raw = self.raw(directory, tag)
        if not raw or directory[tag][0] not in _INTEGER_CODES:
            return ()
        kind, count, _ = directory[tag]
        return struct.unpack(f"{self.order}{count}{_INTEGER_CODES[kind]}", raw)

    def number(self, directory: Directory, tag: int, default: int = 0) -> int:
        """The first value of an integer field."""
        values = self.numbers(directory, tag) if tag in directory else ()
        return values[0] if values else default

    def exif(self, main: Directory) -> Exif:
        """What the directory `main`, and those it points to, say about the shot."""
        shot, _ = self.directory(self.number(main, _EXIF_DIRECTORY))
        place, _ = self.directory(self.number(main, _GPS_DIRECTORY))
        fields = len(main.keys() & _CAMERA_TAGS) + len(shot.keys() - _BOILERPLATE_TAGS) + len(place)
        orientation = self.number(main, _ORIENTATION)
        taken = _milliseconds(self.raw(shot, _TAKEN), self.raw(shot, _TAKEN_FRACTION)) if shot else 0
        return Exif(orientation if 1 <= orientation <= 8 else 1, min(fields, 255), taken)


def _milliseconds(clock: bytes, fraction: bytes) -> int:
    try:
        moment = datetime.fromisoformat(clock[:10].replace(b":", b"-").decode() + clock[10:19].decode())
    except ValueError:  # a camera whose clock was never set writes blanks or zeros
        return 0
    digits = fraction.strip(b"\0 ")[:3].ljust(3, b"0")
    return (moment.replace(tzinfo=None) - _EPOCH) // _MILLISECOND + (int(digits) if digits.isdigit() else 0)


def read_exif(block: bytes | None) -> Exif:
    """Parse an EXIF block, with or without its "Exif" prefix. What is damaged counts as absent."""
    block = block and block.removeprefix(b"Exif\0\0")
    if block and block.startswith((b"II", b"MM")):
        with contextlib.suppress(struct.error):
            tags = Tags(block)
            return tags.exif(tags.directory(tags.first)[0])
    return NO_EXIF

"""Walk the blocks of a JPEG, PNG, WebP, GIF or Photoshop file, for the readers here and for the inventory.

Each walk yields a block's kind and two offsets. A block that was cut short ends past the end of the data.
"""

import re
import struct
from collections.abc import Iterator

JPEG_END, _SCAN = 0xD9, 0xDA
#: The next JPEG marker that has a length, or the end marker.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_WITH_LENGTH = frozenset([*range(0xC0, 0xD0), *range(_SCAN, 0xFF)])
#: Tables, restart intervals, application segments and comments may lie between two scans.
_BETWEEN_SCANS = frozenset([0xC4, 0xCC, 0xDB, 0xDD, *range(0xE0, 0xF0), 0xFE])
#: Scan data ends at any 0xFF but a stuffed one, a restart marker's or padding.
_AFTER_SCAN = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
_segment_start = struct.Struct(">BBH").unpack_from
#: A frame of a WebP animation starts with its place, size and duration, and goes on with chunks of its own.
WEBP_FRAME_HEADER = 16
#: The kinds of GIF block, apart from extensions, whose kind is their label of 0-255.
GIF_IMAGE, GIF_PADDING = -1, -2
_GIF_LEAD = re.compile(rb"[,!;]")

Span = tuple[bytes, int, int]


def jpeg_segments(
    data: bytes, at: int = 2, wanted: frozenset[int] = _WITH_LENGTH
) -> Iterator[tuple[int, int, int]]:
    """Each wanted marker, where it starts and where its segment ends, and lastly the end marker.

    The body starts 4 bytes after the marker. Scan data is passed over, and so are stray bytes, as in libjpeg.
    """
    last = len(data) - 4
    while True:
        lead, marker, length = _segment_start(data, at) if at <= last else (0, 0, 0)
        if lead != 0xFF or marker not in _WITH_LENGTH:
            if not (found := _MARKER.search(data, at)):  # costs more than the test above, so it comes second
                return
            at = found.start()
            marker, length = data[at + 1], int.from_bytes(data[at + 2 : at + 4])
            if marker == JPEG_END:
                yield JPEG_END, at, at + 2
                return
        end = at + 2 + (length if length > 2 else 2)
        if marker in wanted:
            yield marker, at, end
        at = end


def jpeg_scans(data: bytes, at: int) -> Iterator[tuple[int, int]]:
    """The start and end of each scan's header, from the first at `at` to whatever cannot lie between two."""
    for marker, start, end in jpeg_segments(data, at):
        if marker == _SCAN and start + 8 <= end <= len(data) and end - start == 8 + 2 * data[start + 4]:
            yield start, end
        elif marker not in _BETWEEN_SCANS:
            return


def jpeg_scans_end(data: bytes, at: int) -> int:
    """The first marker after the last scan, or the end of the data. A sound file has its end marker there."""
    found = _AFTER_SCAN.search(data, max((end for _, end in jpeg_scans(data, at)), default=at))
    return found.start() if found else len(data)


def photoshop_resources(data: bytes) -> Iterator[tuple[int, bytes, int, int]]:
    """Each "8BIM" resource's number, name and body."""
    at = 0
    while data.startswith(b"8BIM", at) and at + 12 <= len(data):
        number, name_length = struct.unpack_from(">HB", data, at + 4)
        start = at + 6 + (name_length + 2 & ~1) + 4
        end = start + int.from_bytes(data[start - 4 : start])
        yield number, data[at + 7 : at + 7 + name_length], start, end
        at = end + (end - start) % 2


def png_chunks(data: bytes) -> Iterator[Span]:
    """Each chunk's name and body, up to IEND. The 4 bytes after a body are its CRC, which is not checked."""
    at, name = 8, b""
    while name != b"IEND" and at + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, at)
        if not name.isalpha():
            return
        yield name, at + 8, at + 8 + length
        at += length + 12


def riff_chunks(data: bytes) -> Iterator[Span]:
    """Each WebP chunk's name and body. An ANMF's body is its header alone, and its chunks come next."""
    at, stop = 12, min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    while at + 8 <= stop:
        name, length = struct.unpack_from("<4sI", data, at)
        length = WEBP_FRAME_HEADER if name == b"ANMF" else length
        yield name, at + 8, at + 8 + length
        at += 8 + length + length % 2


def gif_blocks(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each block's kind and body, up to the trailer. Raises IndexError if the data ends inside one.

    An image's body starts with its descriptor, and an extension's with its first sub-block.
    """
    at = 13 + gif_palette_size(data[10])
    while (lead := data[at : at + 1]) not in (b"", b";"):
        if lead == b",":
            kind, start = GIF_IMAGE, at + 1
            at = _after_sub_blocks(data, at + 11 + gif_palette_size(data[at + 9]))
        elif lead == b"!":
            kind, start = data[at + 1], at + 2
            at = _after_sub_blocks(data, start)
        else:
            kind, start = GIF_PADDING, at
            at = found.start() if (found := _GIF_LEAD.search(data, at)) else len(data)
        yield kind, start, at


def gif_palette_size(flags: int) -> int:
    """The bytes of the palette that follows a screen or image descriptor with these flags."""
    return 6 << (flags & 7) if flags & 0x80 else 0


def _after_sub_blocks(data: bytes, at: int) -> int:
    while length := data[at]:
        at += length + 1
    return at + 1

"""Walk the blocks of a JPEG, PNG, WebP or GIF file, for the readers here and for the inventory.

Each walk yields a block's kind and two offsets. A block that was cut short ends past the end of the data.
"""

import re
import struct
from collections.abc import Iterator

JPEG_END = 0xD9
#: The next JPEG marker that has a length, or the end marker.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
#: A frame of a WebP animation starts with its place, size and duration, and goes on with chunks of its own.
WEBP_FRAME_HEADER = 16
#: The kinds of GIF block, apart from extensions, whose kind is their label of 0-255.
GIF_IMAGE, GIF_PADDING = -1, -2
_GIF_LEAD = re.compile(rb"[,!;]")

Span = tuple[bytes, int, int]


def jpeg_segments(data: bytes, at: int = 2) -> Iterator[tuple[int, int, int]]:
    """Each marker, where it starts and where its segment ends, up to the end marker.

    The body starts 4 bytes after the marker. Scan data is passed over, and so are stray bytes, as in libjpeg.
    """
    last = len(data) - 4
    while True:
        if (
            at > last
            or data[at] != 0xFF
            or not (0xC0 <= data[at + 1] < 0xD0 or JPEG_END < data[at + 1] < 0xFF)
        ):
            if not (found := _MARKER.search(data, at)):  # costs more than the test above, so it comes second
                return
            at = found.start()
            if data[at + 1] == JPEG_END:
                yield JPEG_END, at, at + 2
                return
        length = data[at + 2] << 8 | data[at + 3] if at <= last else 0
        start, at = at, at + 2 + (length if length > 2 else 2)
        yield data[start + 1], start, at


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

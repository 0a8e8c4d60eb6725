"""WebP, straight from Pillow's binding of libwebp.

Pillow's plugin copies each frame twice more, and refuses sizes by the host's MAX_IMAGE_PIXELS.
"""

import struct

from PIL import Image, _webp

from huesift.decode.frames import Contents, Frame, Frames
from huesift.decode.limits import truncated
from huesift.decode.picture import LOSSLESS, UNKNOWN_QUALITY
from huesift.decode.tags import read_exif

#: An animation frame's position, size and timing come before its own chunks.
_FRAME_HEADER = 16


def read(data: bytes) -> Contents:
    """Read the chunk headers. The decoder is made later, because it allocates its canvas at once."""
    end = 8 + int.from_bytes(data[4:8], "little")
    if end > len(data):
        raise truncated("WebP")
    chunks: dict[bytes, memoryview] = {}
    at, count = 12, 0
    while at + 8 <= end:
        name, length = struct.unpack_from("<4sI", data, at)
        chunks.setdefault(name, memoryview(data)[at + 8 : at + 8 + length])
        count += name == b"ANMF"
        at += 8 + (_FRAME_HEADER if name == b"ANMF" else length + length % 2)
    exif = read_exif(bytes(chunks.get(b"EXIF", b"")))

    def frames() -> Frames:
        decoder = _webp.WebPAnimDecoder(data)
        size, _, _, total, mode = decoder.get_info()
        profile = bytes(chunks.get(b"ICCP", b""))
        start = 0
        for _ in range(total):
            pixels, end = decoder.get_next()
            image = Image.frombuffer(mode, size, pixels, "raw", mode, 0, 1)
            yield Frame(image, profile, exif.orientation, end - start if total > 1 else None)
            start = end

    quality = UNKNOWN_QUALITY if b"VP8 " in chunks else LOSSLESS
    return Contents(_size(data[12:16], data[20:30]), frames(), max(count, 1), 8, quality, exif)


def _size(name: bytes, body: bytes) -> tuple[int, int]:
    """The size of the canvas, from the first chunk."""
    if name == b"VP8X":
        return int.from_bytes(body[4:7], "little") + 1, int.from_bytes(body[7:10], "little") + 1
    if name == b"VP8L":
        bits = int.from_bytes(body[1:5], "little")
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", body, 6)
    return width & 0x3FFF, height & 0x3FFF

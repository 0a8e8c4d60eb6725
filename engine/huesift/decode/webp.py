"""WebP, through imagecodecs. Pillow's plugin refuses sizes by the host's MAX_IMAGE_PIXELS."""

import struct

import imagecodecs
from PIL import Image

from huesift.decode.frames import Contents, Disposal, Patch, animate
from huesift.decode.limits import truncated
from huesift.decode.picture import LOSSLESS, UNKNOWN_QUALITY
from huesift.decode.segments import WEBP_FRAME_HEADER, riff_chunks
from huesift.decode.tags import read_exif

#: Flags of the VP8X chunk, and of a frame.
_HAS_ALPHA, _CLEARS, _REPLACES = 0x10, 1, 2


def read(data: bytes) -> Contents:
    """Read the chunk headers."""
    if 8 + int.from_bytes(data[4:8], "little") > len(data):
        raise truncated("WebP")
    chunks: dict[bytes, slice] = {}
    starts = []
    for name, start, end in riff_chunks(data):
        chunks.setdefault(name, slice(start, end))
        if name == b"ANMF":
            starts.append(start)
    exif, profile = (data[chunks.get(name, slice(0))] for name in (b"EXIF", b"ICCP"))
    size, fields = _size(data[12:16], data[20:30]), read_exif(exif)
    patches = (_patch(data, start, size, len(starts) > 1) for start in starts or [0])
    quality = UNKNOWN_QUALITY if b"VP8 " in chunks else LOSSLESS
    frames = animate(size, patches, profile, fields.orientation)
    return Contents(size, frames, max(len(starts), 1), 8, quality, fields)


def _size(name: bytes, body: bytes) -> tuple[int, int]:
    """The size of the canvas, from the first chunk."""
    if name == b"VP8X":
        return int.from_bytes(body[4:7], "little") + 1, int.from_bytes(body[7:10], "little") + 1
    if name == b"VP8L":
        bits = int.from_bytes(body[1:5], "little")
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", body, 6)
    return width & 0x3FFF, height & 0x3FFF


def _patch(data: bytes, start: int, size: tuple[int, int], animated: bool) -> Patch:
    """The frame whose header is at `start`, or with 0 the still picture."""
    if not start:
        return Patch(_image(data))
    header = data[start : start + WEBP_FRAME_HEADER]
    left, top, across, down, duration = (
        int.from_bytes(header[at : at + 3], "little") for at in range(0, 15, 3)
    )
    if 2 * left + across >= size[0] or 2 * top + down >= size[1]:
        raise ValueError("a frame lies outside the picture")
    # imagecodecs cannot play an animation frame by frame, so each is wrapped as a still of its own.
    chunks = data[start + WEBP_FRAME_HEADER : start + int.from_bytes(data[start - 4 : start], "little")]
    body = b"WEBPVP8X" + struct.pack("<II", 10, _HAS_ALPHA) + header[6:12] + chunks
    image = _image(b"RIFF" + struct.pack("<I", len(body)) + body)
    disposal = Disposal.CLEAR if header[-1] & _CLEARS else Disposal.KEEP
    return Patch(
        image, (2 * left, 2 * top), not header[-1] & _REPLACES, disposal, duration if animated else None
    )


def _image(still: bytes) -> Image.Image:
    return Image.fromarray(imagecodecs.webp_decode(still))

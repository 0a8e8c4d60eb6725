"""PNG and APNG: inflated by ISA-L, unfiltered by a kernel and unpacked by Pillow."""

import contextlib
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from huesift.decode.colour import CodePoints, Profile
from huesift.decode.frames import Contents, Disposal, Patch, Samples, animate
from huesift.decode.limits import truncated
from huesift.decode.picture import LOSSLESS, UNKNOWN_QUALITY
from huesift.decode.segments import png_chunks
from huesift.decode.tags import read_exif
from huesift.deflate import zlib

_GRAY, _RGB, _PALETTE, _GRAY_ALPHA = 0, 2, 3, 4
_CHANNELS = {_GRAY: 1, _RGB: 3, _PALETTE: 1, _GRAY_ALPHA: 2, 6: 4}
#: (colour type, bits) -> Pillow's mode, and its name for the stored layout
_MODES = {
    (0, 1): ("1", "1"), (0, 2): ("L", "L;2"), (0, 4): ("L", "L;4"), (0, 8): ("L", "L"),
    (0, 16): ("I;16", "I;16B"), (2, 8): ("RGB", "RGB"), (2, 16): ("RGB", "RGB;16B"),
    (3, 1): ("P", "P;1"), (3, 2): ("P", "P;2"), (3, 4): ("P", "P;4"), (3, 8): ("P", "P"),
    (4, 8): ("LA", "LA"), (4, 16): ("RGBA", "RGBA"),
    (6, 8): ("RGBA", "RGBA"), (6, 16): ("RGBA", "RGBA;16B"),
}  # fmt: skip
#: The first column, first row, column step and row step of each pass of an interlaced image.
_ADAM7 = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))
_DISPOSALS = (Disposal.KEEP, Disposal.CLEAR, Disposal.RESTORE)
#: The largest real profiles, for printers, take a few megabytes.
_MAX_PROFILE_BYTES = 2**24

_Unpack = Callable[[str, str], Image.Image]


@dataclass(frozen=True, slots=True)
class _Stream:
    """The compressed rows of one frame, and the chunk that places it in an animation."""

    control: bytes = b""
    parts: list[memoryview] = field(default_factory=list)


def read(data: bytes) -> Contents:
    """Sort the chunks into frames and settings."""
    chunks: dict[bytes, bytes] = {}
    streams = [_Stream()]
    for name, start, end in png_chunks(data):
        body = memoryview(data)[start:end]
        if name == b"fdAT" and end > len(data):
            raise truncated("PNG")
        if name in (b"IDAT", b"fdAT"):
            streams[-1].parts.append(body if name == b"IDAT" else body[4:])
        elif name == b"fcTL":
            streams.append(_Stream(bytes(body)))
        else:
            chunks.setdefault(name, bytes(body))
    streams = [stream for stream in streams if stream.parts]
    if not streams or b"IHDR" not in chunks:
        raise truncated("PNG")
    if b"acTL" not in chunks:
        del streams[1:]
    elif sum(bool(stream.control) for stream in streams) < int.from_bytes(chunks[b"acTL"][:4]):
        raise truncated("PNG")
    elif len(streams) > 1 and not streams[0].control:
        del streams[0]  # a stand-in for viewers that cannot animate
    width, height, bits, kind = struct.unpack_from(">IIBB", chunks[b"IHDR"])
    if (kind, bits) not in _MODES or (kind == _PALETTE and b"PLTE" not in chunks):
        raise ValueError(f"colour type {kind} with {bits} bits is invalid, or lacks its palette")
    exif = read_exif(chunks.get(b"eXIf"))
    patches = (_patch(stream, chunks, len(streams) > 1) for stream in streams)
    frames = animate((width, height), patches, _profile(chunks), exif.orientation)
    depth, quality = (8, UNKNOWN_QUALITY) if kind == _PALETTE else (bits, LOSSLESS)
    return Contents((width, height), frames, len(streams), depth, quality, exif)


def _profile(chunks: dict[bytes, bytes]) -> Profile:
    """cICP outranks iCCP, which writers add for viewers that do not know the code points."""
    points = CodePoints(*chunks[b"cICP"][:2]) if len(chunks.get(b"cICP", b"")) == 4 else None
    if b"iCCP" in chunks and not (points and points.is_known):
        with contextlib.suppress(zlib.error):
            return zlib.decompressobj().decompress(
                chunks[b"iCCP"].partition(b"\0")[2][1:], _MAX_PROFILE_BYTES
            )
    return points


def _patch(stream: _Stream, chunks: dict[bytes, bytes], animated: bool) -> Patch:
    width, height = struct.unpack_from(">II", chunks[b"IHDR"])
    if not stream.control:
        return Patch(_image(stream, (width, height), chunks))
    across, down, left, top, delay, per_second, disposal, blend = struct.unpack(">4xIIIIHHBB", stream.control)
    if not (0 < across <= width - left and 0 < down <= height - top):
        raise ValueError("a frame is empty or lies outside the picture")
    image, duration = _image(stream, (across, down), chunks), 1000 * delay / (per_second or 100)
    return Patch(image, (left, top), bool(blend), _DISPOSALS[disposal], duration if animated else None)


def _image(stream: _Stream, size: tuple[int, int], chunks: dict[bytes, bytes]) -> Image.Image | Samples:
    bits, kind, interlaced = struct.unpack_from(">8xBB2xB", chunks[b"IHDR"])
    mode, layout = _MODES[kind, bits]
    unpack = _unpacker(stream, size, bits * _CHANNELS[kind], interlaced)
    clear = chunks.get(b"tRNS", b"")
    if bits == 16:
        return _deep(unpack, kind, clear)
    image = unpack(mode, layout)
    if kind == _PALETTE:
        image.putpalette(chunks[b"PLTE"][: 3 * 256])
        if clear:
            image.info["transparency"] = clear[:256]
    elif kind == _GRAY and len(clear) == 2:
        image.info["transparency"] = int.from_bytes(clear) * (255 // (2**bits - 1))
    elif kind == _RGB and len(clear) == 6:
        image.info["transparency"] = tuple(clear[1::2])
    return image


def _deep(unpack: _Unpack, kind: int, clear: bytes) -> Samples:
    """16-bit samples, from Pillow images of their bytes. `clear` is the colour that is transparent."""
    mode, layout = _MODES[kind, 16]
    values = np.atleast_3d(np.asarray(unpack(mode, layout)))
    if kind == _GRAY_ALPHA:  # its four bytes were unpacked as if they were RGBA
        values = values.view(">u2").astype(np.uint16)
    elif kind != _GRAY:  # Pillow keeps the high bytes, or the low ones if told the other byte order
        values = values.astype(np.uint16) << 8 | np.asarray(unpack(mode, layout[:-1] + "L"))
    if kind in (_GRAY, _RGB) and len(clear) == 2 * values.shape[2]:
        opaque = (values != np.frombuffer(clear, ">u2")).any(2)
        values = np.dstack([values, opaque * np.uint16(65535)])
    return Samples.of(values, 16)


def _stored_size(size: tuple[int, int], bits: int, interlaced: int) -> int:
    """How many bytes the rows take, each with its filter byte."""
    total = 0
    for left, top, across, down in _ADAM7 if interlaced else ((0, 0, 1, 1),):
        columns, rows = len(range(left, size[0], across)), len(range(top, size[1], down))
        total += rows * (1 + (columns * bits + 7) // 8) if columns else 0
    return total


def _unpacker(stream: _Stream, size: tuple[int, int], bits: int, interlaced: int) -> _Unpack:
    """Inflate a frame of `bits` bits a pixel, and return what makes an image of its rows."""
    compressed, length = b"".join(stream.parts), _stored_size(size, bits, interlaced)
    # Room for one byte more takes the decompressor on to the checksum, and no further into surplus data.
    stored = zlib.decompressobj().decompress(compressed, length + 1)
    if len(stored) < length:  # Pillow would leave the missing rows black
        raise truncated("PNG")
    # Pillow gives the same pixels more slowly, and spares loading numba where only pictures are shown.
    if interlaced or "huesift_kernels.jit" not in sys.modules:
        return lambda mode, layout: Image.frombytes(mode, size, compressed, "zip", layout, interlaced)

    from huesift_kernels.unfilter import LANES, unfilter

    stored += bytes(LANES)
    rows = np.empty((1 + size[1], length // size[1] - 1 + LANES), np.uint8)
    rows[0] = 0
    if not unfilter(np.frombuffer(stored, np.uint8), max(bits // 8, 1), rows):
        raise ValueError("a row has an unknown filter")
    return lambda mode, layout: Image.frombytes(mode, size, rows[1:].data, "raw", layout, rows.shape[1])

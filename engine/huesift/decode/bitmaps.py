"""BMP and TGA, through Pillow's plugins, and pixels whose bands are bit fields."""

import io
import struct

import numpy as np
from PIL import BmpImagePlugin, Image, ImageFile, TgaImagePlugin

from huesift.decode.frames import Contents, Frame, Frames, Samples
from huesift.decode.limits import truncated
from huesift.decode.picture import LOSSLESS, UNKNOWN_QUALITY
from huesift.errors import ImageError

#: The depths and compressions of a BMP whose header is followed by a mask for each band.
_BIT_FIELDS = [struct.pack("<HI", bits, compression) for bits in (16, 32) for compression in (3, 6)]
#: Lengths of a BMP's header: the least that has a mask for alpha, and OS/2's, in which compression 3 is another.
_ALPHA_HEADER, _OS2_HEADER = 56, 64


class _WholeFile(io.BytesIO):
    """Raises at the end of the data, where Pillow would stop quietly under LOAD_TRUNCATED_IMAGES."""

    def __init__(self, data: bytes, kind: str) -> None:
        super().__init__(data)
        self._length, self._kind = len(data), kind

    def read(self, size: int | None = -1, /) -> bytes:
        if self.tell() >= self._length:
            raise truncated(self._kind)
        return super().read(size)


def open_with(plugin: type[ImageFile.ImageFile], data: bytes, kind: str) -> ImageFile.ImageFile:
    """Read the header. `Image.open` is not used: it would apply the host's MAX_IMAGE_PIXELS."""
    try:
        return plugin(_WholeFile(data, kind))
    except (OSError, SyntaxError, NotImplementedError) as error:
        raise ImageError(f"the {kind} is damaged or of a rare kind ({error}): save it as PNG") from error


def read(data: bytes) -> Contents:
    """Read the header."""
    is_bmp = data.startswith(b"BM")
    if is_bmp:
        try:
            image = open_with(BmpImagePlugin.BmpImageFile, data, "BMP")
        except ImageError:  # Pillow knows only the usual layouts of bit fields
            if data[28:34] not in _BIT_FIELDS or data[14] == _OS2_HEADER:
                raise
            return _read_fields(data)
    else:
        image = open_with(TgaImagePlugin.TgaImageFile, data, "TGA")

    def frames() -> Frames:
        image.load()
        yield Frame(image if is_bmp or _uses_alpha(image, data) else image.convert("RGB"))

    quality = UNKNOWN_QUALITY if image.mode == "P" else LOSSLESS
    return Contents(image.size, frames(), 1, 1 if image.mode == "1" else 8, quality)


def _read_fields(data: bytes) -> Contents:
    start, header, width, height, bits, compression, *masks = struct.unpack_from("<10xIIii2xHI20x4I", data)
    masks = masks[: 3 + bool(masks[3] and (header >= _ALPHA_HEADER or compression == 6))]

    def frames() -> Frames:
        samples = unpack_fields("BMP", data[start:], (width, abs(height)), bits, masks, aligned=4)
        yield Frame(samples._replace(values=samples.values[:: -1 if height > 0 else 1]))

    return Contents((width, abs(height)), frames(), 1, field_depth(masks), LOSSLESS)


def field_depth(masks: list[int]) -> int:
    """The bits, 8 or 16, that hold the widest field."""
    if (widest := max(mask.bit_count() for mask in masks)) > 16:
        raise ImageError(f"bit fields of {widest} bits are not read: save it as PNG")
    return 8 if widest <= 8 else 16


def unpack_fields(
    kind: str, rows: bytes, size: tuple[int, int], bits: int, masks: list[int], aligned: int
) -> Samples:
    """Little-endian pixels of `bits` bits, in rows of a multiple of `aligned` bytes, with each field at full range."""
    (width, height), depth, step = size, field_depth(masks), bits // 8
    length = -(-width * step // aligned) * aligned
    if len(rows) < length * height:
        raise truncated(kind)
    stored = np.frombuffer(rows, np.uint8, length * height).reshape(height, length)[:, : width * step]
    words = np.pad(stored.reshape(height, width, step), ((0, 0), (0, 0), (0, 4 - step))).view("<u4")
    bands = (
        ((words & mask) * ((2**depth - 1) / (mask or 1)) + 0.5).astype(f"u{depth // 8}") for mask in masks
    )
    return Samples.of(np.dstack([*bands]), depth)


def _uses_alpha(image: Image.Image, tga: bytes) -> bool:
    """False if a TGA's fourth band is mere padding: all zero, or the spare bit of a 16-bit pixel."""
    if image.mode != "RGBA":
        return True
    depth, alpha_bits = tga[16], tga[17] & 15
    return bool((depth != 16 or alpha_bits) and image.getchannel("A").getbbox())

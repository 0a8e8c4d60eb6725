"""The first surface of a DirectDraw texture, at its full size."""

import struct

import numpy as np
from PIL import DdsImagePlugin

from huesift.decode.bitmaps import open_with
from huesift.decode.frames import Contents, Frame, Frames, Samples
from huesift.decode.limits import truncated
from huesift.decode.picture import LOSSLESS, UNKNOWN_QUALITY

_HEADER = 128
#: Flags of the pixel format.
_HAS_ALPHA, _COMPRESSED, _MASKED_RGB = 0x1, 0x4, 0x40
#: The DXGI formats of BC6H, whose floats Pillow would round to 8 bits.
_FLOAT_BLOCKS = (94, 95, 96)


def read(data: bytes) -> Contents:
    """Read the header."""
    height, width = struct.unpack_from("<II", data, 12)
    flags, code, bits, *masks = struct.unpack_from("<I4s5I", data, 80)
    is_masked = flags & _MASKED_RGB and bits in (8, 16, 24, 32)
    is_float = code == b"DX10" and data[_HEADER] in _FLOAT_BLOCKS
    depth = 16 if is_float or (is_masked and max(mask.bit_count() for mask in masks) > 8) else 8

    def frames() -> Frames:
        if is_masked:
            yield Frame(_unmasked(data, (height, width, bits // 8), masks[: 3 + (flags & _HAS_ALPHA)], depth))
        elif is_float:
            import imagecodecs

            yield Frame(Samples.of(imagecodecs.dds_decode(data).reshape(-1, height, width, 3)[0], depth))
        else:
            image = open_with(DdsImagePlugin.DdsImageFile, data, "DDS")
            image.load()
            yield Frame(image)

    return Contents((width, height), frames(), 1, depth, UNKNOWN_QUALITY if flags & _COMPRESSED else LOSSLESS)


def _unmasked(data: bytes, shape: tuple[int, int, int], masks: list[int], depth: int) -> Samples:
    """Pixels whose bands are bit fields, scaled to `depth`. Pillow unpacks these one at a time, to 8 bits."""
    stored = np.frombuffer(data, np.uint8)[_HEADER : _HEADER + shape[0] * shape[1] * shape[2]]
    if len(stored) < shape[0] * shape[1] * shape[2]:
        raise truncated("DDS")
    words = np.pad(stored.reshape(shape), ((0, 0), (0, 0), (0, 4 - shape[2]))).view("<u4")
    bands = [
        ((words & mask) * ((2**depth - 1) / (mask or 1)) + 0.5).astype(f"u{depth // 8}") for mask in masks
    ]
    return Samples.of(np.dstack(bands), depth)

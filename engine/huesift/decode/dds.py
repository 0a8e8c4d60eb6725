"""The first surface of a DirectDraw texture, at its full size."""

import struct

import numpy as np
from PIL import DdsImagePlugin

from huesift.decode.bitmaps import field_depth, open_with, unpack_fields
from huesift.decode.frames import Contents, Frame, Frames, Samples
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
    masks = masks[: 3 + (flags & _HAS_ALPHA)]
    depth = 16 if is_float else field_depth(masks) if is_masked else 8

    def frames() -> Frames:
        if is_masked:
            yield Frame(unpack_fields("DDS", data[_HEADER:], (width, height), bits, masks, aligned=1))
        elif is_float:
            import imagecodecs

            yield Frame(
                Samples.of(np.reshape(imagecodecs.dds_decode(data), (-1, height, width, 3))[0], depth)
            )
        else:
            image = open_with(DdsImagePlugin.DdsImageFile, data, "DDS")
            image.load()
            yield Frame(image)

    return Contents((width, height), frames(), 1, depth, UNKNOWN_QUALITY if flags & _COMPRESSED else LOSSLESS)

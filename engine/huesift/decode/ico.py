"""The largest picture of a Windows icon. Each is a PNG, or a bitmap followed by a mask."""

import dataclasses
import struct

import numpy as np
from PIL import BmpImagePlugin, Image

from huesift.decode import png
from huesift.decode.bitmaps import open_with
from huesift.decode.frames import Contents, Frame, Frames
from huesift.decode.limits import truncated
from huesift.decode.picture import LOSSLESS


def read(data: bytes) -> Contents:
    """Pick the picture with the most pixels, and then the most bits."""
    entries = [*struct.iter_unpack("<BB4xHII", data[6 : 6 + 16 * data[4]])]
    *_, length, start = max(entries, key=lambda entry: ((entry[0] or 256) * (entry[1] or 256), *entry[2:4]))
    if data.startswith(b"\x89PNG", start):
        return dataclasses.replace(png.read(data[start:]), count=1)
    if start + length > len(data):
        raise truncated("ICO")
    header, width, height, bits, colours = struct.unpack_from("<IiI2xH16xI", data, start)
    height //= 2  # the mask's rows are counted too
    pixels = start + header + 4 * (colours or (1 << bits if bits <= 8 else 0))

    def frames() -> Frames:
        bitmap = data[start : start + 8] + height.to_bytes(4, "little") + data[start + 12 :]
        image = open_with(BmpImagePlugin.DibImageFile, bitmap, "ICO").convert("RGB")
        mask_at, mask_row = pixels + (width * bits + 31) // 32 * 4 * height, (width + 31) // 32 * 4
        alpha = np.frombuffer(data, np.uint8)[pixels + 3 : mask_at : 4]
        if bits == 32 and alpha.any():
            image.putalpha(Image.fromarray(alpha.reshape(height, width)[::-1]))
        elif mask_at + mask_row * height <= len(data):
            image.putalpha(Image.frombytes("1", image.size, data[mask_at:], "raw", "1;I", mask_row, -1))
        yield Frame(image)

    return Contents((width, height), frames(), 1, 8, LOSSLESS)

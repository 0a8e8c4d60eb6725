"""All that a file holds besides its main picture's pixels, so that two files can be compared by it.

Every byte is accounted for: it is pixels, or on a short list of things that mean nothing, or a holding.
So a block that nothing here knows is a holding, and keeps its file. See docs/internals/inventory.md.
"""

import struct
from collections.abc import Callable

from huesift.decode.formats import HEAD_BYTES, format_of
from huesift.inventory.bitmaps import read_bmp, read_netpbm, read_tga
from huesift.inventory.exif import read_tiff
from huesift.inventory.gif import read_gif
from huesift.inventory.heif import read_avif, read_heic
from huesift.inventory.holdings import DAMAGED, OPAQUE, Inventory, TooLargeError, digest
from huesift.inventory.jpeg import read_jpeg
from huesift.inventory.png import read_png
from huesift.inventory.webp import read_webp

__all__ = ["Inventory", "take_inventory"]

_READERS: dict[str | None, Callable[[Inventory, bytes], None]] = {
    "JPEG": read_jpeg,
    "PNG": read_png,
    "WebP": read_webp,
    "GIF": read_gif,
    "TIFF": read_tiff,
    "AVIF": read_avif,
    "HEIC": read_heic,
    "BMP": read_bmp,
    "Netpbm": read_netpbm,
    "TGA": read_tga,
}


def take_inventory(data: bytes) -> Inventory:
    """What the file with these bytes holds. One that cannot be taken apart is a single holding."""
    name = OPAQUE
    if read := _READERS.get(format_of(data[:HEAD_BYTES])):
        found = Inventory()
        try:
            read(found, data)
        except (TooLargeError, struct.error, LookupError, ValueError, ArithmeticError, RecursionError):
            name = DAMAGED
        else:
            return found
    whole = Inventory()
    whole.hold(name, "file", digest(data))
    return whole

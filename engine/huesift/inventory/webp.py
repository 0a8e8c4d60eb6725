"""The chunks of a WebP file."""

import struct

from huesift.inventory import fields
from huesift.inventory.exif import read_exif
from huesift.inventory.holdings import CREDENTIALS, UNKNOWN, Inventory, digest
from huesift.inventory.profiles import hold_profile
from huesift.inventory.trailers import hold_trailer
from huesift.inventory.xmp import read_xmp

_PIXELS = frozenset({b"VP8 ", b"VP8L", b"VP8X", b"ALPH"})
_BLOCKS = {b"EXIF": read_exif, b"XMP ": read_xmp, b"ICCP": hold_profile}
#: A frame's chunk starts with its place, size and duration, and goes on with chunks of its own.
_FRAME_HEADER = 16


def read_webp(found: Inventory, data: bytes) -> None:
    """Read every chunk, those inside frames too, and what follows the last."""
    at, stop = 12, min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    frames = plays = 0
    while at + 8 <= stop:
        found.step()
        kind, size = struct.unpack_from("<4sI", data, at)
        start, end = at + 8, at + 8 + size
        if end > stop:
            break
        at = end + size % 2
        if kind == b"ANMF":
            frames, at = frames + 1, start + _FRAME_HEADER
        elif kind == b"ANIM" and size == 6:
            plays = int.from_bytes(data[end - 2 : end], "little")
        elif kind in _BLOCKS:
            _BLOCKS[kind](found, data[start:end])
        elif kind not in _PIXELS:
            name = CREDENTIALS if kind == b"C2PA" else UNKNOWN
            found.hold(name, ("chunk", kind), digest(data[start:end]))
    if frames > 1:
        fields.hold_plays(found, plays)
    hold_trailer(found, data[at:])

"""The chunks of a WebP file."""

from huesift.decode.segments import riff_chunks
from huesift.inventory import fields
from huesift.inventory.exif import read_exif
from huesift.inventory.holdings import CREDENTIALS, UNKNOWN, Inventory, digest
from huesift.inventory.profiles import hold_profile
from huesift.inventory.trailers import hold_trailer
from huesift.inventory.xmp import read_xmp

_PIXELS = frozenset({b"VP8 ", b"VP8L", b"VP8X", b"ALPH"})
_BLOCKS = {b"EXIF": read_exif, b"XMP ": read_xmp, b"ICCP": hold_profile}


def read_webp(found: Inventory, data: bytes) -> None:
    """Read every chunk, those inside frames too, and what follows the last."""
    at, frames, plays = 12, 0, 0
    for kind, start, end in riff_chunks(data):
        found.step()
        if end > len(data):
            break
        at = end + (end - start) % 2
        if kind == b"ANMF":
            frames += 1
        elif kind == b"ANIM" and end - start == 6:
            plays = int.from_bytes(data[end - 2 : end], "little")
        elif kind in _BLOCKS:
            _BLOCKS[kind](found, data[start:end])
        elif kind not in _PIXELS:
            name = CREDENTIALS if kind == b"C2PA" else UNKNOWN
            found.hold(name, ("chunk", kind), digest(data[start:end]))
    if frames > 1:
        fields.hold_plays(found, plays)
    hold_trailer(found, data[at:])

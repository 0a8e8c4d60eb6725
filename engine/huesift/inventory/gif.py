"""The blocks of a GIF file."""

from huesift.decode.segments import GIF_IMAGE, GIF_PADDING, gif_blocks, gif_palette_size
from huesift.inventory import fields
from huesift.inventory.holdings import UNKNOWN, Inventory, text_of
from huesift.inventory.photoshop import read_iptc, read_resources
from huesift.inventory.profiles import hold_profile
from huesift.inventory.trailers import hold_trailer
from huesift.inventory.xmp import read_xmp

_TIMING, _COMMENT, _APPLICATION = 0xF9, 0xFE, 0xFF
_BLOCKS = {b"ICCRGBG1012": hold_profile, b"MGK8BIM0000": read_resources, b"MGKIPTC0000": read_iptc}
#: XMP is not cut into sub-blocks. This many bytes follow it, to lead a reader of sub-blocks to the end.
_XMP_RAMP = 258
#: ImageMagick's note that the picture has the usual gamma.
_USUAL_GAMMA = b"ImageMagickgamma=0.4545"


def read_gif(found: Inventory, data: bytes) -> None:
    """Read every extension, and what follows the end marker."""
    at, frames, plays = 13 + gif_palette_size(data[10]), 0, 1
    if data[12]:
        fields.hold_resolution(found, 64, data[12] + 15, 0)
    for kind, start, at in gif_blocks(data):
        found.step()
        if kind == GIF_IMAGE:
            frames += 1
        elif kind == GIF_PADDING:
            found.hold_bytes(UNKNOWN, "stray", data[start:at])
        elif kind == _APPLICATION and data.startswith(b"\x0bXMP DataXMP", start):
            read_xmp(found, data[start + 12 : at - _XMP_RAMP])
        elif kind != _TIMING:
            body = _joined(data, start)
            if body.startswith((b"NETSCAPE2.0\1", b"ANIMEXTS1.0\1")) and len(body) == 14:
                repeats = int.from_bytes(body[12:], "little")
                plays = repeats and repeats + 1
            else:
                _read_extension(found, kind, body)
    if frames > 1:
        fields.hold_plays(found, plays)
    hold_trailer(found, data[at:].removeprefix(b";"))


def _read_extension(found: Inventory, label: int, body: bytes) -> None:
    if label == _COMMENT:
        fields.hold_text(found, fields.COMMENT, text_of(body))
    elif label == _APPLICATION and body[:11] in _BLOCKS:
        _BLOCKS[body[:11]](found, body[11:])
    elif not (body.startswith(_USUAL_GAMMA) and body[len(_USUAL_GAMMA) :].isdigit()):
        found.hold_bytes(UNKNOWN, ("extension", label), body)


def _joined(data: bytes, at: int) -> bytes:
    """The run of sub-blocks at `at`. Each starts with its length, and the last is empty."""
    body = bytearray()
    while size := data[at]:
        body += data[at + 1 : at + 1 + size]
        at += size + 1
    return bytes(body)

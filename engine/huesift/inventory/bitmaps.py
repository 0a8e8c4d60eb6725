"""BMP, Netpbm and TGA: a header, then rows of pixels."""

import re
import struct

from huesift.inventory import fields
from huesift.inventory.holdings import OPAQUE, Inventory, digest, gaps, text_of
from huesift.inventory.profiles import PROFILE, hold_profile
from huesift.inventory.trailers import hold_trailer

#: BMP's compressions that store whole rows: none, and two with a mask for each band. With the masks' size.
_ROWS = {0: 0, 3: 12, 6: 16}
_CORE_HEADER, _COLOUR_HEADER, _PROFILE_HEADER = 12, 108, 124
_NETPBM_FIELD = re.compile(rb"(?:\s|#[^\r\n]*+)*+(\d{1,9})")
_NETPBM_COMMENT = re.compile(rb"#([^\r\n]*)")
#: The footer of a TGA file that has neither an extension area nor a developer's area.
_TGA_FOOTER = bytes(8) + b"TRUEVISION-XFILE.\0"


def read_bmp(found: Inventory, data: bytes) -> None:
    """Read the header, and whatever lies around the palette and the pixels."""
    start, header = struct.unpack_from("<II", data, 10)
    if header == _CORE_HEADER:
        width, height, bits = struct.unpack_from("<HH2xH", data, 18)
        compression = size = colours = 0
    else:
        width, height, bits, compression, size, across, down, colours = struct.unpack_from(
            "<ii2xHIIiiI", data, 18
        )
        fields.hold_resolution(found, across, down, 100 / 2.54)
    if compression in _ROWS:
        size = (abs(width) * bits + 31) // 32 * 4 * abs(height)
    palette = (colours or (1 << bits if bits <= 8 else 0)) * (3 if header == _CORE_HEADER else 4)
    masks = _ROWS.get(compression, 0)  # these follow a short header, and some long ones
    used = [(0, min(start, 14 + header + masks + palette)), (start, start + size)]
    space = data[70:74][::-1] if header >= _COLOUR_HEADER else b"sRGB"
    if space in (b"MBED", b"LINK") and header >= _PROFILE_HEADER:
        at, length = struct.unpack_from("<II", data, 126)
        used.append((14 + at, 14 + at + length))
        hold_profile(found, data[14 + at : 14 + at + length])
    elif space not in (b"sRGB", b"Win ") and any(data[74:122]):  # primaries and gammas
        found.hold(PROFILE, "bmp", digest(data[74:122]))
    for gap in gaps(data, used):
        hold_trailer(found, gap)


def read_netpbm(found: Inventory, data: bytes) -> None:
    """Read the comments, and what follows the first picture of a binary PBM, PGM or PPM file."""
    kind, at, numbers = data[:2], 2, []
    if kind not in (b"P4", b"P5", b"P6"):
        found.hold(OPAQUE, "file", digest(data))
        return
    for _ in range(2 if kind == b"P4" else 3):
        if not (match := _NETPBM_FIELD.match(data, at)):
            raise ValueError("not a Netpbm header")
        at = match.end()
        numbers.append(int(match[1]))
    for comment in _NETPBM_COMMENT.finditer(data, 0, at):
        found.step()
        fields.hold_text(found, fields.COMMENT, text_of(comment[1]))
    row = (numbers[0] + 7) // 8 if kind == b"P4" else numbers[0] * (1 + (numbers[2] > 255))
    hold_trailer(found, data[at + 1 + row * numbers[1] * (3 if kind == b"P6" else 1) :])


def read_tga(found: Inventory, data: bytes) -> None:
    """Read the identification field, and what follows the pixels."""
    length, has_palette, kind, colours, colour_bits, width, height, bits = struct.unpack_from(
        "<BBB2xHB4xHHB", data
    )
    fields.hold_text(found, fields.COMMENT, text_of(data[18 : 18 + length]))
    at = 18 + length + has_palette * colours * ((colour_bits + 7) // 8)
    left, size = width * height, (bits + 7) // 8
    while kind & 8 and left > 0:  # packets of one repeated pixel, or of several different ones
        found.step()
        count = (data[at] & 127) + 1
        at, left = at + 1 + size * (1 if data[at] & 128 else count), left - count
    hold_trailer(found, data[at + max(left, 0) * size :].removesuffix(_TGA_FOOTER))

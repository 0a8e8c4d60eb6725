"""The chunks of a PNG or APNG file."""

import re
import struct
import zlib

from huesift.decode.segments import png_chunks
from huesift.inventory import fields
from huesift.inventory.exif import has_tag, read_exif
from huesift.inventory.holdings import (
    CREDENTIALS,
    DAMAGED,
    SECOND_PICTURE,
    UNKNOWN,
    Approximate,
    Inventory,
    TooLargeError,
    digest,
    text_of,
)
from huesift.inventory.photoshop import read_iptc, read_resources
from huesift.inventory.profiles import PROFILE, hold_code_points, hold_profile
from huesift.inventory.trailers import hold_trailer
from huesift.inventory.xmp import has_property, read_xmp

_PIXELS = frozenset({b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"fcTL", b"fdAT", b"IEND"})
#: sRGB, the time of saving, the palette's histogram, Apple's offsets, ImageMagick's canvas and orientation.
_NOTHING = frozenset({b"sRGB", b"tIME", b"hIST", b"iDOT", b"vpAg", b"caNv", b"orNT"})
_NAMES = {b"caBX": CREDENTIALS, b"bKGD": "a background colour"}
#: The gamma and the chromaticities of sRGB, in units of 0.00001.
_SRGB = {b"gAMA": (45455,), b"cHRM": (31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)}
_SRGB_ROUNDING = 100
_TEXTS = {
    "comment": fields.COMMENT,
    "description": fields.CAPTION,
    "title": fields.TITLE,
    "author": fields.AUTHOR,
    "copyright": fields.COPYRIGHT,
}
#: Keywords for the saving program and time, and for ImageMagick's notes on the file that it read.
_NO_TEXT = re.compile(
    r"software|date:(create|modify|timestamp)|jpeg:(colorspace|sampling-factor)"
    r"|tiff:(alpha|endian|photometric|rows-per-strip|software|timestamp)|exif:thumbnail:\w+"
    r"|icc:(copyright|description|manufacturer|model)"
)
#: The blocks that ImageMagick and GIMP store as hexadecimal text.
_RAW_PROFILES = {
    "exif": read_exif,
    "app1": read_exif,
    "xmp": read_xmp,
    "iptc": read_iptc,
    "8bim": read_resources,
    "icc": hold_profile,
    "icm": hold_profile,
}
#: The most compressed text and profiles that are unpacked for one file. Real ones are a few megabytes.
_MAX_UNPACKED = 32 << 20


def read_png(found: Inventory, data: bytes) -> None:
    """Read every chunk, and what follows the last."""
    at, allowance = 8, _MAX_UNPACKED
    seen: dict[bytes, bytes] = {}
    still: list[bytes] = []
    texts: list[tuple[str, bytes]] = []
    for kind, start, end in png_chunks(data):
        found.step()
        if end > len(data):
            break
        at = end + 4
        if kind == b"IDAT":
            if b"acTL" in seen and b"fcTL" not in seen:  # shown only by viewers that do not animate
                still.append(data[start:end])
            continue
        body = seen[kind] = data[start:end]
        if kind in (b"tEXt", b"zTXt", b"iTXt", b"iCCP"):
            allowance -= _read_named(found, kind, body, allowance, texts)
        elif kind == b"IEND":
            hold_trailer(found, body)
        elif kind not in _PIXELS and kind not in _NOTHING and kind not in _SRGB:
            _read_chunk(found, kind, body, seen)
    # Blocks first, since the other texts may repeat them.
    for name, text in sorted(
        texts, key=lambda entry: not entry[0].lower().startswith(("xml:", "raw profile"))
    ):
        _read_text(found, name, text)
    if not seen.keys() & {b"iCCP", b"sRGB", b"cICP"}:  # which override these two
        for kind in _SRGB.keys() & seen.keys():
            numbers = struct.unpack_from(f">{len(seen[kind]) // 4}I", seen[kind])
            if not Approximate(_SRGB[kind], _SRGB_ROUNDING).matches(Approximate(numbers)):
                found.hold(PROFILE, kind, Approximate(numbers, _SRGB_ROUNDING))
    if still:
        found.hold(SECOND_PICTURE, "still", digest(b"".join(still)))
    hold_trailer(found, data[at:])


def _read_chunk(found: Inventory, kind: bytes, body: bytes, seen: dict[bytes, bytes]) -> None:
    if kind in (b"eXIf", b"exIf"):
        read_exif(found, body)
    elif kind == b"pHYs" and len(body) == 9:
        across, down, metres = struct.unpack(">IIB", body)
        fields.hold_resolution(found, across, down, 100 / 2.54 if metres else 0)
    elif kind == b"cICP" and len(body) == 4:
        hold_code_points(found, body[0], body[1])
    elif kind == b"acTL" and len(body) == 8:
        if int.from_bytes(body[:4]) > 1:
            fields.hold_plays(found, int.from_bytes(body[4:]))
    elif not _is_default(kind, body, seen):
        found.hold(_NAMES.get(kind, UNKNOWN), ("chunk", kind), digest(body))


def _is_default(kind: bytes, body: bytes, seen: dict[bytes, bytes]) -> bool:
    """Whether a chunk says only that all bits count, or gives no offset or a white or black ground."""
    depth = int.from_bytes(seen.get(b"IHDR", b"")[8:9])
    if kind == b"bKGD" and len(body) == 1:
        return seen.get(b"PLTE", b"")[3 * body[0] : 3 * body[0] + 3] in (b"\0\0\0", b"\xff\xff\xff")
    if kind == b"bKGD":
        return body in [(level & 65535).to_bytes(2) * (len(body) // 2) for level in (0, 2**depth - 1)]
    if kind == b"sBIT":
        return min(body, default=0) >= depth
    return kind == b"oFFs" and not any(body[:8])


def _read_named(
    found: Inventory, kind: bytes, body: bytes, allowance: int, texts: list[tuple[str, bytes]]
) -> int:
    """Read a profile, or add a keyword and its text to `texts`. Returns the number of bytes unpacked."""
    name, _, value = body.partition(b"\0")
    packed = kind != b"tEXt"
    if kind == b"iTXt":  # a flag, a method, a language and a translated name come first
        packed, value = value.startswith(b"\1"), value[2:].split(b"\0", 2)[-1]
    elif packed:
        value = value[1:]
    if packed:
        unpacker = zlib.decompressobj()
        try:
            value = unpacker.decompress(value, allowance + 1)
        except zlib.error:
            found.hold(DAMAGED, kind, digest(body))
            return allowance // 2  # how much it unpacked first is not known
        if len(value) > allowance:
            raise TooLargeError
        found.hold_bytes(DAMAGED, "text", unpacker.unused_data if unpacker.eof else body)
    if kind == b"iCCP":
        hold_profile(found, value)
    else:
        texts.append((text_of(name), value))
    return len(value) if packed else 0


def _read_text(found: Inventory, name: str, value: bytes) -> None:
    keyword = name.lower()
    if keyword == "xml:com.adobe.xmp":
        read_xmp(found, value)
    elif keyword.startswith("raw profile type ") and keyword[17:] in _RAW_PROFILES:
        try:  # its type and its length come first
            block = bytes.fromhex(b"".join(value.split(None, 2)[2:]).decode())
        except ValueError:
            found.hold_bytes(DAMAGED, keyword, value)
        else:
            _RAW_PROFILES[keyword[17:]](found, block)
    elif keyword in _TEXTS:
        fields.hold_text(found, _TEXTS[keyword], text_of(value), "PNG text")
    elif (name.startswith("exif:") and has_tag(found, name)) or has_property(found, name, text_of(value)):
        pass  # ImageMagick repeats each tag of the file's EXIF block, and each XMP property, as text
    elif text_of(value) and not _NO_TEXT.fullmatch(keyword):
        found.hold("PNG text", ("text", name), digest(text_of(value).encode()))

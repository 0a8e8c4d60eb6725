"""The segments of a JPEG file, and the further pictures of an MPO."""

import re
import struct
from collections import defaultdict

from huesift.decode.jpeg_flaws import has_bytes_after_picture
from huesift.decode.segments import JPEG_END, jpeg_scans_end, jpeg_segments
from huesift.decode.tags import Tags
from huesift.inventory import fields
from huesift.inventory.exif import read_exif
from huesift.inventory.holdings import CREDENTIALS, UNKNOWN, VIDEO, Inventory, gaps, text_of
from huesift.inventory.photoshop import RESOURCES, read_resources
from huesift.inventory.profiles import hold_profile
from huesift.inventory.trailers import APPENDED, hold_trailer
from huesift.inventory.xmp import read_xmp

_SCAN, _APP0, _APP1, _APP2, _APP11, _DUCKY, _APP13, _ADOBE, _COMMENT = b"\xda\xe0\xe1\xe2\xeb\xec\xed\xee\xfe"
#: Frame headers, tables and scans: the main picture.
_CODING = frozenset(range(0xC0, 0xE0))
_XMP, _EXTENDED_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_PROFILE = b"ICC_PROFILE\0"
#: The length in inches of JFIF's units.
_UNITS = {1: 1, 2: 1 / 2.54}
#: Fewer stray bytes between two segments are a writer's miscount, and too few to say anything.
_STRAY_BYTES = 4
#: Photoshop's "Save for Web" segment, when it gives only the quality.
_ONLY_QUALITY = re.compile(rb"Ducky\x00\x01\x00\x04....\0\0", re.DOTALL)
_PICTURE_LIST = 0xB002
#: The types that an MPO gives to previews of its main picture.
_PREVIEWS = range(0x010001, 0x010006)


def read_jpeg(found: Inventory, data: bytes) -> None:
    """Read every segment, those between scans too, and what follows the end marker."""
    at, in_scan, (scan, stop) = 2, False, _unmarked_end(data)
    parts: defaultdict[bytes, list[bytes]] = defaultdict(list)
    pictures: list[tuple[int, int]] = []
    for marker, start, end in jpeg_segments(data):
        if start >= stop:
            break
        found.step()
        if not in_scan and start - at >= _STRAY_BYTES:
            found.hold_bytes(UNKNOWN, "stray", data[at:start])
        at, in_scan = end, marker == _SCAN
        if marker == _APP2 and data.startswith(b"MPF\0", start + 4):
            pictures += _listed_pictures(found, data, start + 8, end)
        elif marker not in _CODING:
            _read_segment(found, marker, data[start + 4 : end], parts)
    _read_joined(found, parts)
    if not in_scan:
        for trailer in gaps(data, [(0, at), *pictures]):
            hold_trailer(found, trailer)
    elif has_bytes_after_picture(data[:stop]):  # only decoding could tell where they start
        found.hold_bytes(VIDEO if data.find(b"ftyp", scan) > 0 else APPENDED, "trailer", data[scan:])
    else:
        hold_trailer(found, data[stop:])


def _unmarked_end(data: bytes) -> tuple[int, int]:
    """Where the first scan starts, and where the last one stops if no end marker follows it.

    Phones leave the marker out before the video of a panorama, whose bytes would pass for segments.
    """
    scan = next((start for marker, start, _ in jpeg_segments(data) if marker == _SCAN), len(data))
    stop = at = jpeg_scans_end(data, scan)
    for marker, start, end in jpeg_segments(data, stop):
        if start != at or marker in _CODING:
            return scan, len(data) if (marker, start) == (JPEG_END, at) else stop
        at = end
    return scan, stop


def _read_segment(found: Inventory, marker: int, body: bytes, parts: dict[bytes, list[bytes]]) -> None:
    """Read an application segment or comment, or add it to `parts` if it may go on in the next."""
    if marker == _APP0 and body.startswith(b"JFIF\0") and len(body) >= 14:
        unit, across, down, columns, rows = struct.unpack_from(">BHHBB", body, 7)
        fields.hold_resolution(found, across, down, _UNITS.get(unit, 0))
        found.hold_bytes(UNKNOWN, "jfif", body[14 + 3 * columns * rows :].removeprefix(b"AMPF"))
    elif marker == _APP1 and body.startswith(b"Exif\0"):
        read_exif(found, body)
    elif marker == _APP1 and body.startswith(_XMP):
        read_xmp(found, body[len(_XMP) :])
    elif marker == _APP1 and body.startswith(_EXTENDED_XMP):
        # After the signature come the packet's 32-digit identifier, its length, and this part's offset.
        parts[body[: len(_EXTENDED_XMP) + 32]].append(body[len(_EXTENDED_XMP) + 36 :])
    elif marker == _APP2 and body.startswith(_PROFILE):
        parts[_PROFILE].append(body[len(_PROFILE) :])
    elif marker == _APP13 and body.startswith(RESOURCES):
        parts[RESOURCES].append(body[len(RESOURCES) :])
    elif marker == _COMMENT:
        fields.hold_text(found, fields.COMMENT, text_of(body))
    elif not (
        (marker == _APP0 and body.startswith((b"JFXX\0", b"AVI1")))  # a thumbnail; a video frame's coding
        or (marker == _ADOBE and body.startswith(b"Adobe") and len(body) <= 14)
        or (marker == _DUCKY and _ONLY_QUALITY.fullmatch(body))
    ):
        name = CREDENTIALS if marker == _APP11 and body.startswith(b"JP") else UNKNOWN
        found.hold_bytes(name, ("segment", marker), body)


def _read_joined(found: Inventory, parts: dict[bytes, list[bytes]]) -> None:
    """Read the blocks that were too long for one segment. Each part but Photoshop's starts with its place."""
    for signature, pieces in parts.items():
        if signature == RESOURCES:
            read_resources(found, b"".join(pieces))
        elif signature == _PROFILE:
            hold_profile(found, b"".join(piece[2:] for piece in sorted(set(pieces))))
        else:
            read_xmp(found, b"".join(piece[4:] for piece in sorted(pieces)))


def _listed_pictures(found: Inventory, data: bytes, base: int, end: int) -> list[tuple[int, int]]:
    """What to cut out of the trailer, by an MPO's index: each preview, and nothing before any other picture.

    So each of the other pictures is held by itself.
    """
    if end - base < 16:
        return []
    tags = Tags(data[base:end])
    directory = tags.directory(tags.first)[0]
    listed = tags.raw(directory, _PICTURE_LIST)
    found.step(len(directory) + len(listed) // 16)
    return [
        (base + at, base + at + (size if kind & 0xFFFFFF in _PREVIEWS else 0))
        for kind, size, at in struct.iter_unpack(tags.order + "III4x", listed[: len(listed) & ~15])
        if data.startswith(b"\xff\xd8", base + at)
    ]

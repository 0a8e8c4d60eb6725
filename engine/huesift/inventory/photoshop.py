"""Photoshop's image resources, and the IPTC fields that are one of them."""

import re
import struct

from huesift.decode.segments import photoshop_resources
from huesift.inventory import fields
from huesift.inventory.holdings import DAMAGED, Fragment, Inventory, digest, is_padding, text_of
from huesift.inventory.profiles import hold_profile
from huesift.inventory.xmp import read_xmp

#: What comes before the resources in a JPEG segment.
RESOURCES = b"Photoshop 3.0\0"

_RESOLUTION, _IPTC, _PROFILE, _XMP, _GUIDES, _SLICES, _ASPECT = 1005, 1028, 1039, 1060, 1032, 1050, 1064
#: Resources that Photoshop writes into every file, whatever the user did.
_NOTHING = frozenset({
    1033, 1036,  # thumbnails
    1030, 1057, 1061, 1044, 1041,  # JPEG quality, version, IPTC digest, identifier seed, "no profile"
    1011, 1012, 1013, 1015, 1016, 1062, 1071, 1082, 1083, 1084, 1085, 10000,  # the print dialog
    1010, 1024, 1026, 1037, 1049, 1054, 1069, 1072,  # the state of the editor
})  # fmt: skip
_NAMES = {
    **dict.fromkeys((1025, *range(2000, 3000)), "paths"),
    **dict.fromkeys((1006, 1007, 1045, 1053, 1077), "named channels"),
    1034: fields.COPYRIGHT,
    _GUIDES: "guides",
}
#: The version of each record, and the character set, saving program and its version.
_IPTC_NOTHING = frozenset({(1, 0), (1, 20), (1, 22), (1, 90), (2, 0), (2, 65), (2, 70)})
_IPTC_TEXTS = {
    5: (fields.TITLE, ""),
    25: (fields.KEYWORDS, "IPTC keywords"),
    80: (fields.AUTHOR, ""),
    90: ("city", fields.PLACE),
    92: ("location", fields.PLACE),
    95: ("state", fields.PLACE),
    101: ("country", fields.PLACE),
    105: ("headline", fields.TITLE),
    110: ("credit", fields.AUTHOR),
    116: (fields.COPYRIGHT, ""),
    120: (fields.CAPTION, ""),
}
#: The fields with the day and the time of each event.
_IPTC_MOMENTS = {fields.TAKEN: (55, 60), fields.DIGITISED: (62, 63)}
#: What Facebook, Messenger and Instagram put in the field for instructions of each picture they encode.
_INSTRUCTIONS, _FACEBOOK = 40, re.compile(rb"FBMD[0-9a-f]+")


def read_resources(found: Inventory, data: bytes) -> None:
    """Read a run of "8BIM" resources."""
    at = 0
    for kind, name, start, end in photoshop_resources(data):
        found.step()
        if end > len(data):
            break
        _hold_resource(found, kind, name, data[start:end])
        at = end + (end - start) % 2
    _hold_rest(found, data, at)


def _hold_rest(found: Inventory, data: bytes, at: int) -> None:
    """Hold what could not be read. libvips writes only the first quarter of these blocks into a TIFF."""
    found.show("resources", data)
    if not is_padding(data[at:]):
        found.hold(DAMAGED, "resources", Fragment(data[at:].rstrip(b"\0")))


def _hold_resource(found: Inventory, kind: int, name: bytes, body: bytes) -> None:
    if kind == _IPTC:
        _read_fields(found, body)
    elif kind == _XMP:
        read_xmp(found, body)
    elif kind == _PROFILE:
        hold_profile(found, body)
    elif kind == _RESOLUTION and len(body) == 16:
        across, down = struct.unpack(">I4xI4x", body)
        fields.hold_resolution(found, across / 65536, down / 65536, 1)
    elif kind == _ASPECT and len(body) == 12:
        fields.hold_resolution(found, 1, struct.unpack(">4xd", body)[0], 0)
    elif not (kind in _NOTHING or not any(body) or _is_unused(kind, body)):
        found.hold(_NAMES.get(kind, "Photoshop data"), ("resource", kind, name), digest(body))


def _is_unused(kind: int, body: bytes) -> bool:
    """Whether it is a grid without guides, or the one slice that covers a picture which nobody sliced."""
    if kind == _SLICES:
        count_at = 24 + 2 * int.from_bytes(body[20:24])
        return body[:4] == b"\0\0\0\6" and int.from_bytes(body[count_at : count_at + 4]) <= 1
    return kind == _GUIDES and len(body) == 16


def read_iptc(found: Inventory, data: bytes) -> None:
    """Read IPTC fields, which some writers wrap in a resource."""
    data = data.removeprefix(RESOURCES)
    (read_resources if data.startswith(b"8BIM") else _read_fields)(found, data)


def _read_fields(found: Inventory, data: bytes) -> None:
    at, clock = 0, dict.fromkeys((55, 60, 62, 63), "")
    while at + 5 <= len(data) and data[at] == 0x1C:
        found.step()
        record, number, size = struct.unpack_from(">BBH", data, at + 1)
        if size & 0x8000 or at + 5 + size > len(data):  # fields over 32 kB are held with the rest
            break
        value, at = data[at + 5 : at + 5 + size], at + 5 + size
        if record == 2 and number in _IPTC_TEXTS:
            fields.hold_text(found, _IPTC_TEXTS[number][0], text_of(value), _IPTC_TEXTS[number][1])
        elif record == 2 and clock.get(number) == "":
            clock[number] = text_of(value)
        elif not (
            (record, number) in _IPTC_NOTHING or (number == _INSTRUCTIONS and _FACEBOOK.fullmatch(value))
        ):
            found.hold_bytes("IPTC fields", ("iptc", record, number), value)
    for event, (day, time) in _IPTC_MOMENTS.items():
        fields.hold_moment(found, event, f"{clock[day]}T{clock[time]}".strip("T"))
    _hold_rest(found, data, at)

"""Bytes that follow the end of a picture."""

from huesift.inventory.holdings import GAIN_MAP, SECOND_PICTURE, VIDEO, Inventory

APPENDED = "appended data"
#: How far into a trailer its kind is looked for: Samsung puts a short record before a video.
_HEAD = 1024


def hold_trailer(found: Inventory, data: bytes) -> None:
    """Record a trailer as bytes, named for what it seems to be."""
    data = data.lstrip(b"\0")
    head = data[:_HEAD]
    if b"ftyp" in head:
        name = VIDEO
    elif b"hdr-gain-map" in head or b"21496" in head or b"HDRGainMap" in head:
        name = GAIN_MAP
    elif b"\xff\xd8\xff" in head:
        name = SECOND_PICTURE
    else:
        name = APPENDED
    if data != b"\xff\xd9":  # some encoders end a JPEG twice
        found.hold_bytes(name, "trailer", data)

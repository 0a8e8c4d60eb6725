"""The items, tracks and boxes of an AVIF or HEIC file."""

import struct

from huesift.decode.boxes import Box, Cursor, boxes
from huesift.inventory import fields
from huesift.inventory.exif import read_exif
from huesift.inventory.heif_structure import Item, Ranges, Structure
from huesift.inventory.holdings import (
    CREDENTIALS,
    DEPTH_MAP,
    GAIN_MAP,
    SECOND_PICTURE,
    UNKNOWN,
    VIDEO,
    Inventory,
    digest,
    gaps,
)
from huesift.inventory.profiles import hold_code_points, hold_profile
from huesift.inventory.trailers import hold_trailer
from huesift.inventory.xmp import read_xmp

#: Properties that give sizes, orientation and the codec's settings.
_NOTHING = frozenset({b"ispe", b"pixi", b"irot", b"imir", b"hvcC", b"av1C", b"auxC", b"a1lx", b"rloc"})
_BRIGHTNESS = frozenset({b"clli", b"mdcv", b"amve", b"cclv"})
_PICTURES = frozenset({b"av01", b"hvc1", b"avc1", b"jpeg", b"grid", b"iden", b"iovl", b"unci"})
_ALPHA = (b"auxiliary:alpha", b"hevc:2015:auxid:1")
#: Words in the type of an auxiliary picture, and its name.
_AUXILIARY = {b"gainmap": GAIN_MAP, b"depth": DEPTH_MAP, b"auxid:2": DEPTH_MAP, b"matte": "a matte"}
#: Encoders pad a picture to whole blocks of up to this many pixels, and crop the padding away.
_BLOCK = 64


def read_heic(found: Inventory, data: bytes) -> None:
    """Read a HEIC file. Its tracks are not decoded, so each is a holding."""
    _read(Structure(found, data), animates=False)


def read_avif(found: Inventory, data: bytes) -> None:
    """Read an AVIF file. Unless it says that it is a still, its first picture track is the main picture."""
    _read(Structure(found, data), animates=data[8:12] != b"avif")


def _read(file: Structure, *, animates: bool) -> None:
    found, data = file.found, file.data
    metas: list[Box] = []
    frames: Ranges = []
    at = 0
    for box in boxes(data, 0, len(data)):
        found.step()
        file.used.append((at, box.start if box.kind == b"mdat" else box.end))
        at = box.end
        if box.kind == b"meta":
            metas.append(box)
        elif box.kind == b"moov":
            frames += _read_tracks(file, box, metas, animates and not frames)
        elif box.kind not in (b"ftyp", b"mdat"):
            body = file.body(box)
            name = VIDEO if b"ftyp" in body[:16] else CREDENTIALS if b"c2pa" in body[:256] else UNKNOWN
            found.hold_bytes(name, box.kind, body)
    for number, meta in enumerate(metas):
        primary, items = file.items(meta)
        is_frame = primary in items and (not frames or items[primary].ranges == frames[:1])
        _read_items(file, items, primary if is_frame and not number else None)
    for gap in gaps(data, file.used):
        hold_trailer(found, gap)


def _read_items(file: Structure, items: dict[int, Item], primary: int | None) -> None:
    found = file.found
    main = _with_parts(file, items, [] if primary is None else [primary])
    thumbnails = [number for number, item in items.items() if primary in item.references.get(b"thmb", ())]
    tiles = {tile for item in items.values() for tile in item.references.get(b"dimg", ())}
    rest = items.keys() - main - _with_parts(file, items, thumbnails)
    for box in {box for number in main for box in items[number].properties}:
        _read_property(file, box)
    if primary is not None:
        _read_crop(file, items[primary])
        tile = items[items[primary].references.get(b"dimg", [primary])[0]]
        _read_colour(file, items[primary].properties + tile.properties)  # older iPhones tag only the tiles
    names: dict[int, str] = {}
    for number in sorted(rest, key=lambda number: (number in tiles, number)):
        item = items[number]
        if not (body := file.read(item.ranges)) and not item.references.get(b"dimg"):
            continue  # what exiftool leaves of an item that it deletes
        if item.kind == b"Exif":
            read_exif(found, body[4 + int.from_bytes(body[:4]) :])
        elif item.media_type == b"application/rdf+xml":
            read_xmp(found, body)
        else:
            name = names.get(number) or _name(file, item)
            names.update(dict.fromkeys(item.references.get(b"dimg", ()), name))
            described = [digest(body), *sorted(digest(file.body(box)) for box in item.properties)]
            found.hold(name, ("item", item.kind), digest(b"".join(described)))


def _with_parts(file: Structure, items: dict[int, Item], pictures: list[int]) -> set[int]:
    """The pictures with their alpha planes, and the tiles of both."""
    wholes = set(pictures)
    wholes |= {
        number
        for number, item in items.items()
        if not wholes.isdisjoint(item.references.get(b"auxl", ()))
        and any(word in _auxiliary_type(file, item) for word in _ALPHA)
    }
    grids = [items[number] for number in wholes if items[number].kind == b"grid"]
    return wholes.union(*(grid.references.get(b"dimg", ()) for grid in grids))


def _auxiliary_type(file: Structure, item: Item) -> bytes:
    return b"".join(file.body(box) for box in item.properties if box.kind == b"auxC")


def _name(file: Structure, item: Item) -> str:
    if item.kind == b"tmap":
        return GAIN_MAP
    kind = _auxiliary_type(file, item)
    named = (name for word, name in _AUXILIARY.items() if word in kind)
    return next(named, SECOND_PICTURE if item.kind in _PICTURES else UNKNOWN)


def _read_property(file: Structure, box: Box) -> None:
    if box.kind in _NOTHING or box.kind in (b"colr", b"clap"):
        return
    body = file.body(box)
    if box.kind == b"pasp":
        across, down = struct.unpack(">II", body)
        fields.hold_resolution(file.found, down, across, 0)
    else:
        file.found.hold_bytes("HDR brightness levels" if box.kind in _BRIGHTNESS else UNKNOWN, box.kind, body)


def _read_crop(file: Structure, item: Item) -> None:
    """Record whether a crop hides a part of the main picture."""
    last = {box.kind: box for box in item.properties}
    if b"clap" in last:
        coded = struct.unpack_from(">4xII", file.body(last[b"ispe"]))
        width, width_parts, height, height_parts = struct.unpack_from(">4I", file.body(last[b"clap"]))
        if max(coded[0] - width / width_parts, coded[1] - height / height_parts) >= _BLOCK:
            file.found.hold("a part hidden by a crop", "file", digest(file.data))


def _read_colour(file: Structure, properties: list[Box]) -> None:
    colours = [file.body(box) for box in properties if box.kind == b"colr"]
    for body in colours:
        if body.startswith(b"nclx"):
            hold_code_points(file.found, *struct.unpack_from(">HH", body, 4))
        else:
            hold_profile(file.found, body[4:])


def _read_tracks(file: Structure, movie: Box, metas: list[Box], animates: bool) -> Ranges:
    """Hold every track but the animation and its alpha. Returns where the animation's frames lie."""
    frames: Ranges = []
    for box in file.children(movie):
        if box.kind != b"trak":
            if box.kind != b"mvhd":
                file.found.hold_bytes(UNKNOWN, box.kind, file.body(box))
            continue
        track = file.parts(box, b"tkhd tref edts meta mdia")
        media = file.parts(track[b"mdia"], b"mdhd hdlr minf")
        layout = file.parts(media[b"minf"], b"vmhd smhd nmhd dinf stbl")
        table = file.parts(layout[b"stbl"], b"stsd stts ctts stss sdtp stsc stsz stco co64")
        samples, handler = file.samples(table), file.body(media[b"hdlr"])[8:12]
        metas += [track[b"meta"]] if b"meta" in track else []
        if animates and handler in (b"pict", b"vide") and not frames:
            frames = samples
            _read_colour(file, file.children(file.children(table[b"stsd"], 8)[0], 78))
            if len(frames) > 1:
                fields.hold_plays(file.found, _plays(file, track))
        elif not (animates and handler == b"auxv" and _ALPHA[0] in file.body(table[b"stsd"])):
            timed = file.read(samples) + file.body(table[b"stts"])
            file.found.hold("sound" if handler == b"soun" else VIDEO, "track", digest(timed))
    return frames


def _plays(file: Structure, track: dict[bytes, Box]) -> int:
    """How often a track plays, or 0 for ever: its duration over that of its one edit, if that repeats."""
    if b"edts" not in track:
        return 0
    edits, header = Cursor(file.data, file.children(track[b"edts"])[0]), Cursor(file.data, track[b"tkhd"])
    edit_size, repeats, _ = 8 if edits.take(1) else 4, edits.take(3) & 1, edits.take(4)
    size = 8 if header.take(1) else 4
    header.take(3 + 2 * size + 8)  # flags, two times, the track's number and a gap
    duration, once = header.take(size), edits.take(edit_size)
    if not repeats:
        return 1
    return 0 if duration >= 2 ** (8 * size - 1) - 1 or not once else -(-duration // once)

"""AVIF, through imagecodecs, which gives the samples at full depth and nothing else.

Pillow's plugin gives 8 bits, obeys the host's MAX_IMAGE_PIXELS, and fails on damaged EXIF.
"""

import struct
from typing import NamedTuple

import imagecodecs

from huesift.decode.boxes import (
    NO_BOX,
    Box,
    boxes,
    check_whole,
    find,
    item_kinds,
    item_ranges,
    property_links,
)
from huesift.decode.colour import CodePoints, Profile
from huesift.decode.frames import Contents, Frame, Frames, Samples
from huesift.decode.limits import MAX_BYTES
from huesift.decode.picture import UNKNOWN_QUALITY
from huesift.decode.tags import NO_EXIF, Exif, read_exif
from huesift.errors import ImageError

#: EXIF orientation by quarter turns anticlockwise ("irot"), then by the mirroring after them ("imir"):
#: none, top with bottom, left with right.
_ORIENTATIONS = ((1, 4, 2), (8, 5, 7), (3, 2, 4), (6, 7, 5))
#: The boxes of a video sample entry start this far in, and its width and height this far.
_ENTRY_BOXES, _ENTRY_SIZE = 78, 24


class _Track(NamedTuple):
    """The video track of an animation."""

    size: tuple[int, int]
    properties: list[tuple[bytes, bytes]]
    durations: list[float]
    first_frame: int
    """Its offset in the file."""


def read(data: bytes) -> Contents:
    """Read the boxes that describe the picture."""
    check_whole(data, "AVIF")
    meta = find(data, b"meta")
    parts = {box.kind: box for box in boxes(data, meta.start + 4, meta.end)}
    primary = int.from_bytes(_body(data, parts.get(b"pitm", NO_BOX))[4:8])
    ranges = [*item_ranges(data, parts[b"iloc"], parts.get(b"idat"))] if b"iloc" in parts else []
    track = _track(data) if data[8:12] != b"avif" else None
    properties = track.properties if track else _properties(data, parts.get(b"iprp", NO_BOX), primary)
    named = dict(properties)
    if not track and b"ispe" not in named:
        raise ValueError("it has no picture")
    size = track.size if track else struct.unpack_from(">4xII", named[b"ispe"])
    depth, profile = _depth(named), _profile(properties)
    mirroring = 1 + (named[b"imir"][0] & 1) if b"imir" in named else 0
    orientation = _ORIENTATIONS[named.get(b"irot", b"\0")[0] & 3][mirroring]
    durations = [*track.durations] if track and len(track.durations) > 1 else [None]

    iinf = parts.get(b"iinf", NO_BOX)

    def frames() -> Frames:
        coded = bytearray(data)  # libavif refuses a picture whose EXIF is damaged, so it is shown none
        coded[iinf.start : iinf.end] = _body(data, iinf).replace(b"Exif", b"skip")
        # Asked for one frame of an animation, imagecodecs writes past its buffer. But the first frame is
        # usually stored as a still too, and libavif decodes that alone if the file is branded as one.
        done = 0
        if len(durations) == 1 or (track and (primary, track.first_frame) in (part[:2] for part in ranges)):
            still = coded[:8] + b"avif" + coded[12:] if len(durations) > 1 else coded
            values = imagecodecs.avif_decode(still, numthreads=1)
            yield Frame(Samples.of(values, depth), profile, orientation, durations[0])
            done = 1
        if len(durations) * size[0] * size[1] * 4 * -(-depth // 8) > MAX_BYTES:
            raise ImageError(f"the AVIF's frames pass the limit of {MAX_BYTES:,} bytes: shorten it")
        every = imagecodecs.avif_decode(coded, numthreads=1)
        for values, duration in zip(every[done:], durations[done:], strict=True):
            yield Frame(Samples.of(values, depth), profile, orientation, duration)

    exif = NO_EXIF if iinf is NO_BOX else _exif(data, iinf, ranges)
    return Contents(size, frames(), len(durations), depth, UNKNOWN_QUALITY, exif)


def _body(data: bytes, box: Box) -> bytes:
    return data[box.start : box.end]


def _properties(data: bytes, iprp: Box, item: int) -> list[tuple[bytes, bytes]]:
    """The boxes that describe the main picture, and not its gain map, alpha or thumbnail."""
    listed = [(box.kind, _body(data, box)) for box in boxes(data, *find(data, b"ipco", iprp)[1:])]
    links = (box for box in boxes(data, iprp.start, iprp.end) if box.kind == b"ipma")
    own = [listed[place] for box in links for number, place in property_links(data, box) if number == item]
    # A grid has no codec settings of its own. Those of its tiles come first in the list.
    return [entry for entry in listed if entry[0] == b"av1C"][:1] + own


def _depth(named: dict[bytes, bytes]) -> int:
    if b"pixi" in named:
        return named[b"pixi"][5]
    flags = named[b"av1C"][2]
    return 8 if not flags & 0x40 else 12 if flags & 0x20 else 10


def _profile(properties: list[tuple[bytes, bytes]]) -> Profile:
    colours = {body[:4]: body[4:] for name, body in properties if name == b"colr"}
    points = CodePoints(*struct.unpack_from(">HH", colours[b"nclx"])) if b"nclx" in colours else None
    return colours.get(b"prof") or colours.get(b"rICC") or points


def _exif(data: bytes, iinf: Box, ranges: list[tuple[int, int, int]]) -> Exif:
    item = next((number for number, kind, _ in item_kinds(data, iinf) if kind == b"Exif"), None)
    block = next((data[start:end] for number, start, end in ranges if number == item), b"")
    return read_exif(block[4 + int.from_bytes(block[:4]) :])


def _track(data: bytes) -> _Track | None:
    """The first track that holds colours: not alpha, and not sound."""
    for track in boxes(data, *find(data, b"moov")[1:]):
        table = find(data, b"mdia/minf/stbl", track)
        entry = find(data, b"av01", find(data, b"stsd", table), skip=8)
        if entry is NO_BOX or find(data, b"tref/auxl", track) is not NO_BOX:
            continue
        properties = [
            (box.kind, _body(data, box)) for box in boxes(data, entry.start + _ENTRY_BOXES, entry.end)
        ]
        clock = _body(data, find(data, b"mdia/mdhd", track))
        (per_second,) = struct.unpack_from(">I", clock, 20 if clock[0] else 12)
        runs = list(struct.iter_unpack(">II", _body(data, find(data, b"stts", table))[8:]))
        if sum(count for count, _ in runs) > len(data):
            raise ValueError("it lists more frames than it has bytes")
        durations = [1000 * ticks / (per_second or 1) for count, ticks in runs for _ in range(count)]
        first_frame = int.from_bytes(_body(data, find(data, b"stco", table))[8:12])
        return _Track(
            struct.unpack_from(">HH", data, entry.start + _ENTRY_SIZE), properties, durations, first_frame
        )
    return None

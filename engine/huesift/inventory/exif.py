"""The tags of TIFF directories, by value: those of an EXIF block in any format, and those of a TIFF file."""

import struct
from collections.abc import Callable

from huesift.decode.tags import TYPE_SIZES, Directory, Tags
from huesift.decode.tiff_pages import is_raw, pages_of
from huesift.inventory.exif_tags import EXIF, INTEROPERABILITY, MAIN, Value, hold_tags, tags_by_name
from huesift.inventory.holdings import (
    DAMAGED,
    GPS,
    OPAQUE,
    SECOND_PICTURE,
    UNKNOWN,
    Inventory,
    TooLargeError,
    digest,
    gaps,
)
from huesift.inventory.maker_notes import hold_maker_note
from huesift.inventory.photoshop import read_iptc, read_resources
from huesift.inventory.profiles import hold_profile
from huesift.inventory.xmp import read_xmp

_POINTERS = {34665: EXIF, 34853: GPS, 40965: INTEROPERABILITY}
_BLOCKS: dict[int, Callable[[Inventory, bytes], None]] = {
    700: read_xmp,
    33723: read_iptc,
    34377: read_resources,
    34675: hold_profile,
}
#: The tags that give the offsets of pixels, with those that give their lengths: strips, tiles and JPEG.
_PIXELS = ((273, 279), (324, 325), (513, 514))
_SUBFILE_TYPE, _WIDTH, _SUB_DIRECTORIES, _MAKER_NOTE = 254, 256, 330, 37500
#: The subfile type of a smaller version of a picture.
_REDUCED = 1
_CODES = {
    3: "H",
    4: "I",
    5: "I",
    6: "b",
    8: "h",
    9: "i",
    10: "i",
    11: "f",
    12: "d",
    13: "I",
    16: "Q",
    17: "q",
}
_RATIONALS, _BYTES = (5, 10), (1, 2, 7)
#: Longer lists of numbers are compared as bytes, and so only within one byte order.
_MAX_NUMBERS = 4096
#: Writers align values to at most four bytes, and some leave what was in memory in between.
_ALIGNMENT = 4
#: Tags may share a value, but to read more than this many times the file's size is a crafted file.
_MAX_OVERLAP = 4
#: Starts the keys that note which tags a file has.
_TAGS = "tags"


def read_exif(found: Inventory, block: bytes) -> None:
    """Read an EXIF block, with or without its "Exif" prefix. Its later directories are thumbnails."""
    for _ in range(2):  # some writers give the prefix twice
        block = block[6:] if block.startswith(b"Exif\0") else block
    if len(block) < 8 or not block.startswith((b"II*\0", b"MM\0*")):
        found.hold_bytes(DAMAGED, "exif", block)
        return
    walk = _Walk(found, block)
    main, following = walk.directory(walk.tags.first)
    walk.picture(main, 0)
    while following:
        thumbnail, following = walk.directory(following)
        walk.pixels(thumbnail)
        walk.fields(MAIN, thumbnail, 0, overview=True)
    walk.leftovers()


def read_tiff(found: Inventory, data: bytes) -> None:
    """Read a TIFF or BigTIFF file. The pixels of its pages are frames, which are not for the inventory."""
    walk = _Walk(found, data)
    following, chain = walk.tags.first, []
    while following:
        directory, following = walk.directory(following)
        chain += [directory] if directory else []
    if any(is_raw(walk.tags, directory) for directory in chain):
        found.hold(OPAQUE, "file", digest(data))
        return
    pages = pages_of(walk.tags, chain)
    page, width = -1, walk.tags.number(pages[min(pages)], _WIDTH)
    for place, directory in enumerate(chain):
        if place in pages:
            page += 1
            walk.picture(directory, page)
        else:
            walk.side_picture(directory, width, page)
    if len(pages) > 1:
        found.hold("more pages", "pages", len(pages))
    walk.leftovers()


def has_tag(found: Inventory, name: str) -> bool:
    """Whether the directories read so far have the tag of this name, such as "exif:Make"."""
    group, tag = tags_by_name().get(name, ("", -1))
    return found.knows((_TAGS, group == GPS, tag))


class _Walk:
    """Reads directories, and notes which bytes they account for."""

    def __init__(self, found: Inventory, data: bytes) -> None:
        self.found, self.tags = found, Tags(data)
        self.used = [(0, 2 * self.tags.offset.size)]
        self.seen: set[int] = set()
        self.allowance = _MAX_OVERLAP * len(data)

    def directory(self, at: int) -> tuple[Directory, int]:
        """The entries at `at` and the offset of the next directory; nothing if it was read before."""
        if at in self.seen:
            return {}, 0
        self.seen.add(at)
        tags = self.tags
        entries, following = tags.directory(at)
        self.found.step(1 + len(entries))
        if at + tags.counter.size <= len(tags.data):
            count = tags.counter.unpack_from(tags.data, at)[0]
            end = at + tags.counter.size + count * tags.entry.size
            self.use(at, min(end + tags.offset.size, len(tags.data)))
            if count != len(entries):  # cut short, or a tag is given twice
                self.found.hold_bytes(DAMAGED, "directory", tags.data[at:end])
        for kind, count, value in entries.values():
            size = TYPE_SIZES.get(kind, 0) * count
            if size > len(value) and (start := tags.offset.unpack(value)[0]) + size <= len(tags.data):
                self.use(start, start + size)
        return entries, following

    def use(self, start: int, end: int) -> None:
        self.used.append((start, end))
        self.spend(end - start)

    def spend(self, size: int) -> None:
        self.allowance -= size
        if self.allowance < 0:
            raise TooLargeError

    def pixels(self, directory: Directory) -> list[tuple[int, int]]:
        """Account for the pixels that a directory points to, and give their ranges."""
        numbers = self.tags.numbers
        self.found.step(sum(directory[tag][1] for pair in _PIXELS for tag in pair if tag in directory) // 8)
        ranges = [
            (start, start + size)
            for starts, sizes in _PIXELS
            if starts in directory
            for start, size in zip(numbers(directory, starts), numbers(directory, sizes), strict=False)
        ]
        self.used += ranges
        return ranges

    def is_smaller_version(self, directory: Directory, width: int) -> bool:
        number = self.tags.number
        return number(directory, _SUBFILE_TYPE) == _REDUCED and number(directory, _WIDTH) < width

    def picture(self, directory: Directory, page: int) -> None:
        """Read the directory of a picture, and all that hangs from it."""
        self.pixels(directory)
        self.fields(MAIN, directory, page)
        self.found.step(directory.get(_SUB_DIRECTORIES, (0, 0))[1])
        for at in self.tags.numbers(directory, _SUB_DIRECTORIES):
            while at:
                child, at = self.directory(at)
                self.side_picture(child, self.tags.number(directory, _WIDTH), page)

    def side_picture(self, directory: Directory, width: int, page: int) -> None:
        """Read a picture that is no page: a thumbnail or overview, or else a holding."""
        ranges = self.pixels(directory)
        self.fields(MAIN, directory, page, overview=True)
        if ranges and not self.is_smaller_version(directory, width):
            self.spend(sum(abs(end - start) for start, end in ranges))
            samples = b"".join(self.tags.data[start:end] for start, end in ranges)
            self.found.hold(SECOND_PICTURE, ("subfile", page), digest(samples))

    def fields(self, group: str, directory: Directory, page: int, overview: bool = False) -> None:
        values: dict[int, Value] = {}
        for tag, entry in directory.items():
            self.found.show((_TAGS, group == GPS, tag), True)
            if tag in _POINTERS and group in (MAIN, EXIF) and _POINTERS[tag] != group:
                self.fields(_POINTERS[tag], self.directory(self.tags.number(directory, tag))[0], page)
            elif tag in _BLOCKS:
                _BLOCKS[tag](self.found, self.tags.raw(directory, tag))
            elif tag == _MAKER_NOTE:
                hold_maker_note(
                    self.found, self.tags.offset.unpack(entry[2])[0], self.tags.raw(directory, tag)
                )
            elif not (overview and tag in (282, 283)):  # an overview's resolution follows from its size
                values[tag] = self.value(directory, tag)
        hold_tags(self.found, group, values, page)

    def value(self, directory: Directory, tag: int) -> Value:
        kind, count, inline = directory[tag]
        if kind not in TYPE_SIZES:
            return inline
        raw = self.tags.raw(directory, tag)
        if kind in _BYTES or kind not in _CODES or count > _MAX_NUMBERS or not raw:
            return raw
        if kind not in _RATIONALS:
            return struct.unpack(f"{self.tags.order}{count}{_CODES[kind]}", raw)
        parts = struct.unpack(f"{self.tags.order}{2 * count}{_CODES[kind]}", raw)
        return tuple([top / bottom if bottom else 0.0 for top, bottom in zip(parts[::2], parts[1::2])])  # noqa: B905

    def leftovers(self) -> None:
        """Hold the bytes that no directory points to."""
        for gap in gaps(self.tags.data, self.used):
            if len(gap) >= _ALIGNMENT:
                self.found.hold_bytes(UNKNOWN, "leftover", gap.lstrip(b"\0"))

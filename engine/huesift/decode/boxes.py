"""The nested boxes of the ISO base media file format, which AVIF and HEIC share."""

from collections.abc import Iterator
from typing import NamedTuple

from huesift.decode.limits import truncated


class Box(NamedTuple):
    """A box's four letters, and where its contents lie in the file."""

    kind: bytes
    start: int
    end: int


NO_BOX = Box(b"", 0, 0)


class Cursor:
    """Reads big-endian numbers from the contents of a box. Raises IndexError past its end."""

    def __init__(self, data: bytes, box: Box) -> None:
        self.data, self.at, self.end = data, box.start, box.end

    def take(self, size: int) -> int:
        """The next number, which is `size` bytes long."""
        self.at += size
        if self.at > self.end:
            raise IndexError("a box is shorter than its contents")
        return int.from_bytes(self.data[self.at - size : self.at])


def boxes(data: bytes, at: int, end: int) -> Iterator[Box]:
    """The boxes between two offsets, up to the first that does not fit."""
    while at + 8 <= end:
        size, header = int.from_bytes(data[at : at + 4]) or end - at, 8
        if size == 1:
            size, header = int.from_bytes(data[at + 8 : at + 16]), 16
        if not header <= size <= end - at:
            return
        yield Box(data[at + 4 : at + 8], at + header, at + size)
        at += size


def find(data: bytes, path: bytes, inside: Box | None = None, skip: int = 0) -> Box:
    """The first box at a path such as b"mdia/mdhd", `skip` bytes into a box or the file. Else NO_BOX."""
    box = inside or Box(b"", 0, len(data))
    for kind in path.split(b"/"):
        box = next((each for each in boxes(data, box.start + skip, box.end) if each.kind == kind), NO_BOX)
        skip = 0
    return box


def check_whole(data: bytes, kind: str) -> None:
    """Refuse a file that ends inside a box that the picture needs."""
    end = max((box.end for box in boxes(data, 0, len(data))), default=0)
    if data[end + 4 : end + 8] in (b"meta", b"mdat", b"moov"):
        raise truncated(kind)


def property_links(data: bytes, ipma: Box) -> Iterator[tuple[int, int]]:
    """Each item's number with the place, from 0, of each of its properties in the "ipco" box."""
    cursor = Cursor(data, ipma)
    item_size, link_size = 4 if cursor.take(1) else 2, 2 if cursor.take(3) & 1 else 1
    mask = (1 << 8 * link_size - 1) - 1  # the top bit marks a property as essential
    for _ in range(cursor.take(4)):
        item = cursor.take(item_size)
        for _ in range(cursor.take(1)):
            if number := cursor.take(link_size) & mask:
                yield item, number - 1


def item_kinds(data: bytes, iinf: Box) -> Iterator[tuple[int, bytes, bytes]]:
    """Each item's number, its kind (such as b"av01", b"grid" or b"Exif") and its media type."""
    for entry in boxes(data, iinf.start + (8 if data[iinf.start] else 6), iinf.end):
        cursor = Cursor(data, entry)
        number, kind = cursor.take(4 if cursor.take(4) >> 24 > 2 else 2), cursor.take(6).to_bytes(6)[2:]
        yield number, kind, data[cursor.at : entry.end].partition(b"\0")[2].rstrip(b"\0")


def item_ranges(data: bytes, iloc: Box, idat: Box | None) -> Iterator[tuple[int, int, int]]:
    """Each item's number with the start and end in the file of each part of its data."""
    take = Cursor(data, iloc).take
    version = take(4) >> 24
    (offset_size, length_size), (base_size, index_size) = divmod(take(1), 16), divmod(take(1), 16)
    number_size = 4 if version > 1 else 2
    for _ in range(take(number_size)):
        number, method, elsewhere = take(number_size), take(2) if version else 0, take(2)
        store = idat if method else Box(b"", 0, len(data))
        if elsewhere or method > 1 or store is None:
            raise ValueError("an item lies in another file or item")
        base, count = store.start + take(base_size), take(2)
        for _ in range(count if length_size else min(count, 1)):
            take(index_size if version else 0)
            start, length = base + take(offset_size), take(length_size)
            yield number, start, start + length  # exiftool leaves a length of 0 when it deletes an item

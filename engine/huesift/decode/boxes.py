"""The nested boxes of the ISO base media file format, which AVIF and HEIC share."""

from collections.abc import Iterator
from typing import NamedTuple


class Box(NamedTuple):
    """A box's four letters, and where its contents lie in the file."""

    kind: bytes
    start: int
    end: int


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

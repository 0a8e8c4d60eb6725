"""Where the items and the tracks of an AVIF or HEIC file lie."""

from collections import defaultdict
from dataclasses import dataclass, field

from huesift.decode.boxes import Box, Cursor, boxes, item_kinds, item_ranges, property_links
from huesift.inventory.holdings import DAMAGED, UNKNOWN, Inventory, TooLargeError

Ranges = list[tuple[int, int]]

#: Items may share bytes, but to read more than this many times the file's size is a crafted file.
_MAX_OVERLAP = 4


@dataclass
class Item:
    """A picture, a tile of one, or a block of metadata."""

    kind: bytes = b""
    media_type: bytes = b""
    ranges: Ranges = field(default_factory=list)
    properties: list[Box] = field(default_factory=list)
    #: The items that this one refers to, by the kind of reference.
    references: dict[bytes, list[int]] = field(default_factory=dict)


class Structure:
    """Reads boxes, and notes which bytes of the media data they account for."""

    def __init__(self, found: Inventory, data: bytes) -> None:
        self.found, self.data = found, data
        self.used: Ranges = []
        self._allowance = _MAX_OVERLAP * len(data)

    def read(self, ranges: Ranges) -> bytes:
        """The bytes in the ranges, joined."""
        self._allowance -= sum(end - start for start, end in ranges)
        if self._allowance < 0:
            raise TooLargeError
        return b"".join(self.data[start:end] for start, end in ranges)

    def body(self, box: Box) -> bytes:
        """The contents of a box."""
        return self.read([(box.start, box.end)])

    def children(self, box: Box, skip: int = 0) -> list[Box]:
        """The boxes inside one, after `skip` bytes. What is left over is held."""
        inside = []
        for child in boxes(self.data, box.start + skip, box.end):
            self.found.step()
            inside.append(child)
        rest = self.data[inside[-1].end if inside else box.start + skip : box.end]
        self.found.hold_bytes(DAMAGED, box.kind, rest)
        return inside

    def parts(self, box: Box, known: bytes, skip: int = 0) -> dict[bytes, Box]:
        """The first box of each `known` kind inside one. All others are held."""
        parts: dict[bytes, Box] = {}
        for child in self.children(box, skip):
            if child.kind in known.split() and child.kind not in parts:
                parts[child.kind] = child
            else:
                self.found.hold_bytes(UNKNOWN, child.kind, self.body(child))
        return parts

    def items(self, meta: Box) -> tuple[int | None, dict[int, Item]]:
        """The number of the primary item, and every item by its number."""
        parts = self.parts(meta, b"hdlr dinf pitm iloc iinf iref iprp idat", skip=4)
        items: defaultdict[int, Item] = defaultdict(Item)
        if box := parts.get(b"iinf"):
            self.found.step((box.end - box.start) // 16)
            for number, kind, media_type in item_kinds(self.data, box):
                items[number].kind, items[number].media_type = kind, media_type
        if box := parts.get(b"iloc"):
            self.found.step((box.end - box.start) // 4)
            for number, start, end in item_ranges(self.data, box, parts.get(b"idat")):
                items[number].ranges.append((start, end))
                self.used.append((start, end))
        if box := parts.get(b"iref"):
            size = 4 if self.data[box.start] else 2
            for link in self.children(box, 4):
                cursor = Cursor(self.data, link)
                item, count = items[cursor.take(size)], cursor.take(2)
                self.found.step(count)
                item.references.setdefault(link.kind, []).extend(cursor.take(size) for _ in range(count))
        if box := parts.get(b"iprp"):
            listed, *links = self.children(box)
            properties = self.children(listed)
            for link in links:
                self.found.step((link.end - link.start) // 2)
                for number, place in property_links(self.data, link):
                    items[number].properties.append(properties[place])
        primary = int.from_bytes(self.body(parts[b"pitm"])[4:8]) if b"pitm" in parts else None
        return primary, items

    def samples(self, table: dict[bytes, Box]) -> Ranges:
        """Where each sample of a track lies, from the boxes of its sample table."""
        chunks = table.get(b"stco") or table[b"co64"]
        sizes, runs, offsets = (Cursor(self.data, box) for box in (table[b"stsz"], table[b"stsc"], chunks))
        for cursor in (sizes, runs, offsets):
            cursor.take(4)
        common_size, _, run_count, chunk_count = sizes.take(4), sizes.take(4), runs.take(4), offsets.take(4)
        self.found.step(run_count + chunk_count)
        counts = {runs.take(4): runs.take(8) >> 32 for _ in range(run_count)}  # by a run's first chunk
        ranges, count = [], 0
        for chunk in range(1, chunk_count + 1):
            at, count = offsets.take(4 if chunks.kind == b"stco" else 8), counts.get(chunk, count)
            self.found.step(count)
            for _ in range(count):
                ranges.append((at, at := at + (common_size or sizes.take(4))))
        self.used += ranges
        return ranges

"""Maker notes: equal if their bytes are, or if they are the same directory written at another offset."""

import re
from collections.abc import Hashable
from typing import NamedTuple

from huesift.decode.tags import TYPE_SIZES, Tags
from huesift.inventory.holdings import MAKER_NOTES, Either, Inventory, digest, gaps, is_padding

#: Where the directory starts, after the signatures of the various makers.
_STARTS = (0, 8, 12, 14, 18, 6, 10, 2)
#: More entries than any maker writes.
_MAX_ENTRIES = 512
_HEADERS = (b"II*\0", b"MM\0*")
_NONZERO = re.compile(rb"[^\0]")


class _Placed(NamedTuple):
    """A note of any layout, and the offset at which it lies."""

    at: int
    note: bytes

    def matches(self, other: Hashable) -> bool:
        """Whether the notes differ only in offsets, each by the distance between the two."""
        if not isinstance(other, _Placed) or len(other.note) != len(self.note):
            return False
        ours, theirs, end = self.note, other.note, 0

        def is_offset(word: slice) -> bool:
            return any(
                int.from_bytes(ours[word], order) - int.from_bytes(theirs[word], order) == self.at - other.at
                for order in ("little", "big")
            )

        changes = (int.from_bytes(ours) ^ int.from_bytes(theirs)).to_bytes(len(ours))
        while change := _NONZERO.search(changes, end):
            words = (slice(at, at + 4) for at in range(change.start(), max(end, change.start() - 3) - 1, -1))
            if not (word := next(filter(is_offset, words), None)):
                return False
            end = word.stop
        return True


def hold_maker_note(found: Inventory, at: int, note: bytes) -> None:
    """Record the `note` that lies at the offset `at` in an EXIF block or TIFF file."""
    if is_padding(note):
        return
    forms: list[Hashable] = [digest(note.rstrip(b"\0")), _Placed(at, note)]
    if parsed := _parse(found, at, note):
        values, rest = parsed
        forms.append(values + digest(rest))
        found.show(MAKER_NOTES, values + digest(b""))  # a program that moves a note drops its unused bytes
    found.hold(MAKER_NOTES, MAKER_NOTES, Either(forms))


def _parse(found: Inventory, at: int, note: bytes) -> tuple[bytes, bytes] | None:
    """A digest of the note's signature and values, and its other bytes; None if it is no directory."""
    for header in _HEADERS:  # a note keeps the camera's byte order, even if the block's is changed
        tags = Tags(header + bytes(4))
        for start in _STARTS:
            count = tags.counter.unpack(note[start : start + 2].ljust(2, b"\0"))[0]
            table_end = start + 2 + 12 * count
            if not 0 < count <= _MAX_ENTRIES or table_end > len(note):
                continue
            found.step(count)
            entries = list(tags.entry.iter_unpack(note[start + 2 : table_end]))
            if not all(kind in TYPE_SIZES for _, kind, _, _ in entries):
                continue
            sized = [(tag, kind, TYPE_SIZES[kind] * count, value) for tag, kind, count, value in entries]
            spans = [(tags.offset.unpack(value)[0], size) for _, _, size, value in sized if size > 4]
            # Offsets count from the start of the block, of the note, or of Nikon's own header in the note.
            for shift in (-at, 0, 10):
                used = [(offset + shift, offset + shift + size) for offset, size in spans]
                fit = all(table_end <= first and last <= len(note) for first, last in used)
                if fit and sum(size for _, size in spans) <= len(note):
                    stored = iter(used)
                    values = [
                        (tag, kind, digest(note[slice(*next(stored))]) if size > 4 else value[:size])
                        for tag, kind, size, value in sized
                    ]
                    # Canon ends its note with a header that gives the offset at which it was written.
                    rest = gaps(note[:-8] if note[-8:-4] == header else note, [(0, table_end), *used])
                    described = ascii((header, note[:start], sorted(values))).encode()
                    return digest(described), b"".join(gap for gap in rest if not is_padding(gap))
    return None

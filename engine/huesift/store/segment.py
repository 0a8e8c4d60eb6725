"""A shard or the log as one snapshot sees it: at an offset among the others, with some rows removed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.store import tables
from huesift.store.batch import Array, Slots
from huesift.store.parts import Part

NO_ROWS: Slots = np.empty(0, np.int64)


class Segment:
    """A shard, or the rows of the log. Row `r` is the snapshot's slot `start + r`."""

    def __init__(self, part: Part, start: int = 0, removed: Slots = NO_ROWS) -> None:
        self.part = part
        self.start = start
        self.removed = removed  # sorted rows
        self.count = part.count
        self.name = part.name
        self.cache: dict[Any, Any] = part.cache  # for what queries derive from the rows; kept across removals
        self._hidden: NDArray[np.uint8] | None = None

    def has(self, column: str) -> bool:
        """Whether it stores a column. If it does, single rows may still hold the default."""
        return self.part.has(column)

    def column(self, name: str) -> Array:
        """A read-only, C-contiguous column that it `has`, with removed and broken rows. "id" is int64."""
        return self.part.array(name)

    def extra(self, name: str) -> Array | None:
        """An array that `arrange` stored with the shard, if it did."""
        return self.part.extra(name)

    @property
    def hidden(self) -> NDArray[np.uint8]:
        """1 for each removed or broken row; of length 0 when there are none."""
        if self._hidden is None:
            if self.part.broken:
                hidden = (self.column("broken") != 0).view(np.uint8)
            else:
                hidden = np.zeros(self.count if len(self.removed) else 0, np.uint8)
            hidden[self.removed] = 1
            hidden.flags.writeable = False
            self._hidden = hidden
        return self._hidden

    @property
    def live(self) -> int:
        """How many rows are not removed, broken ones included."""
        return self.count - len(self.removed)

    def live_slots(self, rows: Slots | None = None) -> Slots:
        """The slots of those of `rows`, or of all rows, that are not removed."""
        if rows is None:
            rows = np.delete(np.arange(self.count), self.removed)
        elif len(rows) and len(self.removed):
            rows = rows[self.removed.take(self.removed.searchsorted(rows), mode="clip") != rows]
        return rows + self.start

    def without(self, slots: Slots) -> "Segment":
        """This segment with its share of the sorted `slots` removed too."""
        first, last = slots.searchsorted((self.start, self.start + self.count))
        if first == last:
            return self
        removed = tables.distinct(np.concatenate((self.removed, slots[first:last] - self.start)))
        return Segment(self.part, self.start, removed)

    def under(self, prefix: bytes) -> Slots:
        """The live slots whose keys start with `prefix`."""
        if not prefix:
            return self.live_slots()
        bounds, data = self.part.array("key_offsets"), self.part.array("key_bytes")
        rows = np.flatnonzero(np.diff(bounds).astype(np.int64) >= len(prefix))
        if not len(rows):
            return NO_ROWS
        windows = np.lib.stride_tricks.sliding_window_view(data, len(prefix)).view(f"S{len(prefix)}")[:, 0]
        return self.live_slots(rows[windows[bounds[rows]] == prefix])


def join(pieces: list[Slots]) -> Slots:
    return np.concatenate(pieces) if pieces else NO_ROWS

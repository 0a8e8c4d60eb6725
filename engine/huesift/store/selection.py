"""Gathering chosen slots from several segments."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from huesift.errors import InputError
from huesift.store.batch import Array, Slots
from huesift.store.parts import Part, Text
from huesift.store.segment import Segment


class Selection:
    """Slots grouped by segment once, to be read in any number of columns."""

    def __init__(self, segments: Sequence[Segment], slots: Slots, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype
        self._count = len(slots)
        self._pieces: list[tuple[Part, Slots, Slots | None]] = []  # part, its rows, their places here
        if not len(slots):
            return
        low, high = int(slots.min()), int(slots.max())
        if low < 0 or not segments or high >= segments[-1].start + segments[-1].count:
            raise InputError(f"slots run from {low} to {high}; give slots found in this snapshot")
        reached = [s for s in segments if s.start <= high and low < s.start + s.count]
        if len(reached) == 1:
            self._pieces.append((reached[0].part, slots - reached[0].start, None))
            return
        owners = np.searchsorted([segment.start for segment in reached[1:]], slots, "right")
        owners = owners.astype(np.min_scalar_type(len(reached)))  # small integers get a radix sort
        order = owners.argsort(kind="stable")
        first = 0
        for segment, count in zip(reached, np.bincount(owners).tolist(), strict=True):
            if count:
                places = order[first : first + count]
                self._pieces.append((segment.part, slots[places] - segment.start, places))
                first += count

    def take(self, name: str) -> Array:
        if len(self._pieces) == 1:
            part, rows, _ = self._pieces[0]
            return np.ascontiguousarray(part.take(name, rows))
        out = np.empty(self._count, _IMPLIED[name] if name in _IMPLIED else self._dtype[name])
        for part, rows, places in self._pieces:
            out[places] = part.take(name, rows)
        return out

    def texts(self, kind: Text) -> list[bytes]:
        if len(self._pieces) == 1:
            part, rows, _ = self._pieces[0]
            return part.texts(kind, rows)
        out = np.empty(self._count, object)
        for part, rows, places in self._pieces:
            out[places] = np.fromiter(part.texts(kind, rows), object, len(rows))
        texts: list[bytes] = out.tolist()
        return texts


_IMPLIED: dict[str, np.dtype[Any]] = {"id": np.dtype(np.int64), "key_hash": np.dtype(np.uint32)}

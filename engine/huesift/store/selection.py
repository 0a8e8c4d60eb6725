"""Gathering chosen slots from several segments."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from huesift.errors import InputError
from huesift.meta import Meta, Value
from huesift.store.batch import Array, Slots
from huesift.store.fields import Field
from huesift.store.parts import Part, Text
from huesift.store.schema import Schema
from huesift.store.segment import Segment

Item = TypeVar("Item")


class Selection:
    """Slots grouped by segment once, to be read in any number of columns."""

    def __init__(self, segments: Sequence[Segment], slots: Slots, schema: Schema) -> None:
        self._schema = schema
        self._count = len(slots)
        self._pieces: list[tuple[Part, Slots, Slots | slice]] = []  # part, its rows, their places here
        if not len(slots):
            return
        low, high = int(slots.min()), int(slots.max())
        if low < 0 or not segments or high >= segments[-1].start + segments[-1].count:
            raise InputError(f"slots run from {low} to {high}; give slots found in this snapshot")
        reached = [s for s in segments if s.start <= high and low < s.start + s.count]
        if len(reached) == 1:
            self._pieces.append((reached[0].part, slots - reached[0].start, slice(None)))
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
        """A column. Where it was not stored, its default."""
        dtype = _IMPLIED[name] if name in _IMPLIED else self._schema.dtype[name]
        if len(self._pieces) == 1 and (name in _IMPLIED or self._pieces[0][0].has(name)):
            part, rows, _ = self._pieces[0]
            return np.ascontiguousarray(part.take(name, rows))
        out = np.empty(self._count, dtype)
        for part, rows, places in self._pieces:
            out[places] = (
                part.take(name, rows) if name in _IMPLIED or part.has(name) else self._schema.default(name)
            )
        return out

    def texts(self, kind: Text) -> list[bytes]:
        return self._listed(lambda part, rows: part.texts(kind, rows))

    def metadata(self) -> list[Meta]:
        return self._listed(lambda part, rows: part.metadata(rows))

    def field(self, name: str) -> Field:
        """With a dictionary of only the values that these rows have."""
        values: list[Value | None] = [None]
        which = np.zeros(self._count, np.int64)
        for part, rows, places in self._pieces:
            if field := part.field(name):
                used, inverse = np.unique(field.codes.take(rows), return_inverse=True)
                which[places] = len(values) + inverse
                values += map(field.value, used.tolist())
        merged = Field.of(values)
        return merged._replace(codes=merged.codes[which])

    def _listed(self, read: Callable[[Part, Slots], list[Item]]) -> list[Item]:
        if len(self._pieces) == 1:
            return read(*self._pieces[0][:2])
        out = np.empty(self._count, object)
        for part, rows, places in self._pieces:
            out[places] = np.fromiter(read(part, rows), object, len(rows))
        items: list[Item] = out.tolist()
        return items


_IMPLIED: dict[str, np.dtype[Any]] = {"id": np.dtype(np.int64), "key_hash": np.dtype(np.uint32)}

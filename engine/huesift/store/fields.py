"""One metadata field of a run of rows, as a dictionary-coded column."""

import bisect
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from huesift.meta import Changes, Value
from huesift.store.batch import Array, lengths, narrowed, offsets

#: Each field's name with each kind of value, "integer" or "text", that it has held.
FieldKinds = frozenset[tuple[str, str]]


def kinds_in(metadata: Iterable[Changes]) -> FieldKinds:
    return frozenset(
        (name, kind_of(value)) for meta in metadata for name, value in meta.items() if value is not None
    )


def kind_of(value: Value) -> str:
    return "text" if isinstance(value, str) else "integer"


def field_names(kinds: Iterable[tuple[str, str]]) -> list[str]:
    return sorted({name for name, _ in kinds})


class Field(NamedTuple):
    """Code 0 is no value. The next codes number the distinct integers, and then the distinct texts, both sorted."""

    codes: Array  #: one for each row
    integers: Array
    offsets: Array
    bytes: Array  #: the texts end to end, in UTF-8 that lets lone surrogates through

    @classmethod
    def of(cls, values: Sequence[Value | None]) -> "Field":
        distinct = set(values)
        integers = sorted(value for value in distinct if isinstance(value, int))
        texts = sorted(value for value in distinct if isinstance(value, str))
        code = {value: at for at, value in enumerate([None, *integers, *texts])}
        encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
        return cls(
            np.fromiter(map(code.__getitem__, values), np.min_scalar_type(len(code) - 1), len(values)),
            np.array(integers, "<i8"),
            narrowed(offsets(lengths(encoded))),
            np.frombuffer(b"".join(encoded), np.uint8),
        )

    def kinds(self) -> list[str]:
        return ["integer"] * bool(len(self.integers)) + ["text"] * (len(self.offsets) > 1)

    def value(self, code: int) -> Value | None:
        if code <= len(self.integers):
            return self.integers.item(code - 1) if code else None
        return self._text(code - 1 - len(self.integers))

    def values(self, rows: Array) -> list[Value | None]:
        codes = self.codes.take(rows)
        if len(self.offsets) == 1 and codes.all():  # only integers, which need no call for each
            found: list[Value | None] = self.integers.take(codes - 1).tolist()
            return found
        listed = codes.tolist()
        return list(map({code: self.value(code) for code in set(listed)}.__getitem__, listed))

    def is_any_of(self, values: Iterable[Value]) -> Array:
        """For each row, whether it has one of the values."""
        integers = np.array([value for value in values if isinstance(value, int)], np.int64)
        places = self.integers.searchsorted(integers)
        codes = (places[self.integers.searchsorted(integers, "right") > places] + 1).tolist()
        texts = range(len(self.offsets) - 1)
        for value in values:
            if isinstance(value, str):
                at = bisect.bisect_left(texts, value, key=self._text)
                if at in texts and self._text(at) == value:
                    codes.append(1 + len(self.integers) + at)
        if len(codes) <= _COMPARED_CODES:
            found = np.zeros(len(self.codes), bool)
            for code in codes:
                found |= self.codes == code
            return found
        wanted = np.zeros(len(self.integers) + len(self.offsets), bool)
        wanted[codes] = True
        return wanted.take(self.codes)

    def _text(self, at: int) -> str:
        return str(
            self.bytes.data[self.offsets.item(at) : self.offsets.item(at + 1)], "utf-8", "surrogatepass"
        )


#: A vectorised comparison with each of this many codes costs about as much as one look-up for each row.
_COMPARED_CODES = 8

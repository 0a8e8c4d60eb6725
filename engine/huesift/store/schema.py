"""The columns of an index: those that this version declares, and those that another version has stored."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from huesift.errors import InputError, StoreError
from huesift.lazy import lazy
from huesift.store.batch import Array

EXTRA = "extra_"


class Column(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    #: One element's bytes in hex, which fill the column where it was not stored. None if every row must have it.
    default: str | None = None
    weights: str = ""  #: the hash of the learned weights that it is computed with


class Schema:
    """A column with a default is optional: a shard or a log record leaves it out if it holds nothing else.

    An optional column that depends on learned weights is stored as `name@hash`. With other weights it is therefore
    another column, which is carried along but never read in place of this one.
    """

    def __init__(self, columns: Mapping[str, Column], suffixes: Mapping[str, str]) -> None:
        self.columns = columns
        self._suffixes = suffixes  # by the prefix of the names that get them
        self.dtype = self.dtype_of(columns)

    @classmethod
    def declare(
        cls, dtype: np.dtype[Any], defaults: Mapping[str, float] = {}, weights: Mapping[str, str] = {}
    ) -> "Schema":
        """`weights` has the hash of each set of weights, by the prefix of the columns that depend on it."""
        columns, suffixes = {}, {}
        for name in dtype.names or ():
            base = dtype[name].base
            prefix = next(filter(name.startswith, weights), "")
            default = np.array(defaults[name], base).tobytes().hex() if name in defaults else None
            columns[name] = Column(base.str, dtype[name].shape, default, weights.get(prefix, ""))
            if prefix and name in defaults:
                suffixes[prefix] = "@" + weights[prefix]
        return cls(columns, suffixes)

    def stored_name(self, name: str) -> str:
        """The name on disk of a column, or of an array that was derived from one and has its prefix."""
        prefix = next(filter(name.removeprefix(EXTRA).startswith, self._suffixes), None)
        return name if prefix is None or "@" in name else name + self._suffixes[prefix]

    def own_name(self, stored: str) -> str:
        name = stored.partition("@")[0]
        return name if name != stored and self.stored_name(name) == stored else stored

    @lazy
    def stored(self) -> dict[str, Column]:
        return {self.stored_name(name): column for name, column in self.columns.items()}

    def including(self, stored: Mapping[str, Column], path: Path) -> "Schema":
        """This schema with the optional columns that `path` has besides. They must agree on all others."""
        for name, column in (*self.stored.items(), *stored.items()):
            ours, theirs = self.stored.get(name), stored.get(name)
            if ours != theirs and (column.default is None or (ours and theirs)):
                cause = "learned weights" if ours and theirs and ours[:3] == theirs[:3] else "descriptors"
                raise StoreError(
                    f"{path} was made with the {cause} of another version of huesift (column {name!r}); "
                    "use that version, or delete the folder and index the images again"
                )
        unknown = {name: column for name, column in stored.items() if name not in self.stored}
        return Schema({**self.columns, **unknown}, self._suffixes) if unknown else self

    def dtype_of(self, names: Iterable[str]) -> np.dtype[Any]:
        return np.dtype([(name, *self.columns[name][:2]) for name in names])

    def default(self, name: str) -> Any:
        column = self.columns[name]
        return 0 if column.default is None else np.frombuffer(bytes.fromhex(column.default), column.dtype)[0]

    def is_set(self, name: str, values: Array) -> Array:
        """Which rows of a column differ from its default. Bits are compared, so NaN can be the default."""
        if self.columns[name].default is None:
            return np.ones(len(values), bool)
        bits = f"u{values.itemsize}"
        differs: Array = values.view(bits) != self.default(name).view(bits)
        return np.asarray(differs.any(axis=tuple(range(1, values.ndim))))

    def worth_storing(self, names: Iterable[str], chunks: Callable[[str], Iterator[Array]]) -> list[str]:
        """Those of `names` that are required or set in some row. Columns of the same weights stay together."""
        groups = {name: self.columns[name].weights or name for name in names}
        needed = set()
        for name in sorted(groups, key=lambda name: self.dtype[name].itemsize):
            if self.columns[name].default is None or (
                groups[name] not in needed and any(self.is_set(name, chunk).any() for chunk in chunks(name))
            ):
                needed.add(groups[name])
        return [name for name in self.columns if groups.get(name) in needed]

    def check(self, dtype: np.dtype[Any], path: Path) -> None:
        """Rows may lack optional columns, and differ in no other way."""
        given = {name: dtype[name] for name in dtype.names or ()}
        wanted = (name for name, column in self.columns.items() if column.default is None or name in given)
        if given != {name: self.dtype[name] for name in wanted}:
            raise InputError(f"the rows do not have the columns of {path}; describe with its classes")

    def converted(self, rows: Array, dtype: np.dtype[Any]) -> Array:
        """The rows with the columns of `dtype`. Those that they lack get their defaults."""
        if rows.dtype == dtype:
            return rows
        out, given = np.empty(len(rows), dtype), rows.dtype.names or ()
        for name in dtype.names or ():
            out[name] = rows[name] if name in given else self.default(name)
        return out

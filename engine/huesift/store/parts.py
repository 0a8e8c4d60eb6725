"""A part is an immutable run of rows, read as named arrays: a mapped shard, or rows in memory."""

import itertools
import math
import mmap
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import xxhash

from huesift.errors import StoreError
from huesift.filesystem import open_shared
from huesift.meta import Meta
from huesift.store import disk, tables
from huesift.store.batch import Array, Batch, Slots, decode, encode, lengths, offsets
from huesift.store.fields import Field, FieldKinds, field_names, kinds_in
from huesift.store.manifest import ShardEntry
from huesift.store.schema import EXTRA, Schema

Text = Literal["key", "note"]

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# Hashing this much takes about a millisecond. Larger descriptor columns are verified by merges and `check`.
VERIFIED_BYTES = 16 << 20


class Part(ABC):
    """Besides its columns and datasets, a part has the arrays "id" (int64) and "key_hash"."""

    def __init__(self, name: str, count: int, broken: int, first_id: int, kinds: FieldKinds) -> None:
        self.name = name
        self.kinds = kinds
        self.field_names = field_names(kinds)
        self._fields: dict[str, Field] = {}
        self.count = count
        self.broken = broken
        self.first_id = first_id
        self.cache: dict[Any, Any] = {}
        self._arrays: dict[str, Array] = {}

    def array(self, name: str) -> Array:
        array = self._arrays.get(name)
        if array is None:
            array = self._load(name)
            array.flags.writeable = False
            self._arrays[name] = array
        return array

    def extra(self, name: str) -> Array | None:
        return None

    def field(self, name: str) -> Field | None:
        """None if no row has that field."""
        if name not in self._fields and name in self.field_names:
            self._fields[name] = self._load_field(name)
        return self._fields.get(name)

    def take(self, name: str, rows: Slots) -> Array:
        array = self.array(name)
        # `take` is the faster, but would first copy the whole of a strided array.
        return array.take(rows, axis=0) if array.flags.c_contiguous else array[rows]

    @abstractmethod
    def has(self, column: str) -> bool: ...

    @abstractmethod
    def metadata(self, rows: Slots) -> list[Meta]: ...

    @abstractmethod
    def _load_field(self, name: str) -> Field: ...

    @abstractmethod
    def texts(self, kind: Text, rows: Slots) -> list[bytes]: ...

    @abstractmethod
    def _load(self, name: str) -> Array: ...


class MemoryPart(Part):
    """The rows of the log or of a batch. Their ids run on from `first_id`."""

    def __init__(
        self,
        name: str,
        first_id: int,
        columns: dict[str, Array],
        keys: list[bytes],
        notes: list[bytes],
        meta: Sequence[Meta],
        kinds: FieldKinds,
    ) -> None:
        super().__init__(
            name, len(keys), int(np.count_nonzero(columns["broken"][: len(keys)])), first_id, kinds
        )
        self.columns = columns  # may have room for more rows
        self.lists = {"key": keys, "note": notes}
        self.meta = meta

    @classmethod
    def of(cls, batch: Batch) -> "MemoryPart":
        columns = {name: batch.rows[name] for name in batch.rows.dtype.names or ()}
        return cls(
            "batch", 0, columns, encode(batch.keys), encode(batch.notes), batch.meta, kinds_in(batch.meta)
        )

    def has(self, column: str) -> bool:
        return column in self.columns

    def metadata(self, rows: Slots) -> list[Meta]:
        return list(map(self.meta.__getitem__, rows.tolist()))

    def _load_field(self, name: str) -> Field:
        return Field.of([meta.get(name) for meta in self.meta])

    def texts(self, kind: Text, rows: Slots) -> list[bytes]:
        return list(map(self.lists[kind].__getitem__, rows.tolist()))

    def _load(self, name: str) -> Array:
        match name:
            case "id":
                return np.arange(self.first_id, self.first_id + self.count, dtype=np.int64)
            case "key_hash":
                return tables.hash_keys(self.lists["key"])
            case "key_bytes":
                return np.frombuffer(b"".join(self.lists["key"]), np.uint8)
            case "key_offsets":
                return offsets(lengths(self.lists["key"]))
            case "key_table":
                return tables.build(self.array("key_hash"))
            case "digest_table":
                return tables.build(self.array("digest")[:, 0])
            case "id_table":
                return tables.build(np.arange(self.count))
        return self.columns[name][: self.count]


class Shard(Part):
    """A shard file, mapped once. Opening reads its first eight bytes and no more."""

    def __init__(self, folder: Path, entry: ShardEntry, schema: Schema) -> None:
        super().__init__(entry.name, entry.rows, entry.broken, entry.first_id, entry.kinds)
        self.entry = entry
        self._datasets = {schema.own_name(name): dataset for name, dataset in entry.datasets.items()}
        self.path = folder / entry.name
        self._verified: set[str] = set()
        with disk.reading(self.path), open_shared(self.path) as file:
            size = os.fstat(file.fileno()).st_size
            if size != entry.size:
                raise disk.damaged(self.path, f"has {size} bytes where {entry.size} were written")
            if file.read(len(HDF5_SIGNATURE)) != HDF5_SIGNATURE:
                raise disk.damaged(self.path, "does not start as an HDF5 file")
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def has(self, column: str) -> bool:
        return column in self._datasets

    def metadata(self, rows: Slots) -> list[Meta]:
        if not self.field_names:
            return [Meta()] * len(rows)
        fields = filter(None, map(self.field, self.field_names))
        columns = (field.values(rows) for field in fields)
        names = self.field_names
        return [
            Meta(pair for pair in zip(names, values, strict=True) if pair[1] is not None)
            if None in values
            else Meta(zip(names, values, strict=True))
            for values in zip(*columns, strict=True)
        ]

    def extra(self, name: str) -> Array | None:
        return self.array(EXTRA + name) if EXTRA + name in self._datasets else None

    def take(self, name: str, rows: Slots) -> Array:
        if name == "id":  # widen only the ids asked for, not the whole column
            ids: Array = self._dataset("id").take(rows).astype(np.int64) + self.first_id
            return ids
        return super().take(name, rows)

    def texts(self, kind: Text, rows: Slots) -> list[bytes]:
        texts = self._texts(kind, rows)
        if kind == "note" and self.entry.fields is None:
            return [
                text if broken else b"" for text, broken in zip(texts, self.take("broken", rows), strict=True)
            ]
        return texts

    def _load_field(self, name: str) -> Field:
        if self.entry.fields is None:
            return Field.of(
                labels_from_notes(self._texts("note", np.arange(self.count)), self.array("broken"))
            )
        datasets = field_datasets(self.field_names.index(name))
        for dataset in datasets:  # whatever its size: damage must not show one owner's images to another
            self.verify(dataset)
        return Field(*map(self.array, datasets))

    def _texts(self, kind: Text, rows: Slots) -> list[bytes]:
        if not len(self.array(f"{kind}_bytes")):
            return [b""] * len(rows)
        bounds, data = self.array(f"{kind}_offsets"), self._map
        base = self._datasets[f"{kind}_bytes"].offset
        spans = zip(bounds[rows].tolist(), bounds[rows + 1].tolist(), strict=True)
        return [data[base + start : base + end] for start, end in spans]

    def verify(self, name: str) -> None:
        if name not in self._verified:
            data, checksum = self._view(name).ravel().view(np.uint8).data, xxhash.xxh3_64()
            for start in range(0, len(data), VERIFIED_BYTES):  # in pieces, so that Ctrl-C gets through
                checksum.update(data[start : start + VERIFIED_BYTES])
            if checksum.hexdigest() != self._datasets[name].checksum:
                raise disk.damaged(self.path, f"fails the checksum of its dataset {name!r}")
            self._verified.add(name)

    def unload(self) -> None:
        """Drop the mapped pages from this process's resident memory. They stay in the system's cache."""
        if hasattr(mmap, "MADV_DONTNEED"):
            self._map.madvise(mmap.MADV_DONTNEED)

    def content(self) -> Iterator[memoryview]:
        """The whole file, in pieces."""
        for start in range(0, self.entry.size, VERIFIED_BYTES):
            yield memoryview(self._map)[start : start + VERIFIED_BYTES]
        self.unload()

    def problems(self) -> Iterator[str]:
        """Verify every byte of the file."""
        spans = [(0, 0), (self.entry.size, self.entry.size)]
        for name, dataset in self._datasets.items():
            spans.append((dataset.offset, dataset.offset + self._view(name).nbytes))
            try:
                self.verify(name)
            except StoreError as error:
                yield str(error)
            self.unload()
        frame = b"".join(self._map[end:start] for (_, end), (start, _) in itertools.pairwise(sorted(spans)))
        if xxhash.xxh3_64_hexdigest(frame) != self.entry.frame_checksum:
            yield str(disk.damaged(self.path, "fails the checksum of its HDF5 structure"))

    def _load(self, name: str) -> Array:
        if name == "id":
            return self._dataset("id").astype(np.int64) + self.first_id
        if name == "key_hash":
            return tables.hashes_by_row(self.array("key_table"))
        return self._dataset(name)

    def _dataset(self, name: str) -> Array:
        array = self._view(name)
        # Wide integers may be offsets or row numbers, which kernels follow without checking bounds.
        structural = array.dtype.kind in "iu" and array.itemsize >= 4
        if structural or name.endswith("_bytes") or array.nbytes <= VERIFIED_BYTES:
            self.verify(name)
        return array

    def _view(self, name: str) -> Array:
        dtype, shape, offset, _ = self._datasets[name]
        return np.frombuffer(self._map, dtype, math.prod(shape), offset).reshape(shape)


def field_datasets(number: int) -> list[str]:
    """Where a shard keeps the arrays of a field, given its place among the sorted names."""
    return [f"field_{number}_{array}" for array in Field._fields]


def labels_from_notes(notes: list[bytes], broken: Array) -> list[str | None]:
    """In format 1, the note of a readable row is its label."""
    return [
        note if note and not bad else None for note, bad in zip(decode(notes), broken.tolist(), strict=True)
    ]

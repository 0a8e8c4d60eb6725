"""The log's records. Each is one commit on top of the manifest that names the log."""

import itertools
import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from huesift.meta import LABEL, Meta
from huesift.store import disk
from huesift.store.batch import Slots
from huesift.store.manifest import Manifest
from huesift.store.parts import MemoryPart, labels_from_notes
from huesift.store.schema import Schema

# Rows in the log are scanned one by one by every query, and read by every process that opens the index.
LOG_ROWS = 1024

_MAGIC = b"HSLG"
_FIELDS = struct.Struct("<4sIQQQQQ")  # magic, rows, removed, next id, visible, body size, body checksum
_CHECKSUM = struct.Struct("<Q")
HEADER_BYTES = _FIELDS.size + _CHECKSUM.size


class Record(NamedTuple):
    next_id: int  # after this commit; its own rows have the ids just below
    visible: int  # live, unbroken rows after this commit
    removed: bytes  # int64 slots
    rows: bytes = b""
    columns: str = ""  # the stored names of those that `rows` packs, with spaces between
    keys: Sequence[bytes] = ()
    notes: Sequence[bytes] = ()
    meta: Sequence[Meta] = ()

    @classmethod
    def of(
        cls, next_id: int, visible: int, removed: Slots, part: MemoryPart | None, schema: Schema
    ) -> "Record":
        record = cls(next_id, visible, removed.astype("<i8").tobytes())
        if part is None or not part.count:
            return record
        names = schema.worth_storing(part.columns, lambda name: iter([part.array(name)]))
        rows = np.empty(part.count, schema.dtype_of(names))
        for name in names:
            rows[name] = part.columns[name][: part.count]
        columns = " ".join(map(schema.stored_name, names))
        return cls(*record[:3], rows.tobytes(), columns, part.lists["key"], part.lists["note"], part.meta)

    def to_bytes(self, log: str) -> bytes:
        meta = (json.dumps(each, ensure_ascii=False) if each else "" for each in self.meta)
        texts = [self.columns.encode(), *self.keys, *self.notes]
        texts += (text.encode("utf-8", "surrogatepass") for text in meta)
        sizes = struct.pack(f"<{len(texts)}I", *map(len, texts))
        body = b"".join((self.removed, sizes, *texts, self.rows))
        counts = len(self.keys), len(self.removed) // 8, self.next_id, self.visible
        fields = _FIELDS.pack(_MAGIC, *counts, len(body), xxhash.xxh3_64_intdigest(body))
        return fields + _header_checksum(fields, log) + body


class Parsed(NamedTuple):
    records: list[Record]
    last: int  # where the last whole record starts
    end: int  # and where it ends
    bad_last_record: bool  # what follows is not simply a record cut short


def parse(data: bytes, path: Path, manifest: Manifest) -> Parsed:
    """The records in `data`, up to a torn one. A bad record with a good one after it is damage."""
    records: list[Record] = []
    log, last, at = path.name, 0, 0
    read_rows = _rows if manifest.format_version > 1 else _Format1(manifest).rows
    while len(data) - at >= HEADER_BYTES:
        if not _is_header(data, at, log):
            break
        _, rows, removed, next_id, visible, size, checksum = _FIELDS.unpack_from(data, at)
        body = data[at + HEADER_BYTES : at + HEADER_BYTES + size]
        if len(body) < size:
            return Parsed(records, last, at, bad_last_record=False)
        if xxhash.xxh3_64_intdigest(body) != checksum:
            break
        records.append(Record(next_id, visible, body[: 8 * removed], *read_rows(body[8 * removed :], rows)))
        last, at = at, at + HEADER_BYTES + size
    later = at
    while (later := data.find(_MAGIC, later + 1)) >= 0:
        if _is_header(data, later, log):
            raise disk.damaged(path, "has a damaged record before intact ones")
    return Parsed(records, last, at, bad_last_record=len(data) - at >= HEADER_BYTES)


_Rows = tuple[bytes, str, Sequence[bytes], Sequence[bytes], Sequence[Meta]]


def _rows(data: bytes, count: int) -> _Rows:
    (columns, *texts), end = _texts(data, 1 + 3 * count)
    meta = [Meta(json.loads(text.decode("utf-8", "surrogatepass") or "{}")) for text in texts[2 * count :]]
    return data[end:], columns.decode(), texts[:count], texts[count : 2 * count], meta


class _Format1:
    """Its records have every column, then the keys and the notes."""

    def __init__(self, manifest: Manifest) -> None:
        self._columns, self._dtype = " ".join(manifest.columns), Schema(manifest.columns, {}).dtype

    def rows(self, data: bytes, count: int) -> _Rows:
        rows = np.frombuffer(data, self._dtype, count)
        texts, _ = _texts(data[rows.nbytes :], 2 * count)
        notes = [note if broken else b"" for note, broken in zip(texts[count:], rows["broken"], strict=True)]
        meta = [
            Meta({LABEL: label} if label else {})
            for label in labels_from_notes(texts[count:], rows["broken"])
        ]
        return data[: rows.nbytes], self._columns, texts[:count], notes, meta


def _texts(data: bytes, count: int) -> tuple[list[bytes], int]:
    """The texts that follow their lengths, and where they end."""
    bounds = list(itertools.accumulate(struct.unpack_from(f"<{count}I", data), initial=4 * count))
    return [data[start:end] for start, end in itertools.pairwise(bounds)], bounds[-1]


def _header_checksum(fields: bytes, log: str) -> bytes:
    # With the name in the checksum, one log can never pass for another.
    return _CHECKSUM.pack(xxhash.xxh3_64_intdigest(fields + log.encode()))


def _is_header(data: bytes, at: int, log: str) -> bool:
    return data[at + _FIELDS.size : at + HEADER_BYTES] == _header_checksum(data[at : at + _FIELDS.size], log)

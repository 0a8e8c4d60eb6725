"""The log's records. Each is one commit on top of the manifest that names the log."""

import struct
from pathlib import Path
from typing import NamedTuple

import xxhash

from huesift.store import disk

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
    rows: bytes
    texts: list[bytes]  # the keys, then the notes

    def to_bytes(self, log: str) -> bytes:
        sizes = struct.pack(f"<{len(self.texts)}I", *map(len, self.texts))
        body = b"".join((self.removed, self.rows, sizes, *self.texts))
        counts = len(self.texts) // 2, len(self.removed) // 8, self.next_id, self.visible
        fields = _FIELDS.pack(_MAGIC, *counts, len(body), xxhash.xxh3_64_intdigest(body))
        return fields + _header_checksum(fields, log) + body


class Parsed(NamedTuple):
    records: list[Record]
    last: int  # where the last whole record starts
    end: int  # and where it ends
    bad_last_record: bool  # what follows is not simply a record cut short


def parse(data: bytes, path: Path, row_bytes: int) -> Parsed:
    """The records in `data`, up to a torn one. A bad record with a good one after it is damage."""
    records: list[Record] = []
    log, last, at = path.name, 0, 0
    while len(data) - at >= HEADER_BYTES:
        if not _is_header(data, at, log):
            break
        _, rows, removed, next_id, visible, size, checksum = _FIELDS.unpack_from(data, at)
        body = data[at + HEADER_BYTES : at + HEADER_BYTES + size]
        if len(body) < size:
            return Parsed(records, last, at, bad_last_record=False)
        if xxhash.xxh3_64_intdigest(body) != checksum:
            break
        rows_at = 8 * removed
        sizes_at = rows_at + rows * row_bytes
        texts, text_at = [], sizes_at + 8 * rows
        for length in struct.unpack_from(f"<{2 * rows}I", body, sizes_at):
            texts.append(body[text_at : text_at + length])
            text_at += length
        records.append(Record(next_id, visible, body[:rows_at], body[rows_at:sizes_at], texts))
        last, at = at, at + HEADER_BYTES + size
    later = at
    while (later := data.find(_MAGIC, later + 1)) >= 0:
        if _is_header(data, later, log):
            raise disk.damaged(path, "has a damaged record before intact ones")
    return Parsed(records, last, at, bad_last_record=len(data) - at >= HEADER_BYTES)


def _header_checksum(fields: bytes, log: str) -> bytes:
    # With the name in the checksum, one log can never pass for another.
    return _CHECKSUM.pack(xxhash.xxh3_64_intdigest(fields + log.encode()))


def _is_header(data: bytes, at: int, log: str) -> bool:
    return data[at + _FIELDS.size : at + HEADER_BYTES] == _header_checksum(data[at : at + _FIELDS.size], log)

"""The one file that says what an index consists of."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from huesift.errors import StoreError
from huesift.meta import LABEL
from huesift.store import disk
from huesift.store.fields import FieldKinds
from huesift.store.schema import Column, Schema

#: The format that is written. Every earlier one is read.
FORMAT_VERSION = 2
MANIFEST = "manifest.json"


class Dataset(NamedTuple):
    dtype: str
    shape: list[int]
    offset: int
    checksum: str


@dataclass(frozen=True)
class ShardEntry:
    name: str
    size: int
    rows: int
    broken: int
    first_id: int  # added to the `id` dataset
    frame_checksum: str  # of every byte outside the datasets
    datasets: dict[str, Dataset]
    #: Its metadata, as sorted pairs of name and kind. None in a shard of format 1, whose notes are its labels.
    fields: list[tuple[str, str]] | None = None

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "ShardEntry":
        datasets = {name: Dataset(*values) for name, values in fields["datasets"].items()}
        return cls(**{**fields, "datasets": datasets})

    @property
    def kinds(self) -> FieldKinds:
        if self.fields is None:
            return frozenset([(LABEL, "text")] if self.datasets["note_bytes"].shape[0] else [])
        return frozenset((name, kind) for name, kind in self.fields)


@dataclass(frozen=True)
class Manifest:
    uuid: str
    settings: dict[str, Any]
    columns: dict[str, Column]  # every column that a shard or the log may have, by its stored name
    fields: FieldKinds  # every field that an image has had, apart from those that the log brings
    log: str
    shards: tuple[ShardEntry, ...]
    format_version: int = FORMAT_VERSION
    source: bytes = field(default=b"", repr=False)  # the file that it was read from

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        source, version, found = read_checksummed_json(folder / MANIFEST)
        shards = tuple(map(ShardEntry.from_json, found["shards"]))
        if version == 1:
            listed = re.findall(r"(\w+):([<|]\w+)(\[.*?\])?", found["columns"])
            columns = {name: Column(kind, tuple(json.loads(shape or "[]"))) for name, kind, shape in listed}
            fields = frozenset(kind for shard in shards for kind in shard.kinds)
        else:
            columns = {
                name: Column(kind, tuple(shape), *rest)
                for name, (kind, shape, *rest) in found["columns"].items()
            }
            fields = frozenset(map(tuple, found["fields"]))
        return cls(found["uuid"], found["settings"], columns, fields, found["log"], shards, version, source)

    def schema(self, declared: Schema, path: Path) -> Schema:
        """The declared columns and this index's others. Raises StoreError if they conflict."""
        columns = self.columns
        if self.format_version == 1:  # it records no weights: they are those that a frozen index holds us to
            columns = {
                name: column._replace(weights=declared.stored.get(name, column).weights)
                for name, column in columns.items()
            }
        return declared.including(columns, path)

    def files(self) -> set[str]:
        return {self.log, *(shard.name for shard in self.shards)}

    def lists(self, schema: Schema) -> bool:
        """Whether its log can take rows of that schema."""
        return self.format_version == FORMAT_VERSION and len(self.columns) == len(schema.columns)

    def to_bytes(self) -> bytes:
        fields = {**vars(self), "fields": sorted(self.fields), "shards": list(map(vars, self.shards))}
        del fields["format_version"], fields["source"]
        return checksummed_json(fields)


def checksummed_json(fields: dict[str, Any]) -> bytes:
    """JSON with the format's version and a checksum."""
    return _compact({"format_version": FORMAT_VERSION, "checksum": _checksum(fields), **fields}) + b"\n"


def read_checksummed_json(path: Path) -> tuple[bytes, int, dict[str, Any]]:
    """The file's bytes, the format's version, and the other fields."""
    with disk.reading(path):
        text = disk.read(path)
    try:
        fields = json.loads(text)
    except ValueError as error:
        raise disk.damaged(path, "is not valid JSON") from error
    if not isinstance(fields, dict) or "format_version" not in fields:
        raise StoreError(f"{path} is damaged or is not huesift's; name a folder that holds an index")
    version = fields.pop("format_version")
    if version not in range(1, FORMAT_VERSION + 1):
        raise StoreError(
            f"{path} has format version {version!r} and this huesift reads up to {FORMAT_VERSION}; "
            "upgrade huesift"
        )
    if fields.pop("checksum", None) != _checksum(fields):
        raise disk.damaged(path, "fails its checksum")
    return text, version, fields


def _compact(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode()


def _checksum(fields: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(_compact(fields))

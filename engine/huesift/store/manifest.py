"""The one file that says what an index consists of."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from huesift.errors import StoreError
from huesift.store import disk

FORMAT_VERSION = 1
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

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "ShardEntry":
        datasets = {name: Dataset(*values) for name, values in fields["datasets"].items()}
        return cls(**{**fields, "datasets": datasets})


@dataclass(frozen=True)
class Manifest:
    uuid: str
    settings: dict[str, Any]
    columns: str  # the row's type, so that unlike rows never mix
    log: str
    shards: tuple[ShardEntry, ...]

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        fields = read_checksummed_json(folder / MANIFEST)
        return cls(**{**fields, "shards": tuple(map(ShardEntry.from_json, fields["shards"]))})

    def to_bytes(self) -> bytes:
        return checksummed_json({**vars(self), "shards": [vars(shard) for shard in self.shards]})


def checksummed_json(fields: dict[str, Any]) -> bytes:
    """JSON with the format's version and a checksum."""
    return _compact({"format_version": FORMAT_VERSION, "checksum": _checksum(fields), **fields}) + b"\n"


def read_checksummed_json(path: Path) -> dict[str, Any]:
    with disk.reading(path):
        text = path.read_bytes()
    try:
        fields = json.loads(text)
    except ValueError as error:
        raise disk.damaged(path, "is not valid JSON") from error
    if not isinstance(fields, dict) or "format_version" not in fields:
        raise StoreError(f"{path} is damaged or is not huesift's; name a folder that holds an index")
    version = fields.pop("format_version")
    if version != FORMAT_VERSION:
        raise StoreError(
            f"{path} has format version {version!r} and this huesift reads {FORMAT_VERSION}; upgrade huesift"
        )
    if fields.pop("checksum", None) != _checksum(fields):
        raise disk.damaged(path, "fails its checksum")
    return fields


def _compact(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode()


def _checksum(fields: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(_compact(fields))

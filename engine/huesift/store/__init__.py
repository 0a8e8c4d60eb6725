"""Rows on disk: immutable shards and a small log under one manifest. See docs/internals/format.md."""

from huesift.store.batch import Batch
from huesift.store.disk import replace_file
from huesift.store.filters import Allowed, Conditions
from huesift.store.schema import Schema
from huesift.store.segment import Segment
from huesift.store.shard_writing import Arrange
from huesift.store.snapshot import Snapshot
from huesift.store.store import Store

__all__ = [
    "Allowed",
    "Arrange",
    "Batch",
    "Conditions",
    "Schema",
    "Segment",
    "Snapshot",
    "Store",
    "replace_file",
]

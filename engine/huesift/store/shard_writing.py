"""Writing the live rows of some segments as one new shard."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from huesift.store import tables
from huesift.store.batch import Array, Slots, lengths, narrowed, offsets
from huesift.store.fields import field_names
from huesift.store.hdf5 import Stream, write_hdf5
from huesift.store.manifest import ShardEntry
from huesift.store.parts import Shard, Text, field_datasets
from huesift.store.schema import EXTRA, Schema
from huesift.store.segment import Segment, join
from huesift.store.selection import Selection

# Given `column(name)` for the rows about to be written, it returns their order in the shard, and further
# arrays, already in that order, to store with them. `column` raises KeyError for one that the shard will not have.
Arrange = Callable[[Callable[[str], Array]], tuple[Slots, dict[str, Array]]]

# Fewer rows are scanned as fast as any structure over them could be searched.
ARRANGED_ROWS = 2048
# Keeps a chunk of the widest column near 16 MB, while each NumPy call still moves hundreds of rows.
CHUNK_ROWS = 16384


def write_shard(
    path: Path, segments: Sequence[Segment], schema: Schema, arrange: Arrange | None
) -> ShardEntry:
    """Column by column, so memory holds the keys, the tables and one chunk. Some row must be live."""
    shards = [segment.part for segment in segments if isinstance(segment.part, Shard)]
    slots = join([segment.live_slots() for segment in segments])
    names = schema.worth_storing(
        [name for name in schema.columns if any(segment.has(name) for segment in segments)],
        lambda name: (
            Selection(segments, slots[start : start + CHUNK_ROWS], schema).take(name)
            for start in range(0, len(slots), CHUNK_ROWS)
        ),
    )
    extras: dict[str, Array] = {}
    if arrange is not None and len(slots) >= ARRANGED_ROWS:
        unordered = Selection(segments, slots, schema)
        readers = {name: functools.partial(unordered.take, name) for name in ("id", *names)}
        order, extras = arrange(lambda name: readers[name]())
        slots = slots[order]
    chunks = [
        Selection(segments, slots[start : start + CHUNK_ROWS], schema)
        for start in range(0, len(slots), CHUNK_ROWS)
    ]

    def column(name: str) -> Iterator[Array]:
        for shard in shards:
            if shard.has(name):
                shard.verify(name)  # or old damage would be copied under a new, valid checksum
        yield from (chunk.take(name) for chunk in chunks)
        for shard in shards:
            shard.unload()

    def whole(name: str) -> Array:
        return np.concatenate([chunk.take(name) for chunk in chunks])

    ids = whole("id")
    first_id = int(ids.min())
    arrays = {
        "id": narrowed(ids - first_id),
        "id_table": tables.build(ids - first_id),
        "key_table": tables.build(whole("key_hash")),
        "digest_table": tables.build(whole("digest")[:, 0]),
        **{EXTRA + name: array for name, array in extras.items()},
    }
    fields: list[tuple[str, str]] = []
    for name in field_names(kind for segment in segments for kind in segment.part.kinds):
        field = Selection(segments, slots, schema).field(name)
        if field.kinds():
            arrays |= zip(field_datasets(len(field_names(fields))), field, strict=True)
            fields += [(name, kind) for kind in field.kinds()]
    streams = {name: Stream.of(array) for name, array in arrays.items()}
    streams |= _text_streams("key", chunks) | _text_streams("note", chunks)
    for name in names:
        dtype = schema.dtype[name]
        streams[name] = Stream(dtype.base, (len(slots), *dtype.shape), column(name))
    broken = int(np.count_nonzero(whole("broken")))
    size, frame_checksum, datasets = write_hdf5(
        path, {schema.stored_name(name): stream for name, stream in streams.items()}
    )
    return ShardEntry(path.name, size, len(slots), broken, first_id, frame_checksum, datasets, fields)


def _text_streams(kind: Text, chunks: list[Selection]) -> dict[str, Stream]:
    sizes, data = [], []
    for chunk in chunks:
        texts = chunk.texts(kind)
        sizes.append(lengths(texts))
        data.append(np.frombuffer(b"".join(texts), np.uint8))
    bounds = offsets(np.concatenate(sizes))
    return {
        f"{kind}_offsets": Stream.of(narrowed(bounds)),
        f"{kind}_bytes": Stream(np.dtype(np.uint8), (int(bounds[-1]),), data),
    }

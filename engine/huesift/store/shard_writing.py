"""Writing the live rows of some segments as one new shard."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from huesift.store import tables
from huesift.store.batch import Array, Slots, lengths, offsets
from huesift.store.hdf5 import Stream, write_hdf5
from huesift.store.manifest import ShardEntry
from huesift.store.parts import EXTRA, Shard, Text
from huesift.store.segment import Segment, join
from huesift.store.selection import Selection

# Given `column(name)` for the rows about to be written, it returns their order in the shard, and further
# arrays, already in that order, to store with them.
Arrange = Callable[[Callable[[str], Array]], tuple[Slots, dict[str, Array]]]

# Fewer rows are scanned as fast as any structure over them could be searched.
ARRANGED_ROWS = 2048
# Keeps a chunk of the widest column near 16 MB, while each NumPy call still moves hundreds of rows.
CHUNK_ROWS = 16384


def write_shard(
    path: Path, segments: Sequence[Segment], dtype: np.dtype[Any], arrange: Arrange | None
) -> ShardEntry:
    """Column by column, so memory holds the keys, the tables and one chunk. Some row must be live."""
    shards = [segment.part for segment in segments if isinstance(segment.part, Shard)]
    slots = join([segment.live_slots() for segment in segments])
    extras: dict[str, Array] = {}
    if arrange is not None and len(slots) >= ARRANGED_ROWS:
        order, extras = arrange(Selection(segments, slots, dtype).take)
        slots = slots[order]
    chunks = [
        Selection(segments, slots[start : start + CHUNK_ROWS], dtype)
        for start in range(0, len(slots), CHUNK_ROWS)
    ]

    def column(name: str) -> Iterator[Array]:
        for shard in shards:
            shard.verify(name)  # or old damage would be copied under a new, valid checksum
        yield from (chunk.take(name) for chunk in chunks)
        for shard in shards:
            shard.unload()

    def whole(name: str) -> Array:
        return np.concatenate([chunk.take(name) for chunk in chunks])

    ids = whole("id")
    first_id = int(ids.min())
    arrays = {
        "id": _narrowed(ids - first_id),
        "id_table": tables.build(ids - first_id),
        "key_table": tables.build(whole("key_hash")),
        "digest_table": tables.build(whole("digest")[:, 0]),
        **{EXTRA + name: array for name, array in extras.items()},
    }
    streams = {name: Stream.of(array) for name, array in arrays.items()}
    streams |= _text_streams("key", chunks) | _text_streams("note", chunks)
    for name in dtype.names or ():
        streams[name] = Stream(dtype[name].base, (len(slots), *dtype[name].shape), column(name))
    broken = int(np.count_nonzero(whole("broken")))
    size, frame_checksum, datasets = write_hdf5(path, streams)
    return ShardEntry(path.name, size, len(slots), broken, first_id, frame_checksum, datasets)


def _text_streams(kind: Text, chunks: list[Selection]) -> dict[str, Stream]:
    sizes, data = [], []
    for chunk in chunks:
        texts = chunk.texts(kind)
        sizes.append(lengths(texts))
        data.append(np.frombuffer(b"".join(texts), np.uint8))
    bounds = offsets(np.concatenate(sizes))
    return {
        f"{kind}_offsets": Stream.of(_narrowed(bounds)),
        f"{kind}_bytes": Stream(np.dtype(np.uint8), (int(bounds[-1]),), data),
    }


def _narrowed(values: Slots) -> Array:
    return values.astype(np.min_scalar_type(int(values.max())))

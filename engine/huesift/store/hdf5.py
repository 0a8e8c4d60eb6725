"""Writing an HDF5 file as one stream of bytes.

h5py only lays the file out, in memory. The data never passes through it, so it is written without h5py's
global lock and without further copies, and a full disk is an ordinary OSError. The frame is every byte outside the
datasets: HDF5's own structure, and padding.
"""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from huesift.store import disk
from huesift.store.batch import Array
from huesift.store.manifest import FORMAT_VERSION, Dataset

ALIGNMENT = 64  # a cache line, and the widest vector


class Stream(NamedTuple):
    """A dataset whose rows are produced a chunk at a time."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    chunks: Iterable[Array]

    @classmethod
    def of(cls, array: Array) -> "Stream":
        return cls(array.dtype, array.shape, [array])


class Written(NamedTuple):
    size: int
    frame_checksum: str
    datasets: dict[str, Dataset]


def write_hdf5(path: Path, streams: dict[str, Stream]) -> Written:
    frame, places = _lay_out(streams)
    frame_hash = xxhash.xxh3_64()
    datasets = {}

    def gap(start: int, end: int) -> bytes:
        data = frame.between(start, end)
        frame_hash.update(data)
        return data

    def content() -> Iterator[disk.Bytes]:
        at = 0
        for name in sorted(streams, key=places.__getitem__):
            dtype, shape, chunks = streams[name]
            yield gap(at, places[name])
            at, checksum = places[name], xxhash.xxh3_64()
            for chunk in chunks:
                data = np.ascontiguousarray(chunk).reshape(-1).view(np.uint8).data
                checksum.update(data)
                at += len(data)
                yield data
            datasets[name] = Dataset(dtype.str, list(shape), places[name], checksum.hexdigest())
        yield gap(at, frame.size)

    disk.write_file(path, content())
    return Written(frame.size, frame_hash.hexdigest(), datasets)


def _lay_out(streams: dict[str, Stream]) -> tuple["_SparseFile", dict[str, int]]:
    import h5py

    frame, places = _SparseFile(), {}
    reserve = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    reserve.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    reserve.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    reserve.set_obj_track_times(False)
    with h5py.File(frame, "w", alignment_threshold=1, alignment_interval=ALIGNMENT) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        for name, (dtype, shape, _) in streams.items():
            kind, space = h5py.h5t.py_create(dtype, logical=True), h5py.h5s.create_simple(shape)
            dataset = h5py.h5d.create(file.id, name.encode(), kind, space, dcpl=reserve)
            places[name] = dataset.get_offset() or 0  # an empty dataset has no place
    return frame, places


class _SparseFile(io.RawIOBase):
    """A file that remembers the few pieces written to it and is zero elsewhere."""

    def __init__(self) -> None:
        self.size = 0
        self._at = 0
        self._pieces: list[tuple[int, bytes]] = []

    def between(self, start: int, end: int) -> bytes:
        out = bytearray(end - start)
        for at, data in self._pieces:
            low, high = max(at, start), min(at + len(data), end)
            if low < high:
                out[low - start : high - start] = data[low - at : high - at]
        return bytes(out)

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._at = offset + (0, self._at, self.size)[whence]
        return self._at

    def readinto(self, buffer: Any, /) -> int:
        view = memoryview(buffer).cast("B")
        view[:] = self.between(self._at, self._at + len(view))
        self._at += len(view)
        return len(view)

    def write(self, data: Any, /) -> int:
        piece = bytes(data)
        self._pieces.append((self._at, piece))
        self._at += len(piece)
        self.size = max(self.size, self._at)
        return len(piece)

    def truncate(self, size: int | None = None, /) -> int:
        self.size = self._at if size is None else size
        return self.size

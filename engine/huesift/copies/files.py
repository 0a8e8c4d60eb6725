"""The files that hold each content of a sweep, and whether they are still there."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.copies.collection import Collection
from huesift.copies.matches import Nodes
from huesift.copies.reading import Location, container, is_away
from huesift.errors import ImageError
from huesift.filesystem import file_identity
from huesift.opening import refs
from huesift.results import Member
from huesift.sources.content import Ref, read_ref
from huesift.sources.entries import ARCHIVE, CALLER, FILE, ORIGINS, is_url
from huesift.store import Snapshot


@dataclass(frozen=True, slots=True)
class File:
    """A member, with what only the sweep needs."""

    member: Member
    ref: Ref
    mtime: int
    stamp: int
    metadata: int
    quality: int


def _members_at(snapshot: Snapshot, slots: NDArray[np.int64], reference: bool) -> list[Member]:
    """Some rows, as results name them."""
    hashes = [digest.tobytes().hex() for digest in snapshot.take("digest", slots)]
    columns = (snapshot.take(name, slots).tolist() for name in ("size", "width", "height", "origin"))
    return [
        Member(
            key=key,
            hash=digest,
            size=size,
            width=width,
            height=height,
            origin=ORIGINS[origin],
            reference=reference,
            meta=meta,
        )
        for key, meta, digest, size, width, height, origin in zip(
            snapshot.keys(slots), snapshot.metadata(slots), hashes, *columns, strict=True
        )
    ]


def files_at(snapshot: Snapshot, slots: NDArray[np.int64], *, reference: bool = False) -> list[File]:
    members = _members_at(snapshot, slots, reference)
    facts = (snapshot.take(name, slots).tolist() for name in ("mtime", "stamp", "metadata", "quality"))
    return list(map(File, members, refs(snapshot, slots), *facts))


class Files(dict[int, list[File]]):
    """For each node that was loaded, its files in `order`.

    A file with two names is listed once. One that has gone or changed since it was indexed is left out, or it could
    be kept in place of the last real copy. A reference that is only away stays, as its index may be all that is
    at hand; unless one of the sources is that very file, in a folder that was renamed.
    """

    def __init__(self, collection: Collection, order: Callable[[File], Any]) -> None:
        super().__init__()
        self._collection, self._order = collection, order
        self.stale: list[int] = []  #: the node of each file that was left out
        loads = np.array([index.loader is not None for index in collection.indexes])[
            collection.in_reference * 1
        ]
        stored = collection.file_column("origin", np.arange(len(collection.slot))) != CALLER
        self._has_pixels = np.logical_or.reduceat(loads | stored, collection.starts[:-1])

    def load(self, nodes: Iterable[int]) -> None:
        found: dict[int, list[File]] = {node: [] for node in nodes if node not in self}
        for number, (owners, slots) in enumerate(self._collection.files(list(found))):
            snapshot = self._collection.snapshots[number]
            for node, file in zip(owners, files_at(snapshot, slots, reference=number == 1), strict=True):
                found[node].append(file)
        for node, files in found.items():
            distinct: dict[object, File] = {}
            stamps = {file.stamp for file in files if not file.member.reference}
            for file in sorted(files, key=self._order):
                if found_as := identity(file):
                    distinct.setdefault(found_as, file)
                elif file.member.reference and file.stamp not in stamps and is_away(container(file.ref)):
                    distinct[file.member.key] = file
                else:
                    self.stale.append(node)
            self[node] = list(distinct.values())
            self._has_pixels[node] &= bool(distinct)

    def readable(self, pairs: Nodes) -> NDArray[np.bool_]:
        """For each column of `pairs`, whether all its nodes can be read again. Those nodes are loaded."""
        self.load(np.unique(pairs[:, self._has_pixels[pairs].all(axis=0)]).tolist())
        return np.asarray(self._has_pixels[pairs].all(axis=0))

    def locate(self, nodes: Iterable[int]) -> dict[int, Location]:
        """Where the pixels of loaded nodes are."""
        digests, indexes = self._collection.digests, self._collection.indexes
        return {
            node: Location(
                digests[node].tobytes(),
                tuple((file.ref, indexes[file.member.reference]) for file in self[node]),
            )
            for node in nodes
        }


def identity(file: File) -> object:
    """What two names of one file share; None if it is no longer what was indexed."""
    ref = file.ref
    if ref.origin == CALLER:
        return ref.key, file.member.reference
    if ref.origin != FILE:
        there = ref.origin != ARCHIVE or is_url(ref.key) or os.path.exists(container(ref))
        return ref.key if there else None
    try:
        status = os.stat(ref.key)
        if (status.st_size, status.st_mtime_ns) != (ref.size, file.mtime):
            read_ref(ref)
        return file_identity(ref.key, status)
    except (OSError, ImageError):
        return None

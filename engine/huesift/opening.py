"""A store that holds descriptors: its settings, its row type and its order."""

import contextlib
import functools
import os
import stat
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.describe.classes import DEFAULT_CLASSES, Classes
from huesift.describe.columns import DEFAULTS, row_dtype
from huesift.describe.weights import weight_hashes
from huesift.errors import InputError
from huesift.sources.content import Ref
from huesift.store import Schema, Snapshot, Store
from huesift.store.fields import field_names
from huesift.store.folder import WRITER_LOCK
from huesift.store.manifest import MANIFEST


@dataclass(frozen=True, slots=True)
class Stats:
    """What an index holds at one moment."""

    images: int
    unreadable: int  #: files that are damaged, or in a format that is not read
    removed: int  #: rows whose space `compact` would free
    segments: int  #: shards, and the log of recent changes
    bytes: int  #: on disk, with caches
    without_keypoints: int  #: images that were indexed as quick, or by a version with other keypoints or none
    fields: tuple[str, ...]  #: the name of each metadata field that an image has had
    format_version: int
    last_write: float  #: the time of the last commit or merge, in seconds since 1970


def stats_of(store: Store) -> Stats:
    state, size = store.state(), 0
    snapshot, written = state.snapshot, time.time()
    for path in store.path.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # a writer may be at work
            status = path.lstat()
            size += status.st_size if stat.S_ISREG(status.st_mode) else 0
            if path.name == state.manifest.log:
                written = status.st_mtime
    slots, unreadable = snapshot.slots(), len(snapshot.slots(broken=True))
    return Stats(
        images=len(slots),
        unreadable=unreadable,
        removed=snapshot.end - len(slots) - unreadable,
        segments=len(snapshot.segments),
        bytes=size,
        without_keypoints=len(slots) - int(snapshot.has("keypoint_count", slots).sum()),
        fields=tuple(field_names(snapshot.fields)),
        format_version=state.manifest.format_version,
        last_write=written,
    )


def is_index(path: str | os.PathLike[str]) -> bool:
    """Other programs write a manifest.json too, so that alone does not tell."""
    return all(os.path.lexists(os.path.join(path, name)) for name in (WRITER_LOCK, MANIFEST))


def refs(snapshot: Snapshot, slots: NDArray[np.int64]) -> list[Ref]:
    """Where the images of some rows can be read again."""
    origins, places, sizes = (snapshot.take(name, slots).tolist() for name in ("origin", "place", "size"))
    digests = [digest.tobytes() for digest in snapshot.take("digest", slots)]
    return list(map(Ref, snapshot.keys(slots), origins, places, sizes, digests))


def classes_of(store: Store) -> Classes:
    return Classes.from_json(store.settings["classes"])


def _schema_for(settings: dict[str, Any]) -> Schema:
    return Schema.declare(row_dtype(Classes.from_json(settings["classes"]), True), DEFAULTS, weight_hashes())


def _arrange(workers: int | None, column: Any) -> Any:
    from huesift.search.arrange import arrange

    return arrange(column, workers)


def open_store(
    path: str | os.PathLike[str],
    *,
    create: bool = False,
    classes: Classes | None = None,
    workers: int | None = None,
) -> Store:
    """With `classes`, an index that exists must have been made with them. `workers` threads order new shards."""
    settings = {"classes": (classes or DEFAULT_CLASSES).to_json()}
    arrange = functools.partial(_arrange, workers)
    store = Store.open(path, create=create, settings=settings, schema_for=_schema_for, arrange=arrange)
    if classes is not None and classes != classes_of(store):
        store.close()
        raise InputError(f"{path} was made with other classes; leave them out, or start a new index")
    return store

"""A store that holds descriptors: its settings, its row type and its order."""

import contextlib
import functools
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.describe.classes import DEFAULT_CLASSES, Classes
from huesift.describe.columns import row_dtype
from huesift.errors import InputError
from huesift.sources.content import Ref
from huesift.store import Snapshot, Store
from huesift.store.folder import WRITER_LOCK
from huesift.store.manifest import MANIFEST


@dataclass(frozen=True, slots=True)
class Stats:
    """What an index holds at one moment."""

    images: int
    unreadable: int  #: files that are damaged, or in a format that is not read
    removed: int  #: rows whose space `compact` would free
    segments: int  #: shards, and the log of recent changes
    bytes: int  #: on disk


def stats_of(store: Store) -> Stats:
    snapshot, size = store.snapshot(), 0
    for path in store.path.iterdir():
        with contextlib.suppress(FileNotFoundError):  # a writer may be at work
            size += path.stat().st_size
    images, unreadable = len(snapshot), len(snapshot.slots(broken=True))
    return Stats(images, unreadable, snapshot.end - images - unreadable, len(snapshot.segments), size)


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


def _dtype_for(settings: dict[str, Any]) -> np.dtype[np.void]:
    return row_dtype(Classes.from_json(settings["classes"]))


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
    store = Store.open(path, create=create, settings=settings, dtype_for=_dtype_for, arrange=arrange)
    if classes is not None and classes != classes_of(store):
        store.close()
        raise InputError(f"{path} was made with other classes; leave them out, or start a new index")
    return store

"""Opening an index, and reading what it stores."""

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike, NDArray

from huesift.describe.classes import Classes
from huesift.describe.descriptor import VECTORS, Descriptor, Vector, as_vectors
from huesift.describe.rows import describer_for
from huesift.errors import InputError, StoreError
from huesift.images import as_described, described
from huesift.index.arguments import Ids, Image, Key, as_ids, as_names
from huesift.meta import Meta
from huesift.opening import Stats, classes_of, open_store, stats_of
from huesift.results import Result, Viewer, viewable
from huesift.sources.entries import CALLER, PathKeys
from huesift.store import Allowed, Conditions, Snapshot, Store
from huesift.workers.pool import Workers

if TYPE_CHECKING:
    from huesift.copies.collection import IndexRows
    from huesift.copies.reading import Loader


def viewer_of(indexes: Iterable[tuple[Path, "Loader | None"]]) -> Viewer:
    """Shows results from the indexes with these folders and loaders. It keeps none of their files open."""
    return functools.partial(_view, [(path.absolute(), loader) for path, loader in indexes])


def _view(indexes: Sequence[tuple[Path, "Loader | None"]], results: Sequence[Any]) -> str:
    from huesift.report.notebook import as_html

    return as_html(results, indexes)


class Handle:
    """An open store, its workers and its loader."""

    def __init__(
        self,
        store: Store,
        workers: Workers,
        loader: "Loader | None",
        *,
        owns_workers: bool,
        quick: bool = False,
    ) -> None:
        self._store: Store | None = store
        self.path: Path = store.path
        self.classes: Classes = classes_of(store)
        self.quick = quick
        self._describer = describer_for(self.classes, not quick)
        self._workers, self._owns_workers, self._loader = workers, owns_workers, loader
        self._viewer = viewer_of([(store.path, loader)])
        self._sources: dict[str, None] = {}  # the folders and archives that `add` was given, in order

    @classmethod
    def open(
        cls,
        path: Key,
        *,
        create: bool = False,
        quick: bool = False,
        classes: Classes | Key | None = None,
        loader: "Loader | None" = None,
        workers: int | Workers | None = None,
        client: Any = None,
    ) -> Self:
        """Open the index in a folder.

        Args:
            path: The folder.
            create: Make the index if there is none.
            quick: Neither store nor use keypoints. It is faster, and finds only copies of whole pictures.
            classes: The colour classes of a new index: a file from `huesift learn`, or "static".
            loader: Returns the image that was added under a key, or None if it is gone. Copies are checked on pixels.
            workers: Cores to use; by default all.
            client: A Dask client, for adding and sweeping.

        Example:
            index = huesift.Index.open("uploads.huesift", create=True, loader=storage.get)
        """
        classes = None if classes is None else Classes.of(classes)
        if loader is not None and not callable(loader):
            raise InputError(
                f"loader is a {type(loader).__name__}; give a function of the key, such as a dict's get"
            )
        pool = workers if isinstance(workers, Workers) else Workers(workers, client=client)
        store = open_store(path, create=create, classes=classes, workers=None if pool.client else pool.count)
        return cls(store, pool, loader, owns_workers=pool is not workers, quick=bool(quick))

    @property
    def store(self) -> Store:
        """The rows on disk."""
        if self._store is None:
            raise StoreError(f"the index at {self.path} is closed; open it again")
        return self._store

    def close(self) -> None:
        """Release its files and processes, as leaving a `with` block does. Every write is durable already.

        Example:
            index.close()
        """
        store, self._store = self._store, None
        if store is not None:
            store.close()
        if self._owns_workers:
            self._workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.store.snapshot())

    def __contains__(self, key: object) -> bool:
        snapshot = self.store.snapshot()
        key = PathKeys()(os.fsdecode(key)) if isinstance(key, os.PathLike) else key
        slots = snapshot.find_keys([key] if isinstance(key, str) else [])
        return bool(snapshot.has_unbroken_row(slots).any())

    def check(self) -> list[str]:
        """Verify every checksum, and return a message for each fault.

        Example:
            assert not index.check()
        """
        return self.store.check()

    def stats(self) -> Stats:
        """Counts, size on disk and time of the last write. It is cheap enough to poll.

        Example:
            gauge.set(index.stats().images)
        """
        return stats_of(self.store)

    def ids(self, *, where: Conditions | None = None, unless: Conditions | None = None) -> Ids:
        """The id of every image, or of those that `where` and `unless` allow, as in `search`.

        Example:
            keys = index.keys(index.ids(where={"seller": 7}))
        """
        snapshot, allowed = self._filtered(where, unless)
        return snapshot.take("id", snapshot.slots() if allowed is None else allowed.slots)

    def keys(self, ids: ArrayLike | None = None) -> list[str]:
        """The key of each of `ids`; by default of every image, in the order of `ids()`.

        Example:
            keys = index.keys(index.prefilter("beach.jpg"))
        """
        snapshot = self.store.snapshot()
        if ids is None:
            return snapshot.keys(snapshot.slots())
        slots = snapshot.find_ids(ids := as_ids(ids))
        if (slots < 0).any():
            raise InputError(f"no image has the id {ids[slots < 0][0]}; it may have been removed")
        return snapshot.keys(slots)

    def vectors(self, name: Vector) -> NDArray[Any]:
        """The descriptor `name` of every image, in the order of `ids()` and in the units of `describe`.

        Example:
            embeddings = index.vectors("embedding")
        """
        if name not in VECTORS:
            raise InputError(f"name is {name!r}; give one of {', '.join(VECTORS)}")
        snapshot = self.store.snapshot()
        return as_vectors(name, snapshot.take(name, snapshot.slots()))

    def meta(self, key: Key) -> Meta:
        """The metadata of the image stored under `key`. Raises InputError if there is none.

        Example:
            seller = index.meta("upload-17")["seller"]
        """
        _, snapshot, slots = self._stored([key])
        return snapshot.metadata(slots)[0]

    def describe(self, image: Image) -> Descriptor:
        """The descriptors of `image` under this index's classes. They stand in for it in any query.

        Example:
            print(index.describe("beach.jpg").colours)
        """
        return described(image, self._describer)

    def descriptor(self, key: Key) -> Descriptor:
        """The descriptors stored under `key`, for a query with no image at hand. Raises InputError if there are none.

        Example:
            more_like_it = index.search(index.descriptor("upload-17"), offset=1)
        """
        (name,), snapshot, slots = self._stored([key])
        if not snapshot.has_unbroken_row(slots)[0]:
            raise InputError(f"{name} could not be read when it was indexed: {snapshot.notes(slots)[0]}")
        row = as_described(snapshot.batch(slots).rows, self._describer)
        source, by_key = (None, name) if row["origin"][0] == CALLER else (name, None)
        return Descriptor(classes=self.classes, row=row, counts=None, source=source, key=by_key)

    def _filtered(
        self, where: Conditions | None, unless: Conditions | None
    ) -> tuple[Snapshot, Allowed | None]:
        snapshot = self.store.snapshot()
        return snapshot, None if where is None and unless is None else snapshot.matching(where, unless)

    def _chosen(
        self, ids: ArrayLike | None, where: Conditions | None = None, unless: Conditions | None = None
    ) -> "IndexRows":
        """The rows to sweep or audit. Unreadable files are among them, since they can still be identical."""
        from huesift.copies.collection import IndexRows

        snapshot = self.store.snapshot()
        allowed = snapshot.matching(where, unless, broken=True)
        slots = allowed.slots if ids is None else allowed.only(snapshot.find_ids(as_ids(ids))).slots
        return IndexRows(self.store, snapshot, self._loader, slots, keypoints=not self.quick)

    def _shown(self, results: Sequence[Result]) -> list[Result]:
        return viewable(results, self._viewer)

    def _stored(self, keys: Key | Iterable[Key]) -> tuple[list[str], Snapshot, Ids]:
        """The keys, a snapshot that has them all, and their slots in it."""
        snapshot, key_of = self.store.snapshot(), PathKeys()
        names = [name if isinstance(name, str) else key_of(os.fsdecode(name)) for name in as_names(keys)]
        slots = snapshot.find_keys(names)
        if (slots < 0).any():
            raise InputError(f"no image has the key {names[int(slots.argmin())]!r}; `keys()` lists them")
        return names, snapshot, slots

"""The public face of an index. It checks arguments and hands each job to its stage of the pipeline."""

import contextlib
import io
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from huesift.describe.classes import Classes
from huesift.describe.descriptor import VECTORS, Descriptor, as_vectors
from huesift.describe.rows import describer_for
from huesift.errors import InputError, StoreError
from huesift.images import described, read_one
from huesift.meta import Changes, Meta, checked_changes
from huesift.opening import Stats, classes_of, is_index, open_store, stats_of
from huesift.results import LEVELS, Admission, Copy, Group, Hit, Progress, silent
from huesift.search.prefilter import prefilter
from huesift.sources.entries import PathKeys
from huesift.sources.listing import as_items
from huesift.store import Conditions, Snapshot, Store
from huesift.workers.pool import Workers
from huesift.workers.threads import thread_map

if TYPE_CHECKING:
    from huesift.copies.collection import IndexRows
    from huesift.copies.reading import Loader
    from huesift.ingest.adding import Summary
    from huesift.study.classify import Classification

# Stages are imported where they are used: a job then loads only its own, and numba only if it runs a kernel.

#: A path, encoded bytes, a binary file, a Pillow image, a uint8 RGB array, or a descriptor.
Image = Any
Ids = NDArray[np.int64]
Key = str | os.PathLike[str]
#: The prefilter's default thresholds; they keep about 0.05% of a collection of photos.
HUE_MIN, HUE_MAX, QUALIFIER_MIN = 0.012, 0.036, 0.048


def _as_ids(ids: Any) -> Ids:
    array = np.ravel(list(ids) if isinstance(ids, Iterable) and not isinstance(ids, np.ndarray) else ids)
    if len(array) and array.dtype.kind not in "iu":
        raise InputError(
            f"ids are of type {array.dtype}; give whole numbers, as `ids` and `prefilter` return"
        )
    return array.astype(np.int64)


def _as_names(keys: Any) -> list[Key]:
    names = list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str | bytes) else [keys]
    if wrong := [name for name in names if not isinstance(name, str | os.PathLike)]:
        raise InputError(f"a key is {wrong[0]!r}; give each as a str, such as from `keys(ids)`")
    return names


class Index:
    """Images that can be searched and swept. Safe from many threads and processes, and after a fork."""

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
        self._sources: dict[str, None] = {}  # the folders and archives that `add` was given, in order

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        create: bool = False,
        quick: bool = False,
        classes: Classes | str | os.PathLike[str] | None = None,
        loader: "Loader | None" = None,
        workers: int | Workers | None = None,
        client: Any = None,
    ) -> Self:
        """Open the index in a folder; with `create`, make it if there is none.

        `classes` are those of a new index: a file from `huesift learn`, or "static". `loader(key)` returns an
        image that was added by key, or None, so that its pixels can be checked. `client` is a Dask client.
        With `quick`, this handle neither stores nor uses keypoints, and so finds only copies of whole pictures.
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
        """Release its files and processes. Every write is durable already."""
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

    # Writing

    def add(
        self,
        items: Any,
        *,
        labels: Mapping[str, str] | None = None,
        meta: Changes | None = None,
        exclude: str | Iterable[str] = (),
        min_size: int = 0,
        progress: Progress | None = None,
    ) -> "Summary":
        """Add or update paths, folders, archives, URLs, (key, image) and (key, image, meta), from any iterable.

        Only new and changed files are read. Files that have gone from a folder named here are dropped.
        `meta` gives fields to all these images, unchanged ones too. Fields that are not named keep their values.
        """
        from huesift.copies.keeper import named_places
        from huesift.ingest.adding import add

        if labels is not None and hasattr(labels, "items"):  # a pandas Series is no Mapping
            from huesift.study.labels import check_spellings

            check_spellings(str(label) for _, label in labels.items() if label is not None)
        self._sources.update(dict.fromkeys(named_places(items)))
        return add(
            self.store,
            items,
            workers=self._workers,
            labels=labels,
            meta=meta,
            keypoints=not self.quick,
            exclude=exclude,
            min_size=min_size,
            progress=progress or silent,
        )

    def add_if_new(
        self, key: str, image: Image, *, level: str = "edited", meta: Changes | None = None
    ) -> Admission:
        """Add the image unless the index has a copy of it at `level`, in one atomic step.

        Raises UnverifiedError, and adds nothing, if a likely copy cannot be checked.
        """
        from huesift.copies.admission import admit

        if not isinstance(key, str) or not key:
            raise InputError(f"key is {key!r}; give a non-empty str")
        if level not in LEVELS[:3]:
            raise InputError(f"level is {level!r}; give one of {', '.join(LEVELS[:3])}")
        meta = checked_changes(meta)
        batch, content = read_one(image, self._describer, key)
        return admit(
            self.store, batch, content, level=level, loader=self._loader, workers=self._workers, meta=meta
        )

    def set_meta(self, keys: Key | Iterable[Key], meta: Changes) -> None:
        """Change the metadata of stored images: `index.set_meta("upload-17", {"category": "bags", "sale": None})`.

        Fields that are not named keep their values, and None takes one away. A changed image gets a new id.
        Raises InputError, and changes nothing, if a key is not in the index.
        """
        from huesift.ingest.editing import change_meta

        changes, names = checked_changes(meta), self._stored(keys)[0]
        change_meta(self.store, names, lambda _: changes)

    def meta(self, key: Key) -> Meta:
        """The metadata of a stored image, such as `{"seller": 7}`. Raises InputError if there is none of that key."""
        _, snapshot, slots = self._stored([key])
        return snapshot.metadata(slots)[0]

    def remove(
        self,
        keys: Key | Iterable[Key] | None = None,
        *,
        where: Conditions | None = None,
        unless: Conditions | None = None,
        erase: bool = False,
    ) -> int:
        """Remove images, and return how many went: `index.remove(where={"seller": 7}, erase=True)`.

        `keys` are keys, or the absolute paths of files, folders and archives. `where` and `unless` choose by
        metadata, among those keys if both are given. With `erase`, nothing of any removed image is left in the
        index's folder when the call returns; it rewrites each shard that held one.
        """
        from huesift.ingest.editing import remove

        names = (
            None
            if keys is None
            else [n if isinstance(n, str) else os.path.abspath(n) for n in _as_names(keys)]
        )
        return remove(self.store, names, relative=False, where=where, unless=unless, erase=erase)[0]

    def remove_sources(
        self,
        names: Iterable[str] | None,
        *,
        where: Conditions | None = None,
        unless: Conditions | None = None,
        erase: bool = False,
    ) -> tuple[int, list[str]]:
        """Like `remove`, for names as people type them: one that is no key may be a relative path.

        Returns how many images went, and the names that matched nothing.
        """
        from huesift.ingest.editing import remove

        return remove(
            self.store, [names] if isinstance(names, str) else names, where=where, unless=unless, erase=erase
        )

    def merge(self, other: "Index | str | os.PathLike[str]", *, progress: Progress | None = None) -> int:
        """Copy in the images of an index with the same classes. Where keys clash, the other's wins."""
        from huesift.ingest.editing import merge

        with contextlib.nullcontext(other) if isinstance(other, Index) else Index.open(other) as source:
            return merge(self.store, source.store, progress=progress or silent)

    def compact(self) -> None:
        """Merge the shards, free the space of removed images, and clear their hashes from what sweeps remember."""
        from huesift.ingest.cache import forget_removed

        self.store.compact()
        forget_removed(self.path, self.store.snapshot())

    def backup(self, path: str | os.PathLike[str]) -> int:
        """Copy the index to a new or empty folder, and return how many images the copy holds.

        The copy is of one commit, whatever is written meanwhile, and opens like any index:
        `index.backup("backups/monday")`, then `huesift.Index.open("backups/monday")`.
        """
        from huesift.store.backup import backup

        return backup(self.store, path)

    def check(self) -> list[str]:
        """Verify every checksum. Returns a message for each fault."""
        return self.store.check()

    def stats(self) -> Stats:
        """Counts, size on disk and time of the last write, cheap enough to poll: `index.stats().images`."""
        return stats_of(self.store)

    # Reading rows

    def ids(self) -> Ids:
        """The id of every image."""
        snapshot = self.store.snapshot()
        return snapshot.take("id", snapshot.slots())

    def vectors(self, name: str) -> NDArray[Any]:
        """One descriptor of every image, in the order of `ids()` and in the units of `describe`."""
        if name not in VECTORS:
            raise InputError(f"name is {name!r}; give one of {', '.join(VECTORS)}")
        snapshot = self.store.snapshot()
        return as_vectors(name, snapshot.take(name, snapshot.slots()))

    def keys(self, ids: ArrayLike | None = None) -> list[str]:
        """The key of each id; by default of every image, in the order of `ids()`."""
        snapshot = self.store.snapshot()
        if ids is None:
            return snapshot.keys(snapshot.slots())
        slots = snapshot.find_ids(ids := _as_ids(ids))
        if (slots < 0).any():
            raise InputError(f"no image has the id {ids[slots < 0][0]}; it may have been removed")
        return snapshot.keys(slots)

    # Queries

    def describe(self, image: Image) -> Descriptor:
        """The image's descriptors under this index's classes. It stands in for the image in any query."""
        return described(image, self._describer)

    def prefilter(
        self,
        image: Image,
        *,
        hue_min: float = HUE_MIN,
        hue_max: float = HUE_MAX,
        qualifier_min: float = QUALIFIER_MIN,
    ) -> Ids:
        """The ids with `D_H < hue_min`, or `D_H < hue_max` and `D_Q < qualifier_min`, in no set order."""
        return self._prefilter(self._query_row(image), (hue_min, hue_max, qualifier_min))[0]

    def prefilter_many(
        self,
        images: Iterable[Image],
        *,
        hue_min: float = HUE_MIN,
        hue_max: float = HUE_MAX,
        qualifier_min: float = QUALIFIER_MIN,
    ) -> list[Ids]:
        """`prefilter` for each image, on all cores."""
        return self._prefilter(self._rows(images), (hue_min, hue_max, qualifier_min))

    def search(
        self,
        image: Image,
        k: int = 10,
        *,
        method: str = "default",
        exact: bool = False,
        explain: bool = False,
    ) -> list[Hit]:
        """The k most similar images, best first.

        `method` may also be "borda" or one descriptor. `exact` ranks every row, not only the likely ones.
        `explain` fills each hit's `ranks`.
        """
        return self.search_many([image], k, method=method, exact=exact, explain=explain)[0]

    def search_many(
        self,
        images: Iterable[Image],
        k: int = 10,
        *,
        method: str = "default",
        exact: bool = False,
        explain: bool = False,
    ) -> list[list[Hit]]:
        """`search` for each image, on all cores."""
        from huesift.search.ranking import rank

        rows = self._rows(images)
        return rank(
            self.store.snapshot(),
            rows,
            k,
            method=method,
            exact=exact,
            explain=explain,
            workers=self._workers.count,
        )

    def classify(self, image: Image, *, k: int = 10, method: str = "default") -> "Classification":
        """The label that the image's k nearest vote for. An image's label is the one given, else its folder's name."""
        return self.classify_many([image], k=k, method=method)[0]

    def classify_many(
        self, images: Iterable[Image], *, k: int = 10, method: str = "default"
    ) -> "list[Classification]":
        """`classify` for each image, on all cores."""
        from huesift.study.classify import classify

        rows = self._rows(images)
        return classify(self.store.snapshot(), rows, k=k, method=method, workers=self._workers.count)

    def copies_of(self, image: Image) -> list[Copy]:
        """The indexed images made from the same picture, closest first. An indexed image finds itself."""
        from huesift.copies.lookup import Lookup
        from huesift.copies.reading import IndexView

        batch, content = read_one(image, self._describer)
        view = IndexView(self.store, self.store.snapshot(), self._loader, keypoints=not self.quick)
        return [finding.copy for finding in Lookup(batch.rows, content, self._workers).find(view)]

    def duplicates(
        self,
        level: str = "edited",
        *,
        keep: str | os.PathLike[str] = "best",
        ids: ArrayLike | None = None,
        against: Any = None,
        progress: Progress | None = None,
    ) -> list[Group]:
        """Groups of copies among the images, or among `ids`, each with one to keep.

        `keep` is "best", "oldest", "largest" or a preferred folder. `against` is an index, a pair
        (index, ids) or sources: groups then pair these images with its images, which are always kept.
        """
        from huesift.copies.keeper import Keeping
        from huesift.copies.sweep import sweep

        with contextlib.ExitStack() as stack:
            if isinstance(against, str | os.PathLike) and is_index(against):
                against = stack.enter_context(Index.open(against))
            if isinstance(against, Index):
                against = against, None
            elif against is not None and not (
                isinstance(against, tuple) and against and isinstance(against[0], Index)
            ):
                try:
                    made = tempfile.TemporaryDirectory(prefix="huesift-", ignore_cleanup_errors=True)
                except OSError as error:
                    raise StoreError(
                        f"cannot make a temporary index of the reference: {error.strerror}; "
                        "free some space, or set TMPDIR to a folder that has some"
                    ) from error
                folder = stack.enter_context(made)
                items = list(as_items(against))
                loader = {item[0]: item[1] for item in items if isinstance(item, tuple) and len(item) > 1}.get
                other = stack.enter_context(
                    Index.open(folder, create=True, quick=self.quick, loader=loader, workers=self._workers)
                )
                against = other, other.add(items, progress=progress or silent).ids
            indexes = [
                self._rows_to_sweep(ids),
                *([] if against is None else [against[0]._rows_to_sweep(against[1])]),
            ]
            keeping = Keeping(keep, [*self._sources, *(against[0]._sources if against else ())])
            return sweep(
                indexes, level=level, keep=keeping, workers=self._workers, progress=progress or silent
            )

    def _rows(self, images: Iterable[Image]) -> NDArray[Any]:
        if isinstance(images, str | bytes | os.PathLike | io.IOBase) or not isinstance(images, Iterable):
            raise InputError(f"images is one {type(images).__name__}; give a list of images")
        if isinstance(images, list | tuple) and all(isinstance(image, Descriptor) for image in images):
            rows: Iterable[NDArray[Any]] = map(self._query_row, images)
        else:
            rows = thread_map(self._query_row, images, self._workers.count)
        dtype = describer_for(self.classes).dtype  # keypoints come last in a row, and no ranking reads them
        return np.frombuffer(b"".join(row.tobytes()[: dtype.itemsize] for row in rows), dtype)

    def _query_row(self, image: Image) -> NDArray[Any]:
        """Described as the stored rows were: pictures are decoded larger for keypoints, which shows slightly."""
        if isinstance(image, Descriptor):
            return self.describe(image).row
        keypoints = any(segment.has("keypoint_count") for segment in self.store.snapshot().segments)
        return described(image, describer_for(self.classes, keypoints and not self.quick)).row

    def _stored(self, keys: Key | Iterable[Key]) -> tuple[list[str], Snapshot, Ids]:
        """The keys, a snapshot that has them all, and their slots in it."""
        snapshot, key_of = self.store.snapshot(), PathKeys()
        names = [name if isinstance(name, str) else key_of(os.fsdecode(name)) for name in _as_names(keys)]
        slots = snapshot.find_keys(names)
        if (slots < 0).any():
            raise InputError(f"no image has the key {names[int(slots.argmin())]!r}; `keys()` lists them")
        return names, snapshot, slots

    def _prefilter(self, rows: NDArray[Any], limits: tuple[float, float, float]) -> list[Ids]:
        return prefilter(self.store.snapshot(), rows, limits, self._workers.count)

    def _rows_to_sweep(self, ids: ArrayLike | None) -> "IndexRows":
        from huesift.copies.collection import IndexRows

        snapshot = self.store.snapshot()
        if ids is None:
            slots = np.concatenate([snapshot.slots(), snapshot.slots(broken=True)])
        else:
            slots = np.unique(snapshot.find_ids(_as_ids(ids)))
        return IndexRows(self.store, snapshot, self._loader, slots[slots >= 0], keypoints=not self.quick)

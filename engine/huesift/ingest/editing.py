"""Changes to an index that read no image: removing rows, changing their metadata, and merging another index."""

import os
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from huesift.errors import InputError, StoreError
from huesift.ingest.cache import erase_caches, forget_first_current_id
from huesift.ingest.writing import COMMIT_ROWS
from huesift.meta import Changes, changed
from huesift.opening import classes_of
from huesift.results import Progress, silent
from huesift.sources.entries import CALLER, MEMBER, PathKeys, is_url
from huesift.store import Batch, Conditions, Snapshot, Store
from huesift.store.filters import Filter
from huesift.store.tables import distinct
from huesift.workers.threads import spans


def _is_source(name: str, relative: bool) -> bool:
    return bool(name) and "\0" not in name and (relative or os.path.isabs(name) or is_url(name))


def remove(
    store: Store,
    names: Iterable[str] | None,
    *,
    relative: bool = True,
    where: Conditions | None = None,
    unless: Conditions | None = None,
    erase: bool = False,
) -> tuple[int, list[str]]:
    """Remove the rows that `names` name, or with None any rows, that pass the filter.

    Returns how many rows went, and the names that matched nothing. `erase` reaches all rows that were ever removed,
    so it finishes what an interrupted call began.
    """
    filtered = any(Filter.of(where, unless))
    if names is None and not filtered:
        raise InputError("nothing says which images to remove; give keys, or a condition in where or unless")
    names = None if names is None else list(names)
    with store.writing():  # or a change of metadata could give a row a new id before the commit
        ids, unknown = _chosen(store.snapshot(), names, relative, (where, unless) if filtered else None)
        if len(ids):
            store.commit(remove=ids)
    if erase:
        store.erase_removed()
        erase_caches(store.path)
    return len(ids), unknown


def _chosen(
    snapshot: Snapshot,
    names: list[str] | None,
    relative: bool,
    conditions: tuple[Conditions | None, Conditions | None] | None,
) -> tuple[NDArray[np.int64], list[str]]:
    slots, unknown = (np.arange(snapshot.end), []) if names is None else _named(snapshot, names, relative)
    if conditions:
        slots = slots[snapshot.matching(*conditions, broken=True).mask[slots]]
    return snapshot.take("id", slots), unknown


def _named(snapshot: Snapshot, names: list[str], relative: bool) -> tuple[NDArray[np.int64], list[str]]:
    """The slot of each name's row; or, if it has none, those of the file, folder, archive or URL that it names.

    Without `relative`, only absolute paths and URLs are taken for sources. The files need not exist any more.
    Also returns the names that matched nothing.
    """
    path_key = PathKeys()
    exact = snapshot.find_keys(names)
    rest = [name for name, slot in zip(names, exact, strict=True) if slot < 0]
    unknown = [name for name in rest if not _is_source(name, relative)]
    rest = [name for name in rest if _is_source(name, relative)]
    keys = [name.rstrip("/") if is_url(name) else path_key(name) for name in rest]
    found = [exact[exact >= 0]]
    for name, key, slot in zip(rest, keys, snapshot.find_keys(keys), strict=True):
        slots = np.array([slot] if slot >= 0 else [], np.int64)
        if slot < 0:
            folder = f"{key}/" if is_url(key) else os.path.join(os.path.realpath(key), "")
            slots = np.concatenate([snapshot.under(folder), snapshot.under(key + MEMBER)])
        found.append(slots[snapshot.take("origin", slots) != CALLER])
        if not len(found[-1]):
            unknown.append(name)
    return distinct(np.concatenate(found)), unknown


def change_meta(store: Store, keys: Sequence[str], changes: Callable[[str], Changes]) -> NDArray[np.int64]:
    """Store anew each row whose metadata that changes, which gives it a new id. Returns each key's id, or -1."""
    ids = np.full(len(keys), -1, np.int64)
    for span in spans(len(keys), COMMIT_ROWS):
        with store.writing():  # or a row that is removed meanwhile would come back
            snapshot = store.snapshot()
            slots = snapshot.find_keys(keys[span])
            places, slots = span.start + np.flatnonzero(slots >= 0), slots[slots >= 0]
            ids[places], had = snapshot.take("id", slots), snapshot.metadata(slots)
            meta = [changed(old, changes(keys[at])) for at, old in zip(places.tolist(), had, strict=True)]
            if differ := [at for at, old in enumerate(had) if meta[at] != old]:
                batch = snapshot.batch(slots[differ])
                ids[places[differ]] = store.commit(
                    Batch(batch.rows, batch.keys, batch.notes, [meta[at] for at in differ])
                )
    return ids


def merge(store: Store, other: Store, *, progress: Progress = silent) -> int:
    """Copy the rows of `other` into `store` in one commit, and return how many readable images that is.

    They get new ids. Where both have a key, the row from `other` wins. Each row comes with the columns that it has.
    """
    if classes_of(store) != classes_of(other):
        raise InputError(
            f"{other.path} was made with other classes than {store.path}; index it again with the same ones"
        )
    if store.path.samefile(other.path):
        raise InputError(f"{other.path} is this very index; name another one")
    if problems := other.check():  # copying would give the damage a fresh checksum
        raise StoreError(problems[0])
    source = other.snapshot()
    store.accept(source.schema, other.path)
    slots = np.concatenate([source.slots(), source.slots(broken=True)])
    shards = []
    for span in spans(len(slots), COMMIT_ROWS):
        shards.append(store.stage(source.batch(slots[span])))
        progress("merging", span.stop, len(slots))
    if shards:
        store.commit(shards=shards)
        forget_first_current_id(store.path)
        store.tidy()
    return len(source)

"""Small made-up rows for the store's tests. A row's content follows from one number."""

import numpy as np

from huesift.meta import Meta
from huesift.store import Batch, Schema, Store

DTYPE = np.dtype(
    [("digest", "<u8", 2), ("broken", "u1"), ("value", "<i8"), ("wide", "<u2", (3, 5)), ("rare", "<f4")]
)
SCHEMA = Schema.declare(DTYPE, {"rare": np.nan})
TEXTS = ["", "7", "a\0", "é", "\ud800", "\ud83d\ude00", "😀"]


def by_falling_value(column):
    order = np.argsort(-column("value"), kind="stable")
    return order, {"sorted": column("value")[order], "nothing": np.empty((0, 4), np.float32)}


def open_store(path, *, create=True, arrange=by_falling_value, schema=SCHEMA, **options):
    return Store.open(
        path, create=create, settings={"n": 9}, schema_for=lambda _: schema, arrange=arrange, **options
    )


def rows_of(values):
    values = np.asarray(values, np.int64)
    rows = np.zeros(len(values), DTYPE)
    rows["value"] = values
    rows["digest"] = np.stack([values % 5, values % 7], axis=1)  # so that hashes collide
    rows["broken"] = values % 11 == 10
    rows["wide"] = (values[:, None] * 17 + np.arange(15)).reshape(-1, 3, 5)
    rows["rare"] = np.where(values % 8 == 0, values, np.nan)
    return rows


def note_of(value):
    return f"note {value}" if value % 3 == 0 else ""


def meta_of(value):
    meta = {"owner": value % 4} if value % 5 else {}
    if value % 3 == 1:
        meta["mixed"] = TEXTS[value % 7] if value % 2 else (-(2**63), 7, 2**63 - 1)[value // 6 % 3]
    return Meta(meta)


def batch_of(pairs):
    """From (key, value) pairs."""
    pairs = list(pairs)
    values = [value for _, value in pairs]
    return Batch(
        rows_of(values),
        [key for key, _ in pairs],
        [note_of(value) for value in values],
        list(map(meta_of, values)),
    )


def numbered(start, stop):
    return {f"key/{number}": number for number in range(start, stop)}


def put(store, content, **options):
    return store.commit(batch_of(content.items()), **options)


def content_of(snapshot):
    """Every live row as {key: value}, after checking that the row is whole."""
    slots = np.concatenate([snapshot.slots(), snapshot.slots(broken=True)])
    batch = snapshot.batch(slots)
    values = batch.rows["value"].tolist()
    assert batch.rows.tobytes() == rows_of(values).tobytes()
    assert batch.notes == [note_of(value) for value in values]
    assert batch.meta == list(map(meta_of, values))
    assert snapshot.find_keys(batch.keys).tolist() == slots.tolist()
    assert len(snapshot) == np.count_nonzero(batch.rows["broken"] == 0)
    return dict(zip(batch.keys, values, strict=True))


def files_of(folder):
    """The names in an index's folder, less the three that are always there."""
    return sorted({path.name for path in folder.iterdir()} - {"manifest.json", "writer.lock", "merger.lock"})

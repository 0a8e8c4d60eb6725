"""Small made-up rows for the store's tests. A row's content follows from one number."""

import numpy as np

from huesift.store import Batch, Store

DTYPE = np.dtype([("digest", "<u8", 2), ("broken", "u1"), ("value", "<i8"), ("wide", "<u2", (3, 5))])


def by_falling_value(column):
    order = np.argsort(-column("value"), kind="stable")
    return order, {"sorted": column("value")[order], "nothing": np.empty((0, 4), np.float32)}


def open_store(path, *, create=True, arrange=by_falling_value, **options):
    return Store.open(
        path, create=create, settings={"n": 9}, dtype_for=lambda _: DTYPE, arrange=arrange, **options
    )


def rows_of(values):
    values = np.asarray(values, np.int64)
    rows = np.zeros(len(values), DTYPE)
    rows["value"] = values
    rows["digest"] = np.stack([values % 5, values % 7], axis=1)  # so that hashes collide
    rows["broken"] = values % 11 == 10
    rows["wide"] = (values[:, None] + np.arange(15)).reshape(-1, 3, 5)
    return rows


def note_of(value):
    return f"note {value}" if value % 3 == 0 else ""


def batch_of(pairs):
    """From (key, value) pairs."""
    pairs = list(pairs)
    values = [value for _, value in pairs]
    return Batch(rows_of(values), [key for key, _ in pairs], [note_of(value) for value in values])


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
    assert snapshot.find_keys(batch.keys).tolist() == slots.tolist()
    assert len(snapshot) == np.count_nonzero(batch.rows["broken"] == 0)
    return dict(zip(batch.keys, values, strict=True))


def files_of(folder):
    """The names in an index's folder, less the three that are always there."""
    return sorted({path.name for path in folder.iterdir()} - {"manifest.json", "writer.lock", "merger.lock"})

"""Versions of huesift with different columns and weights share one index, and none loses another's data."""

import json

import numpy as np
import pytest

from huesift.errors import StoreError
from huesift.store import Batch, Schema, shard_writing
from tests.store.rows import DTYPE, batch_of, numbered, open_store, put, rows_of

WIDER = np.dtype([*DTYPE.descr, ("point_codes", "<u8", (64,)), ("point_count", "u1")])


def version(path, points="aa", value="11"):
    """A store as the version with these weights opens it. With no `points`, it has no such columns."""
    defaults = {"rare": np.nan, "point_codes": 0, "point_count": 255}
    schema = Schema.declare(WIDER if points else DTYPE, defaults, {"point": points, "value": value})
    return open_store(path, schema=schema, arrange=arrange)


def arrange(column):
    order = np.arange(len(column("value")))
    try:
        return order, {"point_table": column("point_count")}
    except KeyError:
        return order, {}


def put_points(store, content):
    batch = batch_of(content.items())
    rows = store.snapshot().schema.converted(batch.rows, WIDER)
    rows["point_count"] = rows["value"] % 100
    rows["point_codes"] = rows["value"][:, None]
    store.commit(Batch(rows, batch.keys, batch.notes, batch.meta))


def points_of(store, values):
    """Those of the values whose rows have their points."""
    snapshot = store.snapshot()
    slots = snapshot.find_keys([f"key/{value}" for value in values])
    has, values = snapshot.has("point_count", slots), np.array(values)
    assert snapshot.take("point_count", slots).tolist() == np.where(has, values % 100, 255).tolist()
    assert (snapshot.take("point_codes", slots) == np.where(has, values, 0)[:, None]).all()
    return values[has].tolist()


@pytest.mark.parametrize("other", [None, "bb"], ids=["no such column", "other weights"])
def test_a_column_survives_a_version_that_cannot_read_it(tmp_path, monkeypatch, other):
    monkeypatch.setattr(shard_writing, "ARRANGED_ROWS", 50)
    stranger = version(tmp_path, other)
    put(stranger, numbered(0, 100))
    own = version(tmp_path)
    put_points(own, numbered(100, 101))  # in the log, which the manifest must first be made ready for
    put_points(own, numbered(101, 200))
    put(own, numbered(200, 201))
    put_points(own, numbered(201, 202))
    put(stranger, numbered(202, 203))
    assert own.snapshot().segments[2].extra("point_table") is not None
    assert stranger.snapshot().segments[2].extra("point_table") is None
    for _ in range(2):
        assert points_of(own, range(203)) == [*range(100, 200), 201]
        assert not any(segment.has("point_count") for segment in stranger.snapshot().segments)
        stranger.commit(stranger.snapshot().batch(stranger.snapshot().find_keys(["key/150"])))
        stranger.compact()
    if other:
        put_points(stranger, numbered(5, 6))
        assert points_of(stranger, range(203)) == [5] and 5 not in points_of(own, range(203))
    assert own.check() == []


def test_columns_come_along_from_another_index(tmp_path):
    source, target = version(tmp_path / "source"), version(tmp_path / "target", None)
    put_points(source, numbered(0, 5))
    target.accept(source.snapshot().schema, source.path)
    rows = version(tmp_path / "source", None).snapshot()
    target.commit(rows.batch(rows.slots()))
    assert points_of(version(tmp_path / "target"), range(5)) == list(range(5))


def test_a_column_that_holds_only_its_default_takes_no_space(tmp_path):
    store = version(tmp_path)
    put_points(store, numbered(0, 1))
    put(store, numbered(1, 100))
    (log,) = tmp_path.glob("log-*")
    size = log.stat().st_size
    store.commit(store.snapshot().batch(store.snapshot().find_keys(["key/1"])), remove=[0])
    assert log.stat().st_size - size < WIDER["point_codes"].itemsize
    store.compact()
    (shard,) = json.loads((tmp_path / "manifest.json").read_text())["shards"]
    assert not [name for name in shard["datasets"] if "point" in name]
    assert points_of(store, range(1, 100)) == []
    assert store.snapshot().take("value", store.snapshot().find_keys(["key/1"])) == rows_of([1])["value"]


def test_other_weights_for_a_column_that_every_row_has_are_refused(tmp_path):
    put(version(tmp_path), numbered(0, 3))
    with pytest.raises(StoreError, match=r"learned weights of another version.*'value'"):
        version(tmp_path, value="22")

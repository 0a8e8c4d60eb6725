"""What the store puts on disk, and what it says when that is damaged."""

import json
import os
import subprocess
import sys

import h5py
import numpy as np
import pytest

from huesift.describe.classes import DEFAULT_CLASSES
from huesift.describe.columns import row_dtype
from huesift.errors import InputError, StoreError
from huesift.store import Batch, Schema, Store, folder, parts
from tests.store.rows import (
    DTYPE,
    batch_of,
    content_of,
    files_of,
    numbered,
    open_store,
    put,
    rows_of,
)

REMEDY = "restore the index from a backup"


@pytest.fixture
def store(tmp_path):
    """One arranged shard, and three records in the log."""
    store = open_store(tmp_path / "index")
    put(store, numbered(0, 2100))
    for number in range(2100, 2103):
        put(store, numbered(number, number + 1))
    return store


def only(store, pattern):
    (path,) = store.path.glob(pattern)
    return path


def flip(path, at):
    with open(path, "r+b") as file:
        file.seek(at)
        byte = file.read(1)[0]
        file.seek(at)
        file.write(bytes([byte ^ 1]))


def datasets(store):
    return json.loads((store.path / "manifest.json").read_text())["shards"][0]["datasets"]


def test_h5py_alone_reads_a_shard(store):
    values = np.arange(2100)[::-1]
    with h5py.File(only(store, "*.h5"), "r") as shard:
        for name in DTYPE.names:
            assert np.array_equal(shard[name][...], rows_of(values)[name], equal_nan=True)
        assert np.array_equal(shard["id"], values) and np.array_equal(shard["extra_sorted"], values)
        assert shard["key_bytes"][: shard["key_offsets"][1]].tobytes() == b"key/2099"
        assert shard["extra_nothing"].shape == (0, 4)
        for name, (_, _, offset, _) in datasets(store).items():
            assert shard[name].chunks is None
            assert offset % 64 == 0 and offset == (shard[name].id.get_offset() or 0)


def test_segments_give_plain_read_only_arrays(store):
    shard, tail = store.snapshot().segments
    for segment in (shard, tail):
        column = segment.column("wide")
        assert type(column) is np.ndarray and column.flags.c_contiguous and not column.flags.writeable
        assert column.shape == (segment.count, 3, 5) and segment.column("wide") is column
        assert segment.column("id").dtype == np.int64
        assert segment.extra("absent") is None
    assert shard.extra("sorted")[0] == 2099 and shard.extra("nothing").shape == (0, 4)
    shard.cache["kept"] = True
    store.commit(remove=[2099])
    put(store, numbered(3000, 3100))
    assert store.snapshot().segments[0].cache == {"kept": True}
    assert store.snapshot().segments[0].hidden[0] == 1 and shard.hidden[0] == 0


def test_a_reader_imports_nothing_heavy(store):
    script = (
        "import sys, numpy; from huesift.store import Schema, Store\n"
        f"schema = Schema.declare(numpy.dtype({DTYPE.descr}), {{'rare': numpy.nan}})\n"
        "store = Store.open(sys.argv[1], create=False, settings=None, schema_for=lambda _: schema, arrange=0)\n"
        "print(store.snapshot().find_keys(['key/2099']), {'h5py', 'numba', 'filelock'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, store.path], text=True) == "[0] set()\n"


def test_opening_and_counting_touch_no_dataset(store, monkeypatch):
    store.commit(remove=[0, 10, 2101])
    monkeypatch.delattr(parts.Shard, "_view")
    assert len(open_store(store.path).snapshot()) == sum(n % 11 != 10 for n in range(2103)) - 2


def test_an_unchanged_index_costs_two_stat_calls(store, monkeypatch):
    snapshot, stat, calls = store.snapshot(), os.stat, []
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda path: calls.append(path) or stat(path))
        assert store.snapshot() is snapshot
    assert len(calls) == 2
    store.commit(remove=[10**9])
    assert store.snapshot() is snapshot
    store.commit(remove=[1])
    assert store.snapshot().version != snapshot.version


def test_the_store_adds_under_45_bytes_a_row(tmp_path):
    dtype, count = row_dtype(DEFAULT_CLASSES), 4000
    keys = [f"/home/someone/Pictures/2019/holiday in the hills/IMG_{n:04}.jpg" for n in range(count)]
    store = Store.open(
        tmp_path,
        create=True,
        settings={},
        schema_for=lambda _: Schema.declare(dtype),
        arrange=lambda _: (np.arange(count), {}),
    )
    store.commit(Batch(np.zeros(count, dtype), keys, ["hills"] * count))
    size = sum(path.stat().st_size for path in tmp_path.iterdir())
    assert size / count - dtype.itemsize - len(keys[0]) - len("hills") < 45


@pytest.mark.parametrize("pattern", ["*.h5", "log-*", "manifest.json"])
@pytest.mark.parametrize("harm", ["missing", "empty", "cut", "zeroed"])
def test_a_lost_file_is_named_on_opening(store, pattern, harm):
    path = only(store, pattern)
    data = path.read_bytes()
    path.unlink()
    if harm != "missing":
        path.write_bytes({"empty": b"", "cut": data[:30], "zeroed": bytes(len(data))}[harm])
    before = files_of(store.path)
    with pytest.raises(StoreError, match=f"{path.name}.*{REMEDY}"):
        open_store(store.path)
    assert path.name in store.check()[0]
    assert files_of(store.path) == before


def test_a_newer_format_asks_for_an_upgrade(store):
    path = store.path / "manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 3}))
    with pytest.raises(StoreError, match=r"manifest\.json has format version 3.*upgrade huesift"):
        open_store(store.path)


def test_other_columns_are_refused(store):
    other = np.dtype([*DTYPE.descr, ("more", "u1")])
    with pytest.raises(StoreError, match="another version"):
        open_store(store.path, schema=Schema.declare(other))
    with pytest.raises(InputError, match="columns"):
        store.commit(Batch(np.zeros(1, other), ["key"], [""]))


def test_check_finds_a_flipped_bit_anywhere(store):
    assert store.check() == []
    for path in (only(store, "*.h5"), only(store, "log-*"), store.path / "manifest.json"):
        size = path.stat().st_size
        for at in [*range(0, size, size // 150 + 1), size - 1]:
            flip(path, at)
            assert [path.name in problem for problem in store.check()] == [True], at
            flip(path, at)


def read_everything(snapshot):
    content_of(snapshot)
    snapshot.find_ids([5])
    snapshot.with_digest([1, 1])
    snapshot.segments[0].extra("sorted")


def test_a_damaged_dataset_is_named_on_first_use(store):
    path = only(store, "*.h5")
    for name, (_, shape, offset, _) in datasets(store).items():
        if shape[0]:
            flip(path, offset + shape[0] // 2)
            with pytest.raises(StoreError, match=f"{path.name}.*'{name}'.*{REMEDY}"):
                read_everything(open_store(store.path).snapshot())
            flip(path, offset + shape[0] // 2)


def test_a_merge_does_not_hide_damage(store, monkeypatch):
    monkeypatch.setattr(parts, "VERIFIED_BYTES", 1000)
    flip(only(store, "*.h5"), datasets(store)["wide"][2])
    with pytest.raises(StoreError, match="'wide'"):
        open_store(store.path).compact()
    assert len(store.check()) == 1
    assert not list(store.path.glob("merging-*"))


def test_a_torn_record_is_ignored_and_overwritten(store):
    path = only(store, "log-*")
    whole = path.read_bytes()
    put(store, {"torn": 1})
    record = path.read_bytes()[len(whole) :]
    for end in [record[:1], record[:47], record[:60], record[:-1], bytes(500), record[:60] + bytes(500)]:
        path.write_bytes(whole + end)
        reopened = open_store(store.path)
        assert content_of(reopened.snapshot()) == numbered(0, 2103)
        assert reopened.snapshot() is reopened.snapshot()
        put(reopened, {"next": 2})
        assert content_of(open_store(store.path).snapshot()) == numbered(0, 2103) | {"next": 2}
        assert reopened.check() == []


@pytest.mark.parametrize("at", [3, 60, 130])
def test_damage_inside_the_log_is_reported(store, at):
    flip(only(store, "log-*"), at)
    with pytest.raises(StoreError, match=f"log-.*damaged record.*{REMEDY}"):
        open_store(store.path)


def test_only_a_free_folder_becomes_an_index(tmp_path):
    with pytest.raises(StoreError, match="no index at"):
        open_store(tmp_path / "absent", create=False)
    (tmp_path / "photo.jpg").write_bytes(b"mine")
    with pytest.raises(StoreError, match=r"holds other files, such as 'photo\.jpg'"):
        open_store(tmp_path)
    with pytest.raises(StoreError, match="name an index's folder"):
        open_store(tmp_path / "photo.jpg")
    (tmp_path / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(StoreError, match="not huesift's"):
        open_store(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["manifest.json", "photo.jpg"]
    assert open_store(tmp_path / "deep" / "er").settings == {"n": 9}


def test_clean_up_deletes_only_its_own_stale_files(store):
    (store.path / "sweeps").mkdir()
    others = ["sweeps/draft-0123456789abcdef.tmp", "notes.txt", "shard-backup.h5", "log-2024.bin"]
    for name in others:
        (store.path / name).write_text("mine")
    fresh, stale = (store.stage(batch_of([(key, 1)])) for key in ("fresh", "stale"))
    long_ago = os.stat(store.path).st_mtime - 2 * folder.STAGED_SECONDS
    os.utime(store.path / stale, (long_ago, long_ago))
    store.compact()
    assert all((store.path / name).exists() for name in others)
    with pytest.raises(StoreError, match=f"{stale} is missing"):
        store.commit(shards=[fresh, stale])
    store.commit(shards=[fresh])
    assert content_of(store.snapshot()) == numbered(0, 2103) | {"fresh": 1}


def test_misuse_is_refused_by_name(store, tmp_path):
    with pytest.raises(InputError, match="surrogate"):
        put(store, {"\ud800": 1})
    with pytest.raises(InputError, match="one key and one note"):
        Batch(rows_of([1, 2]), ["one"], ["", ""])
    with pytest.raises(InputError, match="slots run from -1"):
        store.snapshot().keys([-1])
    store.path.rename(tmp_path / "moved")
    other = open_store(store.path)
    with pytest.raises(StoreError, match="another index"):
        store.snapshot()
    other.close()
    with pytest.raises(StoreError, match="closed"):
        put(other, {"key": 1})

"""`remove(erase=True)`, `compact` and `backup`, judged by the bytes in the folders."""

import os
import threading

import numpy as np
import pytest

import huesift
from huesift.ingest import cache
from huesift.search import arrange
from huesift.store import disk, shard_writing
from tests.store.test_frozen import drawn

COLUMNS = ("digest", "thumb", "embedding", "palette", "shape", "hsv", "keypoint_codes")


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8).repeat(8, 0).repeat(8, 1)


def traces(index, key):
    snapshot = index.store.snapshot()
    row = snapshot.batch(snapshot.find_keys([key])).rows[0]
    found = {name: row[name].tobytes() for name in COLUMNS} | {"hex": row["digest"].tobytes().hex().encode()}
    return set(found.values()) | {key.encode(), index.meta(key)["name"].encode()}


def found_in(folder, wanted):
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    return {trace for trace in wanted if any(trace in data for data in files)}


@pytest.fixture
def shop(tmp_path):
    """Seller 7 has images in a shard and in the log, and each seller has a copy for sweeps to remember."""
    images = {f"upload-{n:03}": noise(n) if n % 2 else drawn(n) for n in range(12)}
    images |= {"upload-100": noise(1)[:, ::-1], "upload-101": drawn(2)[:, ::-1]}
    with huesift.Index.open(tmp_path / "shop", create=True, loader=images.get, workers=1) as index:
        items = [
            (key, image, {"seller": 7 if image.shape[0] == 96 else 9, "name": f"name of {key[::-1]}"})
            for key, image in images.items()
        ]
        index.add(items[:8])
        index.add(items[8:])
        assert len(index.duplicates()) == 2
        yield index


def test_nothing_of_an_erased_image_is_left(shop, monkeypatch):
    # So small a shard gets cells too, and so many that centres equal rows.
    monkeypatch.setattr(shard_writing, "ARRANGED_ROWS", 2)
    monkeypatch.setattr(arrange, "CELLS_FROM", 2)
    monkeypatch.setattr(arrange, "cell_count", lambda _, rows: rows)
    shop.compact()
    keys = [key for key in sorted(shop.keys()) if shop.meta(key)["seller"] == 7]
    others = {key: traces(shop, key) for key in sorted(shop.keys()) if key not in keys}
    secret = set().union(*(traces(shop, key) for key in keys))
    shop.add([(keys[0], noise(50), {"name": "a later name"})])
    secret |= traces(shop, keys[0])
    shop.remove(keys[1])
    snapshot = shop.store.snapshot()
    shop.store.stage(snapshot.batch(snapshot.find_keys(keys[2:3])))
    (shop.path / "draft-0123456789abcdef.tmp").write_bytes(keys[2].encode())
    (shop.path / "merging-0123456789abcdef.h5").write_bytes(keys[2].encode())
    with huesift.Index.open(shop.path / "against", create=True) as reference:
        reference.add([(keys[0], noise(50))])
    assert len(found_in(shop.path, secret)) >= len(secret) - len(keys) - 1  # all but some hashes in hex

    assert shop.remove(where={"seller": 7}, erase=True) == len(keys) - 1
    assert not found_in(shop.path, secret)
    assert {key: traces(shop, key) for key in sorted(shop.keys())} == others and shop.check() == []
    assert shop.remove(where={"seller": 7}, erase=True) == 0
    assert len(shop.duplicates()) == 1


def test_an_interrupted_erasure_is_finished_by_the_same_call(shop, monkeypatch):
    secret = traces(shop, "upload-003")

    def interrupt(path):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(disk, "erase", interrupt)
        shop.remove("upload-003", erase=True)
    assert found_in(shop.path, secret)
    assert shop.remove("upload-003", erase=True) == 0
    assert not found_in(shop.path, secret) and len(shop) == 13


def test_a_file_that_cannot_be_deleted_is_an_error(shop, monkeypatch):
    unlink = os.unlink

    def as_on_windows(path, **options):
        if str(path).endswith(".h5"):
            raise PermissionError(13, "The file is in use")
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", as_on_windows)
    with pytest.raises(huesift.StoreError, match=r"cannot delete.*close the programs"):
        shop.remove("upload-003", erase=True)


def test_compact_forgets_sweeps_only_after_a_removal(shop):
    secret, sweeps = traces(shop, "upload-001"), shop.path / cache.SWEEPS
    shop.compact()
    assert found_in(sweeps, secret)
    shop.remove(["upload-001", "upload-100"])
    shop.compact()
    assert not found_in(shop.path, secret)
    shop.duplicates()
    shop.compact()
    assert any(sweeps.iterdir())


def test_remove_needs_a_choice_and_intersects_two(shop):
    for nothing in ({}, {"where": {}}, {"unless": {}, "erase": True}):
        with pytest.raises(huesift.InputError, match="which images"):
            shop.remove(**nothing)
    with pytest.raises(huesift.InputError, match="did you mean 'seller'"):
        shop.remove(unless={"selller": 7})
    assert shop.remove([], where={"seller": 7}) == 0 and len(shop) == 14
    assert shop.remove(["upload-001", "upload-002"], where={"seller": 7}) == 1 and "upload-002" in shop
    assert shop.remove(unless={"seller": 7}) == 7 and len(shop) == 6


def test_a_backup_is_one_commit_whatever_is_written_meanwhile(shop, tmp_path):
    stop, keys = threading.Event(), sorted(shop.keys())

    def churn():
        for number in range(10**6):
            shop.set_meta(keys, {"round": number})
            if number % 3 == 0:
                shop.compact()
            if stop.is_set():
                return

    writer = threading.Thread(target=churn)
    writer.start()
    try:
        counts = [shop.backup(tmp_path / "copies" / str(number)) for number in range(12)]
    finally:
        stop.set()
        writer.join()
    assert counts == [14] * 12 and len(os.listdir(tmp_path / "copies")) == 12
    for folder in (tmp_path / "copies").iterdir():
        assert huesift.is_index(folder) and all(path.stat().st_nlink == 1 for path in folder.iterdir())
        with huesift.Index.open(folder) as copy:
            assert copy.check() == [] and sorted(copy.keys()) == keys
            assert len({copy.meta(key).get("round") for key in keys}) == 1


def test_a_backup_overwrites_nothing_and_copies_no_damage(shop, tmp_path):
    (tmp_path / "empty").mkdir()
    assert shop.backup(tmp_path / "empty") == 14
    for target in (tmp_path / "empty", shop.path, shop.path / "inside", tmp_path / "empty" / "manifest.json"):
        with pytest.raises(huesift.InputError, match="name a folder"):
            shop.backup(target)
    shard = next((tmp_path / "empty").glob("*.h5"))
    data = bytearray(shard.read_bytes())
    data[-1] ^= 1
    shard.write_bytes(data)
    with huesift.Index.open(shard.parent) as damaged, pytest.raises(huesift.StoreError, match="checksum"):
        damaged.backup(tmp_path / "new")
    assert sorted(os.listdir(tmp_path)) == ["empty", "shop"]

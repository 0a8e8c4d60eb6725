"""Several threads and processes on one store, and the merging that goes on among them."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from huesift.errors import StoreError
from huesift.store import Segment, disk, shard_writing
from huesift.store import store as store_module
from huesift.store.manifest import Manifest
from huesift.store.merge_plan import QUICK_ROWS, SHARD_ROWS, plan_merges
from huesift.store.parts import Part
from tests.store.rows import by_falling_value, content_of, files_of, numbered, open_store, put
from tests.support.forking import exit_code, forked, needs_fork


def count_up(store, times):
    for _ in range(times):
        with store.writing():
            snapshot = store.snapshot()
            (count,) = snapshot.take("value", snapshot.find_keys(["count"])).tolist()
            put(store, {"count": count + 1, f"key/{count}": count})


def count_up_in_threads(store):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count_up, [store] * 3, [20] * 3))


@needs_fork
def test_threads_of_several_processes_lose_no_update(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "LOG_ROWS", 30)
    store = open_store(tmp_path)
    put(store, {"count": 0})
    children = [forked(count_up_in_threads, store) for _ in range(3)]
    assert [exit_code(pid) for pid in children] == [0, 0, 0]
    assert content_of(store.snapshot()) == numbered(0, 180) | {"count": 180}


@needs_fork
def test_readers_see_whole_commits_through_writes_and_compaction(tmp_path):
    reader = open_store(tmp_path)
    put(reader, numbered(0, 100) | {"count": 100})
    first = reader.snapshot()

    def write():
        count = 100
        for step in range(60):
            size = 70 if step % 3 == 0 else 1
            put(reader, numbered(count, count + size) | {"count": count + size})
            count += size

    def compact():
        while content_of(reader.snapshot())["count"] < 1540:
            reader.compact()

    children, count = [forked(write), forked(compact)], 100
    try:
        for turn in range(20_000):
            content = content_of((open_store(tmp_path) if turn % 2 else reader).snapshot())
            assert content["count"] >= count
            count = content.pop("count")
            assert content == numbered(0, count)
            if count == 1540:
                break
        assert [exit_code(children.pop()) for _ in range(2)] == [0, 0]
    finally:
        for pid in children:
            os.kill(pid, signal.SIGKILL)
    assert not (tmp_path / first.segments[0].name).exists()
    assert content_of(first) == numbered(0, 100) | {"count": 100}


def test_shards_may_go_between_reading_the_manifest_and_opening_them(tmp_path, monkeypatch):
    reader, writer = open_store(tmp_path), open_store(tmp_path)
    put(writer, numbered(0, 100))
    read, races = Manifest.read, [3, 2, 1]

    def read_then_compact(folder):
        manifest = read(folder)
        if races:
            with monkeypatch.context() as patch:
                patch.setattr(Manifest, "read", read)
                writer.commit(remove=[100 - races.pop()])
                writer.compact()
        return manifest

    monkeypatch.setattr(Manifest, "read", read_then_compact)
    assert content_of(reader.snapshot()) == numbered(0, 97)


@needs_fork
def test_processes_may_create_one_index_at_once(tmp_path):
    def create(path, number, gate):
        os.read(gate, 1)
        put(open_store(path), numbered(number, number + 1))

    for attempt in "abc":
        gate, opener = os.pipe()
        children = [forked(create, tmp_path / attempt / "index", number, gate) for number in range(4)]
        os.write(opener, b"go!!")
        assert [exit_code(pid) for pid in children] == [0] * 4
        os.close(gate)
        os.close(opener)
        assert content_of(open_store(tmp_path / attempt / "index").snapshot()) == numbered(0, 4)


def test_a_second_writer_gets_a_clear_error(tmp_path):
    first, second = open_store(tmp_path, timeout=0.05), open_store(tmp_path, timeout=0.05)
    with first.writing(), ThreadPoolExecutor(1) as pool:
        for store in (first, second):
            with pytest.raises(StoreError, match=r"another writer has held .*writer\.lock.*try again"):
                pool.submit(put, store, {"key": 1}).result()
        put(first, {"key": 2})
        assert content_of(second.snapshot()) == {"key": 2}
    assert put(second, {"key": 3}).tolist() == [1]


@needs_fork
def test_a_child_neither_holds_nor_frees_its_parents_lock(tmp_path):
    store = open_store(tmp_path, timeout=0.05)

    def be_refused():
        with pytest.raises(StoreError, match="another writer"):
            put(store, {"child": 1})

    with store.writing():
        assert [exit_code(forked(be_refused)) for _ in range(2)] == [0, 0]


@needs_fork
def test_a_child_forked_while_another_thread_writes_can_write(tmp_path):
    store, held, done = open_store(tmp_path, timeout=20), threading.Event(), threading.Event()

    def hold():
        with store.writing():
            held.set()
            done.wait()

    thread = threading.Thread(target=hold)
    thread.start()
    held.wait()
    pid = forked(put, store, {"child": 1})
    done.set()
    thread.join()
    assert exit_code(pid) == 0
    assert content_of(store.snapshot()) == {"child": 1}


@pytest.mark.parametrize("merge", ["tidy", "compact"])
def test_others_write_during_a_merge_and_their_changes_hold(tmp_path, monkeypatch, merge):
    monkeypatch.setattr(shard_writing, "ARRANGED_ROWS", 200)
    other = open_store(tmp_path, timeout=0)
    for start in (0, 100, 200):
        put(other, numbered(start, start + 100))

    def arrange_slowly(column):
        put(other, numbered(300, 400), remove=range(100, 200))  # the whole of a shard being merged
        put(other, {"key/5": 6}, remove=[250])
        other.tidy()  # gives way
        return by_falling_value(column)

    getattr(open_store(tmp_path, arrange=arrange_slowly), merge)()
    expected = numbered(0, 100) | numbered(200, 250) | numbered(251, 400) | {"key/5": 6}
    assert content_of(other.snapshot()) == expected
    assert [segment.count for segment in other.snapshot().segments] == [300, 100, 1]


def test_a_merge_that_fails_does_not_fail_the_add(tmp_path, monkeypatch, caplog):
    def no_room(*_):
        raise OSError(28, "No space left on device")

    store = open_store(tmp_path)
    put(store, numbered(0, 100))
    put(store, numbered(100, 200))
    monkeypatch.setattr(disk, "rename", no_room)
    store.tidy()
    assert "left unmerged" in caplog.text
    assert content_of(store.snapshot()) == numbered(0, 200) and len(files_of(tmp_path)) == 3


def test_single_adds_keep_few_segments_and_spare_the_large_shard(tmp_path, monkeypatch):
    # A million rows and 10,000 adds, with every limit 64 times smaller.
    monkeypatch.setattr(store_module, "LOG_ROWS", 16)
    monkeypatch.setattr(store_module, "QUICK_ROWS", QUICK_ROWS // 64)
    store = open_store(tmp_path)
    put(store, numbered(0, 15625))
    store.tidy()
    large = store.snapshot().segments[0].name
    for number in range(15625, 15625 + 157):
        put(store, numbered(number, number + 1))
        assert len(store.snapshot().segments) <= 4
    store.commit(remove=range(1000, 15625))  # now a rewrite would pay
    store = open_store(tmp_path)
    put(store, {"one": 1})
    store.tidy()
    store.tidy()
    assert store.snapshot().segments[0].name == large
    open_store(tmp_path).tidy()
    assert large not in files_of(tmp_path)


def test_bulk_commits_without_tidy_do_not_pile_up_files(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "MAX_SHARDS", 4)
    store = open_store(tmp_path)
    for start in range(0, 1000, 100):
        put(store, numbered(start, start + 100))
        assert len(store.snapshot().segments) < 4
    assert content_of(store.snapshot()) == numbered(0, 1000)


class Sized(Part):
    has = metadata = _load_field = texts = _load = None


@pytest.mark.parametrize(
    ("sizes", "thorough", "merged"),
    [
        ([16384] * 61, False, [999_424]),
        ([16384] * 100, False, [SHARD_ROWS, 20 * 16384]),
        ([1, 16384, 16384], False, [32769]),
        ([1_000_000, 8192, 1024], False, []),
        ([1_000_000, 8192, 1024, 1024, 1024], False, [11264]),
        ([700_000, 700_000, 1000], False, []),
        ([700_000, 700_000, 1000], True, [701_000]),
        ([2_000_000], True, []),
    ],
)
def test_merge_plans(sizes, thorough, merged):
    shards = [Segment(Sized("", size, 0, 0, frozenset())) for size in sizes]
    groups = plan_merges(shards, limit=SHARD_ROWS, thorough=thorough)
    assert [sum(shard.count for shard in group) for group in groups] == merged

"""A full disk, a crash or a power cut at any step leaves one whole commit."""

import errno
import itertools
import os
import random
import select
import shutil
import signal
import stat
import time
from pathlib import Path

import pytest

import huesift
from huesift import filesystem
from huesift.errors import StoreError
from huesift.ingest.editing import change_meta, remove
from huesift.store import disk, replace_file
from huesift.store import store as store_module
from huesift.store.backup import backup
from tests.store.rows import batch_of, content_of, files_of, meta_of, numbered, open_store, put, rows_of
from tests.store.test_frozen import FROZEN
from tests.support.forking import exit_code, forked, needs_fork

pytestmark = pytest.mark.usefixtures("instant_flushes")
CRASHED = 77
BEFORE = {key: value for key, value in numbered(0, 203).items() if value != 7}


class Intercepted:
    """Stands in for `os` where the store writes, and calls `hook` before each step that changes a file."""

    def __init__(self, hook):
        self.hook = hook

    def __getattr__(self, name):
        if name not in ("open", "write", "fsync", "replace", "unlink", "ftruncate"):
            return getattr(os, name)

        def step(*arguments):
            self.hook(name, arguments)
            return getattr(os, name)(*arguments)

        return step


def intercept(patch, stand_in):
    for module in (disk, filesystem):
        patch.setattr(module, "os", stand_in)


def failing_at(step, fail):
    """A write that fails gets half its bytes out. Of a file's many writes, every eighth is a step."""
    steps, writes = itertools.count(), 0

    def hook(name, arguments):
        nonlocal writes
        writes = writes + 1 if name == "write" else 0
        if (name != "write" or writes % 8 == 1) and next(steps) == step:
            if name == "write":
                os.write(arguments[0], arguments[1][: len(arguments[1]) // 2])
            fail()

    return Intercepted(hook)


def fold(store):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store_module, "LOG_ROWS", 3)
        put(store, {"new": 1})


def erase(store):
    remove(store, None, where={"owner": 1}, erase=True)


# Each change, and the content after it.
CHANGES = {
    "log": (lambda store: put(store, {"new": 1, "key/3": 4}), BEFORE | {"new": 1, "key/3": 4}),
    "fold": (fold, BEFORE | {"new": 1}),
    "bulk": (lambda store: put(store, numbered(150, 300)), BEFORE | numbered(150, 300)),
    "staged": (
        lambda store: store.commit(shards=[store.stage(batch_of(numbered(150, 300).items()))]),
        BEFORE | numbered(150, 300),
    ),
    "remove": (lambda store: store.commit(remove=range(2000)), {}),
    "erase": (erase, {key: value for key, value in BEFORE.items() if meta_of(value).get("owner") != 1}),
    "tidy": (lambda store: store.tidy(), BEFORE),
    "compact": (lambda store: store.compact(), BEFORE),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two shards, and a log with rows and a removal."""
    store = open_store(tmp_path_factory.mktemp("original"))
    put(store, numbered(0, 100))
    put(store, numbered(100, 200))
    put(store, numbered(200, 203), remove=[7])
    return store.path


def assert_recovers(store, *allowed):
    content = content_of(store.snapshot())
    assert content in allowed
    assert content_of(open_store(store.path, create=False).snapshot()) == content
    assert store.check() == []
    put(store, {"later": 5})
    store.compact()
    assert content_of(store.snapshot()) == content | {"later": 5}
    assert [name[:3] for name in files_of(store.path) if not name.startswith("staged")] == ["log", "sha"]


@pytest.mark.parametrize("name", CHANGES)
def test_a_full_disk_at_each_step(original, tmp_path, monkeypatch, name):
    change, after = CHANGES[name]
    failures = []

    def fill_disk():
        failures.append(step)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for step in itertools.count():
        store = open_store(shutil.copytree(original, tmp_path / str(step)))
        with monkeypatch.context() as patch:
            intercept(patch, failing_at(step, fill_disk))
            try:
                change(store)
                allowed = [after]
            except StoreError as error:
                assert "free some space" in str(error) and str(store.path) in str(error)
                allowed = [BEFORE] if name in ("log", "fold") else [BEFORE, after]
        assert_recovers(store, *allowed)
        if step not in failures:
            break
    assert len(failures) >= 3


@needs_fork
@pytest.mark.parametrize("name", [name for name in CHANGES if name != "erase"])  # which has its own test
def test_a_crash_at_each_step(original, tmp_path, name):
    change, after = CHANGES[name]

    for folder, finished in crashes(original, tmp_path, lambda folder: change(open_store(folder))):
        assert_recovers(open_store(folder), *([after] if finished else [BEFORE, after]))


def crashes(source, tmp_path, change):
    """A copy of the folder for each step at which `change(folder)` is killed, and then one where it finished."""

    def crash(folder, step):
        disk.os = filesystem.os = failing_at(step, lambda: os._exit(CRASHED))
        change(folder)

    for step in itertools.count():
        folder = shutil.copytree(source, tmp_path / str(step) / "index")
        code = exit_code(forked(crash, folder, step))
        assert code in (CRASHED, 0)
        yield folder, code == 0
        if code == 0:
            assert step >= 3
            return


@needs_fork
def test_a_killed_erasure_loses_nothing_else_and_a_repeat_finishes_it(original, tmp_path):
    after = CHANGES["erase"][1]
    gone = [rows_of([value])["wide"].tobytes() for value in set(range(203)) - set(after.values())]
    for folder, _ in crashes(original, tmp_path, lambda folder: erase(open_store(folder))):
        store = open_store(folder)
        assert content_of(store.snapshot()) in (BEFORE, after) and store.check() == []
        erase(store)
        data = b"".join(path.read_bytes() for path in folder.iterdir())
        assert not any(row in data for row in gone) and content_of(store.snapshot()) == after


@needs_fork
@pytest.mark.parametrize("count", [2, 100])
def test_a_killed_change_of_metadata_is_whole_or_absent(original, tmp_path, count):
    keys = list(BEFORE)[-count:]

    def change(folder, value="new"):
        change_meta(open_store(folder), keys, lambda _: {"fresh": value})

    for folder, finished in crashes(original, tmp_path, change):
        snapshot = open_store(folder).snapshot()
        fresh = {meta.get("fresh") for meta in snapshot.metadata(snapshot.find_keys(keys))}
        assert fresh == {"new"} or (fresh == {None} and not finished)
        change(folder, None)
        assert_recovers(open_store(folder), BEFORE)


@needs_fork
def test_a_killed_migration_leaves_one_format_whole(tmp_path):
    def migrate(folder):
        huesift.Index.open(folder).set_meta("drawn-0", {"seller": 7})

    def content(index):
        snapshot = index.store.snapshot()
        batch = snapshot.batch(snapshot.find_keys(sorted(index.keys())))
        return batch.rows.tobytes(), batch.keys, [meta["label"] for meta in batch.meta]

    before, versions = content(huesift.Index.open(FROZEN[0])), []
    for folder, finished in crashes(FROZEN[0], tmp_path, migrate):
        with huesift.Index.open(folder) as index:
            versions.append(index.stats().format_version)
            assert content(index) == before and index.check() == []
            assert "seller" in index.meta("drawn-0") or not finished
            migrate(folder)
            assert content(index) == before and index.meta("drawn-0") == {"label": "even", "seller": 7}
    assert versions == sorted(versions) and set(versions) == {1, 2}


@needs_fork
def test_a_killed_backup_is_whole_or_absent(original, tmp_path):
    def copy(folder):
        backup(open_store(folder), folder.with_name("copy"))

    for folder, _ in crashes(original, tmp_path, copy):
        if not folder.with_name("copy").exists():
            copy(folder)
        assert sorted(os.listdir(folder.parent)) == ["copy", "index"]
        assert_recovers(open_store(folder.with_name("copy"), create=False), BEFORE)


@needs_fork
def test_a_crash_at_each_step_of_creation(tmp_path):
    def crash(step):
        disk.os = filesystem.os = failing_at(step, lambda: os._exit(CRASHED))
        open_store(tmp_path / str(step))

    for step in itertools.count():
        code = exit_code(forked(crash, step))
        assert_recovers(open_store(tmp_path / str(step)), {})
        if code != CRASHED:
            break
    assert code == 0 and step > 5


@needs_fork
@pytest.mark.parametrize("name", CHANGES)
def test_nothing_is_relied_on_before_it_would_survive_a_power_cut(original, tmp_path, monkeypatch, name):
    store = open_store(shutil.copytree(original, tmp_path / "index"))
    unflushed, unnamed, seen = set(), set(), set()

    def watch(step, arguments):
        seen.add(step)
        if step == "open" and arguments[1] & os.O_CREAT and not arguments[0].name.startswith("draft"):
            unnamed.add(arguments[0].name)
        elif step == "write":
            unflushed.add(os.fstat(arguments[0]).st_ino)
        elif step == "fsync":
            status = os.fstat(arguments[0])
            unflushed.discard(status.st_ino)
            if stat.S_ISDIR(status.st_mode):
                unnamed.clear()
        elif step == "replace":
            assert not unflushed
            assert not (unnamed and arguments[1].name == "manifest.json")
            unnamed.add(arguments[1].name)
        elif step == "unlink":
            assert "manifest.json" not in unnamed

    intercept(monkeypatch, Intercepted(watch))
    CHANGES[name][0](store)
    assert "fsync" in seen and not unflushed and not unnamed


def test_a_single_add_is_one_write_and_one_fsync(original, tmp_path, monkeypatch):
    store = open_store(shutil.copytree(original, tmp_path / "index"))
    store.tidy()
    put(store, {"first": 1})
    steps = []
    intercept(monkeypatch, Intercepted(lambda step, _: steps.append(step)))
    put(store, {"second": 2})
    store.tidy()
    assert steps == ["open", "write", "fsync"]


def test_a_reader_forgets_a_record_that_was_taken_back(original, tmp_path, monkeypatch):
    store = open_store(shutil.copytree(original, tmp_path / "index"))
    put(store, {"first": 1})
    reader = open_store(store.path)

    def fail_after_a_look(step, arguments):
        if step == "fsync" and stat.S_ISREG(os.fstat(arguments[0]).st_mode):
            assert "lost" in content_of(reader.snapshot())
            raise OSError(errno.ENOSPC, "full")

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        intercept(patch, Intercepted(fail_after_a_look))
        put(store, {"lost": 1})
    put(store, {"kept": 1})
    put(reader, {"last": 2})
    assert content_of(reader.snapshot()) == BEFORE | {"first": 1, "kept": 1, "last": 2}


@pytest.mark.parametrize("step", range(8))
def test_a_failed_flush_of_a_large_file_keeps_the_old_one(tmp_path, monkeypatch, step):
    def fail(name, _):
        if name == "fsync" and next(flushes) == step:
            raise OSError(errno.EIO, "bad disk")

    flushes = itertools.count()
    replace_file(tmp_path / "file", [b"old"])
    monkeypatch.setattr(disk, "FLUSH_BYTES", 4)
    intercept(monkeypatch, Intercepted(fail))
    with pytest.raises(OSError, match="bad disk"):
        replace_file(tmp_path / "file", [b"1234"] * 7)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_folder_that_cannot_be_synced_is_still_usable(tmp_path, monkeypatch):
    def refuse(step, arguments):
        if step == "fsync" and stat.S_ISDIR(os.fstat(arguments[0]).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    intercept(monkeypatch, Intercepted(refuse))
    assert_recovers(open_store(tmp_path), {})


def change_number(number):
    """Commit `number` of an endless series. Each rewrites "count", so the content names its commit."""
    size = 70 if number % 5 == 0 else 2
    return {f"key/{(number * 37 + i) % 400}": number for i in range(size)} | {"count": number}


def work_until_killed(path: Path, first: int, pipe: int):
    store_module.LOG_ROWS = 6
    store = open_store(path)
    os.write(pipe, b"s")
    for number in itertools.count(first):
        put(store, change_number(number))
        os.write(pipe, b"c")
        if number % 7 == 0:
            store.compact() if number % 2 else store.tidy()


@needs_fork
def test_a_hundred_random_kills(tmp_path):
    expected, done, chance = change_number(0), 0, random.Random(5)
    put(open_store(tmp_path), expected)
    for _ in range(100):
        reading, writing = os.pipe()
        pid = forked(work_until_killed, tmp_path, done + 1, writing)
        os.close(writing)
        select.select([reading], [], [], 30)
        time.sleep(chance.uniform(0, 0.04))
        os.kill(pid, signal.SIGKILL)
        assert exit_code(pid) == -signal.SIGKILL
        with open(reading, "rb") as pipe:
            acknowledged = done + pipe.read().count(b"c")
        store = open_store(tmp_path, create=False)
        content = content_of(store.snapshot())
        assert content["count"] in (acknowledged, acknowledged + 1)
        for number in range(done + 1, content["count"] + 1):
            expected |= change_number(number)
        done = content["count"]
        assert content == expected
        assert store.check() == []
    assert done > 0
    assert_recovers(store, expected)

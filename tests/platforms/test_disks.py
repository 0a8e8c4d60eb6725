"""Cloud folders, shares, USB disks, and the ways of Windows and macOS with files."""

import errno
import mmap
import os
import stat
import sys
import threading
import types
from pathlib import Path

import pytest

from huesift import filesystem
from huesift.errors import ImageError
from huesift.opening import refs
from huesift.review import apply_plan, attributes, disk, plan_moves, undo_moves
from huesift.sources import fetching, folders
from huesift.sources.content import read_ref
from tests.support.indexed import Indexed, counts, jpeg, jpegs, pack, write
from tests.support.listed import contents, group, put
from tests.support.platforms import WINDOWS, WINE, change_statuses, needs_windows


@pytest.fixture
def index(tmp_path):
    return Indexed(tmp_path / "index")


@pytest.fixture
def pair(tmp_path):
    return put(tmp_path / "photos/a.jpg"), put(tmp_path / "photos/b.jpg")


@pytest.fixture
def far(tmp_path, monkeypatch):
    """A folder on another disk."""

    def on_one_disk(real):
        def call(source, target):
            if len({f"{os.sep}far{os.sep}" in str(path) for path in (source, target)}) == 2:
                raise OSError(errno.EXDEV, "another disk")
            real(source, target)

        return call

    for name in ("rename", "link"):
        monkeypatch.setattr(os, name, on_one_disk(getattr(os, name)))
    return tmp_path / "far"


def failing(code):
    def fail(*args, **options):
        raise OSError(code, os.strerror(code))

    return fail


def cleared(pair, folder):
    (step,) = apply_plan(plan_moves([group(*pair)], folder, workers=1))
    return step


def evict(monkeypatch, flag, *names):
    for module in (filesystem, folders):
        monkeypatch.setattr(module, "HAS_PLACEHOLDERS", True)
    change_statuses(monkeypatch, lambda path, _: flag if path.endswith(names) else {})


FLAGS = [{"st_flags": 0x40000000}, {"st_file_attributes": 0x400020}, {"st_file_attributes": 0x1000}]


@pytest.mark.parametrize("flag", FLAGS, ids=["dataless", "recalled on access", "offline"])
def test_online_only_files_are_counted_and_never_opened(index, tmp_path, monkeypatch, flag):
    root = write(tmp_path / "p", jpegs(3))
    pack(root / "a.zip", jpegs(1, 5))
    index.add(root)
    write(root, {"new.jpg": jpeg(9), "film.mov": b"film"})
    (root / "1.jpg").rename(root / ".1.jpg.icloud")
    evict(monkeypatch, flag, "0.jpg", "new.jpg", "film.mov", "a.zip")
    for module in (fetching, sys.modules["huesift.ingest.planning"]):
        monkeypatch.setattr(module, "read_file", failing(errno.EIO))
    summary = index.add([root / "new.jpg", root])
    assert (counts(summary), summary.online_only, len(summary.ids)) == ({"unchanged": 1}, 5, 1)
    snapshot = index.store.snapshot()
    assert len(snapshot) == 4
    for ref in refs(snapshot, snapshot.find_keys([str(root / "0.jpg"), f"{root / 'a.zip'}::5.jpg"])):
        with pytest.raises(ImageError, match="online-only"):
            read_ref(ref)


@pytest.mark.parametrize("name", ["a.jpg", "b.jpg"])
def test_apply_downloads_nothing(pair, tmp_path, monkeypatch, name):
    evict(monkeypatch, FLAGS[0], name)
    step = cleared(pair, tmp_path / "aside")
    assert step.action == "stay" and "online-only" in step.reason


def test_files_without_inode_numbers_are_not_one_file(index, tmp_path, monkeypatch):
    root = write(tmp_path / "p", {"a.jpg": jpeg(1), "sub/b.jpg": jpeg(1)})
    change_statuses(monkeypatch, lambda *_: {"st_ino": 0})
    assert len(index.add([root / "a.jpg", root]).ids) == 2
    assert cleared([root / "a.jpg", root / "sub/b.jpg"], tmp_path / "aside").action == "moved"


@pytest.mark.skipif(WINDOWS, reason="there the change time is not in the status")
def test_an_exfat_disk_is_not_read_again_after_a_mount(index, tmp_path, monkeypatch):
    root, mount = write(tmp_path / "p", jpegs(2)), 0

    def as_exfat(path, status):
        return {"st_ino": status.st_ino + mount, "st_ctime_ns": status.st_ctime_ns // 10**7 * 10**7}

    change_statuses(monkeypatch, as_exfat)
    index.add(root)
    mount = 1000
    monkeypatch.setattr(fetching, "read_file", failing(errno.EIO))
    assert counts(index.add(root)) == {"unchanged": 2}


def test_a_listed_file_has_the_status_of_a_named_one(index, tmp_path, monkeypatch):
    root = write(tmp_path / "p", jpegs(1))
    os.link(root / "0.jpg", root / "hard.jpg")
    assert counts(index.add(root)) == {"added": 1}
    monkeypatch.setattr(fetching, "read_file", failing(errno.EIO))
    assert counts(index.add(root / "0.jpg")) == {"unchanged": 1}


@pytest.mark.parametrize("code", [errno.EOPNOTSUPP, errno.EPERM, errno.ENOSYS])
def test_a_disk_that_refuses_chmod_takes_moves(pair, far, monkeypatch, code):
    os.utime(pair[1], (10**9, 10**9))
    monkeypatch.setattr(os, "chmod", failing(code))
    assert cleared(pair, far).action == "moved"
    assert [step.action for step in undo_moves(far)] == ["restored"] and pair[1].stat().st_mtime == 10**9


@pytest.mark.parametrize("where", ["near", "far"])
def test_a_read_only_file_moves_and_comes_back(pair, tmp_path, far, where):
    pair[1].chmod(stat.S_IREAD)
    assert cleared(pair, tmp_path / where).action == "moved" and not pair[1].exists()
    assert [step.action for step in undo_moves(tmp_path / where)] == ["restored"]
    assert not pair[1].stat().st_mode & stat.S_IWRITE and not contents(tmp_path / where)


def test_a_file_stays_if_the_other_disk_drops_its_tags(pair, far, monkeypatch):
    tags = {"com.apple.metadata:_kMDItemUserTags": b"red"}
    monkeypatch.setattr(attributes, "notes_on", lambda path: {} if path.endswith(".partial") else tags)
    step = cleared(pair, far)
    assert (step.action, step.reason) == ("failed", "The other disk cannot keep Finder tags")
    assert pair[1].exists() and not contents(far)


def test_macos_is_asked_to_copy_extended_attributes(monkeypatch):
    calls = []
    monkeypatch.setattr(attributes, "sys", types.SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(
        attributes, "_libc", lambda: types.SimpleNamespace(copyfile=lambda *a: calls.append(a))
    )
    attributes.copy_attributes("a", "b")
    assert calls == [(b"a", b"b", None, 4)]


@pytest.mark.skipif(WINDOWS, reason="these streams are stand-ins")
def test_streams_are_copied_and_only_bookkeeping_may_be_lost(pair, monkeypatch):
    monkeypatch.setattr(attributes, "sys", types.SimpleNamespace(platform="win32"))
    monkeypatch.setattr(attributes, "streams", lambda _: ["Zone.Identifier", "note"], raising=False)
    with pytest.raises(OSError, match="cannot keep its stream note"):
        attributes.copy_attributes(*map(str, pair))
    Path(f"{pair[0]}:note").write_text("wedding")
    attributes.copy_attributes(*map(str, pair))
    assert Path(f"{pair[1]}:note").read_text() == "wedding"


@pytest.mark.skipif(not WINDOWS or WINE, reason="needs NTFS streams")
def test_ntfs_streams_cross_disks(pair, far):
    Path(f"{pair[1]}:note").write_text("wedding")
    assert Path(f"{cleared(pair, far).to}:note").read_text() == "wedding"


@pytest.mark.parametrize("refused", [False, True])
def test_macos_flushes_the_drive_where_it_can(monkeypatch, refused):
    calls = []
    flush = failing(errno.ENOTSUP) if refused else lambda *args: calls.append(args)
    with monkeypatch.context() as patch:
        patch.setattr(filesystem, "sys", types.SimpleNamespace(platform="darwin"))
        patch.setitem(sys.modules, "fcntl", types.SimpleNamespace(fcntl=flush, F_FULLFSYNC=51))
        patch.setattr(os, "fsync", calls.append)
        filesystem.sync_file(7)
    assert calls == [7 if refused else (7, 51)]


def test_a_folder_that_only_looks_empty_takes_a_new_index(tmp_path):
    folder = write(tmp_path / "index", dict.fromkeys([".DS_Store", "._.DS_Store", "Thumbs.db"], b""))
    assert Indexed(folder).add(jpegs(1)).added == 1


def test_a_file_is_replaced_while_a_reader_has_it_open(tmp_path):
    path = put(tmp_path / "manifest", b"old")
    threading.Timer(0.1, filesystem.open_shared(path).close).start()
    with filesystem.replacing(path) as file:
        file.write(b"new")
    assert path.read_bytes() == b"new"


def test_a_mapped_file_is_deleted(tmp_path):
    path = put(tmp_path / "写真", b"rows")
    with filesystem.open_shared(path) as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with mapped:
        filesystem.delete_file(path)
        assert mapped[:] == b"rows"
    assert not path.exists()


def test_compacting_leaves_no_removed_row_on_disk(index):
    for first in (0, 3):
        ids = index.add({f"secret{n}": jpeg(n) for n in range(first, first + 3)}).ids
        index.store.compact()
    index.store.commit(remove=ids[-1:])
    index.store.compact()
    assert [
        any(key in data for data in contents(index.store.path).values()) for key in (b"secret4", b"secret5")
    ] == [
        True,
        False,
    ]


@needs_windows
def test_mirrored_paths_may_pass_260_characters(tmp_path, monkeypatch):
    """Whether the limit holds is a setting of the system, so it is imposed here."""

    def limited(real):
        def call(*paths, **options):
            if any(len(str(path)) >= 260 and not str(path).startswith("\\\\?\\") for path in paths):
                raise FileNotFoundError(errno.ENOENT, "too long")
            return real(*paths, **options)

        return call

    for name in ("rename", "mkdir", "stat", "lstat"):
        monkeypatch.setattr(os, name, limited(getattr(os, name)))
    pair = [put(tmp_path / ("p" * (230 - len(str(tmp_path)))) / name) for name in ("a.jpg", "b.jpg")]
    groups, aside = [group(*pair)], tmp_path / "aside"
    step = cleared(pair, aside)
    assert step.action == "moved" and step.to.startswith(str(aside)) and len(step.to) > 260
    assert plan_moves(groups, aside).steps[0].reason == "by an earlier run"
    assert [(back.action, back.to) for back in undo_moves(aside)] == [("restored", step.to)]
    share = "\\\\nas\\photos\\aside"
    assert str(filesystem.long_path(Path(share))) == "\\\\?\\UNC\\nas\\photos\\aside"
    assert filesystem.plain_path("\\\\?\\UNC\\nas\\photos\\aside") == share


def test_an_edit_that_keeps_size_and_mtime_is_hashed_again(pair, monkeypatch):
    monkeypatch.setattr(disk, "_SETTLED_NS", -(10**9))
    path, status = str(pair[0]), pair[0].stat()
    before = disk.see(path)
    threading.Event().wait(0.05)
    pair[0].write_bytes(b"two picture")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert before.version and disk.see(path, before).hash != before.hash

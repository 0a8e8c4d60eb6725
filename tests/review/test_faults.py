"""Whatever the groups file says, and wherever apply or undo dies, no picture is lost."""

import errno
import itertools
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from huesift.copies.dismissals import dismissals_path
from huesift.copies.proof import Surplus
from huesift.review import apply_plan, plan_moves, undo_moves
from huesift.review.contents import Contents, Likeness
from huesift.review.journal import JOURNAL
from tests.support.listed import contents, copy, group, put, record, save
from tests.support.platforms import SYMLINKS

pytestmark = pytest.mark.usefixtures("instant_flushes")
#: Every call that changes the disk, or makes a change durable.
CALLS = [(os, name) for name in ("rename", "link", "unlink", "mkdir", "rmdir", "fsync", "utime")]
CALLS.append((shutil, "copyfileobj"))
KILLED = 9


@pytest.fixture(params=["one file system", "no hard links", "two file systems"])
def shelf(request, tmp_path, monkeypatch):
    """Where the folder of moved files goes."""
    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", failing(errno.EPERM))
    if request.param != "two file systems":
        yield tmp_path / "shelf"
    elif (
        os.name == "posix"
        and os.path.isdir("/dev/shm")
        and os.stat("/dev/shm").st_dev != tmp_path.stat().st_dev
    ):
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            yield Path(folder)
    else:
        pytest.skip("needs /dev/shm on another file system than the temporary folder")


def failing(code):
    def fail(*args, **options):
        raise OSError(code, os.strerror(code))

    return fail


def with_fault(job, nth, fault):
    """Run `job` in a child whose `nth` change of the disk is `fault`. False if it never got that far."""
    pid = os.fork()
    if pid:
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, KILLED)
        return status == KILLED
    calls = itertools.count(1)

    def wrap(real):
        return lambda *args, **options: (fault if next(calls) == nth else real)(*args, **options)

    status = 1
    try:
        for module, name in CALLS:
            setattr(module, name, wrap(getattr(module, name)))
        try:
            job()
        except OSError:
            assert next(calls) > nth
        status = KILLED if next(calls) > nth else 0
    finally:
        os._exit(status)


def collection(folder):
    keep = put(folder / "a.jpg", b"first" * 100)
    copies = put(folder / "b.jpg", b"first" * 100), put(folder / "old" / "c.jpg", b"first" * 100)
    for path in (keep, copies[1]):
        put(path.with_suffix(".MOV"), b"video")
    for path in copies:
        os.chmod(path, 0o640)
        os.utime(path, ns=(10**18, 10**18))
    return [group(keep, *copies)]


def state(folder):
    return {
        path: (data, path.stat().st_mode, path.stat().st_mtime_ns) for path, data in contents(folder).items()
    }


@pytest.mark.skipif(not hasattr(os, "fork"), reason="kills a forked child")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    "fault", [lambda *a, **k: os._exit(KILLED), failing(errno.ENOSPC)], ids=["kill", "error"]
)
@pytest.mark.parametrize(("broken", "then"), list(itertools.product(["apply", "undo"], repeat=2)))
def test_fault_at_every_step(tmp_path, shelf, fault, broken, then):
    for nth in itertools.count(1):
        photos, aside = tmp_path / str(nth), shelf / str(nth)
        groups = collection(photos)
        before = state(photos)
        aside.mkdir(parents=True)
        jobs = {
            "apply": lambda groups=groups, aside=aside: apply_plan(plan_moves(groups, aside, workers=1)),
            "undo": lambda aside=aside: undo_moves(aside),
        }
        if broken == "undo":
            jobs["apply"]()
        struck = with_fault(jobs[broken], nth, fault)

        for path, (data, _, _) in before.items():
            assert data in (contents(photos).get(path), contents(aside).get(Path(f"{aside}{path}")))
        assert (aside / JOURNAL).exists() or not contents(aside)
        if then == "apply":
            assert {step.action for step in jobs["apply"]()} == {"moved"}
            assert {path.name for path in contents(photos) if path.suffix != ".partial"} == {"a.jpg", "a.MOV"}
        assert all(step.action == "restored" for step in jobs["undo"]())
        assert state(photos) == before and not contents(aside)
        if not struck:
            break
    assert nth > 5


def test_journal_cut_short(tmp_path):
    photos, aside = tmp_path / "photos", tmp_path / "aside"
    groups = collection(photos)
    before = state(photos)
    put(aside / JOURNAL, b'{"path": "/somewh')
    apply_plan(plan_moves(groups, aside))
    assert len(undo_moves(aside)) == 3 and state(photos) == before


@pytest.mark.parametrize("shelf", ["two file systems"], indirect=True)
@pytest.mark.parametrize("mishap", ["bad copy", "edited meanwhile"])
def test_source_stays_unless_the_copy_is_right(tmp_path, shelf, monkeypatch, mishap):
    keep, other = put(tmp_path / "photos" / "a.jpg"), put(tmp_path / "photos" / "b.jpg")

    def copying(old, new, size):
        new.write(b"garbage" if mishap == "bad copy" else old.read())
        if mishap == "edited meanwhile":
            other.write_bytes(b"a new edit")

    monkeypatch.setattr(shutil, "copyfileobj", copying)
    (step,) = apply_plan(plan_moves([group(keep, other)], shelf))
    assert step.action == "failed" and other.exists() and not contents(shelf)


NAMES = st.sampled_from([f"{folder}/{name}.jpg" for folder in ("x", "y") for name in "abc"])
SPELLINGS = st.builds(
    lambda name, alias: name.replace("x/", "alias/") if alias and SYMLINKS else name, NAMES, st.booleans()
)
COPIES = st.fixed_dictionaries(
    {
        "path": SPELLINGS,
        "kind": st.sampled_from(["identical", "same", "edited"]),
        "same_as": st.none() | SPELLINGS,
        "decision": st.sampled_from([None, None, "move", "move", "keep"]),
        "reference": st.sampled_from([False] * 5 + [True]),
    }
)
LINES = st.lists(st.tuples(SPELLINGS, st.lists(COPIES, min_size=1, max_size=4)), min_size=1, max_size=3)
CHANGES = st.lists(
    st.tuples(st.sampled_from(["delete", "rewrite", "symlink", "hard link"]), NAMES, NAMES), max_size=2
)


def change(photos, how, name, other):
    path, other = photos / name, photos / other
    if how == "rewrite":
        path.unlink(missing_ok=True)
        path.write_bytes(b"new " + name.encode())
    elif path != other:
        path.unlink(missing_ok=True)
        if how == "symlink" and SYMLINKS:
            path.symlink_to(other)
        elif how == "hard link" and other.is_file():
            os.link(other.resolve(), path)


@settings(
    max_examples=250, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
@given(
    pictures=st.lists(st.sampled_from([b"cat", b"cat", b"dog"]), min_size=6, max_size=6),
    lines=LINES,
    changes=CHANGES,
)
def test_no_groups_file_loses_a_picture(monkeypatch, pictures, lines, changes):
    # The contents here are words, so two different ones are different pictures.
    monkeypatch.setattr(Contents, "proofs", lambda self, pairs: [(Surplus(("a word",)),) * 2] * len(pairs))
    monkeypatch.setattr(
        Contents,
        "likenesses",
        lambda self, pairs: [Likeness("different", False, (False, False))] * len(pairs),
    )
    assert not dismissals_path().exists()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        photos, aside = root / "photos", root / "aside"
        for (parent, name), data in zip(itertools.product("xy", "abc"), pictures, strict=True):
            put(photos / parent / f"{name}.jpg", data)
        if SYMLINKS:
            (photos / "alias").symlink_to("x", target_is_directory=True)
        records, pinned = [], []
        for keep, entries in lines:
            copies = [
                copy(
                    photos / e["path"],
                    e["kind"],
                    reference=e["reference"],
                    same_as=f"{photos}/{e['same_as']}",
                )
                for e in entries
            ]
            decisions = [entry["decision"] for entry in entries]
            records.append(record(photos / keep, *copies, decisions=decisions, swept=[str(photos)]))
            pinned += [keep, *(entry["path"] for entry in entries if entry["decision"] == "keep")]
            pinned += [path for path, file in records[-1]["files"].items() if file["reference"]]
        for step in changes:
            change(photos, *step)
        before = contents(photos)
        pinned += [path for path in photos.rglob("*.jpg") if path.is_symlink()]
        readable = [photos / path for path in pinned if os.path.isfile(photos / path)]

        aside.mkdir()
        apply_plan(plan_moves(save(root / "groups.jsonl", *records), aside, workers=1))
        assert set(contents(photos).values()) == set(before.values())
        assert Counter([*contents(photos).values(), *contents(aside).values()]) == Counter(before.values())
        assert all(path.is_file() for path in readable)
        undo_moves(aside)
        assert contents(photos) == before and not os.listdir(aside)

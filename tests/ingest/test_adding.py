"""Adding folders and pairs to an index, and doing so again."""

import dataclasses
import errno
import io
import json
import os
import shutil
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from huesift.cli import main
from huesift.describe.classes import DEFAULT_CLASSES, STATIC_CLASSES
from huesift.describe.rows import Describer
from huesift.errors import DecoderError, ImageError, InputError, StoreError
from huesift.ingest import cache, chunks, reading, writing
from huesift.ingest.editing import merge, remove
from huesift.ingest.pictures import fold_pictures
from huesift.opening import refs
from huesift.sources import fetching
from huesift.sources.content import read_ref
from huesift.sources.entries import FILE, Entry
from huesift.sources.rules import Rules
from huesift.workers.pool import Workers
from tests.support.indexed import Indexed, counts, jpeg, jpegs, pack, pixels, python, write
from tests.support.platforms import WINDOWS, needs_symlinks


@pytest.fixture
def index(tmp_path):
    return Indexed(tmp_path / "index")


@pytest.fixture
def photos(tmp_path):
    return write(tmp_path / "photos", {"a.jpg": jpeg(1), "b.jpg": jpeg(2), "sub/c.jpg": jpeg(3)})


def refuse(*args, **options):
    raise AssertionError("this work was not needed")


def fail_for(monkeypatch, name, path, code=errno.EACCES):
    """Tests may run as root, whom permissions do not stop."""
    real = getattr(os, name)

    def call(target, *args, **options):
        if target == str(path):
            raise OSError(code, os.strerror(code))
        return real(target, *args, **options)

    monkeypatch.setattr(os, name, call)


def test_a_second_run_opens_nothing_and_commits_nothing(index, photos, monkeypatch):
    write(photos, {"notes.txt": b"text", "bad.jpg": b"nonsense", "tiny.jpg": jpeg(4, (8, 40))})
    pack(photos / "more.tar.gz", jpegs(2, 10))
    pack(photos / "no pictures.zip", {"a.txt": b"text"})
    first = index.add(photos, min_size=16)
    version = index.store.snapshot().version
    monkeypatch.setattr(fetching, "read_file", refuse)
    monkeypatch.setattr("huesift.ingest.planning.read_file", refuse)
    monkeypatch.setattr("huesift.sources.containers.Container.open", refuse)
    second = index.add(photos, min_size=16)
    assert counts(second) == {"unchanged": 5, "other_files": 1, "too_small": 1, "skipped": 1}
    assert (second.skipped, second.ids.tolist()) == (first.skipped, first.ids.tolist())
    assert len(second.ids) == 6 and index.store.snapshot().version == version


def test_an_unchanged_run_needs_no_numba_and_no_process(index, photos):
    index.add(photos)
    write(photos, {"new.txt": b"text"})
    code = (
        "import os, sys; from huesift.cli import main; vars(os).pop('fork', 0)\n"
        "try: main(sys.argv[1:])\n"
        "finally: print(sorted({'numba', 'PIL', 'fsspec', 'distributed'} & set(sys.modules)))"
    )
    result = python(code, "index", photos, "--index", index.store.path)
    assert (result.returncode, result.stdout) == (0, "[]\n"), result.stderr


def test_an_edit_that_keeps_size_and_mtime_is_seen(index, tmp_path):
    path = write(tmp_path / "p", {"a.jpg": jpeg(1).ljust(4000)}) / "a.jpg"
    index.add(path.parent)
    before, status = index.contents(), path.stat()
    time.sleep(0.05)  # past the tick of the file system's clock
    path.write_bytes(jpeg(2).ljust(4000))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert counts(index.add(path.parent)) == {"added": 1}
    assert len(index.keys()) == 1 and index.contents() != before


def test_moves_copies_and_touches_cost_no_decode(index, photos, monkeypatch):
    index.add(photos, labels={photos / "sub/c.jpg": "cat"})
    before = index.contents()
    monkeypatch.setattr(reading, "decode", refuse)
    (photos / "sub/c.jpg").rename(photos / "moved.jpg")  # leaves an empty folder
    shutil.copy(photos / "a.jpg", photos / "copy.jpg")
    os.utime(photos / "b.jpg", (1, 1))
    assert counts(index.add(photos)) == {"moved": 2, "unchanged": 2, "removed": 1}
    assert index.names(photos) == ["a.jpg", "b.jpg", "copy.jpg", "moved.jpg"]
    assert set(index.contents()) == set(before)
    assert index.labels()[str(photos / "moved.jpg")] == "cat"
    elsewhere = Indexed(shutil.copytree(index.store.path, photos.parent / "copy"))
    assert counts(elsewhere.add(photos.rename(photos.parent / "renamed"))) == {"moved": 4}


def test_only_what_vanished_under_a_named_folder_is_dropped(index, photos, tmp_path):
    beside = write(tmp_path / "photos2", jpegs(2, 10))
    index.add([photos, beside, (str(photos / "key.jpg"), jpeg(7))])
    (photos / "a.jpg").unlink()
    (beside / "10.jpg").unlink()
    shutil.rmtree(photos / "sub")
    assert counts(index.add(photos / "b.jpg")) == {"unchanged": 1}
    assert counts(index.add(photos)) == {"unchanged": 1, "removed": 2}
    assert index.names(tmp_path) == ["photos/b.jpg", "photos/key.jpg", "photos2/10.jpg", "photos2/11.jpg"]


def test_many_named_folders_drop_only_their_own(index, tmp_path):
    root = write(tmp_path / "p", {f"{n}/{name}.jpg": jpeg(n) for n in range(20) for name in "ab"})
    index.add(root)
    for n in range(20):
        (root / f"{n}/a.jpg").unlink()
    assert index.add([root / str(n) for n in range(1, 20)]).removed == 19
    assert "0/a.jpg" in index.names(root)


@pytest.mark.parametrize("where", [".", "sub"])
def test_an_empty_mount_point_drops_nothing(index, photos, where):
    index.add(photos)
    shutil.rmtree(photos / where)
    (photos / where).mkdir()
    summary = index.add(photos)
    assert len(index.keys()) == 3 and len(summary.ids) == summary.unchanged
    assert [(s.key, "unmounted" in s.reason) for s in summary.skipped] == [(str(photos / where), True)]


def test_a_missing_source_drops_nothing(index, photos):
    index.add(photos)
    shutil.rmtree(photos / "sub")
    with pytest.raises(InputError, match=r"cannot read .*sub: "):
        index.add(photos / "sub")
    assert counts(index.add([photos / "sub", photos])) == {"unchanged": 2, "skipped": 1}
    assert len(index.keys()) == 3
    with pytest.raises(InputError):
        index.add("")


@pytest.mark.parametrize(("call", "name"), [("scandir", "sub"), ("open", "a.jpg"), ("open", "sub/c.jpg")])
def test_a_failure_that_can_pass_drops_nothing_and_is_retried(index, photos, monkeypatch, call, name):
    index.add(photos)
    write(photos, {"a.jpg": jpeg(8), "sub/c.jpg": jpeg(9)})
    with monkeypatch.context() as patch:
        fail_for(patch, call, photos / name)
        summary = index.add(photos)
    assert [(s.key, s.reason) for s in summary.skipped] == [(str(photos / name), "Permission denied")]
    assert len(index.keys()) == 3 and len(summary.ids) == 2
    assert counts(index.add(photos)) == {"added": 1, "unchanged": 2}


def test_unreadable_files_are_stored_and_some_retried(index, photos, monkeypatch):
    write(photos, {"empty.jpg": b"", "cut.jpg": jpeg(5)[:300]})
    assert counts(index.add(photos)) == {"added": 3, "skipped": 2}
    assert [os.path.basename(key) for key in index.keys(broken=True)] == ["cut.jpg", "empty.jpg"]

    def no_decoder(*args, **options):
        raise ImageError("needs an extra")

    write(photos, {"later.jpg": jpeg(6)})
    pack(photos / "later.tar", jpegs(1, 20))
    with monkeypatch.context() as patch:
        patch.setattr(reading, "decode", no_decoder)
        assert counts(index.add(photos)) == {"unchanged": 3, "skipped": 4}
    assert counts(index.add(photos)) == {"unchanged": 3, "skipped": 4}
    monkeypatch.setattr(cache, "edition", lambda: "upgraded")
    assert counts(index.add(photos)) == {"added": 2, "unchanged": 3, "skipped": 2}


@pytest.mark.parametrize("error", [DecoderError("a module is missing"), TypeError("a bug")])
def test_a_failure_of_ours_is_reported_but_not_stored(index, photos, monkeypatch, error):
    pack(photos / "more.tar.gz", {"b.jpg": jpeg(2), "d.jpg": jpeg(4)})
    real = reading.decode

    def failing(data, **options):
        if data == jpeg(2):
            raise error
        return real(data, **options)

    with monkeypatch.context() as patch:
        patch.setattr(reading, "decode", failing)
        summary = index.add(photos)
    assert counts(summary) == {"added": 3, "skipped": 2} and str(error) in summary.skipped[0].reason
    assert index.keys(broken=True) == []
    assert counts(index.add(photos)) == {"added": 2, "unchanged": 3}


def test_other_files_are_looked_at_again_after_an_upgrade(index, tmp_path, monkeypatch):
    root = write(tmp_path / "p", {"blob": jpeg(1)})
    with monkeypatch.context() as patch:
        patch.setattr("huesift.ingest.planning.is_image", lambda name, head: False)
        index.add(root)
    assert counts(index.add(root)) == {"other_files": 1}
    monkeypatch.setattr(cache, "edition", lambda: "upgraded")
    assert counts(index.add(root)) == {"added": 1}


def test_data_images_of_an_earlier_release_are_described_again_once(index, photos, monkeypatch):
    Image.fromarray(pixels(1)[..., 0] // 64).save(photos / "mask.png")
    Image.fromarray(pixels(2)[..., 0].astype(np.uint16)).save(photos / "depth.png")
    real = reading.decode

    def as_released(data, **options):
        picture = real(data, **options)
        return dataclasses.replace(picture, pixels=picture.pixels * 0) if picture.is_data else picture

    with monkeypatch.context() as patch:
        patch.setattr(reading, "decode", as_released)
        index.add(photos, labels={photos / "mask.png": "road"})
    cache.forget_first_current_id(index.store.path)
    assert counts(index.add(photos)) == {"added": 2, "unchanged": 3}
    assert counts(index.add(photos)) == {"unchanged": 5} and "road" in index.labels().values()
    fresh = Indexed(photos.parent / "fresh")
    fresh.add(photos)
    assert index.contents() == fresh.contents()


@pytest.mark.skipif(WINDOWS, reason="there a truncated file is written out in full")
def test_huge_files_are_judged_by_their_head_and_match_nothing(index, tmp_path):
    root = write(tmp_path / "p", {"a.jpg": jpeg(1), "b": jpeg(1), "film.mov": b"not a picture"})
    for path in root.iterdir():
        os.truncate(path, 50 << 30)
    summary = index.add(root)
    assert counts(summary) == {"other_files": 1, "skipped": 2} and "limit" in summary.skipped[0].reason
    assert (index.row(root / "a.jpg")["digest"] != index.row(root / "b")["digest"]).any()


def test_a_file_that_stops_being_a_picture_loses_its_row(index, tmp_path):
    path = write(tmp_path / "p", {"blob": jpeg(1)}) / "blob"
    index.add(path)
    path.write_bytes(b"text")
    assert counts(index.add(path)) == {"other_files": 1, "removed": 1}


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("sub", "ab"),
        ("sub/", "ab"),
        ("sub/*", "ab"),
        ("*/sub/*", "ab"),
        ("photos/sub", "ab"),
        ("{root}/sub", "ab"),
        ("[ac].jpg", "b"),
        ("*.jpg", ""),
        ("*hoto*", "abc"),
        ("su", "abc"),
    ],
)
def test_exclude_passes_over_and_drops_nothing(index, photos, monkeypatch, pattern, left):
    monkeypatch.chdir(photos.parent)
    exclude = [pattern.format(root=photos)]
    index.add("photos", exclude=exclude)
    assert "".join(name[-5] for name in index.names(photos)) == left
    index.add(photos)
    assert len(index.add(photos, exclude=exclude).ids) == len(left)
    assert len(index.keys()) == 3


def test_min_size_passes_over_and_drops_nothing(index, photos):
    write(photos, {"big.jpg": jpeg(4, (64, 40))})
    assert counts(index.add(photos, min_size=40)) == {"added": 1, "too_small": 3}
    assert counts(index.add(photos)) == {"added": 3, "unchanged": 1}
    write(photos, {"a.jpg": jpeg(9)})
    assert len(index.add(photos, min_size=40).ids) == 1 and len(index.keys()) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows these names")
def test_any_name_and_any_extension(index, tmp_path):
    names = [
        "A.JPG",
        "no extension",
        "wrong.png",
        "x.txt",
        "new\nline.jpg",
        "é.jpg",
        "\udcff.jpg",
        "a::b.jpg",
    ]
    root = write(tmp_path / "p", {name: jpeg(n) for n, name in enumerate(names)})
    os.utime(root / "A.JPG", (2**33 + 2**32, 2**33 + 2**32))  # past what 64 bits of nanoseconds hold
    os.mkfifo(root / "pipe.jpg")
    (root / "device.jpg").symlink_to("/dev/zero")
    assert counts(index.add(root)) == {"added": len(names)}
    assert index.names(root) == sorted(names)
    snapshot = index.store.snapshot()
    assert {read_ref(ref) for ref in refs(snapshot, snapshot.slots())} == {jpeg(n) for n in range(len(names))}
    assert counts(index.add([root / "pipe.jpg", root])) == {"unchanged": len(names), "skipped": 1}


def test_junk_and_our_own_folders_are_skipped(photos):
    junk = ["._a.jpg", "@eaDir/a.jpg", "sub/.thumbnails/a.jpg", ".Trash-1000/files/a.jpg", "aside/x/a.jpg"]
    write(photos, dict.fromkeys([*junk, ".hidden/kept.jpg"], jpeg(9)) | {"aside/.huesift-journal": b""})
    index = Indexed(photos / "index")
    assert counts(index.add(photos)) == {"added": 4}
    assert counts(index.add(photos / "aside")) == {"skipped": 1}
    index.add(photos / "@eaDir")
    assert counts(index.add(photos)) == {"unchanged": 4}


@pytest.mark.parametrize("order", [1, -1])
@needs_symlinks
def test_a_file_reached_many_ways_is_one_file(index, photos, tmp_path, order):
    outside = write(tmp_path / "outside", {"d.jpg": jpeg(4)})
    write(tmp_path, {"beside.jpg": jpeg(5)})
    links = {"0.jpg": "a.jpg", "0": "sub", "sub/loop": "..", "up": "..", "x": outside, "y": outside}
    for name, target in (links | {"z.jpg": outside / "d.jpg", "../outside/back": photos}).items():
        (photos / name).symlink_to(target)
    os.link(photos / "b.jpg", photos / "sub/hard.jpg")
    (tmp_path / "alias").symlink_to(photos)
    sources = [
        photos / "0.jpg",
        photos / "a.jpg",
        photos / "sub",
        tmp_path / "alias",
        photos,
        photos / "b.jpg",
    ]
    assert counts(index.add(sources[::order])) == {"added": 4}
    assert index.names(photos) == ["a.jpg", "b.jpg", "sub/c.jpg", "x/d.jpg"]
    assert counts(index.add(sources[::-order])) == {"unchanged": 4}


@needs_symlinks
def test_a_file_reached_in_separate_runs_is_one_file(index, photos, tmp_path):
    links = tmp_path / "links"
    links.mkdir()
    (links / "soft.jpg").symlink_to(photos / "a.jpg")
    index.add(links)
    index.add(photos)
    assert index.names(photos) == ["a.jpg", "b.jpg", "sub/c.jpg"]
    os.link(photos / "b.jpg", links / "hard.jpg")
    assert len(index.add(links).ids) == 2
    assert index.names(tmp_path) == ["links/hard.jpg", "photos/a.jpg", "photos/sub/c.jpg"]


@needs_symlinks
def test_a_link_to_an_absent_disk_drops_nothing(index, photos, tmp_path):
    (photos / "disk").symlink_to(write(tmp_path / "disk", jpegs(1, 10)))
    index.add(photos)
    shutil.rmtree(tmp_path / "disk")
    assert counts(index.add(photos)) == {"unchanged": 3, "skipped": 1}


def test_every_kind_of_image(index, photos, monkeypatch):
    monkeypatch.setattr(Workers, "_processes", refuse)
    data, array = jpeg(1), pixels(1)
    written = io.BytesIO()
    written.write(data)
    descriptor = Describer(DEFAULT_CLASSES).describe(reading.decode(array))
    encoded = {"path": photos / "a.jpg", "bytes": data, "view": memoryview(data), "file": written}
    decoded = {"array": array, "pillow": Image.fromarray(array), "descriptor": descriptor}
    assert counts(index.add((encoded | decoded).items())) == {"added": 7}
    assert len({index.row(key).tobytes() for key in encoded}) == 1
    assert index.row("array")["digest"].tolist() == index.row("pillow")["digest"].tolist()
    assert len({index.row(key)["embedding"].tobytes() for key in decoded}) == 1
    assert index.row("descriptor")["digest"].any()
    index.add(("turned", array.reshape(48, 32, 3)))
    assert (index.row("turned")["digest"] != index.row("array")["digest"]).any()
    snapshot = index.store.snapshot()
    with pytest.raises(ImageError, match="by key"):
        read_ref(refs(snapshot, snapshot.find_keys(["path"]))[0])


def test_a_reused_buffer_corrupts_nothing(index, tmp_path):
    def reusing():
        array, buffer = pixels(0), bytearray()
        for seed in range(20):
            array[:], buffer[:] = pixels(seed), jpeg(seed)
            (tmp_path / "upload").write_bytes(jpeg(seed + 20))
            yield from ((f"a{seed}", array), (f"b{seed}", buffer), (f"c{seed}", tmp_path / "upload"))

    index.add(reusing())
    other = Indexed(tmp_path / "other")
    other.add([(f"a{seed}", pixels(seed)) for seed in range(20)] + list(jpegs(40).items()))
    assert index.contents() == other.contents()


def test_the_last_pair_for_a_key_wins_unless_it_is_unreadable(index):
    summary = index.add([("k", jpeg(1)), ("k", pixels(2, (20, 10)))])
    assert len(summary.ids) == 1 and index.row("k")["width"] == 20
    bad = [("k", b"nonsense"), ("k", b""), ("k", "/no/such/file"), ("k", io.StringIO()), ("k", None)]
    assert counts(index.add(bad)) == {"skipped": 5} and index.row("k")["width"] == 20


@pytest.mark.parametrize(
    "items", [jpeg(1), [jpeg(1)], 7, [(7, jpeg(1))], [("", jpeg(1))], [pixels(1)]], ids=type
)
def test_wrong_items_are_refused(index, items):
    with pytest.raises(InputError, match="give a"):
        index.add(items)


def test_labels_change_without_a_decode_and_outlive_edits(index, photos, monkeypatch):
    a, b = str(photos / "a.jpg"), str(photos / "b.jpg")
    index.add([photos, ("k", jpeg(5))], labels={a: "cat", "k": "dog"})
    with monkeypatch.context() as patch:
        patch.setattr(reading, "decode", refuse)
        summary = index.add(photos, labels={a: "lynx", b: "cow"})
    assert (index.store.snapshot().find_ids(summary.ids) >= 0).sum() == 3
    write(photos, {"a.jpg": jpeg(9)})
    index.add(photos)
    assert {key: note for key, note in index.labels().items() if note} == {a: "lynx", b: "cow", "k": "dog"}


def test_commits_overlap_reading_and_survive_a_failing_source(index, monkeypatch):
    monkeypatch.setattr(writing, "COMMIT_ROWS", 70)
    monkeypatch.setattr(writing, "_TIDY_SHARDS", 2)
    monkeypatch.setattr(chunks, "_LOCAL_COSTS", (1000, 100))

    def failing():
        yield from jpegs(300).items()
        assert len(index.store.snapshot()) >= 70
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        index.add(failing())
    assert len(index.keys()) > 150


def test_two_runs_at_once_both_come_to_every_row(index, photos):
    index.add(photos)
    os.utime(photos / "a.jpg", (1, 1))

    def replace_all(stage, done, total):
        for path in photos.rglob("*.jpg"):
            os.utime(path, (2, 2))
        Indexed(index.store.path).add(photos)

    summary = index.add(photos, progress=replace_all)
    assert len(index.keys()) == 3 and (index.store.snapshot().find_ids(summary.ids) >= 0).sum() == 3


@pytest.mark.parametrize(("files", "size"), [(50_000, 2000), (3000, 60_000), (40, 4_000_000)])
def test_chunks_keep_32_cores_busy_to_the_end(files, size):
    entries = [Entry(str(n), FILE, size) for n in range(files)]
    cut = list(chunks.Dispatch(Workers(32), Rules())._cut(entries))
    assert [entry for chunk in cut for entry in chunk.entries] == entries
    loads = np.zeros(32)
    for chunk in cut:
        loads[loads.argmin()] += len(chunk.entries)
    assert loads.max() <= 1.08 * files / 32 + 1 and len(cut) <= 400


def test_progress_ends_at_its_total(index, photos):
    calls = []
    index.add(photos, progress=lambda *call: calls.append(call))
    assert calls[-1] == ("reading", 3, 3)


def widths(pictures):
    return [picture.width for _, picture in pictures]


def test_any_function_runs_over_the_same_sources(photos):
    write(photos, {"bad.jpg": b"nonsense", "notes.txt": b"text", "tiny.jpg": jpeg(1, (8, 8))})
    pack(photos / "more.zip", jpegs(2))
    skipped = []
    items = [photos, ("k", pixels(1, (20, 20)))]
    results = fold_pictures(widths, items, workers=Workers(2), min_size=10, skipped=skipped)
    assert sorted(width for result in results for width in result) == [20] + [48] * 5
    assert [one.key for one in skipped] == [str(photos / "bad.jpg")]


def damage(folder):
    shard = next(path for path in folder.glob("shard-*.h5") if b"b.jpg" in path.read_bytes())
    with open(shard, "r+b") as file:
        file.seek(file.read().index(b"b.jpg"))
        file.write(b"x")
    return shard.name


def test_merge(index, photos, tmp_path):
    other = Indexed(tmp_path / "other")
    index.add([("k", jpeg(7)), ("mine", jpeg(8))])
    other.add([write(photos, {"bad.jpg": b""}), ("k", jpeg(9, (20, 20)))], labels={"k": "cat"})
    assert merge(index.store, other.store) == 4
    assert len(index.keys()) == 5 and (index.row("k")["width"], index.labels()["k"]) == (20, "cat")
    assert counts(index.add(photos)) == {"unchanged": 3, "skipped": 1}
    with pytest.raises(InputError, match="other classes"):
        merge(index.store, Indexed(tmp_path / "static", classes=STATIC_CLASSES).store)
    shard = damage(other.store.path)
    with pytest.raises(StoreError, match=shard):
        merge(index.store, other.store)


def test_an_absent_key_is_not_taken_for_a_folder(index, photos, monkeypatch):
    monkeypatch.chdir(photos)
    index.add([photos, ("k", jpeg(1)), (str(photos / "k"), jpeg(1))])
    assert remove(index.store, ["k", "sub", "."], relative=False) == (1, ["sub", "."])
    assert remove(index.store, [str(photos)], relative=False) == (3, [])


def test_commands(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*args, status=0):
        result = CliRunner().invoke(main, [*args, "--index", "index"])
        assert result.exit_code == status, result.output
        return result

    def info():
        return json.loads(run("info", "--format", "jsonl").stdout)

    run("info", status=1)
    run("index", "no such folder", status=1)
    pack(photos / "more.zip", jpegs(2, 10))
    (tmp_path / "labels.csv").write_text("path,label\nphotos/a.jpg,cat\n")
    assert "1 of 5" in run("index", "photos", "--labels", "labels.csv").stderr
    STATIC_CLASSES.save("static.json")
    assert "other classes" in run("index", "photos", "--classes", "static.json", status=1).stderr
    assert info()["images"] == 5
    assert "4 images removed" in run("remove", "photos/sub/", "photos/a.jpg", "photos/more.zip", "x").stderr
    run("remove", "photo", status=1)
    run("remove", "", status=1)
    run("compact")
    assert (info()["images"], info()["removed"]) == (1, 0)
    run("check")
    assert "4 images read" in run("index", "photos").stderr
    assert damage(tmp_path / "index") in run("check", status=1).stdout

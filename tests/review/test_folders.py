"""Deleting what `rank_folders` offers loses nothing."""

import builtins
import csv
import io
import json
import os
import random
import sys
import zipfile

import pytest
from click.testing import CliRunner

import huesift
from huesift.cli import main
from huesift.demo import draw_scene
from huesift.review import disk, rank_folders
from tests.support.listed import contents, put
from tests.support.platforms import needs_symlinks


@pytest.fixture
def top(tmp_path):
    return tmp_path.resolve() / "top"


def fill(top, **folders):
    """One file for each letter, named by it and holding it."""
    for folder, letters in folders.items():
        for letter in letters:
            put(top / folder.replace("__", "/") / letter, letter.encode() * 10)


def ranked(top, *sources, **options):
    """Each listed folder, and the files that are only there."""
    folders = rank_folders([top / source for source in sources] or top, workers=1, **options)
    assert all(folder.can_delete == (not folder.only_here) for folder in folders)
    return {
        os.path.relpath(folder.folder, top).replace(os.sep, "/"): [
            os.path.basename(path) for path in folder.only_here
        ]
        for folder in folders
    }


def command(*args):
    return CliRunner().invoke(main, ["folders", *map(str, args), "--workers", "1"])


def test_a_folder_says_where_its_content_is_and_what_is_only_there(top):
    fill(top, photos__2019="abc", photos__2020="de", photos__2021="fghij", usb__one="abc", usb__two="dv")
    usb, one, two = rank_folders([top / "photos", top / "usb"], workers=1)
    assert (usb.folder, usb.files, usb.bytes, usb.redundant_bytes) == (str(top / "usb"), 5, 50, 40)
    assert usb.also_in == (huesift.Elsewhere(str(top / "photos"), 4, 40),)
    assert usb.only_here == two.only_here == (str(top / "usb/two/v"),)
    assert (one.can_delete, one.also_in[0].folder) == (True, str(top / "photos/2019"))


@pytest.mark.parametrize(
    ("folders", "sources", "answer"),
    [
        ({"a": "xy", "b": "xy"}, "ab", {"b": []}),
        ({"a": "xy", "b": "xy"}, "ba", {"a": []}),
        ({"a": "xy", "b": "xyz"}, "ab", {"a": []}),
        ({"a": "xy", "b": "xy", "c": "xy"}, "", {"b": [], "c": []}),
        ({"a": "xy", "b": "yz", "c": "zx"}, "", {"c": [], "b": ["z"]}),
        ({"all": "wxyz", "u": "wx", "v": "yz"}, "", {"u": [], "v": []}),
        ({"Backup": "xyv", "photos": "xy"}, "", {"Backup": ["v"]}),
        ({"a": "xy", "a__inner": "xy"}, "", {"a/inner": []}),
        ({"a__1": "x", "a__2": "y", "b__1": "x", "b__2": "y"}, "", {"b": []}),
        ({"a__1": "x", "a__2": "x"}, ["a", "a/2", "a"], {"a/2": []}),
        ({"a": "x"}, "aa", {}),
    ],
)
def test_which_of_several_is_offered(top, folders, sources, answer):
    fill(top, **folders)
    assert ranked(top, *sources) == answer


def test_keep_turns_the_answer_round(top):
    fill(top, a__1="xy", b="xyz")
    assert ranked(top, keep=top / "a") == ranked(top, "a/1", "b", keep=top / "a") == {"b": ["z"]}


@pytest.mark.parametrize("seed", range(30))
def test_all_that_is_offered_can_go_together(top, seed):
    rng = random.Random(seed)
    for number in range(20):
        folder = top.joinpath(*rng.choices(["a", "b", "old", "Trash"], k=rng.randint(0, 3)))
        put(folder / str(number), rng.choice("uvwxyz").encode())

    def lasting():
        return {data for path, data in contents(top).items() if "Trash" not in path.parts}

    files, before = contents(top), lasting()
    folders = rank_folders(top, workers=1)
    gone = {
        path
        for one in folders
        for path in files
        if path.is_relative_to(one.folder) and str(path) not in one.only_here
    }
    for path in gone:
        path.unlink()
    assert gone and lasting() == before >= {files[path] for path in gone}


@pytest.mark.parametrize(
    "name", [".hidden", "clip.mov", ".Trash/a.jpg", "._x", "@eaDir/t.jpg", ".x.jpg.icloud"]
)
def test_every_file_counts(top, name):
    fill(top, photos="xy", usb="xy")
    put(top / "usb" / name, b"its own")
    assert ranked(top, keep=top / "photos") == {"usb": [os.path.basename(name)]}
    put(top / "photos" / "saved", b"its own")
    assert ranked(top, keep=top / "photos") == {"usb": []}


def test_what_is_not_read_is_only_there(top, monkeypatch):
    fill(top, photos="wxyz", usb="wxy", usb__shut="z")
    real_open, real_scandir = open, os.scandir

    def refusing(real, refused):
        def call(path, *args, **options):
            if path == str(refused):
                raise PermissionError(13, "Permission denied")
            return real(path, *args, **options)

        return call

    monkeypatch.setattr(builtins, "open", refusing(real_open, top / "usb/x"))
    monkeypatch.setattr(os, "scandir", refusing(real_scandir, top / "usb/shut"))
    assert ranked(top, keep=top / "photos", exclude="y") == {"usb": ["shut", "x", "y"]}


@pytest.mark.parametrize("place", ["Trash", ".stversions", "$RECYCLE.BIN", "moved"])
def test_content_in_a_bin_is_not_elsewhere(top, place):
    fill(top, **{"photos": "xy", f"usb__{place}": "xy"})
    put(top / "usb/moved/.huesift-journal")
    assert "photos" not in ranked(top, keep=top / "usb")


def test_members_of_an_archive_are_not_elsewhere(top):
    fill(top, a="x")
    with zipfile.ZipFile(put(top / "b/all.zip"), "w") as archive:
        archive.write(top / "a/x", "x")
    assert ranked(top) == {}


def test_an_empty_file_is_its_name(top):
    for name in ("a/.nomedia", "b/.nomedia", "a/one", "b/other"):
        put(top / name, b"")
    assert ranked(top) == {"b": ["other"]}


@needs_symlinks
def test_links_are_no_copies_and_keep_their_targets(top):
    fill(top, a="x", c="y", d="y", e="z", f="z", b="k")
    os.link(top / "a/x", top / "b/x")
    (top / "b/y").symlink_to(top / "d/y")
    (top / "b/z").symlink_to(top / "f")
    assert ranked(top) == {"c": [], "e": []}


@pytest.mark.skipif(sys.platform != "linux", reason="needs extended attributes and pipes")
def test_tags_count_and_pipes_are_not_opened(top):
    fill(top, a="xy", b="xy")
    os.mkfifo(top / "b/pipe")
    try:
        os.setxattr(top / "b/x", "user.xdg.tags", b"family")
    except OSError:
        pytest.skip("this disk keeps no attributes")
    assert ranked(top, keep=top / "a") == {"b": ["pipe", "x"]}
    assert ranked(top) == {"a": []}


def test_a_picture_stays_with_labels_of_its_own(top):
    for name, label in (("one", b"cat"), ("two", b"dog")):
        put(top / name / "images/1.jpg"), put(top / name / "labels/1.txt", label)
    assert ranked(top) == {}


def test_large_files_are_compared_whole_and_only_if_their_sizes_agree(top, monkeypatch):
    end = bytes(1 << 20)
    for name, middle in (("a/clip", b"1"), ("b/clip", b"2"), ("c/clip", b"2"), ("a/long", b"longer")):
        put(top / name, end + middle + end)
    real_open, opened = open, set()
    monkeypatch.setattr(
        builtins, "open", lambda path, *more, **options: opened.add(path) or real_open(path, *more, **options)
    )
    assert ranked(top) == {"c": []}
    assert str(top / "a/long") not in opened
    monkeypatch.setattr(disk, "equal_bytes", None)
    quick = rank_folders(top, thorough=False, workers=1)
    assert [(folder.can_delete, len(folder.unchecked)) for folder in quick] == [(False, 1)] * 2


def test_small_copies_are_redundant_to_their_originals_and_not_the_reverse(top):
    for seed in range(2):
        scene = draw_scene(seed).reduce(2)
        scene.save(put(top / f"backup/{seed}.jpg"), quality=92)
        scene.reduce(2).save(put(top / f"web/{seed}.jpg"), quality=85)
    (line,) = map(json.loads, command(top, "--format", "jsonl").stdout.splitlines())
    assert (line["folder"], line["files"], line["only_here"]) == (str(top / "web"), 2, [])
    assert command(top, "--keep", top / "web").stdout == ""
    scene.reduce(2).save(top / "web/1.jpg", quality=85, comment="Grandmother's house")
    (line,) = map(json.loads, command(top, "--format", "jsonl").stdout.splitlines())
    assert line["only_here"] == [str(top / "web/1.jpg")]


def test_the_command_needs_folders_but_no_pictures(top):
    fill(top, a="xyz", b="xv")
    result = command(top)
    assert "save 1 file first" in result.stdout and "0 folders can be deleted" in result.stderr
    rows = csv.DictReader(io.StringIO(command(top, "--format", "csv").stdout))
    assert [(row["role"], row["path"]) for row in rows] == [
        ("also in", str(top / "a")),
        ("only here", str(top / "b/v")),
    ]
    assert "is not a folder" in command(top / "a/x").stderr


def test_a_report_offers_no_folder_that_apply_relies_on(top, monkeypatch):
    draw_scene(0).reduce(4).save(kept := put(top / "old/a.jpg"))
    put(top / "photos/a.jpg", kept.read_bytes())
    pages = []
    monkeypatch.setattr("huesift.report.write_dedup_report", lambda *_, folders, **__: pages.append(folders))
    words = ["dedup", str(top), "--level", "identical", "--quick", "--report", str(top / "a.html")]
    result = CliRunner().invoke(main, [*words, "--workers", "1", "--format", "jsonl"])
    assert json.loads(result.stdout)["keep"] == str(kept)
    assert [(one["folder"], one["can_delete"]) for one in pages[0]] == [(str(top / "photos"), True)]

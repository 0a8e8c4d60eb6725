import csv
import json
import os
import stat

import pytest
from click.testing import CliRunner
from PIL import ImageOps

from bench.lookalikes import scene
from huesift.cli import main


def run(*args, status=0):
    result = CliRunner().invoke(main, [os.fspath(arg) for arg in args], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def records(*args):
    return [json.loads(line) for line in run(*args, "--format", "jsonl").stdout.splitlines()]


@pytest.fixture
def folder(tmp_path):
    for side in ("old", "new"):
        (tmp_path / side).mkdir()
    for seed in range(3):
        scene(seed).save(tmp_path / "old" / f"{seed}.png")
    ImageOps.mirror(scene(0).crop((0, 0, 420, 330))).save(tmp_path / "new" / "=repost.jpg")
    scene(7).save(tmp_path / "new" / "fresh.png")
    (tmp_path / "new" / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    return tmp_path


def test_dedup_keeps_a_private_index_and_writes_nothing_among_the_photos(folder, private_home):
    before = set(folder.rglob("*"))
    (group,) = records("dedup", folder)
    (copy,) = group["copies"]
    assert (group["keep"], copy["kind"]) == (str(folder / "old" / "0.png"), "edited")
    assert {"mirror", "crop"} <= set(copy["edits"])
    assert set(folder.rglob("*")) == before
    assert stat.S_IMODE((private_home / "cache" / "huesift").stat().st_mode) == 0o700
    again = run("dedup", folder, "--format", "csv")
    assert "0 images read, 5 unchanged, 1 skipped" in again.stderr
    assert [row["kind"] for row in csv.DictReader(again.stdout.splitlines())] == ["keep", "edited"]
    assert records("dedup", folder / "old") == []  # what the cache holds of other folders takes no part


def test_an_emptied_folder_is_mentioned_only_for_an_index_of_the_users(folder, tmp_path_factory):
    runs = [("dedup", folder), ("dedup", folder, "--index", tmp_path_factory.mktemp("own") / "index")]
    for args in runs:
        run(*args)
    for path in (folder / "new").iterdir():
        path.unlink()
    assert ["unmounted" in run(*args).stderr for args in runs] == [False, True]


def test_against_and_the_lists(folder):
    listed = run(
        "dedup",
        folder / "new",
        "--against",
        folder / "old",
        "--keep-list",
        "-",
        "--drop-list",
        folder / "drop",
    )
    assert listed.stdout == f"{folder / 'new' / 'fresh.png'}\n"
    dropped = (folder / "drop").read_text().splitlines()
    assert dropped == [str(folder / "new" / name) for name in ("=repost.jpg", "cut.jpg")]
    assert "the drop list also holds 1 broken file" in listed.stderr


@pytest.mark.parametrize("own_index", [False, True])
def test_a_link_to_a_reference_is_counted_and_on_neither_list(folder, own_index):
    os.link(folder / "old" / "1.png", folder / "new" / "link.png")
    options = ("--index", folder / "index") * own_index
    listed = run("dedup", folder / "new", "--against", folder / "old", "--keep-list", "-", *options)
    assert listed.stdout == f"{folder / 'new' / 'fresh.png'}\n"
    assert "1 source left out" in listed.stderr


def test_search_and_compare(folder):
    index, query = folder / "index", folder / "new" / "=repost.jpg"
    run("index", folder / "old", "--index", index)
    (found,) = records("search", query, folder / "new" / "cut.jpg", "--index", index, "-k", "2", "--explain")
    assert (found["query"], len(found["hits"])) == (str(query), 2)
    assert found["hits"][0]["ranks"]["hsv"] >= 1
    (found,) = records("search", query, "--index", index, "--copies")
    assert [(hit["path"], hit["kind"]) for hit in found["hits"]] == [
        (str(folder / "old" / "0.png"), "edited")
    ]
    (verdict,) = records("compare", query, folder / "old" / "0.png")
    assert (verdict["kind"], verdict["keep"]) == ("edited", str(folder / "old" / "0.png"))
    evidence = records("compare", query, folder / "old" / "0.png", "--evidence")[0]["evidence"]
    assert evidence["misfit"] == pytest.approx(1 - verdict["score"])
    assert records("compare", query, folder / "old" / "2.png")[0]["kind"] in ("similar", "different")


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["dedup"], 2, "give a SOURCE"),
        (["dedup", "missing"], 1, "missing"),
        (["dedup", "--index", "missing"], 1, "no index"),
        (["dedup", "old", "--keep", "newest"], 1, "keep is 'newest'"),
        (["dedup", "old", "--report", "missing/report.html"], 2, "no folder"),
        (["dedup", "--report", "old/0.png", "old/1.png"], 2, "would be overwritten"),
        (["dedup", "old", "--keep-list", "k", "--drop-list", "./k"], 2, "a file of their own"),
        (["dedup", "old", "--against", "."], 1, "also in the reference"),
        (["search", "old/0.png", "--index", "missing"], 1, "no index"),
        (["search", "old/0.png", "--index", "missing", "--method", "best"], 2, "'best' is not one of"),
        (["compare", "old/0.png", "new/cut.jpg"], 1, "cut.jpg"),
    ],
)
def test_mistakes_get_one_message(folder, monkeypatch, args, status, words):
    monkeypatch.chdir(folder)
    assert words in run(*args, status=status).stderr


def test_no_output_overwrites_a_file_of_an_index(folder):
    run("index", folder / "old", "--index", folder / "index")
    target = next(path for path in (folder / "index").iterdir() if path.is_file())
    assert "lies in an index" in run("dedup", folder / "old", "--keep-list", target, status=2).stderr


def test_real_photos(images):
    groups = records(
        "dedup", images / "web", images / "shots", *(images / "formats" / "pillow").glob("hopper.*")
    )
    (group,) = groups
    assert all("hopper" in copy["path"] for copy in group["copies"])
    assert len(group["copies"]) >= 6

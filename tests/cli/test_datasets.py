"""Sweeps of tables and class folders, and their export, through the commands."""

import csv
import io
import json

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from huesift.cli import main
from huesift.demo import draw_scene
from tests.support.indexed import jpeg, write
from tests.support.tables import image_cells, save_table


def run(*args):
    return CliRunner().invoke(main, list(map(str, args)))


def test_parquet_gives_the_groups_of_loose_files_and_is_exported(tmp_path):
    first, second, third = (draw_scene(seed).reduce(2) for seed in range(3))
    files = []
    for image in (first, second, third, first.reduce(2), second.crop((20, 20, 380, 280)), third):
        image.save(buffer := io.BytesIO(), "JPEG", quality=90)
        files.append(buffer.getvalue())
    write(tmp_path / "loose", {f"{number}.jpg": data for number, data in enumerate(files)})
    columns = {"photo": image_cells(files), "mask": image_cells([jpeg(0)] * 6), "pet": list("abcabd")}
    table, drops = save_table(tmp_path / "set.parquet", columns, row_group_size=4), tmp_path / "drop.txt"
    unclear = run("dedup", table, "--workers", 1)
    assert unclear.exit_code == 1 and "('photo', 'mask')" in unclear.stderr

    def groups(*args):
        result = run("dedup", *args, "--quick", "--format", "jsonl", "--workers", 1)
        records = map(json.loads, result.stdout.splitlines())
        found = [
            (
                [file["hash"] for file in one["files"].values()],
                [(c["kind"], c["score"]) for c in one["copies"]],
            )
            for one in records
        ]
        return found, result.stderr

    found, summary = groups(table, "--image-column", "photo", "--label-column", "pet", "--drop-list", drops)
    assert len(found) == 3 and found == groups(tmp_path / "loose")[0]
    assert "1 group whose labels disagree" in summary
    assert "without 3 images" in run("export", table, "--drop-list", drops, "--out", tmp_path / "out").stderr
    assert pq.read_table(tmp_path / "out/set.parquet").equals(pq.read_table(table)[:3])


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["cat/1.jpg", "dog/1.jpg"], ["cat", "dog"]),
        (["train/cat/1.jpg", "train/dog/x.txt", "val/cat/1.jpg", "val/dog/x.txt"], ["cat", "cat"]),
        (["photos/1.jpg", "shared/1.jpg"], [None, None]),
        (["2019-05 Rome/1.jpg", "best/1.jpg"], [None, None]),
        (["train/1.jpg", "test/1.jpg"], [None, None]),
        (["1.jpg", "a/1.jpg", "b/x.txt"], [None, None]),
    ],
)
def test_class_folders_label_the_groups(tmp_path, names, labels):
    source = write(tmp_path / "set", {name: jpeg(0) if "jpg" in name else b"" for name in names})
    result = run("dedup", source, "--quick", "--level", "identical", "--format", "csv", "--workers", 1)
    assert [row.get("label") for row in csv.DictReader(io.StringIO(result.stdout))] == labels
    assert ("labels disagree" in result.stderr) == (len(set(labels)) > 1)


def test_a_file_that_two_lists_name_leaves_the_exported_one(tmp_path):
    lists = {"train.csv": b"path\n0.jpg\n1.jpg\n", "test.csv": b"path\n1.jpg\n"}
    write(tmp_path / "set", {"0.jpg": jpeg(0), "1.jpg": jpeg(1), **lists})
    train, drops = tmp_path / "set/train.csv", tmp_path / "drop.txt"
    run(
        "dedup",
        train,
        "--against",
        tmp_path / "set/test.csv",
        "--drop-list",
        drops,
        "--quick",
        "--workers",
        1,
    )
    assert drops.read_bytes() == b""  # the file is the reference's, and must not be deleted
    assert run("export", train, "--drop-list", drops, "--out", tmp_path / "out").exit_code == 0
    assert (tmp_path / "out/train.csv").read_bytes() == b"path\n0.jpg\n"

"""What `dedup` keeps, what it says can be freed, and when it refuses."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

import huesift
from huesift.cli import main
from huesift.copies import proving
from huesift.demo import draw_scene
from huesift.filesystem import cache_folder, data_folder
from huesift.review import contents, forecast_moves, plan_moves
from tests.support.listed import copy, group, put
from tests.support.platforms import needs_symlinks


@pytest.fixture(scope="module")
def scene():
    return draw_scene(1).reduce(2)


@pytest.fixture
def twins(tmp_path, scene):
    """Writes one JPEG under each name."""

    def write(*names):
        scene.save(first := put(tmp_path / names[0]), quality=92)
        return [first, *(put(tmp_path / name, first.read_bytes()) for name in names[1:])]

    return write


def dedup(*args):
    return CliRunner().invoke(main, ["dedup", *map(str, args), "--format", "jsonl", "--workers", "1"])


def kept(*args):
    line = json.loads(dedup(*args, "--level", "identical").stdout)
    return line["keep"], line["reason"]


def test_source_named_first_is_kept(twins):
    for first, second in [files := twins("a/a.jpg", "longer name/longer name.jpg"), files[::-1]]:
        assert kept(first.parent, second.parent) == (str(first), "it is in the source named first")


def test_order_of_calls_to_add_counts(tmp_path, twins):
    later, first = twins("a/a.jpg", "longer name/a.jpg")
    with huesift.Index.open(tmp_path / "index", create=True, workers=1) as index:
        index.add(first.parent)
        index.add([str(later.parent)])
        assert [each.keep for each in index.duplicates("identical")] == [str(first)]


def test_file_with_partners_is_kept(twins):
    loose, live = twins("a/a.jpg", "import/IMG_1.jpg")
    put(live.with_suffix(".MOV"))
    assert kept(loose.parent, live.parent) == (str(live), "it has the most partners")


@pytest.mark.parametrize("keep", ["best", "oldest", "the bin"])
def test_file_in_a_bin_is_never_kept(tmp_path, twins, keep):
    binned, outside = twins("in/Trash/a.jpg", "in/holiday/a longer name.jpg")
    os.utime(binned, (1, 1))
    put(binned.with_suffix(".xmp"))
    assert kept(binned.parent, outside.parent, "--keep", binned.parent if keep == "the bin" else keep) == (
        str(outside),
        "it is not in a trash, cache or version folder",
    )


def test_nothing_moves_for_a_keeper_in_a_bin(tmp_path, twins):
    binned, *outside = twins(".stversions/a.jpg", "b.jpg", "c.jpg")
    first, second = plan_moves([group(binned, *outside)], tmp_path / "out").steps
    assert (first.action, second.action, second.keep) == (
        "stay",
        "move",
        first.path,
    ) and "trash" in first.reason


def test_largest_is_the_largest(tmp_path, scene, twins):
    (source,) = twins("in/a.jpg")
    scene.reduce(2).save(largest := source.with_name("b.bmp"))
    line = json.loads(dedup(source.parent, "--keep", "largest").stdout)
    assert (line["keep"], line["reason"]) == (str(largest), "it is the largest")
    assert "; 0 B can be freed" in dedup(source.parent, "--keep", "largest").stderr


def test_hard_links_free_space_only_when_all_go(tmp_path):
    keep, copied = put(tmp_path / "in/a.jpg"), put(tmp_path / "in/b.jpg")
    os.link(copied, other := tmp_path / "in/c.jpg")
    for copies, freed in (([copied], 0), ([copied, other], 11)):
        groups = [group(keep, *copies)]
        assert forecast_moves(groups).freed == plan_moves(groups, tmp_path / "out").freed == freed


def test_pixel_work_is_done_once(tmp_path, scene, twins, monkeypatch):
    (source,) = twins("in/a.jpg")
    scene.reduce(2).save(small := source.with_name("b.jpg"))
    scene.crop((30, 20, 380, 280)).save(source.with_name("c.jpg"))
    with huesift.Index.open(tmp_path / "index", create=True, workers=1) as index:
        index.add(source.parent)
        groups = index.duplicates()
        first = plan_moves(groups, tmp_path / "out", level="edited")
        monkeypatch.setattr(proving, "prove", calls := Calls())
        monkeypatch.setattr(contents, "_compare", calls)
        assert index.duplicates() == groups
    assert plan_moves(groups, tmp_path / "out", level="edited").steps == first.steps and not calls
    scene.reduce(3).save(small)
    plan_moves([group(source, copy(small, "same"))], tmp_path / "out")
    assert len(calls) == 1


class Calls(list):
    def __call__(self, *args):
        self.append(args)
        raise RuntimeError


def test_colliding_hashes_prove_nothing(tmp_path, scene, twins, monkeypatch):
    """Neither equal XXH3 hashes nor a proof that is stored under them may move a file."""
    (source,) = twins("a.jpg")
    draw_scene(5).reduce(2).save(other := tmp_path / "b.jpg")
    groups = [group(source, copy(other, "same", hash="0" * 32), hash="0" * 32)]
    with proving.ProofCache().remembering() as remember:
        remember(proving.proved(b"", b"")._replace(xxh3=(bytes(16), bytes(16))))
    monkeypatch.setattr(
        contents.disk, "see", lambda path: contents.disk.seen_as(path, os.stat(path), "0" * 32)
    )
    (step,) = plan_moves(groups, tmp_path / "out").steps
    assert step.action == "stay" and step.holds


def test_second_sweep_loads_no_compiler(scene, twins):
    (source,) = twins("in/a.jpg")
    scene.reduce(2).save(source.with_name("b.jpg"))
    first = dedup(source.parent)
    program = "import sys; sys.modules['numba'] = None; from huesift.cli import main; main()"
    again = subprocess.run(
        [sys.executable, "-c", program, "dedup", source.parent, "--format", "jsonl"],
        capture_output=True,
        text=True,
    )
    assert (again.stdout, again.stderr.splitlines()[-1]) == (first.stdout, first.stderr.splitlines()[-1])


@pytest.mark.parametrize(
    ("names", "found"),
    [
        ([], "found no files"),
        (["a.txt"], "1 file of other kinds"),
        (["a.jpg"], "1 file that could not be read"),
    ],
)
def test_no_readable_image_is_an_error(tmp_path, names, found):
    (folder := tmp_path / "in").mkdir()
    for name in names:
        put(folder / name, b"\xff\xd8\xff" * name.endswith(".jpg") + b"no picture")
    for _ in range(2):
        result = dedup(folder, "--drop-list", tmp_path / "list")
        assert result.exit_code == 1 and found in result.stderr and not (tmp_path / "list").exists()


@needs_symlinks
def test_unusable_home_stops_nothing(twins):
    files = twins("in/a.jpg", "in/b.jpg")
    for folder in (cache_folder(), data_folder()):
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.symlink_to(folder)  # unlike a mode, a loop keeps root out too
    result = dedup(files[0].parent)
    assert result.exit_code == 0 and json.loads(result.stdout)["keep"] == str(files[0])

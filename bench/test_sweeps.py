"""Whole sweeps, and commands timed as whole processes."""

import os
import random
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest

import huesift
from bench import peers
from bench.conftest import Timed, command
from bench.inputs import Inputs
from bench.mosaics import Mosaics
from bench.scale import measured
from bench.table import OURS

#: Queries that stand for all in the peer's all-pairs search, which takes the same time for each.
_SAMPLE = 2048
_FAISS = "FAISS all PDQ pairs"


def _all_pairs(timed: Timed, job: str, rows: int) -> None:
    codes = np.random.default_rng(0).integers(0, 256, (rows, 32), np.uint8)
    peer = peers.binary_index(codes)  # its top-k search is faster than its range search
    found = timed(job, _FAISS, lambda: peer.search(codes[:_SAMPLE], 2), rounds=7, per=_SAMPLE / rows)
    assert not found[0][:, 0].any()


@pytest.mark.parametrize("who", [OURS, "1 worker", _FAISS])
def test_first_sweep(timed: Timed, large: huesift.Index, who: str) -> None:
    job = "first sweep of the large index"
    if who == _FAISS:
        return _all_pairs(timed, job, len(large))
    shutil.rmtree(large.path / "sweeps", ignore_errors=True)
    with huesift.Index.open(large.path, quick=True, workers=None if who == OURS else 1) as index:
        assert timed(job, who, index.duplicates, rounds=1)


@pytest.fixture(scope="module")
def mosaics(inputs: Inputs, pytestconfig: pytest.Config) -> Iterator[huesift.Index]:
    path = inputs.mosaic_index(pytestconfig.getoption("mosaics"))
    with huesift.Index.open(path, loader=Mosaics(path)) as index:
        yield index


@pytest.mark.parametrize("who", [OURS, _FAISS])
def test_sweep_with_keypoints(timed: Timed, mosaics: huesift.Index, who: str) -> None:
    job = "first sweep of the mosaics, with keypoints"
    if who == _FAISS:
        return _all_pairs(timed, job, len(mosaics))
    shutil.rmtree(mosaics.path / "sweeps", ignore_errors=True)
    _, megabytes = timed(job, who, lambda: measured(mosaics.duplicates), rounds=1)
    print(
        f"\n{job}: {megabytes:,.0f} MB besides mapped files; {mosaics.stats().bytes / len(mosaics):,.0f} bytes a row"
    )


def test_lookup_with_keypoints(timed: Timed, inputs: Inputs, mosaics: huesift.Index) -> None:
    files = [path.read_bytes() for path in sorted(inputs.with_copies().iterdir())[:200]]
    new = [data for data in files if not mosaics.copies_of(data)]
    job = "copies_of a new photo among the mosaics, with keypoints"
    assert not any(timed(job, OURS, lambda: list(map(mosaics.copies_of, new)), per=len(new)))


def test_second_sweep(timed: Timed, large: huesift.Index) -> None:
    large.duplicates()
    large.duplicates(ids=np.sort(large.ids())[len(large) // 100 :])  # forgets the first hundredth
    assert timed("sweep again with 1% more rows", OURS, large.duplicates, rounds=1)


@pytest.mark.parametrize(
    ("job", "who"),
    [
        ("quick, from nothing", OURS),
        ("quick, from nothing", "pHash and FAISS"),
        ("from nothing", OURS),
        ("from nothing", "pHash and FAISS"),
        ("nothing changed", OURS),
    ],
)
def test_dedup_command(timed: Timed, inputs: Inputs, tmp_path: Path, job: str, who: str) -> None:
    folder, index = inputs.with_copies(), tmp_path / "index"
    ours = "huesift", "dedup", folder, "--index", index, *["--quick"] * job.startswith("quick")
    args = ("bench.peers", folder) if who.startswith("pHash") else ours
    command(*args)
    setup = None if job == "nothing changed" else lambda: shutil.rmtree(index, ignore_errors=True)
    assert timed(f"dedup command, {job}", who, lambda: command(*args), setup=setup)


@pytest.mark.parametrize("who", [OURS, "its sweep alone"])
def test_folders_command(timed: Timed, inputs: Inputs, tmp_path: Path, who: str) -> None:
    folder, index = inputs.with_backup(), tmp_path / "index"
    words = ("folders",) if who == OURS else ("dedup", "--level", "same")
    assert timed(
        "folders command, from nothing",
        who,
        lambda: command("huesift", *words, folder, "--index", index, "--quick"),
        setup=lambda: shutil.rmtree(index, ignore_errors=True),
    )


@pytest.mark.parametrize("who", [OURS, "the earlier release"])
def test_clearing(
    timed: Timed, inputs: Inputs, tmp_path: Path, pytestconfig: pytest.Config, who: str
) -> None:
    roll, work, variables = inputs.camera_roll(), tmp_path / "work", {}
    if who != OURS:
        if (release := pytestconfig.getoption("release")) is None:
            pytest.skip("name its checkout with --release")
        variables["PYTHONPATH"] = os.pathsep.join(str(release / part) for part in ("engine", "kernels"))

    def setup() -> None:
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(roll, work / "photos")
        padding = bytes(random.randrange(1, 100_000))  # new hashes, for which no proof is remembered
        for path in work.glob("photos/*-copy.jpg"):
            path.write_bytes(path.read_bytes() + padding)

    def run() -> int:
        sweep = "dedup", work / "photos", "--index", work / "index", "--format", "jsonl"
        (work / "groups").write_bytes(command("huesift", *sweep, **variables))
        command("huesift", "apply", work / "groups", "--move-to", work / "aside", "--yes", **variables)
        return len(list(work.glob("aside/**/*-copy.jpg")))

    assert timed("dedup and apply, camera JPEGs", who, run, setup=setup)


def test_start_up(timed: Timed) -> None:
    assert b"dedup" in timed("huesift --help", OURS, lambda: command("huesift", "--help"), rounds=9)


def test_search_command(timed: Timed, inputs: Inputs, large: huesift.Index) -> None:
    args = "huesift", "search", next(inputs.files("web").iterdir()), "--index", large.path
    assert (
        len(timed("huesift search, on the large index", OURS, lambda: command(*args), rounds=5).splitlines())
        == 11
    )


def test_first_use(timed: Timed, tmp_path: Path) -> None:
    def run() -> bytes:
        return command("huesift", "demo", NUMBA_CACHE_DIR=tmp_path, TMPDIR=tmp_path)

    assert b"edited" in timed("huesift demo, compiling its kernels", OURS, run, rounds=1)

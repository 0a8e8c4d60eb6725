"""Indexing and describing. Times are for one image; each side starts its own workers within them."""

import itertools
import os
import tarfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import huesift
from bench import peers
from bench.conftest import Timed
from bench.inputs import Inputs
from bench.table import OURS

_PEERS = {
    "pHash": peers.phash,
    "pHash with draft()": peers.phash_draft,
    "bare decoding": peers.bare_decode,
    "a full decode": peers.decode_heic,
}
#: Each job's kind of file, and what it is timed beside.
_JOBS = {
    "web JPEGs": ("web", ["pHash"]),
    "web JPEGs, quick": (
        "web",
        [
            "pHash",
            "pHash with draft()",
            "bare decoding",
            "1 worker",
            "from a tar",
            "from Parquet",
            "Dask workers",
        ],
    ),
    "camera JPEGs": ("camera", ["pHash", "pHash with draft()", "bare decoding"]),
    "HEIC with a thumbnail": ("heic", ["a full decode"]),
    "64 px JPEGs": ("64px", ["pHash"]),
    "64 px JPEGs, quick": ("64px", ["pHash"]),
    "PNG": ("png", ["pHash"]),
    "WebP": ("webp", ["pHash"]),
}


def parquet_shards(paths: list[Path], folder: Path) -> Path:
    """Shards of 1,000 images in row groups of 100."""
    import pyarrow.parquet

    folder.mkdir()
    for start in range(0, len(paths), 1000):
        images = [{"bytes": path.read_bytes(), "path": path.name} for path in paths[start : start + 1000]]
        pyarrow.parquet.write_table(
            pyarrow.table({"image": images}), folder / f"{start}.parquet", row_group_size=100
        )
    return folder


@pytest.mark.parametrize(
    ("job", "who"), [(job, who) for job, (_, others) in _JOBS.items() for who in (OURS, *others)]
)
def test_index(
    timed: Timed, inputs: Inputs, tmp_path: Path, request: pytest.FixtureRequest, job: str, who: str
) -> None:
    source, numbers = inputs.files(_JOBS[job][0]), itertools.count()
    options: dict[str, Any] = {"quick": job.endswith("quick")}
    paths = sorted(source.iterdir())
    if who == "1 worker":
        options["workers"] = 1
    elif who == "from a tar":
        with tarfile.open(tmp_path / "photos.tar", "w", format=tarfile.GNU_FORMAT) as archive:
            archive.add(source, "photos")
        source = tmp_path / "photos.tar"
    elif who == "from Parquet":
        source = parquet_shards(paths, tmp_path / "shards")
    elif who == "Dask workers":
        dask = pytest.importorskip("distributed")
        with mock.patch.dict(os.environ):  # Dask sets OMP_NUM_THREADS to 1, which would slow later peers
            options["client"] = dask.Client(host="127.0.0.1", dashboard_address=None, threads_per_worker=1)
        request.addfinalizer(options["client"].close)
        options["client"].run(huesift.warmup)

    def ours() -> int:
        with huesift.Index.open(tmp_path / str(next(numbers)), create=True, **options) as index:
            index.add(source)
            return len(index)

    _PEERS.get(who, id)(paths[0])  # imports, which the peer's forked workers then share
    run = (lambda: len(peers.on_all_cores(_PEERS[who], paths))) if who in _PEERS else ours
    assert timed(f"index {job}", who, run, per=len(paths)) == len(paths)


@pytest.mark.parametrize("who", [OURS, "OpenCV"])
def test_describe(timed: Timed, inputs: Inputs, tmp_path: Path, who: str) -> None:
    arrays = [
        np.asarray(Image.open(path).convert("RGB")) for path in sorted(inputs.files("web").iterdir())[:200]
    ]
    with huesift.Index.open(tmp_path, create=True, quick=True) as index:
        describe = index.describe if who == OURS else peers.opencv_describe
        found = timed(
            "describe an array, quick", who, lambda: list(map(describe, arrays)), rounds=9, per=len(arrays)
        )
    assert len(found) == len(arrays)

"""Options and fixtures of the speed benchmarks: `pytest bench --photos FOLDER`."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

import huesift
from bench import peers
from bench.inputs import Inputs
from bench.table import OURS, Timing, write_results

#: Times `run` for a job and a contender. See the `timed` fixture.
Timed = Callable[..., Any]
_TIMINGS: list[Timing] = []


def command(*args: object, **environment: object) -> bytes:
    """Run a module as a whole process, and return its output."""
    words = [sys.executable, "-m", *map(str, args)]
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(words, env=variables, check=True, capture_output=True).stdout


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--photos", action="append", default=[], help="A folder of photos. May be repeated.")
    parser.addoption(
        "--work", type=Path, default=Path("build/bench"), help="Where the inputs are made and kept."
    )
    parser.addoption(
        "--release", type=Path, help="A checkout of an earlier release, to time beside this one."
    )
    parser.addoption("--rows", type=int, default=1_000_000, help="Rows of the large index.")
    parser.addoption("--mosaics", type=int, default=1_000_000, help="Rows of the index with keypoints.")
    parser.addoption("--out", type=Path, default=Path("build"), help="Where speed-table.md and speed.png go.")


@pytest.fixture(scope="session")
def inputs(pytestconfig: pytest.Config) -> Inputs:
    if not pytestconfig.getoption("photos"):
        pytest.exit("name a folder of photos with --photos", 2)
    huesift.warmup()
    folders, work, rows = map(pytestconfig.getoption, ("photos", "work", "rows"))
    return Inputs(folders, work.absolute(), rows)


@pytest.fixture(scope="session")
def large(inputs: Inputs) -> Iterator[huesift.Index]:
    with huesift.Index.open(inputs.large_index(), quick=True) as index:
        yield index


@pytest.fixture(scope="session")
def queries(inputs: Inputs, large: huesift.Index) -> list[huesift.Descriptor]:
    """Whole photos."""
    return [large.describe(path) for path in sorted(inputs.files("web").iterdir())[:1000]]


@pytest.fixture
def timed(benchmark: Any) -> Timed:
    """`per` divides the time, to give it for one item, or for a whole of which a sample was run."""

    def time(
        job: str, who: str, run: Callable[[], Any], *, setup: Any = None, rounds: int = 3, per: float = 1
    ) -> Any:
        if who.startswith("FAISS"):
            peers.tune_faiss(run)
        benchmark.group = job
        result = benchmark.pedantic(run, setup=setup, rounds=rounds)
        stats = benchmark.stats.stats  # a shared host only ever slows a run, so a peer is given its best
        _TIMINGS.append(Timing(job, who, (stats.median if who == OURS else stats.min) / per))
        return result

    return time


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if _TIMINGS:
        terminalreporter.write(write_results(_TIMINGS, config.getoption("out")))

"""Time and memory as an index grows: `python -m bench.scale TILES WORK ROWS...`.

TILES is an index from `bench.million`. Rows beyond its own are derived from its rows, not described from images:
each further round negates other frequencies of the thumbnail, moves the hue classes on by one, and shakes the
palette and the embedding. Linux only.
"""

import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import scipy.fft
from numpy.typing import NDArray

import huesift
from bench.lookalikes import scene
from huesift.describe.columns import EMBEDDING_SCALE
from huesift.ingest.writing import COMMIT_ROWS, Writer
from huesift.store import Batch, Snapshot
from huesift.workers.threads import spans, thread_map, worker_count

#: Noise added to a unit vector, about as long as the step to its nearest neighbour.
_SHAKE = 0.5


def _shaken(vectors: NDArray[np.int8], length: int, rng: np.random.Generator) -> NDArray[Any]:
    noise = rng.standard_normal(vectors.shape, np.float32) * np.float32(
        _SHAKE * length / vectors.shape[1] ** 0.5
    )
    moved = vectors + noise
    return np.asarray((moved * length / np.linalg.norm(moved, axis=1, keepdims=True)).round().clip(-127, 127))


def derived(tiles: Snapshot, count: int) -> Iterator[Batch]:
    """`count` rows: those of `tiles`, then rounds of variations on them."""
    slots = tiles.slots()

    def vary(task: tuple[int, slice]) -> Batch:
        lap, part = task
        rows = tiles.batch(slots[part]).rows
        if lap:
            signs = np.random.default_rng(lap).choice(np.array([-1, 1], np.int8), (32, 32))
            signs[0, 0], rng = 1, np.random.default_rng([lap, part.start])
            spectra = scipy.fft.dctn(rows["thumb"].astype(np.float32), axes=(1, 2))
            rows["thumb"] = scipy.fft.idctn(spectra * signs, axes=(1, 2)).round().clip(0, 255)
            rows["shape"] *= signs[:8, :8].ravel()
            rows["hue"][:, :-1] = np.roll(rows["hue"][:, :-1], lap, axis=1)
            rows["palette"] = _shaken(rows["palette"], 127, rng)
            rows["embedding"] = _shaken(rows["embedding"], EMBEDDING_SCALE, rng)
            rows["digest"] ^= np.random.default_rng(lap).integers(1 << 63, size=2, dtype=np.uint64)
        return Batch(rows, [f"{lap}-{at}" for at in range(part.start, part.stop)], [""] * len(rows))

    laps = enumerate(spans(count, len(slots)))
    tasks = ((lap, part) for lap, whole in laps for part in spans(whole.stop - whole.start, COMMIT_ROWS // 8))
    return thread_map(vary, tasks, worker_count(None))


def measured(job: Callable[[], object], repeats: int = 1) -> tuple[float, float]:
    """Seconds for each repeat, and the most megabytes held besides mapped files."""
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while True:
            peak = max(peak, int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]))
            if done.wait(0.05):
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    start = time.perf_counter()
    job()
    seconds = (time.perf_counter() - start) / repeats
    done.set()
    watcher.join()
    return seconds, peak / 1000


def run(tiles: Snapshot, folder: Path, count: int) -> Iterator[tuple[str, float, float]]:
    with huesift.Index.open(folder, create=True, quick=True) as index:

        def write() -> None:
            writer = Writer(index.store)
            for batch in derived(tiles, count):
                writer.put(batch)
            writer.flush()
            index.store.tidy()

        yield "derive and store the rows", *measured(write)
        queries = [index.describe(scene(seed, (96, 72))) for seed in range(200)]
        for name in ("prefilter", "search", "copies_of"):

            def ask(name: str = name) -> object:
                return list(map(getattr(index, name), queries))

            ask()
            yield name, *measured(ask, len(queries))
        yield "first sweep", *measured(index.duplicates)


@click.command(help=__doc__)
@click.argument("tiles", type=click.Path(exists=True, path_type=Path))
@click.argument("work", type=click.Path(path_type=Path))
@click.argument("rows", nargs=-1, type=int, required=True)
def main(tiles: Path, work: Path, rows: tuple[int, ...]) -> None:
    huesift.warmup()
    with huesift.Index.open(tiles) as source:
        for count in rows:
            shutil.rmtree(folder := work / f"scale-{count}.huesift", ignore_errors=True)
            for job, seconds, megabytes in run(source.store.snapshot(), folder, count):
                click.echo(f"{count:>12,} rows  {job:<26}{seconds:12.6f} s{megabytes:8.0f} MB")
            size = sum(path.stat().st_size for path in folder.glob("shard-*"))
            click.echo(
                f"{count:>12,} rows  {size / count:,.0f} bytes a row in {len(list(folder.glob('shard-*')))} shards"
            )
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()

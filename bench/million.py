"""A large index from a modest number of photos: `python -m bench.million INDEX FOLDER...`.

Its rows are non-overlapping tiles. Overlapping crops would be true copies, and random vectors would not cluster as
pictures do. Tiles have almost no keypoints, so with `--mosaics` its rows are those of `bench.mosaics` instead.
"""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import numpy as np
from numpy.typing import NDArray

import huesift
from bench import mosaics
from huesift.decode import decode, has_image_extension
from huesift.workers.threads import thread_map, worker_count

TILE = 48


def photos(folders: Iterable[str | Path]) -> list[Path]:
    """The images under the folders, shuffled the same way each time."""
    paths = sorted(
        path for folder in folders for path in Path(folder).rglob("*") if has_image_extension(path.name)
    )
    return [paths[at] for at in np.random.default_rng(0).permutation(len(paths))]


def tiles(folders: Iterable[str | Path], count: int) -> Iterator[NDArray[np.uint8]]:
    """Up to `count` tiles. A photo smaller than a tile is one."""

    def cut(path: Path) -> Iterator[NDArray[np.uint8]]:
        try:
            pixels = decode(path.read_bytes(), side=400).pixels
        except huesift.ImageError:
            return
        rows, columns = (range(0, max(1, side - TILE + 1), TILE) for side in pixels.shape[:2])
        for y, x in itertools.product(rows, columns):
            yield np.ascontiguousarray(pixels[y : y + TILE, x : x + TILE])

    return itertools.islice(itertools.chain.from_iterable(map(cut, photos(folders))), count)


def _fields(number: int) -> dict[str, int]:
    """Metadata to filter by. A photo's tiles are numbered in a row, so they mostly share their `half`."""
    return {"seller": number % 10_000, "category": number // 7 % 100, "half": number // 64 % 2}


def build(path: Path, folders: Iterable[str | Path], count: int, *, of_mosaics: bool = False) -> None:
    """Make the index, unless it is there."""
    with huesift.Index.open(path, create=True, quick=not of_mosaics) as index:
        if len(index):
            return
        if of_mosaics:
            mosaics.store_photos(photos(folders), path)
            keys, make = (f"{mosaics.PREFIX}{number}" for number in range(count)), mosaics.Mosaics(path)
            index.add(thread_map(lambda key: (key, index.describe(make(key))), keys, worker_count(None)))
        else:
            index.add((f"tile-{n}", tile, _fields(n)) for n, tile in enumerate(tiles(folders, count)))
        index.compact()


@click.command(help=__doc__)
@click.argument("index", type=click.Path(path_type=Path))
@click.argument("folders", nargs=-1, required=True)
@click.option("--count", default=1_000_000, show_default=True)
@click.option(
    "--mosaics", "of_mosaics", is_flag=True, help="Add mosaics, which have a full load of keypoints."
)
def main(index: Path, folders: tuple[str, ...], count: int, of_mosaics: bool) -> None:
    build(index, folders, count, of_mosaics=of_mosaics)


if __name__ == "__main__":
    main()

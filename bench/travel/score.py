"""Recall by kind and false pairs on a set from `bench.travel.make`: `python -m bench.travel.score SET --out FOLDER`."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path

import click

import huesift
from bench.quality import Pair, indexed, keepers, pairs_of, table, write_pairs
from bench.travel.make import read
from bench.travel.truth import FALSE, NATURAL, Truth


def _column(
    truth: Truth, tied: Callable[[str, str], bool], pairs: Iterable[Pair], out: Path
) -> dict[str, float]:
    """The figures of one way of asking. Its misses and wrong pairs are written to the folder `out`."""
    out.mkdir(parents=True, exist_ok=True)
    column, pairs = truth.recall(tied), sorted(pairs, key=lambda pair: pair[1].score)
    for row, name in ((FALSE, "false.tsv"), (NATURAL, "unlisted.tsv")):
        wrong = [(key, copy) for key, copy in pairs if truth.fault(key, copy.key) == row]
        write_pairs(wrong, out / name)
        column[row] = len(wrong)
    planted = ((source, made.copy) for made in truth.made.values() for source in made.sources)
    (out / "missed.tsv").write_text("".join(f"{s}\t{c}\n" for s, c in planted if not tied(c, s)), "utf-8")
    return column


def _by_sweep(truth: Truth, index: huesift.Index, out: Path) -> dict[str, float]:
    """A copy is tied to its source when it is in the source's group, or names a file of that group."""
    groups = index.duplicates()
    keeper, pairs = keepers(groups), pairs_of(groups)
    pairs += [(key, copy) for _, copy in pairs for key in copy.also_shows]
    tied = {(copy.key, keeper.get(key, key)) for key, copy in pairs} | set(keeper.items())
    return _column(
        truth, lambda copy, source: (copy, keeper.get(source, source)) in tied, pairs, out / "sweep"
    )


def _by_lookups(truth: Truth, index: huesift.Index, out: Path) -> dict[str, dict[str, float]]:
    found = functools.cache(lambda key: {copy.key: copy for copy in index.copies_of(key)})
    sources = [source for made in truth.made.values() for source in made.sources]
    ways: dict[str, tuple[Iterable[str], Callable[[str, str], bool]]] = {
        "copy": (truth.made, lambda copy, source: source in found(copy)),
        "source": (sources, lambda copy, source: copy in found(source)),
    }
    return {
        f"copies_of({name})": _column(
            truth, tied, [(key, copy) for key in queries for copy in found(key).values()], out / name
        )
        for name, (queries, tied) in ways.items()
    }


@click.command(help=__doc__)
@click.argument("folder", metavar="SET", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="Folder for misses and wrong pairs."
)
@click.option("--kind", "kinds", multiple=True, help="Take only these kinds.")
@click.option("--photos", "count", type=int, help="Take only this many photos besides the sources.")
@click.option("--index", type=click.Path(path_type=Path), help="Add the files to this index and sweep it.")
@click.option("--lookups", is_flag=True, help="Also ask `copies_of` for each copy and each source.")
@click.option(
    "--peers", metavar="PYTHON", help="Run PDQ, and DINOv2 under this interpreter, in huesift's place."
)
def main(
    folder: Path,
    out: Path,
    kinds: tuple[str, ...],
    count: int | None,
    index: Path | None,
    lookups: bool,
    peers: str | None,
) -> None:
    if peers and (kinds or count is not None):
        raise click.UsageError("--peers runs on the whole set")
    photos, made = read(folder)
    made = [one for one in made if one.kind in kinds or not kinds]
    sources = {source for one in made for source in one.sources}
    chosen = sources.union([photo for photo in photos if photo not in sources][:count])
    truth = Truth(folder, [photo for photo in photos if photo in chosen], made)
    if peers:
        from bench.travel.peers import peer_columns

        columns = peer_columns(truth, folder, peers)
    else:
        with indexed(truth.paths, index) as opened:
            columns = {"sweep": _by_sweep(truth, opened, out)}
            columns |= _by_lookups(truth, opened, out) if lookups else {}
    click.echo(f"{len(truth.photos):,} photos and {len(made):,} made files\n\n{table(columns)}")


if __name__ == "__main__":
    main()

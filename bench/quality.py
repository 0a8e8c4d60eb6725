"""Recall by edit and false pairs on any photos, beside pHash and PDQ: `python -m bench.quality FOLDER...`."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import huesift
from bench.edits import EDITS
from bench.million import photos
from bench.mosaics import Mosaics
from huesift.results import Copy, Group

#: Pairs on the contact sheet, and the side of each picture there.
_SHEET_PAIRS, _SHEET_SIDE = 60, 160

Pair = tuple[str, Copy]


@dataclass(frozen=True)
class Corpus:
    """Photos, then one edited copy each of the first of them."""

    paths: list[Path]
    origins: NDArray[np.int64]  #: for each path, the position of the photo that it was made from
    edits: NDArray[np.str_]  #: for each copy, its edit

    @property
    def copies(self) -> NDArray[np.int64]:
        return np.arange(len(self.paths) - len(self.edits), len(self.paths))

    def recall(self, found: NDArray[np.bool_]) -> dict[str, float]:
        by_edit = {name: float(found[self.edits == name].mean()) for name in EDITS}
        return by_edit | {"mean": float(np.mean(list(by_edit.values())))}


def plant(files: Sequence[Path], per_edit: int, folder: Path, rng: np.random.Generator) -> Corpus:
    """Write `per_edit` copies for each edit, each from another of the first files."""
    paths, edits = list(files), np.tile(list(EDITS), per_edit)
    for number, name in enumerate(edits):
        with Image.open(files[number]) as photo:
            content = EDITS[name](ImageOps.exif_transpose(photo), rng)
        paths.append(folder / f"{number:05}-{name}.{'webp' if content.startswith(b'RIFF') else 'jpg'}")
        paths[-1].write_bytes(content)
    return Corpus(paths, np.r_[: len(files), : len(edits)], edits)


@contextlib.contextmanager
def indexed(paths: Iterable[str | Path], index: Path | None = None) -> Iterator[huesift.Index]:
    """A fresh index of the files, or `index` with the files added."""
    loader = Mosaics.beside(index) if index else None
    with (
        tempfile.TemporaryDirectory() as folder,
        huesift.Index.open(index or folder, create=True, loader=loader) as opened,
    ):
        opened.add(paths)
        yield opened


def sweep(
    paths: Iterable[Path], *, level: huesift.Level = "edited", index: Path | None = None
) -> list[Group]:
    """The groups that huesift finds by default, in a fresh index or after adding the files to `index`."""
    with indexed(paths, index) as opened:
        return opened.duplicates(level)


def pairs_of(groups: Iterable[Group]) -> list[Pair]:
    """Each copy with its keeper's key, strongest first."""
    return sorted(
        ((group.keep, copy) for group in groups for copy in group.copies), key=lambda pair: -pair[1].score
    )


def keepers(groups: Iterable[Group]) -> dict[str, str]:
    """The keeper of every image that is in a group."""
    return {member.key: group.keep for group in groups for member in (group.keeper, *group.copies)}


def contact_sheet(pairs: Sequence[Pair], path: Path) -> None:
    """Draw the first pairs side by side, five to a row, so that they can be judged by eye."""
    keys = [key for keep, copy in pairs[:_SHEET_PAIRS] for key in (keep, copy.key)]
    sheet = Image.new("RGB", (10 * _SHEET_SIDE, (len(keys) + 9) // 10 * _SHEET_SIDE or 1))
    for at, key in enumerate(keys):
        with Image.open(key) as image:
            small = ImageOps.contain(image.convert("RGB"), (_SHEET_SIDE - 4, _SHEET_SIDE - 4))
        sheet.paste(small, (at % 10 * _SHEET_SIDE, at // 10 * _SHEET_SIDE))
    sheet.save(path)


def write_pairs(pairs: Sequence[Pair], path: Path) -> None:
    """List the pairs in a TSV file, and draw the first of them in a PNG file beside it."""
    lines = (
        f"{copy.score:.3f}\t{copy.kind}\t{' '.join(copy.edits)}\t{keep}\t{copy.key}\n" for keep, copy in pairs
    )
    path.write_text("".join(lines), "utf-8")
    contact_sheet(
        [pair for pair in pairs if Path(pair[0]).exists() and Path(pair[1].key).exists()],
        path.with_suffix(".png"),
    )


def hash_columns(corpus: Corpus, groups: Sequence[Group]) -> dict[str, dict[str, float]]:
    """Each hash at its default threshold, and at its best: the one with the most copies less false pairs.

    No pair that huesift also makes counts against it.
    """
    from bench.hashes import HASHES

    keeper = keepers(groups)
    originals = [str(corpus.paths[origin]) for origin in corpus.origins]
    family = np.unique([keeper.get(key, key) for key in originals], return_inverse=True)[1]
    columns = {}
    for peer in HASHES:
        distances = peer.distances(corpus.paths)
        wrong = np.sort(distances[np.triu(family[:, None] != family)])
        right, limits = distances[corpus.copies, corpus.origins[corpus.copies]], np.arange(128)
        best = int(
            np.argmax(np.sort(right).searchsorted(limits, "right") - wrong.searchsorted(limits, "right"))
        )
        for label, threshold in (("default", peer.default), ("best", best)):
            found = right <= threshold
            false = {"false pairs": int(wrong.searchsorted(threshold, "right"))}
            columns[f"{peer.name} {label} (≤ {threshold})"] = corpus.recall(found) | false
    return columns


def table(columns: Mapping[str, Mapping[str, float]]) -> str:
    """Columns with the same rows, in Markdown."""
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    for row in next(iter(columns.values())):
        values = (column[row] for column in columns.values())
        lines.append([row, *(f"{value:,}" if isinstance(value, int) else f"{value:.3f}" for value in values)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False))
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="Folder for the copies and the sheet."
)
@click.option("--photos", "count", default=8000, show_default=True, help="Photos to draw from the folders.")
@click.option("--per-edit", default=100, show_default=True, help="Copies to make with each edit.")
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--index", type=click.Path(exists=True, path_type=Path), help="Add the files to this index and sweep it."
)
@click.option("--hashes/--no-hashes", default=True, help="Also run pHash and PDQ.")
def main(
    folders: tuple[str, ...],
    out: Path,
    count: int,
    per_edit: int,
    seed: int,
    index: Path | None,
    hashes: bool,
) -> None:
    """Plant edited copies among the photos in FOLDERS, and count those that share a group with their source."""
    rng, every = np.random.default_rng(seed), photos(folders)
    files = [every[at].absolute() for at in rng.permutation(len(every))[:count]]
    if len(files) < per_edit * len(EDITS):
        raise click.UsageError(f"{len(files)} photos are too few for {len(EDITS)} edits; lower --per-edit")
    out.mkdir(parents=True, exist_ok=True)
    corpus = plant(files, per_edit, out.absolute(), rng)
    groups = sweep(corpus.paths, index=index)
    keeper, keys = keepers(groups), [str(path) for path in corpus.paths]
    origin = {key: keys[at] for key, at in zip(keys, corpus.origins, strict=True)}
    found = np.array([keeper.get(keys[at], "") == keeper.get(origin[keys[at]]) for at in corpus.copies])
    others = [
        (keep, copy)
        for keep, copy in pairs_of(groups)
        if origin.get(keep, keep) != origin.get(copy.key, copy.key)
    ]
    suspects = [
        (keep, copy)
        for keep, copy in others
        if copy.kind != "identical" and origin.keys() >= {keep, copy.key}
    ]
    columns = {"huesift": corpus.recall(found) | {"false pairs": len(suspects)}}
    click.echo(f"{len(files):,} photos and {len(found):,} copies\n")
    click.echo(table(columns | (hash_columns(corpus, groups) if hashes else {})))
    write_pairs(suspects[::-1], out / "pairs.tsv")
    (out / "missed.tsv").write_text(
        "".join(f"{origin[keys[at]]}\t{keys[at]}\n" for at in corpus.copies[~found]), "utf-8"
    )
    click.echo(
        f"\nhuesift's false pairs are all that were not planted, so they include the folders' own duplicates. Look at"
        f" them, most doubtful first, in {out / 'pairs.png'} and pairs.tsv. Left out: {len(others) - len(suspects):,}"
        " pairs of identical files or with other rows of the index."
    )


if __name__ == "__main__":
    main()

"""`huesift describe` and `huesift learn`."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import huesift
from huesift.cli.options import (
    Command,
    OutputFile,
    expand_sources,
    folder_options,
    format_option,
    make_workers,
    scheduler_option,
    workers_option,
)
from huesift.cli.output import counted, emit, printable, progress_bars, report_skipped, say

classes_option = click.option(
    "--classes",
    "classes_name",
    default="default",
    metavar="FILE",
    help="Colour classes from `huesift learn`, or the name static.  [default: the built-in ones]",
)


def _ranges(starts: Sequence[int]) -> list[str]:
    ends = (*starts[1:], starts[0])
    return [f"{start}-{(end - 1) % 256}" for start, end in zip(starts, ends, strict=True)]


@click.command()
@click.argument("images", nargs=-1, required=True, metavar="IMAGE...")
@classes_option
@format_option
@workers_option
def describe(images: tuple[str, ...], classes_name: str, output_format: str, workers: int | None) -> None:
    """Print the descriptors of images.

    The table gives the percentage of pixels by hue class (rows) and by lightness and saturation class
    (columns), then names the main colours. CSV gives the hue and qualifier shares, and JSON lines everything.

    \b
    Examples:
      huesift describe beach.jpg
      huesift describe *.jpg --classes static --format jsonl
    """
    from huesift.cli.queries import query_batches

    classes = huesift.Classes.load(classes_name)
    hues, qualifiers = classes.shape
    with make_workers(workers) as pool:
        found = (each for batch in query_batches(images, classes, pool) for each in zip(*batch, strict=True))
        if output_format == "table":
            for number, (path, descriptor) in enumerate(found):
                _print_matrix(path, descriptor, first=not number)
            return
        emit(
            (_record(path, descriptor) for path, descriptor in found),
            output_format,
            columns=[
                "path",
                *(f"h{n}" for n in range(hues - 1)),
                "gray",
                *(f"q{n}" for n in range(qualifiers)),
            ],
            rows=lambda record: [(record["path"], *record["hue"], *record["qualifier"])],
        )


def _record(path: str, descriptor: "huesift.Descriptor") -> dict[str, Any]:
    names = ("hue", "qualifier", "matrix", "rgb", "hsv", "layout", "edges", "embedding")
    dominant = [{"rgb": rgb, "share": share} for rgb, share in descriptor.dominant]
    return {
        "path": path,
        **{name: getattr(descriptor, name).tolist() for name in names},
        "dominant": dominant,
        "colours": descriptor.colours,
    }


def _print_matrix(path: str, descriptor: "huesift.Descriptor", *, first: bool) -> None:
    """Percentages by hue class and qualifier, with the sum of each row (H) and column (Q), then the colours."""
    classes = descriptor.classes
    saturations = len(classes.saturation_starts)
    titles = [f" L{q // saturations} S{q % saturations}" for q in range(classes.shape[1])]
    shares = [[*row, hue] for row, hue in zip(descriptor.matrix, descriptor.hue, strict=True)]
    names = [*_ranges(classes.hue_starts), "gray", "Q"]
    lines = zip(names, [*shares, [*descriptor.qualifier, 1]], strict=True)
    print(("" if first else "\n") + printable(path))
    emit(
        [{}],
        "table",
        columns=["hue", *titles, "     H"],
        rows=lambda _: ((name, *(f"{100 * share:6.2f}" for share in row)) for name, row in lines),
    )
    print(", ".join(f"{name} {share:.0%}" for name, share in descriptor.colours.items()))


def _count_option(name: str, most: int, default: int) -> Callable[[Command], Command]:
    what = name.removeprefix("--").replace("-", " ").capitalize()
    return click.option(
        name, type=click.IntRange(1, most), default=default, show_default=True, help=f"{what} to learn."
    )


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option(
    "--out",
    type=OutputFile(),
    required=True,
    metavar="FILE.json",
    help="Where to write the classes.",
)
@_count_option("--hue-classes", huesift.Classes.MAX_HUES, 9)
@_count_option("--saturation-classes", huesift.Classes.MAX_SHADES, 3)
@_count_option("--lightness-classes", huesift.Classes.MAX_SHADES, 3)
@click.option(
    "--keep-share",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Also find the prefilter thresholds that keep this share of such images, such as 0.0005.",
)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.png",
    help="Draw the hue histogram with its classes.",
)
@folder_options
@format_option
@workers_option
@scheduler_option
def learn(
    sources: tuple[str, ...],
    out: Path,
    hue_classes: int,
    saturation_classes: int,
    lightness_classes: int,
    keep_share: float | None,
    plot: Path | None,
    exclude: tuple[str, ...],
    min_size: int,
    output_format: str,
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Learn equally populated hue, saturation and lightness classes from a collection.

    \b
    Examples:
      huesift learn ~/Pictures --out classes.json --plot hues.png
      huesift learn shards/*.tar --out classes.json --keep-share 0.0005
      huesift index ~/Pictures --index photos.huesift --classes classes.json
    """
    with make_workers(workers, scheduler) as pool, progress_bars() as progress:
        learned = huesift.learn(
            expand_sources(sources),
            hues=hue_classes,
            saturations=saturation_classes,
            lightnesses=lightness_classes,
            keep_share=keep_share,
            plot=plot,
            exclude=exclude,
            min_size=min_size,
            workers=pool,
            progress=progress,
        )
    report_skipped(learned.skipped)
    record = learned.to_json()
    learned.classes.save(out, **record)
    columns = ["channel", "class", "levels", "share"]
    emit([record], output_format, columns=columns, rows=_class_rows)
    say(
        f"{counted(learned.images, 'image')} read, {len(learned.skipped):,} skipped; classes written to {out}"
    )
    say(
        f"hue entropy {learned.entropy('hue'):.3f} bits, of at most {math.log2(hue_classes):.3f}; "
        f"the nine static classes give {learned.entropy('hue', huesift.Classes.load('static')):.3f}"
    )
    if (found := learned.thresholds) is not None:
        say(
            f"prefilter with hue_min={found.hue_min:.4g}, hue_max={found.hue_max:.4g} and "
            f"qualifier_min={found.qualifier_min:.4g} keeps {found.kept:.3%} of the sample"
        )


def _class_rows(record: dict[str, Any]) -> Iterator[Sequence[object]]:
    for channel in ("hue", "saturation", "lightness"):
        classes = zip(_ranges(record[f"{channel}_starts"]), record[f"{channel}_shares"], strict=True)
        yield from ((channel, number, *each) for number, each in enumerate(classes))


COMMANDS = [describe, learn]

"""The commands that build and look after an index."""

import dataclasses
from pathlib import Path

import click

import huesift
from huesift import InputError, StoreError
from huesift.cli.options import (
    Field,
    column_options,
    expand_sources,
    filter_options,
    folder_options,
    format_option,
    index_option,
    make_workers,
    quick_option,
    scheduler_option,
    workers_option,
)
from huesift.cli.output import byte_size, counted, emit, progress_bars, report_summary, say


@click.command("index")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@index_option
@click.option("--classes", "classes_path", metavar="FILE", help="Colour classes from `huesift learn`.")
@click.option(
    "--labels",
    "labels_path",
    type=click.Path(path_type=Path),
    metavar="FILE.csv",
    help="A path and its label on each line, for `huesift classify`.",
)
@click.option(
    "--meta",
    type=Field(),
    multiple=True,
    help="Give all these images a metadata field; NAME= takes it away. May be repeated.",
)
@column_options
@quick_option
@folder_options
@workers_option
@scheduler_option
def index_command(
    sources: tuple[str, ...],
    index_path: Path,
    classes_path: str | None,
    labels_path: Path | None,
    meta: tuple[tuple[str, str | int], ...],
    image_column: str | None,
    label_column: str | None,
    quick: bool,
    exclude: tuple[str, ...],
    min_size: int,
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Add images to an index, or bring it up to date.

    A SOURCE is a file, a folder, a tar or zip archive, a Parquet file, a CSV file of paths, a URL such as
    s3://bucket/prefix, or - for a list of these on standard input. Only new and changed files are read. Files that
    have gone from the named folders are dropped.

    \b
    Examples:
      huesift index ~/Pictures --index photos.huesift
      huesift index shards/*.tar --index train.huesift --min-size 64
      huesift index sellers/7 --index shop.huesift --meta seller=7
      find . -name '*.jpg' -print0 | huesift index - --index photos.huesift
    """
    fields = {name: None if value == "" else value for name, value in meta}
    if len(fields) < len(set(meta)):
        raise click.UsageError("--meta gives one name two values; an image has one value for each field")
    labels = None if labels_path is None else huesift.read_labels(labels_path)
    classes = None if classes_path is None else huesift.Classes.load(classes_path)
    items = expand_sources(sources)
    with (
        make_workers(workers, scheduler) as pool,
        huesift.Index.open(index_path, create=True, quick=quick, classes=classes, workers=pool) as index,
    ):
        with progress_bars() as progress:
            summary = index.add(
                items,
                labels=labels,
                meta=fields,
                image_column=image_column,
                label_column=label_column,
                exclude=exclude,
                min_size=min_size,
                progress=progress,
            )
        report_summary(summary)
        if labels is not None:
            say(f"{summary.labelled:,} of {counted(len(summary.ids), 'file')} named in {labels_path}")
        say(f"{index_path} holds {counted(len(index), 'image')}")


@click.command()
@index_option
@format_option
def info(index_path: Path, output_format: str) -> None:
    """Show what an index holds.

    \b
    Examples:
      huesift info --index photos.huesift
      huesift info --index photos.huesift --format jsonl
    """
    with huesift.Index.open(index_path) as index:
        record = {"path": str(index.path), **dataclasses.asdict(index.stats()), **index.classes.to_json()}
    emit([record], output_format, columns=("field", "value"), rows=dict.items)


@click.command()
@index_option
@format_option
def check(index_path: Path, output_format: str) -> None:
    """Verify the checksums of an index. Exits with 1 if it is damaged.

    \b
    Examples:
      huesift check --index photos.huesift
    """
    with huesift.Index.open(index_path) as index:
        problems, images = index.check(), len(index)
    if problems:
        emit(
            ({"fault": fault} for fault in problems),
            output_format,
            columns=["fault"],
            rows=lambda one: [[one["fault"]]],
        )
        raise StoreError(f"{index_path} has {counted(len(problems), 'fault')}")
    say(f"{index_path} is sound: {counted(images, 'image')}")


@click.command()
@index_option
@workers_option
def compact(index_path: Path, workers: int | None) -> None:
    """Rewrite an index as few shards, without its removed rows. Searches can go on meanwhile.

    \b
    Examples:
      huesift compact --index photos.huesift
    """
    with huesift.Index.open(index_path, workers=workers) as index:
        before = index.stats().bytes
        index.compact()
        say(f"{index_path} went from {byte_size(before)} to {byte_size(index.stats().bytes)}")


@click.command()
@click.argument("names", nargs=-1, metavar="[KEY_OR_SOURCE]...")
@index_option
@filter_options
@click.option("--erase", is_flag=True, help="Leave nothing of any removed image in the index folder.")
def remove(
    names: tuple[str, ...],
    index_path: Path,
    where: dict[str, list[str | int]] | None,
    unless: dict[str, list[str | int]] | None,
    erase: bool,
) -> None:
    """Take images out of an index. Their files are not touched.

    Name keys, files, folders, archives or URLs, or - for a list of these on standard input. --where and --unless
    choose by metadata: among those names, or in the whole index if there are none.

    \b
    Examples:
      huesift remove ~/Pictures/2019 --index photos.huesift
      huesift remove upload-17 --index uploads.huesift
      huesift remove --where seller=7 --erase --index shop.huesift
    """
    if not (names or where or unless):
        raise click.UsageError("give a KEY_OR_SOURCE, --where or --unless")
    with huesift.Index.open(index_path) as index:
        given = expand_sources(names) if names else None
        removed, unknown = index.remove_sources(given, where=where, unless=unless, erase=erase)
    # An erasure that is repeated after a kill finds its images removed already.
    if unknown and not removed and not erase:
        raise InputError(f"{index_path} has nothing at or under {unknown[0]}; check the name")
    for name in unknown:
        say(f"skipped {name}: not in the index")
    say(
        f"{counted(removed, 'image')} removed"
        + (", and all that was ever removed is erased" if erase else "")
    )


@click.command()
@index_option
@click.option(
    "--to",
    "target",
    type=click.Path(path_type=Path),
    required=True,
    metavar="DIR",
    help="A new or empty folder.",
)
def backup(index_path: Path, target: Path) -> None:
    """Copy an index as it is at one moment. Searches and writes can go on meanwhile.

    The copy is an index like any other.

    \b
    Examples:
      huesift backup --index photos.huesift --to backups/monday
    """
    with huesift.Index.open(index_path) as index:
        say(f"{target} holds a copy of {counted(index.backup(target), 'image')}")


COMMANDS = [index_command, info, check, compact, remove, backup]

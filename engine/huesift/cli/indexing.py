"""The commands that build and look after an index."""

import contextlib
from pathlib import Path
from typing import Any

import click

from huesift.cli.options import (
    expand_sources,
    folder_options,
    format_option,
    index_option,
    make_workers,
    scheduler_option,
    workers_option,
)
from huesift.cli.output import byte_size, counted, emit, progress_bars, report_summary, say
from huesift.errors import InputError, StoreError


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
@folder_options
@workers_option
@scheduler_option
def index_command(
    sources: tuple[str, ...],
    index_path: Path,
    classes_path: str | None,
    labels_path: Path | None,
    exclude: tuple[str, ...],
    min_size: int,
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Add images to an index, or bring it up to date.

    A SOURCE is a file, a folder, a tar or zip archive, a URL such as s3://bucket/prefix, or - for a list of
    these on standard input. Only new and changed files are read. Files that have gone from the named folders
    are dropped.

    \b
    Examples:
      huesift index ~/Pictures --index photos.huesift
      huesift index shards/*.tar --index train.huesift --min-size 64
      find . -name '*.jpg' -print0 | huesift index - --index photos.huesift
    """
    from huesift.describe.classes import Classes
    from huesift.ingest.adding import add, labels_by_key
    from huesift.opening import open_store

    classes = None if classes_path is None else Classes.load(classes_path)
    labels = None
    if labels_path is not None:
        from huesift.study.labels import read_labels

        labels = labels_by_key(read_labels(labels_path))
    items = expand_sources(sources)
    with (
        make_workers(workers, scheduler) as pool,
        contextlib.closing(open_store(index_path, create=True, classes=classes, workers=workers)) as store,
    ):
        with progress_bars() as progress:
            summary = add(
                store,
                items,
                workers=pool,
                labels=labels,
                exclude=exclude,
                min_size=min_size,
                progress=progress,
            )
        report_summary(summary)
        snapshot = store.snapshot()
        if labels is not None:
            labelled = sum(key in labels for key in snapshot.keys(snapshot.find_ids(summary.ids)))
            say(f"{labelled:,} of {counted(len(summary.ids), 'file')} named in {labels_path}")
        say(f"{index_path} holds {counted(len(snapshot), 'image')}")


def _disk_bytes(folder: Path) -> int:
    total = 0
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):  # a writer may be at work
            total += path.stat().st_size
    return total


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
    from huesift.opening import open_store

    with contextlib.closing(open_store(index_path)) as store:
        snapshot = store.snapshot()
        unreadable = len(snapshot.slots(broken=True))
        record: dict[str, Any] = {
            "path": str(store.path),
            "images": len(snapshot),
            "unreadable": unreadable,
            "removed": snapshot.end - len(snapshot) - unreadable,
            "segments": len(snapshot.segments),
            "bytes": _disk_bytes(store.path),
            **store.settings["classes"],
        }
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
    from huesift.opening import open_store

    with contextlib.closing(open_store(index_path)) as store:
        problems, images = store.check(), len(store.snapshot())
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
    from huesift.opening import open_store

    with contextlib.closing(open_store(index_path, workers=workers)) as store:
        before = _disk_bytes(store.path)
        store.compact()
        say(f"{index_path} went from {byte_size(before)} to {byte_size(_disk_bytes(store.path))}")


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="KEY_OR_SOURCE...")
@index_option
def remove(names: tuple[str, ...], index_path: Path) -> None:
    """Take images out of an index. Their files are not touched.

    Name keys, files, folders, archives or URLs, or - for a list of these on standard input.

    \b
    Examples:
      huesift remove ~/Pictures/2019 --index photos.huesift
      huesift remove upload-17 --index uploads.huesift
    """
    from huesift.ingest.removing import remove_sources
    from huesift.opening import open_store

    with contextlib.closing(open_store(index_path)) as store:
        removed, unknown = remove_sources(store, expand_sources(names))
    if unknown and not removed:
        raise InputError(f"{index_path} has nothing at or under {unknown[0]}; check the name")
    for name in unknown:
        say(f"skipped {name}: not in the index")
    say(f"{counted(removed, 'image')} removed")


COMMANDS = [index_command, info, check, compact, remove]

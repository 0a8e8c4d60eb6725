"""`huesift dedup`."""

import contextlib
import dataclasses
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from huesift.cli.options import (
    OutputFile,
    expand_sources,
    folder_options,
    format_option,
    make_workers,
    report_option,
    scheduler_option,
    workers_option,
)
from huesift.cli.output import byte_size, counted, emit, progress_bars, report_summary, say
from huesift.results import LEVELS


@click.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option(
    "--index",
    "index_path",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Keep the sources in this index; with no SOURCE, sweep all of it.  [default: one in your cache folder]",
)
@click.option(
    "--against",
    multiple=True,
    metavar="SOURCE_OR_INDEX",
    help="Find only copies of these images, which are always kept. May be repeated.",
)
@click.option(
    "--level",
    type=click.Choice(LEVELS),
    default="edited",
    show_default=True,
    help="Each level includes the ones before it.",
)
@click.option(
    "--keep",
    default="best",
    show_default=True,
    metavar="best|oldest|largest|FOLDER",
    help="Which file of a group to keep.",
)
@report_option
@click.option(
    "--keep-list",
    type=OutputFile(),
    metavar="FILE",
    help="Write every image that is not a copy, one a line; - for standard output.",
)
@click.option(
    "--drop-list",
    type=OutputFile(),
    metavar="FILE",
    help="Write the copies, one a line; - for standard output.",
)
@click.option("--null", "-0", is_flag=True, help="End each name in those lists with NUL.")
@folder_options
@format_option
@workers_option
@scheduler_option
def dedup(
    sources: tuple[str, ...],
    index_path: Path | None,
    against: tuple[str, ...],
    level: str,
    keep: str,
    report: Path | None,
    keep_list: Path | None,
    drop_list: Path | None,
    null: bool,
    exclude: tuple[str, ...],
    min_size: int,
    output_format: str,
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Group the copies in a collection, and pick one to keep. Nothing is moved or deleted.

    A SOURCE is a file, a folder, a tar or zip archive, a URL, or - for a list of these on standard input.

    \b
    Examples:
      huesift dedup ~/Pictures --report copies.html
      huesift dedup ~/Pictures --format jsonl > groups.jsonl
      huesift dedup test/ --against train/ --keep-list clean.txt
      huesift dedup --index photos.huesift --level same
    """
    if not sources and (index_path is None or exclude or min_size):
        raise click.UsageError(
            "give a SOURCE" + (" for --exclude and --min-size" if index_path else ", or --index DIR")
        )
    outputs = [os.path.realpath(path) for path in (report, keep_list, drop_list) if path]
    if len(set(outputs)) < len(outputs):
        raise click.UsageError("--report, --keep-list and --drop-list each need a file of their own")
    if scheduler and index_path is None:
        raise click.UsageError("--scheduler needs --index DIR, in a folder that the workers share")
    from huesift.copies.keeper import Keeping
    from huesift.index import Index
    from huesift.ingest.vanished import EMPTY_FOLDER
    from huesift.review.groups_file import freed_bytes, group_record, swept_folders
    from huesift.review.lists import sort_out, write_list
    from huesift.sources.folders import is_index

    Keeping(keep)  # a mistake should not wait for the sweep to end
    if index_folder := next(filter(is_index, sources), None):
        raise click.UsageError(f"{index_folder} is an index; sweep it with --index")
    items = expand_sources(sources)
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(make_workers(workers, scheduler))
        progress = stack.enter_context(progress_bars())

        def opened(path: Path | None, create: bool) -> Index:
            return stack.enter_context(Index.open(path or _cached_index(), create=create, workers=pool))

        def added(index: Index, some: Sequence[str]) -> Any:
            summary = index.add(some, exclude=exclude, min_size=min_size, progress=progress)
            if index.path != index_path:  # which rows the cache keeps is of no concern to the user
                skipped = tuple(one for one in summary.skipped if not one.reason.startswith(EMPTY_FOLDER))
                summary = dataclasses.replace(summary, skipped=skipped)
            report_summary(summary)
            return summary.ids

        index = opened(index_path, bool(sources))
        ids = added(index, items) if sources else None
        reference = None
        if any(map(is_index, against)):
            if len(against) > 1:
                raise click.UsageError("--against takes one index, or any number of sources")
            reference = opened(Path(against[0]), False), None
        elif against:
            other = opened(index_path / "against" if scheduler and index_path else None, True)
            reference = other, added(other, expand_sources(against))
        groups = index.duplicates(level, keep=keep, ids=ids, against=reference, progress=progress)

        swept = swept_folders(items)
        if report is not None:
            from huesift.report.writing import write_dedup_report

            snapshots = [each.store.snapshot() for each in (index, *(reference or ())[:1])]
            write_dedup_report(
                report, groups, snapshot=snapshots, workers=pool, progress=progress, swept=swept
            )
        if keep_list or drop_list or reference:
            kept, dropped, shared = sort_out(index, ids, reference, groups)
            if shared:
                say(f"{counted(shared, 'source')} left out, being the reference's own files or links to them")
            for path, keys in ((keep_list, kept), (drop_list, dropped)):
                if path is not None:
                    write_list(path, keys, null)
    if Path("-") not in (keep_list, drop_list):
        columns = ["group", "kind", "score", "edits", "path"]
        numbers = itertools.count(1)
        emit(
            (group_record(group, swept) for group in groups),
            output_format,
            columns=columns,
            rows=lambda record: _group_rows(next(numbers), record),
        )
    copies = sum(copy.kind != "similar" for group in groups for copy in group.copies)
    similar = sum(len(group.copies) for group in groups) - copies
    found = counted(copies, "copy", "copies") + (
        f" and {counted(similar, 'similar picture')}" if similar else ""
    )
    freed = byte_size(freed_bytes(groups))
    say(f"{counted(len(groups), 'group')} with {found}; up to {freed} can be freed without review")


def _cached_index() -> Path:
    """One for all folders, so that moved photos are known. It holds thumbnails, so only its user may read it."""
    import platformdirs

    folder = platformdirs.user_cache_path("huesift", appauthor=False)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    (folder / "index").mkdir(mode=0o700, exist_ok=True)
    return folder / "index"


def _group_rows(number: int, record: dict[str, Any]) -> Iterator[Sequence[object]]:
    yield number, "keep", None, None, record["keep"]
    for copy in record["copies"]:
        yield number, copy["kind"], copy["score"], " ".join(copy["edits"]), copy["path"]


COMMANDS = [dedup]

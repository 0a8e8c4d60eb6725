"""`huesift dedup`."""

import contextlib
import dataclasses
import itertools
import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import huesift
from huesift import LEVELS, InputError
from huesift.cli.options import (
    OutputFile,
    expand_sources,
    folder_options,
    format_option,
    make_workers,
    quick_option,
    report_option,
    scheduler_option,
    workers_option,
)
from huesift.cli.output import byte_size, counted, emit, progress_bars, report_summary, say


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
@quick_option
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
    quick: bool,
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
    from huesift.review import forecast_moves, group_record, key_lists, swept_folders, write_list

    huesift.check_keep(keep)  # a mistake should not wait for the sweep to end
    if index_folder := next(filter(huesift.is_index, sources), None):
        raise click.UsageError(f"{index_folder} is an index; sweep it with --index")
    if len(against) > 1 and any(map(huesift.is_index, against)):
        raise click.UsageError("--against takes one index, or any number of sources")
    items = expand_sources(sources)
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(make_workers(workers, scheduler))
        progress = stack.enter_context(progress_bars())

        def open_index(path: Path | None, create: bool) -> huesift.Index:
            folder = path or stack.enter_context(_cached_index())
            return stack.enter_context(huesift.Index.open(folder, create=create, quick=quick, workers=pool))

        def add_to(index: huesift.Index, names: Sequence[str]) -> huesift.Summary:
            summary = index.add(names, exclude=exclude, min_size=min_size, progress=progress)
            if index.path != index_path:  # the cached index: do not report rows kept for an empty folder
                skipped = tuple(
                    one for one in summary.skipped if not one.reason.startswith(huesift.EMPTY_FOLDER)
                )
                summary = dataclasses.replace(summary, skipped=skipped)
            report_summary(summary)
            return summary

        index, ids = open_index(index_path, bool(sources)), None
        if sources:
            _require_images(summary := add_to(index, items))
            ids = summary.ids
        elif not len(index):
            raise InputError(f"the index at {index_path} holds no images; add some with `huesift index`")
        reference: tuple[huesift.Index, Any] | None = None
        if against and huesift.is_index(against[0]):
            reference = open_index(Path(against[0]), False), None
        elif against:
            other = open_index(index_path / "against" if scheduler and index_path else None, True)
            reference = other, add_to(other, expand_sources(against)).ids
        # Sources have just been given their keypoints; an index that is swept as it stands has not.
        for given in ([] if sources else [index]) + (
            [reference[0]] if reference and reference[1] is None else []
        ):
            if not quick and (lacking := given.stats().without_keypoints):
                say(
                    f"{given.path} has {counted(lacking, 'image')} without keypoints, matched only as whole pictures; "
                    "`huesift index` on their sources adds them"
                )
        groups = index.duplicates(level, keep=keep, ids=ids, against=reference, progress=progress)

        swept = swept_folders(items)
        forecast = forecast_moves(groups, swept=swept, workers=pool, progress=progress)
        if report is not None:
            from huesift.report import write_dedup_report

            snapshots = [each.store.snapshot() for each in (index, *(reference or ())[:1])]
            write_dedup_report(
                report,
                groups,
                snapshot=snapshots,
                workers=pool,
                progress=progress,
                swept=swept,
                steps=forecast.steps,
            )
        if keep_list or drop_list or reference:
            lists = key_lists(index, groups, ids=ids, against=reference)
            if lists.shared:
                say(
                    f"{counted(lists.shared, 'source')} left out, being the reference's own files or links to them"
                )
            for path, keys in ((keep_list, lists.keep), (drop_list, lists.drop)):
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
    say(
        f"{counted(len(groups), 'group')} with {found}; {byte_size(forecast.freed)} can be freed without review"
    )


@contextlib.contextmanager
def _cached_index() -> Iterator[Path]:
    """The folder of the index that is used without --index.

    All sweeps share it, so that moved photos are recognised. It holds thumbnails, so only its user may read it.
    """
    if folder := huesift.private_folder("index"):
        yield folder
    else:
        say(
            "your cache folder cannot be written to, so the next run reads every file again; --index DIR avoids that"
        )
        with tempfile.TemporaryDirectory(prefix="huesift-", ignore_cleanup_errors=True) as temporary:
            yield Path(temporary)


def _require_images(summary: "huesift.Summary") -> None:
    """Without this, a wrong path or a missing decoder would read as "no copies"."""
    if summary.added or summary.unchanged or summary.moved or summary.too_small:
        return
    found = []
    if summary.skipped:
        ((reason, _),) = Counter(one.reason for one in summary.skipped).most_common(1)
        found.append(f"{counted(len(summary.skipped), 'file')} that could not be read (most often: {reason})")
    if summary.online_only:
        found.append(counted(summary.online_only, "online-only file"))
    if summary.other_files:
        found.append(f"{counted(summary.other_files, 'file')} of other kinds")
    nothing = "no files, apart from any that are excluded or lie in a trash, cache or Photos library"
    raise InputError(f"no image could be read; found {' and '.join(found) or nothing}")


def _group_rows(number: int, record: dict[str, Any]) -> Iterator[Sequence[object]]:
    yield number, "keep", None, None, record["keep"]
    for copy in record["copies"]:
        yield number, copy["kind"], copy["score"], " ".join(copy["edits"]), copy["path"]


COMMANDS = [dedup]

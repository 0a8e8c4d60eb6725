"""`huesift dedup`."""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import huesift
from huesift import LEVELS
from huesift.cli.lists import check_outputs, list_options, write_lists
from huesift.cli.options import (
    column_options,
    expand_sources,
    folder_options,
    format_option,
    quick_option,
    report_option,
    scheduler_option,
    workers_option,
)
from huesift.cli.output import byte_size, counted, emit, say
from huesift.cli.scanning import Scan, Selection, cache_option, check_sources, scanning

if TYPE_CHECKING:
    from huesift.review import Forecast


@click.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@cache_option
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
@list_options("the copies and the broken files")
@quick_option
@column_options
@folder_options
@format_option
@workers_option
@scheduler_option
def dedup(
    sources: tuple[str, ...],
    index_path: Path | None,
    against: tuple[str, ...],
    level: huesift.Level,
    keep: str,
    report: Path | None,
    keep_list: Path | None,
    drop_list: Path | None,
    null: bool,
    quick: bool,
    image_column: str | None,
    label_column: str | None,
    exclude: tuple[str, ...],
    min_size: int,
    output_format: str,
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Group the copies in a collection, and pick one to keep. Nothing is moved or deleted.

    A SOURCE is a file, a folder, a tar or zip archive, a Parquet file, a CSV file of paths, a URL, or - for a list of
    these on standard input.

    \b
    Examples:
      huesift dedup ~/Pictures --report copies.html
      huesift dedup ~/Pictures --format jsonl > groups.jsonl
      huesift dedup train/ --against test/ --keep-list clean.txt
      huesift dedup --index photos.huesift --level same
    """
    check_sources(sources, index_path, filtered=bool(exclude or min_size), scheduler=scheduler)
    check_outputs(report, keep_list, drop_list)
    if len(against) > 1 and any(map(huesift.is_index, against)):
        raise click.UsageError("--against takes one index, or any number of sources")
    huesift.check_keep(keep)  # a mistake should not wait for the sweep to end
    from huesift.review import forecast_moves, key_lists, swept_folders

    items = expand_sources(sources)
    swept = swept_folders(items)
    with scanning(
        index_path,
        quick=quick,
        image_column=image_column,
        label_column=label_column,
        exclude=exclude,
        min_size=min_size,
        workers=workers,
        scheduler=scheduler,
    ) as scan:
        index, ids = own = scan.add(items if sources else None)
        reference = _reference(scan, against)
        selections = [own, reference] if reference else [own]
        if not quick:
            _note_missing_keypoints(selections)
        groups = index.duplicates(level, keep=keep, ids=ids, against=reference, progress=scan.progress)
        forecast = forecast_moves(groups, swept=swept, workers=scan.pool, progress=scan.progress)
        if report is not None:
            from huesift.report import write_dedup_report

            write_dedup_report(
                report,
                groups,
                snapshot=[each.store.snapshot() for each, _ in selections],
                workers=scan.pool,
                progress=scan.progress,
                swept=swept,
                steps=forecast.steps,
                folders=() if reference else _folder_summary(scan, items, groups, forecast, keep),
            )
        if keep_list or drop_list or reference:
            lists = key_lists(index, groups, ids=ids, against=reference)
            keepers = [group.keep for group in groups if not group.keeper.reference]
            write_lists(index, lists, keep_list, drop_list, null, keepers)
    if Path("-") not in (keep_list, drop_list):
        _print_groups(groups, swept, output_format)
    say(f"{_count_copies(groups)}; {byte_size(forecast.freed)} can be freed without review")
    if disputed := sum(len(group.labels) > 1 for group in groups):
        say(f"{counted(disputed, 'group')} whose labels disagree")


def _reference(scan: Scan, against: Sequence[str]) -> Selection | None:
    if not against:
        return None
    if huesift.is_index(against[0]):
        return scan.open(Path(against[0]), create=False), None
    shared = scan.index_path if scan.pool.client is not None else None  # a cluster cannot reach the cache
    index = scan.open(shared and shared / "against", create=True)
    return index, scan.add_to(index, expand_sources(against)).ids


def _folder_summary(
    scan: Scan, items: Sequence[str], groups: Sequence["huesift.Group"], forecast: "Forecast", keep: str
) -> list[dict[str, Any]]:
    """What a report opens with. It stays true after `apply`, and reads only the ends of videos."""
    from huesift.review import folder_record

    if not (folders := list(filter(os.path.isdir, items))):
        return []
    ranked = huesift.rank_folders(
        folders,
        groups,
        keep=keep if os.path.isdir(keep) else None,
        exclude=scan.exclude,
        leaving=(step.path for step in forecast.steps if step.action == "move"),
        thorough=False,
        workers=scan.pool,
        progress=scan.progress,
    )
    return list(map(folder_record, ranked))


def _note_missing_keypoints(selections: Sequence[Selection]) -> None:
    """Sources have just been given their keypoints; an index that is swept as it stands has not."""
    for index, ids in selections:
        if ids is None and (lacking := index.stats().without_keypoints):
            say(
                f"{index.path} has {counted(lacking, 'image')} without keypoints, matched only as whole pictures; "
                "`huesift index` on their sources adds them"
            )


def _print_groups(groups: Sequence["huesift.Group"], swept: Sequence[str], output_format: str) -> None:
    from huesift.review import group_record

    numbers = itertools.count(1)
    labelled = any("label" in member.meta for group in groups for member in (group.keeper, *group.copies))
    columns = ["group", "kind", "score", "edits", "path", *["label"] * labelled]
    emit(
        (group_record(group, swept) for group in groups),
        output_format,
        columns=columns,
        rows=lambda record: (row[: len(columns)] for row in _group_rows(next(numbers), record)),
    )


def _count_copies(groups: Sequence["huesift.Group"]) -> str:
    copies = sum(copy.kind != "similar" for group in groups for copy in group.copies)
    similar = sum(len(group.copies) for group in groups) - copies
    found = f"{counted(len(groups), 'group')} with {counted(copies, 'copy', 'copies')}"
    return found + (f" and {counted(similar, 'similar picture')}" if similar else "")


def _group_rows(number: int, record: dict[str, Any]) -> Iterator[Sequence[object]]:
    labels = {path: file.get("meta", {}).get("label") for path, file in record["files"].items()}
    yield number, "keep", None, None, record["keep"], labels[record["keep"]]
    for copy in record["copies"]:
        yield number, copy["kind"], copy["score"], " ".join(copy["edits"]), copy["path"], labels[copy["path"]]


COMMANDS = [dedup]

"""`huesift folders`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import huesift
from huesift.cli.options import expand_sources, folder_options, format_option, quick_option, workers_option
from huesift.cli.output import byte_size, counted, emit, say
from huesift.cli.scanning import check_sources, scanning

#: The table names this many places and files of each folder. The other formats name all.
_SHOWN = 5


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option(
    "--keep",
    type=click.Path(exists=True, file_okay=False),
    metavar="FOLDER",
    help="Offer nothing in this folder.",
)
@click.option(
    "--index",
    "index_path",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Keep the sources in this index.  [default: one in your cache folder]",
)
@quick_option
@folder_options
@format_option
@workers_option
def folders(
    sources: tuple[str, ...],
    keep: str | None,
    index_path: Path | None,
    quick: bool,
    exclude: tuple[str, ...],
    min_size: int,
    output_format: str,
    workers: int | None,
) -> None:
    """Rank folders by how much of their content is also elsewhere, and list what is only there.

    Every file counts: videos and documents too. All the listed folders can be deleted together, once the files
    that are only there are saved. Nothing is moved or deleted.

    \b
    Examples:
      huesift folders ~/Pictures /media/usb/backup
      huesift folders ~/Pictures /media/usb --keep ~/Pictures --format jsonl
    """
    check_sources(sources, index_path)
    items = expand_sources(sources)
    if wrong := next((item for item in items if not os.path.isdir(item)), None):
        raise huesift.InputError(f"{wrong} is not a folder; name folders on this machine's disks")
    from huesift.review import folder_record

    # Only whole pictures can be redundant, so keypoints are of use only to an index that the user keeps.
    quick = quick or index_path is None
    with scanning(index_path, quick=quick, exclude=exclude, min_size=min_size, workers=workers) as scan:
        index = scan.open(index_path, create=True)
        groups = index.duplicates("same", ids=scan.add_to(index, items).ids, progress=scan.progress)
        ranked = huesift.rank_folders(
            items, groups, keep=keep, exclude=exclude, workers=scan.pool, progress=scan.progress
        )
    if output_format == "table":
        columns, rows = ["redundant", "of", "files", "answer", "path"], _table_rows
    else:
        columns, rows = (
            ["folder", "files", "bytes", "redundant_bytes", "can_delete", "role", "path"],
            _csv_rows,
        )
    emit(map(folder_record, ranked), output_format, columns=columns, rows=rows)
    offered = [folder for folder in ranked if folder.can_delete]
    freed, others = byte_size(sum(folder.bytes for folder in offered)), len(ranked) - len(offered)
    say(f"{counted(len(offered), 'folder')} can be deleted, freeing {freed}; {others:,} partly redundant")


def _table_rows(record: dict[str, Any]) -> Iterator[Sequence[object]]:
    only_here, also_in = record["only_here"], record["also_in"]
    answer = "can be deleted" if record["can_delete"] else f"save {counted(len(only_here), 'file')} first"
    sizes = byte_size(record["redundant_bytes"]), byte_size(record["bytes"])
    yield *sizes, record["files"], answer, record["folder"]
    for label, paths in (("  also in", [place["folder"] for place in also_in]), ("  only here", only_here)):
        for path in paths[:_SHOWN]:
            yield None, None, None, label, path
        if len(paths) > _SHOWN:
            yield None, None, None, label, f"and {len(paths) - _SHOWN:,} more; --format csv lists all"


def _csv_rows(record: dict[str, Any]) -> Iterator[Sequence[object]]:
    folder = [record[name] for name in ("folder", "files", "bytes", "redundant_bytes", "can_delete")]
    yield from ([*folder, "also in", place["folder"]] for place in record["also_in"])
    yield from ([*folder, "only here", path] for path in record["only_here"])


COMMANDS = [folders]

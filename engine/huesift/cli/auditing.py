"""`huesift audit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import huesift
from huesift import FAULTS
from huesift.cli.lists import check_outputs, list_options, write_lists
from huesift.cli.options import (
    column_options,
    expand_sources,
    folder_options,
    format_option,
    report_option,
    scheduler_option,
    workers_option,
)
from huesift.cli.output import counted, emit, say
from huesift.cli.scanning import cache_option, check_sources, scanning


@click.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@cache_option
@click.option(
    "--fault",
    "faults",
    type=click.Choice(FAULTS),
    multiple=True,
    help="Look only for this fault. May be repeated.  [default: all]",
)
@click.option(
    "--tiny",
    type=click.IntRange(min=0),
    metavar="PIXELS",
    help="An image with a shorter side is tiny.  [default: 32; also icons among large images]",
)
@report_option
@list_options("the images with a fault")
@column_options
@folder_options
@format_option
@workers_option
@scheduler_option
def audit(
    sources: tuple[str, ...],
    index_path: Path | None,
    faults: tuple[str, ...],
    tiny: int | None,
    report: Path | None,
    keep_list: Path | None,
    drop_list: Path | None,
    null: bool,
    image_column: str | None,
    label_column: str | None,
    exclude: tuple[str, ...],
    min_size: int,
    output_format: str,
    workers: int | None,
    scheduler: str | None,
) -> None:
    """List the images that are broken, blank, dark, blurry or tiny. Nothing is moved or deleted.

    A SOURCE is anything that `dedup` takes.

    \b
    Examples:
      huesift audit train/ --report faults.html --drop-list drop.txt
      huesift audit ~/Pictures --fault blurry --format jsonl
    """
    check_sources(sources, index_path, filtered=bool(exclude or min_size), scheduler=scheduler)
    check_outputs(report, keep_list, drop_list)
    items = expand_sources(sources)
    with scanning(
        index_path,
        quick=False,
        image_column=image_column,
        label_column=label_column,
        exclude=exclude,
        min_size=min_size,
        workers=workers,
        scheduler=scheduler,
    ) as scan:
        index, ids = scan.add(items if sources else None, broken=True)
        audits = index.audit(faults or FAULTS, ids=ids, tiny=tiny, progress=scan.progress)
        by_fault = {name: [each for each in audits if name in each.faults] for name in FAULTS}
        if report is not None:
            from huesift.report import write_gallery

            sections = [(name, _worst_first(name, found)) for name, found in by_fault.items() if found]
            write_gallery(
                report, sections, snapshot=index.store.snapshot(), workers=scan.pool, progress=scan.progress
            )
        if keep_list or drop_list:
            from huesift.review import audit_lists

            write_lists(index, audit_lists(index, audits, ids=ids), keep_list, drop_list, null)
    if Path("-") not in (keep_list, drop_list):
        emit(
            map(_record, audits),
            output_format,
            columns=["faults", "path"],
            rows=lambda record: [(" ".join(record["faults"]), record["path"])],
        )
    counts = ", ".join(f"{len(found):,} {name}" for name, found in by_fault.items() if found)
    say(f"{counted(len(audits), 'image')} with faults" + (counts and f": {counts}"))


def _record(audit: "huesift.Audit") -> dict[str, Any]:
    names = (
        "faults",
        "reason",
        "width",
        "height",
        "brightness",
        "contrast",
        "sharpness",
        "hash",
        "size",
        "meta",
    )
    return {"path": audit.key, **{name: getattr(audit, name) for name in names}}


def _worst_first(fault: str, audits: Sequence["huesift.Audit"]) -> list[tuple[str, str]]:
    """Each image's key, and the measure that gave it the fault."""
    if fault == "broken":
        return [(each.key, each.reason) for each in audits]
    measure = {"blank": "contrast", "dark": "brightness", "blurry": "sharpness", "tiny": "short side"}[fault]
    values = [min(each.width, each.height) if fault == "tiny" else getattr(each, measure) for each in audits]
    return [
        (key, f"{measure} {value:g}")
        for value, key in sorted(zip(values, (each.key for each in audits), strict=True))
    ]


COMMANDS = [audit]

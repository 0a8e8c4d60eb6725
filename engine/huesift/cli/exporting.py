"""`huesift export`."""

from pathlib import Path

import click

import huesift
from huesift.cli.options import exclude_option, expand_sources, image_column_option
from huesift.cli.output import counted, progress_bars, say


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option(
    "--drop-list",
    "drop_lists",
    type=click.Path(path_type=Path),
    multiple=True,
    required=True,
    metavar="FILE",
    help="The images to leave out, as `dedup` or `audit` wrote them. May be repeated.",
)
@click.option("--out", required=True, metavar="DIR", help="Each source is written here, under its own name.")
@click.option("--link", is_flag=True, help="Link the files that stay as they are, in place of copying them.")
@image_column_option
@exclude_option
def export(
    sources: tuple[str, ...],
    drop_lists: tuple[Path, ...],
    out: str,
    link: bool,
    image_column: str | None,
    exclude: tuple[str, ...],
) -> None:
    """Write a data set again in its own layout, without the dropped images. The sources are not changed.

    A SOURCE is a folder, a Parquet file, a tar or zip archive, a CSV file of paths, a URL, or - for a list of these
    on standard input. After an interruption, run the same command again.

    \b
    Examples:
      huesift export raw/train --drop-list drop.txt --out clean
      huesift export photos/ --drop-list copies.txt --drop-list faults.txt --out clean --link
    """
    with progress_bars() as progress:
        done = huesift.export(
            expand_sources(sources),
            drop_list=drop_lists,
            out=out,
            link=link,
            image_column=image_column,
            exclude=exclude,
            progress=progress,
        )
    say(f"{counted(done.files, 'file')} written to {out}, without {counted(done.dropped, 'image')}")


COMMANDS = [export]

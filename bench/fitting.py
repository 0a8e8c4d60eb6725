"""What the scripts that fit weights share. None writes over the shipped weights unless it is told to."""

from collections.abc import Iterable
from pathlib import Path

import click

out_option = click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="Where the weights go. The files that they were fitted on are listed beside them, in a .txt file.",
)


def record_files(out: Path, paths: Iterable[str | Path]) -> None:
    """List each file with its folder's name, which is its class or split."""
    names = (f"{Path(path).parent.name}/{Path(path).name}\n" for path in paths)
    out.with_suffix(".txt").write_text("".join(names), "utf-8")

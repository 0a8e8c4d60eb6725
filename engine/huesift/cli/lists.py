"""The keep list and the drop list, which `dedup` and `audit` both write."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from huesift.cli.options import Command, OutputFile
from huesift.cli.output import counted, say

if TYPE_CHECKING:
    from huesift import Index
    from huesift.review import KeyLists


def list_options(dropped: str) -> Callable[[Command], Command]:
    """Add `keep_list`, `drop_list` and `null`. `dropped` names what the drop list holds."""

    def add(command: Command) -> Command:
        command = click.option("--null", "-0", is_flag=True, help="End each name in those lists with NUL.")(
            command
        )
        for name, holds in (("--keep-list", "every other image"), ("--drop-list", dropped)):
            text = f"Write {holds}, one a line; - for standard output."
            command = click.option(name, type=OutputFile(), metavar="FILE", help=text)(command)
        return command

    return add


def check_outputs(*paths: Path | None) -> None:
    outputs = [os.path.realpath(path) for path in paths if path]
    if len(set(outputs)) < len(outputs):
        raise click.UsageError("--report, --keep-list and --drop-list each need a file of their own")


def write_lists(
    index: "Index",
    lists: "KeyLists",
    keep_list: Path | None,
    drop_list: Path | None,
    null: bool,
    keepers: Iterable[str] = (),
) -> None:
    from huesift.review import write_list, write_record

    if lists.shared:
        say(f"{counted(lists.shared, 'source')} left out, being the reference's own files or links to them")
    if lists.broken and drop_list:
        say(f"the drop list also holds {counted(lists.broken, 'broken file')}")
    for path, keys in ((keep_list, lists.keep), (drop_list, lists.drop)):
        if path is not None:
            write_list(path, keys, null)
    if drop_list is not None:
        write_record(drop_list, index, lists.drop, lists.keep, keepers, lists.in_reference)

"""Options that several commands share."""

import codecs
import contextlib
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click

import huesift
from huesift import InputError

Command = TypeVar("Command", bound=Callable[..., Any])

_UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "jsonl", "csv"]),
    default="table",
    show_default=True,
    help="How to print the results.",
)
workers_option = click.option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="Cores to use.  [default: all that this process may use]",
)
index_option = click.option(
    "--index",
    "index_path",
    type=click.Path(path_type=Path),
    required=True,
    metavar="DIR",
    help="The index folder.",
)
quick_option = click.option(
    "--quick",
    is_flag=True,
    help="Work without keypoints: faster and smaller, but finds only copies of whole pictures.",
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address, such as tcp://host:8786."
)


class OutputFile(click.ParamType):  # type: ignore[type-arg]
    """A file to write. It is checked before the work starts, and is never a picture: `--report *.jpg` is a slip."""

    name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(value)
        if path.is_dir() or not path.absolute().parent.is_dir():
            self.fail(f"{path} is a folder, or lies in no folder; name a file in one that exists")
        if path.is_file() and huesift.is_index(path.parent):
            self.fail(f"{path} lies in an index, and would be overwritten; name a file elsewhere")
        if huesift.holds_images(path):
            self.fail(f"{path} is a picture or an archive, and would be overwritten; name another file")
        return path


report_option = click.option(
    "--report", type=OutputFile(), metavar="FILE.html", help="Also write a page that shows the results."
)


exclude_option = click.option(
    "--exclude",
    multiple=True,
    metavar="PATTERN",
    help="Pass over files and folders that match, such as '*.gif'. May be repeated.",
)
image_column_option = click.option(
    "--image-column",
    metavar="NAME",
    help="The column of images, or of their paths, in Parquet and CSV files.",
)


def column_options(command: Command) -> Command:
    """Add `image_column` and `label_column`."""
    label = click.option("--label-column", metavar="NAME", help="The column of labels in those files.")
    return image_column_option(label(command))


def folder_options(command: Command) -> Command:
    """Add `exclude` and `min_size`."""
    min_size = click.option(
        "--min-size",
        type=click.IntRange(min=0),
        default=0,
        metavar="PIXELS",
        help="Pass over images with a side shorter than this.",
    )
    return exclude_option(min_size(command))


class Field(click.ParamType):  # type: ignore[type-arg]
    """A metadata field and its value, which is a whole number if it is written as Python would print one."""

    name = "NAME=VALUE"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, str | int]:
        name, equals, text = value.partition("=")
        if not name or not equals:
            self.fail(f"{value!r} is no NAME=VALUE; give one such as seller=7")
        is_number = re.fullmatch("0|-?[1-9][0-9]{0,18}", text) and -(2**63) <= int(text) < 2**63
        return name, int(text) if is_number else text


def _conditions(
    ctx: click.Context, param: click.Parameter, fields: Iterable[tuple[str, str | int]]
) -> dict[str, list[str | int]] | None:
    """A number also matches its digits as a string, which a command line cannot tell from it."""
    conditions: dict[str, list[str | int]] = {}
    for name, value in fields:
        conditions.setdefault(name, []).extend({value, str(value)})
    return conditions or None


def filter_options(command: Command) -> Command:
    """Add `where` and `unless`, as the library takes them."""
    for name, text in (
        ("--unless", "Leave out the images with this metadata. Repeat it as for --where."),
        (
            "--where",
            "Only images with this metadata. Repeat a name for any of its values; all names must match.",
        ),
    ):
        command = click.option(name, type=Field(), multiple=True, callback=_conditions, help=text)(command)
    return command


def expand_sources(args: Iterable[str]) -> list[str]:
    """The arguments, with `-` replaced by the names on standard input, one a line or NUL-separated."""
    sources: list[str] = []
    for arg in args:
        if arg == "-":
            data = sys.stdin.buffer.read().removeprefix(codecs.BOM_UTF8)
            by_nul = b"\0" in data
            names = data.split(b"\0") if by_nul else data.splitlines()
            # Cut at its NULs, UTF-16 falls into single letters, and a lone / would name the whole disk.
            letters = b"".join(name for name in names if by_nul and len(name) == 1)
            if data.startswith(_UTF16_MARKS) or (len(letters) > 2 and set(letters) & set(b"/\\.\n")):
                raise InputError("the list on standard input is UTF-16; save it as UTF-8")
            sources.extend(
                name.decode(sys.getfilesystemencoding(), "surrogateescape") for name in names if name.strip()
            )
        else:
            sources.append(arg)
    return sources


@contextlib.contextmanager
def make_workers(workers: int | None, scheduler: str | None = None) -> Iterator["huesift.Workers"]:
    """Worker processes, so that a crashing decoder costs one file; or the cluster at `scheduler`."""
    with contextlib.ExitStack() as stack:
        client = None
        if scheduler is not None:
            try:
                from distributed import Client
            except ImportError:
                raise InputError("--scheduler needs Dask: pip install 'huesift[dask]'") from None
            try:
                client = stack.enter_context(Client(scheduler, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
        yield stack.enter_context(contextlib.closing(huesift.Workers(workers, isolate=True, client=client)))

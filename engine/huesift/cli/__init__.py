"""The `huesift` command. Its modules only parse, call the library and print."""

import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from huesift import HuesiftError
from huesift.cli import shells
from huesift.cli.output import Notices, say

#: Heading, then each command's module and one-line help. A module is imported only to run its commands.
_SECTIONS = {
    "Find": {
        "dedup": ("sweeping", "Group the copies in a collection, and pick one to keep."),
        "audit": ("auditing", "List the broken, blank, dark, blurry and tiny images."),
        "search": ("finding", "Find similar pictures, or copies, in an index."),
        "compare": ("finding", "Say how two images relate."),
        "demo": ("demo", "Try it on generated pictures."),
    },
    "Clear": {
        "folders": ("folders", "Rank folders by how much of them is also elsewhere."),
        "apply": ("clearing", "Move the copies in a groups file aside."),
        "undo": ("clearing", "Put moved copies back."),
        "export": ("exporting", "Write a data set again without the images on a drop list."),
    },
    "Index": {
        "index": ("indexing", "Add images to an index, or bring it up to date."),
        "info": ("indexing", "Show what an index holds."),
        "check": ("indexing", "Look for damage in an index."),
        "compact": ("indexing", "Rewrite an index without its removed rows."),
        "remove": ("indexing", "Take images out of an index."),
        "backup": ("indexing", "Copy an index, even while it is written to."),
    },
    "Study": {
        "describe": ("describing", "Print the descriptors of images."),
        "learn": ("describing", "Learn colour classes from a collection."),
        "classify": ("studying", "Label images by their neighbours in an index."),
        "evaluate": ("studying", "Score the rankings on a folder of labelled images."),
    },
}
_MODULES = {name: module for section in _SECTIONS.values() for name, (module, _) in section.items()}

#: What a shell reports for a process ended by SIGINT or SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Commands(click.Group):
    """Loads commands on demand, and turns every expected failure into one line and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        commands: list[click.Command] = importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}").COMMANDS
        return next(command for command in commands if command.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for heading, section in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), text) for name, (_, text) in section.items()])

    def invoke(self, ctx: click.Context) -> None:
        notices = Notices()
        notices.attach()
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except KeyboardInterrupt:
            say("huesift: interrupted")
            ctx.exit(_INTERRUPTED)
        except HuesiftError as error:
            _fail(ctx, str(error))
        except OSError as error:
            if shells.is_closed_pipe(error):
                _drop_output()
                ctx.exit(_PIPE_CLOSED)
            _fail(ctx, f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except EOFError as error:  # click would take it for Ctrl-D at a prompt, and exit without a word
            _fail(ctx, f"a file or stream ended early: {error}")
        except MemoryError:
            _fail(ctx, "out of memory; try fewer --workers")
        finally:
            notices.detach()

    def main(self, args: Sequence[str] | None = None, *rest: Any, **options: Any) -> NoReturn:
        # huesift runs its own workers, and starting BLAS threads slows every import of numpy.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        shells.set_up_output()
        if (
            args is None and shells.IS_WINDOWS
        ):  # click's own expansion would take the pattern of --exclude too
            args = list(shells.expanded(sys.argv[1:]))
        try:
            status = super().main(
                args, *rest, **{"prog_name": "huesift", **options, "standalone_mode": False}
            )
        except click.ClickException as error:
            text = io.StringIO()
            error.show(text)  # click quotes some arguments raw
            for line in text.getvalue().rstrip("\n").split("\n"):
                say(line)
            status = error.exit_code
        except click.Abort:
            say("huesift: interrupted")
            status = _INTERRUPTED
        sys.exit(status or 0)


def _fail(ctx: click.Context, message: str) -> NoReturn:
    say(f"huesift: error: {message}")
    try:
        sys.stdout.flush()
    except OSError:
        _drop_output()
    ctx.exit(1)


def _drop_output() -> None:
    """Keep the interpreter's last flush from complaining about output that cannot be written."""
    null = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(null, stream.fileno())


@click.group(
    "huesift",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="huesift", message="%(prog)s %(version)s")
def main() -> None:
    """Find similar pictures and copies of pictures among millions.

    \b
    Examples:
      huesift dedup ~/Pictures --report copies.html
      huesift dedup train/ --against test/ --format jsonl
      huesift index ~/Pictures --index photos.huesift
      huesift search query.jpg --index photos.huesift

    \b
    Shell completion (also zsh_source and fish_source):
      eval "$(_HUESIFT_COMPLETE=bash_source huesift)"
    """

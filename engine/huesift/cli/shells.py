"""Making up for Windows's shells, which expand no patterns, quote in their own ways, and pipe in a code page."""

import errno
import glob
import io
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator

#: Their values are huesift's own patterns or text.
_VERBATIM = ("--exclude", "--where", "--unless")
#: Between double quotes, cmd or PowerShell still acts on these. PowerShell takes curly quotes for straight ones.
_NEVER_LITERAL = re.compile("[%!$`\u201c-\u201e]")

IS_WINDOWS = sys.platform == "win32"


def expanded(args: Iterable[str]) -> Iterator[str]:
    """The arguments with `~`, variables, `*` and `?` expanded in the names of files."""
    previous = ""
    for arg in args:
        if previous in _VERBATIM or arg.startswith("-") or "://" in arg or os.path.lexists(arg):
            yield arg
        else:
            name = os.path.expandvars(os.path.expanduser(arg))
            yield from sorted(glob.glob(name.replace("[", "[[]"), recursive=True)) or [name]
        previous = arg


def set_up_output() -> None:
    """Any name can be printed; and on Windows, in UTF-8 unless the user has chosen an encoding."""
    encoding = "utf-8" if IS_WINDOWS and not os.environ.get("PYTHONIOENCODING") else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def is_closed_pipe(error: OSError) -> bool:
    """Whether the reader of the output has gone, as `head` does."""
    if isinstance(error, BrokenPipeError):
        return True
    # Windows's C library says only this much, and Windows's own errors carry a code.
    is_bare = error.filename is None and not getattr(error, "winerror", None)
    return IS_WINDOWS and error.errno == errno.EINVAL and is_bare and not sys.stdout.seekable()


def command_on(command: str, path: str) -> str:
    """`command` with `path`, for the user to paste."""
    if not IS_WINDOWS:
        return f"{command} {shlex.quote(path)}"
    if _NEVER_LITERAL.search(path):
        return f"{command} DIR, where DIR is the folder named above"
    return f"{command} {path}" if re.fullmatch(r"[\w:\\.-]+", path) else f'{command} "{path}"'

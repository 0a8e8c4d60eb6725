"""Putting files into the output folder: each appears whole or not at all, and nothing there is ever overwritten."""

import contextlib
import filecmp
import glob
import os
import secrets
import shutil
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from huesift.errors import InputError
from huesift.exporting.drops import identity
from huesift.filesystem import is_clutter, replace_file, sync_file, sync_folder
from huesift.results import Progress
from huesift.sources.entries import FILE, Entry, is_archive, is_url, reason_for
from huesift.sources.fetching import entry_at
from huesift.sources.remote import RemoteFile

#: A request for a remote file takes this many bytes.
_REMOTE_STEP = 8 << 20
_DRAFT = ".huesift-draft-"
_ANOTHER = "remove it, or give another --out"


class Output(NamedTuple):
    source: Entry
    write: Callable[[IO[bytes]], object] | None = None  #: None for a file that stays as it is


def check_apart(out: Path, tops: Sequence[Path], sources: Sequence[str], outputs: dict[Path, Output]) -> None:
    """Refuse an output that would reach a source, or be mixed with other files.

    `tops` are the files and folders directly in `out`, one for each of the `sources`.
    """
    local = [output.source.key for output in outputs.values() if not is_url(output.source.key)]
    walked = [os.path.join(source, "") for source in sources if os.path.isdir(source)]
    folders = {*walked, *(os.path.dirname(key) for key in local if key.startswith(tuple(walked)))}
    inside = set(map(identity, folders)) & {identity(str(each)) for each in (out, *out.parents)}
    read: set[Hashable] = {identity(source) for source in sources}
    if inside or any(identity(str(top)) in read for top in tops):
        raise InputError(f"the export to {out} would lie in its source; give an --out elsewhere")
    for folder in {each for target in outputs for each in target.parents if out in each.parents}:
        if os.path.realpath(folder) != str(folder) or folder.is_file():
            raise InputError(f"{folder} is a link or a file, where the export needs a folder; {_ANOTHER}")
    for top in tops:
        for folder_name, _, names in os.walk(top):
            for path in (Path(folder_name, name) for name in names if not is_clutter(name)):
                if path not in outputs:
                    raise InputError(f"{path} is there already, and is no part of this export; {_ANOTHER}")


def write_all(out: Path, outputs: dict[Path, Output], link: bool, progress: Progress) -> None:
    """Files that are there already come first, so that one which differs stops the run before anything is added."""
    out.mkdir(parents=True, exist_ok=True)
    first = next(iter(outputs), out)
    stem = f"{_DRAFT}{(first.relative_to(out).parts or [''])[0][:100]}-"
    for old in out.glob(glob.escape(stem) + "?" * 16 + ".tmp"):  # of a run that was killed
        old.unlink(missing_ok=True)
    draft = out / f"{stem}{secrets.token_hex(8)}.tmp"
    try:
        for done, target in enumerate(sorted(outputs, key=lambda target: not os.path.lexists(target)), 1):
            source = outputs[target].source
            try:
                _write(outputs[target], draft, link)
                if _version(entry_at(source.key)) != _version(source):
                    raise OSError("it changed during the export")
                if not os.path.lexists(target):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    replace_file(draft, target)
                elif not target.is_file() or not filecmp.cmp(draft, target, shallow=False):
                    raise InputError(f"{target} is there already, with other content; {_ANOTHER}")
                draft.unlink(missing_ok=True)
                filecmp.clear_cache()
            except OSError as error:
                raise InputError(f"cannot export {source.key} to {target}: {reason_for(error)}") from error
            progress("exporting", done, len(outputs))
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    sync_folder(out)


def _version(entry: Entry) -> tuple[int, int]:
    """Not the stamp, which a new hard link changes."""
    return entry.size, entry.mtime


def _write(output: Output, draft: Path, link: bool) -> None:
    source, write = output
    if write is None and source.origin == FILE and link:
        real = os.path.realpath(source.key)
        try:
            os.link(real, draft)
        except OSError:  # another disk, or one without hard links
            os.symlink(real, draft)
        return
    with draft.open("xb") as file:
        if write is not None:
            write(file)
        elif source.origin == FILE:
            shutil.copyfile(source.key, draft)
            os.utime(draft, ns=(source.mtime, source.mtime))
        else:
            shutil.copyfileobj(RemoteFile(source.key, source.size), file, _REMOTE_STEP)
        if write is not None or is_archive(
            source.key
        ):  # for each loose picture, it would take most of the time
            file.flush()
            sync_file(file.fileno())

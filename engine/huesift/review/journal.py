"""The record of moves, kept in the folder of moved files.

A move is written down before it is made. Whether it was made is read off the disk, never off the journal,
so a run may die at any point.
"""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath

from huesift.errors import InputError
from huesift.filesystem import make_folder, sync_file, sync_folder

#: Scans pass over any folder that holds a file of this name.
JOURNAL = ".huesift-journal"
LOCK = ".huesift-lock"


@dataclass(frozen=True, slots=True)
class Intent:
    """One move that was about to be made."""

    path: str  #: where the file came from
    to: str  #: relative to the journal, so that the folder can be renamed
    keep: str
    hash: str
    identity: str  #: tells an interrupted move from a new file with the same name and content
    item: str = ""  #: for a partner, the `to` of the copy that it moves with


def read_journal(folder: Path) -> dict[str, Intent]:
    """The moves not yet closed, oldest first, by their place in `folder`."""
    path = folder / JOURNAL
    intents: dict[str, Intent] = {}
    if not path.exists():
        return intents
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            fields = json.loads(line)
        except ValueError:
            continue  # cut short by a crash, so the move was never begun
        try:
            if "closed" in fields:
                intents.pop(fields["closed"], None)
                continue
            intent = Intent(**fields)
            to = PurePath(intent.to)
            if (
                not os.path.isabs(intent.path)
                or to.anchor
                or ".." in to.parts
                or "\0" in intent.path + intent.to + intent.item
            ):
                raise ValueError
        except (TypeError, ValueError):
            raise InputError(
                f"{path}, line {number}, is not a move that huesift made; mend or remove it"
            ) from None
        intents.pop(intent.to, None)
        intents[intent.to] = intent
    return intents


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create `folder` if need be, and keep other runs out of it."""
    import filelock

    make_folder(folder, 0o700)  # the files may come from private folders
    lock = filelock.FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"another apply or undo is working in {folder}; wait for it to end") from None
    try:
        yield
    finally:
        lock.release()


def record_intents(folder: Path, intents: Iterable[Intent]) -> None:
    """Write down moves, durably, before they are made."""
    _append(
        folder,
        ({name: text for name, text in asdict(one).items() if text or name != "item"} for one in intents),
    )


def record_closed(folder: Path, places: Iterable[str]) -> None:
    """Note that nothing is left to put back from `places`."""
    _append(folder, ({"closed": place} for place in places))


def _append(folder: Path, records: Iterable[dict[str, str]]) -> None:
    text = "".join(json.dumps(record) + "\n" for record in records)
    if not text:
        return
    with (folder / JOURNAL).open("ab") as file:
        first = file.tell() == 0
        file.write((text if first else "\n" + text).encode())  # the last line may have been cut short
        file.flush()
        sync_file(file.fileno())
    if first:
        sync_folder(folder)

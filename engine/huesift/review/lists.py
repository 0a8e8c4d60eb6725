"""Plain lists of names, for `xargs`, `rsync --files-from` and data loaders."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from huesift.copies.files import files_at, identity
from huesift.decode.limits import is_damage
from huesift.errors import InputError
from huesift.results import Audit, Copy, Group

if TYPE_CHECKING:
    from huesift.store import Snapshot, Store

Ids = NDArray[np.int64]

_LINE_BREAK = re.compile("[\n\r]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


class _Index(Protocol):
    @property
    def store(self) -> "Store": ...


class KeyLists(NamedTuple):
    """The images of a sweep, sorted."""

    keep: list[str]  #: includes similar pictures, collages, and files of a kind that is not read
    drop: list[str]
    broken: int = 0  #: how many of `drop` are there only for being damaged
    shared: int = 0  #: how many more are the reference's own files
    in_reference: tuple[str, ...] = ()  #: the keys of those


def key_lists(
    index: _Index,
    groups: Sequence[Group],
    *,
    ids: Ids | None = None,
    against: tuple[_Index, Ids | None] | None = None,
) -> KeyLists:
    """What to keep and what to drop, given the groups from `index.duplicates(ids=ids, against=against)`."""
    snapshot, slots = _rows(index, ids)
    shared = 0 if ids is None else len(ids) - len(slots)  # one index has one row for all names of a file
    copies = {copy.key for group in groups for copy in group.copies if _is_spare(copy, group)}
    keys = np.array(snapshot.keys(slots), object)
    dropped, known = np.array([key in copies for key in keys], bool), np.zeros(len(slots), bool)
    if against is not None:
        theirs, others = _rows(*against)
        digests = snapshot.take("digest", slots)[:, 0]
        others = others[np.isin(theirs.take("digest", others)[:, 0], digests[~dropped])]
        others = others.compress([bool(identity(file)) for file in files_at(theirs, others)])
        known = ~dropped & np.isin(digests, theirs.take("digest", others)[:, 0])
    broken = ~dropped & ~known & (snapshot.take("broken", slots) != 0)
    broken[broken] = [is_damage(note) for note in snapshot.notes(slots[broken])]
    dropped |= broken
    kept, own = sorted(keys[~dropped & ~known]), tuple(sorted(keys[known]))
    return KeyLists(kept, sorted(keys[dropped]), int(broken.sum()), shared + len(own), own)


def audit_lists(index: _Index, audits: Sequence[Audit], *, ids: Ids | None = None) -> KeyLists:
    """What to keep and what to drop, given the result of `index.audit(ids=ids)`."""
    snapshot, slots = _rows(index, ids)
    faulty = {each.key for each in audits}
    return KeyLists(sorted(set(snapshot.keys(slots)) - faulty), sorted(faulty))


def _is_spare(copy: Copy, group: Group) -> bool:
    """A file with other content is not made needless by one of its photos. With the reference's, it is a leak."""
    if group.keeper.reference:
        return copy.kind != "similar"
    return copy.same_as is not None or (copy.kind != "similar" and not copy.other_content)


def _rows(index: _Index, ids: Ids | None) -> tuple["Snapshot", Ids]:
    snapshot = index.store.snapshot()
    slots = snapshot.matching(broken=True).slots if ids is None else snapshot.find_ids(ids)
    return snapshot, slots[slots >= 0]


def write_list(path: str | os.PathLike[str], keys: Iterable[str], nul: bool = False) -> None:
    """Write each key, byte for byte, then a newline or a NUL. `-` is standard output.

    Nothing is written if a key would be read back as two.
    """
    to_stdout = os.fspath(path) == "-"
    to_terminal = to_stdout and sys.stdout.isatty()
    names = []
    for key in keys:
        if "\0" in key:
            raise InputError(f"the name {key!r} holds a NUL, which no list can; use --format jsonl")
        if not nul and _LINE_BREAK.search(key):
            raise InputError(f"the name {key!r} holds a line break; add --null for a NUL-separated list")
        if to_terminal and _CONTROL.search(key):
            raise InputError(f"the name {key!r} holds a control character; send the list to a file or a pipe")
        names.append(os.fsencode(key) + (b"\0" if nul else b"\n"))
    if to_stdout:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(names)
        sys.stdout.buffer.flush()
    else:
        Path(path).write_bytes(b"".join(names))

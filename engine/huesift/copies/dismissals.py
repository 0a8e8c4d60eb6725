"""Pairs that a reviewer marked "not a copy".

They are kept by content, so they outlive renames, and in the data folder, so they outlive the cache.
"""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from huesift.filesystem import data_folder, sync_file

HashPair = tuple[str, str]

_PAIR = re.compile(rb"([0-9a-f]{32}) ([0-9a-f]{32})")

_log = logging.getLogger(__name__)


def dismissals_path() -> Path:
    """A text file with two content hashes on each line."""
    return data_folder() / "not-copies.txt"


def pair_of(first: str, second: str) -> HashPair:
    """Two hashes, in the order in which they are stored."""
    return (first, second) if first <= second else (second, first)


def dismissed_pairs() -> frozenset[HashPair]:
    """Every dismissed pair of content hashes, each sorted."""
    try:
        data = dismissals_path().read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return frozenset()
    except OSError as error:
        _log.warning(
            'pairs marked "not a copy" may be offered again: cannot read %s (%s)',
            error.filename,
            error.strerror,
        )
        return frozenset()
    return frozenset(pair_of(first.decode(), second.decode()) for first, second in _PAIR.findall(data))


def dismiss(pairs: Iterable[HashPair]) -> None:
    """Remember `pairs`, durably."""
    new = {pair_of(*pair) for pair in pairs} - dismissed_pairs()
    if not new:
        return
    path = dismissals_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # One append, so writers need no lock. It starts on a new line in case the last one was cut short.
    with path.open("ab") as file:
        file.write("".join(f"\n{first} {second}" for first, second in sorted(new)).encode() + b"\n")
        file.flush()
        sync_file(file.fileno())

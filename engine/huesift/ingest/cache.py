"""What earlier runs learned that no row records. Losing any of it costs only time."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.decode import edition
from huesift.describe.columns import DEFAULTS
from huesift.filesystem import sync_folder
from huesift.lazy import lazy
from huesift.opening import is_index
from huesift.sources.entries import Entry, stamp_of
from huesift.sources.rules import Rules
from huesift.store import Snapshot, disk

_FACTS_FILE = "passed.cache"
#: Holds the lowest id that this release may have described. Rename it when a release describes some images anew.
_FIRST_ID_FILE = "described-0.2.cache"
#: What `dedup` remembers by content hash, and the index in which it keeps `--against` sources for a cluster.
SWEEPS, _REFERENCE = "sweeps", "against"
#: Holds how many rows had ever been removed when `sweeps` was last emptied.
_REMOVED_FILE = "removed.cache"
#: Before 0.2, a mask looked blank, which fills at most this many of the 64 bins of `rgb`. Gray photos fill 4.
_BLANK_BINS = 3


class Facts:
    """Lets a run over unchanged sources open nothing.

    The file lists 64-bit hashes, each of a fact that stays true, such as "to these decoders, the file with this
    key and stamp is not a picture". After an upgrade none matches, so such files are looked at again.
    """

    def __init__(self, index: Path, rules: Rules, min_size: int) -> None:
        self._path = index / _FACTS_FILE
        self._patterns, self._min_size = sorted(rules.patterns), min_size

    def other(self, entry: Entry) -> int:
        """It is not a picture."""
        return stamp_of(self._edition, entry.key, entry.stamp)

    def refused(self, entry: Entry) -> int:
        """It is damaged, or in a format that is not read."""
        return stamp_of(self._edition, entry.key, entry.stamp, "refused")

    def small(self, entry: Entry) -> int:
        """It is under this run's least size."""
        return stamp_of(entry.key, entry.stamp, self._min_size)

    def archive(self, entry: Entry, rows: int) -> int:
        """With this run's options the archive gives so many rows; so if they are there, it is done."""
        return stamp_of(self._edition, entry.key, entry.stamp, self._min_size, self._patterns, int(rows))

    def __len__(self) -> int:
        return len(self._known)

    def hold(self, facts: Sequence[int]) -> NDArray[np.bool_]:
        """Which of them an earlier run learned."""
        wanted = np.array(facts, np.uint64)
        return np.searchsorted(self._known, wanted, "right") > np.searchsorted(self._known, wanted)

    def learn(self, facts: Sequence[int]) -> None:
        if facts:
            with contextlib.suppress(OSError), open(self._path, "ab") as file:
                padding = bytes(-os.fstat(file.fileno()).st_size % 8)  # after a torn write
                file.write(padding + np.array(facts, "<u8").tobytes())

    @lazy
    def _edition(self) -> str:
        return edition()

    @lazy
    def _known(self) -> NDArray[np.uint64]:
        try:
            return np.sort(np.fromfile(self._path, "<u8"))
        except OSError:
            return np.empty(0, "<u8")


def first_current_id(index: Path, snapshot: Snapshot) -> int:
    """Rows with lower ids may be an earlier release's. The first call on an index settles it."""
    path = index / _FIRST_ID_FILE
    with contextlib.suppress(OSError, ValueError):
        return min(int(path.read_bytes()), snapshot.next_id)
    with contextlib.suppress(OSError):
        path.write_bytes(b"%d" % snapshot.next_id)
    return snapshot.next_id


def forget_first_current_id(index: Path) -> None:
    """For when rows of unknown age get new ids."""
    with contextlib.suppress(OSError):
        (index / _FIRST_ID_FILE).unlink()


def forget_removed(index: Path, snapshot: Snapshot) -> None:
    """Delete what sweeps remember, if any row has been removed since that was last done."""
    removed = b"%d" % (snapshot.next_id - sum(segment.live for segment in snapshot.segments))
    with contextlib.suppress(OSError):
        if (index / _REMOVED_FILE).read_bytes() == removed:
            return
    if removed != b"0" and (index / SWEEPS).is_dir():
        with disk.changing(index):
            for path in (index / SWEEPS).iterdir():
                if not path.is_dir():  # a running sweep unpacks archives into a folder
                    disk.erase(path)
            (index / _REMOVED_FILE).write_bytes(removed)


def erase_caches(index: Path) -> None:
    """Delete every cache that may hold something of an image."""
    with disk.changing(index):
        # Renamed first, so that a running sweep can write no more there and a kill leaves no half of an index.
        for name in (SWEEPS, _REFERENCE) if is_index(index / _REFERENCE) else (SWEEPS,):
            with contextlib.suppress(FileNotFoundError):
                disk.rename(index / name, index / disk.unique_name("erasing", ".tmp"))
        for path in (index / _FACTS_FILE, *index.glob("erasing-*.tmp")):
            disk.erase(path)
        sync_folder(index)


class Standard(NamedTuple):
    """What a row must be for a run not to describe its picture again."""

    first_current: int  #: see `first_current_id`
    columns: tuple[str, ...]  #: optional ones that it must have been given

    @classmethod
    def of(cls, index: Path, snapshot: Snapshot, dtype: np.dtype[Any]) -> "Standard":
        """For a run that describes rows of `dtype`."""
        return cls(first_current_id(index, snapshot), tuple(filter(DEFAULTS.get, dtype.names or ())))

    def outdated(self, snapshot: Snapshot, slots: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which readable rows lack a column, or may be data images that were not described over their own range."""
        outdated: NDArray[np.bool_] = np.zeros(len(slots), bool)
        if self.first_current:
            outdated = snapshot.take("id", slots) < self.first_current
            old = slots[outdated]
            blank = np.count_nonzero(snapshot.take("rgb", old), axis=1) <= _BLANK_BINS
            outdated[outdated] = blank | (snapshot.take("depth", old) > 8)
        for name in self.columns:
            outdated |= ~snapshot.has(name, slots)
        return outdated

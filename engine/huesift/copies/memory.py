"""What earlier sweeps found, kept by content hash in the index's `sweeps` folder.

It only saves time: if it is missing, damaged or cannot be written, the work is done again.
"""

import contextlib
import dataclasses
import functools
import json
import os
import sqlite3
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

import huesift_kernels
from huesift.copies.matches import MATCH, Matches
from huesift.copies.transform import Transform
from huesift.copies.verdict import Verdict
from huesift.decode import edition
from huesift.filesystem import replacing

#: Entries are written at least this often, so a killed sweep loses little.
_SAVE_SECONDS = 10
#: Under SQLite's limit on a statement's parameters.
_LOOKUPS_AT_ONCE = 900


@functools.cache
def code_fingerprint() -> str:
    """A hash of every file of huesift and its kernels, and of its decoders' versions: an upgrade changes it."""
    hasher = xxhash.xxh3_64(edition().encode())
    for package in (Path(__file__).parents[1], Path(huesift_kernels.__file__).parent):
        for folder, subfolders, names in os.walk(package):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
            for name in sorted(names):
                with contextlib.suppress(OSError):  # what cannot be read cannot have run
                    hasher.update(Path(folder, name).read_bytes())
    return hasher.hexdigest()


class Cache:
    """Texts by key, in an SQLite file that lasts until huesift is upgraded. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None, name: str) -> None:
        self._path = folder and _current(folder, name, ".sqlite")

    def get(self, keys: Sequence[bytes]) -> list[str | None]:
        found: dict[bytes, str] = {}

        def select(database: sqlite3.Connection) -> None:
            for start in range(0, len(keys), _LOOKUPS_AT_ONCE):
                some = keys[start : start + _LOOKUPS_AT_ONCE]
                query = f"SELECT * FROM entries WHERE key IN ({','.join('?' * len(some))})"
                found.update(database.execute(query, some))

        if keys:
            self._use(select)
        return [found.get(key) for key in keys]

    @contextlib.contextmanager
    def remembering(self) -> Iterator[Callable[[bytes, str], None]]:
        """Gives a function that stores a text under a key."""
        rows: list[tuple[bytes, str]] = []
        saved = time.monotonic()

        def save() -> None:
            nonlocal saved
            if rows:
                self._use(lambda database: database.executemany("REPLACE INTO entries VALUES (?, ?)", rows))
            rows.clear()
            saved = time.monotonic()

        def remember(key: bytes, text: str) -> None:
            rows.append((key, text))
            if time.monotonic() - saved > _SAVE_SECONDS:
                save()

        try:
            yield remember
        finally:
            save()

    def _use(self, action: Callable[[sqlite3.Connection], object]) -> None:
        """Each use has its own connection, as none may cross a fork."""
        if self._path is None:
            return
        try:
            with contextlib.closing(sqlite3.connect(self._path)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, text TEXT) WITHOUT ROWID"
                )
                action(database)
        except sqlite3.OperationalError:  # busy, or the disk is full
            pass
        except sqlite3.DatabaseError:  # damaged
            with contextlib.suppress(OSError):
                self._path.unlink()


class Memory:
    """With no index, or a read-only one, `folder` is None and nothing is kept."""

    def __init__(self, index: Path | None = None) -> None:
        self.folder: Path | None = None
        if index is not None:
            with contextlib.suppress(OSError):
                (index / "sweeps").mkdir(exist_ok=True)
                if os.access(index / "sweeps", os.W_OK):
                    self.folder = index / "sweeps"
        self.verdicts = Cache(
            self.folder, "verdicts"
        )  #: by the two digests and a warp, as `verdict_text` gives them

    def matches(self, scope: str) -> tuple[NDArray[np.uint64], NDArray[np.uint8], Matches]:
        """The digests of the last sweep, how many keypoints each had, and the matches between them."""
        with contextlib.suppress(OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile):
            if self.folder is not None:
                with np.load(_current(self.folder, "matches", f"-{scope}.npz")) as saved:
                    return saved["digests"], saved["keypoints"], saved["matches"]
        return np.zeros((0, 2), np.uint64), np.zeros(0, np.uint8), np.zeros(0, MATCH)

    def save_matches(
        self, scope: str, digests: NDArray[np.uint64], keypoints: NDArray[np.uint8], matches: Matches
    ) -> None:
        if self.folder is not None:
            path = _current(self.folder, "matches", f"-{scope}.npz")
            with contextlib.suppress(OSError), replacing(path) as file:
                np.savez(file, digests=digests, keypoints=keypoints, matches=matches)


def verdict_text(verdict: Verdict) -> str:
    names = (field.name for field in dataclasses.fields(verdict) if field.name != "evidence")
    return json.dumps({name: getattr(verdict, name) for name in names}, default=float)


def verdict_from(text: str | None) -> Verdict | None:
    """None if there is no text, or it is damaged."""
    with contextlib.suppress(ValueError, TypeError):
        if text is not None:
            stored = Verdict(**json.loads(text))
            first, second = (tuple((x, y) for x, y in region) for region in stored.regions)
            return dataclasses.replace(
                stored,
                edits=tuple(stored.edits),
                warp=Transform(*stored.warp),
                regions=(first, second),
                other_content=(stored.other_content[0], stored.other_content[1]),
            )
    return None


def _current(folder: Path, name: str, ending: str) -> Path:
    """The file of that name for this version of the code. Those of other versions are deleted."""
    with contextlib.suppress(OSError):
        for path in folder.glob(f"{name}-*"):
            if code_fingerprint() not in path.name:
                path.unlink(missing_ok=True)
    return folder / f"{name}-{code_fingerprint()}{ending}"

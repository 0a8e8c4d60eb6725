"""What a listing yields, and how keys are made."""

import functools
import os
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import xxhash

from huesift.filesystem import file_version
from huesift.meta import Changes

#: Where an image came from. A row's `origin` column indexes this, so the order is part of the index format.
ORIGINS = ("caller", "file", "archive", "url")
CALLER, FILE, ARCHIVE, URL = range(len(ORIGINS))

#: Stands between an archive's key and a member's name.
MEMBER = "::"
ZIP_SUFFIXES = (".zip", ".cbz")
PLAIN_TAR_SUFFIXES = (".tar", ".cbt")
PARQUET_SUFFIXES = (".parquet", ".pq")
ARCHIVE_SUFFIXES = (
    *ZIP_SUFFIXES, *PLAIN_TAR_SUFFIXES, *PARQUET_SUFFIXES, ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz"
)  # fmt: skip
_ARCHIVE_END = re.compile(f"(?:{'|'.join(map(re.escape, ARCHIVE_SUFFIXES))})(?={MEMBER})", re.IGNORECASE)
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


class Entry(NamedTuple):
    """A file, object or archive member that has been found but not yet read."""

    key: str
    origin: int
    size: int
    mtime: int = 0  #: ns
    stamp: int = 0  #: changes whenever the content may have; members carry their archive's
    place: int = 0  #: where its `Container` finds it
    content: Any = None  #: carried along, if it cannot be fetched by key: bytes, a finished row, or `Failed`
    meta: Changes | None = None  #: from `checked_changes`; fields that it does not name keep their values


@dataclass(frozen=True, slots=True)
class Skipped:
    """Something that could not be read, and why."""

    key: str
    reason: str


@dataclass(frozen=True, slots=True)
class Coverage:
    """Which parts of the sources a listing saw whole. Only there does absence mean removal."""

    #: Keys of the named folders, prefixes and archives.
    roots: frozenset[str] = frozenset()
    #: Files and folders that were left out on purpose. Their rows stay.
    passed_over: frozenset[str] = frozenset()
    #: Folders with nothing in them, which is how an unmounted disk looks.
    empty: frozenset[str] = frozenset()
    #: What could not be listed or read. Its rows stay too.
    skipped: tuple[Skipped, ...] = ()
    #: Files whose content is in the cloud. They are among `passed_over`.
    online_only: frozenset[str] = frozenset()

    def __or__(self, other: "Coverage") -> "Coverage":
        return Coverage(
            self.roots | other.roots,
            self.passed_over | other.passed_over,
            self.empty | other.empty,
            self.skipped + other.skipped,
            self.online_only | other.online_only,
        )


def file_entry(key: str, status: os.stat_result) -> Entry:
    """The device is left out of the stamp: its number can change with each mount."""
    version = file_version(status, key)
    stamp = xxhash.xxh3_64_intdigest(b"%d %d %d %d" % version)
    # The class's own constructor takes three times as long, in the one process that lists for all.
    return tuple.__new__(Entry, (key, FILE, version[0], version[1], stamp, 0, None, None))


def stamp_of(*facts: object) -> int:
    return xxhash.xxh3_64_intdigest(ascii(facts).encode())


def is_url(name: str) -> bool:
    return _SCHEME.match(name) is not None


def is_archive(key: str) -> bool:
    return key[-8:].lower().endswith(ARCHIVE_SUFFIXES)


def is_parquet(key: str) -> bool:
    return key[-8:].lower().endswith(PARQUET_SUFFIXES)


def is_sequential(archive: Entry) -> bool:
    """Whether listing it means reading all of it, so that one reader may as well take the members too."""
    plain = archive.origin != URL and archive.key.lower().endswith(PLAIN_TAR_SUFFIXES)
    return not plain and not archive.key.lower().endswith(ZIP_SUFFIXES)


def archive_of(key: str) -> str:
    """The archive's key within a member's key; any other key is returned whole."""
    found = _ARCHIVE_END.search(key)
    return key[: found.end()] if found else key


def is_member(name: str) -> bool:
    """Whether a name that a caller gave is the key of a member, and not of a file that looks like one."""
    return MEMBER in name and archive_of(name) != name and not os.path.lexists(name)


def key_from(table: str, name: str) -> str:
    """The absolute form of a path, URL or member's key that is written in the file `table`."""
    if is_url(name):
        return name
    if is_url(table):
        return f"{table.rpartition('/')[0]}/{name.removeprefix('./')}"
    folder, file = os.path.dirname(table), archive_of(name)
    path = os.path.join(folder, file)
    if "\\" in file and not os.path.lexists(path):  # written on Windows
        path = os.path.join(folder, file.replace("\\", "/"))
    return os.path.abspath(path) + name[len(file) :]


def reason_for(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


class PathKeys:
    """Turns paths into keys: absolute, with links among the folders resolved. Remembers recent folders."""

    def __init__(self) -> None:
        self._real = functools.lru_cache(maxsize=4096)(os.path.realpath)

    def __call__(self, path: str) -> str:
        folder, name = os.path.split(path)
        if name in ("", os.curdir, os.pardir):
            return os.path.realpath(path)
        return os.path.join(self._real(folder), name)

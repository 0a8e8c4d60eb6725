"""What scans pass over."""

import fnmatch
import functools
import os
import re
from collections.abc import Iterable

from huesift.sources.entries import MEMBER, PathKeys, is_url

#: Apple's libraries. Their databases break if a file moves, and their previews must not be keepers.
LIBRARIES = ("*.photoslibrary", "*.photolibrary", "*.migratedphotolibrary", "*.aplibrary")
#: Trash, snapshots, old versions and the caches of sync programs, any of which may be emptied without warning.
BINS = (
    ".Trash", ".Trash-*", ".Trashes", ".dtrash", ".local/share/Trash", "$Recycle.Bin", "Recycler", "#recycle",
    "@Recycle", ".recycle", ".@__trash", "@Trash", "Network Trash Folder", ".recyclebin", ".globalTrash",
    "files_trashbin", "files_versions", ".stversions", ".sync/Archive", ".SyncArchive", ".dropbox.cache",
    ".tmp.drivedownload", ".tmp.driveupload", "OneDriveTemp", ".debris", ".SynologyWorkingDirectory",
    ".sync_temp", ".sync_recycle", ".qsync", ".Qsync_trash", ".DocumentRevisions-V100", ".TemporaryItems",
    "#snapshot", ".snapshot", ".snapshots", "~snapshot", "@Recently-Snapshot", ".zfs", "System Volume Information",
)  # fmt: skip
#: Thumbnail caches, and what macOS leaves on other systems' disks.
_PREVIEWS = (
    "@eaDir", ".@__thumb", ".thumbnails", ".cache/thumbnails", "*.lrdata", ".AppleDouble", "__MACOSX",
)  # fmt: skip
#: How Android names a file in its trash.
_TRASHED = ".trashed-"
#: With AppleDouble files.
JUNK_PREFIXES = ("._", _TRASHED)


def _glob(pattern: str) -> str:
    """A regular expression for a run of whole path components."""
    return fnmatch.translate(pattern)[: -len(r"\Z")] + rf"(?:/|{MEMBER}|\Z)"


def _any_folder(*names: str) -> re.Pattern[str]:
    """Finds one of these folders in a path with slashes. FAT, SMB and backup programs change the letter case."""
    choices = "|".join(re.escape(name).replace(r"\*", "[^/]*") for name in names)
    return re.compile(f"(?:^|/|{MEMBER})(?:{choices})/", re.IGNORECASE)


_IN_BIN, _IN_LIBRARY = _any_folder(*BINS), _any_folder(*LIBRARIES)
_IN_JUNK = _any_folder(*BINS, *LIBRARIES, *_PREVIEWS)


@functools.lru_cache(maxsize=256)
def is_junk_folder(relative: str) -> bool:
    """Whether this folder, given by its path below the source, holds copies that nobody wants kept or reported."""
    return _IN_JUNK.search(f"{relative.replace(os.sep, '/')}/") is not None


def in_bin(key: str) -> bool:
    """Whether a file lies in one of `BINS` or in Android's trash, and so is no safe place for the only copy."""
    key = key.replace(os.sep, "/")
    return _IN_BIN.search(key) is not None or key.rpartition("/")[2].lower().startswith(_TRASHED)


def in_library(path: str) -> bool:
    """Whether a file lies in one of `LIBRARIES`."""
    return _IN_LIBRARY.search(path.replace(os.sep, "/")) is not None


class Rules:
    """The user's exclude patterns and the built-in ones."""

    def __init__(self, exclude: str | Iterable[str] | None = ()) -> None:
        given = [exclude] if isinstance(exclude, str | os.PathLike) else exclude or ()
        self.patterns = tuple(os.fspath(p).replace(os.sep, "/").rstrip("/") for p in given if p)
        paths = [p if is_url(p) else PathKeys()(p).replace(os.sep, "/") for p in self.patterns if "/" in p]
        below = "|".join(map(_glob, self.patterns))
        self._below = re.compile(f"(?:^|/|{MEMBER})(?:{below})")
        self._whole = re.compile("|".join(map(_glob, paths)) or "(?!)")

    def excludes(self, key: str, start: int) -> bool:
        """Whether a pattern matches. `key[:start]` is the source, whose own name is not held against it."""
        if not self.patterns:
            return False
        key = key.replace(os.sep, "/")
        return bool(self._below.search("/" + key[start:].lstrip("/:")) or self._whole.match(key))

    def passes_over(self, key: str, start: int) -> bool:
        """Whether a file is excluded, is junk, or lies in a junk folder."""
        folder, _, name = key[start:].replace(os.sep, "/").rpartition("/")
        if name.startswith(JUNK_PREFIXES) or (folder and is_junk_folder(folder)):
            return True
        return self.excludes(key, start)

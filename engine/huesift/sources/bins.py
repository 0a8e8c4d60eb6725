"""Folders whose files must not be relied on: trash, old versions, snapshots and caches. Names match in any case."""

import functools
import os
import re
import unicodedata

from huesift.sources.entries import MEMBER

#: Apple's libraries. Their databases break if a file moves, and they hold a preview of every photo.
LIBRARIES = ("*.photoslibrary", "*.photolibrary", "*.migratedphotolibrary", "*.aplibrary")
#: Only programs give these names, so scans pass over them.
PROGRAMS_BINS = (
    # Desktops and phones
    ".Trash", ".Trash-*", ".Trashes", ".dtrash", ".local/share/Trash", "$RECYCLE.BIN", "RECYCLER",
    "System Volume Information", ".globalTrash", ".RecycleBin", ".FilesByGoogleTrash", "MIUI/.trashBin",
    # Network storage, snapshots and backups that expire
    "#recycle", "@Recycle", ".@Recycle", ".recycle", "Network Recycle Bin*", "Network Trash Folder",
    "#snapshot", ".snapshot", ".snapshots", "~snapshot", "@Recently-Snapshot", "@sharesnap", "@GMT-*", ".zfs",
    ".SynologyWorkingDirectory", "@SynologyDrive", ".Qsync", ".DocumentRevisions-V100",
    ".@__trash", "@Trash", ".Qsync_trash", ".sync_temp", ".sync_recycle", ".TemporaryItems",
    # Dropbox, Syncthing, Resilio, Nextcloud and ownCloud, Google Drive, MEGA, FreeFileSync, OneDrive
    ".dropbox.cache", ".stversions", ".sync/Archive", ".SyncArchive", ".SyncTrash",
    "files_trashbin", "files_versions", "__groupfolders/trash", "__groupfolders/versions",
    ".tmp.drivedownload", ".tmp.driveupload", ".debris", "RecycleBin~*.ffs_tmp", "OneDriveTemp",
    # Thumbnails and resource forks
    "@eaDir", ".@__thumb", ".thumbnails", ".cache/thumbnails", "*.lrdata", ".AppleDouble", "__MACOSX",
)  # fmt: skip
#: What Google Takeout, cloud drives and people call a bin. Such a folder may also be a class of a data set, so it
#: is scanned. "Bin" alone is more often a folder of programs.
WORDS_FOR_BIN = (
    "Trash", "Trashcan", "Trashbox", "Trash Bin", "Rubbish Bin", "Recycle Bin", "RecycleBin", "Recycled",
    "Recently Deleted", "Deleted Items", "Deleted Files", "Google*/Bin", "Drive/Bin", "Takeout*/*/Bin",
    "Papierkorb", "Zuletzt gelöscht", "Corbeille", "Papelera", "Papelera de reciclaje", "Paperera", "Cestino",
    "Lixeira", "Lixo", "Reciclagem", "Prullenbak", "Prullenmand", "Papperskorg", "Papperskorgen", "Papirkurv",
    "Papirkurven", "Roskakori", "Kosz", "Koš", "Kôš", "Kuka", "Lomtár", "Coș de gunoi", "Çöp Kutusu", "Sampah",
    "Thùng rác", "Корзина", "Кошик", "Кошче", "Κάδος", "אשפה", "المهملات", "سلة المهملات", "ट्रैश", "ถังขยะ",
    "ゴミ箱", "ごみ箱", "휴지통", "回收站", "废纸篓", "垃圾桶", "最近删除",
    # Scratch space, and what tools keep for themselves
    "tmp", "Temp", "Cache", "Caches", ".cache", ".git", ".ipynb_checkpoints", "lost+found",
)  # fmt: skip
#: How Android's trash renames a file.
_TRASHED = ".trashed-"
#: With AppleDouble files, the files that scans pass over.
JUNK_PREFIXES = ("._", _TRASHED)


def _any_of(*names: str) -> re.Pattern[str]:
    patterns = (re.escape(name).replace(r"\*", "[^/]*") for name in names)
    return re.compile(f"/(?:{'|'.join(patterns)})(?=/)", re.IGNORECASE)


_JUNK = _any_of(*LIBRARIES, *PROGRAMS_BINS)


@functools.lru_cache(maxsize=256)
def is_junk_folder(relative: str) -> bool:
    """Whether scans pass over this folder, given by its path below the source."""
    return _JUNK.search(f"/{relative.replace(os.sep, '/')}/") is not None


def in_library(path: str) -> bool:
    """Whether a file lies in a Photos, iPhoto or Aperture library."""
    return any(pattern[1:] + os.sep in path.lower() for pattern in LIBRARIES)


def bins_around(key: str) -> frozenset[str]:
    """The places around a file or archive member where it may be deleted without another thought.

    A folder that is only called a bin is one place, whose files last as long as each other. In a program's bin each
    file expires by itself, and so is its own place.
    """
    folder, _, name = key.replace(os.sep, "/").replace(MEMBER, "/").rpartition("/")
    named, in_programs = _bins_of(unicodedata.normalize("NFC", f"/{folder}/"))
    return named | {key} if in_programs or name.startswith(_TRASHED) else named


@functools.lru_cache(maxsize=4096)
def _bins_of(folder: str) -> tuple[frozenset[str], bool]:
    named, programs = _patterns()
    found = frozenset(folder[: match.end()] for match in named.finditer(folder))
    return found, programs.search(folder) is not None


@functools.cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    return _any_of(*WORDS_FOR_BIN), _any_of(*PROGRAMS_BINS)

"""Tags, comments and ratings that a file manager keeps beside a file's bytes, in extended attributes or streams."""

import contextlib
import ctypes
import errno
import functools
import os
import shutil
import sys

from huesift.filesystem import sync_file

if sys.platform == "win32":
    from huesift.win32 import streams

_NOTES = {
    "user.xdg.tags": "a file manager's tags",
    "user.xdg.comment": "a file manager's comment",
    "user.baloo.rating": "a file manager's rating",
    "com.apple.metadata:_kMDItemUserTags": "Finder tags",
    "com.apple.metadata:kMDItemFinderComment": "a Finder comment",
}
#: Far more bytes than any such note takes.
_LONGEST = 1 << 16
#: copyfile(3)'s COPYFILE_XATTR.
_ATTRIBUTES = 1 << 2
#: NTFS streams that programs keep for themselves. A disk that cannot hold these is no reason to stay.
_BOOKKEEPING = ("Zone.Identifier", "SmartScreen", "com.dropbox.", "encryptable")


def copy_attributes(source: str, target: str) -> None:
    """Copy what `shutil.copystat` does not: macOS's extended attributes, and NTFS's streams. Raises OSError."""
    if sys.platform == "darwin":  # whether the notes among them arrived, `notes_beyond` tells
        _libc().copyfile(os.fsencode(source), os.fsencode(target), None, _ATTRIBUTES)
    elif sys.platform == "win32":
        for name in streams(source):
            try:
                with open(f"{source}:{name}", "rb") as old, open(f"{target}:{name}", "wb") as new:
                    shutil.copyfileobj(old, new)
                    new.flush()
                    sync_file(new.fileno())
            except OSError as error:
                if not name.startswith(_BOOKKEEPING):
                    raise OSError(errno.ENOTSUP, f"The other disk cannot keep its stream {name}") from error


def notes_beyond(path: str, keeper: str) -> list[str]:
    """The notes on `path` that `keeper` does not have too, in words."""
    ours = notes_on(path)
    theirs = notes_on(keeper) if ours else {}
    return [_NOTES[name] for name, value in ours.items() if value and value != theirs.get(name)]


def notes_on(path: str) -> dict[str, bytes]:
    """The value of each note on a file, by its attribute's name."""
    notes = {}
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # many file systems have no attributes
            notes = {name: os.getxattr(path, name) for name in os.listxattr(path) if name in _NOTES}
    elif sys.platform == "darwin":  # where `os` has no getxattr
        value = ctypes.create_string_buffer(_LONGEST)
        for name in _NOTES:
            size = _libc().getxattr(os.fsencode(path), name.encode(), value, ctypes.c_size_t(_LONGEST), 0, 0)
            if size > 0:
                notes[name] = value.raw[:size]
    return notes


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)

"""Tags, comments and ratings that a file manager keeps beside a file's bytes, in extended attributes."""

import contextlib
import ctypes
import functools
import os
import sys

_NOTES = {
    "user.xdg.tags": "a file manager's tags",
    "user.xdg.comment": "a file manager's comment",
    "user.baloo.rating": "a file manager's rating",
    "com.apple.metadata:_kMDItemUserTags": "Finder tags",
    "com.apple.metadata:kMDItemFinderComment": "a Finder comment",
}
#: Far more bytes than any such note takes.
_LONGEST = 1 << 16


def notes_beyond(path: str, keeper: str) -> list[str]:
    """The notes on `path` that `keeper` does not have too, in words."""
    ours = _notes(path)
    theirs = _notes(keeper) if ours else {}
    return [_NOTES[name] for name, value in ours.items() if value and value != theirs.get(name)]


def _notes(path: str) -> dict[str, bytes]:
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

"""What some platforms cannot do, and stand-ins for what only others can."""

import ctypes
import os
import sys
import tempfile
from pathlib import Path

import pytest

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")


def _can_symlink():
    """Windows allows it only in developer mode. Wine pretends to, and makes nothing."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            Path(folder, "link").symlink_to(folder)
        except OSError:
            return False
        return Path(folder, "link").is_symlink()


SYMLINKS = _can_symlink()

needs_symlinks = pytest.mark.skipif(not SYMLINKS, reason="needs symbolic links")
needs_windows = pytest.mark.skipif(not WINDOWS, reason="needs Windows")


def mirrored(folder, path):
    """Where `apply` puts `path`: on Windows, below a folder named for its drive."""
    return Path(folder, path.drive.rstrip(":"), *path.parts[1:])


class Status:
    """A file's status, with some fields as another system would give them."""

    def __init__(self, real, **fields):
        self.__dict__.update(
            {name: getattr(real, name) for name in dir(real) if name.startswith("st_")} | fields
        )


def change_statuses(monkeypatch, fields_for):
    """Make `os.stat` and listings add `fields_for(path, status)` to each status."""
    stat, scandir = os.stat, os.scandir

    def changed(path, **options):
        status = stat(path, **options)
        fields = fields_for(str(path), status)
        return Status(status, **fields) if fields else status

    class Item:
        def __init__(self, item):
            self._item = item

        def __getattr__(self, name):
            return getattr(self._item, name)

        def stat(self, **options):
            return changed(self.path, **options)

    class Listing:
        def __init__(self, path):
            self._items = scandir(path)
            self.close = self._items.close

        def __enter__(self):
            return self

        def __exit__(self, *error):
            self.close()

        def __iter__(self):
            return self

        def __next__(self):
            return Item(next(self._items))

    monkeypatch.setattr(os, "stat", changed)
    monkeypatch.setattr(os, "scandir", Listing)

"""What lies around a file: links to it, and folders of moved files."""

import contextlib
import os
from collections.abc import Iterable

from huesift.results import Progress
from huesift.review.journal import JOURNAL


class Surroundings:
    """Looks at each folder once, however many files are asked about."""

    def __init__(self) -> None:
        self._real: dict[str, str] = {}
        self._entries: dict[str, str] = {}
        self._links: dict[str, bool] = {}
        self._set_aside: dict[str, bool] = {}

    def entry(self, path: str) -> str:
        """`path` with the links among its folders resolved: one spelling for each directory entry."""
        if path not in self._entries:
            folder, name = os.path.split(path)
            if folder not in self._real:
                self._real[folder] = os.path.realpath(folder)
            self._entries[path] = os.path.join(self._real[folder], name)
        return self._entries[path]

    def is_link(self, path: str) -> bool:
        """Whether `path` is a symbolic link."""
        if path not in self._links:
            self._links[path] = os.path.islink(path)
        return self._links[path]

    def target(self, path: str) -> str:
        """Where the bytes of `path` are, with every link followed."""
        return os.path.realpath(path) if self.is_link(path) else self.entry(path)

    def is_set_aside(self, folder: str) -> bool:
        """Whether `folder` is, or lies in, a folder of moved files."""
        if folder not in self._set_aside:
            parent = os.path.dirname(folder)
            self._set_aside[folder] = os.path.exists(os.path.join(folder, JOURNAL)) or (
                parent != folder and self.is_set_aside(parent)
            )
        return self._set_aside[folder]


def find_links(trees: Iterable[str], folders: Iterable[str], progress: Progress) -> list[str]:
    """The symbolic links at any depth in `trees`, and directly in `folders`."""
    waiting = list(trees)
    links = list(filter(os.path.islink, waiting))
    visited = set()

    def visit(folder: str, below: list[str]) -> None:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_symlink():
                    links.append(entry.path)
                elif entry.is_dir():
                    below.append(entry.path)

    while waiting:
        if (folder := waiting.pop()) not in visited:
            visited.add(folder)
            visit(folder, waiting)
            progress("looking for links", len(visited), None)
    for folder in set(folders) - visited:
        visit(folder, [])
    progress("looking for links", len(visited), len(visited))
    return links

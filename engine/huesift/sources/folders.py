"""Listing local files, so that each is met once however many ways lead to it."""

import heapq
import os
import stat
from collections.abc import Callable, Hashable, Iterator, Sequence

from huesift.filesystem import HAS_PLACEHOLDERS, file_identity, is_junction, is_online_only
from huesift.sources.bins import JUNK_PREFIXES, is_junk_folder
from huesift.sources.entries import Coverage, Entry, PathKeys, Skipped, file_entry, reason_for
from huesift.sources.rules import Rules

#: Marks the folder to which `apply` moved copies.
_JOURNAL = ".huesift-journal"
#: Before macOS 14, and on Apple's phones, `.a.jpg.icloud` stands for an online-only `a.jpg`.
_ICLOUD_STUB = ".icloud"

#: Says which of some keys an index already has.
Indexed = Callable[[Sequence[str]], Sequence[bool]]


class Folders:
    """One run's walk.

    A plain file in a real folder has one name and is yielded at once. Hard links and whatever is reached
    through a symlink wait for `linked`, which knows by then which names there are to choose from. With
    `every_name`, there is no choice: a file is yielded under each of its names.
    """

    def __init__(
        self, rules: Rules, is_index: Callable[[str], bool], indexed: Indexed, every_name: bool = False
    ) -> None:
        self._every_name = every_name
        self._rules, self._is_index, self._indexed = rules, is_index, indexed
        self._roots: list[str] = []
        self._passed_over: list[str] = []
        self._online_only: list[str] = []
        self._empty: list[str] = []
        self._skipped: list[Skipped] = []
        self._key = PathKeys()
        self._real_folders: set[Hashable] = set()
        self._linked_folders: set[Hashable] = set()
        self._named: set[Hashable] = set()
        self._folder_links: list[tuple[str, int]] = []
        self._waiting: dict[Hashable, tuple[bool, Entry]] = {}

    def coverage(self) -> Coverage:
        """What the walk has seen so far."""
        return Coverage(
            frozenset(self._roots),
            frozenset(self._passed_over + self._online_only),
            frozenset(self._empty),
            tuple(self._skipped),
            frozenset(self._online_only),
        )

    def named(self, path: str) -> Iterator[Entry]:
        """The files at a path that the caller gave. Raises OSError if there is nothing to read there."""
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            root = os.path.realpath(path)
            if not self._rules.excludes(root, len(root)):
                os.scandir(root).close()
                self._roots.append(root)
                if self._is_ours(root):
                    self._skipped.append(
                        Skipped(root, "it is an index, or holds copies that `huesift apply` moved")
                    )
                yield from self._walk(root, len(root), through_link=False)
            return
        if not stat.S_ISREG(status.st_mode):
            raise OSError("not a file or a folder")
        key = self._key(path)
        if self._rules.excludes(key, len(os.path.dirname(key))) or self._rules.excludes(path, 0):
            return
        link = os.path.islink(key)
        if is_online_only(status):
            self._online_only.append(key)
        elif link or status.st_nlink > 1:
            self._wait(key, status, link)
        elif not self._met(key, status):
            self._named.add(file_identity(key, status))
            yield file_entry(key, status)

    def linked(self) -> Iterator[Entry]:
        """The files that waited, each under its best name: a real path before a link, then the lowest."""
        while self._folder_links:
            path, start = heapq.heappop(self._folder_links)
            yield from self._walk(path, start, through_link=True)
        links = []
        for identity, (link, entry) in self._waiting.items():
            if not link or self._every_name:
                yield entry
            elif identity not in self._named:
                real = os.path.realpath(entry.key) if os.path.islink(entry.key) else self._key(entry.key)
                if not self._was_listed(real):
                    links.append((entry, real))
        for (entry, real), known in zip(links, self._indexed([real for _, real in links]), strict=True):
            yield entry._replace(key=real) if known else entry

    def _is_ours(self, folder: str) -> bool:
        return os.path.lexists(os.path.join(folder, _JOURNAL)) or self._is_index(folder)

    def _met(self, key: str, status: os.stat_result) -> bool:
        return file_identity(key, status) in self._named or self._was_listed(key)

    def _was_listed(self, real: str) -> bool:
        if not self._real_folders:
            return False
        folder = os.path.dirname(real)
        try:
            return file_identity(folder) in self._real_folders
        except OSError:
            return False

    def _wait(self, key: str, status: os.stat_result, link: bool) -> None:
        identity = key if self._every_name else file_identity(key, status)
        choice = link, file_entry(key, status)
        self._waiting[identity] = min(self._waiting.get(identity, choice), choice)

    def _walk(self, top: str, start: int, *, through_link: bool) -> Iterator[Entry]:
        visited = self._linked_folders if through_link else self._real_folders
        stack = [top]
        while stack:
            folder = stack.pop()
            try:
                identity = file_identity(folder)
                if identity in self._real_folders or identity in visited:
                    continue
                if is_junk_folder(folder[start:]) or self._is_ours(folder):
                    self._passed_over.append(folder)
                    continue
                with os.scandir(folder) as items:
                    visited.add(identity)
                    yield from self._scan(folder, items, stack, start, through_link)
            except OSError as error:
                self._skipped.append(Skipped(folder, reason_for(error)))

    def _scan(
        self, folder: str, items: Iterator[os.DirEntry[str]], stack: list[str], start: int, through_link: bool
    ) -> Iterator[Entry]:
        rules, named, item = self._rules, self._named, None
        for item in items:
            path = item.path
            if item.name.startswith(JUNK_PREFIXES) or (rules.patterns and rules.excludes(path, start)):
                self._passed_over.append(path)
                continue
            if path.endswith(_ICLOUD_STUB) and item.name.startswith("."):
                self._online_only.append(os.path.join(folder, item.name[1 : -len(_ICLOUD_STUB)]))
                continue
            try:
                status = item.stat()
                if HAS_PLACEHOLDERS and is_online_only(status) and stat.S_ISREG(status.st_mode):
                    self._online_only.append(path)
                    continue
                if not status.st_nlink:  # Windows lists no inode or link count, and sizes that may be stale
                    status = os.stat(path)
            except OSError as error:  # also a link to nowhere, or to a disk that is not mounted
                self._skipped.append(Skipped(path, reason_for(error)))
                continue
            if stat.S_ISREG(status.st_mode):
                link = through_link or item.is_symlink()
                if link or status.st_nlink > 1:
                    self._wait(path, status, link)
                elif not named or file_identity(path, status) not in named:
                    yield file_entry(path, status)
            elif stat.S_ISDIR(status.st_mode):
                if not item.is_symlink() and not is_junction(item):
                    stack.append(path)
                elif not _leads_upward(path):
                    heapq.heappush(self._folder_links, (path, start))
        if item is None:
            self._empty.append(folder)


def _leads_upward(link: str) -> bool:
    """Following a link to a folder above it would pull in everything beside the source."""
    target = os.path.join(os.path.realpath(link), "")
    return link.startswith(target)

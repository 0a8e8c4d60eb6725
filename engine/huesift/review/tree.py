"""Everything that deleting a folder would delete. Unlike a scan, this walk passes over nothing and follows no link."""

import contextlib
import os
import stat
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

from huesift.errors import InputError
from huesift.filesystem import StrPath, file_identity, is_junction, is_online_only
from huesift.results import Progress
from huesift.review.journal import JOURNAL
from huesift.review.surroundings import Surroundings
from huesift.sources.bins import bins_around, in_library
from huesift.sources.rules import Rules


@dataclass(eq=False, slots=True)
class Branch:
    """A folder."""

    path: str
    parent: "Branch | None"
    set_aside: bool  #: whether it is, or lies in, a folder of moved files
    folders: list["Branch"] = field(default_factory=list)
    files: list["Leaf"] = field(default_factory=list)

    def upward(self) -> Iterator["Branch"]:
        """This folder, then each above it, up to its source."""
        branch: Branch | None = self
        while branch is not None:
            yield branch
            branch = branch.parent

    def downward(self) -> Iterator["Branch"]:
        """This folder and all below it, each before its own subfolders."""
        waiting = [self]
        while waiting:
            yield (branch := waiting.pop())
            waiting += reversed(branch.folders)

    def leaves(self) -> Iterator["Leaf"]:
        return (leaf for branch in self.downward() for leaf in branch.files)


@dataclass(eq=False, slots=True)
class Leaf:
    """A file, or whatever else a folder holds that cannot be looked into: a link, a device, an unlistable folder."""

    path: str
    folder: Branch
    size: int = 0
    identity: Hashable = None  #: None unless its bytes may be read
    pinned: bool = True  #: whether it must stay, whatever its content


class Tree:
    """The folders below some sources. A source that lies within another is walked once, as a part of that."""

    def __init__(
        self,
        sources: Iterable[StrPath],
        rules: Rules,
        progress: Progress,
        keep: StrPath | None,
        leaving: Container[str],
    ) -> None:
        self.sources = list(dict.fromkeys(os.path.realpath(source) for source in sources))
        if not self.sources:
            raise InputError("no source was given; name one folder or more")
        if wrong := next((path for path in self.sources if not os.path.isdir(path)), None):
            raise InputError(f"{wrong} is not a folder; name folders on this machine's disks")
        around, inside = Surroundings(), tuple(os.path.join(path, "") for path in self.sources)
        tops = (path for path in self.sources if path in inside or not path.startswith(inside))
        self.roots = [Branch(path, None, around.is_set_aside(path)) for path in tops]
        self.leaves: list[Leaf] = []
        self._rules, self._leaving, self._links = rules, leaving, list[str]()
        for root in self.roots:
            for branch in root.downward():
                self._list(branch, len(root.path))
                self.leaves += branch.files
                progress("listing every file", len(self.leaves), None)
        progress("listing every file", len(self.leaves), len(self.leaves))
        self._pin_shared()
        self._pin_below([*self._links, *([] if keep is None else [keep])])
        bins = [bins_around(os.path.join(root.path, "")) for root in self.roots]
        self._bins_of_all = frozenset.intersection(*bins)

    def lasts(self, leaf: Leaf) -> bool:
        """Whether others may rely on this file: it is to stay, and lies in no bin but one around every source."""
        if leaf.folder.set_aside or leaf.path in self._leaving:
            return False
        return bins_around(leaf.path) <= self._bins_of_all

    def _list(self, branch: Branch, start: int) -> None:
        try:
            with os.scandir(branch.path) as listing:
                items = sorted(listing, key=lambda item: item.name)
        except OSError:
            branch.files.append(Leaf(branch.path, branch))
            return
        branch.set_aside |= any(item.name == JOURNAL for item in items)
        managed = in_library(os.path.join(branch.path, ""))
        for item in items:
            leaf = Leaf(item.path, branch)
            try:
                if item.is_symlink() or is_junction(item):
                    self._links.append(item.path)
                elif item.is_dir():
                    branch.folders.append(Branch(item.path, branch, branch.set_aside))
                    continue
                else:
                    status = os.stat(item.path)  # on Windows, the listing's own has no link count
                    leaf.size = status.st_size
                    passed_over = is_online_only(status) or self._rules.excludes(item.path, start)
                    if stat.S_ISREG(status.st_mode) and not passed_over:
                        leaf.identity = file_identity(item.path, status)
                        leaf.pinned = managed or status.st_nlink > 1
            except OSError:
                pass  # it stays as a file that cannot be read
            branch.files.append(leaf)

    def _pin_shared(self) -> None:
        """Pin a file that a link leads to, and one that was met twice, as on a disk that is mounted in two places."""
        names, targets = Counter(leaf.identity for leaf in self.leaves), set()
        for link in self._links:
            with contextlib.suppress(OSError):
                targets.add(file_identity(link))
        for leaf in self.leaves:
            leaf.pinned |= names[leaf.identity] > 1 or leaf.identity in targets

    def _pin_below(self, folders: Iterable[StrPath]) -> None:
        """Pin every file in these folders. Other paths among them are passed over."""
        pinned = {os.path.realpath(path) for path in folders if os.path.isdir(path)}
        for root in self.roots if pinned else ():
            whole = not pinned.isdisjoint(map(str, PurePath(root.path).parents))
            for branch in root.downward():
                if whole or any(above.path in pinned for above in branch.upward()):
                    for leaf in branch.files:
                        leaf.pinned = True

"""Which folders can be deleted, as all that they hold is also somewhere else.

One choice is made for all the sources: each file is either *spare*, and names a file that stays in its stead, or it
stays. A folder's figures follow from that choice, so its answer holds whatever is done about the other folders.
"""

import dataclasses
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from huesift.errors import InputError
from huesift.filesystem import StrPath
from huesift.results import Group, Progress, silent
from huesift.review.planning import pool_of
from huesift.review.stand_ins import Twins, find_twins
from huesift.review.tree import Branch, Leaf, Tree
from huesift.sources.rules import Rules
from huesift.workers.pool import Workers

#: What people and file managers call a second folder. Of two that repeat each other, this is the one to offer.
_SECOND = re.compile(
    r"back[ _-]?up|sicherung|sauvegarde|\(\d\)$"
    r"|(?<![a-z])(bak|old|copy|copies|copie|copia|kopie|dup(licate)?s?)(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Elsewhere:
    """A folder that holds a part of another's content, and how much of the other that is."""

    folder: str
    files: int
    bytes: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Folder:
    """A folder with everything below it, and how much of that stays somewhere else."""

    folder: str
    files: int
    bytes: int
    redundant_files: int
    redundant_bytes: int
    can_delete: bool  #: whether `only_here` and `unchecked` are both empty
    also_in: tuple[Elsewhere, ...]  #: the largest share first
    only_here: tuple[str, ...]  #: the files to save before the folder is deleted
    unchecked: tuple[str, ...]  #: the redundant files of which only the size and the ends were compared


def folder_record(folder: Folder) -> dict[str, Any]:
    """One line of `folders --format jsonl`."""
    record = {field.name: getattr(folder, field.name) for field in dataclasses.fields(folder)}
    lists = {"only_here": list(folder.only_here), "unchecked": list(folder.unchecked)}
    return record | lists | {"also_in": list(map(dataclasses.asdict, folder.also_in))}


def rank_folders(
    sources: StrPath | Iterable[StrPath],
    groups: Iterable[Group] = (),
    *,
    keep: StrPath | None = None,
    exclude: str | Iterable[str] = (),
    leaving: Iterable[str] = (),
    thorough: bool = True,
    workers: Workers | int | None = None,
    progress: Progress = silent,
) -> list[Folder]:
    """The folders whose content is partly or wholly elsewhere among `sources`, the most redundant bytes first.

    All of them can be deleted together, once the files in their `only_here` are saved. This call changes nothing.

    Args:
        sources: Folders on this machine.
        groups: A sweep of the sources. With it, a resized or re-saved picture is redundant too, if the proof of
            `plan_moves` holds. Without it, only equal bytes count.
        keep: A folder in which nothing counts as redundant.
        exclude: Patterns, as in `Index.add`. A file that matches is not read, and so is in `only_here`.
        leaving: Real paths of files that may go anyway, such as those of a plan. Nothing relies on them.
        thorough: If False, large files outside `groups` are compared only at their ends, and listed in `unchecked`.
        workers, progress: As in `plan_moves`.

    Example:
        for folder in huesift.rank_folders(["photos", "backup"], index.duplicates("same")):
            print(folder.folder, folder.can_delete, folder.only_here)
    """
    if keep is not None and not os.path.isdir(keep):
        raise InputError(f"keep is {os.fspath(keep)!r}; give a folder that exists")
    named = [sources] if isinstance(sources, str | os.PathLike) else sources
    tree = Tree(named, Rules(exclude), progress, keep, frozenset(leaving))
    with pool_of(workers) as pool:
        twins = find_twins(tree, list(groups), pool, progress, thorough=thorough)
    choice = _Choice(tree, twins)
    # Whole folders go first, as single files that were given up could be the very ones that a folder needs.
    for branches in _in_turn(tree, choice):
        for branch in branches:
            choice.give_up(branch.leaves())
        for leaf in (leaf for branch in branches for leaf in branch.files if leaf in twins):
            choice.give_up([leaf])
    folders = _folders(tree, choice.stand_ins(), twins)
    return sorted(folders, key=lambda folder: (-folder.redundant_bytes, -folder.can_delete, folder.folder))


class _Choice:
    """The spare files. After every step, each has a stand-in that lasts and is not spare."""

    def __init__(self, tree: Tree, twins: dict[Leaf, Twins]) -> None:
        self._twins, self._spare = twins, set[Leaf]()
        self._lasting = {leaf for leaf in twins if tree.lasts(leaf)}
        self._left = Counter(twins[leaf] for leaf in self._lasting)
        self._thinned: set[Twins] = set()  # those with a spare file
        self._holds: dict[Twins, list[Twins]] = defaultdict(list)
        for copy in set(twins.values()):
            for keeper in copy.within:
                self._holds[keeper].append(copy)

    def is_repeated(self, leaf: Leaf) -> bool:
        """Whether this file alone could be given up."""
        twins = self._twins.get(leaf)
        if twins is None or leaf.pinned:
            return False
        return self._left[twins] > (leaf in self._lasting) or any(self._left[one] for one in twins.within)

    def give_up(self, files: Iterable[Leaf]) -> None:
        """Make all these files spare, or none if something would be lost."""
        new, taken = [], Counter[Twins]()
        for leaf in files:
            if leaf not in self._spare:
                if not self.is_repeated(leaf):
                    return
                new.append(leaf)
                taken[self._twins[leaf]] += leaf in self._lasting
        emptied = (keeper for keeper, count in taken.items() if count == self._left[keeper])
        relying = (
            copy for keeper in emptied for copy in self._holds.get(keeper, ()) if copy in self._thinned
        )
        if all(
            any(self._left[one] > taken[one] for one in (copy, *copy.within)) for copy in (*taken, *relying)
        ):
            self._spare.update(new)
            self._thinned.update(taken)
            self._left.subtract(taken)

    def stand_ins(self) -> dict[Leaf, Leaf]:
        """For each spare file, the one that stays in its stead."""
        staying = {
            self._twins[leaf]: leaf
            for leaf in self._twins
            if leaf in self._lasting and leaf not in self._spare
        }
        return {
            leaf: next(staying[one] for one in (twins, *twins.within) if one in staying)
            for leaf, twins in self._twins.items()
            if leaf in self._spare
        }


def _in_turn(tree: Tree, choice: _Choice) -> tuple[list[Branch], list[Branch]]:
    """The folders that are named as backups or lie in one, then the others; each list in the order of giving up.

    Among siblings the one with the larger share of repeated files is first, then the one named later, then the
    smaller. All below it comes before the next, so a tree is not offered in halves, one from each of its copies.
    """
    files, repeated, size = Counter[Branch](), Counter[Branch](), Counter[Branch]()
    for branch in reversed([branch for root in tree.roots for branch in root.downward()]):
        files[branch] = len(branch.files) + sum(files[below] for below in branch.folders)
        repeated[branch] = sum(map(choice.is_repeated, branch.files)) + sum(
            repeated[below] for below in branch.folders
        )
        size[branch] = sum(leaf.size for leaf in branch.files) + sum(size[below] for below in branch.folders)
    ranks = {path: rank for rank, path in enumerate(tree.sources)}

    def standing(branch: Branch) -> tuple[Any, ...]:
        share = repeated[branch] / max(files[branch], 1)
        return share, ranks.get(branch.path, 0), -size[branch], len(branch.path), branch.path

    # The folders above a source count too, unless they are above every source.
    shared = set.intersection(*(set(root.path.split(os.sep)) for root in tree.roots))
    turns: tuple[list[Branch], list[Branch]] = [], []
    for root in sorted(tree.roots, key=standing, reverse=True):
        for branch in root.downward():
            branch.folders.sort(key=standing, reverse=True)
            turns[not any(map(_SECOND.search, set(branch.path.split(os.sep)) - shared))].append(branch)
    return turns


def _folders(tree: Tree, stand_ins: dict[Leaf, Leaf], twins: dict[Leaf, Twins]) -> list[Folder]:
    """Each folder that has a file with a stand-in outside it, but none below one that has only such files."""
    # For each folder, its files by the highest folder that holds their stand-in and is apart from it.
    redundant: dict[Branch, dict[Branch, list[Leaf]]] = defaultdict(lambda: defaultdict(list))
    by_folders = defaultdict(list)
    for leaf, stand_in in stand_ins.items():
        by_folders[leaf.folder, stand_in.folder].append(leaf)
    for (here, there), leaves in by_folders.items():
        ours, theirs = list(here.upward()), list(there.upward())
        place = next((branch for branch in reversed(theirs) if branch not in ours), there)
        for branch in ours:
            if branch not in theirs:
                redundant[branch][place] += leaves
    folders, waiting = [], list(tree.roots)
    while waiting:
        branch = waiting.pop()
        if branch in redundant:
            folders.append(_folder(branch, list(redundant[branch].values()), stand_ins, twins))
        if branch not in redundant or folders[-1].only_here:
            waiting += branch.folders
    return folders


def _folder(
    branch: Branch, places: Sequence[list[Leaf]], stand_ins: dict[Leaf, Leaf], twins: dict[Leaf, Twins]
) -> Folder:
    files, redundant = list(branch.leaves()), {leaf for place in places for leaf in place}
    also_in = (
        Elsewhere(
            os.path.commonpath(list({stand_ins[leaf].folder.path for leaf in place})),
            len(place),
            sum(leaf.size for leaf in place),
        )
        for place in places
    )
    unchecked = sorted(leaf.path for leaf in redundant if not twins[leaf].checked)
    return Folder(
        folder=branch.path,
        files=len(files),
        bytes=sum(leaf.size for leaf in files),
        redundant_files=len(redundant),
        redundant_bytes=sum(leaf.size for leaf in redundant),
        can_delete=len(redundant) == len(files) and not unchecked,
        also_in=tuple(sorted(also_in, key=lambda place: (-place.bytes, place.folder))),
        only_here=tuple(sorted(leaf.path for leaf in files if leaf not in redundant)),
        unchecked=tuple(unchecked),
    )

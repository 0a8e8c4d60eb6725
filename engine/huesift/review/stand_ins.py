"""Which files can stand in for which: those with equal bytes, and pictures that are proved to hold another."""

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import xxhash

from huesift.copies.partners import Partners, is_ordinary, is_raw
from huesift.results import Group, Progress
from huesift.review import disk
from huesift.review.attributes import notes_on
from huesift.review.contents import Contents
from huesift.review.groups_file import listed_group, pictures
from huesift.review.planner import OTHER_KEEPERS
from huesift.review.tree import Leaf, Tree
from huesift.workers.pool import Failed, Workers
from huesift.workers.threads import spans, thread_map

#: Files of one size are first told apart by this many bytes from each end.
_END_BYTES = 4096
#: A quick look reads only the ends of a file that is larger than this, unless the sweep found it to be a copy.
_QUICK_BYTES = 1 << 20
#: Sizes whose files are compared in one task.
_SIZES_TOGETHER = 16


@dataclass(eq=False, slots=True)
class Twins:
    """Files with equal bytes and equal notes. One file may be alone here."""

    files: list[Leaf]
    checked: bool = True  #: False if only their ends were compared
    notes: frozenset[Hashable] = frozenset()  #: a file manager's tags, and a data set's labels
    within: list["Twins"] = field(default_factory=list)  #: others that hold all that these do


def find_twins(
    tree: Tree, groups: Sequence[Group], workers: Workers, progress: Progress, *, thorough: bool
) -> dict[Leaf, Twins]:
    """The twins of each file that may have, or be, a stand-in."""
    by_size: dict[Hashable, list[Leaf]] = defaultdict(list)
    for leaf in tree.leaves:
        if leaf.identity is not None:  # an empty file says nothing but its name
            by_size[leaf.size or os.path.basename(leaf.path)].append(leaf)
    buckets = [files for files in by_size.values() if files[0].folder is not files[-1].folder]
    swept = {member.key for group in groups for member in (group.keeper, *group.copies)}
    compare = functools.partial(_compare_buckets, lambda leaf: thorough or leaf.path in swept)
    parts, twins = list(spans(len(buckets), _SIZES_TOGETHER)), dict[Leaf, Twins]()
    partners = Partners()
    batches = thread_map(compare, (buckets[part] for part in parts), workers.count) if parts else ()
    for part, found in zip(parts, batches, strict=True):
        twins.update(
            (leaf, each) for equal in found for each in _by_notes(equal, partners) for leaf in each.files
        )
        progress("comparing bytes", part.stop, len(buckets))
    pictured = {leaf.path: leaf for leaf in tree.leaves if leaf.path in swept and leaf.identity is not None}
    for leaf in pictured.values():
        if leaf not in twins:
            (twins[leaf],) = _by_notes(Twins([leaf]), partners)
    sets = _same_pictures(groups, {path: twins[leaf] for path, leaf in pictured.items()})
    _prove(sets, tree, Contents(workers, progress))
    return twins


def _compare_buckets(read_whole: Callable[[Leaf], bool], buckets: Sequence[list[Leaf]]) -> list[Twins]:
    """The sets of equal files within each list of files of one size."""
    found = []
    for files in (alike for bucket in buckets for alike in _split(bucket, _ends)):
        if files[0].size > _QUICK_BYTES and not any(map(read_whole, files)):
            found.append(Twins(files, checked=False))
            continue
        equal, rest = _equal_to_first(files)
        # Hashing what is left keeps the work linear where many files begin and end alike.
        others = (_equal_to_first(some)[0] for some in _split(rest, lambda leaf: disk.see(leaf.path).hash))
        found += [Twins(same) for same in (equal, *others) if len(same) > 1]
    return found


def _split(files: Sequence[Leaf], key: Callable[[Leaf], Hashable]) -> list[list[Leaf]]:
    """The sets of several files that share a key. A file that cannot be read is in none."""
    sets = defaultdict(list)
    for leaf in files if len(files) > 1 else ():
        with contextlib.suppress(OSError):
            sets[key(leaf)].append(leaf)
    return [some for some in sets.values() if len(some) > 1]


def _ends(leaf: Leaf) -> int:
    with open(leaf.path, "rb", buffering=0) as file:
        head = file.read(_END_BYTES)
        if leaf.size > _QUICK_BYTES:
            file.seek(-_END_BYTES, os.SEEK_END)
            head += file.read(_END_BYTES)
    return xxhash.xxh3_64_intdigest(head)


def _equal_to_first(files: Sequence[Leaf]) -> tuple[list[Leaf], list[Leaf]]:
    """The first file with those that have its bytes, and the others."""
    equal, rest = [files[0]], []
    for leaf in files[1:]:
        with contextlib.suppress(OSError):
            if disk.equal_bytes(files[0].path, leaf.path):
                equal.append(leaf)
                continue
        rest.append(leaf)
    return equal, rest


def _by_notes(equal: Twins, partners: Partners) -> list[Twins]:
    """Equal files, parted by their notes. Those with none are within all the others."""
    sets: dict[Hashable, Twins] = {}
    for leaf in equal.files:
        labels = partners.labels(leaf.path) if is_ordinary(leaf.path) else ()
        notes = frozenset((*notes_on(leaf.path).items(), *map(_label, labels)))
        sets.setdefault(notes, Twins([], equal.checked, notes)).files.append(leaf)
    if plain := sets.get(frozenset()):
        plain.within += [twins for twins in sets.values() if twins is not plain]
    return list(sets.values())


def _label(path: str) -> str:
    """A label file's hash. One that cannot be read is like no other."""
    try:
        return disk.see(path).hash
    except OSError:
        return path


def _same_pictures(groups: Iterable[Group], twins: dict[str, Twins]) -> list[list[Twins]]:
    """Sets of several files that the sweep takes for one picture, the best first."""
    sets: dict[str, dict[Twins, None]] = defaultdict(dict)
    for group in map(listed_group, groups):
        picture = pictures(group)
        copies = sorted(group.copies, key=lambda copy: (copy.same_as is not None, -copy.pixels))
        for entry in (group.keeper, *copies):
            if entry.origin == "file" and entry.path in twins:
                sets[picture[entry.path]][twins[entry.path]] = None
    return [list(some) for some in sets.values() if len(some) > 1]


def _prove(sets: Sequence[list[Twins]], tree: Tree, contents: Contents) -> None:
    """Try each picture against the best few of its set, until one that lasts is proved to hold it."""
    placed: set[Twins] = set()
    for turn in range(1 + OTHER_KEEPERS):
        pairs = [
            (copy, some[turn])
            for some in sets
            for copy in some[turn + 1 :]
            if copy not in placed and _are_apart(copy, some[turn])
        ]
        paths = [(copy.files[0].path, keeper.files[0].path) for copy, keeper in pairs]
        for pair, proof in zip(pairs, contents.proofs(paths), strict=True):
            if isinstance(proof, Failed):
                continue
            for (copy, keeper), surplus in zip((pair, pair[::-1]), proof, strict=True):
                raw = any(is_raw(leaf.path) for leaf in copy.files)
                if not surplus and not raw and copy.notes <= keeper.notes:
                    copy.within.append(keeper)
                    if any(map(tree.lasts, keeper.files)):
                        placed.add(copy)


def _are_apart(first: Twins, second: Twins) -> bool:
    """Whether they lie in more than one folder. Copies side by side make no folder redundant."""
    return any(leaf.folder is not first.files[0].folder for leaf in (*first.files, *second.files))

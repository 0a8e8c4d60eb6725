"""Which file of a group is kept, and why."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from huesift.copies.files import File
from huesift.copies.partners import Partners
from huesift.copies.verdict import Verdict
from huesift.errors import InputError
from huesift.sources.bins import bins_around
from huesift.sources.entries import ARCHIVE_SUFFIXES, PathKeys, archive_of, is_url

ORDERS = ("best", "oldest", "largest")
#: Only this many of a list's first sources have a rank. A longer list is one of files, and each would cost a `stat`.
_RANKED_SOURCES = 1000

#: What decides between files whose pictures are equally good, in the order of `_Standing.ties`.
_TIE_BREAKS = (
    "a loose file",
    "most pixels",
    "it has the most partners",
    "most camera metadata",
    "it is in the source named first",
    "least compressed",
    "largest file",
    "shortest name",
    "shortest path",
    "first by name",
)


class _Standing(NamedTuple):
    """Where a file comes in the order. Less is better in every field."""

    asked: tuple[bool, int, float]  #: outranks the picture: the reference side, fewest bins, and `keep`
    ties: tuple[Any, ...]


def check_keep(keep: str | os.PathLike[str]) -> None:
    """Refuse a `keep` that is neither an order nor a folder."""
    if keep not in ORDERS and not (isinstance(keep, str | os.PathLike) and os.path.isdir(keep)):
        raise InputError(f"keep is {keep!r}; give {', '.join(ORDERS)} or a folder that exists")


def named_places(items: object) -> list[str]:
    """The keys of the folders and archives among what `Index.add` was given. An iterator is left unread.

    Single pictures have no rank, as their order is mostly that of a shell's wildcard.
    """
    named = items if isinstance(items, list | tuple) else [items]
    names = [os.fspath(item) for item in named[:_RANKED_SOURCES] if isinstance(item, str | os.PathLike)]
    places = (name for name in names if os.path.isdir(name) or name.lower().endswith(ARCHIVE_SUFFIXES))
    return [
        name if is_url(name) else PathKeys()(os.path.join(name, ".") if os.path.isdir(name) else name)
        for name in places
    ]


class Keeping:
    """An order of files: the reference, then outside any bin, then `keep`, the better picture and the tie-breaks.

    `sources` are the keys of folders and archives, in the order in which the user named them.
    """

    def __init__(self, keep: str | os.PathLike[str], sources: Iterable[str] = ()) -> None:
        check_keep(keep)
        self._order = keep if keep in ORDERS else "folder"
        self._folder = "" if keep in ORDERS else os.path.join(PathKeys()(os.path.join(keep, ".")), "")
        self._sources = {key: rank for rank, key in enumerate(dict.fromkeys(sources))}
        self._partners = Partners()
        self._standings: dict[tuple[str, bool], _Standing] = {}

    def order(self, file: File) -> tuple[Any, ...]:
        """Sorts identical files, the one to keep first."""
        return self._standing(file)

    def asked(self, file: File) -> tuple[Any, ...]:
        """The part of the order that outranks the picture."""
        return self._standing(file).asked

    def keeps_first(self, first: File, second: File, verdict: Verdict) -> bool:
        """Whether to keep the first of two files, given the verdict on them in this order."""
        mine, theirs = self._standing(first), self._standing(second)
        return (mine.asked, -verdict.better, mine.ties) < (theirs.asked, verdict.better, theirs.ties)

    def reason(self, keeper: File, others: Sequence[tuple[File, Verdict]]) -> str:
        """The first thing in which the keeper is ahead of some other file, and behind none."""
        if keeper.member.reference:
            return "it is in the reference"
        mine, theirs = self._standing(keeper), [self._standing(file) for file, _ in others]
        wish = "it is in the preferred folder" if self._order == "folder" else f"it is the {self._order}"
        wishes = [standing.asked[2] for standing in theirs]
        if _leads(mine.asked[2], wishes):
            return wish
        # A file that lost for lying in a bin may be ahead in everything else.
        if _leads(mine.asked[1], [standing.asked[1] for standing in theirs]):
            return "it is not in a trash, cache or version folder"
        whys = dict.fromkeys(verdict.why for _, verdict in others if verdict.better > 0 and verdict.why)
        if any(verdict.detail < 0 for _, verdict in others):
            whys.pop("most real detail", None)
        if whys:
            return "; ".join(whys)
        columns = zip(
            _TIE_BREAKS, mine.ties, zip(*(standing.ties for standing in theirs), strict=True), strict=True
        )
        sharper = any(verdict.kind == "similar" and verdict.detail < 0 for _, verdict in others)
        last = "it has copies of its own" if sharper else "its picture is as good as any"
        return next((why for why, own, rest in columns if _leads(own, rest)), last)

    def _standing(self, file: File) -> _Standing:
        member = file.member
        if known := self._standings.get((member.key, member.reference)):
            return known
        wish: float = 0
        if self._order == "folder":
            wish = member.origin == "caller" or not member.key.startswith(self._folder)
        elif self._order != "best":
            wish = -member.size if self._order == "largest" else file.mtime or float("inf")
        local = member.origin == "file"
        item = self._partners.item(member.key) if local else None
        ties = (
            not local,
            -member.width * member.height,
            -len(item or [member.key]),
            -file.metadata,
            self._rank(member.key),
            -file.quality,
            -member.size,
            len(os.path.basename(member.key)),  # "a.jpg" before "a (copy).jpg" and "old/a.jpg"
            len(member.key),
            member.key,
        )
        standing = _Standing(
            (not member.reference, 0 if member.origin == "caller" else len(bins_around(member.key)), wish),
            ties,
        )
        self._standings[member.key, member.reference] = standing
        return standing

    def _rank(self, key: str) -> int:
        """The number of the first source that holds `key`."""
        if len(self._sources) < 2:
            return 0
        rank, path, below = len(self._sources), archive_of(key), None
        while path != below:
            rank = min(rank, self._sources.get(path, rank))
            path, below = os.path.dirname(path), path
        return rank


def _leads(own: Any, others: Sequence[Any]) -> bool:
    return bool(own <= min(others) and own < max(others))

"""The files that never move, whatever their content. They are told by identity, so no second spelling gets past."""

import contextlib
import os
from collections.abc import Hashable, Sequence

from huesift.filesystem import file_identity
from huesift.lazy import lazy
from huesift.results import Progress
from huesift.review.groups_file import KEEP, NOT_A_COPY, Entry, ListedGroup, shared_folder
from huesift.review.surroundings import find_links

_PLACES = {"archive": "inside an archive", "url": "at a URL", "caller": "a caller's key"}


def unreachable(entry: Entry) -> str | None:
    """Why `entry` is no file on this machine."""
    if entry.origin != "file":
        return f"is {_PLACES.get(entry.origin, entry.origin)}, and apply handles only local files"
    return None if _is_path(entry.path) else "is not an absolute path on this system"


def held_back(entry: Entry) -> str | None:
    """Why its own line forbids a move."""
    if entry.reference:
        return "it is on the --against side"
    return f'it is marked "{entry.decision}"' if entry.decision in (KEEP, NOT_A_COPY) else None


class Pins:
    """Keepers, references, files marked to stay, the targets of links, and files that a planned move relies on."""

    def __init__(self, groups: Sequence[ListedGroup], progress: Progress) -> None:
        self._groups, self._progress = groups, progress

    def why(self, identity: Hashable) -> str | None:
        """Why this file must stay, if it must."""
        return self._pinned.get(identity)

    def add(self, identity: Hashable, why: str) -> None:
        self._pinned.setdefault(identity, why)

    @lazy
    def _pinned(self) -> dict[Hashable, str]:
        """Looking for links takes a walk of the swept folders, so it waits until a file might move."""
        local, paths = [], []
        for group in self._groups:
            for entry in (group.keeper, *group.copies):
                if not unreachable(entry):
                    local.append(entry.path)
                    why = (
                        "it is a keeper, or a kept link leads to it"
                        if entry is group.keeper
                        else held_back(entry)
                    )
                    paths += [(entry.path, why)] if why else []
        trees = set(filter(_is_path, {path for group in self._groups for path in group.swept}))
        links = find_links(trees or shared_folder(local), map(os.path.dirname, local), self._progress)
        pinned: dict[Hashable, str] = {}
        for path, why in (*paths, *((link, f"the link {link} leads to it") for link in links)):
            with contextlib.suppress(OSError):
                pinned.setdefault(file_identity(path), why)
        return pinned


def _is_path(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text) and os.path.isabs(text)
    except UnicodeEncodeError:
        return False

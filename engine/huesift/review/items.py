"""Whether the partners of a copy can go with it."""

import os
from typing import NamedTuple

from huesift.copies.partners import is_sidecar
from huesift.review.contents import Contents


class Matching(NamedTuple):
    """How the partners of a copy compare with those of its keeper."""

    kept_by: dict[str, str]  #: each partner that can go, and the file that stays in its stead
    lacking: list[str]  #: the other partners


def match_partners(partners: list[str], keeper_item: list[str], contents: Contents) -> Matching:
    """Find for each partner a file of the keeper's item with the same extension and the same bytes."""
    matching = Matching({}, [])
    for path in partners:
        alike = [other for other in keeper_item if _extension(other) == _extension(path)]
        contents.see([path, *alike] if alike else [])
        pairs = [(path, other) for other in alike if path in contents.seen and other in contents.seen]
        if equal := [other for (_, other), same in zip(pairs, contents.equal(pairs), strict=True) if same]:
            matching.kept_by[path] = equal[0]
        else:
            matching.lacking.append(path)
    return matching


def without_sidecars(matching: Matching, keeper: str, contents: Contents) -> Matching:
    """Let every sidecar go too: a review gives up the notes in one, as it does those inside the file."""
    contents.see(filter(is_sidecar, matching.lacking))
    given_up = {path: keeper for path in matching.lacking if is_sidecar(path) and path in contents.seen}
    return Matching(matching.kept_by | given_up, [path for path in matching.lacking if path not in given_up])


def _extension(path: str) -> str:
    return os.path.splitext(path)[1].lower()

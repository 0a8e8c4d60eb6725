"""Which files of a set show one photo, and what share of them a method finds."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from bench.travel.make import SINGLE, Made

#: The row that counts wrong pairs with a made file, and the row for pairs of two unedited photos.
FALSE, NATURAL = "false pairs", "unlisted pairs of photos"


class Truth:
    """`natural.tsv`, if the folder has one, lists the photos' own duplicates: two paths at the end of each line."""

    def __init__(self, folder: Path, photos: Sequence[str], made: Sequence[Made]) -> None:
        self.photos, self.made = set(photos), {one.copy: one for one in made}
        self.paths = [*photos, *self.made]
        self._duplicates: dict[str, set[str]] = {}
        listed = folder / "natural.tsv"
        for line in listed.read_text("utf-8").splitlines() if listed.exists() else ():
            family = set[str]().union(*(self._duplicates.get(path, {path}) for path in line.split("\t")[-2:]))
            self._duplicates |= dict.fromkeys(family, family)

    def shown(self, key: str) -> set[str]:
        """The photos in a file, and their duplicates."""
        photos = [*made.sources, *made.others] if (made := self.made.get(key)) else [key]
        return set[str]().union(*(self._duplicates.get(photo, {photo}) for photo in photos))

    def fault(self, first: str, second: str) -> str | None:
        """The row that a pair counts against, unless its files show one photo."""
        if self.shown(first) & self.shown(second):
            return None
        return NATURAL if {first, second} <= self.photos else FALSE

    def recall(self, tied: Callable[[str, str], bool]) -> dict[str, float]:
        """By kind, the share of copies for which `tied(copy, source)` holds for every source."""
        found = defaultdict(list)
        for made in self.made.values():
            if made.sources:
                found[made.kind].append(all(tied(made.copy, source) for source in made.sources))
        shares = {kind: float(np.mean(each)) for kind, each in found.items()}
        single = {kind: share for kind, share in shares.items() if kind in SINGLE}
        return single | ({"**single edits**": float(np.mean([*single.values()]))} if single else {}) | shares

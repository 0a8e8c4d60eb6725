"""Deciding which copies may move. A groups file only says where to look.

Without a review, a file moves only when all that it holds is proved to be in a file that stays.
"""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from huesift.copies.dismissals import dismissed_pairs, pair_of
from huesift.copies.partners import Partners, is_ordinary, is_raw
from huesift.copies.proof.surplus import OWN_PIXELS
from huesift.copies.proving import listed
from huesift.results import LEVELS, Progress
from huesift.review.attributes import notes_beyond
from huesift.review.bundles import Bundles
from huesift.review.contents import Contents, Likeness
from huesift.review.groups_file import MOVE, NOT_A_COPY, Entry, ListedGroup, pairs_marked, pictures
from huesift.review.guards import Pins, held_back, unreachable
from huesift.review.items import match_partners, without_sidecars
from huesift.review.steps import Step
from huesift.review.surroundings import Surroundings
from huesift.sources.bins import bins_around, in_library
from huesift.workers.pool import Failed

#: A copy that cannot go for the keeper is tried against this many others that stay, the largest first.
#: Trying all would grow as the square of a group in which nothing can be proved.
OTHER_KEEPERS = 4
_OTHER_CONTENT = "other content"


class _Case(NamedTuple):
    """A copy, the file that would stay in its stead, and the kind that the groups file claims for the two."""

    copy: Entry
    keeper: Entry
    claimed: str

    @property
    def paths(self) -> tuple[str, str]:
        return self.copy.path, self.keeper.path

    @property
    def confirmed(self) -> bool:
        return self.copy.decision == MOVE


class _Objection(NamedTuple):
    """Why a copy stays."""

    reason: str
    holds: tuple[str, ...] = ()


class Planner:
    """One planning run."""

    def __init__(
        self, groups: Sequence[ListedGroup], level: str, contents: Contents, progress: Progress
    ) -> None:
        self.marked = frozenset(pair for group in groups for pair in pairs_marked(group))
        self._around, self._bundles = Surroundings(), Bundles()
        self._groups, self._contents, self._seen = groups, contents, contents.seen
        self._kinds = LEVELS[: LEVELS.index(level) + 1]
        self._dismissed = self.marked | dismissed_pairs()
        self._pins, self._partners = Pins(groups, progress), Partners()
        self._steps: dict[str, Step] = {}
        self._moving: set[Hashable] = set()
        self._taken: set[str] = set()  # the directory entries that move

    def steps(self) -> list[Step]:
        """A step for each copy, in the order listed, with its partners after it."""
        self._settle(
            [_Case(copy, group.keeper, copy.kind) for group in self._groups for copy in group.copies]
        )
        for by_picture in (False, True):
            sets = list(self._staying_alike(by_picture))
            for _ in range(OTHER_KEEPERS):
                sets = [staying for some in sets if len(staying := list(filter(self._stays, some))) > 1]
                cases = [_Case(other, first, "same") for first, *others in sets for other in others]
                self._settle(cases)
                self._settle([_Case(case.keeper, case.copy, "same") for case in cases])
                sets = [some[1:] for some in sets]
        partners = defaultdict(list)
        for step in self._steps.values():
            partners[step.partner_of].append(step)
        listed_paths = dict.fromkeys(copy.path for group in self._groups for copy in group.copies)
        copies = (step for path in listed_paths if not (step := self._steps[path]).partner_of)
        return [step for copy in copies for step in (copy, *partners.get(copy.path, ()))]

    def _stays(self, copy: Entry) -> bool:
        return self._steps[copy.path].action == "stay"

    def _staying_alike(self, by_picture: bool) -> Iterator[list[Entry]]:
        """Sets of copies that stay so far and have one hash, or else one picture. The likeliest to stay is first."""
        for group in self._groups:
            staying = [copy for copy in group.copies if self._stays(copy) and not unreachable(copy)]
            if len(staying) < 2:
                continue
            if not unreachable(group.keeper):
                self._contents.see([group.keeper.path])
                if self._stale(group.keeper):  # then the whole group is out of date
                    continue
            picture, sets = pictures(group), defaultdict(list)
            for copy in sorted(
                staying,
                key=lambda copy: (len(bins_around(copy.path)), copy.same_as is not None, -copy.pixels),
            ):
                if os.path.exists(copy.path):
                    # A confirmation was given for another pair.
                    unconfirmed = dataclasses.replace(copy, decision=None) if copy.decision == MOVE else copy
                    sets[picture[copy.path] if by_picture else copy.hash].append(unconfirmed)
            yield from sets.values()

    def _settle(self, cases: list[_Case]) -> None:
        """Decide each case, with the cheapest checks first."""
        contents = self._contents
        cases = [case for case in cases if self._passes(case, self._by_claims(case))]
        contents.see(path for case in cases for path in case.paths)
        cases = [case for case in cases if self._passes(case, self._by_files(case))]
        equal = dict(zip(cases, contents.equal([case.paths for case in cases]), strict=True))
        cases = [case for case in cases if equal[case] or self._passes(case, self._by_kind(case))]
        partners = {case: self._matched_partners(case) for case in cases}
        cases = [
            case
            for case in cases
            if not isinstance(found := partners[case], _Objection) or self._passes(case, found)
        ]
        outcomes = self._by_content([case for case in cases if not equal[case]])
        for case in cases:
            outcome, matched = outcomes.get(case, "identical"), partners[case]
            if isinstance(outcome, _Objection):
                self._passes(case, outcome)
            elif isinstance(matched, dict) and self._passes(case, self._by_other_moves(case, matched)):
                self._move(case, outcome + (", confirmed" if case.confirmed else ""), matched)

    def _passes(self, case: _Case, objection: _Objection | str | None) -> bool:
        """Record the first objection to moving the copy, if there is one."""
        if objection is not None and case.copy.path not in self._steps:
            reason, holds = _Objection(objection) if isinstance(objection, str) else objection
            self._steps[case.copy.path] = Step(
                path=case.copy.path, action="stay", reason=reason, keep=case.keeper.path, holds=holds
            )
        return objection is None

    def _move(self, case: _Case, reason: str, partners: dict[str, str]) -> None:
        lead = case.copy.path
        for path, keep in (case.paths, *partners.items()):
            self._moving.add(self._seen[path].identity)
            self._taken.add(self._around.entry(path))
            self._pins.add(self._seen[keep].identity, "another copy moves only because this one stays")
            self._steps[path] = Step(
                path=path,
                action="move",
                reason=reason if path == lead else f"it belongs to {os.path.basename(lead)}",
                keep=keep,
                size=self._seen[path].size,
                partner_of="" if path == lead else lead,
            )

    def _stale(self, entry: Entry) -> str | None:
        """Why a file that was looked at is not as the sweep saw it."""
        if entry.path in self._seen and entry.hash not in (None, self._seen[entry.path].hash):
            return "has changed since the sweep"
        return self._contents.unseen.get(entry.path)

    def _by_claims(self, case: _Case) -> _Objection | str | None:
        """Objections that need no file to be read."""
        copy, keeper, claimed = case
        if why := unreachable(copy):
            return f"it {why}"
        if in_library(self._around.entry(copy.path)):
            return "it is in a Photos library, which only its own program may change"
        if why := held_back(copy):
            return why
        if why := unreachable(keeper):
            return f"its keeper {why}"
        if copy.hash is None:
            return 'it has no hash from the sweep under "files"'
        if not case.confirmed and claimed not in self._kinds and copy.hash != keeper.hash:
            return f"it is {claimed}, and not confirmed"
        if not case.confirmed and claimed == "edited" and copy.other_content:
            return _lacks([_OTHER_CONTENT])
        return None

    def _by_files(self, case: _Case) -> _Objection | str | None:
        """Objections from the files as they are now."""
        copy, keeper, _ = case
        kept_at = self._around.target(keeper.path)
        for who, entry, target in (
            ("it", copy, self._around.target(copy.path)),
            ("its keeper", keeper, kept_at),
        ):
            if why := self._stale(entry):
                return f"{who} {why}"
            if self._around.is_set_aside(os.path.dirname(target)):
                return f"{who} is in a folder of moved files"
        if bins_around(kept_at) - bins_around(self._around.entry(copy.path)):
            return "its keeper is in a trash, cache or version folder"
        if why := self._immovable(*case.paths):
            return why
        if not case.confirmed and pair_of(*(self._seen[path].hash for path in case.paths)) in self._dismissed:
            return f'the pair was marked "{NOT_A_COPY}"'
        if case.confirmed:
            return None
        for who, place in (("it", self._around.entry(copy.path)), ("its keeper", kept_at)):
            if bundle := self._bundles.around(place):
                return f"{who} is a part of {bundle}"
        ours, theirs = map(self._partners.labels, case.paths)
        labels = match_partners(ours, theirs, self._contents).lacking
        notes = [*notes_beyond(*case.paths), *(f"the labels in {os.path.basename(path)}" for path in labels)]
        return _lacks(notes) if notes else None

    def _immovable(self, path: str, keep: str) -> str | None:
        if self._around.is_link(path):
            return "it is a link"
        if self._seen[path].identity == self._seen[keep].identity:
            return "it and its keeper are one file"
        return self._pins.why(self._seen[path].identity)

    def _by_kind(self, case: _Case) -> str | None:
        """Objections to a copy whose bytes differ from its keeper's."""
        if is_raw(case.copy.path) and not (case.confirmed and is_raw(case.keeper.path)):
            return "it is a RAW file, and its keeper is not the same file"
        if not case.confirmed and "same" not in self._kinds:
            return "checked again, its bytes differ from its keeper's"
        return None

    def _matched_partners(self, case: _Case) -> dict[str, str] | _Objection:
        """The other files of the copy's item, each with the equal file of the keeper's item that stays for it."""
        names = self._partners.item(case.copy.path)
        if names is None:
            return _Objection("its folder cannot be listed, so it may have a sidecar")
        folder, own = os.path.split(case.copy.path)
        if len(names) == 1:
            return {}
        kept_in, kept = os.path.split(self._around.entry(case.keeper.path))
        if kept_in == os.path.dirname(self._around.entry(case.copy.path)) and kept in names:
            return _Objection(
                f"it and its keeper both belong with {next(n for n in names if not is_ordinary(n))}"
            )
        theirs = [
            os.path.join(kept_in, name) for name in self._partners.item(os.path.join(kept_in, kept)) or ()
        ]
        matching = match_partners(
            [os.path.join(folder, name) for name in names if name != own], theirs, self._contents
        )
        if case.confirmed:
            matching = without_sidecars(matching, case.keeper.path, self._contents)
        lacking = [f"the partner {os.path.basename(path)}" for path in matching.lacking]
        return _lacks(lacking) if lacking else matching.kept_by

    def _by_content(self, cases: list[_Case]) -> dict[_Case, str | _Objection]:
        """For copies whose bytes differ from their keepers': the kind under which each may move, or why not."""
        outcomes: dict[_Case, str | _Objection] = {}
        unreviewed = [case for case in cases if not case.confirmed]
        for case, proof in zip(
            unreviewed, self._contents.proofs([case.paths for case in unreviewed]), strict=True
        ):
            if isinstance(proof, Failed):
                outcomes[case] = _unchecked(proof)
            elif not proof[0]:
                outcomes[case] = "same"
            elif case.claimed != "edited":
                outcomes[case] = _lacks((*proof[0].picture, *proof[0].extras))
            elif more := [one for one in (*proof[0].picture, *proof[0].extras) if one not in OWN_PIXELS]:
                outcomes[case] = _lacks(more)  # the level gives up the pixels of an edit, and nothing else
        judged = [case for case in cases if case not in outcomes]
        for case, found in zip(
            judged, self._contents.likenesses([case.paths for case in judged]), strict=True
        ):
            if isinstance(found, Failed):
                outcomes[case] = _unchecked(found)
            else:
                outcomes[case] = _as_confirmed(case, found) if case.confirmed else _as_edited(found)
        return outcomes

    def _by_other_moves(self, case: _Case, partners: dict[str, str]) -> str | None:
        """Objections from the moves that are planned already, to the copy or to any of its partners."""
        for path, keep in (case.paths, *partners.items()):
            why = self._immovable(path, keep)
            if self._seen[keep].identity in self._moving:
                why = "its keeper is itself to be moved"
            elif self._around.entry(path) in self._taken:
                why = "it is listed under another name too"
            if why:
                return (
                    why if path == case.copy.path else f"its partner {os.path.basename(path)} stays, as {why}"
                )
        return None


def _as_confirmed(case: _Case, found: Likeness) -> str | _Objection:
    """A reviewer may drop a look-alike, but only one that was shown as such."""
    allowed = LEVELS if case.claimed == "similar" else LEVELS[:3]
    return (
        found.kind if found.kind in allowed else _Objection(f"checked again, it is {found.kind}, not a copy")
    )


def _as_edited(found: Likeness) -> str | _Objection:
    """At the level `edited`, an edit may go for its source, and never the other way round."""
    if found.kind == "same":
        return _lacks(OWN_PIXELS)
    if found.kind != "edited":
        return _Objection(f"checked again, it is {found.kind}")
    if found.other_content[0]:
        return _lacks([_OTHER_CONTENT])
    if found.other_content[1]:
        return _Objection("its keeper only shows it among other content")
    if found.copy_is_better:
        return _Objection("it has a better claim to be the original than its keeper")
    return "edited"


def _lacks(holds: Sequence[str]) -> _Objection:
    return _Objection(f"it has {listed(holds)} that the keeper lacks", tuple(holds))


def _unchecked(failure: Failed) -> _Objection:
    return _Objection(f"the pair cannot be checked again: {failure.reason}")

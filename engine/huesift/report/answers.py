"""What `apply` will do with each copy, undecided and confirmed. `page/plan.js` combines these with the decisions."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from huesift.copies.partners import Partners
from huesift.copies.proof.surplus import OWN_PIXELS
from huesift.results import Copy, Group, Member, Progress
from huesift.review.attributes import notes_beyond
from huesift.review.contents import Likeness, PathPair, SweptContents
from huesift.review.groups_file import MOVE, listed_group
from huesift.review.items import match_partners
from huesift.review.planner import Planner
from huesift.review.steps import Step
from huesift.workers.pool import Failed, Workers


class _Judged(SweptContents):
    """Takes the sweep's verdicts on trust as well as its hashes, and so decodes nothing for a confirmed copy."""

    def __init__(self, groups: Sequence[Group], workers: Workers, progress: Progress) -> None:
        hashes = {member.key: member.hash for group in groups for member in (group.keeper, *group.copies)}
        super().__init__(hashes, workers, progress)
        self._kinds = {copy.key: copy.kind for group in groups for copy in group.copies}

    def likenesses(self, pairs: Sequence[PathPair]) -> list[Likeness | Failed]:
        return [Likeness(self._kinds[copy], False, (False, False)) for copy, _ in pairs]


class _Steps:
    """The steps of one plan, by path."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.of = {step.path: step for step in steps}
        self._partners = defaultdict(list)
        for step in self.of.values():
            self._partners[step.partner_of].append(step.path)

    def answer(self, path: str, keeper: str) -> dict[str, Any]:
        step = self.of[path]
        if step.partner_of:
            return {"follows": True}
        if step.action != "move":
            return {"stays": step.reason}
        return {"partners": self._partners.get(path, [])} | (
            {} if step.keep == keeper else {"for": step.keep}
        )


class Answers:
    """Runs the planner with no decisions, unless `steps` are from such a run, and with every copy confirmed."""

    def __init__(
        self,
        groups: Sequence[Group],
        swept: Sequence[str],
        steps: Sequence[Step],
        workers: Workers,
        progress: Progress,
    ) -> None:
        listed = [listed_group(group, swept) for group in groups]
        confirmed = [
            dataclasses.replace(
                group, copies=tuple(dataclasses.replace(copy, decision=MOVE) for copy in group.copies)
            )
            for group in listed
        ]
        self._contents, self._partners = _Judged(groups, workers, progress), Partners()
        self._undecided = _Steps(steps or Planner(listed, "same", self._contents, progress).steps())
        self._confirmed = _Steps(Planner(confirmed, "same", self._contents, progress).steps())
        self._identities: dict[Hashable, int] = {}
        #: For partners and hard links: the size, a number for the file behind the name, and its count of names.
        self.disk: dict[str, tuple[int, int, int]] = {}

    def of(self, copy: Copy, keeper: Member) -> dict[str, Any]:
        """The planner's two answers for a copy."""
        return {
            "undecided": self._undecided.answer(copy.key, keeper.key),
            "confirmed": self._confirmed.answer(copy.key, keeper.key),
        }

    def is_redundant(self, copy: Copy, keeper: Member) -> bool:
        """Whether the keeper is proved to hold all that the copy does."""
        step = self._undecided.of[copy.key]
        return step.action == "move" and step.keep == keeper.key

    def held_by(self, copy: Copy) -> list[str]:
        """What the planner found in the copy alone, beyond a mere difference in pixels."""
        return [phrase for phrase in self._undecided.of[copy.key].holds if phrase not in OWN_PIXELS]

    def beside(self, member: Member, other: Member) -> list[str]:
        """The partners, labels and file manager's notes that `member` has and `other` lacks."""
        if member.origin != "file":
            return []
        partners = [path for path in self._item(member) if path != member.key]
        lacking = match_partners(partners, self._item(other), self._contents).lacking if partners else []
        names = [f"the partner {os.path.basename(path)}" for path in lacking]
        labels = self._partners.labels(member.key)
        theirs = self._partners.labels(other.key) if labels and other.origin == "file" else []
        lacking = match_partners(labels, theirs, self._contents).lacking
        names += [f"the labels in {os.path.basename(path)}" for path in lacking]
        return names + notes_beyond(member.key, other.key)

    def ties(self, member: Member) -> list[int]:
        """The numbers in `disk` of the files that must all be free to move for this one to. Empty for a lone file."""
        self._contents.see(item := self._item(member))
        seen = {path: self._contents.seen[path] for path in item if path in self._contents.seen}
        if sum(file.names for file in seen.values()) < 2:
            return []
        for path, file in seen.items():
            number = self._identities.setdefault(file.identity, len(self._identities))
            self.disk[path] = file.size, number, file.names
        return [self.disk[path][1] for path in seen]

    def _item(self, member: Member) -> list[str]:
        names = self._partners.item(member.key) if member.origin == "file" else None
        if names and len(names) == 1:
            return [member.key]
        return [os.path.join(os.path.dirname(member.key), name) for name in names or ()]

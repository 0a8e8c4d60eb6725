"""Deciding which copies may move. A groups file only says where to look; every claim is checked."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from huesift.copies.dismissals import dismissed_pairs, pair_of
from huesift.errors import InputError
from huesift.progress import Progress, silent
from huesift.results import LEVELS, Group
from huesift.review.disk import Seen, see
from huesift.review.groups_file import (
    KEEP,
    MOVE,
    NOT_A_COPY,
    Entry,
    ListedGroup,
    group_record,
    pairs_marked,
    parse_group,
    read_groups,
    shared_folder,
)
from huesift.review.journal import JOURNAL, read_journal
from huesift.review.recheck import Finding, Pair, recheck
from huesift.review.steps import Plan, Step
from huesift.review.surroundings import Surroundings
from huesift.sources.bins import in_library
from huesift.workers.threads import spans, thread_map

if TYPE_CHECKING:
    from huesift.workers.pool import Workers

#: Files hashed in one task: enough to hide the cost of a task, few enough to share out large files.
_HASHED_TOGETHER = 32
_PLACES = {"archive": "inside an archive", "url": "at a URL", "caller": "a caller's key"}


def plan_moves(
    groups: str | os.PathLike[str] | Iterable[Group],
    move_to: str | os.PathLike[str],
    *,
    level: str = "same",
    workers: "Workers | int | None" = None,
    progress: Progress = silent,
) -> Plan:
    """Work out which copies can move into the folder `move_to`, and why the others stay.

    `groups` is a groups file, or the groups of a sweep. Copies up to `level` move without a review.
    """
    from huesift.workers.pool import Workers

    if level not in LEVELS[:3]:
        raise InputError(f"level is {level!r}; use one of {', '.join(LEVELS[:3])}")
    if isinstance(groups, str | os.PathLike):
        listed = read_groups(groups)
    else:
        listed = [parse_group(group_record(group)) for group in groups]
    folder = Path(os.path.realpath(move_to))
    check_folder(folder)
    with contextlib.ExitStack() as stack:
        if not isinstance(workers, Workers):
            workers = stack.enter_context(contextlib.closing(Workers(workers)))
        return _Planner(listed, folder, level, workers, progress).plan()


def check_folder(folder: Path) -> None:
    """Refuse a folder whose own pictures a journal would hide from later scans."""
    from huesift.decode import HEAD_BYTES, is_image

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give a new or empty one to move copies to")
    if (folder / JOURNAL).exists():
        return
    for parent, _, names in os.walk(folder):
        for path in filter(Path.is_file, (Path(parent, name) for name in names)):
            with path.open("rb") as file:
                if is_image(path.name, file.read(HEAD_BYTES)):
                    raise InputError(
                        f"{folder} already holds pictures, such as {path}, and later scans would skip them; "
                        "give a new or empty folder to move copies to"
                    )


def place_for(path: str) -> str:
    """A file's place in the folder of moved files: its whole path, so that none collide."""
    drive, rest = os.path.splitdrive(path)
    return os.path.join(drive.replace(":", "").strip("\\/?"), rest.lstrip(os.sep))


def _unreachable(entry: Entry) -> str | None:
    """Why `entry` is no file on this machine."""
    if entry.origin != "file":
        return f"is {_PLACES.get(entry.origin, entry.origin)}, and apply handles only local files"
    return None if _is_path(entry.path) else "is not an absolute path on this system"


def _is_path(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text) and os.path.isabs(text)
    except UnicodeEncodeError:
        return False


def _see_all(paths: Sequence[str]) -> list[Seen | str]:
    found: list[Seen | str] = []
    for path in paths:
        try:
            found.append(see(path))
        except FileNotFoundError:
            found.append("is gone")
        except OSError as error:
            found.append(f"cannot be read ({error.strerror})")
    return found


class _Planner:
    """One planning run. Files are told apart by inode, so no second spelling of a path gets past a guard."""

    def __init__(
        self, groups: list[ListedGroup], folder: Path, level: str, workers: "Workers", progress: Progress
    ) -> None:
        self.groups, self.folder, self.workers, self.progress = groups, folder, workers, progress
        self.kinds = LEVELS[: LEVELS.index(level) + 1]
        self.around = Surroundings()
        self.marked = frozenset(pair for group in groups for pair in pairs_marked(group))
        self.dismissed = self.marked | dismissed_pairs()
        self.earlier = {(intent.path, intent.hash): intent for intent in read_journal(folder).values()}
        self.seen: dict[str, Seen] = {}
        self.unseen: dict[str, str] = {}
        self.protected: dict[tuple[int, int], str] = {}
        self.steps: dict[str, Step] = {}
        self.moving: set[tuple[int, int]] = set()

    def plan(self) -> Plan:
        self._protect()
        pairs = [(group.keeper, copy) for group in self.groups for copy in group.copies]
        self._settle([(keeper, copy, copy.kind) for keeper, copy in pairs], "checking copies")
        twins = [(group.keeper, *pair) for group in self.groups for pair in self._twins(group)]
        self._hash({keeper.path for keeper, _, _ in twins if not _unreachable(keeper)})
        # Where the keeper is gone or changed, the whole group is out of date.
        pending = [(twin, copy, "same") for keeper, twin, copy in twins if not self._stale(keeper)]
        self._settle(pending, "checking their re-saves")
        moves = [step for step in self.steps.values() if step.action == "move"]
        return Plan(
            self.folder,
            tuple(self.steps[path] for path in dict.fromkeys(copy.path for _, copy in pairs)),
            self.marked,
            {path: self.seen[path] for step in moves for path in (step.path, step.keep)},
        )

    def _protect(self) -> None:
        """Find the files that never move, whatever any other line says of them."""
        local, inside = [], os.path.join(self.folder, "")
        for group in self.groups:
            for entry in (group.keeper, *group.copies):
                if _unreachable(entry):
                    continue
                local.append(entry.path)
                if entry is group.keeper:
                    if self.around.entry(entry.path).startswith(inside):
                        raise InputError(
                            f"{self.folder} holds the keeper {entry.path}; move copies elsewhere"
                        )
                    self._pin(entry.path, "it is a keeper, or a kept link leads to it")
                elif entry.reference:
                    self._pin(entry.path, "it is on the --against side")
                elif entry.decision in (KEEP, NOT_A_COPY):
                    self._pin(entry.path, f'it is marked "{entry.decision}"')
        trees = set(filter(_is_path, {path for group in self.groups for path in group.swept}))
        for link in self.around.links(
            trees or shared_folder(local), map(os.path.dirname, local), self.progress
        ):
            self._pin(link, f"the link {link} leads to it")

    def _pin(self, path: str, why: str) -> None:
        with contextlib.suppress(OSError):
            status = os.stat(path)
            self.protected.setdefault((status.st_dev, status.st_ino), why)

    def _twins(self, group: ListedGroup) -> Iterable[tuple[Entry, Entry]]:
        """Copies that cannot go for the keeper's sake, each with the first copy of its picture that stays."""
        picture: dict[str, str] = {}
        first: dict[str, Entry] = {}
        first_of_content: dict[str | None, Entry] = {}
        for copy in group.copies:
            picture[copy.path] = picture.get(copy.same_as or "", copy.same_as or copy.path)
            if self.steps[copy.path].action != "stay" or _unreachable(copy) or not os.path.exists(copy.path):
                continue
            twin = first_of_content.setdefault(copy.hash, copy)
            if twin is copy:
                twin = first.setdefault(picture[copy.path], copy)
            if twin is not copy:
                # A confirmation was given for another pair.
                yield twin, dataclasses.replace(copy, decision=None) if copy.decision == MOVE else copy

    def _stale(self, entry: Entry) -> str | None:
        """Why a hashed file is not as the sweep saw it."""
        if entry.path in self.seen and entry.hash not in (None, self.seen[entry.path].hash):
            return "has changed since the sweep"
        return self.unseen.get(entry.path)

    def _settle(self, pairs: list[tuple[Entry, Entry, str]], stage: str) -> None:
        """Decide on each copy, given the file that would stay and the kind that is claimed."""
        pairs = [pair for pair in pairs if self._passes(pair[1], pair[0], self._by_claims(*pair))]
        self._hash({entry.path for pair in pairs for entry in pair[:2]})
        pairs = [pair for pair in pairs if self._passes(pair[1], pair[0], self._by_files(*pair[:2]))]
        findings = self._recheck(pairs, stage)
        for keeper, copy, claimed in pairs:
            kept, copied = self.seen[keeper.path], self.seen[copy.path]
            finding = Finding("identical") if kept.hash == copied.hash else findings[kept.hash, copied.hash]
            objection = self._by_pixels(copy, claimed, finding) or self.protected.get(copied.inode)
            if kept.inode in self.moving:
                objection = "its keeper is itself to be moved"
            if self._passes(copy, keeper, objection):
                self.moving.add(copied.inode)
                self.protected.setdefault(kept.inode, "another copy moves only because this one stays")
                self.steps[copy.path] = Step(
                    path=copy.path,
                    action="move",
                    reason=finding.kind + (", confirmed" if copy.decision == MOVE else ""),
                    keep=keeper.path,
                    to=os.path.join(self.folder, place_for(self.around.entry(copy.path))),
                    size=copied.size,
                )

    def _passes(self, copy: Entry, keeper: Entry, objection: str | None) -> bool:
        """Record the first objection to moving `copy`, if there is one."""
        if objection is None:
            return True
        if copy.path not in self.steps:
            step = Step(path=copy.path, action="stay", reason=objection, keep=keeper.path)
            if self.earlier and not _unreachable(copy) and not os.path.lexists(copy.path):
                intent = self.earlier.get((self.around.entry(copy.path), copy.hash or ""))
                if intent and os.path.exists(to := os.path.join(self.folder, intent.to)):
                    step = Step(
                        path=copy.path, action="moved", reason="by an earlier run", keep=intent.keep, to=to
                    )
            self.steps[copy.path] = step
        return False

    def _by_claims(self, keeper: Entry, copy: Entry, claimed: str) -> str | None:
        """Objections that need no file to be read."""
        if why := _unreachable(copy):
            return f"it {why}"
        if in_library(self.around.entry(copy.path)):
            return "it is in a Photos library, which only its own program may change"
        if copy.reference:
            return "it is on the --against side"
        if copy.decision in (KEEP, NOT_A_COPY):
            return f'it is marked "{copy.decision}"'
        if why := _unreachable(keeper):
            return f"its keeper {why}"
        if copy.hash is None:
            return 'it has no hash from the sweep under "files"'
        if copy.decision != MOVE and claimed not in self.kinds and copy.hash != keeper.hash:
            return f"it is {claimed}, and not confirmed"
        return None

    def _by_files(self, keeper: Entry, copy: Entry) -> str | None:
        """Objections from the files as they are now."""
        for who, entry in (("it", copy), ("its keeper", keeper)):
            if why := self._stale(entry):
                return f"{who} {why}"
            real = (
                os.path.realpath(entry.path) if os.path.islink(entry.path) else self.around.entry(entry.path)
            )
            if self.around.is_set_aside(os.path.dirname(real)):
                return f"{who} is in a folder of moved files"
        kept, copied = self.seen[keeper.path], self.seen[copy.path]
        if os.path.islink(copy.path):
            return "it is a link"
        if kept.inode == copied.inode:
            return "it and its keeper are one file"
        if copied.inode in self.protected:
            return self.protected[copied.inode]
        if copy.decision == MOVE:
            return None
        if pair_of(kept.hash, copied.hash) in self.dismissed:
            return f'the pair was marked "{NOT_A_COPY}"'
        if partner := self.around.partner(copy.path):
            return f"{partner} belongs to it"
        return None

    def _by_pixels(self, copy: Entry, claimed: str, finding: Finding) -> str | None:
        """Objections from comparing the two pictures again."""
        if finding.kind == "unverified":
            return f"the pair cannot be checked again: {finding.loss}"
        if copy.decision == MOVE:
            # A reviewer may drop a look-alike, but only one that was shown as such.
            allowed = LEVELS if claimed == "similar" else LEVELS[:3]
            return None if finding.kind in allowed else f"checked again, it is {finding.kind}, not a copy"
        if finding.kind not in self.kinds:
            return f"checked again, it is {finding.kind}"
        return f"it has {finding.loss} than its keeper" if finding.loss else None

    def _hash(self, wanted: set[str]) -> None:
        paths = sorted(wanted - self.seen.keys() - self.unseen.keys())
        batches = [paths[span] for span in spans(len(paths), _HASHED_TOGETHER)]
        done = 0
        for batch, found in zip(batches, thread_map(_see_all, batches, self.workers.count), strict=True):
            for path, seen in zip(batch, found, strict=True):
                if isinstance(seen, Seen):
                    self.seen[path] = seen
                else:
                    self.unseen[path] = seen
            done += len(batch)
            self.progress("hashing", done, len(paths))

    def _recheck(self, pairs: list[tuple[Entry, Entry, str]], stage: str) -> dict[tuple[str, str], Finding]:
        """Compare each distinct pair of contents once. Identical files are never decoded."""
        tasks = {}
        for keeper, copy, _ in pairs:
            kept, copied = self.seen[keeper.path].hash, self.seen[copy.path].hash
            if kept != copied:
                tasks[kept, copied] = Pair(keeper.path, kept, copy.path, copied)
        findings: dict[tuple[str, str], Finding] = {}
        if tasks:
            for hashes, found in zip(
                tasks, self.workers.map(recheck, tasks.values(), heavy=False), strict=True
            ):
                findings[hashes] = (
                    found if isinstance(found, Finding) else Finding("unverified", found.reason)
                )
                self.progress(stage, len(findings), len(tasks))
        return findings

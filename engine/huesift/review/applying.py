"""Carrying out a plan, and undoing it.

A copy moves with its partners, and comes back with them. The partners go first, so a run that dies among them
leaves the copy listed and in place, and the next run either finishes the item or puts its partners back.
"""

import contextlib
import dataclasses
import errno
import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from huesift.copies.dismissals import dismiss
from huesift.copies.partners import Partners
from huesift.errors import InputError
from huesift.filesystem import delete_file, file_identity, is_clutter, long_path, plain_path, sync_folder
from huesift.results import Progress, silent
from huesift.review import disk
from huesift.review.journal import JOURNAL, LOCK, Intent, locked, read_journal, record_closed, record_intents
from huesift.review.planning import check_folder
from huesift.review.steps import Plan, Step
from huesift.review.surroundings import Surroundings
from huesift.workers.threads import spans

#: Items written down with one fsync.
_JOURNAL_BATCH = 1000


def apply_plan(plan: Plan, *, progress: Progress = silent) -> tuple[Step, ...]:
    """Remember the dismissed pairs, and make the planned moves. Returns what became of each step."""
    dismiss(plan.dismissed)
    by_copy = defaultdict(list)
    for step in plan.steps:
        if step.action == "move":
            by_copy[step.partner_of or step.path].append(step)
    items = [sorted(steps, key=lambda step: not step.partner_of) for steps in by_copy.values()]
    folder = long_path(plan.folder)
    if not items and not _stranded(folder):
        return plan.steps
    check_folder(plan.folder)
    outcomes: dict[str, Step] = {}
    with locked(plan.folder):
        # A partner that was left in both places would otherwise come back after its item has moved again.
        _put_back(folder, [intent for intent in _stranded(folder) if os.path.lexists(intent.path)])
        mover = _Mover(plan)
        for span in spans(len(items), _JOURNAL_BATCH):
            intents = [mover.intents(item) for item in items[span]]
            record_intents(plan.folder, itertools.chain(*intents))
            for done, (item, written) in enumerate(zip(items[span], intents, strict=True), span.start + 1):
                outcomes.update((step.path, step) for step in mover.move(item, written))
                progress("moving", done, len(items))
            _close_empty(folder, itertools.chain(*intents))
        _put_back(folder, _stranded(folder))
    return tuple(outcomes.get(step.path, step) for step in plan.steps)


def _put_back(folder: Path, intents: Sequence[Intent]) -> None:
    for intent in intents:
        _restore(os.path.join(folder, intent.to), intent)
    _close_empty(folder, intents)


def _stranded(folder: Path) -> list[Intent]:
    """The partners in `folder` whose copy did not follow them."""
    journal = read_journal(folder)
    return [
        intent
        for intent in journal.values()
        if intent.item
        and os.path.lexists(folder / intent.to)
        and _stayed(folder, intent.item, journal.get(intent.item))
    ]


def _stayed(folder: Path, place: str, intent: Intent | None) -> bool:
    """Whether a copy is where it came from. One that the user deleted from `folder` is not."""
    try:
        return not os.path.lexists(folder / place) and (
            intent is None or disk.see(intent.path).hash == intent.hash
        )
    except OSError:
        return False


def _close_empty(folder: Path, intents: Iterable[Intent]) -> None:
    record_closed(
        folder, [intent.to for intent in intents if not os.path.lexists(os.path.join(folder, intent.to))]
    )


class _Mover:
    """Moves items. Each is given as its partners' steps, then the copy's."""

    def __init__(self, plan: Plan) -> None:
        self.folder, self.seen = str(long_path(plan.folder)), plan.seen
        self.journal = read_journal(plan.folder)
        self.around, self.partners = Surroundings(), Partners()
        self.taken: set[str] = set()

    def intents(self, item: Sequence[Step]) -> list[Intent]:
        """Choose free places with one suffix, or those where a killed run left finished copies."""
        for number in itertools.count(1):
            copy = self._intent(item[-1], number, "")
            intents = [*(self._intent(step, number, copy.to) for step in item[:-1]), copy]
            if all(map(self._is_free, intents)):
                break
        self.taken.update(intent.to for intent in intents)
        return intents

    def _intent(self, step: Step, number: int, item: str) -> Intent:
        identity = ""
        with contextlib.suppress(OSError):
            status = os.lstat(step.path)
            identity = f"{status.st_ino}:{status.st_mtime_ns}"
        stem, extension = os.path.splitext(step.to.removeprefix(plain_path(self.folder)).lstrip(os.sep))
        to = stem + (f"~{number}" if number > 1 else "") + extension
        return Intent(self.around.entry(step.path), to, step.keep, self.seen[step.path].hash, identity, item)

    def _is_free(self, intent: Intent) -> bool:
        earlier = self.journal.get(intent.to)
        resumed = (
            earlier is not None and dataclasses.replace(earlier, keep=intent.keep, item=intent.item) == intent
        )
        return intent.to not in self.taken and (
            resumed or not os.path.lexists(os.path.join(self.folder, intent.to))
        )

    def move(self, item: Sequence[Step], intents: Sequence[Intent]) -> list[Step]:
        """All of the item moves, or none. After a failure its partners are stranded, and so are put back."""
        targets = [os.path.join(self.folder, intent.to) for intent in intents]
        action = "stay"
        try:
            if not (reason := self._objection(item)):
                for step, target in zip(item, targets, strict=True):
                    self._move(step.path, target)
                if all(os.path.exists(step.keep) for step in item):
                    return [
                        dataclasses.replace(step, action="moved", to=plain_path(target))
                        for step, target in zip(item, targets, strict=True)
                    ]
                # Another run took a keeper in the same instant.
                disk.move(targets[-1], item[-1].path, disk.link_then_unlink)
                reason = "its keeper is gone"
        except OSError as error:
            action, reason = "failed", error.strerror or str(error)
        return [dataclasses.replace(step, action=action, reason=reason, to="") for step in item]

    def _move(self, path: str, target: str) -> None:
        if self.around.entry(target) != target:
            raise OSError(errno.ELOOP, f"A link leads out of {plain_path(self.folder)}")
        if not os.path.lexists(target):
            disk.move(path, target, disk.rename_if_free)
        elif not _drop_second_copy(path, target):
            raise OSError(errno.EEXIST, f"Another file is at {plain_path(target)}")

    def _objection(self, item: Sequence[Step]) -> str | None:
        """The last look before a move; the plan may be old."""
        for step in item:
            if why := self._changed(step):
                return (
                    f"the partner {os.path.basename(step.path)} stays, as {why}" if step.partner_of else why
                )
        names, planned = (
            self.partners.item(item[-1].path) or [],
            {os.path.basename(step.path) for step in item},
        )
        new = [name for name in names if name not in planned and len(names) > 1]
        return f"it has gained the partner {new[0]}" if new else None

    def _changed(self, step: Step) -> str | None:
        identities = set()
        for who, path in (("it", step.path), ("its keeper", step.keep)):
            try:
                now = disk.see(path, self.seen[path])
            except FileNotFoundError:
                return f"{who} is gone"
            if now.hash != self.seen[path].hash:
                return f"{who} has changed since the sweep"
            identities.add(now.identity)
        if os.path.islink(step.path):
            return "it is a link"
        return "it and its keeper are one file" if len(identities) == 1 else None


def _drop_second_copy(source: str, target: str) -> bool:
    """Finish a move that was killed with the file in both places. False if they are not two of one file."""
    if os.path.islink(target) or not os.path.isfile(target):
        return False
    if file_identity(os.path.dirname(source)) == file_identity(os.path.dirname(target)):
        return False
    if not os.path.isfile(source) or not disk.equal_bytes(source, target):
        return False
    sync_folder(Path(target).parent)
    delete_file(source)
    return True


def undo_moves(folder: str | os.PathLike[str], *, progress: Progress = silent) -> tuple[Step, ...]:
    """Put back every file that was moved into `folder`. One whose place is taken stays there, as "failed"."""
    root = long_path(Path(os.path.realpath(folder)))
    if not (root / JOURNAL).is_file():
        if root.is_dir() and all(name == LOCK or is_clutter(name) for name in os.listdir(root)):
            return ()
        raise InputError(f"{folder} has no {JOURNAL}; give the folder that `apply --move-to` was given")
    with locked(root):
        intents = list(reversed(read_journal(root).values()))
        items = defaultdict(list)
        for intent in intents:
            items[intent.item or intent.to].append(intent)
        steps: list[Step] = []
        for done, item in enumerate(items.values(), 1):
            steps += _restore_item(root, item)
            progress("putting back", done, len(items))
        closed = [intent.to for intent in intents if not os.path.lexists(os.path.join(root, intent.to))]
        # The renames must be on disk before the journal forgets them.
        for parent in {os.path.dirname(step.path) for step in steps if step.action == "restored"}:
            with contextlib.suppress(PermissionError):
                sync_folder(Path(parent))
        record_closed(root, closed)
        _prune(root, {intent.to for intent in intents})
        # Files that the journal does not know of must stay hidden from scans too.
        if len(closed) == len(intents) and not any(path.is_dir() for path in root.iterdir()):
            (root / JOURNAL).unlink()
    if not (root / JOURNAL).exists():
        with contextlib.suppress(OSError):
            (root / LOCK).unlink()
    return tuple(dataclasses.replace(step, to=plain_path(step.to)) for step in reversed(steps))


def _restore_item(root: Path, intents: Sequence[Intent]) -> list[Step]:
    """The copy, then its partners. If one cannot go back, the rest wait: none may come to lie beside a stranger."""
    files = [(os.path.join(root, one.to), one) for one in sorted(intents, key=lambda one: one.item)]
    taken = [one.path for source, one in files if len(files) > 1 and _is_taken(source, one.path)]
    obstacle = f"another file has the place of {taken[0]}; rename that and undo again" if taken else ""
    steps = []
    for source, intent in files:
        if obstacle and os.path.lexists(source):
            steps.append(
                Step(path=intent.path, action="failed", reason=obstacle, keep=intent.keep, to=source)
            )
        elif step := _restore(source, intent):
            steps.append(step)
            if step.action == "failed" and os.path.lexists(source):
                obstacle = f"it waits for {os.path.basename(step.path)}"
    return steps


def _is_taken(source: str, place: str) -> bool:
    if not (os.path.lexists(source) and os.path.lexists(place)):
        return False
    try:
        return not (os.path.isfile(place) and disk.equal_bytes(source, place))
    except OSError:
        return True


def _restore(source: str, intent: Intent) -> Step | None:
    """None when the file is where it came from already."""
    step = Step(path=intent.path, action="failed", reason="", keep=intent.keep, to=source)
    try:
        disk.remove_partial(source)
        disk.remove_partial(intent.path)
        if not os.path.lexists(source):
            if os.path.lexists(intent.path):
                return None
            return dataclasses.replace(step, reason="it is no longer in the folder of moved files")
        size = os.lstat(source).st_size
        if not os.path.lexists(intent.path):
            disk.move(source, intent.path, disk.link_then_unlink)
        elif not _drop_second_copy(source, intent.path):
            return dataclasses.replace(step, reason="another file has its place; rename that and undo again")
    except OSError as error:
        return dataclasses.replace(step, reason=error.strerror or str(error))
    return dataclasses.replace(step, action="restored", size=size)


def _prune(root: Path, places: set[str]) -> None:
    """Remove the folders that held `places`, if they are empty."""
    deepest = {os.path.dirname(place) for place in places}
    folders = {above for folder in deepest for above in (Path(folder), *Path(folder).parents) if above.parts}
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            (root / folder).rmdir()

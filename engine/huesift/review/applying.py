"""Carrying out a plan, and undoing it."""

import contextlib
import dataclasses
import errno
import itertools
import os
from pathlib import Path

from huesift.copies.dismissals import dismiss
from huesift.errors import InputError
from huesift.progress import Progress, silent
from huesift.review import disk
from huesift.review.journal import JOURNAL, LOCK, Intent, locked, read_journal, record_closed, record_intents
from huesift.review.planning import check_folder
from huesift.review.steps import Plan, Step
from huesift.review.surroundings import Surroundings
from huesift.store.disk import sync_folder
from huesift.workers.threads import spans

#: Moves written down with one fsync.
_JOURNAL_BATCH = 1000


def apply_plan(plan: Plan, *, progress: Progress = silent) -> tuple[Step, ...]:
    """Remember the dismissed pairs, and make the planned moves. Returns what became of each step."""
    dismiss(plan.dismissed)
    steps = list(plan.steps)
    planned = [at for at, step in enumerate(steps) if step.action == "move"]
    if not planned:
        return plan.steps
    check_folder(plan.folder)
    with locked(plan.folder):
        mover = _Mover(plan)
        for span in spans(len(planned), _JOURNAL_BATCH):
            intents = {at: mover.intent(steps[at]) for at in planned[span]}
            record_intents(plan.folder, intents.values())
            for done, (at, intent) in enumerate(intents.items(), span.start + 1):
                steps[at] = mover.move(steps[at], intent)
                progress("moving", done, len(planned))
            unused = (intent.to for at, intent in intents.items() if steps[at].action != "moved")
            record_closed(plan.folder, (to for to in unused if not os.path.lexists(plan.folder / to)))
    return tuple(steps)


class _Mover:
    def __init__(self, plan: Plan) -> None:
        self.folder, self.seen = str(plan.folder), plan.seen
        self.journal = read_journal(plan.folder)
        self.around = Surroundings()
        self.taken: set[str] = set()

    def intent(self, step: Step) -> Intent:
        """Choose a free place for the file, or the one where a killed run left its finished copy."""
        identity = ""
        with contextlib.suppress(OSError):
            status = os.lstat(step.path)
            identity = f"{status.st_ino}:{status.st_mtime_ns}"
        stem, extension = os.path.splitext(step.to.removeprefix(self.folder).lstrip(os.sep))
        path, digest = self.around.entry(step.path), self.seen[step.path].hash
        for number in itertools.count(1):
            to = stem + (f"~{number}" if number > 1 else "") + extension
            intent = Intent(path, to, step.keep, digest, identity)
            earlier = self.journal.get(to)
            resumed = earlier is not None and dataclasses.replace(earlier, keep=step.keep) == intent
            if to not in self.taken and (resumed or not os.path.lexists(os.path.join(self.folder, to))):
                break
        self.taken.add(to)
        return intent

    def move(self, step: Step, intent: Intent) -> Step:
        target = os.path.join(self.folder, intent.to)
        try:
            if objection := self._objection(step):
                return dataclasses.replace(step, action="stay", reason=objection, to="")
            if self.around.entry(target) != target:
                raise OSError(errno.ELOOP, f"A link leads out of {self.folder}")
            if not os.path.lexists(target):
                disk.move(step.path, target, disk.rename_if_free)
            elif not _drop_second_copy(step.path, target):
                raise OSError(errno.EEXIST, f"Another file is at {target}")
            if not os.path.exists(step.keep):  # another run took the keeper in the same instant
                disk.move(target, step.path, disk.link_then_unlink)
                return dataclasses.replace(step, action="stay", reason="its keeper is gone", to="")
        except OSError as error:
            return dataclasses.replace(step, action="failed", reason=error.strerror or str(error), to="")
        return dataclasses.replace(step, action="moved", to=target)

    def _objection(self, step: Step) -> str | None:
        """The last look before a move; the plan may be old."""
        inodes = set()
        for who, path in (("it", step.path), ("its keeper", step.keep)):
            try:
                now = disk.see(path, self.seen[path])
            except FileNotFoundError:
                return f"{who} is gone"
            if now.hash != self.seen[path].hash:
                return f"{who} has changed since the sweep"
            inodes.add(now.inode)
        if os.path.islink(step.path):
            return "it is a link"
        return "it and its keeper are one file" if len(inodes) == 1 else None


def _drop_second_copy(source: str, target: str) -> bool:
    """Finish a move that was killed with the file in both places. False if they are not two of one file."""
    if os.path.islink(target) or not os.path.isfile(target):
        return False
    if os.path.samefile(os.path.dirname(source), os.path.dirname(target)):
        return False
    if disk.see(source).hash != disk.see(target).hash:
        return False
    sync_folder(Path(target).parent)
    os.unlink(source)
    return True


def undo_moves(folder: str | os.PathLike[str], *, progress: Progress = silent) -> tuple[Step, ...]:
    """Put back every file that was moved into `folder`. One whose place is taken stays there, as "failed"."""
    root = Path(os.path.realpath(folder))
    if not (root / JOURNAL).is_file():
        if root.is_dir() and set(os.listdir(root)) <= {LOCK}:
            return ()
        raise InputError(f"{folder} has no {JOURNAL}; give the folder that `apply --move-to` was given")
    with locked(root):
        intents = list(reversed(read_journal(root).values()))
        steps, closed = [], []
        for done, intent in enumerate(intents, 1):
            source = os.path.join(root, intent.to)
            step = _restore(source, intent)
            if step is not None:
                steps.append(step)
            if step is None or not os.path.lexists(source):
                closed.append(intent.to)
            progress("putting back", done, len(intents))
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
    return tuple(reversed(steps))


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

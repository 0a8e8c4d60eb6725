"""From groups to a plan of moves, or to a forecast of one."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from huesift.errors import InputError
from huesift.filesystem import is_online_only_at, long_path
from huesift.results import LEVELS, Group, Progress, silent
from huesift.review.contents import Contents, SweptContents
from huesift.review.groups_file import ListedGroup, listed_group, read_groups
from huesift.review.guards import unreachable
from huesift.review.journal import JOURNAL, read_journal
from huesift.review.planner import Planner
from huesift.review.steps import Forecast, Plan, Step, freed_bytes
from huesift.review.surroundings import Surroundings
from huesift.sources.fetching import read_file
from huesift.workers.pool import Workers


def plan_moves(
    groups: str | os.PathLike[str] | Iterable[Group],
    move_to: str | os.PathLike[str],
    *,
    level: str = "same",
    workers: Workers | int | None = None,
    progress: Progress = silent,
) -> Plan:
    """Work out which copies can move into the folder `move_to`, and why the others stay.

    `groups` is a groups file, or the groups of a sweep. Copies up to `level` move without a review.
    """
    if level not in LEVELS[:3]:
        raise InputError(f"level is {level!r}; use one of {', '.join(LEVELS[:3])}")
    listed = read_groups(groups) if isinstance(groups, str | os.PathLike) else list(map(listed_group, groups))
    folder, around = Path(os.path.realpath(move_to)), Surroundings()
    check_folder(folder)
    for keeper in (group.keeper for group in listed if not unreachable(group.keeper)):
        if around.entry(keeper.path).startswith(os.path.join(folder, "")):
            raise InputError(f"{folder} holds the keeper {keeper.path}; move copies elsewhere")
    with pool_of(workers) as pool:
        contents = Contents(pool, progress)
        planner = Planner(listed, level, contents, progress)
        steps = tuple(_placed(planner.steps(), listed, folder, around))
    moves = (step for step in steps if step.action == "move")
    seen = {path: contents.seen[path] for step in moves for path in (step.path, step.keep)}
    return Plan(folder, steps, planner.marked, seen)


def forecast_moves(
    groups: Iterable[Group],
    *,
    swept: Sequence[str] = (),
    workers: Workers | int | None = None,
    progress: Progress = silent,
) -> Forecast:
    """What `apply` would move without a review, for the groups of a sweep that has just ended.

    It follows the rule of `plan_moves`, but relies on the sweep's hashes in place of reading the files again.
    `swept` are the folders in which to look for links.
    """
    listed = [listed_group(group, swept) for group in groups]
    hashes = {entry.path: entry.hash or "" for group in listed for entry in (group.keeper, *group.copies)}
    with pool_of(workers) as pool:
        contents = SweptContents(hashes, pool, progress)
        steps = tuple(Planner(listed, "same", contents, progress).steps())
    return Forecast(steps, freed_bytes(steps, contents.seen))


def pool_of(workers: Workers | int | None) -> contextlib.AbstractContextManager[Workers]:
    """The caller's workers, or new ones that are closed afterwards."""
    return (
        contextlib.nullcontext(workers)
        if isinstance(workers, Workers)
        else contextlib.closing(Workers(workers))
    )


def _placed(
    steps: Iterable[Step], groups: Sequence[ListedGroup], folder: Path, around: Surroundings
) -> Iterator[Step]:
    """The steps, with the place in `folder` of each file that is to move, or that an earlier run moved."""
    earlier = {(intent.path, intent.hash): intent for intent in read_journal(folder).values()}
    copies = (copy for group in groups for copy in group.copies) if earlier else ()
    hashes = {copy.path: copy.hash for copy in copies if not unreachable(copy)}
    for step in steps:
        if step.action == "move":
            step = dataclasses.replace(step, to=os.path.join(folder, place_for(around.entry(step.path))))
        elif (digest := hashes.get(step.path)) and not os.path.lexists(step.path):
            intent = earlier.get((around.entry(step.path), digest))
            if intent and os.path.exists(long_path(folder) / intent.to):
                to = os.path.join(folder, intent.to)
                step = Step(
                    path=step.path, action="moved", reason="by an earlier run", keep=intent.keep, to=to
                )
        yield step


def check_folder(folder: Path) -> None:
    """Refuse a folder whose own pictures a journal would hide from later scans."""
    from huesift.decode import HEAD_BYTES, is_image

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give a new or empty one to move copies to")
    if (folder / JOURNAL).exists():
        return
    for parent, _, names in os.walk(folder):
        for path in filter(Path.is_file, (Path(parent, name) for name in names)):
            if is_image(path.name, b"" if is_online_only_at(path) else read_file(str(path), HEAD_BYTES)):
                raise InputError(
                    f"{folder} already holds pictures, such as {path}, and later scans would skip them; "
                    "give a new or empty folder to move copies to"
                )


def place_for(path: str) -> str:
    """A file's place in the folder of moved files: its whole path, so that none collide."""
    drive, rest = os.path.splitdrive(path)
    return os.path.join(drive.replace(":", "").strip("\\/?"), rest.lstrip(os.sep))

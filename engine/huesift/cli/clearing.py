"""`apply` and `undo`."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from huesift import HuesiftError
from huesift.cli.options import format_option, make_workers, workers_option
from huesift.cli.output import byte_size, counted, emit, progress_bars, say
from huesift.cli.shells import command_on

if TYPE_CHECKING:
    from huesift.review import Step


@click.command()
@click.argument("groups", metavar="GROUPS.jsonl", type=click.Path(allow_dash=True, readable=False))
@click.option(
    "--move-to",
    "folder",
    required=True,
    metavar="DIR",
    type=click.Path(),
    help="A new or empty folder, or one that an earlier apply used.",
)
@click.option("--yes", is_flag=True, help="Do it. Without this, nothing changes.")
@click.option(
    "--level",
    type=click.Choice(["identical", "same", "edited"]),
    default="same",
    show_default=True,
    help="The loosest kind of copy that moves without a review.",
)
@format_option
@workers_option
def apply(groups: str, folder: str, yes: bool, level: str, output_format: str, workers: int | None) -> None:
    """Move the copies in a groups file into DIR. Nothing is deleted or overwritten.

    GROUPS.jsonl comes from `dedup --format jsonl`, or from a report's download button. Without a review, a copy
    moves only if all that it holds is proved to be in a file that stays. Its RAW file, video and sidecars move with it.

    \b
    Examples:
      huesift dedup ~/Pictures --format jsonl > groups.jsonl
      huesift apply groups.jsonl --move-to ~/copies
      huesift apply groups.jsonl --move-to ~/copies --yes
    """
    from huesift.review import apply_plan, plan_moves

    if not folder:
        raise click.BadParameter("the folder's name is empty", param_hint="--move-to")
    with progress_bars() as progress:
        with make_workers(workers) as pool:
            plan = plan_moves(groups, folder, level=level, workers=pool, progress=progress)
        steps = apply_plan(plan, progress=progress) if yes else plan.steps
    _print_steps(steps, output_format)
    earlier = sum(step.action == "moved" for step in plan.steps)
    moved = [step for step, planned in zip(steps, plan.steps, strict=True) if planned.action == "move"]
    moved = [step for step in moved if step.action in ("move", "moved")]
    staying = len(steps) - len(moved) - earlier
    say(
        f"{'moved' if yes else 'would move'} {_amount(moved)} to {plan.folder}; {staying:,} left in place"
        + (f", {earlier:,} moved earlier" if earlier else "")
    )
    if linked := sum(step.size for step in plan.steps if step.action == "move") - plan.freed:
        say(f"{byte_size(linked)} of that is shared through hard links, and takes no space of its own")
    if plan.dismissed:
        pairs = counted(len(plan.dismissed), "pair")
        say(f"{'remembered' if yes else 'would remember'} {pairs} marked as not a copy")
    if not yes:
        say("nothing was changed; add --yes to do it")
    elif moved:
        say(f"to put them back: {command_on('huesift undo', str(plan.folder))}")
    _raise_failures(steps, "moved")


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path())
@format_option
def undo(folder: str, output_format: str) -> None:
    """Put back every file that `apply` moved into DIR. Nothing is overwritten.

    \b
    Example:
      huesift undo ~/copies
    """
    from huesift.review import undo_moves

    with progress_bars() as progress:
        steps = undo_moves(folder, progress=progress)
    _print_steps(steps, output_format)
    say(f"put back {_amount([step for step in steps if step.action == 'restored'])}")
    _raise_failures(steps, "put back")


def _print_steps(steps: Sequence["Step"], output_format: str) -> None:
    from huesift.review import Step

    names = [field.name for field in dataclasses.fields(Step)]
    columns = ["action", "path", "reason", "keep"] if output_format == "table" else names
    records = ({name: getattr(step, name) for name in names} for step in steps)

    def rows(record: Mapping[str, Any]) -> list[list[object]]:
        return [["; ".join(record[name]) if name == "holds" else record[name] for name in columns]]

    emit(records, output_format, columns=columns, rows=rows)


def _amount(steps: Sequence["Step"]) -> str:
    return f"{counted(len(steps), 'file')} ({byte_size(sum(step.size for step in steps))})"


def _raise_failures(steps: Sequence["Step"], verb: str) -> None:
    if failed := [step for step in steps if step.action == "failed"]:
        first = failed[0]
        raise HuesiftError(
            f"{counted(len(failed), 'file')} could not be {verb}; {first.path}: {first.reason}"
        )


COMMANDS = [apply, undo]

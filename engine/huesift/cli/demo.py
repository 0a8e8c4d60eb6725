"""`huesift demo`: a real run for someone with no photos at hand."""

import tempfile
from pathlib import Path

import click

import huesift
from huesift.cli.options import format_option, report_option, workers_option
from huesift.cli.output import say


@click.command()
@format_option
@workers_option
@report_option
@click.pass_context
def demo(ctx: click.Context, output_format: str, workers: int | None, report: Path | None) -> None:
    """Draw some scenes and copies of them into a temporary folder, and find the copies.

    The folder is left in place, so that you can look at the pictures and try other commands on them.

    \b
    Examples:
      huesift demo
      huesift demo --report demo.html
    """
    from huesift.cli.sweeping import dedup

    folder = Path(tempfile.mkdtemp(prefix="huesift-demo-"))
    drawn = huesift.draw_demo(folder / "pictures")
    say(f"Drew {len(drawn)} scenes and {sum(map(len, drawn.values()))} copies in {folder / 'pictures'}")
    ctx.invoke(
        dedup,
        sources=(str(folder / "pictures"),),
        index_path=folder / "index",
        output_format=output_format,
        workers=workers,
        report=report,
    )


COMMANDS = [demo]

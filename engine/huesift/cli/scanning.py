"""The first step of the commands that take sources and need no index of the user's: open one, and add the sources."""

import contextlib
import dataclasses
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

import huesift
from huesift import InputError
from huesift.cli.options import make_workers
from huesift.cli.output import counted, progress_bars, report_summary, say

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

#: An index, and which of its images count; None for all.
Selection = tuple["huesift.Index", "NDArray[np.int64] | None"]

cache_option = click.option(
    "--index",
    "index_path",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Keep the sources in this index; with no SOURCE, use all of it.  [default: one in your cache folder]",
)


def check_sources(
    sources: Sequence[str], index_path: Path | None, *, filtered: bool = False, scheduler: str | None = None
) -> None:
    """Refuse what cannot be scanned. `filtered` says that --exclude or --min-size was given."""
    if not sources and (index_path is None or filtered):
        raise click.UsageError(
            "give a SOURCE" + (" for --exclude and --min-size" if index_path else ", or --index DIR")
        )
    if scheduler and index_path is None:
        raise click.UsageError("--scheduler needs --index DIR, in a folder that the workers share")
    if index_folder := next(filter(huesift.is_index, sources), None):
        raise click.UsageError(f"{index_folder} is an index; sweep it with --index")


@dataclasses.dataclass(frozen=True)
class Scan:
    """One command's workers and progress bars, and the indexes that it opens. Made by `scanning`."""

    pool: "huesift.Workers"
    progress: huesift.Progress
    index_path: Path | None
    quick: bool
    image_column: str | None
    label_column: str | None
    exclude: Sequence[str]
    min_size: int
    stack: contextlib.ExitStack

    def add(self, items: Sequence[str] | None, *, broken: bool = False) -> Selection:
        """The command's index with `items` added, or all of it for None. There must be an image.

        With `broken`, one that cannot be decoded will do.
        """
        index = self.open(self.index_path, create=items is not None)
        if items is not None:
            summary = self.add_to(index, items)
            if not (broken and any(huesift.is_damage(one.reason) for one in summary.skipped)):
                _require_images(summary)
            return index, summary.ids
        if not len(index) and not (broken and len(index.store.snapshot().slots(broken=True))):
            raise InputError(f"the index at {self.index_path} holds no images; add some with `huesift index`")
        return index, None

    def open(self, path: Path | None, *, create: bool) -> "huesift.Index":
        """The index at `path`, or the cached one. It is closed when the scan ends."""
        folder = path or self.stack.enter_context(_cached_index())
        return self.stack.enter_context(
            huesift.Index.open(folder, create=create, quick=self.quick, workers=self.pool)
        )

    def add_to(self, index: "huesift.Index", items: Sequence[str]) -> "huesift.Summary":
        """Add sources, and print what was read."""
        summary = index.add(
            items,
            image_column=self.image_column,
            label_column=self.label_column,
            exclude=self.exclude,
            min_size=self.min_size,
            progress=self.progress,
        )
        if index.path != self.index_path:  # the cached index: do not report rows kept for an empty folder
            skipped = tuple(one for one in summary.skipped if not one.reason.startswith(huesift.EMPTY_FOLDER))
            summary = dataclasses.replace(summary, skipped=skipped)
        report_summary(summary)
        return summary


@contextlib.contextmanager
def scanning(
    index_path: Path | None,
    *,
    quick: bool,
    image_column: str | None = None,
    label_column: str | None = None,
    exclude: Sequence[str] = (),
    min_size: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Scan]:
    """A scan with the options of those names."""
    with (
        make_workers(workers, scheduler) as pool,
        progress_bars() as progress,
        contextlib.ExitStack() as stack,
    ):
        yield Scan(pool, progress, index_path, quick, image_column, label_column, exclude, min_size, stack)


@contextlib.contextmanager
def _cached_index() -> Iterator[Path]:
    """The folder of the index that is used without --index.

    All sweeps share it, so that moved photos are recognised. It holds thumbnails, so only its user may read it.
    """
    if folder := huesift.private_folder("index"):
        yield folder
    else:
        say(
            "your cache folder cannot be written to, so the next run reads every file again; --index DIR avoids that"
        )
        with tempfile.TemporaryDirectory(prefix="huesift-", ignore_cleanup_errors=True) as temporary:
            yield Path(temporary)


def _require_images(summary: "huesift.Summary") -> None:
    """Without this, a wrong path or a missing decoder would read as "no copies"."""
    if summary.added or summary.unchanged or summary.moved or summary.too_small:
        return
    found = []
    if summary.skipped:
        ((reason, _),) = Counter(one.reason for one in summary.skipped).most_common(1)
        found.append(f"{counted(len(summary.skipped), 'file')} that could not be read (most often: {reason})")
    if summary.online_only:
        found.append(counted(summary.online_only, "online-only file"))
    if summary.other_files:
        found.append(f"{counted(summary.other_files, 'file')} of other kinds")
    nothing = "no files, apart from any that are excluded or lie in a trash, cache or Photos library"
    raise InputError(f"no image could be read; found {' and '.join(found) or nothing}")

"""Results on stdout; progress, notices and summaries on stderr."""

import contextlib
import csv
import itertools
import json
import logging
import mmap
import re
import sys
import threading
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import huesift

Record = TypeVar("Record", bound=Mapping[str, Any])

#: Control characters, line separators, marks that reorder text, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
#: Spreadsheets run a cell that starts with one of these, or with its full-width form.
_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
#: Rows that are measured together, so that a long table streams.
_TABLE_ROWS = 1000
#: Seconds before a bar appears, so that quick stages do not flicker.
_BAR_DELAY = 0.3

_bars: dict[str, Any] = {}


def printable(text: str) -> str:
    """`text`, with everything that a terminal would act on spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1].replace("\\udc", "\\x"), text)


def counted(count: int, one: str, many: str | None = None) -> str:
    """Such as "1 copy" or "1,200 copies"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def byte_size(size: float) -> str:
    """Such as "812 B" or "4.2 MB"."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.95:
            return f"{size:.{0 if unit == 'B' else 1}f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def say(text: str) -> None:
    """Print one line on stderr."""
    _clear_bars()
    print(printable(text), file=sys.stderr, flush=True)


def emit(
    records: Iterable[Record],
    output_format: str,
    *,
    columns: Sequence[str],
    rows: Callable[[Record], Iterable[Sequence[object]]],
) -> None:
    """Print each record as a line of JSON, or the `rows` of each under `columns` as a table or as CSV."""
    cells = (row for record in records for row in rows(record))
    if output_format == "jsonl":
        # ASCII only: control characters are escaped, and names that are not UTF-8 survive.
        sys.stdout.writelines(json.dumps(record) + "\n" for record in records)
    elif output_format == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerow(map(_csv_cell, columns))
        # Text is always quoted, because some spreadsheets also split at a semicolon.
        writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(map(_csv_cell, row) for row in cells)
    else:
        _print_table(columns, cells)
    sys.stdout.flush()


def _csv_cell(value: object) -> object:
    if isinstance(value, int | float):
        return value
    text = _text(value)
    return "'" + text if text.lstrip().startswith(_FORMULA) else text


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else printable(str(value))


def _width(text: str) -> int:
    """Terminal cells that `text` takes."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def _print_table(columns: Sequence[str], rows: Iterator[Sequence[object]]) -> None:
    widths = [0] * len(columns)
    header = [columns]
    while chunk := list(itertools.islice(rows, _TABLE_ROWS)):
        lines = [[_text(value) for value in row] for row in (*header, *chunk)]
        header = []
        for line in lines:
            widths[: len(line)] = map(max, widths, map(_width, line))
        _clear_bars()
        for line in lines:
            padded = (text + " " * (width - _width(text)) for text, width in zip(line, widths, strict=False))
            sys.stdout.write("  ".join(padded).rstrip() + "\n")


@contextlib.contextmanager
def progress_bars() -> Iterator[huesift.Progress]:
    """One bar for each running stage, with its rate and the time left. Silent unless stderr is a terminal."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from tqdm import tqdm

    lock = threading.Lock()

    def advance(stage: str, done: int, total: int | None) -> None:
        with lock:
            if stage not in _bars:
                _bars[stage] = tqdm(
                    desc=printable(stage),
                    total=total,
                    unit="",
                    leave=False,
                    dynamic_ncols=True,
                    delay=_BAR_DELAY,
                )
            bar = _bars[stage]
            bar.total = total
            bar.update(done - bar.n)
            if total is not None and done >= total:
                _bars.pop(stage).close()

    try:
        yield advance
    finally:
        while _bars:
            _bars.popitem()[1].close()


def _clear_bars() -> None:
    """Free the line; each bar comes back with its next update."""
    for bar in list(_bars.values()):
        bar.clear()


def report_skipped(files: Sequence["huesift.Skipped"]) -> None:
    """Name each skipped file with its reason, then count the reasons that recur.

    Files that only need an extra are counted and not named, as there is nothing to do about any one of them.
    """
    for skipped in files:
        if not skipped.reason.endswith(huesift.MISSING_EXTRA):
            say(f"skipped {skipped.key}: {skipped.reason}")
    for reason, count in Counter(skipped.reason for skipped in files).most_common():
        if count > 1 or reason.endswith(huesift.MISSING_EXTRA):
            say(f"{counted(count, 'file')} skipped: {reason}")


def report_summary(summary: "huesift.Summary") -> None:
    """List the skipped files, then count what was read."""
    report_skipped(summary.skipped)
    parts = [f"{counted(summary.added, 'image')} read"]
    for count, what in (
        (summary.unchanged, "unchanged"),
        (summary.moved, "known under another name"),
        (summary.removed, "gone"),
    ):
        if count:
            parts.append(f"{count:,} {what}")
    parts.append(f"{len(summary.skipped):,} skipped")
    if summary.too_small:
        parts.append(f"{summary.too_small:,} too small")
    if summary.online_only:
        parts.append(f"{counted(summary.online_only, 'online-only file')} left alone")
    if summary.other_files:
        parts.append(f"{counted(summary.other_files, 'other file')} passed over")
    say(", ".join(parts))


class Notices(logging.Handler):
    """Shows the library's warnings, and says once that kernels are being compiled."""

    def __init__(self) -> None:
        super().__init__()
        self._announced = mmap.mmap(-1, 1)  # one byte that forked workers share

    def attach(self) -> None:
        logging.getLogger("huesift.compile").setLevel(logging.INFO)
        logging.getLogger("huesift").addHandler(self)

    def detach(self) -> None:
        logging.getLogger("huesift").removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            say(f"huesift: warning: {record.getMessage()}")
        elif record.name == "huesift.compile" and not self._announced[0]:
            self._announced[0] = 1
            say("huesift: compiling kernels for this CPU; later runs reuse them")

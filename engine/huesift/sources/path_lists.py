"""CSV files that list pictures by path, as spreadsheets save them. Label files are such lists too."""

import csv
import io
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from huesift.decode import has_image_extension
from huesift.errors import InputError
from huesift.meta import CAPTION, LABEL
from huesift.sources.columns import (
    CAPTION_TITLE,
    LABEL_TITLE,
    NAME_THE_COLUMN,
    PATH_TITLE,
    Columns,
    best_titled,
    listed,
    position,
    titled,
)
from huesift.sources.entries import is_url, key_from, reason_for
from huesift.sources.remote import RemoteFile

#: Room for two million rows.
MAX_BYTES = 256 << 20
NO_PATHS = f"no column holds the paths of pictures; {NAME_THE_COLUMN}"
_SUFFIXES = (".csv", ".tsv")
_DELIMITERS = ",;\t|"
#: Rows that are read to find the delimiter and the header.
_HEAD_ROWS = 100


class _Row(NamedTuple):
    lines: range  #: numbered from 1; a quoted cell may span several
    cells: list[str]


class Listed(NamedTuple):
    """One row under the header."""

    lines: range  #: numbered from 1
    name: str  #: the path as it is written, which may be empty
    key: str  #: its absolute form; a relative path starts from the list's folder
    texts: dict[str, str]  #: the label and the caption, if the list has such columns


def is_path_list(name: str) -> bool:
    return name[-4:].lower() in _SUFFIXES and not os.path.isdir(name)


def read_bytes(path: str) -> bytes:
    """Raises OSError."""
    with io.BufferedReader(RemoteFile(path)) if is_url(path) else open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise OSError(f"it is over {MAX_BYTES >> 20} MB; split it")
    return data


def read_list(path: str, columns: Columns, *, need_labels: bool = False) -> list[Listed]:
    """The rows of a list. Raises InputError with a reason that leaves out the list's own name."""
    try:
        text = _decoded(read_bytes(path))
        delimiter = max(_DELIMITERS, key=lambda each: _fit(_rows(text[: 1 << 16], each, strict=False)))
        body, path_at, others = _table(_rows(text, delimiter, strict=True), columns, need_labels)
    except OSError as error:
        raise InputError(reason_for(error)) from None
    return list(_listed(body, path_at, others, path if is_url(path) else os.path.abspath(path)))


def _decoded(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f'line {line} is not UTF-8 text; save it as "CSV UTF-8"') from None
    if "\0" in text:
        raise InputError('it holds NUL bytes, so it is not UTF-8 text; save it as "CSV UTF-8"')
    return text


def _rows(text: str, delimiter: str, *, strict: bool) -> list[_Row]:
    """The rows that hold anything."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, start = [], 1
    try:
        for cells in reader:
            rows.append(_Row(range(start, start := reader.line_num + 1), [cell.strip() for cell in cells]))
    except csv.Error as error:
        if not strict:
            return []
        raise InputError(f"line {reader.line_num}: {error}; check its quotes") from None
    return [row for row in rows if any(row.cells)]


def _is_full_header(cells: list[str]) -> bool:
    return bool(titled(cells, PATH_TITLE) and titled(cells, LABEL_TITLE))


def _fit(rows: list[_Row]) -> tuple[int, int]:
    """How many rows hold a title or a picture's name: beside something else, and at all.

    Where the header stands alone, the list has one column, and what looks like a delimiter is part of a name.
    """
    head = [cells for _, cells in rows[:_HEAD_ROWS]]
    fitting = [cells for cells in head if titled(cells, PATH_TITLE) or any(map(has_image_extension, cells))]
    several = sum(len(cells) > 1 for cells in fitting)
    return several * (2 * several > len(fitting)), sum(len(cells) == len(fitting[-1]) for cells in fitting)


def _header(head: list[_Row], columns: Columns, need_labels: bool) -> tuple[list[str], int]:
    """The titles of the columns, which may be none, and the first row under them."""
    least = 1 + need_labels
    pictures = (sum(map(bool, cells)) >= least and any(map(has_image_extension, cells)) for _, cells in head)
    first = next((at for at, found in enumerate(pictures) if found), None)
    above = [cells for _, cells in head[:first]]
    named = {name.strip().casefold() for name in (columns.image, columns.label) if name}
    found = [at for at, cells in enumerate(above) if named & set(map(str.casefold, cells))]
    found = found or [at for at, cells in enumerate(above) if _is_full_header(cells)]
    if not found and not need_labels:
        found = [at for at, cells in enumerate(above) if titled(cells, PATH_TITLE)]
        found.sort(key=lambda at: (-sum(map(bool, above[at])), -at))  # a title row has fewer cells
        if first and sum(map(bool, above[-1])) > (sum(map(bool, above[found[0]])) if found else 1):
            found = [first - 1]
    if found:
        return above[found[0]], found[0] + 1
    if first is None and need_labels:
        raise InputError("no row holds a picture's path and a label; start with the header path,label")
    if first is None:
        raise InputError(NO_PATHS)
    return [], first


def _table(rows: list[_Row], columns: Columns, need_labels: bool) -> tuple[list[_Row], int, dict[str, int]]:
    """The rows under any titles and header, the column of paths, and those of the label and the caption."""
    titles, start = _header(rows[:_HEAD_ROWS], columns, need_labels)
    body = [row for row in rows[start:] if row.cells != titles]
    for lines, cells in body if titles else ():
        if any(cells[len(titles) :]):
            raise InputError(f"line {lines[-1]} has more cells than the header; put quotes round its text")
    head = [cells for _, cells in body[:_HEAD_ROWS]]
    pictures = sorted({at for cells in head for at, cell in enumerate(cells) if has_image_extension(cell)})
    if not titles:
        if columns.image or columns.label:
            raise InputError(f"it has no header, so no column is named {columns.image or columns.label!r}")
        used = sorted({at for _, cells in body for at, cell in enumerate(cells) if cell})
        if len(used) != 2 if need_labels else len(pictures) > 1:
            raise InputError(
                f"it has {len(used)} columns; add a header row that names the path and label columns"
            )
        only = next(at for at, cell in enumerate(head[0]) if has_image_extension(cell))
        return body, only, {LABEL: sum(used) - only} if len(used) == 2 else {}
    paths, labels = titled(titles, PATH_TITLE), titled(titles, LABEL_TITLE)
    paths = [at for at in paths if at in pictures] or [at for at in pictures if at not in labels] or paths
    path_at = position(titles, columns.image) if columns.image else best_titled(titles, paths, "path")
    label_at = position(titles, columns.label) if columns.label else best_titled(titles, labels, LABEL)
    for name, at, found in (("path", path_at, paths), (LABEL, label_at, labels)):
        if at is None and need_labels:
            both = " and ".join(repr(titles[each]) for each in found)
            line = rows[start - 1].lines[-1]
            raise InputError(f"line {line}: both {both} could hold the {name}; name just one column {name}")
    if path_at is None:
        choice = listed([titles[at] for at in paths] or titles)
        raise InputError(f"any of the columns {choice} could hold the paths; {NAME_THE_COLUMN}")
    others = {LABEL: label_at, CAPTION: best_titled(titles, titled(titles, CAPTION_TITLE), CAPTION)}
    return body, path_at, {name: at for name, at in others.items() if at is not None}


def _listed(body: list[_Row], path_at: int, others: dict[str, int], table: str) -> Iterator[Listed]:
    for lines, cells in body:
        for cell in cells if len(lines) > 1 else ():
            if any(map(has_image_extension, re.split(f"[\r\n{_DELIMITERS}]", cell)[1:])):
                raise InputError(f"the cell that ends on line {lines[-1]} holds other rows; close its quotes")
        name, *texts = (cells[at] if at < len(cells) else "" for at in (path_at, *others.values()))
        yield Listed(lines, name, name and key_from(table, name), dict(zip(others, texts, strict=True)))

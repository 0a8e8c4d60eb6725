"""Label files: a path and its label on each row, as a spreadsheet saves them."""

import csv
import io
import logging
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from huesift.decode import has_image_extension
from huesift.errors import InputError
from huesift.sources.entries import archive_of, is_url

log = logging.getLogger("huesift.labels")

#: Room for two million rows.
MAX_BYTES = 256 << 20
_DELIMITERS = ",;\t|"
#: Rows that are read to find the delimiter and the header.
_HEAD_ROWS = 100
_PATH_TITLE = re.compile(r"(image|img|photo|picture|full|relative)?(file)?(path|name|url|key)?s?(?<=..)")
_LABEL_TITLE = re.compile(r"(image|class)?(label|class|category|tag|target)(name|e?s)?")

Row = tuple[int, list[str]]


def read_labels(path: str | os.PathLike[str]) -> dict[str, str]:
    """The label of each absolute path or URL. A relative path starts from the label file's folder.

    With a header, the columns named path (or file, image) and label (or class, category) are used.
    Without one, there must be two columns.
    """
    text = _read_text(Path(path))
    try:
        delimiter = max(_DELIMITERS, key=lambda each: _fit(_rows(text[: 1 << 16], each, strict=False)))
        return _labels(_rows(text, delimiter, strict=True), os.path.dirname(os.path.abspath(path)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def check_spellings(labels: Iterable[str]) -> None:
    """Refuse labels such as Cat and cat, which may be one class mistyped or two classes of letters."""
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        plain = " ".join(unicodedata.normalize("NFKC", label).lower().split()).removesuffix(".")
        if (first := spellings.setdefault(plain, label)) != label:
            same_letters = first.lower() == label.lower()
            cause = "letter case" if same_letters else "spacing, a final dot or the form of their letters"
            raise InputError(
                f"the labels {first!r} and {label!r} differ only in {cause}; "
                "spell them alike if they are one class, or else rename one"
            )


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MB; split it")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; give a CSV file of labels") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f'{path}: line {line} is not UTF-8 text; save it as "CSV UTF-8"') from None


def _rows(text: str, delimiter: str, *, strict: bool) -> list[Row]:
    """The rows that hold anything, each with its line number."""
    if "\0" in text:
        raise InputError('it holds NUL bytes, so it is not UTF-8 text; save it as "CSV UTF-8"')
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        if not strict:
            return []
        raise InputError(f"line {reader.line_num}: {error}; check its quotes") from None
    return [(line, cells) for line, cells in rows if any(cells)]


def _titled(cells: list[str], title: re.Pattern[str]) -> list[int]:
    return [at for at, cell in enumerate(cells) if title.fullmatch(re.sub(r"[\W_]", "", cell.casefold()))]


def _is_header(cells: list[str]) -> bool:
    return bool(_titled(cells, _PATH_TITLE) and _titled(cells, _LABEL_TITLE))


def _fit(rows: list[Row]) -> int:
    """How many rows look like a header, or like a picture's name beside something else."""
    head = (cells for _, cells in rows[:_HEAD_ROWS] if len(cells) > 1)
    return sum(_is_header(cells) or any(map(has_image_extension, cells)) for cells in head)


def _table(rows: list[Row]) -> tuple[list[Row], int, int]:
    """The rows under any titles and header, the column of paths, and the column of labels."""
    for start, (line, cells) in enumerate(rows[:_HEAD_ROWS]):
        if _is_header(cells):
            body = [row for row in rows[start + 1 :] if row[1] != cells]
            for number, row in body:
                if any(row[len(cells) :]):
                    raise InputError(
                        f"line {number} has more cells than the header; put quotes round its text"
                    )
            paths, labels = _titled(cells, _PATH_TITLE), _titled(cells, _LABEL_TITLE)
            return body, _only(paths, line, cells, "path"), _only(labels, line, cells, "label")
        if sum(map(bool, cells)) > 1 and any(map(has_image_extension, cells)):
            used = sorted({at for _, row in rows[start:] for at, cell in enumerate(row) if cell})
            if len(used) != 2:
                raise InputError(
                    f"it has {len(used)} columns; add a header row that names the path and label columns"
                )
            first, second = used
            return (
                (rows[start:], first, second)
                if has_image_extension(cells[first])
                else (rows[start:], second, first)
            )
    raise InputError("no row holds a picture's path and a label; start with the header path,label")


def _only(columns: list[int], line: int, cells: list[str], name: str) -> int:
    columns = [at for at in columns if cells[at].casefold() == name] or columns
    if len(columns) > 1:
        titles = " and ".join(repr(cells[at]) for at in columns)
        raise InputError(f"line {line}: both {titles} could hold the {name}; name just one column {name}")
    return columns[0]


def _labels(rows: list[Row], folder: str) -> dict[str, str]:
    body, path_at, label_at = _table(rows)
    labels: dict[str, str] = {}
    partial = []
    for line, cells in body:
        name, label = (cells[at] if at < len(cells) else "" for at in (path_at, label_at))
        if not name or not label:
            partial.append(line)
            continue
        if any(map(has_image_extension, re.split(f"[\r\n{_DELIMITERS}]", label)[1:])):
            raise InputError(f"the label that ends on line {line} holds other rows; close its quotes")
        label = unicodedata.normalize("NFC", " ".join(label.split()))
        if labels.setdefault(key := _key(name, folder), label) != label:
            raise InputError(f"line {line}: {name} is both {labels[key]!r} and {label!r}; keep one label")
    if not labels:
        raise InputError("no row holds both a path and a label; add some under the header")
    check_spellings(labels.values())
    if partial:
        log.warning(
            "rows with no path or no label were passed over: %d, first on line %d", len(partial), partial[0]
        )
    return labels


def _key(name: str, folder: str) -> str:
    if is_url(name):
        return name
    file = archive_of(name)
    path = os.path.join(folder, file)
    if "\\" in file and not os.path.lexists(path):  # written on Windows
        path = os.path.join(folder, file.replace("\\", "/"))
    return os.path.abspath(path) + name[len(file) :]

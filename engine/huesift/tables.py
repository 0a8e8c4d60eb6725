"""Results as flat rows, for pandas and Polars."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from huesift.errors import InputError
from huesift.results import FAULTS, Admission, Audit, Copy, Group, Hit, Member

Row = dict[str, Any]

#: Polars takes each column's type from this many rows, and refuses a value that comes after nothing but None.
_TYPED_ROWS = 100


def table(results: Iterable[Any] | Group | Hit | Member | Admission) -> list[Row]:
    """One flat dict for each image, all with the same keys. Each metadata field is a column.

    Args:
        results: Groups, hits, copies or audits, or a list of such lists, as from `search_many`.

    Example:
        frame = pandas.DataFrame(huesift.table(index.duplicates()))
    """
    found = list(_rows(results))
    own = dict.fromkeys(name for row, _ in found for name in row)
    fields = sorted({name for _, image in found for name in image.meta})
    columns = {name: [row.get(name) for row, _ in found] for name in own}
    for field in fields:
        name = field
        while name in columns or (name != field and name in fields):
            name = f"meta_{name}"
        columns[name] = [image.meta.get(field) for _, image in found]
    return [
        dict(zip(columns, row, strict=True)) for row in zip(*map(_of_one_type, columns.values()), strict=True)
    ]


def _rows(results: Any) -> Iterator[tuple[Row, Hit | Member]]:
    if isinstance(results, Admission):
        results = results.copies
    if isinstance(results, str | bytes) or not isinstance(results, Iterable):
        results = [results]
    for at, result in enumerate(results):
        if isinstance(result, Group):
            for image in (result.keeper, *result.copies):
                row = {"group": at + 1, "key": image.key, "keep": image is result.keeper, "kind": "keep"}
                yield {**row, **_member(image), "reference": image.reference, "reason": result.reason}, image
        elif isinstance(result, Hit):
            ranks = {f"rank_{voter}": rank for voter, rank in result.ranks.items()}
            yield {"rank": at + 1, "key": result.key, "score": result.score, "id": result.id, **ranks}, result
        elif isinstance(result, Member):
            yield _member(result), result
        elif isinstance(result, list | tuple | Admission):
            yield from (({"query": at, **row}, image) for row, image in _rows(result))
        else:
            raise InputError(f"results holds {result!r:.80}; give groups, hits, copies or audits")


def _member(image: Member) -> Row:
    row: Row = {"key": image.key}
    if isinstance(image, Audit):
        row["faults"] = " ".join(image.faults)
        row |= {name: name in image.faults for name in FAULTS}
        row |= {name: getattr(image, name) for name in ("reason", "brightness", "contrast", "sharpness")}
    elif isinstance(image, Copy):
        row |= {"kind": image.kind, "score": float(image.score), "edits": " ".join(image.edits)}
        row |= {"same_as": image.same_as, "other_content": image.other_content}
    else:
        row |= {"score": None, "edits": "", "same_as": None, "other_content": False}
    return row | {name: getattr(image, name) for name in ("width", "height", "size", "hash", "origin")}


def _of_one_type(values: list[Any]) -> list[Any]:
    """A column as data frames take it: all text if any of it is, in valid Unicode, and with a type from the start."""
    is_text = any(isinstance(value, str) for value in values)
    if is_text:
        values = [None if value is None else _valid(str(value)) for value in values]
    if all(value is None for value in values[:_TYPED_ROWS]) and any(value is not None for value in values):
        return [("" if is_text else math.nan) if value is None else value for value in values]
    return values


def _valid(text: str) -> str:
    """The bytes of a file name that are not UTF-8 are spelled out."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()

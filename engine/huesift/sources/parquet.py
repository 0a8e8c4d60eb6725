"""Parquet files with an image in each row, such as Hugging Face's data sets. A row's name is its number, from 0."""

import bisect
import contextlib
import io
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from huesift.decode import HEAD_BYTES, has_image_extension, is_image
from huesift.meta import CAPTION, LABEL, Changes
from huesift.sources.columns import (
    CAPTION_TITLE,
    LABEL_TITLE,
    NAME_THE_COLUMN,
    Columns,
    best_titled,
    fields,
    listed,
    position,
    titled,
)
from huesift.sources.containers import LARGE, Container, Member
from huesift.sources.entries import FILE, MEMBER, Entry, PathKeys, file_entry, is_url, key_from, reason_for
from huesift.sources.remote import RemoteFile
from huesift.workers.pool import Failed, deadline

#: A place holds a row's number times this, plus the position of its column.
_COLUMNS = 1 << 16
#: Rows are decoded about this many bytes at a time, however large their row group is.
_BATCH_BYTES = 2 << 20
#: Sizes in the footer count a repeated value once, so they cannot bound a batch alone.
_BATCH_ROWS = 256
#: A column is read in steps of this size. For a remote file each is one request.
_LOCAL_BUFFER, _REMOTE_BUFFER = 1 << 20, 8 << 20
_IMAGE_TITLE = re.compile(r"(image|img|photo|picture|jpe?g|png|webp)(bytes|data)?")
_LABEL_TITLE = re.compile(f"{LABEL_TITLE.pattern}|cls")


class Parquet(Container):
    """A place is negative, because a row is reached only by decoding those before it in its row group."""

    def __init__(self, key: str, size: int | None = None, columns: Columns | None = None) -> None:
        super().__init__(key, size)
        self._columns = columns or Columns()
        self._opened: Any = None
        self._cursor = 0, range(0)  # the column that `read` carries on in, and the rows left in the row group
        self._cells: Iterator[Any] = iter(())

    @property
    def file(self) -> Any:
        """pyarrow's `ParquetFile`."""
        if self._opened is None:
            try:
                import pyarrow.parquet
            except ImportError:
                raise OSError("reading Parquet needs pyarrow: pip install 'huesift[parquet]'") from None
            raw: Any = RemoteFile(self.key, self.size) if self.remote else io.FileIO(self.key)
            self._file, step = raw, _REMOTE_BUFFER if self.remote else _LOCAL_BUFFER
            with damage_as_os_error():
                self._opened = pyarrow.parquet.ParquetFile(raw, buffer_size=step, pre_buffer=False)
            footer = self._opened.metadata
            counts = (footer.row_group(group).num_rows for group in range(footer.num_row_groups))
            self._starts = [0, *itertools.accumulate(counts)]
        return self._opened

    def batches(self, group: int, names: list[str] | None = None) -> Iterator[Any]:
        """Some or all columns of one row group, a few megabytes at a time."""
        footer = self.file.metadata.row_group(group)
        rows = min(_BATCH_ROWS, 1 + _BATCH_BYTES * footer.num_rows // max(1, footer.total_byte_size))
        with damage_as_os_error():
            for batch in self.file.iter_batches(rows, [group], names, use_threads=False):
                deadline()
                yield batch

    def cells(self, names: list[str], groups: range | None = None) -> Iterator[tuple[Any, ...]]:
        """For each row, the Python values of some columns."""
        for group in range(self.file.num_row_groups) if groups is None else groups:
            for batch in self.batches(group, list(dict.fromkeys(names))):
                yield from zip(*(batch.column(name).to_pylist() for name in names), strict=True)

    def members(self, wanted: Callable[[str], bool]) -> Iterator[Member | Entry]:
        titles, features = self.file.schema_arrow.names, self._features()
        if (column := self._image_column(features)) is None:
            return
        described = {name: titles[at] for name, at in self._text_columns(features).items() if at != column}
        classes = [_class_names(features.get(title)) for title in described.values()]
        path_key = PathKeys()
        for row, (cell, *rest) in enumerate(self.cells([titles[column], *described.values()])):
            image = image_in(cell)
            if image is None or not wanted(name := str(row)):
                continue
            meta = fields(dict(zip(described, map(_text, rest, classes), strict=True)))
            if isinstance(image, str):
                yield self._linked(row, image, meta, path_key)
            else:
                yield (
                    name,
                    len(image),
                    0,
                    ~(row * _COLUMNS + column),
                    image if len(image) < LARGE else None,
                    meta,
                )

    def read(self, place: int, count: int) -> bytes:
        row, column = divmod(~place, _COLUMNS)
        if column != self._cursor[0] or row not in self._cursor[1]:
            titles = self.file.schema_arrow.names
            if row >= self._starts[-1] or column >= len(titles):
                return b""
            group = bisect.bisect(self._starts, row) - 1
            self._cells = self.cells([titles[column]], range(group, group + 1))
            self._cursor = column, range(*self._starts[group : group + 2])
        left, self._cursor = self._cursor[1], (column, range(0))  # a failure spoils the cursor
        (cell,) = next(itertools.islice(self._cells, row - left.start, None), (None,))
        self._cursor = column, range(row + 1, left.stop)
        image = image_in(cell)
        # Asked for the whole, it gives all that there is, so that a row which has grown fails its digest.
        return image[: count if count <= HEAD_BYTES else None] if isinstance(image, bytes) else b""

    def path_columns(self) -> list[str]:
        """The columns that may name files outside the table. Beside embedded images, a file name is only a note."""
        schema, features = self.file.schema_arrow, self._features()
        if images := [field for field in schema if self._holds_images(field, features.get(field.name))]:
            structs = (field.name for field in images if "path" in _children(field.type))
            return [name for name in structs if not self._has_no_nulls(f"{name}.bytes")]
        texts = (field.name for field in schema if _is_text(field.type))
        return [
            name for name in texts if any(cell and has_image_extension(cell) for cell in self._sample(name))
        ]

    def _has_no_nulls(self, leaf: str) -> bool:
        footer = self.file.metadata
        leaves = [at for at in range(footer.num_columns) if footer.schema.column(at).path == leaf]
        counts = (
            footer.row_group(g).column(at).statistics for at in leaves for g in range(footer.num_row_groups)
        )
        return bool(leaves) and all(each is not None and each.null_count == 0 for each in counts)

    def _linked(self, row: int, path: str, meta: Changes, path_key: PathKeys) -> Entry:
        """A row with only a path stands for that file, so that a sweep which meets both has one image."""
        if self.remote or is_url(path) or "\0" in path:
            reason = "the row holds only a path, and only local files are followed from a local table"
            return Entry(f"{self.key}{MEMBER}{row}", FILE, 0, content=Failed(reason))
        key = path_key(key_from(self.key, path))
        try:
            if not os.path.isfile(key):
                raise OSError(f"{self.key} names it, but there is no such file")
            return file_entry(key, os.stat(key))._replace(meta=meta)
        except OSError as error:
            return Entry(key, FILE, 0, content=Failed(reason_for(error)))

    def _features(self) -> dict[str, Any]:
        """What Hugging Face says of each column, if it wrote the file."""
        try:
            return dict(json.loads(self.file.schema_arrow.metadata[b"huggingface"])["info"]["features"])
        except (TypeError, KeyError, ValueError):
            return {}

    def _sample(self, name: str) -> list[Any]:
        return [cell for (cell,) in itertools.islice(self.cells([name]), _BATCH_ROWS // 16)]

    def _image_column(self, features: dict[str, Any]) -> int | None:
        schema = self.file.schema_arrow
        titles = schema.names
        if self._columns.image:
            column = position(titles, self._columns.image)
            if not (_may_be_image(kind := schema.field(column).type) or _is_text(kind)):
                raise OSError(f"its column {titles[column]!r} holds {kind}, not images; {NAME_THE_COLUMN}")
            return column
        found = [at for at, field in enumerate(schema) if self._holds_images(field, features.get(field.name))]
        if len(found) > 1:
            choice = listed([titles[at] for at in found])
            raise OSError(f"it has several image columns ({choice}); {NAME_THE_COLUMN}")
        for field in () if found else schema:
            if _children(getattr(field.type, "value_type", None)):
                raise OSError(f"its column {field.name!r} holds lists of images, which are not read")
        if not found and self._columns.named:
            raise OSError(f"none of its columns ({listed(titles)}) holds images; {NAME_THE_COLUMN}")
        return found[0] if found else None

    def _holds_images(self, field: Any, feature: Any) -> bool:
        """Sound and video come in the same struct as images, and hashes are binary too."""
        if not _may_be_image(field.type):
            return False
        if _kind(feature) not in (None, "Value"):
            return _kind(feature) == "Image"
        if titled([field.name], _IMAGE_TITLE):
            return True
        images = [image for image in map(image_in, self._sample(field.name)) if image]
        if not images:
            return "bytes" in _children(field.type)
        return any(has_image_extension(one) if isinstance(one, str) else is_image("", one) for one in images)

    def _text_columns(self, features: dict[str, Any]) -> dict[str, int]:
        titles = self.file.schema_arrow.names
        classes = [at for at, title in enumerate(titles) if _class_names(features.get(title))]
        label = best_titled(titles, sorted({*classes, *titled(titles, _LABEL_TITLE)}), LABEL)
        if self._columns.label:
            label = position(titles, self._columns.label)
        elif label is None and len(classes) == 1:
            (label,) = classes
        found = {LABEL: label, CAPTION: best_titled(titles, titled(titles, CAPTION_TITLE), CAPTION)}
        return {name: at for name, at in found.items() if at is not None}


@contextlib.contextmanager
def damage_as_os_error() -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except ArrowException as error:
        raise OSError(f"the Parquet file is cut short or damaged ({error})") from error


def image_in(cell: Any) -> bytes | str | None:
    """The bytes of an image, or else its path. None for a null."""
    if isinstance(cell, dict):
        cell = cell.get("path") if cell.get("bytes") is None else cell["bytes"]
    return cell if isinstance(cell, bytes) or (isinstance(cell, str) and cell) else None


def _may_be_image(kind: Any) -> bool:
    return str(kind) in ("binary", "large_binary", "binary_view") or bool(_children(kind))


def _is_text(kind: Any) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def _children(kind: Any) -> set[str]:
    """Which of `bytes` and `path` a struct has."""
    return {child.name for child in kind} & {"bytes", "path"} if str(kind).startswith("struct<") else set()


def _kind(feature: Any) -> str | None:
    return feature.get("_type") if isinstance(feature, dict) else None


def _class_names(feature: Any) -> list[str]:
    """The names of a `ClassLabel`, or of a list of them."""
    if isinstance(feature, list) and feature:
        return _class_names(feature[0])
    if _kind(feature) == "ClassLabel":
        return list(map(str, feature.get("names") or ()))
    return _class_names(feature["feature"]) if _kind(feature) and "feature" in feature else []


def _text(cell: Any, classes: list[str]) -> str:
    if isinstance(cell, list):
        return ", ".join(_text(each, classes) for each in cell)
    if isinstance(cell, float) and (cell != cell or cell.is_integer()):  # pandas's integers with gaps
        cell = int(cell) if cell == cell else None
    if classes and isinstance(cell, int) and cell < len(classes):
        return classes[cell] if cell >= 0 else ""  # -1 marks an unlabelled row
    return "" if cell is None else cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)

"""Parquet files and lists of paths without some of their rows, and the cards that count those rows."""

import contextlib
import json
import os
import re
from typing import IO, Any

from huesift.errors import InputError
from huesift.sources.columns import Columns
from huesift.sources.entries import Entry, is_url, key_from
from huesift.sources.parquet import Parquet, damage_as_os_error, image_in
from huesift.sources.path_lists import Listed, read_bytes, read_list

#: A row group is held in memory until it is written, so a larger one is split.
_GROUP_BYTES = 64 << 20
#: The names that pyarrow's writer has for what its reader reports.
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "LZ4_HADOOP": "LZ4"}
#: Hugging Face refuses to load a data set whose card states other sizes than it finds.
_SIZES = ("splits", "download_size", "dataset_size", "size_in_bytes", "download_checksums")
_FRONT_MATTER = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*---.*?^---", re.DOTALL | re.MULTILINE)
_DATASET_INFO = re.compile(rb"^dataset_info:.*\n(?:[ -].+\n)*", re.MULTILINE)
_STATED_SIZE = re.compile(rb"^( +)(?:%s):.*\n(?:\1(?: |- ).*\n)*" % "|".join(_SIZES).encode(), re.MULTILINE)


def linked_rows(table: Entry) -> list[Listed]:
    """The rows of a Parquet file that name files outside it. Their `lines` are row numbers."""
    with contextlib.closing(Parquet(table.key, table.size)) as parquet:
        names = parquet.path_columns()
        rows = enumerate(parquet.cells(names)) if names else ()
        images = ((row, image_in(cell)) for row, cells in rows for cell in cells)
        return [
            _naming(row, table.key, image)
            for row, image in images
            if isinstance(image, str) and not is_url(image)
        ]


def _naming(number: int, table: str, name: str) -> Listed:
    return Listed(range(number, number + 1), name, key_from(table, name), {})


def write_parquet(table: Entry, going: set[int], target: IO[bytes]) -> None:
    """With the source's schema, metadata, compression and row groups."""
    with contextlib.closing(Parquet(table.key, table.size)) as parquet, damage_as_os_error():
        from pyarrow import Table
        from pyarrow.parquet import ParquetWriter

        footer, schema = parquet.file.metadata, parquet.file.schema_arrow
        leaves = [footer.row_group(0).column(at) for at in range(footer.num_columns)]
        codecs = {leaf.path_in_schema: _CODECS.get(leaf.compression, leaf.compression) for leaf in leaves}
        options = {
            "compression": codecs if len(set(codecs.values())) > 1 else next(iter(codecs.values())),
            "use_deprecated_int96_timestamps": any(leaf.physical_type == "INT96" for leaf in leaves),
            "use_compliant_nested_type": not any(".list.item" in name for name in codecs),
            "use_dictionary": [leaf.path_in_schema for leaf in leaves if leaf.has_dictionary_page],
            "write_page_index": any(leaf.has_offset_index for leaf in leaves),
        }
        row, held = 0, list[Any]()
        with ParquetWriter(target, schema, **options) as writer:
            stated = {key: text for key, text in (footer.metadata or {}).items() if key != b"ARROW:schema"}
            writer.add_key_value_metadata(stated)

            def flush() -> None:
                if held:
                    group = Table.from_batches(held)
                    writer.write_table(group, row_group_size=len(group))
                    held.clear()

            for group in range(footer.num_row_groups):
                size = 0
                for batch in parquet.batches(group):
                    gaps = [at for at in range(len(batch)) if row + at in going]
                    runs = zip([-1, *gaps], [*gaps, len(batch)], strict=True)
                    held += (batch[gap + 1 : stop] for gap, stop in runs if stop > gap + 1)
                    row, size = row + len(batch), size + batch.nbytes
                    if size >= _GROUP_BYTES:
                        flush()
                        size = 0
                flush()


def without_lines(data: bytes, going: set[int]) -> bytes:
    """Lines are numbered from 1. A byte order mark stays."""
    text = data.removeprefix(b"\xef\xbb\xbf")
    kept = (line for number, line in enumerate(text.splitlines(keepends=True), 1) if number not in going)
    return data[: len(data) - len(text)] + b"".join(kept)


def listed_lines(key: str, columns: Columns) -> list[Listed]:
    """The rows of a CSV file or of Hugging Face's `metadata.jsonl`.

    Raises InputError if it is no such list.
    """
    if os.path.basename(key) != "metadata.jsonl":
        return [row for row in read_list(key, columns) if row.name]
    try:
        lines = enumerate(read_bytes(key).splitlines(), 1)
        return [_naming(n, key, json.loads(line)["file_name"]) for n, line in lines if line.strip()]
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"it is no list of file names ({error})") from None


def card_without_sizes(key: str) -> bytes | None:
    """A Hugging Face `README.md` or `dataset_infos.json` that states no sizes; None if there is nothing to change."""
    name = os.path.basename(key)
    if name == "README.md" and (front := _FRONT_MATTER.match(data := read_bytes(key))):
        kept = _DATASET_INFO.sub(lambda info: _STATED_SIZE.sub(b"", info[0]), front[0])
        return None if kept == front[0] else kept + data[front.end() :]
    if name == "dataset_infos.json":
        with contextlib.suppress(ValueError, AttributeError):
            infos = json.loads(read_bytes(key)).items()
            rest = {config: {k: v for k, v in info.items() if k not in _SIZES} for config, info in infos}
            return json.dumps(rest, indent=2).encode()
    return None

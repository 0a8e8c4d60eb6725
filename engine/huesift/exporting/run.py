"""An export: list the sources, check the drop lists against them, decide on each file, and only then write."""

import functools
import logging
import os
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from huesift.errors import InputError
from huesift.exporting import archives, tables
from huesift.exporting.drops import Drops, check, identity, split
from huesift.exporting.writing import Output, check_apart, write_all
from huesift.opening import is_index
from huesift.results import Progress, silent
from huesift.sources.columns import Columns
from huesift.sources.entries import (
    MEMBER,
    ZIP_SUFFIXES,
    Entry,
    is_archive,
    is_member,
    is_parquet,
    is_url,
    reason_for,
)
from huesift.sources.fetching import entry_at
from huesift.sources.listing import Listing
from huesift.sources.path_lists import NO_PATHS, Listed, is_path_list, read_bytes
from huesift.sources.rules import Rules

StrPath = str | os.PathLike[str]

#: A clone's history holds every dropped image, and describes the source.
_NEVER_COPIED = (".git",)

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class Exported:
    """What one call of `export` wrote."""

    paths: tuple[Path, ...]  #: the copy of each source
    files: int
    dropped: int  #: images on the drop lists that were left out


def export(
    sources: StrPath | Iterable[StrPath],
    *,
    drop_list: StrPath | Iterable[StrPath],
    out: StrPath,
    link: bool = False,
    image_column: str | None = None,
    exclude: str | Iterable[str] = (),
    progress: Progress | None = None,
) -> Exported:
    """Write each source again under its own name in `out`, without the images on the drop list.

    Raises InputError, before anything is written, if a source has changed under the list or the list names an image
    of none of the sources. After an interruption, the same call finishes the export.

    Args:
        sources: Folders, Parquet files, tars, zips, CSV files of paths, and URLs of these.
        drop_list: A list that `dedup` or `audit` wrote, or several.
        out: A local folder outside the sources.
        link: Link the files that stay as they are, in place of copying them.
        image_column: The column of paths in a CSV file, if it is not found unaided.
        exclude: Glob patterns of files and folders to leave out.
        progress: As in `Index.add`.

    Example:
        huesift.export("raw/train", drop_list="drop.txt", out="clean")
    """
    if is_url(os.fspath(out)):
        raise InputError(f"out is {os.fspath(out)}; give a local folder, and upload that")
    folder, progress = Path(os.path.realpath(out)), progress or silent
    if not (names := _names(sources)) or not (lists := _names(drop_list)):
        raise InputError("an export needs a source and a drop list; give at least one of each")
    rules = Rules([*Rules(exclude).patterns, *_NEVER_COPIED])
    plan = _Plan(folder, Drops(lists), Columns(image_column), rules)
    for name in dict.fromkeys(names):
        plan.include(name)
    check_apart(folder, list(plan.tops), list(plan.tops.values()), outputs := plan.outputs(progress))
    write_all(folder, outputs, link, progress)
    return Exported(paths=tuple(plan.tops), files=len(outputs), dropped=plan.dropped)


def _names(given: StrPath | Iterable[StrPath]) -> list[str]:
    return list(map(os.fsdecode, [given] if isinstance(given, str | os.PathLike) else given))


class _Plan:
    def __init__(self, out: Path, drops: Drops, columns: Columns, rules: Rules) -> None:
        self._out, self._drops, self._columns, self._rules = out, drops, columns, rules
        self.tops: dict[Path, str] = {}  #: where each source goes, and its key
        self.dropped = 0
        self._files: dict[Path, Entry] = {}
        self._rows: dict[str, list[Listed]] = {}  # for each table, the rows that name files
        self._reached: set[Hashable] = set()  # every file that a source holds or names

    def include(self, name: str) -> None:
        if is_member(name):
            raise InputError(f"{name} lies in an archive; name the archive")
        listing = Listing([name], self._rules, lambda *_: None, is_index, every_name=True)
        entries = sorted(
            [*listing, *(archive._replace(content=None) for archive in listing.archives.values())]
        )
        coverage = listing.coverage()
        for one in coverage.skipped:
            raise InputError(f"cannot read {one.key}: {one.reason}; mend it, or leave it out with --exclude")
        for key in coverage.online_only:
            raise InputError(f"{key} is online-only; make it available offline")
        root = next(iter(coverage.roots - listing.archives.keys()), None)
        if root is None and not entries:
            return
        key = entries[0].key if root is None else root
        own = name.partition("?")[0].rstrip("/") if is_url(name) else os.path.abspath(name)
        top = self._target(own.replace(os.sep, "/").rpartition("/")[2], key)
        if self.tops.setdefault(top, key) != key:
            raise InputError(f"both {self.tops[top]} and {key} would be {top}; name a folder above them")
        for entry in entries:
            self._add(
                top if root is None else self._target(top.name + entry.key[len(key) :], entry.key), entry
            )
            self._read_rows(entry, named=root is None)
        if root is None:
            self._bring_along(key)

    def _target(self, relative: str, key: str) -> Path:
        target = self._out / relative
        if ".." in target.parts or self._out not in target.parents:  # an object's name may be any text
            raise InputError(f"{key} has no name that fits in {self._out}; name what lies below it")
        return target

    def _add(self, target: Path, entry: Entry) -> None:
        if (other := self._files.setdefault(target, entry)).key != entry.key:
            raise InputError(f"both {other.key} and {entry.key} would be {target}; export them apart")
        self._reached.add(identity(entry.key))

    def _read_rows(self, entry: Entry, named: bool) -> None:
        try:
            if is_parquet(entry.key):
                rows = tables.linked_rows(entry)
            elif is_path_list(entry.key) or os.path.basename(entry.key) == "metadata.jsonl":
                rows = tables.listed_lines(entry.key, self._columns)
            else:
                return
        except (InputError, OSError) as error:
            if named or is_parquet(entry.key):
                advice = "" if named else "; mend it, or leave it out with --exclude"
                raise InputError(f"cannot read {entry.key}: {reason_for(error)}{advice}") from None
            if str(error) != NO_PATHS:
                _log.warning("%s is copied with all its rows: %s", entry.key, error)
            return
        self._rows[entry.key] = rows
        self._reached.update(identity(split(row.key)[0]) for row in rows)

    def _bring_along(self, table: str) -> None:
        """Add the files below a table's folder that it names, so that its relative paths hold in the export."""
        folder = table[: table.replace(os.sep, "/").rfind("/") + 1]
        rows = self._rows.get(table, ())
        files = {split(row.key)[0] for row in rows if not is_url(row.name) and not os.path.isabs(row.name)}
        left = []
        for file in sorted(file for file in files if file not in self._drops):
            try:
                if not file.startswith(folder):
                    raise OSError("it lies outside the table's folder")
                self._add(self._target(file[len(folder) :], file), entry_at(file))
            except OSError as error:
                left.append(f"{file}: {reason_for(error)}")
        if left:
            _log.warning(
                "relative paths in %s that lead nowhere in the export: %d, first %s",
                table,
                len(left),
                left[0],
            )

    def outputs(self, progress: Progress) -> dict[Path, Output]:
        """What to write, once all that the lists say of the sources has been checked."""
        folders = tuple(os.path.join(key, "") for key in self.tops.values())
        ours = []
        for found, claims in self._drops.files.items():
            is_gone = not is_url(claims.key) and not os.path.exists(claims.key)
            if found in self._reached:
                # A list may name a file that was never there, and `audit` then drops that row.
                ours += [claims] if claims.stored or claims.sizes or not is_gone else []
            elif claims.key.startswith(folders):
                vouched = claims.stored or claims.sizes or not os.path.islink(claims.key)
                ours += [claims] if is_gone and vouched else []  # or else it is excluded
            elif claims.dropped:
                key = MEMBER.join(filter(None, (claims.key, min(claims.dropped))))
                raise InputError(
                    f"the drop list names {key}, which is in none of the sources; export all that was swept"
                )
            self.dropped += len(claims.dropped)
        for done, claims in enumerate(ours, 1):
            check(claims)
            progress("checking the drop list", done, len(ours))
        outputs = {}
        for target, entry in self._files.items():
            if entry.key not in self._drops:
                try:
                    outputs[target] = self._output(entry)
                except OSError as error:
                    raise InputError(f"cannot read {entry.key}: {reason_for(error)}") from None
        return outputs

    def _output(self, entry: Entry) -> Output:
        listed, leaked = self._rows.get(entry.key, ()), self._drops.in_reference
        going = {at for row in listed if row.key in self._drops or row.key in leaked for at in row.lines}
        if is_archive(entry.key):
            claims = self._drops.of(entry.key)
            if is_parquet(entry.key) and (rows := going.union(map(int, claims.dropped))):
                return Output(entry, functools.partial(tables.write_parquet, entry, rows))
            if not claims.dropped:
                return Output(entry)
            if entry.key.lower().endswith(ZIP_SUFFIXES):
                return Output(entry, functools.partial(archives.write_zip, entry, set(claims.dropped)))
            members = archives.leaving(entry, claims)
            self.dropped -= len(claims.dropped.keys() - members)
            return Output(entry, functools.partial(archives.write_tar, entry, members))
        if going:
            return Output(entry, functools.partial(_write_lines, entry.key, going))
        card = tables.card_without_sizes(entry.key) if self.dropped else None
        return Output(entry, None if card is None else lambda file: file.write(card))


def _write_lines(key: str, going: set[int], target: IO[bytes]) -> None:
    target.write(tables.without_lines(read_bytes(key), going))

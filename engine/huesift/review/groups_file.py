"""The groups file: what `dedup` prints, the report downloads, people edit, and `apply` reads."""

import difflib
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huesift.copies.dismissals import HashPair, pair_of
from huesift.errors import InputError
from huesift.results import LEVELS, Copy, Group, Member

MOVE, KEEP, NOT_A_COPY = DECISIONS = ("move", "keep", "not a copy")

_KINDS = (*LEVELS, "unverified")
#: Every record repeats the sweep's sources, so more than this many are cut down to their shared folder.
_MOST_SWEPT = 8
#: A dismissed image is also parted from this many others of its group; all would grow as the square.
_MOST_OTHERS = 200
_COPY_FIELDS = {"path", "kind", "score", "edits", "same_as", "decision"}
_HASH = re.compile("[0-9a-f]{32}")
_SPACE = re.compile(r"[\s\ufeff\x1a]*")


@dataclass(frozen=True, slots=True)
class Entry:
    """What a groups file claims about one image. Only its form has been checked."""

    path: str
    hash: str | None
    origin: str
    reference: bool
    kind: str = "unverified"
    same_as: str | None = None
    decision: str | None = None
    pixels: int = 0  #: only a hint of which files to try first
    other_content: bool = False


@dataclass(frozen=True, slots=True)
class ListedGroup:
    """One record of a groups file."""

    keeper: Entry
    copies: tuple[Entry, ...]
    swept: tuple[str, ...] = ()  #: where to look for links to these files


def swept_folders(sources: Sequence[str]) -> list[str]:
    """A few absolute paths that cover the local `sources` of a sweep."""
    paths = sorted({os.path.abspath(source) for source in sources if "://" not in source})
    return paths if len(paths) <= _MOST_SWEPT else shared_folder(paths)


def shared_folder(paths: Iterable[str]) -> list[str]:
    """The deepest folder above all `paths`; none if that is a whole disk."""
    try:
        folder = os.path.commonpath(list({os.path.dirname(path) for path in paths}))
    except ValueError:  # no paths, or several drives
        return []
    return [] if folder == os.path.dirname(folder) else [folder]


def group_record(group: Group, swept: Sequence[str] = ()) -> dict[str, Any]:
    """One line of `dedup --format jsonl`.

    Facts about files are keyed by path, so they stay true when someone swaps the keeper by hand.
    """
    return {
        "keep": group.keep,
        "copies": [
            {
                "path": copy.key,
                "kind": copy.kind,
                "score": round(float(copy.score), 4),
                "edits": list(copy.edits),
                "same_as": copy.same_as,
                **placement_record(copy),
            }
            for copy in group.copies
        ],
        "reason": group.reason,
        "files": {member.key: file_record(member) for member in (group.keeper, *group.copies)},
        "swept": list(swept),
    }


def placement_record(copy: Copy) -> dict[str, Any]:
    """Where an edited copy and its keeper overlap, and what else they show. Other kinds have no such fields."""
    if copy.kind != "edited":
        return {}
    return {
        "region": [list(corner) for corner in copy.region],
        "keeper_region": [list(corner) for corner in copy.keeper_region],
        "angle": copy.angle,
        "other_content": copy.other_content,
        "keeper_other_content": copy.keeper_other_content,
        "also_shows": list(copy.also_shows),
    }


def file_record(member: Member) -> dict[str, Any]:
    """One value of a record's `files`."""
    return {
        "hash": member.hash,
        "size": int(member.size),
        "width": int(member.width),
        "height": int(member.height),
        "origin": member.origin,
        "reference": bool(member.reference),
        **({"meta": member.meta} if member.meta else {}),
    }


def listed_group(group: Group, swept: Sequence[str] = ()) -> ListedGroup:
    """A group as its record would be read back."""

    def entry(member: Member, **claims: Any) -> Entry:
        pixels = member.width * member.height
        return Entry(member.key, member.hash, member.origin, member.reference, pixels=pixels, **claims)

    copies = tuple(
        entry(copy, kind=copy.kind, same_as=copy.same_as, other_content=copy.other_content)
        for copy in group.copies
    )
    return ListedGroup(entry(group.keeper), copies, tuple(swept))


def read_groups(path: str | os.PathLike[str]) -> list[ListedGroup]:
    """The groups in a file, or on standard input for `-`: one a line, indented, or as one JSON array."""
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not a groups file in UTF-8 (byte {error.start}); save it as UTF-8"
        ) from None
    groups = []
    for start, record in _records(text, path):
        try:
            groups.append(parse_group(record))
        except InputError as error:
            line = text.count("\n", 0, start) + 1
            raise InputError(f"{path}, line {line}: {error}") from None
    return groups


def _records(text: str, path: object) -> Iterator[tuple[int, object]]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    end = 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {error.lineno}, column {error.colno}: not JSON ({error.msg}); "
                "a groups file comes from `huesift dedup --format jsonl` or from a report"
            ) from None
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, start) + 1
            raise InputError(f"{path}, line {line}: {error}") from None
        for record in value if isinstance(value, list) else [value]:
            yield start, record


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for name, value in pairs:
            if fields[name] != value:
                raise InputError(f"{name!r} is given twice with different values; remove one")
    return fields


def parse_group(record: object) -> ListedGroup:
    """Check the form of one record."""
    if not isinstance(record, dict) or not isinstance(record.get("copies"), list):
        raise InputError('expected {"keep": PATH, "copies": [...]}, as `huesift dedup --format jsonl` prints')
    files = record.get("files", {})
    if not isinstance(files, dict):
        raise InputError('"files" must map each path to its hash; restore it from the sweep\'s output')
    swept = record.get("swept", [])
    if not isinstance(swept, list) or not all(isinstance(path, str) for path in swept):
        raise InputError(f'"swept" is {swept!r}; give a list of folders')
    keeper = _entry({"path": record.get("keep")}, files)
    return ListedGroup(keeper, tuple(_entry(copy, files) for copy in record["copies"]), tuple(swept))


def _entry(fields: object, files: Mapping[str, object]) -> Entry:
    if not isinstance(fields, dict):
        raise InputError(f'a copy is {fields!r}; write it as {{"path": PATH, "kind": KIND}}')
    path, same_as = fields.get("path"), fields.get("same_as")
    if not isinstance(path, str) or not path:
        raise InputError(f'a "keep" or "path" is {path!r}; give the file\'s path in quotes')
    facts = files.get(path, {})
    if not isinstance(facts, dict):
        raise InputError(f'"files" has {facts!r} for {path}; restore it from the sweep\'s output')
    digest = facts.get("hash")
    if digest is not None and not (isinstance(digest, str) and _HASH.fullmatch(digest)):
        raise InputError(f"the hash of {path} is {digest!r}; restore the sweep's 32 hex digits")
    for name in fields.keys() - _COPY_FIELDS:  # a misspelt "keep" must not be passed over
        if difflib.get_close_matches(name.lower(), ["decision"], cutoff=0.75):
            raise InputError(f'{path} has the field {name!r}; spell it "decision"')
    return Entry(
        path,
        digest,
        str(facts.get("origin", "file")),
        bool(facts.get("reference")),
        _choice(fields, "kind", _KINDS) or "unverified",
        same_as if isinstance(same_as, str) else None,
        _choice(fields, "decision", DECISIONS),
        math.prod(side if isinstance(side := facts.get(name), int) else 0 for name in ("width", "height")),
        bool(fields.get("other_content")),
    )


def _choice(fields: Mapping[str, object], name: str, allowed: tuple[str, ...]) -> str | None:
    value = fields.get(name)
    if value is None or value == "":
        return None
    word = str(value).strip().lower()
    if word not in allowed:
        raise InputError(
            f"the {name} of {fields['path']} is {value!r}; use one of {', '.join(map(repr, allowed))}"
        )
    return word


def pictures(group: ListedGroup) -> dict[str, str]:
    """For each path, the first file of the group that shows the same picture, by following `same_as`.

    A file that is marked "not a copy" does not show the keeper's picture, whatever the sweep found.
    """
    picture = {group.keeper.path: group.keeper.path}
    for copy in group.copies:
        first = picture.get(copy.same_as or "", copy.same_as or copy.path)
        picture[copy.path] = (
            copy.path if copy.decision == NOT_A_COPY and first == group.keeper.path else first
        )
    return picture


def pairs_marked(group: ListedGroup) -> Iterator[HashPair]:
    """Each image marked "not a copy" with its keeper, and with the others that could bring it back.

    Its own re-saves are left out: they are still copies of it.
    """
    marked = [copy for copy in group.copies if copy.decision == NOT_A_COPY]
    if not marked:
        return
    picture = pictures(group)
    others = list({copy.hash: copy for copy in group.copies}.values())[:_MOST_OTHERS]
    for copy in marked:
        if copy.hash is None:
            continue
        if group.keeper.hash:
            yield pair_of(copy.hash, group.keeper.hash)
        for other in others if copy.hash != group.keeper.hash else ():  # those are the keeper's copies still
            if other.hash and other.hash != copy.hash and picture[other.path] != picture[copy.path]:
                yield pair_of(copy.hash, other.hash)

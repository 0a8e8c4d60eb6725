"""Drop lists: which files and members they name, and whether those are still what was swept."""

import codecs
import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import xxhash

from huesift.errors import ImageError, InputError
from huesift.filesystem import file_identity
from huesift.review.record import read_record
from huesift.sources.archives import members
from huesift.sources.content import Ref, read_ref
from huesift.sources.entries import MEMBER, Entry, archive_of, is_member, is_parquet, is_url, reason_for
from huesift.sources.fetching import batches, entry_at
from huesift.sources.parquet import Parquet
from huesift.sources.rules import Rules

_AGAIN = "sweep it again for a new drop list"


@dataclass
class Claims:
    """What the lists say of one file. Members go by their names; the file itself has the empty name."""

    key: str
    #: Each dropped name, and when its list was written, in ns. None if the list's record vouches for it.
    dropped: dict[str, int | None] = field(default_factory=dict)
    keepers: set[str] = field(default_factory=set)
    stored: list[tuple[str, Ref]] = field(default_factory=list)  #: what dropped images and keepers were
    sizes: set[int] = field(default_factory=set)  #: what an archive's size was


def identity(name: str) -> Hashable:
    """What all the names of a file share. One that is remote or missing has only its key."""
    try:
        return name if is_url(name) else file_identity(name)
    except (OSError, ValueError):
        return os.path.abspath(name)


def split(key: str) -> tuple[str, str]:
    """A key's file, and its name within that."""
    file = archive_of(key) if is_member(key) else key
    return file, key[len(file) + len(MEMBER) :]


class Drops:
    """The union of some drop lists, by file. A file is known under any of its names."""

    def __init__(self, lists: Iterable[str]) -> None:
        self.files: dict[Hashable, Claims] = {}
        #: Files that must stay, being the reference's own. A list of paths that names one leaks it all the same.
        self.in_reference: set[str] = set()
        self._identities: dict[str, Hashable] = {}
        for path in lists:
            keys, written = _read_list(path)
            record = read_record(path)
            self.in_reference.update(record.in_reference)
            known = {ref.key: ref for ref in record.dropped}
            for key in keys:
                claims, name = self._claims(key)
                claims.dropped[name] = None if key in known else written
                claims.stored += [(name, known[key])] if key in known else []
            for ref in record.keepers:
                claims, name = self._claims(ref.key)
                claims.keepers.add(name)
                claims.stored.append((name, ref))
            for key, size in record.archives.items():
                self._claims(key)[0].sizes.add(size)

    def of(self, file: str) -> Claims:
        return self.files.get(identity(file)) or Claims(file)

    def __contains__(self, key: str) -> bool:
        file, name = split(key)
        return name in self.of(file).dropped

    def _claims(self, key: str) -> tuple[Claims, str]:
        file, name = split(key)
        if file not in self._identities:
            self._identities[file] = identity(file)
        return self.files.setdefault(self._identities[file], Claims(file)), name


def _read_list(path: str) -> tuple[list[str], int]:
    """The keys, one a line or ended by NULs, and the time at which they were written."""
    try:
        data, written = Path(path).read_bytes().removeprefix(codecs.BOM_UTF8), os.stat(path).st_mtime_ns
    except OSError as error:
        raise InputError(f"cannot read {path}: {reason_for(error)}; give a drop list") from None
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is UTF-16; save it as UTF-8")
    names = data.split(b"\0") if b"\0" in data else data.splitlines()
    return [os.fsdecode(name) for name in names if name.strip()], written


def check(claims: Claims) -> None:
    """Raises InputError unless a file is as it was when the lists were written."""
    try:
        entry = entry_at(claims.key)
        if claims.sizes - {entry.size}:
            raise OSError("it has another size")
        unvouched = [written for written in claims.dropped.values() if written is not None]
        whole = "" in claims.dropped
        # A shard that is replaced by an older file has a new ctime. That of a picture changes with each hard link.
        changed = (
            entry.mtime if whole or is_url(entry.key) else max(entry.mtime, os.stat(entry.key).st_ctime_ns)
        )
        if unvouched and changed > min(unvouched):
            raise OSError("it is newer than the list, which has no record of its content")
        for name, ref in claims.stored:
            if not name:
                read_ref(ref._replace(key=claims.key))
        wanted = defaultdict(set, {name: set[Ref]() for name in claims.dropped if name})
        for name, ref in claims.stored:
            if name:
                wanted[name].add(ref)
        if wanted:
            (_check_rows if is_parquet(entry.key) else _check_members)(entry, wanted)
    except (OSError, ImageError) as error:
        reason = reason_for(error).removesuffix("; index it again")
        raise InputError(f"the drop list does not fit {claims.key}: {reason}; {_AGAIN}") from None


def _check_rows(table: Entry, wanted: dict[str, set[Ref]]) -> None:
    with contextlib.closing(Parquet(table.key, table.size)) as parquet:
        for name in wanted:
            if not re.fullmatch("0|[1-9][0-9]{0,18}", name) or int(name) >= parquet.file.metadata.num_rows:
                raise OSError(f"it has no row {name}")
        for ref in sorted(set[Ref]().union(*wanted.values()), key=lambda ref: -ref.place):
            if xxhash.xxh3_128_digest(parquet.read(ref.place, ref.size)) != ref.digest:
                raise OSError(f"row {split(ref.key)[1]} has changed")


def _check_members(archive: Entry, wanted: dict[str, set[Ref]]) -> None:
    start = len(archive.key) + len(MEMBER)
    found: dict[str, bytes | None] = {}  # of two members with one name, the later counts
    for batch in batches(entry for entry in members(archive, Rules()) if entry.key[start:] in wanted):
        for entry, content in batch:
            found[entry.key[start:]] = xxhash.xxh3_128_digest(content) if isinstance(content, bytes) else None
    for name, refs in wanted.items():
        if name not in found:
            raise OSError(f"it has no member {name}")
        if any(ref.digest != found[name] for ref in refs):
            raise OSError(f"{name} has changed")

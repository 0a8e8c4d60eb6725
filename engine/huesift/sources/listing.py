"""From what a caller names to a stream of entries."""

import itertools
import os
import urllib.parse
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from huesift.errors import ImageError, InputError
from huesift.meta import Changes, checked_changes
from huesift.sources.archives import as_archive, members
from huesift.sources.columns import Columns, fields
from huesift.sources.entries import (
    ARCHIVE,
    CALLER,
    Coverage,
    Entry,
    PathKeys,
    Skipped,
    archive_of,
    is_archive,
    is_member,
    is_parquet,
    is_url,
    reason_for,
)
from huesift.sources.fetching import entry_at
from huesift.sources.folders import Folders, Indexed
from huesift.sources.path_lists import is_path_list, read_list
from huesift.sources.remote import REQUESTS, WEB, list_prefix, probe
from huesift.sources.rules import Rules
from huesift.workers.threads import ordered_map

_PATH = (str, os.PathLike)
_LOCAL_URL = "file://"


def _nothing_indexed(keys: Sequence[str]) -> Sequence[bool]:
    return [False] * len(keys)


def is_image_record(image: Any) -> bool:
    """Whether it is `{"bytes": ..., "path": ...}`, as Hugging Face gives an image that it has not decoded."""
    return isinstance(image, Mapping) and bool(image) and image.keys() <= {"bytes", "path"}


def as_items(items: Any) -> Iterable[Any]:
    """An iterable of sources and (key, image) or (key, image, meta) tuples, from one such, or a dict of images."""
    lone_pair = (
        isinstance(items, tuple) and len(items) in (2, 3) and not isinstance(items[-1], (*_PATH, tuple))
    )
    if isinstance(items, _PATH) or lone_pair or (is_image_record(items) and len(items) == 2):
        return [items]
    if isinstance(items, bytes) or not isinstance(items, Iterable):
        raise _not_a_source(items)
    return items.items() if isinstance(items, dict) else items


class Listing:
    """One pass over `items`. Iterating yields everything but archives, which gather in `archives`.

    `capture(key, image)` turns a pair's image into content to carry, at once, because the caller may reuse its
    buffer. Folders for which `is_index` holds are passed over. `every_name` is for those who copy the sources: it
    lists a file under each of its names, and a CSV file as itself.
    """

    def __init__(
        self,
        items: Any,
        rules: Rules,
        capture: Callable[[str, Any], Any],
        is_index: Callable[[str], bool],
        indexed: Indexed = _nothing_indexed,
        *,
        columns: Columns | None = None,
        every_name: bool = False,
    ) -> None:
        self._columns, self._every_name = columns or Columns(), every_name
        self.meta: dict[str, Changes] = {}  #: what CSV files say of each key
        self._named_tables: set[str] = set()
        self._key = PathKeys()
        self._items = as_items(items)
        self._capture = capture
        self.rules = rules
        self.archives: dict[str, Entry] = {}
        self._folders = Folders(rules, is_index, indexed, every_name)
        self._prefixes: list[str] = []
        self._empty: list[str] = []
        self._skipped: list[Skipped] = []
        self._urls: set[str] = set()
        self._members: dict[str, set[str]] = {}  # by archive, those that were named one by one
        self._any_readable = False

    def __iter__(self) -> Iterator[Entry]:
        for entry in self._everything():
            if entry.origin not in (CALLER, ARCHIVE) and is_archive(entry.key):
                columns = self._columns._replace(named=entry.key in self._named_tables)
                self.archives[entry.key] = as_archive(entry, columns)
            elif self.meta and entry.key in self.meta:
                yield entry._replace(meta={**(entry.meta or {}), **self.meta[entry.key]})
            else:
                yield entry

    def coverage(self) -> Coverage:
        """What the pass has seen so far."""
        roots = frozenset([*self._prefixes, *self.archives])
        own = Coverage(roots, empty=frozenset(self._empty), skipped=tuple(self._skipped))
        return own | self._folders.coverage()

    def _everything(self) -> Iterator[Entry]:
        for remote, items in itertools.groupby(filter(self._list_now, self._expanded()), _is_remote):
            if remote:
                with ThreadPoolExecutor(REQUESTS) as threads:
                    for url, found in ordered_map(threads, _probe, items, 2 * REQUESTS):
                        yield from self._url(url, found)
            else:
                for item in items:
                    yield from self._path(os.fsdecode(item)) if isinstance(item, _PATH) else self._pair(item)
        for archive, names in self._members.items():
            yield from self._named_members(archive, names)
        if self._skipped and not self._any_readable:
            first = self._skipped[0]
            advice = "" if "; " in first.reason else "; check the name and the access rights"
            raise InputError(f"cannot read {first.key}: {first.reason}{advice}")
        yield from self._folders.linked()

    def _expanded(self) -> Iterator[Any]:
        """The items, with each CSV file replaced by the paths that it lists."""
        for item in self._items:
            name = os.fsdecode(item) if isinstance(item, _PATH) else ""
            name = _path_of(name) if name.startswith(_LOCAL_URL) else name
            if "\0" in name:
                raise InputError(f"the path {name!r:.80} holds a NUL; check where it came from")
            if is_path_list(name) and not is_member(name) and not self._every_name:
                yield from self._listed_in(name)
                continue
            if is_parquet(name):
                self._named_tables.add(self._key_of(name))
            yield name or item

    def _key_of(self, name: str) -> str:
        file = archive_of(name)
        return name if is_url(name) else self._key(file) + name[len(file) :]

    def _listed_in(self, table: str) -> Iterator[str]:
        table = self._key_of(table)
        if self.rules.excludes(table, len(os.path.dirname(table))):
            return
        try:
            if not (rows := [row for row in read_list(table, self._columns) if row.name]):
                raise InputError("it lists no paths; add some under the header")
        except InputError as error:
            self._skipped.append(Skipped(table, str(error)))
            return
        met = set()
        for row in rows:
            if (key := self._key_of(row.key)) in met:  # as when a picture has several captions
                continue
            met.add(key)
            if not is_url(key) and os.path.isdir(key):
                self._skipped.append(Skipped(key, f"{table} names it, but it is a folder; list its files"))
                continue
            if row.texts:
                self.meta[key] = fields(row.texts)
            yield key

    def _list_now(self, item: Any) -> bool:
        """False for a member of an archive, which is put aside so that each archive is read once."""
        if not isinstance(item, _PATH) or not is_member(name := os.fsdecode(item)):
            return True
        archive = archive_of(name)
        self._members.setdefault(archive, set()).add(name[len(archive) :])
        return False

    def _named_members(self, name: str, wanted: set[str]) -> Iterator[Entry]:
        key, missing, reason = self._key_of(name), set(wanted), "no such member"
        try:
            for entry in members(as_archive(entry_at(key), self._columns), self.rules):
                if (member := entry.key[len(key) :]) in wanted:
                    self._any_readable = True
                    missing.discard(member)
                    yield entry
        except OSError as error:
            reason = reason_for(error)
        for member in sorted(missing):
            self._skipped.append(Skipped(key + member, reason))

    def _path(self, name: str) -> Iterator[Entry]:
        try:
            yield from self._folders.named(name)
            self._any_readable = True
        except OSError as error:
            self._skipped.append(Skipped(name and os.path.realpath(name), reason_for(error)))

    def _pair(self, item: Any) -> Iterator[Entry]:
        if is_image_record(item):
            if not item.get("path"):
                raise InputError("an image's dict has no path to serve as its key; give a (key, image) pair")
            item = os.fsdecode(item["path"]), item
        if not isinstance(item, tuple | list) or len(item) not in (2, 3):
            raise _not_a_source(item)
        key, image, *rest = item
        self._any_readable = True
        if not isinstance(key, str) or not key:
            raise InputError(f"the key is {key!r:.80}; give a string that is not empty")
        meta = checked_changes(rest[0], f"the metadata of {key!r:.80}") if rest else None
        try:
            content = self._capture(key, image)
        except ImageError as error:
            self._skipped.append(Skipped(key, str(error)))
        else:
            yield Entry(
                key, CALLER, len(content) if isinstance(content, bytes) else 0, content=content, meta=meta
            )

    def _url(self, url: str, found: Entry | OSError | None) -> Iterator[Entry]:
        if isinstance(found, OSError):
            self._skipped.append(Skipped(url, reason_for(found)))
            return
        if self._is_listed(url):
            return
        start, empty = (url.rfind("/") if found else len(url)), True
        try:
            for entry in [found] if found else list_prefix(url):
                self._any_readable, empty = True, False
                if not self.rules.passes_over(entry.key, start) and not self._is_listed(entry.key):
                    yield entry
        except OSError as error:
            self._skipped.append(Skipped(url, reason_for(error)))
        self._urls.add(url)
        if not found:
            self._prefixes.append(url)
            if empty:
                self._empty.append(url)

    def _is_listed(self, url: str) -> bool:
        """Whether an earlier source of this run covers it."""
        while self._urls and url and url not in self._urls:
            url = url.rpartition("/")[0]
        return url in self._urls


def _path_of(url: str) -> str:
    from urllib.request import url2pathname

    place = url.removeprefix(_LOCAL_URL).removeprefix("localhost")
    if os.name != "nt":
        return urllib.parse.unquote(place, errors="surrogateescape")
    return url2pathname(
        place if place.startswith("/") or ":" in place else f"//{place}"
    )  # a drive, or a share


def _is_remote(item: object) -> bool:
    return isinstance(item, str) and is_url(item)


def _probe(url: str) -> tuple[str, Entry | OSError | None]:
    try:
        found = probe(url if url.startswith(WEB) else url.rstrip("/"))
        return found.key if found else url.rstrip("/"), found
    except OSError as error:
        return url, error


def _not_a_source(item: object) -> InputError:
    return InputError(f"cannot add the type {type(item).__name__}; give a path, a URL or a (key, image) pair")

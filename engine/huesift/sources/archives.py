"""The members of archives as entries, whatever the kind of archive."""

import contextlib
import functools
import os
from collections.abc import Iterator

from huesift.sources.columns import Columns
from huesift.sources.containers import Container
from huesift.sources.entries import ARCHIVE, MEMBER, ZIP_SUFFIXES, Entry, is_parquet, stamp_of
from huesift.sources.rules import Rules

#: Archives whose listings are kept for `find_member`. Queries tend to come a shard at a time.
_KEPT_LISTINGS = 8


def open_container(key: str, size: int | None = None, columns: Columns | None = None) -> Container:
    """The reader for an archive, by its name. Each kind is imported only when one is met."""
    if is_parquet(key):
        from huesift.sources.parquet import Parquet

        return Parquet(key, size, columns)
    if key.lower().endswith(ZIP_SUFFIXES):
        from huesift.sources.zips import Zip

        return Zip(key, size)
    from huesift.sources.tars import Tar

    return Tar(key, size)


def as_archive(entry: Entry, columns: Columns | None = None) -> Entry:
    """Members are found by their archive's stamp, so it must not be shared with a renamed archive's.

    A Parquet file carries the choice of columns as its content. Another choice gives other rows, so another stamp.
    """
    if columns is not None and is_parquet(entry.key):
        return entry._replace(
            stamp=stamp_of(entry.key, entry.stamp, columns.image, columns.label), content=columns
        )
    return entry._replace(stamp=stamp_of(entry.key, entry.stamp))


def members(archive: Entry, rules: Rules) -> Iterator[Entry]:
    """Raises OSError, after the members before the fault, unless the archive was read to its end."""
    prefix = archive.key + MEMBER
    with contextlib.closing(open_container(archive.key, archive.size, archive.content)) as container:
        listed = container.members(lambda name: not rules.passes_over(prefix + name, len(prefix)))
        for member in listed:
            if not isinstance(member, Entry):
                name, size, mtime, place, content, meta = member
                yield Entry(prefix + name, ARCHIVE, size, mtime, archive.stamp, place, content, meta)
            elif not rules.excludes(member.key, len(os.path.dirname(member.key))):
                yield member


def find_member(archive: Entry, key: str) -> Entry:
    """One member, with no content. While the archive is unchanged, it is listed once. Raises OSError."""
    found, fault = _listing(archive)
    if key not in found:
        if fault is not None:  # which may pass, so it is not remembered
            _listing.cache_clear()
        raise OSError(fault or "no such member")
    return found[key]


@functools.lru_cache(maxsize=_KEPT_LISTINGS)
def _listing(archive: Entry) -> tuple[dict[str, Entry], str | None]:
    found = {}
    try:
        for entry in members(archive, Rules()):
            whole = isinstance(entry.content, bytes) and len(entry.content) == entry.size
            found[entry.key] = entry._replace(content=None, meta=None) if whole else entry
    except OSError as error:
        return found, error.strerror or str(error)
    return found, None

"""Hashing and moving single files, so that a whole copy exists at every instant."""

import contextlib
import dataclasses
import errno
import math
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import xxhash

from huesift.filesystem import (
    ONLINE_ONLY,
    delete_file,
    file_identity,
    file_version,
    if_modes_are_kept,
    is_online_only,
    sync_file,
    sync_folder,
)
from huesift.review.attributes import copy_attributes, notes_beyond

#: File times can be as coarse as this (FAT), so a younger file may change and keep its times.
_SETTLED_NS = 2_000_000_000
_CHUNK = 1 << 20
#: Two pieces of this size stay in the processor's cache.
_COMPARED = 1 << 16
#: How file systems without hard links, and kernels that restrict them, refuse one.
_NO_LINKS = {errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK, errno.EINVAL}


@dataclass(frozen=True, slots=True)
class Seen:
    """A file's content and identity at one moment."""

    hash: str
    size: int
    identity: Hashable
    names: int  #: hard links
    version: tuple[int, ...] | None  #: while this stays equal, so does the content; None if that is unsure


def see(path: str, before: Seen | None = None) -> Seen:
    """Hash the regular file at `path`, following links, unless it is provably as it was `before`."""
    status = os.stat(path)
    if before is not None and (before.version, before.identity) == (
        file_version(status, path),
        file_identity(path, status),
    ):
        return before
    unhashed, digest = seen_as(path, status, ""), xxhash.xxh3_128()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(min(_CHUNK, status.st_size + 1)):
            digest.update(chunk)
    return dataclasses.replace(unhashed, hash=digest.hexdigest())


def seen_as(path: str, status: os.stat_result, digest: str) -> Seen:
    """A regular file whose hash is known."""
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", path)
    if is_online_only(status):
        raise OSError(errno.EAGAIN, ONLINE_ONLY, path)
    _, modified, changed, _ = version = file_version(status, path)
    settled = time.time_ns() - (changed or modified) > _SETTLED_NS
    identity = file_identity(path, status)
    return Seen(digest, status.st_size, identity, status.st_nlink, version if settled else None)


def equal_bytes(first: str, second: str, limit: float = math.inf) -> bool:
    """Compare two files, or their first `limit` bytes. `filecmp` will not do: it remembers answers by file times."""
    with open(first, "rb") as one, open(second, "rb") as other:
        while count := int(min(_COMPARED, limit - one.tell())):
            if (chunk := one.read(count)) != other.read(count):
                return False
            if not chunk:
                break
    return True


def make_folders(path: str) -> list[str]:
    """Create `path`, and return the folders that gained an entry."""
    if os.path.isdir(path):
        return []
    parent = os.path.dirname(path)
    changed = make_folders(parent) if parent != path else []
    os.mkdir(path)
    return [*changed, parent]


def rename_if_free(source: str, target: str) -> None:
    """For a target in a folder that only this process writes to."""
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target)
    os.rename(source, target)


def link_then_unlink(source: str, target: str) -> None:
    """For a target that others may create at any moment: a link, unlike a rename, never replaces."""
    if sys.platform == "win32":  # there, a rename never replaces either
        os.rename(source, target)
        return
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in _NO_LINKS:
            raise
        rename_if_free(source, target)
    else:
        os.unlink(source)


def partial_path(target: str) -> str:
    """Where a copy from another file system grows. It follows from `target`, so a later run can clear it."""
    folder, name = os.path.split(target)
    return os.path.join(folder, f".huesift-{xxhash.xxh3_64_hexdigest(os.fsencode(name))}.partial")


def remove_partial(target: str) -> None:
    """Clear what an interrupted copy to `target` left."""
    if os.path.lexists(partial := partial_path(target)):
        delete_file(partial)


def move(source: str, target: str, rename: Callable[[str, str], None]) -> None:
    """Move a file to a free name, on any file system."""
    changed = make_folders(os.path.dirname(target))
    try:
        rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy_then_unlink(source, target, rename, changed)


def _copy_then_unlink(
    source: str, target: str, rename: Callable[[str, str], None], changed: list[str]
) -> None:
    status = os.stat(source)
    version = file_version(status, source)
    partial = partial_path(target)
    remove_partial(target)
    try:
        with open(source, "rb") as old, open(partial, "xb", opener=_open_private) as new:
            shutil.copyfileobj(old, new, _CHUNK)
            new.flush()
            copy_attributes(source, partial)
            sync_file(new.fileno())
        if hasattr(os, "chown"):
            with contextlib.suppress(OSError):  # only root may give a file away
                os.chown(partial, status.st_uid, status.st_gid)
        with if_modes_are_kept():  # times are set first; and after closing, which on a share sets them too
            shutil.copystat(source, partial)
        if lost := notes_beyond(source, partial):
            raise OSError(errno.ENOTSUP, f"The other disk cannot keep {lost[0]}", source)
        if not equal_bytes(partial, source):
            raise OSError(errno.EIO, "The copy differs from its source", source)
        rename(partial, target)
    finally:
        remove_partial(target)
    for folder in (*changed, os.path.dirname(target)):
        sync_folder(folder)
    if file_version(os.stat(source), source) != version:
        delete_file(target)
        raise OSError(errno.EBUSY, "It changed while it was copied", source)
    try:
        delete_file(source)
    except OSError:
        if os.path.lexists(source):
            delete_file(target)
        raise


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)

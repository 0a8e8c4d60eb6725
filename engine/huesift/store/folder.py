"""The names in an index's folder: starting a new index, and deleting files that are no longer needed."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from huesift.errors import StoreError
from huesift.filesystem import is_clutter, sync_folder
from huesift.store import disk
from huesift.store.manifest import MANIFEST, Manifest

WRITER_LOCK = "writer.lock"
MERGER_LOCK = "merger.lock"
# Nothing tells whether a worker on another machine is still to hand in its shard, so this is generous.
STAGED_SECONDS = 6 * 3600

_OWN_NAME = re.compile(r"(shard|staged|merging|log|draft)-[0-9a-f]{16}\.(?:h5|json|bin|tmp)")


def has_index(folder: Path) -> bool:
    """False for a folder that is absent or free for a new index. An error for any other without one."""
    if os.path.exists(folder / MANIFEST):
        return True
    try:
        names = os.listdir(folder)
    except FileNotFoundError:
        return False
    except OSError as error:
        raise StoreError(f"cannot open {folder}: {error.strerror}; name an index's folder") from error
    if os.path.exists(folder / MANIFEST):  # another process has just made it
        return True
    kinds = {
        name: _kind(name) for name in names if name not in (WRITER_LOCK, MERGER_LOCK) and not is_clutter(name)
    }
    if "shard" in kinds.values():
        raise disk.damaged(folder / MANIFEST, "is missing")
    if foreign := sorted(name for name, kind in kinds.items() if kind is None):
        raise StoreError(
            f"{folder} is not an index and holds other files, such as {foreign[0]!r}; "
            "name an index, or a new or empty folder"
        )
    return False


def delete_unused(folder: Path, manifest: Manifest) -> None:
    """Needs the writer's lock, and `manifest` to be the durable, current one."""
    used = manifest.files()
    for path, kind in _own_files(folder):
        if kind == "staged":
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > STAGED_SECONDS:
                    disk.delete(path)
        elif kind != "merging" and path.name not in used:
            disk.delete(path)


def erase_unused(folder: Path, manifest: Manifest) -> None:
    """Like `delete_unused`, but sparing nothing, durably, and raising if a file stays. Needs both locks."""
    used = manifest.files()
    for path, _ in _own_files(folder):
        if path.name not in used:
            disk.erase(path)
    sync_folder(folder)


def delete_unfinished_merges(folder: Path) -> None:
    """Needs the merger's lock."""
    for path, kind in _own_files(folder):
        if kind == "merging":
            disk.delete(path)


def _own_files(folder: Path) -> Iterator[tuple[Path, str]]:
    for name in os.listdir(folder):
        if kind := _kind(name):
            yield folder / name, kind


def _kind(name: str) -> str | None:
    match = _OWN_NAME.fullmatch(name)
    return match[1] if match else None

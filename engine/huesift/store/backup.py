"""Copying one commit of an index, while others go on writing to it."""

import contextlib
import os
import shutil
from pathlib import Path

from huesift.errors import InputError, StoreError
from huesift.filesystem import make_folder, sync_folder
from huesift.store import disk
from huesift.store.folder import WRITER_LOCK
from huesift.store.locks import FolderLock, holding
from huesift.store.manifest import MANIFEST
from huesift.store.parts import Shard
from huesift.store.reader import State
from huesift.store.store import Store


def backup(store: Store, path: str | os.PathLike[str]) -> int:
    """Make `path` a copy of the latest commit, byte for byte, and return how many images it holds.

    The copy is built beside `path` and then renamed, so `path` is either absent or whole. It shares no file with
    the index, and the index is neither locked nor written to.
    """
    target = Path(os.path.realpath(path))
    if target.is_relative_to(os.path.realpath(store.path)):
        raise InputError(f"{path} lies in the index itself; name a folder outside it")
    with disk.changing(target):
        if os.path.ismount(target) or (target.exists() and (not target.is_dir() or any(target.iterdir()))):
            raise InputError(f"{path} is in use; name a folder that does not exist yet")
        draft = target.with_name(f".{target.name}.unfinished")  # the next attempt finds what a kill left
        make_folder(draft, store.path.stat().st_mode & 0o777 | 0o700)  # as private as the index
        with holding(FolderLock(draft / WRITER_LOCK), 0):
            try:
                for left in draft.iterdir():
                    if left.name != WRITER_LOCK:
                        left.unlink()
                images = _copy(store, draft)
            except BaseException:
                shutil.rmtree(draft, ignore_errors=True)
                raise
        with contextlib.suppress(FileNotFoundError):
            target.rmdir()  # Windows renames onto no folder, not even an empty one
        disk.rename(draft, target)
        sync_folder(target.parent)
    return images


def _copy(store: Store, folder: Path) -> int:
    state, log = _latest(store)
    for segment in state.snapshot.segments:
        if isinstance(shard := segment.part, Shard):
            for problem in shard.problems():
                raise StoreError(problem)
            disk.write_file(folder / shard.name, shard.content())
    disk.write_file(folder / state.manifest.log, [log])
    disk.write_file(folder / MANIFEST, [state.manifest.source])
    sync_folder(folder)
    return len(state.snapshot)


def _latest(store: Store) -> tuple[State, bytes]:
    """A commit and its log. Its shards are mapped, so they stay readable if a merge deletes them."""
    while True:
        state = store.state()  # raises if the log is missing for any reason but a newer commit
        with disk.reading(Path(state.log_path)), contextlib.suppress(FileNotFoundError):
            log = disk.read(Path(state.log_path))[: state.log_end]
            # A writer whose flush fails takes its record back.
            if len(log) == state.log_end and log.startswith(state.last_header, state.last_at):
                return state, log

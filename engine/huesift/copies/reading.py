"""Reading images again for the pixel check: from their files, or through the caller's loader."""

import contextlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from huesift.describe.rows import describer_for
from huesift.errors import ImageError
from huesift.images import encoded, read_one
from huesift.opening import classes_of
from huesift.sources.content import Ref, prepared, read_ref
from huesift.sources.entries import ARCHIVE, CALLER, archive_of, is_member, is_url
from huesift.store import Snapshot, Store
from huesift.workers.pool import Failed, Workers

#: An encoded file, or RGB pixels.
Content = bytes | NDArray[np.uint8]
#: Gives the image that a caller added under a key, or None if it is gone.
Loader = Callable[[str], Any]
#: What a worker is sent: the content, identical files that hold it, or why there is neither.
Source = Content | list[Ref] | Failed

#: Identical images that may fail to be read before their content counts as unreadable.
_ATTEMPTS = 3
#: This much of what loaders returned is kept, since a pair may be checked under several warps.
_HELD_BYTES = 32 << 20


@dataclass(frozen=True)
class IndexView:
    """An index at one commit, and the loader of the images that were added to it by key."""

    store: Store
    snapshot: Snapshot
    loader: Loader | None
    #: False if the index was opened as quick. Keypoints that its rows have are then not used.
    keypoints: bool = field(default=True, kw_only=True)


class Location(NamedTuple):
    """Where one content is: in hand, or in any of some indexed images."""

    digest: bytes
    holders: tuple[tuple[Ref, IndexView], ...] = ()
    content: Content | None = None


class Reader:
    """Turns nodes into what workers can read. Loaders run on the calling thread, as they may be bound to it."""

    def __init__(self, workers: Workers, folder: Path | None) -> None:
        self.locations: dict[int, Location] = {}
        self.gone: set[str] = set()  #: keys whose loader said that the image is gone
        self._workers, self._folder = workers, folder
        self._files: dict[int, list[Ref]] = {}
        self._loaded: dict[int, Content] = {}  #: what loaders returned last, oldest first
        self._loaded_bytes = 0
        self._unpacked = contextlib.ExitStack()

    def close(self) -> None:
        self._unpacked.close()

    def include(self, locations: Mapping[int, Location]) -> None:
        """Name nodes that may be read. One pass over a compressed archive serves all those named before a read."""
        self.locations.update(locations)

    def source(self, node: int) -> Source:
        _, holders, content = self.locations[node]
        if (content := self._loaded.get(node, content)) is not None:
            return content
        if node not in self._files:
            self._unpack()
        if files := self._files[node]:
            return files
        failures: list[Failed] = []
        for ref, view in holders:
            if len(failures) < _ATTEMPTS:
                if isinstance(loaded := _load(ref, view), Failed):
                    failures.append(loaded)
                elif loaded is not None:
                    self._hold(node, loaded)
                    return loaded
                else:
                    self.gone.add(ref.key)
        return failures[0] if failures else Failed("the image is gone, or a descriptor stands for it")

    def _hold(self, node: int, content: Content) -> None:
        self._loaded[node] = content
        self._loaded_bytes += content_bytes(content)
        while self._loaded_bytes > _HELD_BYTES:
            self._loaded_bytes -= content_bytes(self._loaded.pop(next(iter(self._loaded))))

    def _unpack(self) -> None:
        """List the files of each new node. Members of compressed archives are copied out, if there is room."""
        wanted = {
            node: [ref for ref, _ in location.holders if ref.origin != CALLER][:_ATTEMPTS]
            for node, location in self.locations.items()
            if node not in self._files
        }
        every, copies = [ref for refs in wanted.values() for ref in refs], {}
        folder = self._folder if self._workers.client is not None else None
        with contextlib.suppress(OSError):
            unpacked = self._unpacked.enter_context(prepared(every, workers=self._workers, folder=folder))
            copies = {ref: copy for ref, copy in zip(every, unpacked, strict=True) if copy != ref}
        for node, refs in wanted.items():
            self._files[node] = [copies[ref] for ref in refs if ref in copies] + refs


def read(source: Source) -> Content:
    """Runs on a worker. Raises ImageError."""
    if isinstance(source, Failed):
        raise ImageError(source.reason)
    if not isinstance(source, list):
        return source
    for ref in source[:-1]:
        with contextlib.suppress(ImageError):
            return read_ref(ref)
    return read_ref(source[-1])


def is_gone(ref: Ref) -> bool:
    """Whether a file is known to be deleted or changed, as opposed to unreadable just now."""
    if ref.origin == CALLER:
        return False
    try:
        read_ref(ref)
    except ImageError as error:
        if isinstance(error.__cause__, FileNotFoundError | NotADirectoryError | IsADirectoryError):
            return is_url(ref.key) or not is_away(container(ref))
        return error.__cause__ is None  # it was read, and holds other bytes
    return False


def is_away(path: str) -> bool:
    """Whether a file's folder is missing or empty, as on another machine or with its disk unmounted."""
    try:
        with os.scandir(os.path.dirname(path)) as items:
            return not any(items)
    except OSError:
        return True


def container(ref: Ref) -> str:
    """The file itself, or the archive that it is in."""
    return archive_of(ref.key) if ref.origin == ARCHIVE else ref.key


def _load(ref: Ref, view: IndexView) -> Content | Failed | None:
    """The image that was added under a key; None if it is gone."""
    if view.loader is None:
        return Failed("it was added by key, and the index was opened with no loader")
    try:
        image = view.loader(ref.key)
    except Exception as error:
        return Failed(f"the loader raised {error!r}")
    if image is None:
        return None
    try:
        data = encoded(image)
        if data is not None and xxhash.xxh3_128_digest(data) == ref.digest:
            return data
        from huesift.copies.geometry import match_one

        # A store may encode its images anew, but a placeholder would make every copy look like none.
        batch, loaded = read_one(image if data is None else data, describer_for(classes_of(view.store)))
        content: Content | None = loaded
        if content is None:
            return Failed("the loader returned a descriptor, which has no pixels")
        stored = view.snapshot.batch(view.snapshot.find_keys([ref.key])).rows
        if batch.rows["digest"].tobytes() == ref.digest or len(match_one(batch.rows, stored)):
            return content
        return Failed("the loader returned another picture than the one that was added")
    except Exception as error:
        if isinstance(error.__cause__, FileNotFoundError) and isinstance(image, str | os.PathLike):
            path = os.fsdecode(image)
            if not (is_member(path) or is_away(path)):
                return None
        return Failed(f"the loader returned no readable image: {Failed.of(error).reason}")


def content_bytes(source: Source) -> int:
    """The memory that an image takes, or 0 for one that is still to be read."""
    return len(source) if isinstance(source, bytes) else getattr(source, "nbytes", 0)

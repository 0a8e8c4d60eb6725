"""Running any function over the pictures of some sources, with no index."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from huesift.decode import Picture, decode
from huesift.describe.columns import WORKING_SIDE
from huesift.describe.descriptor import Descriptor
from huesift.errors import InputError
from huesift.images import encoded
from huesift.ingest.chunks import Chunk, Dispatch
from huesift.opening import is_index
from huesift.results import Progress, silent
from huesift.sources.entries import Entry, Skipped
from huesift.sources.fetching import Content, batches
from huesift.sources.listing import Listing
from huesift.sources.rules import Rules
from huesift.workers.pool import Failed, Workers, deadline

Result = TypeVar("Result")
Fold = Callable[[Iterator[tuple[str, Picture]]], Result]


def fold_pictures(
    function: Fold[Result],
    items: Any,
    *,
    workers: Workers,
    exclude: str | Iterable[str] = (),
    min_size: int = 0,
    progress: Progress = silent,
    skipped: list[Skipped] | None = None,
) -> Iterator[Result]:
    """One result for each chunk of the sources that `add` accepts.

    `function` must be picklable. It runs in a worker, on a chunk's keys and pictures at the working size, of
    which there may be none. What cannot be read is appended to `skipped`.
    """
    rules = Rules(exclude)
    listing = Listing(items, rules, _capture, is_index)
    dispatch = Dispatch(workers, rules, progress)
    skipped = [] if skipped is None else skipped

    def warm() -> None:
        function(iter([("", decode(np.zeros((WORKING_SIDE, WORKING_SIDE, 3), np.uint8)))]))

    task = functools.partial(_fold_chunk, function, rules, min_size)
    with contextlib.closing(dispatch.run(task, dispatch.chunks(listing), warm)) as results:
        for result in results:
            if isinstance(result, Skipped):
                skipped.append(result)
            else:
                skipped += result[1]
                yield result[0]
    skipped += listing.coverage().skipped


def _capture(key: str, image: Any) -> bytes | Picture:
    if isinstance(image, Descriptor):
        raise InputError("a descriptor has no pixels; give the image itself")
    data = encoded(image)
    if data is not None:
        return data
    picture = decode(image, side=WORKING_SIDE, rough=True)
    return dataclasses.replace(picture, pixels=picture.pixels.copy())


def _fold_chunk(
    function: Fold[Result], rules: Rules, min_size: int, chunk: Chunk
) -> tuple[Result, list[Skipped]]:
    skipped = []

    def pictures() -> Iterator[tuple[str, Picture]]:
        for fetched in batches(chunk.listed(rules)):
            while fetched:  # so that no name holds a large file's bytes while the next is read
                key, picture = _decoded(*fetched.pop(0))
                if isinstance(picture, Failed):
                    skipped.append(Skipped(key, picture.reason))
                elif picture is not None and min(picture.width, picture.height) >= min_size:
                    yield key, picture

    return function(pictures()), skipped


def _decoded(entry: Entry, content: Content) -> tuple[str, Picture | Failed | None]:
    if isinstance(entry.content, Picture):
        return entry.key, entry.content
    if not isinstance(content, bytes):
        return entry.key, Failed.of(content) if isinstance(content, Exception) else content
    deadline()
    try:
        return entry.key, decode(content, side=WORKING_SIDE, rough=True)
    except Exception as error:
        return entry.key, Failed.of(error)

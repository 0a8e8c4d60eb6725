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
from huesift.errors import ImageError, InputError
from huesift.images import encoded
from huesift.ingest.chunks import Chunk, Dispatch
from huesift.progress import Progress, silent
from huesift.sources.entries import Coverage, Skipped, reason_for
from huesift.sources.fetching import contents
from huesift.sources.listing import Listing
from huesift.sources.rules import Rules
from huesift.workers.pool import Workers, deadline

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
    listing = Listing(items, rules, _capture)
    coverage = listing.coverage
    dispatch = Dispatch(workers, rules, coverage, progress)

    def warm() -> None:
        function(iter([("", decode(np.zeros((WORKING_SIDE, WORKING_SIDE, 3), np.uint8)))]))

    task = functools.partial(_fold_chunk, function, rules, min_size)
    chunks = dispatch.plan(listing)
    with contextlib.closing(dispatch.run(task, chunks, warm)) as results:
        for result, failures in results:
            coverage.skipped += failures
            yield result
    if skipped is not None:
        skipped += coverage.skipped


def _capture(image: Any) -> bytes | Picture:
    if isinstance(image, Descriptor):
        raise InputError("a descriptor has no pixels; give the image itself")
    data = encoded(image)
    if data is not None:
        return data
    picture = decode(image, side=WORKING_SIDE)
    return dataclasses.replace(picture, pixels=picture.pixels.copy())


def _fold_chunk(
    function: Fold[Result], rules: Rules, min_size: int, chunk: Chunk
) -> tuple[Result, list[Skipped]]:
    coverage = Coverage()

    def pictures() -> Iterator[tuple[str, Picture]]:
        for entries in chunk.pieces(rules, coverage):
            for entry, data in zip(entries, contents(entries), strict=True):
                if data is None:
                    continue
                deadline()
                try:
                    if isinstance(data, OSError):
                        raise data
                    ready = isinstance(entry.content, Picture)
                    picture = entry.content if ready else decode(data, side=WORKING_SIDE)
                except (OSError, ImageError, MemoryError) as error:
                    coverage.fail(entry.key, reason_for(error))
                    continue
                if min(picture.width, picture.height) >= min_size:
                    yield entry.key, picture

    return function(pictures()), coverage.skipped

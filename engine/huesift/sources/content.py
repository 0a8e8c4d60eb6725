"""Reading an indexed image again, for the pixel check and the report."""

import contextlib
import logging
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import xxhash

from huesift.decode import MAX_BYTES
from huesift.errors import ImageError
from huesift.filesystem import ONLINE_ONLY, is_online_only_at
from huesift.sources.archives import open_container
from huesift.sources.entries import ARCHIVE, CALLER, MEMBER, URL, archive_of, reason_for
from huesift.sources.fetching import TOO_LARGE, read_start
from huesift.workers.budget import FILES
from huesift.workers.pool import Workers, deadline

_log = logging.getLogger(__name__)


class Ref(NamedTuple):
    """All that any process needs to fetch an indexed image and to know that it is still the same."""

    key: str
    origin: int
    place: int
    size: int
    digest: bytes


def read_ref(ref: Ref) -> bytes:
    """The bytes that were indexed. Raises ImageError if they are gone or have changed."""
    if ref.origin == CALLER:
        raise ImageError("it was added by key; give Index.open a loader to read it again")
    if ref.size > MAX_BYTES:
        raise ImageError(TOO_LARGE)
    # One byte more shows a file that has grown.
    count = ref.size + (ref.origin != ARCHIVE and ref.size > 0)
    try:
        if ref.origin != URL and is_online_only_at(archive_of(ref.key) if ref.origin == ARCHIVE else ref.key):
            raise ImageError(ONLINE_ONLY)
        data = read_start(ref.key, ref.origin, ref.place, count)
    except OSError as error:
        raise ImageError(reason_for(error)) from error
    if xxhash.xxh3_128_digest(data) != ref.digest:
        raise ImageError("it has changed since it was indexed; index it again")
    return data


@contextlib.contextmanager
def prepared(
    refs: Sequence[Ref], *, workers: Workers | None = None, folder: str | os.PathLike[str] | None = None
) -> Iterator[list[Ref]]:
    """The same images, each cheap to read. Members that can only be reached in order are copied out in one pass.

    The copies go to a private folder inside `folder`, which a cluster's workers must be able to reach.
    If there is no room for them, the members are read where they lie.
    """
    wanted: dict[str, dict[int, int]] = defaultdict(dict)
    for ref in refs:
        if ref.place < 0 and ref.size <= MAX_BYTES:
            wanted[archive_of(ref.key)][ref.place] = ref.size
    if not wanted:
        yield list(refs)
        return
    with contextlib.ExitStack() as stack:
        tasks = []
        copies: dict[tuple[str, int], tuple[str, int]] = {}
        try:
            private = stack.enter_context(tempfile.TemporaryDirectory(prefix="huesift-", dir=folder))
            for number, (archive, sizes) in enumerate(wanted.items()):
                # Named as a plain tar, whose members are read by offset alone. Its offsets are even.
                target, members, at = os.path.join(private, f"{number}.tar"), sorted(sizes.items())[::-1], 0
                tasks.append((archive, members, target))
                for place, size in members:
                    copies[archive, place] = target + MEMBER, at
                    at += size + size % 2
            list((workers or Workers()).map(_copy_out, tasks, heavy=False))
        except OSError as error:
            _log.warning(
                "cannot copy compressed members to %s (%s), so reading them will be slow; free some space",
                folder or "the temporary folder",
                reason_for(error),
            )
            stack.close()
            copies.clear()
        places = (copies.get((archive_of(ref.key), ref.place), (ref.key, ref.place)) for ref in refs)
        yield [ref._replace(key=key, place=place) for ref, (key, place) in zip(refs, places, strict=True)]


def _copy_out(task: tuple[str, list[tuple[int, int]], str]) -> None:
    """Write members end to end. What a damaged archive leaves out fails later, in `read_ref`."""
    archive, members, target = task
    with contextlib.closing(open_container(archive)) as container, open(target, "wb") as file:
        for place, size in members:
            deadline()
            with FILES.reserved(size):
                try:
                    data = container.read(place, size)
                except OSError:
                    return
                file.write(data)
                file.write(bytes(size % 2))
                del data

"""Cutting entries into tasks that keep every core busy, and running them."""

import contextlib
import functools
import itertools
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from huesift.results import Progress, silent
from huesift.sources.archives import members
from huesift.sources.entries import ARCHIVE, FILE, Entry, Skipped, archive_of, is_parquet, is_sequential
from huesift.sources.listing import Listing
from huesift.sources.rules import Rules
from huesift.workers.pool import Crashed, Failed, Workers
from huesift.workers.threads import put_back

Result = TypeVar("Result")
Filter = Callable[[Iterable[Entry]], Iterable[Entry]]

#: A rough model of the microseconds that a file takes: a fixed part, and one for each so many bytes.
_FILE_COST, _BYTES_PER_COST = 100, 100
#: The largest and smallest chunks, in that unit: a task's round trip must be small beside its work.
_LOCAL_COSTS = 60_000, 4_000
_CLUSTER_COSTS = 3_000_000, 250_000
#: A chunk is also full once its entries carry this much content.
_CARRIED_BYTES = 4 << 20
#: Listing runs ahead, so that the total is known early: by this many entries at most, and at a pace, in
#: cost units for each entry, that leaves the coordinator time to feed the workers.
_MAX_WAITING, _LISTING_COST = 200_000, 16
#: A slow source's entries wait no longer than this for their chunk to fill.
_PATIENCE_SECONDS = 5.0
#: Processes pay for their start once the Python that threads would run in turn adds up to as much.
_HEAVY_FILES, _LEAST_HEAVY_FILES = 20_000, 2_000
#: A worker takes a whole archive only if so much work may be lost when the run is killed.
_MAX_WHOLE_BYTES = 1 << 30
#: Local Parquet files are unpacked at the speed of a copy, so less than this is not worth starting processes for.
_HEAVY_TABLE_BYTES = 1 << 30


@dataclass(frozen=True, slots=True)
class Chunk:
    """Some entries, or else one archive for the worker to list and read by itself."""

    entries: Sequence[Entry] = ()
    archive: Entry | None = None
    carried: int = 0  #: bytes of content that travel with it

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (list(map(tuple, self.entries)), self.archive)  # named tuples pickle slowly

    def listed(self, rules: Rules) -> Iterable[Entry]:
        return self.entries if self.archive is None else members_of(self.archive, rules)


def _unpack(entries: list[tuple[Any, ...]], archive: Entry | None) -> Chunk:
    return Chunk([tuple.__new__(Entry, fields) for fields in entries], archive)


def members_of(archive: Entry, rules: Rules) -> Iterator[Entry]:
    """As many members as can be reached. After a fault comes one entry for the archive, which carries it."""
    try:
        yield from members(archive, rules)
    except Exception as error:
        yield Entry(archive.key, ARCHIVE, 0, content=Failed.of(error))


class Dispatch:
    """One run's traffic to the workers."""

    def __init__(self, workers: Workers, rules: Rules, progress: Progress = silent) -> None:
        self._workers, self._rules, self._progress = workers, rules, progress
        self._found = 0
        self._total: int | None = None
        #: Tables that name files outside themselves. Being unchanged says nothing of those.
        self.linking: set[str] = set()

    def chunks(self, listing: Listing, archives: Filter = iter, entries: Filter = iter) -> Iterator[Chunk]:
        """Chunks for all that the listing finds and the two filters let through."""
        whole: list[Entry] = []

        def shared_members() -> Iterator[Entry]:
            listed = sorted(archives(listing.archives.values()))
            total = sum(archive.size for archive in listed)
            for archive in listed:
                if self._goes_whole(archive, len(listed), total):
                    whole.append(archive)
                    self._found += 1
                else:
                    for entry in members_of(archive, self._rules):
                        if entry.origin != ARCHIVE:
                            self.linking.add(archive.key)
                        yield entry

        yield from self._cut(entries(itertools.chain(listing, shared_members())))
        yield from (Chunk(archive=archive) for archive in whole)

    def run(
        self, function: Callable[[Chunk], Result], chunks: Iterable[Chunk], warm: Callable[[], object]
    ) -> Generator[Result | Skipped, None, None]:
        """Each chunk's result in order, or `Skipped` for a file that crashed or hung its worker."""
        done = 0
        for some, heavy in self._phases(iter(chunks)):
            counted = functools.partial(_counted, function)
            results = self._workers.map_batches(
                counted, some, self._split, heavy=heavy, warm=warm, weigh=lambda chunk: chunk.carried
            )
            with contextlib.closing(results):
                for result in results:
                    if isinstance(result, Crashed):
                        done += 1
                        yield Skipped(result.task.entries[0].key, result.reason)
                    else:
                        done += result[0]
                        yield result[1]
                    self._progress("reading", done, self._total and max(self._total, done))
        if done:
            self._progress("reading", done, done)

    def _phases(self, chunks: Iterator[Chunk]) -> Iterator[tuple[Iterator[Chunk], bool]]:
        """The chunks for threads, while the job may be a small one; and then those for processes."""
        heavy = max(_LEAST_HEAVY_FILES, _HEAVY_FILES // self._workers.count)
        drawn: deque[Chunk] = deque()

        def while_small() -> Iterator[Chunk]:
            for chunk in chunks:
                if chunk.archive or self._found >= heavy:
                    drawn.append(chunk)
                    return
                yield chunk

        if not self._workers.isolate and self._workers.client is None:
            yield while_small(), False
        yield put_back(drawn, chunks), True

    def _split(self, chunk: Chunk) -> Iterable[Chunk] | None:
        """Smaller chunks that close in on the file at fault; None once it is found."""
        if chunk.archive is not None:
            return Dispatch(self._workers, self._rules)._cut(members_of(chunk.archive, self._rules))
        return [Chunk([entry]) for entry in chunk.entries] if len(chunk.entries) > 1 else None

    def _goes_whole(self, archive: Entry, archives: int, total_bytes: int) -> bool:
        """Whether one worker had better take all of it than share its members with the others."""
        many = archives >= 2 * self._workers.count
        if self._workers.client is not None:
            return many or is_sequential(archive)
        if is_parquet(archive.key) and archive.origin == FILE and not self._workers.isolate:
            many = many and total_bytes >= _HEAVY_TABLE_BYTES
        return many and is_sequential(archive) and archive.size <= _MAX_WHOLE_BYTES

    def _cut(self, entries: Iterable[Entry]) -> Iterator[Chunk]:
        """Full chunks while enough entries wait behind them, then ever smaller ones."""
        count = self._workers.count
        full, least = _LOCAL_COSTS if self._workers.client is None else _CLUSTER_COSTS
        waiting: deque[Entry] = deque()
        costs: deque[int] = deque()
        left_behind: dict[str, Entry] = {}  # too large to carry, and reached only by decompressing up to them
        total = ahead = carrying = 0
        since = time.monotonic()

        def cut(target: int) -> Chunk:
            nonlocal total, carrying, since
            taken, stop = [], total - target
            while waiting and total > stop:
                taken.append(waiting.popleft())
                total -= costs.popleft()
            carried = sum(entry.size for entry in taken if entry.content is not None) if carrying else 0
            carrying, since = carrying - carried, time.monotonic()
            return Chunk(taken, carried=carried)

        for entry in entries:
            self._found += 1
            _, _, size, _, _, place, content, _ = entry
            cost = _FILE_COST + size // _BYTES_PER_COST
            if content is not None:
                cost, ahead, carrying = max(cost, size * full // _CARRIED_BYTES), 0, carrying + size
                left_behind.pop(entry.key, None)  # of two members with one name, the later counts
            elif place < 0:
                left_behind[entry.key] = entry
                continue
            waiting.append(entry)
            costs.append(cost)
            total += cost
            ahead -= 1
            if ahead > 0 and len(waiting) < _MAX_WAITING:
                continue
            while total >= 2 * count * full:
                yield cut(full)
                if content is None and len(waiting) < _MAX_WAITING:
                    ahead = full // count // _LISTING_COST
                    break
            if time.monotonic() - since > _PATIENCE_SECONDS:
                yield cut(full)
        self._total = self._found
        while waiting:
            yield cut(max(least, min(full, total // (2 * count))))
        # Each chunk of these costs a pass over their archive, so there is one chunk for each worker at most.
        for _, group in itertools.groupby(left_behind.values(), lambda entry: archive_of(entry.key)):
            large = sorted(group, key=lambda entry: -entry.place)
            step = -(-len(large) // count)
            yield from (Chunk(large[start : start + step]) for start in range(0, len(large), step))


def _counted(function: Callable[[Chunk], Result], chunk: Chunk) -> tuple[int, Result]:
    """The result, after the items of progress that it stands for. A whole archive is one."""
    return len(chunk.entries) or 1, function(chunk)

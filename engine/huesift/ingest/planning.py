"""Plan: tell the entries that need reading from those that the index has as they are."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from huesift.decode import HEAD_BYTES, is_image
from huesift.ingest.cache import Facts, Standard
from huesift.lazy import lazy
from huesift.meta import Changes
from huesift.sources.entries import ARCHIVE, CALLER, FILE, Entry, Skipped, reason_for
from huesift.sources.fetching import read_file
from huesift.store import Snapshot
from huesift.workers.pool import Failed

Slots = NDArray[np.int64]

#: Keys looked up together: enough to hide the cost of a call, and few enough that reading starts at once.
_PAGE = 2048
#: A page is also full once its entries carry this much content.
_PAGE_BYTES = 4 << 20


class MemberRows:
    """The rows of each archive, found by the stamp that they share."""

    def __init__(self, snapshot: Snapshot) -> None:
        slots = np.concatenate([snapshot.slots(), snapshot.slots(broken=True)])
        slots = slots[snapshot.take("origin", slots) == ARCHIVE]
        stamps = snapshot.take("stamp", slots)
        order = np.argsort(stamps, kind="stable")
        self._stamps = stamps[order]
        self._slots: Slots = slots[order]

    def slots(self, archive: Entry) -> Slots:
        stamp = np.uint64(archive.stamp)
        return self._slots[self._stamps.searchsorted(stamp) : self._stamps.searchsorted(stamp, "right")]


class Plan:
    """`archives` and `entries` pass on only what must be read. The attributes record what they left out."""

    def __init__(self, snapshot: Snapshot, facts: Facts, standard: Standard) -> None:
        self._snapshot, self._facts, self._standard = snapshot, facts, standard
        self._has_work = False
        self.unchanged: list[Slots] = [np.empty(0, np.int64)]
        self.meta: dict[str, Changes] = {}  #: what the sources say of unchanged rows, by key
        self.counts: Counter[str] = Counter()  #: by the names of `Summary`'s fields
        self.skipped: list[Skipped] = []
        self.opened: list[Entry] = []  #: the archives that were let through

    def archives(self, archives: Iterable[Entry]) -> list[Entry]:
        for archive in archives:
            slots = self._member_rows.slots(archive)
            done = self._facts.hold([self._facts.archive(archive, len(slots))])[0]
            readable = slots[self._snapshot.has_unbroken_row(slots)]
            if done and not self._standard.outdated(self._snapshot, readable).any():
                self.unchanged.append(slots)
            else:
                self.opened.append(archive)
        return self.opened

    def entries(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        page: list[Entry] = []
        carried, rest = 0, iter(entries)
        for entry in rest:
            if entry.origin == CALLER:
                yield entry
                continue
            page.append(entry)
            if entry.content is not None:
                carried += entry.size
            if len(page) >= _PAGE or carried >= _PAGE_BYTES:
                yield from self._to_read(page)
                page, carried = [], 0
                if self._has_work and not self._snapshot.segments and not len(self._facts):
                    yield from rest  # a new index holds nothing back
        if page:
            yield from self._to_read(page)

    @lazy
    def _member_rows(self) -> MemberRows:
        return MemberRows(self._snapshot)

    def _to_read(self, page: list[Entry]) -> list[Entry]:
        known = np.zeros(len(page), bool)  # its key has a row
        if self._snapshot.segments:
            slots = self._snapshot.find_keys([entry.key for entry in page])
            known = slots >= 0
            current = self._is_current(list(itertools.compress(page, known)), slots[known])
            self.unchanged.append(slots[known][current])
            changed = ~known
            changed[known] = ~current
            self.meta.update(
                (entry.key, entry.meta) for entry in itertools.compress(page, ~changed) if entry.meta
            )
            page, known = list(itertools.compress(page, changed)), known[changed]
        for name, fact in (("other_files", self._facts.other), ("too_small", self._facts.small)):
            if page and len(self._facts):
                left_out = self._facts.hold(list(map(fact, page))) & ~known
                self.counts[name] += int(left_out.sum())
                page, known = list(itertools.compress(page, ~left_out)), known[~left_out]
        return page if self._has_work else self._from_first_picture(page, known)

    def _is_current(self, entries: list[Entry], slots: Slots) -> NDArray[np.bool_]:
        """Which rows are what reading their entries again would give."""
        snapshot = self._snapshot
        stamps = np.array([entry.stamp for entry in entries], np.uint64)
        places = np.array([entry.place for entry in entries], np.int64)
        # An archive may hold two members of one name. The later counts, so the earlier must not replace its row.
        later = np.abs(snapshot.take("place", slots)) >= np.abs(places)
        current: NDArray[np.bool_] = (snapshot.take("stamp", slots) == stamps) & later
        broken = snapshot.take("broken", slots) != 0
        current[~broken] &= ~self._standard.outdated(snapshot, slots[~broken])
        if broken.any():
            current[broken] &= self._facts.hold(
                list(map(self._facts.refused, itertools.compress(entries, broken)))
            )
        return current

    def _from_first_picture(self, page: list[Entry], known: NDArray[np.bool_]) -> list[Entry]:
        """The page from its first picture on, going by each file's first bytes.

        These are read in this process, so that a stray text file does not start the workers.
        """
        others: list[Entry] = []
        rest: list[Entry] = []
        for at, entry in enumerate(page):
            if isinstance(entry.content, Failed):
                self.skipped.append(Skipped(entry.key, entry.content.reason))
                continue
            try:
                head = read_file(entry.key, min(entry.size, HEAD_BYTES)) if entry.origin == FILE else None
            except OSError as error:
                self.skipped.append(Skipped(entry.key, reason_for(error)))
                continue
            if head is None or known[at] or is_image(entry.key, head):
                self._has_work, rest = True, page[at:]
                break
            others.append(entry)
        self.counts["other_files"] += len(others)
        self._facts.learn(list(map(self._facts.other, others)))
        return rest

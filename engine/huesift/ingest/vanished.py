"""Which rows a finished run may drop."""

import os
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from huesift.filesystem import file_identity
from huesift.sources.entries import ARCHIVE, CALLER, FILE, MEMBER, Coverage, Skipped, archive_of, is_url
from huesift.sources.rules import Rules
from huesift.store import Snapshot
from huesift.store.tables import distinct

Slots = NDArray[np.int64]

#: Starts the reason given for a folder whose rows stay.
EMPTY_FOLDER = "it is empty, perhaps because a disk is unmounted"
#: Each prefix costs a pass over the keys, so beyond this many their common start is used.
_MAX_PREFIXES = 16
#: Beyond this many digests, one pass over the column beats looking each up.
_MAX_LOOKUPS = 64


def _lineage(key: str, origin: int) -> Iterator[str]:
    """The key, then its archive, then each folder above."""
    if origin == ARCHIVE:
        yield key
        key = archive_of(key)
    separator = "/" if is_url(key) else os.sep
    while key:
        yield key
        key = key.rpartition(separator)[0]
    yield separator


def unseen(
    snapshot: Snapshot, seen: Slots, coverage: Coverage, rules: Rules
) -> tuple[Slots, dict[str, Slots]]:
    """Rows that a listing should have met and did not; and, apart, such rows under each empty folder."""
    roots = sorted(coverage.roots)
    if not roots:
        return seen[:0], {}
    prefixes = roots if len(roots) <= _MAX_PREFIXES else [os.path.commonprefix(roots)]  # noqa: RUF071
    slots = distinct(np.concatenate([snapshot.under(prefix) for prefix in prefixes]))
    slots = slots[~np.isin(slots, seen, kind="table")]
    slots = slots[snapshot.take("origin", slots) != CALLER]
    held = coverage.passed_over.union(one.key for one in coverage.skipped)
    gone: list[int] = []
    doubtful: dict[str, list[int]] = {}
    origins = snapshot.take("origin", slots).tolist()
    for slot, key, origin in zip(slots.tolist(), snapshot.keys(slots), origins, strict=True):
        for place in _lineage(key, origin):
            if place in held:
                break
            if place in coverage.empty:
                doubtful.setdefault(place, []).append(slot)
                break
            if place in coverage.roots:
                start = len(place) + len(MEMBER) * key.startswith(place + MEMBER)
                if not rules.passes_over(key, start):
                    gone.append(slot)
                break
    return np.array(gone, np.int64), {folder: np.array(found) for folder, found in doubtful.items()}


def _with_digests(snapshot: Snapshot, slots: Slots, digests: Sequence[bytes]) -> Slots:
    """The local files among `slots` whose digest starts like one of these."""
    starts = np.frombuffer(b"".join(digests), "<u8")[::2]
    slots = slots[np.isin(snapshot.take("digest", slots)[:, 0], starts)]
    return slots.compress(snapshot.take("origin", slots) == FILE)


def _identity(path: str) -> Hashable:
    try:
        return file_identity(path)
    except OSError:
        return None


def second_names(snapshot: Snapshot, seen: Slots, reused: Sequence[bytes]) -> Slots:
    """Rows from earlier runs for the very files that this run met under other names."""
    if not reused:
        return seen[:0]
    if len(reused) <= _MAX_LOOKUPS:
        slots = distinct(np.concatenate([snapshot.with_digest(np.frombuffer(one, "<u8")) for one in reused]))
    else:
        slots = snapshot.slots()
    alike = _with_digests(snapshot, slots, reused)
    ours = np.isin(alike, seen)
    earlier = [_identity(key) for key in snapshot.keys(alike[~ours])]
    if not any(earlier):
        return seen[:0]
    met = set(map(_identity, snapshot.keys(alike[ours]))) - {None}
    return alike[~ours].compress([identity in met for identity in earlier])


def moved_out(snapshot: Snapshot, slots: Slots, seen: Slots, reused: Sequence[bytes]) -> Slots:
    """The rows among `slots` that this run found again elsewhere, with the same content and mtime."""

    def marks(rows: Slots) -> list[tuple[bytes, int]]:
        digests = [digest.tobytes() for digest in snapshot.take("digest", rows)]
        return list(zip(digests, snapshot.take("mtime", rows).tolist(), strict=True))

    if not reused or not len(slots):
        return slots[:0]
    found = set(marks(_with_digests(snapshot, seen, reused)))
    return slots.compress([mark in found for mark in marks(slots)])


def vanished(
    snapshot: Snapshot, seen: Slots, reused: Sequence[bytes], coverage: Coverage, rules: Rules
) -> tuple[Slots, list[Skipped]]:
    """The rows to drop; and the empty folders that have rows, which stay."""
    gone, doubtful = unseen(snapshot, seen, coverage, rules)
    moved = moved_out(snapshot, np.concatenate([gone[:0], *doubtful.values()]), seen, reused)
    empty = []
    for folder, slots in doubtful.items():
        if kept := np.count_nonzero(~np.isin(slots, moved)):
            reason = f"{EMPTY_FOLDER}, so its rows ({kept:,}) stay until `huesift remove`"
            empty.append(Skipped(folder, reason))
    return distinct(np.concatenate([gone, moved, second_names(snapshot, seen, reused)])), empty

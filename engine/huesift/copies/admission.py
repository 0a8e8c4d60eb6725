"""`add_if_new`: adding an image unless the index has a copy of it, as one atomic step.

Images are loaded and compared with no lock held. The writer's lock is taken only to see, from the index alone, that
no row added in the meantime matches. If one does, the lock is released, and only the new rows are checked.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from huesift.copies.lookup import Finding, Lookup, Slots
from huesift.copies.matches import in_same_frame
from huesift.copies.reading import Content, IndexView, Loader
from huesift.errors import UnverifiedError
from huesift.meta import Changes, Meta, changed
from huesift.results import LEVELS, Admission
from huesift.sources.entries import CALLER
from huesift.store import Batch, Conditions, Snapshot, Store
from huesift.workers.pool import Workers

#: Marks the rows that were added here, in the column `place`, which an image added by key has no other use for.
_ADMITTED = 1
#: `add` checks nothing, so it can store look-alikes faster than they can be compared. After this many rounds, its
#: rows count as coming after this image, which is a valid order for calls that overlap in time. Rows of `add_if_new`
#: are always checked: each cost its own caller a check of the same look-alikes, so they cannot outrun this one.
_FULL_ROUNDS = 4


def admit(
    store: Store,
    batch: Batch,
    content: Content | None,
    *,
    level: str,
    loader: Loader | None,
    workers: Workers,
    meta: Changes | None = None,
    where: Conditions | None = None,
    unless: Conditions | None = None,
) -> Admission:
    """Commit the batch's one row, unless there is a copy at `level`. Raises UnverifiedError if there may be one."""
    lookup, kinds = Lookup(batch.rows, content, workers), LEVELS[: LEVELS.index(level) + 1]
    rows = batch.rows.copy()
    rows["place"] = _ADMITTED
    snapshot, found = store.snapshot(), dict[str, Finding]()
    among = None if where is None and unless is None else snapshot.matching(where, unless, bringing=meta)
    for rounds in itertools.count(1):
        findings = lookup.find(IndexView(store, snapshot, loader), among)
        found |= {finding.copy.key: finding for finding in findings}
        if rejected := any(finding.copy.kind in kinds for finding in findings):
            break
        _require_verified(findings, level, batch.keys[0], content)
        with store.writing():
            checked, snapshot = snapshot, store.snapshot()
            new = _added_since(checked, snapshot, admitted_only=rounds >= _FULL_ROUNDS)
            among = snapshot.matching(where, unless, bringing=meta).only(new) if len(new) else None
            if among is None or not lookup.may_have_copies(snapshot, among):
                old = snapshot.find_keys(batch.keys)
                (had,) = snapshot.metadata(old[old >= 0]) or [Meta()]
                store.commit(Batch(rows, batch.keys, batch.notes, [changed(had, meta)]))
                break
    return Admission(
        not rejected, tuple(finding.copy for finding in sorted(found.values(), key=Finding.rank))
    )


def _added_since(before: Snapshot, now: Snapshot, *, admitted_only: bool) -> Slots:
    slots = now.find_ids(np.arange(before.next_id, now.next_id))
    slots = slots[now.has_unbroken_row(slots)]
    if admitted_only:
        slots = slots[(now.take("origin", slots) == CALLER) & (now.take("place", slots) == _ADMITTED)]
    return slots


def _require_verified(findings: Sequence[Finding], level: str, key: str, content: Content | None) -> None:
    """Raise if an image that could not be checked might be a copy at the level."""
    for copy, verdict, gone in findings:
        matters = level == "edited" or (level == "same" and in_same_frame(verdict.warp))
        if copy.kind == "unverified" and not gone and matters:
            if content is None:
                remedy = "Pass the image itself, as a descriptor has no pixels"
            elif copy.origin == "caller":
                remedy = (
                    "Give Index.open a loader that returns that image, or None if it is gone; or remove it"
                )
            else:
                remedy = "Try again when it can be read, or remove it from the index"
            raise UnverifiedError(
                f"{key!r} was not added: it may be a copy of {copy.key!r}, and {verdict.reason}. {remedy}",
                copy.key,
            )

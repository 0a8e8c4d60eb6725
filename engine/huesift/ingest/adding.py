"""Bringing an index up to date with some sources: plan what to read, read it, commit."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.describe.descriptor import Descriptor
from huesift.describe.rows import Describer
from huesift.errors import InputError
from huesift.images import descriptor_row, encoded, load_describer, read_one
from huesift.ingest.cache import Facts
from huesift.ingest.chunks import Dispatch
from huesift.ingest.editing import change_meta
from huesift.ingest.planning import MemberRows, Plan
from huesift.ingest.reading import Job, Outcome, Tally, read_chunk
from huesift.ingest.vanished import unseen, vanished
from huesift.ingest.writing import Writer
from huesift.meta import LABEL, Changes, checked_changes, checked_value
from huesift.opening import is_index
from huesift.results import Progress, silent
from huesift.sources.columns import CHECK_THE_NAME, NAME_THE_COLUMN, Columns
from huesift.sources.entries import Coverage, Entry, PathKeys, Skipped, archive_of, is_url
from huesift.sources.listing import Listing
from huesift.sources.rules import Rules
from huesift.store import Snapshot, Store
from huesift.store.batch import encode
from huesift.store.tables import distinct
from huesift.workers.pool import Workers

__all__ = ["Skipped", "Summary", "add"]

Slots = NDArray[np.int64]
Ids = NDArray[np.int64]


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    """What one call of `add` did."""

    added: int = 0  #: images that were new to the index
    unchanged: int = 0
    moved: int = 0  #: new paths whose content the index had: moves, renames and copies
    removed: int = 0  #: rows whose file has gone
    other_files: int = 0  #: not pictures
    too_small: int = 0  #: under `min_size`
    online_only: int = 0  #: files whose content is in the cloud, left unopened
    labelled: int = 0  #: images among the sources that `labels` named
    skipped: tuple[Skipped, ...] = ()
    #: The ids of all the sources' rows, new or not and unreadable files included, in rising order.
    ids: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64), repr=False, compare=False)


def add(
    store: Store,
    items: Any,
    *,
    workers: Workers,
    labels: Mapping[str, str] | None = None,
    meta: Changes | None = None,
    keypoints: bool = True,
    columns: Columns | None = None,
    exclude: str | Iterable[str] = (),
    min_size: int = 0,
    progress: Progress = silent,
) -> Summary:
    """Read what is new or changed among `items`, and drop what has gone from the folders among them."""
    if not isinstance(min_size, int | np.integer) or min_size < 0:
        raise InputError(f"min_size is {min_size!r}; give a whole number of pixels from 0")
    by_key, rules, min_size = _labels_by_key(labels or {}), Rules(exclude), int(min_size)
    before = store.snapshot()
    facts, meta = Facts(store.path, rules, min_size), checked_changes(meta)
    job = Job(
        store, rules, min_size=min_size, keypoints=keypoints, meta=meta, stage=workers.client is not None
    )

    # The three stages overlap: each draws on the one before as it needs to.
    capture = functools.partial(_capture, job.describer)
    listing = Listing(
        items, rules, capture, is_index, lambda keys: (before.find_keys(keys) >= 0).tolist(), columns=columns
    )
    plan, dispatch = Plan(before, facts, job.standard), Dispatch(workers, rules, progress)
    raised: list[Exception] = []
    chunks = dispatch.chunks(
        listing, plan.archives, lambda found: _labelled(plan.entries(_until_error(found, raised)), by_key)
    )
    outcomes = dispatch.run(
        functools.partial(read_chunk, job), chunks, functools.partial(load_describer, job.classes, keypoints)
    )
    with contextlib.closing(outcomes):
        tally, written, finished = _commit(store, outcomes, facts)
    if raised:
        raise raised[0]

    # Note the archives that were read without a fault, so that the next run does not open them.
    tally += Tally(plan.counts, plan.skipped)
    coverage = listing.coverage() | Coverage(skipped=tuple(tally.skipped))
    kept = np.concatenate(plan.unchanged)
    tally.counts["unchanged"] += int(np.count_nonzero(before.take("broken", kept) == 0))
    now = store.snapshot()
    faulty = {archive_of(one.key) for one in coverage.skipped} | dispatch.linking
    if done := [
        archive for archive in plan.opened if archive.key not in faulty and archive.key not in finished
    ]:
        rows = MemberRows(now)
        facts.learn([facts.archive(archive, len(rows.slots(archive))) for archive in done])

    # Remove the rows of files that have gone, and apply the labels and metadata to rows that were not read again.
    seen = _rows_seen(
        now, np.concatenate([before.take("id", kept), written]), before.next_id, coverage, rules
    )
    for one in () if len(seen) else coverage.skipped:
        if one.reason.endswith((NAME_THE_COLUMN, CHECK_THE_NAME)):
            raise InputError(f"cannot read {one.key}: {one.reason}")
    gone_slots, empty_folders = vanished(now, seen, tally.reused, coverage, rules)
    gone = now.take("id", gone_slots)
    gone = distinct(np.concatenate([gone[gone < before.next_id], np.array(tally.stale, np.int64)]))
    broken = now.take("broken", seen) != 0
    small = ~broken & (np.minimum(now.take("width", seen), now.take("height", seen)) < min_size)
    ids, labelled = now.take("id", seen[~small]), 0
    stated = plan.meta | listing.meta
    if by_key or meta or stated:
        keys, readable = now.keys(seen[~small]), ~broken[~small]
        labelled = sum(key in by_key for key in itertools.compress(keys, readable))
        unread = set(itertools.compress(keys, ids < before.next_id))
        ids = change_meta(
            store,
            keys,
            lambda key: {**(meta if key in unread else {}), **stated.get(key, {}), **by_key.get(key, {})},
        )
    if len(gone):
        store.commit(remove=gone)
    if len(gone) or store.snapshot().next_id > before.next_id:
        store.tidy()

    tally.counts["too_small"] += int(small.sum())
    tally.counts["unchanged"] = max(0, tally.counts["unchanged"] - int(small.sum()))
    skipped = {
        *coverage.skipped,
        *empty_folders,
        *map(Skipped, now.keys(seen[broken]), now.notes(seen[broken])),
    }
    return Summary(
        **tally.counts,
        removed=len(gone),
        online_only=len(coverage.online_only),
        labelled=labelled,
        skipped=tuple(sorted(skipped, key=lambda one: (one.key, one.reason))),
        ids=np.sort(ids[ids >= 0]),
    )


def _labels_by_key(labels: Mapping[str, str]) -> dict[str, Changes]:
    """Each label under the name given, and under the key that a file of that name gets. None is no label."""
    if not hasattr(labels, "items") or not all(isinstance(name, str | os.PathLike) for name in labels):
        raise InputError(f"labels is {labels!r:.80}; give a dict from each key or path to its label")
    given: dict[str, Changes] = {
        os.fspath(name): {LABEL: checked_value(LABEL, str(label), "labels") or None}
        for name, label in labels.items()
        if label is not None
    }
    key = PathKeys()
    paths = ((name, archive_of(name)) for name in given if not is_url(name) and "\0" not in name)
    return {key(file) + name[len(file) :]: given[name] for name, file in paths} | given


def _capture(describer: Describer, key: str, image: Any) -> Any:
    """What to send to a worker for an image given by key: its encoded bytes, or else its finished row."""
    encode([key])  # raises for a key that cannot be stored, which would later fail the commit of other rows
    if isinstance(image, Descriptor):
        return descriptor_row(image, describer)
    data = encoded(image)
    # Describing pixels costs little more than the copy that sending them to a worker would need.
    return read_one(image, describer)[0].rows if data is None else data


def _until_error(entries: Iterable[Entry], raised: list[Exception]) -> Iterator[Entry]:
    """If the caller's iterable raises, what it gave before is stored first: it may not come again."""
    try:
        yield from entries
    except Exception as error:
        raised.append(error)


def _labelled(entries: Iterable[Entry], labels: dict[str, Changes]) -> Iterable[Entry]:
    if not labels:
        return entries
    return (entry._replace(meta={**(entry.meta or {}), **labels.get(entry.key, {})}) for entry in entries)


def _commit(store: Store, outcomes: Iterable[Outcome | Skipped], facts: Facts) -> tuple[Tally, Ids, set[str]]:
    """Store rows as they come. Returns the sum of the tallies, the new ids, and the archives known to be done."""
    tally, finished = Tally(), set()
    with Writer(store) as writer:
        for outcome in outcomes:
            if isinstance(outcome, Skipped):
                tally.skipped.append(outcome)
                continue
            writer.put(outcome.batch, outcome.shards)
            tally += outcome.tally
            learned = [
                *map(facts.other, outcome.others),
                *map(facts.small, outcome.small),
                *map(facts.refused, outcome.refused),
            ]
            if outcome.finished is not None:  # noted at once, so that a killed run does not read it again
                learned.append(facts.archive(*outcome.finished))
                finished.add(outcome.finished[0].key)
            facts.learn(learned)
    return tally, np.concatenate([np.empty(0, np.int64), *writer.ids]), finished


def _rows_seen(now: Snapshot, ids: Ids, first_new: int, coverage: Coverage, rules: Rules) -> Slots:
    """The slots of `ids`. If a concurrent run replaced any, also those of its new rows among these sources."""
    slots = distinct(now.find_ids(ids))
    if len(slots) and slots[0] < 0:
        others = unseen(now, slots[1:], coverage, rules)[0]
        slots = np.concatenate([slots[1:], others[now.take("id", others) >= first_new]])
    return slots

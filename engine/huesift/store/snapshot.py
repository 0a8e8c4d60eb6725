"""One commit of an index, which stays readable whatever is written afterwards."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from huesift.meta import Changes, Meta
from huesift.store import tables
from huesift.store.batch import Array, Batch, Slots, decode, encode
from huesift.store.fields import FieldKinds, kinds_in
from huesift.store.filters import Allowed, Conditions, Filter, cached
from huesift.store.schema import Schema
from huesift.store.segment import Segment, join
from huesift.store.selection import Selection

_DIGEST = "S16"  # makes a digest one sortable value


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Rows are addressed by slot, `segment.start + row`, which holds for this snapshot only.

    A live row is one that has not been removed. A broken row records a file that could not be read.
    """

    segments: tuple[Segment, ...]
    schema: Schema
    version: str  # changes with each commit
    next_id: int
    visible: int
    fields: FieldKinds = frozenset()  # all that an image has ever had
    _filtered: dict[Any, Allowed] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        """How many rows are live and not broken."""
        return self.visible

    @property
    def dtype(self) -> np.dtype[Any]:
        """A row with every column, optional ones and those of other versions too."""
        return self.schema.dtype

    @property
    def end(self) -> int:
        """One past the last slot."""
        return sum(segment.count for segment in self.segments)

    def slots(self, *, broken: bool = False) -> Slots:
        """The live rows that are not broken, or else those that are."""
        found = []
        for segment in self.segments:
            if segment.part.broken:
                found.append(segment.live_slots(np.flatnonzero((segment.column("broken") != 0) == broken)))
            elif not broken:
                found.append(segment.live_slots())
        return join(found)

    def take(self, name: str, slots: ArrayLike) -> Array:
        """A C-contiguous copy of a column, or of "id", at `slots`. A row that lacks it gives its default."""
        return self._select(slots).take(name)

    def has(self, name: str, slots: ArrayLike) -> NDArray[np.bool_]:
        """Which rows were given a column, which shows in a value other than its default."""
        return self.schema.is_set(name, self.take(name, slots))

    def metadata(self, slots: ArrayLike) -> list[Meta]:
        return self._select(slots).metadata()

    def matching(
        self,
        where: Conditions | None = None,
        unless: Conditions | None = None,
        *,
        bringing: Changes | None = None,
        broken: bool = False,
    ) -> Allowed:
        """The live rows that meet all of `where` and not all of `unless`; with `broken`, unreadable ones too.

        Raises InputError for a field that no image has had, unless there are no images, or the field is in
        `bringing`, the metadata of an image that is about to be added.
        """
        rule = Filter.of(where, unless)
        if len(self):
            rule.require_known(self.fields | kinds_in([bringing]) if bringing else self.fields)
        return cached(
            self._filtered, (rule, broken), lambda: Allowed.passing(self.segments, rule, broken=broken)
        )

    def has_unbroken_row(self, slots: Slots) -> NDArray[np.bool_]:
        """Which of the slots that a lookup gave hold a row, and one that is not broken."""
        found = slots >= 0
        found[found] = self.take("broken", slots[found]) == 0
        return found

    def keys(self, slots: ArrayLike) -> list[str]:
        return decode(self._select(slots).texts("key"))

    def notes(self, slots: ArrayLike) -> list[str]:
        """Why each broken row's file could not be read."""
        return decode(self._select(slots).texts("note"))

    def batch(self, slots: ArrayLike) -> Batch:
        selection = self._select(slots)
        keys = decode(selection.texts("key"))
        rows = np.zeros(len(keys), self.dtype)
        for name in self.dtype.names or ():
            rows[name] = selection.take(name)
        return Batch(rows, keys, decode(selection.texts("note")), selection.metadata())

    def find_keys(self, keys: Iterable[str]) -> Slots:
        """The slot of each key's live row, broken or not, or -1."""
        return self.find_encoded_keys(encode(keys))

    def find_encoded_keys(self, keys: list[bytes]) -> Slots:
        slots = self._candidates("key_table", tables.hash_keys(keys))
        if not len(slots):
            return np.full(len(keys), -1, np.int64)
        known = dict(zip(self._select(slots).texts("key"), slots.tolist(), strict=True))
        return np.array([known.get(key, -1) for key in keys], np.int64)

    def find_ids(self, ids: ArrayLike) -> Slots:
        """The slot of each id's live row, or -1."""
        wanted = np.asarray(ids, np.int64).ravel()
        slots = self._candidates("id_table", wanted)
        return _pick(slots, self.take("id", slots), wanted)

    def find_digests(self, digests: ArrayLike) -> Slots:
        """For each digest, shaped (n, 2), the slot of some live row that has it, or -1."""
        wanted = np.ascontiguousarray(digests, np.uint64).reshape(-1, 2)
        slots = self._candidates("digest_table", wanted[:, 0])
        return _pick(slots, self.take("digest", slots).view(_DIGEST)[:, 0], wanted.view(_DIGEST)[:, 0])

    def with_digest(self, digest: ArrayLike) -> Slots:
        """The slots of all the live rows that have one digest."""
        wanted = np.asarray(digest, np.uint64).reshape(2)
        slots = self._candidates("digest_table", wanted[:1])
        found: Slots = slots[(self.take("digest", slots) == wanted).all(axis=1)] if len(slots) else slots
        return found

    def under(self, prefix: str) -> Slots:
        """The slots of the live rows whose keys start with `prefix`."""
        (encoded,) = encode([prefix])
        return join([segment.under(encoded) for segment in self.segments])

    def _select(self, slots: ArrayLike) -> Selection:
        return Selection(self.segments, np.asarray(slots, np.int64).ravel(), self.schema)

    def _candidates(self, table: str, hashes: Array) -> Slots:
        """The live slots with one of the hashes."""
        found = []
        wanted = tables.search_keys(hashes)
        for segment in self.segments if len(wanted) else ():
            # A part hashes its ids as it stores them, relative to its first.
            base = segment.part.first_id if table == "id_table" else 0
            search_keys = wanted - tables.shifted(np.array([base])) if base else wanted
            rows = tables.matches(segment.part.array(table), search_keys)
            if len(rows):
                found.append(segment.live_slots(rows))
        return join(found)


def _pick(slots: Slots, values: Array, wanted: Array) -> Slots:
    """For each wanted value, the first of the slots that has it, or -1."""
    if not len(slots):
        return np.full(len(wanted), -1, np.int64)
    order = values.argsort(kind="stable")
    places = order.take(values[order].searchsorted(wanted), mode="clip")
    return np.where(values[places] == wanted, slots[places], -1)

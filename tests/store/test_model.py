"""The store against a dictionary."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from huesift.errors import InputError
from huesift.ingest.editing import change_meta, remove
from huesift.meta import changed
from huesift.store import log, shard_writing, store, tables
from tests.store.rows import TEXTS, batch_of, content_of, files_of, meta_of, open_store, rows_of

KEYS = ["", "a", "a/", "a/b", "a/b\n", "a\0", "a\0\0", "é", "caf\udce9", "b/" + "x" * 300, *"cdefghij"]
keys = st.sampled_from(KEYS)
pairs = st.lists(st.tuples(keys, st.integers(0, 99)), max_size=3) | st.lists(
    st.tuples(keys, st.integers(0, 99)), min_size=4, max_size=12
)
handles = st.integers(0, 1)
conditions = st.fixed_dictionaries(
    {},
    optional={
        "owner": st.lists(st.integers(0, 12), max_size=12),
        "mixed": st.lists(st.sampled_from([*TEXTS, "absent", -(2**63), 7, 2**63 - 1]), max_size=4),
    },
)


def passes(value, where, unless):
    def meets(wanted):
        return all(meta_of(value).get(name) in values for name, values in wanted.items())

    return meets(where) and not (unless and meets(unless))


class StoreMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.mkdtemp()
        self.stores = [open_store(self.folder), open_store(self.folder)]
        self.model = {}  # key: (id, value)
        self.issued = []
        self.kinds = set()  # each field with each type that it has held
        self.stored = set()  # every value that a row has had
        self.held = self.stores[0].snapshot(), {}

    def teardown(self):
        assert self.stores[0].check() == []
        shutil.rmtree(self.folder)

    def record(self, added, ids):
        assert min(ids, default=np.inf) > max(self.issued, default=-1)
        self.issued += ids.tolist()
        for (key, value), id_ in zip(added, ids.tolist(), strict=True):
            self.model[key] = id_, value
            self.stored.add(value)
            self.kinds |= {(name, type(each)) for name, each in meta_of(value).items()}

    @rule(handle=handles, added=pairs, removed=st.lists(keys, max_size=3))
    def commit(self, handle, added, removed):
        gone = [self.model.pop(key, (10**12,))[0] for key in removed]
        self.record(added, self.stores[handle].commit(batch_of(added), remove=gone))

    @rule(handle=handles, staged=st.lists(pairs.filter(len), min_size=1, max_size=2), added=pairs)
    def adopt(self, handle, staged, added):
        names = [self.stores[1 - handle].stage(batch_of(each)) for each in staged]
        ids = self.stores[handle].commit(batch_of(added), shards=names)
        self.record([pair for each in [*staged, added] for pair in each], ids)

    @rule(handle=handles)
    def remove_everything(self, handle):
        self.stores[handle].commit(remove=self.issued)
        self.model = {}

    def is_misspelt(self, where, unless):
        known = [
            any((name, kind) in self.kinds for kind in map(type, values or [0, ""]))
            for name, values in [*where.items(), *unless.items()]
        ]
        return any(value % 11 != 10 for _, value in self.model.values()) and not all(known)

    @rule(handle=handles, where=conditions, unless=conditions)
    def filter(self, handle, where, unless):
        snapshot = self.stores[handle].snapshot()
        if self.is_misspelt(where, unless):
            with pytest.raises(InputError, match="field"):
                snapshot.matching(where, unless)
            return
        allowed = snapshot.matching(where, unless)
        assert sorted(snapshot.keys(allowed.slots)) == sorted(
            key for key, (_, value) in self.model.items() if passes(value, where, unless) and value % 11 != 10
        )
        shown = [1 - flag for segment in snapshot.segments for flag in allowed.hidden(segment).tolist()]
        assert shown == allowed.mask.tolist() and allowed.count == sum(shown)

    @rule(handle=handles, key=keys, owner=st.none() | st.integers(0, 3))
    def change_and_restore_metadata(self, handle, key, owner):
        own, (old, value) = self.stores[handle], self.model.get(key, (-1, 0))
        (new,) = change_meta(own, [key], lambda _: {"owner": owner})
        if old < 0:
            assert new < 0
            return
        snapshot, expected = self.stores[1 - handle].snapshot(), changed(meta_of(value), {"owner": owner})
        assert snapshot.metadata(snapshot.find_keys([key])) == [expected]
        if expected == meta_of(value):
            assert new == old
        else:
            self.issued.append(int(new))
            self.kinds.add(("owner", int))
            self.record(
                [(key, value)], change_meta(own, [key], lambda _: {"owner": meta_of(value).get("owner")})
            )

    @rule(handle=handles, where=conditions.filter(len), unless=conditions)
    def erase(self, handle, where, unless):
        if self.is_misspelt(where, unless):
            return
        kept = {key: row for key, row in self.model.items() if not passes(row[1], where, unless)}
        count, _ = remove(self.stores[handle], None, where=where, unless=unless, erase=True)
        assert count == len(self.model) - len(kept)
        self.model, folder = kept, Path(self.folder)
        data = b"".join((folder / name).read_bytes() for name in files_of(folder))
        for value in self.stored - {value for _, value in kept.values()}:
            assert rows_of([value])["wide"].tobytes() not in data
        assert (KEYS[9].encode() in data) == (KEYS[9] in kept)
        assert ("😀".encode() in data) == any(
            meta_of(value).get("mixed") == "😀" for _, value in kept.values()
        )

    @rule(handle=handles)
    def tidy(self, handle):
        self.stores[handle].tidy()

    @rule(handle=handles)
    def compact(self, handle):
        self.stores[handle].compact()
        sizes = [segment.count for segment in self.stores[handle].snapshot().segments]
        assert sizes == ([len(self.model)] if self.model else [])

    @rule(handle=handles)
    def reopen(self, handle):
        self.stores[handle].close()
        self.stores[handle] = open_store(self.folder, create=False)

    @rule()
    def hold_a_snapshot(self):
        self.held = self.stores[0].snapshot(), {key: value for key, (_, value) in self.model.items()}

    @invariant()
    def an_old_snapshot_never_changes(self):
        assert content_of(self.held[0]) == self.held[1]

    @invariant()
    def agrees(self):
        snapshot = self.stores[0].snapshot()  # the other handle catches up on several commits at once
        assert content_of(snapshot) == {key: value for key, (_, value) in self.model.items()}
        assert (snapshot.find_keys(KEYS) >= 0).tolist() == [key in self.model for key in KEYS]
        slots = snapshot.find_ids(self.issued)
        found = slots[slots >= 0]
        assert dict(zip(snapshot.keys(found), np.array(self.issued)[slots >= 0], strict=True)) == {
            key: id_ for key, (id_, _) in self.model.items()
        }
        assert (snapshot.find_ids(np.array(self.issued, np.int64) + 2**32) == -1).all()
        for prefix in ["", "a/", "a\0", "caf\udce9", "b/" + "x" * 299]:
            expected = sorted(key for key in self.model if key.startswith(prefix))
            assert sorted(snapshot.keys(snapshot.under(prefix))) == expected
        shown = [
            segment.start + row
            for segment in snapshot.segments
            for row in range(segment.count)
            if not (len(segment.hidden) and segment.hidden[row])
        ]
        assert shown == snapshot.slots().tolist()

    @invariant()
    def finds_digests(self):
        snapshot = self.stores[0].snapshot()
        digests = rows_of(range(35))["digest"]  # a digest follows from value % 35
        slots = snapshot.find_digests(digests)
        present = sorted({value % 35 for _, value in self.model.values()})
        assert np.flatnonzero(slots >= 0).tolist() == present
        assert (snapshot.take("value", slots[slots >= 0]) % 35).tolist() == present
        expected = sorted(key for key, (_, value) in self.model.items() if value % 35 == 0)
        assert sorted(snapshot.keys(snapshot.with_digest(digests[0]))) == expected


def test_store_behaves_as_a_dictionary(monkeypatch):
    # Tiny limits, so that short runs fold the log, arrange shards and write them in several chunks.
    monkeypatch.setattr(log, "LOG_ROWS", 5)
    monkeypatch.setattr(store, "LOG_ROWS", 5)
    monkeypatch.setattr(store, "SMALL_ROWS", 3)
    monkeypatch.setattr(shard_writing, "ARRANGED_ROWS", 6)
    monkeypatch.setattr(shard_writing, "CHUNK_ROWS", 4)
    hash_keys = tables.hash_keys
    monkeypatch.setattr(tables, "hash_keys", lambda keys: hash_keys(keys) % 8)  # collisions
    limits = settings(
        max_examples=25,
        stateful_step_count=25,
        deadline=None,
        database=None,
        derandomize=True,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(StoreMachine, settings=limits)

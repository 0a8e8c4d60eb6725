import numpy as np
import pytest

from huesift.copies import tables
from huesift.copies.candidates import code_radii, key_bits
from huesift.describe.keypoints import MIRROR_MASK
from huesift.search.cells import NO_FLAGS
from huesift.search.keypoint_index import MIRROR, _flips, index_arrays
from huesift_kernels import code_index
from huesift_kernels import votes as vote
from tests.twins import voting as twin


def related_codes(rng, images):
    """Noisy and mirrored versions of a few hundred codes, one of which every image has several times."""
    common = rng.integers(0, 2**64, 600, np.uint64)
    noise = np.bitwise_and.reduce(rng.integers(0, 2**64, (4, images, 128), np.uint64))
    codes = rng.choice(common, (images, 128)) ^ noise ^ MIRROR_MASK * (rng.random((images, 128)) < 0.3)
    codes[:, :3] = common[0]
    return codes, rng.choice(np.array([0, 1, 17, 64, 65, 128], np.uint8), images)


@pytest.mark.parametrize(
    ("queries", "targets"),
    [(range(90), range(90)), (range(20), range(20, 90)), ([4], range(90))],
    ids=["all", "against", "one"],
)
@pytest.mark.parametrize(("table", "part_bits"), [(0, 0), (3, 2)])
def test_the_join_casts_its_twins_votes(queries, targets, table, part_bits, monkeypatch):
    monkeypatch.setattr(tables, "_READ_AT_ONCE", 32)
    codes, counts = related_codes(np.random.default_rng(table), 90)
    counts[4] = 128
    roles, keypoints = tables.roles_of(counts, np.array(queries), np.array(targets)), int(counts.sum())
    parts = [tables.Part(keypoints, table, part_bits, number) for number in range(1 << part_bits)]
    votes = np.concatenate([part.votes(lambda _, nodes: codes[nodes], counts, roles) for part in parts])
    masks = tables._tables(key_bits(keypoints))[: table + 1]
    expected = twin.join(codes, counts, roles, MIRROR, masks, 13, code_radii(keypoints))
    assert sorted(map(twin.unpack, votes)) == expected
    assert len(expected) > 10


@pytest.mark.parametrize("bits", [8, 17, 24, 31])
def test_tables_differ_and_share_the_bits_evenly(bits):
    chosen = tables._tables(bits)[:, None] >> np.arange(64) & 1
    assert (chosen.sum(axis=1) == bits).all()
    assert np.ptp(chosen.sum(axis=0)) <= 2
    assert np.triu(chosen @ chosen.T, 1).max() <= bits * bits / 64 + 3
    assert (tables._tables(bits) & MIRROR).all()


def probe(queries, codes, counts, hidden, room):
    starts, entries = index_arrays(codes, counts, np.arange(len(codes))).values()
    lists, found = (
        np.empty((code_index.SIGNATURE_RADIUS + 1, room), np.int64),
        np.full((len(queries), room), -1),
    )
    index = _flips(len(starts).bit_length() - 1), starts, entries, codes.view(np.int64), counts
    code_index.probe_index(queries.view(np.int64), MIRROR, *index, hidden, lists, found)
    near = [row[(row >= 0) & (row >> 33 <= code_index.RADIUS)].tolist() for row in found]
    return [{each >> 1 & 2**32 - 1: (each >> 33, each & 1) for each in row} for row in near]


@pytest.mark.parametrize("rows", [1, 2, 64, 65])
def test_the_index_lists_its_twins_rows(rows):
    rng = np.random.default_rng(rows)
    codes, counts = related_codes(rng, rows + 1)
    counts[1], allowed = 128, np.r_[True, rng.random(rows - 1) < 0.7]
    queries, codes, counts = codes[0, :40], codes[1:], counts[1:]
    expected = [twin.probe(query, codes, counts, MIRROR, allowed) for query in queries.tolist()]
    assert probe(queries, codes, counts, (~allowed).view(np.uint8), 512) == expected
    assert any(expected)


def test_a_full_list_keeps_the_nearest():
    codes = np.zeros((300, 128), np.uint64)
    codes[:, 0] = 7 << code_index.SIGNATURE_AT
    codes[250, 0] = 0
    (found,) = probe(np.zeros(1, np.uint64), codes, np.ones(300, np.uint8), NO_FLAGS, 8)
    assert len(found) == 8
    assert found[250] == (0, 0)


def test_candidates_are_elected_once_each_in_their_twins_order():
    rng = np.random.default_rng(0)
    fields = rng.integers(0, [[3], [12], [2], [20], [4]], (5, 900))
    votes = np.sort((fields << np.array([[37], [10], [9], [2], [0]])).sum(axis=0)[fields[4] + fields[3] > 3])
    starts = votes.searchsorted(np.arange(4) << 37)
    shared, worth = np.zeros((3, 128), np.uint8), rng.integers(0, 8, (3, 128)).astype(np.float32)
    vote.count_sharers(votes, starts, shared)
    waves, taken = np.empty((6, 2, 5), np.int64), np.zeros(len(votes), np.uint8)
    for best in waves:
        vote.elect(votes, starts, np.array([0, 2]), worth, taken, best)
    for row, query in enumerate([0, 2]):
        own, elected = votes[starts[query] : starts[query + 1]], waves[:, row].ravel()
        assert (shared[query] == twin.sharers(own)).all()
        assert [twin.unpack(each)[1:3] for each in votes[elected[elected >= 0]]] == twin.ranking(
            own, worth[query]
        )

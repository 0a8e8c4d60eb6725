"""A sweep's votes: each keypoint's near codes among all the images, from a join on several tables of bits.

A task takes one part of one table. It reads every code, keeps those of its part, and compares those of each bucket.
The votes depend on neither the number of parts nor the order of the tasks.
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from huesift.copies.candidates import TABLES, code_radii, key_bits
from huesift.copies.geometry import Columns
from huesift.copies.keypoints import Votes
from huesift.copies.matches import Nodes
from huesift.describe.columns import KEYPOINTS
from huesift.errors import InputError
from huesift.search.cells import NO_FLAGS
from huesift.search.keypoint_index import MIRROR
from huesift.workers.threads import spans
from huesift_kernels.code_join import NEIGHBOURS, QUERY, RUNS, TARGET, hash_bits, join_run, pick_entries
from huesift_kernels.votes import NODE_BITS, QUERY_AT

#: The keypoints that all of a machine's tasks hold together, at 16 bytes each, unless that takes too many parts.
_HELD = 64 << 20
#: Each part reads every code again, so there are at most 2 to this power.
_PART_BITS_MAX = 5
#: Images whose codes are read at a time. They stay in cache until they are picked from.
_READ_AT_ONCE = 512
#: About how many keypoints share a bucket with a typical one. When queries are fewer than that, only those are picked.
_BUCKET = 64


@dataclass(frozen=True)
class Part:
    """One task of the join."""

    keypoints: int  #: of all the targets, which sets the tables and radii
    table: int
    part_bits: int
    number: int

    @staticmethod
    def all(counts: NDArray[np.uint8], roles: NDArray[np.uint8], workers: int) -> list["Part"]:
        """The tasks of a join of nodes that have that many keypoints."""
        keypoints, asking = (int(counts[roles & role > 0].sum()) for role in (TARGET, QUERY))
        held = min(int(counts[roles > 0].sum()), asking * _BUCKET)
        part_bits = min(max((held * workers - 1) // _HELD, 0).bit_length(), _PART_BITS_MAX)
        return [
            Part(keypoints, table, part_bits, part)
            for table in range(TABLES)
            for part in range(1 << part_bits)
        ]

    def votes(self, columns: Columns, counts: NDArray[np.uint8], roles: NDArray[np.uint8]) -> Votes:
        """The votes of the nodes whose role is QUERY, for those whose role is TARGET. A node may have both."""
        bits = key_bits(self.keypoints)
        tables = _tables(bits)[: self.table + 1]
        keys = np.array([MIRROR, tables[-1], self.part_bits, self.number], np.int64)
        bucket_bits = max(bits, _PART_BITS_MAX + 8) - self.part_bits
        nodes, wanted = np.flatnonzero(roles), NO_FLAGS
        expected = int(counts[nodes].sum()) * 9 // 8 >> self.part_bits
        if len(queries := np.flatnonzero(roles & QUERY)) * _BUCKET < len(nodes):
            own = self._pick(columns, counts, roles, queries, keys, wanted, 0)[0]
            expected = min(expected, _BUCKET * len(own))
            wanted_bits = min((_BUCKET * len(own) + 1).bit_length(), bucket_bits)
            wanted = np.zeros(1 << wanted_bits, np.uint8)
            wanted[hash_bits(own[:, 0], tables[-1], self.part_bits, wanted_bits)] = 1
        entries, bounds = self._pick(columns, counts, roles, nodes, keys, wanted, expected)
        longest, radii = int(np.diff(bounds).sum(axis=0).max()), code_radii(self.keypoints)
        ends, scratch = np.empty(2 << bucket_bits - 8, np.int32), np.empty((2, longest + 16), np.int64)
        cast, found = np.empty(NEIGHBOURS * longest, np.int64), []
        for run in range(RUNS):
            where = np.ascontiguousarray(bounds[:, run : run + 2])
            found.append(
                cast[: join_run(entries, where, keys, radii, tables[:-1], ends, scratch, cast)].copy()
            )
        del entries
        votes = np.concatenate(found).view(np.uint64)
        votes.sort()
        return votes

    def _pick(
        self,
        columns: Columns,
        counts: NDArray[np.uint8],
        roles: NDArray[np.uint8],
        nodes: Nodes,
        keys: NDArray[np.int64],
        wanted: NDArray[np.uint8],
        expected: int,
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The entries of this part, and where each run starts and ends for each batch of nodes."""
        batches, filled = spans(len(nodes), _READ_AT_ONCE), 0
        scratch = np.empty((min(len(nodes), _READ_AT_ONCE) * KEYPOINTS, 2), np.int64)
        entries = np.empty((expected + len(scratch), 2), np.int64)
        bounds = np.empty((len(batches), RUNS + 1), np.int64)
        for batch, its in zip(batches, bounds, strict=True):
            if filled + len(scratch) > len(entries):
                entries, old = np.empty((2 * filled + len(scratch), 2), np.int64), entries
                entries[:filled] = old[:filled]
                del old
            some, its[0] = nodes[batch], filled
            codes, labels = columns("keypoint_codes", some).view(np.int64), some << QUERY_AT | roles[some]
            pick_entries(codes, counts[some], labels, keys, wanted, scratch, entries, its)
            filled = int(its[-1])
        return entries[:filled], bounds


def roles_of(counts: NDArray[np.uint8], queries: Nodes, targets: Nodes) -> NDArray[np.uint8]:
    """Each node's part in a join. Those without keypoints have none."""
    if len(counts) > 1 << NODE_BITS:
        raise InputError(
            f"a sweep with keypoints takes up to {1 << NODE_BITS:,} distinct images; sweep them in parts"
        )
    roles = np.zeros(len(counts), np.uint8)
    roles[targets] = TARGET
    roles[queries] |= QUERY
    return roles * (counts > 0)


@functools.cache
def _tables(bits: int) -> NDArray[np.int64]:
    """Masks of that many bits. Each takes the bits that share the fewest earlier tables with those it has."""
    together, masks = np.zeros((64, 64)), np.zeros(TABLES, np.int64)
    flips = MIRROR >> np.arange(64) & 1
    for table in range(len(masks)):
        chosen = np.zeros(64, bool)
        for count in range(bits):
            cost = together[chosen].sum(axis=0) + together.diagonal() * bits
            cost += (np.arange(64) * (2 * table + 27) + table) % 64 / 64  # breaks ties differently each time
            # The first bit is one that a mirror flips, so that every table can tell a code from its mirror image.
            chosen[np.where(chosen | (flips < (not count)), np.inf, cost).argmin()] = True
        together += np.outer(chosen, chosen)
        masks[table] = np.packbits(chosen, bitorder="little").view("<i8")[0]
    return masks

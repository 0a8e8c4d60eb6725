"""Sorted hash tables. An entry is one uint64: a 32-bit hash above the number of its row."""

import numpy as np
import xxhash
from numpy.typing import NDArray

from huesift.store.batch import Array, Slots, offsets

Table = NDArray[np.uint64]

_ROW_BITS = np.uint64(32)
_ROW_MASK = np.uint64(0xFFFF_FFFF)


def hash_keys(keys: list[bytes]) -> NDArray[np.uint32]:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, keys), np.uint64, len(keys)).astype(np.uint32)


def shifted(hashes: Array) -> Table:
    """The low 32 bits of each hash, where an entry holds them."""
    return hashes.astype(np.uint64) << _ROW_BITS


def build(hashes: Array) -> Table:
    table = shifted(hashes) | np.arange(len(hashes), dtype=np.uint64)
    table.sort()
    return table


def hashes_by_row(table: Table) -> NDArray[np.uint32]:
    hashes = np.empty(len(table), np.uint32)
    hashes[table & _ROW_MASK] = table >> _ROW_BITS
    return hashes


def search_keys(hashes: Array) -> Table:
    """Hashes ready for `matches`: without repeats, and sorted so that the search stays in cache."""
    return distinct(shifted(hashes))


def distinct(values: Array) -> Array:
    """`np.unique` by sorting, which is many times faster on integers than its hashing."""
    if len(values) < 2:
        return values
    values = np.sort(values)
    return values[np.concatenate(([True], values[1:] != values[:-1]))]


def matches(table: Table, wanted: Table) -> Slots:
    """Every row with one of the hashes. The caller compares the full values."""
    first = table.searchsorted(wanted)
    (present,) = (table.take(first, mode="clip") ^ wanted <= _ROW_MASK).nonzero()
    if not len(present):
        return np.empty(0, np.int64)
    first = first[present]
    counts = table.searchsorted(wanted[present] | _ROW_MASK, "right") - first
    starts = offsets(counts)
    places = np.arange(starts[-1]) + np.repeat(first - starts[:-1], counts)
    rows: Slots = (table[places] & _ROW_MASK).view(np.int64)
    return rows

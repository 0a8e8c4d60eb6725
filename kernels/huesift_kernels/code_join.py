"""Near keypoint codes among many images, by a join on some of their bits.

A *table* is a mask of bits. Codes that agree on those bits have one hash, so they fall in one bucket, where all are
compared. From the top, a hash's bits choose a part (one task), one of 256 runs (which fits in cache) and the bucket.

An entry is two int64: a code, mirrored if need be so that a keypoint and its mirror image are equal, and a label.
The label is laid out as a vote is (see `votes.py`), with no target, and with the image's roles in place of the grade.
"""

from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, kernel
from huesift_kernels.simd import bits, first_lanes, load, lowest_bit, popcount, prefetch, where
from huesift_kernels.stack import local
from huesift_kernels.votes import (
    CROWDED,
    GRADE_BITS,
    KEYPOINT_AT,
    KEYPOINTS,
    MIRROR_AT,
    NODE_BITS,
    QUERY_AT,
    TARGET_AT,
    unmirrored,
    within,
)

#: An image's roles: it can be found, and it is looked up.
TARGET, QUERY = 1, 2
RUNS = 256
#: A keypoint is compared with at most this many of its bucket, so that templates cost no more than photos.
WINDOW = 128
#: A keypoint votes for this many neighbours in a table. With more than `CROWD` it has one vote, of the lowest grade.
NEIGHBOURS, CROWD = 3, 5
#: 2**64 over the golden ratio, as an int64.
MULTIPLIER = -0x61C8864680B583EB


@inline
def hash_bits(code: Any, table: int, skipped: int, count: int) -> Any:
    """`count` bits of a code's hash, after the first `skipped`. It takes NumPy's arrays too."""
    return ((code & table) * MULTIPLIER >> 63 - skipped - count) & (1 << count) - 1


@kernel("scratch", "entries", "bounds")
def pick_entries(
    codes: Array,
    counts: Array,
    labels: Array,
    keys: Array,
    wanted: Array,
    scratch: Array,
    entries: Array,
    bounds: Array,
) -> None:
    """Append the keypoints of some images that fall in one part to `entries`, ordered by run.

    `keys` holds the mirror's mask, the table, the number of bits that choose a part, and the part. `wanted` is
    empty, or a flag for each value of a hash's leading bits after those. `bounds[0]` is where to append, and
    the rest receives the end of each run. `scratch` holds an entry for each keypoint.
    """
    mirror, table, part_bits, part = keys[0], keys[1], keys[2], keys[3]
    pivot, wanted_bits = table & mirror & -(table & mirror), popcount(len(wanted) - 1)
    places, picked = local(np.int64, RUNS), 0
    for run in range(RUNS):
        places[run] = 0
    for image in range(len(counts)):
        for first in range(0, counts[image], 64):
            chosen = 0
            for lane in range(0, 64, 16):
                some = load(codes, image * KEYPOINTS + first + lane, 16)
                some = where((some & pivot) == 0, some, some ^ mirror)
                chosen |= bits(hash_bits(some, table, 0, part_bits) == part) << lane
            chosen &= first_lanes(counts[image] - first)
            while chosen:
                keypoint = first + lowest_bit(chosen)
                chosen &= chosen - 1
                stored = codes[image, keypoint]
                code = unmirrored(stored, mirror, pivot)
                scratch[picked, 0] = code
                scratch[picked, 1] = labels[image] | (code != stored) << MIRROR_AT | keypoint << KEYPOINT_AT
                picked += 1
    if len(wanted):  # a loop of its own, with no branch, so that many reads of `wanted` are under way at once
        kept = 0
        for entry in range(picked):
            prefetch(
                wanted, hash_bits(scratch[min(entry + 32, picked - 1), 0], table, part_bits, wanted_bits)
            )
            code, label = scratch[entry, 0], scratch[entry, 1]
            scratch[kept, 0], scratch[kept, 1] = code, label
            kept += wanted[hash_bits(code, table, part_bits, wanted_bits)]
        picked = kept
    for entry in range(picked):
        places[hash_bits(scratch[entry, 0], table, part_bits, 8)] += 1
    for run in range(RUNS):
        bounds[run + 1] = bounds[run] + places[run]
        places[run] = bounds[run]
    for entry in range(picked):
        run = hash_bits(scratch[entry, 0], table, part_bits, 8)
        entries[places[run], 0], entries[places[run], 1] = scratch[entry, 0], scratch[entry, 1]
        places[run] += 1


@inline
def _near(codes: Array, entry: int, at: int, end: int, radius: int) -> int:
    """A bit for each of up to 64 entries from `at` that is within `radius` of `entry`, and is not that one."""
    near = 0
    for lane in range(0, min(end - at, 64), 16):
        near |= within(codes, at + lane, 16, codes[entry], radius) << lane
    return near & first_lanes(end - at) & ~((0 <= entry - at < 64) << (entry - at & 63))


@inline
def _rank(codes: Array, labels: Array, entry: int, other: int, nearest: Array, found: int) -> int:
    """Put a neighbour in its place among the `nearest`, of which `found` have been seen. Returns the new count."""
    if labels[other] >> QUERY_AT == labels[entry] >> QUERY_AT:
        return found
    rank = popcount(codes[other] ^ codes[entry]) << 32 | other
    for place in range(NEIGHBOURS):
        held = nearest[place] if place < found else 1 << 62
        nearest[place], rank = min(held, rank), max(held, rank)
    return found + 1


@inline
def _vote(
    code: int, label: int, other: int, its_label: int, radius: int, crowded: bool, earlier: Array
) -> int:
    """One entry's vote for another, or 0 if it was cast in an earlier table."""
    closeness = (radius - popcount(code ^ other)) // GRADE_BITS
    if closeness:  # or else the earlier table's radius may have been too small for the pair
        for table in earlier:
            if not (code ^ other) & table:
                return 0
    target = (its_label >> QUERY_AT & (1 << NODE_BITS) - 1) << TARGET_AT
    return (
        (label & ~3 ^ its_label & 1 << MIRROR_AT) | target | (CROWDED if crowded else min(1 + closeness, 3))
    )


@kernel("ends", "scratch", "votes")
def join_run(
    entries: Array,
    spans: Array,
    keys: Array,
    radii: Array,
    earlier: Array,
    ends: Array,
    scratch: Array,
    votes: Array,
) -> int:
    """Write the votes within one run, which lies in the (start, end) `spans` of `entries`, and return how many.

    `radii[k]` is the greatest distance of a vote in a bucket with about 2**k targets. Pairs that agree on one of the
    `earlier` tables are left to it. `ends` has two int32 for each of the run's buckets, and `scratch` two rows that
    are 16 longer than the run.
    """
    table, skipped, bucket_bits = keys[1], keys[2] + 8, popcount(len(ends) - 1) - 1
    codes, labels = scratch[0], scratch[1]
    for place in range(len(ends)):
        ends[place] = 0
    for placing in range(2):  # a counting sort, with each bucket's targets before its other entries
        for span in range(len(spans)):
            for entry in range(np.uint64(spans[span, 0]), np.uint64(spans[span, 1])):
                code, label = entries[entry, 0], entries[entry, 1]
                bucket_at = np.uint64(2 * hash_bits(code, table, skipped, bucket_bits) + (~label & TARGET))
                if placing:
                    codes[ends[bucket_at]], labels[ends[bucket_at]] = code, label
                ends[bucket_at] += 1
        total = 0
        for place in range(0 if placing else len(ends)):
            ends[place], total = total, total + ends[place]
    cast, nearest = 0, local(np.int64, NEIGHBOURS)
    for bucket in range(0, len(ends), 2):
        start = ends[bucket - 1] if bucket else 0
        targets, size = ends[bucket] - start, ends[bucket + 1] - start
        if not targets or size < 2:
            continue
        magnitude = 0
        while targets >> magnitude + 1 and magnitude + 1 < len(radii):
            magnitude += 1
        radius = radii[magnitude]
        for entry in range(start, start + size):
            if not labels[entry] & QUERY:
                continue
            low, high, found = start, start + targets, 0
            if targets > WINDOW:
                low += min(max((entry - start) % targets - WINDOW // 2, 0), targets - WINDOW)
                high = low + WINDOW
            for at in range(low, high, 64):
                near = _near(codes, entry, at, high, radius)
                while near:
                    found = _rank(codes, labels, entry, at + lowest_bit(near), nearest, found)
                    near &= near - 1
            for place in range(1 if found > CROWD else min(found, NEIGHBOURS)):
                other = nearest[place] & 0xFFFFFFFF
                votes[cast] = _vote(
                    codes[entry], labels[entry], codes[other], labels[other], radius, found > CROWD, earlier
                )
                cast += votes[cast] != 0
    return cast

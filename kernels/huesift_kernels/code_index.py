"""An index of a shard's keypoint codes, for looking up one image.

It holds 35 bits of each code, the *signature*, in four bytes. A signature's leading bits choose a bucket, whose
entries are `entries[starts[bucket]:starts[bucket + 1]]`. An entry has the remaining bits above the number of the row.
With 2**b rows there are 2**(b + 3) buckets, so a full one has 16 entries, and the row takes b bits.
"""

import numpy as np

from huesift_kernels.jit import Array, inline, kernel, routine
from huesift_kernels.simd import bits, first_lanes, load, lowest_bit, popcount, prefetch
from huesift_kernels.stack import local
from huesift_kernels.votes import KEYPOINTS, unmirrored, within

SIGNATURE_BITS, SIGNATURE_AT = 35, 14
#: Rows are listed if a signature of theirs is this close to the query's.
SIGNATURE_RADIUS = 6
#: Rows are compared in full with each keypoint's code, and are neighbours up to this distance.
RADIUS = 16
#: Buckets, and then their entries, are requested this many probes before they are needed.
_AHEAD = 16


@inline
def _signature(code: int, mirror: int) -> int:
    return unmirrored(code, mirror, mirror & -mirror) >> SIGNATURE_AT & (1 << SIGNATURE_BITS) - 1


@inline
def _row_bits(starts: Array) -> int:
    return popcount(len(starts) - 2) - 3  # type: ignore[no-any-return]


@kernel("starts", "entries")
def fill_index(codes: Array, counts: Array, order: Array, mirror: int, starts: Array, entries: Array) -> None:
    """Index the first `counts[r]` of `codes[r]` for each `r` in `order`, as consecutive rows. `starts` is zeros."""
    row_bits = _row_bits(starts)
    spare, signatures = 32 - row_bits, local(np.int64, KEYPOINTS)
    for placing in range(2):  # a counting sort, which fills each bucket from its end
        for row in range(len(order) - 1, -1, -1):
            count = counts[order[row]]
            for keypoint in range(count):
                signatures[keypoint] = _signature(codes[order[row], keypoint], mirror)
                prefetch(starts, signatures[keypoint] >> spare)
            for keypoint in range(count if placing else 0):
                prefetch(entries, starts[signatures[keypoint] >> spare] - 1)
            for keypoint in range(count):
                bucket = signatures[keypoint] >> spare
                starts[bucket] += 1 - 2 * placing
                if placing:
                    entries[starts[bucket]] = signatures[keypoint] << row_bits | row
        for bucket in range(1, 0 if placing else len(starts)):
            starts[bucket] += starts[bucket - 1]


@routine
def _list_rows(
    signature: int, flips: Array, starts: Array, entries: Array, hidden: Array, lists: Array, sizes: Array
) -> None:
    """Put rows in `lists[d]` whose signatures are at distance `d`, until the nearest would fill one list."""
    row_bits, room, radius = _row_bits(starts), lists.shape[1], SIGNATURE_RADIUS
    home, rest = signature >> 32 - row_bits, np.uint32(signature << row_bits)
    listed, final = 0, len(flips) - 1
    for probe in range(-2 * _AHEAD, len(flips)):
        prefetch(starts, home ^ flips[min(probe + 2 * _AHEAD, final)])
        prefetch(entries, starts[home ^ flips[min(max(probe + _AHEAD, 0), final)]])
        if probe < 0:
            continue
        bucket, flipped = home ^ flips[probe], popcount(flips[probe])
        for at in range(starts[bucket], starts[bucket + 1], 16):
            if flipped > radius:
                return
            distances = popcount((load(entries, at, 16) ^ rest) >> row_bits)
            near = bits(distances <= radius - flipped) & first_lanes(starts[bucket + 1] - at)
            while near:
                entry = np.int64(entries[at + lowest_bit(near)])
                near &= near - 1
                row, distance = entry & (1 << row_bits) - 1, flipped + popcount((entry ^ rest) >> row_bits)
                if distance <= radius and not (len(hidden) and hidden[row]):
                    lists[distance, sizes[distance]] = row
                    sizes[distance] += 1
                    listed += 1
                    while listed >= room:
                        listed -= sizes[radius]
                        radius -= 1


@inline
def _nearest_code(codes: Array, row: int, count: int, code: int) -> int:
    nearest = RADIUS + 1
    for at in range(0, count, 16):
        near = within(codes, row * KEYPOINTS + at, count - at, code, RADIUS)
        while near:
            nearest = min(nearest, popcount(codes[row, at + lowest_bit(near)] ^ code))
            near &= near - 1
    return nearest


@kernel("lists", "found")
def probe_index(
    queries: Array,
    mirror: int,
    flips: Array,
    starts: Array,
    entries: Array,
    codes: Array,
    counts: Array,
    hidden: Array,
    lists: Array,
    found: Array,
) -> None:
    """Fill `found[q]` with `distance << 33 | row << 1 | mirrored` for rows with a code near `queries[q]`.

    `flips` lists the changes to a bucket's number that are tried, fewest bits first. `entries` ends in 16 spare
    ones. `hidden` is empty, or a flag for each row. `lists` has a row like those of `found` for each distance
    from 0 to `SIGNATURE_RADIUS`. Places that are not filled are left as they were.
    """
    sizes = local(np.int64, 16)
    for query, code in enumerate(queries):
        for distance in range(len(lists)):
            sizes[distance] = 0
        _list_rows(_signature(code, mirror), flips, starts, entries, hidden, lists, sizes)
        filled = 0
        for distance in range(len(lists)):
            for row in lists[distance, : min(sizes[distance], found.shape[1] - filled)]:
                found[query, filled] = row
                prefetch(counts, row)
                prefetch(codes, row * KEYPOINTS)
                filled += 1
        for place in range(filled):
            for line in range(0, KEYPOINTS, 8):
                prefetch(codes, found[query, min(place + 2, filled - 1)] * KEYPOINTS + line)
            row = found[query, place]
            plain = _nearest_code(codes, row, counts[row], code)
            mirrored = _nearest_code(codes, row, counts[row], code ^ mirror)
            found[query, place] = min(plain, mirrored) << 33 | row << 1 | (mirrored < plain)

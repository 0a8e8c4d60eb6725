"""Votes: a keypoint of one image, the query, has a code near that of a keypoint of another image, the target.

A vote is one 64-bit word. From the top it holds the query's node, the target's node, whether the match is mirrored,
the number of the query's keypoint, and a grade. Sorted as unsigned words, the votes for a candidate are adjacent.
"""

import numpy as np

from huesift_kernels.jit import Array, inline, kernel
from huesift_kernels.simd import bits, first_lanes, load, popcount
from huesift_kernels.stack import local

#: The most keypoints that an image has.
KEYPOINTS = 128
NODE_BITS = 27
QUERY_AT, TARGET_AT, MIRROR_AT, KEYPOINT_AT = 10 + NODE_BITS, 10, 9, 2
#: The grade of a vote whose keypoint has too many neighbours to list. Grades 1 to 3 mean ever closer codes.
CROWDED = 0
#: Each grade is this many bits closer than the one below it.
GRADE_BITS = 2
#: What a vote of each grade counts for. Steeper weights let one close code outvote several of a hard copy.
WEIGHTS = np.array([0.25, 1.0, 1.25, 1.5], np.float32)


@inline
def within(codes: Array, at: int, count: int, code: int, radius: int) -> int:
    """A bit for each of the `count` codes from `at`, up to 16, that differs from `code` in at most `radius` bits."""
    return bits(popcount(load(codes, at, 16) ^ code) <= radius) & first_lanes(count)  # type: ignore[no-any-return]


@inline
def unmirrored(code: int, mirror: int, pivot: int) -> int:
    """Of a code and its mirror image, `code ^ mirror`, the one in which the bit `pivot` is clear."""
    return code ^ mirror * (code & pivot != 0)


@kernel("shared")
def count_sharers(votes: Array, starts: Array, shared: Array) -> None:
    """Count, up to 255, the candidates that each keypoint is close to. A crowded keypoint has the full count.

    The votes of query `q` are `votes[starts[q]:starts[q + 1]]`, and `shared[q]` starts as zeros.
    """
    for query in range(len(shared)):
        last = -1
        for vote in votes[starts[query] : starts[query + 1]]:
            keypoint, grade = (vote >> KEYPOINT_AT) & (KEYPOINTS - 1), vote & 3
            if grade == CROWDED:
                shared[query, keypoint] = 255
            elif grade > 1 and vote >> KEYPOINT_AT != last:
                shared[query, keypoint] = min(shared[query, keypoint] + 1, 255)
                last = vote >> KEYPOINT_AT


@kernel("taken", "best")
def elect(votes: Array, starts: Array, queries: Array, worth: Array, taken: Array, best: Array) -> None:
    """For each of `queries`, fill a row of `best` with the first vote of its leading candidates, or -1.

    Each keypoint counts once for a candidate, by its best grade times `worth[query, keypoint]`. `taken` has a flag
    for each vote, and marks the first of each candidate that has been returned. There are at most 64 places in a row.
    """
    totals, places = local(np.float32, 64), best.shape[1]
    for row, query in enumerate(queries):
        for place in range(places):
            totals[place], best[row, place] = 0, -1
        at, end = starts[query], starts[query + 1]
        while at < end:
            first, total = at, np.float32(0)
            while at < end and votes[at] >> MIRROR_AT == votes[first] >> MIRROR_AT:
                vote = votes[at]
                at += 1
                if at == end or votes[at] >> KEYPOINT_AT != vote >> KEYPOINT_AT:
                    total += WEIGHTS[vote & 3] * worth[query, (vote >> KEYPOINT_AT) & (KEYPOINTS - 1)]
            if total > totals[places - 1] and not taken[first]:
                place = places - 1
                while place and total > totals[place - 1]:
                    totals[place], best[row, place] = totals[place - 1], best[row, place - 1]
                    place -= 1
                totals[place], best[row, place] = total, first
        for place in range(places):
            if best[row, place] >= 0:
                taken[best[row, place]] = 1

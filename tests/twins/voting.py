"""Plain versions of the kernels that find near codes and count votes. Codes are Python ints without a sign."""

from collections import defaultdict

import numpy as np

from huesift_kernels import code_index, code_join
from huesift_kernels import votes as vote

WORD = 2**64 - 1


def unpack(word):
    """(query, target, mirrored, keypoint, grade)"""
    word = int(word) & WORD
    return word >> 37, word >> 10 & 2**27 - 1, word >> 9 & 1, word >> 2 & 127, word & 3


def join(codes, counts, roles, mirror, tables, bucket_bits, radii):
    """The votes in the last of `tables`, unpacked and sorted."""
    *earlier, table = (int(each) & WORD for each in tables)
    pivot, buckets, votes = table & mirror & -(table & mirror), defaultdict(list), []
    for node in sorted(np.flatnonzero(roles).tolist(), key=lambda node: not roles[node] & code_join.TARGET):
        for keypoint, stored in enumerate(codes[node, : counts[node]].tolist()):
            code = stored ^ mirror if stored & pivot else stored
            bucket = ((code & table) * code_join.MULTIPLIER & WORD >> 1) >> 63 - bucket_bits
            buckets[bucket].append((node, keypoint, code, code != stored))
    for entries in buckets.values():
        targets = sum(bool(roles[node] & code_join.TARGET) for node, *_ in entries)
        radius = radii[min(targets.bit_length(), len(radii)) - 1]
        for place, (node, keypoint, code, flipped) in enumerate(entries if targets else ()):
            low = max(min(place % targets - code_join.WINDOW // 2, targets - code_join.WINDOW), 0)
            near = sorted(
                ((code ^ entries[at][2]).bit_count(), at)
                for at in range(low, min(low + code_join.WINDOW, targets))
                if (code ^ entries[at][2]).bit_count() <= radius and entries[at][0] != node
            )
            crowded = len(near) > code_join.CROWD
            for distance, at in near[: 1 if crowded else code_join.NEIGHBOURS]:
                other, _, its_code, its_flipped = entries[at]
                closeness = (radius - distance) // vote.GRADE_BITS
                repeated = closeness and any(not (code ^ its_code) & each for each in earlier)
                if roles[node] & code_join.QUERY and not repeated:
                    grade = vote.CROWDED if crowded else min(1 + closeness, 3)
                    votes.append((node, other, flipped ^ its_flipped, keypoint, grade))
    return sorted(votes)


def probe(query, codes, counts, mirror, allowed):
    """{row: (distance, mirrored)} for the rows that an index of `codes` lists when it has room for all."""

    def signature(code):
        code = code ^ mirror if code & mirror & -mirror else code
        return code >> code_index.SIGNATURE_AT & 2**code_index.SIGNATURE_BITS - 1

    spare, found = 32 - (len(codes) - 1).bit_length(), {}
    for row in np.flatnonzero(allowed).tolist():
        own = codes[row, : counts[row]].tolist()
        changes = [signature(code) ^ signature(query) for code in own]
        if any(
            (x >> spare).bit_count() <= 2 and x.bit_count() <= code_index.SIGNATURE_RADIUS for x in changes
        ):
            best = min(((code ^ query ^ mirror * way).bit_count(), way) for code in own for way in (0, 1))
            if best[0] <= code_index.RADIUS:
                found[row] = best
    return found


def sharers(votes):
    """For one query's votes, how many candidates each keypoint is close to."""
    close = {each[1:4] for each in map(unpack, votes) if each[4] > 1}
    counts = np.bincount([keypoint for *_, keypoint in close], minlength=128).clip(max=255)
    counts[[each[3] for each in map(unpack, votes) if each[4] == vote.CROWDED]] = 255
    return counts


def ranking(votes, worth):
    """For one query's sorted votes, its candidates as (target, mirrored), best first."""
    grades, totals = {each[1:4]: each[4] for each in map(unpack, votes)}, defaultdict(float)
    for (target, mirrored, keypoint), grade in grades.items():
        totals[target, mirrored] += vote.WEIGHTS[grade] * worth[keypoint]
    return sorted((each for each in totals if totals[each]), key=lambda each: -totals[each])

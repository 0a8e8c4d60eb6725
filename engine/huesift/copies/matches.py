"""Matches: pairs of pictures that line up, each with its warp. Every way of finding candidates ends in these."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.copies.transform import IDENTITY, Transform

#: A node is the number that a sweep or a lookup gives to one content, which identical files share.
Nodes = NDArray[np.int64]
#: Two nodes, how well they agree from 0 to 1, and the terms of the `Transform` from the second to the first.
MATCH = np.dtype([("first", "<i4"), ("second", "<i4"), ("score", "<f4"), ("warp", "<f4", len(IDENTITY))])
Matches = NDArray[Any]
#: One match as Python values: two nodes, and the warp from the second to the first.
Link = tuple[int, int, Transform]

#: Thumbnails that agree this well, in the same frame, cannot be told apart.
LOOKALIKE_SCORE = 0.9
#: Frames whose corners are within this share of a side are the same frame, as far as thumbnails can tell.
_SAME_FRAME = 0.04
#: The most warps that a pair is checked under: say, the one of a shared template, and those of two shared photos.
WARPS = 3
#: Warps that put no corner further apart than this share of a side lead the pixel check to one result.
_SAME_WARP = 0.05


def matches_of(first: NDArray[Any], second: NDArray[Any], score: Any, warps: Transform = IDENTITY) -> Matches:
    """By default, between frames that lie exactly over each other."""
    matches = np.empty(len(first), MATCH)
    matches["first"], matches["second"], matches["score"] = first, second, score
    matches["warp"] = warps.to_array()
    return matches


def merged(*parts: Matches) -> Matches:
    """The best match of each pair under each distinct warp, with its lower node first, in order of falling score."""
    matches = np.concatenate([np.zeros(0, MATCH), *parts])
    if not len(matches):
        return matches
    swap = matches["first"] > matches["second"]
    matches["first"][swap], matches["second"][swap] = matches["second"][swap], matches["first"][swap]
    matches["warp"][swap] = Transform.from_array(matches["warp"][swap]).inverse().to_array()
    pairs = matches["first"].astype(np.int64) << 32 | matches["second"]
    order = np.lexsort((swap, pairs, -matches["score"]))
    matches, pairs = matches[order], pairs[order]
    kept, left = np.zeros(len(matches), bool), np.arange(len(matches))
    for _ in range(WARPS):
        _, firsts, pair = np.unique(pairs[left], return_index=True, return_inverse=True)
        best = left[firsts]
        kept[best] = True
        best, left = best[pair][~kept[left]], left[~kept[left]]
        if not len(left):
            break
        left = left[~is_same_warp(*(Transform.from_array(matches["warp"][each]) for each in (left, best)))]
    return matches[kept]


def is_same_warp(one: Transform, other: Transform) -> NDArray[np.bool_]:
    """Which warps put the smaller picture in much the same place in the larger."""
    larger = abs(one.determinant) > 1
    near = _are_within(one, other, _SAME_WARP), _are_within(one.inverse(), other.inverse(), _SAME_WARP)
    return np.where(larger, near[1], near[0])


def in_same_frame(warps: Transform) -> NDArray[np.bool_]:
    """Which warps neither crop nor turn, as those of `same` pairs must not."""
    return _are_within(warps, IDENTITY, _SAME_FRAME)


def _are_within(one: Transform, other: Transform, share: float) -> NDArray[np.bool_]:
    moves = np.array(one.outline()).T - np.array(other.outline()).T
    return np.asarray((abs(moves) < share).all(axis=(-1, -2)))


def is_unmoved(matches: Matches) -> NDArray[np.bool_]:
    return in_same_frame(Transform.from_array(matches["warp"]))


def ends(matches: Matches) -> NDArray[np.int64]:
    """(2, n): the nodes of each match."""
    return np.array([matches["first"], matches["second"]], np.int64)


def as_links(matches: Matches) -> list[Link]:
    warps = map(Transform._make, matches["warp"].tolist())
    return list(zip(matches["first"].tolist(), matches["second"].tolist(), warps, strict=True))

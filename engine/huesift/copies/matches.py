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


def matches_of(first: NDArray[Any], second: NDArray[Any], score: Any, warps: Transform = IDENTITY) -> Matches:
    """By default, between frames that lie exactly over each other."""
    matches = np.empty(len(first), MATCH)
    matches["first"], matches["second"], matches["score"] = first, second, score
    matches["warp"] = warps.to_array()
    return matches


def merged(*parts: Matches) -> Matches:
    """Each pair once, with its lower node first and its best score, in order of falling score."""
    matches = np.concatenate([np.zeros(0, MATCH), *parts])
    if not len(matches):
        return matches
    swap = matches["first"] > matches["second"]
    matches["first"][swap], matches["second"][swap] = matches["second"][swap], matches["first"][swap]
    matches["warp"][swap] = Transform.from_array(matches["warp"][swap]).inverse().to_array()
    pairs = matches["first"].astype(np.int64) << 32 | matches["second"]
    order = np.lexsort((swap, pairs, -matches["score"]))
    return matches[order[np.sort(np.unique(pairs[order], return_index=True)[1])]]


def in_same_frame(warps: Transform) -> NDArray[np.bool_]:
    """Which warps neither crop nor turn, as those of `same` pairs must not."""
    moves = np.array(warps.outline()).T - np.array(IDENTITY.outline()).T
    return np.asarray((abs(moves) < _SAME_FRAME).all(axis=(-1, -2)))


def is_unmoved(matches: Matches) -> NDArray[np.bool_]:
    return in_same_frame(Transform.from_array(matches["warp"]))


def ends(matches: Matches) -> NDArray[np.int64]:
    """(2, n): the nodes of each match."""
    return np.array([matches["first"], matches["second"]], np.int64)


def as_links(matches: Matches) -> list[Link]:
    warps = map(Transform._make, matches["warp"].tolist())
    return list(zip(matches["first"].tolist(), matches["second"].tolist(), warps, strict=True))

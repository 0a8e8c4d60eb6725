"""The route over keypoints: from votes to candidates, and from candidates to matches.

It finds what thumbnails cannot: a photo inside a screenshot or a collage, a deep crop, any turn, a change of
perspective. Sweeps get their votes from `tables`, and lookups from the shards' index. The rest is the same for both.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.copies.candidates import LISTED, code_radius
from huesift.copies.geometry import Columns
from huesift.copies.matches import Matches, Nodes, in_same_frame, matches_of, merged
from huesift.copies.transform import Transform
from huesift.describe.columns import KEYPOINTS
from huesift.search.keypoint_index import MIRROR, Neighbours, keypoint_neighbours
from huesift.search.keypoint_rows import usable_keypoints
from huesift.store import Snapshot
from huesift_kernels import votes as vote
from huesift_kernels.matching import MODELS, match_keypoints

#: Votes in the form of `huesift_kernels.votes`, sorted.
Votes = NDArray[np.uint64]

#: The stored columns that matching reads.
KEYPOINT_COLUMNS = ("keypoint_codes", "keypoint_places", "keypoint_count", "width", "height")

#: A keypoint that is close to this many images is *common*: an interface's, a logo's, or a much copied photo's.
_COMMON = 6
#: Common keypoints count for little in a vote. So that a much copied photo is still found, they also elect candidates
#: by themselves: one for this many.
_FOR_COMMON = 4
#: A match needs this strength, which is about a count of inliers.
_STRENGTH_MIN = 3.0
#: A match with more than this share of common inliers must be of a whole picture, and not of an emoji or a logo.
_COMMON_MAX = 0.25
#: It is, if its inliers spread over this share of one of the frames.
_SPREAD_MIN = 0.12
#: It also is if this share of one image's keypoints lie in the other, and this share of those that do are inliers.
_CONTAINED_MIN, _EXPLAINED_MIN = 0.7, 0.25
#: A common inlier adds this much to a match's score, and the square of it between frames that lie over each other,
#: as those of one template do.
_COMMON_WORTH = 0.25
#: Scores lie in this range, which puts them after those of thumbnails, and reach its middle at this many inliers.
_SCORES, _HALFWAY = (0.3, 0.7), 10
#: A lookup has only one query, so it can afford to match this many candidates at a time.
_LOOKUP_WAVE = 64


class _Fits(NamedTuple):
    """Homographies that were found between pairs of images."""

    pair: NDArray[np.int64]  #: the place of each one's pair among those tried
    warp: Transform
    strength: NDArray[np.float32]
    inliers: NDArray[np.bool_]  #: (fits, KEYPOINTS): which of the first image's keypoints
    whole: NDArray[np.bool_]  #: whether the inliers stand for the whole of one picture


def match_indexed(
    row: NDArray[Any], snapshot: Snapshot, allowed: NDArray[np.bool_] | None
) -> tuple[Matches, NDArray[np.int64]]:
    """The matches of one image, node 0, among an index's allowed slots, and the slots of the nodes from 1 on."""
    codes = row["keypoint_codes"][0, : usable_keypoints(row["keypoint_count"])[0]]
    radius = round(code_radius(KEYPOINTS * len(snapshot))) + 1
    for count in LISTED:
        votes, slots = _votes_for(keypoint_neighbours(snapshot, codes, count, allowed), radius)

        def columns(name: str, nodes: Nodes, slots: NDArray[np.int64] = slots) -> NDArray[Any]:
            return np.concatenate([row[name][nodes[:1]], snapshot.take(name, slots[nodes[1:] - 1])])

        matches = match_votes(columns, votes, _LOOKUP_WAVE, math.inf, count // 4)
        if 2 * len(matches) < count:
            break
    return matches, slots


def match_pair(first: NDArray[Any], second: NDArray[Any]) -> Matches:
    """The matches of two rows, as nodes 0 and 1. The second is tried as it is, and mirrored."""
    table = {name: np.concatenate([first[name], second[name]]) for name in KEYPOINT_COLUMNS}
    votes = 1 << vote.TARGET_AT | np.arange(2) << vote.MIRROR_AT | 1
    return match_votes(lambda name, nodes: table[name][nodes], votes.view(np.uint64), 2, 1, 1)


def _votes_for(near: Neighbours, radius: int) -> tuple[Votes, NDArray[np.int64]]:
    """The votes of node 0 for its keypoints' neighbours, and the slots of the nodes from 1 on."""
    keypoints, ranks = np.nonzero(near.distances <= radius)
    slots, nodes = np.unique(near.slots[keypoints, ranks], return_inverse=True)
    grades = np.minimum(1 + (radius - near.distances[keypoints, ranks]) // vote.GRADE_BITS, 3)
    fields = near.mirrored[keypoints, ranks] << vote.MIRROR_AT | keypoints << vote.KEYPOINT_AT | grades
    return np.sort(((nodes + 1) << vote.TARGET_AT | fields).view(np.uint64)), slots


def match_votes(columns: Columns, votes: Votes, candidates: int, enough: float, waves: int) -> Matches:
    """The matches of each query with the images that it voted for.

    A query tries `candidates` at a time, for as long as one of them matches, up to `waves` times. A keypoint's votes
    count for less with each match that it has been an inlier of, and for nothing after `enough`. So each part of
    a picture has its turn: every photo of a collage, and a screenshot's photo as well as its interface.
    """
    if not len(votes):
        return merged()
    owners = (votes >> np.uint64(vote.QUERY_AT)).view(np.int64)
    starts = np.flatnonzero(np.r_[True, owners[1:] != owners[:-1], True])
    queries, words = owners[starts[:-1]], votes.view(np.int64)
    shared = np.zeros((len(queries), KEYPOINTS), np.uint8)
    vote.count_sharers(words, starts, shared)
    common, rarity = shared >= _COMMON, 1 / np.sqrt(np.maximum(shared, 1), dtype=np.float32)
    uses, taken = np.zeros(shared.shape, np.float32), np.zeros(len(votes), np.uint8)
    active, found = np.arange(len(queries)), []
    while len(active):
        worth = (uses < enough) / (1 + uses) ** 2
        ballots = (worth * rarity, candidates), (worth * common, candidates // _FOR_COMMON or 1)
        elected = [np.empty((len(active), places), np.int64) for _, places in ballots]
        for (weights, _), best in zip(ballots, elected, strict=True):
            vote.elect(words, starts, active, weights, taken, best)
        if not (filled := np.hstack(elected) >= 0).any():
            break
        query, chosen = active[np.nonzero(filled)[0]], words[np.hstack(elected)[filled]]
        targets = chosen >> vote.TARGET_AT & (1 << vote.NODE_BITS) - 1
        fits = _fit(columns, queries[query], targets, chosen >> vote.MIRROR_AT & 1)
        query, targets = query[fits.pair], targets[fits.pair]
        passed, scores = _weigh(fits, common[query])
        found.append(matches_of(queries[query], targets, scores, fits.warp)[passed])
        active, firsts = np.unique(query, return_index=True)
        uses[active] += np.add.reduceat(fits.inliers, firsts, dtype=np.float32)
        if len(found) == waves:
            break
    return merged(*found)


def _weigh(fits: _Fits, common: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Which fits are matches, and their scores."""
    rare = fits.strength * (fits.inliers & ~common).sum(axis=1) / fits.inliers.sum(axis=1)
    evidence = rare + (fits.strength - rare) * _COMMON_WORTH ** (1 + in_same_frame(fits.warp))
    low, high = _SCORES
    passed = (rare >= (1 - _COMMON_MAX) * fits.strength) | fits.whole
    return passed, low + (high - low) * evidence / (evidence + _HALFWAY)


def _fit(columns: Columns, first: Nodes, second: Nodes, mirrored: NDArray[np.int64]) -> _Fits:
    """The homographies, from the second image of each pair to the first, that have strength enough."""
    nodes, numbers = np.unique(np.concatenate([first, second]), return_inverse=True)
    jobs = np.stack([*numbers.reshape(2, -1), mirrored * MIRROR], axis=1)
    places, counts = columns("keypoint_places", nodes), usable_keypoints(columns("keypoint_count", nodes))
    widths = np.sqrt(columns("width", nodes) / columns("height", nodes))
    owners = np.zeros((len(jobs), 2 * KEYPOINTS), np.uint8)
    terms, strengths = np.empty((len(jobs), MODELS, 8)), np.zeros((len(jobs), MODELS), np.float32)
    codes = columns("keypoint_codes", nodes).view(np.int64)
    match_keypoints(codes, places, counts, widths, jobs, owners, terms, strengths)
    pair, model = np.nonzero(strengths >= _STRENGTH_MIN)
    images = jobs[pair, :2]
    inliers = owners[pair].reshape(-1, 2, KEYPOINTS) == model[:, None, None] + 1
    into_first = _centring(widths[images[:, 0]], 1).inverse()
    from_second = _centring(widths[images[:, 1]], 1 - 2 * mirrored[pair])
    warp = into_first.after(Transform.from_array(terms[pair, model]).after(from_second))
    whole = _is_whole(warp, (places[images, :, :2].astype(np.float32) + 0.5) / 256, counts[images], inliers)
    return _Fits(pair, warp, strengths[pair, model], inliers[:, 0], whole)


def _is_whole(
    warps: Transform, points: NDArray[np.float32], counts: NDArray[np.uint8], inliers: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Which fits are of a whole picture. The arrays' axes are the fit, its two images, and then their keypoints."""
    inside = np.stack([_is_inside(warps.inverse(), points[:, 0]), _is_inside(warps, points[:, 1])], axis=1)
    overlapping = (inside & (np.arange(KEYPOINTS) < counts[..., None])).sum(axis=2)
    contained = (overlapping >= _CONTAINED_MIN * counts).any(axis=1)
    explained = inliers[:, 0].sum(axis=1) >= _EXPLAINED_MIN * overlapping.min(axis=1)
    return np.asarray((_spread(points, inliers) >= _SPREAD_MIN).any(axis=1) | (contained & explained))


def _centring(width: NDArray[np.float64], across: Any) -> Transform:
    """From shares of a frame to the kernel's centred points, which are mirrored if `across` is -1."""
    return Transform(across * width, 0.0, -across * width / 2, 0.0, 1 / width, -0.5 / width)  # type: ignore[arg-type]


def _is_inside(warps: Transform, points: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Which of each warp's points it takes into the unit square."""
    return np.asarray((abs(np.array(warps.apply(*points.T)) - 0.5) < 0.5).all(axis=0).T)


def _spread(points: NDArray[np.float32], inliers: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The share of the frame in a rectangle that, evenly filled, has the covariance of the inliers' places."""
    count, (x, y) = inliers.sum(axis=-1), (points[..., axis] * inliers for axis in (0, 1))

    def covariance(u: NDArray[np.float32], v: NDArray[np.float32]) -> Any:
        return (u * v).sum(axis=-1) / count - u.sum(axis=-1) * v.sum(axis=-1) / count**2

    return np.asarray(12 * np.sqrt((covariance(x, x) * covariance(y, y) - covariance(x, y) ** 2).clip(0)))

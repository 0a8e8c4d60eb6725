"""Crowds: many pictures with one thumbnail, such as invoices on one template.

Thumbnails cannot say which of them are copies. So each is read once more, for a signature at a higher resolution,
and the signatures choose the pairs that go to the pixel check.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from huesift.copies.candidates import EMBEDDING, PIXEL_FAILURES, SHAPE
from huesift.copies.checking import Checker
from huesift.copies.files import Files
from huesift.copies.matches import LOOKALIKE_SCORE, Matches, Nodes, ends, is_unmoved, matches_of, merged
from huesift.workers.threads import spans

if TYPE_CHECKING:
    from huesift.copies.join import Join

#: An image with this many look-alikes is in a crowd.
CROWDED = 5
#: Pictures whose shape or embedding has this cosine with that of a crowd's centre belong to the crowd too.
_MEMBER_COSINE = 0.95
#: Signatures compared with each other. A larger crowd is split, and also keeps each image's best thumbnail match.
_LARGEST = 4096
#: Multiplies the score of a pair that signatures chose, to put it behind every match that thumbnails made.
_DEMOTION = 0.1


def is_lookalike(matches: Matches) -> NDArray[np.bool_]:
    """Which matches thumbnails cannot choose between."""
    return (matches["score"] >= LOOKALIKE_SCORE) & is_unmoved(matches)


def nearest_by_signature(
    signatures: Mapping[int, NDArray[np.uint8]], count: int, queries: int | None = None
) -> Matches:
    """Each node's matches with its `count` nearest, best first.

    With `queries`, only that many of the first nodes are matched, and only with the later ones.
    """
    from huesift.copies.pixels import nearest_in_crowd

    nodes = np.array(list(signatures), np.int64)
    if len(nodes) < 2 or queries in (0, len(nodes)):
        return merged()
    nearest = nearest_in_crowd(np.stack(list(signatures.values())), count, first=queries)
    rows, ranks = np.indices(nearest.shape).reshape(2, -1)
    return matches_of(nodes[rows], nodes[nearest.ravel()], 1 - ranks / _LARGEST)


def resolve_crowds(
    matches: Matches, join: "Join", files: Files, checker: Checker, hidden: NDArray[np.bool_]
) -> Matches:
    """A sweep's matches, with those between the look-alikes of each crowd replaced by the likeliest pairs."""
    is_reference = join.collection.is_reference
    lookalike, pairs = is_lookalike(matches), ends(matches)
    degree = np.bincount(pairs[:, lookalike].ravel(), minlength=len(is_reference))
    inside = lookalike & (degree[pairs] >= CROWDED).any(axis=0)
    edges = pairs[:, inside].T.tolist()
    covered: set[int] = set()
    for part in _components(edges):  # candidate lists are short, so search from the centre for the rest
        if (centre := max(part, key=lambda node: degree[node])) not in covered:
            others = _around(centre, join)
            others = others[~hidden[others]]
            members = others[files.readable(others[None])].tolist()
            checker.reader.include(files.locate(members))
            covered.update(members)
            edges += [[centre, member] for member in members]
    kept, chosen = [matches[~inside]], []
    for crowd in _components(edges):
        if len(crowd) > _LARGEST:
            own = np.flatnonzero(inside & np.isin(pairs[0], crowd))
            kept.append(matches[own[np.unique(pairs[:, own].T.ravel(), return_index=True)[1] // 2]])
        for piece in spans(len(crowd), math.ceil(len(crowd) / math.ceil(len(crowd) / _LARGEST))):
            signatures = checker.signatures(sorted(crowd[piece], key=lambda node: bool(is_reference[node])))
            swept = sum(not is_reference[node] for node in signatures)
            queries = swept if join.collection.has_reference else None
            chosen.append(nearest_by_signature(signatures, PIXEL_FAILURES, queries))
    return merged(*kept, _demote_reframed(merged(*chosen), matches, len(is_reference)))


def _around(centre: int, join: "Join") -> Nodes:
    """The nodes whose shape or embedding is near enough to the centre's to be in its crowd."""
    found = []
    for route in (SHAPE, EMBEDDING):
        others, dots = join.nearest(np.array([centre]), _LARGEST, route)
        found.append(others[(dots >= _MEMBER_COSINE * route.norm**2) & (others >= 0)])
    return np.unique(np.concatenate(found))


def _demote_reframed(chosen: Matches, matches: Matches, nodes: int) -> Matches:
    """A turned or cropped copy can fall into the crowd of its source's re-saves, where signatures pair it as if it
    had not moved. Such pairs go last, so that it is first checked under its own warp."""
    if not len(chosen):
        return chosen
    reframed, frame = np.zeros(nodes, bool), np.arange(nodes)
    reframed[ends(matches[~is_unmoved(matches)])] = True
    for part in _components(ends(matches[is_lookalike(matches)]).T.tolist()):
        frame[part] = part[0]
    first, second = ends(chosen)
    chosen["score"][(frame[first] != frame[second]) & reframed[first] & reframed[second]] *= _DEMOTION
    return chosen


def _components(edges: Iterable[list[int]]) -> list[list[int]]:
    """The connected components of a graph, each sorted."""
    neighbours = defaultdict(list)
    for a, b in edges:
        neighbours[a].append(b)
        neighbours[b].append(a)
    found = []
    for start in sorted(neighbours):
        if start in neighbours:
            members, frontier = {start}, [start]
            while frontier:
                new = set(neighbours.pop(frontier.pop())) - members
                members |= new
                frontier += new
            found.append(sorted(members))
    return found

"""The level `similar`: different pictures that look alike, gathered into scenes and bursts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from huesift.copies.candidates import EMBEDDING
from huesift.copies.clusters import Clusters
from huesift.copies.matches import Nodes
from huesift.copies.verdict import Verdict

if TYPE_CHECKING:
    from huesift.copies.join import Join
    from huesift.copies.referee import Referee

#: Pictures whose embeddings have at least this cosine look alike. One pair of unrelated photos in 100,000 does.
SIMILAR_MIN = 0.84
#: Pictures this alike are shots of one burst, unless their capture times say otherwise.
_BURST_MIN = 0.92
#: Blur, noise and exposure bring the shots of a burst down to this. One pair of unrelated photos in 200 reaches it.
_SHOTS_MIN = 0.6
#: The next shot of a burst comes within this many milliseconds. Many cameras record only whole seconds.
_NEXT_SHOT = 3000
#: Pictures taken more milliseconds apart than this are of two bursts, each with a best shot of its own.
_ANOTHER_TIME = 60_000
#: Each picture is tried with this many that follow it in time, as another camera's may come between.
_FOLLOWING = 3

#: Pictures that look alike, each with the number of its burst. A picture that is in none has a number to itself.
Scene = dict[int, int]


def cosine(first: NDArray[np.int8], second: NDArray[np.int8]) -> float:
    """How alike two embeddings are, from 0 to 1."""
    return min(max(float(first.astype(np.int64) @ second) / EMBEDDING.norm**2, 0.0), 1.0)


def similar(score: float) -> Verdict:
    return Verdict("similar", score, "they look alike, but neither was made from the other")


def alike(first: NDArray[np.int8], second: NDArray[np.int8]) -> Verdict:
    """The verdict on two pictures that are not copies, from their embeddings."""
    if (score := cosine(first, second)) >= SIMILAR_MIN:
        return similar(score)
    return Verdict("different", score, "no part of one lines up with the other")


def add_to_reference(clusters: Clusters, queries: Nodes, join: "Join", referee: "Referee") -> None:
    """Join each picture that is no copy to the reference's picture that it looks most like."""
    placed = set[int]().union(*clusters.values())
    for query, other, score in _neighbours(queries[~np.isin(queries, list(placed))], join, referee):
        if query not in placed and referee.allows(other, query):
            clusters.setdefault(other, {})[query] = similar(score)
            placed.add(query)


def find_scenes(clusters: Clusters, queries: Nodes, join: "Join", referee: "Referee") -> list[Scene]:
    """Sets of keepers and lone pictures that look alike. Bursts are gathered first, and then what resembles them."""
    keeper = {member: node for node, members in clusters.items() for member in members}
    queries = queries[~np.isin(queries, list(keeper))]
    near = [(a, keeper.get(b, b), score) for a, b, score in _neighbours(queries, join, referee)]
    timed = list(_next_shots(queries, referee))
    nodes = np.unique([link[:2] for link in (*near, *timed)]).astype(np.int64)
    vectors, times = (join.collection.columns(name, nodes) for name in ("embedding", "taken"))
    sets = {
        node: _Set([node], vector.astype(np.int64), taken)
        for node, vector, taken in zip(nodes.tolist(), vectors, times.tolist(), strict=True)
    }
    for a, b in timed:
        _merge(sets, a, b, _SHOTS_MIN)
    for a, b, score in near:
        if score >= _BURST_MIN and not sets[a].is_apart_from(sets[b]):
            _merge(sets, a, b, _SHOTS_MIN)
    bursts = {node: its.nodes[0] for node, its in sets.items()}
    for its in sets.values():
        its.taken *= len(its.nodes) > 1  # a lone picture joins its like, whenever that was taken
    for a, b, _ in near:
        if not sets[a].is_apart_from(sets[b]):
            _merge(sets, a, b, SIMILAR_MIN)
    return [
        {node: bursts[node] for node in sorted(its.nodes)}
        for first, its in sets.items()
        if first == its.nodes[0] and len(its.nodes) > 1
    ]


@dataclass(slots=True)
class _Set:
    """Pictures that have been gathered so far."""

    nodes: list[int]
    total: NDArray[np.int64]  #: of their embeddings
    taken: int  #: the capture time of one of them, or 0

    def is_apart_from(self, other: "_Set") -> bool:
        return bool(self.taken and other.taken) and abs(self.taken - other.taken) > _ANOTHER_TIME


def _merge(sets: dict[int, _Set], a: int, b: int, least: float) -> None:
    """Unite two nodes' sets if the mean cosine between them is enough. So no chain joins unlike pictures."""
    small, large = sorted((sets[a], sets[b]), key=lambda its: len(its.nodes))
    pairs = len(small.nodes) * len(large.nodes)
    if small is not large and small.total @ large.total >= least * pairs * EMBEDDING.norm**2:
        large.nodes += small.nodes
        large.total += small.total
        large.taken = large.taken or small.taken
        sets.update(dict.fromkeys(small.nodes, large))


def _neighbours(queries: Nodes, join: "Join", referee: "Referee") -> list[tuple[int, int, float]]:
    """(query, picture, cosine) for the pictures that look like each query, the closest pairs first."""
    if not len(queries):
        return []
    others, dots = join.nearest(queries, EMBEDDING.candidates + 1, EMBEDDING)
    scores = np.minimum(dots / EMBEDDING.norm**2, 1)
    rows, columns = np.nonzero((others >= 0) & (others != queries[:, None]) & (scores >= SIMILAR_MIN))
    order = np.argsort(-scores[rows, columns], kind="stable")
    found = (
        column[order].tolist() for column in (queries[rows], others[rows, columns], scores[rows, columns])
    )
    links, files = list(zip(*found, strict=True)), referee.files
    files.load(node for link in links for node in link[:2])
    return [(a, b, score) for a, b, score in links if files[a] and files[b]]


def _next_shots(queries: Nodes, referee: "Referee") -> Iterator[tuple[int, int]]:
    """Pairs that were taken within moments of each other, and show much the same."""
    collection, files = referee.collection, referee.files
    times = collection.columns("taken", queries)
    order = np.argsort(times, kind="stable")
    order = order[times[order] != 0]
    nodes, times = queries[order], times[order]
    for step in range(1, _FOLLOWING + 1):
        early = np.flatnonzero(times[step:] - times[:-step] <= _NEXT_SHOT)
        pairs = nodes[np.array([early, early + step])]
        first, second = (collection.columns("embedding", some) for some in pairs)
        pairs = pairs[
            :, np.einsum("ij,ij->i", first, second, dtype=np.int32) >= _SHOTS_MIN * EMBEDDING.norm**2
        ]
        files.load(pairs.ravel().tolist())
        yield from ((a, b) for a, b in pairs.T.tolist() if files[a] and files[b])

"""The level `similar`: different pictures that look alike."""

from typing import TYPE_CHECKING, Any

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


def alike(first: NDArray[np.int8], second: NDArray[np.int8]) -> Verdict:
    """The verdict on two pictures that are not copies, from their embeddings."""
    cosine = min(float(first.astype(np.int64) @ second) / EMBEDDING.norm**2, 1.0)
    if cosine >= SIMILAR_MIN:
        return Verdict("similar", cosine, "they look alike, but neither was made from the other")
    return Verdict("different", max(cosine, 0), "no part of one lines up with the other")


def add_similar(clusters: Clusters, queries: Nodes, join: "Join", referee: "Referee") -> None:
    """Join each picture that has no copies to a keeper or another such picture that it looks like, closest first."""
    keeper = {member: node for node, members in clusters.items() for member in members}
    queries = queries[~np.isin(queries, [*keeper, *clusters])]
    if not len(queries):
        return
    others, dots = join.nearest(queries, EMBEDDING.candidates + 1, EMBEDDING)
    rows, columns = np.nonzero(
        (others >= 0) & (others != queries[:, None]) & (dots >= SIMILAR_MIN * EMBEDDING.norm**2)
    )
    order = np.argsort(-dots[rows, columns], kind="stable")
    pairs = np.array([queries[rows], others[rows, columns]]).T[order]
    nodes = np.union1d(pairs, list(clusters)).astype(np.int64)
    vectors = dict(zip(nodes.tolist(), join.collection.columns("embedding", nodes), strict=True))
    files = referee.files
    files.load(vectors)

    def standing(node: int) -> tuple[Any, ...]:
        """The reference is kept, then a picture that already keeps others, then the one that `keep` prefers."""
        best = files[node][0]
        return not best.member.reference, node not in clusters, referee.keeping.order(best)

    for pair in pairs.tolist():
        if all(files[node] for node in pair):
            a, b = sorted((keeper.get(node, node) for node in pair), key=standing)
            if (
                b not in clusters
                and referee.allows(a, b)
                and (verdict := alike(vectors[a], vectors[b])).kind == "similar"
            ):
                clusters.setdefault(a, {})[b], keeper[b] = verdict, a

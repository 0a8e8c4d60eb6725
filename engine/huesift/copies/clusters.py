"""From matches to clusters in which every member was checked against the one kept.

Each image starts as its own keeper. A match between two clusters has their *keepers* checked, and the loser's
cluster joins the winner's. At the end every member is checked against its final keeper, and those that fail
start again among themselves. So no chain joins unrelated pictures, and the checks grow with the images, not with
the pairs.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from huesift.copies.candidates import PIXEL_FAILURES
from huesift.copies.matches import WARPS, Link, is_same_warp
from huesift.copies.referee import Referee
from huesift.copies.transform import IDENTITY, Transform
from huesift.copies.verdict import Verdict

#: Keeper to member to the verdict on the two, in that order.
Clusters = dict[int, dict[int, Verdict]]


def cluster(links: Sequence[Link], referee: Referee) -> Clusters:
    """`links` come likeliest first."""
    clusters: Clusters = defaultdict(dict)
    while forest := _grow(links, referee):
        checked = _check_members(forest, referee)
        # Wins are not transitive, so a member can turn out better than the keeper that it reached through another.
        better = {
            keeper: node
            for keeper, node, verdict in checked
            if verdict.better < 0 and not referee.keeps_first(keeper, node, verdict)
        }
        for node in better.values():
            forest.make_keeper(node)
        for keeper, node, verdict in _check_members(forest, referee) if better else checked:
            clusters[keeper][node] = verdict
        placed = set(clusters).union(*clusters.values())
        if placed.issuperset(forest.parents):
            break
        links = [link for link in links if link[0] not in placed and link[1] not in placed]
    return dict(clusters)


def _check_members(forest: "_Forest", referee: Referee) -> list[tuple[int, int, Verdict]]:
    """(keeper, member, verdict) for each member that is a copy of its keeper."""
    members = [(*forest.keeper(node), node) for node in forest.parents]
    links = [(keeper, node, warp) for keeper, warp, node in members if referee.allows(keeper, node)]
    judged = zip(links, referee.judge(links), strict=True)
    return [(keeper, node, verdict) for (keeper, node, _), verdict in judged if referee.joins(verdict)]


class _Forest:
    """A union-find structure whose roots are the keepers, and whose edges carry warps."""

    def __init__(self) -> None:
        #: A node that lost, the one that it lost to, and the warp into that one.
        self.parents: dict[int, tuple[int, Transform]] = {}

    def __len__(self) -> int:
        return len(self.parents)

    def keeper(self, node: int) -> tuple[int, Transform]:
        """The node's root, and the warp into it."""
        path = []
        while node in self.parents:
            path.append(node)
            node = self.parents[node][0]
        warp = IDENTITY
        for child in reversed(path):
            edge = self.parents[child][1]
            warp = edge if warp is IDENTITY else warp.after(edge)
            self.parents[child] = node, warp
        return node, warp

    def make_keeper(self, node: int) -> None:
        keeper, warp = self.keeper(node)
        del self.parents[node]
        self.parents[keeper] = node, warp.inverse()


class _Refusals:
    """The warps under which each pair of keepers did not merge. Another, such as a photo's in a template, may fit."""

    def __init__(self) -> None:
        self._warps: dict[tuple[int, int], list[Transform]] = {}
        self._closed: set[tuple[int, int]] = set()

    def add(self, link: Link, *, final: bool) -> None:
        a, b, warp = link
        for pair, way in (((a, b), warp), ((b, a), warp.inverse())):
            self._warps.setdefault(pair, []).append(way)
            if final or len(self._warps[pair]) >= WARPS:
                self._closed.add(pair)

    def is_open(self, a: int, b: int) -> bool:
        """Whether a check under another warp is still worth making."""
        return (a, b) not in self._closed

    def has(self, link: Link) -> bool:
        a, b, warp = link
        return any(is_same_warp(warp, tried) for tried in self._warps.get((a, b), ()))


def _grow(links: Sequence[Link], referee: Referee) -> _Forest:
    """Merge clusters in waves of parallel checks. A pair joins a wave unless both its keepers are already in it."""
    forest, refusals, failures = _Forest(), _Refusals(), Counter[int]()
    while True:
        wave: list[Link] = []
        # For each check of two keepers, `causes` has the matched nodes, against which a failure counts.
        causes, waiting, busy = [], [], set[int]()
        for link in links:
            first, second, warp = link
            (a, into_a), (b, into_b) = forest.keeper(first), forest.keeper(second)
            hopeless = min(failures[first], failures[second]) >= PIXEL_FAILURES
            if a == b or hopeless or not referee.allows(first, second):
                continue
            waiting.append(link)
            if (a not in busy or b not in busy) and refusals.is_open(a, b) and referee.allows(a, b):
                check = a, b, into_a.after(warp.after(into_b.inverse()))
                if not refusals.has(check):
                    busy.update((a, b))
                    wave.append(check)
                    causes.append((first, second))
        if not wave:
            return forest
        for (a, b, warp), cause, verdict in zip(wave, causes, referee.judge(wave), strict=True):
            if not referee.joins(verdict):
                refusals.add((a, b, warp), final=verdict.is_copy)
                failures.update(cause if not verdict.is_copy else ())
                continue
            if not referee.keeps_first(a, b, verdict):
                a, b, verdict = b, a, verdict.swapped()
            if b not in forest.parents and forest.keeper(a)[0] != b:
                forest.parents[b] = a, verdict.warp
        links = waiting

"""Which shot of a scene is kept at the level `similar`: what `keep` asks for, and otherwise the sharpest.

Shots from a tripod can be so close that the pixel check calls one an edit of another. So the edited copies that fill
their keeper's frame compete too.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from huesift.copies.checking import Checker
from huesift.copies.clusters import Clusters
from huesift.copies.memory import Cache
from huesift.copies.referee import Referee
from huesift.copies.sharpness import Octaves, measure_octaves, sharpness
from huesift.copies.similar import Scene, cosine, similar
from huesift.copies.transform import IDENTITY
from huesift.copies.verdict import Verdict

#: A hand moves the frame by less than this share of its side between two shots.
_SHIFT = 0.1
#: An edited copy takes its keeper's place only if its `sharpness` leads by this: more than a change of tone gives.
_LEAD = 0.15
#: The lead needed by one that was saved at another quality, since a JPEG's blocks pass for detail.
_LEAD_OVER_BLOCKS = 0.6
#: Edits that the next shot is never mistaken for.
_DELIBERATE = frozenset({"gray", "caption"})
#: A picture with less than this share of the most pixels in its scene is not kept for its sharpness.
_FULL_SIZE = 0.5


def add_scenes(
    clusters: Clusters, scenes: Sequence[Scene], referee: Referee, checker: Checker, cache: Cache
) -> None:
    """Make each scene one cluster, around its best shot."""
    shots, placed = _Shots(clusters, referee), {node for scene in scenes for node in scene}
    scenes = [*scenes, *({node: node} for node in clusters if node not in placed and shots.retakes(node))]
    rivals = [shots.rivals(scene) for scene in scenes]
    wanted = sorted(node for some in rivals if len(some) > 1 for node in some)
    octaves = _octaves(wanted, referee, checker, cache)
    for scene, some in zip(scenes, rivals, strict=True):
        measured = [node for node in some if node in octaves]
        scores = sharpness([octaves[node] for node in measured]) if measured else []
        shots.gather(scene, some, dict(zip(measured, scores, strict=True)))


class _Shots:
    def __init__(self, clusters: Clusters, referee: Referee) -> None:
        self._clusters, self._referee, self._files = clusters, referee, referee.files

    def retakes(self, head: int) -> list[int]:
        """The edited copies of a keeper that could as well be other shots: of its size, and hardly moved."""
        return [
            node
            for node, verdict in self._clusters.get(head, {}).items()
            if verdict.kind == "edited"
            and _DELIBERATE.isdisjoint(verdict.edits)
            and self._size(node) == self._size(head)
            and max(verdict.warp.gap(IDENTITY)) < _SHIFT
        ]

    def rivals(self, scene: Scene) -> dict[int, int]:
        """The shots between which only sharpness decides, each with its present keeper."""
        heads = {node: head for head in scene for node in (head, *self.retakes(head))}
        asked = {node: self._referee.keeping.asked(self._files[node][0]) for node in heads}
        first = min(asked.values())
        nodes = [node for node in heads if asked[node] == first]
        most = max(map(self._pixels, nodes))
        return {node: heads[node] for node in nodes if self._pixels(node) >= _FULL_SIZE * most}

    def gather(self, scene: Scene, rivals: Mapping[int, int], scores: Mapping[int, float]) -> None:
        """Put a scene under the best of its `rivals`. A keeper that cannot yield to that one keeps its own cluster."""
        clusters, referee = self._clusters, self._referee
        best = self._best(scene, rivals, scores)
        home = rivals[best]
        members = self._around(best, home)
        if best != home:  # a shot and its re-save are about as sharp, and the proof tells which came first
            same = (node for node, verdict in members.items() if verdict.kind == "same")
            source = next((node for node in same if not referee.keeps_first(best, node, members[node])), best)
            best, members = source, self._around(source, home)
        for head in scene:
            if head != home and (
                head not in clusters or (scene[head] == scene[home] and self._can_yield(head))
            ):
                nodes = [head, *clusters.get(head, ())]
                if all(referee.allows(best, node) for node in nodes):
                    clusters.pop(head, None)
                    members |= self._as_similar(best, nodes)
        if members or home in clusters:
            clusters.pop(home, None)
            clusters[best] = self._with_reasons(best, members, scores)

    def _best(self, scene: Scene, rivals: Mapping[int, int], scores: Mapping[int, float]) -> int:
        """The sharpest rival. If that is a lone look-alike, a keeper of copies comes first, as it would not yield."""
        files, order = self._files, self._referee.keeping.order

        def competes(node: int) -> bool:
            head = rivals[node]
            lead = _LEAD if files[node][0].quality == files[head][0].quality else _LEAD_OVER_BLOCKS
            return (
                node == head
                or head not in rivals
                or scores.get(node, -math.inf) > scores.get(head, math.inf) + lead
            )

        ranked = sorted(
            filter(competes, rivals), key=lambda node: (-scores.get(node, -math.inf), order(files[node][0]))
        )
        if list(scene.values()).count(scene[rivals[ranked[0]]]) > 1:
            return ranked[0]
        return next((node for node in ranked if rivals[node] in self._clusters), ranked[0])

    def _can_yield(self, head: int) -> bool:
        """Whether nothing is forgotten if a cluster's members are listed as similar to another shot."""
        retakes = set(self.retakes(head))
        return all(
            verdict.kind == "same" or node in retakes for node, verdict in self._clusters[head].items()
        )

    def _around(self, best: int, head: int) -> dict[int, Verdict]:
        """The members of a cluster, judged against the one among them that takes its keeper's place."""
        members, referee = self._clusters.get(head, {}), self._referee
        if best == head:
            return dict(members)
        into_best = members[best].warp.inverse()
        warps = {head: IDENTITY} | {node: verdict.warp for node, verdict in members.items() if node != best}
        links = [
            (best, node, into_best.after(warp)) for node, warp in warps.items() if referee.allows(best, node)
        ]
        verdicts = dict(zip((node for _, node, _ in links), referee.judge(links), strict=True))
        return verdicts | self._as_similar(
            best, [node for node, verdict in verdicts.items() if not verdict.is_copy]
        )

    def _as_similar(self, best: int, nodes: Sequence[int]) -> dict[int, Verdict]:
        ours, *theirs = self._referee.collection.columns("embedding", np.array([best, *nodes]))
        return {node: similar(cosine(ours, vector)) for node, vector in zip(nodes, theirs, strict=True)}

    def _with_reasons(
        self, best: int, members: dict[int, Verdict], scores: Mapping[int, float]
    ) -> dict[int, Verdict]:
        """The verdicts, each saying which of its two shots is the sharper."""
        compared = (
            [node for node in members if node in scores and members[node].kind != "same"]
            if best in scores
            else []
        )
        sharpest = all(scores[node] < scores[best] for node in compared)
        smaller = any(
            self._pixels(node) < _FULL_SIZE * self._pixels(best)
            for node, verdict in members.items()
            if verdict.kind == "similar"
        )
        why = "it is the sharpest" + " of the full-size shots" * smaller
        for node in compared:
            if sharpest:
                members[node] = replace(members[node], better=1, why=why)
            elif scores[node] > scores[best] + _LEAD:
                members[node] = replace(members[node], detail=-1)
        return members

    def _size(self, node: int) -> tuple[int, int]:
        member = self._files[node][0].member
        return member.width, member.height

    def _pixels(self, node: int) -> int:
        width, height = self._size(node)
        return width * height


def _octaves(nodes: Iterable[int], referee: Referee, checker: Checker, cache: Cache) -> dict[int, Octaves]:
    """The octaves of each node that can be read, or was in an earlier sweep."""
    keys = {node: referee.collection.digests[node].tobytes() for node in nodes}
    texts = zip(keys, cache.get(list(keys.values())), strict=True)
    found = {node: Octaves(*json.loads(text)) for node, text in texts if text is not None}
    new = np.array([node for node in keys if node not in found], np.int64)
    readable = new[referee.files.readable(new[None])].tolist()
    checker.reader.include(referee.files.locate(readable))
    results = checker.map("measuring sharpness", measure_octaves, [(node,) for node in readable])
    with cache.remembering() as remember:
        for node, result in zip(readable, results, strict=True):
            if isinstance(result, Octaves):
                remember(keys[node], json.dumps(result))
                found[node] = result
    return found

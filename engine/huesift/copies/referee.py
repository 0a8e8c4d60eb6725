"""What a sweep decides about two nodes: whether they may share a group, how they relate, and which is kept."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from huesift.copies.collages import PANE_AREA, area, may_be_collage
from huesift.copies.collection import Collection
from huesift.copies.files import Files
from huesift.copies.keeper import Keeping
from huesift.copies.matches import Link, in_same_frame
from huesift.copies.proving import Prover, is_likely_export
from huesift.copies.transform import Polygon, Transform
from huesift.copies.verdict import Verdict


class Composites:
    """What a sweep's verdicts have shown about composites so far."""

    def __init__(self) -> None:
        self.nodes: set[int] = set()
        self.warps: dict[tuple[int, int], Transform] = {}  #: of each pair of copies with other content
        #: For each node that may be a collage, the region that it shares with each other node.
        self.parts: dict[int, dict[int, Polygon]] = {}

    def note(self, a: int, b: int, verdict: Verdict) -> None:
        for side, (node, other) in enumerate(((a, b), (b, a))):
            if may_be_collage(verdict, side):
                self.parts.setdefault(node, {})[other] = verdict.regions[side]
        if verdict.is_copy and any(verdict.other_content):
            self.nodes.update(node for node, more in zip((a, b), verdict.other_content, strict=True) if more)
            self.warps[a, b] = verdict.warp

    def reread(self, a: int, b: int, verdict: Verdict) -> Verdict:
        """Two images alone cannot always tell a collage's photo from a crop. A third has shown which it is."""
        if verdict.kind != "edited" or any(verdict.other_content):
            return verdict
        first, second = (
            node in self.nodes and 0 < area(region) < PANE_AREA
            for node, region in zip((a, b), verdict.regions, strict=True)
        )
        if not first and not second:
            return verdict
        edits = tuple("pasted" if edit == "crop" else edit for edit in verdict.edits)
        self.warps[a, b] = verdict.warp
        return replace(verdict, edits=edits, better=second - first, why="", other_content=(first, second))


@dataclass(frozen=True)
class Referee:
    collection: Collection
    files: Files
    prover: Prover
    keeping: Keeping
    dismissed: Container[tuple[str, str]]  #: sorted pairs of hashes that a user marked "not a copy"
    level: str  #: "same" or "edited"
    composites: Composites = field(default_factory=Composites)

    def allows(self, a: int, b: int) -> bool:
        """Whether the two may share a group, whatever their pixels say."""
        collection = self.collection
        if collection.has_reference and collection.is_reference[a] == collection.is_reference[b]:
            return False
        return (
            not self.dismissed
            or tuple(sorted(collection.digests[node].tobytes().hex() for node in (a, b)))
            not in self.dismissed
        )

    def judge(self, links: Sequence[Link]) -> list[Verdict]:
        self.prover.prove_exports([
            (photo, export)
            for a, b, warp in links
            for photo, export in ((a, b), (b, a))
            if is_likely_export(self.files[photo][0], self.files[export][0]) and in_same_frame(warp)
        ])  # fmt: skip
        judged = [(a, b, verdict) for (a, b, _), verdict in zip(links, self.prover.judge(links), strict=True)]
        for pair in judged:
            self.composites.note(*pair)
        return [self.composites.reread(*pair) for pair in judged]

    def joins(self, verdict: Verdict) -> bool:
        """Whether a verdict merges the groups of its two images. No other relation ever chains pictures."""
        return verdict.kind in ("same", self.level) and not any(verdict.other_content)

    def keeps_first(self, a: int, b: int, verdict: Verdict) -> bool:
        return self.keeping.keeps_first(self.files[a][0], self.files[b][0], verdict)

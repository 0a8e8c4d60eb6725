"""One image against others: its copies in an index, or its verdict with a second image."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.copies.candidates import LOOKUP_EFFORT, PALETTE, PIXEL_FAILURES, ROUTES, Route
from huesift.copies.checking import Checker, unverified
from huesift.copies.collages import Pane, describe_panes, may_be_collage
from huesift.copies.crowds import CROWDED, is_lookalike, nearest_by_signature
from huesift.copies.files import File, files_at, identity
from huesift.copies.geometry import AGREEMENT_MIN, COLUMNS, has_border, match_one
from huesift.copies.grounds import other_row
from huesift.copies.groups import IDENTICAL, as_copy
from huesift.copies.keypoints import match_indexed, match_pair
from huesift.copies.matches import Matches, as_links, merged
from huesift.copies.proof import prove
from huesift.copies.proving import weighed
from huesift.copies.reading import Content, IndexView, Location, is_gone
from huesift.copies.similar import alike
from huesift.copies.transform import Transform
from huesift.copies.verdict import Verdict
from huesift.describe.classes import DEFAULT_CLASSES
from huesift.describe.descriptor import Descriptor
from huesift.describe.rows import describer_for
from huesift.images import read_one
from huesift.lazy import lazy
from huesift.results import LEVELS, Copy
from huesift.search.keypoint_rows import has_keypoint_columns
from huesift.search.neighbours import neighbours
from huesift.store import Allowed, Snapshot
from huesift.workers.pool import Workers
from huesift.workers.threads import spans

Slots = NDArray[np.int64]

#: While half of a route's candidates match, the image may have more look-alikes, and its lists grow by this factor.
_WIDENING = 8
#: Longer lists than this come from every cell, since a crowd of that size fills many cells of its own.
_LONGEST_PROBED = 256
#: Look-alikes whose signatures are held and ranked at a time, which bounds the memory.
_RANKED_AT_ONCE = 1024
_KINDS = (*LEVELS[:3], "unverified")


class Finding(NamedTuple):
    """An indexed image that is a copy of the query, or that may be one."""

    copy: Copy
    verdict: Verdict
    gone: bool  #: it is `unverified` because it no longer exists, and not because it cannot be read just now

    def rank(self) -> tuple[int, float, str]:
        """Sorts identical images first, then by kind and score."""
        return _KINDS.index(self.copy.kind), -self.copy.score, self.copy.key


class Lookup:
    """One image's search for its copies. `among` limits each search to some rows, before anything is ranked."""

    def __init__(self, row: NDArray[Any], content: Content | None, workers: Workers) -> None:
        self._row, self._content, self._workers = row, content, workers
        self._digest: bytes = row["digest"].tobytes()

    @lazy
    def _on_other_ground(self) -> NDArray[Any] | None:
        return other_row(self._row, self._content)

    def find(self, view: IndexView, among: Allowed | None = None) -> list[Finding]:
        """The copies, and the matches that could not be checked, in order of rank."""
        digests, matches = self._matches(view.snapshot, among)
        found = self._verified(view, among, digests, matches)
        if self._content is not None and any(may_be_collage(each.verdict, 0) for each in found):
            panes = describe_panes(self._content, keypoints=has_keypoint_columns(self._row))
            digests, matches = match_panes(panes, view.snapshot, among, self._workers)
            known = {self._digest.hex(), *(each.copy.hash for each in found)}
            matches = matches[[digests[node].hex() not in known for node in matches["second"]]]
            found += self._verified(view, among, digests, matches, identical=False)
        return sorted(found, key=Finding.rank)

    def _verified(
        self,
        view: IndexView,
        among: Allowed | None,
        digests: list[bytes],
        matches: Matches,
        *,
        identical: bool = True,
    ) -> list[Finding]:
        """What the pixel check makes of the matches. With `identical`, the files of the query's own hash are added."""
        verdicts = {0: IDENTICAL} if identical else {}
        nodes = [*verdicts, *dict.fromkeys(matches["second"].tolist())]
        files = {node: _holders(view.snapshot, digests[node], among) for node in nodes}
        missing = (file.ref for held in files.values() for file in held if not identity(file))
        gone = {ref.key for ref in missing if is_gone(ref)}
        if len(matches):
            with Checker(self._workers) as checker:
                checker.reader.include({0: Location(self._digest, content=self._content)})
                for node in filter(None, nodes):
                    holders = tuple((file.ref, view) for file in files[node] if file.ref.key not in gone)
                    checker.reader.include({node: Location(digests[node], holders)})
                verdicts |= _check(matches, checker)
                gone |= checker.reader.gone
        found = []
        for node, verdict in verdicts.items():
            for file in files[node]:
                # Only a read shows that an archive's member or a URL has gone.
                lost = file.ref.key in gone or (verdict.kind == "unverified" and is_gone(file.ref))
                its = replace(verdict, kind="unverified") if lost else verdict
                found.append(Finding(as_copy(file.member, its), its, lost))
        return found

    def may_have_copies(self, snapshot: Snapshot, among: Allowed) -> bool:
        """Whether any of the rows is identical or matches. It reads only the index, and no image."""
        return bool(_holders(snapshot, self._digest, among) or len(self._matches(snapshot, among)[1]))

    def _matches(self, snapshot: Snapshot, among: Allowed | None) -> tuple[list[bytes], Matches]:
        """The digest of each node, and the matches of node 0, which is the query."""
        digests, matches = self._by_thumbnail(snapshot, among)
        nodes = {digest: node for node, digest in enumerate(digests)}
        if self._on_other_ground is not None:
            found, more = Lookup(self._on_other_ground, None, self._workers)._by_thumbnail(snapshot, among)
            hashes = np.frombuffer(b"".join(found[node] for node in more["second"]), "<u8").reshape(-1, 2)
            more = more[snapshot.take("alpha", snapshot.find_digests(hashes)) != self._row["alpha"]]
            more["second"] = [nodes.setdefault(found[node], len(nodes)) for node in more["second"]]
            matches = merged(matches, more)
        if not has_keypoint_columns(self._row):
            return list(nodes), matches
        more, slots = match_indexed(self._row, snapshot, None if among is None else among.mask)
        found = _digests(snapshot, slots[more["second"] - 1])
        more["second"] = [nodes.setdefault(digest, len(nodes)) for digest in found]
        return list(nodes), merged(matches, more[more["second"] > 0])

    def _by_thumbnail(self, snapshot: Snapshot, among: Allowed | None) -> tuple[list[bytes], Matches]:
        routes = [route for route in ROUTES if route.takers(has_border(self._row["box"]))[0]]
        breadth = LOOKUP_EFFORT.breadth
        while True:
            listed = {
                route: self._nearest(snapshot, route, route.candidates * breadth, among) for route in routes
            }
            found = {digest: slot for each in listed.values() for digest, slot in each.items()}
            slots = np.array(list(found.values()), np.int64)
            others = {name: snapshot.take(name, slots) for name in COLUMNS}
            matches = match_one(self._row, others, by_palette=len(listed[PALETTE]))
            if 2 * len(matches) < breadth * min(route.candidates for route in routes):
                return [self._digest, *found], matches
            breadth *= _WIDENING

    def _nearest(
        self, snapshot: Snapshot, route: Route, wanted: int, among: Allowed | None
    ) -> dict[bytes, int]:
        """A slot for each of the nearest contents. Identical files count once, however many there are."""
        query, count = self._row[route.column], wanted
        while True:
            probes = route.probes if count <= _LONGEST_PROBED else None
            slots = neighbours(snapshot, route.column, query, count, probes=probes, allowed=among)[0]
            slots = slots[slots >= 0]
            found = dict(zip(_digests(snapshot, slots), slots.tolist(), strict=True))
            if 2 * len(found) > wanted or len(slots) < count:
                found.pop(self._digest, None)
                return dict(itertools.islice(found.items(), wanted))
            count *= 8


def match_panes(
    panes: Sequence[Pane], snapshot: Snapshot, among: Allowed | None, workers: Workers
) -> tuple[list[bytes], Matches]:
    """The digest of each node from 1 on, and the matches that its panes give the whole collage, which is node 0."""
    nodes, found = {bytes(16): 0}, []
    for box, row in panes:
        digests, matches = Lookup(row, None, workers)._matches(snapshot, among)
        matches["second"] = [nodes.setdefault(digests[node], len(nodes)) for node in matches["second"]]
        matches["warp"] = Transform.onto(*box).after(Transform.from_array(matches["warp"])).to_array()
        found.append(matches)
    return list(nodes), merged(*found)


def _digests(snapshot: Snapshot, slots: Slots) -> list[bytes]:
    digests: list[bytes] = snapshot.take("digest", slots).view("V16")[:, 0].tolist()
    return digests


def _holders(snapshot: Snapshot, digest: bytes, among: Allowed | None) -> list[File]:
    """The indexed images that have one content."""
    slots = snapshot.with_digest(np.frombuffer(digest, "<u8"))
    slots = slots if among is None else slots[among.mask[slots]]
    return files_at(snapshot, slots) if len(slots) else []


def _check(matches: Matches, checker: Checker) -> dict[int, Verdict]:
    """The verdict on each node that is a copy of node 0, or that could not be checked."""
    # Each queue has its own allowance, so that the failures of look-alikes cannot hide what only keypoints find.
    lookalike, by_keypoints, verdicts = is_lookalike(matches), matches["score"] < AGREEMENT_MIN, {}
    queues = [matches[~by_keypoints], matches[by_keypoints]]
    if lookalike.sum() >= CROWDED:
        crowd, queues[0] = matches[lookalike], matches[~lookalike & ~by_keypoints]
        for part in spans(len(crowd), _RANKED_AT_ONCE):
            signatures = checker.signatures([0, *crowd["second"][part].tolist()])
            queues.append(nearest_by_signature(signatures, len(signatures), int(0 in signatures)))
        for _, node, warp in as_links(crowd):
            if cause := checker.failures.get(node) or checker.failures.get(0):
                verdicts[node] = unverified(cause, warp)
    for links in map(as_links, queues):
        allowance = PIXEL_FAILURES + 1
        while wave := links[:allowance]:  # each copy that is found allows one more failure
            judged = zip(wave, checker.judge(wave), strict=True)
            found = {node: verdict for (_, node, _), verdict in judged if verdict.kind in _KINDS}
            verdicts |= found
            links, allowance = links[allowance:], 2 * len(found)
    scores = dict(zip(matches["second"].tolist(), matches["score"].tolist(), strict=True))
    return {
        node: replace(verdict, score=scores[node]) if verdict.kind == "unverified" else verdict
        for node, verdict in verdicts.items()
    }


def compare(first: Any, second: Any) -> Verdict:
    """How two images relate: the kind, the edits, the evidence, and which is better to keep."""
    one, two = _read(first), _read(second)
    if one[1].digest == two[1].digest:
        return IDENTICAL
    # One order of the two, so that swapping the arguments changes not even the rounding.
    return _compare(one, two) if one[1].digest < two[1].digest else _compare(two, one).swapped()


def _compare(*images: tuple[NDArray[Any], Location]) -> Verdict:
    rows, locations = zip(*images, strict=True)
    looks = alike(*(row["embedding"][0] for row in rows))
    matches = merged(match_one(*rows), *[match_pair(*rows)] if all(map(has_keypoint_columns, rows)) else [])
    if rows[0]["alpha"] != rows[1]["alpha"]:
        clear = int(rows[1]["alpha"][0])
        if (on_black := other_row(rows[clear], locations[clear].content)) is not None:
            matches = merged(matches, match_one(*((rows[0], on_black) if clear else (on_black, rows[1]))))
    if not (links := as_links(matches)):
        return looks
    with Checker(Workers(1)) as checker:
        checker.reader.include(dict(enumerate(locations)))
        verdict = checker.judge(links, explain=True)[0]
    if verdict.kind == "different":
        return replace(verdict, kind=looks.kind, score=looks.score)
    first, second = (location.content for location in locations)
    if verdict.kind == "same" and isinstance(first, bytes) and isinstance(second, bytes):
        return weighed(verdict, prove(first, second))
    return replace(verdict, score=looks.score) if verdict.kind == "unverified" else verdict


def _read(image: Any) -> tuple[NDArray[Any], Location]:
    classes = image.classes if isinstance(image, Descriptor) else DEFAULT_CLASSES
    batch, content = read_one(image, describer_for(classes, True))
    return batch.rows, Location(batch.rows["digest"].tobytes(), content=content)

"""Composites: files that show other content besides a shared picture, such as collages, screenshots and pastes.

A composite can show several pictures, so its verdicts never merge clusters. Once the clusters are complete, each
composite is attached, with its own copies, to one of its sources, and names the others.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from huesift.copies.clusters import Clusters
from huesift.copies.collages import area
from huesift.copies.matches import Link
from huesift.copies.referee import Referee
from huesift.copies.transform import IDENTITY, Polygon
from huesift.copies.verdict import Verdict
from huesift.sources.bins import bins_around


class _Offer(NamedTuple):
    """A keeper that a composite, the second image of the verdict, could be attached to."""

    host: int
    verdict: Verdict


def attach_composites(clusters: Clusters, referee: Referee) -> dict[int, list[int]]:
    """Move each composite's cluster into that of its best source. Returns each composite's other sources."""
    offers = _offers(clusters, referee)
    sources = {
        guest: [
            host for host, verdict in its if referee.collection.has_reference or not verdict.other_content[0]
        ]
        for guest, its in offers.items()
    }
    attached: dict[int, _Offer] = {}
    shared: dict[int, Polygon] = {}  # for each keeper of composites, the part of it that the first one shows
    while wave := _next_wave(offers, attached, shared):
        checks = {guest: _checks(link, clusters.get(guest, {})) for guest, link in wave.items()}
        referee.judge([link for links in checks.values() for link in links])  # all at once, on the workers
        for guest, (host, _, _) in wave.items():
            found = dict(zip((link[1] for link in checks[guest]), referee.judge(checks[guest]), strict=True))
            members = {node: found.get(node, found[guest]) for node in (guest, *clusters.get(guest, ()))}
            if all(
                verdict.is_copy and referee.allows(host, node) for node, verdict in members.items()
            ) and _may_keep(host, guest, found[guest], shared.get(host, ()), referee):
                for node in members.keys() - found.keys():
                    sources[node] = sources[guest]
                clusters.pop(guest, None)
                clusters.setdefault(host, {}).update(members)
                attached[guest] = _Offer(host, found[guest])
                shared.setdefault(host, found[guest].regions[0])
    keeper = {node: host for host, members in clusters.items() for node in (host, *members)}
    return {
        node: [source for source in its if keeper.get(source) != keeper[node]]
        for node, its in sources.items()
        if node in keeper
    }


def _offers(clusters: Clusters, referee: Referee) -> dict[int, list[_Offer]]:
    """For each composite that is its own keeper, the keepers that it shares a picture with. The best come first."""
    homes = {
        node: (keeper, verdict.warp)
        for keeper, members in clusters.items()
        for node, verdict in members.items()
    }
    links: dict[tuple[int, int], Link] = {}
    for (first, second), warp in referee.composites.warps.items():
        (a, into_a), (b, into_b) = homes.get(first, (first, IDENTITY)), homes.get(second, (second, IDENTITY))
        if a != b and referee.allows(a, b):
            links.setdefault((min(a, b), max(a, b)), (a, b, into_a.after(warp.after(into_b.inverse()))))
    collection, ranked = referee.collection, []
    for (a, b, _), judged in zip(links.values(), referee.judge(list(links.values())), strict=True):
        for host, guest, verdict in ((a, b, judged), (b, a, judged.swapped())):
            fits = collection.is_reference[host] if collection.has_reference else verdict.other_content[1]
            if verdict.is_copy and fits:
                # A source comes before another composite, and then the one that fills more of the guest.
                both = verdict.other_content[0]
                rank = (
                    both,
                    host in referee.composites.nodes,
                    both and not referee.keeps_first(host, guest, verdict),
                )
                ranked.append(
                    ((*rank, -round(area(verdict.regions[1]), 2), -verdict.score, host), guest, verdict)
                )
    offers = defaultdict(list)
    for (*_, host), guest, verdict in sorted(ranked, key=lambda offer: offer[:2]):
        offers[guest].append(_Offer(host, verdict))
    return offers


def _next_wave(
    offers: dict[int, list[_Offer]], attached: dict[int, _Offer], shared: dict[int, Polygon]
) -> dict[int, Link]:
    """Takes the best remaining offer of each free composite. No node is both attached and attached to."""
    wave: dict[int, Link] = {}
    hosts = set(shared)
    for guest, its in offers.items():
        if its and guest not in attached and guest not in hosts:
            host, warp = its[0].host, its[0].verdict.warp
            if host in attached:  # so the picture that the two share may be that one's source
                host, warp = attached[host].host, attached[host].verdict.warp.after(warp)
            if host not in wave:
                del its[0]
                hosts.add(host)
                wave[guest] = host, guest, warp
    return wave


def _checks(link: Link, members: dict[int, Verdict]) -> list[Link]:
    """The composite and its edited copies against a source. Its re-saves show what it shows, and share its verdict."""
    host, _, warp = link
    edited = ((node, verdict) for node, verdict in members.items() if verdict.kind != "same")
    return [link, *((host, node, warp.after(verdict.warp)) for node, verdict in edited)]


def _may_keep(host: int, guest: int, verdict: Verdict, shared: Polygon, referee: Referee) -> bool:
    """A file in a bin keeps none outside, and a composite keeps only files that show one and the same part of it."""
    if referee.collection.has_reference:
        return True
    if _bins(host, referee) > _bins(guest, referee):
        return False
    if not verdict.other_content[0] or not shared or not verdict.regions[0]:
        return True
    centre = np.mean(verdict.regions[0], axis=0)
    return bool(np.all((np.min(shared, axis=0) < centre) & (centre < np.max(shared, axis=0))))


def _bins(node: int, referee: Referee) -> int:
    member = referee.files[node][0].member
    return 0 if member.origin == "caller" else len(bins_around(member.key))

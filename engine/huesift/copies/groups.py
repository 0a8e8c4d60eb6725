"""From clusters of contents to groups of files."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import fields

from huesift.copies.clusters import Clusters
from huesift.copies.files import File
from huesift.copies.keeper import Keeping
from huesift.copies.transform import Polygon
from huesift.copies.verdict import Verdict
from huesift.results import LEVELS, Copy, Group, Member

IDENTICAL = Verdict("identical", 1.0, "the files have the same bytes")
_MEMBER_FIELDS = [field.name for field in fields(Member)]


def as_copy(
    member: Member, verdict: Verdict, same_as: str | None = None, also_shows: tuple[str, ...] = ()
) -> Copy:
    """The second image of a verdict."""
    return Copy(
        **{name: getattr(member, name) for name in _MEMBER_FIELDS},
        kind=verdict.kind,
        score=round(float(verdict.score), 4),
        edits=verdict.edits,
        same_as=same_as,
        outline=() if verdict.kind == "similar" else _rounded(verdict.warp.outline()),
        region=_rounded(verdict.regions[1]),
        keeper_region=_rounded(verdict.regions[0]),
        angle=round(float(verdict.angle), 1),
        other_content=bool(verdict.other_content[1]),
        keeper_other_content=bool(verdict.other_content[0]),
        also_shows=also_shows,
    )


def _rounded(corners: Polygon) -> Polygon:
    return tuple((round(float(x), 4), round(float(y), 4)) for x, y in corners)


def build_groups(
    clusters: Clusters,
    same_as: Mapping[int, int],
    also_shows: Mapping[int, Sequence[int]],
    files: Mapping[int, list[File]],
    keeping: Keeping,
    dismissed: Container[tuple[str, str]],
) -> list[Group]:
    """`same_as` maps a member to a better member that it is the same as, and `also_shows` maps a composite to its
    sources in other clusters. `files` are ordered, best first."""

    def listed(node: int) -> list[File]:
        """The node's best file, then its identical copies, less those dismissed or in the reference."""
        best, *rest = files[node]
        if (best.member.hash, best.member.hash) in dismissed:
            return [best]
        return [best, *(file for file in rest if not file.member.reference)]

    groups = []
    for node, members in clusters.items():
        keeper, *identical = listed(node)
        # Each copy, its verdict against the keeper, and the better file that it is the same as, if any.
        entries: list[tuple[File, Verdict, File | None]] = [
            (file, IDENTICAL, keeper) for file in sorted(identical, key=lambda file: file.member.key)
        ]
        shown: dict[str, tuple[str, ...]] = {}
        for other, verdict in sorted(members.items(), key=lambda member: files[member[0]][0].member.key):
            best, *rest = listed(other)
            shown[best.member.hash] = tuple(
                files[source][0].member.key for source in also_shows.get(other, ())
            )
            better = (
                keeper if verdict.kind == "same" else files[same_as[other]][0] if other in same_as else None
            )
            entries += [(best, verdict, better), *((file, verdict, better or best) for file in rest)]
        if entries:
            copies = [
                as_copy(
                    file.member,
                    verdict,
                    better.member.key if better else None,
                    shown.get(file.member.hash, ()),
                )
                for file, verdict, better in entries
            ]
            # The sort is stable, so the first of equal files is the one that should stay if any must.
            copies.sort(key=lambda copy: (LEVELS.index(copy.kind), copy.same_as is not None, -copy.score))
            others = sorted(
                ((file, verdict) for file, verdict, _ in entries), key=lambda other: other[0].member.hash
            )
            groups.append(Group(keeper.member, keeping.reason(keeper, others), tuple(copies)))
    return sorted(groups, key=lambda group: group.keep)

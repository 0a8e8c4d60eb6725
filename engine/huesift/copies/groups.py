"""From clusters of contents to groups of files."""

from collections.abc import Collection as Container
from collections.abc import Mapping
from dataclasses import fields

from huesift.copies.clusters import Clusters
from huesift.copies.files import File
from huesift.copies.keeper import Keeping
from huesift.copies.verdict import Verdict
from huesift.results import LEVELS, Copy, Group, Member

IDENTICAL = Verdict("identical", 1.0, "the files have the same bytes")
_FACTS = [field.name for field in fields(Member)]


def as_copy(member: Member, verdict: Verdict, same_as: str | None = None) -> Copy:
    """The second image of a verdict."""
    corners = (
        ()
        if verdict.kind == "similar"
        else tuple((round(x, 4), round(y, 4)) for x, y in verdict.warp.outline())
    )
    facts = {name: getattr(member, name) for name in _FACTS}
    score = round(float(verdict.score), 4)
    return Copy(
        **facts, kind=verdict.kind, score=score, edits=verdict.edits, same_as=same_as, outline=corners
    )


def build_groups(
    clusters: Clusters,
    twins: Mapping[int, int],
    files: Mapping[int, list[File]],
    keeping: Keeping,
    dismissed: Container[tuple[str, str]],
) -> list[Group]:
    """`twins` maps a member to a better member that it is the same as. `files` are ordered, best first."""

    def listed(node: int) -> list[File]:
        best, *rest = files[node]
        if (best.member.hash, best.member.hash) in dismissed:
            return [best]
        return [best, *(file for file in rest if not file.member.reference)]

    groups = []
    for node, members in clusters.items():
        keeper, *identical = listed(node)
        entries = [(file, IDENTICAL, keeper.member.key) for file in identical]
        for other, verdict in members.items():
            best, *rest = listed(other)
            twin = keeper if verdict.kind == "same" else files[twins[other]][0] if other in twins else None
            entries.append((best, verdict, twin and twin.member.key))  # type: ignore[arg-type]
            entries += [(file, verdict, (twin or best).member.key) for file in rest]
        if entries:
            copies = [as_copy(file.member, verdict, same_as) for file, verdict, same_as in entries]
            copies.sort(
                key=lambda copy: (LEVELS.index(copy.kind), copy.same_as is not None, -copy.score, copy.key)
            )
            reason = keeping.reason(
                keeper,
                sorted(((file, verdict) for file, verdict, _ in entries), key=lambda e: e[0].member.hash),
            )
            groups.append(Group(keeper.member, reason, tuple(copies)))
    return sorted(groups, key=lambda group: group.keep)

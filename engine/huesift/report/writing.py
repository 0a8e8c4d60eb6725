"""One HTML file that shows groups, search results or flagged images, offline."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from huesift.describe.colours import parse_colour
from huesift.report.answers import Answers
from huesift.report.document import Document
from huesift.report.members import by_doubt, holdings, placed, shown, warp_of
from huesift.report.previews import Pair, Previews, Source, find_sources
from huesift.results import Copy, Group, Hit, Progress, silent
from huesift.review.groups_file import group_record, placement_record
from huesift.review.steps import Step
from huesift.sources.content import Ref
from huesift.sources.entries import ORIGINS, is_url
from huesift.workers.pool import Workers

if TYPE_CHECKING:
    from huesift.store import Snapshot

#: The folders that a page opens with, and the names listed for each.
_MOST_FOLDERS, _MOST_NAMES = 100, 50


@dataclass(frozen=True, slots=True)
class Query:
    """What a search started from: a file's path, an indexed image's key, or colours alone."""

    name: str
    by: Literal["file", "key", "colours"] = "file"
    #: Shares by colour name: those asked for, or the image's own (`Descriptor.colours`).
    colours: Mapping[str, float] = field(default_factory=dict)


def write_dedup_report(
    path: str | os.PathLike[str],
    groups: Sequence[Group],
    *,
    snapshot: "Snapshot | Sequence[Snapshot]",
    workers: Workers,
    progress: Progress = silent,
    swept: Sequence[str] = (),
    steps: Sequence[Step] = (),
    folders: Sequence[Mapping[str, Any]] = (),
) -> None:
    """Write the page on which `groups` are reviewed. Each image is looked up in the snapshots in turn.

    `swept` are the folders in which `apply` looks for links. `steps`, from `forecast_moves` on these groups, save
    working that out again. The page opens with `folders`, each from `review.folder_record`.

    Example:
        write_dedup_report("copies.html", index.duplicates(), snapshot=index.store.snapshot(), workers=Workers())
    """
    answers = Answers(groups, swept, steps, workers, progress)
    sources = find_sources(
        [one.key for group in groups for one in (group.keeper, *group.copies)], _all(snapshot)
    )
    pairs = {
        (group.keep, copy.key): (
            copy,
            Pair(
                sources[group.keep],
                sources[copy.key],
                None if answers.is_redundant(copy, group.keeper) else warp_of(copy),
            ),
        )
        for group in groups
        for copy in group.copies
        if group.keep in sources and copy.key in sources
    }
    with _document(path) as document:
        previews = Previews(document, list(sources.values()), by_doubt(list(pairs.values())))
        previews.render(workers, progress)
        items = []
        for group in groups:
            members = [shown(sources.get(one.key), previews) for one in (group.keeper, *group.copies)]
            for member, one in zip(members, (group.keeper, *group.copies), strict=True):
                if ties := answers.ties(one):
                    member["ties"] = ties
            for member, copy in zip(members[1:], group.copies, strict=True):
                _, pair = pairs.get((group.keep, copy.key), (None, None))
                member |= placed(copy, pair, previews) | answers.of(copy, group.keeper)
                member |= holdings(copy, group.keeper, pair, previews, answers)
            items.append({"record": group_record(group), "members": members})
        summary = list(map(_shortened, folders[:_MOST_FOLDERS]))
        document.finish(
            {"mode": "dedup", "swept": list(swept), "items": items, "disk": answers.disk, "folders": summary}
        )


def write_search_report(
    path: str | os.PathLike[str],
    results: Sequence[tuple[str | Query, Sequence[Hit | Copy]]],
    *,
    snapshot: "Snapshot | Sequence[Snapshot]",
    workers: Workers,
    progress: Progress = silent,
    offset: int = 0,
) -> None:
    """Write a page with each query, a `Query` or a file's path, beside what it found. Ranks start after `offset`.

    Example:
        results = [("beach.jpg", index.search("beach.jpg"))]
        write_search_report("found.html", results, snapshot=index.store.snapshot(), workers=Workers())
    """
    found = [(Query(query) if isinstance(query, str) else query, hits) for query, hits in results]
    keys = [query.name for query, _ in found if query.by == "key"]
    sources = find_sources(keys + [hit.key for _, hits in found for hit in hits], _all(snapshot))
    starts = [
        {"file": Source(query.name), "key": sources.get(query.name), "colours": None}[query.by]
        for query, _ in found
    ]
    pairs = {
        (number, hit.key): (hit, Pair(start, sources[hit.key], warp_of(hit)))
        for number, (start, (_, hits)) in enumerate(zip(starts, found, strict=True))
        for hit in hits
        if start and isinstance(hit, Copy) and hit.key in sources
    }
    with _document(path) as document:
        previews = Previews(
            document, [*filter(None, starts), *sources.values()], by_doubt(list(pairs.values()))
        )
        previews.render(workers, progress)
        items = []
        for number, (start, (query, hits)) in enumerate(zip(starts, found, strict=True)):
            swatches = [(name, parse_colour(name).swatch(), share) for name, share in query.colours.items()]
            members = [shown(start, previews) | {"swatches": swatches, "by": query.by}]
            for rank, hit in enumerate(hits, offset + 1):
                _, pair = pairs.get((number, hit.key), (None, None))
                placing = placed(hit, pair, previews) if isinstance(hit, Copy) else {"warp": "none"}
                own = {"rank": rank, "own": _is_own(query, hit.key)}
                members.append(shown(sources.get(hit.key), previews) | placing | own)
            files = {hit.key: _file(sources.get(hit.key)) | {"meta": hit.meta} for hit in hits}
            record = {
                "keep": query.name,
                "copies": list(map(_hit_record, hits)),
                "files": {query.name: _file(start)} | files,
            }
            items.append({"record": record, "members": members})
        document.finish({"mode": "search", "items": items})


def write_gallery(
    path: str | os.PathLike[str],
    sections: Sequence[tuple[str, Sequence[tuple[str, str]]]],
    *,
    snapshot: "Snapshot",
    workers: Workers,
    progress: Progress = silent,
) -> None:
    """Write a page of indexed images. Each section is a title and its images, each a key and a note.

    Example:
        sections = [("blurred", [("/photos/a.jpg", "sharpness 0.02")])]
        write_gallery("flagged.html", sections, snapshot=index.store.snapshot(), workers=Workers())
    """
    sources = find_sources([key for _, images in sections for key, _ in images], [snapshot])
    metadata = dict(zip(sources, snapshot.metadata(snapshot.find_keys(sources)), strict=True))
    with _document(path) as document:
        previews = Previews(document, list(sources.values()))
        previews.render(workers, progress)
        items = []
        for title, images in sections:
            record = {
                "keep": title,
                "copies": [{"path": key, "note": note} for key, note in images],
                "files": {key: _file(sources.get(key)) | {"meta": metadata.get(key)} for key, _ in images},
            }
            members = [shown(sources.get(key), previews) | {"warp": "none"} for key, _ in images]
            items.append({"record": record, "members": [{}, *members]})
        document.finish({"mode": "gallery", "items": items})


@contextlib.contextmanager
def _document(path: str | os.PathLike[str]) -> Iterator[Document]:
    with open(path, "w", encoding="utf-8", newline="\n") as file:
        yield Document(file)


def _all(snapshot: "Snapshot | Sequence[Snapshot]") -> Sequence["Snapshot"]:
    return snapshot if isinstance(snapshot, Sequence) else [snapshot]


def _shortened(folder: Mapping[str, Any]) -> dict[str, Any]:
    counts = {f"{name}_count": len(folder[name]) for name in ("only_here", "unchecked")}
    return {
        **folder,
        **counts,
        **{name: folder[name][:_MOST_NAMES] for name in ("also_in", "only_here", "unchecked")},
    }


def _file(source: Source | None) -> dict[str, Any]:
    if source is None:
        return {}
    if not isinstance(ref := source.content, Ref):
        return {"origin": "url" if is_url(ref) else "file"}
    return {"size": ref.size, "width": source.width, "height": source.height, "origin": ORIGINS[ref.origin]}


def _hit_record(hit: Hit | Copy) -> dict[str, Any]:
    more = {"kind": hit.kind, "edits": hit.edits, **placement_record(hit)} if isinstance(hit, Copy) else {}
    return {"path": hit.key, "score": float(hit.score), **more}


def _is_own(query: Query, key: str) -> bool:
    """Whether a hit is the very file that was searched for, under any of its names."""
    with contextlib.suppress(OSError, ValueError):
        return key == query.name or (query.by == "file" and os.path.samefile(query.name, key))
    return False

"""One HTML file that shows groups or search results, offline. The page itself is in `page/`."""

import base64
import hashlib
import itertools
import json
import os
import string
from collections.abc import Sequence
from importlib import resources
from typing import TYPE_CHECKING, Any

from huesift.report.thumbnails import Thumbnails
from huesift.results import Copy, Group, Hit, Progress, silent
from huesift.review.groups_file import file_record, group_record
from huesift.review.steps import Step
from huesift.workers.pool import Workers

if TYPE_CHECKING:
    from huesift.store import Snapshot

#: Thumbnails in one script element. The page splits only those that it shows.
_CHUNK = 256
#: An outline whose corners all lie this near the frame's (as shares of it), or beyond, shows nothing.
_FULL_FRAME = 0.015


def write_dedup_report(
    path: str | os.PathLike[str],
    groups: Sequence[Group],
    *,
    snapshot: "Snapshot | Sequence[Snapshot]",
    workers: Workers,
    progress: Progress = silent,
    swept: Sequence[str] = (),
    steps: Sequence[Step] = (),
) -> None:
    """Write the page on which `groups` are reviewed. Each image is looked up in the snapshots in turn.

    `steps` are those of a forecast or a plan: each card then says what `apply` would do without a review.
    """
    planned = {
        step.path: {name: getattr(step, name) for name in ("action", "reason", "holds")} for step in steps
    }
    keys = [member.key for group in groups for member in (group.keeper, *group.copies)]
    thumbnails = Thumbnails(keys, _all(snapshot))
    items = [
        {
            "record": group_record(group),
            "thumbs": [thumbnails.of_key.get(member.key, -1) for member in (group.keeper, *group.copies)],
            "outlines": [_outline(copy) for copy in group.copies],
            "steps": [planned.get(copy.key) for copy in group.copies],
        }
        for group in groups
    ]
    _write(path, {"mode": "dedup", "swept": list(swept), "items": items}, thumbnails, workers, progress)


def write_search_report(
    path: str | os.PathLike[str],
    results: Sequence[tuple[str, Sequence[Hit | Copy]]],
    *,
    snapshot: "Snapshot | Sequence[Snapshot]",
    workers: Workers,
    progress: Progress = silent,
) -> None:
    """Write a page with each query, given by its path, beside what it found."""
    keys = [hit.key for _, hits in results for hit in hits]
    thumbnails = Thumbnails(keys, _all(snapshot), [query for query, _ in results])
    items = [
        {
            "record": {
                "keep": query,
                "copies": [_hit_record(hit) for hit in hits],
                "files": {hit.key: file_record(hit) for hit in hits if isinstance(hit, Copy)},
            },
            "thumbs": [thumbnails.of_file[query], *(thumbnails.of_key.get(hit.key, -1) for hit in hits)],
            "outlines": [_outline(hit) if isinstance(hit, Copy) else None for hit in hits],
        }
        for query, hits in results
    ]
    _write(path, {"mode": "search", "items": items}, thumbnails, workers, progress)


def _all(snapshot: "Snapshot | Sequence[Snapshot]") -> Sequence["Snapshot"]:
    return snapshot if isinstance(snapshot, Sequence) else [snapshot]


def _hit_record(hit: Hit | Copy) -> dict[str, Any]:
    more = {"kind": hit.kind, "edits": hit.edits} if isinstance(hit, Copy) else {}
    return {"path": hit.key, "score": float(hit.score), **more}


def _outline(copy: Copy) -> list[list[float]] | None:
    if all(min(value, 1 - value) < _FULL_FRAME for corner in copy.outline for value in corner):
        return None
    return [[round(float(value), 3) for value in corner] for corner in copy.outline]


def _write(
    path: str | os.PathLike[str],
    data: dict[str, Any],
    thumbnails: Thumbnails,
    workers: Workers,
    progress: Progress,
) -> None:
    page = resources.files(__package__) / "page"
    style = (page / "report.css").read_text("utf-8")
    script = "".join((page / name).read_text("utf-8") for name in ("model.js", "cards.js", "app.js"))
    # With "<" escaped, no name can end the element that holds it.
    text = json.dumps({**data, "chunk": _CHUNK}, separators=(",", ":")).replace("<", "\\u003c")
    fields = {
        "style": style,
        "script": script,
        "style_hash": _digest(style),
        "script_hash": _digest(script),
        "data": text,
        "data_hash": _digest(text),
    }
    head, tail = (page / "report.html").read_text("utf-8").split("$thumbnails")
    with open(path, "w", encoding="utf-8", newline="\n") as file:
        file.write(string.Template(head).substitute(fields))
        rendered = thumbnails.render(workers)
        for number in itertools.count():
            chunk = list(itertools.islice(rendered, _CHUNK))
            if not chunk:
                break
            file.write(f'<script type="text/plain" id="thumbs-{number}">{",".join(chunk)}</script>\n')
            progress("thumbnails", number * _CHUNK + len(chunk), len(thumbnails))
        file.write(string.Template(tail).substitute(fields))


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()

"""Groups of real files, as a sweep would list them, for the tests of apply and of the report."""

import json
from pathlib import Path

import xxhash

from huesift.results import Copy, Group, Member
from huesift.review.groups_file import group_record


def facts(path, **more):
    data = Path(path).read_bytes()
    known = {"hash": xxhash.xxh3_128_hexdigest(data), "size": len(data), "width": 800, "height": 600}
    return {"key": str(path), "origin": "file", **known, **more}


def copy(path, kind="identical", **more):
    return Copy(**{"kind": kind, "score": 1.0, **facts(path, **more)})


def group(keep, *copies, **more):
    """Plain paths among `copies` are claimed to be identical to `keep`."""
    members = tuple(member if isinstance(member, Copy) else copy(member) for member in copies)
    return Group(Member(**facts(keep, **more)), "the first name", members)


def record(keep, *copies, decisions=(), swept=(), **more):
    line = group_record(group(keep, *copies, **more), swept)
    for entry, decision in zip(line["copies"], decisions, strict=False):
        entry["decision"] = decision
    return line


def save(path, *records):
    path.write_text("".join(json.dumps(line) + "\n" for line in records))
    return path


def put(path, data=b"one picture"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def contents(folder):
    """Every regular file below `folder` but the journal and its lock."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {
        path: path.read_bytes() for path in files if path.name not in (".huesift-journal", ".huesift-lock")
    }

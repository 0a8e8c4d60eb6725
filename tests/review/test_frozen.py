"""A groups file and a journal as version 0.1 wrote them, with ROOT in place of the folder that it ran in."""

import json
import re
from pathlib import Path

import pytest

from huesift.review import apply_plan, plan_moves, undo_moves
from huesift.review.journal import JOURNAL
from tests.support.listed import contents, put
from tests.support.platforms import mirrored

FROZEN = Path(__file__).parents[1] / "frozen" / "clearing-0.1"
COPIES = ("photos/b.jpg", "photos/old/c.jpg")


@pytest.fixture
def photo():
    return (FROZEN / "a.jpg").read_bytes()


def thawed(name, root):
    def as_written_here(found):
        return json.dumps(str((root if found[1] else mirrored("", root)) / found[2]))

    return re.sub(r'"(/?)ROOT/?([^"]*)"', as_written_here, (FROZEN / name).read_text()).encode()


def test_groups_file_applies(tmp_path, photo):
    keep, *_ = (put(tmp_path / name, photo) for name in ("photos/a.jpg", *COPIES))
    groups = put(tmp_path / "groups.jsonl", thawed("groups.jsonl", tmp_path))
    apply_plan(plan_moves(groups, tmp_path / "out"))
    assert list(contents(tmp_path / "photos")) == [keep]


def test_journal_is_resumed_and_undone(tmp_path, photo):
    out = tmp_path / "out"
    put(out / JOURNAL, thawed("journal.jsonl", tmp_path))
    for path in (tmp_path / "photos/a.jpg", *(mirrored(out, tmp_path / name) for name in COPIES)):
        put(path, photo)
    groups = put(tmp_path / "groups.jsonl", thawed("groups.jsonl", tmp_path))
    assert [step.reason for step in plan_moves(groups, out).steps] == ["by an earlier run"] * 2
    assert [step.action for step in undo_moves(out)] == ["restored"] * 2
    assert list(contents(tmp_path / "photos").values()) == [photo] * 3

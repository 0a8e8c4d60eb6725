"""Collages and screenshots in sweeps. The matches and verdicts are handed in, so that only the grouping is tested."""

import itertools
import json
import os
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import huesift
from bench.lookalikes import scene
from huesift.cli.finding import compare, search
from huesift.copies import checking, lookup, proving, sweep
from huesift.copies.matches import matches_of, merged
from huesift.copies.transform import IDENTITY, Transform
from huesift.copies.verdict import Verdict
from huesift.review import group_record, key_lists
from huesift.review.contents import Likeness
from huesift.review.planner import _as_edited

WHOLE = (0, 0, 1, 1)
LEFT, RIGHT, CORNER = (0, 0, 0.55, 1), (0.55, 0, 1, 1), (0, 0, 0.4, 0.4)


def shows(box, *, other=True, of=WHOLE):
    """The verdict on a photo, and a file that shows the part `of` it in `box`."""
    inside, part = Transform.onto(*box), Transform.onto(*of)
    return Verdict(
        "edited",
        0.9,
        edits=("pasted",) if other else ("crop",),
        warp=part.after(inside.inverse()),
        better=1 if other else -1,
        regions=(part.outline(), inside.outline()),
        other_content=(of != WHOLE, other),
    )


SAME = Verdict("same", 1.0, better=1)


@pytest.fixture
def staged(tmp_path, monkeypatch):
    """`staged(verdicts)` writes a different scene for each name, and has sweeps find just those verdicts."""

    def stage(verdicts):
        paths = {name: tmp_path / "photos" / f"{name}.png" for name in sorted({*itertools.chain(*verdicts)})}
        for seed, path in enumerate(paths.values()):
            path.parent.mkdir(parents=True, exist_ok=True)
            scene(seed, (64, 48)).save(path)
        names = {path.read_bytes(): name for name, path in paths.items()}
        both = verdicts | {(b, a): verdict.swapped() for (a, b), verdict in verdicts.items()}

        def judge(first, second, *_, **__):
            return both.get((names[first], names[second]), Verdict("different", 0))

        def discover(self, queries, hidden):
            self._files.load(range(len(self._collection)))
            node = {names[read(held[0].member.key)]: node for node, held in self._files.items()}
            return merged(
                *(
                    matches_of(np.array([node[a]]), np.array([node[b]]), 0.9 - at / 100, verdict.warp)
                    for at, ((a, b), verdict) in enumerate(verdicts.items())
                )
            )

        monkeypatch.setattr(checking, "_judge", judge)
        monkeypatch.setattr(proving, "weighed", lambda verdict, _: verdict)  # the files are unrelated scenes
        monkeypatch.setattr(sweep._Sweep, "_discover", discover)
        monkeypatch.setattr(lookup, "compare", judge)
        return paths

    return stage


@pytest.fixture
def index(tmp_path):
    with huesift.Index.open(tmp_path / "index", create=True, workers=1) as index:
        yield index


def read(path):
    with open(path, "rb") as file:
        return file.read()


def stem(key):
    return os.path.splitext(os.path.basename(key))[0]


def named(groups):
    return {
        stem(group.keep): {stem(copy.key): [*map(stem, copy.also_shows)] for copy in group.copies}
        for group in groups
    }


COLLAGE = {
    ("b", "collage"): shows(RIGHT),
    ("a", "collage"): shows(LEFT),
    ("collage", "resave"): SAME,
    ("b", "b2"): SAME,
}


@pytest.mark.parametrize("keep", ["best", "largest", "oldest"])
def test_a_collage_goes_to_its_largest_photo_and_names_the_others(staged, index, keep):
    paths = staged({pair: verdict for pair, verdict in COLLAGE.items() if verdict is not SAME})
    os.utime(paths["collage"], (1e6, 1e6))
    index.add(list(paths.values()))
    assert named(index.duplicates(keep=keep)) == {"a": {"collage": ["b"]}}
    assert index.duplicates("same") == []


def test_its_own_copies_go_with_it_and_only_they_are_dropped(staged, index):
    paths = staged(COLLAGE)
    twin = shutil.copy(paths["collage"], paths["collage"].with_name("collage twin.png"))
    index.add([*paths.values(), twin])
    groups = index.duplicates()
    assert named(groups) == {
        "a": {name: ["b"] for name in ("collage", "collage twin", "resave")},
        "b": {"b2": []},
    }
    assert [copy.same_as and stem(copy.same_as) for copy in groups[0].copies] == [None, "collage", "collage"]
    assert [*map(stem, key_lists(index, groups).drop)] == ["b2", "collage twin", "resave"]
    record = json.loads(json.dumps(group_record(groups[0])))["copies"][0]
    assert record["region"] == [[0, 0], [0.55, 0], [0.55, 1], [0, 1]]
    assert record["keeper_region"] == [[0, 0], [1, 0], [1, 1], [0, 1]]
    assert (record["other_content"], record["also_shows"]) == (True, [str(paths["b"])])


def test_it_moves_only_after_a_review(staged, index, tmp_path):
    index.add(list(staged({("a", "shot"): shows(LEFT)}).values()))
    (group,) = index.duplicates()
    (step,) = huesift.plan_moves([group], tmp_path / "aside", level="edited", workers=1).steps
    assert (step.action, step.holds) == ("stay", ("other content",))
    for change, action in (({"other_content": False}, "stay"), ({"decision": "move"}, "move")):
        record = group_record(group)
        record["copies"][0] |= change
        (tmp_path / "groups.json").write_text(json.dumps(record))
        (step,) = huesift.plan_moves(
            tmp_path / "groups.json", tmp_path / "aside", level="edited", workers=1
        ).steps
        assert step.action == action


def test_a_photo_does_not_move_for_a_file_that_shows_it():
    assert _as_edited(Likeness("edited", False, (False, False))) == "edited"
    assert "other content" in _as_edited(Likeness("edited", False, (False, True))).reason


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_photos_that_read_as_crops_of_a_known_collage_are_not_joined_by_it(staged, index, order):
    verdicts = [
        (("a", "collage"), shows(CORNER, other=False)),
        (("b", "collage"), shows((0, 0.5, 0.3, 1), other=False)),
        (("c", "collage"), shows(RIGHT)),
    ]
    index.add(list(staged(dict(verdicts[at] for at in order)).values()))
    assert named(index.duplicates()) == {"c": {"collage": ["a", "b"]}}


def test_a_screenshot_reaches_its_source_through_another(staged, index):
    verdicts = {("a", "feed"): shows(LEFT), ("feed", "chat"): shows(CORNER, of=LEFT)}
    paths = staged(verdicts | {("a", "chat"): shows(CORNER)})
    discover = sweep._Sweep._discover
    index.add(list(paths.values()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweep._Sweep, "_discover", lambda *args: discover(*args)[:2])
        assert named(index.duplicates()) == {"a": {"feed": [], "chat": []}}


def test_without_its_sources_a_collage_keeps_the_files_of_one_photo_only(staged, index):
    verdicts = {("collage", "x"): shows(LEFT, of=LEFT), ("collage", "y"): shows(CORNER, of=RIGHT)}
    index.add(list(staged(verdicts).values()))
    assert named(index.duplicates()) == {"collage": {"x": []}}


def test_a_source_in_a_bin_keeps_nothing(staged, index):
    paths = staged({(".Trash/a", "collage"): shows(LEFT), ("b", "collage"): shows(RIGHT)})
    index.add(list(paths.values()))
    assert named(index.duplicates()) == {"b": {"collage": ["a"]}}


@pytest.mark.parametrize(
    ("reference", "expected"),
    [(["a", "b"], {"a": {"collage": ["b"]}}), (["collage"], {"collage": {"a": [], "b": []}})],
)
def test_a_leak_is_listed_whichever_side_has_the_collage(staged, index, reference, expected):
    paths = staged({pair: verdict for pair, verdict in COLLAGE.items() if verdict is not SAME})
    index.add([path for name, path in paths.items() if name not in reference])
    groups = index.duplicates(against=[paths[name] for name in reference])
    assert named(groups) == expected
    assert key_lists(index, groups).keep == []


def test_two_crops_that_share_nothing_both_join_their_source(staged, index):
    crops = {(name, "a"): shows(box, other=False) for name, box in (("left", CORNER), ("right", RIGHT))}
    index.add(list(staged(crops).values()))
    groups = index.duplicates()
    assert named(groups) == {"a": {"left": [], "right": []}}
    assert len(key_lists(index, groups).drop) == 2


def test_the_commands_say_where_a_crop_lies(index, tmp_path):
    scene(0).save(tmp_path / "photo.png")
    scene(0).crop((120, 0, 480, 360)).save(tmp_path / "crop.png")
    index.add(tmp_path / "crop.png")

    def run(command, *args):
        return json.loads(CliRunner().invoke(command, [*map(str, args), "--format", "jsonl"]).stdout)

    (hit,) = run(search, tmp_path / "photo.png", "--index", index.path, "--copies")["hits"]
    verdict = run(compare, tmp_path / "photo.png", tmp_path / "crop.png")
    for region, own in ((hit["keeper_region"], hit["region"]), verdict["regions"]):
        assert np.min(region, axis=0) == pytest.approx((0.25, 0), abs=0.01)
        assert np.ptp(own, axis=0) == pytest.approx(IDENTITY.apply(1, 1), abs=0.01)
    assert (hit["other_content"], verdict["other_content"]) == (False, [False, False])

"""Metadata and quick indexes, through the public API and the command line."""

import copy
import enum
import json
import pickle
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import huesift
from huesift.cli import main
from huesift.meta import MAX_FIELDS, MAX_TEXT_CHARACTERS
from tests.store.test_frozen import FROZEN, drawn
from tests.support.indexed import jpeg, jpegs, pack, write

TEXTS = ["", " ", "7", "a\0b", "=1+1", "\x1b[31m\n", "é", "e\u0301", "caf\udce9", "\ud83d\ude00", "😀", '"\\']


@pytest.fixture
def index(tmp_path):
    with huesift.Index.open(tmp_path / "index", create=True, workers=1) as index:
        yield index


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    write(folder, {"a.jpg": jpeg(1), "b.jpg": jpeg(2), "bad.jpg": b"nonsense"})
    pack(folder / "more.tar", jpegs(2, 10))
    return folder


def test_any_value_comes_back_and_matches_only_itself(index):
    values = [*TEXTS, "x" * MAX_TEXT_CHARACTERS, 7, 0, -(2**63), 2**63 - 1]
    index.add([("first", drawn(0))])
    index.add([(str(at), drawn(1), {"a/b é": value}) for at, value in enumerate(values)])
    for _ in ("in the log", "in a shard"):
        with huesift.Index.open(index.path) as other:
            snapshot = other.store.snapshot()
            for at, value in enumerate(values):
                assert other.meta(str(at)) == {"a/b é": value}
                assert snapshot.keys(snapshot.matching({"a/b é": value}).slots) == [str(at)]
        index.compact()


def test_results_carry_read_only_metadata(index):
    class Kind(str, enum.Enum):  # noqa: UP042
        SHOES = "shoes"

    meta = {"seller": 7, "kind": "shoes"}
    assert index.add_if_new("a", drawn(1), meta={"seller": np.int32(7), "kind": Kind.SHOES, "sale": None})
    index.add(("b", drawn(1), {"seller": 9}))
    (hit, _), (group,) = index.search(drawn(1)), index.duplicates()
    assert hit.meta == group.keeper.meta == meta and group.copies[0].meta == {"seller": 9}
    assert {copy.key: copy.meta for copy in index.copies_of(drawn(1))} == {"a": meta, "b": {"seller": 9}}
    assert pickle.loads(pickle.dumps(group)) == copy.deepcopy(group) == group and len({group, group}) == 1
    assert json.loads(json.dumps(hit.meta)) == meta
    with pytest.raises(TypeError, match="set_meta"):
        hit.meta["seller"] = 8


def test_fields_that_are_not_named_keep_their_values(index):
    index.add(
        [("a", drawn(1), {"seller": 7, "kind": "shoes"})],
        meta={"seller": 1, "shop": "x"},
        labels={"a": "cat"},
    )
    index.add([("a", drawn(2))])
    assert index.add_if_new("a", drawn(3), meta={"kind": "bags"})
    index.set_meta("a", {"shop": None, "price": 5})
    assert index.meta("a") == {"seller": 7, "kind": "bags", "label": "cat", "price": 5}
    with pytest.raises(huesift.InputError, match="no image has the key 'b'"):
        index.set_meta(["a", "b"], {"seller": 8})
    assert index.meta("a")["seller"] == 7


def test_sources_get_metadata_without_being_read_again(index, photos):
    first = index.add(photos, meta={"seller": 7})
    summary = index.add(photos, meta={"year": 2020})
    assert (summary.unchanged, len(summary.ids)) == (4, 5)
    assert summary.skipped == first.skipped and first.skipped[0].reason
    (photos / "a.jpg").rename(photos / "moved.jpg")
    index.add(photos)
    assert [index.meta(key) for key in sorted(index.keys())] == [{"seller": 7, "year": 2020}] * 4
    assert index.remove(where={"year": 2020}) == 5  # the unreadable file's row too


@pytest.mark.parametrize(
    ("meta", "cause"),
    [
        ({"price": 1.5}, "float"),
        ({"tags": ["a"]}, "list"),
        ({"id": 2**63}, "64-bit"),
        ({"text": "x" * (MAX_TEXT_CHARACTERS + 1)}, "characters"),
        ({"": 1}, "named"),
        ({"a=b": 1}, "named"),
        ({7: 1}, "named"),
        ({str(number): 1 for number in range(MAX_FIELDS + 1)}, "fields"),
        ({str(number): 1 for number in range(MAX_FIELDS)}, "fields"),
        ("seller=7", "dict"),
    ],
)
def test_bad_metadata_is_refused_and_changes_nothing(index, meta, cause):
    index.add([("a", drawn(1), {"seller": 7})])
    for call in (
        lambda: index.add([("b", drawn(2), meta)]),
        lambda: index.add([("b", drawn(2))], meta=meta),
        lambda: index.add_if_new("b", drawn(2), meta=meta),
        lambda: index.set_meta("a", meta),
    ):
        with pytest.raises(huesift.InputError, match=cause):
            call()
    assert index.keys() == ["a"] and index.meta("a") == {"seller": 7}


def test_a_field_is_misspelt_only_if_no_image_has_had_it(index):
    def matching(*conditions, **options):
        return index.store.snapshot().matching(*conditions, **options).count

    assert matching({"seller": 7}) == 0
    index.add([("a", drawn(1))])
    assert matching(None, {"seller": 7}, bringing={"seller": 7}) == 1
    with pytest.raises(huesift.InputError, match="no image has the field 'seller'"):
        matching(None, {"seller": 7})
    index.add([("b", drawn(2), {"seller": 7})])
    with pytest.raises(huesift.InputError, match="holds whole numbers"):
        matching({"seller": "7"})
    assert matching({"seller": range(9)}) == matching({"seller": np.array([7])}) == 1
    index.remove("b", erase=True)
    assert matching({"seller": 7}) == 0


def test_a_quick_index_gains_keypoints_and_never_loses_them(index, photos, tmp_path):
    with huesift.Index.open(index.path, quick=True, workers=1) as quick:
        quick.add(photos, meta={"seller": 7}, labels={photos / "a.jpg": "cat"})
        quick.add([("upload", index.describe(drawn(1)))])
        assert not any(segment.has("keypoint_count") for segment in quick.store.snapshot().segments)
        assert quick.add(photos).unchanged == 4 and quick.stats().without_keypoints == 5
        (photos / "a.jpg").rename(photos / "moved.jpg")
        assert index.add(photos).added == 4 and index.add(photos).unchanged == 4
        assert index.meta(photos / "moved.jpg") == {"seller": 7, "label": "cat"}
        (photos / "moved.jpg").rename(photos / "a.jpg")
        write(photos, {"new.jpg": jpeg(5)})
        assert quick.add(photos).moved == 1
    index.add([("described as quick", huesift.Index.open(index.path, quick=True).describe(drawn(2)))])
    index.compact()
    with huesift.Index.open(tmp_path / "merged", create=True, quick=True) as merged:
        merged.merge(index)
        assert merged.stats().without_keypoints == index.stats().without_keypoints == 3
        assert merged.meta(photos / "a.jpg")["label"] == "cat"


def test_known_content_without_keypoints_is_described_again(tmp_path):
    with huesift.Index.open(shutil.copytree(FROZEN[0], tmp_path / "index")) as index:
        index.add([("drawn-0", drawn(0)), ("again", drawn(1))])
        assert (len(index), index.stats().without_keypoints) == (23, 21)
        assert index.meta("drawn-0") == {"label": "even"} and index.meta("again") == {}


def test_commands(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*args, status=0, index="shop"):
        result = CliRunner().invoke(main, [*args, "--index", index])
        assert result.exit_code == status, result.output
        return result

    def record(*args, **options):
        return json.loads(run(*args, "--format", "jsonl", **options).stdout)

    write(tmp_path / "other", {"c.jpg": jpeg(1)})
    run("index", "photos", "--quick", "--meta", "seller=7", "--meta", "zip=01234", "--meta", "note=a=b")
    run("index", "other", "--meta", "seller=x9", "--workers", "1")
    for wrong in (["seller"], ["seller=1", "--meta", "seller=2"]):
        run("index", "photos", "--meta", *wrong, status=2)
    meta = {"seller": 7, "zip": "01234", "note": "a=b"}
    assert record("search", "photos/b.jpg", "-k", "1")["hits"][0]["meta"] == meta
    assert record("dedup", "--quick")["files"][str(photos / "a.jpg")]["meta"] == meta
    assert "4 images without keypoints" in run("dedup").stderr
    assert (record("info")["without_keypoints"], record("info")["fields"]) == (4, sorted(meta))
    run("backup", "--to", "copy")
    run("remove", "--erase", status=2)
    assert "did you mean" in run("remove", "--where", "seler=7", status=1).stderr
    run("remove", "--where", "seller=7", "--where", "seller=8", "--erase")
    run("remove", "photos/a.jpg", "--erase")
    assert (record("info")["images"], record("info", index="copy")["images"]) == (1, 5)

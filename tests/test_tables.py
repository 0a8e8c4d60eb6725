"""Results as rows, and as pictures in a notebook."""

import base64
import dataclasses
import io
import pickle
import re

import pytest
from PIL import Image

import huesift
from huesift.demo import draw_scene

HOSTILE = '<script>alert("x")</script>'


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """Results that outlive their index's `with` block."""
    scene = draw_scene(1).convert("RGB").reduce(4)
    images = {
        HOSTILE: scene,
        "b": scene,
        "dark": draw_scene(2).convert("RGB").reduce(4).point(lambda v: v // 4),
    }
    folder = tmp_path_factory.mktemp("index")
    with huesift.Index.open(folder, create=True, quick=True, loader=images.get, workers=1) as index:
        index.add(
            [
                (HOSTILE, scene, {"label": HOSTILE, "size": 3}),
                ("b", scene, {"size": "XL"}),
                ("dark", images["dark"]),
            ]
        )
        return {
            "groups": index.duplicates("identical"),
            "hits": index.search(scene, 3),
            "many": index.search_many([scene, scene], 2, explain=True),
            "copies": index.copies_of(scene),
            "audits": index.audit(),
        }


@pytest.mark.parametrize(
    ("name", "count"), [("groups", 2), ("hits", 3), ("many", 4), ("copies", 2), ("audits", 1)]
)
def test_one_flat_row_and_one_picture_for_each_image(found, name, count):
    rows = huesift.table(found[name])
    assert len(rows) == count
    assert all(list(row) == list(rows[0]) for row in rows)
    assert all(
        value is None or type(value) in (str, int, float, bool) for row in rows for value in row.values()
    )
    page = found[name]._repr_html_()
    pictures = [Image.open(io.BytesIO(base64.b64decode(text))) for text in re.findall('base64,([^"]*)', page)]
    assert [picture.size for picture in pictures] == [(160, 120)] * count
    assert "<script" not in page


def test_columns(found):
    rows = sorted(huesift.table(found["groups"]), key=lambda row: row["key"])
    assert [(row["group"], row["label"], row["meta_size"]) for row in rows] == [
        (1, HOSTILE, "3"),
        (1, None, "XL"),
    ]
    assert sorted((row["keep"], row["kind"]) for row in rows) == [(False, "identical"), (True, "keep")]
    assert [(row["query"], row["rank"]) for row in huesift.table(found["many"])] == [
        (0, 1),
        (0, 2),
        (1, 1),
        (1, 2),
    ]
    assert huesift.table(found["audits"][0])[0]["dark"] is True
    assert huesift.table([]) == []
    with pytest.raises(huesift.InputError, match="give groups"):
        huesift.table("photos/")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_data_frames_take_late_fields_and_any_name(library):
    hits = [huesift.Hit(f"{at}", 1.0, at) for at in range(150)]
    hits.append(huesift.Hit("caf\udce9", 1.0, 150, meta=huesift.Meta(seller=7, label="shoe")))
    frame = pytest.importorskip(library).DataFrame(huesift.table(hits))
    assert [frame[name][150] for name in ("key", "seller", "label")] == ["caf\\udce9", 7, "shoe"]


def test_results_stay_plain(found):
    hits = found["hits"]
    assert isinstance(hits, list)
    assert pickle.loads(pickle.dumps(hits)) == hits == list(hits)
    assert list(dataclasses.asdict(hits[0])) == ["key", "score", "id", "ranks", "meta"]
    assert hits[:0]._repr_html_() is None


def test_display_is_bounded(found):
    for name, most in (("hits", 80), ("groups", 20)):
        many = found[name][:1]
        assert many._repr_html_() == many[0]._repr_html_()
        many *= 500
        page = many._repr_html_()
        assert page.count("<img") == most
        assert re.search("and 4.0 more", page)

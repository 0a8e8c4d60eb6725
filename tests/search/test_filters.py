"""`where`, `unless` and `offset` on queries, and queries from a stored key."""

import inspect
import io
import subprocess
import sys

import numpy as np
import pytest

import huesift
from huesift.demo import draw_scene
from huesift.search import arrange, neighbours


def jpeg(image, quality=90):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    """4,800 tiles in one shard with cells. A tile's scene follows its looks, and its seller does not."""
    scenes = [np.asarray(draw_scene(seed)) for seed in range(4)]
    items = (
        (f"{n}-{y}-{x}", scene[y : y + 20, x : x + 20], {"scene": n, "seller": (x // 20 + 7 * y // 20) % 50})
        for n, scene in enumerate(scenes)
        for y in range(0, 600, 20)
        for x in range(0, 800, 20)
    )
    with (
        pytest.MonkeyPatch.context() as patch,
        huesift.Index.open(tmp_path_factory.mktemp("tiles"), create=True, quick=True) as index,
    ):
        patch.setattr(arrange, "CELLS_FROM", 1000)
        index.add(items)
        index.compact()
        index.add([("late", scenes[0][5:25, 5:25], {"scene": 0, "seller": 3})])
        index.remove(["0-0-60", "1-20-0"])
        yield index


@pytest.mark.parametrize("scanned, gathered", [(1 << 14, 1 << 17), (0, 1 << 17), (0, 0)])
@pytest.mark.parametrize(
    "rule",
    [
        {"where": {"seller": 3}},
        {"where": {"scene": [1, 2]}},
        {"unless": {"scene": 0}, "where": {"seller": [3, 4]}},
    ],
)
def test_a_filtered_search_is_the_plain_ranking_less_what_is_left_out(
    tiles, monkeypatch, rule, scanned, gathered
):
    monkeypatch.setattr(neighbours, "_MAX_SCANNED", scanned)
    monkeypatch.setattr(neighbours, "_MAX_GATHERED", gathered)
    for segment in tiles.store.snapshot().segments:
        segment.cache.clear()
    allowed, query = set(tiles.ids(**rule).tolist()), tiles.descriptor("0-400-300")
    for method in ("default", "hsv"):
        everything = tiles.search(query, len(tiles), method=method, exact=True)
        expected = [hit for hit in everything if hit.id in allowed]
        assert tiles.search(query, 10, method=method, **rule) == expected[:10]
        assert tiles.search(query, 5, offset=5, method=method, **rule) == expected[5:10]
        assert tiles.search(query, 10_000, method=method, **rule) == expected
    wide = {"hue_min": 0.5, "hue_max": 0.5}
    assert set(tiles.prefilter(query, **wide, **rule)) == allowed & set(tiles.prefilter(query, **wide))


def test_a_removal_reaches_a_filter_that_was_used_before(tiles):
    query = tiles.descriptor("3-400-300")
    first, second = tiles.search(query, 2, where={"scene": 3})
    tiles.remove(first.key)
    assert tiles.search(query, 1, where={"scene": 3}) == [second]


def test_a_misspelt_field_is_an_error_in_every_call(tiles):
    query = tiles.descriptor("late")
    for call in (tiles.search, tiles.prefilter, tiles.copies_of):
        with pytest.raises(huesift.InputError, match="did you mean 'seller'"):
            call(query, where={"seler": 3})
    with pytest.raises(huesift.InputError, match="seler"):
        tiles.duplicates(unless={"seler": 3})
    with pytest.raises(huesift.InputError, match="seler"):
        tiles.add_if_new("new", draw_scene(9), meta={"seller": 3}, unless={"seler": 3})


def test_a_sellers_own_photos_do_not_count_and_are_never_loaded(tmp_path):
    scene, stored, loaded = draw_scene(1, (320, 240)), {}, []
    with huesift.Index.open(
        tmp_path, create=True, loader=lambda key: loaded.append(key) or stored[key]
    ) as index:

        def upload(key, data, seller):
            stored[key] = data
            return index.add_if_new(key, data, meta={"seller": seller}, unless={"seller": seller})

        assert all(upload(f"own-{quality}", jpeg(scene, quality), 7) for quality in range(40, 95))
        assert not loaded
        stored["other"] = jpeg(scene.crop((30, 20, 300, 230)))
        index.add([("other", stored["other"], {"seller": 8})])
        assert [copy.key for copy in upload("again", jpeg(scene), 7).copies] == ["other"]
        assert "again" not in index and set(loaded) == {"other"}
        found = index.copies_of_many([jpeg(scene), draw_scene(5)], where={"seller": 8})
        assert [[copy.key for copy in copies] for copies in found] == [["other"], []]
        assert not index.duplicates(where={"seller": 8}) and set(loaded) == {"other"}
        assert {copy.kind for copy in index.copies_of(index.descriptor("other"))} == {"identical", "edited"}


def test_a_stored_descriptor_equals_the_images(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(jpeg(draw_scene(2)))
    with huesift.Index.open(tmp_path / "index", create=True) as index:
        index.add(path)
        assert index.search(index.descriptor(path)) == index.search(path)
        assert np.allclose(index.descriptor(path).hsv, index.describe(path).hsv, atol=0.005)
        with pytest.raises(huesift.InputError, match="no image has the key"):
            index.descriptor("absent")


def test_every_call_of_an_index_documents_its_arguments_and_has_an_example():
    for name, call in inspect.getmembers(huesift.Index, callable):
        if not name.startswith("_"):
            missing = [
                each for each in inspect.signature(call).parameters if each not in ("self", *_words(call))
            ]
            assert not missing and "Example" in _words(call), name


def _words(call):
    return "".join(letter if letter.isalnum() or letter == "_" else " " for letter in call.__doc__).split()


def test_a_type_checker_catches_slips(tmp_path):
    pytest.importorskip("mypy")
    slips = [
        "index.search(3.5)",
        "index.search('a', method='nope')",
        "index.duplicates(level='smae')",
        "huesift.Indx",
    ]
    right = "index.search(b'', where={'seller': [7, 9]}); index.add([('a', b'', {'seller': 7}), 'photos/'])"
    (script := tmp_path / "use.py").write_text(
        "\n".join([*slips, right]).join(["import huesift; index = huesift.Index.open('x')\n", ""])
    )
    command = [sys.executable, "-m", "mypy", str(script)]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    assert {line.split("use.py:")[1][0] for line in lines if "use.py:" in line} == set("2345")

import logging
import os
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import huesift
from bench.travel import composites
from huesift.copies import join, keypoints, tables
from huesift.copies.checking import Checker
from huesift.copies.matches import as_links, matches_of, merged
from huesift.copies.reading import Location
from huesift.copies.transform import IDENTITY, Transform
from huesift.search import keypoint_index
from huesift.store import shard_writing
from huesift.workers.pool import Workers
from tests.support.pictures_in_memory import jpeg
from tests.support.textures import texture


def turned(seed):
    return texture(seed).rotate(33, Image.Resampling.BICUBIC, expand=True)


def collage(*seeds):
    return composites.collage(map(texture, seeds), Random(0), gutters=True)


def feed(seed):
    """One photo in an interface that is always the same."""
    screen = Image.new("RGB", (400, 800), "white")
    draw, rng = ImageDraw.Draw(screen), Random(0)
    for y in (*range(20, 200, 45), *range(540, 780, 45)):
        draw.ellipse((12, y, 44, y + 32), rng.choice(["navy", "teal", "crimson"]))
        draw.text((56, y), "".join(rng.choices("aeiou nrstlkg", k=24)), "black", font_size=24)
    screen.paste(texture(seed).resize((400, 300)), (0, 220))
    return screen


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for seed in range(6):
        texture(seed).save(folder / f"{seed}.jpg", quality=92)
    return folder


@pytest.fixture
def edits(tmp_path):
    (folder := tmp_path / "edits").mkdir()
    turned(0).save(folder / "turned.jpg")
    ImageOps.mirror(texture(1).crop((200, 40, 440, 220))).save(folder / "corner.jpg")
    return folder


@pytest.fixture
def files():
    return {}


@pytest.fixture
def index(tmp_path, files):
    with huesift.Index.open(tmp_path / "index", create=True, loader=files.get) as index:
        yield index


@pytest.fixture
def client():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, scheduler_kwargs=scheduler, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def named(groups):
    return {os.path.basename(g.keep): {os.path.basename(copy.key) for copy in g.copies} for g in groups}


EDITS = {"0.jpg": {"turned.jpg"}, "1.jpg": {"corner.jpg"}}


def test_every_call_finds_a_turn_and_a_deep_crop(index, photos, edits, tmp_path):
    index.add(photos)
    for source, (name,) in EDITS.items():
        assert [copy.key for copy in index.copies_of(edits / name)] == [str(photos / source)]
        assert not index.add_if_new(name, edits / name, level="edited").added
        assert huesift.compare(edits / name, photos / source).kind == "edited"
    with huesift.Index.open(tmp_path / "other", create=True) as other:
        other.add(edits)
        assert named(other.duplicates(against=index)) == EDITS
    assert index.duplicates() == []
    index.add(edits)
    assert named(index.duplicates()) == EDITS


def test_a_quick_sweep_uses_no_keypoints_and_rows_that_gain_them_are_new(
    photos, edits, tmp_path, monkeypatch
):
    def sweep(*, quick, add):
        with huesift.Index.open(tmp_path / "index", create=True, quick=quick) as index:
            index.add([photos, edits][:add])
            return named(index.duplicates())

    with monkeypatch.context() as patch:
        patch.delattr(tables.Part, "votes")
        assert sweep(quick=True, add=2) == sweep(quick=False, add=0) == {}
    assert sweep(quick=False, add=2) == EDITS
    assert sweep(quick=True, add=0) == {}


def test_a_cluster_finds_the_same(index, photos, edits, tmp_path, client):
    index.add([photos, edits])
    with huesift.Index.open(tmp_path / "index", client=client) as remote:
        assert named(remote.duplicates()) == EDITS


def test_a_shard_stores_its_index_and_lookups_obey_removals_and_masks(index, files, monkeypatch):
    monkeypatch.setattr(shard_writing, "ARRANGED_ROWS", 4)
    files |= {str(seed): jpeg(texture(seed)) for seed in range(8)}
    index.add(files.items())
    index.compact()
    index.remove(["3"])
    monkeypatch.delattr(keypoint_index, "index_arrays")
    assert sorted(copy.key for copy in index.copies_of(collage(1, 2, 3, 4))) == ["1", "2", "4"]
    snapshot = index.store.snapshot()
    allowed = np.arange(snapshot.end) == snapshot.find_keys(["2"])
    matches, slots = keypoints.match_indexed(index.describe(collage(1, 2, 3, 4)).row, snapshot, allowed)
    assert snapshot.keys(slots[matches["second"] - 1]) == ["2"]


def proposed(index, monkeypatch):
    """The pairs of keys that a sweep's keypoints propose."""
    found, by_keypoints = set(), join.Join._by_keypoints

    def record(self, *args):
        snapshot = self.collection.snapshots[0]
        keys = snapshot.keys(self.collection.slot[self.collection.described])
        found.update(
            frozenset([keys[a], keys[b]]) for a, b, _ in as_links(merged(*by_keypoints(self, *args)))
        )
        raise StopIteration

    monkeypatch.setattr(join.Join, "_by_keypoints", record)
    with pytest.raises(StopIteration):
        index.duplicates()
    return found


def test_a_collage_reaches_each_photo_however_many_copies_the_others_have(index, files, monkeypatch):
    sources = {seed: texture(seed) for seed in range(3)}
    for seed, source in sources.items():
        files |= {f"{seed}-{n}": jpeg(source.resize((200 + n, 150 + n)), 80) for n in range(100)}
    files |= {"3-0": jpeg(texture(3)), "collage": jpeg(collage(0, 1, 2, 3))}
    index.add(files.items())
    pairs = proposed(index, monkeypatch)
    assert {key[0] for pair in pairs if "collage" in pair for key in pair - {"collage"}} == set("0123")
    assert len(pairs) < 40 * len(files)
    matches, _ = keypoints.match_indexed(index.describe(turned(0)).row, index.store.snapshot(), None)
    assert len(set(matches["second"])) == 101


def test_screenshots_of_one_template_do_not_hide_a_source(index, files):
    files |= {f"feed {seed}": jpeg(feed(seed)) for seed in range(14)}
    index.add(files.items())
    files["source"] = jpeg(texture(20))
    index.add([("source", files["source"])])
    assert [copy.key for copy in index.copies_of(feed(20))] == ["source"]
    files["feed 20"] = jpeg(feed(20))
    index.add([("feed 20", files["feed 20"])])
    assert named(index.duplicates()) == {"source": {"feed 20"}}


def test_a_logo_that_many_pictures_carry_proposes_few_pairs(index, files, monkeypatch):
    logo, rng = ImageOps.autocontrast(texture(99, (130, 130)), cutoff=10), Random(0)
    for seed in range(40):
        photo = texture(seed)
        photo.paste(logo, (rng.randrange(350), rng.randrange(230)))
        files[str(seed)] = jpeg(photo)
    index.add(files.items())
    assert len(proposed(index, monkeypatch)) < 20  # of 780


def test_a_pair_keeps_each_distinct_warp_and_is_checked_under_each():
    crop, nearly = Transform.onto(0.5, 0.5, 1, 1), Transform.onto(0.51, 0.5, 1, 1)
    zero, one = np.array([0]), np.array([1])
    found = (
        matches_of(zero, one, 0.9),
        matches_of(one, zero, 0.5, crop.inverse()),
        matches_of(zero, one, 0.4, nearly),
    )
    links = as_links(merged(*found))
    assert [warp for *_, warp in links] == [IDENTITY, crop]
    with Checker(Workers(1)) as checker:
        for node, image in enumerate([texture(0), texture(0).crop((240, 180, 480, 360))]):
            checker.reader.include({node: Location(bytes([node]) * 16, content=jpeg(image))})
        assert [checker.judge([link])[0].kind for link in links] == ["different", "edited"]

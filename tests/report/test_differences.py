"""The large view: pictures aligned, and their changed places marked and shown at full resolution."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from huesift.copies.transform import IDENTITY, Transform
from huesift.report import previews
from huesift.report.differences import changed_places
from huesift.results import Copy, Group, Member
from tests.report.pages import marked, press, write

MARK = (3000, 2000, 3048, 2048)


def saved(image, format="JPEG", **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def swept(snapshot, keeper, copy, kind="edited", **placing):
    def facts(key):
        slot = snapshot.find_keys([key])
        numbers = {name: int(snapshot.take(name, slot)[0]) for name in ("size", "width", "height")}
        origin = "archive" if ".zip" in key else "file"
        return {
            "key": key,
            "hash": snapshot.take("digest", slot).tobytes().hex(),
            "origin": origin,
            **numbers,
        }

    return [Group(Member(**facts(keeper)), "", (Copy(**facts(copy), kind=kind, score=0.9, **placing),))]


def test_only_local_changes_stand_out(scenes):
    lake = scenes[0].resize((1200, 900))
    toned = ImageEnhance.Color(lake.reduce(2)).enhance(0.3).point(lambda level: level * 0.8 + 20)
    (place,) = changed_places(lake, Image.open(io.BytesIO(saved(toned, quality=70))), IDENTITY)
    assert place.changed is None
    twice = marked(marked(toned, (50, 60, 70, 80)), (500, 400, 520, 420))
    boxes = sorted(place.changed for place in changed_places(lake, twice, IDENTITY))
    assert np.multiply(boxes, (600, 450) * 2) == pytest.approx(
        np.array([(50, 60, 70, 80), (500, 400, 520, 420)]), abs=13
    )
    assert (
        changed_places(lake, lake, Transform.onto(2, 2, 3, 3))
        == changed_places(lake, lake.resize((1, 9)), IDENTITY)
        == []
    )


def test_a_small_mark_on_a_large_photo_in_an_archive(show, scenes, snapshot_of, tmp_path):
    photo = scenes[0].resize((4160, 3120))
    (tmp_path / "photo.jpg").write_bytes(saved(photo, quality=90))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("marked.jpg", saved(marked(photo, MARK), quality=90))
    snapshot = snapshot_of(tmp_path / "photo.jpg", tmp_path / "a.zip")
    (member,) = (key for key in snapshot.keys(np.arange(2)) if ".zip" in key)
    groups = swept(snapshot, str(tmp_path / "photo.jpg"), member, "same")
    page = show(write(tmp_path / "r.html", groups, snapshot))
    press(page, "Space")
    assert page.inner_text("#zoom .holds") == "Unlike the keeper, it has a local change"
    assert page.inner_text("#places-note") == "1 changed place, at full resolution:"

    def stripes():
        """The contrast along the middle of the pane."""
        page.evaluate("Promise.all([...document.images].map(image => image.decode()))")
        shot = np.asarray(Image.open(io.BytesIO(page.locator("#panes").screenshot())).convert("L"))
        return shot[len(shot) // 2, shot.shape[1] // 2 - 20 : shot.shape[1] // 2 + 20].std()

    press(page, "n f")
    assert page.inner_text("#panes .label") == "Keeper" and stripes() < 15
    press(page, "f")
    assert page.inner_text("#panes .label") == "Copy" and stripes() > 50


def test_a_warped_heic_is_aligned(show, scenes, snapshot_of, tmp_path, monkeypatch):
    pillow_heif = pytest.importorskip("pillow_heif")
    warp = Transform(-0.7, 0.1, 0.8, 0.05, 0.8, 0.1, 0.1, 0.05)
    terms = Transform.onto(0, 0, 400, 300).after(warp).after(Transform.onto(0, 0, 320, 240).inverse())
    warped = scenes[0].transform((320, 240), Image.Transform.PERSPECTIVE, terms, Image.Resampling.BICUBIC)
    scenes[0].save(tmp_path / "a.png")
    pillow_heif.from_pillow(marked(warped, (30, 30, 50, 50))).save(tmp_path / "b.heic", quality=90)
    snapshot = snapshot_of(tmp_path / "a.png", tmp_path / "b.heic")
    groups = swept(snapshot, str(tmp_path / "a.png"), str(tmp_path / "b.heic"), outline=warp.outline())
    page = show(write(tmp_path / "r.html", groups, snapshot))
    press(page, "Space")
    assert page.locator("#panes .region").count() == page.locator("#panes .change").count() == 2
    page.click("[data-mode=difference]")
    page.evaluate("Promise.all([...document.images].map(image => image.decode()))")
    shot = np.asarray(Image.open(io.BytesIO(page.locator("#panes").screenshot())).convert("L"))
    y, x = np.array(shot.shape) // 2
    assert np.quantile(shot[y - 120 : y + 120, x - 150 : x + 50], 0.98) < 20

    monkeypatch.setattr(previews, "_INSPECTED_PIXELS", 0)
    page = show(write(tmp_path / "spent.html", groups, snapshot))
    press(page, "Space")
    assert "not compared at full resolution" in page.inner_text("#places-note")

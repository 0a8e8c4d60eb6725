"""A large photo and its likely export are proved first, and only a plain copy is spared the pixel check."""

import pytest
from PIL import Image, ImageFilter

import huesift
from huesift.copies import checking
from tests.copies.proof.test_prove import jpeg, scaled, spotted

EXPORTS = {
    "reduced": lambda image: jpeg(scaled(image, 0.4), 80),
    "saved again": lambda image: jpeg(image, 75),
    "marked": lambda image: jpeg(spotted(scaled(image, 0.4), "red", 40), 80),
    "softened": lambda image: jpeg(scaled(image, 0.4).filter(ImageFilter.GaussianBlur(0.8)), 80),
    "with a comment": lambda image: jpeg(scaled(image, 0.4), 80, comment="Gran"),
}


@pytest.fixture(scope="module")
def large(images):
    with Image.open(images / "camera" / "Canon EOS 450D.jpg") as image:
        image.draft("RGB", (2000, 1300))
        reduced = scaled(image, 1800 / image.width)
    reduced.info.clear()
    return jpeg(reduced)


@pytest.mark.parametrize("name", EXPORTS)
def test_sweep_agrees_with_compare(tmp_path, monkeypatch, large, name):
    photo, export = tmp_path / "photos" / "photo.jpg", tmp_path / "photos" / "a.jpg"
    photo.parent.mkdir()
    photo.write_bytes(large)
    export.write_bytes(EXPORTS[name](Image.open(photo)))
    wanted, checks, judge = huesift.compare(photo, export), [], checking._judge
    monkeypatch.setattr(checking, "_judge", lambda *args, **more: checks.append(1) or judge(*args, **more))
    with huesift.Index.open(tmp_path / "index", create=True, quick=True, workers=1) as index:
        index.add(photo.parent)
        (group,) = index.duplicates()
    assert (group.copies[0].kind, group.copies[0].edits) == (wanted.kind, wanted.edits)
    assert group.keep == str(photo)
    assert bool(checks) == (name not in ("reduced", "saved again"))

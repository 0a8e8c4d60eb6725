"""Describing may take a short cut to the pixels. Nothing else does, and damage is refused all the same."""

import numpy as np
import pytest
from PIL import Image

import huesift
from huesift.decode import decode, jpeg_means
from huesift.errors import ImageError
from tests.support.encoded import DISPLAY_P3, distance, encode, icc, scene


@pytest.fixture(scope="module")
def photo():
    grain = np.random.default_rng(0).integers(-9, 10, (1200, 1600, 1))
    return Image.fromarray(
        (np.asarray(scene(0, (400, 300)).resize((1600, 1200))) + grain).clip(0, 255).astype("u1")
    )


@pytest.fixture
def calls(monkeypatch):
    made, original = [], jpeg_means.mean_pixels
    monkeypatch.setattr(jpeg_means, "mean_pixels", lambda data: made.append(original(data)) or made[-1])
    return made


@pytest.mark.parametrize("style", [{}, {"progressive": True}, {"icc_profile": icc(DISPLAY_P3, 2.2)}])
def test_block_means_stand_in_for_the_library(photo, calls, style):
    exif = Image.Exif()
    exif[274] = 6
    data = encode(photo, "JPEG", quality=90, exif=exif, **style)
    exact = decode(data, side=160)
    assert not calls
    rough = decode(data, side=160, rough=True)
    assert calls[0] is not None and (rough.width, rough.height, rough.quality) == (1200, 1600, 90)
    assert distance(rough.pixels, exact.pixels) < 2
    for tail in (b"", b"\xff\xd9", bytes(len(data) // 3) + b"\xff\xd9"):
        with pytest.raises(ImageError, match="JPEG"):
            decode(data[: len(data) // 3] + tail, side=160, rough=True)


def test_indexing_and_queries_use_the_means_and_verdicts_do_not(photo, calls, tmp_path):
    for quality in (90, 80):
        photo.save(tmp_path / f"{quality}.jpg", quality=quality)
    with huesift.Index.open(tmp_path / "index", create=True, workers=1) as index:
        index.add(tmp_path / "90.jpg")
        assert [copy.kind for copy in index.copies_of(tmp_path / "80.jpg")] == ["same"]
    assert len(calls) == 2


def test_a_heic_is_described_from_a_thumbnail_that_is_large_enough():
    image = scene(0, (640, 480))
    data = encode(image, "HEIC", thumbnails=[160], quality=90, enc_params={"preset": "ultrafast"})
    rough = decode(data, side=100, rough=True)
    assert (rough.width, rough.height, rough.format) == (640, 480, "HEIC")
    assert distance(rough.pixels, decode(data, side=100).pixels) > 0
    assert distance(Image.fromarray(rough.pixels).reduce(4), image.reduce(16)) < 4
    assert np.array_equal(decode(data, side=160, rough=True).pixels, decode(data, side=160).pixels)

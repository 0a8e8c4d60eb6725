"""At the level `similar`, a burst is one group, its sharpest frame is kept, and the reason is true."""

import io
import os

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

import huesift
from bench.bursts import FRAMES, MANNERS, burst, outcomes
from bench.lookalikes import encode
from huesift.copies.sharpness import measure_octaves, sharpness
from huesift.demo import draw_scene
from huesift.review import key_lists
from tests.support.listed import put


@pytest.fixture
def index(tmp_path):
    with huesift.Index.open(tmp_path / "index", create=True, quick=True) as index:
        yield index


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "photos"


def shoot(folder, name, seed, manner="handheld", start=None):
    frames = burst(draw_scene(seed).reduce(2), manner, np.random.default_rng([seed, start or 0]), start)
    return [put(folder / f"{name}-{number}.jpg", data) for number, data in enumerate(frames)]


def sweep(index, photos, **options):
    index.add(photos)
    return index.duplicates("similar", **options)


@pytest.mark.parametrize("timed", [True, False])
def test_each_burst_keeps_its_sharp_frame(index, photos, timed):
    for seed, manner in enumerate(MANNERS):
        shoot(photos, seed, seed, manner, seed * 600 if timed else None)
    groups = sweep(index, photos)
    assert outcomes(groups) == dict.fromkeys("012", (True, True))
    assert {group.reason for group in groups} == {"it is the sharpest"}


def test_nine_in_ten_bursts_of_real_photos_do(images):
    paths, kept = sorted((images / "web").iterdir())[:20], 0
    for seed, path in enumerate(paths):
        frames = burst(
            Image.open(path).convert("RGB"), list(MANNERS)[seed % 3], np.random.default_rng(seed), None
        )
        kept += np.argmax(sharpness([measure_octaves(frame) for frame in frames])) == 0
    assert kept >= 18


def test_noise_and_contrast_are_not_sharpness():
    sharp = draw_scene(0).reduce(2)
    soft = ImageEnhance.Contrast(sharp.filter(ImageFilter.GaussianBlur(1))).enhance(1.3)
    noisy = np.asarray(soft) + np.random.default_rng(0).normal(0, 15, (sharp.height, sharp.width, 1))
    shots = ImageEnhance.Brightness(sharp).enhance(0.6), soft, noisy.clip(0, 255).astype(np.uint8)
    assert np.argmax(sharpness([measure_octaves(np.asarray(shot)) for shot in shots])) == 0


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (40, 40)])
def test_tiny_and_blank_pictures_have_a_sharpness(shape):
    assert np.isfinite(sharpness([measure_octaves(np.zeros((*shape, 3), np.uint8))] * 2)).all()


def test_a_sharp_frame_that_passes_for_a_crop_is_kept(index, photos):
    scene = draw_scene(3).reduce(2)
    put(photos / "a.jpg", encode(scene.filter(ImageFilter.GaussianBlur(1)), "JPEG", quality=92))
    closer = scene.resize(scene.size, Image.Resampling.LANCZOS, (12, 9, 388, 291))
    put(photos / "sharp.jpg", data := encode(closer, "JPEG", quality=92))
    put(photos / "sharp-again.jpg", encode(Image.open(io.BytesIO(data)), "JPEG", quality=70))
    (group,) = sweep(index, photos)
    assert (os.path.basename(group.keep), [copy.kind for copy in group.copies]) == (
        "sharp.jpg",
        ["same", "edited"],
    )
    assert "it is the sharpest" in group.reason


def test_bursts_of_one_scene_at_two_times_each_keep_a_frame(index, photos):
    shoot(photos, "noon", 0, start=0), shoot(photos, "later", 0, start=3600)
    assert outcomes(sweep(index, photos)) == dict.fromkeys(("noon", "later"), (True, True))


def test_pictures_of_one_moment_that_show_other_things_stay_apart(index, photos):
    shoot(photos, "left", 0, start=0), shoot(photos, "right", 1, start=0)
    assert outcomes(sweep(index, photos)) == dict.fromkeys(("left", "right"), (True, True))


def test_a_burst_with_a_backup_is_one_group_whose_copies_are_still_known(index, photos):
    frames = shoot(photos, "a", 0, start=0)
    twins = {str(put(photos / "backup" / path.name, path.read_bytes())): str(path) for path in frames}
    (group,) = sweep(index, photos)
    assert (group.keep, len(group.copies)) == (str(frames[0]), 2 * FRAMES - 1)
    assert {copy.key: copy.same_as for copy in group.copies if copy.same_as} == twins
    assert key_lists(index, [group]).drop == sorted(twins)


def test_a_frame_with_an_edit_keeps_it(index, photos):
    frames = shoot(photos, "a", 0, start=0)
    ImageOps.mirror(Image.open(frames[1])).reduce(2).save(photos / "mirror.jpg")
    rest, edited = sweep(index, photos)
    assert (rest.keep, len(rest.copies)) == (str(frames[0]), FRAMES - 2)
    assert (edited.keep, [copy.kind for copy in edited.copies]) == (str(frames[1]), ["edited"])


@pytest.mark.parametrize("manner", ["handheld", "tripod"])
def test_keep_outranks_sharpness(index, photos, manner):
    frames = shoot(photos, "a", 1, manner)
    put(frames[2], frames[2].read_bytes() + bytes(200_000))
    os.utime(frames[3], (1e9, 1e9))
    for keep, frame in (("largest", 2), ("oldest", 3)):
        (group,) = sweep(index, photos, keep=keep)
        assert (group.keep, group.reason) == (str(frames[frame]), f"it is the {keep}")
        assert len(group.copies) == FRAMES - 1


def test_a_sharp_frame_in_a_bin_is_not_kept(index, photos):
    frames = shoot(photos, "a", 0)
    (photos / "Trash").mkdir()
    frames[0].rename(photos / "Trash" / frames[0].name)
    (group,) = sweep(index, photos)
    assert "Trash" not in group.keep and "sharpest" not in group.reason

"""A collage is cut into panes, which find the photos that its own keypoints miss."""

from random import Random

import numpy as np
import pytest
from PIL import Image

import huesift
from bench.travel.composites import collage
from huesift.copies.pixels.layout import layout
from tests.support.textures import texture


def faint(seed):
    """A photo of too little contrast to get keypoints beside others."""
    return Image.blend(texture(seed), Image.new("RGB", texture(seed).size, (40, 90, 200)), 0.8)


def grid(photos):
    width, height = photos[0].size
    image = Image.new("RGB", (2 * width, 2 * height))
    for at, photo in enumerate(photos):
        image.paste(photo, (at % 2 * width, at // 2 * height))
    return image


@pytest.fixture
def index(tmp_path):
    with huesift.Index.open(tmp_path / "index", create=True, workers=1) as index:
        yield index


def saved(folder, **images):
    for name, image in images.items():
        image.save(folder / f"{name}.jpg", quality=92)
    return [str(folder / f"{name}.jpg") for name in images]


def test_the_panes_of_a_grid_are_its_quarters():
    boxes = sorted(np.round(layout(np.asarray(grid([*map(texture, range(4))]))), 1).tolist())
    assert boxes == [[0, 0, 0.5, 0.5], [0, 0.5, 0.5, 1], [0.5, 0, 1, 0.5], [0.5, 0.5, 1, 1]]


@pytest.mark.parametrize("seed", range(4))
def test_gutters_are_no_panes(seed):
    assert len(layout(np.asarray(collage(map(texture, range(4)), Random(seed), gutters=True)))) == 4


@pytest.mark.parametrize("size", [(480, 360), (2000, 3), (1, 1)])
def test_a_single_picture_has_none(size):
    assert layout(np.asarray(texture(0).resize(size))) == []


@pytest.mark.parametrize("reference", [None, "photos", "collage"])
def test_a_faint_photo_is_found_by_its_pane(index, tmp_path, reference):
    photos = [*map(texture, range(3)), faint(3)]
    sources = saved(tmp_path, **dict(zip("abcd", photos, strict=True)))
    (made,) = saved(tmp_path, collage=grid(photos))
    index.add([made] * (reference != "collage") + sources * (reference != "photos"))
    (group,) = index.duplicates(against={"photos": sources, "collage": [made]}.get(reference))
    named = [group.keep, *(key for copy in group.copies for key in (copy.key, *copy.also_shows))]
    assert sorted(named) == sorted([made, *sources])
    if reference is None:
        assert index.duplicates() == [group]
        assert {copy.key for copy in index.copies_of(made)} - {made} == set(sources)
        ids = index.add([made, *sources[:3]]).ids
        assert len(index.duplicates(ids=ids)[0].copies[0].also_shows) == 2


def test_a_collage_does_not_join_crops_of_two_of_its_photos(index, tmp_path):
    photos = [*map(texture, range(4))]
    inner = (40, 30, photos[0].width - 40, photos[0].height - 30)
    crops = saved(tmp_path, a=photos[0].crop(inner), b=photos[3].crop(inner))
    index.add([*crops, *saved(tmp_path, collage=grid(photos))])
    for _ in range(2):  # the second sweep starts from what the first remembered
        (group,) = index.duplicates()
        (copy,) = group.copies
        assert sorted([group.keep, *copy.also_shows]) == crops

"""JPEGs that viewers show although something is missing: they are read, and stand for no other file."""

import re

import numpy as np
import pytest

import huesift
from huesift.copies.proof import prove
from huesift.decode import decode
from huesift.errors import ImageError
from tests.support.encoded import distance, encode, scene

END = b"\xff\xd9"
STYLES = [{}, {"progressive": True}, {"restart_marker_blocks": 4}, {"subsampling": 0}]
VIDEOS = [
    b"\0\0\0\x18ftypmp42" + filling
    for filling in (b"frames" * 500, *(np.random.default_rng(seed).bytes(200_000) for seed in range(6)))
]


def photo(**style):
    return encode(scene(), "JPEG", quality=90, **style)


def first_scans(count):
    data = photo(progressive=True)
    return data[: [found.start() for found in re.finditer(b"\xff\xda", data)][count]]


@pytest.mark.parametrize("style", STYLES)
def test_a_video_may_follow_without_an_end_marker_and_keeps_its_file(style):
    data = photo(**style)
    for video in VIDEOS:
        for side in (None, 16):
            picture = decode(data[:-2] + video, side=side)
            assert picture.whole and np.array_equal(picture.pixels, decode(data, side=side).pixels)
        panorama, plain = prove(data[:-2] + video, data)
        assert "video" in " ".join(panorama.extras) and not plain
        with pytest.raises(ImageError):
            decode(data[: len(data) // 2 + 1000] + VIDEOS[1])


def test_a_missing_end_marker_is_no_holding():
    assert not any(prove(photo()[:-2], photo())) and not any(prove(photo()[:-2] + bytes(99), photo()))


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("tail", [b"", END])
def test_the_last_block_may_be_missing(style, tail):
    data = photo(**style)
    for missing in (1, 2, 4):
        for side in (None, 16):
            picture = decode(data[: -2 - missing] + tail, side=side)
            assert not picture.whole and distance(picture.pixels, decode(data, side=side).pixels) < 0.5


@pytest.mark.parametrize("style", STYLES)
def test_the_last_row_of_blocks_may_not(style):
    data = photo(**style)
    with pytest.raises(ImageError, match="truncated"):
        decode(data[: int(0.96 * len(data))])


def test_a_hole_in_the_middle_is_refused():
    data = photo(restart_marker_blocks=4)
    at = data.index(b"\xff\xd3", len(data) // 2)
    with pytest.raises(ImageError, match="truncated"):
        decode(data[: at - 30] + data[at:])


@pytest.mark.parametrize("tail", [b"", END])
def test_only_refinement_scans_may_be_missing(tail):
    for count in range(1, 5):
        with pytest.raises(ImageError, match="truncated"):
            decode(first_scans(count) + tail)
    for count in range(5, 10):
        picture = decode(first_scans(count) + tail)
        assert not picture.whole and distance(picture.pixels, scene()) < 5


@pytest.mark.parametrize("kind", ["block", "scans"])
def test_the_whole_twin_is_kept_and_neither_stands_for_the_other(tmp_path, kind):
    whole = photo(progressive=kind == "scans")
    incomplete = first_scans(9) + END if kind == "scans" else whole[:-4]
    assert all(surplus.picture for surplus in prove(whole, incomplete))
    assert prove(encode(scene().reduce(2), "JPEG"), incomplete)[0].picture
    (tmp_path / "a.jpg").write_bytes(incomplete + bytes(9000) * (kind == "scans"))
    (tmp_path / "the whole one.jpg").write_bytes(whole)
    with huesift.Index.open(tmp_path / "index", create=True) as index:
        index.add([tmp_path / "a.jpg", tmp_path / "the whole one.jpg"])
        (group,) = index.duplicates()
    assert group.keep.endswith("the whole one.jpg")

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xxhash
from PIL import Image, ImageDraw

from huesift.decode import decode
from huesift.describe.columns import KEYPOINTS
from huesift.describe.keypoints import KEYPOINT_SIDE, find_keypoints, mirrored, unpack_places
from huesift.describe.rows import Describer
from huesift.describe.weights import weight_hashes


def clouds(width, height, seed=0):
    """Texture at three scales, in integer arithmetic, which is the same everywhere."""
    total = 0
    for cell in (6, 14, 32):
        size = (height + 2 * cell) // cell + 1, (width + 2 * cell) // cell + 1, 3
        layer = np.random.RandomState(seed + cell).randint(0, 86, size).repeat(cell, 0).repeat(cell, 1)
        for axis in (0, 1, 0, 1):
            sums = layer.cumsum(axis, np.int64).swapaxes(0, axis)
            layer = ((sums[cell:] - sums[:-cell]) // cell).swapaxes(0, axis)
        total += layer[:height, :width]
    return (2 * total - 128).clip(0, 255).astype(np.uint8)


def encoded(image, kind="PNG"):
    image.save(data := io.BytesIO(), kind)
    return data.getvalue()


def keypoints_of(image):
    return find_keypoints(decode(encoded(image), side=KEYPOINT_SIDE))


def matched(first, second, bits=8):
    """The places of the keypoints whose codes are close."""
    distances = np.unpackbits((first.codes[:, None] ^ second.codes)[..., None].view(np.uint8), axis=2).sum(2)
    mine, theirs = np.nonzero(distances <= bits)
    return first.places[mine], second.places[theirs]


@pytest.fixture(scope="module")
def photo():
    return Image.fromarray(clouds(400, 300))


def test_stored_keypoints_change_only_with_the_weights():
    """An index knows the detector only by the weights' hash, so a change to either needs new weights."""
    codes, places = find_keypoints(decode(clouds(400, 300)))
    digest = xxhash.xxh3_64_hexdigest(codes.astype("<u8").tobytes() + places.tobytes())
    assert (weight_hashes()["keypoint"], digest) == ("f5d716bba775a240", "bddb3c32a5a73746")


@pytest.mark.parametrize(("degrees", "zoom"), [(0, 0.6), (25, 1), (90, 1), (200, 1.5)])
def test_places_follow_a_turn_and_a_zoom(photo, degrees, zoom):
    size = round(400 * zoom), round(300 * zoom)
    mine, theirs = matched(
        keypoints_of(photo), keypoints_of(photo.rotate(-degrees, Image.BICUBIC).resize(size))
    )
    (x, y, sigma, angle), (u, v, tau, beta) = unpack_places(mine, 400, 300).T, unpack_places(theirs, *size).T
    turn = np.exp(1j * np.radians(degrees))
    moved = ((x - 200 + 1j * (y - 150)) * turn + 200 + 150j) * zoom
    right = abs(moved - u - 1j * v) < tau
    assert right.sum() >= 30 and right.mean() > 0.85
    assert np.median(tau / sigma) == pytest.approx(zoom, rel=0.06)
    assert np.median(abs(np.exp(1j * (beta - angle)) - turn)) < 0.1


def test_a_mirror_acts_on_codes_and_places_as_stated(photo):
    flipped = keypoints_of(photo.transpose(Image.FLIP_LEFT_RIGHT))
    mine, theirs = matched(mirrored(keypoints_of(photo)), flipped, bits=4)
    assert len(mine) >= 80
    assert np.median(abs((mine - theirs).view(np.int8)), axis=0).max() <= 1
    assert len(matched(keypoints_of(photo), flipped, bits=4)[0]) < 10


def test_other_pictures_share_no_codes(photo):
    assert (
        len(matched(keypoints_of(photo), keypoints_of(Image.fromarray(clouds(400, 300, 1))), bits=6)[0]) <= 2
    )


@pytest.mark.parametrize(("ground", "ink"), [("white", "black"), ("#15202b", "white")])
def test_a_screenshot_spends_its_keypoints_on_its_photo(photo, ground, ink):
    screen = Image.new("RGB", (900, 1100), ground)
    for line in range(27):
        ImageDraw.Draw(screen).text(
            (20, 40 * line), f"{line} people liked this, and {line**3} wrote back", ink, font_size=26
        )
    screen.paste(photo, (450, 500))
    found = keypoints_of(screen)
    x, y, *_ = unpack_places(found.places, *screen.size).T
    assert ((abs(x - 650) < 200) & (abs(y - 650) < 150)).mean() > 0.75
    assert len(matched(keypoints_of(photo), found)[0]) >= 20


def test_a_faint_photo_in_a_collage_is_not_shut_out():
    pixels = clouds(600, 600)
    pixels[:300, :300] = pixels[:300, :300] // 2 + 64
    places = find_keypoints(decode(pixels)).places
    assert (places[:, :2] < 128).all(1).sum() >= 8


@pytest.mark.parametrize("shape", [(1, 1), (15, 900), (900, 15), (16, 16), (17, 5000), (5000, 90), (48, 48)])
def test_any_shape_is_described(shape):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    row = Describer(keypoints=True).describe(decode(pixels)).row[0]
    count = row["keypoint_count"]
    assert count <= KEYPOINTS and (count == 0 or min(shape) >= 16)
    assert not row["keypoint_codes"][count:].any() and not row["keypoint_places"][count:].any()
    assert not len(find_keypoints(decode(np.full_like(pixels, 200))).codes)


def test_threads_and_earlier_pictures_change_nothing():
    pictures = [decode(clouds(90 + 70 * n, 400 - 50 * n, n)) for n in range(6)]
    wanted = [find_keypoints(picture).codes.tolist() for picture in pictures]
    with ThreadPoolExecutor(3) as pool:
        assert [found.codes.tolist() for found in pool.map(find_keypoints, pictures[::-1] * 4)] == wanted[
            ::-1
        ] * 4


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("size", [(100, 70), (300, 201), (501, 375), (1300, 900)])
def test_the_other_columns_are_as_without_keypoints(kind, size):
    data = encoded(Image.fromarray(clouds(*size)), kind)
    quick, full = (
        each.describe(decode(data, side=each.side)) for each in (Describer(), Describer(keypoints=True))
    )
    assert abs(quick.row["thumb"].astype(int) - full.row["thumb"]).max() <= 2
    assert np.array_equal(quick.row["box"], full.row["box"])
    assert quick.embedding @ full.embedding > 0.98

"""Copies that share only a region, or only their coarser detail; and pictures that share only a template."""

import itertools
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from bench.lookalikes import scene
from bench.travel import composites
from huesift.copies.pixels import judge
from huesift.copies.transform import IDENTITY, Transform
from huesift.demo import draw_scene
from tests.copies.pixels.test_verdicts import IMAGE, PHOTO, jpeg, opened, rough

WIDTH, HEIGHT = IMAGE.size
OTHER = scene(7)


def shares(box, image):
    return Transform.onto(*np.divide(box, image.size * 2).tolist())


def warped(warp, image=IMAGE):
    pixels = Transform.onto(0, 0, *image.size)
    terms = pixels.after(warp).after(pixels.inverse())
    return image.transform(image.size, Image.Transform.PERSPECTIVE, terms, Image.Resampling.BICUBIC), warp


def turned(degrees):
    cos, sin = np.cos(np.radians(degrees)).item(), np.sin(np.radians(degrees)).item()
    b, d = -sin * HEIGHT / WIDTH, sin * WIDTH / HEIGHT
    return warped(Transform(cos, b, (1 - cos - b) / 2, d, cos, (1 - cos - d) / 2))


def cropped(box, image=IMAGE):
    return image.crop(box), shares(box, image)


def put(copy, ground, box):
    (image, warp), whole = copy, ground.copy()
    whole.paste(image.resize((box[2] - box[0], box[3] - box[1]), Image.Resampling.LANCZOS), box)
    return whole, warp.after(shares(box, whole).inverse())


def screen(size=(900, 640), paper="white", ink="black"):
    image = Image.new("RGB", size, paper)
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, size[0], 50), "steelblue")
    for line, y in enumerate(range(70, size[1], 44)):
        for x in (20, size[0] - 220):
            pen.text((x, y), f"Saved messages {line} and more", ink, font_size=15)
    return image


def stickered(image, box=(60, 90, 240, 270)):
    image = image.copy()
    pen = ImageDraw.Draw(image)
    pen.ellipse(box, "gold")
    pen.arc(np.add(box, (30, 30, -30, -30)).tolist(), 20, 160, "brown", 12)
    return image


def noisy(image, levels=30):
    grain = np.random.default_rng(0).normal(0, levels, (image.height, image.width, 3))
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))


def shuffled(image):
    pixels, rng = np.array(image).reshape(-1, 3), np.random.default_rng(0)
    some = rng.choice(len(pixels), len(pixels) // 6, replace=False)
    pixels[some] = pixels[rng.permutation(some)]
    return Image.fromarray(pixels.reshape(image.height, image.width, 3))


def striped(image):
    image = image.copy()
    for x in range(-100, WIDTH, 170):
        ImageDraw.Draw(image).line((x, -20, x + 200, HEIGHT + 20), "magenta", 30)
    return image


WHOLE, TILTED = (IMAGE, IDENTITY), Transform(1.05, 0.08, -0.08, -0.04, 1.2, -0.05, -0.12, 0.1)
#: Each copy with its warp into the source, the edits that must be named, and whether it shows other content.
COPIES = {
    "turned": (turned(33), {"rotate"}, False),
    "skewed": (warped(Transform(1, 0.2, -0.1, 0, 1, 0)), {"perspective"}, False),
    "in perspective": (warped(TILTED), {"perspective"}, False),
    "deep crop": (cropped((200, 100, 386, 240)), {"crop"}, False),
    "blurred": ((IMAGE.filter(ImageFilter.GaussianBlur(4)), IDENTITY), {"sharpness"}, False),
    "pixelated": ((IMAGE.reduce(5).resize(IMAGE.size), IDENTITY), {"sharpness"}, False),
    "noisy": ((noisy(IMAGE), IDENTITY), {"noise"}, False),
    "shuffled": ((shuffled(IMAGE), IDENTITY), {"noise"}, False),
    "sticker": ((stickered(IMAGE), IDENTITY), {"covered"}, True),
    "stripes": ((striped(IMAGE), IDENTITY), {"watermark"}, False),
    "under a photo": ((put((OTHER, IDENTITY), IMAGE, (200, 60, 440, 240))[0], IDENTITY), {"covered"}, True),
    "on a photo": (put(WHOLE, OTHER, (150, 80, 390, 260)), {"pasted"}, True),
    "cropped into a collage": (put(cropped((100, 0, 400, 360)), OTHER, (0, 0, 200, 240)), {"pasted"}, True),
    "small on a screen": (put(WHOLE, screen(), (350, 200, 546, 347)), {"screenshot"}, True),
    "cropped on a dark screen": (
        put(cropped((60, 0, 420, 360)), screen(paper="#18191a", ink="white"), (300, 150, 600, 450)),
        {"screenshot", "crop"},
        True,
    ),
    "perspective, noise and sticker": ((stickered(noisy(warped(TILTED)[0])), TILTED), {"perspective"}, True),
    "crop, blur and paste": (
        put(
            cropped((100, 60, 380, 270), IMAGE.filter(ImageFilter.GaussianBlur(2))),
            OTHER,
            (150, 80, 390, 260),
        ),
        {"pasted", "crop"},
        True,
    ),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_is_named_and_loses_to_its_source(name):
    (image, warp), edits, other_content = COPIES[name]
    copy, start = jpeg(image, 85), warp.after(Transform(1.004, 0, -0.003, 0, 0.996, 0.003))
    verdict, back = judge(PHOTO, copy, start), judge(copy, PHOTO, start.inverse())
    assert (verdict.kind, verdict.better, verdict.other_content) == ("edited", 1, (False, other_content))
    assert (back.edits, back.better, back.other_content) == (verdict.edits, -1, (other_content, False))
    assert (
        edits
        <= set(verdict.edits)
        <= edits | {"resize", "crop", "brightness", "recolour", "sharpness", "noise", "covered"}
    )
    assert verdict.warp.inverse().apply(0.5, 0.5) == pytest.approx(warp.inverse().apply(0.5, 0.5), abs=0.01)


@pytest.mark.parametrize(("degrees", "name"), [(4, "straighten"), (-20, "rotate"), (135, "rotate")])
def test_a_turn_has_its_angle(degrees, name):
    copy, warp = jpeg(IMAGE.rotate(degrees, Image.Resampling.BICUBIC)), rough(turned(degrees)[1])
    verdict = judge(PHOTO, copy, warp)
    assert verdict.edits[0] == name
    assert verdict.angle == pytest.approx(degrees, abs=0.2) == -judge(copy, PHOTO, warp.inverse()).angle


def test_the_regions_are_the_pane_and_what_it_shows():
    image, warp = COPIES["cropped into a collage"][0]
    bounds = [[*np.min(region, 0), *np.max(region, 0)] for region in judge(PHOTO, jpeg(image), warp).regions]
    np.testing.assert_allclose(
        bounds, [[100 / 480, 0, 400 / 480, 1], [0, 0, 200 / 480, 240 / 360]], atol=0.02
    )


def test_strong_jitter_and_sharpening_leave_a_copy():
    jittered = ImageEnhance.Contrast(ImageEnhance.Brightness(IMAGE).enhance(1.5)).enhance(1.5)
    for image in (jittered, IMAGE.filter(ImageFilter.EDGE_ENHANCE_MORE)):
        assert judge(PHOTO, jpeg(image, 40)).kind == "edited"


@pytest.mark.parametrize("box", [(100, 60, 380, 300), (300, 200, 380, 260)], ids=["large", "small"])
@pytest.mark.parametrize("ground", [screen(), scene(3, (640, 480))], ids=["screen", "photo"])
def test_two_photos_in_one_template_are_no_copies(ground, box):
    files = [jpeg(put((image, IDENTITY), ground, box)[0]) for image in (IMAGE, OTHER, scene(8))]
    assert not any(judge(*pair).is_copy for pair in itertools.combinations(files, 2))


@pytest.mark.parametrize("app", composites.APPS)
def test_screens_that_differ_in_one_photo_are_no_copies(app):
    screens = [
        composites.screenshot(
            itertools.chain([first], itertools.repeat(scene(8))), Random(1), app=app, phone=False, dark=False
        )
        for first in (IMAGE, OTHER)
    ]
    assert not judge(*(jpeg(each.reduce(2)) for each in screens)).is_copy


def test_a_common_sticker_or_banner_proves_nothing():
    assert not judge(jpeg(stickered(IMAGE)), jpeg(stickered(OTHER))).is_copy
    assert not judge(*(jpeg(composites.logo(iter([image]), Random(1))) for image in (IMAGE, OTHER))).is_copy


def test_two_collages_that_share_a_photo_are_no_copies():
    (one, into_one), (two, into_two) = (
        put(WHOLE, OTHER, (0, 0, 240, 180)),
        put(WHOLE, scene(8), (240, 180, 480, 360)),
    )
    assert not judge(jpeg(one), jpeg(two), into_one.inverse().after(into_two)).is_copy


def test_a_closer_shot_with_parallax_is_no_copy():
    warp = Transform(0.8, 0.03, 0.06, 0, 0.85, 0.05, -0.05, 0.03)
    y, x = np.indices((HEIGHT, WIDTH))
    nearer = np.asarray(IMAGE)[
        y, (x + np.rint(1.5 * np.sin(x / 50) * np.cos(y / 40)).astype(int)).clip(0, WIDTH - 1)
    ]
    assert judge(PHOTO, jpeg(warped(warp, Image.fromarray(nearer))[0]), warp).reason == "the viewpoint moved"


def catalogued(image, shift=0.0):
    """A product on a white ground. `shift` moves its parts by up to so many pixels, as another angle does."""
    ground, mask = Image.new("RGB", IMAGE.size, "white"), Image.new("L", IMAGE.size)
    ImageDraw.Draw(mask).ellipse((40, 40, WIDTH - 40, HEIGHT - 40), 255)
    ground.paste(image, mask=mask)
    y, x = np.indices((HEIGHT, WIDTH))
    at = (x + shift * np.sin(x / 50) * np.cos(y / 40)).clip(0, WIDTH - 1.001)
    left, part, pixels = at.astype(int), (at % 1)[..., None], np.asarray(ground)
    return Image.fromarray(
        np.rint(pixels[y, left] * (1 - part) + pixels[y, left + 1] * part).astype(np.uint8)
    )


@pytest.mark.parametrize(
    ("shift", "reason"), [(0, "the pixels match apart"), (2, "they are two shots in one pose")]
)
def test_a_plain_ground_does_not_make_a_second_shot_a_copy(shift, reason):
    image, warp = cropped((12, 8, WIDTH - 6, HEIGHT - 10), noisy(catalogued(IMAGE, shift), 12 * shift))
    assert judge(jpeg(catalogued(IMAGE)), jpeg(image), warp).reason.startswith(reason)


def test_two_layouts_of_one_app_are_no_copies_for_their_avatars():
    def feed(size, left, top, photo):
        image = screen(size)
        ImageDraw.Draw(image).rectangle((left, top - 10, left + 420, top + 130), "white")
        for number in range(4):
            mask = Image.new("L", (90, 90))
            ImageDraw.Draw(mask).ellipse((0, 0, 89, 89), 255)
            image.paste(scene(20 + number).resize(mask.size), (left + 15 + 100 * number, top + 15), mask)
        return put((photo, IDENTITY), image, (left + 20, top + 200, left + 400, top + 480))[0]

    wide, tall = feed((1200, 740), 260, 80, IMAGE), feed((420, 740), 0, 220, OTHER)
    warp = shares((260, 80, 680, 200), wide).after(shares((0, 220, 420, 340), tall).inverse())
    assert not judge(jpeg(wide), jpeg(tall), warp).is_copy


def test_a_filter_that_dims_a_border_leaves_a_copy():
    source = np.array(IMAGE)
    source[:, :24] = 255
    copy = source * 0.8
    copy[:, :24] = 150
    assert judge(*(jpeg(Image.fromarray(each.astype(np.uint8))) for each in (source, copy))).kind == "edited"


def test_lettering_on_a_thing_on_a_plain_ground_leaves_a_copy():
    source, mask = Image.new("RGB", IMAGE.size, "white"), Image.new("L", IMAGE.size)
    pen = ImageDraw.Draw(mask)
    pen.ellipse((170, 130, 310, 230), 255)
    for x in range(20, WIDTH, 110):
        pen.line((x, 20, WIDTH - x, HEIGHT - 20), 255, 12)
    source.paste(IMAGE, mask=mask)
    copy = source.copy()
    ImageDraw.Draw(copy).text((140, 150), "PROOF", "red", font_size=60)
    assert judge(jpeg(source), jpeg(copy)).edits == ("watermark",)


def test_the_demos_crop_is_only_a_crop():
    source = draw_scene(1)
    image, warp = cropped((70, 40, 760, 560), source)
    assert judge(jpeg(source, 92), jpeg(image, 80), rough(warp)).edits == ("crop",)


def test_real_photos_beat_their_side_crops(images):
    lost = []
    for number, path in enumerate(sorted((images / "web").iterdir())):
        image = ImageOps.exif_transpose(opened(path.read_bytes())).convert("RGB")
        box = [(0, 0, 0.62, 1), (0.38, 0, 1, 1), (0, 0, 1, 0.62), (0, 0.38, 1, 1)][number % 4]
        crop, warp = cropped(np.multiply(box, image.size * 2).astype(int).tolist(), image)
        if judge(path.read_bytes(), jpeg(crop), warp).better < 0:
            lost.append(path.name)
    assert not lost

"""The verdict on real pixels, given a warp as rough as thumbnails give."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from bench.edits import EDITS, edit
from bench.lookalikes import FAMILIES, encode, member, night, resave, scene
from huesift.copies.pixels import judge, nearest_in_crowd, signature
from huesift.copies.pixels.colour import has_colour_patch
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.pyramid import Pyramid
from huesift.copies.transform import IDENTITY, Transform
from huesift.demo import draw_scene
from huesift.errors import ImageError

NAMES = {
    "jpeg": set(),
    "webp": set(),
    "half": {"resize"},
    "turn": {"rotate"},
    "filter": {"recolour"},
    "repost": {"mirror", "crop", "recolour"},
    "straighten": {"straighten", "crop"},
} | {f"crop{area}": {"crop"} for area in (90, 70, 50)}


def jpeg(image, quality=90, **options):
    return encode(image, "JPEG", quality=quality, **options)


def opened(file):
    return Image.open(io.BytesIO(file))


def scaled(image, factor, method=Image.Resampling.LANCZOS):
    return image.resize((round(factor * image.width), round(factor * image.height)), method)


def rough(warp):
    return Transform(*warp).after(Transform(1.015, 0.004, -0.012, -0.004, 0.985, 0.014))


def stamped(image, text="© me"):
    image = image.copy()
    ImageDraw.Draw(image).text((image.width - 60, image.height - 30), text, "white")
    return image


def taken_at(image, time, quality=90):
    exif = Image.Exif()
    exif[0x010F], exif.get_ifd(0x8769)[0x9003] = "Maker", f"2024:05:01 {time}"
    return jpeg(image, quality, exif=exif)


PHOTO = jpeg(scene(1))
IMAGE = opened(PHOTO).convert("RGB")


@pytest.mark.parametrize("name", EDITS)
def test_each_edit_is_accepted_and_named_in_either_order(name):
    copy, warp = edit(name, IMAGE, np.random.default_rng(1))
    verdict, other = judge(PHOTO, copy, rough(warp)), judge(copy, PHOTO, rough(warp).inverse())
    assert verdict.kind == other.kind == ("same" if name in ("jpeg", "webp", "half") else "edited")
    assert set(verdict.edits) == set(other.edits) == NAMES.get(name, {name})
    assert verdict.better == -other.better == (0 if name in ("mirror", "turn", "brightness", "filter") else 1)
    np.testing.assert_allclose(verdict.warp, Transform(*warp), atol=0.004)


def test_edits_of_real_photos_are_accepted(images):
    rng, kinds = np.random.default_rng(0), []
    for path, name in zip(sorted((images / "web").iterdir()), itertools.cycle(EDITS)):
        copy, warp = edit(name, opened(path.read_bytes()), rng)
        kinds.append(judge(path.read_bytes(), copy, rough(warp)).is_copy)
    assert np.mean(kinds) >= 0.98


@pytest.mark.parametrize(
    "source",
    [
        scene(2, (64, 48)),
        IMAGE.filter(ImageFilter.GaussianBlur(4)),
        ImageEnhance.Brightness(IMAGE).enhance(0.2),
        IMAGE.convert("L"),
    ],
    ids=["small", "blurry", "dark", "gray"],
)
def test_poor_photos_still_match_their_edits(source):
    for name in EDITS:
        copy, warp = edit(name, source, np.random.default_rng(0))
        assert judge(jpeg(source), copy, rough(warp)).is_copy, name


@pytest.mark.parametrize(
    "copy",
    [
        jpeg(IMAGE, 30),
        jpeg(IMAGE, 98),
        encode(IMAGE),
        np.asarray(IMAGE),
        encode(IMAGE.convert("P"), "GIF"),
        encode(IMAGE, "GIF"),
        encode(scaled(IMAGE, 0.7)),
        jpeg(scaled(IMAGE, 0.99), 95),
        jpeg(scaled(IMAGE, 2), 95),
        encode(scaled(IMAGE, 2, Image.Resampling.NEAREST)),
    ],
    ids=["coarse", "finer", "png", "array", "dithered", "gif", "smaller", "barely", "enlarged", "pixelated"],
)
def test_a_conversion_is_the_same_and_never_beats_its_source(copy):
    verdict = judge(PHOTO, copy)
    assert (verdict.kind, verdict.better, verdict.detail) == ("same", 1, 1)


@pytest.mark.parametrize(("first", "again"), [(92, 90), (85, 80), (75, 70), (60, 50), (70, 75), (97, 100)])
def test_a_jpeg_beats_its_resave_at_nearly_the_same_quality(first, again):
    source = jpeg(scene(2), first)
    verdict = judge(source, jpeg(opened(source), again))
    assert (verdict.kind, verdict.better, verdict.detail) == ("same", 1, 1)


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_camera_file_beats_a_resave_that_was_turned_upright(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    steps = [3 + at % 8 + 2 * (at // 8) for at in range(64)]
    source = encode(scene(2), "JPEG", qtables=[steps, steps], exif=exif)
    upright = ImageOps.exif_transpose(opened(source))
    assert [judge(source, jpeg(upright, quality)).better for quality in (80, 88, 96)] == [1, 1, 1]


@pytest.mark.parametrize("quality", [75, 92, 100])
@pytest.mark.parametrize("form", ["WEBP", "AVIF", "PNG"])
def test_another_format_beats_the_jpeg_made_from_it(form, quality):
    source = encode(scene(2), form, quality=80)
    verdict = judge(source, jpeg(opened(source).convert("RGB"), quality))
    assert (verdict.kind, verdict.better) == ("same", 1)


@pytest.mark.parametrize(("first", "second"), [(60, 95), (75, 95), (75, 100)])
def test_a_jpeg_beats_a_copy_saved_coarser_and_then_finer(first, second):
    source = jpeg(scene(2), 90)
    assert judge(source, jpeg(opened(jpeg(opened(source), first)), second)).better == 1


def test_a_source_beats_an_upright_export_whose_blocks_have_moved():
    exif = Image.Exif()
    exif[274] = 6
    source = jpeg(scene(2).crop((0, 0, 477, 355)), 80, exif=exif)
    upright = ImageOps.exif_transpose(opened(source))
    assert [judge(source, jpeg(upright, quality)).better for quality in (90, 95, 100)] == [1, 1, 1]


def test_a_sharpened_export_is_edited():
    verdict = judge(PHOTO, jpeg(IMAGE.filter(ImageFilter.UnsharpMask(1, 60, 0)), 92))
    assert (verdict.kind, verdict.edits) == ("edited", ("sharpness",))


def test_a_blurred_place_does_not_make_the_keeper():
    hidden, box = IMAGE.copy(), (200, 200, 264, 264)
    hidden.paste(IMAGE.filter(ImageFilter.GaussianBlur(5)).crop(box), box)
    verdict = judge(PHOTO, jpeg(hidden))
    assert (verdict.kind, verdict.better) == ("edited", 1)


def test_a_small_light_of_another_colour_is_not_the_same():
    def screen(colour):
        image = scene(2, (1600, 1200))
        ImageDraw.Draw(image).ellipse((700, 500, 710, 510), colour)
        return encode(image)

    assert judge(screen((0, 160, 0)), screen((245, 30, 30))).kind != "same"


def test_spots_are_looked_for_under_a_slight_tilt():
    pixels, tilt = np.asarray(scene(2, (1600, 1200))), Transform(1, 0.0005, 0, -0.0005, 1, 0)
    spotted = pixels.copy()
    spotted[500:520, 700:720] = 255, 0, 255
    assert not has_colour_patch(Overlay(Pyramid(pixels), Pyramid(pixels), tilt))
    assert has_colour_patch(Overlay(Pyramid(pixels), Pyramid(spotted), tilt))


def test_camera_originals_beat_their_resaves(images):
    for path in sorted((images / "camera").glob("*.jpg"))[2:4]:
        image = opened(source := path.read_bytes())
        for quality in (80, 90):
            assert judge(source, jpeg(image, quality, exif=image.info["exif"])).better == 1, path.name


@pytest.mark.parametrize("seed", range(3))
def test_a_half_size_drawing_is_the_same(seed):
    image = draw_scene(seed)
    assert judge(jpeg(image), jpeg(image.reduce(2))).kind == "same"


def test_small_changes_are_never_the_same():
    spot, tinted = IMAGE.copy(), IMAGE.convert("YCbCr")
    spot.paste(IMAGE.crop((0, 0, 10, 10)), (200, 200))
    patch = np.array(tinted.crop((90, 90, 120, 120)))
    patch[..., 1:] = 255 - patch[..., 1:]
    tinted.paste(Image.frombytes("YCbCr", (30, 30), patch.tobytes()), (90, 90))
    brighter, cut = ImageEnhance.Brightness(IMAGE).enhance(1.03), IMAGE.crop((0, 0, 475, 356))
    for copy in (stamped(IMAGE), spot, tinted, brighter, cut, IMAGE.resize((480, 330))):
        assert judge(PHOTO, jpeg(copy)).kind == "edited"


def test_a_small_watermark_shows_on_a_large_photo():
    large = scene(3, (3000, 2000))
    verdict = judge(jpeg(large), jpeg(stamped(large, "© me 2024")))
    assert (verdict.edits, verdict.better) == (("watermark",), 1)


def test_unrelated_photos_differ_even_in_one_template():
    assert judge(PHOTO, jpeg(scene(2))).kind == "different"
    cards = [IMAGE.copy(), IMAGE.copy()]
    for seed, card in enumerate(cards):
        card.paste(scene(seed + 5, (300, 220)).filter(ImageFilter.GaussianBlur(6 * seed)), (90, 70))
    assert not judge(*map(jpeg, cards)).is_copy


@pytest.mark.parametrize("family", FAMILIES)
def test_lookalikes_are_not_copies(family):
    files = [member(family, seed) for seed in range(1, 6)]
    assert not any(judge(*pair).is_copy for pair in itertools.combinations(files, 2))


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"dark"}))
def test_resaved_lookalikes_are_the_same(family):
    rng = np.random.default_rng(0)
    files = [member(family, seed) for seed in range(4)]
    assert [judge(file, resave(file, rng)).kind for file in files] == ["same"] * 4


@pytest.mark.parametrize("ground", ["photo above", "gradient"])
def test_one_digit_matters_beside_a_photo_or_on_a_gradient(ground):
    page = Image.new("RGB", (480, 600), "white")
    if ground == "gradient":
        page = ImageOps.colorize(Image.linear_gradient("L").resize(page.size), "wheat", "steelblue")
    else:
        page.paste(IMAGE)
    pages = [page.copy(), page.copy()]
    for total, each in zip(("123.00", "128.00"), pages, strict=True):
        ImageDraw.Draw(each).text((300, 500), f"Total {total}", "black", font_size=14)
    assert judge(*map(jpeg, pages)).kind == "similar"


def test_lettering_that_hides_texture_does_not_make_the_copy_the_keeper():
    rng = np.random.default_rng(0)
    grainy = Image.fromarray(
        (np.asarray(IMAGE) + rng.normal(0, 22, (360, 480, 1))).clip(0, 255).astype(np.uint8)
    )
    source = jpeg(grainy, 85)
    marked = opened(source).convert("RGB")
    shade = marked.crop((40, 150, 300, 200)).resize((1, 1)).getpixel((0, 0))
    ImageDraw.Draw(marked).text((40, 150), "SAMPLE", shade, font_size=44, stroke_width=1)
    verdict = judge(source, jpeg(marked, 95))
    assert (verdict.kind, verdict.better) == ("edited", 1)


def test_two_glows_on_black_prove_nothing():
    y, x = np.ogrid[-150:150, -200:200]
    glows = [Image.fromarray((peak * np.exp(-(x * x + y * y) / 900)).astype(np.uint8)) for peak in (150, 240)]
    assert not judge(*map(jpeg, glows)).is_copy


@pytest.mark.parametrize("family", ["page", "invoice", "chat"])
def test_a_drawn_original_beats_its_jpeg(family):
    file = member(family, 1)
    assert [judge(file, jpeg(opened(file), quality)).better for quality in (60, 75, 95)] == [1, 1, 1]


def test_an_icon_that_points_another_way_is_another_icon():
    assert judge(member("icon", 0), member("icon", 1), (0, -1, 1, 1, 0, 0)).kind == "similar"


@pytest.mark.parametrize("quality", [75, 95])
def test_tripod_shots_are_similar(quality):
    verdict = judge(jpeg(night(0), quality), jpeg(night(1), quality))
    assert verdict.kind == "similar"
    assert "noise" in verdict.reason


def test_a_shot_that_sticks_out_is_similar():
    one, two = IMAGE.crop((0, 0, 440, 360)), IMAGE.crop((40, 0, 480, 360))
    assert judge(jpeg(one), jpeg(two), (1, 0, 40 / 440, 0, 1, 0)).kind == "similar"


def test_capture_times_are_evidence():
    noon = taken_at(IMAGE, "12:00:00")
    assert judge(noon, taken_at(IMAGE, "12:00:01", 80)).kind == "similar"
    assert judge(noon, taken_at(IMAGE, "12:00:00", 80)).kind == "same"
    assert judge(noon, taken_at(IMAGE, "13:00:00")).kind == "same"  # only the clock was corrected


def test_camera_metadata_breaks_a_tie():
    verdict = judge(jpeg(IMAGE), taken_at(IMAGE, "12:00:00"))
    assert (verdict.better, verdict.detail) == (-1, 0)


def test_every_frame_must_match():
    first, second, third = (scene(seed, (160, 120)) for seed in range(3))
    film = encode(first, "TIFF", save_all=True, append_images=[second])
    assert judge(film, encode(first, "PNG", save_all=True, append_images=[second])).kind == "same"
    assert judge(film, encode(first, "TIFF", save_all=True, append_images=[third])).kind == "similar"
    assert judge(film, encode(first)).kind == "similar"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 500), (5000, 3), (13, 700)])
def test_odd_shapes_and_warps_are_safe(shape):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert judge(encode(Image.fromarray(pixels)), pixels).kind == "same"
    for warp in (IDENTITY, (0,) * 6, (np.nan,) * 6, (0.3, 0.1, 0.9, -0.1, 0.3, 0.6)):
        assert not judge(pixels, PHOTO, warp).is_copy


def test_an_unreadable_file_is_an_error():
    with pytest.raises(ImageError):
        judge(PHOTO, b"not a picture")


def test_copies_are_nearest_in_a_crowd_of_invoices():
    rng, files = np.random.default_rng(0), [member("invoice", seed) for seed in range(60)]
    prints = np.stack([signature(file) for file in files + [resave(file, rng) for file in files[:10]]])
    nearest = nearest_in_crowd(prints, 2)
    assert all(original in nearest[60 + original] for original in range(10))
    assert nearest_in_crowd(prints[:2], 3).tolist() == [[1], [0]]

"""Pictures that differ in ways that the eye, or luminance, does not show."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from bench.lookalikes import encode, page, scene
from huesift.copies.pixels import judge
from huesift.copies.transform import Transform
from tests.copies.pixels.test_verdicts import IMAGE, PHOTO, jpeg, opened, scaled, taken_at

GRAY = np.asarray(scene(1, (200, 160)).convert("L"))
FRAMES = [scene(seed, (96, 72)) for seed in range(3)]


def stored(samples, form="TIFF"):
    return encode(Image.fromarray(samples), form)


def from_ycc(values):
    return Image.frombytes("YCbCr", values.shape[1::-1], values.tobytes()).convert("RGB")


def film(order, durations, form="PNG", **options):
    first, *rest = (FRAMES[number] for number in order)
    return encode(first, form, save_all=True, append_images=rest, duration=durations, **options)


@pytest.mark.parametrize(
    ("save", "size"), [(encode, 2), (encode, 200), (jpeg, 10), (jpeg, 60), (jpeg, 200), (jpeg, 300)]
)
def test_a_part_in_another_hue_at_equal_luminance_is_not_the_same(save, size):
    values = np.asarray(IMAGE.convert("YCbCr")) // 2 + 64  # so that no colour clips
    before = save(from_ycc(values))
    values[40 : 40 + size, 40 : 40 + size, 1] += 25
    assert judge(before, save(from_ycc(values))).kind != "same"


def test_even_luminance_with_other_colours_is_not_blank_alike():
    values = np.full((120, 160, 3), 128, np.uint8)
    values[:, :80, 2], values[:, 80:, 2] = 100, 156
    assert not judge(encode(from_ycc(values)), encode(from_ycc(values[:, ::-1].copy()))).is_copy


def test_a_speck_on_a_blank_page_is_a_difference():
    sheet = Image.new("RGB", (1200, 1200), "wheat")
    specked = sheet.copy()
    specked.paste("tan", (601, 601, 603, 603))
    assert judge(encode(sheet), encode(specked)).kind != "same"


def one_more(samples):
    samples = samples.copy()
    samples[50, 50] += 1
    return samples


DATA = {
    "labels": GRAY // 52,
    "depth": GRAY.astype(np.uint16) * 200,
    "floats": GRAY.astype(np.float32) / 5 + 300,
}


@pytest.mark.parametrize("name", DATA)
def test_data_is_the_same_only_if_every_sample_is(name):
    samples = DATA[name]
    packed = encode(Image.fromarray(samples), "TIFF", compression="tiff_adobe_deflate")
    assert judge(stored(samples), packed).kind == "same"
    for other in (one_more(samples), samples + 1, samples[::-1].copy()):
        assert not judge(stored(samples), stored(other)).is_copy


def test_missing_samples_equal_each_other():
    samples = np.where(GRAY > 150, np.float32("nan"), DATA["floats"])
    assert judge(stored(samples), stored(samples) + bytes(4)).kind == "same"


def test_a_cropped_or_exported_data_image_is_an_edited_copy():
    deep = GRAY.astype(np.uint16) * 257
    crop = judge(stored(deep), stored(deep[:, :160]), Transform.onto(0, 0, 0.8, 1))
    export = judge(stored(deep), jpeg(Image.fromarray(GRAY)))
    assert (crop.kind, crop.edits, export.kind, export.edits) == ("edited", ("crop",), "edited", ("values",))


@pytest.mark.parametrize(
    "image", [Image.new("RGB", (90, 60), "teal"), scene(1, (1400, 1000))], ids=["blank", "large"]
)
def test_equal_pixels_are_the_same_whatever_the_clock_or_the_warp_says(image):
    noon, exif = taken_at(image, "12:00:00"), opened(taken_at(image, "13:00:00")).getexif()
    converted = encode(opened(noon), exif=exif, compress_level=0)
    assert judge(noon, converted).kind == "same"
    verdict = judge(noon, converted, (-1, 0, 1, 0, 1, 0))
    assert (verdict.kind, verdict.edits, verdict.better) == ("same", (), 1)


@pytest.mark.parametrize("durations", [[800] * 3, [50] * 3, [20, 40, 60]])
def test_an_animation_at_another_speed_is_edited(durations):
    verdict = judge(film([0, 1, 2], [40] * 3, "GIF"), film([0, 1, 2], durations, "GIF"))
    assert (verdict.kind, verdict.edits) == ("edited", ("speed",))


def test_a_held_frame_matches_the_frames_that_it_replaces():
    held = FRAMES[1].copy()
    held.putpixel((0, 0), tuple(value ^ 1 for value in held.getpixel((0, 0))))  # or Pillow would merge them
    apart = encode(FRAMES[0], save_all=True, append_images=[FRAMES[1], held, FRAMES[2]], duration=33)
    assert Image.open(io.BytesIO(apart)).n_frames == 4
    assert judge(apart, film([0, 1, 2], [33, 66, 33], "WEBP", lossless=True)).kind == "same"
    assert judge(apart, film([0, 1, 2], [33, 33, 66])).kind != "same"
    assert judge(apart, film([0, 2, 1], [33, 66, 33])).kind == "similar"


def test_durations_rounded_for_a_gif_are_the_same_speed():
    assert judge(film([0, 1, 2], [33] * 3), film([0, 1, 2], [30] * 3, "GIF")).kind == "same"


def bill(digit, ink, turn):
    image = page(0).crop((0, 0, 620, 500))
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 400, 620, 500), "white")
    pen.text((80, 450), f"Total due 4,{digit}10.00", (ink,) * 3, font_size=18)
    return image.rotate(turn, expand=True)


@pytest.mark.parametrize("turn", [0, 90])
@pytest.mark.parametrize("ink", [20, 150])
@pytest.mark.parametrize("font_pixels", [4, 6, 8])
def test_a_shrunken_page_with_another_digit_is_not_the_same(font_pixels, ink, turn):
    small = jpeg(scaled(bill(9, ink, turn), font_pixels / 18), 80)
    assert judge(jpeg(bill(8, ink, turn), 80), small).kind != "same"


def test_a_shrunken_page_is_the_same_while_it_is_legible():
    source = bill(8, 20, 0)
    legible, illegible = (judge(encode(source), jpeg(scaled(source, factor), 80)) for factor in (0.7, 0.3))
    assert (legible.kind, illegible.kind, illegible.edits) == ("same", "edited", ("legibility", "resize"))


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
def test_a_softened_copy_is_edited_and_not_kept(form):
    verdict = judge(PHOTO, encode(IMAGE.filter(ImageFilter.GaussianBlur(0.8)), form, quality=92))
    assert (verdict.kind, verdict.edits, verdict.better) == ("edited", ("sharpness",), 1)


def test_the_evidence_is_given_when_asked_for():
    half = jpeg(IMAGE.reduce(2))
    evidence = judge(PHOTO, half, explain=True).evidence
    assert (evidence.aligned, evidence.resized, evidence.pixels) == (True, True, 240 * 180)
    assert judge(half, PHOTO, explain=True).evidence == evidence
    assert judge(PHOTO, half).evidence is None


def test_a_homography_is_followed():
    warp, (width, height) = Transform(0.85, 0.02, 0.05, 0, 0.9, 0.04, -0.05, 0.03), IMAGE.size
    in_pixels = Transform.onto(0, 0, width, height)
    copy = IMAGE.transform(
        IMAGE.size, Image.Transform.PERSPECTIVE, in_pixels.after(warp).after(in_pixels.inverse()), 3
    )
    verdict = judge(PHOTO, jpeg(copy), warp.tangent())
    assert (verdict.kind, verdict.edits[0]) == ("edited", "perspective")
    assert max(verdict.warp.gap(warp)) < 0.003


@pytest.mark.parametrize("zoom", [1, 17])
def test_label_maps_in_bright_colours_differ_by_one_level(zoom):
    colours = np.random.default_rng(0).integers(0, 255, (6, 3), np.uint8)
    labels = colours[np.asarray(Image.fromarray(GRAY).filter(ImageFilter.GaussianBlur(6))) // 52]
    other = labels + (labels == labels[50, 50]) * np.array([0, 0, 1], np.uint8)
    labels, other = (each.repeat(zoom, 0).repeat(zoom, 1) for each in (labels, other))
    assert judge(stored(labels), stored(other)).edits == ("values",)
    assert judge(stored(labels), stored(labels, "BMP")).kind == "same"


def test_deep_colour_differs_in_its_low_bits():
    from imagecodecs import png_encode

    deep = np.asarray(scene(1, (200, 160))) * np.uint16(257)
    other = deep ^ np.random.default_rng(0).integers(0, 64, deep.shape, np.uint16)
    assert judge(png_encode(deep), png_encode(other)).edits == ("values",)
    assert judge(png_encode(deep), png_encode(deep, level=1)).kind == "same"

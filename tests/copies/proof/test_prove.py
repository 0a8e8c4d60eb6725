"""Which file of a pair can go, for each way of making one from the other."""

import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps, PngImagePlugin

from huesift.copies.proof import Surplus, prove
from huesift.copies.proof.surplus import EARLIER, OWN_PIXELS
from tests.support.encoded import DISPLAY_P3, encode, icc, in_space, scene

LANCZOS, BICUBIC, BILINEAR, BOX, NEAREST = (
    Image.Resampling[name] for name in ("LANCZOS", "BICUBIC", "BILINEAR", "BOX", "NEAREST")
)


def jpeg(image, quality=92, **options):
    return encode(image, "JPEG", quality=quality, **options)


def png(image, **options):
    return encode(image, "PNG", compress_level=1, **options)


def webp(image, quality=80):
    return encode(image, "WEBP", quality=quality)


def opened(data):
    if pillow_heif.is_supported(io.BytesIO(data)):
        return pillow_heif.open_heif(io.BytesIO(data)).to_pillow()
    return ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")


def scaled(image, factor, how=LANCZOS):
    return image.resize((round(image.width * factor), round(image.height * factor)), how)


def spotted(image, colour, side):
    image = image.copy()
    ImageDraw.Draw(image).ellipse((50, 50, 50 + side, 50 + side), colour)
    return image


def grainy(image, sigma):
    noise = np.random.default_rng(0).normal(0.5, sigma, (image.height, image.width, 1))
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))


def can_go(first, second):
    """For each file, whether its picture is shown to be in the other. The order given must not matter."""
    surplus = prove(first, second)
    assert prove(second, first) == surplus[::-1]
    return tuple(not one.picture for one in surplus)


@pytest.fixture(scope="module")
def photo():
    """A drawn scene with texture at every scale, as a photo has, and sides that end in partial blocks."""
    rng, size = np.random.default_rng(0), (333, 250)
    pixels = np.asarray(scene(3, size), np.float32) * 0.8 + 25
    for grain in (1, 2, 4):
        noise = rng.normal(0, 4, (size[1] // grain, size[0] // grain)).astype(np.float32)
        pixels += np.asarray(Image.fromarray(noise).resize(size, BICUBIC))[..., None]
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


PLAIN = {
    "quality 50": lambda image: jpeg(image, 50),
    "quality 87": lambda image: jpeg(image, 87),
    "progressive 4:2:2": lambda image: jpeg(image, 80, progressive=True, subsampling=1),
    "Lanczos": lambda image: jpeg(scaled(image, 0.4), 80),
    "bicubic": lambda image: jpeg(scaled(image, 0.9, BICUBIC), 85),
    "bilinear": lambda image: jpeg(scaled(image, 0.6, BILINEAR), 70),
    "box": lambda image: jpeg(scaled(image, 0.45, BOX), 80),
    "nearest": lambda image: jpeg(scaled(image, 0.55, NEAREST), 75),
    "a filter that must be fitted": lambda image: jpeg(scaled(image.filter(ImageFilter.SMOOTH), 0.7), 90),
    "smaller PNG": lambda image: png(scaled(image, 0.5)),
    "PNG": png,
    "WebP": webp,
    "smaller WebP": lambda image: webp(scaled(image, 0.6)),
    "HEIC": lambda image: encode(image, "HEIC", quality=70),
}


@pytest.mark.parametrize("name", PLAIN)
def test_plain_copy_goes_and_its_source_stays(photo, name):
    source = jpeg(photo)
    assert can_go(source, PLAIN[name](opened(source))) == (False, True)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "HEIC"])
def test_jpeg_export_goes(photo, kind):
    source = encode(photo, kind)
    assert can_go(source, jpeg(opened(source), 90)) == (False, True)


ENLARGED = {
    "by 1.02": lambda image: jpeg(scaled(image, 1.02)),
    "by 1.1": lambda image: jpeg(scaled(image, 1.1), 85),
    "twice, bilinear": lambda image: jpeg(scaled(image, 2, BILINEAR), 95),
    "as PNG": lambda image: png(scaled(image, 1.3, BICUBIC)),
    "nearest": lambda image: png(scaled(image, 1.5, NEAREST)),
}
WORSE = {
    **ENLARGED,
    "enlarged as WebP": lambda image: webp(scaled(image, 1.3), 90),
    "nearest as JPEG": lambda image: jpeg(scaled(image, 1.5, NEAREST), 100),
    "PNG by way of WebP": lambda image: png(opened(webp(image))),
    "PNG by way of a coarser JPEG": lambda image: png(opened(jpeg(image, 88))),
    "fine JPEG by way of a coarser one": lambda image: jpeg(opened(jpeg(image, 70)), 97),
    "softened": lambda image: jpeg(image.filter(ImageFilter.GaussianBlur(0.4)), 95),
    "denoised": lambda image: jpeg(image.filter(ImageFilter.MedianFilter(3)), 95),
    "sharpened": lambda image: jpeg(image.filter(ImageFilter.UnsharpMask(1, 30, 0)), 95),
    "reduced and enlarged": lambda image: png(scaled(image, 0.8).resize(image.size, LANCZOS)),
    "saved again": jpeg,
    "saved finer": lambda image: jpeg(image, 96),
    "PNG by way of a like JPEG": lambda image: png(opened(jpeg(image, 90))),
    "PNG by way of a finer JPEG": lambda image: png(opened(jpeg(image, 94))),
    "with grain": lambda image: jpeg(grainy(image, 1.5), 100),
    "with more grain": lambda image: jpeg(grainy(image, 2.5), 100),
    "enlarged, with grain": lambda image: jpeg(grainy(scaled(image, 1.5), 2.5), 98),
    "GIF": lambda image: encode(image, "GIF"),
}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("name", WORSE)
def test_source_is_never_proved_from_something_worse(photo, kind, name):
    source = encode(photo, kind, quality=92)
    assert prove(source, WORSE[name](opened(source)))[0].picture


@pytest.mark.parametrize("name", [*ENLARGED, "enlarged as WebP", "PNG by way of WebP"])
def test_source_is_known_for_the_earlier(photo, name):
    source = jpeg(photo)
    ours, theirs = prove(source, WORSE[name](opened(source)))
    assert (EARLIER in ours.picture, EARLIER in theirs.picture) == (True, False)


@pytest.mark.parametrize("name", ["quality 87", "Lanczos", "smaller PNG", "WebP", "HEIC"])
@pytest.mark.parametrize("colour", ["red", "black"])
def test_copy_with_a_small_mark_stays(photo, name, colour):
    source = jpeg(photo)
    assert can_go(source, PLAIN[name](spotted(opened(source), colour, 7))) == (False, False)


@pytest.mark.parametrize("kind", ["WEBP", "HEIC"])
def test_faint_mark_or_blurred_spot_stays_though_within_the_coding_noise(photo, kind):
    source = jpeg(photo)
    marked, blurred, spot = opened(source), opened(source), (100, 100, 116, 116)
    ImageDraw.Draw(marked).text((40, 80), "(c) J. Doe", "white", ImageFont.load_default(22))
    blurred.paste(blurred.crop(spot).filter(ImageFilter.GaussianBlur(4)), spot)
    for edited in (Image.blend(opened(source), marked, 0.08), blurred):
        assert can_go(source, encode(edited, kind, quality=80)) == (False, False)


def test_source_says_when_its_copy_is_more_than_reduced(photo):
    source = jpeg(photo)
    small, soft = (scaled(opened(source).filter(ImageFilter.GaussianBlur(by)), 0.6) for by in (0, 1.2))
    assert prove(source, jpeg(small, 90))[0].picture == ("more pixels",)
    assert prove(source, jpeg(soft, 90))[0].picture == ("more pixels", "its own sharpness")
    assert "clearer print" in prove(png(page(6)), jpeg(scaled(page(6), 0.8), 80))[0].picture


def test_lossless_source_is_earlier_than_its_grainy_copies(photo):
    for copy in (png(grainy(photo, 2)), jpeg(grainy(photo, 3), 100), png(grainy(scaled(photo, 2), 4))):
        assert [EARLIER in one.picture for one in prove(png(photo), copy)] == [True, False]


@pytest.mark.parametrize("quality", [75, 85])
def test_webp_outlasts_a_jpeg_made_by_way_of_another_webp(photo, quality):
    source = webp(photo, quality)
    assert can_go(source, jpeg(opened(webp(opened(source), 90)), 95)) == (False, False)


def test_blurred_lattice_shows_most_sources(images):
    cleared, ordered = [], []
    for path in sorted((images / "shots").iterdir())[::9]:
        real = scaled(Image.open(path), 0.6)
        coarse, fine = jpeg(real, 75), jpeg(real)
        cleared.append(can_go(coarse, webp(opened(coarse))))
        ordered.append([EARLIER in one.picture for one in prove(fine, jpeg(grainy(opened(fine), 2), 100))])
    assert not any(source for source, _ in cleared) and not any(copy for _, copy in ordered)
    assert min(cleared.count((False, True)), ordered.count([True, False])) >= len(cleared) / 2


def test_damaged_twin_comes_second(photo):
    source, rows = jpeg(photo), []
    for at in range(len(source) // 3, len(source) - 100, len(source) // 60):
        twin = source[:at] + bytes([source[at] ^ 0x10]) + source[at + 1 :]
        ours, theirs = prove(source, twin)
        if ours.picture[0] == OWN_PIXELS[0] and np.ptp(np.asarray(opened(twin), int) - opened(source)) > 24:
            rows.append((EARLIER in ours.picture, EARLIER in theirs.picture))
    assert set(rows) == {(True, False)}


@pytest.mark.parametrize("quality", [30, 50, 70])
def test_frame_that_differs_only_by_noise_stays(photo, quality):
    assert can_go(jpeg(photo, 95), jpeg(grainy(opened(jpeg(photo, 95)), 2), quality)) == (False, False)


def test_jpeg_of_a_drawing_is_not_taken_for_the_earlier():
    for seed in range(4):
        drawing = scene(seed)
        assert EARLIER not in prove(jpeg(drawing, 80), png(drawing))[0].picture


def test_copy_that_differs_only_in_colour_stays(photo):
    luma, blue, red = photo.convert("YCbCr").split()
    red.paste(red.crop((96, 96, 112, 112)).point(lambda level: level + 12), (96, 96))
    assert can_go(png(photo), jpeg(Image.merge("YCbCr", (luma, blue, red)), 85)) == (False, False)


@pytest.mark.parametrize("name", ["quality 50", "Lanczos", "smaller PNG", "WebP"])
def test_slight_tint_stays(photo, name):
    warmer = Image.fromarray((np.asarray(photo) + np.array([2, 0, -2])).clip(0, 255).astype(np.uint8))
    assert can_go(png(photo), PLAIN[name](warmer)) == (False, False)


def test_twin_with_a_flipped_bit_never_replaces_its_source(photo):
    source = jpeg(photo)
    for at in range(len(source) // 3, len(source) - 100, len(source) // 20):
        twin = source[:at] + bytes([source[at] ^ 0x10]) + source[at + 1 :]
        assert prove(source, twin)[0].picture


def test_subsampled_chroma_does_not_replace_full_chroma(photo):
    source = jpeg(photo, 90, subsampling=0)
    assert prove(source, jpeg(opened(source), 99))[0].picture


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_turn_may_be_baked_in_or_kept(photo, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    source = jpeg(photo, exif=exif)
    assert can_go(source, jpeg(scaled(opened(source), 0.5), 80)) == (False, True)
    assert can_go(source, jpeg(Image.open(io.BytesIO(source)), 75, exif=exif)) == (False, True)


def test_conversion_to_srgb_goes_and_the_wide_gamut_stays(photo):
    source = png(in_space(photo, DISPLAY_P3, 2.2), icc_profile=icc(DISPLAY_P3, 2.2))
    assert can_go(source, jpeg(scaled(photo, 0.6), 80)) == (False, True)
    assert prove(source, png(photo))[0]


def page(digit):
    image = Image.new("L", (600, 400), 250)
    for line in range(12):
        total = f"4,{digit if line == 5 else 1}10.00"
        words = f"Line {line} of the invoice, total due {total}"
        ImageDraw.Draw(image).text((20, 20 + 30 * line), words, 30, ImageFont.load_default(20))
    return image


@pytest.mark.parametrize("scale", [1, 0.8, 0.5, 0.3, 0.15])
@pytest.mark.parametrize("save", [lambda image: jpeg(image, 70), webp])
def test_page_with_another_digit_stays(scale, save):
    assert can_go(png(page(6)), save(scaled(page(8), scale))) == (False, False)


def test_page_goes_only_while_it_is_legible():
    assert can_go(png(page(6)), jpeg(scaled(page(6), 0.8), 80)) == (False, True)
    assert can_go(png(page(6)), jpeg(scaled(page(6), 0.3), 80)) == (False, False)


def test_equal_samples_go_either_way(photo):
    gray = photo.convert("L")
    assert can_go(png(photo), encode(photo.convert("RGBA"), "TIFF")) == (True, True)
    assert can_go(png(gray), png(gray.convert("RGB"))) == (True, True)
    assert can_go(jpeg(photo), jpeg(photo, progressive=True)) == (True, True)


def test_one_sample_keeps_a_lossless_file(photo):
    for image in (photo, photo.convert("RGBA"), Image.fromarray(np.asarray(photo)[..., 0] * np.uint16(200))):
        samples = np.array(image)
        samples.reshape(-1)[-1] ^= 1
        assert can_go(png(image), png(Image.fromarray(samples))) == (False, False)


def test_data_is_proved_only_by_its_samples(photo):
    depth = Image.fromarray(np.asarray(photo)[..., 0] * np.uint16(200))
    assert can_go(png(depth), encode(depth, "TIFF")) == (True, True)
    assert can_go(png(depth), png(scaled(depth, 0.5))) == (False, False)


def test_transparency_stays(photo):
    cut = photo.copy()
    cut.putalpha(spotted(Image.new("L", photo.size, 255), 0, 30))
    assert "transparency" in prove(png(cut), png(photo))[0].picture
    assert can_go(png(photo), webp(cut)) == (False, False)


def test_animation_needs_every_frame_and_its_timing(photo):
    frames = [photo.crop((8 * n, 0, 8 * n + 64, 64)).quantize(64) for n in range(4)]

    def animated(kind="GIF", count=4, duration=100, **options):
        return encode(
            frames[0], kind, save_all=True, append_images=frames[1:count], duration=duration, **options
        )

    assert can_go(animated(), animated("WEBP", lossless=True)) == (True, True)
    assert prove(animated(), animated(duration=[100, 100, 100, 200]))[0].picture == ("other timing",)
    assert [EARLIER in one.picture for one in prove(animated(), animated("WEBP"))] == [True, False]
    assert can_go(animated(), animated(count=3)) == can_go(animated(), animated("WEBP")) == (False, False)


def test_extras_come_from_the_inventory(photo):
    text = PngImagePlugin.PngInfo()
    text.add_text("prompt", "a lighthouse")
    plain, noted = prove(png(photo), png(photo, pnginfo=text))
    assert (plain, noted.picture, bool(noted.extras)) == (Surplus(), (), True)


def test_unreadable_bytes_go_only_if_equal(photo):
    source = jpeg(photo)
    assert prove(b"junk", b"junk") == (Surplus(), Surplus())
    for bad in (b"", b"junk", source[: len(source) // 2]):
        assert all(prove(source, bad))


def test_messenger_copy_of_a_camera_photo(images):
    source = (images / "camera" / "Oppo R7 Plus.jpg").read_bytes()
    upright = opened(source)
    small = scaled(upright, 1600 / max(upright.size))
    small.info.clear()
    assert [bool(one) for one in prove(source, jpeg(small, 75))] == [True, False]
    assert all(prove(source, jpeg(spotted(small, "gray", 18), 75)))

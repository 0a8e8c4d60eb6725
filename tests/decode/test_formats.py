"""A picture comes out as a viewer shows it, whatever holds it."""

import io
import struct
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
import simplejpeg
from PIL import Image, ImageCms, ImageDraw, ImageOps, ImageSequence

from huesift.decode import HEAD_BYTES, LOSSLESS, decode, decode_frames, has_image_extension, is_image
from huesift.decode.colour import conversion
from huesift.errors import ImageError
from huesift_kernels.unfilter import LANES, unfilter
from tests.support.encoded import (
    ADOBE_RGB,
    DISPLAY_P3,
    chunk,
    distance,
    encode,
    icc,
    in_space,
    png,
    scene,
    segment,
    tiff,
)
from tests.twins import unfilter as twin

pytestmark = pytest.mark.filterwarnings("error")

#: Options that lose little, and quickly.
FINE = {
    "JPEG": {"quality": 97, "subsampling": 0},
    "PNG": {},
    "WEBP": {"lossless": True, "method": 0},
    "TIFF": {"compression": "tiff_lzw"},
    "AVIF": {"quality": 95, "speed": 10, "subsampling": "4:4:4"},
    "HEIC": {"quality": 90, "chroma": 444, "enc_params": {"preset": "ultrafast"}},
}


def fine(image, kind, **options):
    return encode(image, kind, **FINE.get(kind, {}) | options)


def on_white(image):
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *((kind, "RGB", {}) for kind in [*FINE, "GIF", "BMP"]),
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "RGB", {"restart_marker_rows": 1}),
        ("JPEG", "RGB", {"keep_rgb": True}),
        ("JPEG", "CMYK", {}),
        ("MPO", "RGB", {"quality": 97, "save_all": True, "append_images": [Image.new("RGB", (9, 9))]}),
        ("PNG", "RGBA", {}),
        ("WEBP", "RGB", {"lossless": False, "quality": 97}),
        ("TIFF", "CMYK", {}),
        ("TIFF", "LAB", {}),
        ("TIFF", "RGB", {"compression": "jpeg", "quality": 97}),
        ("TIFF", "RGB", {"compression": "raw", "big_tiff": True}),
    ],
)
def test_one_picture_in_any_format(kind, mode, options):
    data = fine(scene().convert(mode), kind, **options)
    full, small = decode(data), decode(data, side=48)
    assert is_image("no extension", data[:HEAD_BYTES])
    assert (small.width, small.height, small.depth, small.frames, small.alpha) == (256, 192, 8, 1, False)
    assert small.pixels.flags.c_contiguous and small.pixels.dtype == np.uint8
    assert distance(full.pixels, scene()) < 3.5
    assert distance(small.pixels, scene().reduce(4)) < 2


def test_ycck():
    inverted = 255 - np.asarray(scene().convert("CMYK"))
    data = simplejpeg.encode_jpeg(inverted, 97, "CMYK")
    assert simplejpeg.decode_jpeg_header(data)[2] == "YCCK"
    assert distance(decode(data).pixels, scene()) < 2


def test_full_size_jpeg_equals_its_conversion_to_png():
    data = encode(scene(), "JPEG")
    assert np.array_equal(decode(data).pixels, Image.open(io.BytesIO(data)))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "TIFF"])
@pytest.mark.parametrize(
    ("size", "shape"),
    [
        ((1, 1), (1, 1)),
        ((127, 128), (128, 127)),
        ((500, 375), (94, 125)),
        ((30000, 2), (2, 30000)),
        ((70, 9000), (2250, 18)),
    ],
)
def test_reduction_of_tiny_and_long_pictures(kind, size, shape):
    picture = decode(fine(Image.new("RGB", size, (200, 40, 90)), kind), side=64)
    assert (picture.width, picture.height) == size and picture.pixels.shape[:2] == shape
    assert distance(picture.pixels[-1, -1], (200, 40, 90)) < 2


@pytest.mark.parametrize("kind", [*FINE, "Pillow"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(kind, orientation):
    stored = scene(0, (128, 96)).copy()
    stored.getexif()[274] = orientation
    upright = ImageOps.exif_transpose(stored)
    given = stored if kind == "Pillow" else fine(stored.copy(), kind, exif=stored.getexif().tobytes())
    picture = decode(given, side=48)
    assert (picture.width, picture.height) == upright.size
    assert distance(picture.pixels, upright.reduce(2)) < 2


@pytest.mark.parametrize("kind", FINE)
@pytest.mark.parametrize("primaries", [DISPLAY_P3, ADOBE_RGB])
def test_icc_profiles(kind, primaries):
    stored = in_space(scene(), primaries, 2.2)
    assert distance(stored, scene()) > 4
    assert (
        distance(
            decode(fine(stored, kind, icc_profile=icc(primaries, 2.2)), side=96).pixels, scene().reduce(2)
        )
        < 2
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_gray_profile(kind):
    gray = scene().convert("L")
    data = fine(in_space(gray, (), 1.5), kind, icc_profile=icc((), 1.5))
    assert distance(decode(data).pixels, gray.convert("RGB")) < 2


def test_display_p3_by_code_points():
    stored = in_space(scene(), DISPLAY_P3)
    avif = fine(stored, "AVIF")
    assert avif.count(b"nclx\0\x01\0\x0d") == 1
    for data in (
        png(np.asarray(stored), 2, chunk(b"cICP", bytes([12, 13, 0, 1]))),
        avif.replace(b"nclx\0\x01", b"nclx\0\x0c"),
        fine(stored, "HEIC", color_primaries=12, transfer_characteristics=13),
    ):
        assert distance(decode(data).pixels, scene()) < 2


@pytest.mark.parametrize(("transfer", "white", "middle"), [(16, 148, 97), (18, 191, 96)])
def test_hdr_reference_levels(transfer, white, middle):
    samples = np.array([[[level] * 3 for level in (0, middle, white, 255)]], np.uint8)
    shown = decode(png(samples, 2, chunk(b"cICP", bytes([9, transfer, 0, 1])))).pixels
    assert distance(shown[0, :, 1], (0, 103 if transfer == 16 else 117, 255, 255)) < 2


def test_srgb_and_useless_profiles_change_nothing():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert conversion(srgb, "RGB") is None
    for profile in (srgb, srgb[:200], b"nonsense", icc((), 1.0)):
        for kind in ("JPEG", "PNG"):
            plain = decode(fine(scene(), kind)).pixels
            assert np.array_equal(decode(fine(scene(), kind, icc_profile=profile)).pixels, plain)


def test_wide_samples_are_scaled():
    colour, gray = np.asarray(scene()), np.asarray(scene().convert("L"))[..., None]
    for levels, kind in ((colour, 2), (gray, 0)):
        wide = levels.astype(np.uint16) * 257
        for data, depth in (
            (png(wide.astype(">u2"), kind), 16),
            (tiff(wide), 16),
            (tiff(levels.astype(np.float32) / 255), 32),
            (tiff(levels.astype(np.float32)), 32),
        ):
            picture = decode(data)
            assert (picture.depth, picture.quality) == (depth, LOSSLESS)
            assert np.array_equal(picture.pixels, np.broadcast_to(levels, colour.shape))
    assert distance(decode(tiff(gray.astype(np.uint16) * 16)).pixels[..., :1], gray) < 1  # a 12-bit sensor
    assert np.array_equal(decode(tiff(~(gray.astype(np.uint16) * 257), {262: (1, 0)})).pixels[..., :1], gray)


def test_float_samples_that_are_not_light():
    samples = np.array([[[-4], [0], [4], [np.nan], [np.inf]]], np.float32)
    assert decode(tiff(samples)).pixels[0, :, 0].tolist() == [0, 128, 255, 0, 255]


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("side", [None, 32])
def test_hidden_pixels_count_for_nothing(kind, side):
    mask = Image.new("L", scene().size)
    ImageDraw.Draw(mask).ellipse((21, 13, 230, 170), 255)
    shown = []
    for hidden in (scene(1), scene(2)):
        image = Image.composite(scene(), hidden, mask)
        image.putalpha(mask)
        shown.append(decode(fine(image, kind, exact=True), side=side))
    assert shown[0].alpha and np.array_equal(shown[0].pixels, shown[1].pixels)
    assert distance(shown[0].pixels, on_white(image).reduce(4 if side else 1)) < 1


@pytest.mark.parametrize("pixel_bytes", [1, 2, 3, 4, 6, 8])
@pytest.mark.parametrize("levels", [3, 256])
def test_unfilter_equals_its_twin(pixel_bytes, levels):
    stored = np.random.default_rng(pixel_bytes).integers(
        levels, size=(25, 1 + 13 * pixel_bytes), dtype=np.uint8
    )
    stored[:, 0] = (np.arange(25) + pixel_bytes) % 5
    padded, out = np.pad(stored.ravel(), (0, LANES)), np.zeros((26, 13 * pixel_bytes + LANES), np.uint8)
    assert unfilter(padded, pixel_bytes, out)
    assert np.array_equal(out[1:, :-LANES], twin.unfilter(stored, pixel_bytes))
    padded[0] = 5
    assert not unfilter(padded, pixel_bytes, out)


def test_png_is_the_same_in_a_process_without_kernels():
    script = (
        "import sys, huesift.decode as d; sys.stdout.buffer.write(d.decode(sys.stdin.buffer.read()).pixels);"
        "assert 'numba' not in sys.modules"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], input=encode(scene(), "PNG"))
        == scene().tobytes()
    )


def test_colour_keys():
    for samples, kind, key in (
        (np.array([[7, 8]], np.uint8), 0, struct.pack(">H", 7)),
        (np.array([[[1, 2, 3], [1, 2, 4]]], np.uint8), 2, struct.pack(">3H", 1, 2, 3)),
        (np.array([[5000, 5001, 30000, 65535]], ">u2"), 0, struct.pack(">H", 5000)),
        (np.array([[[1, 2, 3], [1, 2, 4], [9, 30000, 65535]]], ">u2"), 2, struct.pack(">3H", 1, 2, 3)),
    ):
        picture = decode(png(samples, kind, chunk(b"tRNS", key)))
        assert picture.alpha and picture.pixels[0, 0].min() == 255 and picture.pixels[0, 1].max() < 30


@pytest.mark.parametrize("side", [None, 32])
def test_white_icons_stay_visible(side):
    icon = Image.new("RGBA", (128, 128), (255, 255, 255, 0))
    ImageDraw.Draw(icon).ellipse((20, 20, 108, 108), outline="white", width=12)
    assert np.ptp(decode(encode(icon, "PNG"), side=side).pixels) > 150


def test_white_parts_show_on_a_chosen_ground():
    logo = Image.fromarray(np.array([[(255, 0, 0, 255), (255, 255, 255, 255), (9, 9, 9, 0)]], np.uint8))
    for given in (logo, encode(logo, "PNG")):
        assert decode(given, ground=(0, 0, 0)).pixels.tolist() == [[[255, 0, 0], [255] * 3, [0] * 3]]


def test_a_white_page_with_clear_corners_is_still_on_white():
    page = Image.new("RGBA", (256, 192))
    pen = ImageDraw.Draw(page)
    pen.rounded_rectangle((0, 0, 255, 191), 12, "white")
    pen.text((20, 20), "Invoice 17", "black")
    assert distance(decode(encode(page, "PNG")).pixels, on_white(page)) < 0.1


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF", "AVIF"])
def test_every_frame(kind):
    frames = [scene().copy() for _ in range(3)]
    frames[1].paste("red", (30, 40, 90, 100))
    frames[2].paste(scene(1).reduce(2), (100, 60))
    data = fine(frames[0], kind, save_all=True, append_images=frames[1:])
    decoded = list(decode_frames(data, side=96))
    assert decode(data).frames == 3 and np.array_equal(decoded[0], decode(data, side=96).pixels)
    assert all(distance(got, frame.reduce(2)) < 2.5 for got, frame in zip(decoded, frames, strict=True))


@pytest.mark.parametrize(("kind", "disposal"), [("GIF", 2), ("GIF", 3), ("PNG", 0), ("PNG", 1), ("PNG", 2)])
def test_disposal(kind, disposal):
    frames = [Image.new("RGBA", (40, 30)) for _ in range(4)]
    for step, frame in enumerate(frames):
        frame.paste("navy", (8 * step, 4 * step, 8 * step + 10, 4 * step + 10))
    disposals = [disposal if kind == "GIF" and disposal == 2 else 0, disposal, disposal, disposal]
    data = encode(frames[0], kind, save_all=True, append_images=frames[1:], disposal=disposals)
    expected = [on_white(frame) for frame in ImageSequence.Iterator(Image.open(io.BytesIO(data)))]
    for got, frame in zip(decode_frames(data, side=None), expected, strict=True):
        assert np.array_equal(got, frame)


@pytest.mark.parametrize("kind", [*FINE])
def test_camera_fields(kind):
    exif = Image.Exif()
    exif.update({271: "Maker", 272: "Model", 305: "an editor"})
    exif[34665] = {36867: "2021:03:04 05:06:07", 37521: "25", 34855: 200, 40961: 1}
    options = {"compression": "raw"} if kind == "TIFF" else {}
    picture = decode(fine(scene(0, (128, 96)), kind, exif=exif.tobytes(), **options))
    assert picture.metadata == 5
    assert picture.taken == datetime(2021, 3, 4, 5, 6, 7, 250000, UTC).timestamp() * 1000


@pytest.mark.parametrize("quality", [30, 50, 75, 90, 95, 100])
def test_jpeg_quality(quality):
    assert decode(encode(scene(), "JPEG", quality=quality)).quality == quality


def test_a_plain_jpeg_needs_no_pillow():
    data = encode(scene(), "JPEG")
    script = "import sys, huesift.decode as d; d.decode(sys.stdin.buffer.read()); print('PIL' in sys.modules)"
    data = data[:2] + segment(0xE1, Image.Exif().tobytes()) + data[2:]
    assert subprocess.check_output([sys.executable, "-c", script], input=data).strip() == b"False"


@pytest.mark.parametrize("mode", Image.MODES)
def test_pillow_images_of_every_mode(mode):
    gray = scene().convert("L")
    route = {"La": "LA", "RGBa": "RGBA", "LAB": "RGB", "HSV": "RGB"}.get(mode, "L")
    image = gray.convert(route).convert(mode)
    before = image.tobytes(), dict(image.info)
    assert distance(decode(image, side=24).pixels, gray.reduce(8).convert("RGB")) < (4 if mode == "1" else 1)
    assert (image.mode, image.size, (image.tobytes(), image.info)) == (mode, gray.size, before)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_an_opened_file_equals_its_bytes(kind):
    exif = Image.Exif()
    exif[274] = 6
    data = fine(scene(), kind, exif=exif.tobytes(), icc_profile=icc(ADOBE_RGB, 2.2))
    opened = Image.open(io.BytesIO(data))
    for given in (opened, opened, ImageOps.exif_transpose(opened)):
        assert np.array_equal(decode(given).pixels, decode(data).pixels)


def test_arrays():
    array = np.array(scene())
    assert decode(array, side=16).pixels is array
    assert decode(array[:, ::-1]).pixels.flags.c_contiguous
    for wrong in (array / 255, array[..., 0], array.T, np.dstack([array, array[..., 0]])):
        with pytest.raises(ImageError, match="uint8 RGB"):
            decode(wrong)
    for empty in (array[:0], Image.new("RGB", (0, 4))):
        with pytest.raises(ImageError, match="no pixels"):
            decode(empty)
    with pytest.raises(ImageError, match="cannot decode the type list"):
        decode([1, 2])


def test_what_counts_as_an_image():
    assert all(map(has_image_extension, ["A.JPG", "a\n.tiff", "x.avifs", ".png", "b.NEF", "c.heic"]))
    assert not any(map(has_image_extension, ["jpg", "a.jpg.txt", "a.jpg\n", "a.mp4", ""]))
    assert is_image("empty.jpg", b"")
    assert not is_image("cars.txt", b"BMW 320, BMW 520, BMW 730 and more")
    assert not is_image("film.mp4", b"\0\0\0\x18ftypmp42\0\0\0\0isommp42")
    assert not is_image("._photo.jpg", b"\0\x05\x16\x07\0\x02\0\0Mac OS X")


def test_every_sample_file_is_read(images):
    paths = [
        path
        for path in (images / "formats").rglob("*.*")
        if path.suffix not in (".txt", ".README", ".LICENSE")
    ]
    assert len(paths) > 200
    for path in paths:
        data = path.read_bytes()
        assert is_image("", data[:HEAD_BYTES]) and has_image_extension(path.name), path
        assert sum(1 for _ in decode_frames(data, side=64)) == decode(data, side=64).frames, path


def test_png_suite_agrees_with_pillow(images):
    paths = [path for path in (images / "formats/pngsuite").glob("*.png") if not path.stem.endswith("g16")]
    for path in paths:
        with Image.open(path) as image:
            assert distance(decode(path.read_bytes()).pixels, on_white(image)) < 0.3, path
    assert decode((images / "formats/pngsuite/basn0g02.png").read_bytes()).depth == 2


@pytest.mark.parametrize(
    ("pattern", "limit"),
    [
        ("orientation/*.jpg", 2),
        ("pillow/hopper.*", 5),
        ("libavif/paris*", 3),
        ("pillow/avif/rot*", 3),
        ("heif/RGBA_1*", 5),
    ],
)
def test_sample_files_of_one_picture_agree(images, pattern, limit):
    first, *others = (
        decode(path.read_bytes(), side=32) for path in sorted((images / "formats").glob(pattern))
    )
    small = [
        Image.fromarray(picture.pixels).resize((16, 16), Image.Resampling.BOX) for picture in (first, *others)
    ]
    assert others and max(distance(small[0], other) for other in small) < limit


def test_cmyk_profile_in_many_segments(images):
    path = images / "formats/various/Multiple ICC segments.jpg"
    with Image.open(path) as image:
        profile = io.BytesIO(image.info["icc_profile"])
        expected = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB")
    assert distance(decode(path.read_bytes()).pixels, expected) < 0.1

"""`raw_frames` gives every stored bit, and data images are recognised and shown over their own range."""

import io
import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from huesift.decode import decode, raw_frames
from tests.support.encoded import chunk, distance, encode, png, scene

pytestmark = pytest.mark.filterwarnings("error")

GRAY = np.asarray(scene().convert("L"))


def noise(shape, bits, dtype=np.uint16):
    return np.random.default_rng(0).integers(2**bits, size=shape).astype(dtype)


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def only(data):
    (frame,) = raw_frames(data)
    return frame


def mask(left, value=1):
    labels = np.zeros((512, 512), np.uint8)
    labels[101:104, left : left + 2] = value
    return labels


@pytest.mark.parametrize(("kind", "mode"), [(0, "L"), (4, "LA"), (2, "RGB"), (6, "RGBA")])
def test_16_bit_png(kind, mode):
    samples = noise((9, 7, len(mode)), 16)
    for data in (png(samples.astype(">u2"), kind), imagecodecs.png_encode(samples)):
        frame = only(data)
        assert (frame.mode, frame.bits, frame.samples.dtype, frame.lossless) == (mode, 16, np.uint16, True)
        assert np.array_equal(frame.samples, samples)


def test_a_16_bit_animation_keeps_its_low_bits():
    first, patch = noise((4, 6, 3), 16), noise((2, 2, 3), 15)

    def control(samples, left):
        return chunk(b"fcTL", struct.pack(">4xIIIIHHBB", *samples.shape[1::-1], left, 0, 1, 20, 0, 1))

    rows = png(patch.astype(">u2"), 2)[41:-16]
    data = png(first.astype(">u2"), 2, chunk(b"acTL", struct.pack(">II", 2, 0)) + control(first, 0))[:-12]
    one, two = raw_frames(data + control(patch, 3) + chunk(b"fdAT", bytes(4) + rows))
    assert np.array_equal(one.samples, first) and two.duration == 50
    first[:2, 3:5] = patch
    assert np.array_equal(two.samples[..., :3], first) and (two.samples[..., 3] == 65535).all()


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize("bands", [1, 2, 3, 7])
@pytest.mark.parametrize("planar", [False, True])
def test_tiff_of_any_type_and_bands(dtype, bands, planar):
    samples = noise((20, 18, bands), 8 if dtype == "u1" else 15, dtype)
    if dtype[0] == "f":
        samples[3, 4] = np.nan
    layout = {"planarconfig": "separate" if planar else "contig"} if bands > 1 else {}
    stored = (np.moveaxis(samples, 2, 0) if planar else samples).squeeze()
    photometric = "rgb" if bands == 3 else "minisblack"
    data = tiff(stored, photometric=photometric, compression="lzw", predictor=True, byteorder=">", **layout)
    frame = only(data)
    assert frame.samples.dtype == dtype and np.array_equal(frame.samples, samples, equal_nan=True)
    is_picture = (dtype, bands) in (("u1", 1), ("u1", 3), ("u2", 3))
    assert decode(data).is_data == frame.is_data == (not is_picture)


@pytest.mark.parametrize("bits", [10, 12])
def test_deep_avif_and_heic(bits):
    samples = noise((64, 66, 3), bits)
    frame = only(imagecodecs.avif_encode(samples, bitspersample=bits, speed=10, numthreads=1))
    assert frame.bits == bits and np.array_equal(frame.samples, samples)
    file = io.BytesIO()
    heif = pillow_heif.from_bytes(f"RGB;{bits}", (66, 64), samples.tobytes())
    heif.save(file, quality=-1, chroma=444, matrix_coefficients=0, enc_params={"preset": "ultrafast"})
    frame = only(file.getvalue())
    assert frame.bits == bits and np.array_equal(frame.samples, samples)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "GIF", "BMP"])
def test_a_palette_is_resolved_and_its_indices_kept(kind):
    image = scene().quantize(200)
    frame = only(encode(image, kind, optimize=False))
    assert np.array_equal(frame.indices, image) and np.array_equal(frame.samples, image.convert("RGB"))


def test_a_16_bit_palette_keeps_its_low_bits():
    indices, colours = noise((9, 9), 8, np.uint8), noise((3, 256), 16)
    assert np.array_equal(only(tiff(indices, colormap=colours)).samples, colours.T[indices])


@pytest.mark.parametrize("compression", ["raw", "group3", "group4", "tiff_lzw", "packbits"])
@pytest.mark.parametrize("white", [0, 1])
def test_bilevel_pages(compression, white):
    first, second = (scene(seed, (61, 40)).convert("1") for seed in range(2))
    data = encode(
        first, "TIFF", compression=compression, tiffinfo={262: white}, save_all=True, append_images=[second]
    )
    for frame, page in zip(raw_frames(data), (first, second), strict=True):
        assert np.array_equal(frame.samples[..., 0], page.convert("L"))


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
def test_colours_under_transparency_are_kept(kind):
    samples = noise((8, 8, 4), 8, np.uint8)
    samples[:4, :, 3] = 0
    frame = only(encode(Image.fromarray(samples), kind, lossless=True, exact=True))
    assert frame.mode == "RGBA" and np.array_equal(frame.samples, samples)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("kind", "mode"), [("PNG", "RGB"), ("JPEG", "L"), ("JPEG", "CMYK"), ("TIFF", "YCbCr")]
)
def test_samples_are_upright(kind, mode, orientation):
    image = scene(0, (48, 32)).convert(mode)
    image.getexif()[274] = orientation
    frame = only(
        encode(
            image.copy(), kind, exif=image.getexif().tobytes(), **{"quality": 100} if kind == "JPEG" else {}
        )
    )
    assert distance(frame.samples, np.atleast_3d(ImageOps.exif_transpose(image).convert(frame.mode))) < 1.5


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF"])
def test_durations(kind):
    first, *rest = (scene(seed, (48, 32)) for seed in range(3))
    data = encode(first, kind, save_all=True, append_images=rest, duration=[40, 800, 120], speed=10)
    assert [frame.duration for frame in raw_frames(data)] == [40, 800, 120]
    assert only(encode(first, kind, speed=10)).duration == 0


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "I;16", "F"])
def test_masks_of_small_values_show(mode):
    image = Image.fromarray(mask(33)).convert(mode)
    given = [image, encode(image, "TIFF")] + [np.asarray(image)] * (mode == "RGB")
    for picture in map(decode, given):
        assert picture.is_data and np.array_equal(picture.pixels[..., 0] > 200, mask(33))
        assert np.array_equal(decode(picture.pixels).pixels, picture.pixels)


def test_unlabelled_pixels_do_not_hide_the_labels():
    labels = mask(10, 1) + mask(20, 20) + mask(30, 255)
    picture = decode(encode(Image.fromarray(labels), "PNG"))
    assert picture.is_data and picture.pixels[101, [0, 10, 20, 30], 0].tolist() == [0, 10, 208, 255]


def test_masks_that_show_are_data_and_left_as_they_are():
    for image in (Image.fromarray(mask(9, 255)), Image.fromarray(mask(9) > 0), Image.fromarray(mask(9, 150))):
        picture = decode(encode(image, "PNG"))
        assert picture.is_data and np.array_equal(picture.pixels, image.convert("RGB"))
    assert decode(encode(Image.fromarray(mask(9)), "JPEG")).is_data


def test_pictures_are_not_data():
    dark, flag = Image.fromarray(noise((64, 64), 5, np.uint8)), Image.new("RGB", (30, 20), "red")
    for image in (scene(), scene().convert("L"), scene().convert("1"), scene().quantize(16), dark, flag):
        picture = decode(encode(image, "PNG"))
        assert (picture.is_data, picture.format) == (False, "PNG")
    assert not decode(png((np.asarray(scene()) * np.uint16(257)).astype(">u2"), 2)).is_data


@pytest.mark.parametrize(
    ("dtype", "offset", "gain", "no_data"),
    [
        ("f4", 300, 0.2, np.nan),
        ("f4", 300, 0.2, -9999),
        ("f4", 0, 1e-9, np.finfo("f4").min),
        ("f8", 1e12, 1, np.inf),
        ("u2", 30000, 3, 0),
        ("u2", 5000, 20, 65535),
        ("i2", -200, 2, -32768),
        ("i4", 10**9, 7, -1),
    ],
)
def test_rasters_are_shown_over_their_own_range(dtype, offset, gain, no_data):
    samples = (offset + gain * GRAY.astype(float)).astype(dtype)
    samples[:, :100] = no_data
    picture, kept = decode(tiff(samples)), GRAY[:, 100:].astype(float)
    assert (
        picture.is_data and distance(picture.pixels[:, 100:, 0], (kept - kept.min()) * 255 / np.ptp(kept)) < 8
    )


def test_16_bit_colour_of_a_narrow_range_is_data():
    flow = (32000 + np.asarray(scene(), np.uint16)).astype(">u2")
    picture = decode(png(flow, 2))
    assert picture.is_data and np.ptp(picture.pixels) == 255


def test_a_dim_deep_photo_with_a_profile_is_shown_as_it_is():
    dim = np.asarray(scene(0, (64, 64)), np.uint16) // 2
    avif = imagecodecs.avif_encode(dim, bitspersample=10, speed=10, numthreads=1)
    for data in (avif, png((dim * 64 + 1).astype(">u2"), 2, chunk(b"cICP", bytes([1, 13, 0, 1])))):
        picture = decode(data)
        assert not picture.is_data and distance(picture.pixels, dim / 4) < 0.5


@pytest.mark.parametrize("value", [0, 7, -3, np.nan, 1e30])
def test_an_even_raster_is_even(value):
    assert np.ptp(decode(tiff(np.full((8, 8), value, np.float32))).pixels) == 0


@pytest.mark.parametrize(("black", "contrast"), [(0, 1.0), (150, 0.4), (0, 0.4)])
def test_a_16_bit_scan_looks_like_its_export(black, contrast):
    scan = (257 * (black + contrast * GRAY) + noise(GRAY.shape, 6)).clip(0, 65535).astype(np.uint16)
    assert distance(decode(tiff(scan)).pixels[..., 0], scan / 257) < 0.5


def test_a_faint_picture_widened_to_16_bits_is_unchanged():
    faint = 200 + GRAY // 10
    assert np.array_equal(decode(tiff(faint * np.uint16(257))).pixels[..., 0], faint)

"""Damaged, oversized and unsupported files are refused by name, whatever the host has set."""

import contextlib
import importlib.metadata
import io
import struct
import sys

import numpy as np
import pytest
import simplejpeg
from PIL import Image, ImageFile

from huesift.decode import MAX_PIXELS, decode, decode_frames, edition, raw_frames
from huesift.decode.jpeg import coded_luminance, luminance_steps
from huesift.decode.segments import jpeg_segments
from huesift.errors import DecoderError, ImageError
from tests.support.encoded import chunk, directory, encode, png, scene, segment, tiff

pytestmark = pytest.mark.filterwarnings("error")

KINDS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIC"]
JPEG_STYLES = [{}, {"progressive": True}, {"restart_marker_blocks": 4}, {"optimize": True}]
END = b"\xff\xd9"


@pytest.fixture
def odd_host(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)


@pytest.fixture(scope="module")
def files():
    image = scene(0, (96, 64))
    moving = {"save_all": True, "append_images": [scene(1, (96, 64))], "disposal": 2}
    return {kind: encode(image, kind) for kind in KINDS} | {
        "LZW": encode(image, "TIFF", compression="tiff_lzw"),
        "moving GIF": encode(image, "GIF", **moving),
        "moving PNG": encode(image, "PNG", **moving),
        "moving AVIF": encode(image, "AVIF", **moving),
        "moving WEBP": encode(image, "WEBP", **moving),
    }


def stray_bytes(data):
    return data.replace(b"\xff\xdb", b"\0\x11\x22\xff\xdb", 1)


def is_between_refinements(data, cut):
    """Whether the cut is in the tables before one of the five last scans of libjpeg's ten."""
    segments = [*jpeg_segments(data)]
    fifth = [end for marker, _, end in segments if marker == 0xDA][4]
    return any(marker == 0xC4 and fifth < start <= cut <= end + 4 for marker, start, end in segments)


def test_host_settings_change_nothing(files, request, capfd):
    expected = {name: list(decode_frames(data, side=32)) for name, data in files.items()}
    request.getfixturevalue("odd_host")
    for name, data in files.items():
        assert np.array_equal(list(decode_frames(data, side=32)), expected[name]), name
        for share in (0.3, 0.6, 0.9):
            with pytest.raises(ImageError, match="truncated"):
                decode(data[: int(share * len(data))])
    assert (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES) == (10, True)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("style", JPEG_STYLES)
@pytest.mark.parametrize("side", [None, 16])
def test_half_a_jpeg_is_refused_however_it_ends(style, side):
    whole = encode(scene(), "JPEG", **style)
    for data in (whole, stray_bytes(whole)):
        # At an eighth of the size a progressive file's last scan is not used, so a quirk hides a cut in it.
        stop = (
            len(data) - 200
            if data is whole or side is None or "progressive" not in style
            else data.rindex(b"\xff\xda")
        )
        for cut in range(100, stop, 397):
            for tail in (b"", END, bytes(len(data) - cut), bytes(len(data) - cut) + END):
                if "progressive" in style and is_between_refinements(data, cut):
                    continue  # see test_incomplete_jpegs.py
                with pytest.raises(ImageError, match=r"(truncated|damaged) JPEG"):
                    decode(data[:cut] + tail, side=side)


def test_endless_scans_are_refused():
    data = encode(scene(), "JPEG", progressive=True)
    with pytest.raises(ImageError, match="scans, over the limit"):
        decode(data[:-2] + data[data.rindex(b"\xff\xda") : -2] * 300 + END)


@pytest.mark.parametrize("style", JPEG_STYLES)
@pytest.mark.parametrize(
    "quirk",
    [
        lambda data: data + b"trailing \xff\xd8\xff bytes" * 9,
        lambda data: data[:-2],
        lambda data: data[:-1],
        lambda data: data[:-2] + bytes(500),
        lambda data: data[:-2] + bytes(500) + END,
        lambda data: data[:-2] + b"left over by a webcam" + END,
        lambda data: data.replace(b"\xff\xdb", b"\xff\xff\xff\xdb", 1),
        lambda data: data.replace(b"JFIF\0\x01", b"JFIF\0\x07"),
        lambda data: data[:2] + segment(0xE1, b"Exif\0\0II*\0\x08\0\0\0\xff\xffbroken") + data[2:],
        lambda data: data[:2] + segment(0xE1, b"Exif\0\0MM") + data[2:],
        lambda data: data[:2] + segment(0xE2, b"ICC_PROFILE\0\x05\x02broken") + data[2:],
        lambda data: data[:2] + segment(0xED, encode(scene(1), "JPEG")) + data[2:],
        stray_bytes,
        lambda data: stray_bytes(data)[:-2],
    ],
)
def test_harmless_jpeg_quirks(style, quirk):
    data = encode(scene(), "JPEG", **style)
    for side in (None, 48):
        assert np.array_equal(decode(quirk(data), side=side).pixels, decode(data, side=side).pixels)


@pytest.mark.parametrize("sampling", [0x11, 0x31, 0x42, 0x13])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_every_jpeg_function_takes_odd_sampling_and_stray_bytes(sampling, mode):
    # All components share their tables here, so the same blocks are a valid stream under any sampling.
    data = bytearray(encode(scene().convert(mode), "JPEG", keep_rgb=True))
    frame = data.index(b"\xff\xc0")
    data[frame + 11] = 0x32 if (mode, sampling) == ("CMYK", 0x42) else sampling  # ten blocks a unit at most
    for quirky in (bytes(data), stray_bytes(bytes(data))):
        (raw,) = raw_frames(quirky)
        assert np.array_equal(raw.samples, np.atleast_3d(Image.open(io.BytesIO(data))))
        assert decode(quirky, side=16).pixels.shape == (24, 32, 3)
        assert coded_luminance(quirky).shape == (192, 256) and luminance_steps(quirky)[0, 0] == 8


@pytest.mark.parametrize("error", [TypeError, AttributeError, RuntimeError, MemoryError])
def test_a_failure_of_a_library_is_not_damage(files, monkeypatch, error):
    def fail(*_):
        raise error("no")

    monkeypatch.setattr(simplejpeg, "decode_jpeg", fail)
    for read in (decode, lambda data: list(raw_frames(data))):
        with pytest.raises(DecoderError) as caught:
            read(files["JPEG"])
        assert "damaged" not in str(caught.value)


def test_a_missing_library_is_not_damage(files, monkeypatch):
    monkeypatch.delitem(sys.modules, "huesift.decode.avif", raising=False)
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(DecoderError, match="imagecodecs"):
        decode(files["AVIF"])


def test_damage_is_not_a_failure_of_ours(files):
    for name, data in files.items():
        with pytest.raises(ImageError) as caught:
            decode(data[: len(data) // 2])
        assert not isinstance(caught.value, DecoderError), name


def test_the_edition_follows_the_libraries(monkeypatch):
    assert edition.__wrapped__() == edition()
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "99")
    assert edition.__wrapped__() != edition()


def test_damaged_exif_does_not_spoil_an_avif():
    exif = Image.Exif()
    exif[271] = "Maker"
    data = encode(scene(), "AVIF", exif=exif.tobytes(), speed=10)
    assert decode(data).metadata == 1 and decode(data.replace(b"MM\0*", b"junk")).metadata == 0


def test_a_quirky_jpeg_may_end_in_gray():
    image = scene().copy()
    image.paste((128, 128, 128), (0, 128, 256, 192))
    data = encode(image, "JPEG")
    assert np.array_equal(decode(stray_bytes(data)).pixels, decode(data).pixels)


def test_harmless_png_and_tiff_quirks():
    samples = np.asarray(scene())
    for data in (
        png(samples, 2)[:-12],
        png(samples, 2) + b"trailing",
        png(samples, 2, chunk(b"iCCP", b"name\0\0broken") + chunk(b"eXIf", b"II*\0\xff\xff\xff\xff")),
        png(np.vstack([samples, samples]), 2, size=scene().size),
        tiff(samples, {33723: (2, 8), 270: (999, 10**9), 34665: (1, 10**9), 296: (2, 8)}),
    ):
        assert np.array_equal(decode(data).pixels, samples)


def test_a_png_with_too_few_rows_is_refused():
    with pytest.raises(ImageError, match="truncated PNG"):
        decode(png(np.asarray(scene())[:100], 2, size=scene().size))


def test_changed_bytes_give_a_picture_or_an_image_error(files):
    random = np.random.default_rng(0)
    for data in files.values():
        for _ in range(25):
            changed = bytearray(data)
            changed[random.integers(min(len(data), 400))] = random.integers(256)
            with contextlib.suppress(ImageError):
                assert decode(changed, side=16).pixels.shape[2] == 3


@pytest.mark.parametrize(
    ("data", "reason"), [(b"", "empty"), (b"<html>404</html>", "not a JPEG, PNG.*<html>")]
)
def test_other_content(data, reason):
    with pytest.raises(ImageError, match=reason):
        decode(data)


def test_a_raw_file_that_libraw_refuses_is_not_read_as_a_tiff():
    preview = np.asarray(scene())
    for data in (
        tiff(preview, {50706: (1, 0x0401)}),
        tiff(preview, {330: (1, 8)}, directory({262: (1, 32803)})),
        tiff(preview, {254: (1, 1), 271: (1, 0), 330: (1, 8)}),
        tiff(preview, tail=b"CR\x02\0"),
        b"\0\0\0\x18ftypcrx \0\0\0\x01crx isom",
        b"FUJIFILMCCD-RAW 0201" + encode(scene(), "JPEG"),
    ):
        with pytest.raises(ImageError, match=r"camera RAW.*export"):
            decode(data)


def test_heic_without_its_extra(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r"huesift\[photos\]"):
        decode(files["HEIC"])


def test_too_many_pixels_are_refused_from_the_header(files, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    side, dot = 16300, np.zeros((1, 1, 3), np.uint8)
    assert 200_000_000 < MAX_PIXELS < side * side
    for data in (
        files["JPEG"].replace(struct.pack(">HH", 64, 96), struct.pack(">HH", side, side), 1),
        files["GIF"].replace(struct.pack("<HH", 96, 64), struct.pack("<HH", side, side), 1),
        files["WEBP"].replace(struct.pack("<HH", 96, 64), struct.pack("<HH", side, side), 1),
        files["BMP"].replace(struct.pack("<II", 96, 64), struct.pack("<II", side, side), 1),
        png(dot, 2, size=(side, side)),
        png(dot, 2, size=(1, 10**8)),
        tiff(dot, {256: (1, side), 257: (1, side)}),
    ):
        with pytest.raises(ImageError, match="over the limit of 250,000,000 pixels"):
            decode(data, side=64)


def test_200_megapixels_are_read():
    data = png(np.zeros((12240, 16320 // 8), np.uint8), 0, size=(16320, 12240))
    picture = decode(data[:24] + b"\x01" + data[25:], side=64)  # one bit a pixel
    assert (picture.width, picture.height, picture.depth) == (16320, 12240, 1)

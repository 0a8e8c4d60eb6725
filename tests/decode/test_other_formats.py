"""JPEG XL, JPEG 2000, TGA, Netpbm, ICO, DDS and PSD: every stored bit, and no text or data taken for them."""

import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import huesift
from huesift.copies.proof import prove
from huesift.decode import HEAD_BYTES, decode, decode_frames, is_image, raw_frames
from huesift.errors import DecoderError, ImageError
from tests.support.encoded import ADOBE_RGB, DISPLAY_P3, chunk, distance, encode, icc, in_space, png, scene

pytestmark = pytest.mark.filterwarnings("error")
IMAGE = scene(0, (96, 64))
RGB = np.asarray(IMAGE)
DEEP = RGB.astype(np.uint16) * 256 + np.random.default_rng(0).integers(256, size=RGB.shape, dtype=np.uint16)
RGBA = np.dstack([RGB, np.where(np.asarray(scene(1, (96, 64)))[..., 0] > 100, 255, 0).astype(np.uint8)])


def psd(samples, mode=3, *, packed=False, version=1, resources=(), layers=b""):
    height, width, bands = samples.shape
    rows = [
        row.astype(row.dtype.newbyteorder(">")).tobytes()
        for plane in np.moveaxis(samples, 2, 0)
        for row in plane
    ]
    if packed:
        rows = [bytes(imagecodecs.packbits_encode(row)) for row in rows]
        rows.insert(0, b"".join(len(row).to_bytes(2 * version) for row in rows))
    blocks = b"".join(
        b"8BIM" + struct.pack(">H2xI", n, len(body)) + body + bytes(len(body) % 2) for n, body in resources
    )
    header = b"8BPS" + struct.pack(
        ">H6xHIIHH4xI", version, bands, height, width, 8 * samples.itemsize, mode, len(blocks)
    )
    return header + blocks + len(layers).to_bytes(4 * version) + layers + packed.to_bytes(2) + b"".join(rows)


def jxl(samples, **options):
    return bytes(imagecodecs.jpegxl_encode(samples, lossless=True, effort=1, **options))


def text(samples):
    return " ".join(map(str, samples.ravel())).encode()


def bmp(samples, masks):
    header = struct.pack("<2s8xIIiiHHI20x3I", b"BM", 66, 40, *samples.shape[1::-1], 1, 32, 3, *masks)
    return header + np.pad(samples, ((0, 0), (0, 0), (0, 1))).tobytes()


def icon(samples, **options):
    return encode(Image.fromarray(samples), "ICO", sizes=[(48, 32), (96, 64)], **options)


CASES = {
    "bare.jxl": (lambda: jxl(RGB), RGB),
    "boxed.jxl": (lambda: jxl(RGBA, usecontainer=True), RGBA),
    "gray.jxl": (lambda: jxl(RGB[..., 0].copy()), RGB[..., :1]),
    "deep.jxl": (lambda: jxl(DEEP), DEEP),
    "plain.jp2": (lambda: encode(IMAGE, "JPEG2000"), RGB),
    "bare.j2k": (lambda: encode(Image.fromarray(RGBA), "JPEG2000", no_jp2=True), RGBA),
    "deep.jp2": (lambda: bytes(imagecodecs.jpeg2k_encode(DEEP, reversible=True)), DEEP),
    "plain.tga": (lambda: encode(IMAGE, "TGA"), RGB),
    "packed.tga": (lambda: encode(Image.fromarray(RGBA), "TGA", rle=True, orientation=1), RGBA),
    "padded.tga": (lambda: encode(Image.fromarray(RGBA * np.uint8([1, 1, 1, 0])), "TGA"), RGB),
    "plain.ppm": (lambda: encode(IMAGE, "PPM"), RGB),
    "deep.ppm": (lambda: b"P6\n# scan\n96 64\n65535\n" + DEEP.astype(">u2").tobytes(), DEEP),
    "text.ppm": (lambda: b"P3\r\n96 64 # size\r\n255\r\n" + text(RGB), RGB),
    "few.pgm": (lambda: b"P2 96 64 15\n" + text(RGB[..., 0] // 16), RGB[..., :1] // 16 * 17),
    "plain.pbm": (lambda: encode(Image.fromarray(RGBA[..., 3] > 0), "PPM"), RGBA[..., 3:]),
    "text.pbm": (lambda: b"P1\n96 64\n" + text(1 - RGBA[..., 3] // 255).replace(b" ", b""), RGBA[..., 3:]),
    "alpha.pam": (lambda: b"P7\nWIDTH 96\nHEIGHT 64\nDEPTH 4\nMAXVAL 255\nENDHDR\n" + RGBA.tobytes(), RGBA),
    "float.pfm": (lambda: b"PF\n96 64\n-1.0\n" + DEEP[::-1].astype("<f4").tobytes(), DEEP.astype("f4")),
    "png.ico": (lambda: icon(RGBA), RGBA),
    "bitmap.ico": (lambda: icon(RGBA, bitmap_format="bmp"), RGBA),
    "fields.bmp": (lambda: bmp(RGB[::-1, :, [1, 2, 0]], (0xFF0000, 0xFF, 0xFF00)), RGB),
    "plain.dds": (lambda: encode(IMAGE, "DDS"), RGB),
    "alpha.dds": (lambda: encode(Image.fromarray(RGBA), "DDS"), RGBA),
    "plain.psd": (lambda: psd(RGB), RGB),
    "deep.psb": (lambda: psd(DEEP, packed=True, version=2), DEEP),
    "selection.psd": (lambda: psd(RGBA, packed=True), RGB),
    "alpha.psd": (lambda: psd(RGBA, layers=struct.pack(">Ih", 2, -1)), RGBA),
}


@pytest.mark.parametrize("name", CASES)
def test_every_sample_is_read_and_a_cut_file_is_refused(name):
    data, samples = CASES[name][0](), CASES[name][1]
    (frame,) = raw_frames(data)
    assert frame.samples.dtype == samples.dtype and np.array_equal(frame.samples, samples)
    assert is_image(name, data[:HEAD_BYTES]) and decode(data, side=16).pixels.shape == (16, 24, 3)
    for share in (0.4, 0.9):
        with pytest.raises(ImageError) as caught:
            decode(data[: int(share * len(data))])
        assert not isinstance(caught.value, DecoderError)


def test_a_sweep_groups_them_with_their_source(tmp_path):
    (tmp_path / "photos").mkdir()
    names = [name for name, (_, samples) in CASES.items() if samples is RGB]
    for name in names:
        (tmp_path / "photos" / name).write_bytes(CASES[name][0]())
    IMAGE.save(tmp_path / "photos" / "source.png")
    with huesift.Index.open(tmp_path / "index", create=True) as index:
        index.add(tmp_path / "photos")
        (group,) = index.duplicates(level="same")
    assert len(group.copies) == len(names)


def test_a_file_with_layers_or_smaller_icons_is_never_redundant_to_its_picture():
    for name in ("alpha.psd", "png.ico", "boxed.jxl", "alpha.dds"):
        assert prove(CASES[name][0](), png(RGBA, 6))[0].extras
    assert not prove(CASES["plain.tga"][0](), png(RGB, 2))[0]


@pytest.mark.parametrize(
    "head",
    [
        b"P1 10 20\nP2 11 21\n",
        b"P3\n# things to do\n",
        b"P5 Glove review, part 2",
        b"P6 100 200 300\n",
        b"DDS is a middleware standard",
        b"\xff\x0a" + bytes(range(30)),
        b"\0\0\x01\0ftypisom" + bytes(20),
        struct.pack("<16H", 0, 2, 0, 0, 0, 0, 640, 480, 24, *range(7)),
        struct.pack("<16H", 0, *[1] * 15),
    ],
)
def test_text_and_data_are_not_pictures(head):
    assert not any(is_image(name, head) for name in ("notes.txt", "table.bin", "no extension"))


def test_a_psd_without_a_flattened_picture_is_refused():
    with pytest.raises(ImageError, match="Maximize Compatibility"):
        decode(psd(np.full_like(RGB, 255), resources=[(1057, b"\0\0\0\1\0")]))


def test_psd_colours():
    wide = psd(np.asarray(in_space(IMAGE, ADOBE_RGB, 2.2)), resources=[(1039, icc(ADOBE_RGB, 2.2))])
    for data in (wide, psd(~np.asarray(IMAGE.convert("CMYK")), 4)):
        assert distance(decode(data).pixels, RGB) < 1.5
    half_clear = np.dstack([RGB // 2 + 127, np.full(RGB.shape[:2], 128, np.uint8)])
    assert distance(decode(psd(half_clear, layers=b"\0\0\0\0" + b"8BIMMtrn")).pixels, half_clear[..., :3]) < 1


def test_a_jpeg_packed_as_jpeg_xl_is_that_jpeg():
    exif = Image.Exif()
    exif[274] = 6
    jpeg = encode(in_space(IMAGE, ADOBE_RGB, 2.2), "JPEG", exif=exif, icc_profile=icc(ADOBE_RGB, 2.2))
    assert np.array_equal(decode(bytes(imagecodecs.jpegxl_encode_jpeg(jpeg))).pixels, decode(jpeg).pixels)


def test_every_frame_of_a_jpeg_xl_animation():
    frames = np.stack([np.asarray(scene(seed, (96, 64))) for seed in range(3)])
    assert decode(jxl(frames)).frames == 3
    assert np.array_equal(list(decode_frames(jxl(frames), side=None)), frames)


def test_code_points_outrank_a_profile_unless_they_are_unknown():
    other = chunk(b"iCCP", b"name\0\0" + imagecodecs.zlib_encode(icc(ADOBE_RGB, 2.2)))
    for stored, points in (
        (in_space(IMAGE, DISPLAY_P3), (12, 13)),
        (in_space(IMAGE, ADOBE_RGB, 2.2), (2, 2)),
    ):
        data = png(np.asarray(stored), 2, other + chunk(b"cICP", bytes([*points, 0, 1])))
        assert distance(decode(data).pixels, RGB) < 1


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG"])
def test_an_animation_meets_a_conversion_that_merged_its_held_frames(tmp_path, kind):
    shots = [scene(seed, (160, 120)).quantize(128).convert("RGB") for seed in range(3)]
    held = np.stack([shots[number] for number in (0, 0, 0, 1, 2, 2)])
    (tmp_path / "held.png").write_bytes(imagecodecs.apng_encode(held, delay=100))
    assert decode((tmp_path / "held.png").read_bytes()).frames == 6
    options = {"save_all": True, "append_images": shots[1:], "duration": [300, 100, 200], "quality": 90}
    shots[0].save(merged := tmp_path / f"merged.{kind}", **options)
    with huesift.Index.open(tmp_path / "index", create=True) as index:
        index.add(tmp_path / "held.png")
        assert [copy.kind for copy in index.copies_of(merged)] == ["same"]
        index.add(merged)
        assert [copy.kind for group in index.duplicates() for copy in group.copies] == ["same"]

"""Each kind of holding is named, and what plain copies carry is not."""

import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import ImageCms

from huesift.inventory import Inventory
from huesift.inventory.bitmaps import read_netpbm, read_tga
from tests.inventory.files import (
    OTHER,
    PICTURE,
    PLACE,
    VIDEO,
    animation,
    exif,
    iptc,
    jpeg,
    keywords,
    lost,
    png,
    resource,
    saved,
    segment,
    tiff,
    webp,
    xmp,
)  # fmt: skip

pillow_heif.register_heif_opener()

SAMPLES = np.asarray(PICTURE)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
WITH_METADATA = ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"]
FORMATS = [*WITH_METADATA, "GIF", "BMP"]


def extended_xmp(packet):
    head = b"http://ns.adobe.com/xmp/extension/\0" + b"A" * 32 + struct.pack(">I", len(packet))
    return [segment(0xE1, head + struct.pack(">I", at) + packet[at : at + 400]) for at in (400, 0)]


def tagged(*tags, **options):
    return tiff((SAMPLES, {"extratags": tags}), **options)


def before_the_end(data, block, end):
    return data[:-end] + block + data[-end:]


HOLDINGS = {
    "a rating": [
        lambda: saved(xmp=xmp('xmp:Rating="5"')),
        lambda: saved(xmp=xmp('xmp:Rating="-1"')),
        lambda: saved(exif=exif({18246: 3})),
    ],
    "XMP keywords": [lambda: saved(xmp=keywords("sea")), lambda: jpeg(*extended_xmp(keywords("sea")))],
    "IPTC keywords": [lambda: jpeg(iptc((25, b"sea")))],
    "IPTC fields": [lambda: jpeg(iptc((40, b"Not before May")))],
    "edit settings": [lambda: saved("WEBP", xmp=xmp('crs:Exposure2012="+0.5"'))],
    "tagged regions": [lambda: saved("AVIF", xmp=xmp("", '<mwg:Regions mwg:Name="Ann"/>'))],
    "XMP properties": [lambda: saved("HEIF", xmp=xmp('new:Thing="1"'))],
    "paths": [lambda: jpeg(resource(2000, b"\0\6curve."))],
    "maker notes": [lambda: saved(exif=exif(shot={37500: b"a secret of the maker"}))],
    "a capture date": [lambda: saved(exif=exif(shot={36867: "2020:05:05 10:00:00"}))],
    "a comment": [
        lambda: saved(comment="Gran's birthday"),
        lambda: saved(comment="Created with GIMP for Gran"),
        lambda: saved("GIF", comment="Gran's birthday"),
        lambda: saved(exif=exif(shot={37510: b"UNICODE\0" + "Gran".encode("utf-16-be")})),
        lambda: before_the_end(saved(), segment(0xFE, b"after the scan"), 2),
    ],
    "PNG text": [
        lambda: png((b"tEXt", b"parameters\0a prompt")),
        lambda: png((b"zTXt", b"\x1b[2J\0\0" + zlib.compress(b"a prompt"))),
        lambda: png((b"iTXt", b"workflow\0\1\0en\0\0" + zlib.compress(b"{}"))),
        lambda: png((b"tEXt", b"exif:GPSLatitude\x001/1, 2/1, 3/1")),
    ],
    "content credentials": [
        lambda: jpeg(segment(0xEB, b"JP\0\1\0\0\0\1jumbc2pa")),
        lambda: png((b"caBX", b"jumbc2pa")),
        lambda: webp(b"C2PA", b"jumbc2pa"),
    ],
    "a video": [
        lambda: saved() + VIDEO,
        lambda: saved("HEIF") + struct.pack(">I4s", 8 + len(VIDEO), b"mpvd") + VIDEO,
    ],
    "a second picture": [
        lambda: saved("MPO", save_all=True, append_images=[OTHER]),
        lambda: saved() + b"\0" + saved(picture=OTHER),
        lambda: saved("HEIF", save_all=True, append_images=[OTHER]),
        lambda: saved("PNG", save_all=True, append_images=[OTHER], default_image=True),
        lambda: tiff((SAMPLES, {"subifds": 1}), (SAMPLES[::-1], {})),
        lambda: tiff((SAMPLES, {}), (SAMPLES[::-1], {"subfiletype": 1})),
    ],
    "a gain map": [lambda: saved() + saved(xmp=b"http://ns.adobe.com/hdr-gain-map/1.0/")],
    "a loop count": [
        lambda: animation("GIF", loop=2),
        lambda: animation("PNG"),
        lambda: animation("WEBP"),
        lambda: animation("AVIF"),
    ],
    "a print resolution": [
        lambda format=format: saved(format, dpi=(300, 300)) for format in ("JPEG", "PNG", "TIFF", "BMP")
    ],
    "GeoTIFF tags": [
        lambda big=big: tagged((33550, "d", 3, (0.5, 0.5, 0)), bigtiff=big) for big in (False, True)
    ],
    "layers": [lambda: tagged((37724, 7, 40, b"Adobe Photoshop Document Data Block\x008BIM"))],
    "ImageJ data": [lambda: tiff((SAMPLES, {"metadata": {"unit": "um"}}), imagej=True)],
    "an XML description": [lambda: tiff((SAMPLES, {}), ome=True)],
    "more pages": [lambda: tiff((SAMPLES, {}), (SAMPLES[::-1], {}))],
    "other tags": [lambda: tagged((65000, "B", 1, 255))],
    "a colour profile": [
        lambda: png((b"gAMA", struct.pack(">I", 100000))),
        lambda: png((b"cICP", b"\x09\x10\0\1")),
        lambda: saved(icc_profile=b"no profile"),
    ],
    "appended data": [
        lambda format=format: saved(format) + b"PK\3\4 an archive" for format in FORMATS if format != "TIFF"
    ],
    "unrecognised data": [
        lambda: jpeg(segment(0xE9, b"new")),
        lambda: png((b"neWs", b"new")),
        lambda: webp(b"NEWS", b"news"),
        lambda: before_the_end(saved("GIF"), b"!\xff\x0bNEWTHING1.0\3new\0", 1),
        lambda: saved("AVIF") + b"\0\0\0\x0cnewsnews",
        lambda: saved("TIFF") + b"PK\3\4 an archive",
        lambda: saved(exif=exif({274: 1}) + b"hidden in the block"),
    ],
    "data of its own format": [
        lambda: saved("ICO"),
        lambda: b"8BPS\0\1",
        lambda: b"",
        lambda: tagged((50706, "B", 4, (1, 4, 0, 0))),
    ],
}

HISTORY = '<mm:History><rdf:Seq><rdf:li event:action="saved" event:when="2020"/></rdf:Seq></mm:History>'
NOTHING = {
    **{format: lambda format=format: saved(format) for format in FORMATS},
    **{
        f"{format} with alpha": lambda format=format: saved(format, PICTURE.convert("LA").convert("RGBA"))
        for format in FORMATS[1:]
    },
    **{f"sRGB {format}": lambda format=format: saved(format, icc_profile=SRGB) for format in WITH_METADATA},
    **{f"{format} and zeros": lambda format=format: saved(format) + bytes(100) for format in FORMATS},
    **{f"{dpi} dpi": lambda dpi=dpi: saved("PNG", dpi=(dpi, dpi)) for dpi in (25.4, 72, 96)},
    "progressive": lambda: saved(progressive=True, restart_marker_rows=1),
    "stray bytes": lambda: jpeg(segment(0xFE, b""), bytes(30)),
    "HEIC of odd size, with a thumbnail": lambda: saved("HEIF", PICTURE.resize((201, 99)), thumbnails=[64]),
    "GD": lambda: saved(comment="CREATOR: gd-jpeg v1.0 (using IJG JPEG v80), quality = 90\n"),
    "ffmpeg": lambda: saved(comment="Lavc60.31.102\0"),
    "GIMP": lambda: png(
        (b"tEXt", b"Comment\0Created with GIMP"), (b"bKGD", b"\0\xff" * 3), (b"tIME", b"1234567")
    ),
    "ImageMagick": lambda: png((b"tEXt", b"date:create\x002020"), (b"gAMA", struct.pack(">I", 45455))),
    "macOS": lambda: saved(
        exif=exif({274: 6, 282: 72, 283: 72, 296: 2}, {40961: 1, 40962: 64, 36864: b"0232"})
    ),
    "Facebook": lambda: jpeg(iptc((0, b"\0\4"), (40, b"FBMD01000a9c0d"))),
    "an editor's name": lambda: saved(exif=exif({305: "Editor"})),
    "toolkit": lambda: saved(xmp=xmp('xmp:CreatorTool="Editor" mm:InstanceID="1" xmp:Rating="0"', HISTORY)),
    "blanked GPS": lambda: saved(
        exif=exif(gps={0: b"\2\2\0\0", 1: "\0", 2: (0.0,) * 3, 3: "E", 4: (0.0,) * 3})
    ),
    "unset clock": lambda: saved(exif=exif(shot={36867: "0000:00:00 00:00:00", 37510: bytes(40)})),
    "overviews": lambda: tiff(
        (SAMPLES, {"subifds": 1, "tile": (16, 16)}), (SAMPLES[::2, ::2], {"subfiletype": 1})
    ),
}


@pytest.mark.parametrize(("name", "make"), [(name, make) for name in HOLDINGS for make in HOLDINGS[name]])
def test_a_holding_is_named_unless_the_keeper_has_it(name, make):
    data = make()
    assert lost(data, saved()) == (name,)
    assert lost(data, data) == lost(saved(), data) == ()


@pytest.mark.parametrize("kind", NOTHING)
def test_what_programs_write_by_default_means_nothing(kind):
    assert lost(NOTHING[kind]()) == ()


@pytest.mark.parametrize("format", WITH_METADATA)
def test_gps_is_found_in_every_container(format):
    assert lost(saved(format, exif=exif(gps=PLACE)), saved(format)) == ("GPS",)


def test_names_are_few_and_the_weightiest_come_first():
    fields = iptc((5, b"a"), (25, b"b"), (80, b"c"), (90, b"d"), (116, b"e"), (120, b"f"))
    names = lost(jpeg(fields, segment(0xE1, exif({271: "Maker"}, gps=PLACE))) + VIDEO)
    assert names == ("GPS", "a video", "a title", "IPTC keywords", "an author", "other metadata")


@pytest.mark.parametrize(
    ("read", "data", "names"),
    [
        (read_netpbm, saved("PPM"), ()),
        (read_netpbm, saved("PPM", PICTURE.convert("1")), ()),
        (read_netpbm, saved("PPM").replace(b"\n", b"\n# 2 ms exposure\n", 1), ("a comment",)),
        (read_netpbm, saved("PPM") * 2, ("appended data",)),
        (read_tga, saved("TGA"), ()),
        (read_tga, saved("TGA", PICTURE.convert("P"), rle=True), ()),
        (read_tga, saved("TGA", id_section=b"Gran") + b"more", ("a comment", "appended data")),
    ],
    ids=range(7),
)
def test_plain_bitmaps(read, data, names):
    found = Inventory()
    read(found, data)
    assert found.beyond(Inventory()) == names


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("pillow/frozenpond.mpo", "a second picture"),
        ("pillow/sugarshack.mpo", "a second picture"),
        ("libavif/apple_gainmap_new.jpg", "a gain map"),
        ("heif/arrow.heic", "a colour profile"),
    ],
)
def test_real_files(images, path, name):
    assert name in lost((images / "formats" / path).read_bytes())

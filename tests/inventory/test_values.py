"""Holdings are compared by value: across containers, byte orders and standards, and no further."""

import io
import struct
import zlib

import pillow_heif
import pytest
from PIL import Image

from tests.inventory.files import (
    OTHER,
    PLACE,
    VIDEO,
    animation,
    exif,
    iptc,
    jpeg,
    keywords,
    lost,
    png,
    saved,
    segment,
    xmp,
)  # fmt: skip

pillow_heif.register_heif_opener()

SHOT = {36867: "2020:05:05 10:00:00", 33434: 0.01, 34855: 100, 37385: 25, 37393: 100001}


def camera(order="<", gps=PLACE, **changes):
    return exif(
        {271: "Maker", 315: "Ann"}, SHOT | {int(tag[1:]): value for tag, value in changes.items()}, gps, order
    )


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_an_export_carries_the_same_values(format):
    source, export = saved(exif=camera("<")), saved(format, exif=camera(">"))
    assert lost(export, source) == lost(source, export) == ()
    assert "GPS" in lost(export)


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("GPS", {"gps": PLACE | {1: "S"}}),
        ("GPS", {"gps": PLACE | {2: (10.0, 20.0, 30.1)}}),
        ("a capture date", {"t36867": "2020:05:05 10:00:01"}),
        ("camera details", {"t33434": 0.0101}),
        ("camera details", {"t37393": 100002}),
    ],
)
def test_differing_values_are_both_held(name, changed):
    one, other = saved(exif=camera()), saved(exif=camera(**changed))
    assert lost(one, other) == lost(other, one) == (name,)


def test_a_rewritten_fraction_is_the_same_value():
    rewritten = camera(gps=PLACE | {2: (10.0, 20.50005, 0.0)}, t33434=0.010001)
    assert lost(saved(exif=rewritten), saved(exif=camera())) == ()


def test_xmp_and_iptc_may_repeat_exif():
    packet = xmp(
        'exif:GPSLatitude="10,20.5N" exif:ExposureTime="1/100" xmp:CreateDate="2020-05-05T10:00:00"',
        '<exif:Flash exif:Fired="True" exif:Mode="3"/><dc:creator><rdf:Seq><rdf:li>Ann</rdf:li></rdf:Seq></dc:creator>',
    )
    for export in (saved(xmp=packet), jpeg(iptc((55, b"20200505"), (60, b"100000"), (80, b"Ann")))):
        assert lost(export, saved(exif=camera())) == ()
        assert {"a capture date", "an author"} <= set(lost(export))


def test_imagemagick_may_repeat_exif_as_text():
    assert lost(png((b"tEXt", b"exif:Make\0Maker"), (b"eXIf", camera()[6:])), saved(exif=camera())) == ()


def test_keywords_are_a_set():
    few, many = saved(xmp=keywords("sea", "café")), jpeg(iptc((25, b"caf\xe9"), (25, b"sun"), (25, b"sea")))
    assert (lost(few, many), lost(many, few)) == ((), ("IPTC keywords",))


def test_the_layout_of_xmp_means_nothing():
    short = xmp('new:A="1"', '<new:B new:C="2" new:D="3"/>')
    long = xmp(
        "", '<new:B rdf:parseType="Resource">\n<new:D>3</new:D><new:C>2</new:C></new:B><new:A>1</new:A>'
    )
    assert lost(saved(xmp=short), saved("WEBP", xmp=long)) == lost(saved(xmp=long), saved(xmp=short)) == ()
    assert lost(saved(xmp=short.replace(b'"3"', b'"4"')), saved(xmp=long)) == ("XMP properties",)


def with_note(filler, lens, signature=b""):
    """EXIF with a maker note whose offsets count from the start of the block, as Canon's do."""
    at = 44 + filler
    note = signature + struct.pack("<HHHIII", 1, 149, 2, len(lens), at + len(signature) + 18, 0) + lens
    main, shot = (
        struct.pack("<HHHIII", 1, 34665, 4, 1, 26, 0),
        struct.pack("<HHHIII", 1, 37500, 7, len(note), at, 0),
    )
    return jpeg(segment(0xE1, b"Exif\0\0II*\0\x08\0\0\0" + main + shot + bytes(filler) + note))


@pytest.mark.parametrize("signature", [b"", b"A layout that is not known"])
def test_a_maker_note_may_move(signature):
    note = with_note(0, b"50mm f/1.8", signature)
    assert lost(note, with_note(300, b"50mm f/1.8", signature)) == ()
    assert lost(note, with_note(300, b"50mm f/1.4", signature)) == ("maker notes",)


def test_png_text_may_repeat_the_xmp():
    packet = xmp('photoshop:Source="Archive"')
    block = b"zTXt", b"XML:com.adobe.xmp\0\0" + zlib.compress(packet)
    assert lost(png((b"tEXt", b"photoshop:Source\0Archive"), block), saved(xmp=packet)) == ()
    assert lost(png((b"tEXt", b"photoshop:Source\0Attic"), block), saved(xmp=packet)) == ("PNG text",)


def test_a_block_that_was_cut_short_is_held_by_the_whole():
    whole = iptc((120, b"The harbour at dawn, from the ferry"))
    cut = jpeg(segment(0xED, whole[4:-12]))
    assert lost(cut, jpeg(whole)) == ()
    assert lost(cut, jpeg(iptc((120, b"The station at dawn, from the ferry")))) == ("unreadable metadata",)


def test_trailers_are_compared_by_their_bytes():
    assert lost(saved(quality=50) + VIDEO, saved() + bytes(3) + VIDEO) == ()
    assert lost(saved() + VIDEO[:-1], saved() + VIDEO) == ("a video",)


def test_each_picture_of_an_mpo_is_held_by_itself():
    two, three = (saved("MPO", save_all=True, append_images=[OTHER, OTHER.rotate(9)][:n]) for n in (1, 2))
    assert (lost(two, three), lost(three, two)) == ((), ("a second picture",))


def test_loops_are_counted_in_plays():
    assert lost(animation("GIF", loop=2), animation("WEBP", loop=3)) == ()
    assert lost(animation("AVIF"), animation("GIF", loop=0)) == ()
    assert lost(animation("GIF"), animation("PNG", loop=0)) == ("a loop count",)


def test_resolutions_are_compared_in_one_unit():
    assert lost(saved("PNG", dpi=(300, 300)), saved(dpi=(300, 300))) == ()
    assert lost(saved("PNG", dpi=(300, 300)), saved(dpi=(600, 600))) == ("a print resolution",)


def test_profiles_are_compared_by_their_effect(images):
    p3 = Image.open(io.BytesIO((images / "formats/libavif/apple_gainmap_new.jpg").read_bytes())).info[
        "icc_profile"
    ]
    tagged = saved(icc_profile=p3)
    assert lost(tagged, saved()) == ("a colour profile",)
    assert lost(tagged, saved("WEBP", icc_profile=p3.replace(b"Apple", b"Other"))) == ()
    assert lost(tagged, png((b"cICP", b"\x0c\x0d\0\1"))) == ()
    assert lost(tagged, png((b"cICP", b"\x09\x0d\0\1"))) == ("a colour profile",)


def test_the_only_date_that_a_camera_wrote_is_held():
    dated, undated = (
        saved(exif=exif({271: "Maker", 306: "1999:01:01 10:00:00"})),
        saved(exif=exif({271: "Maker"})),
    )
    assert lost(dated, undated) == ("a capture date",)


def test_a_saving_time_is_held_unless_the_keeper_is_dated_no_later():
    scan, resave = (saved(exif=exif({305: "Editor", 306: f"{year}:01:01 10:00:00"})) for year in (1999, 2020))
    shot = {36867: "2005:01:01 10:00:00"}
    dated = saved(exif=exif(shot=shot))
    assert lost(scan, saved()) == lost(scan, resave) == lost(scan, dated) == ("a capture date",)
    assert lost(resave, scan) == lost(resave, dated) == lost(scan, scan) == ()
    assert lost(saved(exif=exif({306: "2001:01:01 10:00:00"}, shot)), dated) == ()

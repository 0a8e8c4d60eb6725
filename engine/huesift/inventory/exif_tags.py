"""What each TIFF and EXIF tag means to the inventory. A tag that is not listed here is a holding."""

import functools
import math

from huesift.inventory import fields
from huesift.inventory.holdings import (
    CAMERA,
    CREDENTIALS,
    GPS,
    LAYERS,
    OTHER_TAGS,
    Approximate,
    Inventory,
    digest,
    text_of,
)
from huesift.inventory.profiles import PROFILE

#: The bytes of a text or undefined field, or the numbers of any other.
Value = bytes | tuple[float, ...]

#: The kinds of directory. GPS is a fourth.
MAIN, EXIF, INTEROPERABILITY = "main", "exif", "interoperability"

#: Tags that mean nothing.
_NOTHING = frozenset({
    # sizes, offsets, orientation, and the layout and coding of the pixels
    254, 255, 256, 257, 258, 259, 262, 263, 266, 273, 274, 277, 278, 279, 284, 292, 293, 297, 317, 320, 322,
    323, 324, 325, 330, 338, 339, 347, 512, 513, 514, 515, 529, 530, 531, 532, 37121, 37122, 40962, 40963,
    # resolution, which is read apart
    282, 283, 296, 20752, 20753, 20754,
    # the saving program, its computer, and the time of saving
    11, 305, 306, 316, 36880, 37520,
    # versions, Windows' padding, and its note of how far the maker note moved
    36864, 40960, 59932, 59933,
})  # fmt: skip
#: Values that programs write when they know no better.
_DEFAULTS: dict[int, tuple[Value, ...]] = {
    40961: ((1,), (65535,)),  # sRGB, or "see the profile"
    41728: (b"\3",),  # from a camera
    41729: (b"\1",),  # photographed directly
    41990: ((0,),),  # a standard scene
    280: ((0,), (0, 0, 0)),
    281: ((255,), (255, 255, 255)),
    286: ((0,),),
    287: ((0,),),
    332: ((1,),),  # the usual four inks
    771: (b"\0",),  # Windows' rendering intent
}
_SRGB = {318: (0.3127, 0.329), 319: (0.64, 0.33, 0.3, 0.6, 0.15, 0.06), 769: (2.2,), 42240: (2.2,)}
_TEXTS = {270: fields.CAPTION, 315: fields.AUTHOR, 33432: fields.COPYRIGHT}
#: Windows Explorer's fields, which are UTF-16.
_WIDE_TEXTS = {
    40091: fields.TITLE,
    40092: fields.COMMENT,
    40093: fields.AUTHOR,
    40094: fields.KEYWORDS,
    40095: fields.CAPTION,
}
_MOMENTS = {36867: fields.TAKEN, 36868: fields.DIGITISED}
_MOMENT_PARTS = {
    36881: (fields.TAKEN, "zone"),
    36882: (fields.DIGITISED, "zone"),
    37521: (fields.TAKEN, "fraction"),
    37522: (fields.DIGITISED, "fraction"),
}
_NAMES = {
    **dict.fromkeys((33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113, 50844), "GeoTIFF tags"),
    **dict.fromkeys((37724, 50784), LAYERS),
    **dict.fromkeys((50838, 50839), "ImageJ data"),
    **dict.fromkeys((271, 272, 50341), CAMERA),
    **dict.fromkeys((301, 318, 319, 769, 40961, 42240), PROFILE),
    269: "a document name",
    285: "a page name",
    18249: fields.RATING,
    52545: CREDENTIALS,
}
_DOCUMENT_NAME, _DESCRIPTION, _SAVED, _RATING, _USER_COMMENT = 269, 270, 306, 18246, 37510
#: The length in inches of each resolution unit. With none, programs such as ImageJ still mean a scale.
_UNITS: dict[Value | None, float] = {(3,): 1 / 2.54}
#: Rewriting a fraction with another denominator changes it by less than this share.
_ROUNDING = 1e-3
#: macOS rounds a position to a hundredth of an arc second, which is 30 cm.
_DEGREES_ROUNDING = 0.01 / 3600
#: The GPS tags for latitude and longitude, of the camera and of its subject. Each follows its hemisphere.
COORDINATES = (2, 4, 20, 22)
#: GPS tags that only qualify others: the version, status, datum, and the units and references.
_QUALIFIERS = frozenset({0, 1, 3, 5, 9, 10, 12, 14, 16, 18, 19, 21, 23, 25})
#: The tags that XMP and ImageMagick name differently from Pillow.
_RENAMED = {
    "aux:Lens": 42036,
    "aux:LensInfo": 42034,
    "aux:SerialNumber": 42033,
    "aux:LensSerialNumber": 42037,
    "exif:PixelXDimension": 40962,
    "exif:PixelYDimension": 40963,
    "exif:PhotographicSensitivity": 34855,
    "exif:FlashpixVersion": 40960,
    "exif:InteroperabilityOffset": 40965,
    "exif:SubSecTime": 37520,
    "exif:SubSecTimeOriginal": 37521,
    "exif:SubSecTimeDigitized": 37522,
    "exif:SubjectArea": 37396,
    "exif:PrintImageMatching": 50341,
}


@functools.cache
def tags_by_name() -> dict[str, tuple[str, int]]:
    """The directory and number of each tag, by the name that XMP and ImageMagick give it."""
    from PIL import ExifTags

    return {
        **{f"tiff:{tag.name}": (MAIN, tag.value) for tag in ExifTags.Base},
        **{f"exif:{tag.name}": (EXIF, tag.value) for tag in ExifTags.Base},
        **{f"exif:{tag.name}": (GPS, tag.value) for tag in ExifTags.GPS},
        **{name: (EXIF, tag) for name, tag in _RENAMED.items()},
    }


def hold_tags(found: Inventory, group: str, values: dict[int, Value], page: int = 0) -> None:
    """Record the tags of one directory, which belongs to the given page of its file."""
    if group == GPS:
        _hold_gps(found, values)
    elif group == INTEROPERABILITY:
        if values.get(1, b"")[:3] == b"R03":  # how cameras say Adobe RGB; the rest is versions and sizes
            found.hold(PROFILE, "interoperability", "R03")
        hold_tags(found, EXIF, {tag: values[tag] for tag in values.keys() - {1, 2, 4096, 4097, 4098}}, page)
    else:
        for tag, value in values.items():
            if tag not in _NOTHING and value not in _DEFAULTS.get(tag, ()):
                _hold_tag(found, group, tag, value, page)
        across, down, saved = values.get(282), values.get(283), values.get(_SAVED)
        if across and isinstance(across, tuple):
            down = down if down and isinstance(down, tuple) else across
            fields.hold_resolution(found, across[0], down[0], _UNITS.get(values.get(296), 1))
        if isinstance(saved, bytes):
            fields.note_saving_time(found, text_of(saved))


def _hold_tag(found: Inventory, group: str, tag: int, value: Value, page: int) -> None:
    name = _NAMES.get(tag) or (CAMERA if group == EXIF else OTHER_TAGS)
    key = ("tag", tag, page)
    if isinstance(value, tuple):
        if tag == _RATING and value:
            fields.hold_rating(found, value[0])
        elif tag in _SRGB and Approximate(_SRGB[tag], relative=_ROUNDING).matches(Approximate(value)):
            pass
        else:
            found.hold(name, key, _measure(value, _ROUNDING if group == EXIF else 0))
    elif tag in _MOMENTS:
        fields.hold_moment(found, _MOMENTS[tag], text_of(value))
    elif tag in _MOMENT_PARTS:
        fields.hold_moment_part(found, *_MOMENT_PARTS[tag], text_of(value))
    elif tag in _WIDE_TEXTS:
        field, text = _WIDE_TEXTS[tag], _wide_text(value, "utf-16-le")
        for part in text.split(";") if field in (fields.KEYWORDS, fields.AUTHOR) else [text]:
            fields.hold_text(found, field, part)
    elif tag == _USER_COMMENT:
        fields.hold_text(found, fields.COMMENT, _comment(value))
    elif tag == _DOCUMENT_NAME and text_of(value).lower().endswith((".tif", ".tiff")):
        pass  # ImageMagick and GIMP write the path that they saved to
    elif tag in _TEXTS:
        text = text_of(value)
        if text.startswith(("ImageJ=", "<?xml", "<OME")):
            found.hold("ImageJ data" if text[0] == "I" else "an XML description", key, digest(value))
        elif page and tag == _DESCRIPTION and text and not fields.SIGNATURE.fullmatch(text):
            found.hold(fields.CAPTION, key, text)
        else:
            fields.hold_text(found, _TEXTS[tag], text)
    elif value.strip(b"\0 "):
        found.hold(name, key, digest(value.rstrip(b"\0 ") if value.isascii() else value))


def _measure(numbers: tuple[float, ...], rounding: float) -> Approximate:
    """Whole numbers, such as a count of shots, are exact. NaN, which equals nothing, becomes infinity."""
    if all(number % 1 == 0 for number in numbers):
        return Approximate(numbers)
    return Approximate(tuple(math.inf if math.isnan(n) else n for n in numbers), relative=rounding)


def _wide_text(value: bytes, encoding: str) -> str:
    return (value + b"\0" * (len(value) % 2)).decode(encoding, "surrogatepass")


def _comment(value: bytes) -> str:
    """The text of a user comment, which starts with eight bytes that name its encoding."""
    encoding, text = value[:8], value[8:]
    if encoding == b"UNICODE\0":  # in either byte order, whatever that of the block
        return _wide_text(text, "utf-16-be" if text[::2].count(0) > text[1::2].count(0) else "utf-16-le")
    return text_of(text if encoding.rstrip(b"\0 ") in (b"", b"ASCII") else value)


def _hold_gps(found: Inventory, values: dict[int, Value]) -> None:
    """Record a position as signed degrees. Zeros and blanks are how programs erase one."""
    located = any(values.get(2, ())) or any(values.get(4, ()))
    for tag, value in values.items():
        if tag in _QUALIFIERS or not (any(value) or (located and value)):
            continue
        reference = values.get(tag - 1, b"") if tag - 1 in _QUALIFIERS else b""
        if isinstance(value, bytes):
            if value.strip(b"\0 :0"):
                found.hold(GPS, (GPS, tag), text_of(value))
        elif tag in COORDINATES:
            degrees = sum(part / 60**place for place, part in enumerate(value[:3]))
            degrees *= -1 if reference[:1] in (b"S", b"W") else 1
            found.hold(GPS, (GPS, tag), Approximate((degrees,), absolute=_DEGREES_ROUNDING))
        else:
            unit = bytes(int(part) % 256 for part in reference[:1]).strip(b"\0")
            found.hold(GPS, (GPS, tag, unit), _measure(value, _ROUNDING / 10))
    datum = values.get(18)
    if isinstance(datum, bytes) and text_of(datum).upper().replace("-", "") not in ("", "WGS84"):
        found.hold(GPS, (GPS, 18), text_of(datum))

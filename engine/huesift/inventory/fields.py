"""Facts that EXIF, XMP, IPTC and the containers each spell in their own way, under one key for all."""

import re
from collections.abc import Hashable
from typing import NamedTuple

from huesift.inventory.holdings import Approximate, Inventory

CAPTION, TITLE, AUTHOR, COPYRIGHT = "a caption", "a title", "an author", "a copyright notice"
COMMENT, KEYWORDS, RATING, PLACE = "a comment", "keywords", "a rating", "a place name"
TAKEN, DIGITISED = "taken", "digitised"
DATE = "a capture date"
#: The key of every date in a file, whatever it is the date of.
_DATED = "dated"

#: What encoders and cameras write as a comment or caption when the user wrote none.
SIGNATURE = re.compile(
    r"""CREATOR:\ gd-jpeg\ v[\d.]+\ \(using\ IJG\ JPEG\ v\d+\),\ (quality\ =\ \d+|default\ quality)
    |Lav[cf][\d.]+ | CS=ITU601 | AppleMark | ACD\ Systems\ Digital\ Imaging
    |(Created|Made)\ with\ (The\ )?GIMP(\ on\ a\ Mac)? | Created\ with\ ezgif\.com\ GIF\ maker
    |(GIF\ )?(created|edited|resized|optimized|converted|compressed)\ (with|on)\ (https://)?ezgif\.com[\w/-]*
    |File\ written\ by\ Adobe\ Photoshop.{0,2}\ [\d.]+ | LEAD\ Technologies\ Inc\.\ V[\d.]+
    |Intel\(R\)\ (IPP\ )?JPEG\ (Library,\ version|encoder)\ [\[\]\d.,\ ]+(-\ \w+\ +\d+\ \d+;?)?
    |Optimized\ by\ JPEGmini\ [\w.]+(\ Internal)?\ 0x[\da-f]+ | Compressed\ by\ jpeg-recompress
    |Created\ by\ OpenJPEG\ version\ [\d.]+ | Software:\ Microsoft\ Office | \*
    |(OLYMPUS|SAMSUNG|MINOLTA|KONICA\ MINOLTA|SANYO)\ DIGITAL\ CAMERA | SONY\ DSC
    |\{"shape":\ \[[\d,\ ]*\]\}""",
    re.VERBOSE | re.IGNORECASE,
)
_MOMENT = re.compile(
    r"(\d{4})[:-]?(\d\d)[:-]?(\d\d)(?:[T ](\d\d):?(\d\d)(?::?(\d\d))?(?:\.(\d+))?(Z|[+-]\d\d:?\d\d)?)?"
)

#: Dots per inch that programs write when nobody chose: none, libvips's 1 a millimetre, and screens.
_DEFAULT_DPI = (1.0, 25.4, 72.0, 96.0)
#: JFIF stores whole dots per centimetre, which turns 96 dpi into 94.
_DEFAULT_DPI_ROUNDING = 0.025
#: The same rounding at print resolutions: 150 dpi becomes 149.9, and 180 becomes 180.3.
_DPI_ROUNDING = 0.005
#: A scaler that rounds the picture's size notes the remainder as an aspect ratio this close to 1.
_SQUARE = 0.01


def hold_text(found: Inventory, field: str, text: str, name: str = "") -> None:
    """Record words that a person wrote. `field` is one of this module's names, and the default `name`."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").strip("\0 \t\n")
    if text and not (field in (COMMENT, CAPTION) and SIGNATURE.fullmatch(text)):
        found.hold(name or field, field, text)
    if not text.isascii():  # Pillow writes a question mark for each such byte or character of an EXIF tag
        for spelling in (text, text.encode(errors="replace").decode("latin-1")):
            found.show(field, spelling.encode("ascii", "replace").decode())
    if field in (COMMENT, CAPTION):  # converters turn either into the other
        found.show(CAPTION if field == COMMENT else COMMENT, text)


def hold_rating(found: Inventory, stars: float) -> None:
    """Record a rating. Cameras write 0 for none."""
    if stars:
        found.hold(RATING, RATING, stars)


def hold_moment(found: Inventory, event: str, text: str) -> None:
    """Record when a picture was TAKEN or DIGITISED, part by part, since each standard keeps other parts."""
    match = _MOMENT.fullmatch(text)
    if not match:
        if text.strip("0: -T"):  # a clock that was never set gives blanks or zeros
            found.hold(DATE, event, text)
    elif int(match[1]):
        day = match[1] + match[2] + match[3]
        hold_moment_part(found, event, "day", day)
        found.show(_DATED, _digits(match))
        if match[4]:
            hold_moment_part(found, event, "time", day + match[4] + match[5] + (match[6] or "00"))
        hold_moment_part(found, event, "fraction", match[7] or "")
        hold_moment_part(found, event, "zone", match[8] or "")


def hold_moment_part(found: Inventory, event: str, part: str, text: str) -> None:
    """Record the "day", the "time", the "fraction" of a second or the time "zone"."""
    if part == "fraction":
        text = text.rstrip("0")
    elif part == "zone":
        text = text.replace("Z", "+0000").replace(":", "").strip()
    if text:
        found.hold(DATE, (event, part), text)
        if event == TAKEN:  # exporters fill in the one from the other
            found.show((DIGITISED, part), text)


def hold_resolution(found: Inventory, across: float, down: float, inches: float) -> None:
    """Record a resolution in dots per unit, where a unit is `inches` long, or 0 for a bare aspect ratio."""
    if not (across > 0 and down > 0):
        return
    if abs(across / down - 1) > _SQUARE:
        found.hold("a pixel aspect ratio", "aspect", Approximate((across / down,), relative=_SQUARE))
    if inches and all(abs(across / inches / usual - 1) > _DEFAULT_DPI_ROUNDING for usual in _DEFAULT_DPI):
        found.hold("a print resolution", "dpi", Approximate((across / inches,), relative=_DPI_ROUNDING))


def hold_plays(found: Inventory, plays: int) -> None:
    """Record how often an animation plays, where 0 is for ever."""
    found.hold("a loop count", "plays", plays)


class _SavedAt(NamedTuple):
    """When a file was saved, as digits from the year on. It adds nothing to a file that is dated no later."""

    digits: str

    def matches(self, other: Hashable) -> bool:
        return isinstance(other, str) and other <= self.digits


def note_saving_time(found: Inventory, text: str) -> None:
    """Note when a file was saved. For many scans and old cameras that is the only date, and then it is held."""
    match = _MOMENT.fullmatch(text)
    if not match:
        if text.strip("0: -T") and not found.knows((TAKEN, "day")):
            found.hold(DATE, "saved", text)
    elif int(match[1]):
        if not found.knows((TAKEN, "day")):
            found.hold(DATE, _DATED, _SavedAt(_digits(match)))
        found.show(_DATED, _digits(match))


def _digits(moment: re.Match[str]) -> str:
    return "".join(part or "00" for part in moment.groups()[:6])

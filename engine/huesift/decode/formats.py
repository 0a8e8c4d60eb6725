"""The table of formats, and how to tell pictures from other files."""

import re
from typing import NamedTuple

#: Enough of a file for every signature below.
HEAD_BYTES = 32

#: Ends the reason for every file that needs the extra.
MISSING_EXTRA = 'needs an extra: pip install "huesift[photos]"'


class Format(NamedTuple):
    """How a format is recognised and read."""

    signature: bytes
    """A regular expression for the first bytes of a file."""
    extensions: str
    reader: str | None
    """The module of this package whose `read(data)` returns `frames.Contents`. JPEG and RAW need none."""
    hint: bytes = b"(?!)"
    """First bytes that text or data may have too. They count only in a file that is named as a picture."""


#: The first signature that matches names the format. Most RAW files pass for TIFF until their tags are read.
FORMATS = {
    "JPEG": Format(rb"\xff\xd8\xff", "jfif jpe jpeg jpg mpo", None),
    "PNG": Format(rb"\x89PNG\r\n\x1a\n", "apng png", "png"),
    "WebP": Format(rb"RIFF....WEBP", "webp", "webp"),
    "GIF": Format(rb"GIF8[79]a", "gif", "gif"),
    "BMP": Format(rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "bmp", "bitmaps"),
    "RAW": Format(
        rb"II\*\0....(?:CR\x02|IIII)|IIR[OS]\x08\0|MMOR\0\0|IIU\0|FUJIFILMCCD-RAW|II....HEAPCCDR|FOVb|\0MRM"
        rb"|....ftypcrx",
        "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mrw nef nrw orf pef raf rw2 rwl sr2 srf srw x3f",
        None,
    ),
    "TIFF": Format(rb"II[*+]\0|MM\0[*+]", "tif tiff", "tiff"),
    "AVIF": Format(rb"....ftyp(?:m[is]f1(?:....){1,4})?avi[fs]", "avif avifs", "avif"),
    "HEIC": Format(rb"....ftyp(?:he[iv][cxms]|m[is]f1)", "heic heics heif heifs hif", "heic"),
    "JPEG XL": Format(rb"\0\0\0\x0cJXL \r\n\x87\n", "jxl", "jpeg_xl", hint=rb"\xff\x0a"),
    "JPEG 2000": Format(
        rb"\0\0\0\x0cjP  \r\n\x87\n....ftypjp[2xh] |\xff\x4f\xff\x51\0",
        "j2c j2k jp2 jpf jph jpx",
        "jpeg_2000",
    ),
    "PSD": Format(rb"8BPS\0[\x01\x02]\0{6}", "psb psd", "psd"),
    "DDS": Format(rb"DDS \x7c\0\0\0", "dds", "dds"),
    # The number of icons, then the first one's size, colours, planes, depth, length and offset.
    "ICO": Format(
        rb"\0\0\x01\0[^\0]\0...[\0\xff][\0\x01]\0[\0\x01\x02\x04\x08\x10\x18\x20]\0(?!\0{3})...\0(?!\0\0)..\0\0",
        "ico",
        "ico",
        hint=rb"\0\0\x01\0[^\0]\0",
    ),
    "Netpbm": Format(
        rb"P[2356]\s+\d+\s+\d+\s+(?:255|1023|4095|65535)\s|P4\n\d+ \d+\n|P[4-6]\r?\n#|P7\nWIDTH "
        rb"|P[Ff]\n\d+\s\d+\n-?\d",
        "pbm pgm pnm ppm",
        "netpbm",
        hint=rb"P[1-6]\s*[#\d]|P7\n[#A-Z]",
    ),
    # TGA has no signature. The hint is a header whose type, palette, size and depth make sense.
    "TGA": Format(
        b"(?!)",
        "tga",
        "bitmaps",
        hint=rb".(?:[\0\x01][\x02\x03\x0a\x0b]|\x01[\x01\x09]).{9}(?!\0\0)..(?!\0\0)..[\x01\x08\x10\x18\x20][\0-\x3f]",
    ),
}

_NAMES = tuple(FORMATS)
_SIGNATURES, _HINTS = (
    re.compile(b"|".join(b"(%s)" % getattr(entry, field) for entry in FORMATS.values()), re.DOTALL)
    for field in ("signature", "hint")
)
_EXTENSIONS = frozenset(extension for entry in FORMATS.values() for extension in entry.extensions.split())
#: Starts the "._photo.jpg" files that macOS leaves beside photos on memory cards and in archives.
_APPLE_DOUBLE = b"\0\x05\x16\x07"


def format_of(head: bytes) -> str | None:
    """The name of the format that the first bytes announce, in a file that is taken for a picture."""
    match = _SIGNATURES.match(head) or _HINTS.match(head)
    return _NAMES[match.lastindex - 1] if match and match.lastindex else None


def has_image_extension(name: str) -> bool:
    """Whether the name ends as that of a picture or a camera RAW file does, in either case."""
    _, dot, extension = name.rpartition(".")
    return dot == "." and extension.lower() in _EXTENSIONS


def is_image(name: str, head: bytes) -> bool:
    """Whether a file is, or claims to be, a picture. `head` is at least its first HEAD_BYTES."""
    if _SIGNATURES.match(head):
        return True
    return has_image_extension(name) and not head.startswith(_APPLE_DOUBLE)

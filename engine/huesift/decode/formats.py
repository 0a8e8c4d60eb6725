"""The table of formats, and how to tell pictures from other files."""

import re
from typing import NamedTuple

#: Enough of a file for every signature below.
HEAD_BYTES = 32

RAW_REASON = "camera RAW is not read: export it as JPEG or TIFF"
HEIC_REASON = 'HEIC needs an extra: pip install "huesift[heic]"'


class Format(NamedTuple):
    """How a format is recognised and read."""

    signature: bytes
    """A regular expression for the first bytes of a file."""
    extensions: str
    reader: str | None
    """The module of this package whose `read(data)` returns `frames.Contents`."""


#: The first signature that matches names the format. Most RAW files pass for TIFF until their tags are read.
FORMATS = {
    "JPEG": Format(rb"\xff\xd8\xff", "jfif jpe jpeg jpg mpo", "jpeg"),
    "PNG": Format(rb"\x89PNG\r\n\x1a\n", "apng png", "png"),
    "WebP": Format(rb"RIFF....WEBP", "webp", "webp"),
    "GIF": Format(rb"GIF8[79]a", "gif", "gif"),
    "BMP": Format(rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "bmp", "bmp"),
    "RAW": Format(
        rb"II\*\0....(?:CR\x02|IIII)|IIR[OS]\x08\0|MMOR\0\0|IIU\0|FUJIFILMCCD-RAW|II....HEAPCCDR|FOVb|\0MRM"
        rb"|....ftypcrx",
        "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mrw nef nrw orf pef raf rw2 rwl sr2 srf srw x3f",
        None,
    ),
    "TIFF": Format(rb"II[*+]\0|MM\0[*+]", "tif tiff", "tiff"),
    "AVIF": Format(rb"....ftyp(?:m[is]f1(?:....){1,4})?avi[fs]", "avif avifs", "avif"),
    "HEIC": Format(rb"....ftyp(?:he[iv][cxms]|m[is]f1)", "heic heics heif heifs hif", "heic"),
}
*_others, _last = (name for name, entry in FORMATS.items() if entry.reader)
FORMAT_NAMES = f"{', '.join(_others)} or {_last}"

_SIGNATURES = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), entry.signature) for name, entry in FORMATS.items()), re.DOTALL
)
_EXTENSIONS = frozenset(extension for entry in FORMATS.values() for extension in entry.extensions.split())
#: Starts the "._photo.jpg" files that macOS leaves beside photos on memory cards and in archives.
_APPLE_DOUBLE = b"\0\x05\x16\x07"


def format_of(head: bytes) -> str | None:
    """The name of the format that a file's first bytes announce."""
    match = _SIGNATURES.match(head)
    return match.lastgroup if match else None


def has_image_extension(name: str) -> bool:
    """Whether the name ends as that of a picture or a camera RAW file does, in either case."""
    _, dot, extension = name.rpartition(".")
    return dot == "." and extension.lower() in _EXTENSIONS


def is_image(name: str, head: bytes) -> bool:
    """Whether a file is, or claims to be, a picture. `head` is at least its first HEAD_BYTES."""
    if _SIGNATURES.match(head):
        return True
    return has_image_extension(name) and not head.startswith(_APPLE_DOUBLE)

"""JPEGs that libjpeg complains about: which are whole, which lack too little to matter, and which are cut.

Half a file would come out half gray, and match every other such file.
"""

import re
from dataclasses import dataclass
from typing import cast

import numpy as np
import simplejpeg

from huesift.decode.limits import truncated
from huesift.decode.picture import Pixels
from huesift.decode.segments import jpeg_scans, jpeg_scans_end
from huesift.errors import ImageError

_END_MARKER = b"\xff\xd9"
#: Encoders write about ten scans. Each is a pass over the whole picture, so thousands take minutes.
_MAX_SCANS = 200
#: libjpeg's complaints about a scan that stops early, and about files that may still be whole.
_CUT_SHORT = re.compile("end of data segment|end of JPEG file|0xd9 instead of RST")
_MAYBE_HARMLESS = re.compile(
    "extraneous bytes|JFIF revision|Invalid SOS|Adobe color transform|ICC marker|subsampling"
)
#: Arbitrary codes for many blocks around each restart marker, so that some are read wherever the data stops.
_FILLER = b"".join(bytes(range(3, 255, 7)) * 32 + bytes([0xFF, 0xD0 + n % 8]) for n in range(9))
#: A longer run of zeros at the end of a scan is taken not to be picture data.
_MAX_FINAL_ZEROS = 4
#: A picture may lack its last unit of blocks, or this share of its units if they lie in the last row.
_MISSING_SHARE = 0.005
#: In a picture of fewer units than this, even one is too much.
_MIN_UNITS = 16


@dataclass(slots=True)
class Layout:
    """How a JPEG's picture is coded."""

    width: int
    height: int
    components: int
    frame: int  #: where the frame header starts
    scan: int  #: where the first scan starts
    in_passes: bool  #: whether it has several scans, so that libjpeg holds every coefficient until the last
    refined: bool  #: whether the scans give every bit of every coefficient


def has_every_bit(data: bytes, scan: int, components: int, progressive: bool) -> bool:
    """False if refinement scans are missing. Raises if more is: libjpeg would show it blurred or tinted."""
    unsent = unfinished = 64 * components
    for count, (start, end) in enumerate(jpeg_scans(data, scan)):
        if count == _MAX_SCANS:
            raise ImageError(f"the JPEG has too many scans, over the limit of {_MAX_SCANS}: save it again")
        first, last, bits = data[end - 3 : end] if progressive else (0, 63, 0)
        coefficients = data[start + 4] * (last - first + 1)
        unsent -= coefficients * (bits >> 4 == 0)
        unfinished -= coefficients * (bits & 15 == 0)
    if unsent > 0:
        raise truncated("JPEG")
    return unfinished <= 0


def decompress(data: bytes, layout: Layout, scale: int, mode: str) -> tuple[Pixels, bool]:
    """The pixels at 1 / `scale` of the size, and whether the file has all of its picture."""
    try:
        return _strictly(data, layout, scale, mode), layout.refined
    except ValueError as error:
        complaint = str(error)
    end = jpeg_scans_end(data, layout.scan)
    if not data.startswith(_END_MARKER, end):  # whatever follows, such as a video, is no part of the picture
        return decompress(data[:end] + _END_MARKER, layout, scale, mode)
    body, is_cut = data[:end].removesuffix(b"\xff"), bool(_CUT_SHORT.search(complaint))
    if not (is_cut or _MAYBE_HARMLESS.search(complaint)):
        raise ImageError(f"damaged JPEG ({complaint}): restore it from another copy")
    if body.endswith(bytes(_MAX_FINAL_ZEROS)):  # padding, or the unwritten rest of an interrupted copy
        body = body.rstrip(b"\0") + bytes(_MAX_FINAL_ZEROS)
    if is_cut and _CUT_SHORT.search(_complaint(body + _FILLER + _END_MARKER)):
        raise truncated("JPEG")  # much is missing, or it is missing from the middle
    # libjpeg tells only its first complaint, and that may hide a cut. So the file is decoded again with filler
    # after its data, which shows where the picture needed more. A late scan shows only at full size.
    look = 1 if is_cut and layout.in_passes else scale
    pixels, filled = (_leniently(body + filler, layout, look, mode) for filler in (b"", _FILLER))
    rows, columns = (np.flatnonzero((pixels != filled).any((axis, 2))) for axis in (1, 0))
    if len(rows) and not _is_last_corner(data, layout, (rows[0] + 1) * look, (columns[0] + 1) * look):
        raise truncated("JPEG")
    whole = layout.refined and not (is_cut or len(rows))
    return pixels if look == scale else _leniently(body, layout, scale, mode), whole


def has_bytes_after_picture(scans: bytes) -> bool:
    """Whether a file, up to where its end marker should be, may go on after its last block."""
    complaint = _complaint(scans.rstrip(b"\0").removesuffix(b"\xff") + _END_MARKER)
    return bool(complaint) and not _CUT_SHORT.search(complaint)


def _strictly(data: bytes, layout: Layout, scale: int, mode: str) -> Pixels:
    # The fast DCT and upsampling stay off: pixels must equal those of a copy converted to PNG.
    space, height, width = (
        "GRAY" if mode == "L" else mode,
        -(-layout.height // scale),
        -(-layout.width // scale),
    )
    return cast(Pixels, simplejpeg.decode_jpeg(data, space, False, False, height, width))


def _complaint(data: bytes) -> str:
    """libjpeg's first complaint about a file, if it has one."""
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1)
    except ValueError as error:
        return str(error)
    return ""


def _leniently(body: bytes, layout: Layout, scale: int, mode: str) -> Pixels:
    """Decode through Pillow, which ignores libjpeg's complaints."""
    from PIL import Image

    size = -(-layout.width // scale), -(-layout.height // scale)
    return np.atleast_3d(
        np.asarray(Image.frombytes(mode, size, body + _END_MARKER, "jpeg", mode, "", scale, 0))
    )


def _is_last_corner(data: bytes, layout: Layout, row: int, column: int) -> bool:
    """Whether the picture from this pixel on is little enough to do without."""
    sampling = data[layout.frame + 11 : layout.frame + 11 + 3 * layout.components : 3]
    wide, tall = 8 * max(each >> 4 for each in sampling), 8 * max(each & 15 for each in sampling)
    across, down = -(-layout.width // wide), -(-layout.height // tall)
    if row // tall < down - 1 or across * down < _MIN_UNITS:
        return False
    return bool(across - column // wide <= max(1, _MISSING_SHARE * across * down))

"""JPEG, decoded at reduced size by libjpeg-turbo. A plain file never touches Pillow."""

import functools
import re
import struct
from typing import cast

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from huesift.decode.limits import check_size, truncated
from huesift.decode.picture import (
    NEARLY_BLACK,
    UNKNOWN_QUALITY,
    Picture,
    Pixels,
    RawFrame,
    reduction,
    upright,
)
from huesift.decode.segments import jpeg_segments
from huesift.decode.tags import NO_EXIF, Exif, read_exif
from huesift.errors import ImageError
from huesift.workers.budget import DECODING, SHARE

_HUFFMAN, _SCAN, _QUANTISATION, _APP1, _APP2 = 0xC4, 0xDA, 0xDB, 0xE1, 0xE2
_SEQUENTIAL, _PROGRESSIVE = frozenset({0xC0, 0xC1, 0xC9}), frozenset({0xC2, 0xCA})
_FRAMES = frozenset(range(0xC0, 0xD0)) - {_HUFFMAN, 0xC8, 0xCC}
_END_MARKER = b"\xff\xd9"
_frame_header = struct.Struct(">BHHB").unpack_from

#: libjpeg-turbo reduces by at most this factor.
_MAX_SCALE = 8
#: Encoders write about ten scans. Each is a pass over the whole picture, so thousands take minutes.
_MAX_SCANS = 200
#: The sum of the standard's example luminance table, which libjpeg uses at quality 50.
_STANDARD_TABLE_SUM = 3688
#: The place in a block of each step of a table: along the diagonals, to and fro.
_ZIGZAG = sorted(range(64), key=lambda at: (diagonal := at // 8 + at % 8, at if diagonal % 2 else -at))
#: libjpeg's complaints about a scan that stops early, and about files that may still be whole.
_CUT_SHORT = re.compile("end of data segment|end of JPEG file|0xd9 instead of RST")
_MAYBE_HARMLESS = re.compile(
    "extraneous bytes|JFIF revision|Invalid SOS|Adobe color transform|ICC marker|subsampling"
)
#: Arbitrary codes for many blocks around each restart marker, so that some are read wherever the data stops.
_FILLER = b"".join(bytes(range(3, 255, 7)) * 32 + bytes([0xFF, 0xD0 + n % 8]) for n in range(9))
#: A longer run of zeros at the end of a scan is taken not to be picture data.
_MAX_FINAL_ZEROS = 4


def decode_jpeg(data: bytes, side: int | None) -> Picture:
    """Decode the first picture of a JPEG or MPO file."""
    frame, scan, tables, exif, profile = _read_header(data)
    width, height, components, memory = _check_frame(data, frame, scan)
    factor = reduction(width, height, side)
    scale = factor if factor < _MAX_SCALE else _MAX_SCALE
    memory += width * height // (scale * scale) * 12  # the result, and two copies if Pillow has work to do
    size = -(-width // scale), -(-height // scale)
    if memory < SHARE and components != 4 and not profile and exif.orientation == 1:
        pixels = _decompress(data, scan, size, scale, "RGB")
    else:
        with DECODING.reserved(memory):
            pixels = _decompress(data, scan, size, scale, "CMYK" if components == 4 else "RGB")
            pixels = _as_shown(pixels, components, profile, exif.orientation, factor // scale)
    if exif.orientation > 4:
        width, height = height, width
    is_data = _is_nearly_black(pixels)
    return Picture(
        pixels, width, height, 8, 1, exif.fields, exif.taken, _quality(tables), False, is_data, "JPEG"
    )


def raw_jpeg(data: bytes) -> RawFrame:
    """The gray, RGB or CMYK samples of the first picture."""
    frame, scan, _, exif, profile = _read_header(data)
    width, height, components, memory = _check_frame(data, frame, scan)
    mode = {1: "L", 4: "CMYK"}.get(components, "RGB")
    with DECODING.reserved(memory + width * height * 12):
        samples = _decompress(data, scan, (width, height), 1, mode)
    samples = upright(~samples if mode == "CMYK" else samples, exif.orientation)
    return RawFrame(
        samples,
        None,
        0,
        mode,
        8,
        profile or None,
        exif.orientation,
        mode != "CMYK" and _is_nearly_black(samples),
    )


def _is_nearly_black(pixels: Pixels) -> bool:
    """As a mask saved as JPEG is. Such pixels are not stretched: most of their range is the coding's noise."""
    return bool(pixels.item(0) <= NEARLY_BLACK and pixels.max() <= NEARLY_BLACK)


def luminance_steps(data: bytes) -> NDArray[np.float32]:
    """The 8x8 quantiser steps of a readable JPEG's luminance, turned upright. Zeros if it names none."""
    _, _, tables, exif, _ = _read_header(data)
    steps, coded = np.zeros(64, np.float32), _steps(tables)
    steps[_ZIGZAG[: len(coded)]] = coded
    return steps.reshape(8, 8).T if exif.orientation > 4 else steps.reshape(8, 8)


def coded_luminance(data: bytes) -> Pixels:
    """The whole 8x8 blocks of a readable JPEG's luminance, turned upright and with no profile applied."""
    frame, scan, _, exif, _ = _read_header(data)
    width, height, components, memory = _check_frame(data, frame, scan)
    with DECODING.reserved(memory + width * height * 12):
        if components == 4:  # libjpeg makes no gray of inks
            plane = _as_shown(_decompress(data, scan, (width, height), 1, "CMYK"), 4, b"", 1, 1)[..., 1]
        else:
            plane = _decompress(data, scan, (width, height), 1, "L")[..., 0]
    return np.ascontiguousarray(upright(plane[: height & ~7, : width & ~7], exif.orientation))


def _check_frame(data: bytes, frame: int, scan: int) -> tuple[int, int, int, int]:
    """Refuse what cannot be decoded. Returns width, height, components and the bytes that libjpeg holds."""
    precision, height, width, components = _frame_header(data, frame + 4)
    progressive = data[frame + 1] in _PROGRESSIVE
    if precision != 8 or not (progressive or data[frame + 1] in _SEQUENTIAL):
        raise ImageError("12-bit and lossless JPEG are not read: convert it to PNG or TIFF")
    check_size(width, height)
    if not progressive and data[scan + 4] >= components:
        return width, height, components, 0
    _check_scans(data, scan, components, progressive)
    return (
        width,
        height,
        components,
        width * height * components * 2,
    )  # every coefficient, until the last scan


def _read_header(data: bytes) -> tuple[int, int, bytes, Exif, bytes]:
    """Where the frame header and the first scan start, the first quantisers, the EXIF and the ICC profile."""
    frame, tables, exif = 0, b"", NO_EXIF
    profile_parts = []
    for marker, at, end in jpeg_segments(data):
        if marker == _SCAN and end + 2 < len(data):
            break
        if marker == _QUANTISATION:
            tables = tables or data[at + 4 : end]
        elif marker in _FRAMES:
            frame = frame or at
        elif marker == _APP1 and exif is NO_EXIF and data.startswith(b"Exif\0", at + 4):
            exif = read_exif(data[at + 10 : end])
        elif marker == _APP2 and data.startswith(b"ICC_PROFILE\0", at + 4):
            profile_parts.append(data[at + 16 : end])  # its number, the count, then the part
    else:
        raise truncated("JPEG")
    if not frame:
        raise ImageError("damaged JPEG: it has no frame header; restore it from another copy")
    profile = b"".join([part[2:] for part in sorted(profile_parts)]) if profile_parts else b""
    return frame, at, tables, exif, profile


def _steps(tables: bytes) -> list[int]:
    """The first table's steps in zigzag order. Its first byte says whether each takes one byte or two."""
    size = 2 if tables[:1] >= b"\x10" else 1
    return [int.from_bytes(tables[at : at + size]) for at in range(1, min(len(tables), 1 + 64 * size), size)]


@functools.lru_cache(256)
def _quality(tables: bytes) -> int:
    """The libjpeg quality whose luminance table is as coarse as the first of these."""
    steps = _steps(tables)
    percent = 100 * sum(steps) / _STANDARD_TABLE_SUM
    if not percent:
        return UNKNOWN_QUALITY
    return 100 if max(steps) == 1 else max(1, round(100 - percent / 2 if percent <= 100 else 5000 / percent))


def _check_scans(data: bytes, at: int, components: int, progressive: bool) -> None:
    """Refuse a file cut between two scans, which libjpeg would show blurred or tinted without a word."""
    missing, scans = 64 * components, 0
    for marker, start, end in jpeg_segments(data, at):
        if marker == _SCAN and start + 8 <= end <= len(data):
            first, last, bits = data[end - 3 : end] if progressive else (0, 63, 0)
            if bits & 15 == 0:  # the last bit of these coefficients
                missing -= data[start + 4] * (last - first + 1)
            scans += 1
    if scans > _MAX_SCANS:
        raise ImageError(f"the JPEG has {scans} scans, over the limit of {_MAX_SCANS}: save it again")
    if missing > 0:
        raise truncated("JPEG")


def _decompress(data: bytes, scan: int, size: tuple[int, int], scale: int, mode: str) -> Pixels:
    """Decode strictly. Half a file would otherwise come out half gray, and match every other such file."""
    try:
        # The fast DCT and upsampling stay off: pixels must equal those of a copy converted to PNG.
        space = "GRAY" if mode == "L" else mode
        return cast(Pixels, simplejpeg.decode_jpeg(data, space, False, False, size[1], size[0]))
    except ValueError as error:
        complaint = str(error)
    if "end of JPEG file" in complaint and data.find(_END_MARKER, scan) < 0:
        return _decompress(data + _END_MARKER, scan, size, scale, mode)
    if _CUT_SHORT.search(complaint):
        raise truncated("JPEG")
    if not _MAYBE_HARMLESS.search(complaint):
        raise ImageError(f"damaged JPEG ({complaint}): restore it from another copy")
    return _decompress_if_whole(data, scan, size, scale, mode)


def _decompress_if_whole(data: bytes, scan: int, size: tuple[int, int], scale: int, mode: str) -> Pixels:
    """Decode a file with quirks through Pillow, which ignores them.

    libjpeg tells only its first complaint, and that may hide a cut. So the file is decoded twice, once with
    filler after its data: if the filler shows, the picture needed more than the file has.
    """
    from PIL import Image

    end = data.find(_END_MARKER, scan)
    body = data[:end] if end >= 0 else data.removesuffix(b"\xff")
    if body.endswith(bytes(_MAX_FINAL_ZEROS)):  # padding, or the unwritten rest of an interrupted copy
        body = body.rstrip(b"\0") + bytes(_MAX_FINAL_ZEROS)
    pixels, filled = (
        np.asarray(Image.frombytes(mode, size, body + filler + _END_MARKER, "jpeg", mode, "", scale, 0))
        for filler in (b"", _FILLER)
    )
    if not np.array_equal(pixels, filled):
        raise truncated("JPEG")
    return np.atleast_3d(pixels)


def _as_shown(pixels: Pixels, components: int, profile: bytes, orientation: int, factor: int) -> Pixels:
    """Apply inks, profile and orientation. `factor` is how much further the pixels may be reduced."""
    from PIL import Image

    from huesift.decode.colour import conversion
    from huesift.decode.display import show

    gray = components == 1 and profile[16:20] == b"GRAY"
    converted = components == 4 or (profile and conversion(profile, "L" if gray else "RGB"))
    if not converted and orientation == 1:
        return pixels
    if components == 4:  # JPEG holds inks inverted, as Photoshop writes them
        image = Image.frombytes("CMYK", pixels.shape[1::-1], pixels.data, "raw", "CMYK;I")
    else:
        image = Image.fromarray(pixels[..., 0] if gray else pixels)
    # Rounding the sides up stretches the picture a little, so reduce only to spare a colour conversion.
    return show(image, profile, orientation, max(factor // 2, 1) if converted else 1)

"""JPEG, decoded at reduced size by libjpeg-turbo. A plain file never touches Pillow."""

import functools
import struct

import numpy as np
from numpy.typing import NDArray

from huesift.decode.jpeg_flaws import Layout, decompress, has_every_bit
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
_WANTED = _FRAMES | {_SCAN, _QUANTISATION, _APP1, _APP2}
_frame_header = struct.Struct(">BHHB").unpack_from

#: libjpeg-turbo reduces by at most this factor.
MAX_SCALE = 8
#: From this size, reading only the DC terms repays building the tables for a new Huffman code.
_MEANS_FROM_BYTES = 100_000
#: A rough picture is reduced before its colours are converted, until it has about this many pixels a side.
_LEAST_SIDE = 128
#: The sum of the standard's example luminance table, which libjpeg uses at quality 50.
_STANDARD_TABLE_SUM = 3688
#: The place in a block of each step of a table: along the diagonals, to and fro.
_ZIGZAG = sorted(range(64), key=lambda at: (diagonal := at // 8 + at % 8, at if diagonal % 2 else -at))


def decode_jpeg(
    data: bytes, side: int | None, rough: bool = False, orientation: int | None = None
) -> Picture:
    """Decode the first picture of a JPEG or MPO file. `orientation` overrides that in its EXIF."""
    layout, tables, exif, profile = _read_header(data)
    width, height, components = layout.width, layout.height, layout.components
    orientation = orientation or exif.orientation
    factor = reduction(width, height, side)
    scale = factor if factor < MAX_SCALE else MAX_SCALE
    memory = _memory(layout, scale)
    by_means = rough and scale == MAX_SCALE and layout.refined and len(data) >= _MEANS_FROM_BYTES
    if memory < SHARE and components != 4 and not (profile or by_means) and orientation == 1:
        pixels, whole = decompress(data, layout, scale, "RGB")
    else:
        # The means take a copy of the data, and under a byte a pixel for the places of the blocks.
        with DECODING.reserved(memory + by_means * (len(data) + width * height)):
            if by_means and (means := _block_means(data)) is not None:
                pixels, whole = means, True
            else:
                pixels, whole = decompress(data, layout, scale, "CMYK" if components == 4 else "RGB")
            # Rounding the sides up stretches the picture a little, so it is reduced only so far.
            further = reduction(width, height, _LEAST_SIDE) if rough else factor // 2
            pixels = _as_shown(pixels, components, profile, orientation, min(further, factor) // scale)
    if orientation > 4:
        width, height = height, width
    quality, is_data = _quality(tables), _is_nearly_black(pixels)
    return Picture(
        pixels, width, height, 8, 1, exif.fields, exif.taken, quality, False, is_data, "JPEG", whole
    )


def _block_means(data: bytes) -> Pixels | None:
    from huesift.decode.jpeg_means import mean_pixels  # loads numba

    return mean_pixels(data)


def raw_jpeg(data: bytes) -> RawFrame:
    """The gray, RGB or CMYK samples of the first picture."""
    layout, _, exif, profile = _read_header(data)
    mode = {1: "L", 4: "CMYK"}.get(layout.components, "RGB")
    with DECODING.reserved(_memory(layout, 1)):
        samples, whole = decompress(data, layout, 1, mode)
    samples = upright(~samples if mode == "CMYK" else samples, exif.orientation)
    is_data = mode != "CMYK" and _is_nearly_black(samples)
    return RawFrame(samples, None, 0, mode, 8, profile or None, exif.orientation, is_data, whole=whole)


def jpeg_size(data: bytes) -> tuple[int, int]:
    """Width and height as stored."""
    layout = _read_header(data)[0]
    return layout.width, layout.height


def _memory(layout: Layout, scale: int) -> int:
    """Bytes for the result, two copies if Pillow has work to do, and any coefficients that libjpeg holds."""
    pixels = layout.width * layout.height
    return pixels // (scale * scale) * 12 + (pixels * layout.components * 2 if layout.in_passes else 0)


def _is_nearly_black(pixels: Pixels) -> bool:
    """As a mask saved as JPEG is. Such pixels are not stretched: most of their range is the coding's noise."""
    return bool(pixels.item(0) <= NEARLY_BLACK and pixels.max() <= NEARLY_BLACK)


def luminance_steps(data: bytes) -> NDArray[np.float32]:
    """The 8x8 quantiser steps of a readable JPEG's luminance, turned upright. Zeros if it names none."""
    _, tables, exif, _ = _read_header(data)
    steps, coded = np.zeros(64, np.float32), _steps(tables)
    steps[_ZIGZAG[: len(coded)]] = coded
    return steps.reshape(8, 8).T if exif.orientation > 4 else steps.reshape(8, 8)


def coded_luminance(data: bytes) -> Pixels:
    """The whole 8x8 blocks of a readable JPEG's luminance, turned upright and with no profile applied."""
    layout, _, exif, _ = _read_header(data)
    with DECODING.reserved(_memory(layout, 1)):
        if layout.components == 4:  # libjpeg makes no gray of inks
            plane = _as_shown(decompress(data, layout, 1, "CMYK")[0], 4, b"", 1, 1)[..., 1]
        else:
            plane = decompress(data, layout, 1, "L")[0][..., 0]
    return np.ascontiguousarray(upright(plane[: layout.height & ~7, : layout.width & ~7], exif.orientation))


def _read_header(data: bytes) -> tuple[Layout, bytes, Exif, bytes]:
    """The layout, the first quantisers, the EXIF and the ICC profile. Refuses what cannot be decoded."""
    frame, tables, exif = 0, b"", NO_EXIF
    profile_parts = []
    for marker, at, end in jpeg_segments(data, 2, _WANTED):
        if marker == _QUANTISATION:
            tables = tables or data[at + 4 : end]
        elif marker == _SCAN:
            if end + 2 < len(data):
                break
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
    precision, height, width, components = _frame_header(data, frame + 4)
    progressive = data[frame + 1] in _PROGRESSIVE
    if precision != 8 or not (progressive or data[frame + 1] in _SEQUENTIAL):
        raise ImageError("12-bit and lossless JPEG are not read: convert it to PNG or TIFF")
    check_size(width, height)
    in_passes = progressive or data[at + 4] < components
    refined = not in_passes or has_every_bit(data, at, components, progressive)
    profile = b"".join([part[2:] for part in sorted(profile_parts)]) if profile_parts else b""
    return Layout(width, height, components, frame, at, in_passes, refined), tables, exif, profile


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


def _as_shown(pixels: Pixels, components: int, profile: bytes, orientation: int, factor: int) -> Pixels:
    """Apply inks, profile and orientation. The pixels are reduced by `factor` if that spares a conversion."""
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
    return show(image, profile, orientation, max(factor, 1) if converted else 1)

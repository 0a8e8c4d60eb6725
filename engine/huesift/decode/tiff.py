"""TIFF, through tifffile."""

import contextlib
import contextvars
import io
import logging
import math
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL.ExifTags import Base as Tag
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from huesift.decode.frames import Contents, Frame, Frames, Samples
from huesift.decode.limits import MAX_BYTES, check_size, truncated
from huesift.decode.picture import LOSSLESS, UNKNOWN_QUALITY, upright
from huesift.decode.tags import Directory, Tags
from huesift.decode.tiff_pages import directories, pages_of
from huesift.errors import ImageError

#: None, the fax codings, LZW, Deflate, PackBits, ThunderScan, LZMA, Zstandard and PNG.
_LOSSLESS_COMPRESSIONS = frozenset({1, 2, 3, 4, 5, 8, 32773, 32809, 32946, 34925, 34926, 34933, 50000})
#: libtiff decodes LZW twice as fast as tifffile does, and the fax codings four times.
_FASTER_IN_LIBTIFF = frozenset({COMPRESSION.CCITT_T4, COMPRESSION.CCITT_T6, COMPRESSION.LZW})
#: By photometric interpretation. Any other is gray.
_MODES = {2: "RGB", 5: "CMYK", 6: "RGB", 8: "LAB"}

_reading = contextvars.ContextVar("reading", default=False)
logging.getLogger("tifffile").addFilter(lambda record: not _reading.get())


@contextlib.contextmanager
def _unlogged() -> Iterator[None]:
    """Drop what tifffile logs about odd tags, which would reach standard error, in this thread alone."""
    token = _reading.set(True)
    try:
        yield
    finally:
        _reading.reset(token)


def read(data: bytes) -> Contents:
    """List the pages."""
    tags = Tags(data)
    pages = pages_of(tags, directories(tags))
    for page in pages.values():
        _check_whole(tags, page)

    def frames() -> Frames:
        with _unlogged():  # a microscope's format is read as the plain TIFF that it also is
            file = tifffile.TiffFile(io.BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False)
        with file:
            for number, page in pages.items():
                with _unlogged():
                    samples, indices = _load(file.pages[number].aspage(), data)
                profile, orientation = tags.raw(page, Tag.InterColorProfile), tags.exif(page).orientation
                yield Frame(samples, profile, orientation, indices=indices)

    first = next(iter(pages.values()))
    palette = tags.number(first, Tag.PhotometricInterpretation) == PHOTOMETRIC.PALETTE
    lossless = not palette and tags.number(first, Tag.Compression, 1) in _LOSSLESS_COMPRESSIONS
    sizes = [
        (tags.number(page, Tag.ImageWidth), tags.number(page, Tag.ImageLength)) for page in pages.values()
    ]
    return Contents(
        max(sizes, key=math.prod),
        frames(),
        len(pages),
        8 if palette else tags.number(first, Tag.BitsPerSample, 1),
        LOSSLESS if lossless else UNKNOWN_QUALITY,
        tags.exif(first),
        tags.number(first, Tag.SamplesPerPixel, 1),
    )


def _check_whole(tags: Tags, page: Directory) -> None:
    """Refuse a cut file here: tifffile would fill in what is missing."""
    starts = tags.numbers(page, Tag.StripOffsets) or tags.numbers(page, Tag.TileOffsets)
    lengths = tags.numbers(page, Tag.StripByteCounts) or tags.numbers(page, Tag.TileByteCounts)
    if not starts or any(
        start + length > len(tags.data)
        for start, length in zip_longest(starts, lengths[: len(starts)], fillvalue=1)
    ):
        raise truncated("TIFF")


def _load(page: Any, data: bytes) -> tuple[Samples, NDArray[Any] | None]:
    """The samples of a page, and the palette indices that they came from, if any."""
    check_size(page.imagewidth, page.imagelength)
    if page.dtype is None or page.dtype.kind == "c" or page.imagedepth > 1:
        raise ImageError("complex, mixed or volume samples in TIFF are not read: save it as 8- or 16-bit RGB")
    if max(page.size, math.prod(page.chunks)) * page.dtype.itemsize > 2 * MAX_BYTES:
        raise ImageError(f"the TIFF's samples pass the limit of {2 * MAX_BYTES:,} bytes: scale it down")
    if len(page.dataoffsets) < math.prod(page.chunked) and page.compression != COMPRESSION.OJPEG:
        raise truncated("TIFF")
    is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR
    if page.compression in (COMPRESSION.OJPEG, COMPRESSION.THUNDERSCAN) or (
        is_ycbcr and (page.compression != COMPRESSION.JPEG or page.planarconfig != 1)
    ):
        return _through_libtiff(page, data), None
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise ImageError(f"TIFF compression {int(page.compression)} is not read: save it with LZW or Deflate")
    values, bits = _stored(page, data), page.bitspersample
    if page.photometric == PHOTOMETRIC.PALETTE:
        indices, colours = values[..., 0].astype(np.uint8 if bits <= 8 else np.uint16), page.colormap.T
        if not ((colours % 256).any() and (colours % 257).any()):  # widened from 8 bits, as most are
            colours = (colours >> 8).astype(np.uint8)
        others = values[..., 1:] * colours.dtype.type(257 if colours.itemsize > values.itemsize else 1)
        values = np.dstack([colours[indices], others]) if others.size else colours[indices]
        return Samples(values, "RGB" + _alpha(page, 1), 8 * values.itemsize), indices
    if isinstance(bits, tuple):  # such as 5-6-5, which tifffile scales to whole bytes
        bits = 8 * values.itemsize
    elif bits < 8:
        values, bits = values.view(np.uint8) * np.uint8(255 // (2**bits - 1)), 8
    if (
        page.photometric == PHOTOMETRIC.MINISWHITE
        and Tag.PhotometricInterpretation in page.tags
        and values.dtype.kind == "u"
    ):
        values[..., 0] ^= 2**bits - 1
    mode = _MODES.get(page.photometric, "L")
    if len(mode) > values.shape[2]:
        mode = "L"
    return Samples(values, mode + _alpha(page, len(mode)) if mode in ("L", "RGB") else mode, bits), None


def _stored(page: Any, data: bytes) -> NDArray[Any]:
    """The (h, w, bands) samples, uninterpreted."""
    shape = page.imagelength, page.imagewidth, page.samplesperpixel
    # In other layouts imagecodecs converts what libtiff returns.
    is_plain = page.planarconfig == 1 and page.photometric in range(4) and page.bitspersample in (1, 8, 16)
    if is_plain and page.dtype.kind in "bu" and page.compression in _FASTER_IN_LIBTIFF:
        with contextlib.suppress(
            ValueError, IndexError, RuntimeError
        ):  # tifffile bears more, or says why not
            return np.reshape(imagecodecs.tiff_decode(data, index=page.index), shape)
    return np.reshape(np.moveaxis(page.asarray(squeeze=False, maxworkers=1)[:, 0], 0, 2), shape)


def _alpha(page: Any, colours: int) -> str:
    """Pillow's letter for the band after the colours: A for alpha, a for premultiplied alpha, or none."""
    if page.samplesperpixel <= colours:
        return ""
    if not page.extrasamples:
        return "A" if (colours, page.samplesperpixel) == (3, 4) else ""
    return {EXTRASAMPLE.ASSOCALPHA: "a", EXTRASAMPLE.UNASSALPHA: "A"}.get(page.extrasamples[0], "")


def _through_libtiff(page: Any, data: bytes) -> Samples:
    """Old kinds of TIFF that tifffile does not convert to RGB. None has more than 8 bits."""
    values = imagecodecs.tiff_decode(data, index=page.index, asrgb=True)[..., :3]
    # libtiff has applied the mirroring that is part of the orientation, but not the quarter turn.
    orientation = page.tags.valueof(Tag.Orientation, 1)
    return Samples(upright(values, orientation - 4 if orientation > 4 else orientation), "RGB", 8)

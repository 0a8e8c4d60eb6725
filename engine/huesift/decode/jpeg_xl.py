"""JPEG XL, through libjxl in imagecodecs, which gives the samples and nothing else."""

import contextlib
import re
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from huesift.decode.boxes import NO_BOX, boxes, find
from huesift.decode.frames import Contents, Frame, Frames, Samples
from huesift.decode.jpeg_xl_header import read_header
from huesift.decode.limits import MAX_BYTES, check_size, truncated
from huesift.decode.picture import LOSSLESS, UNKNOWN_QUALITY
from huesift.decode.tags import NO_EXIF, read_exif
from huesift.errors import ImageError

_BARE = b"\xff\x0a"
#: The bytes before the codestream in the boxes that hold all of it, or a numbered part.
_CODESTREAM_BOXES = {b"jxlc": 0, b"jxlp": 4}
#: Room for the header, even with many named channels.
_HEADER_BYTES = 2**14
#: imagecodecs does not tell how long a frame is shown. No timed animation has this duration.
_UNKNOWN_DURATION = 0.0


def read(data: bytes) -> Contents:
    """Read the header, and count the frames."""
    header = read_header(_codestream(data))
    if header.has_black:
        raise ImageError("CMYK JPEG XL is not read: save it as TIFF")
    check_size(*header.size)
    count = _count_frames(data) if header.is_animated else 1
    duration = _UNKNOWN_DURATION if count > 1 else None

    def frame(values: NDArray[Any]) -> Frame:
        if values.shape[:2] != header.size[::-1]:  # gray with further channels comes as planes
            values = np.moveaxis(values, 0, 2)
        values = np.atleast_3d(values)
        bits = 8 * values.itemsize if values.dtype.kind == "f" else header.bits
        if bits < 8:
            values, bits = values.view(np.uint8) * np.uint8(255 // (2**bits - 1)), 8
        mode = ("L" if header.is_gray else "RGB") + header.alpha
        return Frame(
            Samples(values, mode[: values.shape[2]], bits), header.profile, header.orientation, duration
        )

    def frames() -> Frames:
        yield frame(imagecodecs.jpegxl_decode(data, 0, keeporientation=True, numthreads=1))
        if count * header.size[0] * header.size[1] * 4 * -(-header.bits // 8) > MAX_BYTES:
            raise ImageError(f"the JPEG XL's frames pass the limit of {MAX_BYTES:,} bytes: shorten it")
        yield from map(frame, imagecodecs.jpegxl_decode(data, keeporientation=True, numthreads=1)[1:])

    box = NO_BOX if data.startswith(_BARE) else find(data, b"Exif")
    block = data[box.start : box.end]
    exif = read_exif(block[4 + int.from_bytes(block[:4]) :]) if block else NO_EXIF
    quality = UNKNOWN_QUALITY if header.is_lossy else LOSSLESS
    return Contents(header.size, frames(), count, header.bits, quality, exif, bands=3 + header.channels)


def packed_jpeg(data: bytes) -> bytes | None:
    """The very JPEG file that this one was packed from, if it was."""
    if not data.startswith(_BARE) and find(data, b"jbrd") is not NO_BOX:
        check_size(*read_header(_codestream(data)).size)
        with contextlib.suppress(imagecodecs.JpegxlError, ValueError):  # a tool has changed its metadata
            return bytes(imagecodecs.jpegxl_decode_jpeg(data, numthreads=1))
    return None


def _codestream(data: bytes) -> bytes:
    """The start of the codestream."""
    if data.startswith(_BARE):
        return data[:_HEADER_BYTES]
    parts = (box for box in boxes(data, 0, len(data)) if box.kind in _CODESTREAM_BOXES)
    stream = b"".join(
        data[start + _CODESTREAM_BOXES[kind] : min(end, start + _HEADER_BYTES)] for kind, start, end in parts
    )
    if not stream:
        raise truncated("JPEG XL")
    return stream[:_HEADER_BYTES]


def _count_frames(data: bytes) -> int:
    every, first = _decoded_shape(data, None), _decoded_shape(data, 0)
    return every[0] if len(every) > len(first) else 1


def _decoded_shape(data: bytes, index: int | None) -> list[int]:
    """Short of decoding, imagecodecs tells a shape only in its complaint about a buffer that does not fit."""
    try:
        imagecodecs.jpegxl_decode(data, index, out=np.empty(0, np.uint8), numthreads=1)
    except ValueError as error:
        if found := re.search(r", shape=\(([\d, ]+)\)", str(error)):
            return [int(side) for side in found[1].split(",")]
    raise RuntimeError("imagecodecs did not count the frames")

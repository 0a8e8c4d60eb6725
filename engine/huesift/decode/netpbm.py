"""PBM, PGM, PPM, PAM and PFM. Pillow's plugin gives 8 bits of colour, and reads text a sample at a time."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.decode.frames import Contents, Frame, Frames, Samples
from huesift.decode.limits import truncated
from huesift.decode.picture import LOSSLESS

_NUMBER = rb"(?:\s|#[^\r\n]*+)*+(\d{1,9}+)"
_BILEVEL = re.compile(rb"P[14]%s%s\s" % (_NUMBER, _NUMBER))
_GRAY_OR_RGB = re.compile(rb"P[2356]%s%s%s\s" % (_NUMBER, _NUMBER, _NUMBER))
_FLOAT = re.compile(rb"P[Ff]%s%s\s+(-?)[\d.e+-]+\s" % (_NUMBER, _NUMBER))
_PAM = re.compile(rb"P7\n(?:.*+\n)*?ENDHDR\n")
_COMMENT = re.compile(rb"#[^\r\n]*")


def read(data: bytes) -> Contents:
    """Read the header of the first picture."""
    kind, white = data[1:2], 1
    bands = 3 if kind in b"36F" else 1
    if header := _GRAY_OR_RGB.match(data):
        width, height, white = map(int, header.groups())
    elif header := _BILEVEL.match(data) or _FLOAT.match(data):
        width, height = int(header[1]), int(header[2])
    elif header := _PAM.match(data):
        fields = dict(re.findall(rb"^(\w+)[ \t]+(\d{1,9})", header[0], re.MULTILINE))
        width, height, bands, white = (int(fields[name]) for name in b"WIDTH HEIGHT DEPTH MAXVAL".split())
    if not (header and 0 < white < 2**16 and bands):
        raise ValueError("its header is invalid")
    shape, start = (height, width, bands), header.end()
    # Deep samples stay as they are stored. Only a white of 2^n - 1 can be told as a number of bits.
    bits = 32 if kind in b"Ff" else 8 if white < 256 else 16 if white & (white + 1) else white.bit_length()

    def frames() -> Frames:
        if kind in b"Ff":  # its rows run upwards, and a negative scale means little-endian
            values = _stored(data, start, "<f4" if header[3] else ">f4", shape)[::-1].astype(np.float32)
        else:
            values = _integers(data, start, shape, white)
        is_named = bands <= 4 and b"CMYK" not in header[0]
        yield Frame(
            Samples.of(values, bits) if is_named else Samples(values, "CMYK" if bands == 4 else "L", bits)
        )

    return Contents((width, height), frames(), 1, 1 if kind in b"14" else bits, LOSSLESS, bands=bands)


def _stored(data: bytes, start: int, dtype: str, shape: tuple[int, ...]) -> NDArray[Any]:
    if start + math.prod(shape) * np.dtype(dtype).itemsize > len(data):
        raise truncated("Netpbm")
    return np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape)


def _integers(data: bytes, start: int, shape: tuple[int, int, int], white: int) -> NDArray[Any]:
    """The samples, scaled to 0-255 if `white` is lower. In a PBM, 1 is black."""
    kind = data[1:2]
    values: NDArray[Any]
    if kind == b"4":
        packed = _stored(data, start, "u1", (shape[0], -(-shape[1] // 8)))
        values = 1 - np.unpackbits(packed, 1, shape[1])[..., None]
    elif kind == b"1":  # its digits need no spaces between them
        values = ord("1") - _stored(
            _COMMENT.sub(b"", data[start:]).translate(None, b" \t\r\n"), 0, "u1", shape
        )
    elif kind in b"23":
        text = _COMMENT.sub(b"", data[start:])
        digits = text[: len(text) - len(text.lstrip(b"0123456789 \t\r\n"))].strip()
        values = _stored(np.fromstring(digits, np.uint32, sep=" ").tobytes(), 0, "u4", shape)
    else:
        values = _stored(data, start, ">u2" if white > 255 else "u1", shape)
    if values.max() > white:
        raise ValueError("a sample is over the stated maximum")
    if white < 255:
        return np.asarray((np.arange(white + 1) * 255 / white + 0.5).astype(np.uint8)[values])
    return values.astype(np.uint16 if white > 255 else np.uint8, copy=False)

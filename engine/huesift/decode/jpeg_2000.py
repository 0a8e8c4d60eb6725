"""JPEG 2000, through OpenJPEG in imagecodecs, which unlike Pillow's plugin keeps the depth of colour samples."""

import struct

import imagecodecs

from huesift.decode.boxes import NO_BOX, find
from huesift.decode.frames import Contents, Frame, Frames, Samples
from huesift.decode.limits import truncated
from huesift.decode.picture import UNKNOWN_QUALITY
from huesift.errors import ImageError

#: The markers that start and end a codestream.
_START, _END = b"\xff\x4f\xff\x51", b"\xff\xd9"
#: How a "colr" box gives the colour space, and the numbers of some spaces.
_BY_NUMBER, _BY_PROFILE = b"\x01", (b"\x02", b"\x03")
_CMYK, _SRGB, _GRAY = (number.to_bytes(4) for number in (12, 16, 17))


def read(data: bytes) -> Contents:
    """Read the size from the codestream, and the colour space from the boxes around it, if there are any."""
    bare = data.startswith(_START)
    start, end = (0, len(data)) if bare else find(data, b"jp2c")[1:]
    if data.rfind(_END, start, end) < 0:  # OpenJPEG would show a cut file blurred
        raise truncated("JPEG 2000")
    right, bottom, left, top, bands, depth = struct.unpack_from(">8x4I16xHB", data, start)
    box = NO_BOX if bare else find(data, b"jp2h/colr")
    method, space = data[box.start : box.end][:1], data[box.start + 3 : box.end]
    profile = space if method in _BY_PROFILE else None
    palette = NO_BOX if bare else find(data, b"jp2h/pclr")
    bits = ((depth if palette is NO_BOX else data[palette.start + 3]) & 127) + 1

    def frames() -> Frames:
        coded = bytearray(data)
        if profile:  # imagecodecs would convert the samples by it
            coded[box.start : box.start + 7] = _BY_NUMBER + bytes(2) + (_SRGB if bands > 2 else _GRAY)
        try:
            values = imagecodecs.jpeg2k_decode(coded, planar=False, numthreads=1)
        except NotImplementedError as error:  # bands that differ in size or depth
            raise ImageError(f"the JPEG 2000 is of a rare kind ({error}): save it as PNG") from error
        if bits < 8 and values.dtype.kind == "u":
            values = values * values.dtype.type(255 // (2**bits - 1))
        if bands == 4 and (space == _CMYK or space[16:20] == b"CMYK"):
            yield Frame(Samples(values, "CMYK", max(bits, 8)), profile)
        else:
            yield Frame(
                Samples(values, "L", max(bits, 8)) if bands > 4 else Samples.of(values, max(bits, 8)), profile
            )

    return Contents((right - left, bottom - top), frames(), 1, bits, UNKNOWN_QUALITY, bands=bands)

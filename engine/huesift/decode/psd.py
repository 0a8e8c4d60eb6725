"""The flattened picture of a Photoshop file. Pillow's plugin reads neither deep samples nor the large form, PSB."""

import re
import struct
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from huesift.decode.colour import CodePoints, Profile
from huesift.decode.frames import Contents, Frame, Frames, Samples
from huesift.decode.limits import truncated
from huesift.decode.picture import LOSSLESS
from huesift.decode.segments import photoshop_resources
from huesift.decode.tags import read_exif
from huesift.errors import ImageError

_INDEXED = 2
#: By colour mode. Multichannel and duotone pictures show as their first channel.
_MODES = {0: "L", 1: "L", _INDEXED: "L", 3: "RGB", 4: "CMYK", 7: "L", 8: "L", 9: "LAB"}
_PROFILE, _VERSION, _EXIF = 1039, 1057, 1058
#: Says that the first extra channel is transparency, where no negative count of layers does.
_MERGED_ALPHA = re.compile(rb"8B(?:IM|64)Mt(?:rn|16|32)")
_LINEAR_SRGB = CodePoints(1, 8)


def read(data: bytes) -> Contents:
    """Read the header, and pass over the layers. Spot colours and saved selections are left out with them."""
    version, channels, height, width, depth, colour_mode = struct.unpack_from(">4xH6xHIIHH", data)
    at, sections = 26, []
    for size in (4, 4, 4 * version):
        start = at + size
        at = start + int.from_bytes(data[at:start])
        sections.append(memoryview(data)[start:at])
    if at + 2 >= len(data):
        raise truncated("PSD")
    palette, resources, layers = sections
    settings = {
        number: bytes(resources[start:end]) for number, _, start, end in photoshop_resources(bytes(resources))
    }
    if settings.get(_VERSION, b"")[4:5] == b"\0":  # the picture is then a white stand-in
        raise ImageError('the PSD has no flattened picture: save it with "Maximize Compatibility"')
    mode = _MODES[colour_mode]
    negative = layers[4 * version : 4 * version + 1].tobytes() >= b"\x80" and any(layers[: 4 * version])
    if mode in ("L", "RGB") and channels > len(mode) and (negative or _MERGED_ALPHA.search(layers)):
        mode += "A"
    profile: Profile = _LINEAR_SRGB if depth == 32 else settings.get(_PROFILE)

    def frames() -> Frames:
        rows = _rows(data, at, channels * height, len(mode) * height, -(-width * depth // 8), 2 * version)
        if depth == 1:
            planes = (1 - np.unpackbits(rows, 1, width)) * np.uint8(255)
        else:
            dtype = np.dtype({8: "u1", 16: "u2", 32: "f4"}[depth])
            planes = rows.view(dtype.newbyteorder(">")).astype(dtype, copy=False)
        values = np.dstack(list(planes.reshape(len(mode), height, width)))
        if colour_mode == _INDEXED:
            colours = np.frombuffer(palette, np.uint8, 768).reshape(3, 256).T[values[..., 0]]
            yield Frame(Samples.of(colours, 8), profile, indices=values[..., 0])
        else:
            yield Frame(Samples(_as_in_tiff(values, mode), mode, max(depth, 8)), profile)

    return Contents((width, height), frames(), 1, depth, LOSSLESS, read_exif(settings.get(_EXIF)))


def _rows(data: bytes, at: int, total: int, wanted: int, length: int, count_size: int) -> NDArray[np.uint8]:
    """The first `wanted` of the `total` rows of all channels. Packed rows follow a table of their sizes."""
    compression, start = int.from_bytes(data[at : at + 2]), at + 2
    if compression > 1:
        raise ImageError("a PSD with a ZIP-compressed flattened picture is not read: save it as TIFF")
    stored: Any = memoryview(data)[start:]
    if compression:
        size = int(np.frombuffer(stored, f">u{count_size}", wanted).sum())
        stored = stored[total * count_size :][:size]
        stored = imagecodecs.packbits_decode(stored, out=wanted * length) if len(stored) == size else b""
    if len(stored) < wanted * length:
        raise truncated("PSD")
    return np.frombuffer(stored, np.uint8, wanted * length).reshape(wanted, length)


def _as_in_tiff(values: NDArray[Any], mode: str) -> NDArray[Any]:
    """Photoshop stores inks inverted, a and b unsigned, and transparent colours mixed with white."""
    white = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    if mode == "CMYK":
        values = white - values
    elif mode == "LAB":
        values[..., 1:] ^= white // 2 + 1
    elif mode.endswith("A"):
        partly = (values[..., -1] > 0) & (values[..., -1] < white)
        mixed = values[partly].astype(np.float32)
        colours = np.maximum(white - (white - mixed[:, :-1]) * white / mixed[:, -1:], 0)
        values[partly, :-1] = colours if white == 1 else colours.round()
    return values

"""AVIF and HEIC, two codecs in one container."""

import io
import struct
from collections.abc import Iterator

import numpy as np
from PIL import Image, __version__

from huesift.decode.colour import CodePoints
from huesift.decode.formats import HEIC_REASON, format_of
from huesift.decode.frames import Contents, Frame, Frames, Samples
from huesift.decode.limits import MAX_PIXELS, truncated
from huesift.decode.picture import UNKNOWN_QUALITY
from huesift.decode.tags import read_exif
from huesift.errors import ImageError

#: From 13.1, Pillow's binding takes a limit on the coded picture, which can be larger than its header says.
_TAKES_LIMIT = tuple(map(int, __version__.split(".")[:2])) >= (13, 1)
#: Coded pixels allowed besides twice the declared ones: encoders pad to whole blocks and tiles.
_PADDING = 2**22


def read(data: bytes) -> Contents:
    """Read the boxes that describe the picture."""
    kind, at = format_of(data), 0
    while at + 8 <= len(data) and (size := int.from_bytes(data[at : at + 4])) >= 8:
        if at + size > len(data) and data[at + 4 : at + 8] in (b"meta", b"mdat", b"moov"):
            raise truncated(str(kind))
        at += size
    return _read_avif(data) if kind == "AVIF" else _read_heic(data)


def _read_avif(data: bytes) -> Contents:
    # Pillow's plugin would start a thread for each core, fail or warn on damaged EXIF, and stop at 44 megapixels.
    from PIL import _avif

    decoder = _avif.AvifDecoder(data, "auto", 1)
    size, count, mode, profile, exif, orientation, _ = decoder.get_info()
    depth = 8
    for name, body in _primary_properties(memoryview(data)):
        if name == b"pixi":
            depth = body[5]
        elif name == b"colr" and bytes(body[:4]) == b"nclx":
            profile = profile or CodePoints(*struct.unpack_from(">HH", body, 4))

    def frames() -> Frames:
        limit = [min(2 * size[0] * size[1] + _PADDING, MAX_PIXELS)] if _TAKES_LIMIT else []
        if depth > 8:
            import imagecodecs

            deep = imagecodecs.avif_decode(data, numthreads=1)
        for number in range(count):
            pixels, scale, _, ticks = decoder.get_frame(number, *limit)
            image = Image.frombuffer(mode, size, pixels, "raw", mode, 0, 1)
            stored = Samples.of(deep[number] if count > 1 else deep, depth) if depth > 8 else image
            yield Frame(stored, profile, orientation, 1000 * ticks / scale if count > 1 else None)

    return Contents(size, frames(), count, depth, UNKNOWN_QUALITY, read_exif(exif))


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    while len(data) >= 8 and (size := int.from_bytes(data[:4])) >= 8:
        yield bytes(data[4:8]), data[8:size]
        data = data[size:]


def _primary_properties(data: memoryview) -> list[tuple[bytes, memoryview]]:
    """The boxes that describe the main picture, and not its gain map, alpha or thumbnail."""
    meta = dict(_boxes(dict(_boxes(data)).get(b"meta", data[:0])[4:]))
    if b"pitm" not in meta or b"iprp" not in meta:
        return []
    parts = dict(_boxes(meta[b"iprp"]))
    properties, links = list(_boxes(parts[b"ipco"])), parts[b"ipma"]
    id_size, link_size = 4 if links[0] else 2, 2 if links[3] & 1 else 1
    at = 8
    while at < len(links):
        item, start = int.from_bytes(links[at : at + id_size]), at + id_size + 1
        at = start + links[start - 1] * link_size
        if item == int.from_bytes(meta[b"pitm"][4:]):
            mask = (1 << 8 * link_size - 1) - 1  # the top bit marks a property as essential
            numbers = [int.from_bytes(links[n : n + link_size]) & mask for n in range(start, at, link_size)]
            return [properties[number - 1] for number in numbers if number]
    return []


def _read_heic(data: bytes) -> Contents:
    try:
        import pillow_heif
    except ImportError:
        raise ImageError(HEIC_REASON) from None

    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    images = sorted(file, key=lambda image: not image.info["primary"])
    info = images[0].info

    def frames() -> Frames:
        while images:
            image = images.pop(0)
            points = image.info.get("nclx_profile")
            profile = image.info.get("icc_profile") or (
                points and CodePoints(points["color_primaries"], points["transfer_characteristics"])
            )
            samples = Samples.of(np.asarray(image)[:, : image.size[0]], image.info["bit_depth"])
            if image.premultiplied_alpha:
                samples = samples._replace(mode=samples.mode.replace("A", "a"))
            yield Frame(samples, profile)  # libheif has turned it upright

    largest = max((image.size for image in images), key=lambda size: size[0] * size[1])
    return Contents(
        largest, frames(), len(images), info["bit_depth"], UNKNOWN_QUALITY, read_exif(info["exif"])
    )

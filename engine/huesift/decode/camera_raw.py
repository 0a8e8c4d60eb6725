"""A camera's RAW file, through LibRaw in rawpy: its embedded preview, or else a quick development."""

import contextlib
import importlib.util
import io
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from huesift.decode.formats import MISSING_EXTRA
from huesift.decode.jpeg import decode_jpeg, jpeg_size
from huesift.decode.limits import check_size, truncated
from huesift.decode.picture import Picture, Pixels, upright
from huesift.decode.tags import read_exif
from huesift.errors import ImageError
from huesift.workers.budget import DECODING

#: A preview's least long side. Smaller ones are thumbnails, too coarse to check and often with black bars.
_MIN_PREVIEW = 512
#: The EXIF orientation for each of LibRaw's flips.
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)
#: Peak bytes for each photosite, while developing.
_DEVELOPING_BYTES = 16
#: Even lossy DNG takes about a bit for each photosite.
_MAX_PHOTOSITES_A_BYTE = 64


def decode_raw(data: bytes, side: int | None, rough: bool) -> Picture:
    """The picture as the camera rendered it. Its width and height are the preview's, not the sensor's."""
    if not importlib.util.find_spec("rawpy"):
        raise ImageError(f"camera RAW {MISSING_EXTRA}")
    import rawpy

    try:
        with rawpy.RawPy() as raw:  # `imread` warns in a forked process
            raw.open_buffer(io.BytesIO(data))
            picture = _preview(raw, side, rough) or _from_pixels(_develop(raw, len(data)), side)
    except (rawpy.LibRawError, OSError) as error:
        detail = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        raise ImageError(
            f"the camera RAW file is damaged, or of a kind that LibRaw does not read ({detail}): "
            "upgrade rawpy, or export it as JPEG or TIFF"
        ) from error
    exif = read_exif(data)  # most RAW formats are laid out as TIFF. The others have EXIF in their preview.
    facts = exif.fields or picture.metadata, exif.taken or picture.taken
    return Picture(picture.pixels, picture.width, picture.height, 8, 1, *facts, picture.quality, format="RAW")


def _preview(raw: Any, side: int | None, rough: bool) -> Picture | None:
    """The largest preview, upright, unless it is tiny or unreadable."""
    import rawpy

    with contextlib.suppress(rawpy.LibRawError, ImageError):
        preview, sizes = raw.extract_thumb().data, raw.sizes
        width, height = jpeg_size(preview) if isinstance(preview, bytes) else preview.shape[1::-1]
        if max(width, height) < _MIN_PREVIEW:
            return None
        orientation = _ORIENTATIONS[sizes.flip & 7]
        if orientation > 4 and (width - height) * (sizes.width - sizes.height) < 0:
            orientation = 1  # a converter has turned it already
        if isinstance(preview, bytes):
            return decode_jpeg(preview, side, rough, orientation if sizes.flip else None)
        return _from_pixels(upright(preview, orientation), side)
    return None


def _develop(raw: Any, length: int) -> Pixels:
    """Upright sRGB with the camera's white balance, at half size, which needs no demosaicing."""
    width, height = raw.sizes.raw_width, raw.sizes.raw_height
    check_size(width, height)
    if length * _MAX_PHOTOSITES_A_BYTE < width * height:  # some of LibRaw's decoders would make up the rest
        raise truncated("camera RAW")
    options = {
        "half_size": max(width, height) >= 2 * _MIN_PREVIEW,
        "use_camera_wb": True,
        "gamma": (2.4, 12.92),
    }
    # LibRaw's OpenMP threads belong to the thread that starts them, and a forked child of that thread would
    # wait for them for ever. So each development has a thread of its own.
    with DECODING.reserved(width * height * _DEVELOPING_BYTES), ThreadPoolExecutor(1) as thread:
        pixels: Pixels = thread.submit(raw.postprocess, **options).result()
    return pixels


def _from_pixels(pixels: Pixels, side: int | None) -> Picture:
    from PIL import Image

    from huesift.decode.reading import from_pillow

    return from_pillow(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), side, None)

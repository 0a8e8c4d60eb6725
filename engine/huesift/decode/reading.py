"""Run a format's reader within the limits, and turn its frames into pictures or raw samples."""

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from PIL import Image, ImageMode

from huesift.decode.display import displayable, show
from huesift.decode.formats import FORMATS
from huesift.decode.frames import Contents, Frame, Patch, Samples, animate
from huesift.decode.limits import check_size
from huesift.decode.picture import LOSSLESS, UNKNOWN_QUALITY, Colour, Picture, RawFrame, reduction, upright
from huesift.decode.tags import read_exif
from huesift.workers.budget import DECODING

#: Peak bytes for each 8-bit pixel of up to four bands, in the costliest format: to decode it, and to show it.
_DECODING_BYTES, _SHOWING_BYTES = 18, 10
#: The index counts frames in 16 bits.
_MAX_COUNTED_FRAMES = 65535
_ORIENTATION = 274

_Result = TypeVar("_Result")


def pictures(
    data: bytes, kind: str, side: int | None, ground: Colour | None = None, *, limit: int | None = None
) -> Iterator[Picture]:
    """The frames of a file as a viewer shows them, up to `limit`."""
    contents = _read(data, kind)
    return _each(contents, functools.partial(_picture, kind, side, ground), side, limit or contents.count)


def samples(data: bytes, kind: str) -> Iterator[RawFrame]:
    """The frames of a file as they are stored."""
    contents = _read(data, kind)
    return _each(contents, _raw, None, contents.count)


def from_pillow(image: Image.Image, side: int | None, ground: Colour | None) -> Picture:
    """The current frame of a Pillow image, which is loaded and otherwise left as it is."""

    check_size(*image.size)
    image.load()  # turns a TIFF upright, and finds EXIF that follows the pixels of a PNG
    exif = read_exif(image.info.get("exif"))
    # Once the caller has used getexif(), that object holds the orientation, perhaps a changed one. Calling it
    # here would change the image, and warn of damaged EXIF.
    opened = getattr(image, "_exif", None)
    orientation = exif.orientation if opened is None else opened.get(_ORIENTATION, 1)
    depth = 1 if image.mode == "1" else 8 * int(ImageMode.getmode(image.mode).typestr[-1])
    frames = animate(image.size, [Patch(image)], image.info.get("icc_profile"), orientation)
    contents = Contents(image.size, frames, 1, depth, UNKNOWN_QUALITY, exif)
    return first_picture(contents, "", side, ground)


def first_picture(contents: Contents, kind: str, side: int | None, ground: Colour | None) -> Picture:
    """The first frame as a viewer shows it."""
    return next(_each(contents, functools.partial(_picture, kind, side, ground), side, 1))


def _read(data: bytes, kind: str) -> Contents:
    contents: Contents = importlib.import_module(f"huesift.decode.{FORMATS[kind].reader}").read(data)
    check_size(*contents.size)
    return contents


def _each(
    contents: Contents, convert: Callable[[Contents, Frame], _Result], side: int | None, count: int
) -> Iterator[_Result]:
    """Convert the first `count` frames. The memory budget is held only while one is decoded."""
    width, height = contents.size
    pixel_bytes = _DECODING_BYTES + _SHOWING_BYTES // reduction(width, height, side) ** 2
    memory = width * height * pixel_bytes * -(-contents.depth // 8) * -(-contents.bands // 4)
    for left in reversed(range(count)):
        with DECODING.reserved(memory):
            result = convert(contents, next(contents.frames))
            if not left:
                contents.frames.close()  # frees the decoder's canvas before the next thread may start
        yield result


def _picture(kind: str, side: int | None, ground: Colour | None, contents: Contents, frame: Frame) -> Picture:
    width, height = frame.image.size
    image, is_data = displayable(frame)
    pixels = show(image, frame.profile, frame.orientation, reduction(width, height, side), ground)
    if frame.orientation in (5, 6, 7, 8):
        width, height = height, width
    count, exif = min(contents.count, _MAX_COUNTED_FRAMES), contents.exif
    facts = contents.depth, count, exif.fields, exif.taken, contents.quality
    return Picture(pixels, width, height, *facts, image.mode in ("LA", "RGBA"), is_data, kind)


def _raw(contents: Contents, frame: Frame) -> RawFrame:
    image, indices = frame.image, frame.indices
    if not isinstance(image, Samples):
        if image.mode == "P":
            indices = np.asarray(image)
        mode = {"1": "L", "P": "RGB", "RGBX": "RGB"}.get(image.mode, image.mode)
        if image.has_transparency_data and not mode.endswith("A"):
            mode += "A"
        image = Samples(np.atleast_3d(np.asarray(image.convert(mode))), mode, 8)
    return RawFrame(
        upright(image.values, frame.orientation),
        None if indices is None else upright(indices, frame.orientation),
        frame.duration or 0,
        image.mode,
        image.bits,
        frame.profile or None,
        frame.orientation,
        displayable(frame)[1],
        contents.quality == LOSSLESS,
    )

"""Bytes, Pillow images and arrays in; upright sRGB pixels out.

`jpeg` is the short path, which `camera_raw` takes for its previews. Each other format has an entry in
`formats.FORMATS` and a reader that returns `frames.Contents`. `reading` runs the reader, and `display` turns a
frame into what a viewer shows. Pillow is imported only for images that need it.
"""

from __future__ import annotations

import contextlib
import functools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from huesift.decode.formats import (
    HEAD_BYTES,
    format_of,
    has_image_extension,
    is_image,
)
from huesift.decode.jpeg import decode_jpeg, raw_jpeg
from huesift.decode.limits import MAX_BYTES, MAX_PIXELS, check_size
from huesift.decode.picture import LOSSLESS, MAX_LABELS, Colour, Picture, Pixels, RawFrame
from huesift.decode.tiff_pages import is_raw_file
from huesift.errors import DecoderError, ImageError

if TYPE_CHECKING:
    from PIL import Image

__all__ = [
    "HEAD_BYTES",
    "LOSSLESS",
    "MAX_BYTES",
    "MAX_PIXELS",
    "Picture",
    "RawFrame",
    "decode",
    "decode_frames",
    "edition",
    "has_image_extension",
    "is_camera_raw",
    "is_image",
    "raw_frames",
]

_NO_MEMORY_REASON = "not enough memory to decode it: free some, or use fewer workers"
#: Damaged data does not cause these: a fault in code does, or a missing library, or a warning made an error.
_NOT_DAMAGE = (
 AssertionError, AttributeError, ImportError, NameError, NotImplementedError, SystemError, TypeError, Warning
)  # fmt: skip
#: This many pixels across and down tell most arrays from label maps, with no need to load Pillow.
_GLANCE = 12
_LIBRARIES = ("huesift", "imagecodecs", "isal", "pillow", "pillow-heif", "rawpy", "simplejpeg", "tifffile")


def decode(
    image: bytes | bytearray | memoryview | Image.Image | NDArray[Any],
    *,
    side: int | None = None,
    ground: Colour | None = None,
    rough: bool = False,
) -> Picture:
    """The first frame of an image as a viewer shows it. Raises ImageError with the reason if it has none.

    With `side`, the pixels may be reduced by a power of two that leaves at least `side` squared of them.
    Reduced sides are rounded up. Arrays are neither reduced nor, if C-contiguous, copied. Transparency is
    flattened on `ground`; by default on white, or on gray if the picture would vanish there.

    `rough` pixels are for describing, and never for a verdict: they may be a large JPEG's block means, which differ
    from the library's by a level or two, or a HEIC's thumbnail, which may be stale.
    """
    kind = "image"
    try:  # `_explained` would add a tenth to the time of a small JPEG
        if isinstance(image, (bytearray, memoryview)):
            image = bytes(image)
        if not isinstance(image, bytes):
            return _from_array(image) if isinstance(image, np.ndarray) else _from_object(image, side, ground)
        kind, image = _readable(image)
        if kind == "JPEG":
            return decode_jpeg(image, side, rough)
        if kind == "RAW":
            from huesift.decode.camera_raw import decode_raw

            return decode_raw(image, side, rough)
        if kind == "HEIC" and rough and side:
            from huesift.decode.heic import from_thumbnail

            if picture := from_thumbnail(image, side, ground):
                return picture
        from huesift.decode.reading import pictures

        return next(pictures(image, kind, side, ground, limit=1))
    except ImageError:
        raise
    except Exception as error:
        raise _explain(error, kind) from error


def decode_frames(data: bytes, *, side: int | None) -> Iterator[Pixels]:
    """The pixels of every frame or page, decoded as they are asked for. The first is `decode`'s."""
    kind, data = _readable(data)
    if kind in ("JPEG", "RAW"):
        yield decode(data, side=side).pixels
        return
    from huesift.decode.reading import pictures

    with _explained(kind):
        for picture in pictures(data, kind, side):
            yield picture.pixels


def raw_frames(data: bytes) -> Iterator[RawFrame]:
    """The samples of every frame or page at the file's own depth, decoded as they are asked for."""
    kind, data = _readable(data)
    if kind == "RAW":
        raise ImageError("the sensor data of a camera RAW file is not compared")
    with _explained(kind):
        if kind == "JPEG":
            yield raw_jpeg(data)
        else:
            from huesift.decode.reading import samples

            yield from samples(data, kind)


def is_camera_raw(data: bytes) -> bool:
    """Whether these are the bytes of a camera's RAW file, whatever it is named."""
    kind = format_of(data)
    with contextlib.suppress(ImageError, struct.error):  # a damaged TIFF is its reader's to explain
        return kind == "RAW" or (kind == "TIFF" and is_raw_file(data))
    return False


@functools.cache
def edition() -> str:
    """A digest of this package's code and its libraries' versions. When it changes, retry refused files."""
    from importlib import metadata

    import xxhash

    digest = xxhash.xxh3_64(
        b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    )
    for name in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            digest.update(f"{name} {metadata.version(name)}".encode())
    return digest.hexdigest()


def _readable(data: bytes) -> tuple[str, bytes]:
    """The format and the bytes to decode: the file's own, or those of the JPEG that a JPEG XL file packs."""
    if len(data) > MAX_BYTES:
        raise ImageError(f"the file has {len(data):,} bytes, over the limit of {MAX_BYTES:,}: scale it down")
    if data.startswith(b"\xff\xd8\xff"):  # quicker than the table
        return "JPEG", data
    kind = "RAW" if is_camera_raw(data) else format_of(data)
    if kind == "JPEG XL":
        with _explained(kind):
            from huesift.decode.jpeg_xl import packed_jpeg

            if jpeg := packed_jpeg(data):
                return "JPEG", jpeg
    if kind:
        return kind, data
    if not data:
        raise ImageError("the file is empty: restore it from another copy")
    raise ImageError(
        f"not a JPEG, PNG or other known kind of picture (it starts with {data[:12]!r}): convert it to PNG"
    )


@contextlib.contextmanager
def _explained(kind: str) -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except Exception as error:
        raise _explain(error, kind) from error


def _explain(error: Exception, kind: str) -> ImageError:
    """Decoders answer damaged data with exceptions of every type."""
    if isinstance(error, MemoryError):
        return DecoderError(_NO_MEMORY_REASON)
    detail = " ".join(str(error).split()) or type(error).__name__
    if kind == "image":
        return ImageError(
            f"the Pillow image cannot be loaded ({detail}): if it was closed or verified, open it again"
        )
    if isinstance(error, _NOT_DAMAGE) or type(error) is RuntimeError:
        return DecoderError(
            f"the {kind} decoder failed ({type(error).__name__}: {detail}); the file may be intact: "
            "upgrade or reinstall huesift and its libraries"
        )
    return ImageError(f"damaged {kind} ({detail}): restore it from another copy")


def _from_array(array: NDArray[Any]) -> Picture:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3:
        raise ImageError(
            f"an image array must be uint8 RGB of shape (height, width, 3), not {array.dtype} {array.shape}: "
            "scale floats to 0-255 and cast them; pass gray or RGBA as PIL.Image.fromarray(array)"
        )
    height, width, _ = array.shape
    check_size(width, height)
    glance = array[:: -(-height // _GLANCE), :: -(-width // _GLANCE)]
    if len(set(glance.tobytes())) <= MAX_LABELS:
        from PIL import Image

        from huesift.decode.measurements import as_labels

        image = Image.fromarray(array)
        if labels := as_labels(image):
            pixels = np.ascontiguousarray(array if labels is image else labels)
            return Picture(pixels, width, height, is_data=True)
    return Picture(np.ascontiguousarray(array), width, height)


def _from_object(image: object, side: int | None, ground: Colour | None) -> Picture:
    from PIL import Image

    from huesift.decode.reading import from_pillow

    if not isinstance(image, Image.Image):
        raise ImageError(
            f"cannot decode the type {type(image).__name__}: pass bytes, a Pillow image or an array"
        )
    return from_pillow(image, side, ground)

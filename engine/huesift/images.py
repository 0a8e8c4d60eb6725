"""The kinds of image that a caller may hand over, and the row for one of them."""

import contextlib
import os
import stat
from dataclasses import replace
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from huesift.decode import MAX_BYTES, decode
from huesift.describe.classes import Classes
from huesift.describe.columns import WORKING_SIDE, row_dtype
from huesift.describe.descriptor import Descriptor
from huesift.describe.rows import Describer
from huesift.errors import ImageError, InputError
from huesift.sources.entries import FILE, URL, is_member, is_url, reason_for
from huesift.sources.fetching import TOO_LARGE, contents, read_start
from huesift.sources.listing import Listing
from huesift.sources.remote import size_of
from huesift.sources.rules import Rules
from huesift.store import Batch

#: Keeps the digests of pixels and of descriptors apart from those of files.
_PIXELS_SEED, _DESCRIPTOR_SEED = 1, 2


def _read_path(path: str) -> bytes:
    if is_member(path):
        found = [*Listing(path, Rules(), encoded)]
        if isinstance(data := next(contents(found[-1:]), None), bytes):
            return data
        raise data or OSError("not an image")
    if is_url(path):
        origin, size = URL, size_of(path)
    else:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise OSError("not a file")
        origin, size = FILE, status.st_size
    if size > MAX_BYTES:
        raise OSError(TOO_LARGE)
    return read_start(path, origin, 0, size)


def encoded(image: Any) -> bytes | None:
    """The bytes of a path, a buffer or a binary file; None for an image that is already decoded."""
    if isinstance(image, str | os.PathLike):
        try:
            return _read_path(os.fsdecode(image))
        except (OSError, ValueError) as error:
            raise ImageError(f"cannot read {os.fsdecode(image)}: {reason_for(error)}") from error
    if hasattr(image, "read"):
        try:
            image = _read_file(image)
        except (OSError, ValueError) as error:
            raise ImageError(f"cannot read the file object: {reason_for(error)}") from error
    if not isinstance(image, bytes | bytearray | memoryview):
        return None
    if len(image) > MAX_BYTES:
        raise ImageError(TOO_LARGE)
    return bytes(image)


def _read_file(file: Any) -> bytes:
    """From the start, as Pillow does. The position is restored, so an upload can be used again."""
    if isinstance(file.read(0), str):
        raise OSError("it is open as text; open it with mode 'rb'")
    start = None
    if getattr(file, "seekable", bool)():
        start = file.tell()
        file.seek(0)
    data = bytearray()
    while len(data) <= MAX_BYTES and (more := file.read(1 << 20)):
        data += more
    if start is not None:
        file.seek(start)
    return bytes(data)


def descriptor_row(descriptor: Descriptor, classes: Classes) -> NDArray[np.void]:
    """A copy of its row, as one that a caller added."""
    _check_classes(descriptor, classes)
    row: NDArray[np.void] = np.array(descriptor.row, row_dtype(classes))
    for name in ("mtime", "stamp", "place", "origin"):
        row[name] = 0
    if not row["digest"].any():
        row["digest"] = np.frombuffer(xxhash.xxh3_128_digest(row.tobytes(), _DESCRIPTOR_SEED), "<u8")
    return row


def described(image: Any, describer: Describer) -> Descriptor:
    """One image's descriptor. It holds no pixels, so that many can be kept; of a file it holds the path."""
    if not isinstance(image, Descriptor):
        return _describe(image, describer)[0]
    _check_classes(image, describer.classes)
    return image


def read_one(image: Any, describer: Describer, key: str = "") -> tuple[Batch, Any]:
    """One image's row, and its content: its bytes, its pixels, or None for a descriptor whose file is not there.

    Raises ImageError if it cannot be read. The row's origin is the caller, whatever kind of image it is.
    """
    if not isinstance(image, Descriptor):
        descriptor, content = _describe(image, describer)
        return Batch(descriptor.row, [key], [""]), content
    rows, content = descriptor_row(image, describer.classes), None
    with contextlib.suppress(ImageError):
        if (data := encoded(image.source)) and xxhash.xxh3_128_digest(data) == rows["digest"].tobytes():
            content = data
    return Batch(rows, [key], [""]), content


def _describe(image: Any, describer: Describer) -> tuple[Descriptor, Any]:
    content: Any = encoded(image)
    path = os.fsdecode(image) if isinstance(image, str | os.PathLike) else None
    if content is None:
        picture = decode(image)
        content = picture.pixels
        hasher = xxhash.xxh3_128(b"%d %d " % content.shape[:2], _PIXELS_SEED)
        hasher.update(content)
        digest, size = hasher.digest(), 0
    else:
        try:
            picture = decode(content, side=WORKING_SIDE)
        except ImageError as error:
            if path is not None:
                raise ImageError(f"cannot read {path}: {error}") from error
            raise
        digest, size = xxhash.xxh3_128_digest(content), len(content)
    descriptor = describer.describe(picture)
    descriptor.row["digest"], descriptor.row["size"] = np.frombuffer(digest, "<u8"), size
    return descriptor if path is None else replace(descriptor, source=_anchored(path)), content


def _anchored(path: str) -> str:
    """The same file from any working folder."""
    return path if is_url(path) or os.path.isabs(path) else os.path.join(os.getcwd(), path)


def _check_classes(descriptor: Descriptor, classes: Classes) -> None:
    if descriptor.classes is not classes and descriptor.classes != classes:
        raise InputError("the descriptor was made with other classes; describe the image with this index")

"""The kinds of image that a caller may hand over, and the row for one of them."""

import contextlib
import functools
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from huesift.decode import HEAD_BYTES, MAX_BYTES, decode, is_image
from huesift.describe.classes import Classes
from huesift.describe.columns import DEFAULTS, WORKING_SIDE
from huesift.describe.descriptor import Descriptor
from huesift.describe.rows import Describer, describer_for
from huesift.errors import ImageError, InputError
from huesift.sources.entries import is_archive, is_url, reason_for
from huesift.sources.fetching import TOO_LARGE, entry_at, fetched, read_file
from huesift.sources.listing import is_image_record
from huesift.store import Batch, Schema
from huesift.workers.pool import Failed, Workers

#: Keeps the digests of pixels and of descriptors apart from those of files.
_PIXELS_SEED, _DESCRIPTOR_SEED = 1, 2
#: Images in one task, so that passing tasks costs little beside describing them.
_TASK_IMAGES = 16


@contextlib.contextmanager
def _opened(path: str) -> Iterator[bytes]:
    """The bytes at a path, URL or member's key. An ImageError in the block is given the name, too."""
    try:
        with fetched(entry_at(path)) as data:
            yield data
    except (OSError, ValueError) as error:
        kind = type(error) if isinstance(error, ImageError) else ImageError
        raise kind(f"cannot read {path}: {reason_for(error)}") from error


def holds_images(path: str | os.PathLike[str]) -> bool:
    """Whether a path names an archive, or a file that is or claims to be a picture."""
    name = os.fsdecode(path)
    head = read_file(name, HEAD_BYTES) if os.path.isfile(name) else b""
    return is_archive(name) or (bool(head) and is_image(name, head))


def encoded(image: Any) -> bytes | None:
    """The bytes of a path, a buffer, a binary file or a dict of bytes and path; None for a decoded image."""
    if is_image_record(image):
        image = image.get("path") if image.get("bytes") is None else image["bytes"]
        if image is None:
            raise ImageError("its dict holds neither bytes nor a path")
    if isinstance(image, str | os.PathLike):
        with _opened(os.fsdecode(image)) as data:
            return data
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
    data = io.BytesIO()
    while data.tell() <= MAX_BYTES and (more := file.read(1 << 20)):
        data.write(more)
    if start is not None:
        file.seek(start)
    return data.getvalue()


def as_described(rows: NDArray[np.void], describer: Describer) -> NDArray[np.void]:
    """A copy of some rows, with the describer's columns."""
    if rows.dtype == describer.dtype:
        return rows.copy()
    return Schema.declare(describer.dtype, DEFAULTS).converted(rows, describer.dtype).copy()


def descriptor_row(descriptor: Descriptor, describer: Describer) -> NDArray[np.void]:
    """A copy of its row, as one that a caller added, with the describer's columns."""
    _check_classes(descriptor, describer.classes)
    row = as_described(descriptor.row, describer)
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


def describe_many(
    paths: Sequence[str], classes: Classes, workers: Workers, *, quick: bool = False
) -> Iterator[tuple[str, Descriptor | ImageError]]:
    """For each path, URL or member's key, in order: its absolute name, and its descriptor or why it has none."""
    describe = functools.partial(_describe_path, classes, not quick)
    warm = functools.partial(load_describer, classes, not quick)
    results = workers.map_items(describe, paths, batch=_TASK_IMAGES, heavy=False, warm=warm)
    for path, result in zip(paths, results, strict=True):
        answer = ImageError(f"cannot read {path}: {result.reason}") if isinstance(result, Failed) else result
        yield path if is_url(path) else os.path.abspath(path), answer


def _describe_path(classes: Classes, keypoints: bool, path: str) -> Descriptor | ImageError:
    try:
        return described(path, describer_for(classes, keypoints))
    except ImageError as error:
        return ImageError(str(error))  # without its traceback, which holds the file's bytes


def load_describer(classes: Classes, keypoints: bool = False) -> None:
    """Load the kernel that describes, so that worker processes forked afterwards have it."""
    described(np.zeros((WORKING_SIDE, WORKING_SIDE, 3), np.uint8), describer_for(classes, keypoints))


def read_one(image: Any, describer: Describer, key: str = "") -> tuple[Batch, Any]:
    """One image's row, and its content: its bytes, its pixels, or None for a descriptor whose file is not there.

    Raises ImageError if it cannot be read. The row's origin is the caller, whatever kind of image it is.
    """
    if not isinstance(image, Descriptor):
        descriptor, content = _describe(image, describer)
        return Batch(descriptor.row, [key], [""]), content
    rows, content = descriptor_row(image, describer), None
    with contextlib.suppress(ImageError):
        if (data := encoded(image.source)) and xxhash.xxh3_128_digest(data) == rows["digest"].tobytes():
            content = data
    return Batch(rows, [key], [""]), content


def _describe(image: Any, describer: Describer) -> tuple[Descriptor, Any]:
    if isinstance(image, str | os.PathLike):
        with _opened(path := os.fsdecode(image)) as data:
            return replace(_describe(data, describer)[0], source=_anchored(path)), data
    content: Any = encoded(image)
    if content is None:
        picture = decode(image)
        content = picture.pixels
        hasher = xxhash.xxh3_128(b"%d %d " % content.shape[:2], _PIXELS_SEED)
        hasher.update(content)
        digest, size = hasher.digest(), 0
    else:
        picture = decode(content, side=describer.side, rough=True)
        digest, size = xxhash.xxh3_128_digest(content), len(content)
    descriptor = describer.describe(picture)
    descriptor.row["digest"], descriptor.row["size"] = np.frombuffer(digest, "<u8"), size
    return descriptor, content


def _anchored(path: str) -> str:
    """The same file from any working folder."""
    return path if is_url(path) or os.path.isabs(path) else os.path.join(os.getcwd(), path)


def _check_classes(descriptor: Descriptor, classes: Classes) -> None:
    if descriptor.classes is not classes and descriptor.classes != classes:
        raise InputError("the descriptor was made with other classes; describe the image with this index")

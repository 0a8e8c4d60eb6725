"""The types that an index's calls take, and their checks."""

import io
import os
from collections.abc import Iterable, Mapping
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from huesift.describe.descriptor import Descriptor
from huesift.errors import InputError

if TYPE_CHECKING:
    import PIL.Image

Key: TypeAlias = str | os.PathLike[str]
Ids: TypeAlias = NDArray[np.int64]
#: A path, encoded bytes, a binary file, a Pillow image, a uint8 RGB array, a `{"bytes", "path"}` dict or a descriptor.
Image: TypeAlias = (
    "Key | bytes | bytearray | memoryview | IO[bytes] | PIL.Image.Image | NDArray[np.uint8] | Mapping[str, Any]"
    " | Descriptor"
)
#: A file, folder, archive or URL; a (key, image) pair; or a (key, image, metadata) triple.
Source: TypeAlias = "Key | tuple[str, Image] | tuple[str, Image, Mapping[str, str | int | None]]"


def as_ids(ids: Any) -> Ids:
    array = np.ravel(list(ids) if isinstance(ids, Iterable) and not isinstance(ids, np.ndarray) else ids)
    if len(array) and array.dtype.kind not in "iu":
        raise InputError(
            f"ids are of type {array.dtype}; give whole numbers, as `ids` and `prefilter` return"
        )
    return array.astype(np.int64)


def as_names(keys: Any) -> list[Key]:
    names = list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str | bytes) else [keys]
    if wrong := [name for name in names if not isinstance(name, str | os.PathLike)]:
        raise InputError(f"a key is {wrong[0]!r}; give each as a str, such as from `keys(ids)`")
    return names


def require_many(images: object) -> None:
    if isinstance(images, str | bytes | os.PathLike | io.IOBase | Mapping) or not isinstance(
        images, Iterable
    ):
        raise InputError(f"images is one {type(images).__name__}; give a list of images")

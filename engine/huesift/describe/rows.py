"""Fills a row from a picture, with one kernel call for the whole-picture columns and one for keypoints."""

import functools
import math
import operator
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from huesift.decode.jpeg import MAX_SCALE
from huesift.decode.picture import reduction
from huesift.describe.classes import DEFAULT_CLASSES, Classes
from huesift.describe.columns import CONDITION_SIZE, EMBEDDING_SCALE, SHARE_SCALE, WORKING_SIDE, row_dtype
from huesift.describe.condition import condition_of, halved
from huesift.describe.descriptor import MATRIX_START, Descriptor
from huesift.describe.keypoints import KEYPOINT_SIDE, find_keypoints
from huesift.describe.weights import palette_weights, shipped_network
from huesift.lazy import lazy

if TYPE_CHECKING:
    from huesift.decode import Picture

#: The picture's own fields, which are adjacent in a row, and their packing.
_FACTS = operator.attrgetter("taken", "width", "height", "frames", "depth", "metadata", "quality", "alpha")
_FACT_BYTES = struct.Struct("<qIIHBBBB")
#: What describing leaves beside the row: the pixel counts and the network's features.
_Extras = tuple[NDArray[np.int32], NDArray[np.uint8]]


@functools.lru_cache(maxsize=16)
def class_limits(classes: Classes) -> NDArray[np.int64]:
    """The classes as the kernels take them."""
    from huesift_kernels.matrix import pack_limits

    starts = classes.hue_starts, classes.saturation_starts, classes.lightness_starts
    return pack_limits(starts, (classes.saturation_min, classes.lightness_min, classes.lightness_max))


def _as_without_keypoints(picture: "Picture") -> NDArray[np.uint8]:
    """A file's pixels, reduced as far as decoding at WORKING_SIDE would, so that both kinds of row agree."""
    pixels, longest = picture.pixels, max(picture.width, picture.height)
    factor = reduction(picture.width, picture.height, WORKING_SIDE if picture.format else None)
    factor = min(factor, MAX_SCALE) if picture.format == "JPEG" else factor
    while max(pixels.shape[:2]) > 1.5 * longest / factor:
        pixels = halved(pixels)
    return pixels


class Describer:
    """Describes pictures with one set of classes. It is thread-safe, and loads numba on first use."""

    def __init__(self, classes: Classes = DEFAULT_CLASSES, keypoints: bool = False) -> None:
        self.classes, self.keypoints = classes, keypoints
        self.dtype = row_dtype(classes, keypoints)
        #: The `side` to decode pictures at.
        self.side = KEYPOINT_SIDE if keypoints else WORKING_SIDE

    def __reduce__(self) -> tuple[Any, ...]:
        return Describer, (self.classes, self.keypoints)

    def describe_into(self, picture: "Picture", rows: NDArray[Any], at: int) -> None:
        """Fill all but the file's fields of `rows[at]`."""
        if rows.dtype is not self.dtype and rows.dtype != self.dtype:
            raise TypeError("the rows were made for other classes")
        self._fill(picture, rows[at, None].view(np.uint8))

    def describe(self, picture: "Picture") -> Descriptor:
        """The picture's descriptor. The file's fields of its row are zero."""
        raw = np.zeros(self.dtype.itemsize, np.uint8)
        counts, _ = self._fill(picture, raw)
        return Descriptor(classes=self.classes, row=np.frombuffer(raw, self.dtype), counts=counts)

    def features(self, picture: "Picture") -> NDArray[np.uint8]:
        """What the embedding is made from."""
        return self._fill(picture, np.empty(self.dtype.itemsize, np.uint8))[1]

    @lazy
    def _fill(self) -> Callable[["Picture", NDArray[np.uint8]], _Extras]:
        """The function that does the work, with everything that it needs already looked up."""
        from huesift_kernels.describe import FIELDS, describe
        from huesift_kernels.network import FEATURES
        from huesift_kernels.resample import scratch_for

        fields: Any = self.dtype.fields
        offsets = np.array([fields[name][1] for name in FIELDS])
        tables = class_limits(self.classes), offsets, palette_weights(), SHARE_SCALE, EMBEDDING_SCALE
        network = (*shipped_network(),)  # numba types a plain tuple fastest
        size, facts = MATRIX_START + -(-math.prod(self.classes.shape) // 8) * 8, fields["taken"][1]
        if self.keypoints:
            halved(np.zeros((1, 1, 3), np.uint8))  # loaded now, since a small first picture would not
            condition_at = fields["condition"][1]
            codes_at, places_at, count_at = (
                fields[f"keypoint_{part}"][1] for part in ("codes", "places", "count")
            )

        def fill(picture: "Picture", row: NDArray[np.uint8]) -> _Extras:
            counts, features = np.empty(size, np.int32), np.empty(FEATURES, np.uint8)
            pixels = _as_without_keypoints(picture) if self.keypoints else picture.pixels
            planes = np.empty((3, WORKING_SIDE, WORKING_SIDE), np.uint8)
            describe(pixels, tables, network, row, counts, features, planes, scratch_for(pixels))
            _FACT_BYTES.pack_into(row.data, facts, *_FACTS(picture))
            if self.keypoints:
                row.data[condition_at : condition_at + CONDITION_SIZE] = condition_of(picture)
                codes, places = find_keypoints(picture)
                row[codes_at : count_at + 1], row[count_at] = 0, len(codes)
                row[codes_at : codes_at + codes.nbytes] = codes.view(np.uint8)
                row[places_at : places_at + places.nbytes] = places.ravel()
            return counts, features

        return fill


@functools.lru_cache(maxsize=4)
def describer_for(classes: Classes, keypoints: bool = False) -> Describer:
    return Describer(classes, keypoints)

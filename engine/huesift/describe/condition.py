"""A picture's condition: the few measures from which an audit tells a blank, dark or blurry one."""

import math
from typing import TYPE_CHECKING

import numpy as np

from huesift.decode.picture import NEARLY_BLACK, Pixels

if TYPE_CHECKING:
    from huesift.decode import Picture

#: The bytes of the `condition` column. The first three are in levels from 0 to 255.
PEAK = 0  #: the brightest part
CONTRAST = 1  #: the range of the means of 8x8 blocks, rounded up
GRAIN = 2  #: the deviation within those blocks
SHARPNESS = 3  #: of the sharpest part, times SHARPNESS_SCALE
HALVINGS = 4  #: how often the sides had been halved for these measures
KIND = 5  #: PHOTO or DATA; 0 in a row that was never measured

PHOTO, DATA = 1, 2
SHARPNESS_SCALE = 100
#: Pictures are halved while that leaves this many pixels squared: blur that shows only in more is too slight to flag.
FULL_SIDE = 400
#: A photo's noise makes at least this share of its samples differ from their neighbours. A mask is flat.
_NOISY_SHARE = 0.3


def halved(pixels: Pixels) -> Pixels:
    from huesift_kernels.halve import halve

    halve(pixels, out := np.empty((-(-len(pixels) // 2), -(-pixels.shape[1] // 2), 3), np.uint8))
    return out


def condition_of(picture: "Picture") -> bytes:
    """The picture's `condition` column."""
    from huesift_kernels.condition import DIRECTIONS, SHORTEST, TILE, measure

    pixels = picture.pixels
    while pixels.size >= 3 * (2 * FULL_SIDE) ** 2 and min(pixels.shape[:2]) >= 2 * SHORTEST:
        pixels = halved(pixels)
    height, width, _ = pixels.shape
    halvings = max(0, round(math.log2(max(picture.width, picture.height) / max(height, width))))
    if min(height, width) < SHORTEST:
        missing = (0, max(0, SHORTEST - height)), (0, max(0, SHORTEST - width)), (0, 0)
        height, width, _ = (pixels := np.pad(pixels, missing, "symmetric")).shape
    tiles = np.empty((-((2 - height) // TILE) * -((2 - width) // TILE), 2, DIRECTIONS), np.float32)
    peak, contrast, grain, sharpness = measure(pixels, np.empty(height * width, np.int16), tiles)
    kind = DATA if picture.is_data and not _is_black_photo(picture) else PHOTO
    if picture.is_data and kind == PHOTO and peak > NEARLY_BLACK:  # its levels were stretched to be shown
        peak, contrast, grain = NEARLY_BLACK, contrast * NEARLY_BLACK / peak, grain * NEARLY_BLACK / peak
    scaled = min(255, round(sharpness * SHARPNESS_SCALE))
    return bytes((peak, math.ceil(contrast), round(grain), scaled, halvings, kind))


def _is_black_photo(picture: "Picture") -> bool:
    """Decoding takes any nearly black picture for data. It is a photo if it is a JPEG, or has noise in colour."""
    if picture.format == "JPEG":
        return True
    if picture.depth > 8 or picture.format == "TIFF":  # a TIFF may be data for its many bands
        return False
    rows = picture.pixels[:: -(-len(picture.pixels) // 16)]
    changes = np.count_nonzero(rows[:, 1:] != rows[:, :-1])
    return bool(changes > _NOISY_SHARE * rows.size and (rows != rows[..., :1]).any())

"""What decoding returns, and the rule by which it may shrink a picture."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Colour = tuple[int, int, int]
_Sample = TypeVar("_Sample", bound=np.generic)

UNKNOWN_QUALITY = 0
LOSSLESS = 101
#: An 8-bit picture with no brighter sample looks black, so its samples are labels or counts.
NEARLY_BLACK = 15
#: A label map has at most this many values. Smoothed edges alone give a drawing more.
MAX_LABELS = 64
#: A panorama's short side keeps this fraction of the side asked for, or it would blur into a line.
_SHORT_SIDE_DIVISOR = 4


@dataclass(slots=True)  # not frozen, which would add a tenth to the time of decoding a small JPEG
class Picture:
    """The first frame of an image as a viewer shows it, and what its file says about it."""

    pixels: Pixels
    """(h, w, 3) C-contiguous sRGB, upright, flattened; maybe reduced, maybe read-only."""
    width: int
    """Full width as displayed."""
    height: int
    """Full height as displayed."""
    depth: int = 8
    """Bits per channel in the file."""
    frames: int = 1
    """Frames or pages, at most 65,535. An MPO or a JPEG with a gain map is a still."""
    metadata: int = 0
    """How many camera metadata fields the file carries, 0-255."""
    taken: int = 0
    """Capture time on the camera's clock in milliseconds since 1970, or 0."""
    quality: int = UNKNOWN_QUALITY
    """1-100 for the estimated lossy quality, LOSSLESS or UNKNOWN_QUALITY."""
    alpha: bool = False
    """Whether some pixel was not opaque."""
    is_data: bool = False
    """Whether it is a mask, a label map, deep gray, float or of many bands. Then `pixels` may be stretched
    over the samples' own range, and only `raw_frames` tells whether two such images are equal."""
    format: str = ""
    """A key of `formats.FORMATS`, such as "JPEG". Empty for a Pillow image or an array."""
    whole: bool = True
    """False for a JPEG that lacks its last block or its last refinement scans."""


@dataclass(frozen=True, slots=True)
class RawFrame:
    """One frame or page with every stored bit: upright, but with no profile applied and nothing flattened."""

    samples: NDArray[Any]
    """(h, w, bands) in the file's own type, with any palette resolved. Under 8 bits are scaled to 0-255."""
    indices: NDArray[Any] | None = None
    """(h, w) palette indices, if the frame is one whole palette image."""
    duration: float = 0
    """Milliseconds for which an animation shows it, as the file states them. 0 for a still or a page."""
    mode: str = "RGB"
    """What the first bands mean, in Pillow's letters: L, LA, La, RGB, RGBA, RGBa, CMYK or LAB."""
    bits: int = 8
    """The bits in use: 10-bit samples are uint16 from 0 to 1023."""
    profile: bytes | tuple[int, int] | None = None
    """An ICC profile, or the H.273 code points of the primaries and the transfer curve."""
    orientation: int = 1
    """The EXIF orientation that was applied, 1-8."""
    is_data: bool = False
    """As in `Picture`, for this frame."""
    lossless: bool = False
    """Whether `Picture.quality` is LOSSLESS."""
    whole: bool = True
    """As in `Picture`."""


def upright(stored: NDArray[_Sample], orientation: int) -> NDArray[_Sample]:
    """A view of the rows and columns as an EXIF orientation says to show them."""
    if orientation in (5, 6, 7, 8):
        stored = stored.swapaxes(0, 1)
    return stored[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def reduction(width: int, height: int, side: int | None) -> int:
    """The largest power of two that, dividing both sides, leaves at least `side` squared pixels."""
    if side is None:
        return 1
    spare = width * height // (side * side)
    if spare < 4:
        return 1
    by_area = (spare.bit_length() - 1) // 2
    by_short_side = (min(width, height) * _SHORT_SIDE_DIVISOR // side).bit_length() - 1
    return 1 << max(0, min(by_area, by_short_side))

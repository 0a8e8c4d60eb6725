"""One decoded image and its luminance at every halving."""

import copy
import math

import numpy as np
from numpy.typing import NDArray

from huesift.copies.pixels.noise import GIF_QUALITY, quantiser_step
from huesift.copies.transform import IDENTITY, Box, Transform
from huesift.decode import LOSSLESS, Picture, decode
from huesift_kernels import planes

Content = bytes | NDArray[np.uint8]
Plane = NDArray[np.float32]

#: Web JPEGs are decoded whole, once; camera JPEGs at an eighth, where libjpeg is fastest.
FIRST_SIDE = 320
#: Enough to read the small print of a page, and to see a camera's noise.
CLOSE_SIDE = 1280
#: The shortest side of a plane: a tile and its rim, with room to move.
MIN_SIDE = 12


def _at_least(pixels: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    """Contiguous pixels, repeated along a side that is too short for the kernels."""
    for axis in (0, 1):
        if pixels.shape[axis] < side:
            pixels = pixels.repeat(math.ceil(side / pixels.shape[axis]), axis)
    return np.ascontiguousarray(pixels)


def luminance(pixels: NDArray[np.uint8]) -> Plane:
    """The luminance of RGB pixels."""
    pixels = _at_least(pixels, MIN_SIDE)
    plane = np.empty(pixels.shape[:2], np.float32)
    planes.luminance(pixels, plane)
    return plane


def smooth(plane: Plane, *, halve: bool = False) -> Plane:
    height, width = plane.shape
    out = np.empty((height >> halve, width >> halve), np.float32)
    planes.smooth(plane, halve, np.empty(width + 4, np.float32), out)
    return out


def sample(
    plane: Plane, where: Transform, shape: tuple[int, ...], *, taps: int = 1, rim: float = 2.0
) -> Plane:
    """A plane of `shape` whose pixel (x, y) is `plane` at `where` of it; NaN from `rim` pixels outside."""
    out = np.empty(shape, np.float32)
    planes.warp(plane, tuple(map(float, where)), taps, rim, out)
    return out


def decode_within(content: Content, side: int) -> Picture:
    """Decode to less than twice `side`, even an array, which `decode` passes through."""
    if isinstance(content, np.ndarray) and content.shape[0] * content.shape[1] >= 4 * side * side:
        from PIL import Image

        return decode(Image.fromarray(content), side=side)
    return decode(content, side=side)


class Pyramid:
    """Level 0 has the size of `picture.pixels`, and each further level half that of the one before."""

    #: For a pane, where it lies in the whole image, and the name of what surrounds it there.
    place, surroundings = IDENTITY, ""

    def __init__(self, content: Content, side: int | None = None) -> None:
        #: The file, if it is a JPEG.
        self.jpeg = content if isinstance(content, bytes) and content[:2] == b"\xff\xd8" else None
        if side is None:  # only JPEG decodes faster when less is asked for
            side = FIRST_SIDE if self.jpeg else CLOSE_SIDE
        self.content = content
        self.picture = picture = decode_within(content, side)
        self.is_gif = isinstance(content, bytes) and content[:3] == b"GIF"
        self.is_lossless = picture.quality == LOSSLESS or isinstance(content, np.ndarray)
        self.step = quantiser_step(GIF_QUALITY if self.is_gif else picture.quality)
        rows, columns = picture.pixels.shape[:2]
        self.reduction = 1 << round(math.log2(max(picture.width / columns, picture.height / rows)))
        plane = luminance(picture.pixels)
        self._start_from(plane, plane.shape[1] / columns, plane.shape[0] / rows)

    def _start_from(self, plane: Plane, across: float, down: float) -> None:
        """Make `plane` level 0. It has this many pixels for each decoded one, across and down."""
        self._levels = [plane]
        #: The frame's size at level 0. A reduced picture may end in a part of a pixel.
        self.width = self.picture.width / self.reduction * across
        self.height = self.picture.height / self.reduction * down
        #: The coarsest level.
        self.top = (min(plane.shape) // MIN_SIDE).bit_length() - 1

    def chroma(self) -> tuple["Pyramid", "Pyramid"]:
        """Pyramids of Cb and Cr in place of luminance. They start at half the size."""
        (rows, columns, _), pixels = self.picture.pixels.shape, _at_least(self.picture.pixels, 2 * MIN_SIDE)
        both = np.empty((2, pixels.shape[0] // 2, pixels.shape[1] // 2), np.float32)
        planes.chroma(pixels, *both)
        channels = copy.copy(self), copy.copy(self)
        for channel, plane in zip(channels, both, strict=True):
            channel._start_from(plane, pixels.shape[1] / columns / 2, pixels.shape[0] / rows / 2)
        return channels

    def closer(self) -> "Pyramid":
        """The same image with all the detail that a close look uses."""
        whole = self.reduction == 1 or self.picture.pixels.size >= 3 * CLOSE_SIDE**2
        return self if whole else Pyramid(self.content, CLOSE_SIDE)

    def frame(self, pixels: NDArray[np.uint8]) -> "Pyramid":
        """Another frame of the same file, which was saved just as coarsely."""
        frame = Pyramid(pixels)
        frame.is_gif, frame.is_lossless, frame.step = self.is_gif, self.is_lossless, self.step
        return frame

    def pane(self, box: Box, surroundings: str) -> "Pyramid":
        """The whole pixels within a box, as an image of their own."""
        left, top = math.ceil(box[0] * self.width), math.ceil(box[1] * self.height)
        right, bottom = max(int(box[2] * self.width), left + 1), max(int(box[3] * self.height), top + 1)
        pane = self.frame(np.ascontiguousarray(self.picture.pixels[top:bottom, left:right]))
        pane.place = Transform.onto(
            left / self.width, top / self.height, right / self.width, bottom / self.height
        )
        pane.surroundings = surroundings
        return pane

    def within(self, box: Box) -> Plane:
        """A view of level 0 within a box, in shares of the frame."""
        left, top, right, bottom = (
            int(at * size) for at, size in zip(box, (self.width, self.height) * 2, strict=True)
        )
        return self._levels[0][max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1]

    def plane(self, level: int) -> Plane:
        while len(self._levels) <= level:
            self._levels.append(smooth(self._levels[-1], halve=True))
        return self._levels[level]

    def grid(self, level: int) -> Transform:
        """The map from shares of the frame to the pixel indices of a level."""
        return Transform(self.width / (1 << level), 0.0, -0.5, 0.0, self.height / (1 << level), -0.5)

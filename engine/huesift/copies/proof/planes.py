"""RGB pictures, which may be turned views of what a decoder gave, as planes and patches."""

import numpy as np

from huesift.copies.proof.blocks import Corners, Floats
from huesift.decode.picture import Pixels, upright
from huesift_kernels import blockwise


def _addressed(pixels: Pixels) -> tuple[Pixels, int, int, int]:
    """The bytes under a picture, the place of its first pixel among them, and its steps down and across."""
    for orientation in range(1, 9):
        if (stored := upright(pixels, orientation)).flags.c_contiguous:
            return stored.reshape(-1), pixels.ctypes.data - stored.ctypes.data, *pixels.strides[:2]  # type: ignore[return-value]
    return _addressed(np.ascontiguousarray(pixels))


def contiguous(pixels: Pixels) -> Pixels:
    """The picture in row order. NumPy takes several times as long to copy a turned one."""
    if pixels.flags.c_contiguous:
        return pixels
    out = np.empty(pixels.shape, np.uint8)
    blockwise.turn(*_addressed(pixels), out.reshape(len(out), -1))
    return out


def luma_windows(rgb: Pixels, corners: Corners, shape: tuple[int, int] = (8, 8)) -> Floats:
    """The luma of rectangles that lie inside a picture, (n, h, w)."""
    flat, first, down, across = _addressed(rgb)
    out = np.empty((len(corners[0]), *shape), np.float32)
    firsts = first + corners[0].astype(np.int64) * down + corners[1].astype(np.int64) * across
    blockwise.luma_patches(flat, firsts, down, across, out)
    return out


def to_ycc(pixels: Pixels) -> list[Pixels]:
    """JPEG's Y, Cb and Cr, rounded as encoders round them."""
    planes = [np.empty(pixels.shape[:2], np.uint8) for _ in range(3)]
    blockwise.ycc_planes(contiguous(pixels).reshape(-1), *(plane.reshape(-1) for plane in planes))
    return planes


def averaged(plane: Pixels, factors: tuple[int, int]) -> Floats:
    """The means of cells of this many pixels, down and across."""
    down, across = factors
    out = np.empty((-(-len(plane) // down), -(-plane.shape[1] // across)), np.float32)
    blockwise.average(plane, down, across, np.empty(out.shape[1] * across, np.float32), out)
    return out


def planar(pixels: Pixels) -> list[Pixels]:
    """The three bands of a picture in row order."""
    planes = [np.empty(pixels.shape[:2], np.uint8) for _ in range(3)]
    blockwise.planar(pixels.reshape(-1), *(plane.reshape(-1) for plane in planes))
    return planes

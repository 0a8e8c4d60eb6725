"""Pictures as 8x8 blocks of DCT coefficients, on the grid that JPEG uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
#: The top rows and the left columns of some blocks.
Corners = tuple[NDArray[np.intp], NDArray[np.intp]]


def _cosines(side: int) -> NDArray[np.float64]:
    at = np.arange(side)
    return np.asarray(np.cos(np.outer(at + 0.5, at) * np.pi / side) * np.sqrt(np.where(at, 2, 1) / side))


def _basis(side: int) -> NDArray[np.float64]:
    """The DCT of the squares of this side in a block, as a matrix from its 64 pixels."""
    line = np.kron(np.eye(8 // side), _cosines(side))
    return np.asarray(np.kron(line, line), np.float64)


#: The DCT of a line of a block, from pixel to frequency.
COSINES = _cosines(8).astype(np.float32)
#: The coefficients that sharpening and softening act on.
FINE = np.add.outer(np.arange(8), np.arange(8)).ravel() >= 3
_DCT = _basis(8).astype(np.float32)
_TO_QUARTERS = np.einsum("pk,pq->kq", _basis(8), np.delete(_basis(4), [0, 4, 32, 36], 1)).astype(np.float32)
#: Blocks to a matrix product. A larger product would wake BLAS's threads, which hang a process that forks.
_BATCH = 48
#: Rounds of guessing what a decoder clipped. Later ones change next to nothing.
_UNCLIPPING_ROUNDS = 4


def _product(blocks: NDArray[Any], matrix: Floats) -> Floats:
    flat = blocks.reshape(-1, 64).astype(np.float32, copy=False)
    whole = len(flat) // _BATCH * _BATCH
    out = np.empty((len(flat), size := matrix.shape[1]), np.float32)
    np.matmul(flat[:whole].reshape(-1, _BATCH, 64), matrix, out=out[:whole].reshape(-1, _BATCH, size))
    out[whole:] = flat[whole:] @ matrix
    return out.reshape(*blocks.shape[:-1], size)


def dct(blocks: NDArray[Any]) -> Floats:
    """The orthonormal DCT of blocks of 64 values, which is in the unit of JPEG's quantiser steps."""
    return _product(blocks, _DCT)


def quartered(coefficients: Floats) -> Floats:
    """The 60 AC coefficients of the same blocks on WebP's grid of 4x4."""
    return _product(coefficients, _TO_QUARTERS)


def split(plane: NDArray[Any]) -> NDArray[Any]:
    """All blocks of a plane, (n, 64). Partial ones repeat their edges, as encoders do."""
    if len(plane) % 8 or plane.shape[1] % 8:
        plane = np.pad(plane, ((0, -len(plane) % 8), (0, -plane.shape[1] % 8)), "edge")
    return plane.reshape(len(plane) // 8, 8, -1, 8).swapaxes(1, 2).reshape(-1, 64)


def blocks_at(plane: NDArray[Any], chosen: NDArray[np.intp]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """`split(plane)[chosen]`, and which of those pixels lie inside the plane."""
    (height, width), line = plane.shape, np.arange(8)
    tops, lefts = np.divmod(chosen, -(-width // 8))
    rows, columns = (8 * tops[:, None] + line)[:, :, None], (8 * lefts[:, None] + line)[:, None]
    blocks = plane.reshape(-1).take(np.minimum(rows, height - 1) * width + np.minimum(columns, width - 1))
    return blocks.reshape(-1, 64), ((rows < height) & (columns < width)).reshape(-1, 64)


def spread_corners(shape: tuple[int, ...], count: int) -> Corners:
    """Up to `count` whole blocks from all over a picture, always the same ones."""
    rows, columns = shape[0] // 8, shape[1] // 8
    chosen = np.sort(np.random.default_rng(0).choice(rows * columns, min(count, rows * columns), False))
    return chosen // columns * 8, chosen % columns * 8


def windows(pixels: NDArray[Any], corners: Corners, shape: tuple[int, int] = (8, 8)) -> NDArray[Any]:
    """Rectangles of a plane (n, h, w), or of each of its bands (n, bands, h, w)."""
    return np.asarray(np.lib.stride_tricks.sliding_window_view(pixels, shape, (0, 1))[corners])


def coded(blocks: NDArray[Any], guess: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """A JPEG's coefficients from its decoded blocks, and how much of each block the decoder had clipped.

    Pixels at 0 or 255 may have been beyond that. They are filled in from the nearest multiples of the steps,
    starting from `guess`. Coefficients are those of the pixels less 128.
    """
    shown = blocks.astype(np.float32) - 128
    values, lost = dct(shown), np.zeros(len(blocks), np.float32)
    if blocks.min() > 0 and blocks.max() < 255:
        return values, lost
    clipped = np.flatnonzero(((blocks == 0) | (blocks == 255)).any(1))
    shown, guess = shown[clipped], guess[clipped]
    low, high = np.where(shown == -128, -np.inf, shown), np.where(shown == 127, np.inf, shown)
    for _ in range(_UNCLIPPING_ROUNDS):
        filled = _product(np.round(guess / steps) * steps, _DCT.T).clip(low, high)
        guess = dct(filled)
    values[clipped], lost[clipped] = guess, np.linalg.norm(filled - shown, axis=1)
    return values, lost

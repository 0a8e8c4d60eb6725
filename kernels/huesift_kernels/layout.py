"""MPEG-7 Colour Layout: 6 Y, 3 Cb and 3 Cr coefficients, quantised as the reference software does."""

import numpy as np

from huesift_kernels.colour import PIXELS, SIDE
from huesift_kernels.jit import Array, routine
from huesift_kernels.simd import convert, every, load, splat, store, total
from huesift_kernels.stack import local

#: The channel of each stored coefficient, and its index in the 8x8 block, in zigzag order.
CHANNELS = np.array([0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 2, 2])
PLACES = np.array([0, 1, 8, 16, 9, 2, 0, 1, 8, 0, 1, 8])
#: Cell sums: 3 channels of 8x8.
CELLS = 192


def _tables() -> tuple[Array, Array, Array]:
    waves = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / 2
    waves[0] = np.sqrt(1 / 8)
    basis = np.kron(waves, waves).round(12)  # rounded, so that no table depends on the platform's cosine

    d = np.arange(256)
    luma = np.select(
        [d < 64, d < 96, d < 160, d < 192],
        [d // 4, 16 + (d - 64) // 2, d - 64, 96 + (d - 160) // 2],
        112 + (d - 192) // 4,
    )
    chroma = np.select(
        [d < 64, d < 96, d < 112, d < 144, d < 160, d < 192],
        [0, (d - 64) // 4, 8 + (d - 96) // 2, d - 96, 48 + (d - 144) // 2, 56 + (d - 160) // 4],
        63,
    )
    signed = np.arange(-256, 240)
    m = abs(signed)
    ac = (np.sign(signed) * np.select([m < 64, m < 128], [m, 32 + m // 2], 64 + m // 4) + 132) // 8
    return basis[PLACES], np.stack([luma // 2, chroma, chroma]).astype(np.uint8), ac.astype(np.uint8)


_BASIS, _DC_CODES, _AC_CODES = _tables()


@routine
def sum_cells(planes: Array, sums: Array) -> None:
    """Add up each 8x8 cell of each plane into CELLS uint16 sums."""
    for band in range(3 * PIXELS // (8 * SIDE)):
        columns = splat(0, np.uint16, SIDE)
        for y in range(8 * band, 8 * band + 8):
            columns += convert(load(planes, y * SIDE, SIDE), np.uint16)
        pairs = every(columns, 0, 2) + every(columns, 1, 2)
        fours = every(pairs, 0, 2) + every(pairs, 1, 2)
        store(sums, 8 * band, every(fours, 0, 2) + every(fours, 1, 2))


@routine
def dct_term(cells: Array, term: int) -> float:
    """One of the 12 orthonormal DCT-II coefficients of CELLS float64 values."""
    products = splat(0, np.float64, 8)
    for at in range(0, 64, 8):
        products += load(cells, 64 * CHANNELS[term] + at, 8) * load(_BASIS, 64 * term + at, 8)
    return total(products)  # type: ignore[no-any-return]


@routine
def store_layout(sums: Array, out: Array, start: int) -> None:
    """Write the 12 codes for the cell sums into `out[start:]`."""
    cells = local(np.float64, CELLS)
    for at in range(0, 64, 8):
        red = convert(load(sums, at, 8), np.float64) / 16384  # the cell's mean, over 256
        green = convert(load(sums, 64 + at, 8), np.float64) / 16384
        blue = convert(load(sums, 128 + at, 8), np.float64) / 16384
        luma = red * 0.299 + green * 0.587 + blue * 0.114
        store(cells, at, luma * 219 + 16.5)
        store(cells, 64 + at, (blue - luma) * (224 * 0.564) + 128.5)
        store(cells, 128 + at, (red - luma) * (224 * 0.713) + 128.5)
    for at in range(0, CELLS, 8):
        store(cells, at, convert(convert(load(cells, at, 8), np.int32), np.float64))
    for term in range(12):
        value = int(np.floor(dct_term(cells, term) + 0.5))
        if PLACES[term] == 0:
            out[start + term] = _DC_CODES[CHANNELS[term], value // 8]
        else:
            value = int(value / 2) if CHANNELS[term] == 0 else value
            out[start + term] = _AC_CODES[min(max(value, -256), 239) + 256]

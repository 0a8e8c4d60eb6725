"""Passes over whole pictures for the proof that a file can go: turning them, their planes, and their blocks.

A turned picture is given as `flat` RGB bytes, the place of its first pixel, and the steps `down` and `across`.
"""

import numpy as np

from huesift_kernels import simd
from huesift_kernels.jit import Array, inline, kernel

#: A turn copies squares of this side, whose rows and columns both stay in the cache.
_TILE = 64


@inline
def _luma(red: np.float32, green: np.float32, blue: np.float32) -> np.float32:
    return np.float32(0.299) * red + np.float32(0.587) * green + np.float32(0.114) * blue


@kernel("out")
def turn(flat: Array, first: int, down: int, across: int, out: Array) -> None:
    """Copy a turned picture to `out` (h, 3 w)."""
    height, width = out.shape[0], out.shape[1] // 3
    for top in range(0, height, _TILE):
        for left in range(0, width, _TILE):
            for y in range(top, min(top + _TILE, height)):
                for x in range(left, min(left + _TILE, width)):
                    at, to = np.uint64(first + y * down + x * across), np.uint64(3 * x)
                    for band in range(3):
                        out[y, to + np.uint64(band)] = flat[at + np.uint64(band)]


@kernel("out")
def luma_patches(flat: Array, firsts: Array, down: int, across: int, out: Array) -> None:
    """Fill `out` (n, h, w) with the luma of the rectangles of a turned picture that start at `firsts`."""
    for n in range(len(firsts)):
        for y in range(out.shape[1]):
            for x in range(out.shape[2]):
                at = firsts[n] + y * down + x * across
                out[n, y, x] = _luma(np.float32(flat[at]), np.float32(flat[at + 1]), np.float32(flat[at + 2]))


@kernel("luma", "blue", "red")
def ycc_planes(flat: Array, luma: Array, blue: Array, red: Array) -> None:
    """JPEG's Y, Cb and Cr of flat RGB bytes, rounded."""
    for n in range(len(luma)):
        r, g, b = np.float32(flat[3 * n]), np.float32(flat[3 * n + 1]), np.float32(flat[3 * n + 2])
        y = _luma(r, g, b)
        luma[n] = np.int32(y + np.float32(0.5))
        blue[n] = min(np.int32((b - y) * np.float32(0.5 / 0.886) + np.float32(128.5)), np.int32(255))
        red[n] = min(np.int32((r - y) * np.float32(0.5 / 0.701) + np.float32(128.5)), np.int32(255))


@kernel("line", "out")
def average(plane: Array, down: int, across: int, line: Array, out: Array) -> None:
    """Fill `out` with the means of cells of a plane, whose last row and column repeat.

    `line` is scratch, of `across` floats for each column of `out`.
    """
    height, width = plane.shape
    weight = np.float32(1 / (down * across))
    for y in range(out.shape[0]):
        for x in range(width):
            line[x] = 0
        for step in range(down):
            row = plane[min(y * down + step, height - 1)]
            for x in range(width):
                line[x] += np.float32(row[x])
        for x in range(width, len(line)):
            line[x] = line[width - 1]
        if across == 2:  # by far the most usual, and vectorised when it is spelt out
            for x in range(out.shape[1]):
                out[y, x] = (line[2 * x] + line[2 * x + 1]) * weight
        else:
            for x in range(out.shape[1]):
                total = np.float32(0)
                for step in range(across):
                    total += line[across * x + step]
                out[y, x] = total * weight


@kernel("first", "second", "third")
def planar(flat: Array, first: Array, second: Array, third: Array) -> None:
    """Take three interleaved bands apart."""
    for n in range(len(first)):
        first[n], second[n], third[n] = flat[3 * n], flat[3 * n + 1], flat[3 * n + 2]


@kernel("line", "out")
def convolve(padded: Array, down: Array, across: Array, line: Array, out: Array) -> None:
    """Filter a float plane by seven weights down and seven across. It has a rim of 3, and `line` is as wide."""
    for y in range(out.shape[0]):
        for x in range(len(line)):
            total = np.float32(0)
            for tap in range(7):
                total += down[tap] * padded[y + tap, x]
            line[x] = total
        for x in range(out.shape[1]):
            total = np.float32(0)
            for tap in range(7):
                total += across[tap] * line[x + tap]
            out[y, x] = total


@kernel("out")
def block_sums(ours: Array, theirs: Array, out: Array) -> None:
    """For each 8x8 block of two float strips, which end in whole blocks, fill `out` (5, n) with five sums.

    They are of `ours - theirs`, of its square, of `theirs - 128`, of its square, and of the squared means of
    `ours - theirs` in the block's four quarters.
    """
    width, zero = ours.shape[1], simd.splat(0, np.float32, 4)
    for n in range(out.shape[1]):
        at = n // (width // 8) * 8 * width + n % (width // 8) * 8
        squares = levels = powers = zero
        errors = quarters = np.float32(0)
        for quarter in range(4):
            inside = zero
            for y in range(4):
                here = at + (quarter // 2 * 4 + y) * width + quarter % 2 * 4
                level = simd.load(theirs, here, 4)
                error, level = simd.load(ours, here, 4) - level, level - np.float32(128)
                inside, squares = inside + error, squares + error * error
                levels, powers = levels + level, powers + level * level
            total = simd.total(inside)
            errors, quarters = errors + total, quarters + total * total
        out[0, n], out[1, n], out[2, n] = errors, simd.total(squares), simd.total(levels)
        out[3, n], out[4, n] = simd.total(powers), quarters / np.float32(256)


@kernel("rows", "out")
def block_excess(ours: Array, theirs: Array, cosines: Array, allowed: Array, rows: Array, out: Array) -> None:
    """For each block of two such strips, the norm of what their DCTs differ by beyond the 64 errors `allowed`.

    `cosines` (8, 8) is the DCT of a line, from pixel to frequency. `rows` is 64 floats of scratch.
    """
    width, zero = ours.shape[1], simd.splat(0, np.float32, 8)
    for n in range(len(out)):
        at = n // (width // 8) * 8 * width + n % (width // 8) * 8
        for down in range(8):
            line = zero
            for y in range(8):
                error = simd.load(ours, at + y * width, 8) - simd.load(theirs, at + y * width, 8)
                line = line + error * cosines[y, down]
            simd.store(rows, 8 * down, line)
        squares = zero
        for down in range(8):
            line = zero
            for x in range(8):
                line = line + simd.load(cosines, 8 * x, 8) * rows[8 * down + x]
            excess = simd.maximum(simd.maximum(line, zero - line) - simd.load(allowed, 8 * down, 8), zero)
            squares = squares + excess * excess
        out[n] = np.sqrt(simd.total(squares))

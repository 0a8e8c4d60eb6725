"""Passes over whole pictures for the proof that a file can go: turning them, their planes, and their blocks.

A turned picture is given as `flat` RGB bytes, the place of its first pixel, and the steps `down` and `across`.
"""

import numpy as np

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


@kernel("lines", "out")
def block_sums(ours: Array, theirs: Array, lines: Array, out: Array) -> None:
    """For each 8x8 block of two float strips, which end in whole blocks, fill `out` (4, n) with four sums.

    They are of `ours - theirs`, of its square, of `theirs - 128`, and of its square. `lines` is (4, w) of scratch.
    """
    width = ours.shape[1]
    for top in range(0, ours.shape[0], 8):
        for kind in range(4):
            for x in range(width):
                lines[kind, x] = 0
        errors, squares, levels, powers = lines[0], lines[1], lines[2], lines[3]
        for y in range(top, top + 8):
            for x in range(width):
                error, level = ours[y, x] - theirs[y, x], theirs[y, x] - np.float32(128)
                errors[x] += error
                squares[x] += error * error
                levels[x] += level
                powers[x] += level * level
        for kind in range(4):
            for block in range(width // 8):
                total = np.float32(0)
                for x in range(8):
                    total += lines[kind, 8 * block + x]
                out[kind, top // 8 * (width // 8) + block] = total

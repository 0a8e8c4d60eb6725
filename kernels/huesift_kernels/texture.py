"""The embedding's inputs beyond the stored descriptors: texture at three scales, and where colours lie.

Every feature is the same for a picture and its mirror image. Position is one of four regions of equal area: the
top quarter, the bottom quarter, the centre, and the two sides together.
"""

import numpy as np

from huesift_kernels.colour import PIXELS, SIDE
from huesift_kernels.edges import magnitude
from huesift_kernels.histograms import count, store_roots
from huesift_kernels.jit import Array, inline, routine
from huesift_kernels.simd import convert, every, load, maximum, minimum, splat, store, where
from huesift_kernels.stack import local

#: A neighbour counts as lighter beyond this, which is above the noise of flat areas.
PATTERN_MARGIN = 2
#: Limits between the strengths of luma gradient, chroma gradient and chroma. Photos fill all about evenly.
GRADIENT_STEPS = (5, 16, 48)
CHROMA_GRADIENT_STEPS = (6, 16, 40)
CHROMA_STEPS = (14, 48)
#: For each scale, 48 local binary patterns, then region x strength x direction.
PATTERNS, GRADIENTS = 48, 128
#: Then strength x colour, region x colour, region x strength x chroma gradient, and 48 band means.
COLOURS_START = 3 * (PATTERNS + GRADIENTS)
TEXTURE_FEATURES = COLOURS_START + 128 + 128 + 64 + 48
_PADDED = (SIDE + 2) * (SIDE + 2)
_HALF = PIXELS // 4


def _pattern_classes() -> Array:
    """Uniform patterns, up to a mirror, each have a class. Others go by their ones and their changes."""
    kinds = []
    for code in range(256):
        ring = [code >> bit & 1 for bit in range(8)]  # clockwise from the top
        changes = sum(ring[bit] != ring[bit - 1] for bit in range(8))
        mirrored = sum(ring[-bit] << bit for bit in range(8))
        kinds.append(min(code, mirrored) if changes <= 2 else 256 + 2 * sum(ring) + (changes > 4))
    return np.asarray(np.unique(kinds, return_inverse=True)[1], np.uint8)


PATTERN_CLASSES = _pattern_classes()
_LANES = np.arange(16, dtype=np.int16)


@inline
def _above(value: Array, limit: Array | int) -> Array:
    """1 in each lane that is over the limit, else 0."""
    return where(value > limit, splat(1, np.int16, 16), 0)  # type: ignore[no-any-return]


@inline
def _strength(value: Array, steps: tuple[int, int, int]) -> Array:
    return _above(value, steps[0]) + _above(value, steps[1]) + _above(value, steps[2])  # type: ignore[no-any-return]


@inline
def _regions(x: int, y: int, side: int) -> Array:
    """0 for the top, 1 for the bottom, 2 for the centre and 3 for the sides, for 16 pixels of a row."""
    if 4 * y < side or 4 * y >= 3 * side:
        return splat(2 * y >= side, np.int16, 16)  # type: ignore[no-any-return]
    return _above(magnitude(load(_LANES, 0, 16) * 2 + (2 * x + 1 - side)), side // 2) + 2


@routine
def _halve(plane: Array, side: int) -> None:
    """Replace a square int16 plane by its 2x2 means."""
    for y in range(side // 2):
        for x in range(0, side, 32):
            both = load(plane, 2 * y * side + x, 32) + load(plane, (2 * y + 1) * side + x, 32)
            store(plane, (y * side + x) // 2, every(both, 0, 2) + every(both, 1, 2) + 2 >> 2)


@routine
def _pad(plane: Array, side: int, padded: Array) -> None:
    """Copy a square plane with its edge repeated once."""
    for y in range(side + 2):
        source, target = min(max(y - 1, 0), side - 1) * side, y * (side + 2)
        for x in range(0, side, 16):
            store(padded, target + 1 + x, load(plane, source + x, 16))
        store(padded, target, load(plane, source, 1))
        store(padded, target + side + 1, load(plane, source + side - 1, 1))


@routine
def _store_histogram(bins: Array, length: int, size: int, out: Array, start: int) -> None:
    counts = local(np.int32, 128)
    count(bins, length, counts, size)
    store_roots(counts, size, length, out, start)


@routine
def _store_scale(luma: Array, side: int, gradients: Array, out: Array, start: int) -> None:
    """One scale's features. Leaves each pixel's gradient bin in `gradients`."""
    padded, patterns = local(np.int16, _PADDED), local(np.uint16, PIXELS)
    _pad(luma, side, padded)
    pitch, length = side + 2, 0
    for y in range(0, side, 2 if side == SIDE else 1):  # half the rows are plenty at the finest scale
        for x in range(0, side, 16):
            at = (y + 1) * pitch + x + 1
            limit, code = load(padded, at, 16) + PATTERN_MARGIN, splat(0, np.int16, 16)
            for step in (-pitch - 1, -1, pitch - 1, pitch, pitch + 1, 1, 1 - pitch, -pitch):
                code = code + code + _above(load(padded, at + step, 16), limit)
            store(patterns, length, code)

            down = load(padded, at + pitch, 16) - load(padded, at - pitch, 16)
            dx, dy = magnitude(load(padded, at + 1, 16) - load(padded, at - 1, 16)), magnitude(down)
            direction = _above(dy * 5, dx) + _above(dy, dx) + _above(dy, dx * 5) + _above(down, 0) * 4
            strength = _strength(maximum(dx, dy) + (minimum(dx, dy) >> 1), GRADIENT_STEPS)
            store(gradients, length, _regions(x, y, side) * 32 + strength * 8 + direction)
            length += 16
    counts = local(np.int32, 256)
    count(patterns, length, counts, len(counts))
    classes = local(np.int32, PATTERNS)
    store(classes, 0, splat(0, np.int32, PATTERNS))
    for code in range(256):
        classes[PATTERN_CLASSES[code]] += counts[code]
    store_roots(classes, len(classes), length, out, start)
    _store_histogram(gradients, length, GRADIENTS, out, start + PATTERNS)


@routine
def _store_colours(planes: Array, luma: Array, gradients: Array, out: Array, start: int) -> None:
    """Joint histograms of colour with texture and with region, at half the working size, like the arguments."""
    side, pitch = SIDE // 2, SIDE // 2 + 2
    plane, reds, blues = local(np.int16, PIXELS), local(np.int16, _PADDED), local(np.int16, _PADDED)
    for channel in (0, 2):
        for at in range(0, PIXELS, 32):
            green = convert(load(planes, PIXELS + at, 32), np.int16)
            store(plane, at, convert(load(planes, channel * PIXELS + at, 32), np.int16) - green)
        _halve(plane, 2 * side)
        _pad(plane, side, blues if channel else reds)

    textured, placed, changing = local(np.uint16, _HALF), local(np.uint16, _HALF), local(np.uint16, _HALF)
    for index in range(0, _HALF, 16):
        at = (index // side + 1) * pitch + index % side + 1
        red, blue = load(reds, at, 16), load(blues, at, 16)  # each less green
        chroma = maximum(maximum(red, blue), 0) - minimum(minimum(red, blue), 0)
        # The order of the three channels gives six hues. Grays take the two codes that no order gives.
        hue = _above(red, 0) * 4 + _above(blue * -1, 0) * 2 + _above(red, blue)
        gray = where(chroma > CHROMA_STEPS[0] // 2, splat(6, np.int16, 16), 1)
        colour = where(chroma > CHROMA_STEPS[0], hue + _above(chroma, CHROMA_STEPS[1]) * 8, gray)
        colour = colour * 2 + _above(load(luma, index, 16), 120)
        change = splat(0, np.int16, 16)
        for step in (1, pitch):
            change += magnitude(load(reds, at + step, 16) - load(reds, at - step, 16))
            change += magnitude(load(blues, at + step, 16) - load(blues, at - step, 16))
        place = convert(load(gradients, index, 16) >> 3, np.int16)  # 4 * region + strength
        store(textured, index, (place & 3) * 32 + colour)
        store(placed, index, (place >> 2) * 32 + colour)
        store(changing, index, place * 4 + _strength(change, CHROMA_GRADIENT_STEPS))
    _store_histogram(textured, len(textured), 128, out, start)
    _store_histogram(placed, len(placed), 128, out, start + 128)
    _store_histogram(changing, len(changing), 64, out, start + 256)


@routine
def store_texture(planes: Array, luma: Array, cells: Array, out: Array) -> None:
    """Write TEXTURE_FEATURES bytes into `out`, given the 8x8 cell sums. `luma` is overwritten."""
    gradients = local(np.uint16, PIXELS)
    for scale in range(3):
        _store_scale(luma, SIDE >> scale, gradients, out, scale * (PATTERNS + GRADIENTS))
        if scale == 1:
            _store_colours(planes, luma, gradients, out, COLOURS_START)
        if scale < 2:
            _halve(luma, SIDE >> scale)
    for band in range(24):  # of each channel and row of cells: the mean of the outer four, and of the inner
        outer = cells[8 * band] + cells[8 * band + 1] + cells[8 * band + 6] + cells[8 * band + 7]
        inner = cells[8 * band + 2] + cells[8 * band + 3] + cells[8 * band + 4] + cells[8 * band + 5]
        at = TEXTURE_FEATURES - 48 + 2 * band
        out[at], out[at + 1] = outer // 256, inner // 256

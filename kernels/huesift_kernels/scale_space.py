"""A Gaussian scale space of a picture's luminance, in 16-bit integers.

An octave is LEVELS planes of one size, each blurred more than the last. The next octave starts from every other
pixel of the plane that has twice the first one's blur. All planes lie in one flat array; a row of the `octaves`
table gives an octave's start in it, its width, its height and its pitch.
"""

from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, routine
from huesift_kernels.simd import convert, every, gather, load, splat, store
from huesift_kernels.stack import local

#: The blur doubles in this many planes.
STEPS = 3
#: A maximum over scale needs a plane on each side.
LEVELS = STEPS + 2
#: The Gaussian sigma of an octave's first plane, in its own pixels.
BASE_SIGMA = 1.1
#: The longest side of the first octave, and the shortest of any.
MAX_SIDE, MIN_SIDE = 1024, 10
MAX_OCTAVES = 6
#: Plane values in one gray level. Sums of four values still fit 16 bits.
GRAY_LEVEL = 64
#: Luminance weights of red, green and blue, which add up to GRAY_LEVEL.
RED, GREEN, BLUE = 19, 38, 7
#: Area resampling has already blurred the picture by about this sigma.
_RESAMPLED_SIGMA = 0.5
_RADIUS = 4
_LANES = 16
_TWO_LINES = 2 * (MAX_SIDE + 2 * _LANES)


def _half_gaussian(variance: float) -> Array:
    """Taps 0 to _RADIUS in 65,536ths, of a Gaussian that has this variance when cut off at 2.5 sigmas."""
    offsets = np.arange(-_RADIUS, _RADIUS + 1)
    spread = variance
    for _ in range(20):
        taps = np.exp(-(offsets**2) / (2 * spread)) * (abs(offsets) <= round(2.5 * variance**0.5))
        taps /= taps.sum()
        spread *= variance / (taps @ offsets**2)
    half: Array = np.round(taps[_RADIUS:] * 65536).astype(np.uint16)
    return half


_VARIANCES = [_RESAMPLED_SIGMA**2, *(BASE_SIGMA**2 * 4 ** (level / STEPS) for level in range(LEVELS))]
#: The filter that makes each plane from the one before.
TAPS = np.array([_half_gaussian(variance) for variance in np.diff(_VARIANCES)])


def space_size(width: int, height: int) -> int:
    """Elements enough for the scale space of a picture, and for two more planes of the first octave."""
    return (2 * LEVELS + 2) * (width + 4 * _LANES) * (height + 4)


def spans_for(pixels: Array) -> Array:
    """Scratch for `resample_gray`: a source row with room to read past its end, and the weights of its pixels."""
    return np.empty(4 * (pixels.shape[1] + MAX_SIDE + 2 * _LANES), np.float32)


@inline
def _pitch(width: int) -> int:
    """The elements from one row of a plane to the next."""
    return (width + _LANES - 1) // _LANES * _LANES


@inline
def _span(index: int, step: float, size: int) -> tuple[float, float]:
    """The source interval under an output pixel. It is at least a pixel wide, so enlarging interpolates."""
    half = max(step, 1.0) / 2
    low = max(min((index + 0.5) * step - half, size - 2 * half), 0.0)
    return low, low + 2 * half


@inline
def _weight(pixel: int, low: float, high: float) -> float:
    return max(min(pixel + 1.0, high) - max(float(pixel), low), 0.0) / (high - low)


@routine
def _blend_rows(pixels: Array, low: float, high: float, line: Array) -> None:
    """The mean luminance of the source rows from `low` to `high`, which are at least 16 pixels wide."""
    height, width = pixels.shape[0], pixels.shape[1]
    for x in range(0, width + _LANES, _LANES):
        store(line, x, splat(0, np.float32, _LANES))
    for y in range(int(low), min(int(np.ceil(high)), height)):
        weight = _weight(y, low, high)
        last = load(line, width - _LANES, _LANES)  # the last vector overlaps the one before
        for x in range(0, width - _LANES, _LANES):
            store(line, x, load(line, x, _LANES) + _luminance(pixels, y * width + x) * weight)
        store(line, width - _LANES, last + _luminance(pixels, (y + 1) * width - _LANES) * weight)


@inline
def _luminance(pixels: Array, at: int) -> Any:
    mixed = load(pixels, 3 * at, 48)
    red, green = convert(every(mixed, 0, 3), np.int16), convert(every(mixed, 1, 3), np.int16)
    return convert(red * RED + green * GREEN + convert(every(mixed, 2, 3), np.int16) * BLUE, np.float32)


@routine
def resample_gray(pixels: Array, width: int, height: int, space: Array, spans: Array) -> None:
    """Start `space` with the gray plane: area means of the luminance of RGB `pixels`, at least 16 wide."""
    source_height, source_width = pixels.shape[0], pixels.shape[1]
    pitch, step = _pitch(width), source_width / width
    taps = 1 if source_width == width else int(np.ceil(max(step, 1.0))) + 1
    firsts, weights = local(np.int32, MAX_SIDE), spans[2 * source_width + 2 * _LANES :]
    for x in range(pitch):
        low, high = _span(min(x, width - 1), step, source_width)
        firsts[x] = int(low)
        for tap in range(taps):
            weights[tap * pitch + x] = _weight(int(low) + tap, low, high)
    for x in range(taps):  # taps past the row's end weigh nothing, but must not read a NaN
        spans[source_width + x] = 0
    for y in range(height):
        low, high = _span(y, source_height / height, source_height)
        _blend_rows(pixels, low, high, spans)
        for x in range(0, pitch, 8):
            mean, at = splat(0.5, np.float32, 8), load(firsts, x, 8)
            for tap in range(taps):
                mean += gather(spans[tap:], at) * load(weights, tap * pitch + x, 8)
            store(space, y * pitch + x, convert(convert(mean, np.int32), np.int16))


@inline
def _scaled(values: Any, tap: Any) -> Any:
    """The high half of each product, which is one instruction."""
    return convert((convert(values, np.uint32) * convert(tap, np.uint32)) >> 16, np.uint16)


@inline
def _filter(source: Array, at: Any, taps: Array, length: int, out: Array, start: int) -> None:
    """One row of the symmetric filter whose nine inputs begin at the offsets `at`."""
    t0, t1 = splat(taps[0], np.uint16, _LANES), splat(taps[1], np.uint16, _LANES)
    t2, t3 = splat(taps[2], np.uint16, _LANES), splat(taps[3], np.uint16, _LANES)
    t4 = splat(taps[4], np.uint16, _LANES)
    for x in range(0, length, _LANES):
        blurred = _scaled(load(source, at[4] + x, _LANES), t0) + 2  # makes up for rounding down
        blurred += _scaled(load(source, at[3] + x, _LANES) + load(source, at[5] + x, _LANES), t1)
        blurred += _scaled(load(source, at[2] + x, _LANES) + load(source, at[6] + x, _LANES), t2)
        blurred += _scaled(load(source, at[1] + x, _LANES) + load(source, at[7] + x, _LANES), t3)
        blurred += _scaled(load(source, at[0] + x, _LANES) + load(source, at[8] + x, _LANES), t4)
        store(out, start + x, blurred)


@inline
def _blur(space: Array, source: int, target: int, width: int, height: int, pitch: int, taps: Array) -> None:
    """Blur one plane into another, repeating the edges. A row is filtered across one turn after it was filtered down,
    when its stores have settled.
    """
    lines, line = local(np.int16, _TWO_LINES), _TWO_LINES // 2
    last = source + (height - 1) * pitch
    for y in range(height + 1):
        if y < height:
            at, start = source + y * pitch, (y & 1) * line + _LANES
            rows = (
                max(at - 4 * pitch, source), max(at - 3 * pitch, source), max(at - 2 * pitch, source),
                max(at - pitch, source), at, min(at + pitch, last),
                min(at + 2 * pitch, last), min(at + 3 * pitch, last), min(at + 4 * pitch, last),
            )  # fmt: skip
            _filter(space, rows, taps, width, lines, start)
            store(lines, start - _RADIUS, splat(lines[start], np.int16, _RADIUS))
            store(lines, start + width, splat(lines[start + width - 1], np.int16, _RADIUS))
        if y > 0:
            at = (~y & 1) * line + _LANES
            columns = at - 4, at - 3, at - 2, at - 1, at, at + 1, at + 2, at + 3, at + 4
            _filter(lines, columns, taps, width, space, target + (y - 1) * pitch)


@routine
def build_space(space: Array, width: int, height: int, octaves: Array) -> int:
    """Build the octaves after the gray plane with which `space` starts. Returns how many there are."""
    start, source, count = _pitch(width) * height, 0, 0
    while count < MAX_OCTAVES and min(width, height) >= MIN_SIDE:
        pitch = _pitch(width)
        plane = pitch * height
        octaves[count, 0], octaves[count, 1], octaves[count, 2], octaves[count, 3] = (
            start,
            width,
            height,
            pitch,
        )
        if count:
            for y in range(height):
                row = source + 2 * y * octaves[count - 1, 3]
                for x in range(0, width, _LANES):
                    store(space, start + y * pitch + x, every(load(space, row + 2 * x, 32), 0, 2))
        else:
            _blur(space, source, start, width, height, pitch, TAPS[0])
        # Written out, because LLVM finds the 16-bit multiplication only when the taps are constants.
        _blur(space, start, start + plane, width, height, pitch, TAPS[1])
        _blur(space, start + plane, start + 2 * plane, width, height, pitch, TAPS[2])
        _blur(space, start + 2 * plane, start + 3 * plane, width, height, pitch, TAPS[3])
        _blur(space, start + 3 * plane, start + 4 * plane, width, height, pitch, TAPS[4])
        source, start, count = start + STEPS * plane, start + LEVELS * plane, count + 1
        width, height = (width + 1) // 2, (height + 1) // 2
    return count

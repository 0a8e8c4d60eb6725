"""Samples the surroundings of keypoints on rings, turned to each one's own direction, and codes them in 64 bits."""

import math
from typing import Any

import numpy as np

from huesift_kernels.blobs import SCALE_STEPS, SIGMAS
from huesift_kernels.jit import Array, inline, kernel, routine
from huesift_kernels.scale_space import LEVELS, STEPS
from huesift_kernels.simd import (
    bits,
    convert,
    load,
    madd,
    maximum,
    minimum,
    shuffler,
    splat,
    store,
    total,
    view,
)
from huesift_kernels.stack import local

#: Each ring's radius in sigmas, and how many planes blurrier than its keypoint it is read.
RADII = np.array([0.8, 1.5, 2.2, 3.0, 3.9, 4.9, 6.0, 7.3], np.float32)
BLURS = np.array([-2, -2, -2, -1, -1, 0, 0, 1])
RINGS, SPOKES = 8, 16
#: A keypoint points to the brighter side of rings with these radii, read at its own blur.
COMPASS_RADII = np.array([2.5, 4.0], np.float32)
#: The directions of the spokes, for each of 256 angles. Half a step off, so that a mirror pairs them all.
COSINES = np.cos((np.arange(256)[:, None] / 256 + (np.arange(SPOKES) + 0.5) / SPOKES) * 2 * np.pi).astype(
    np.float32
)
#: A patch is its mirror-symmetric half, then its antisymmetric half, each of this many values.
HALF = RINGS * SPOKES // 2
#: The standard deviation of a patch's samples after normalising.
CONTRAST = 256
#: Pairs of hidden units, each the other's mirror image.
HIDDEN = 128
#: Weights are in units of one over 2 to this power.
WEIGHT_BITS = 10
_SAMPLES, _COMPASS = RINGS * SPOKES, len(COMPASS_RADII)
_PAIRS = 2 * _SAMPLES
_FRONT, _BACK = shuffler(range(8)), shuffler(range(15, 7, -1))


@routine
def _sample(
    space: Array, octaves: Array, blob: Array, angle: int, radii: Array, blurs: Array, out: Array
) -> None:
    """Interpolate rings around a blob, repeating the frame's edges."""
    scale = int(blob[2])
    nearest = (scale * STEPS + SCALE_STEPS // 2) // SCALE_STEPS
    cosines, sines = (
        load(COSINES, SPOKES * angle, SPOKES),
        load(COSINES, SPOKES * ((angle - 64) & 255), SPOKES),
    )
    offsets, pitches = local(np.uint32, _SAMPLES), local(np.int64, RINGS)
    rights, downs = local(np.float32, _SAMPLES), local(np.float32, _SAMPLES)
    for ring in range(len(radii)):
        plane = max(nearest + blurs[ring], 0)
        octave = min(max(plane - 1, 0) // STEPS, len(octaves) - 1)
        level, shrink = min(plane - STEPS * octave, LEVELS - 1), np.float32(1 / (1 << octave))
        width, height, pitch = octaves[octave, 1], octaves[octave, 2], octaves[octave, 3]
        radius = radii[ring] * SIGMAS[scale]
        x = minimum(maximum((cosines * radius + blob[0]) * shrink, 0), width - 1.001)
        y = minimum(maximum((sines * radius + blob[1]) * shrink, 0), height - 1.001)
        column, row = convert(x, np.int32), convert(y, np.int32)
        store(offsets, SPOKES * ring, row * pitch + column + (octaves[octave, 0] + level * height * pitch))
        store(rights, SPOKES * ring, x - convert(column, np.float32))
        store(downs, SPOKES * ring, y - convert(row, np.float32))
        pitches[ring] = pitch
    upper, lower = local(np.int16, _PAIRS), local(np.int16, _PAIRS)
    for ring in range(len(radii)):
        for spoke in range(SPOKES):
            at = np.uint64(SPOKES * ring + spoke)
            store(upper, at + at, load(space, offsets[at], 2))
            store(lower, at + at, load(space, offsets[at] + pitches[ring], 2))
    for at in range(0, len(radii) * SPOKES, 8):
        top, bottom = _between(upper, at, rights), _between(lower, at, rights)
        store(out, at, top + (bottom - top) * load(downs, at, 8))


@inline
def _between(pairs: Array, at: int, shares: Array) -> Any:
    both = view(load(pairs, 2 * at, 16), np.int32)
    left, right = convert(both & 0xFFFF, np.float32), convert(both >> 16, np.float32)
    return left + (right - left) * load(shares, at, 8)


_LEVEL = np.zeros(_COMPASS, np.int64)


@kernel("angles", "patches")
def sample_patches(
    space: Array, octaves: Array, blobs: Array, compass: Array, angles: Array, patches: Array
) -> None:
    """Give each blob its angle, in 256ths of a turn, and its row of `patches`."""
    samples = local(np.float32, _SAMPLES)
    for at in range(len(blobs)):
        _sample(space, octaves, blobs[at], 0, compass, _LEVEL, samples)
        rings = load(samples, 0, SPOKES) + load(samples, SPOKES, SPOKES)
        x, y = total(rings * load(COSINES, 0, SPOKES)), total(rings * load(COSINES, 192 * SPOKES, SPOKES))
        angles[at] = int(math.atan2(np.float64(y), np.float64(x)) * (128 / np.pi) + 256.5) & 255
    for at in range(len(blobs)):
        _sample(space, octaves, blobs[at], np.int64(angles[at]), RADII, BLURS, samples)
        sums = squares = splat(0, np.float32, SPOKES)
        for ring in range(RINGS):
            sums += load(samples, SPOKES * ring, SPOKES)
        mean = total(sums) / _SAMPLES
        for ring in range(RINGS):
            centred = load(samples, SPOKES * ring, SPOKES) - mean
            squares += centred * centred
        gain = CONTRAST / np.sqrt(total(squares) / _SAMPLES + 1)
        for ring in range(RINGS):
            values = convert(
                convert((load(samples, SPOKES * ring, SPOKES) - mean) * gain, np.int32), np.int16
            )
            store(patches, 2 * HALF * at + 8 * ring, _FRONT(values) + _BACK(values))
            store(patches, 2 * HALF * at + HALF + 8 * ring, _FRONT(values) - _BACK(values))


@inline
def _dense(inputs: Array, start: int, length: int, weights: Array, first: int) -> Any:
    """32 outputs, from weights laid out as (input pair, output, 2) from `first`."""
    sums = splat(0, np.int32, 32)
    for at in range(0, length, 2):
        pair = _REPEAT(view(load(inputs, start + at, 2), np.int32))
        sums += madd(view(pair, np.int16), load(weights, first + 32 * at, 64))
    return sums


_REPEAT = shuffler([0] * 32)


@kernel("hidden", "codes")
def encode_patches(
    patches: Array, first: Array, biases: Array, second: Array, thresholds: Array, hidden: Array, codes: Array
) -> None:
    """The signs of a network with one hidden layer. A mirror keeps the high 32 bits and flips the low 32."""
    for unit in range(0, HIDDEN, 32):
        for at in range(len(patches)):
            even = _dense(patches, 2 * HALF * at, HALF, first, unit * HALF) + load(biases, unit, 32)
            odd = _dense(patches, 2 * HALF * at + HALF, HALF, first, (HIDDEN + unit) * HALF)
            plain, mirrored = maximum(even + odd, 0) >> WEIGHT_BITS, maximum(even - odd, 0) >> WEIGHT_BITS
            store(hidden, 2 * HIDDEN * at + unit, convert(plain + mirrored, np.int16))
            store(hidden, 2 * HIDDEN * at + HIDDEN + unit, convert(plain - mirrored, np.int16))
    for at in range(len(patches)):
        even = _dense(hidden, 2 * HIDDEN * at, HIDDEN, second, 0)
        odd = _dense(hidden, 2 * HIDDEN * at + HIDDEN, HIDDEN, second, 32 * HIDDEN)
        codes[at] = bits(even > load(thresholds, 0, 32)) << 32 | bits(odd > 0)

"""Samples the surroundings of keypoints on rings, turned to each one's own direction."""

import math
from typing import Any

import numpy as np

from huesift_kernels.blobs import SCALE, SCALE_STEPS, SIGMAS, X, Y
from huesift_kernels.jit import Array, inline, routine
from huesift_kernels.scale_space import LEVELS, STEPS
from huesift_kernels.simd import (
    convert,
    load,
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
RADII = np.array([0.7, 1.25, 1.8, 2.4, 3.1, 3.9, 4.8, 5.8], np.float32)
BLURS = np.array([-2, -2, -1, -1, -1, 0, 0, 1])
RINGS, SPOKES = 8, 16
#: A keypoint points to the brighter side of rings with these radii, read at its own blur.
COMPASS_RADII, COMPASS_BLURS = np.array([2.1, 3.4], np.float32), np.array([0, 0])
#: The directions of the spokes, for each of 256 angles. Half a step off, so that a mirror pairs them all.
COSINES = np.cos((np.arange(256)[:, None] / 256 + (np.arange(SPOKES) + 0.5) / SPOKES) * 2 * np.pi).astype(
    np.float32
)
#: A patch is its mirror-symmetric half, then its antisymmetric half, each of this many values.
HALF = RINGS * SPOKES // 2
#: The standard deviation of a patch's samples after normalising.
DEVIATION = 256
_SAMPLES = RINGS * SPOKES
_PAIRS = 2 * _SAMPLES
_FRONT, _BACK = shuffler(range(8)), shuffler(range(15, 7, -1))


@routine
def _sample(
    space: Array, octaves: Array, blob: Array, angle: int, radii: Array, blurs: Array, out: Array
) -> None:
    """Interpolate rings around a blob, repeating the frame's edges."""
    scale = int(blob[SCALE])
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
        x = minimum(maximum((cosines * radius + blob[X]) * shrink, 0), width - 1.001)
        y = minimum(maximum((sines * radius + blob[Y]) * shrink, 0), height - 1.001)
        column, row = convert(x, np.int32), convert(y, np.int32)
        store(offsets, SPOKES * ring, row * pitch + column + (octaves[octave, 0] + level * height * pitch))
        store(rights, SPOKES * ring, x - convert(column, np.float32))
        store(downs, SPOKES * ring, y - convert(row, np.float32))
        pitches[ring] = pitch
    upper, lower = local(np.int16, _PAIRS), local(np.int16, _PAIRS)
    for ring in range(len(radii)):
        for spoke in range(SPOKES):
            lane = np.uint64(SPOKES * ring + spoke)
            store(upper, lane + lane, load(space, offsets[lane], 2))
            store(lower, lane + lane, load(space, offsets[lane] + pitches[ring], 2))
    for at in range(0, len(radii) * SPOKES, 8):
        top, bottom = _between(upper, at, rights), _between(lower, at, rights)
        store(out, at, top + (bottom - top) * load(downs, at, 8))


@inline
def _between(pairs: Array, at: int, shares: Array) -> Any:
    both = view(load(pairs, 2 * at, 16), np.int32)
    left, right = convert(both & 0xFFFF, np.float32), convert(both >> 16, np.float32)
    return left + (right - left) * load(shares, at, 8)


@inline
def _store_patch(samples: Array, patches: Array, start: int) -> None:
    """Normalise the samples, and store the sums and the differences of those that a mirror exchanges."""
    sums = squares = splat(0, np.float32, SPOKES)
    for ring in range(RINGS):
        sums += load(samples, SPOKES * ring, SPOKES)
    mean = total(sums) / _SAMPLES
    for ring in range(RINGS):
        centred = load(samples, SPOKES * ring, SPOKES) - mean
        squares += centred * centred
    gain = DEVIATION / np.sqrt(total(squares) / _SAMPLES + 1)
    for ring in range(RINGS):
        values = convert(convert((load(samples, SPOKES * ring, SPOKES) - mean) * gain, np.int32), np.int16)
        store(patches, start + 8 * ring, _FRONT(values) + _BACK(values))
        store(patches, start + HALF + 8 * ring, _FRONT(values) - _BACK(values))


@routine
def sample_patches(
    space: Array, octaves: Array, blobs: Array, first_scale: int, places: Array, patches: Array
) -> None:
    """Fill each blob's rows of `places` and `patches`. `first_scale` is the scale byte of the smallest sigma."""
    samples = local(np.float32, _SAMPLES)
    for at in range(len(blobs)):
        _sample(space, octaves, blobs[at], 0, COMPASS_RADII, COMPASS_BLURS, samples)
        rings = load(samples, 0, SPOKES) + load(samples, SPOKES, SPOKES)
        x, y = total(rings * load(COSINES, 0, SPOKES)), total(rings * load(COSINES, 192 * SPOKES, SPOKES))
        places[at, 0] = int((blobs[at, X] + 0.5) * 256 / octaves[0, 1])
        places[at, 1] = int((blobs[at, Y] + 0.5) * 256 / octaves[0, 2])
        places[at, 2] = first_scale + int(blobs[at, SCALE])
        places[at, 3] = int(math.atan2(np.float64(y), np.float64(x)) * (128 / np.pi) + 256.5) & 255
    for at in range(len(blobs)):  # a loop of its own, so that the CPU need not wait for each angle
        _sample(space, octaves, blobs[at], np.int64(places[at, 3]), RADII, BLURS, samples)  # type: ignore[arg-type]
        _store_patch(samples, patches, 2 * HALF * at)

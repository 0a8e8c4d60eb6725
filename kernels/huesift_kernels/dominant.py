"""Up to eight dominant colours: k-means on a 16x16 grid of pixels, seeded at the fullest RGB bins."""

import numpy as np

from huesift_kernels.colour import PIXELS, SIDE
from huesift_kernels.histograms import RGB_BINS
from huesift_kernels.jit import Array, inline, routine
from huesift_kernels.simd import convert, every, largest, load, minimum, splat, store
from huesift_kernels.stack import local

DOMINANT_COLOURS = 8
#: Seeds start inside their clusters, so colours barely move after two rounds.
ROUNDS = 2
_SAMPLES = 256
_BIN_ORDER = np.arange(RGB_BINS, dtype=np.int32)[::-1].copy()


@inline
def _take_fullest(keys: Array) -> tuple[int, int]:
    """The index and count of the largest of 64 keys (64 * count + 63 - index), which is then cleared."""
    key = largest(load(keys, 0, RGB_BINS))
    keys[63 - key % 64] = 0
    return 63 - key % 64, key // 64


@routine
def store_dominant(planes: Array, rgb: Array, out: Array, start: int) -> None:
    """Write (red, green, blue, 255 * share) by falling share. Unused entries repeat the first, at share 0."""
    samples, packed = local(np.float32, 768), local(np.int64, _SAMPLES)
    for y in range(16):
        fields = splat(1 << 48, np.int64, 16)  # a count and three sums, 16 bits each
        for channel in range(3):
            levels = every(load(planes, channel * PIXELS + (4 * y + 2) * SIDE, SIDE), 2, 4)
            store(samples, channel * _SAMPLES + 16 * y, convert(levels, np.float32))
            fields |= convert(levels, np.int64) << 16 * channel
        store(packed, 16 * y, fields)

    keys, centres = local(np.int32, RGB_BINS), local(np.int32, 24)
    store(keys, 0, load(rgb, 0, RGB_BINS) * 64 + load(_BIN_ORDER, 0, RGB_BINS))
    used = 0
    while used < DOMINANT_COLOURS:
        seed, pixels = _take_fullest(keys)
        if pixels == 0:
            break
        for channel in range(3):
            centres[3 * used + channel] = (seed >> 4 - 2 * channel & 3) * 64 + 32
        used += 1

    nearest, sums = local(np.int32, _SAMPLES), local(np.int64, DOMINANT_COLOURS)
    for _ in range(ROUNDS):
        for at in range(0, _SAMPLES, 32):
            best = splat(1 << 24, np.float32, 32)  # 8 * squared distance + centre, exact in float32
            for centre in range(used):
                red = load(samples, at, 32) - centres[3 * centre]
                green = load(samples, _SAMPLES + at, 32) - centres[3 * centre + 1]
                blue = load(samples, 2 * _SAMPLES + at, 32) - centres[3 * centre + 2]
                best = minimum(best, (red * red + green * green + blue * blue) * 8 + centre)
            store(nearest, at, convert(best, np.int32) & 7)
        store(sums, 0, splat(0, np.int64, DOMINANT_COLOURS))
        for at in range(_SAMPLES):
            sums[np.uint32(nearest[at])] += packed[at]
        for centre in range(used):
            members = sums[centre] >> 48
            for channel in range(3 if members else 0):
                centres[3 * centre + channel] = int((sums[centre] >> 16 * channel & 0xFFFF) / members + 0.5)

    store(keys, 0, splat(0, np.int32, RGB_BINS))
    for centre in range(used):
        keys[centre] = 64 * (sums[centre] >> 48) + 63 - centre
    for place in range(start, start + 4 * DOMINANT_COLOURS, 4):
        centre, members = _take_fullest(keys)
        for channel in range(3):
            out[place + channel] = centres[3 * centre + channel] if members else out[start + channel]
        out[place + 3] = (255 * members + _SAMPLES // 2) // _SAMPLES

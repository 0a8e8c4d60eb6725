"""The embedding network: from features to an int8 vector of fixed length, in integer arithmetic.

The vector's first half, the kind, tells subjects apart and comes through a hidden layer. Its second half, the look,
is a linear map of colour histograms, and changes little between shots of one object.
"""

import numpy as np

from huesift_kernels.jit import Array, routine
from huesift_kernels.simd import convert, load, madd, maximum, minimum, splat, store, total
from huesift_kernels.stack import local
from huesift_kernels.texture import COLOURS_START, TEXTURE_FEATURES

#: Three layers' int8 weights, each followed by its float32 terms: a scale and a bias for each unit.
Layers = tuple[Array, Array, Array, Array, Array, Array]

#: The texture features, then the row's rgb, hsv, edges, dominant and layout, then four zeros.
FEATURES = TEXTURE_FEATURES + 448
#: The look is made from features that start here.
LOOK_START = COLOURS_START
#: The look's weight in a score. More finds other shots of an object better; less, other pictures of a class.
LOOK_SHARE = 0.5
#: The most units in a layer.
MAX_UNITS = 256
#: Hidden values are capped here, so that no sum of them passes 31 bits.
HIDDEN_CAP = 4095


@routine
def _dense(inputs: Array, weights: Array, terms: Array, out: Array) -> None:
    """`(weights @ inputs) * terms[0] + terms[1]`, for int16 inputs and int8 weights of (4 m, 16 n)."""
    size = weights.shape[1]
    for unit in range(0, len(weights), 4):
        a = b = c = d = splat(0, np.int32, 8)
        for at in range(unit * size, (unit + 1) * size, 16):
            values = load(inputs, at - unit * size, 16)
            a += madd(values, convert(load(weights, at, 16), np.int16))
            b += madd(values, convert(load(weights, at + size, 16), np.int16))
            c += madd(values, convert(load(weights, at + 2 * size, 16), np.int16))
            d += madd(values, convert(load(weights, at + 3 * size, 16), np.int16))
        out[unit], out[unit + 1], out[unit + 2], out[unit + 3] = total(a), total(b), total(c), total(d)
    for unit in range(0, len(weights), 4):
        store(out, unit, load(out, unit, 4) * load(terms, unit, 4) + load(terms, len(weights) + unit, 4))


@routine
def store_rounded(values: Array, size: int, length: int, out: Array, start: int) -> None:
    """Round `values[:size]`, a vector of that length, to int8 lanes that have exactly the same length.

    With equal lengths, the dot product is largest between a vector and itself. Plain rounding misses the
    length a little, so a few lanes are changed by one. Raising a lane from level a, and lowering
    another from level b, adds 2 * (a - b + 1) to the sum of squares.
    """
    levels, lanes, gap = local(np.int32, MAX_UNITS), local(np.uint8, 128), length * length
    for at in range(size):
        levels[at] = min(int(abs(values[at]) + 0.5), 127)
        gap -= levels[at] * levels[at]
    for lane in range(size):
        store(lanes, 0, splat(255, np.uint8, 128))  # for each level, a lane that is at it
        for at in range(size):
            lanes[levels[at]] = at
        for up in range(size if gap and gap % 2 == 0 else 0):
            level = levels[up] + 1 - gap // 2
            if levels[up] < 127 and 0 < level < 128 and lanes[level] < size and lanes[level] != up:
                levels[up] += 1
                levels[lanes[level]] -= 1
                gap = 0
                break
        if gap == 0:
            break
        step = 1 if gap > 0 else -1  # no pair fits yet: each lane in turn takes a step towards the length
        if 0 <= levels[lane] + step <= 127:
            gap -= 2 * step * levels[lane] + 1
            levels[lane] += step
    for at in range(size):
        out[start + at] = -levels[at] if values[at] < 0 else levels[at]


@routine
def _normalise(values: Array, size: int, length: float) -> None:
    """Scale `values[:size]` to a length."""
    squares = splat(0, np.float32, 8)
    for at in range(0, size, 8):
        squares += load(values, at, 8) * load(values, at, 8)
    scale = length / np.sqrt(max(np.float64(total(squares)), 1e-30))
    for at in range(0, size, 8):
        store(values, at, load(values, at, 8) * scale)


@routine
def store_embedding(features: Array, network: Layers, length: int, out: Array, start: int) -> None:
    """Run FEATURES bytes through the network, and write a vector of that length into `out[start:]`."""
    first, first_terms, second, second_terms, look, look_terms = network
    inputs, hidden, values = (
        local(np.int16, FEATURES),
        local(np.int16, MAX_UNITS),
        local(np.float32, MAX_UNITS),
    )
    for at in range(0, FEATURES, 16):
        store(inputs, at, convert(load(features, at, 16), np.int16))
    _dense(inputs, first, first_terms, values)
    for at in range(0, len(first), 16):
        store(hidden, at, convert(minimum(maximum(load(values, at, 16), 0), HIDDEN_CAP), np.int16))
    _dense(hidden, second, second_terms, values)
    _dense(inputs[LOOK_START:], look, look_terms, values[len(second) :])
    _normalise(values, len(second), length * np.sqrt(1 - LOOK_SHARE))
    _normalise(values[len(second) :], len(look), length * np.sqrt(LOOK_SHARE))
    store_rounded(values, len(second) + len(look), length, out, start)

"""From a patch to 64 bits: the signs of a network with one hidden layer, in integers.

Hidden units come in pairs, each the mirror image of the other. A pair's sum is the same for a mirrored patch and
gives the high 32 bits; its difference changes sign and gives the low 32.
"""

from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, routine
from huesift_kernels.patches import HALF
from huesift_kernels.simd import bits, convert, load, madd, maximum, shuffler, splat, store, view

#: Pairs of hidden units.
HIDDEN = 128
#: Weights are in units of one over 2 to this power.
WEIGHT_BITS = 10
#: The first layer's weights and biases, and the second's weights and thresholds.
Network = tuple[Array, Array, Array, Array]
_REPEAT = shuffler([0] * 32)


@inline
def _dense(inputs: Array, start: int, length: int, weights: Array, first: int) -> Any:
    """32 outputs, from the weights at `first`, which are laid out as (pair of inputs, output, 2)."""
    sums = splat(0, np.int32, 32)
    for at in range(0, length, 2):
        pair = _REPEAT(view(load(inputs, start + at, 2), np.int32))
        sums += madd(view(pair, np.int16), load(weights, first + 32 * at, 64))
    return sums


@routine
def encode_patches(patches: Array, network: Network, hidden: Array, codes: Array) -> None:
    """Fill `codes`. `hidden` is scratch for 2 * HIDDEN values a patch."""
    first, biases, second, thresholds = network
    for unit in range(0, HIDDEN, 32):  # the outer loop, so that these units' weights stay in the cache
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

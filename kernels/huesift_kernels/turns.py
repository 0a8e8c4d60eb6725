"""The 8 mirrors and quarter turns of a picture, applied to its 8x8 DCT.

A turn is a number from 0 to 7. It first transposes (bit 2), then flips left to right (bit 0) and top to bottom (bit 1).
"""

from typing import Any

import numpy as np

from huesift_kernels.jit import inline
from huesift_kernels.simd import load, shuffler

_V, _U = np.divmod(np.arange(64), 8)
transposed = shuffler(_U * 8 + _V)
#: A flip negates the odd frequencies along its axis.
SIGNS = np.array([(-1) ** (_U * (flip & 1) + _V * (flip >> 1)) for flip in range(4)], np.int16)
#: `vector[UNTURN_ORDER[t]] * UNTURN_SIGNS[t]` undoes turn t.
UNTURN_ORDER = np.array([_U * 8 + _V if turn & 4 else _V * 8 + _U for turn in range(8)])
UNTURN_SIGNS = np.array([SIGNS[turn & 3][UNTURN_ORDER[turn]] for turn in range(8)], np.int8)


@inline
def turned(coefficients: Any, turn: int) -> Any:
    """A vector of 64 int16 coefficients, turned."""
    if turn & 4:
        coefficients = transposed(coefficients)
    return coefficients * load(SIGNS, (turn & 3) * 64, 64)

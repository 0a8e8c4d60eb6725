"""The learned projection from histograms to the palette vector. `bench/fit_palette.py` makes it."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

WEIGHTS_FILE = Path(__file__).with_name("palette.npy")


@functools.cache
def palette_weights() -> NDArray[np.int16]:
    """The weights, laid out for the kernel."""
    weights: NDArray[np.int16] = np.load(WEIGHTS_FILE)
    return weights

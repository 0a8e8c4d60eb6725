import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from huesift_kernels.condition import DIRECTIONS, measure
from tests.twins import condition as twin


@pytest.mark.parametrize("shape", [(18, 18), (19, 50), (83, 101), (130, 163)])
@pytest.mark.parametrize("sigma", [0, 1, 3])
def test_measures_match_the_twin(shape, sigma):
    coarse = np.random.default_rng(sigma).integers(
        0, 256, (shape[0] // 5 + 1, shape[1] // 5 + 1, 3), np.uint8
    )
    pixels = gaussian_filter(coarse.repeat(5, 0).repeat(5, 1)[: shape[0], : shape[1]], (sigma, sigma, 0))
    tiles = np.empty((-((2 - shape[0]) // 16) * -((2 - shape[1]) // 16), 2, DIRECTIONS), np.float32)
    found = measure(pixels, np.empty(pixels.size // 3, np.int16), tiles)
    assert found == pytest.approx(twin.measure(pixels), rel=1e-3, abs=1e-3)

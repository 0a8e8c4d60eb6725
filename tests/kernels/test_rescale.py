import numpy as np
import pytest

from huesift_kernels.rescale import rescale
from tests.twins import rescale as twin


@pytest.mark.parametrize("seed", range(5))
def test_rescale_matches_its_twin(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (*rng.integers(9, 50, 2), 3), np.uint8)
    tables = []
    for size in pixels.shape[:2]:
        count, taps = rng.integers(1, 30), rng.integers(1, 9)
        tables += (
            rng.integers(0, size - taps + 1, count),
            rng.normal(1 / taps, 0.2, (count, taps)).astype("f4"),
        )
    wanted = twin.rescale(pixels, *tables)
    rows, out = pixels.reshape(len(pixels), -1), np.empty(wanted.shape, np.uint8)
    scratch = np.zeros(rows.shape[1] + 1, "f4"), np.empty(4 * out.shape[1], "u1")
    rescale(rows, *tables, *scratch, out.reshape(len(out), -1))
    assert abs(out - wanted).max() < 0.51

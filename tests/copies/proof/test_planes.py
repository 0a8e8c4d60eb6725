"""The kernels of the proof against plain NumPy."""

import numpy as np
import pytest

from huesift.copies.proof.blocks import split, windows
from huesift.copies.proof.containment import _sums
from huesift.copies.proof.planes import averaged, contiguous, luma_windows, to_ycc
from huesift.decode.picture import upright

TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])


def picture(seed):
    rng = np.random.default_rng(seed)
    return rng.integers(0, 256, (*rng.integers(20, 150, 2), 3), np.uint8)


@pytest.mark.parametrize("cut", [0, 3])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_turned_views(orientation, cut):
    view = upright(picture(orientation)[:, cut:], orientation)
    corners = np.array([0, len(view) - 5]), np.array([view.shape[1] - 9, 0])
    wanted = view @ TO_YCC.T + (0, 128, 128)
    assert np.array_equal(contiguous(view), view)
    assert abs(np.dstack(to_ycc(view)) - wanted).max() < 0.501
    assert np.allclose(luma_windows(view, corners, (5, 9)), windows(wanted[..., 0], corners, (5, 9)))


@pytest.mark.parametrize("factors", [(2, 2), (1, 2), (2, 1), (2, 4), (1, 3)])
def test_averaged(factors):
    plane, (down, across) = picture(sum(factors))[..., 0].copy(), factors
    padded = np.pad(plane, ((0, -len(plane) % down), (0, -plane.shape[1] % across)), "edge")
    assert np.allclose(
        averaged(plane, factors), padded.reshape(len(padded) // down, down, -1, across).mean((1, 3))
    )


@pytest.mark.parametrize("seed", range(3))
def test_block_sums(seed):
    ours, theirs, _ = np.moveaxis(picture(seed), 2, 0)
    errors, levels = split(ours - theirs.astype(float), "constant"), split(theirs - 128.0)
    assert np.allclose(_sums(ours, theirs), [part.sum(1) for part in (errors, errors**2, levels, levels**2)])

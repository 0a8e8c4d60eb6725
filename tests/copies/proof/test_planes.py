"""The kernels of the proof against plain NumPy."""

import numpy as np
import pytest

from huesift.copies.proof.blocks import blocks_at, dct, split, windows
from huesift.copies.proof.containment import _excess, _sums, _unblurred
from huesift.copies.proof.planes import averaged, contiguous, luma_windows, planar, to_ycc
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
def test_block_sums_and_excess(seed):
    ours, theirs, _ = planar(picture(seed))
    assert np.array_equal(theirs, picture(seed)[..., 1])
    levels = split(theirs - 128.0)
    errors, shows = blocks_at(ours - theirs.astype(float), np.arange(len(levels)))
    assert np.array_equal(errors, split(ours - theirs.astype(float))) and shows.sum() == ours.size
    errors, allowed = errors * shows, np.arange(64, dtype=np.float32)
    quarters = errors.reshape(-1, 2, 4, 2, 4).mean((2, 4)).reshape(-1, 4)
    parts = errors, errors**2, levels, levels**2, quarters**2
    assert np.allclose(_sums(ours, theirs), [part.sum(1) for part in parts])
    excess = np.linalg.norm((abs(dct(errors)) - allowed).clip(0), axis=1)
    assert np.allclose(_excess(ours, theirs, allowed), excess, atol=0.01)


@pytest.mark.parametrize("factors", [(2, 2), (1, 2), (2, 1)])
def test_unblurring_undoes_libjpegs_interpolation(factors):
    plane = blurred = picture(0)[..., 0].astype(np.float32)
    for factor in factors:
        padded = np.pad(blurred, ((1, 1), (0, 0)), "edge")
        blurred = ((padded[:-2] + 6 * blurred + padded[2:]) / 8 if factor == 2 else blurred).T
    assert np.allclose(_unblurred(np.ascontiguousarray(blurred), factors), plane, atol=1.5)  # 7 taps

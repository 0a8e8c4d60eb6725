import numpy as np
import pytest

from huesift.copies.pixels import pyramid
from huesift.copies.pixels.tiles import flow
from huesift.copies.transform import Transform
from huesift_kernels import tiles
from tests.twins import pixels as twin

pytestmark = pytest.mark.parametrize("shape", [(16, 16), (17, 29), (45, 32)])


def noise(shape, seed=0):
    return np.random.default_rng(seed).uniform(0, 255, shape).astype(np.float32)


def alike(shape):
    return noise(shape), 0.7 * noise(shape) + 0.2 * noise(shape, 1)


def test_luminance(shape):
    pixels = noise((*shape, 3)).astype(np.uint8)
    np.testing.assert_allclose(pyramid.luminance(pixels), twin.luminance(pixels), atol=1e-3)


@pytest.mark.parametrize("halve", [False, True])
def test_smooth(shape, halve):
    plane = noise(shape)
    np.testing.assert_allclose(pyramid.smooth(plane, halve=halve), twin.smooth(plane, halve), atol=1e-3)


@pytest.mark.parametrize(("taps", "rim"), [(1, 2.0), (2, -1.0), (3, np.inf)])
@pytest.mark.parametrize("perspective", [(0, 0), (0.0041, -0.0029)])
def test_warp(shape, taps, rim, perspective):
    plane, where = noise((30, 25)), Transform(0.9137, -0.2071, 1.3013, 0.1519, 1.1093, -3.4007, *perspective)
    warped = pyramid.sample(plane, where, shape, taps=taps, rim=rim)
    np.testing.assert_allclose(warped, twin.warp(plane, where, taps, rim, shape), atol=0.01)
    assert np.isnan(warped).any() == (rim < np.inf)


def test_fit_flow(shape):
    a, b = alike(shape)
    fit, normal, shifts = flow(a, b)
    expected, expected_shifts, expected_fit = twin.fit_flow(a.astype(float), b.astype(float))
    np.testing.assert_allclose(shifts.reshape(2, -1), expected_shifts, atol=1e-3)
    np.testing.assert_allclose(normal, expected, rtol=1e-3, atol=0.02)
    assert fit == pytest.approx(expected_fit, abs=1e-4)


@pytest.mark.parametrize("tone", [(1.0, 1.0, 0.0), (1.2, 1.6, -0.2)])
def test_compare_tiles(shape, tone):
    out, (a, b) = (
        np.empty((tiles.FIGURES, (shape[0] + 5) // 8, (shape[1] + 5) // 8), np.float32),
        alike(shape),
    )
    tiles.compare_tiles(a, b, *tone, out)
    expected = twin.compare_tiles(a.astype(float), b.astype(float), *tone)
    np.testing.assert_allclose(out.reshape(tiles.FIGURES, -1), expected, rtol=1e-3, atol=0.01)


def test_chroma(shape):
    pixels = noise((shape[0] + 9, shape[1] + 8, 3)).astype(np.uint8)
    planes = [channel.plane(0) for channel in pyramid.Pyramid(pixels).chroma()]
    np.testing.assert_allclose(planes, twin.chroma(pixels), atol=1e-3)

"""Twins of the plane and tile kernels."""

import numpy as np
from scipy.ndimage import correlate1d, laplace, map_coordinates

from huesift_kernels import tiles as tuning


def luminance(pixels):
    return pixels @ [0.299, 0.587, 0.114]


def smooth(plane, halve):
    taps, origin = (np.array([1, 3, 3, 1]) / 8, -1) if halve else (np.array([1, 2, 1]) / 4, 0)
    rows, columns = plane.shape
    for axis in (0, 1):
        plane = correlate1d(plane, taps, axis, mode="nearest", origin=origin)
    return plane[: rows - 1 : 2, : columns - 1 : 2] if halve else plane


def warp(plane, terms, taps, rim, shape):
    (a, b, c, d, e, f, g, h), (rows, columns) = terms, shape
    v, u = (np.indices((rows * taps, columns * taps)) + 0.5) / taps - 0.5
    x, y = np.array([a * u + b * v + c, d * u + e * v + f]) / (g * u + h * v + 1)
    values = map_coordinates(plane, [y, x], order=1, mode="nearest")
    values[np.max([-x, -y, x - plane.shape[1] + 1, y - plane.shape[0] + 1], axis=0) >= rim] = np.nan
    return values.reshape(rows, taps, columns, taps).mean((1, 3))


def tiles_of(plane):
    counts = [(size + 5) // 8 for size in plane.shape]
    tops, lefts = (
        1 + np.arange(n) * (size - 10) // max(n - 1, 1) for n, size in zip(counts, plane.shape, strict=True)
    )
    return [np.s_[y : y + 8, x : x + 8] for y in tops for x in lefts]


def fit_flow(a, b):
    normal, shifts, fits, weights = np.zeros((9, 8)), [], [], []
    slopes_a, slopes_b, size = (
        np.array(np.gradient(a)[::-1]),
        np.array(np.gradient(b)[::-1]),
        np.array(a.shape[::-1]),
    )
    for tile in tiles_of(a):
        u, v = a[tile] - a[tile].mean(), b[tile] - b[tile].mean()
        va, vb = u.var() + tuning._ROUNDING, v.var() + tuning._ROUNDING
        gain, fit = (
            np.clip(np.sqrt(va / vb), 1 / tuning._MAX_GAIN, tuning._MAX_GAIN),
            (u * v).mean() / np.sqrt(va * vb),
        )
        slopes = (slopes_a[:, *tile] + gain * slopes_b[:, *tile]).reshape(2, 64) / 2
        slopes -= slopes.mean(1, keepdims=True)
        hessian, errors = slopes @ slopes.T, slopes @ (u - gain * v).ravel()
        shifts.append(
            np.linalg.solve(hessian + (tuning._APERTURE * hessian.trace() + 1 / 16) * np.eye(2), errors)
        )
        place = (2 * np.array([tile[1].start, tile[0].start]) + 8) / size - 1
        jacobian = np.hstack([np.kron(np.eye(2), [*place, 1]), np.outer(place * size, place) / size.sum()])
        weight = max(fit, 0.1) ** 2 * 2 / (va + gain**2 * (vb - tuning._ROUNDING) + tuning._ROUNDING)
        weight /= 2 - 2 * fit + tuning._RESAMPLING
        normal += weight * np.vstack([jacobian.T @ hessian, errors]) @ jacobian
        fits.append(fit)
        weights.append(min(u.std(), v.std()))
    return normal, np.transpose(shifts), np.average(fits, weights=weights)


def compare_tiles(a, b, gain, slack, blur):
    figures, fine_a, fine_b = [], laplace(a), gain * laplace(b)
    for tile in tiles_of(a):
        u, v, p, q = a[tile], b[tile], fine_a[tile], fine_b[tile]
        own = np.clip(np.sqrt((u.var() + 1) / (v.var() + 1)), gain / slack, gain * slack)
        error = u - own * v - (slack > 1) * (u - own * v).mean() - blur * (p + q) / 2
        moments = u.mean(), v.mean(), u.var(), v.var(), (u * v).mean() - u.mean() * v.mean()
        energies = (p * p).mean(), (q * q).mean(), (p * q).mean(), (error * error).mean()
        peaks = max(error.max(), 0), max(-error.min(), 0)
        figures.append(
            [*moments, u.min(), v.min(), u.max(), v.max(), *energies, *peaks, (error * (p + q) / 2).mean()]
        )
    return np.transpose(figures)


def chroma(pixels):
    rows, columns = pixels.shape[0] // 2, pixels.shape[1] // 2
    blocks = pixels[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2, 3).mean((1, 3))
    return blocks @ [-0.1687, -0.3313, 0.5], blocks @ [0.5, -0.4187, -0.0813]

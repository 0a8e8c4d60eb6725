"""Twins of the keypoint kernels. A scale space is a list of octaves, each an array (levels, rows, columns)."""

import numpy as np
from scipy import ndimage

from huesift_kernels import blobs as b
from huesift_kernels import patch_codes, salience
from huesift_kernels import patches as p
from huesift_kernels import scale_space as s


def halve(pixels):
    even = np.pad(pixels.astype(int), ((0, len(pixels) % 2), (0, pixels.shape[1] % 2), (0, 0)), "edge")
    return (even[::2, ::2] + even[::2, 1::2] + even[1::2, ::2] + even[1::2, 1::2] + 2) // 4


def flat_share(pixels):
    rows = pixels[:: len(pixels) // salience.SAMPLED_ROWS + 1]
    runs = [row[x : x + 9] for row in rows for x in range(0, len(row) - 8, 8)]
    return np.mean([(run == run[0]).all() for run in runs])


def gray(pixels, width, height):
    def weights(source, size):
        span = max(source / size, 1)
        lows = np.clip((np.arange(size) + 0.5) * source / size - span / 2, 0, source - span)[:, None]
        return (np.minimum(np.arange(source) + 1, lows + span) - np.maximum(np.arange(source), lows)).clip(
            0
        ) / span

    luminance = pixels.astype(float) @ [s.RED, s.GREEN, s.BLUE]
    return weights(len(pixels), height) @ luminance @ weights(pixels.shape[1], width).T


def _blur(plane, taps):
    for _ in range(2):
        padded = np.pad(plane, ((4, 4), (0, 0)), "edge")
        shifted = [padded[at : at + len(plane)] for at in range(9)]
        terms = [shifted[4], *(shifted[4 - tap] + shifted[4 + tap] for tap in range(1, 5))]
        plane = (sum(term * int(tap) >> 16 for term, tap in zip(terms, taps, strict=True)) + 2).T
    return plane


def scale_space(plane):
    octaves, plane = [], _blur(plane.astype(int), s.TAPS[0])
    while len(octaves) < s.MAX_OCTAVES and min(plane.shape) >= s.MIN_SIDE:
        levels = [plane]
        for taps in s.TAPS[1:]:
            levels.append(_blur(levels[-1], taps))
        octaves.append(np.array(levels))
        plane = levels[s.STEPS][::2, ::2]
    return octaves


def _derivatives(cube):
    """The gradient and the Hessian at the centre of a 3x3x3 array."""
    gradient = np.array([np.gradient(cube, axis=axis)[1, 1, 1] for axis in range(3)])
    hessian = np.array(np.gradient(np.array(np.gradient(cube)), axis=(1, 2, 3)))[..., 1, 1, 1]
    np.fill_diagonal(hessian, [np.diff(cube, 2, axis).take(0, axis)[1, 1] for axis in range(3)])
    return gradient, hessian


def _inset(x, y, shape):
    return np.min([x, y, shape[1] - 1 - x, shape[0] - 1 - y], axis=0)


def blobs(octaves):
    found = []
    for octave, planes in reversed(list(enumerate(octaves))):
        xx, yy = np.diff(planes, 2, 2)[:, 1:-1], np.diff(planes, 2, 1)[:, :, 1:-1]
        xy = (planes[:, 2:, 2:] + planes[:, :-2, :-2] - planes[:, 2:, :-2] - planes[:, :-2, 2:]) / 4
        response = abs(xx * yy - xy * xy) * b.NORMS[:, None, None]
        peaks = response >= ndimage.maximum_filter(response, 3).clip(b.FLOOR)
        for y, level, x in np.argwhere(peaks[1:-1, 1:-1, 1:-1].swapaxes(0, 1)):
            gradient, hessian = _derivatives(response[level : level + 3, y : y + 3, x : x + 3])
            step = -np.linalg.solve(hessian, gradient)
            if np.linalg.det(hessian) >= 0 or abs(step).max() >= 1:
                step = -gradient / hessian.diagonal()
            scale = int((octave + (level + 1 + step[0]) / s.STEPS) * b.SCALE_STEPS + 0.5)
            across, down = (x + 2 + step[2]) * 2**octave, (y + 2 + step[1]) * 2**octave
            if _inset(across, down, octaves[0].shape[1:]) >= b.MARGIN * b.SIGMAS[scale]:
                found.append((across, down, scale, response[level + 1, y + 1, x + 1] ** 0.5))
    return np.array(found).reshape(-1, 4)


def scores(plane, blobs):
    x, y, scale, contrast = blobs.T.astype(float)
    sigma, here = b.SIGMAS[scale.astype(int)], plane[:-2, :-2].astype(int)
    across = np.maximum(abs(plane[:-2, 1:-1] - here), abs(plane[:-2, 2:] - here))
    down = np.maximum(abs(plane[1:-1, :-2] - here), abs(plane[2:, :-2] - here))
    flat = np.minimum(across, down) <= salience.FLAT
    boxes = np.array([x + 0.5, y + 0.5, salience.FLAT_REACH * sigma + salience.FLAT_MARGIN], int).T
    shares = [flat[max(j - r - 1, 0) : j + r, max(i - r - 1, 0) : i + r].mean() for i, j, r in boxes]

    def tent(share):
        position = (share * salience.GRID - 0.5).clip(0, salience.GRID - 1)
        return (1 - abs(position[:, None] - np.arange(salience.GRID))).clip(0)

    nodes = (tent(x / plane.shape[1])[:, None] * tent(y / len(plane))[..., None]).reshape(len(x), -1)
    strength = (contrast * sigma**0.5) ** 0.75
    clear = np.minimum(_inset(x, y, plane.shape) / sigma, salience.CLEAR)
    textured = 1 - np.minimum(shares, salience.MOST_FLAT)
    relative = strength / (nodes @ (strength @ nodes)) ** 0.75
    return relative * np.minimum(sigma, salience.SHARP) * clear**2 * textured**8


def _rings(octaves, blob, angle, radii, blurs):
    x, y, scale, _ = blob
    spokes = np.exp(2j * np.pi * (angle / 256 + (np.arange(p.SPOKES) + 0.5) / p.SPOKES))
    rings = []
    for radius, blur in zip(radii, blurs, strict=True):
        plane = max(int(scale * s.STEPS / b.SCALE_STEPS + 0.5) + blur, 0)
        octave = min(max(plane - 1, 0) // s.STEPS, len(octaves) - 1)
        values = octaves[octave][min(plane - s.STEPS * octave, s.LEVELS - 1)].astype(float)
        points = (x + 1j * y + spokes * radius * b.SIGMAS[int(scale)]) / 2**octave
        rings.append(ndimage.map_coordinates(values, [points.imag, points.real], order=1, mode="nearest"))
    return np.array(rings), spokes


def angle(octaves, blob):
    """In 256ths of a turn, not rounded."""
    rings, spokes = _rings(octaves, blob, 0, p.COMPASS_RADII, p.COMPASS_BLURS)
    return np.angle(rings.sum(0) @ spokes) * 128 / np.pi


def patch(octaves, blob, angle):
    rings, _ = _rings(octaves, blob, angle, p.RADII, p.BLURS)
    rings = (rings - rings.mean()) * p.DEVIATION / np.sqrt(rings.var() + 1)
    front, back = rings[:, :8], rings[:, :7:-1]
    return np.concatenate([front + back, front - back]).ravel()


def codes(patches, network):
    first, second = (
        layer.transpose(0, 2, 4, 1, 3).reshape(2, 2 * layer.shape[2], -1).astype(int)
        for layer in network[::2]
    )
    even, odd = patches[:, : p.HALF] @ first[0] + network[1], patches[:, p.HALF :] @ first[1]
    plain, mirrored = ((even + sign * odd).clip(0) >> patch_codes.WEIGHT_BITS for sign in (1, -1))
    signs = np.hstack([(plain - mirrored) @ second[1] > 0, (plain + mirrored) @ second[0] > network[3]])
    return np.packbits(signs, axis=1, bitorder="little").view("<u8")[:, 0]

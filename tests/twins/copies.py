"""Twins of the prefilter, top-k, border, window, alignment and copy descriptor kernels."""

import numpy as np
from scipy.fft import dctn
from scipy.ndimage import map_coordinates

from huesift_kernels import align as tuning
from huesift_kernels.windows import WEIGHTS


def bhattacharyya(shares, query):
    with np.errstate(divide="ignore"):
        return -np.log(np.sqrt(shares.astype(np.float64) * query).sum(axis=1))


def prefilter(hues, qualifiers, hue, qualifier, hue_min, hue_max, qualifier_min):
    by_hue, by_qualifier = bhattacharyya(hues, hue), bhattacharyya(qualifiers, qualifier)
    kept = (by_hue < hue_min) | ((by_hue < hue_max) & (by_qualifier < qualifier_min))
    edges = (by_hue, hue_min), (by_hue, hue_max), (by_qualifier, qualifier_min)
    return kept, np.any([np.isclose(*edge, rtol=0, atol=1e-9) for edge in edges], axis=0)


def turn_picture(picture, turn):
    picture = picture.T if turn & 4 else picture
    return picture[:: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]


def turn_shape(vector, turn):
    square = vector.reshape(8, 8).T if turn & 4 else vector.reshape(8, 8)
    odd = (-1) ** np.arange(8)
    return (square * (odd if turn & 1 else 1) * (odd[:, None] if turn & 2 else 1)).ravel()


def top(query, vectors, count, hidden):
    dots = vectors.astype(np.int64) @ query.astype(np.int64)
    rows = [row for row in np.argsort(-dots, kind="stable") if not hidden[row]][:count]
    return rows, dots[rows].tolist()


def window_shape(thumb, across, down):
    """Enlarged until the window's edges fall on pixels, then an ordinary DCT."""
    (x, width), (y, height) = np.round(np.array([across, down]) * 800).astype(int)
    large = np.kron(thumb.astype(float), np.ones((25, 25)))[y : y + height, x : x + width]
    shape = (dctn(large, norm="ortho")[:8, :8] * WEIGHTS).ravel()
    return shape / np.linalg.norm(shape)


def _margin(lines):
    lines = abs(lines.astype(int) - lines[0, 0]).max(axis=2)
    strays = lines > 20
    if strays[0].any():
        return 0
    certain = (lines[0] <= 5).all()
    cut = next((at for at in range(1, len(lines)) if strays[at].any()), len(lines))
    edge = next((at for at in range(cut, int(0.4 * len(lines))) if strays[at, [0, -1]].any()), None)
    if edge is not None:
        counts, length = strays.sum(axis=1), lines.shape[1]
        if 10 * counts[max(edge - 2, 0) : edge].min() <= length and counts[edge + 1] >= length // 2:
            cut, certain = edge, certain or edge > cut + 2
    return cut + 1 if certain else 0


def trim(pixels):
    spans = [[0, pixels.shape[0]], [0, pixels.shape[1]]]
    for axis in (1, 0, 1, 0):
        lines = pixels[slice(*spans[0]), slice(*spans[1])].swapaxes(0, axis)
        first, last = spans[axis][0] + _margin(lines), spans[axis][1] - _margin(lines[::-1])
        if last - first >= 8:
            spans[axis] = [first, last]
    return spans[1][0], spans[0][0], spans[1][1], spans[0][1]


def _gradients(picture):
    found = np.zeros((2, *picture.shape))
    found[0, 1:-1, 1:-1] = picture[1:-1, 2:] - picture[1:-1, :-2]
    found[1, 1:-1, 1:-1] = picture[2:, 1:-1] - picture[:-2, 1:-1]
    return found


def _directions(picture):
    gradients = _gradients(picture)
    size = np.hypot(*gradients)
    return (gradients / np.sqrt(size**2 + (tuning.SOFTNESS * size.sum() / 900) ** 2 + 1)).ravel()


def align(outer, inner, warp):
    warp = warp.copy()
    for side, steps in ((16, 8), (32, 4)):
        source, target = (t.reshape(side, -1, side, 32 // side).mean(axis=(1, 3)) for t in (outer, inner))
        y, x = (np.mgrid[:side, :side].reshape(2, -1) + 0.5) / side - 0.5
        points = np.array([x, y, np.ones_like(x)])

        def sample(warp=warp, source=source, points=points, side=side):
            where = ((warp @ points + 0.5) * side - 0.5).clip(0, side - 1.001)
            return map_coordinates(np.floor(source), where[::-1], order=1)

        slopes = (_gradients(target).reshape(2, 1, -1) * side / 2 * points).reshape(6, -1)
        normal = slopes @ slopes.T
        normal += np.eye(6) * (tuning.DAMPING * normal.diagonal()[[0, 1, 3, 4]].mean() + 1e-3)
        for _ in range(steps):
            seen = sample()
            error = (seen - seen.mean()) * target.std() / seen.std() - (target - target.mean()).ravel()
            change = np.linalg.solve(normal, slopes @ error)
            warp -= warp[:, :2] @ change.reshape(2, 3)
            if abs(change).max() < 0.002:
                break
    mine, theirs = _directions(target), _directions(sample().reshape(32, 32))
    return warp, mine @ theirs / np.linalg.norm(mine) / np.linalg.norm(theirs)

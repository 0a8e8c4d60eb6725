import numpy as np
from scipy.ndimage import correlate


def _starts(length, side):
    return [min(start, length - side) for start in range(0, length, side)]


def _squares(plane, side):
    rows, columns = _starts(plane.shape[0], side), _starts(plane.shape[1], side)
    return np.array([plane[y : y + side, x : x + side] for y in rows for x in columns])


def measure(pixels):
    blocks = _squares(pixels.astype(float), 8)
    peak = np.minimum(blocks[:, ::2], blocks[:, 1::2]).max()
    contrast = np.ptp(blocks.mean((1, 2)), axis=0).max()
    grain = np.sqrt(blocks.var((1, 2)).mean())

    gray = ((pixels.astype(int) @ [5, 9, 2] + 8) // 16).astype(float)
    smooth, first, second = np.array([1, 2, 1]) / 4, np.array([-1, 0, 1]) / 2, np.array([1, -2, 1])
    x, y, xx, xy, yy = (
        _squares(correlate(gray, np.outer(down, across))[1:-1, 1:-1], 16)[:, ::2]
        for down, across in [
            (smooth, first),
            (first, smooth),
            (smooth, second),
            (first, first),
            (second, smooth),
        ]
    )
    ratios, steepest = [], []
    for angle in np.arange(16) * np.pi / 16:
        cos, sin = np.cos(angle), np.sin(angle)
        slope = ((cos * x + sin * y) ** 2).mean((1, 2))
        curvature = ((cos * cos * xx + 2 * cos * sin * xy + sin * sin * yy) ** 2).mean((1, 2))
        step = 20 / 128
        noise = min(127, np.quantile(curvature, 0.25, method="inverted_cdf") // step) * step
        ratio = (curvature - 2 * noise) / (slope + noise + (max(contrast, 1) / 22) ** 2)
        ratios.append(max(0, np.sort(ratio)[-min(3, 1 + len(ratio) // 30)]))
        steepest.append(slope.max())
    return peak, contrast, grain, max(ratios) if min(steepest) < max(steepest) / 400 else min(ratios)

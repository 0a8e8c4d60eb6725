"""Statistics of two aligned planes over 8x8 tiles, spread evenly to within a pixel of each edge."""

import math

import numpy as np

from huesift_kernels.jit import Array, inline, kernel
from huesift_kernels.simd import largest, load, maximum, minimum, splat, store, total

#: How many figures `compare_tiles` gives for each tile.
FIGURES = 16
#: Variance that rounding alone leaves in a tile.
_ROUNDING = 0.05
#: Share of a tile's variance that resampling leaves unexplained, however good the warp.
_RESAMPLING = 0.02
#: No edit changes a tile's contrast by a larger factor.
_MAX_GAIN = 3.0
#: A tile's own shift is damped by this share of its gradients' energy, since an edge fixes only one direction.
_APERTURE = 0.05
_UNITS = np.eye(8)


@inline
def _corner(index: int, count: int, size: int) -> int:
    return 1 + index * (size - 10) // max(count - 1, 1)


@inline
def _moments(a: Array, b: Array, at: int) -> tuple[float, float, float, float, float]:
    """Means, variances and covariance. Sums are taken about the first pixel, so float32 is enough."""
    first_a, first_b = total(load(a, at, 1)), total(load(b, at, 1))
    sa = sb = saa = sbb = sab = splat(0, np.float32, 8)
    for _ in range(8):
        u, v = load(a, at, 8) - first_a, load(b, at, 8) - first_b
        sa, sb, saa, sbb, sab = sa + u, sb + v, saa + u * u, sbb + v * v, sab + u * v
        at += a.shape[1]
    ma, mb = total(sa) / 64, total(sb) / 64
    va, vb, cov = total(saa) / 64 - ma * ma, total(sbb) / 64 - mb * mb, total(sab) / 64 - ma * mb
    return ma + first_a, mb + first_b, abs(va), abs(vb), cov


@kernel("normal", "shifts")
def fit_flow(a: Array, b: Array, normal: Array, shifts: Array) -> float:
    """One Lucas-Kanade step: the normal equations of the homography that takes `b` to `a`.

    `normal` is (9, 8), with the right side last. The terms p to w shift (x, y), which run from -1 to 1, by
    (px + qy + r, sx + ty + u) + (vx + wy) (x width, y height) / (width + height) pixels. Each tile has its own gain
    and offset, and counts by how well it fits already. (2, down, across) `shifts` gets each tile's own shift.
    Returns the tiles' mean correlation, weighted by their contrast.
    """
    height, width = a.shape
    _, down, across = shifts.shape
    for i in range(9):
        store(normal, 8 * i, splat(0, np.float64, 8))
    agreed, shown = 0.0, 1e-9
    for tile in range(down * across):
        row, column = tile // across, tile % across
        left, top = _corner(column, across, width), _corner(row, down, height)
        at = top * width + left
        shifts[0, row, column] = shifts[1, row, column] = 0
        ma, mb, va, vb, cov = _moments(a, b, at)
        if not va + vb > _ROUNDING:
            continue
        gain = min(max(math.sqrt((va + _ROUNDING) / (vb + _ROUNDING)), 1 / _MAX_GAIN), _MAX_GAIN)
        sx = sy = xx = xy = yy = xe = ye = splat(0, np.float32, 8)
        for _ in range(8):
            gx = load(a, at + 1, 8) - load(a, at - 1, 8) + (load(b, at + 1, 8) - load(b, at - 1, 8)) * gain
            gy = load(a, at + width, 8) - load(a, at - width, 8)
            gy += (load(b, at + width, 8) - load(b, at - width, 8)) * gain
            error = load(a, at, 8) - ma - (load(b, at, 8) - mb) * gain
            sx, sy, xx, xy, yy = sx + gx, sy + gy, xx + gx * gx, xy + gx * gy, yy + gy * gy
            xe, ye = xe + gx * error, ye + gy * error
            at += width
        mx, my = total(sx) / 8, total(sy) / 8
        if math.isnan(mx + my):
            continue
        fit = cov / math.sqrt((va + _ROUNDING) * (vb + _ROUNDING))
        interest = math.sqrt(min(va, vb))
        agreed, shown = agreed + interest * fit, shown + interest
        hxx, hxy, hyy = total(xx) - mx * mx, total(xy) - mx * my, total(yy) - my * my
        ex, ey = 4 * total(xe), 4 * total(ye)  # gradients are four times too large
        damping = _APERTURE * (hxx + hyy) + 1
        determinant = (hxx + damping) * (hyy + damping) - hxy * hxy
        shifts[0, row, column] = ((hyy + damping) * ex - hxy * ey) / determinant
        shifts[1, row, column] = ((hxx + damping) * ey - hxy * ex) / determinant
        weight = max(fit, 0.1) ** 2 / (
            8 * (va + gain * gain * vb + 2 * _ROUNDING) * (2 - 2 * fit + _RESAMPLING)
        )
        x, y = (2 * left + 8) / width - 1, (2 * top + 8) / height - 1
        depth = (load(_UNITS, 48, 8) * x + load(_UNITS, 56, 8) * y) * (1 / (width + height))
        du = load(_UNITS, 0, 8) * x + load(_UNITS, 8, 8) * y + load(_UNITS, 16, 8) + depth * (x * width)
        dv = load(_UNITS, 24, 8) * x + load(_UNITS, 32, 8) * y + load(_UNITS, 40, 8) + depth * (y * height)
        for_u, for_v = (du * hxx + dv * hxy) * weight, (du * hxy + dv * hyy) * weight
        for i in range(8):
            unit = load(_UNITS, 8 * i, 8)
            store(normal, 8 * i, load(normal, 8 * i, 8) + for_u * total(du * unit) + for_v * total(dv * unit))
        store(normal, 64, load(normal, 64, 8) + (du * ex + dv * ey) * weight)
    return agreed / shown


@kernel("out")
def compare_tiles(a: Array, b: Array, gain: float, slack: float, blur: float, out: Array) -> None:
    """Fill (FIGURES, down, across) `out`; see `huesift.copies.pixels.tiles.Tiles` for the figures.

    The error is a - gain * b - blur * Laplacian. With a `slack` above 1, each tile has its own offset, and
    its own gain within that factor.
    """
    height, width = a.shape
    _, down, across = out.shape
    for tile in range(down * across):
        row, column = tile // across, tile % across
        at = _corner(row, down, height) * width + _corner(column, across, width)
        ma, mb, va, vb, cov = _moments(a, b, at)
        own = min(max(math.sqrt((va + 1) / (vb + 1)), gain / slack), gain * slack)
        offset = ma - own * mb if slack > 1 else 0.0
        low_a = high_a = load(a, at, 8)
        low_b = high_b = load(b, at, 8)
        aa = bb = ab = ee = el = over = under = splat(0, np.float32, 8)
        for _ in range(8):
            u, v = load(a, at, 8), load(b, at, 8)
            ring_u = load(a, at - 1, 8) + load(a, at + 1, 8) + load(a, at - width, 8) + load(a, at + width, 8)
            ring_v = load(b, at - 1, 8) + load(b, at + 1, 8) + load(b, at - width, 8) + load(b, at + width, 8)
            fine_u, fine_v = ring_u - u * 4, (ring_v - v * 4) * gain
            curve = (fine_u + fine_v) * 0.5
            error = u - v * own - offset - curve * blur
            aa, bb, ab = aa + fine_u * fine_u, bb + fine_v * fine_v, ab + fine_u * fine_v
            ee, el = ee + error * error, el + error * curve
            over, under = maximum(over, error), minimum(under, error)
            low_a, high_a = minimum(low_a, u), maximum(high_a, u)
            low_b, high_b = minimum(low_b, v), maximum(high_b, v)
            at += width
        out[0, row, column], out[1, row, column] = ma, mb
        out[2, row, column], out[3, row, column], out[4, row, column] = va, vb, cov
        out[5, row, column], out[6, row, column] = -largest(low_a * -1), -largest(low_b * -1)
        out[7, row, column], out[8, row, column] = largest(high_a), largest(high_b)
        out[9, row, column], out[10, row, column] = total(aa) / 64, total(bb) / 64
        out[11, row, column], out[12, row, column] = total(ab) / 64, total(ee) / 64
        out[13, row, column], out[14, row, column] = largest(over), largest(under * -1)
        out[15, row, column] = total(el) / 64

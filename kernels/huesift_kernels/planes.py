"""Luminance and chroma planes in float32: making, smoothing, halving and warping them. Sides are at least 10."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from huesift_kernels.jit import Array, inline, kernel
from huesift_kernels.simd import Vector, convert, every, load, maximum, minimum, splat, store, where

_LANES = np.arange(8, dtype=np.float32)


@intrinsic  # type: ignore[untyped-decorator]
def _pairs(_: Any, array: Any, offsets: Any) -> Any:
    """The float32 at each offset and the one after it, side by side."""
    kind = Vector(array.dtype, 2 * offsets.lanes)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data, pair = context.make_array(array)(context, builder, args[0]).data, ir.DoubleType()
        result = ir.Constant(ir.VectorType(pair, offsets.lanes), ir.Undefined)
        for lane in map(ir.IntType(32), range(offsets.lanes)):
            address = builder.gep(data, [builder.extract_element(args[1], lane)])
            value = builder.load(builder.bitcast(address, pair.as_pointer()), align=4)
            result = builder.insert_element(result, value, lane)
        return builder.bitcast(result, context.get_value_type(kind))

    return kind(array, offsets), build


@kernel("out")
def luminance(pixels: Array, out: Array) -> None:
    """JPEG's Y of (h, w, 3) bytes."""
    for start in range(0, out.size, 8):
        at = min(start, out.size - 8)
        rgb = load(pixels, 3 * at, 24)
        red, green = convert(every(rgb, 0, 3), np.float32), convert(every(rgb, 1, 3), np.float32)
        store(out, at, red * 0.299 + green * 0.587 + convert(every(rgb, 2, 3), np.float32) * 0.114)


@kernel("blue", "red")
def chroma(pixels: Array, blue: Array, red: Array) -> None:
    """JPEG's Cb and Cr, about zero, of each 2x2 block of (h, w, 3) bytes."""
    (rows, columns), pitch = blue.shape, 3 * pixels.shape[1]
    for y in range(rows):
        for start in range(0, columns, 8):
            x = min(start, columns - 8)
            at = 2 * y * pitch + 6 * x
            both = convert(load(pixels, at, 48), np.int16) + convert(load(pixels, at + pitch, 48), np.int16)
            r = convert(every(both, 0, 6) + every(both, 3, 6), np.float32) * 0.25
            g = convert(every(both, 1, 6) + every(both, 4, 6), np.float32) * 0.25
            b = convert(every(both, 2, 6) + every(both, 5, 6), np.float32) * 0.25
            store(blue, y * columns + x, (b - g) * 0.5 + (g - r) * 0.1687)
            store(red, y * columns + x, (r - g) * 0.5 + (g - b) * 0.0813)


@kernel("row", "out")
def smooth(plane: Array, halve: bool, row: Array, out: Array) -> None:
    """Filter by [1 2 1] / 4, or by [1 3 3 1] / 8 at every second pixel. `row` holds the width plus 4."""
    height, width = plane.shape
    columns = out.shape[1]
    for y in range(out.shape[0]):
        upper, lower = (2 * y, 2 * y + 1) if halve else (y, y)
        above, below = max(upper - 1, 0) * width, min(lower + 1, height - 1) * width
        outer, inner = (0.125, 0.375) if halve else (0.25, 0.25)
        for start in range(0, width, 8):
            x = min(start, width - 8)
            near = load(plane, upper * width + x, 8) + load(plane, lower * width + x, 8)
            store(row, x + 1, near * inner + (load(plane, above + x, 8) + load(plane, below + x, 8)) * outer)
        row[0], row[width + 1] = row[1], row[width]
        for start in range(0, columns, 8):
            x = min(start, columns - 8)
            if halve:
                left, right = load(row, 2 * x, 16), load(row, 2 * x + 2, 16)
                near, far = every(left, 1, 2) + every(right, 0, 2), every(left, 0, 2) + every(right, 1, 2)
            else:
                near, far = load(row, x + 1, 8) * 2, load(row, x, 8) + load(row, x + 2, 8)
            store(out, y * columns + x, near * inner + far * outer)


@inline
def _sample(plane: Array, x: Any, y: Any, rim: float) -> Any:
    height, width = plane.shape
    near_x, near_y = minimum(maximum(x, 0), width - 1), minimum(maximum(y, 0), height - 1)
    left, top = minimum(convert(near_x, np.int32), width - 2), minimum(convert(near_y, np.int32), height - 2)
    right, down = near_x - convert(left, np.float32), near_y - convert(top, np.float32)
    upper, lower = _pairs(plane, top * width + left), _pairs(plane, top * width + left + width)
    above = every(upper, 0, 2) + (every(upper, 1, 2) - every(upper, 0, 2)) * right
    below = every(lower, 0, 2) + (every(lower, 1, 2) - every(lower, 0, 2)) * right
    beyond = maximum(maximum(x * -1, x - (width - 1)), maximum(y * -1, y - (height - 1)))
    return where(beyond < rim, above + (below - above) * down, np.nan)


@kernel("out")
def warp(plane: Array, terms: tuple[float, ...], taps: int, rim: float, out: Array) -> None:
    """`out[y, x]` is `plane` at (ax + by + c, dx + ey + f) / (gx + hy + 1).

    It is NaN from `rim` pixels beyond the plane's outermost.
    Each pixel is the mean of `taps` by `taps` bilinear samples spread over its area.
    """
    (rows, columns), (a, b, c, d, e, f, g, h) = out.shape, terms
    lanes, weight = load(_LANES, 0, 8), 1 / (taps * taps)
    for y in range(rows):
        store_at = y * columns
        for tap in range(taps * taps):
            u, v = (tap % taps + 0.5) / taps - 0.5, y + (tap // taps + 0.5) / taps - 0.5
            x0, y0 = a * u + b * v + c, d * u + e * v + f
            last = load(out, store_at + columns - 8, 8)  # the last vector overlaps the one before it
            for start in range(0, columns, 8):
                x = min(start, columns - 8)
                so_far = splat(0, np.float32, 8)
                if tap:
                    so_far = last if x == columns - 8 else load(out, store_at + x, 8)
                across, down = (lanes + x) * a + x0, (lanes + x) * d + y0
                if g != 0 or h != 0:
                    depth = (lanes + x) * g + (g * u + h * v + 1)
                    across, down = across / depth, down / depth
                store(out, store_at + x, so_far + _sample(plane, across, down, rim) * weight)

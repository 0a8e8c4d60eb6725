"""Where two aligned pictures differ, and those places cut from both at full resolution."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from huesift.copies.transform import Box, Transform

Plane = NDArray[np.float32]
Vector = NDArray[Any]  #: x and y

#: The long side at which pictures are compared. A mark of 8 pixels on a 13 MP photo still shows at it.
_WORKING_SIDE = 1536
#: Differences are averaged over square cells of this many working pixels.
_CELL = 6
#: A changed cell differs by this many times as much as nine cells in ten. That threshold is kept between the next
#: two, in levels: above rounding, and low enough for a change that covers more than a tenth of the picture.
_TIMES_USUAL, _LEAST_LEVELS, _MOST_LEVELS = 5.0, 4.0, 20.0
#: Changed cells this many cells apart, such as the letters of a caption, are one place.
_REACH = 4
_MOST_PLACES = 4
#: The sides of a patch, in pixels of the finer picture: enough to see a mark in context, and a bound on bytes.
_LEAST_PATCH, _MOST_PATCH = 192, 448
#: Of luma and the two chromas. Codecs keep chroma far less exactly.
_WEIGHTS = np.array([1, 0.25, 0.25], np.float32)[:, None, None]
#: The knots of the tone curve are this many levels apart.
_TONE_STEP = 16
#: Every this many pixels, across and down, serve to fit the tones.
_TONE_STRIDE = 5


class Place(NamedTuple):
    """Boxes are in shares of the copy's frame."""

    changed: Box | None  #: None where the pictures differ most, if nothing stands out
    window: Box  #: the part to keep at full resolution
    glimpse: Box  #: the part of that to show at once, pixel for pixel


def changed_places(keeper: Image.Image, copy: Image.Image, warp: Transform) -> list[Place]:
    """The places that differ most, the strongest first. `warp` takes the copy's frame to the keeper's."""
    # The keeper's pixels to one of the copy's, along a side.
    fineness = math.sqrt(abs(warp.determinant) * math.prod(keeper.size) / math.prod(copy.size))
    scale = min(1.0, fineness, _WORKING_SIDE / max(copy.size))
    ours, theirs = _reduced(copy, scale), _reduced(keeper, scale / fineness)
    if min(ours.size) < 2 * _CELL:
        return []
    cells = _cell_differences(ours, theirs, warp)
    if np.isnan(cells).all():
        return []
    floor = float(np.clip(_TIMES_USUAL * np.nanquantile(cells, 0.9), _LEAST_LEVELS, _MOST_LEVELS))
    per_cell = np.divide(_CELL, ours.size)
    per_pixel = 1 / np.multiply(copy.size, max(1.0, fineness))
    places = []
    for peak, first, last in _peaks(np.nan_to_num(cells, nan=-1.0).T, floor):
        low, high = first * per_cell, (last + 1) * per_cell
        wanted = np.clip(1.3 * ((high - low) / per_pixel).max(), _LEAST_PATCH, _MOST_PATCH)
        window, glimpse = (
            _window(low, high, (peak + 0.5) * per_cell, side * per_pixel) for side in (wanted, _LEAST_PATCH)
        )
        mark = _box((low - per_cell).clip(0), (high + per_cell).clip(0, 1))
        places.append(Place(mark if cells[peak[1], peak[0]] >= floor else None, window, glimpse))
    return places


def _window(low: Vector, high: Vector, peak: Vector, size: Vector) -> Box:
    """A box of `size` inside the frame: around the changed cells along an axis where they fit, or else their peak."""
    half = np.minimum(0.5, size / 2)
    middle = np.where(high - low < size, (low + high) / 2, peak).clip(half, 1 - half)
    return _box(middle - half, middle + half)


def cut(image: Image.Image, box: Box) -> tuple[Image.Image, Box]:
    """The picture's own pixels that cover `box`, and the box that they fill."""
    size = np.array(image.size)
    low = np.floor(box[:2] * size).clip(0, size - 1)
    high = np.ceil(box[2:] * size).clip(low + 1, size)
    return image.crop(_box(low, high)), _box(low / size, high / size)


def _box(low: Vector, high: Vector) -> Box:
    left, top, right, bottom = (round(float(value), 6) for value in (*low, *high))
    return left, top, right, bottom


def _reduced(image: Image.Image, scale: float) -> Image.Image:
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.BILINEAR)


def _cell_differences(copy: Image.Image, keeper: Image.Image, warp: Transform) -> Plane:
    """Each cell's mean difference in levels, in the copy's frame; NaN where the keeper does not cover it."""
    to_keeper = (
        Transform.onto(0, 0, *keeper.size).after(warp).after(Transform.onto(0, 0, *copy.size).inverse())
    )
    laid = keeper.convert("RGBA").transform(
        copy.size, Image.Transform.PERSPECTIVE, to_keeper, Image.Resampling.BILINEAR
    )
    ours, theirs = (
        np.stack([np.asarray(band) for band in image.split()]) for image in (copy.convert("YCbCr"), laid)
    )
    covered = _around(theirs[3:], np.minimum)[0] == 255
    ours, theirs = ours.astype(np.float32), _toned(theirs, ours)
    # A pixel differs only if it lies outside the range of the other picture's pixels around it, which forgives
    # resampling and an alignment that is off by a pixel.
    beyond = np.zeros(covered.shape, np.float32)
    for first, second in ((ours, theirs), (theirs, ours)):
        for excess in (first - _around(second, np.maximum), _around(second, np.minimum) - first):
            np.maximum(beyond, (excess * _WEIGHTS).max(axis=0), out=beyond)
    beyond[~covered] = np.nan
    # Cells at the edges are filled up with zeros, since a mean of a few pixels would be noisy.
    whole = np.pad(beyond, [(0, -side % _CELL) for side in beyond.shape])
    return np.asarray(Image.fromarray(whole).reduce(_CELL))


def _toned(rgba: NDArray[np.uint8], target: NDArray[np.uint8]) -> Plane:
    """The picture under the colour matrix and luma curve that best give `target`: a filter is no local change."""
    sampled = np.s_[:, ::_TONE_STRIDE, ::_TONE_STRIDE]
    opaque = rgba[sampled][3] == 255  # there, alpha is the constant term of the fit
    known, wanted = (planes[sampled][:, opaque].T.astype(float) for planes in (rgba, target))
    toned = np.tensordot(np.linalg.lstsq(known, wanted)[0].T.astype(np.float32), rgba, 1).clip(0, 255)
    luma = toned[sampled][0][opaque]
    bins, errors = luma // _TONE_STEP, wanted[:, 0] - luma
    knots = [(luma[bins == one].mean(), np.median(errors[bins == one])) for one in np.unique(bins)]
    if knots:
        curve = np.interp(np.arange(256), *np.transpose(knots)).astype(np.float32)
        toned[0] += curve[toned[0].astype(np.uint8)]
    return np.asarray(toned, np.float32)


def _around(planes: NDArray[np.generic], extreme: np.ufunc) -> Plane:
    """The least or greatest value among each pixel's 3 x 3 neighbours."""
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)), mode="edge")
    rows = extreme(extreme(padded[:, :-2], padded[:, 1:-1]), padded[:, 2:])
    return np.asarray(extreme(extreme(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:]))


def _peaks(cells: Plane, floor: float) -> Iterator[tuple[Vector, Vector, Vector]]:
    """The highest cell and further ones over `floor`, each with the corners of the changed cells around it."""
    changed = np.argwhere(cells >= min(floor, cells.max()))
    for _ in range(_MOST_PLACES):
        peak = low = high = changed[cells[tuple(changed.T)].argmax()]
        while (near := ((changed >= low - _REACH) & (changed <= high + _REACH)).all(axis=1)).any():
            low, high = (
                np.minimum(low, changed[near].min(axis=0)),
                np.maximum(high, changed[near].max(axis=0)),
            )
            changed = changed[~near]
        yield peak, low, high
        if not len(changed) or cells.max() < floor:
            return

"""Small print, in which a changed character is fainter than the errors that the comparison of tiles allows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from huesift.copies.pixels.changes import quantile
from huesift.copies.pixels.noise import saving_noise
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.pyramid import Plane, smooth

#: Neighbouring pixels that differ by this many levels are the edge of a stroke; JPEG's ringing is weaker.
_EDGE = 32
#: Lines of print are looked for in upright strips this wide, in pixels of the smaller image.
_STRIP = 32
#: A line of print has a row with this many edges in a strip (three or four characters), and is this many pixels
#: high in the larger image. Dotted rules are lower.
_MIN_EDGES, _MIN_HEIGHT = 12, 5
#: With fewer pieces of lines than this, the page may be on its side.
_UPRIGHT = 8
#: The faintest change of a digit (8 to 9) leaves an error of this many levels, times the print's contrast in
#: levels, times the squared height of its line in pixels of the smaller image.
_FAINTEST_CHANGE = 0.0016
#: The comparison of tiles already finds a changed character whose error reaches this many levels.
_OBVIOUS = 32
#: A tile holds ink if it spans this many levels.
_INK = 20
#: A character differs if its error is this many times the inked tiles' 90th percentile, and this many times
#: `saving_noise`. Saving and resizing reach about 2.2 times that percentile.
_ABOVE_HIGH, _MIN_CHANGE = 2.8, 10
#: The filter is fitted to every so many pixels.
_STRIDE = 7


@dataclass(frozen=True, slots=True)
class SmallPrint:
    """What a closer comparison of two whole frames says of their smallest print."""

    rewritten: bool = False  #: some character differs
    illegible: bool = False  #: the errors of saving are as large as a changed character would make


def compare_small_print(overlay: Overlay, worst: float) -> SmallPrint:
    """Find the smallest print in the other image, across or down, and see whether the base could show a change.

    `worst` is the largest error that the comparison of tiles found.
    """
    plane, scale = overlay.other.plane(0), min(overlay.densities)
    width = max(round(_STRIP * scale), _STRIP)
    if len(lines := _lines(plane, width)) < _UPRIGHT:
        lines = max(lines, _lines(np.ascontiguousarray(plane.T), width), key=len)
    changes = [_FAINTEST_CHANGE * contrast * (height / scale) ** 2 for height, contrast in lines]
    if (faintest := min(changes, default=_OBVIOUS)) >= _OBVIOUS or worst < faintest:
        return SmallPrint()
    errors, inked = _tile_errors(overlay)
    limit = max(_ABOVE_HIGH * quantile(errors[inked], 0.9), _MIN_CHANGE * saving_noise(overlay.step))
    return SmallPrint(rewritten=bool(errors.max() > limit), illegible=bool(errors.max() > faintest))


def has_print(plane: Plane) -> bool:
    """Whether there are several lines of print, across or down."""
    width = max(min(plane.shape) // 6, _STRIP)
    return any(len(_lines(np.ascontiguousarray(each), width)) >= _UPRIGHT for each in (plane, plane.T))


def _tile_errors(overlay: Overlay) -> tuple[Plane, NDArray[np.bool_]]:
    """Each tile's largest error once the other image is reduced as the base was, and which tiles hold ink.

    Common resizing filters are close to Lanczos followed by some blur, which is fitted by least squares.
    """
    from PIL import Image

    base, other, plane = overlay.base, overlay.other, overlay.other.plane(0)
    if (base.width, base.height) != (other.width, other.height):
        rows, columns = base.plane(0).shape
        box = 0, 0, other.width, other.height
        plane = np.asarray(Image.fromarray(plane).resize((columns, rows), Image.Resampling.LANCZOS, box))
    ours, theirs = smooth(base.plane(0)), smooth(plane.clip(0, 255))
    softer = smooth(theirs)
    terms = theirs, softer, smooth(softer), np.ones_like(theirs)
    some = np.array([each.ravel()[::_STRIDE] for each in (*terms, ours)], np.float64)
    products = np.vecdot(some[:-1, None], some)  # not `@`, which would wake BLAS's threads
    for term, weight in zip(
        terms, np.linalg.lstsq(products[:, :-1], products[:, -1])[0].tolist(), strict=True
    ):
        ours -= weight * term
    return _largest(abs(ours)), _largest(theirs) + _largest(-theirs) > _INK


def _largest(plane: Plane) -> Plane:
    """The maximum of each 8x8 tile."""
    for _ in range(2):
        plane = plane[: len(plane) // 8 * 8].reshape(len(plane) // 8, 8, -1).max(1).T
    return plane


def _lines(plane: Plane, width: int) -> list[tuple[int, float]]:
    """The height and contrast of each piece of a line of print: rows with many edges, between rows with none."""
    edges = np.zeros((len(plane), -(-plane.shape[1] // width) * width), np.bool_)
    edges[:, : plane.shape[1] - 1] = abs(np.diff(plane.astype(np.int16))) > _EDGE
    edges[:, 1:] &= ~edges[:, :-1]  # a soft edge counts once
    counts = np.einsum("ysx->sy", edges.view(np.uint8).reshape(len(plane), -1, width))
    # The neighbouring strips count towards the height, since a few letters may have no ascender.
    padded = np.pad(counts > 0, 1)
    inked = padded[:-2] | padded[1:-1] | padded[2:]
    strips, ends = np.nonzero(inked[:, 1:] != inked[:, :-1])
    return [
        (bottom - top, float(np.ptp(plane[top:bottom, strip * width : (strip + 1) * width])))
        for strip, top, bottom in zip(
            strips[::2].tolist(), ends[::2].tolist(), ends[1::2].tolist(), strict=True
        )
        if bottom - top >= _MIN_HEIGHT and counts[strip, top:bottom].max() >= _MIN_EDGES
    ]

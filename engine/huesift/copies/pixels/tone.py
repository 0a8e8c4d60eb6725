"""How the colours of one image follow from those of the other."""

import math
from dataclasses import dataclass

import numpy as np

from huesift.copies.pixels.changes import quantile
from huesift.copies.pixels.noise import saving_noise
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.pyramid import Plane, Pyramid, sample
from huesift.copies.transform import IDENTITY, Box, Transform
from huesift_kernels.resample import resample, scratch_for

#: Colours are compared as the means of up to this many cells a side, each wide enough to hold its chroma.
_CELLS, _CELL_PIXELS = 32, 5
_TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]], np.float32)
#: Saving moves the cells' luminance and chroma by less than this many times `saving_noise`, in root mean square.
_SAVING = 0.92, 2.0
#: Resizing and saving overshoot at edges; next to white the overshoot is clipped, by up to this share of them.
_CLIPPING = 0.6
#: It never adds up to more levels than this.
_MAX_CLIPPING = 8
#: Keeps the fit of a picture with few colours well posed.
_RIDGE = 16 * np.eye(8, dtype=np.float32)
#: Chroma, in levels, below which an image is gray and above which it is in colour.
_GRAY, _COLOURED = 0.4, 1.0
#: A cell has another colour if its error is this many times the 90th percentile, and in luminance or in chroma
#: this many times `saving_noise`.
_UNUSUAL, _PATCH = 5, (3.5, 8.4)
#: Resizing, and chroma kept at half size, bleed this share of a cell's contrast into the next.
_BLEEDING = 0.12


@dataclass(frozen=True, slots=True)
class Tone:
    """Paired fields have the base first."""

    edits: tuple[str, ...]
    gain: float  #: the base's contrast over the other's
    gray: tuple[bool, bool]
    has_patch: bool  #: the colours are unchanged but for some place


def _cells(image: Pyramid, box: Box, side: int) -> Plane:
    pixels, picture = image.picture.pixels, image.picture
    width, height = picture.width / image.reduction, picture.height / image.reduction
    cells = np.empty((3, side, side), np.uint8)
    resample(
        pixels, box[0] * width, box[1] * height, box[2] * width, box[3] * height, cells, scratch_for(pixels)
    )
    return (_TO_YCC @ cells.reshape(3, -1).astype(np.float32)).reshape(cells.shape)


def _colours(overlay: Overlay) -> tuple[Plane, Plane]:
    """The YCbCr of the same places in both."""
    left, top, right, bottom = overlay.box
    tilt = overlay.tilt
    inset = min(1.5 * tilt, 0.25)  # clear of a turned frame's corners
    across, down = inset * (right - left), inset * (bottom - top)
    box = left + across, top + down, right - across, bottom - down
    pixels = math.sqrt((right - left) * overlay.base.width * (bottom - top) * overlay.base.height)
    side = min(max(int(pixels / _CELL_PIXELS) // 8 * 8, 8), _CELLS)
    there, taps = overlay.warp.after(Transform.onto(*box)), 3 if tilt * side > 0.1 else 1
    ours, theirs = _cells(overlay.base, box, side), _cells(overlay.other, there.overlap(), taps * side)
    grid, finer = (Transform(cells, 0, -0.5, 0, cells, -0.5) for cells in (side, taps * side))
    where = finer.after(Transform.onto(*there.overlap()).inverse()).after(there).after(grid.inverse())
    if max(where.gap(IDENTITY)) > 0.01:
        theirs = np.array([sample(plane, where, (side, side), taps=taps) for plane in theirs])
        np.copyto(theirs, ours, where=np.isnan(theirs))
    return ours, theirs


def _fit(ours: Plane, theirs: Plane) -> tuple[Plane, Plane, Plane, Plane]:
    """Explain the difference by the colour itself and by blur, past any watermark or bar.

    Returns the terms (Y, Cb, Cr, Y squared, 1, three Laplacians), the coefficients of the first five,
    what is left, and each cell's weight.
    """
    side = ours.shape[1]
    terms = np.zeros((8, side, side), np.float32)
    middle = terms[:3] = (ours + theirs) / 2
    terms[3], terms[4] = (middle[0] - 128) ** 2 / 64, 16
    for curve, values in ((terms[5:], middle), (terms[5:].swapaxes(1, 2), middle.swapaxes(1, 2))):
        slope = values[:, 1:] - values[:, :-1]
        curve[:, 1:] -= slope
        curve[:, :-1] += slope
    flat, difference = terms.reshape(8, -1), (ours - theirs).reshape(3, -1)
    shown = abs(flat[5]) > 0.01  # a plain background says nothing about the colours in front of it
    say, left = shown + np.float32(0.02), difference
    for _ in range(3):
        misfit = abs(left).sum(0)
        weight = say / (1 + np.square(np.square(misfit / (2 * quantile(misfit[shown], 0.5) + 1))))
        weighted = flat * weight
        fit = np.linalg.solve(weighted @ flat.T + _RIDGE, weighted @ difference.T)
        left = difference - fit.T @ flat
    return flat, fit[:5], left, weight / weight.sum()


def _clipped_contrast(*images: Pyramid) -> float:
    """The mean step between neighbouring pixels of which one is white or black, in the harsher image."""
    rows = (image.plane(0)[:: max(len(image.plane(0)) // 48, 1)] for image in images)
    return max(float(np.mean(abs(np.diff(row)) * (abs(row[:, 1:] - 127.5) > 124))) for row in rows)


def compare_tone(overlay: Overlay) -> Tone:
    """Name the change of colour, if there is one."""
    ours, theirs = _colours(overlay)
    noise, count = saving_noise(overlay.step), ours[0].size
    luma_limit, chroma_limit = (times * noise for times in _SAVING)
    chroma = [math.sqrt(np.vdot(cells[1:], cells[1:]) / count) for cells in (ours, theirs)]
    gray, gaps = (chroma[0] < _GRAY, chroma[1] < _GRAY), abs(ours - theirs).reshape(3, count)
    spots = [times * noise for times in _PATCH]
    (y, blue, red), (worst_y, *worst) = np.vecdot(gaps, gaps).tolist(), gaps.max(1).tolist()
    unchanged = y < count * luma_limit**2 and blue + red < count * chroma_limit**2
    if unchanged and worst_y < spots[0] and max(worst) < spots[1]:
        return Tone((), 1.0, gray, False)
    terms, fit, left, weight = _fit(ours, theirs)
    explained = fit.T @ terms[:5]
    luma = math.sqrt(explained[0] ** 2 @ weight)
    if luma_limit < luma < _MAX_CLIPPING:
        shown = (np.count_nonzero(terms[5]) + 1) / count
        luma_limit += _CLIPPING * _clipped_contrast(overlay.base, overlay.other) / shown
    slope = min(max(float(fit[0, 0] + fit[3, 0] * (terms[0] @ weight - 128) / 32), -1.2), 1.2)
    tint = explained[1:] - terms[1:3] * (slope * (luma > luma_limit))  # brightness scales the chroma too
    edits: tuple[str, ...] = ()
    if min(chroma) < _GRAY and max(chroma) > _COLOURED + chroma_limit / 2:
        edits = ("gray",)
    elif math.sqrt((tint * tint @ weight).sum()) > chroma_limit + 0.3 * luma:
        edits = ("recolour",)
    elif luma > luma_limit:
        edits = ("brightness",)
    has_patch = False
    if not (edits or overlay.base.is_gif or overlay.other.is_gif):  # a palette drops rare colours
        strays = (abs(left[0]), abs(terms[5])), (np.hypot(left[1], left[2]), np.hypot(terms[6], terms[7]))
        for (stray, edge), spot in zip(strays, spots, strict=True):
            limit = max(_UNUSUAL * quantile(stray, 0.9), spot)
            has_patch |= bool((stray > limit + _BLEEDING * edge).any())
    return Tone(edits, (2 + slope) / (2 - slope), gray, has_patch)

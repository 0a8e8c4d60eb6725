"""Candidates among many pictures on one template, which thumbnails cannot tell apart."""

import numpy as np
from numpy.typing import NDArray

from huesift.copies.pixels.pyramid import Content, Plane, decode_within, luminance
from huesift.workers.threads import spans
from huesift_kernels.resample import resample, scratch_for

#: At this side a digit of a page covers two or three cells, and resizing blurs less than one.
SIDE = 256
#: Everyone is compared with everyone in this many cells: those in which the crowd differs most.
_TELLING = 1024
#: This many more than were asked for are then compared in every cell.
_SPARES = 12
#: A cell in which those differ by no more levels than this cannot tell them apart.
_NOISE = 8
#: Fingerprints handled at a time, which bounds the memory.
_BLOCK = 32


def signature(image: Content) -> NDArray[np.uint8]:
    """The whole frame in gray, as SIDE * SIDE bytes."""
    picture = decode_within(image, 4 * SIDE)
    pixels, planes = picture.pixels, np.empty((3, SIDE, SIDE), np.uint8)
    reduction = round(max(picture.width / pixels.shape[1], picture.height / pixels.shape[0]))
    resample(pixels, 0, 0, picture.width / reduction, picture.height / reduction, planes, scratch_for(pixels))
    return np.rint(luminance(np.moveaxis(planes, 0, 2))).astype(np.uint8).ravel()


def _blurs(signatures: NDArray[np.uint8], cells: NDArray[np.intp]) -> list[Plane]:
    """Orthonormal vectors for how saving or resizing changes each signature in `cells`.

    It is blurred across and down, and its ink spreads as the overshoot beside each stroke is clipped.
    """
    left, right, up, down, here = (
        signatures.take(cells + at, 1, mode="clip").astype(np.float32) for at in (-1, 1, -SIDE, SIDE, 0)
    )
    blurs = [left + right - 2 * here, up + down - 2 * here, 255 - here, abs(left - right) + abs(up - down)]
    for count, blur in enumerate(blurs):
        for earlier in blurs[:count]:
            blur -= earlier * np.vecdot(blur, earlier)[:, None]
        blur /= np.linalg.norm(blur, axis=1, keepdims=True) + 1e-3
    return blurs


def _shortlists(signatures: NDArray[np.uint8], count: int, first: int | None) -> NDArray[np.int64]:
    """The nearest rows in the telling cells, leaving out any difference that blur explains."""
    rows, sums = len(signatures), np.zeros((2, SIDE * SIDE), np.int64)
    for start in range(0, rows, _BLOCK):
        block = signatures[start : start + _BLOCK].astype(np.uint16)
        sums += block.sum(0, np.uint32), (block * block).sum(0, np.uint32)
    cells = np.argsort(sums[0] * sums[0] - rows * sums[1], kind="stable")[:_TELLING]
    vectors = (signatures[:, cells] - sums[0, cells] // rows).astype(
        np.float64
    )  # whole numbers: sums are exact
    blurs, lengths = _blurs(signatures, cells), np.vecdot(vectors, vectors)
    others = vectors[first or 0 :]
    nearest = np.empty((first or rows, count), np.int64)
    for part in spans(len(nearest), _BLOCK):
        # Not `@`, which would wake BLAS's threads: they hang a process that forks.
        distances = lengths[first or 0 :] - 2 * np.vecdot(others[:, None], vectors[part]).T
        for blur in (each[part].astype(np.float64) for each in blurs):
            distances -= np.square(np.vecdot(others[:, None], blur) - np.vecdot(blur, vectors[part])).T
        if not first:
            np.fill_diagonal(distances[:, part.start :], np.inf)
        nearest[part] = np.argsort(distances.round(), kind="stable")[:, :count] + (first or 0)
    return nearest


def nearest_in_crowd(
    signatures: NDArray[np.uint8], count: int, *, first: int | None = None
) -> NDArray[np.int64]:
    """For each signature, the rows of the `count` likeliest copies, best first (fewer in a small crowd).

    With `first`, only that many rows are answered, and from the rows after them.
    """
    shortlists = _shortlists(signatures, min(count + _SPARES, len(signatures) - (first or 1)), first)
    for row, shortlist in enumerate(shortlists):
        ours, theirs = signatures[row], signatures[shortlist]
        cells = np.flatnonzero(theirs.max(0, initial=0) - theirs.min(0, initial=255) > _NOISE)
        errors = theirs[:, cells].astype(np.float32) - ours[cells]
        for (blur,) in _blurs(ours[None], cells):
            errors -= np.vecdot(errors, blur)[:, None] * blur
        errors *= errors  # fourth powers: one wrong digit outweighs noise everywhere
        shortlist[:] = shortlist[np.argsort(np.vecdot(errors, errors), kind="stable")]
    return shortlists[:, :count]

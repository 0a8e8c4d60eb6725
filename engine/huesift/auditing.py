"""Finding the images that are broken, blank, dark, blurry or tiny, from the `condition` column of their rows."""

import contextlib
import dataclasses
import logging
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.copies.collection import IndexRows
from huesift.copies.files import files_at
from huesift.copies.reading import IndexView, Location, Reader, Source, read
from huesift.decode import decode
from huesift.decode.limits import is_damage
from huesift.describe import condition
from huesift.describe.condition import FULL_SIDE, SHARPNESS_SCALE, condition_of
from huesift.opening import refs
from huesift.results import FAULTS, Audit, Member, Progress
from huesift.workers.pool import Workers

Mask = NDArray[np.bool_]

#: A dark picture's brightest part is under a third of white. Lamps lift a night scene over it.
DARK_PEAK = 85
#: A blank frame's blocks differ by at most this many levels beyond its grain, which allows for uneven light. Near
#: black the allowance falls to the second figure, plus a quarter of the peak, so that a dim picture is not blank.
BLANK_CONTRAST, BLACK_CONTRAST = 13, 4
#: More grain than this is a fine pattern, and no sensor's noise.
MOST_GRAIN = 16
#: Sharpness is stated for the picture shown at this many pixels squared, or at its own size if that is smaller.
VIEW_SIDE = 500
#: A blurry picture is under this: what a Gaussian blur of about 1.2 pixels leaves of a sharp photo.
BLURRY = 0.2
#: With less contrast, rounding and compression leave too little of an edge to measure it.
LEAST_CONTRAST = 16
#: Reducing a picture hides its blur. One that was measured at a side of s pixels is surely not blurry if its
#: sharpness is at least SURELY_SHARP, times SURE_SIDE / s if that is over 1.
SURELY_SHARP, SURE_SIDE = 0.7, 280
#: Unless a limit is given, an image is tiny if a side is under TINY_SIDE. It also is if it would fit in an icon and
#: is under a quarter of the median size, so that a collection of small images is not all tiny.
TINY_SIDE, ICON_SIDE, TINY_SHARE = 32, 64, 1 / 4
#: From this many images on, processes repay their start.
_HEAVY = 200


def audit(
    rows: IndexRows, wanted: Collection[str], *, tiny: int | None, workers: Workers, progress: Progress
) -> list[Audit]:
    """The images that have one of the `wanted` faults, by key."""
    snapshot, slots = rows.snapshot, rows.slots
    widths, heights = (snapshot.take(name, slots).astype(np.int64) for name in ("width", "height"))
    readable, sides = snapshot.take("broken", slots) == 0, np.sqrt(widths * heights)
    measures = snapshot.take("condition", slots)
    doubtful = np.flatnonzero(readable & _needs_reading(measures, sides, wanted))
    measures[doubtful] = _measured_again(rows, slots[doubtful], measures[doubtful], workers, progress)

    faults, sharpness = _picture_faults(measures, sides)
    faults["tiny"], faults["broken"] = readable.copy(), ~readable
    faults["tiny"][readable] = _is_tiny(widths[readable], heights[readable], tiny)
    faults["broken"][~readable] = [is_damage(note) for note in snapshot.notes(slots[~readable])]

    at = np.flatnonzero(np.any([np.zeros_like(readable), *(faults[name] for name in wanted)], axis=0))
    found, measured = slots[at], measures[:, condition.KIND] != 0
    audits = [
        Audit(
            **{field.name: getattr(file.member, field.name) for field in dataclasses.fields(Member)},
            faults=tuple(name for name in FAULTS if name in wanted and faults[name][row]),
            reason=note,
            brightness=round(int(measures[row, condition.PEAK]) / 255, 3) if measured[row] else None,
            contrast=round(int(measures[row, condition.CONTRAST]) / 255, 3) if measured[row] else None,
            sharpness=round(float(sharpness[row]), 3) if measured[row] else None,
        )
        for row, file, note in zip(at, files_at(snapshot, found), snapshot.notes(found), strict=True)
    ]
    return sorted(audits, key=lambda each: each.key)


def _picture_faults(measures: NDArray[np.uint8], sides: NDArray[Any]) -> tuple[dict[str, Mask], NDArray[Any]]:
    """Which rows are blank, dark and blurry, and each one's sharpness at VIEW_SIDE."""
    peak, contrast, grain, sharpness, halvings, kind = measures.T.astype(np.float32)
    sharpness = sharpness / SHARPNESS_SCALE * np.maximum(1, sides / 2**halvings / VIEW_SIDE) ** 2
    photo = kind == condition.PHOTO
    flat = (contrast <= grain + np.minimum(BLANK_CONTRAST, BLACK_CONTRAST + peak / 4)) & (grain <= MOST_GRAIN)
    # The values of data are not light: any difference between them may be all that it is meant to hold.
    blank = photo & flat | (kind == condition.DATA) & (contrast == 0) & (grain == 0)
    blurry = photo & ~blank & (contrast >= LEAST_CONTRAST) & (sharpness < BLURRY)
    return {"blank": blank, "dark": photo & (peak < DARK_PEAK), "blurry": blurry}, sharpness


def _is_tiny(widths: NDArray[np.int64], heights: NDArray[np.int64], limit: int | None) -> Mask:
    short = np.minimum(widths, heights)
    if limit is not None or not len(short):
        return short < (limit or 0)
    odd: Mask = (np.maximum(widths, heights) < ICON_SIDE) & (short < TINY_SHARE * np.median(short))
    return odd | (short < TINY_SIDE)


def _needs_reading(measures: NDArray[np.uint8], sides: NDArray[Any], wanted: Collection[str]) -> Mask:
    """The rows that were never measured, and the photos that were measured too small to be sure of."""
    kind, halvings = measures[:, condition.KIND], measures[:, condition.HALVINGS]
    seen = np.maximum(1, sides / 2.0**halvings)
    soft = measures[:, condition.SHARPNESS] < SHARPNESS_SCALE * SURELY_SHARP * np.maximum(1, SURE_SIDE / seen)
    unsure = (kind == condition.PHOTO) & (halvings > 0) & (seen < FULL_SIDE) & soft & ("blurry" in wanted)
    needed: Mask = unsure | (kind == 0) & bool({"blank", "dark", "blurry"} & {*wanted})
    return needed


def _measured_again(
    view: IndexView, slots: NDArray[np.int64], stored: NDArray[np.uint8], workers: Workers, progress: Progress
) -> NDArray[np.uint8]:
    """The condition of some rows at FULL_SIDE; what is stored, for an image that cannot be read again."""
    with contextlib.closing(Reader(workers, view.store.path)) as reader:
        found = enumerate(refs(view.snapshot, slots))
        reader.include({at: Location(ref.digest, ((ref, view),)) for at, ref in found})
        sources = map(reader.source, range(len(slots)))
        results = workers.map_items(
            _measure, sources, count=len(slots), heavy=len(slots) >= _HEAVY, warm=_load_kernels
        )
        for at, result in enumerate(results):
            if isinstance(result, bytes):
                stored[at] = np.frombuffer(result, np.uint8)
            progress("measuring", at + 1, len(slots))
    if lacking := int((stored[:, condition.KIND] == 0).sum()):
        logging.getLogger(__name__).warning(
            f"{lacking:,} of the images were never measured and cannot be read, so only their size was checked"
        )
    return stored


def _load_kernels() -> None:
    condition_of(decode(np.zeros((1, 1, 3), np.uint8)))


def _measure(source: Source) -> bytes:
    return condition_of(decode(read(source), side=FULL_SIDE))

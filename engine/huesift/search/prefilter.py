"""The prefilter over a snapshot: the rows whose hue and qualifier shares are within thresholds of a query's."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.describe.columns import SHARE_SCALE
from huesift.errors import InputError
from huesift.store import Allowed, Segment, Snapshot
from huesift.workers.threads import spans, thread_map

Ids = NDArray[np.int64]
#: (hue_min, hue_max, qualifier_min)
Thresholds = tuple[float, float, float]

_NUMBERS = (float, int, np.floating, np.integer)
_BLOCK_ARRAYS = ("hue_blocks", "qualifier_blocks", "boxes", "top_boxes")
#: Queries in one task, which then takes about a millisecond on a million rows.
_QUERIES_AT_ONCE = 64


class _Scratch(threading.local):
    """Each thread's output buffer, reused because allocating one for every id would take longer than a query."""

    out = np.zeros(0, np.int64)

    def __init__(self) -> None:
        self.packed = np.empty((2, 256), np.int32)


_scratch = _Scratch()


def prefilter(
    snapshot: Snapshot, queries: NDArray[Any], thresholds: Thresholds, workers: int, allowed: Allowed | None
) -> list[Ids]:
    """The ids that the rule keeps for each query row."""
    for name, threshold in zip(("hue_min", "hue_max", "qualifier_min"), thresholds, strict=True):
        if not isinstance(threshold, _NUMBERS) or not threshold >= 0:
            raise InputError(f"{name} is {threshold!r}; give a Bhattacharyya distance from 0")
    hues, qualifiers = np.ascontiguousarray(queries["hue"]), np.ascontiguousarray(queries["qualifier"])

    def run(part: slice) -> list[Ids]:
        found = [
            _scan(segment, hues[part], qualifiers[part], thresholds, allowed) for segment in snapshot.segments
        ]
        if len(found) == 1:
            return found[0]
        return [
            np.concatenate(pieces)
            for pieces in zip([np.zeros(0, np.int64)] * len(hues[part]), *found, strict=True)
        ]

    if len(hues) <= _QUERIES_AT_ONCE:
        return run(slice(None))
    return [ids for found in thread_map(run, spans(len(hues), _QUERIES_AT_ONCE), workers) for ids in found]


def _scan(
    segment: Segment,
    hues: NDArray[np.uint16],
    qualifiers: NDArray[np.uint16],
    thresholds: Thresholds,
    allowed: Allowed | None,
) -> list[Ids]:
    scan, arrays = segment.cache.get("prefilter") or segment.cache.setdefault("prefilter", _prepare(segment))
    if len(_scratch.out) < 2 * segment.count:
        _scratch.out = np.empty(2 * segment.count, np.int64)
    out, ends = _scratch.out, np.empty(len(hues), np.int64)
    hidden = segment.hidden if allowed is None else allowed.hidden(segment)
    found: list[Ids] = []
    while len(found) < len(hues):
        done = scan(hues, qualifiers, len(found), *thresholds, *arrays, hidden, _scratch.packed, out, ends)
        stops = ends[len(found) : done].tolist()
        kept = out[: stops[-1]].copy()
        found += [kept[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]
    return found


def _prepare(segment: Segment) -> tuple[Any, tuple[Any, ...]]:
    """The kernel, and its arguments that belong to the segment."""
    from huesift.search.blocks import block_arrays
    from huesift_kernels.prefilter import prefilter

    hues, qualifiers = segment.column("hue"), segment.column("qualifier")
    blocks = [segment.extra(name) for name in _BLOCK_ARRAYS]
    if blocks[0] is None:
        blocks = list(block_arrays(hues, qualifiers).values())
    return prefilter, (hues, qualifiers, float(SHARE_SCALE), *blocks, segment.column("id"))

"""The geometric check on stored data: does one thumbnail lie inside the other, and where?"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.copies.candidates import EMBEDDING, LOOKUP_EFFORT, SHAPE
from huesift.copies.matches import LOOKALIKE_SCORE, Matches, Nodes, matches_of, merged
from huesift.copies.transform import Transform
from huesift_kernels.align import align
from huesift_kernels.windows import SPANS, WINDOWS, best_windows

#: Gives a stored column, or "aspect", for some nodes.
Columns = Callable[[str, Nodes], NDArray[Any]]
#: The stored columns that the check reads.
COLUMNS = ("thumb", "shape", "box", "width", "height", "embedding")

#: A pair whose best crop window correlates less than this is not aligned.
WINDOW_MIN = 0.65
#: A pair whose gradients agree less than this at 16 pixels is not aligned at 32.
COARSE_MIN = 0.6
#: Aligned thumbnails whose gradients agree this well go on to the pixel check.
AGREEMENT_MIN = 0.7
#: The most that a crop or turn may stretch one axis against the other. A whole frame may be resized freely.
_STRETCH_MAX = 1.15
#: The inner picture covers between these shares of the outer one.
_AREA_RANGE = (0.3, 1.3)
#: Pictures with a border match without alignment if their embeddings have at least this cosine.
_EMBEDDING_MIN = 0.92
#: Pictures whose borders are alike match without alignment if their shapes have at least this cosine.
_SHAPE_MIN = 0.8
#: A faint thumbnail spans at most this many gray levels. It matches one that differs by this few on average.
_FAINT_RANGE, _FAINT_GAP = 16, 2
#: Log aspects, and trimmed boxes as shares of the side, are alike within this.
_FRAME_SLACK = 0.03
#: Candidates by shape have high window scores by construction, so those by palette get this much added to theirs.
_PALETTE_BONUS = 0.1
#: An image with this many matches stops looking. Further copies are reached through those.
ENOUGH = 8
#: Pairs aligned in one call, which bounds the thumbnails held.
_PAIRS_AT_ONCE = 2048


def _poses() -> NDArray[np.float64]:
    """The affine map of each pose, `window * 8 + turn`, between thumbnails whose centres are their origins."""
    turns = [np.diag([1 - 2 * (t & 1), 1 - (t & 2)]) @ np.eye(2)[:: -1 if t & 4 else 1] for t in range(8)]
    starts, lengths = SPANS[WINDOWS, 0], SPANS[WINDOWS, 1]
    warps = np.empty((len(WINDOWS), 8, 2, 3))
    warps[..., :2] = lengths[:, None, :, None] * np.array(turns)
    warps[..., 2] = (starts + lengths / 2 - 0.5)[:, None]
    return warps.reshape(-1, 2, 3)


_POSES = _poses()
_WHOLE = np.array([0, 0, 1, 1], np.float32)


def log_aspects(columns: Columns, nodes: Nodes) -> NDArray[np.float32]:
    """Log of width over height, inside the border."""
    left, top, right, bottom = columns("box", nodes).T
    ratio = (right - left) * columns("width", nodes) / ((bottom - top) * columns("height", nodes))
    return np.asarray(np.log(ratio), np.float32)


def has_border(boxes: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Which pictures were trimmed for their thumbnails, as pages, screenshots and products on white are."""
    return np.asarray((boxes != _WHOLE).any(axis=1))


def stacked_columns(first: Any, rest: Any) -> Columns:
    """The `COLUMNS` of two tables of images, numbered one after the other."""
    table = {name: np.concatenate([first[name], rest[name]]) for name in COLUMNS}

    def columns(name: str, nodes: Nodes) -> NDArray[Any]:
        return table[name].take(nodes, axis=0)

    table["aspect"] = log_aspects(columns, np.arange(len(table["box"])))
    return columns


def match_one(row: NDArray[Any], others: Mapping[str, Any] | NDArray[Any], by_palette: int = 0) -> Matches:
    """The matches of one image, node 0, with its candidates. The first `by_palette` came by that route."""
    nodes = np.arange(1, len(others["box"]) + 1)
    outer, inner = np.concatenate([0 * nodes, nodes]), np.concatenate([nodes, 0 * nodes])
    return check_pairs(
        stacked_columns(row, others),
        outer,
        inner,
        outer + inner <= by_palette,
        LOOKUP_EFFORT.patience,
        len(nodes),
    )


def check_pairs(
    columns: Columns,
    outer: Nodes,
    inner: Nodes,
    by_palette: NDArray[Any],
    patience: int,
    enough: int,
) -> Matches:
    """The pairs in which the picture `inner[i]` lies inside `outer[i]`. The array `outer` must be sorted.

    Each outer picture aligns its likeliest candidates first, until `enough` have passed, or the failures outnumber
    them by `patience`.
    """
    scores, poses = fit_windows(columns, outer, inner)
    likely = np.flatnonzero(scores >= WINDOW_MIN)
    rank = ((2 - scores[likely] - _PALETTE_BONUS * by_palette[likely]) * 2**20).astype(np.int64)
    likely = likely[np.argsort(outer[likely] << 32 | rank, kind="stable")]
    # Each outer picture has a run of `likely`. It has aligned up to `tried`, and may go on to `stops`.
    _, tried, counts = np.unique(outer[likely], return_index=True, return_counts=True)
    ends, passes = tried + counts, np.zeros(len(counts), np.int64)
    stops, found = np.minimum(tried + patience, ends), [_without_alignment(columns, outer, inner)]
    while (to_try := stops - tried).any():
        owner = np.repeat(np.arange(len(to_try)), to_try)
        wave = likely[np.arange(len(owner)) + (stops - to_try.cumsum())[owner]]
        passed, matches = refine(columns, outer[wave], inner[wave], poses[wave])
        found.append(matches)
        gained = np.bincount(owner[passed], minlength=len(to_try))
        passes += gained
        # A pass earns two more tries: one to replace it, and one for the failure that it offsets.
        tried, stops = stops, np.minimum(stops + 2 * gained * (passes < enough), ends)
    return merged(*found)


def _without_alignment(columns: Columns, outer: Nodes, inner: Nodes) -> Matches:
    """Matches between frames of one aspect that alignment cannot make.

    Thumbnails of print and line art alias, their trimming is unsteady, and those of blank frames are noise. Only the
    few outer pictures that are trimmed or faint cost anything here.
    """
    owners, owner = _runs(outer)
    faint = np.ptp(columns("thumb", owners).reshape(len(owners), 1024), axis=1) <= _FAINT_RANGE
    if not len(pairs := np.flatnonzero((has_border(columns("box", owners)) | faint)[owner])):
        return merged()
    ratios = [columns("width", nodes[pairs]) / columns("height", nodes[pairs]) for nodes in (outer, inner)]
    pairs = pairs[abs(np.log(ratios[0] / ratios[1])) <= _FRAME_SLACK]
    outer, inner, faint = outer[pairs], inner[pairs], faint[owner[pairs]]

    def dots(name: str) -> NDArray[Any]:
        return np.asarray(np.einsum("ij,ij->i", columns(name, outer), columns(name, inner), dtype=np.int32))

    cosine = dots("embedding") / EMBEDDING.norm**2
    same_box = (abs(columns("box", outer) - columns("box", inner)) <= _FRAME_SLACK).all(axis=1)
    close = (cosine >= _EMBEDDING_MIN) | (same_box & (dots("shape") >= _SHAPE_MIN * SHAPE.norm**2))
    gaps = columns("thumb", outer[faint]).astype(np.int16) - columns("thumb", inner[faint])
    close[faint] = abs(gaps).mean(axis=(1, 2)) <= _FAINT_GAP
    # Scored just over LOOKALIKE_SCORE and in order of cosine, so that many such matches make a crowd.
    return matches_of(outer[close], inner[close], LOOKALIKE_SCORE + (1 + cosine[close]) / 100)


def _runs(outer: Nodes) -> tuple[Nodes, Nodes]:
    """The distinct nodes of an ascending array, and each item's place among them."""
    changes = np.ones(len(outer), bool)
    changes[1:] = outer[1:] != outer[:-1]
    return outer[changes], changes.cumsum() - 1


def fit_windows(
    columns: Columns, outer: Nodes, inner: Nodes
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Score and pose of the best crop window for each pair. `outer` is ascending."""
    owners, owner = _runs(outer)
    thumbs, shapes = columns("thumb", owners), columns("shape", inner)
    aspects = np.stack([columns("aspect", owners)[owner], columns("aspect", inner)], axis=1)
    scores, poses = np.empty(len(outer), np.float32), np.empty(len(outer), np.int32)
    best_windows(thumbs, owner, shapes, aspects, scores, poses)
    return scores, poses


def refine(
    columns: Columns, outer: Nodes, inner: Nodes, poses: NDArray[np.int32]
) -> tuple[NDArray[np.bool_], Matches]:
    """Which pairs agree once aligned, and those as matches."""
    warps, scores = _POSES[poses], np.empty(len(poses), np.float32)
    for start in range(0, len(poses), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        thumbs = columns("thumb", outer[part]), columns("thumb", inner[part])
        align(*thumbs, COARSE_MIN, warps[part], scores[part])
    if not (passed := scores >= AGREEMENT_MIN).any():
        return passed, merged()
    passed[passed] = _plausible(warps[passed], *(columns("aspect", each[passed]) for each in (outer, inner)))
    outer, inner = outer[passed], inner[passed]
    between = Transform.from_array(warps[passed].reshape(-1, 6))
    whole = _placement(columns("box", outer)).after(
        between.after(_placement(columns("box", inner)).inverse())
    )
    return passed, matches_of(outer, inner, scores[passed], whole)


def _plausible(
    warps: NDArray[np.float64], outer: NDArray[np.float32], inner: NDArray[np.float32]
) -> NDArray[np.bool_]:
    """Which warps an edit could have made, between pictures with these log aspects."""
    (a, b), (c, d) = warps[:, 0, :2].T, warps[:, 1, :2].T
    area = abs(a * d - b * c)
    whole = (abs(abs(a + b) - 1) + abs(abs(c + d) - 1) + abs(a * b) + abs(c * d)) < _STRETCH_MAX - 1
    wide, narrow = np.exp((outer - inner) / 2), np.exp((outer + inner) / 2)
    squares = (a * wide) ** 2 + (b * narrow) ** 2 + (c / narrow) ** 2 + (d / wide) ** 2
    rigid = squares <= area * (_STRETCH_MAX + 1 / _STRETCH_MAX)  # the ratio of the singular values, in pixels
    plausible: NDArray[np.bool_] = (whole | rigid) & (area > _AREA_RANGE[0]) & (area < _AREA_RANGE[1])
    return plausible


def _placement(boxes: NDArray[np.float32]) -> Transform:
    """From each thumbnail, with its centre as the origin, to its whole frame."""
    left, top, right, bottom = boxes.T.astype(np.float64)
    return Transform(right - left, 0.0, (left + right) / 2, 0.0, bottom - top, (top + bottom) / 2)

"""Where two aligned images differ, and whether that is a mark on one picture or another picture."""

import math
from dataclasses import dataclass

import numpy as np

from huesift.copies.pixels.noise import saving_noise
from huesift.copies.pixels.pyramid import Plane
from huesift.copies.pixels.tiles import Mask, Tiles

#: Errors grow with contrast: they are twice as large in a tile that spans this many levels as in a flat one.
_CONTRAST = 120
#: A tile is changed if its error is this many times the tiles' 90th percentile, clamped to these multiples of
#: their 60th.
_ABOVE_HIGH, _ABOVE_USUAL = 2.5, (3.0, 5.5)
#: That limit is at least this many times `saving_noise`, and at most this many levels.
_MIN_CHANGE, _MAX_CHANGE = 7.3, 22.0
#: A filter clips and mixes colours, so the least change is this many times larger.
_AFTER_TONE_CHANGE = 3
#: Blur is made up for only roughly, so it raises the least change by this many times itself.
_PER_BLUR = 3
#: Changes that stay within this many times the limit are too faint to say which image has them.
_PLAINLY = 1.3
#: A tile that spans fewer levels than this is flat.
_FLAT = 10
#: Ink adds edges to one image only, or only lightens or darkens it: the two log ratios add up to this.
_ONE_SIDED = 2.2
#: The image whose own edges are stronger by the first log ratio is the marked one; by the second, surely so.
SHARPER = 0.4, 1.5
#: Blurring a place moves its mean by less than this share of the errors. It takes edges away, where ink adds them.
_BALANCED = 0.065
#: A bar is on the image in which the share of changed tiles that hold one common gray is higher by this much.
_EVENER = 0.25
#: A row or column of tiles is part of a bar if the first share of it changed. Bars hold at least the second share
#: of all changes, and cover less than the third share of the frame.
_ACROSS, _BANDED, _MAX_BAR = 0.55, 0.75, 0.36
#: Lettering has gaps. A solid patch over more than this share of the frame is another picture in one template.
_MAX_SOLID = 0.15
#: Where resampling or a filter explains some error, a change also leaves this share of its tile unexplained.
_RESHAPED = 0.06


def quantile(values: Plane, share: float) -> float:
    """`np.quantile` without interpolation or its overhead; 0 for no values."""
    if not len(values):
        return 0.0
    at, values = int(share * len(values)), values.copy()
    values.partition(at)
    return float(values[at])


@dataclass(frozen=True, slots=True)
class LocalChanges:
    """The tiles that differ by more than saving explains."""

    tiles: Mask
    share: float  #: of the tiles in which either image shows something
    edit: str  #: "border", "caption", "watermark" or "retouch"
    overlaid: bool  #: something was put on one image, rather than each showing its own thing
    marked: float  #: which image that was, on the scale of `SHARPER`: above 0 the base, below 0 the other


def nearby(tiles: Tiles, values: Plane | Mask) -> Plane:
    """The largest of each tile's value and its neighbours'."""
    grid = tiles.spread(values)
    for lines in (grid, grid.T):
        pairs = np.maximum(lines[1:], lines[:-1])
        lines[1:] = pairs
        np.maximum(lines[:-1], pairs, out=lines[:-1])
    return grid.ravel()[tiles.place]


def _bands(tiles: Tiles, changed: Mask) -> str:
    """The edit that narrow bands of changes across or down the picture amount to; "" if they make none."""
    grid = tiles.spread(changed)
    rows, columns = grid.mean(1) > _ACROSS, grid.mean(0) > _ACROSS
    inside = grid[rows].sum() + grid[~rows][:, columns].sum()
    if inside <= _BANDED * grid.sum() or max(rows.mean(), columns.mean()) >= _MAX_BAR:
        return ""
    across, down = grid[rows][:, [0, -1]].any(), grid[[0, -1]][:, columns].any()
    return "border" if across and down else "caption" if across or down else "watermark"


def _painted(tiles: Tiles, changed: Mask) -> int:
    """Which image has one flat paint in most changed tiles: 1 the base, -1 the other, 0 neither or both."""
    ends = np.stack([tiles.low[:, changed], tiles.high[:, changed]])
    usual = np.sort(ends)[..., ends.shape[-1] // 2, None]
    ours, theirs = (abs(ends - usual) < _FLAT / 2).mean(2).max(0).tolist()
    return int(math.copysign(1, ours - theirs)) if abs(ours - theirs) > _EVENER else 0


def find_changes(tiles: Tiles, step: float, *, tone_changed: bool, close: bool) -> LocalChanges | None:
    """Compare each tile's largest error with the others'; None if all are alike."""
    spans = tiles.high - tiles.low
    span = np.maximum(spans[0], spans[1])
    peak, common = np.maximum(tiles.over, tiles.under), np.minimum(spans[0], spans[1])
    floor = (
        _MIN_CHANGE
        * saving_noise(step)
        * (_AFTER_TONE_CHANGE if tone_changed else 1 + _PER_BLUR * abs(tiles.blur))
    )
    cap = max(_MAX_CHANGE, step)
    if peak.max() < min(floor, cap):
        return None
    relative = peak / (1 + nearby(tiles, common) / _CONTRAST)  # JPEG's ringing spills over from an edge
    shown, both = span > _FLAT, common > _FLAT
    usual, high = quantile(relative[both], 0.6), quantile(relative[both], 0.9)
    unusual = min(max(_ABOVE_HIGH * high, _ABOVE_USUAL[0] * usual), _ABOVE_USUAL[1] * usual)
    limit = min(max(unusual, floor), cap)
    changed = relative > limit
    if tone_changed or not close:
        changed &= tiles.error > _RESHAPED * (1 + tone_changed) * (tiles.variance[0] + tiles.variance[1])
    count = int(np.count_nonzero(changed))
    if not count:
        return None
    ours, theirs = ((tiles.fine[:, changed] - tiles.shared[changed]).clip(0).sum(1) + 1e-3).tolist()
    weaker, stronger = sorted(
        float(peak[changed] @ peak[changed]) + 1e-3 for peak in (tiles.over, tiles.under)
    )
    bands, edges = _bands(tiles, changed), math.log(ours / theirs)
    solid = np.count_nonzero(nearby(tiles, ~changed) == 0) > _MAX_SOLID * len(tiles)
    overlaid = bool(bands) or (not solid and abs(edges) + 1.5 * math.log(stronger / weaker) > _ONE_SIDED)
    marked = (_painted(tiles, changed) * SHARPER[1] if bands in ("border", "caption") else 0) or edges
    if abs(np.subtract(*tiles.mean[:, changed]).mean()) < _BALANCED * peak[changed].mean():
        marked = -math.copysign(SHARPER[0], edges)
    share, plain = count / np.count_nonzero(shown | changed), overlaid and relative.max() > _PLAINLY * limit
    return LocalChanges(
        changed, share, bands or ("watermark" if overlaid else "retouch"), overlaid, marked if plain else 0
    )

"""Search by colour: the pictures that hold most of some colours.

Stored HSV histograms give a shortlist, and the blocks of rows that promise most are read first. A histogram's bins are
coarse, so the shortlist is then ranked with the help of each picture's dominant colours, which are exact.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.describe.colours import Colour, Values, checked_weight, parse_colour
from huesift.errors import InputError
from huesift.store import Allowed, Segment, Snapshot
from huesift.workers.threads import spans
from huesift_kernels.colour_shares import FULL_WEIGHT, colour_shares

Rows = NDArray[np.int64]
Wanted = str | Iterable[str] | Mapping[str, float]

#: A picture has eight dominant colours, so a query for many more tells nothing apart.
MAX_COLOURS = 16
#: Rows ranked by their dominant colours. It does not grow with small k, so that pages of results fit together.
_SHORTLIST = 512
#: The dominant colours' part in the final estimate of a share; the histogram has the rest.
_DOMINANT_PART = 0.6
#: Added to each share, so that pictures which lack one colour are still ranked by the others.
_TRACE = 0.001
#: With its background left out, a picture counts as at least this share of the frame: less is mostly fringe.
_SMALLEST_SUBJECT = 0.05
#: Rows that share a bound, which are neighbours in hue; and the blocks scanned before bounds are looked at again.
_BLOCK, _BLOCKS_AT_ONCE = 32, 256
#: Rows read in one shard. Bounds are loose for common colours, whose richest blocks then hold good rows enough.
_MOST_ROWS = 49_152


class ColourQuery:
    """Colours with weights that add up to 1."""

    def __init__(self, wanted: Wanted, *, ignore_background: bool) -> None:
        if isinstance(wanted, str) or not isinstance(wanted, Iterable):
            wanted = [wanted]
        pairs = list(wanted.items()) if isinstance(wanted, Mapping) else [(name, 1.0) for name in wanted]
        if not 1 <= len(pairs) <= MAX_COLOURS:
            raise InputError(f'colours has {len(pairs)}; give 1 to {MAX_COLOURS}, as in {{"dark red": 0.6}}')
        self.colours: Sequence[Colour] = [parse_colour(name) for name, _ in pairs]
        weights = np.array([checked_weight(*pair) for pair in pairs])
        weights /= weights.max()
        self._weights = (weights / weights.sum()).astype(np.float32)[:, None]
        self.ignore_background = ignore_background
        self._bins = (
            np.array([FULL_WEIGHT * each.bin_weights() for each in self.colours]).round().astype(np.int16)
        )

    def scores(self, shares: Values) -> Values:
        """The weighted geometric mean of each share over its weight. A picture needs every colour to score well."""
        ratios = (np.maximum(shares, 0) + _TRACE) / (self._weights + _TRACE)
        return np.asarray(np.exp((self._weights * np.log(ratios)).sum(axis=0)))

    def histogram_shares(self, roots: NDArray[np.uint8], rows: Rows) -> Values:
        shares = np.empty((len(self.colours), len(rows)), np.float32)
        colour_shares(roots, rows, self._bins, shares)
        return shares

    def holds(self, levels: NDArray[np.uint8]) -> Values:
        """For each colour of the query, 1 or 0 for each of some RGB levels."""
        return np.array([colour.holds(levels) for colour in self.colours], np.float32)

    def estimate(self, shares: Values, background: NDArray[np.uint8]) -> Values:
        """Histogram shares, less what a background adds by sharing a bin with a colour that it does not have."""
        if len(rows := np.flatnonzero(background[:, 4])):
            ground = background[rows]
            counted = self._bins[:, ground[:, 3]] / np.float32(FULL_WEIGHT)
            if not self.ignore_background:
                counted *= 1 - np.array([colour.roughly_holds(ground[:, :3]) for colour in self.colours])
            shares[:, rows] -= counted * ground[:, 4] / np.float32(255)
        return self.of_subject(shares, background[:, 4])

    def of_subject(self, shares: Values, background_shares: NDArray[np.uint8]) -> Values:
        """Shares of the frame as shares of whatever the query looks at."""
        if not self.ignore_background:
            return shares
        return np.asarray(shares / np.maximum(1 - background_shares / np.float32(255), _SMALLEST_SUBJECT))

    def refined(
        self, estimates: Values, dominant: NDArray[np.uint8], background: NDArray[np.uint8]
    ) -> Values:
        shares = (self.holds(dominant[..., :3]) * dominant[..., 3]).sum(axis=2)
        if self.ignore_background:
            shares -= self.holds(background[:, :3]) * background[:, 4]
        shares = self.of_subject(shares / 255, background[:, 4]).clip(0, 1)
        return np.asarray(_DOMINANT_PART * shares + (1 - _DOMINANT_PART) * estimates.clip(0, 1))


def rank_by_colour(
    snapshot: Snapshot, query: ColourQuery, k: int, allowed: Allowed | None
) -> tuple[Rows, Values]:
    """The slots and scores of the best k."""
    count = max(_SHORTLIST, k)
    slots, scores = np.empty(0, np.int64), np.empty(0, np.float32)
    shares = np.empty((len(query.colours), 0), np.float32)
    for segment in snapshot.segments:
        flags = segment.hidden if allowed is None else allowed.hidden(segment)
        roots, grounds = segment.column("hsv"), _backgrounds(segment)
        maxima, backgrounds = _block_maxima(segment)
        bounds = query.histogram_shares(maxima, np.arange(len(maxima)))
        bounds = query.scores(query.of_subject(bounds, backgrounds))
        order, read = np.argsort(-bounds), 0
        for part in spans(len(order), _BLOCKS_AT_ONCE):
            floor = scores.min() if len(scores) == count else -1
            blocks = np.sort(order[part][bounds[order[part]] > floor])
            if not len(blocks) or read >= max(_MOST_ROWS, 2 * count):
                break
            rows = (blocks[:, None] * _BLOCK + np.arange(_BLOCK)).ravel()
            rows = rows[: rows.searchsorted(segment.count)]
            rows = rows[flags[rows] == 0] if len(flags) else rows
            found, read = query.histogram_shares(roots, rows), read + len(rows)
            if not query.ignore_background:  # the estimate can then only be lower
                hopeful = np.flatnonzero(query.scores(found) > floor)
                rows, found = rows[hopeful], found[:, hopeful]
            found = query.estimate(found, grounds.take(rows, axis=0))
            new = query.scores(found)
            better = np.flatnonzero(new > floor)
            slots, scores = np.r_[slots, segment.start + rows[better]], np.r_[scores, new[better]]
            best = np.argpartition(-scores, count)[:count] if len(scores) > count else np.arange(len(scores))
            slots, scores, shares = slots[best], scores[best], np.c_[shares, found[:, better]][:, best]
    columns: Any = (snapshot.take(name, slots) for name in ("dominant", "background"))
    scores = np.minimum(query.scores(query.refined(shares, *columns)), 1)
    best = np.lexsort((snapshot.take("id", slots), -scores))[:k]
    return slots[best], scores[best]


def _backgrounds(segment: Segment) -> NDArray[np.uint8]:
    """A segment lacks the column if none of its pictures has a background, or if format 1 stored them."""
    return (
        segment.column("background") if segment.has("background") else np.zeros((segment.count, 5), np.uint8)
    )


def _block_maxima(segment: Segment) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The largest value of each bin in each block of rows, and the largest share of background."""
    if "colour maxima" not in segment.cache:
        found = []
        for column in (segment.column("hsv"), _backgrounds(segment)[:, 4:]):
            maxima = column[::_BLOCK].copy()
            for first in range(1, _BLOCK):
                others = column[first::_BLOCK]
                np.maximum(maxima[: len(others)], others, out=maxima[: len(others)])
            found.append(maxima)
        segment.cache["colour maxima"] = found[0], found[1][:, 0]
    cached: tuple[NDArray[np.uint8], NDArray[np.uint8]] = segment.cache["colour maxima"]
    return cached

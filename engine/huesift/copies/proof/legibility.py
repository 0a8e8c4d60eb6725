"""Whether print is still legible enough in a copy that a changed character would show."""

import numpy as np

from huesift.copies.proof.blocks import dct, spread_corners
from huesift.copies.proof.containment import Tolerance
from huesift.copies.proof.planes import luma_windows
from huesift.decode.picture import Pixels

_BLOCKS = 4000
#: Paper is the median level, and covers at least this share of a page to within this many levels.
_PAPER_SHARE, _PAPER_LEVELS = 0.6, 12
#: Ink is at least this many levels from the paper.
_INK = 64
#: Characters such as 6 and 8 differ by a piece of a stroke this many times as long as it is wide.
_STROKE = 2.0
#: Reduced to fewer pixels than this, the usual stroke merges with its neighbours, and small print is mush.
_THINNEST = 1.0


def is_legible(source: Pixels, scale: float, tolerance: Tolerance) -> bool | None:
    """Whether the least change to a character would be found at 1/`scale` of the size. None if there is no print."""
    blocks = luma_windows(source, spread_corners(source.shape, _BLOCKS))
    ink = abs(blocks - np.median(blocks[:, 0, 0]))
    edges = (np.ptp(ink, axis=(1, 2)) > _INK) & (ink.min((1, 2)) < _PAPER_LEVELS)
    if (ink < _PAPER_LEVELS).mean() < _PAPER_SHARE or not edges.any():
        return None
    ink = ink[edges]
    darkness = float(np.median(ink.max((1, 2))))
    outline = np.hypot(np.diff(ink, axis=1)[:, :, 1:], np.diff(ink, axis=2)[:, 1:]).sum()
    width = 2 * float(ink[:, 1:, 1:].sum() / max(outline, 1)) / scale  # a stroke's area over half its outline
    if scale > 1 and width < _THINNEST:
        return False
    down, across = (
        np.clip(size - np.arange(-3, 5), 0, 1) * (np.arange(8) >= 3) for size in (width * _STROKE, width)
    )
    return tolerance.shows(
        dct(darkness * np.outer(down, across).reshape(1, 64)), 8 * darkness * min(width, 1) / 4
    )

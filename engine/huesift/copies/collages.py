"""Cut a collage into its panes, so that each can be looked up as an image of its own.

A collage's keypoints are shared out among its photos, and a small or plain one gets too few to be found by. So a file
that may be a collage is read once more. The panes only propose matches: the pixel check still judges the whole files.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.copies.reading import Content
from huesift.copies.transform import Box, Polygon
from huesift.copies.verdict import Verdict

#: What matches less than this share of a known composite may be another of its photos. Any two larger parts overlap.
PANE_AREA = 0.6
#: A region lies in a pane if it reaches beyond it by less than this share of the frame's side.
_SLACK = 0.02


class Pane(NamedTuple):
    box: Box  #: in shares of the collage's frame
    row: NDArray[Any]  #: its descriptor, as an index would store it


def area(corners: Polygon) -> float:
    following = corners[1:] + corners[:1]
    return abs(sum(x * v - u * y for (x, y), (u, v) in zip(corners, following, strict=True))) / 2


def may_be_collage(verdict: Verdict, side: int) -> bool:
    """Whether one image of a verdict, 0 or 1, has the picture among others or seems to be the source of a deep crop."""
    if verdict.other_content[side]:
        return "pasted" in verdict.edits
    return "crop" in verdict.edits and 0 < area(verdict.regions[side]) < PANE_AREA


def lie_in_separate_panes(regions: Iterable[Polygon], panes: Sequence[Pane]) -> bool:
    """Whether at least two of the panes each hold the whole of some region."""
    bounds = np.array([(*np.min(region, axis=0), *np.max(region, axis=0)) for region in regions if region])
    reaches = ((bounds.reshape(-1, 4) - pane.box) * (-1, -1, 1, 1) for pane in panes)
    return sum(bool((reach < _SLACK).all(axis=1).any()) for reach in reaches) > 1


def describe_panes(content: Content, *, keypoints: bool) -> list[Pane]:
    """Each pane of an image's layout. A single picture has none."""
    from huesift.copies.pixels.layout import LAYOUT_SIDE, layout
    from huesift.decode import decode
    from huesift.describe.classes import DEFAULT_CLASSES
    from huesift.describe.rows import describer_for

    pixels, panes = decode(content, side=LAYOUT_SIDE).pixels, []
    describer, (height, width) = describer_for(DEFAULT_CLASSES, keypoints), pixels.shape[:2]
    for box in layout(pixels):
        left, top, right, bottom = (
            round(at * size) for at, size in zip(box, (width, height) * 2, strict=True)
        )
        panes.append(Pane(box, describer.describe(decode(pixels[top:bottom, left:right])).row))
    return panes

"""Match a transparent picture to its copy flattened on black.

The index describes transparency on white, where such a copy looks unlike its source. So a query is described once
more: on black if it is transparent, or with its black made transparent if it may be the copy.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.copies.candidates import LOOKUP_EFFORT, SHAPE
from huesift.copies.geometry import COLUMNS, Columns, check_pairs, has_border, stacked_columns
from huesift.copies.matches import Matches, Nodes, merged
from huesift.copies.reading import Content
from huesift.decode import decode
from huesift.describe.classes import DEFAULT_CLASSES
from huesift.describe.columns import WORKING_SIDE
from huesift.describe.rows import describer_for
from huesift.search.cells import Cells, empty_best, unpack
from huesift.workers.pool import Failed
from huesift.workers.threads import spans

#: The brightest level of a black ground after lossy coding.
_BLACK = 10
#: The least value of the darkest bin of `rgb` in a picture on black: a hundredth of its pixels.
_BLACK_BIN = 25
#: Pictures whose columns are held at a time.
_AT_ONCE = 4096


def may_be_on_black(columns: Columns, nodes: Nodes) -> NDArray[np.bool_]:
    """Which pictures are opaque, and black at the rim of their thumbnail or in a border that it leaves out."""
    found = np.zeros(len(nodes), bool)
    for part in spans(len(nodes), _AT_ONCE):
        some = nodes[part]
        dark = (columns("rgb", some)[:, 0] >= _BLACK_BIN) & (columns("alpha", some) == 0)
        thumbs = columns("thumb", some[dark])
        rim = np.minimum(thumbs[:, ::31].min((1, 2)), thumbs[:, :, ::31].min((1, 2)))
        dark[dark] = (rim <= _BLACK // 2) | has_border(columns("box", some[dark]))
        found[part] = dark
    return found


def on_other_ground(content: Content) -> NDArray[Any]:
    """The row of a transparent picture on black, or of an opaque one as if its black were transparent."""
    from PIL import Image

    picture = decode(content, side=2 * WORKING_SIDE, ground=(0, 0, 0))
    if not picture.alpha:
        alpha = (picture.pixels.max(axis=2) > _BLACK) * np.uint8(255)
        picture = replace(picture, pixels=decode(Image.fromarray(np.dstack([picture.pixels, alpha]))).pixels)
    return describer_for(DEFAULT_CLASSES).describe(picture).row


def other_row(row: NDArray[Any], content: Content | None) -> NDArray[Any] | None:
    """`on_other_ground` for one image, if it has pixels and is of either kind."""
    if content is None or not (
        row["alpha"][0] or may_be_on_black(lambda name, at: row[name][at], np.arange(1))[0]
    ):
        return None
    other = on_other_ground(content).copy()
    other["digest"] = row["digest"]
    return other


def match_across_grounds(
    columns: Columns,
    queries: Nodes,
    targets: Nodes,
    redescribe: Callable[[Nodes], Iterable[NDArray[Any] | Failed]],
) -> Matches:
    """A sweep's matches between transparent pictures and those on black. `redescribe` gives `on_other_ground`."""
    clear_queries, clear_targets = (nodes[columns("alpha", nodes) > 0] for nodes in (queries, targets))
    searches = []
    if len(clear_queries):
        searches.append((clear_queries, targets[may_be_on_black(columns, targets)]))
    if len(older := np.setdiff1d(clear_targets, clear_queries)):  # the others have been searched from
        searches.append((queries[may_be_on_black(columns, queries)], older))
    found = []
    for nodes, pool in searches:
        shapes = columns("shape", pool)
        for part in spans(len(nodes) if len(pool) else 0, _AT_ONCE):
            described = zip(nodes[part].tolist(), redescribe(nodes[part]), strict=True)
            if rows := {node: row for node, row in described if not isinstance(row, Failed)}:
                found.append(_match(columns, rows, pool, shapes))
    return merged(*found)


def _match(columns: Columns, rows: dict[int, NDArray[Any]], pool: Nodes, shapes: NDArray[Any]) -> Matches:
    """Align each row with the pictures of the pool that are nearest in shape."""
    table, best = np.concatenate(list(rows.values())), empty_best(len(rows), SHAPE.candidates)
    Cells.single(len(pool), turned=False).offer(np.ascontiguousarray(table["shape"]), shapes, best)
    places = unpack(best)[0]
    outer, candidates = np.nonzero(places >= 0)[0], pool[places[places >= 0]]
    stacked = stacked_columns(table, {name: columns(name, candidates) for name in COLUMNS})
    inner = len(rows) + np.arange(len(outer))
    matches = check_pairs(stacked, outer, inner, outer < 0, LOOKUP_EFFORT.patience, SHAPE.candidates)
    nodes = np.concatenate([list(rows), candidates])
    matches["first"], matches["second"] = nodes[matches["first"]], nodes[matches["second"]]
    return matches

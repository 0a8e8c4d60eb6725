"""How a shard is laid out for queries. The store calls this for each shard that it writes."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.search.keypoint_rows import usable_keypoints
from huesift.workers.threads import worker_count

#: Smaller shards are scanned whole, which costs no more than choosing cells in a large one.
CELLS_FROM = 32768
#: The columns that get k-means cells. Each gets this number times the square root of the row count.
_DENSITY = {"embedding": 2.0, "palette": 2.0, "shape": 1.0}


def cell_count(column: str, rows: int) -> int:
    """Cells for that many rows. Choosing among them and scanning a few then cost about the same."""
    return min(int(_DENSITY[column] * math.sqrt(rows)), rows // 512)


def arrange(
    column: Callable[[str], NDArray[Any]], workers: int | None
) -> tuple[NDArray[np.int64], dict[str, NDArray[Any]]]:
    """The order of the rows, and the arrays to store beside them."""
    from huesift.search.blocks import block_arrays, hue_order
    from huesift.search.cells import Cells
    from huesift.search.keypoint_index import index_arrays

    hues, workers = column("hue"), worker_count(workers)
    order = hue_order(hues, workers)
    extras = block_arrays(hues[order], column("qualifier")[order])
    for name in _DENSITY if len(order) >= CELLS_FROM else ():
        cells = Cells.build(
            column(name)[order], cell_count(name, len(order)), turned=name == "shape", workers=workers
        )
        extras |= cells.arrays(name)
    with contextlib.suppress(KeyError):  # a quick index has no such column
        if (counts := usable_keypoints(column("keypoint_count"))).any():
            extras |= index_arrays(column("keypoint_codes"), counts, order)
    return order, extras

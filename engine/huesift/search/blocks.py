"""The layout that lets the prefilter skip rows: a k-d order, blocks of 64 rows, and their bounding boxes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.describe.columns import SHARE_SCALE
from huesift.workers.threads import thread_map
from huesift_kernels.prefilter import BLOCK, ROOT_SCALE

_ROOTS = (np.sqrt(np.arange(65536) / SHARE_SCALE) * ROOT_SCALE).round().astype(np.int16)
#: Rows of a subtree that is one task.
_SUBTREE = BLOCK * BLOCK * 4


def hue_order(hues: NDArray[np.uint16], workers: int) -> NDArray[np.int64]:
    """An order in which each block, and each run of 64 blocks, is a compact region."""
    roots = _ROOTS[hues]

    def split(rows: NDArray[np.int64]) -> list[NDArray[np.int64]]:
        if len(rows) <= _SUBTREE:
            return [rows]
        left = 1 << (len(rows) - 1).bit_length() - 1  # a power of two keeps splits on block boundaries
        order = np.argpartition(roots[rows, roots[rows[::64]].var(axis=0).argmax()], left)
        return split(rows[order[:left]]) + split(rows[order[left:]])

    def finish(rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Every split of a level at once. Padding sorts last at each level, so it stays at the end."""
        count, size = len(rows), max(BLOCK, 1 << (len(rows) - 1).bit_length())
        points, order = np.resize(roots[rows], (size, roots.shape[1])), np.arange(size)
        while size > BLOCK:
            nodes = order.reshape(-1, size)
            axis = points[nodes[:, :: size // 32]].var(axis=1, dtype=np.float32).argmax(axis=1)
            keys = np.where(nodes < count, points[nodes, axis[:, None]], ROOT_SCALE + 1).astype(np.int64)
            order = np.sort(keys << 32 | nodes, axis=1).ravel() & 0xFFFFFFFF
            size //= 2
        return rows[order[:count]]

    return np.concatenate(list(thread_map(finish, split(np.arange(len(roots))), workers)))


def block_arrays(hues: NDArray[np.uint16], qualifiers: NDArray[np.uint16]) -> dict[str, NDArray[Any]]:
    """The prefilter kernel's arrays, in the order that it takes them."""
    blocks = _blocked(_ROOTS[hues])
    boxes = _boxes(blocks, blocks)
    return {
        "hue_blocks": blocks,
        "qualifier_blocks": _blocked(_ROOTS[qualifiers]),
        "boxes": boxes,
        "top_boxes": _boxes(boxes[:, 0], boxes[:, 1]),
    }


def _blocked(roots: NDArray[np.int16]) -> NDArray[np.int16]:
    """(blocks, pairs of dimensions, 64, 2). The last row fills the last block."""
    rows, size = roots.shape
    padded = np.zeros((rows + -rows % BLOCK, size + size % 2), np.int16)
    padded[:rows, :size], padded[rows:, :size] = roots, roots[-1]
    pairs = padded.view(np.int32).reshape(len(padded) // BLOCK, BLOCK, -1).transpose(0, 2, 1)
    return np.ascontiguousarray(pairs)[..., None].view(np.int16)


def _boxes(lows: NDArray[np.int16], highs: NDArray[np.int16]) -> NDArray[np.int16]:
    low, high = (np.ascontiguousarray(each.transpose(0, 1, 3, 2)) for each in (lows, highs))
    corners = low.min(axis=3), high.max(axis=3)
    return np.stack([_blocked(corner.reshape(len(lows), -1)) for corner in corners], axis=1)

"""The layout of a collage, found from its own pixels: the panes into which straight seams cut the frame."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from huesift.copies.transform import Box

#: A collage is cut at one to two times this side, where a ninth of it still has pixels enough for its keypoints.
LAYOUT_SIDE = 400
#: A thinner part, as a share of the frame's side, is a gutter or a bar.
_THINNEST = 0.12
#: A line is a seam if the steps across it exceed those beside it by this log ratio, in the weaker half of its length.
_SEAM = 0.35
#: The stretches into which a line is divided for that, and the lines on each side that it is compared with.
_STRETCHES, _BESIDE = 8, 5
#: Steps of this many levels are noise.
_NOISE = 2


def layout(pixels: NDArray[np.uint8]) -> list[Box]:
    """The panes of an RGB image, in shares of its frame. A single picture has none."""
    stride = max(int((pixels.size / 3) ** 0.5 / LAYOUT_SIDE), 1)
    small = pixels[::stride, ::stride]
    height, width = small.shape[:2]
    if min(height, width) * _THINNEST < _STRETCHES:
        return []
    parts = list(_cut(_steps(small), _steps(small.swapaxes(0, 1))))
    return [(x0 / width, y0 / height, x1 / width, y1 / height) for x0, y0, x1, y1 in parts if len(parts) > 1]


def _steps(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """At each pixel, the log of the largest difference in any channel between the pixels above and below it."""
    padded = np.pad(pixels, ((1, 1), (0, 0), (0, 0)), "edge").astype(np.int16)
    red, green, blue = np.moveaxis(abs(padded[2:] - padded[:-2]), 2, 0)
    return np.asarray(np.log(np.maximum(np.maximum(red, green), blue) + _NOISE, dtype=np.float32))


def _cut(down: NDArray[np.float32], across: NDArray[np.float32]) -> Iterator[tuple[int, int, int, int]]:
    """Cut the frame along its plainest seam, and each part likewise. Yields the boxes, in pixels, that have none."""
    height, width = down.shape
    waiting = [(0, 0, width, height)]
    while waiting:
        left, top, right, bottom = box = waiting.pop()
        if right - left < _THINNEST * width or bottom - top < _THINNEST * height:
            continue
        rows, columns = _strengths(down[top:bottom, left:right]), _strengths(across[left:right, top:bottom])
        y, x = top + int(rows.argmax()), left + int(columns.argmax())
        if max(rows.max(), columns.max()) < _SEAM:
            yield box
        elif rows.max() > columns.max():  # a seam shows in two rows, and neither part keeps them
            waiting += [(left, top, right, y - 1), (left, y + 2, right, bottom)]
        else:
            waiting += [(left, top, x - 1, bottom), (x + 2, top, right, bottom)]


def _strengths(steps: NDArray[np.float32]) -> NDArray[np.float32]:
    """How plainly each row is a seam from end to end."""
    rows, length = len(steps), steps.shape[1] // _STRETCHES
    means = steps[:, : length * _STRETCHES].reshape(rows, _STRETCHES, length).mean(2)
    around = sliding_window_view(np.pad(means, ((_BESIDE, _BESIDE), (0, 0)), "edge"), 2 * _BESIDE + 1, 0)
    excess = means - np.sort(around)[..., _BESIDE]
    return np.asarray(np.sort(excess)[:, : _STRETCHES // 2].mean(1))

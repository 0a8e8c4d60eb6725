"""Which rows have keypoints. Asking loads no kernel, so an index without any pays nothing for them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.describe.columns import NOT_DESCRIBED


def has_keypoint_columns(rows: NDArray[Any]) -> bool:
    """Whether an array of rows can hold keypoints."""
    return "keypoint_count" in (rows.dtype.names or ())


def usable_keypoints(counts: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The column `keypoint_count`, with 0 for rows that were never given keypoints."""
    return np.where(counts == NOT_DESCRIBED, np.uint8(0), counts)

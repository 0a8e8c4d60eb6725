"""The prefilter's three distance thresholds, set so that its rule keeps a wanted share of a collection."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from huesift.errors import InputError

#: `hue_max` and `qualifier_min` as multiples of `hue_min`: larger ones recall hardly more edited copies.
HUE_MAX_RATIO, QUALIFIER_RATIO = 3.0, 4.0
#: Images compared with each other. Their two million pairs estimate a share of 0.05% to about a tenth.
SAMPLE = 2048
#: Distances below this are rounding: the two hue vectors are the same, as those of all gray images are.
_SAME = 1e-9


@dataclass(frozen=True, slots=True)
class Thresholds:
    """The arguments of `Index.prefilter`, and the share of the sample's pairs that they keep."""

    hue_min: float
    hue_max: float
    qualifier_min: float
    kept: float


def bhattacharyya(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """The distance from each row of shares in `first` to each in `second`."""
    coefficients = np.sqrt(first, dtype=np.float64) @ np.sqrt(second, dtype=np.float64).T
    return np.asarray(-np.log(np.clip(coefficients, 1e-300, 1)))


def least_hue_min(hue: NDArray[np.float64], qualifier: NDArray[np.float64]) -> NDArray[np.float64]:
    """For pairs at these distances, the `hue_min` above which the rule keeps each."""
    return np.minimum(hue, np.maximum(hue / HUE_MAX_RATIO, qualifier / QUALIFIER_RATIO))


def check_share(share: float) -> None:
    """Refuse a share that cannot be calibrated."""
    if not 0 < share < 1:
        raise InputError(f"the share to keep is {share}; give a number between 0 and 1, such as 0.0005")


def calibrate(hues: ArrayLike, qualifiers: ArrayLike, share: float) -> Thresholds:
    """Thresholds that keep `share` of the pairs of these images, such as `Index.vectors` returns.

    No threshold separates gray images. Where their pairs exceed half of `share`, other pairs still get half.
    """
    check_share(share)
    hues, qualifiers = np.asarray(hues), np.asarray(qualifiers)
    chosen = np.random.default_rng(0).choice(len(hues), min(len(hues), SAMPLE), replace=False)
    hues, qualifiers, pairs = hues[chosen], qualifiers[chosen], np.triu_indices(len(chosen), 1)
    limits = np.sort(
        least_hue_min(bhattacharyya(hues, hues)[pairs], bhattacharyya(qualifiers, qualifiers)[pairs])
    )
    wanted, same = round(share * len(limits)), int(limits.searchsorted(_SAME))
    kept = max(wanted, same + wanted // 2)
    if not wanted or kept >= len(limits):
        raise InputError(
            f"{len(chosen)} images cannot show a share of {share}; give more colour images, or another share"
        )
    hue_min = float(limits[kept - 1] + limits[kept]) / 2
    actual = int(limits.searchsorted(hue_min)) / len(limits)
    return Thresholds(hue_min, hue_min * HUE_MAX_RATIO, hue_min * QUALIFIER_RATIO, actual)

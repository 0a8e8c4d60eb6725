"""Learning classes from a collection, in one pass and constant memory."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from huesift.decode import Picture, decode
from huesift.describe.classes import DEFAULT_CLASSES, Classes
from huesift.describe.columns import WORKING_SIDE
from huesift.describe.rows import Describer, class_limits
from huesift.errors import InputError
from huesift.ingest.pictures import fold_pictures
from huesift.results import Progress, silent
from huesift.sources.entries import Skipped
from huesift.study.equalise import circle_starts, class_shares, entropy, line_starts
from huesift.study.plotting import check_plot, plot_hues
from huesift.study.thresholds import SAMPLE, Thresholds, calibrate, check_share
from huesift.workers.pool import Workers

CHANNELS = ("hue", "saturation", "lightness")


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Learned:
    """Classes, and what they were learned from."""

    classes: Classes
    images: int
    #: Pixels at each of 256 levels of each of CHANNELS. Gray pixels count for lightness only.
    histograms: NDArray[np.int64] = field(repr=False)
    thresholds: Thresholds | None = None
    skipped: tuple[Skipped, ...] = ()

    def shares(self, channel: str, classes: Classes | None = None) -> NDArray[np.float64]:
        """The share of these pixels in each of a channel's learned classes, or in those of `classes`."""
        starts = getattr(classes or self.classes, f"{channel}_starts")
        return class_shares(self.histograms[CHANNELS.index(channel)], starts)

    def entropy(self, channel: str, classes: Classes | None = None) -> float:
        """The entropy of those `shares`, in bits."""
        return entropy(self.shares(channel, classes))

    def to_json(self) -> dict[str, Any]:
        """The classes' fields, each channel's shares and entropy, and any thresholds."""
        fields = self.classes.to_json() | {"images": self.images}
        for channel in CHANNELS:
            fields[f"{channel}_shares"] = self.shares(channel).round(6).tolist()
            fields[f"{channel}_entropy"] = self.entropy(channel)
        if self.thresholds is not None:
            thresholds = dataclasses.asdict(self.thresholds)
            fields |= {"kept_share": thresholds.pop("kept"), "thresholds": thresholds}
        return fields


@dataclass(slots=True)
class _Tally:
    """Pixel counts, and the working images with the lowest hashes: a fair sample in any order of reading."""

    images: int = 0
    histograms: NDArray[np.int64] = field(default_factory=lambda: np.zeros((3, 256), np.int64))
    sample: dict[int, NDArray[np.uint8]] = field(default_factory=dict)

    def trim(self, above: int) -> None:
        if len(self.sample) > above:
            self.sample = {key: self.sample[key] for key in sorted(self.sample)[:SAMPLE]}


def _count(sampled: bool, pictures: Iterator[tuple[str, Picture]]) -> _Tally:
    from huesift_kernels.matrix import add_levels
    from huesift_kernels.resample import resample, scratch_for

    tally, limits = _Tally(), class_limits(DEFAULT_CLASSES)
    for _, picture in pictures:
        pixels, planes = picture.pixels, np.empty((3, WORKING_SIDE, WORKING_SIDE), np.uint8)
        resample(pixels, 0, 0, pixels.shape[1], pixels.shape[0], planes, scratch_for(pixels))
        add_levels(planes, limits, tally.histograms)
        tally.images += 1
        if sampled:
            tally.sample[xxhash.xxh3_64_intdigest(planes.data)] = planes
            tally.trim(2 * SAMPLE)
    return tally


def learn(
    sources: Any,
    *,
    hues: int = 9,
    saturations: int = 3,
    lightnesses: int = 3,
    keep_share: float | None = None,
    plot: str | os.PathLike[str] | None = None,
    exclude: str | Iterable[str] = (),
    min_size: int = 0,
    workers: int | Workers | None = None,
    progress: Progress = silent,
) -> Learned:
    """Equally populated classes for the pictures of any sources that `Index.add` takes.

    With `keep_share`, also the thresholds at which `Index.prefilter` keeps that share of such pictures.
    `plot` names a PNG, SVG or PDF file in which to draw the hue histogram.
    """
    counts = (
        ("hues", hues, Classes.MAX_HUES),
        ("saturations", saturations, Classes.MAX_SHADES),
        ("lightnesses", lightnesses, Classes.MAX_SHADES),
    )
    for name, count, most in counts:
        if not isinstance(count, int) or not 1 <= count <= most:
            raise InputError(f"{name} is {count!r}; give a whole number from 1 to {most}")
    if keep_share is not None:
        check_share(keep_share)
    if plot is not None:
        check_plot(plot)

    total, count_chunk = _Tally(), functools.partial(_count, keep_share is not None)
    skipped: list[Skipped] = []
    pool = workers if isinstance(workers, Workers) else Workers(workers)
    for tally in fold_pictures(
        count_chunk,
        sources,
        workers=pool,
        exclude=exclude,
        min_size=min_size,
        progress=progress,
        skipped=skipped,
    ):
        total.images += tally.images
        total.histograms += tally.histograms
        total.sample |= tally.sample
        total.trim(2 * SAMPLE)
    if not total.images:
        cause = f" ({skipped[0].key}: {skipped[0].reason})" if skipped else ""
        raise InputError(f"the sources hold no readable image{cause}; name some photos to learn from")
    if not total.histograms[0].any():
        raise InputError("every pixel is gray, so there are no hues to learn; add colour photos")

    classes = dataclasses.replace(
        DEFAULT_CLASSES,
        hue_starts=circle_starts(total.histograms[0], hues),
        saturation_starts=line_starts(total.histograms[1], saturations),
        lightness_starts=line_starts(total.histograms[2], lightnesses),
    )
    thresholds = None if keep_share is None else _calibrate(total, classes, keep_share)
    if plot is not None:
        plot_hues(total.histograms[0], classes.hue_starts, total.images, plot)
    return Learned(
        classes=classes,
        images=total.images,
        histograms=total.histograms,
        thresholds=thresholds,
        skipped=tuple(skipped),
    )


def _calibrate(tally: _Tally, classes: Classes, share: float) -> Thresholds:
    tally.trim(0)
    describe = Describer(classes).describe
    described = [describe(decode(planes.transpose(1, 2, 0))) for planes in tally.sample.values()]
    return calibrate([each.hue for each in described], [each.qualifier for each in described], share)

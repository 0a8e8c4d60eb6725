"""Which frames of two animations, or which pages of two documents, must match."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from huesift.copies.pixels.pyramid import CLOSE_SIDE, Pyramid
from huesift.decode import decode_frames, raw_frames
from huesift.decode.picture import Pixels

#: Milliseconds by which a duration may be rounded: to hundredths of a second in a GIF, and in other formats.
_GIF_ROUNDING, _ROUNDING = 10, 1
#: Browsers show a frame of at most the first many milliseconds for the second.
_UNSET, _DEFAULT_DURATION = 10, 100
#: Pages have no times, and those of JPEG XL are not read.
_UNTIMED = ("TIFF", "JPEG XL")

#: The number of a frame in each of the two files.
FramePair = tuple[int, int]


class Timeline:
    """Two files, of which at least one has several frames."""

    def __init__(self, base: Pyramid, other: Pyramid) -> None:
        self._images = base, other
        self._durations = ours, theirs = _durations(base), _durations(other)
        self._rounding = _GIF_ROUNDING if base.is_gif or other.is_gif else _ROUNDING
        #: Without times, only the order counts.
        self._timed = all(
            image.picture.format not in _UNTIMED and image.picture.frames > 1 for image in self._images
        )
        self._equally_long = abs(ours.sum() - theirs.sum()) < self._rounding * max(len(ours), len(theirs))

    def pairings(self) -> Iterator[tuple[list[FramePair], bool]]:
        """Each way to pair the frames, best first, and whether the two then play at the same speed."""
        ours, theirs = self._durations
        in_order = [(number, number) for number in range(len(ours))] if len(ours) == len(theirs) else []
        if in_order and (not self._timed or (abs(ours - theirs) < self._rounding).all()):
            yield in_order, True
        elif self._timed:
            at_once = self._shown_at_once()
            if at_once != in_order:
                yield at_once, bool(self._equally_long)
            if in_order:
                yield in_order, False

    def _shown_at_once(self) -> list[FramePair]:
        """The frames that are on screen together when both are played in the same total time.

        An encoder may merge a frame that is held into one longer frame, which is then in several pairs.
        """
        ours, theirs = (each.cumsum() / each.sum() for each in self._durations)
        cuts = np.union1d(np.append(ours, 0), theirs)
        middles, lengths = (cuts[1:] + cuts[:-1]) / 2, np.diff(cuts)
        numbers = [ends[:-1].searchsorted(middles) for ends in (ours, theirs)]
        # Rounded durations make neighbouring frames overlap briefly. Each frame's longest overlap always counts.
        kept = lengths * min(each.sum() for each in self._durations) > self._rounding
        for frames in numbers:
            order = np.lexsort((-lengths, frames))
            kept[order[np.unique(frames[order], return_index=True)[1]]] = True
        return list(zip(numbers[0][kept].tolist(), numbers[1][kept].tolist(), strict=True))

    def frames(self, pairs: list[FramePair]) -> Iterator[tuple[Pixels, Pixels]]:
        """The pixels of each pair. Each file is decoded once, a frame at a time."""
        ours, theirs = (_picked(image, [pair[n] for pair in pairs]) for n, image in enumerate(self._images))
        return zip(ours, theirs, strict=False)


def _durations(image: Pyramid) -> NDArray[np.float64]:
    if image.picture.frames == 1:
        return np.full(1, float(_DEFAULT_DURATION))
    stated = np.array([frame.duration for frame in raw_frames(bytes(image.content))], float)
    return np.where(stated <= _UNSET, _DEFAULT_DURATION, stated)


def _picked(image: Pyramid, numbers: list[int]) -> Iterator[Pixels]:
    repeats = np.bincount(np.array(numbers, np.intp)).tolist()
    for count, pixels in zip(repeats, decode_frames(bytes(image.content), side=CLOSE_SIDE), strict=False):
        yield from [pixels] * count

"""Exact comparisons: of the pixels as they are displayed, and of the samples as they are stored."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.copies.pixels.pyramid import Content, Pyramid
from huesift.decode import decode, raw_frames
from huesift.decode.picture import MAX_LABELS

#: Two ways of reducing equal pixels give mean colours within this many levels.
_REDUCING = 1.0


def has_equal_pixels(first: Pyramid, second: Pyramid) -> bool:
    """Whether the first frames are displayed exactly alike. They are decoded whole only if that is likely."""
    one, two = first.picture, second.picture
    if (one.width, one.height) != (two.width, two.height):
        return False
    if first.reduction == second.reduction and (first.reduction == 1 or one.format == two.format):
        if not np.array_equal(one.pixels, two.pixels):
            return False
    elif abs(first.plane(0).mean() - second.plane(0).mean()) > _REDUCING:
        return False
    return first.reduction == second.reduction == 1 or np.array_equal(
        decode(first.content).pixels, decode(second.content).pixels
    )


def has_equal_samples(first: Pyramid, second: Pyramid) -> bool:
    """Whether every band of every frame holds the same numbers, whatever the formats."""
    one, two = first.picture, second.picture
    if (one.width, one.height, one.frames) != (two.width, two.height, two.frames):
        return False
    return all(
        ours is not None and theirs is not None and np.array_equal(ours, theirs, equal_nan=True)
        for ours, theirs in itertools.zip_longest(_bands(first.content), _bands(second.content))
    )


def has_other_values(first: Pyramid, second: Pyramid) -> bool:
    """Whether two lossless stills of one size differ in numbers that may be data: deep samples, or a few colours."""
    one, two = first.picture, second.picture
    if not (first.is_lossless and second.is_lossless and one.frames == two.frames == 1):
        return False
    if (one.width, one.height) != (two.width, two.height):
        return False
    if min(one.depth, two.depth) > 8:
        return not has_equal_samples(first, second)
    return _has_few_colours(first) and _has_few_colours(second) and not has_equal_pixels(first, second)


def _has_few_colours(image: Pyramid) -> bool:
    from PIL import Image

    pixels = image.picture.pixels
    if image.reduction > 1 and (pixels[::8, 1:] == pixels[::8, :-1]).mean() > 0.5:
        pixels = decode(image.content).pixels  # it is mostly flat, and reducing has blended its edges
    return bool(Image.fromarray(pixels).getcolors(MAX_LABELS))


def _bands(content: Content) -> Iterator[NDArray[Any]]:
    """Each frame's samples, without an alpha band that is opaque everywhere, and with gray stored once."""
    if isinstance(content, np.ndarray):
        yield _without_repeats(content)
        return
    for frame in raw_frames(content):
        samples = frame.samples
        has_alpha = frame.mode in ("LA", "RGBA") and samples.shape[2] == len(frame.mode)
        if has_alpha and (samples[..., -1] == 2**frame.bits - 1).all():
            samples = samples[..., :-1]
        yield _without_repeats(samples)


def _without_repeats(samples: NDArray[Any]) -> NDArray[Any]:
    return samples[..., :1] if samples.shape[2] == 3 and (samples == samples[..., :1]).all() else samples

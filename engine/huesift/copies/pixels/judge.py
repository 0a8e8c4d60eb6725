"""The verdict on two images: put them in order, then align, measure and decide."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xxhash

from huesift.copies.evidence import Evidence
from huesift.copies.pixels.aligning import align, whole_frames
from huesift.copies.pixels.blanks import is_blank, measure_blanks
from huesift.copies.pixels.comparison import Comparison, compare_aligned
from huesift.copies.pixels.deciding import decide
from huesift.copies.pixels.keeper import prefer
from huesift.copies.pixels.measuring import measure
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.pyramid import CLOSE_SIDE, Content, Pyramid
from huesift.copies.transform import IDENTITY, Transform
from huesift.copies.verdict import Verdict
from huesift.decode import decode_frames

#: An image is the coarser of a pair if it has under this share of the other's pixels on the same ground.
_COARSER = 0.9


def judge(
    first: Content, second: Content, warp: Sequence[float] = IDENTITY, *, explain: bool = False
) -> Verdict:
    """Decide how two files or RGB arrays relate. Raises ImageError if one is unreadable.

    `warp` holds the terms of a rough `Transform` from the second image to the first. With `explain`, the verdict
    carries its evidence.
    """
    one, two = Pyramid(first), Pyramid(second)
    rough = _in_order(one, two, Transform(*map(float, warp)))
    evidence, overlay, pair = _examine(rough)
    verdict = decide(evidence)
    if verdict.is_copy and max(one.picture.frames, two.picture.frames) > 1:
        evidence = replace(evidence, frames_match=_later_frames_match(overlay, verdict.kind))
        verdict = decide(evidence)
    if verdict.is_copy:
        larger = (1 if _pixels(overlay.base) > _pixels(overlay.other) else -1) * evidence.resized
        better, why, detail = prefer(pair, evidence) if pair else (larger, "larger" * abs(larger), larger)
        verdict = replace(verdict, better=better, why=why, detail=detail)
    verdict = replace(verdict, warp=overlay.warp.inverse(), evidence=evidence if explain else None)
    return verdict if rough.base is one else verdict.swapped()


def _in_order(first: Pyramid, second: Pyramid, warp: Transform) -> Overlay:
    """The pair on the grid of the coarser image. A hash settles ties, so that either order gives one verdict."""
    overlay, opposite = Overlay(second, first, warp), Overlay(first, second, warp.inverse())
    if _hash(first.content) > _hash(second.content):
        overlay, opposite = opposite, overlay
    density = math.prod(overlay.densities) * (overlay.other.reduction / overlay.base.reduction) ** 2
    return opposite if density < _COARSER else overlay


def _hash(content: Content) -> int:
    return xxhash.xxh3_64_intdigest(
        content if isinstance(content, bytes) else np.ascontiguousarray(content).data
    )


def _examine(rough: Overlay) -> tuple[Evidence, Overlay, Comparison | None]:
    """Align and measure one frame of each. Also gives the refined overlay, and the comparison if one was made."""
    if not rough.is_usable:
        return Evidence(), rough, None
    if (exact := whole_frames(rough)) and is_blank(rough.base) and is_blank(rough.other):
        return measure_blanks(exact), exact, None
    if (overlay := align(rough)) is None:
        return Evidence(), rough, None
    pair = compare_aligned(overlay)
    return measure(pair), pair.overlay, pair


def _later_frames_match(overlay: Overlay, kind: str) -> bool:
    """Whether every frame matches at least as closely as the first did."""
    base, other = overlay.base, overlay.other
    if base.picture.frames != other.picture.frames:
        return False
    frames = zip(
        *(decode_frames(bytes(image.content), side=CLOSE_SIDE) for image in (base, other)), strict=False
    )
    next(frames)
    return all(
        np.array_equal(one, two)
        or decide(_examine(Overlay(base.frame(one), other.frame(two), overlay.warp))[0]).kind
        in ("same", kind)
        for one, two in frames
    )


def _pixels(image: Pyramid) -> int:
    return image.picture.width * image.picture.height

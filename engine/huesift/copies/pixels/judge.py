"""The verdict on two images: put them in order, then align, measure and decide."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xxhash

from huesift.copies.evidence import Evidence
from huesift.copies.pixels.blanks import is_blank
from huesift.copies.pixels.deciding import decide
from huesift.copies.pixels.examining import Examined, examine
from huesift.copies.pixels.keeper import prefer, prefer_by_file
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.pyramid import CLOSE_SIDE, Content, Pyramid
from huesift.copies.pixels.samples import has_equal_pixels, has_equal_samples, has_other_values
from huesift.copies.pixels.timeline import Timeline
from huesift.copies.transform import IDENTITY, Polygon, Transform
from huesift.copies.verdict import Verdict
from huesift.decode import decode
from huesift.decode.picture import Pixels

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
    evidence, overlay, pair = _examine_first_frames(rough)
    # The overlay may be that of a pane, and this is between the whole frames.
    whole = replace(rough, warp=overlay.other.place.after(overlay.warp).after(overlay.base.place.inverse()))
    if max(one.picture.frames, two.picture.frames) > 1 and decide(evidence).is_copy:
        evidence = _with_later_frames(evidence, whole)
    verdict = decide(evidence)
    if verdict.is_copy:
        better, why, detail = prefer(pair, evidence) if pair else prefer_by_file(overlay, evidence)
        verdict = replace(verdict, better=better, why=why, detail=detail, regions=_regions(overlay))
        if pair:
            ours, theirs = pair.framing.among_others
            others = ours or pair.covered > 0, theirs or pair.covered < 0
            verdict = replace(verdict, angle=pair.framing.angle, other_content=others)
    verdict = replace(verdict, warp=whole.warp.inverse(), evidence=evidence if explain else None)
    return verdict if rough.base is one else verdict.swapped()


def _regions(overlay: Overlay) -> tuple[Polygon, Polygon]:
    """The overlap in the whole frames of the base and the other."""
    ours = overlay.outline
    into_base, into_other = overlay.base.place, overlay.other.place.after(overlay.warp)
    return tuple(into_base.apply(*at) for at in ours), tuple(into_other.apply(*at) for at in ours)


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


def _examine_first_frames(rough: Overlay) -> Examined:
    """`examine`, and the exact comparisons wherever they could change its answer."""
    images = rough.base, rough.other
    data_images = sum(image.picture.is_data for image in images)
    if data_images and has_equal_samples(*images):
        return Evidence(equal=True, data_images=data_images), Overlay(*images, IDENTITY), None
    evidence, overlay, pair = examine(rough)
    one, two = (image.picture for image in images)
    if one.alpha and two.alpha and decide(evidence).kind == "same":
        on_black = examine(Overlay(_on_black(overlay.base), _on_black(overlay.other), overlay.warp))[0]
        if decide(on_black).kind != "same":
            return on_black, overlay, pair
    elif one.alpha != two.alpha and decide(evidence).kind != "same":
        # The other may have been flattened on black.
        base, other = (_on_black(image) if image.picture.alpha else image for image in images)
        if not is_blank(base if one.alpha else other):
            again = examine(Overlay(base, other, rough.warp))
            evidence, overlay, pair = min(
                (evidence, overlay, pair), again, key=lambda each: _distance(each[0])
            )
    # An 8-bit blank is displayed as it is stored, and one that was saved again is only a plain colour.
    if not (evidence.blank and max(one.depth, two.depth) <= 8 and one.quality != two.quality):
        evidence = replace(evidence, data_images=data_images)
    if not data_images and decide(evidence).kind != "same" and has_equal_pixels(*images):
        return Evidence(equal=True), Overlay(*images, IDENTITY), None
    if not data_images and decide(evidence).kind == "same" and has_other_values(*images):
        evidence = replace(evidence, data_images=1)
    return evidence, overlay, pair


def _distance(seen: Evidence) -> float:
    """Less for a closer copy."""
    verdict = decide(seen)
    return len(set(verdict.edits) - {"resize"}) if verdict.is_copy else math.inf


def _on_black(image: Pyramid) -> Pyramid:
    """A transparent image on black, where its white parts show."""
    return image.frame(decode(image.content, side=CLOSE_SIDE, ground=(0, 0, 0)).pixels)


def _with_later_frames(first: Evidence, overlay: Overlay) -> Evidence:
    """Add whether every frame matches at least as closely as the first did, and is shown for as long."""
    base, other, kinds = overlay.base, overlay.other, ("same", decide(first).kind)
    timeline = Timeline(base, other)

    def match(ours: Pixels, theirs: Pixels) -> bool:
        return (
            np.array_equal(ours, theirs)
            or decide(examine(Overlay(base.frame(ours), other.frame(theirs), overlay.warp))[0]).kind in kinds
        )

    for pairs, same_speed in timeline.pairings():
        if all(itertools.starmap(match, timeline.frames(pairs[1:]))):
            return replace(first, speed_differs=not same_speed)
    return replace(first, frames_match=False)

"""A picture that was cropped and then put among other things fills a pane: an upright box with seams around it."""

from typing import NamedTuple

import numpy as np

from huesift.copies.pixels.layout import layout
from huesift.copies.pixels.pyramid import Plane, Pyramid
from huesift.copies.pixels.seams import SIDES, Lines, are_seams, lines_along
from huesift.copies.pixels.study import Study
from huesift.copies.pixels.tiles import Mask
from huesift.copies.transform import Box, Transform

#: A box is worth 1 for each tile that belongs in it, -1 for each that does not, and this for each that is flat.
_FLAT = 0.05
#: A seam is looked for this many tiles inside and outside the box of matching tiles.
_REACH = 1.2, 1.5
#: The strongest of so many lines has the first strength by chance, and any line may have the second.
_SEARCHED, _FAINTEST = 0.15, 0.6
#: A layout stands in for faint seams only under this misfit, which another shot of the scene exceeds, and with this
#: many panes: a horizon can cut a photo in two.
_LAYOUT_MISFIT, _LAYOUT_PANES = 0.003, 3
#: Around a picture that fills more of the frame than this, lettering is a caption.
_MAX_SCREEN_SHARE = 0.55
#: A screen has a plain ground in this share of what surrounds the picture. In a caption, two grays fill the second.
_GROUND, _TWO_TONES = 0.5, 0.8
#: Something is drawn beside the picture if this share of the pixels there step by this many levels.
_INK = 0.004, 20


def _best_box(worth: Plane) -> Box:
    """The box of cells with the largest sum, in shares of the grid."""
    rows, columns = worth.shape
    sums = np.pad(worth.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    bands = sums[None] - sums[:, None]  # by top, bottom and right
    gains = (bands - np.minimum.accumulate(bands, 2)) * np.tri(rows + 1).T[..., None]
    top, bottom, right = map(int, np.unravel_index(gains.argmax(), gains.shape))
    left = int(bands[top, bottom, : right + 1].argmin())
    return left / columns, top / rows, right / columns, bottom / rows


class _Side(NamedTuple):
    """The lines along one side of a box, from inside it outwards."""

    ours: Lines  #: in the base, with places in shares of its frame
    theirs: Plane  #: the strengths of the same lines in the other
    at_frame: bool  #: the base's frame is within a tile


def _sides(seen: Study, inside: Mask, outside: Mask) -> list[_Side]:
    """The four sides of the box that best parts two sets of tiles. None if it is under two tiles wide."""
    tiles, overlay = seen.tiles, seen.overlay
    inner = _best_box(tiles.spread(np.where(inside, 1, np.where(outside, -1, _FLAT))))
    place = Transform.onto(*overlay.box).after(Transform.onto(*inner))
    counts = (inner[2] - inner[0]) * tiles.shape[1], (inner[3] - inner[1]) * tiles.shape[0]
    sides = []
    for index, (side, at) in enumerate(zip(SIDES, place.bounds(), strict=True)) if min(counts) > 1.5 else ():
        tile, outwards = 1 / counts[index % 2], (-place.a, -place.e, place.a, place.e)[index]
        room, side = ((index > 1) - at) / outwards, place.after(side)
        reach = -_REACH[0] * tile, min(_REACH[1] * tile, room)
        ours, other = (
            lines_along(overlay.base, side, *reach),
            lines_along(overlay.other, overlay.warp.after(side), *reach),
        )
        theirs = np.interp(ours.places, other.places, other.strengths).astype(np.float32)
        theirs[1:] = np.maximum(theirs[1:], theirs[:-1])  # the two sets of lines differ by up to a pixel
        theirs[:-1] = np.maximum(theirs[1:], theirs[:-1])
        sides.append(_Side(ours._replace(places=at + ours.places * outwards), theirs, room < tile))
    return sides


def find_pane(seen: Study) -> Box | None:
    """The box of the base that holds the matching tiles, if it has seams there and the other has none."""
    box, found = [], []
    for index, side in enumerate(_sides(seen, seen.matching, seen.differing)):
        lines = side.ours._replace(strengths=side.ours.strengths - side.theirs.clip(0))
        # The innermost seam is the pane's own, and those beyond it are its neighbours'.
        strongest = lines.seam().strength
        first = int(np.argmax(lines.strengths >= min(max(strongest / 2, _FAINTEST), strongest)))
        seam = lines.seam(first + int(lines.strengths[first : first + 3].argmax()))
        if side.at_frame and not are_seams([seam]):
            box.append(float(index > 1))
        else:
            found.append(seam._replace(strength=seam.strength - _SEARCHED))
            box.append(min(max(float(lines.places[max(first - 1, 0)]), 0.0), 1.0))
    return (
        (box[0], box[1], box[2], box[3]) if are_seams(found) and box[0] < box[2] and box[1] < box[3] else None
    )


def pane_in_layout(seen: Study) -> Box | None:
    """The pane around the matching tiles, if the base is a collage and the other is not.

    A layout is found in colour and along the whole frame, so it shows seams that are faint in one pane's grays.
    """
    if seen.misfit > _LAYOUT_MISFIT:
        return None
    tiles, overlay = seen.tiles, seen.overlay
    boxes = layout(overlay.base.picture.pixels)
    if len(boxes) < _LAYOUT_PANES or layout(overlay.other.picture.pixels):
        return None
    left, top, right, bottom = _best_box(tiles.spread(np.where(seen.matching, 1.0, -1.0 * seen.differing)))
    x, y = Transform.onto(*overlay.box).apply((left + right) / 2, (top + bottom) / 2)
    return next((box for box in boxes if box[0] < x < box[2] and box[1] < y < box[3]), None)


def common_pane(seen: Study) -> float:
    """How plainly both have seams along one box around the tiles that differ, as a template's pane has."""
    sides = [side for side in _sides(seen, seen.differing, seen.matching) if not side.at_frame]
    strengths = sorted(float(np.minimum(side.ours.strengths, side.theirs).max()) for side in sides)
    return strengths[len(sides) // 4] if len(sides) > 1 else 0.0


def surroundings(image: Pyramid, box: Box, *, plain: bool) -> str:
    """What is around a picture that fills `box`: "screenshot", "pasted", "caption", or "" for a mere border.

    `plain` says that every side is a border or a caption by itself.
    """
    share = (box[2] - box[0]) * (box[3] - box[1])
    if plain and share > _MAX_SCREEN_SHARE:
        return ""
    level = min(max(int(image.plane(0).size ** 0.5 / 200).bit_length() - 1, 0), image.top)
    plane = image.plane(level)
    rows, columns = plane.shape
    left, top, right, bottom = (round(at * size) for at, size in zip(box, (columns, rows) * 2, strict=True))
    left, top, right, bottom = max(left - 3, 0), max(top - 3, 0), right + 3, bottom + 3
    parts = plane[:top], plane[bottom:], plane[top:bottom, :left], plane[top:bottom, right:]
    if not (sides := [part for part in parts if min(part.shape) > 2]):
        return ""
    steps = [abs(side[1:, 1:] - side[:-1, :-1]) for side in sides]
    inked = sum(np.mean(step > _INK[1]) > _INK[0] for step in steps)
    ground = sum(np.count_nonzero(step < 0.5) for step in steps) / sum(step.size for step in steps)
    if not plain and ground < _GROUND:
        return "pasted"
    if inked > 1:
        return "screenshot"
    tones = np.sort(np.bincount(np.concatenate([side.ravel() for side in sides]).astype(np.uint8) >> 4))
    return (
        "" if not inked else "caption" if plain or tones[-2:].sum() > _TWO_TONES * tones.sum() else "pasted"
    )

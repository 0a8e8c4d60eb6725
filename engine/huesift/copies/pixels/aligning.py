"""The first stage of a verdict: refine a rough transform until the two images lie on each other."""

from dataclasses import replace

import numpy as np

from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.tiles import flow
from huesift.copies.transform import Transform

#: Photos are aligned and first compared at one to two times this side, where parallax shows and JPEG's noise does not.
STUDY_SIDE = 80
#: Refinement starts where the thumbnails' error is about a pixel.
_COARSE_SIDE = 24
#: Unrelated pictures correlate less than this. A copy that is half hidden correlates more.
_MIN_CORRELATION = 0.25
#: Below this correlation so much differs that the coarsest level may have led away from the part that matches.
_PARTLY_HIDDEN = 0.85
#: Steps allowed at each level, and those within which a pair must reach `_MIN_CORRELATION`.
_STEPS, _PATIENCE = 8, 2
#: Perspective that moves the overlap's corners by fewer pixels than this is an error of measurement.
_MIN_PERSPECTIVE = 0.4
#: A step of less than this, in pixels, is the last of its level.
_SETTLED = 0.15
#: No step moves a corner farther, in pixels: the gradients say nothing about what lies beyond.
_MAX_STEP = 2.0
#: Tikhonov damping, for motion that the picture does not constrain, such as a shift along a bare horizon.
_DAMPING = 3.0 * np.eye(8)
#: A rough or a refined warp this near to whole frame on whole frame is also tried as exactly that.
_NEARLY_WHOLE, _ALL_BUT_WHOLE = 0.06, 0.03
#: Correlations that differ by less than this are equally good.
_CORRELATION_TIE = 0.002
#: A step that lowers the correlation by this much is undone.
_CORRELATION_DROP = 0.01


def _step(terms: list[float], rows: int, columns: int) -> tuple[Transform, float]:
    """The correction that the terms of `fit_flow` stand for, and how many pixels it would move a corner."""
    a, b, c, d, e, f, g, h = terms
    reach = max(abs(a) + abs(b) + abs(c), abs(d) + abs(e) + abs(f)) + (abs(g) + abs(h)) / 2
    u, v, w = (2 * _MAX_STEP / max(reach, _MAX_STEP) / size for size in (columns, rows, -rows - columns))
    return Transform(1 + a * u, b * u, c * u, d * v, 1 + e * v, f * v, g * w, h * w), reach


def _lucas_kanade(overlay: Overlay, level: int, *, perspective: bool) -> tuple[Overlay, float]:
    """The overlay after some corrections at one level, and its correlation before the last.

    With `perspective` all eight terms are fitted, and the warp is made affine if it is all but that.
    """
    fixed, place = overlay.window(level)
    (rows, columns), fit = fixed.shape, -1.0
    onto_window = place.after(Transform(columns / 2, 0, columns / 2 - 0.5, 0, rows / 2, rows / 2 - 0.5))
    before, back = (overlay, fit), onto_window.inverse()
    rim = overlay.rim(fixed.shape)  # held still, or each step would be scored on other tiles
    for number in range(_STEPS):
        fit, normal, _ = flow(fixed, overlay.moved(level, place, fixed.shape, rim=rim))
        if fit < before[1] - _CORRELATION_DROP:
            return before
        if fit < _MIN_CORRELATION * min(number / _PATIENCE, 1):
            break
        if fit > 1 - _CORRELATION_TIE and overlay.warp == overlay.warp.rounded():
            break
        before, warp, matrix = (overlay, fit), overlay.warp.after(onto_window), normal[:8] + _DAMPING
        flat = False
        if perspective:
            step, reach = _step(np.linalg.solve(matrix, normal[8]).tolist(), rows, columns)
            flat = (abs(warp.g + step.g) + abs(warp.h + step.h)) * (rows + columns) / 4 < _MIN_PERSPECTIVE
        if not perspective or (flat and warp.is_affine):
            step, reach = _step(
                [*np.linalg.solve(matrix[:6, :6], normal[8, :6]).tolist(), 0, 0], rows, columns
            )
        if reach < 0.02 and (warp.is_affine or not flat):  # keeps an exact warp exact
            break
        warp = warp.after(step)
        overlay = replace(overlay, warp=(warp.tangent(0, 0) if flat else warp).after(back))
        if not overlay.is_usable:
            return overlay, -1.0
        if reach < _SETTLED:
            break
    return overlay, fit


def _correlation(overlay: Overlay, level: int) -> float:
    fixed, place = overlay.window(level)
    return flow(fixed, overlay.moved(level, place, fixed.shape))[0]


def whole_frames(overlay: Overlay, within: float = _NEARLY_WHOLE) -> Overlay | None:
    """Whole frame on whole frame, if the warp is anywhere near that."""
    rounded = overlay.warp.rounded()
    near = rounded.bounds() == (0, 0, 1, 1) and max(overlay.warp.gap(rounded)) < within
    return replace(overlay, warp=rounded) if near and rounded.determinant else None


def _prefer_exact(overlay: Overlay, exact: Overlay | None, level: int) -> Overlay:
    """`exact` if it fits as well: a small object says little about where the frame lies."""
    if (
        exact
        and exact != overlay
        and _correlation(exact, level) >= _correlation(overlay, level) - _CORRELATION_TIE
    ):
        return exact
    return overlay


def refine(overlay: Overlay, levels: range, exact: Overlay | None = None) -> Overlay | None:
    """Improve a good warp at each of `levels`; None if it stops fitting. `exact` is a whole-frame warp to beat."""
    study = overlay.level(STUDY_SIDE)
    for level in levels:
        # Perspective too slight for the study to see is not worth looking for again.
        overlay, fit = _lucas_kanade(overlay, level, perspective=level >= study or not overlay.warp.is_affine)
        if fit < _MIN_CORRELATION:
            return None
    return _prefer_exact(overlay, exact or whole_frames(overlay, _ALL_BUT_WHOLE), levels.stop + 1)


def align(rough: Overlay) -> Overlay | None:
    """Refine a rough warp down to `STUDY_SIDE`; None as soon as the pictures are seen to differ."""
    coarse, exact = rough.level(_COARSE_SIDE), whole_frames(rough)
    start = _prefer_exact(rough, exact, coarse)
    overlay, fit = _lucas_kanade(start, coarse, perspective=False)
    if fit < _PARTLY_HIDDEN:
        finer = max(coarse - 1, 0)
        before, after = _correlation(start, finer), _correlation(overlay, finer) if fit > 0 else -1
        if max(before, after) < _MIN_CORRELATION / 2:
            return None
        overlay = start if before > after else overlay
    study = min(overlay.level(STUDY_SIDE), coarse)
    return refine(overlay, range(max(coarse - 1, study), study - 1, -1), exact if start == exact else None)

"""The first stage of a verdict: refine a rough transform until the two images lie on each other.

Corrections are affine. A homography keeps the perspective that it came with.
"""

from dataclasses import replace

import numpy as np

from huesift.copies.pixels.overlay import Overlay
from huesift.copies.transform import Transform
from huesift_kernels.tiles import fit_flow

#: Photos are aligned and first compared at one to two times this side, where parallax shows and JPEG's noise does not.
STUDY_SIDE = 80
#: Refinement starts where the thumbnails' error is about a pixel.
_COARSE_SIDE = 24
#: Unrelated pictures correlate less than this and copies far more.
_MIN_CORRELATION = 0.45
#: Steps allowed at the coarsest level and at each later one.
_FIRST_STEPS, _LATER_STEPS = 8, 3
#: A step of less than this, in pixels, is the last of its level.
_SETTLED = 0.15
#: No step moves a corner farther, in pixels: the gradients say nothing about what lies beyond.
_MAX_STEP = 2.0
#: Tikhonov damping, for motion that the picture does not constrain, such as a shift along a bare horizon.
_DAMPING = 3.0 * np.eye(6)
#: A rough or a refined warp this near to whole frame on whole frame is also tried as exactly that.
_NEARLY_WHOLE, _ALL_BUT_WHOLE = 0.06, 0.03
#: Correlations that differ by less than this are equally good.
_CORRELATION_TIE = 0.002
#: A step that lowers the correlation by this much is undone.
_CORRELATION_DROP = 0.01


def _lucas_kanade(overlay: Overlay, level: int, steps: int) -> tuple[Overlay, float]:
    """The overlay after up to `steps` affine corrections at one level, and its correlation before the last."""
    fixed, place = overlay.window(level)
    (rows, columns), normal, fit = fixed.shape, np.empty((6, 7)), -1.0
    onto_window = place.after(Transform(columns / 2, 0, columns / 2 - 0.5, 0, rows / 2, rows / 2 - 0.5))
    before = overlay, fit
    for _ in range(steps):
        fit = fit_flow(fixed, overlay.moved(level, place, fixed.shape), normal)
        if fit < before[1] - _CORRELATION_DROP:
            return before
        if fit > 1 - _CORRELATION_TIE and overlay.warp == overlay.warp.rounded():
            break
        before = overlay, fit
        a, b, c, d, e, f = np.linalg.solve(normal[:, :6] + _DAMPING, normal[:, 6]).tolist()
        reach = max(abs(a) + abs(b) + abs(c), abs(d) + abs(e) + abs(f))
        if reach < 0.02:  # keeps an exact warp exact
            break
        u, v = (2 * min(1.0, _MAX_STEP / reach) / size for size in (columns, rows))
        step = Transform(1 + a * u, b * u, c * u, d * v, 1 + e * v, f * v)
        overlay = replace(
            overlay, warp=overlay.warp.after(onto_window).after(step).after(onto_window.inverse())
        )
        if not overlay.is_usable:
            return overlay, -1.0
        if reach < _SETTLED:
            break
    return overlay, fit


def _correlation(overlay: Overlay, level: int) -> float:
    fixed, place = overlay.window(level)
    return fit_flow(fixed, overlay.moved(level, place, fixed.shape), np.empty((6, 7)))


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
    for level in levels:
        overlay, fit = _lucas_kanade(overlay, level, _LATER_STEPS)
        if fit < _MIN_CORRELATION:
            return None
    return _prefer_exact(overlay, exact or whole_frames(overlay, _ALL_BUT_WHOLE), levels.stop + 1)


def align(rough: Overlay) -> Overlay | None:
    """Refine a rough warp down to `STUDY_SIDE`; None as soon as the pictures are seen to differ."""
    coarse, exact = rough.level(_COARSE_SIDE), whole_frames(rough)
    start = _prefer_exact(rough, exact, coarse)
    overlay, fit = _lucas_kanade(start, coarse, _FIRST_STEPS)
    if fit < _MIN_CORRELATION:
        return None
    return refine(
        overlay,
        range(coarse - 1, min(overlay.level(STUDY_SIDE), coarse) - 1, -1),
        exact if start == exact else None,
    )

"""Whether some part of two aligned images has another colour. Chroma is compared tile by tile, as luminance is."""

import numpy as np

from huesift.copies.pixels.changes import nearby, quantile
from huesift.copies.pixels.noise import saving_noise
from huesift.copies.pixels.overlay import Overlay
from huesift.copies.pixels.pyramid import Plane
from huesift.copies.pixels.tiles import compare

#: For two levels of the chroma pyramid, the largest error that saving makes, in units of `saving_noise`.
#: The first finds strong spots of a few pixels, and the second faint patches.
_LIMITS = {0: 12.0, 2: 4.5}
#: Chroma is often stored at half size, which counts as this quantiser step however fine the file's own is.
_SUBSAMPLING_STEP = 8
#: Errors grow with contrast: they are twice as large beside an edge of this many levels of chroma.
_CONTRAST = 40
#: In a pair that matches closely, the limit falls to this many times the 90th percentile of the coloured tiles'
#: errors. It keeps this share of its size if a file is lossy, and this share if neither is.
_ABOVE_HIGH, _LOSSY_FLOOR, _LOSSLESS_FLOOR = 3.0, 0.45, 0.15
#: A tile is coloured if its chroma spans more levels than this in both images.
_COLOURED = 3


def has_colour_patch(overlay: Overlay) -> bool:
    """Whether Cb or Cr differs anywhere by more than saving explains.

    The rest of the picture can lower the limit but never raise it, so a large patch cannot hide itself.
    """
    images, noise = (overlay.base, overlay.other), saving_noise(max(overlay.step, _SUBSAMPLING_STEP))
    lossless = all(image.is_lossless for image in images)
    floor = _LOSSLESS_FLOOR if lossless and overlay.densities == (1, 1) else _LOSSY_FLOOR
    if any(image.is_gif for image in images):  # a palette drops rare colours, and keeps the common ones
        floor = 1
    for base, other in zip(overlay.base.chroma(), overlay.other.chroma(), strict=True):
        if all(_is_neutral(each.plane(0)) for each in (base, other)):
            continue
        for level, times in _LIMITS.items():
            if level > base.top:
                break
            tiles, most = compare(Overlay(base, other, overlay.warp), level, None), times * noise
            error, contrast = np.maximum(tiles.over, tiles.under), (tiles.high - tiles.low).min(0)
            if error.max(initial=0) <= floor * most:
                continue
            relative = error / (1 + nearby(tiles, contrast) / _CONTRAST)
            unusual = _ABOVE_HIGH * quantile(relative[contrast > _COLOURED], 0.9)
            if relative.max() > min(max(unusual, floor * most), most):
                return True
    return False


def _is_neutral(plane: Plane) -> bool:
    """Whether the chroma is zero everywhere, as on a gray page. One row rules out most pictures."""
    return not (plane[len(plane) // 2].any() or plane.any())

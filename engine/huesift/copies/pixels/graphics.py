"""Tell text and drawings, where any difference matters, from photos."""

from dataclasses import dataclass

import numpy as np

from huesift.copies.pixels.changes import nearby, quantile
from huesift.copies.pixels.pyramid import Pyramid
from huesift.copies.pixels.tiles import Mask, Tiles
from huesift.copies.transform import Box

#: A picture may be a graphic if its three commonest grays, of 32, cover this much of it.
_PLAIN = 0.55
#: A flat tile spans at most this many levels: the first if drawn, up to the second on scanned paper.
_FLAT = 4, 14
#: Shading spans this many levels more than a flat tile, and a stroke or an outline that many more.
_SHADING, _STROKE = 8, 24
#: A gray is paper if it fills this many flat tiles for each tile that shows something.
_PAPER = 0.04
#: A graphic has at least this many tiles of strokes for each tile of shading.
_GRAPHIC = 4
#: A place holds a photo if this share of its tiles is shading.
_PHOTO = 0.25
#: Texture is a shared squared Laplacian above these shares of the variance and of their own, and this.
_ROUGH, _SHARED, _FAINTEST = 0.02, 0.5, 0.3
#: With texture in under this share of its tiles, a picture has to prove itself at full size...
_SPARSE = 0.2
#: ...by this many tiles with texture all around them, or this share of all.
_TEXTURED = 5, 0.02
#: Text was rewritten if this share of the changed tiles holds strokes in both images.
REWRITTEN = 0.7
#: A few characters fill under this share of the tiles, span this many levels, and have this much flat around.
_FEW, _WRITING, _GROUND = 0.01, 50, 0.3


def has_paper(image: Pyramid, box: Box = (0, 0, 1, 1)) -> bool:
    """Whether much of the picture, or of a box in it, is a few plain tones. Every graphic is, and some photos."""
    plane = image.within(box)
    stride = max(int(plane.size**0.5) // 40, 1)
    counts = np.sort(np.bincount((plane[::stride, ::stride].astype(np.uint8) >> 3).ravel()))
    return bool(counts[-3:].sum() > _PLAIN * counts.sum())


def _textured(tiles: Tiles) -> Mask:
    """The tiles in which both show the same edges or grain, and not just a smooth slope."""
    least = np.maximum(_ROUGH * tiles.variance[0], _SHARED * np.sqrt(tiles.fine[0] * tiles.fine[1]))
    textured: Mask = tiles.shared > np.maximum(least, _FAINTEST)
    return textured


def is_sparse(tiles: Tiles) -> bool:
    """Whether so little of the frame has texture that different pictures could match by chance."""
    return bool(np.count_nonzero(_textured(tiles)) < _SPARSE * len(tiles))


@dataclass(frozen=True, slots=True)
class Drawing:
    """What two images have in common, away from where they differ."""

    strokes: Mask  #: the tiles that hold strokes on paper in both, wherever they are
    is_graphic: bool  #: they share little else
    is_mostly_drawn: bool  #: they share more strokes than shading, as a screen with a few small photos does
    hides_photos: bool  #: where they differ, each has shading
    is_textured: bool  #: they share enough texture, besides outlines, to be one photo


def find_drawing(tiles: Tiles, changed: Mask | None) -> Drawing:
    """Sort the tiles into paper, strokes on it, and shading. Levels are stretched to each image's contrast."""
    strokes, shading, kept = np.ones((3, len(tiles)), np.bool_)
    hides_photos = changed is not None
    if changed is not None:
        kept = nearby(tiles, changed) == 0
    for low, high, mean in zip(tiles.low, tiles.high, tiles.mean, strict=True):
        darkest = low.min(where=kept, initial=255)
        stretch = 255 / max(high.max(where=kept, initial=0) - darkest, 1)
        span = (high - low) * stretch
        flat = min(max(1.5 * quantile(span, 0.2), _FLAT[0]), _FLAT[1])
        shown = span > flat + _SHADING
        lows, highs, grays = (
            ((gray - darkest) * (stretch / 4)).astype(np.intp).clip(0, 63) for gray in (low, high, mean)
        )
        counts = np.bincount(grays[span <= flat], minlength=64)
        paper = np.convolve(counts > max(_PAPER * np.count_nonzero(shown), 2), [1, 1, 1], "same") > 0
        touching = paper[lows] | paper[highs]
        strokes &= touching & (span > flat + _STROKE)
        shading &= shown & ~touching
        hides_photos = hides_photos and bool((shown & ~touching)[changed].mean() > _PHOTO)
    shading &= kept
    drawn, shaded = int(np.count_nonzero(strokes & kept)), int(np.count_nonzero(shading))
    inner = nearby(tiles, ~_textured(tiles)) == 0
    is_textured = np.count_nonzero(shading & inner) >= min(_TEXTURED[0], _TEXTURED[1] * len(tiles))
    return Drawing(strokes, drawn >= _GRAPHIC * shaded, drawn >= shaded, hides_photos, bool(is_textured))


def is_rewritten(tiles: Tiles, changed: Mask, *, paper: bool) -> bool:
    """Whether the changes are a few characters, written in both, on paper or on any plain ground."""
    spans = (tiles.high - tiles.low).min(0)
    if np.count_nonzero(changed) > _FEW * len(tiles) + 4 or (spans[changed] > _WRITING).mean() < REWRITTEN:
        return False
    return paper or bool((spans[nearby(tiles, nearby(tiles, changed)) > 0] < _FLAT[1]).mean() > _GROUND)

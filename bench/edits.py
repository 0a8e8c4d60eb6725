"""The edits that people make to a photo, each over a seeded range of strengths and styles.

`EDITS[name](photo, rng)` gives the edited file. `edit` also gives the true warp, for testing checks alone.
"""

import functools
import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import matplotlib
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

T = TypeVar("T")

FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
_FACES = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif-Italic", "DejaVuSansMono", "STIXGeneralBol")
_MARKS = ("© Lena Ortiz", "SAMPLE", "stockshots.example", "@daily_views", "PROOF 2291", "do not copy")
_CAPTIONS = ("when the weekend finally comes", "Figure 3: as found", "BREAKING NEWS", "me, every Monday")
_SEPIA = (0.393, 0.769, 0.189, 0, 0.349, 0.686, 0.168, 0, 0.272, 0.534, 0.131, 0)


@dataclass(frozen=True)
class Draft:
    """A picture being edited, where it lies in its source, and how it will be saved."""

    image: Image.Image
    matrix: NDArray[np.float64]
    format: str
    quality: int

    def painted(self, image: Image.Image) -> "Draft":
        return replace(self, image=image)

    def moved(self, image: Image.Image, warp: Sequence[float]) -> "Draft":
        return replace(self, image=image, matrix=self.matrix @ np.reshape([*warp, 0, 0, 1], (3, 3)))

    def framed(self, box: tuple[int, int, int, int], fill: str = "black") -> "Draft":
        """Cut or extend the picture to `box`."""
        (width, height), (left, top, right, bottom) = self.image.size, box
        image = Image.new("RGB", (right - left, bottom - top), fill)
        image.paste(self.image, (-left, -top))
        return self.moved(
            image, (image.width / width, 0, left / width, 0, image.height / height, top / height)
        )


Step = Callable[[Draft, Generator], Draft]


def _pick(rng: Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def _font(rng: Generator, text: str, *, width: float, height: float) -> ImageFont.FreeTypeFont:
    path = FONTS / f"{_pick(rng, _FACES)}.ttf"
    fitting = 100 * width / ImageFont.truetype(path, 100).getlength(text)
    return ImageFont.truetype(path, max(4.0, min(fitting, height)))


def _saved(format: str, low: int, high: int) -> Step:
    return lambda draft, rng: replace(draft, format=format, quality=int(rng.integers(low, high + 1)))


def _half(draft: Draft, rng: Generator) -> Draft:
    size = max(1, draft.image.width // 2), max(1, draft.image.height // 2)
    method = _pick(rng, (Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR))
    return draft.painted(draft.image.resize(size, method))


def _mirror(draft: Draft, _: Generator) -> Draft:
    return draft.moved(ImageOps.mirror(draft.image), (-1, 0, 1, 0, 1, 0))


def _turn(draft: Draft, rng: Generator) -> Draft:
    for _ in range(rng.integers(1, 4)):
        draft = draft.moved(draft.image.transpose(Image.Transpose.ROTATE_90), (0, -1, 1, 1, 0, 0))
    return draft


def _gray(draft: Draft, rng: Generator) -> Draft:
    weights = _pick(rng, ((0.299, 0.587, 0.114), (0.2126, 0.7152, 0.0722), (1 / 3, 1 / 3, 1 / 3)))
    return draft.painted(draft.image.convert("L", (*weights, 0)))


def _brightness(draft: Draft, rng: Generator) -> Draft:
    factor = 1 + _pick(rng, (-1, 1)) * rng.uniform(0.1, 0.25)
    return draft.painted(ImageEnhance.Brightness(draft.image).enhance(factor))


def _filter(draft: Draft, rng: Generator) -> Draft:
    image, ramp = draft.image, np.linspace(0, 1, 256)[None]
    style = _pick(rng, ("cast", "curves", "sepia", "vivid", "faded", "vignette"))
    if style == "sepia":
        return draft.painted(Image.blend(image, image.convert("RGB", _SEPIA), rng.uniform(0.6, 1)))
    if style == "vivid":
        image = ImageEnhance.Color(image).enhance(rng.uniform(1.3, 1.8))
        return draft.painted(ImageEnhance.Contrast(image).enhance(rng.uniform(1.05, 1.3)))
    tilt = rng.permutation([-1, rng.uniform(-0.5, 0.5), 1])[:, None] * rng.uniform(0.08, 0.22)
    curves = ramp ** (1 + 1.5 * tilt) if style == "curves" else ramp * (1 + tilt)
    if style == "faded":
        image, curves = ImageEnhance.Color(image).enhance(rng.uniform(0.5, 0.8)), 0.12 + 0.8 * curves
    if style == "vignette":
        shade = Image.radial_gradient("L").resize(image.size).point(lambda v: v * v // 512)
        image = Image.composite(Image.new("RGB", image.size), image, shade)
    return draft.painted(image.point(np.rint(255 * curves.clip(0, 1)).astype(int).ravel().tolist()))


def _watermark(draft: Draft, rng: Generator) -> Draft:
    (width, height), text = draft.image.size, _pick(rng, _MARKS)
    style = _pick(rng, ("corner", "corner", "centre", "diagonal"))
    share = rng.uniform(0.2, 0.45) if style == "corner" else rng.uniform(0.45, 0.85)
    font = _font(rng, text, width=share * width, height=height / 6)
    mask = Image.new("L", draft.image.size)
    x, y, anchor = 0.5, rng.uniform(0.4, 0.6), "mm"
    if style == "corner":
        x, y, anchor = _pick(rng, ((0.97, 0.97, "rd"), (0.03, 0.97, "ld"), (0.03, 0.03, "la")))
    opacity = int(rng.integers(150, 256) if style == "corner" else rng.integers(90, 220))
    ImageDraw.Draw(mask).text((x * width, y * height), text, opacity, font, anchor)
    if style == "diagonal":
        mask = mask.rotate(rng.uniform(15, 40), Image.Resampling.BILINEAR)
    ink = Image.new("RGB", mask.size, _pick(rng, ("white", "white", "white", "black", "red", "yellow")))
    return draft.painted(Image.composite(ink, draft.image, mask))


def _border(draft: Draft, rng: Generator) -> Draft:
    width, height = draft.image.size
    even, bar = math.ceil(rng.uniform(0.02, 0.12) * min(width, height)), rng.uniform(0.06, 0.2)
    square = (
        (max(0, height - width) // 2, max(0, width - height) // 2)
        if abs(width - height) > 3
        else (even, even)
    )
    x, y = _pick(rng, ((even, even), (even, even), (0, int(bar * height)), (int(bar * width), 0), square))
    return draft.framed((-x, -y, width + x, height + y), _pick(rng, ("black", "white")))


def _caption(draft: Draft, rng: Generator) -> Draft:
    (width, height), text = draft.image.size, _pick(rng, _CAPTIONS)
    bar, on_top = math.ceil(rng.uniform(0.08, 0.22) * height), rng.random() < 0.4
    paper, ink = _pick(rng, (("white", "black"), ("black", "white"), ("navy", "yellow")))
    if rng.random() < 0.65:  # beside the picture rather than over it
        draft = draft.framed((0, -bar, width, height) if on_top else (0, 0, width, height + bar))
    image = draft.image.copy()
    top, pen = 0 if on_top else image.height - bar, ImageDraw.Draw(image)
    pen.rectangle((0, top, width, top + bar - 1), paper)
    font = _font(rng, text, width=rng.uniform(0.6, 0.95) * width, height=0.6 * bar)
    pen.text((width / 2, top + bar / 2), text, ink, font, "mm")
    return draft.painted(image)


def _crop(area: float) -> Step:
    def step(draft: Draft, rng: Generator) -> Draft:
        across = area ** (0.5 if rng.random() < 0.5 else rng.uniform(0.25, 0.75))
        width, height = round(draft.image.width * across), round(draft.image.height * area / across)
        left = int(rng.integers(draft.image.width - width + 1))
        top = int(rng.integers(draft.image.height - height + 1))
        return draft.framed((left, top, left + width, top + height))

    return step


def _straighten(draft: Draft, rng: Generator) -> Draft:
    (width, height), degrees = draft.image.size, _pick(rng, (-1, 1)) * rng.uniform(2, 5)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    b, d = -sin * height / width, sin * width / height
    turned = draft.image.rotate(degrees, Image.Resampling.BICUBIC, fillcolor=_pick(rng, ("black", "white")))
    draft = draft.moved(turned, (cos, b, (1 - cos - b) / 2, d, cos, (1 - cos - d) / 2))
    if rng.random() < 0.25:  # some tools leave the empty corners in
        return draft
    margin = (1 - 1 / (cos + max(abs(b), abs(d)))) / 2
    x, y = math.ceil(margin * width), math.ceil(margin * height)
    return draft.framed((x, y, width - x, height - y))


_STEPS: dict[str, tuple[Step, ...]] = {
    "jpeg": (_saved("JPEG", 30, 75),),
    "webp": (_saved("WEBP", 40, 85),),
    "half": (_half,),
    "mirror": (_mirror,),
    "turn": (_turn,),
    "gray": (_gray,),
    "brightness": (_brightness,),
    "filter": (_filter,),
    "watermark": (_watermark,),
    "border": (_border,),
    "caption": (_caption,),
    "crop90": (_crop(0.9),),
    "crop70": (_crop(0.7),),
    "crop50": (_crop(0.5),),
    "straighten": (_straighten,),
    "repost": (_mirror, _crop(0.85), _filter, _saved("JPEG", 50, 50)),
}


def edit(name: str, photo: Image.Image, rng: Generator) -> tuple[bytes, tuple[float, ...]]:
    """The edited file, and where it lies in `photo`."""
    draft = Draft(photo.convert("RGB"), np.eye(3), "JPEG", int(rng.integers(75, 96)))
    for step in _STEPS[name]:
        draft = step(draft, rng)
    file = io.BytesIO()
    draft.image.save(file, draft.format, quality=draft.quality)
    a, b, c, d, e, f = draft.matrix[:2].ravel().tolist()
    return file.getvalue(), (a, b, c, d, e, f)


def _file(name: str, photo: Image.Image, rng: Generator) -> bytes:
    return edit(name, photo, rng)[0]


EDITS: dict[str, Callable[[Image.Image, Generator], bytes]] = {
    name: functools.partial(_file, name) for name in _STEPS
}

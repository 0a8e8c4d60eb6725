"""AugLy's edits, over seeded ranges of strength.

AugLy 1.0 needs Pillow 9 and NumPy 1.23, so this script runs under an interpreter of its own and imports nothing of
the project. Each line of its input is a job in JSON: `photo`, `other` (a second photo, if an edit needs one), `edits`,
`seed` and `out`. Jobs with one seed get the same emoji, words and positions.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import augly.image as augly
from augly import utils as assets
from PIL import Image, ImageFilter

_EMOJI = sorted(Path(assets.EMOJI_DIR, "smileys").glob("*.png"))
_FONTS = ("Raleway-ExtraBold.ttf", "Chunkfive.ttf", "CaviarDreams.ttf", "NotoNaskhArabic-Regular.ttf")
_MEMES = ("LOL", "me every Monday", "nobody:\nme at 3 am", "wait for it", "this is fine")


def _placed(rng: Random, size: float) -> dict[str, float]:
    return {"x_pos": rng.uniform(0, 1 - size), "y_pos": rng.uniform(0, 1 - size)}


def _colour(rng: Random) -> tuple[int, ...]:
    return tuple(rng.randrange(256) for _ in range(3))


def _either_way(rng: Random, low: float, high: float) -> float:
    return rng.choice((-1, 1)) * rng.uniform(low, high)


def _crop(image: Image.Image, rng: Random, low: float, high: float) -> Any:
    area = rng.uniform(low, high)
    width = area ** rng.uniform(0.4, 0.6)
    x, y = rng.uniform(0, 1 - width), rng.uniform(0, 1 - area / width)
    return augly.crop(image, x1=x, y1=y, x2=x + width, y2=y + area / width)


def _emoji(image: Image.Image, rng: Random) -> Any:
    size = rng.uniform(0.2, 0.5)
    return augly.overlay_emoji(
        image, emoji_path=str(rng.choice(_EMOJI)), emoji_size=size, **_placed(rng, size)
    )


def _text(image: Image.Image, rng: Random) -> Any:
    return augly.overlay_text(
        image,
        text=[rng.randrange(1000) for _ in range(rng.randint(5, 12))],
        font_file=str(Path(assets.FONTS_DIR, rng.choice(_FONTS))),
        font_size=rng.uniform(0.1, 0.25),
        color=_colour(rng),
        x_pos=rng.uniform(0, 0.3),
        y_pos=rng.uniform(0.1, 0.7),
    )


def _stripes(image: Image.Image, rng: Random) -> Any:
    return augly.overlay_stripes(
        image,
        line_width=rng.uniform(0.1, 0.3),
        line_color=_colour(rng),
        line_angle=rng.uniform(-90, 90),
        line_density=rng.uniform(0.2, 0.6),
        line_opacity=rng.uniform(0.4, 1),
    )


def _meme(image: Image.Image, rng: Random) -> Any:
    # AugLy shrinks the font in steps of 5 until the words fit, and fails if it reaches 0.
    height = max(8, round(rng.uniform(0.2, 0.6) * image.height / 5)) * 5
    return augly.meme_format(image, text=rng.choice(_MEMES), caption_height=height)


def _screenshot(image: Image.Image, rng: Random) -> Any:
    template = Path(assets.SCREENSHOT_TEMPLATES_DIR, rng.choice(("web.png", "mobile.png")))
    return augly.overlay_onto_screenshot(image, template_filepath=str(template))


def _overlay(image: Image.Image, rng: Random, other: str) -> Any:
    size = rng.uniform(0.3, 0.5)
    return augly.overlay_image(image, other, overlay_size=size, **_placed(rng, size))


def _pasted(image: Image.Image, rng: Random, other: str) -> Any:
    size = rng.uniform(0.45, 0.7)
    return augly.overlay_onto_background_image(image, other, overlay_size=size, **_placed(rng, size))


_WITH_OTHER = {"overlay": _overlay, "pasted": _pasted}
_ALONE: dict[str, Callable[[Image.Image, Random], Any]] = {
    "rotate": lambda image, rng: augly.rotate(image, degrees=_either_way(rng, 10, 45)),
    "skew": lambda image, rng: augly.skew(
        image, skew_factor=_either_way(rng, 0.1, 0.3), axis=rng.randrange(2)
    ),
    "perspective": lambda image, rng: augly.perspective_transform(
        image, sigma=rng.uniform(0.03, 0.08) * image.width, seed=rng.randrange(2**31)
    ),
    "deep_crop": lambda image, rng: _crop(image, rng, 0.2, 0.35),
    "gray_crop": lambda image, rng: augly.grayscale(_crop(image, rng, 0.45, 0.65)),
    "stretch": lambda image, rng: augly.change_aspect_ratio(
        image, ratio=image.width / image.height * rng.uniform(1.2, 1.5) ** rng.choice((-1, 1))
    ),
    "blur": lambda image, rng: augly.blur(image, radius=rng.uniform(1.5, 4)),
    "pixelate": lambda image, rng: augly.pixelization(image, ratio=rng.uniform(0.2, 0.5)),
    "shuffle": lambda image, rng: augly.shuffle_pixels(
        image, factor=rng.uniform(0.05, 0.2), seed=rng.randrange(2**31)
    ),
    "noise": lambda image, rng: augly.random_noise(
        image, var=rng.uniform(0.005, 0.02), seed=rng.randrange(2**31)
    ),
    "jitter": lambda image, rng: augly.color_jitter(
        image,
        brightness_factor=1 + _either_way(rng, 0.2, 0.5),
        contrast_factor=1 + _either_way(rng, 0.2, 0.5),
        saturation_factor=rng.uniform(0.3, 2.5),
    ),
    "edges": lambda image, rng: augly.apply_pil_filter(image, filter_type=ImageFilter.EDGE_ENHANCE_MORE),
    "emoji": _emoji,
    "text": _text,
    "stripes": _stripes,
    "meme": _meme,
    "screenshot": _screenshot,
}


def run(photo: str, other: str, edits: list[str], seed: int, out: str) -> None:
    image, rng = Image.open(photo).convert("RGB"), Random(seed)
    for name in edits:
        edited = _WITH_OTHER[name](image, rng, other) if name in _WITH_OTHER else _ALONE[name](image, rng)
        image = edited.convert("RGB")
    image.save(out, quality=rng.randint(75, 95))


if __name__ == "__main__":
    for line in sys.stdin:
        run(**json.loads(line))

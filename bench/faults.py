"""Plants faults in photos, and makes the hard kinds of sound photo, for `bench.audit`."""

import io
import math
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy.signal import oaconvolve

Edit = Callable[[Image.Image, np.random.Generator], Image.Image]


def _unit(image: Image.Image) -> float:
    """Pixels of the image in one pixel of a view 500 pixels square, or 1 for a smaller image."""
    return max(1, math.sqrt(image.width * image.height) / 500)


def _noisy(values: np.ndarray, rng: np.random.Generator, sigma: float) -> Image.Image:
    noise = rng.standard_normal(values.shape, np.float32) * sigma
    return Image.fromarray((values + noise + 0.5).clip(0, 255).astype(np.uint8))


def _spread(image: Image.Image, spot: Image.Image) -> Image.Image:
    weights = np.asarray(spot.reduce(8), np.float32)
    half = len(weights) // 2
    padded = np.pad(np.asarray(image), ((half, half), (half, half), (0, 0)), "symmetric").astype(np.float32)
    blurred = oaconvolve(padded, (weights / weights.sum())[..., None], "valid", (0, 1))
    return Image.fromarray((blurred + 0.5).clip(0, 255).astype(np.uint8))


def _canvas(radius: float) -> tuple[Image.Image, ImageDraw.ImageDraw, int]:
    side = 8 * (2 * math.ceil(radius) + 1)
    return (spot := Image.new("L", (side, side))), ImageDraw.Draw(spot), side // 2


def gaussian(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(1.5, 6) * _unit(image)))


def defocus(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    spot, draw, centre = _canvas(radius := rng.uniform(3, 10) * _unit(image))
    draw.circle((centre, centre), 8 * radius, 255)
    return _spread(image, spot)


def motion(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    spot, draw, centre = _canvas(radius := rng.uniform(9, 30) / 2 * _unit(image))
    end = 8 * radius * np.exp(1j * rng.uniform(0, np.pi))
    draw.line((centre - end.real, centre - end.imag, centre + end.real, centre + end.imag), 255, 6)
    return _spread(image, spot)


def noisy_blur(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    blur = (gaussian, defocus, motion)[rng.integers(3)]
    return _noisy(np.asarray(blur(image, rng)), rng, rng.uniform(1, 4))


def underexposed(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return _noisy(np.asarray(image) * np.float32(rng.uniform(0.03, 0.25)), rng, rng.uniform(0, 2))


def flat(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Black, white, gray or a colour; half have a faint slope, and most have noise."""
    colour = (np.zeros(3), np.full(3, 255), np.full(3, rng.uniform(0, 255)), rng.uniform(0, 255, 3))[
        rng.integers(4)
    ]
    slope = np.linspace(-4, 4, image.height)[:, None, None] * rng.integers(2)
    values = np.broadcast_to(np.float32(colour + slope), (image.height, image.width, 3))
    return _noisy(values, rng, max(0, rng.uniform(-2, 8)))


def shallow_focus(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Only an ellipse of 7% to 25% of the area stays sharp. It lies on the subject: the middle's busiest part."""
    edges = (
        image.convert("L").resize((200, 200)).filter(ImageFilter.FIND_EDGES).filter(ImageFilter.BoxBlur(20))
    )
    y, x = np.unravel_index(np.asarray(edges)[50:150, 50:150].argmax(), (100, 100))
    mask, radius = Image.new("L", (200, 200)), rng.uniform(30, 56)
    ImageDraw.Draw(mask).circle((50 + int(x), 50 + int(y)), radius, 255)
    mask = mask.filter(ImageFilter.GaussianBlur(4)).resize(image.size, Image.Resampling.BILINEAR)
    return Image.composite(image, image.filter(ImageFilter.GaussianBlur(6 * _unit(image))), mask)


def night(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """All is dim but the brightest 1% to 4% of the pixels, which are lights."""
    gray = image.convert("L")
    level = np.quantile(np.asarray(gray)[::4, ::4], rng.uniform(0.96, 0.99))
    lights = image.point(lambda value: min(255, value * 240 / max(level, 1)))
    return Image.composite(
        lights, image.point(lambda value: value * 0.15), gray.point(lambda v: 255 * (v >= level))
    )


def on_white(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """An oval cut-out that fills 3% to 30% of a white frame."""
    frame, share = Image.new("RGB", image.size, "white"), rng.uniform(0.2, 0.6)
    product = image.resize((round(image.width * share), round(image.height * share)))
    ImageDraw.Draw(mask := Image.new("L", (4 * product.width, 4 * product.height))).ellipse(
        (0, 0, *mask.size), 255
    )
    frame.paste(
        product, ((frame.width - product.width) // 2, (frame.height - product.height) // 2), mask.reduce(4)
    )
    return frame


def icon(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return ImageOps.contain(image, (side := int(rng.integers(8, 33)), side))


#: Each edit, and the fault that it plants.
EDITS: dict[Edit, str | None] = {
    **dict.fromkeys((gaussian, defocus, motion, noisy_blur), "blurry"),
    underexposed: "dark",
    flat: "blank",
    icon: "tiny",
    **dict.fromkeys((shallow_focus, night, on_white)),
}


def saved(image: Image.Image, rng: np.random.Generator) -> tuple[str, bytes]:
    """A suffix and a file: JPEG of quality 60 to 95, or PNG for a fifth of those under a megapixel."""
    if image.width * image.height < 1e6 and rng.random() < 0.2:
        image.save(file := io.BytesIO(), "PNG", compress_level=1)
        return ".png", file.getvalue()
    image.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(60, 96)))
    return ".jpg", file.getvalue()

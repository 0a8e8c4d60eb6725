"""Turn stored pixels into what a viewer shows: 8-bit sRGB, flattened and upright.

The picture is reduced before its colours are converted and flattened, so that those steps see few pixels.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from huesift.decode.colour import Profile, to_srgb
from huesift.decode.frames import Frame, Samples
from huesift.decode.measurements import as_labels, to_8_bits
from huesift.decode.picture import Colour, Pixels

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
#: Modes that Pillow can average, and that `to_srgb` takes once any alpha is gone.
_PLAIN_MODES = frozenset({"L", "RGB", "RGBX", "CMYK", "LAB"})
_GRAY_MODES = frozenset({"1", "L", "LA"})

#: A shape vanishes on white when its ink is under this share of its area (or of its holes, if smaller).
_VANISHING_INK = 0.1
#: The ground for such shapes: white shows on it, and so does any dark detail.
_GRAY_GROUND = (96, 96, 96)


def displayable(frame: Frame) -> tuple[Image.Image, bool]:
    """The frame in a mode that `show` takes, and whether it is data. An animation is never a label map."""
    image, is_data = _in_8_bits(frame.image, bool(frame.profile))
    image = _plain(image)
    if frame.duration is None and image.mode in ("L", "RGB") and (labels := as_labels(image)):
        return labels, True
    return image, is_data


def show(
    image: Image.Image, profile: Profile, orientation: int, factor: int, ground: Colour | None = None
) -> Pixels:
    """Turn, reduce, convert to sRGB and flatten an image in a plain mode, LA or RGBA."""
    if orientation in _TURNS:  # first, so that partial blocks are always at the right and bottom
        image = image.transpose(_TURNS[orientation])
    if factor > 1:
        image = image.reduce(factor)  # weights colours by their alpha
    if image.mode not in _PLAIN_MODES:
        colours = to_srgb(image.convert(image.mode.removesuffix("A")), profile)
        image = _flatten(colours, image.getchannel("A"), ground)
    else:
        image = to_srgb(image.convert("RGB") if image.mode == "RGBX" else image, profile)
    return np.asarray(image)


def _in_8_bits(image: Image.Image | Samples, has_profile: bool) -> tuple[Image.Image, bool]:
    """The image with 8-bit samples, and whether its type or range shows it to be data."""
    if isinstance(image, Samples):
        return to_8_bits(image, has_profile)
    if image.mode[0] not in "IF":
        return image, False
    values = np.asarray(image)
    gray, is_data = to_8_bits(Samples.of(values, 8 * values.itemsize), has_profile)
    if "transparency" in image.info:
        gray.putalpha(Image.fromarray(values != image.info["transparency"]))
    return gray, is_data


def _plain(image: Image.Image) -> Image.Image:
    """The image in one of the plain modes if it is opaque, and otherwise in LA or RGBA."""
    if image.mode == "La":
        image = image.convert("LA")
    opaque = "L" if image.mode in _GRAY_MODES else "RGB"
    if image.has_transparency_data:
        if image.mode != opaque + "A":
            image = image.convert(opaque + "A")
        if image.getchannel("A").getextrema()[0] != 255:
            return image
    return image if image.mode in _PLAIN_MODES else image.convert(opaque)


def _means(image: Image.Image) -> NDArray[np.float64]:
    counts = np.reshape(image.histogram(), (-1, 256))
    return np.asarray(counts @ np.linspace(0, 1, 256) / (image.width * image.height))


def _flatten(colours: Image.Image, alpha: Image.Image, ground: Colour | None) -> Image.Image:
    flat = Image.new("RGB", colours.size, ground or (255, 255, 255))
    flat.paste(colours, mask=alpha)
    if ground is None:
        ink, area = 1 - _means(flat).min(), _means(alpha)[0]
        if ink < _VANISHING_INK * min(area, 1 - area):
            return _flatten(colours, alpha, _GRAY_GROUND)
    return flat

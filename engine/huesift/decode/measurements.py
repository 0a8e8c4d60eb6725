"""Recognise images that hold measurements or labels rather than light, and scale them so that they show.

Shown by the rules for photos, every mask of zeros and ones is black and every depth map nearly so, and they
would all match each other.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from huesift.decode.frames import Samples
from huesift.decode.picture import MAX_LABELS, NEARLY_BLACK, Pixels

#: The values that stand for white. Sensors of 8, 10 and 12 bits are often saved unscaled in 16.
_INTEGER_WHITES = (255, 1023, 4095, 65535)
_FLOAT_WHITES = (1, 255, 65535)
#: Float pictures pass black and white by up to this share after sharpening or resampling.
_FLOAT_OVERSHOOT = 0.25
#: Even a dim photo or a faded scan spans this share of the way from black to white.
_LEAST_CONTRAST = 1 / 6
#: The share of samples at each end that may be hot pixels or spikes.
_OUTLIERS = 0.001
#: Enough samples to place those ends.
_SAMPLED = 2**15
#: A no-data value lies further from the other samples than this many times their range.
_NO_DATA_GAP = 2

#: In a label map at least this share of pixels equal the one to their left. In a dithered picture few do.
_FLAT_SHARE = 0.9
#: Enough rows to measure that share, and to dismiss a photo cheaply.
_SAMPLED_ROWS = 24
#: Segmentation data sets mark the pixels that have no label with this value.
_UNLABELLED = 255
#: Where the highest label is shown: well apart from unlabelled pixels.
_BRIGHTEST_LABEL = 208


def to_8_bits(samples: Samples, has_profile: bool) -> tuple[Image.Image, bool]:
    """Samples of any type and number of bands as an 8-bit image, and whether they are data.

    A colour profile says that whole numbers are light, and where white is, so those are never stretched.
    """
    values, mode, bits = samples
    has_alpha = mode[-1] in "Aa"
    more_bands = values.shape[2] > len(mode)
    if mode == "L" and values.shape[2] >= 3:
        mode = "RGB"
    count = len(mode) - has_alpha
    colours = values[..., :count]
    is_data = more_bands or values.dtype.kind != "u" or bits > 16 or (count == 1 and bits > 8)
    if values.dtype == np.uint8:
        shown = colours
    elif mode in ("CMYK", "LAB") or (has_profile and values.dtype.kind == "u"):
        shown = _high_bits(colours, bits)
    else:
        black, white = _black_and_white(colours, bits)
        is_data = is_data or (black, white) != (0, 2**bits - 1)
        shown = _scaled(colours, black, white) if is_data else _high_bits(colours, bits)
    if has_alpha:
        shown = np.dstack([shown, _high_bits(values[..., count], bits)])
    return Image.frombytes(mode, samples.size, np.ascontiguousarray(shown).data), is_data


def _high_bits(values: NDArray[Any], bits: int) -> Pixels:
    if values.dtype.kind == "f":
        return _scaled(values, 0, 255 if (values > 1 + _FLOAT_OVERSHOOT).any() else 1)
    if bits % 8:
        return _scaled(values, 0, 2**bits - 1)
    return np.asarray(values >> bits - 8, np.uint8)


def _scaled(values: NDArray[Any], black: float, white: float) -> Pixels:
    """Map the range onto 0-255. NaN is black."""
    exact = np.result_type(values.dtype, np.float32).type
    with np.errstate(all="ignore"):  # no-data values lie at the very ends of the floats
        levels = np.subtract(values, exact(black), dtype=exact)
        levels *= exact(255 / (white - black))
        levels += 0.5
        return np.asarray(np.fmin(np.fmax(levels, 0, out=levels), 255, out=levels), np.uint8)


def _black_and_white(values: NDArray[Any], bits: int) -> tuple[float, float]:
    """The usual range of the type if the samples fill it as a photo would, and otherwise their own range."""
    measured = _measured(values)
    if bits == 16 and values.dtype.kind == "u" and not ((measured % 257).any() and (measured % 256).any()):
        return 0, 65535  # widened from 8 bits
    low, high = np.quantile(measured, [_OUTLIERS, 1 - _OUTLIERS], method="nearest").tolist()
    if low == high:  # a small object on an even background is no outlier
        low, high = measured.min().item(), measured.max().item()
    if values.dtype.kind == "f":
        whites, overshoot = list(_FLOAT_WHITES), _FLOAT_OVERSHOOT
    else:
        whites, overshoot = [white for white in _INTEGER_WHITES if white < 2**bits - 1] + [2**bits - 1], 0
    for white in whites:
        fits = -overshoot * white <= low and high <= (1 + overshoot) * white
        if fits and (high - low >= _LEAST_CONTRAST * white or low == high):
            return 0, white
    return (low, high) if low < high else (min(low, 0), max(high, 0))


def _measured(values: NDArray[Any]) -> NDArray[Any]:
    """An even sample of the values, without NaN, infinities and any value that means "no data"."""
    step = max(1, int((values.size / _SAMPLED) ** 0.5))
    for part in (values[::step, ::step], values):  # the second if the first missed a small object
        finite: NDArray[Any] = part[np.isfinite(part)]
        if finite.size and finite.min() < finite.max():
            break
    else:
        return finite[:1] if finite.size else np.zeros(1)
    # A no-data value, such as -9999 or 65535, is the lowest or the highest, and lies far from all the rest.
    lowest, highest = finite.min().item(), finite.max().item()
    inner = finite[(finite > lowest) & (finite < highest)]
    if not inner.size:
        return finite
    low, high = inner.min().item(), inner.max().item()
    near = _NO_DATA_GAP * (high - low or min(low - lowest, highest - high))
    low, high = lowest if low - lowest <= near else low, highest if highest - high <= near else high
    return np.asarray(finite[(finite >= low) & (finite <= high)])


def as_labels(image: Image.Image) -> Image.Image | None:
    """If an L or RGB image is a mask or a label map, the same with small values spread out. Otherwise None."""
    rows = image.resize((image.width, min(image.height, _SAMPLED_ROWS)), Image.Resampling.NEAREST)
    counted = rows.getcolors(MAX_LABELS) and image.getcolors(MAX_LABELS)
    if not counted:
        return None
    colours = np.array([colour for _, colour in counted]).reshape(len(counted), -1)
    labels = colours[(colours != _UNLABELLED).any(1)]
    low, high = (int(labels.min()), int(labels.max())) if labels.size else (0, 0)
    is_small, is_gray = high < MAX_LABELS, (colours == colours[:, :1]).all()
    if not (0 < high <= NEARLY_BLACK or ((is_small or is_gray) and _is_flat(np.asarray(rows)))):
        return None
    if low == high or not is_small:
        return image
    levels = _scaled(np.arange(256), low, low + (high - low) * 255 / _BRIGHTEST_LABEL)
    return image.point(levels.tolist() * len(image.mode))


def _is_flat(pixels: Pixels) -> bool:
    return bool(np.count_nonzero(pixels[:, 1:] != pixels[:, :-1]) <= (1 - _FLAT_SHARE) * pixels.size)

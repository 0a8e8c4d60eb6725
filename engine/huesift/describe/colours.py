"""Colours as people name them: "dark red", "pale blue", "#ffcc00"."""

import functools
import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.errors import InputError

#: (..., 3) sRGB levels from 0 to 255.
Levels = NDArray[np.uint8]
Values = NDArray[np.float32]
Range = tuple[float, float]

#: A pixel has an exact colour, such as "#ffcc00", when it lies within this CIE76 distance of it.
MAX_DELTA_E = 25
_ANY_HUE, _ALL = (0, 360), (0, 1)
#: Each name's box of hue in degrees, saturation and value. A colour takes the first box that holds it.
_BOXES: dict[str, tuple[Range, Range, Range]] = {
    "black": (_ANY_HUE, _ALL, (0, 0.16)),
    "white": (_ANY_HUE, (0, 0.1), (0.85, 1)),
    "gray": (_ANY_HUE, (0, 0.13), (0.16, 0.85)),
    "beige": ((20, 55), (0.1, 0.36), (0.62, 1)),
    "brown": ((12, 48), (0.13, 1), (0.16, 0.68)),
    "pink": ((315, 372), (0.1, 0.6), (0.68, 1)),
    "red": ((338, 374), (0.1, 1), (0.16, 1)),
    "orange": ((14, 42), (0.1, 1), (0.6, 1)),
    "yellow": ((42, 68), (0.1, 1), (0.4, 1)),
    "green": ((42, 165), (0.1, 1), (0.16, 1)),
    "cyan": ((165, 192), (0.1, 1), (0.16, 1)),
    "blue": ((192, 255), (0.1, 1), (0.16, 1)),
    "magenta": ((292, 338), (0.5, 1), (0.65, 1)),
    "purple": ((255, 338), (0.1, 1), (0.16, 1)),
}
HUES = tuple(_BOXES)
QUALIFIERS = ("dark", "pale", "bright", "dull")
#: Black and white take no qualifier, and gray, having no saturation to speak of, takes two.
_QUALIFIED = {"black": (), "white": (), "gray": QUALIFIERS[:2]}
_SYNONYMS = {
    "grey": "gray",
    "violet": "purple",
    "light": "pale",
    "deep": "dark",
    "vivid": "bright",
    "muted": "dull",
}
#: Linear sRGB to CIE XYZ, each row divided by that of the D65 white.
_TO_XYZ = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]], np.float32)
_ENCODED = np.arange(256, dtype=np.float32) / 255
_LINEAR = np.where(_ENCODED <= 0.04045, _ENCODED / 12.92, ((_ENCODED + 0.055) / 1.055) ** 2.4)


def to_lab(levels: Levels) -> Values:
    """CIE L*a*b*, along a new first axis."""
    xyz = np.einsum("ij,...j->i...", _TO_XYZ, _LINEAR[levels])
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def to_hsv(levels: Levels) -> tuple[Values, Values, Values]:
    """Hue in degrees, and saturation and value from 0 to 1."""
    red, green, blue = np.moveaxis(_ENCODED[levels], -1, 0)
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    sixths = np.select(
        [value == red, value == green], [green - blue, blue - red + 2 * chroma], red - green + 4 * chroma
    ) / np.maximum(chroma, 1e-6)
    return 60 * sixths % 360, chroma / np.maximum(value, 1e-6), value


def classify(levels: Levels) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each colour's place in HUES, and in QUALIFIERS or -1. Qualifiers are relative to the hue's own box."""
    hue, saturation, value = to_hsv(levels)
    hues, wrapped = np.zeros(hue.shape, np.intp), hue + 360
    for number, ((first, last), (low, high), (dark, light)) in reversed(list(enumerate(_BOXES.values()))):
        inside = (
            ((hue >= first) & (hue <= last) | (wrapped <= last)) & (saturation >= low) & (saturation <= high)
        )
        hues[inside & (value >= dark) & (value <= light)] = number
    _, (least, most), (darkest, lightest) = np.array(list(_BOXES.values()), np.float32).transpose(1, 2, 0)
    purity = (saturation - least[hues]) / (most - least)[hues] * (hues != HUES.index("gray"))
    lightness = (value - darkest[hues]) / (lightest - darkest)[hues]
    tests = [
        lightness < 0.48,
        (purity < 0.42) & (lightness > 0.66),
        (purity > 0.66) & (lightness > 0.75),
        purity < 0.3,
    ]
    qualifiers = np.select(tests, range(len(QUALIFIERS)), -1)
    allowed = np.array([len(_QUALIFIED.get(name, QUALIFIERS)) for name in HUES])
    return hues, np.where(qualifiers < allowed[hues], qualifiers, -1)


def named_shares(colours: Iterable[tuple[tuple[int, int, int], float]]) -> dict[str, float]:
    """The shares of some RGB colours, added up by name, largest first."""
    levels, shares = zip(*colours, strict=True)
    totals: Counter[str] = Counter()
    for hue, qualifier, share in zip(*classify(np.array(levels, np.uint8)), shares, strict=True):
        totals[f"{QUALIFIERS[qualifier]} {HUES[hue]}" if qualifier >= 0 else HUES[hue]] += share
    return dict(totals.most_common())


class Colour(NamedTuple):
    """A set of colours: those near `exact`, or else those of one hue and, unless it is -1, one qualifier."""

    exact: tuple[int, ...] = ()
    hue: int = -1
    qualifier: int = -1

    def holds(self, levels: Levels) -> NDArray[np.bool_]:
        if self.exact:
            centre = to_lab(np.array(self.exact, np.uint8))
            return np.asarray(np.square(to_lab(levels).T - centre).T.sum(axis=0) <= MAX_DELTA_E**2)
        hues, qualifiers = classify(levels)
        return np.asarray((hues == self.hue) & ((qualifiers == self.qualifier) | (self.qualifier < 0)))

    def roughly_holds(self, levels: Levels) -> NDArray[np.bool_]:
        """`holds` for many colours, from a table with 16 levels a channel."""
        red, green, blue = (levels.T.astype(np.intp) + 8) // 17
        return np.asarray(self._table()[red, green, blue])

    @functools.lru_cache(maxsize=256)  # noqa: B019 - a tuple of small integers
    def _table(self) -> NDArray[np.bool_]:
        return self.holds(17 * np.moveaxis(np.indices((16, 16, 16), np.uint8), 0, -1))

    @functools.lru_cache(maxsize=256)  # noqa: B019
    def bin_weights(self) -> Values:
        """For each bin of the HSV histogram, the share of its colours that this holds."""
        samples, bins = _bin_samples()
        return np.asarray(np.bincount(bins, self.holds(samples), 256) / np.bincount(bins), np.float32)

    def swatch(self) -> str:
        """One colour that stands for the set, as "#rrggbb"."""
        samples = _bin_samples()[0]
        levels = self.exact or samples[self.holds(samples)].mean(axis=0).round().astype(int)
        return "#" + bytes(list(levels)).hex()


@functools.cache
def _bin_samples() -> tuple[Levels, NDArray[np.intp]]:
    """Colours spread evenly through each of the histogram's 16 x 4 x 4 bins, and their bins."""
    steps = 3, 5, 4
    places = np.indices((16 * steps[0], 4 * steps[1], 4 * steps[2])).reshape(3, -1)
    hue, saturation, value = (places + 0.5) / (places.max(axis=1, keepdims=True) + 1)
    sixths = (np.array([[5], [3], [1]]) + 6 * hue) % 6
    levels = 255 * value * (1 - saturation * np.minimum(sixths, 4 - sixths).clip(0, 1))
    return levels.T.round().astype(np.uint8), (16, 4, 1) @ (places // np.array(steps)[:, None])


def parse_colour(text: object) -> Colour:
    """A hue with or without a qualifier, a hex colour, or a CSS colour such as "teal"."""
    from PIL import ImageColor

    words = str(text).lower().replace("-", " ").replace("_", " ").split() if isinstance(text, str) else []
    *before, hue = [_SYNONYMS.get(word, word) for word in words] or [""]
    if hue in HUES and not before:
        return Colour(hue=HUES.index(hue))
    if hue in HUES and len(before) == 1 and before[0] in _QUALIFIED.get(hue, QUALIFIERS):
        return Colour(hue=HUES.index(hue), qualifier=QUALIFIERS.index(before[0]))
    for spelling in ("".join(words), "#" + "".join(words)):  # a shell or a URL may have cost it its "#"
        try:
            return Colour(exact=tuple(min(level, 255) for level in ImageColor.getrgb(spelling)[:3]))
        except ValueError:
            continue
    raise InputError(
        f'the colour {text!r:.80} is unknown; give one such as "#8b0000", or a hue ({", ".join(HUES)}) '
        f"after an optional qualifier ({', '.join(QUALIFIERS)})"
    )


def checked_weight(name: object, weight: object) -> float:
    """A caller's weight for a colour."""
    if (
        isinstance(weight, bool)
        or not isinstance(weight, int | float | np.number)
        or not 0 < weight < math.inf
    ):
        raise InputError(f"the weight of {name!r:.80} is {weight!r:.80}; give a number above 0")
    return float(weight)

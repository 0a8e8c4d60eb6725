"""Convert colours to sRGB, from an ICC profile or from the code points that video formats use."""

import functools
import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageFilter


class CodePoints(NamedTuple):
    """A colour space as ITU-T H.273 numbers it: "nclx" in AVIF and HEIC, "cICP" in PNG."""

    primaries: int
    transfer: int

    @property
    def is_known(self) -> bool:
        """Whether both code points are among those that are converted."""
        return self.primaries in PRIMARIES and self.transfer in (*_LIKE_SRGB, _LINEAR, _PQ, _HLG)


Profile = bytes | CodePoints | None
Conversion = Callable[[Image.Image], Image.Image]

#: A collection holds a handful of distinct profiles, and some are half a megabyte.
_CACHED_PROFILES = 32
#: The sRGB profiles in circulation differ from each other by this many levels of 255.
_SRGB_TOLERANCE = 2
_ICC_MODES = {b"RGB ": "RGB", b"GRAY": "L", b"CMYK": "CMYK"}

#: The x and y of red, green and blue, by code point: sRGB, BT.2020 and Display P3. All have the same white.
PRIMARIES = {
    1: ((0.640, 0.300, 0.150), (0.330, 0.600, 0.060)),
    9: ((0.708, 0.170, 0.131), (0.292, 0.797, 0.046)),
    12: ((0.680, 0.265, 0.150), (0.320, 0.690, 0.060)),
}
_D65 = (0.9505, 1.0, 1.0891)
_LINEAR, _PQ, _HLG = 8, 16, 18
#: sRGB's own curve, and those of video and of a gamma of 2.2, which viewers show as they do sRGB.
_LIKE_SRGB = (1, 4, 6, 13, 14, 15)
#: Where HDR signals put the white of paper: 203 of 10,000 nits in PQ, and a signal of 75% in HLG.
_PQ_WHITE, _HLG_WHITE = 0.0203, 0.265
#: The finest table that Pillow takes; coarser ones miss the bend where a colour leaves sRGB.
_TABLE_SIDE = 65


def to_srgb(image: Image.Image, profile: Profile) -> Image.Image:
    """An L, RGB, CMYK or LAB image in sRGB. A damaged or unfitting profile is ignored, as in viewers."""
    if image.mode == "LAB":
        return _from_lab()(image)
    if isinstance(profile, bytes) and image.mode == "L" and profile[16:20] == b"RGB ":
        image = image.convert("RGB")
    convert = conversion(profile, image.mode) if profile else None
    if convert:
        return convert(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@functools.lru_cache(_CACHED_PROFILES)
def conversion(profile: bytes | CodePoints, mode: str) -> Conversion | None:
    """What converts images of `mode` to sRGB, or None if the profile changes nothing."""
    if isinstance(profile, CodePoints):
        return _from_code_points(profile)
    if _ICC_MODES.get(profile[16:20]) != mode:
        return None
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode != "CMYK":
        probe = Image.fromarray((_cube(16) * 255).round().astype(np.uint8)[None]).convert(mode)
        change = np.asarray(transform.apply(probe), np.int16) - np.asarray(probe.convert("RGB"))
        if np.abs(change).max() <= _SRGB_TOLERANCE:
            return None
    return transform.apply


@functools.cache
def _from_lab() -> Conversion:
    lab, srgb = ImageCms.createProfile("LAB"), ImageCms.createProfile("sRGB")
    return ImageCms.buildTransform(lab, srgb, "LAB", "RGB").apply


def _cube(side: int) -> NDArray[np.float64]:
    """An even grid of colours from 0 to 1, with red changing fastest."""
    return np.indices((side,) * 3).reshape(3, -1).T[:, ::-1] / (side - 1)


def _to_xyz(primaries: int) -> NDArray[np.float64]:
    x, y = np.array(PRIMARIES[primaries])
    columns = np.array([x, y, 1 - x - y])
    return np.asarray(columns * np.linalg.solve(columns, _D65))


def _light(signal: NDArray[np.float64], transfer: int) -> NDArray[np.float64]:
    """Linear light, with the white of paper at 1."""
    if transfer == _PQ:
        root = signal ** (32 / 2523)
        ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
        return np.asarray(ratio ** (8192 / 1305) / _PQ_WHITE)
    if transfer == _HLG:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, upper) / _HLG_WHITE
    if transfer == _LINEAR:
        return signal
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _from_code_points(points: CodePoints) -> Conversion | None:
    primaries = points.primaries if points.primaries in PRIMARIES else 1
    if primaries == 1 and points.transfer not in (_LINEAR, _PQ, _HLG):
        return None
    matrix = np.linalg.solve(_to_xyz(1), _to_xyz(primaries))
    light = np.clip(np.einsum("...j,ij->...i", _light(_cube(_TABLE_SIDE), points.transfer), matrix), 0, 1)
    signal = np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)
    table = ImageFilter.Color3DLUT(_TABLE_SIDE, np.ascontiguousarray(signal, np.float32))
    return lambda image: image.convert("RGB").filter(table)

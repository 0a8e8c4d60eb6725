"""What each format's reader hands over: the facts in the header, and frames that are decoded on demand."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from huesift.decode.colour import Profile
from huesift.decode.tags import NO_EXIF, Exif

_DEEP_WHITE = 65535


class Samples(NamedTuple):
    """Pixels as an array, which unlike a Pillow image can have any depth and any number of bands."""

    values: NDArray[Any]
    """(h, w, bands)"""
    mode: str
    """What the first bands mean, as in `RawFrame`."""
    bits: int

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.values.shape[1], self.values.shape[0]

    @classmethod
    def of(cls, values: NDArray[Any], bits: int) -> "Samples":
        """Gray or RGB samples, with or without alpha."""
        values = values[..., None] if values.ndim == 2 else values
        return cls(values, ("L", "LA", "RGB", "RGBA")[values.shape[2] - 1], bits)


@dataclass(frozen=True, slots=True)
class Frame:
    """Pixels as stored, with what is needed to show them."""

    image: Image.Image | Samples
    profile: Profile = None
    orientation: int = 1
    duration: float | None = None
    """Milliseconds, if it is part of an animation."""
    indices: NDArray[Any] | None = None
    """The palette indices, if `image` is samples that were looked up in a palette."""


Frames = Generator[Frame, None, None]


@dataclass(frozen=True, slots=True)
class Contents:
    """A file whose header has been read. Nothing large is allocated before `frames` is advanced."""

    size: tuple[int, int]
    """Of the largest frame."""
    frames: Frames
    count: int
    depth: int
    quality: int
    exif: Exif = NO_EXIF
    bands: int = 4
    """An upper bound, for the memory budget."""


class Disposal(Enum):
    """What becomes of a patch's rectangle once its frame has been shown."""

    KEEP = auto()
    CLEAR = auto()
    RESTORE = auto()


@dataclass(frozen=True, slots=True)
class Patch:
    """One step of an animation: pixels for a rectangle of the canvas."""

    image: Image.Image | Samples
    corner: tuple[int, int] = (0, 0)
    blend: bool = False
    disposal: Disposal = Disposal.KEEP
    duration: float | None = None


def animate(
    size: tuple[int, int], patches: Iterable[Patch], profile: Profile = None, orientation: int = 1
) -> Frames:
    """Lay each patch on a transparent canvas, as browsers do, and yield the canvas.

    Pillow's own animation code is not used because it obeys the host's MAX_IMAGE_PIXELS and
    LOAD_TRUNCATED_IMAGES, and so would give other results in other programs.
    """
    before: Image.Image | Samples | None = None
    for patch in patches:
        fills = patch.image.size == size and patch.corner == (0, 0)
        canvas = patch.image if fills and (before is None or not patch.blend) else _laid(patch, before, size)
        yield Frame(canvas, profile, orientation, patch.duration)
        if patch.disposal is Disposal.KEEP:
            before = canvas
        elif patch.disposal is Disposal.CLEAR:
            blank = Patch(Image.new("RGBA", patch.image.size), patch.corner)
            before = None if fills else _laid(blank, canvas, size)


def _laid(patch: Patch, before: Image.Image | Samples | None, size: tuple[int, int]) -> Image.Image | Samples:
    """A new canvas: the patch over the old one."""
    if isinstance(patch.image, Samples) or isinstance(before, Samples):
        return _laid_deep(patch, before, size)
    canvas = before.convert("RGBA") if before else Image.new("RGBA", size)
    layer = Image.new("RGBA", size) if patch.blend else canvas
    layer.paste(patch.image.convert("RGBA"), patch.corner)
    return Image.alpha_composite(canvas, layer) if patch.blend else layer


def _laid_deep(patch: Patch, before: Image.Image | Samples | None, size: tuple[int, int]) -> Samples:
    """The same in 16 bits, which Pillow cannot hold."""
    canvas = _deep_rgba(before or Image.new("RGBA", size))
    (left, top), (width, height) = patch.corner, patch.image.size
    over, under = _deep_rgba(patch.image), canvas[top : top + height, left : left + width]
    if patch.blend:
        showing = under[..., 3:] * (1 - over[..., 3:] / _DEEP_WHITE)
        alpha = over[..., 3:] + showing
        colours = (over[..., :3] * over[..., 3:] + under[..., :3] * showing) / np.maximum(alpha, 1)
        over = np.dstack([colours, alpha])
    under[:] = over
    return Samples(canvas.round().astype(np.uint16), "RGBA", 16)


def _deep_rgba(image: Image.Image | Samples) -> NDArray[np.float64]:
    """16-bit samples as RGBA. The only Pillow images among them are blank."""
    rgba = np.zeros((*image.size[::-1], 4))
    if isinstance(image, Samples):
        has_alpha = image.mode.endswith("A")
        rgba[..., :3] = image.values[..., : len(image.mode) - has_alpha]
        rgba[..., 3] = image.values[..., -1] if has_alpha else _DEEP_WHITE
    return rgba

"""A file of one frame, as a possible source and as a possible copy."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, JpegImagePlugin

from huesift.copies.proof.blocks import Floats
from huesift.decode.colour import CodePoints, Profile, conversion
from huesift.decode.formats import format_of
from huesift.decode.picture import Pixels, RawFrame, upright
from huesift.lazy import lazy

#: Every EXIF orientation undoes itself, except the two quarter turns.
_UNDO = {6: 8, 8: 6}
_END = b"\xff\xd9"
_TO_YCC = (0.299, 0.587, 0.114, 0, -0.168736, -0.331264, 0.5, 128, 0.5, -0.418688, -0.081312, 128)


@dataclass(frozen=True, slots=True)
class Component:
    """How a JPEG codes one of Y, Cb and Cr."""

    steps: Floats
    """The 64 quantiser steps, row by row."""
    subsampling: tuple[int, int]
    """Pixels to a sample, down and across."""


def to_ycc(pixels: Pixels) -> Pixels:
    """JPEG's Y, Cb and Cr, rounded as encoders round them."""
    return np.asarray(Image.fromarray(pixels).convert("RGB", _TO_YCC))


class Still:
    """A file's bytes and its only frame. Anything more is decoded when it is asked for."""

    def __init__(self, data: bytes, frame: RawFrame) -> None:
        self._data, self.frame = data, frame
        self.shape: tuple[int, int] = (frame.samples.shape[0], frame.samples.shape[1])
        self.is_lossless = frame.lossless or frame.indices is not None

    @property
    def is_data(self) -> bool:
        """Whether only equal samples can stand for it: measurements, labels, inks or unnamed bands."""
        frame = self.frame
        if frame.mode not in ("L", "LA", "RGB", "RGBA") or frame.samples.shape[2] != len(frame.mode):
            return True
        return frame.samples.dtype.kind != "u" or frame.is_data

    @lazy
    def _bytes(self) -> Pixels:
        samples = self.frame.samples
        if samples.dtype == np.uint8:
            return samples
        levels = (np.arange(2**self.frame.bits) * (255 / (2**self.frame.bits - 1)) + 0.5).astype(np.uint8)
        return np.asarray(levels[samples])

    @lazy
    def alpha(self) -> Pixels | None:
        """The alpha band, or None if every pixel is opaque."""
        band = self._bytes[..., -1]
        return band if self.frame.mode.endswith("A") and band.min() < 255 else None

    @lazy
    def rgb(self) -> Pixels:
        """8-bit colours in the file's own colour space, on white where they are transparent."""
        samples = self._bytes
        if self.frame.mode == "RGB":
            return samples
        image = Image.fromarray(samples[..., 0] if self.frame.mode == "L" else samples)
        if self.alpha is not None:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.asarray(image.convert("RGB"))

    def renderings(self, copy: "Still") -> Iterator[Pixels]:
        """The colours that `copy` may have started from: converted to sRGB, or as stored."""
        stored = self.frame.profile
        profile: Profile = CodePoints(*stored) if isinstance(stored, tuple) else stored
        if profile and stored != copy.frame.profile and (convert := conversion(profile, "RGB")):
            yield np.asarray(convert(Image.fromarray(self.rgb)))
        yield self.rgb

    @lazy
    def _header(self) -> JpegImagePlugin.JpegImageFile:
        return JpegImagePlugin.JpegImageFile(io.BytesIO(self._data))

    @lazy
    def components(self) -> list[Component]:
        """A JPEG's luma and any chroma. Empty for other formats."""
        if format_of(self._data) != "JPEG":
            return []
        layers, tables = self._header.layer, self._header.quantization
        across, down = (max(layer[axis] for layer in layers) for axis in (1, 2))
        return [
            Component(np.maximum(np.array(tables[table], np.float32), 1), (down // tall, across // wide))
            for _, wide, tall, table in layers
        ]

    def as_coded(self, pixels: Pixels) -> Pixels:
        """Upright pixels, turned the way that this file stores its own, so that JPEG's blocks line up."""
        turn = self.frame.orientation if self.components else 1
        return upright(pixels, _UNDO.get(turn, turn))

    @lazy
    def ycc(self) -> Pixels:
        """Y, Cb and Cr as coded. A JPEG's have not been clipped to the RGB cube."""
        if len(self.components) != 3 or self._header.info.get("adobe_transform") == 0:
            return to_ycc(self.as_coded(self.rgb))
        return self._decoded(self._data)

    def is_encoding_of(self, pixels: Pixels) -> bool:
        """Whether libjpeg, given `pixels` and this JPEG's settings, writes the very same picture."""
        if len(self.components) != 3 or (sampling := JpegImagePlugin.get_sampling(self._header)) < 0:
            return False
        file, tables = io.BytesIO(), [one.steps.astype(int).tolist() for one in self.components]
        Image.fromarray(pixels).save(file, "JPEG", qtables=tables, subsampling=sampling)
        return np.array_equal(self._decoded(file.getvalue()), self.ycc)

    def _decoded(self, jpeg: bytes) -> Pixels:
        return np.asarray(Image.frombytes("YCbCr", self._header.size, jpeg + _END, "jpeg", "YCbCr", ""))

    @property
    def luma(self) -> Pixels:
        """Y as coded."""
        return self.ycc[..., 0]

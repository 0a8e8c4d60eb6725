"""A file of one frame, as a possible source and as a possible copy."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, JpegImagePlugin

from huesift.copies.proof.blocks import Corners, Floats, spread_corners, windows
from huesift.copies.proof.planes import contiguous, luma_windows, planar, to_ycc
from huesift.decode.colour import CodePoints, Profile, conversion
from huesift.decode.formats import format_of
from huesift.decode.jpeg import raw_jpeg
from huesift.decode.picture import Pixels, RawFrame, upright
from huesift.lazy import lazy

#: Blocks sampled: enough to measure a share of coefficients to about a hundredth.
SAMPLED_BLOCKS = 1500
#: Every EXIF orientation undoes itself, except the two quarter turns.
_UNDO = {6: 8, 8: 6}
_END = b"\xff\xd9"
_HUFFMAN_TABLES = b"\xff\xc4"
#: Files of one length that differ in no more bytes than this were one file. Saving again changes nearly all.
_FLIPPED = 16
#: From this many pixels, a sample may leave out this share of its blocks for being clipped, which spares decoding
#: the file again.
_LARGE, _SPARED = 500_000, 0.25


@dataclass(frozen=True, slots=True)
class Component:
    """How a JPEG codes one of Y, Cb and Cr."""

    steps: Floats
    """The 64 quantiser steps, row by row."""
    subsampling: tuple[int, int]
    """Pixels to a sample, down and across."""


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
            yield np.asarray(convert(Image.fromarray(contiguous(self.rgb))))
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
    def coded_rgb(self) -> Pixels:
        """`rgb`, turned as it is stored."""
        return self.as_coded(self.rgb)

    @property
    def _is_coded_as_ycc(self) -> bool:
        return len(self.components) == 3 and self._header.info.get("adobe_transform") != 0

    @lazy
    def ycc(self) -> list[Pixels]:
        """Y, Cb and Cr as coded. A JPEG's have not been clipped to the RGB cube."""
        if not self._is_coded_as_ycc:
            return to_ycc(self.coded_rgb)
        from imagecodecs import jpeg8_decode

        return planar(jpeg8_decode(self._data + _END, colorspace="YCBCR", outcolorspace="YCBCR"))

    @lazy
    def luma_blocks(self) -> tuple[Corners, Pixels]:
        """The corners of blocks from all over the picture, and their Y as coded, (n, 64).

        RGB gives it back exactly, except where the decoder clipped a colour.
        """
        corners = spread_corners(self.coded_rgb.shape, SAMPLED_BLOCKS)
        if self._is_coded_as_ycc:
            rgb = windows(self.coded_rgb, corners)
            low, high = rgb.min(1), rgb.max(1)
            clipped = (((low == 0) | (high == 255)) & (low != high)).any((1, 2))
            if clipped.mean() > _SPARED or self.shape[0] * self.shape[1] < _LARGE:
                return corners, windows(self.ycc[0], corners).reshape(-1, 64)
            corners = corners[0][~clipped], corners[1][~clipped]
        return corners, luma_windows(self.coded_rgb, corners).round().astype(np.uint8).reshape(-1, 64)

    def is_twin_of(self, other: "Still") -> bool:
        """Whether the files differ in only a few bytes, as when a disk has flipped a bit in one."""
        if len(self._data) != len(other._data):
            return False
        ours, theirs = (np.frombuffer(data, np.uint8) for data in (self._data, other._data))
        return bool(np.count_nonzero(ours != theirs) <= _FLIPPED)

    def is_encoding_of(self, pixels: Pixels) -> bool:
        """Whether libjpeg, given `pixels` and this JPEG's settings, writes the very same picture."""
        if not self._is_coded_as_ycc or (sampling := JpegImagePlugin.get_sampling(self._header)) < 0:
            return False
        file, tables = io.BytesIO(), [one.steps.astype(int).tolist() for one in self.components]
        Image.fromarray(contiguous(pixels)).save(file, "JPEG", qtables=tables, subsampling=sampling)
        jpeg = file.getvalue()
        return self._data.endswith(jpeg[jpeg.index(_HUFFMAN_TABLES) :]) or np.array_equal(
            raw_jpeg(jpeg).samples, self.coded_rgb
        )

"""Files for the decoding tests, built where Pillow cannot write them."""

import functools
import io
import struct
import zlib

import numpy as np
import pillow_heif
from PIL import Image

from huesift.demo import draw_scene

#: Red, green and blue in XYZ under D50, as the published profiles give them.
DISPLAY_P3 = ((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841))
ADOBE_RGB = ((0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446))
SRGB = ((0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141))


@functools.cache
def scene(seed=0, size=(256, 192)):
    return draw_scene(seed, size)


def encode(image, kind, **options):
    file = io.BytesIO()
    if kind == "HEIC":
        pillow_heif.from_pillow(image).save(file, **options)
    else:
        image.save(file, kind, **options)
    return file.getvalue()


def distance(first, second):
    """Mean difference in levels of 255."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    assert first.shape == second.shape
    return np.abs(first - second).mean()


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(samples, kind, extra=b"", size=None):
    """A PNG of colour type `kind` from 8-bit or big-endian 16-bit samples."""
    header = struct.pack(">IIBB3x", *(size or samples.shape[1::-1]), 8 * samples.itemsize, kind)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in samples))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + extra + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def tiff(samples, fields=(), tail=b""):
    """An uncompressed TIFF. `fields` maps tags to (count, value or offset), and `tail` goes at offset 8."""
    height, width, channels = samples.shape
    numbers = {256: width, 257: height, 258: 8 * samples.itemsize, 259: 1, 262: 2 if channels > 2 else 1}
    numbers |= {
        273: 8 + len(tail),
        277: channels,
        279: samples.nbytes,
        339: 3 if samples.dtype.kind == "f" else 1,
    }
    entries = {tag: (1, value) for tag, value in numbers.items()} | dict(fields)
    body = tail + samples.tobytes()
    return b"II*\0" + struct.pack("<I", 8 + len(body)) + body + directory(entries)


def directory(entries):
    packed = b"".join(struct.pack("<HHII", tag, 4, *entries[tag]) for tag in sorted(entries))
    return struct.pack("<H", len(entries)) + packed + bytes(4)


def icc(primaries, gamma):
    """A matrix profile, or without primaries a gray one."""

    def xyz(values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(value * 65536) for value in values))

    white, curve = xyz((0.9642, 1, 0.8249)), b"curv" + struct.pack(">4xIH2x", 1, round(gamma * 256))
    tags = {b"wtpt": white} if primaries else {b"wtpt": white, b"kTRC": curve}
    for name, values in zip((b"r", b"g", b"b"), primaries, strict=False):
        tags |= {name + b"XYZ": xyz(values), name + b"TRC": curve}
    table, at = struct.pack(">I", len(tags)), 132 + 12 * len(tags)
    for name, body in tags.items():
        table += struct.pack(">4sII", name, at, len(body))
        at += len(body)
    space = b"RGB " if primaries else b"GRAY"
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x12s48x", at, 0x02100000, b"mntr", space, b"XYZ ", b"acsp", white[8:]
    )
    return header + table + b"".join(tags.values())


def in_space(image, primaries, gamma=None):
    """The sRGB image with its numbers changed to mean the same colours in another space."""
    signal = np.asarray(image) / 255
    light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    if primaries:
        light = (light @ np.array(SRGB) @ np.linalg.inv(primaries)).clip(0, 1)
    srgb_curve = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray((255 * (light ** (1 / gamma) if gamma else srgb_curve)).round().astype(np.uint8))

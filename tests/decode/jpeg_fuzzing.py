"""Fuzzes the reader of DC terms against libjpeg-turbo: `NUMBA_BOUNDSCHECK=1 python -m tests.decode.jpeg_fuzzing N`."""

import io
import sys
from collections import Counter
from unittest import mock

import numpy as np
import simplejpeg
from PIL import Image, ImageFile

from huesift.decode.jpeg_means import mean_pixels


def random_jpeg(rng, **options):
    """Any size, sampling, quality, tables and restart interval, from flat to pure noise."""
    width, height = rng.integers(1, 260, 2)
    coarse = rng.integers(0, 256, (*rng.integers(1, 9, 2), 3), np.uint8)
    smooth = np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))
    noisy = smooth + rng.normal(0, rng.choice([0, 3, 20, 90]), smooth.shape)
    image = Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).convert(
        rng.choice(["RGB", "RGB", "RGB", "L"])
    )
    drawn = {
        "quality": int(rng.choice([5, 50, 75, 92, 98])),
        "subsampling": int(rng.integers(3)),
        "optimize": rng.random() < 0.5,
        "progressive": rng.random() < 0.25,
        "restart_marker_blocks": int(rng.choice([0, 0, 0, 1, 5, 40])),
    }
    with mock.patch.object(ImageFile, "MAXBLOCK", 1 << 20):  # Pillow's guess is too small for pure noise
        image.save(
            file := io.BytesIO(), "JPEG", **drawn | options, comment=bytes(1 << 8), exif=b"", dpi=(72, 72)
        )
    return file.getvalue()


def mutated(data, rng):
    data = bytearray(data)
    at = int(rng.integers(2, len(data) if rng.random() < 0.7 else min(len(data), 900)))
    length = int(rng.integers(1, 200))
    match rng.integers(6):
        case 0:
            data[at] ^= 1 << int(rng.integers(8))
        case 1:
            data[at] = int(rng.choice([0, 1, 0x11, 0xD9, 0xFF, rng.integers(256)]))
        case 2:
            data[at : at + length] = rng.bytes(length) if rng.random() < 0.5 else bytes(length)
        case 3:
            del data[at : at + length]
        case 4:
            data[at:at] = rng.bytes(length)
        case _:
            data[at:] = b"\xff\xd9" * int(rng.integers(2))
    return bytes(data)


def luminance_gap(data, pixels):
    """The largest difference from the library, among pixels in gamut. Raises ValueError if the library refuses."""
    height, width = pixels.shape[:2]
    theirs = simplejpeg.decode_jpeg(data, "GRAY", min_height=height, min_width=width, min_factor=8)[..., 0]
    if theirs.shape != (height, width):  # it does not reduce pictures of a few pixels
        return 0
    unclipped = ((pixels > 0) & (pixels < 255)).all(axis=2)
    return abs(pixels @ [0.299, 0.587, 0.114] - theirs)[unclipped].max(initial=0)


def fuzz(trials, seed):
    """Whatever is not declined must be a file that the library reads, to the same picture."""
    rng, outcomes = np.random.default_rng(seed), Counter()
    for trial in range(trials):
        if trial % 20 == 0:
            progressive = rng.random() < 0.2
            whole = random_jpeg(rng, progressive=progressive, quality=int(rng.choice([50, 75, 92])))
            intact = mean_pixels(whole)
        data = mutated(whole, rng)
        pixels = mean_pixels(data)
        outcomes["declined" if pixels is None else "read"] += 1
        if pixels is None:
            continue
        try:
            gap = luminance_gap(data, pixels)
        except ValueError as complaint:
            # The later scans of a progressive file are not decoded. A fault there leaves the DC terms right.
            assert progressive, (seed, trial, complaint)
            outcomes["later scan"] += 1
            outcomes["later scan, other pixels"] += not np.array_equal(pixels, intact)
        else:
            assert progressive or gap <= 1, (seed, trial, gap)
    return outcomes


if __name__ == "__main__":
    print(dict(fuzz(int(sys.argv[1]), seed=int(sys.argv[1]))))

"""Quick, unrelated pictures with detail at every scale, so that any part of one has keypoints."""

import numpy as np
from PIL import Image


def texture(seed, size=(480, 360)):
    rng, total = np.random.default_rng(seed), 0.0
    for step in (96, 48, 24, 12, 6):
        coarse = rng.integers(0, 256, (size[1] // step + 2, size[0] // step + 2, 3), np.uint8)
        layer = Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)
        total = total + (np.asarray(layer, np.float32) - 128) * step**0.3 / 8
    return Image.fromarray((total + 128).clip(0, 255).astype(np.uint8))

"""How well `--level similar` holds bursts together and keeps their sharpest frame.

python -m bench.bursts PHOTOS [--bursts N]
"""

import argparse
import datetime
import itertools
import math
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFilter

import huesift
from bench.lookalikes import encode

#: How a burst is taken: the camera's greatest shift as a share of the frame, the range of the sensor's noise in
#: levels, and the greatest change of exposure.
MANNERS = {
    "handheld": (0.03, (1, 6), 0.15),
    "dim light": (0.015, (4, 14), 0.25),
    "tripod": (0.0, (0, 1), 0.03),
}
FRAMES = 6


def burst(photo: Image.Image, manner: str, rng: np.random.Generator, start: int | None) -> list[bytes]:
    """JPEG frames: the sharp one, then some that are shaken or out of focus.

    They carry capture times from `start`, in seconds, unless that is None.
    """
    shift, noises, exposure = MANNERS[manner]
    width, height = (int(side * (1 - 2 * shift)) for side in photo.size)
    scale, order, frames = max(1.0, math.sqrt(width * height) / 1500), rng.permutation(FRAMES), []
    for number in range(FRAMES):
        left, top = (int(rng.integers(spare + 1)) for spare in (photo.width - width, photo.height - height))
        view = photo.crop((left, top, left + width, top + height))
        if number % 2:
            view = view.filter(ImageFilter.GaussianBlur(rng.uniform(0.7, 3) * scale))
        elif number:
            view = _shaken(view, rng.uniform(3, 14) * scale, rng.uniform(0, math.pi))
        light = np.asarray(view, np.float32) * np.float32(1 + rng.uniform(-exposure, exposure))
        grain = rng.standard_normal((height, width, 1), np.float32) * np.float32(rng.uniform(*noises))
        exif = Image.Exif()
        if start is not None:
            taken = datetime.datetime(2024, 5, 1) + datetime.timedelta(
                seconds=start + int(order[number]) // 2
            )
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
        frame = Image.fromarray((light + grain).round().clip(0, 255).astype(np.uint8))
        frames.append(encode(frame, "JPEG", quality=90, exif=exif))
    return frames


def _shaken(view: Image.Image, length: float, angle: float) -> Image.Image:
    """The mean of the picture along a line of that many pixels."""
    reach, steps = math.ceil(length / 2), math.ceil(length)
    padded = np.pad(np.asarray(view), ((reach, reach), (reach, reach), (0, 0)), "edge")
    total = np.zeros((view.height, view.width, 3), np.uint16)
    for along in np.linspace(-length / 2, length / 2, steps):
        x, y = reach + round(along * math.cos(angle)), reach + round(along * math.sin(angle))
        total += padded[y : y + view.height, x : x + view.width]
    return Image.fromarray((total // steps).astype(np.uint8))


def outcomes(groups: list[huesift.Group]) -> dict[str, tuple[bool, bool]]:
    """For each burst whose files are named BURST-FRAME: whether it is one whole group, and frame 0 is kept."""
    found = {}
    for group in groups:
        names = [Path(member.key).stem.split("-") for member in (group.keeper, *group.copies)]
        counts = Counter(name for name, _ in names)
        if names[0][1] == "0":
            found[names[0][0]] = counts == {names[0][0]: FRAMES}, True
        elif counts == {names[0][0]: FRAMES}:
            found[names[0][0]] = True, False
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--bursts", type=int, default=60, help="How many, each from another photo.")
    options = parser.parse_args()
    paths = sorted(path for path in options.photos.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    paths = paths[:: max(len(paths) // options.bursts, 1)][: options.bursts]
    kinds = list(zip(paths, itertools.cycle(itertools.product(("times", "no times"), MANNERS))))
    with tempfile.TemporaryDirectory() as folder:
        for number, (path, (timed, manner)) in enumerate(kinds):
            photo, start = Image.open(path).convert("RGB"), number * 60 if timed == "times" else None
            for frame, data in enumerate(burst(photo, manner, np.random.default_rng(number), start)):
                Path(folder, f"{number}-{frame}.jpg").write_bytes(data)
        with huesift.Index.open(Path(folder, "index"), create=True) as index:
            index.add(folder)
            found = outcomes(index.duplicates("similar"))
    for kind in dict.fromkeys(kind for _, kind in kinds):
        rows = [found.get(str(number), (False, False)) for number, one in enumerate(kinds) if one[1] == kind]
        whole, sharp = map(sum, zip(*rows, strict=True))
        print(f"{kind[1]}, {kind[0]}: of {len(rows)}, {whole} are one group, {sharp} keep the sharp frame")


if __name__ == "__main__":
    main()

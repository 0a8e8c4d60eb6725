"""Fit the projection behind the `palette` column: `python -m bench.fit_palette FOLDER... --out FILE`.

A photo and its crops should land together, and other photos apart. The map is linear in the roots of the HSV, RGB
and tone histograms. It keeps the 64 directions in which photos differ most, relative to what a crop changes.
"""

import io
from pathlib import Path
from typing import Any

import click
import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from PIL import Image

from bench.fitting import out_option, record_files
from bench.million import photos
from huesift.decode import decode
from huesift.describe.columns import WORKING_SIDE
from huesift.describe.rows import Describer
from huesift_kernels.copy_descriptors import FEATURES, LUMA_BINS, TEXTURE_CONTRAST

Floats = NDArray[np.float32]
_CROPS, _GRAY_SHARE = 3, 0.1
#: Less shrinkage trusts rare colours, which a caption bar upsets. More whitening does too.
_SHRINKAGE, _WHITENING = 1.0, 0.1


def features(rows: NDArray[Any]) -> NDArray[np.uint8]:
    """What `store_copy_descriptors` projects, for rows of pictures without a border."""
    luma = rows["thumb"].reshape(len(rows), -1).astype(np.int64)
    near = np.stack([luma[:, :992], luma[:, 1:993], luma[:, 32:]])
    bins = near[0] // 8 * 2 + (np.ptp(near, axis=0) >= TEXTURE_CONTRAST)
    lumas = np.array([np.bincount(row, minlength=LUMA_BINS) for row in bins])
    found = np.hstack([rows["hsv"], rows["rgb"], np.floor(255 * np.sqrt(lumas / 992) + 0.5)])
    return np.pad(found, ((0, 0), (0, FEATURES - found.shape[1])), constant_values=255).astype(np.uint8)


def views(path: Path, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Features of a photo, then of re-saved crops of it."""
    photo = Image.open(path).convert("L" if rng.random() < _GRAY_SHARE else "RGB")
    describer, rows = Describer(), []
    for number in range(1 + _CROPS):
        area, skew = (rng.uniform(0.47, 0.85), rng.uniform(0.35, 0.65)) if number else (1, 0.5)
        width, height = round(photo.width * area**skew), round(photo.height * area ** (1 - skew))
        left, top = rng.integers(photo.width - width + 1), rng.integers(photo.height - height + 1)
        crop = photo.crop((int(left), int(top), int(left) + width, int(top) + height))
        crop.save(data := io.BytesIO(), "JPEG", quality=int(rng.integers(70, 96)))
        rows.append(describer.describe(decode(data.getvalue(), side=WORKING_SIDE)).row)
    return features(np.concatenate(rows))


def fit(samples: Floats) -> Floats:
    """(features, 64) from centred (photos, views, features)."""
    noise = np.cov((samples[:, 1:] - samples[:, :1]).reshape(-1, samples.shape[2]).T)
    noise += np.eye(len(noise)) * _SHRINKAGE * np.trace(noise) / len(noise)
    spread, axes = scipy.linalg.eigh(np.cov(samples[:, 0].T), noise)
    return np.asarray(axes[:, -64:] * spread[-64:] ** -_WHITENING, np.float32)


def quantised(weights: Floats, centre: Floats) -> NDArray[np.int16]:
    """The kernel's layout, with the centring spread over the constant features."""
    offset = -(centre @ weights) / (FEATURES - len(weights))
    whole = np.vstack([weights, np.tile(offset, (FEATURES - len(weights), 1))])
    whole = np.round(whole * 8191 / abs(whole).max()).astype(np.int16)
    return np.ascontiguousarray(whole.reshape(-1, 2, 64).transpose(0, 2, 1))


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True)
@out_option
def main(folders: tuple[str, ...], out: Path) -> None:
    rng, paths = np.random.default_rng(0), photos(folders)
    samples = np.array([views(path, rng) for path in paths])[..., :-32] / np.float32(255)
    centre = samples.mean(axis=(0, 1))
    np.save(out, quantised(fit(samples - centre), centre))
    record_files(out, paths)


if __name__ == "__main__":
    main()

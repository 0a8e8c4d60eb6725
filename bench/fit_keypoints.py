"""Fit the network behind the keypoints' codes: `python -m bench.fit_keypoints FOLDER... --out FILE`.

Each photo is warped and degraded at random. Keypoints of the photo and of its copy that land on the same place, scale
and angle make a pair. The network learns to give a pair nearly the same bits, and other keypoints unrelated ones.
"""

import io
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from bench.million import photos
from huesift.decode import decode
from huesift.describe.detector import Detector
from huesift.describe.keypoints import KEYPOINT_SIDE, unpack_places
from huesift_kernels.patch_codes import HIDDEN, WEIGHT_BITS
from huesift_kernels.patches import DEVIATION, HALF

Floats = NDArray[np.float32]
#: Copies made of each photo, and keypoints taken from each picture.
_COPIES, _DETECTOR = 2, Detector(224)
#: How far a pair may differ: in sigmas, in octaves and in radians.
_MAX_SHIFT, _MAX_ZOOM, _MAX_TURN = 0.8, 0.35, 0.4
_BATCH, _RATE, _DECAY = 768, 6e-3, 0.02
#: One differing bit lowers the log-odds of a match by this much.
_SHARPNESS = 0.5
#: Each wrong keypoint in a batch stands for this many, since an index holds far more than a batch.
_CROWD = 60
#: A pair counts as its chance of being matched, to this power, so that hopeless ones do not bend the codes.
_GIVING_UP = 0.2
#: The weight of the penalty on correlated or unbalanced bits.
_INDEPENDENCE = 0.004
#: Patches are divided by this, which gives the network inputs of about unit variance.
_UNIT = DEVIATION * 2**0.5


def _degraded(gray: Image.Image, rng: np.random.Generator) -> Image.Image:
    """One edit of the surface, or none, and a change of tone."""
    width, height = gray.size
    kind, size = rng.integers(8), (width * height) ** 0.5
    if kind == 0:
        gray = gray.filter(ImageFilter.GaussianBlur(rng.uniform(0.003, 0.011) * size))
    elif kind == 1:
        share = rng.uniform(0.2, 0.5)
        gray = gray.resize((int(width * share) + 1, int(height * share) + 1)).resize(gray.size)
    elif kind == 2:
        gray = gray.filter(ImageFilter.EDGE_ENHANCE_MORE)
    values: NDArray[Any] = np.asarray(gray, np.float32)
    if kind == 3:
        values += rng.standard_normal(values.shape, np.float32) * rng.uniform(5, 25)
    elif kind == 4:
        values = (values - values.mean()) * rng.uniform(0.5, 1.8) + values.mean() * rng.uniform(0.6, 1.5)
    elif kind == 5:
        values = 255 * (values / 255) ** np.float32(2 ** rng.uniform(-0.7, 0.7))
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def _warped(gray: Image.Image, rng: np.random.Generator) -> tuple[Image.Image, NDArray[np.float64]]:
    """A turned, stretched, cropped or shrunk copy, and the affine map from its pixels to the photo's."""

    def turn(angle: float) -> NDArray[np.float64]:
        return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])

    stretch = np.exp(rng.uniform(0, 0.22) * (rng.random() < 0.5))
    axis, shrink = rng.uniform(0, np.pi), 2 ** rng.uniform(0, 1.5) if rng.random() < 0.4 else 1
    linear = turn(axis) @ np.diag([stretch, 1 / stretch]) @ turn(rng.normal(0, 0.3) - axis)
    size = (np.array(gray.size) * rng.uniform(0.55, 1)).astype(int)
    shift = (gray.size - size) * rng.random(2) + size / 2 - linear @ size / 2
    affine = np.column_stack([linear, shift])
    copy = gray.transform(
        size.tolist(), Image.Transform.AFFINE, affine.ravel().tolist(), Image.Resampling.BILINEAR
    )
    small = (size / shrink).astype(int) + 1
    affine[:, :2] *= size / small
    return copy.resize(small.tolist()), affine


def _patches(data: bytes) -> tuple[Floats, NDArray[np.int16]]:
    picture = decode(data, side=KEYPOINT_SIDE)
    _, places, patches = _DETECTOR.find(picture)
    return unpack_places(places, picture.width, picture.height), patches.copy()


def pairs_of(path: Path, rng: np.random.Generator) -> NDArray[np.int16]:
    """(pairs, 2, samples): patches of a photo, each with the same one in a copy."""
    (places, patches), found = _patches(path.read_bytes()), []
    gray = Image.fromarray(decode(path.read_bytes()).pixels).convert("L")
    for _ in range(_COPIES):
        copy, affine = _warped(_degraded(gray, rng), rng)
        copy.save(data := io.BytesIO(), "JPEG", quality=int(rng.integers(40, 96)))
        theirs, others = _patches(data.getvalue())
        linear = affine[:, :2]
        x, y = (theirs[:, :2] @ linear.T + affine[:, 2]).T
        across, down = linear @ [np.cos(theirs[:, 3]), np.sin(theirs[:, 3])]
        near = np.hypot(places[:, :1] - x, places[:, 1:2] - y) < _MAX_SHIFT * places[:, 2:3]
        mine, other = np.nonzero(near)
        zoom = np.log2(theirs[other, 2] * np.linalg.det(linear) ** 0.5 / places[mine, 2])
        aligned = np.cos(np.arctan2(down, across)[other] - places[mine, 3]) > np.cos(_MAX_TURN)
        same = aligned & (abs(zoom) < _MAX_ZOOM)
        found.append(np.stack([patches[mine[same]], others[other[same]]], 1))
    return np.concatenate(found)


def _gradients(weights: list[Floats], batch: Floats, gain: float) -> tuple[float, list[Floats]]:
    """The contrastive loss of (2 n, samples) patches whose halves match row by row, and its gradients."""
    first, biases, second, thresholds = weights
    inputs, count = np.stack([batch[:, :HALF], batch[:, HALF:]]), len(batch) // 2
    even, odd = inputs @ first
    plain, mirrored = np.maximum(even + biases + odd, 0), np.maximum(even + biases - odd, 0)
    hidden = np.stack([plain + mirrored, plain - mirrored])
    outputs = np.hstack(hidden @ second)
    outputs -= (mean := outputs.mean(0) * (np.arange(64) < 32).astype(np.float32))
    thresholds += 0.05 * (mean[:32] - thresholds)
    spread = np.sqrt(np.square(outputs).mean(0))
    outputs /= spread
    soft = np.tanh(gain * outputs)
    length = np.sqrt(np.square(soft).mean(1, keepdims=True))
    codes = soft / length
    odds = np.exp(codes[:count] @ codes[count:].T * (_SHARPNESS / 2) - 32 * _SHARPNESS)
    odds[np.diag_indices(count)] /= _CROWD
    odds /= odds.sum(1, keepdims=True)
    heed = odds.diagonal()[:, None] ** _GIVING_UP
    loss = -float(np.log(odds.diagonal()).mean())
    odds[np.diag_indices(count)] -= 1
    odds *= heed
    back = np.vstack([odds @ codes[count:], odds.T @ codes[:count]]) * (_SHARPNESS / 2 / count)
    correlations = codes.T @ codes / len(codes) - np.eye(64, dtype=np.float32)
    back += (codes @ correlations + 4 * codes.mean(0)) * (4 * _INDEPENDENCE / len(codes))
    back = (back - codes * (back * codes).mean(1, keepdims=True)) / length * (gain * (1 - soft * soft))
    back = (back - outputs * (back * outputs).mean(0)) / spread
    back[:, :32] -= back[:, :32].mean(0)
    back = np.stack([back[:, :32], back[:, 32:]])
    sums, differences = back @ second.swapaxes(1, 2)
    plain, mirrored = (sums + differences) * (plain > 0), (sums - differences) * (mirrored > 0)
    early = np.stack([plain + mirrored, plain - mirrored])
    return loss, [inputs.swapaxes(1, 2) @ early, early[0].sum(0), hidden.swapaxes(1, 2) @ back]


def fit(pairs: NDArray[np.int16], steps: int, rng: np.random.Generator) -> list[Floats]:
    """Train by AdamW. The outputs' tanh grows steeper, so that it ends near the sign that replaces it."""
    shapes = (2, HALF, HIDDEN), (HIDDEN,), (2, HIDDEN, 32), (32,)
    weights = [rng.standard_normal(shape, np.float32) * 0.08 for shape in shapes]
    means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
    for step in range(1, steps + 1):
        batch = pairs[rng.integers(len(pairs), size=_BATCH)].swapaxes(0, 1).reshape(2 * _BATCH, -1)
        loss, gradients = _gradients(weights, batch.astype(np.float32) / _UNIT, 1 + 3 * step / steps)
        rate = _RATE * min(step / 50, 1 - step / steps)
        for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=False):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            weight -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8) + _DECAY * weight)
        if step % (steps // 5) == 0:
            click.echo(f"step {step}: loss {loss:.3f}", err=True)
    return weights


def quantised(weights: list[Floats], patches: NDArray[np.int16]) -> dict[str, Any]:
    """Integer weights as `encode_patches` takes them. Each threshold is the median output on `patches`."""

    def laid_out(layer: NDArray[Any]) -> NDArray[np.int16]:
        paired = layer.reshape(2, layer.shape[1] // 2, 2, -1, 32).transpose(0, 3, 1, 4, 2)
        return np.ascontiguousarray(paired, np.int16)

    first, biases, second = (np.round(each * 2**WEIGHT_BITS) for each in weights[:3])
    biases = np.round(biases * _UNIT)
    even, odd = patches[:, :HALF] @ first[0] + biases, patches[:, HALF:] @ first[1]
    hidden = sum(np.maximum(even + sign * odd, 0) // 2**WEIGHT_BITS for sign in (1, -1))
    return {
        "first": laid_out(first),
        "biases": biases.astype(np.int32),
        "second": laid_out(second),
        "thresholds": np.median(hidden @ second[0], axis=0).astype(np.int32),
    }


@click.command()
@click.argument("folders", nargs=-1, required=True)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The .npz to write."
)
@click.option("--photos", "count", default=700, show_default=True, help="The most photos from each folder.")
@click.option("--steps", default=4000, show_default=True)
def main(folders: tuple[str, ...], out: Path, count: int, steps: int) -> None:
    """Write the weights to OUT, and the photos that they were fitted on beside it, in a .txt file."""
    rng = np.random.default_rng(0)
    paths = [path for folder in folders for path in photos([folder])[:count]]
    pairs = np.concatenate([pairs_of(path, rng) for path in paths])
    click.echo(f"{len(pairs):,} pairs from {len(paths):,} photos", err=True)
    np.savez_compressed(out, **quantised(fit(pairs, steps, rng), pairs[:: len(pairs) // 50_000 + 1, 0]))
    out.with_suffix(".txt").write_text("".join(f"{path.parent.name}/{path.name}\n" for path in paths))


if __name__ == "__main__":
    main()

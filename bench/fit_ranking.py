"""Fit the weights of the default ranking.

    python -m bench.fit_ranking --tiny DIR --caltech DIR --intel DIR --flowers DIR --grocery DIR --out FILE

The embedding has two halves. The *kind* half comes from one hidden layer, trained to tell classes apart and,
lightly, to match two views of one photo. The *look* half is a linear map of the colour
histograms, which is what finds another shot of the same object. Seeded; another BLAS may change last digits.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from scipy.linalg import eigh
from scipy.special import softmax
from scipy.stats import ortho_group

from bench.fitting import out_option, record_files
from bench.retrieval import FOLDER, Files, by_folder, fitting_half
from huesift.decode import decode
from huesift.describe.columns import EMBEDDING_SIZE, WORKING_SIDE
from huesift.describe.rows import Describer
from huesift.describe.weights import Network
from huesift_kernels.network import HIDDEN_CAP, LOOK_START

Floats = NDArray[np.floating[Any]]
Features = NDArray[np.uint8]

# All of these were chosen on validation images: Tiny ImageNet's, part of each fitting half, UKBench 0-499.
HIDDEN, HALF = 160, EMBEDDING_SIZE // 2
STEPS, RATE, DECAY = 6000, 3e-3, 0.1
#: Images of each set in a step. Tiny ImageNet leads, so that the small sets' classes are not learned by heart.
BATCH = {"tiny": 192, "caltech": 20, "flowers": 12, "intel": 20, "grocery": 12}
#: Pairs of views in a step from each set that has them, and the weight of their loss.
PAIRS, PAIR_WEIGHT = 24, 0.1
#: Cosines are multiplied by these before the softmax. A soft one for classes keeps related classes close.
CLASS_SHARPNESS, PAIR_SHARPNESS = 9.0, 12.0
DROPOUT = 0.25
#: One image in so many is also learned in gray, so that gray queries find colour photos.
GRAY_EVERY = 8
#: The look half reads colour by texture, colour by place, and the HSV histogram; counted from LOOK_START.
LOOK_INPUTS = np.r_[0:256, 432:688]
#: Components are divided by this power of their variance: half-way to whitening.
WHITENING = 0.25
#: Made views change a photo in fewer ways than a second shot does, so every axis gets this much more noise.
VIEW_DOUBT = 2.0


@dataclass(frozen=True)
class Examples:
    """One set's features and class numbers. `views[n]` is another view of `features[n]`."""

    features: Features
    labels: NDArray[np.intp]
    views: Features


def other_view(data: bytes, rng: Generator) -> NDArray[np.uint8]:
    """The photo turned a little, cropped, and under slightly different light."""
    photo = Image.fromarray(decode(data, side=112).pixels).rotate(
        rng.normal(0, 10), Image.Resampling.BILINEAR
    )
    size = np.minimum(rng.uniform(0.6, 0.92) * np.array([rng.uniform(0.85, 1.18), 1]), 1) * photo.size
    left, top = rng.uniform(0.25, 0.75, 2) * (photo.size - size)
    pixels = np.asarray(photo.crop((left, top, left + size[0], top + size[1])))
    return np.asarray(
        np.clip(pixels * rng.uniform(0.85, 1.15) * rng.uniform(0.97, 1.03, 3), 0, 255), np.uint8
    )


def read_examples(files: Files, rng: Generator, *, views: bool) -> Examples:
    """Describe a set."""
    features = Describer().features
    plain, grays, others = [], [], []
    for number, (path, _) in enumerate(files):
        data = path.read_bytes()
        picture = decode(data, side=WORKING_SIDE)
        plain.append(features(picture))
        if number % GRAY_EVERY == 0:
            grays.append(features(decode(Image.fromarray(picture.pixels).convert("L"))))
        if views:
            others.append(features(decode(other_view(data, rng))))
    labels = np.unique([label for _, label in files], return_inverse=True)[1]
    return Examples(np.array(plain + grays), np.r_[labels, labels[::GRAY_EVERY]], np.array(others, np.uint8))


def _unit(values: Floats) -> tuple[Floats, Floats]:
    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    return values / lengths, lengths


def _through_unit(gradient: Floats, unit: Floats, lengths: Floats) -> Floats:
    return np.asarray((gradient - unit * (gradient * unit).sum(axis=1, keepdims=True)) / lengths)


def _matching(
    queries: Floats, targets: Floats, right: Any, sharpness: float, weight: float
) -> tuple[Floats, Floats]:
    """Gradients, for both sides, of the cross-entropy of picking each query's right target by cosine."""
    errors = softmax(sharpness * queries @ targets.T, axis=1)
    errors[np.arange(len(queries)), right] -= 1
    errors *= sharpness * weight
    return errors @ targets, errors.T @ queries


def _gradients(
    weights: Mapping[str, Floats], inputs: Floats, labels: Mapping[str, Any], pairs: int
) -> dict[str, Floats]:
    """`inputs` holds each set's labelled images in turn, then `pairs` photos, then their other views."""
    hidden = np.maximum(inputs @ weights["first"] + weights["first_bias"], 0)
    unit, lengths = _unit(hidden @ weights["second"] + weights["second_bias"])
    gradients, slope, start = {}, np.zeros_like(unit), 0
    for name, right in labels.items():
        centres, part = _unit(weights[name]), slice(start, start + len(right))
        slope[part], pull = _matching(
            unit[part], centres[0], right, CLASS_SHARPNESS, 1 / (len(unit) - 2 * pairs)
        )
        gradients[name], start = _through_unit(pull, *centres), part.stop
    if pairs:
        slope[-pairs:], pull = _matching(
            unit[-pairs:], unit[:-pairs], start + np.arange(pairs), PAIR_SHARPNESS, PAIR_WEIGHT / pairs
        )
        slope[:-pairs] += pull
    slope = _through_unit(slope, unit, lengths)
    inner = slope @ weights["second"].T * (hidden > 0)
    return gradients | {
        "first": inputs.T @ inner,
        "first_bias": inner.sum(axis=0),
        "second": hidden.T @ slope,
        "second_bias": slope.sum(axis=0),
    }


def fit_kind(sets: Mapping[str, Examples], sample: Floats, steps: int, rng: Generator) -> dict[str, Floats]:
    """Train the two layers with AdamW. They come back ready for raw features."""
    mean, spread = sample.mean(axis=0), np.sqrt(sample.std(axis=0) + 3)
    spread *= ((sample - mean) / spread).std()
    shapes = {"first": (len(mean), HIDDEN), "second": (HIDDEN, HALF)}
    shapes |= {name: (int(each.labels.max()) + 1, HALF) for name, each in sets.items()}
    weights: dict[str, Floats] = {
        name: rng.standard_normal(shape, np.float32) / shape[0] ** 0.5 for name, shape in shapes.items()
    }
    weights |= {"first_bias": np.zeros(HIDDEN, np.float32), "second_bias": np.zeros(HALF, np.float32)}
    means, squares = ({name: np.zeros_like(each) for name, each in weights.items()} for _ in range(2))
    for step in range(1, steps + 1):
        drawn = {name: rng.integers(len(each.features), size=BATCH[name]) for name, each in sets.items()}
        paired = [
            (each, rng.choice(len(each.views), PAIRS, replace=False))
            for each in sets.values()
            if len(each.views)
        ]
        parts = [sets[name].features[some] for name, some in drawn.items()]
        parts += [each.features[some] for each, some in paired] + [each.views[some] for each, some in paired]
        inputs = (np.concatenate(parts) - mean) / (spread * (1 - DROPOUT))
        inputs *= rng.integers(256, size=inputs.shape, dtype=np.uint8) >= int(256 * DROPOUT)
        labels = {name: sets[name].labels[some] for name, some in drawn.items()}
        rate = RATE * min(step / 50, 1) * float(1 + np.cos(np.pi * step / steps)) / 2
        for name, gradient in _gradients(weights, inputs, labels, PAIRS * len(paired)).items():
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.02 * (gradient**2 - squares[name])
            weights[name] -= rate * (
                means[name] / (np.sqrt(squares[name] / (1 - 0.98**step)) + 1e-8) + DECAY * weights[name]
            )
    weights["first"] = weights["first"] / spread[:, None]
    weights["first_bias"] -= mean @ weights["first"]
    return weights


def fit_look(sets: Mapping[str, Examples], sample: Floats) -> Floats:
    """The axes along which photos differ most, measured against how two views of one photo differ."""
    columns = LOOK_START + LOOK_INPUTS
    changes = [
        each.features[: len(each.views)].astype(np.float32) - each.views
        for each in sets.values()
        if len(each.views)
    ]
    within = sum(
        (change[:, columns].T @ change[:, columns] / len(change) for change in changes), np.eye(len(columns))
    )
    within += VIEW_DOUBT * within.diagonal().mean() * np.eye(len(columns))
    variances, axes = eigh(np.cov(sample[:, columns].T), within)
    look = np.zeros((LOOK_INPUTS.max() + 1, HALF))
    look[LOOK_INPUTS] = axes[:, -HALF:] / variances[-HALF:] ** WHITENING
    return look


def _layer(weights: Floats, bias: Floats, centre: Floats) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Round (inputs, units) weights to int8, and mend the bias so that the input `centre` gives what it did."""
    scales = abs(weights).max(axis=0) / 127 + 1e-30
    rounded = (weights / scales).round()
    terms = np.array([scales, bias + centre @ (weights - rounded * scales)], np.float32)
    return np.ascontiguousarray(rounded.T, np.int8), terms


def fit(sets: Mapping[str, Examples], *, steps: int = STEPS) -> Network:
    """Both halves, each turned at random so that no lane is much larger than the others."""
    rng = np.random.default_rng(0)
    sample = np.concatenate(
        [rng.choice(each.features, 60 * BATCH[name]) for name, each in sets.items()]
    ).astype(np.float32)
    mean, turn = sample.mean(axis=0), ortho_group.rvs(HALF, random_state=rng)
    kind = fit_kind(sets, sample, steps, rng)
    hidden = np.maximum(sample @ kind["first"] + kind["first_bias"], 0)
    gain = HIDDEN_CAP / 2 / hidden.max()

    look = fit_look(sets, sample) @ turn
    centre = mean[LOOK_START:][: len(look)]
    return Network(
        *_layer(kind["first"] * gain, kind["first_bias"] * gain + 0.5, mean),  # the half rounds
        *_layer(kind["second"] @ turn / gain, kind["second_bias"] @ turn, hidden.mean(axis=0) * gain),
        *_layer(look, -centre @ look, centre),
    )


def choose_files(tiny: Path, **others: Path | None) -> dict[str, Files]:
    """The images that may be fitted on."""
    sets = {"tiny": by_folder(tiny / "train")}
    for name in BATCH:
        if (root := others.get(name)) is not None:
            files = by_folder(root / {"intel": "seg_train", "grocery": "train"}.get(name, ""))
            sets[name] = files if name == "grocery" else fitting_half(files)
    return sets


@click.command(help=__doc__)
@click.option("--tiny", type=FOLDER, required=True, help="tiny-imagenet-200.")
@click.option("--caltech", type=FOLDER, help="101_ObjectCategories.")
@click.option("--intel", type=FOLDER, help="The folder that holds seg_train.")
@click.option("--flowers", type=FOLDER, help="flower_photos.")
@click.option("--grocery", type=FOLDER, help="The folder that holds train.")
@out_option
def main(tiny: Path, out: Path, **others: Path | None) -> None:
    sets, rng = choose_files(tiny, **others), np.random.default_rng(0)
    # Tiny ImageNet's images are too small to crop for another view.
    examples = {name: read_examples(files, rng, views=name != "tiny") for name, files in sets.items()}
    np.savez(out, **fit(examples)._asdict())
    record_files(out, (path for files in sets.values() for path, _ in files))


if __name__ == "__main__":
    main()

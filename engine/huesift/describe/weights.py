"""The learned weights that ship with huesift. An index records the hash of each set."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

#: From an image's features to its embedding. Written by `python -m bench.fit_ranking`.
NETWORK_FILE = Path(__file__).with_name("network.npz")
#: From its histograms to its palette vector. Written by `python -m bench.fit_palette`.
PALETTE_FILE = Path(__file__).with_name("palette.npy")
#: From the samples around a keypoint to its code. Written by `python -m bench.fit_keypoints`.
KEYPOINTS_FILE = Path(__file__).with_name("keypoints.npz")


@functools.cache
def weight_hashes() -> dict[str, str]:
    """By the prefix of the columns that each set of weights shapes."""
    files = {"embedding": NETWORK_FILE, "palette": PALETTE_FILE, "keypoint": KEYPOINTS_FILE}
    return {prefix: xxhash.xxh3_64_hexdigest(file.read_bytes()) for prefix, file in files.items()}


class Network(NamedTuple):
    """Each layer's int8 weights (units, inputs), and its float32 terms: a scale and a bias per unit."""

    first: NDArray[np.int8]
    first_terms: NDArray[np.float32]
    second: NDArray[np.int8]
    second_terms: NDArray[np.float32]
    look: NDArray[np.int8]
    look_terms: NDArray[np.float32]


@functools.cache
def shipped_network() -> Network:
    """The embedding's layers."""
    with np.load(NETWORK_FILE) as file:
        arrays: dict[str, Any] = dict(file)
    return Network(**arrays)


@functools.cache
def palette_weights() -> NDArray[np.int16]:
    """The palette's projection, laid out for the kernel."""
    weights: NDArray[np.int16] = np.load(PALETTE_FILE)
    return weights


@functools.cache
def keypoint_network() -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The first layer's weights and biases, and the second's weights and thresholds, laid out for the kernel."""
    with np.load(KEYPOINTS_FILE) as file:
        return file["first"], file["biases"], file["second"], file["thresholds"]

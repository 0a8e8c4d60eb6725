"""PDQ and DINOv2-small on a set. What they compute for each file is kept in the set's folder."""

import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.hashes import HASHES
from bench.travel.truth import FALSE, NATURAL, Truth

#: DINOv2 has no threshold of its makers'. It gets those that let this many unlisted pairs of photos through.
_ALLOWED = (10, 1000)


def _pairs(truth: Truth, matching: NDArray[np.bool_]) -> Iterator[tuple[int, int, str | None]]:
    for a, b in np.argwhere(np.triu(matching, 1)).tolist():
        yield a, b, truth.fault(truth.paths[a], truth.paths[b])


def _column(truth: Truth, matching: NDArray[np.bool_]) -> dict[str, float]:
    at, faults = (
        {path: at for at, path in enumerate(truth.paths)},
        Counter(fault for *_, fault in _pairs(truth, matching)),
    )
    recall = truth.recall(lambda copy, source: matching[at[copy], at[source]])
    return recall | {row: faults[row] for row in (FALSE, NATURAL)}


def peer_columns(truth: Truth, folder: Path, torch: str) -> dict[str, dict[str, float]]:
    """`torch` is a Python interpreter that has PyTorch and transformers."""
    pdq = next(peer for peer in HASHES if peer.name == "PDQ")
    distances, embeddings = folder / "pdq.npy", folder / "dinov2.npy"
    if not distances.exists():
        np.save(distances, pdq.distances(list(map(Path, truth.paths))))
    if not embeddings.exists():
        command = [torch, Path(__file__).with_name("dinov2.py"), embeddings]
        subprocess.run(list(map(str, command)), input="\n".join(truth.paths), text=True, check=True)
    columns = {f"PDQ (≤ {pdq.default})": _column(truth, np.load(distances) <= pdq.default)}
    vectors = np.load(embeddings)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines, count = vectors @ vectors.T, len(truth.photos)
    unlisted = sorted(cosines[a, b] for a, b, fault in _pairs(truth, cosines[:count, :count] > 0.7) if fault)
    for allowed in _ALLOWED:
        threshold = unlisted[-allowed - 1] if len(unlisted) > allowed else 0.7
        columns[f"DINOv2 (> {threshold:.3f})"] = _column(truth, cosines > threshold)
    return columns

"""The verdict on two images, with no index."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.copies.collection import Columns, Nodes
from huesift.copies.geometry import check_pairs, log_aspects
from huesift.copies.groups import IDENTICAL
from huesift.copies.matches import as_pairs
from huesift.copies.similar import alike
from huesift.copies.verdict import Verdict, Warp
from huesift.describe.classes import DEFAULT_CLASSES
from huesift.describe.descriptor import Descriptor
from huesift.describe.rows import describer_for
from huesift.images import read_one

#: What the geometric check reads.
SKETCH = ("thumb", "shape", "box", "width", "height", "embedding")


def in_memory(table: dict[str, NDArray[Any]]) -> Columns:
    """The `SKETCH` columns of a few images, as the geometric check takes them."""

    def columns(name: str, nodes: Nodes) -> NDArray[Any]:
        return table[name].take(nodes, axis=0)

    table["aspect"] = log_aspects(columns, np.arange(len(table["box"])))
    return columns


def compare(first: Any, second: Any) -> Verdict:
    """How two images relate: the kind, the edits, the evidence, and which is better to keep."""
    (a, content_a), (b, content_b) = _read(first), _read(second)
    if a["digest"].any() and (a["digest"] == b["digest"]).all():
        return IDENTICAL
    if a["digest"][0].tolist() > b["digest"][0].tolist():  # the order in which a sweep checks them
        return _compare(b, content_b, a, content_a).swapped()
    return _compare(a, content_a, b, content_b)


def align(first: Any, second: Any) -> Warp | None:
    """The warp from the second image to the first, if their thumbnails line up."""
    return _align(_read(first)[0], _read(second)[0])


def _read(image: Any) -> tuple[NDArray[Any], Any]:
    batch, content = read_one(
        image, describer_for(image.classes if isinstance(image, Descriptor) else DEFAULT_CLASSES)
    )
    return batch.rows, content


def _align(a: NDArray[Any], b: NDArray[Any]) -> Warp | None:
    columns = in_memory({name: np.concatenate([a[name], b[name]]) for name in SKETCH})
    pairs = as_pairs(check_pairs(columns, np.array([0, 1]), np.array([1, 0]), np.zeros(2, np.int64), 1))
    return pairs[0][2] if pairs else None


def _compare(a: NDArray[Any], content_a: Any, b: NDArray[Any], content_b: Any) -> Verdict:
    from huesift.copies.pixels import judge

    looks = alike(a["embedding"][0], b["embedding"][0])
    if (warp := _align(a, b)) is None:
        return looks
    if content_a is None or content_b is None:
        return Verdict(
            "unverified", looks.score, "the thumbnails line up, but a descriptor has no pixels", warp=warp
        )
    verdict = judge(content_a, content_b, warp)
    return replace(looks, reason=verdict.reason) if verdict.kind == "different" else verdict

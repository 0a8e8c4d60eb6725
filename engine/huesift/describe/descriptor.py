"""What is known about one image."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from huesift.describe.classes import Classes
from huesift.describe.columns import EMBEDDING_SCALE, SHARE_SCALE
from huesift.errors import InputError

Shares = NDArray[np.float64]
#: Where the second and third parts of `Descriptor.counts` begin.
HSV_START, MATRIX_START = 64, 320
#: The descriptors that an index can give back as one vector for each image.
Vector = Literal["hue", "qualifier", "rgb", "hsv", "layout", "edges", "embedding"]
VECTORS = get_args(Vector)


def as_vectors(name: str, stored: NDArray[Any]) -> NDArray[Any]:
    """Rows of one of VECTORS in the units of `Descriptor`. Histograms come back rounded, as they are kept."""
    if name in ("hue", "qualifier"):
        return np.asarray(stored / SHARE_SCALE)
    if name == "layout":
        return stored.astype(np.int64)
    if name == "embedding":
        return np.asarray(stored / np.float32(EMBEDDING_SCALE))
    squares: NDArray[np.float32] = np.square(stored, dtype=np.float32)
    squares /= 255**2 if name == "edges" else squares.sum(axis=1, keepdims=True)
    return squares


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Descriptor:
    """An image's descriptors. It can stand in for the image in any query."""

    classes: Classes
    #: The image as it is stored: one element of `row_dtype(classes)`.
    row: NDArray[Any] = field(repr=False)
    #: Pixels in each RGB bin, each HSV bin and each cell of the matrix. An index does not store them.
    counts: NDArray[np.int32] | None = field(repr=False)
    #: The path of a described file, so that a later check can read its pixels.
    source: str | None = None
    #: The key of a stored image that a caller added, so that a later check can ask the loader for its pixels.
    key: str | None = None

    def _vector(self, name: str) -> NDArray[Any]:
        return np.asarray(as_vectors(name, self.row[name])[0])

    @property
    def hue(self) -> Shares:
        """The share of pixels in each hue class, gray last."""
        return self._vector("hue")

    @property
    def qualifier(self) -> Shares:
        """The share of pixels in each qualifier class, `s + l * n_S`."""
        return self._vector("qualifier")

    @property
    def matrix(self) -> Shares:
        """Shares by hue class (rows) and qualifier (columns)."""
        if self.counts is None:
            raise InputError("an index stores no matrix; call `describe` on the image itself")
        hues, qualifiers = self.classes.shape
        return _shares(self.counts[MATRIX_START:][: hues * qualifiers]).reshape(hues, qualifiers)

    @property
    def rgb(self) -> Shares:
        """64 shares, at `16 * red + 4 * green + blue`."""
        return self._vector("rgb") if self.counts is None else _shares(self.counts[:HSV_START])

    @property
    def hsv(self) -> Shares:
        """256 shares, at `16 * hue + 4 * saturation + value`."""
        return self._vector("hsv") if self.counts is None else _shares(self.counts[HSV_START:MATRIX_START])

    @property
    def layout(self) -> NDArray[np.int64]:
        """The MPEG-7 Colour Layout codes: 6 Y, 3 Cb and 3 Cr."""
        return self._vector("layout")

    @property
    def edges(self) -> NDArray[np.float32]:
        """80 values, at `16 * kind + region`: the share of the region's blocks with that kind of edge."""
        return self._vector("edges")

    @property
    def embedding(self) -> NDArray[np.float32]:
        """The unit vector whose dot products are the default ranking's scores."""
        return self._vector("embedding")

    @property
    def dominant(self) -> list[tuple[tuple[int, int, int], float]]:
        """Up to eight RGB colours with their shares, largest first."""
        return [((r, g, b), share / 255) for r, g, b, share in self.row["dominant"][0].tolist() if share]

    @property
    def colours(self) -> dict[str, float]:
        """The dominant colours by name, such as `{"pale blue": 0.41, "dark green": 0.3}`, largest share first."""
        from huesift.describe.colours import named_shares

        return named_shares(self.dominant)


def _shares(counts: NDArray[np.int32]) -> Shares:
    return np.asarray(counts / counts.sum())

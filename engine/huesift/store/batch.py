"""Rows on their way into or out of the store, and the encoding of their text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.errors import InputError
from huesift.meta import Meta

Array = NDArray[Any]
Slots = NDArray[np.int64]


@dataclass(frozen=True)
class Batch:
    """Structured rows with a key, a note and metadata each. A note says why a file is unreadable, or is ""."""

    rows: Array
    keys: list[str]
    notes: list[str]
    meta: Sequence[Meta] = ()  #: may be left out if no row has any

    def __post_init__(self) -> None:
        if not self.meta:
            object.__setattr__(self, "meta", [Meta()] * len(self.keys))
        if not len(self.rows) == len(self.keys) == len(self.notes) == len(self.meta):
            raise InputError(
                f"a batch has {len(self.rows)} rows, {len(self.keys)} keys and {len(self.notes)} notes; "
                "give one key and one note for each row"
            )

    def __len__(self) -> int:
        return len(self.keys)


def encode(texts: Iterable[str]) -> list[bytes]:
    """UTF-8, with the undecodable bytes of a file name restored."""
    try:
        return [text.encode("utf-8", "surrogateescape") for text in texts]
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object!r} holds half a surrogate pair; give valid Unicode") from error


def decode(texts: Iterable[bytes]) -> list[str]:
    return [text.decode("utf-8", "surrogateescape") for text in texts]


def lengths(texts: list[bytes]) -> Slots:
    return np.fromiter(map(len, texts), np.int64, len(texts))


def offsets(sizes: Array) -> Slots:
    """Where each of several pieces laid end to end starts, then where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def narrowed(values: Slots) -> Array:
    """In the smallest unsigned type that holds them."""
    return values.astype(np.min_scalar_type(int(values.max())))

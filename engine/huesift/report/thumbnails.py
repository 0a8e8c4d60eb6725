"""Small pictures for the report."""

import base64
import functools
import io
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.decode import decode
from huesift.images import encoded
from huesift.opening import refs
from huesift.sources.content import Ref, prepared, read_ref
from huesift.workers.budget import FILES
from huesift.workers.pool import Workers

if TYPE_CHECKING:
    from huesift.store import Snapshot

#: Pixels that all the thumbnails of a page share. Photos then take 30 to 100 MB of text.
_PIXEL_BUDGET = 300_000_000
#: Long sides, from sharp on a dense screen down to just enough to know a picture by.
_LARGEST, _SMALLEST = 480, 64
#: WebP's headers are 600 bytes shorter than JPEG's, which is much of a small thumbnail. Method 0 is fastest.
_ENCODING = {"format": "WEBP", "quality": 70, "method": 0}
#: Images in one task, so that passing tasks costs little beside them.
_TASK_SIZE = 16
#: From this many images on, processes repay their start.
_HEAVY = 500


class _Source(NamedTuple):
    content: Ref | str  #: an indexed image, or the path of a query
    stored: NDArray[np.uint8] | None = None  #: the index's own gray thumbnail


class Thumbnails:
    """Numbers images by content, so that identical files share a thumbnail, and renders them in order."""

    def __init__(
        self, keys: Sequence[str], snapshots: Sequence["Snapshot"], files: Sequence[str] = ()
    ) -> None:
        self._sources: list[_Source] = []
        self.of_key: dict[str, int] = {}
        self.of_file: dict[str, int] = {}
        for path in dict.fromkeys(files):
            self.of_file[path] = len(self._sources)
            self._sources.append(_Source(path))
        of_digest: dict[bytes, int] = {}
        for snapshot in snapshots:
            slots = snapshot.find_keys([key for key in dict.fromkeys(keys) if key not in self.of_key])
            slots = slots[slots >= 0]
            for ref, stored in zip(refs(snapshot, slots), snapshot.take("thumb", slots), strict=True):
                number = self.of_key[ref.key] = of_digest.setdefault(ref.digest, len(self._sources))
                if number == len(self._sources):
                    self._sources.append(_Source(ref, stored))

    def __len__(self) -> int:
        return len(self._sources)

    def render(self, workers: Workers) -> Iterator[str]:
        """Each thumbnail as WebP in base64; empty when there is nothing to show."""
        side = min(_LARGEST, max(_SMALLEST, math.isqrt(_PIXEL_BUDGET // max(1, len(self)))))
        indexed = [source.content for source in self._sources if isinstance(source.content, Ref)]
        with prepared(indexed, workers=Workers(workers.count)) as ready:
            contents: list[Ref | str] = [*self.of_file, *ready]
            texts = workers.map_items(
                functools.partial(_render, side), contents, batch=_TASK_SIZE, heavy=len(self) >= _HEAVY
            )
            for source, text in zip(self._sources, texts, strict=True):
                if isinstance(text, str):
                    yield text
                else:
                    yield "" if source.stored is None else _encode(source.stored, side)


def _render(side: int, content: Ref | str) -> str:
    with FILES.reserved(content.size if isinstance(content, Ref) else 0):
        data = read_ref(content) if isinstance(content, Ref) else encoded(content) or b""
        # `side` bounds the long side here, and the mean side there.
        return _encode(decode(data, side=side * 3 // 4).pixels, side)


def _encode(pixels: NDArray[np.uint8], side: int) -> str:
    from PIL import Image

    image = Image.fromarray(pixels)
    image.thumbnail((side, side), Image.Resampling.HAMMING)
    buffer = io.BytesIO()
    image.save(buffer, **_ENCODING)  # type: ignore[arg-type]
    return base64.b64encode(buffer.getvalue()).decode()

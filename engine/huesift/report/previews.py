"""Reads each file of a report once, for its thumbnail, what it holds, and where it differs from its keeper."""

import functools
import io
import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from huesift.copies.transform import Transform
from huesift.decode import decode
from huesift.errors import ImageError
from huesift.images import encoded
from huesift.inventory import Inventory, take_inventory
from huesift.opening import refs
from huesift.report.differences import changed_places, cut
from huesift.report.document import Document
from huesift.results import Progress
from huesift.sources.content import Ref, prepared, read_ref
from huesift.workers.budget import FILES
from huesift.workers.pool import Failed, Workers, deadline

if TYPE_CHECKING:
    from huesift.store import Snapshot

#: Pixels that all the thumbnails of a page share. Photos then take 30 to 100 MB of text.
_THUMBNAIL_PIXELS = 300_000_000
#: Long sides, from sharp on a dense screen down to just enough to know a picture by.
_LARGEST, _SMALLEST = 480, 64
#: The long side of a picture in the large view, if its pair was inspected.
_LARGE_SIDE = 1024
#: Pixels decoded in full for one page: 150 pairs of 13 MP photos. A pair counts as at least, and may have at most,
#: the next two, which bound the number of pairs and a worker's memory.
_INSPECTED_PIXELS, _LEAST_PAIR, _MOST_PAIR = 4_000_000_000, 8_000_000, 250_000_000
#: Bytes of large pictures and patches in one page.
_INSPECTED_BYTES = 60_000_000
#: WebP's quality for whole pictures, and for patches, in which coding noise must not pass for a difference.
_QUALITY, _PATCH_QUALITY = 70, 92
#: Images read in one task beside their keeper. Only those in a keeper's first task are inspected.
_TASK_SIZE = 24
#: From this many images on, processes repay their start.
_HEAVY = 500
UNREAD = ("contents that could not be read",)


class Source(NamedTuple):
    """An image to show, and what its index says of it."""

    content: Ref | str  #: an indexed image, or the path of a query
    stored: NDArray[np.uint8] | None = None  #: the index's own gray thumbnail
    width: int = 0
    height: int = 0
    frames: int = 1

    @property
    def identity(self) -> Hashable:
        """Equal for files with equal bytes."""
        return self.content.digest if isinstance(self.content, Ref) else self.content


def find_sources(keys: Sequence[str], snapshots: Sequence["Snapshot"]) -> dict[str, Source]:
    """Each key's image in the first snapshot that has it."""
    sources: dict[str, Source] = {}
    for snapshot in snapshots:
        slots = snapshot.find_keys([key for key in dict.fromkeys(keys) if key not in sources])
        slots = slots[slots >= 0]
        facts = (snapshot.take(name, slots).tolist() for name in ("width", "height", "frames"))
        for ref, *more in zip(refs(snapshot, slots), snapshot.take("thumb", slots), *facts, strict=True):
            sources[ref.key] = Source(ref, *more)
    return sources


class Pair(NamedTuple):
    """Two images to compare. With a `warp` from the copy's frame to the keeper's, their pixels may be inspected."""

    keeper: Source
    copy: Source
    warp: Transform | None = None

    @property
    def identity(self) -> Hashable:
        return self.keeper.identity, self.copy.identity


class _Job(NamedTuple):
    content: Ref | str
    draw: bool  #: whether it still lacks a thumbnail
    warp: Transform | None = None


@dataclass(slots=True)
class _Result:
    """What a worker learnt of one file. Pictures are WebP bytes."""

    thumb: bytes = b""
    large: bytes = b""
    facts: dict[str, int] = field(default_factory=dict)
    holds: tuple[str, ...] = UNREAD
    keeper_holds: tuple[str, ...] = UNREAD
    places: list[dict[str, Any]] | None = None


class Previews:
    """Adds the pictures of `sources` to a document. `pairs` are inspected in the order given, as the budget allows."""

    def __init__(self, document: Document, sources: Sequence[Source], pairs: Sequence[Pair] = ()) -> None:
        self._document, self._room = document, _INSPECTED_BYTES
        self._sources = {source.identity: source for source in sources}
        self._pairs = {pair.identity: pair for pair in pairs if pair.keeper.identity != pair.copy.identity}
        self._side = min(
            _LARGEST, max(_SMALLEST, math.isqrt(_THUMBNAIL_PIXELS // max(1, len(self._sources))))
        )
        #: By a source's identity: its images' numbers, and for a query's file its size.
        self.shown: dict[Hashable, dict[str, int]] = {identity: {} for identity in self._sources}
        #: By a pair's identity: what the copy has besides pixels that the keeper lacks, and the reverse.
        self.holds: dict[Hashable, tuple[tuple[str, ...], tuple[str, ...]]] = {}
        #: By a pair's identity, if it was inspected.
        self.places: dict[Hashable, list[dict[str, Any]]] = {}

    def render(self, workers: Workers, progress: Progress) -> None:
        """Fill in `shown`, `holds` and `places`."""
        indexed = {key: one.content for key, one in self._sources.items() if isinstance(one.content, Ref)}
        with prepared(list(indexed.values()), workers=Workers(workers.count)) as ready:
            tasks = list(self._tasks(dict(zip(indexed, ready, strict=True))))
            done, total = 0, sum(map(len, tasks))
            work = functools.partial(_read_together, self._side)
            outcomes = workers.map_items(
                work, [list(task.values()) for task in tasks], batch=8, heavy=total >= _HEAVY
            )
            for task, outcome in zip(tasks, outcomes, strict=True):
                results = [_Result()] * len(task) if isinstance(outcome, Failed) else outcome
                for (identity, job), result in zip(task.items(), results, strict=True):
                    self._keep(next(iter(task)), identity, job, result)
                progress("thumbnails", done := done + len(task), total)

    def _tasks(self, ready: Mapping[Hashable, Ref]) -> Iterator[dict[Hashable, _Job]]:
        """A keeper and some of its copies, by identity; then each other image alone."""
        undrawn, budget = dict(self._sources), _INSPECTED_PIXELS

        def job(source: Source, warp: Transform | None = None) -> tuple[Hashable, _Job]:
            draw = undrawn.pop(source.identity, None) is not None
            return source.identity, _Job(ready.get(source.identity, source.content), draw, warp)

        by_keeper: dict[Hashable, list[Pair]] = {}
        for pair in self._pairs.values():
            pairs = by_keeper.setdefault(pair.keeper.identity, [])
            pixels = max(_LEAST_PAIR, sum(one.width * one.height for one in (pair.keeper, pair.copy)))
            inspected = (
                pair.warp is not None and pixels <= min(budget, _MOST_PAIR) and len(pairs) < _TASK_SIZE
            )
            budget -= pixels * inspected
            pairs.append(pair if inspected else pair._replace(warp=None))
        for pairs in by_keeper.values():
            for start in range(0, len(pairs), _TASK_SIZE):
                copies = (job(pair.copy, pair.warp) for pair in pairs[start : start + _TASK_SIZE])
                yield dict(itertools.chain([job(pairs[0].keeper)], copies))
        yield from (dict([job(source)]) for source in list(undrawn.values()))

    def _keep(self, keeper: Hashable, identity: Hashable, job: _Job, result: _Result) -> None:
        shown = self.shown[identity]
        shown |= result.facts
        if job.draw and (thumb := result.thumb or _stored(self._sources[identity])):
            shown["thumb"] = self._document.add_image(thumb)
        if result.large and self._room > 0:
            shown["large"] = self._spend(result.large)
        if identity != keeper:
            self.holds[keeper, identity] = result.holds, result.keeper_holds
        if result.places is not None and self._room > 0:
            for patch in (place[side] for place in result.places for side in ("keeper", "copy")):
                patch["image"] = self._spend(patch["image"])
            self.places[keeper, identity] = result.places

    def _spend(self, webp: bytes) -> int:
        self._room -= len(webp)
        return self._document.add_image(webp)


def thumbnail(source: Source, side: int) -> bytes:
    """One image as WebP, at most `side` pixels long. If it cannot be read, the index's gray thumbnail, or nothing."""
    return _read(side, _Job(source.content, True), False, False)[0].thumb or _stored(source)


def thumbnail_of(image: Any, side: int) -> bytes:
    """The same for a file's bytes, a Pillow image or an array. Raises ImageError if it cannot be decoded."""
    pixels = decode(encoded(image) or image, side=side).pixels
    return _encode(_within(Image.fromarray(pixels), side))


def _stored(source: Source) -> bytes:
    return b"" if source.stored is None else _encode(Image.fromarray(source.stored))


def _read_together(side: int, jobs: Sequence[_Job]) -> list[_Result]:
    """On a worker. The first job is the keeper of the others."""
    first, keeper, kept = _read(side, jobs[0], any(job.warp for job in jobs), len(jobs) > 1)
    results = [first]
    for job in jobs[1:]:
        result, copy, held = _read(side, job, bool(job.warp and keeper), True)
        if held and kept:
            result.holds, result.keeper_holds = held.beyond(kept), kept.beyond(held)
        if job.warp and keeper and copy:
            result.places = list(_places(keeper, copy, job.warp))
        results.append(result)
    return results


def _read(
    side: int, job: _Job, in_full: bool, compared: bool
) -> tuple[_Result, Image.Image | None, Inventory | None]:
    deadline()
    result, image, content = _Result(), None, job.content
    try:
        with FILES.reserved(content.size if isinstance(content, Ref) else 0):
            data = read_ref(content) if isinstance(content, Ref) else encoded(content) or b""
            inventory = take_inventory(data) if compared else None
            if not (job.draw or in_full):
                return result, None, inventory
            # `side` bounds the long side here, and the mean side there.
            picture = decode(data, side=None if in_full else side * 3 // 4)
    except ImageError:
        return result, None, None
    if not isinstance(content, Ref):
        result.facts = {"width": picture.width, "height": picture.height, "size": len(data)}
    image = small = Image.fromarray(picture.pixels)
    if in_full and max(image.size) > side:
        result.large = _encode(small := _within(image, _LARGE_SIDE))
    if job.draw:
        result.thumb = _encode(_within(small, side))
    return result, image, inventory


def _places(keeper: Image.Image, copy: Image.Image, warp: Transform) -> Iterator[dict[str, Any]]:
    for changed, window, glimpse in changed_places(keeper, copy, warp):
        place: dict[str, Any] = {"changed": changed, "glimpse": glimpse}
        in_keeper = warp.after(Transform.onto(*window)).bounds()
        for name, (patch, box) in {"keeper": cut(keeper, in_keeper), "copy": cut(copy, window)}.items():
            place[name] = {"box": box, "image": _encode(patch, _PATCH_QUALITY)}
        yield place


def _within(image: Image.Image, side: int) -> Image.Image:
    scale = min(1.0, side / max(image.size))
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.HAMMING, reducing_gap=2)


def _encode(image: Image.Image, quality: int = _QUALITY) -> bytes:
    """WebP's headers are 600 bytes shorter than JPEG's, which is much of a small thumbnail. Method 0 is fastest."""
    buffer = io.BytesIO()
    image.save(buffer, "WEBP", quality=quality, method=0)
    return buffer.getvalue()

"""Runs the pixel check on the workers, and remembers its verdicts."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from huesift.copies.collection import Loader
from huesift.copies.memory import Memory
from huesift.copies.verdict import Verdict, Warp, inverse
from huesift.decode import decode
from huesift.errors import ImageError
from huesift.images import encoded
from huesift.progress import Progress, silent
from huesift.sources.content import Ref, prepared, read_ref
from huesift.sources.entries import CALLER
from huesift.workers.pool import Crashed, Workers, deadline
from huesift.workers.threads import spans

Content = bytes | NDArray[np.uint8]
#: Where an image's pixels are: in hand, or in any of several identical files.
Source = Content | tuple[Ref, ...]
Pair = tuple[int, int, Warp]

#: Pairs in one task, at most: a few milliseconds each, against a fraction of one to send a task.
_TASK_PAIRS = 8
#: From this many, the job repays starting processes.
_HEAVY = 2000
#: Identical files tried before an image counts as unreadable.
_SPARES = 3


class Whereabouts(NamedTuple):
    """The rows that hold one content, and for each, the loader that reads it if a caller added it."""

    digest: bytes
    refs: tuple[Ref, ...]
    loaders: tuple[Loader | None, ...] = ()
    content: Content | None = None


class Checker:
    """`locate` tells where some nodes are. Nodes in `expected` are prepared for reading along with the first."""

    def __init__(
        self,
        locate: Callable[[list[int]], list[Whereabouts]],
        workers: Workers,
        memory: Memory,
        progress: Progress = silent,
    ) -> None:
        self.expected: Sequence[int] = ()
        self.unread: set[int] = set()  #: nodes of which a pixel check or a signature failed
        self._locate, self._workers, self._memory, self._progress = locate, workers, memory, progress
        self._places: dict[int, Whereabouts] = {}
        self._prepared: dict[int, tuple[Ref, ...]] = {}
        self._verdicts: dict[tuple[int, int], Verdict] = {}
        self._spools = contextlib.ExitStack()

    def close(self) -> None:
        self._spools.close()

    def judge(self, pairs: Sequence[Pair]) -> list[Verdict]:
        """The verdict on each pair (first, second, warp from second to first)."""
        new = {(min(a, b), max(a, b)): (a, b, warp) for a, b, warp in pairs if (a, b) not in self._verdicts}
        self._find([node for pair in new for node in pair])
        waiting = []
        names = [self._places[a].digest + self._places[b].digest for a, b in new]
        for (low, high), name, known in zip(new, names, self._memory.verdicts(names), strict=True):
            a, _, warp = new[low, high]
            if known is None:
                waiting.append((name, low, high, warp if a == low else inverse(warp)))
            else:
                self._keep(low, high, known)
        results = self._map(
            "checking pixels", _judge, [((low, high), warp) for _, low, high, warp in waiting]
        )
        with self._memory.remembering() as remember:
            for (name, low, high, _), result in zip(waiting, results, strict=True):
                if isinstance(result, Verdict):
                    remember(name, result)
                else:
                    self.unread.update((low, high))
                    result = Verdict("unverified", 0, f"the pixels could not be read: {result}")
                self._keep(low, high, result)
        return [self._verdicts[a, b] for a, b, _ in pairs]

    def fingerprints(self, nodes: list[int]) -> dict[int, NDArray[np.uint8]]:
        """The signature of each node that can be read."""
        self._find(nodes)
        results = self._map("reading look-alikes", _fingerprint, [((node,), None) for node in nodes])
        prints = {
            node: found for node, found in zip(nodes, results, strict=True) if not isinstance(found, str)
        }
        self.unread.update(set(nodes).difference(prints))
        return prints

    def _keep(self, a: int, b: int, verdict: Verdict) -> None:
        self._verdicts[a, b], self._verdicts[b, a] = verdict, verdict.swapped()

    def _find(self, nodes: Sequence[int]) -> None:
        if new := sorted(set(nodes).difference(self._places)):
            self._places.update(zip(new, self._locate(new), strict=True))

    def _prepare(self, nodes: set[int]) -> None:
        """One pass over a compressed archive serves all the nodes that are expected."""
        if new := sorted(nodes.union(self.expected).difference(self._prepared)):
            self._find(new)
            stored = [
                [ref for ref in self._places[node].refs if ref.origin != CALLER][:_SPARES] for node in new
            ]
            folder = self._memory.folder if self._workers.client is not None else None
            every = [ref for refs in stored for ref in refs]
            ready = iter(self._spools.enter_context(prepared(every, workers=self._workers, folder=folder)))
            self._prepared.update(
                (node, tuple(next(ready) for _ in refs)) for node, refs in zip(new, stored, strict=True)
            )
        self.expected = ()

    def _source(self, node: int) -> Source:
        _, refs, loaders, content = self._places[node]
        if content is not None:
            return content
        if not self._prepared[node]:
            for loader, ref in [(loader, ref) for loader, ref in zip(loaders, refs, strict=True) if loader][
                :_SPARES
            ]:
                with contextlib.suppress(LookupError, OSError, ImageError):
                    if (image := loader(ref.key)) is not None:
                        return encoded(image) or decode(image).pixels
        return self._prepared[node]

    def _map(
        self, stage: str, function: Callable[..., Any], jobs: Sequence[tuple[tuple[int, ...], Any]]
    ) -> Iterator[Any]:
        """For each (nodes, argument), the function of their contents and the argument, or why it failed."""
        if not jobs:
            return
        self._prepare({node for nodes, _ in jobs for node in nodes})
        parts = spans(len(jobs), max(1, min(_TASK_PAIRS, len(jobs) // (4 * self._workers.count))))
        tasks = (
            [([*map(self._source, nodes)], argument) for nodes, argument in jobs[part]] for part in parts
        )
        run = functools.partial(
            self._workers.map, functools.partial(_run, function), heavy=len(jobs) >= _HEAVY, warm=_warm
        )
        for part, results in zip(parts, run(tasks), strict=True):
            if isinstance(results, Crashed):  # alone, each pair shows whether it was the cause
                singly = run([job] for job in results.task)
                results = [each.reason if isinstance(each, Crashed) else each[0] for each in singly]
            self._progress(stage, part.stop, len(jobs))
            yield from results


def _run(function: Callable[..., Any], jobs: Sequence[tuple[Sequence[Source], Any]]) -> list[Any]:
    results = []
    for sources, argument in jobs:
        deadline()
        try:
            results.append(function(*map(_read, sources), argument))
        except ImageError as error:
            results.append(str(error))
    return results


def _read(source: Source) -> Content:
    if not isinstance(source, tuple):
        return source
    if not source:
        raise ImageError("it was added by key, and no loader gave its image")
    for ref in source[:-1]:
        with contextlib.suppress(ImageError):
            return read_ref(ref)
    return read_ref(source[-1])


def _judge(first: Content, second: Content, warp: Warp) -> Verdict:
    from huesift.copies.pixels import judge

    return judge(first, second, warp)


def _fingerprint(content: Content, _: None) -> NDArray[np.uint8]:
    from huesift.copies.pixels import fingerprint

    return fingerprint(content)


def _warm() -> None:
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    _judge(pixels, pixels[4:], (1, 0, 0, 0, 60 / 64, 4 / 64))

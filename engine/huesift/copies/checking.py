"""Runs the pixel check on the workers, for sweeps and lookups alike. No check is made twice.

Whatever reading or checking a pair raises, and even if it crashes its worker, that pair is `unverified`, the others
go on, and nothing is kept of it for the next sweep.
"""

import functools
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from huesift.copies.matches import WARPS, Link, is_same_warp
from huesift.copies.memory import Memory, verdict_from, verdict_text
from huesift.copies.reading import Content, Reader, Source, content_bytes, read
from huesift.copies.transform import Transform
from huesift.copies.verdict import Verdict
from huesift.results import Progress, silent
from huesift.workers.budget import FILES
from huesift.workers.pool import Failed, Workers

Result = TypeVar("Result")

#: From this many checks on, worker processes save more time than they take to start.
_HEAVY = 2000

_log = logging.getLogger(__name__)


class Checker:
    """Checks nodes that its reader can read. Use it in a `with` block, which deletes what the reader unpacked."""

    def __init__(self, workers: Workers, memory: Memory | None = None, progress: Progress = silent) -> None:
        self._workers, self._memory, self._progress = workers, memory or Memory(), progress
        self.reader = Reader(workers, self._memory.folder)
        self.failures: dict[int, str] = {}  #: why a node's pixel check or signature failed
        self._verdicts: dict[tuple[int, int], Verdict] = {}
        self._tried: dict[tuple[int, int], list[Transform]] = {}

    def __enter__(self) -> "Checker":
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.close()

    def digest(self, node: int) -> bytes:
        return self.reader.locations[node].digest

    def judge(self, links: Sequence[Link], *, explain: bool = False) -> list[Verdict]:
        """The verdict on each pair. With `explain`, those that are reached by this call carry their evidence.

        A pair that is `different` under one warp is checked again under another.
        """
        waiting = [(a, b, warp) if a < b else (b, a, warp.inverse()) for a, b, warp in links]
        while waiting := [link for link in waiting if self._is_open(*link)]:
            firsts: dict[tuple[int, int], Transform] = {}
            for a, b, warp in waiting:
                firsts.setdefault((a, b), warp)
            self._check(firsts, explain)
        return [self._verdicts[a, b] for a, b, _ in links]

    def _is_open(self, a: int, b: int, warp: Transform) -> bool:
        """Whether a check under this warp could tell more than is known of the pair."""
        if (known := self._verdicts.get((a, b))) is None:
            return True
        tried = self._tried[a, b]
        return (
            not (known.is_copy or known.kind == "unverified" or warp in tried)
            and len(tried) < WARPS
            and not any(is_same_warp(warp, each) for each in tried)
        )

    def _check(self, warps: dict[tuple[int, int], Transform], explain: bool) -> None:
        keys = {(a, b): self.digest(a) + self.digest(b) + _rounded(warp) for (a, b), warp in warps.items()}
        for pair, text in zip(keys, self._memory.verdicts.get(list(keys.values())), strict=True):
            self._tried.setdefault(pair, []).append(warps[pair])
            if (known := verdict_from(text)) is not None:
                self._record(*pair, known)
                del warps[pair]
        check = functools.partial(_judge, explain=explain)
        results = self.map("checking pixels", check, list(warps), list(warps.values()))
        with self._memory.verdicts.remembering() as remember:
            for (pair, warp), result in zip(warps.items(), results, strict=True):
                if isinstance(result, Failed):
                    self.failures.update(dict.fromkeys(pair, result.reason))
                    self._record(*pair, unverified(result.reason, warp))
                else:
                    remember(keys[pair], verdict_text(result))
                    self._record(*pair, result)

    def signatures(self, nodes: Sequence[int]) -> dict[int, NDArray[np.uint8]]:
        """For each node that can be read, the larger gray picture that tells look-alikes apart."""
        found, results = {}, self.map("reading look-alikes", _signature, [(node,) for node in nodes])
        for node, result in zip(nodes, results, strict=True):
            if isinstance(result, Failed):
                self.failures[node] = result.reason
            else:
                found[node] = result
        return found

    def map(
        self, stage: str, function: Callable[..., Result], jobs: Sequence[Sequence[int]], *more: Sequence[Any]
    ) -> Iterator[Result | Failed]:
        """For each job, `function` of its nodes' contents, and then of its item in each of `more`."""
        tasks = (([*map(self.reader.source, nodes)], rest) for nodes, *rest in zip(jobs, *more, strict=True))
        run, count = functools.partial(_run, function), len(jobs)
        results = self._workers.map_items(
            run, tasks, count=count, heavy=count >= _HEAVY, warm=_warm, weigh=_carried
        )
        for done, result in enumerate(results, 1):
            if isinstance(result, Failed):
                holders = (self.reader.locations[node].holders for node in jobs[done - 1])
                _log.info("%s failed for %s: %s", stage, [h[0][0].key for h in holders if h], result.reason)
            self._progress(stage, done, count)
            yield result

    def _record(self, a: int, b: int, verdict: Verdict) -> None:
        self._verdicts[a, b], self._verdicts[b, a] = verdict, verdict.swapped()


def unverified(cause: str, warp: Transform) -> Verdict:
    return Verdict("unverified", 0, f"the pixels could not be compared: {cause}", warp=warp)


def _rounded(warp: Transform) -> bytes:
    """A warp as part of a remembered verdict's key. Near warps mostly round alike."""
    return repr([round(term * 4) for term in warp if math.isfinite(term)]).encode()


def _run(function: Callable[..., Result], task: tuple[Sequence[Source], Sequence[Any]]) -> Result:
    sources, rest = task
    with FILES.reserved(sum(source[0].size for source in sources if isinstance(source, list))):
        return function(*map(read, sources), *rest)


def _carried(task: tuple[Sequence[Source], Sequence[Any]]) -> int:
    """The bytes of content that travel with a task, as those from a loader do."""
    return sum(map(content_bytes, task[0]))


def _judge(first: Content, second: Content, warp: Transform, *, explain: bool = False) -> Verdict:
    from huesift.copies.pixels import judge

    return judge(first, second, warp, explain=explain)


def _signature(content: Content) -> NDArray[np.uint8]:
    from huesift.copies.pixels import signature

    return signature(content)


def _warm() -> None:
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    _judge(pixels, pixels[4:], Transform.onto(0, 4 / 64, 1, 1))

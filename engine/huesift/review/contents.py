"""What the planner learns by reading files: their hashes, whether their bytes are equal, proofs and verdicts."""

import functools
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import xxhash

from huesift.copies.proving import HEAVY_PAIRS, Proof, ProofCache, Proved, proved
from huesift.decode import MAX_BYTES
from huesift.errors import ImageError
from huesift.lazy import lazy
from huesift.results import Progress
from huesift.review import disk
from huesift.review.disk import Seen
from huesift.workers.budget import FILES
from huesift.workers.pool import Failed, Workers
from huesift.workers.threads import spans, thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")
#: A copy, then the file that would stay.
PathPair = tuple[str, str]

#: Files read in one task: enough to hide the cost of a task, few enough to share out large files.
_READ_TOGETHER = 32
#: A forecast compares this many bytes of two partners: all of a sidecar, and the header of a RAW file or video.
_FORECAST_BYTES = 1 << 16


class Likeness(NamedTuple):
    """What the planner needs of a verdict."""

    kind: str
    copy_is_better: bool
    other_content: tuple[bool, bool]  #: whether the copy, and the keeper, shows more than the shared picture


class Contents:
    """Reads each file once for each question. Nothing that a groups file says is taken on trust."""

    def __init__(self, workers: Workers, progress: Progress) -> None:
        self.seen: dict[str, Seen] = {}
        self.unseen: dict[str, str] = {}  #: why a file could not be read
        self._workers, self._progress = workers, progress
        self._equal: dict[PathPair, bool] = {}
        self._keys: dict[str, bytes] = {}

    @lazy
    def _cache(self) -> ProofCache:
        return ProofCache()

    def see(self, paths: Iterable[str]) -> None:
        """Put each path in `seen` or `unseen`."""
        new = sorted({path for path in paths if path not in self.seen and path not in self.unseen})
        for path, found in zip(new, self._on_threads("hashing", self._see, new), strict=True):
            if isinstance(found, Seen):
                self.seen[path] = found
            else:
                gone = isinstance(found, FileNotFoundError)
                self.unseen[path] = "is gone" if gone else f"cannot be read ({found.strerror})"

    def equal(self, pairs: Sequence[PathPair]) -> list[bool]:
        """Whether each pair of seen files has equal bytes."""
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self._equal]
        for pair, found in zip(new, self._on_threads("comparing bytes", self._are_equal, new), strict=True):
            self._equal[pair] = found is True
        return [self._equal[pair] for pair in pairs]

    def proofs(self, pairs: Sequence[PathPair]) -> list[Proof | Failed]:
        """What each file of each pair holds that the other is not shown to."""
        if not pairs:
            return []
        keys = self._keys_of(pairs)
        results: dict[tuple[bytes, bytes], Proof | Failed] = dict(self._cache.proofs(keys))
        new = {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in results}
        with self._cache.remembering() as remember:
            for key, found in zip(new, self._on_workers("proving copies", proved, new), strict=True):
                if isinstance(found, Proved):
                    remember(found)
                results[key] = found.proof if isinstance(found, Proved) else found
        return [results[key] for key in keys]

    def likenesses(self, pairs: Sequence[PathPair]) -> list[Likeness | Failed]:
        """The verdict on each pair, reached afresh from the two files."""
        if not pairs:
            return []
        keys, stored = self._keys_of(pairs), self._cache.texts
        results: dict[tuple[bytes, bytes], Likeness | Failed] = {
            key: Likeness(*json.loads(text))
            for key, text in zip(keys, stored.get([_verdict_key(*key) for key in keys]), strict=True)
            if text is not None
        }
        new = {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in results}
        with stored.remembering() as remember:
            for key, found in zip(new, self._on_workers("checking pixels", _compare, new), strict=True):
                if isinstance(found, Likeness):
                    remember(_verdict_key(*key), json.dumps(found))
                results[key] = found
        return [results[key] for key in keys]

    def _see(self, path: str) -> Seen:
        return disk.see(path)

    def _are_equal(self, pair: PathPair) -> bool:
        first, second = (self.seen[path] for path in pair)
        return first.hash == second.hash and disk.equal_bytes(*pair)

    def _key(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    def _keys_of(self, pairs: Sequence[PathPair]) -> list[tuple[bytes, bytes]]:
        """The hashes under which each pair is cached. An unreadable file gets one that matches nothing."""
        new = sorted({path for pair in pairs for path in pair if path not in self._keys})
        for path, key in zip(new, self._on_threads("hashing", self._key, new), strict=True):
            self._keys[path] = key if isinstance(key, bytes) else os.urandom(32)
        return [(self._keys[first], self._keys[second]) for first, second in pairs]

    def _on_threads(
        self, stage: str, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result | OSError]:
        parts = list(spans(len(items), _READ_TOGETHER))
        each = functools.partial(_each, function)
        batches = thread_map(each, (items[part] for part in parts), self._workers.count) if parts else ()
        for part, results in zip(parts, batches, strict=True):
            self._progress(stage, part.stop, len(items))
            yield from results

    def _on_workers(
        self,
        stage: str,
        function: Callable[[bytes, bytes], Result],
        pairs: Mapping[tuple[bytes, bytes], PathPair],
    ) -> Iterator[Result | Failed]:
        jobs = [tuple(zip(pair, keys, strict=True)) for keys, pair in pairs.items()]
        on_files = functools.partial(_on_files, function)
        for done, result in enumerate(
            self._workers.map_items(on_files, jobs, heavy=len(jobs) >= HEAVY_PAIRS), 1
        ):
            self._progress(stage, done, len(jobs))
            yield result


class SweptContents(Contents):
    """Takes the hashes of a sweep that has just ended on trust, and so reads next to nothing. Only for forecasts."""

    def __init__(self, hashes: Mapping[str, str], workers: Workers, progress: Progress) -> None:
        super().__init__(workers, progress)
        self._hashes = hashes

    def _on_threads(
        self, stage: str, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result | OSError]:
        return iter(_each(function, items))

    def _see(self, path: str) -> Seen:
        return disk.seen_as(path, os.stat(path), self._hashes.get(path, ""))

    def _are_equal(self, pair: PathPair) -> bool:
        first, second = (self.seen[path] for path in pair)
        if first.hash and second.hash:
            return first.hash == second.hash
        return first.size == second.size and disk.equal_bytes(*pair, limit=_FORECAST_BYTES)

    def _key(self, path: str) -> bytes:
        return bytes.fromhex(self._hashes[path])


def _each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result | OSError]:
    results: list[Result | OSError] = []
    for item in items:
        try:
            results.append(function(item))
        except OSError as error:
            results.append(error)
    return results


def _verdict_key(first: bytes, second: bytes) -> bytes:
    return b"verdict" + first + second


def _on_files(function: Callable[[bytes, bytes], Result], files: Sequence[tuple[str, bytes]]) -> Result:
    """Work on the very bytes that were hashed."""
    contents = []
    sizes = [os.path.getsize(path) for path, _ in files]
    if max(sizes) > MAX_BYTES:
        raise ImageError(f"a file is over the limit of {MAX_BYTES:,} bytes")
    with FILES.reserved(sum(sizes)):
        for path, key in files:
            contents.append(data := Path(path).read_bytes())
            if key != xxhash.xxh3_128_digest(data) and key != hashlib.sha256(data).digest():
                raise ImageError("a file changed while it was checked")
        return function(*contents)


def _compare(copy: bytes, keeper: bytes) -> Likeness:
    from huesift.copies.lookup import compare

    verdict = compare(copy, keeper)
    if verdict.kind == "unverified":
        raise ImageError(verdict.reason)
    return Likeness(verdict.kind, bool(verdict.better > 0 or verdict.detail > 0), verdict.other_content)

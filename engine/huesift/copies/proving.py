"""Proofs of which file is redundant to which: remembered once for all commands, and used to pick keepers."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import xxhash

from huesift.copies.checking import Checker
from huesift.copies.files import File
from huesift.copies.matches import Link
from huesift.copies.memory import Cache
from huesift.copies.proof import Surplus, prove
from huesift.copies.proof.surplus import FINER_DETAIL, MORE_PIXELS, OWN_PIXELS
from huesift.copies.reading import Content
from huesift.copies.transform import IDENTITY
from huesift.copies.verdict import Verdict
from huesift.decode.picture import LOSSLESS, UNKNOWN_QUALITY
from huesift.filesystem import private_folder

#: What the first file holds beyond the second, and the second beyond the first.
Proof = tuple[Surplus, Surplus]
Hashes = tuple[bytes, bytes]

#: From this many proofs, the job repays starting processes.
HEAVY_PAIRS = 500
#: From this many pixels, checking a pair costs about as much as proving it.
_LARGE = 2_000_000
#: Cameras vary their JPEG quality from shot to shot by less than this.
_COARSER = 3


class Proved(NamedTuple):
    """A proof, and the hashes of the very bytes that it is about."""

    proof: Proof
    sha256: Hashes
    xxh3: Hashes


def proved(first: bytes, second: bytes) -> Proved:
    """Prove a pair, on a worker."""
    return Proved(
        prove(first, second),
        (hashlib.sha256(first).digest(), hashlib.sha256(second).digest()),
        (xxhash.xxh3_128_digest(first), xxhash.xxh3_128_digest(second)),
    )


class ProofCache:
    """Proofs by the content of both files, in a folder that only the user can reach.

    Each is kept under two keys. A sweep knows files by XXH3, which will do for picking a keeper. Collisions of XXH3
    can be made, so a file moves only on a proof that was found by SHA-256.
    """

    def __init__(self) -> None:
        self.texts = Cache(private_folder("proofs"), "proofs")

    def proofs(self, pairs: Sequence[Hashes]) -> dict[Hashes, Proof]:
        """The known proofs among these pairs, in either kind of hash."""
        found = {}
        for pair, text in zip(pairs, self.texts.get([min(pair) + max(pair) for pair in pairs]), strict=True):
            if text is not None:
                low, high = (Surplus(*map(tuple, surplus)) for surplus in json.loads(text))
                found[pair] = _in_order(pair, (low, high))
        return found

    @contextlib.contextmanager
    def remembering(self) -> Iterator[Callable[[Proved], None]]:
        """Gives a function that stores a proof."""
        with self.texts.remembering() as store:

            def remember(result: Proved) -> None:
                for pair in (result.sha256, result.xxh3):
                    surpluses = [(one.picture, one.extras) for one in _in_order(pair, result.proof)]
                    store(min(pair) + max(pair), json.dumps(surpluses))

            yield remember


def _in_order(pair: Hashes, proof: Proof) -> Proof:
    """Proofs are stored with the lower hash first. This leads both there and back."""
    return proof if pair[0] <= pair[1] else (proof[1], proof[0])


class Prover:
    """Judges pairs as a checker does, but lets the proof say which of two `same` files is the better."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._proofs: dict[tuple[int, int], Proof | None] = {}
        self._plain: dict[tuple[int, int], Verdict] = {}
        self._tried: set[int] = set()

    def prove_exports(self, pairs: Sequence[tuple[int, int]]) -> None:
        """Prove pairs of a photo and its likely export before they are judged.

        The proof compares every block at full size, so where it shows a plain copy, a pixel check would add
        nothing. Each export is tried once: among the frames of a burst, most proofs would be wasted.
        """
        firsts = {export: (photo, export) for photo, export in reversed(pairs) if export not in self._tried}
        self._tried.update(firsts)
        if new := [pair for pair in firsts.values() if pair not in self._proofs]:
            self._prove(new)
        for pair in new:
            if verdict := _as_plain_copy(self._proofs[pair]):
                self._plain[pair], self._plain[pair[::-1]] = verdict, verdict.swapped()

    def judge(self, pairs: Sequence[Link]) -> list[Verdict]:
        """The verdict on each pair."""
        checked = iter(self._checker.judge([link for link in pairs if link[:2] not in self._plain]))
        verdicts = [self._plain.get(link[:2]) or next(checked) for link in pairs]
        nodes = [(pair[0], pair[1]) for pair in pairs]
        same = dict.fromkeys(
            pair for pair, verdict in zip(nodes, verdicts, strict=True) if verdict.kind == "same"
        )
        if new := [pair for pair in same if pair not in self._proofs]:
            self._prove(new)
        return [
            weighed(verdict, self._proofs.get(pair)) for pair, verdict in zip(nodes, verdicts, strict=True)
        ]

    def _prove(self, pairs: list[tuple[int, int]]) -> None:
        cache, digest = ProofCache(), self._checker.digest
        hashes = [(digest(first), digest(second)) for first, second in pairs]
        known = cache.proofs(hashes)
        found = {pair: known.get(key) for pair, key in zip(pairs, hashes, strict=True)}
        new = [pair for pair, proof in found.items() if proof is None]
        with cache.remembering() as remember:
            for pair, result in zip(
                new, self._checker.map("proving copies", _proved_files, new), strict=True
            ):
                if isinstance(result, Proved):
                    remember(result)
                    found[pair] = result.proof
        for (first, second), proof in found.items():
            self._proofs[first, second], self._proofs[second, first] = proof, proof and (proof[1], proof[0])


def _proved_files(first: Content, second: Content) -> Proved | None:
    """Pixels that a caller's loader gave are no file, and have nothing to prove."""
    return proved(first, second) if isinstance(first, bytes) and isinstance(second, bytes) else None


def _as_plain_copy(proof: Proof | None) -> Verdict | None:
    """The verdict on a photo and its export, if that was only reduced or saved again and holds nothing of its own."""
    if proof is None or proof[1] or proof[0].picture not in (MORE_PIXELS, FINER_DETAIL):
        return None
    edits, whole = ("resize",) * (proof[0].picture == MORE_PIXELS), IDENTITY.shared()
    reason, why = "the pixels match everywhere", "most real detail"
    return Verdict("same", 1.0, reason, edits, better=1, why=why, detail=1, regions=(whole, whole))


def is_likely_export(photo: File, export: File) -> bool:
    """Whether sizes and qualities are those of a large lossy photo and a smaller or coarser JPEG of it."""
    ours, theirs = (file.member.width * file.member.height for file in (photo, export))
    if ours < _LARGE or photo.quality == LOSSLESS or export.quality in (LOSSLESS, UNKNOWN_QUALITY):
        return False
    return theirs < ours or (theirs == ours and export.quality <= photo.quality - _COARSER)


def weighed(verdict: Verdict, proof: Proof | None) -> Verdict:
    """The verdict, with the file that the other is redundant to as the better one.

    The picture comes first, then what a file holds besides. Where nothing is known but that the pixels differ,
    the verdict's own judgement of detail outranks the extras.
    """
    if proof is None:
        return verdict
    first, second = proof
    ours, theirs = (_weight(surplus) for surplus in proof)
    if lead := (ours > theirs) - (ours < theirs):
        holds = [one for one in proof[lead < 0].picture if one not in OWN_PIXELS] or list(OWN_PIXELS)
    elif (lead := bool(first.extras) - bool(second.extras)) and not (ours and verdict.better):
        holds = list(first.extras or second.extras)
    else:
        return verdict
    if ours != theirs and verdict.better == lead and verdict.why:
        return verdict
    return dataclasses.replace(verdict, better=lead, why=f"it has {listed(holds)}")


def _weight(surplus: Surplus) -> int:
    """0 if its picture is in the other file, 1 if it only differs, and one more for each thing it is known to hold."""
    return bool(surplus.picture) + sum(phrase not in OWN_PIXELS for phrase in surplus.picture)


def listed(phrases: Sequence[str]) -> str:
    """Phrases as a list in a sentence."""
    return " and ".join(filter(None, (", ".join(phrases[:-1]), *phrases[-1:])))

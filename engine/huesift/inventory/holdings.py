"""What a file holds besides its main picture's pixels, in a form that is the same for every container."""

import hashlib
from collections.abc import Hashable
from typing import NamedTuple, Protocol, runtime_checkable

UNKNOWN = "unrecognised data"
OPAQUE = "data of its own format"
DAMAGED = "unreadable metadata"
SECOND_PICTURE = "a second picture"
VIDEO = "a video"
GAIN_MAP = "a gain map"
CREDENTIALS = "content credentials"
GPS = "GPS"
LAYERS = "layers"
CAMERA = "camera details"
MAKER_NOTES = "maker notes"
DEPTH_MAP = "a depth map"
OTHER_TAGS = "other tags"
OTHER_XMP = "XMP properties"

#: The names that are given first, and last.
_FIRST = frozenset({VIDEO, SECOND_PICTURE, LAYERS, GAIN_MAP, DEPTH_MAP, GPS})
_LAST = frozenset({CAMERA, MAKER_NOTES, OTHER_TAGS, OTHER_XMP, DAMAGED, UNKNOWN})
#: As many as read well in one sentence.
_MAX_NAMES = 6

#: Real files have up to a few thousand values; this bounds the time and memory that a crafted one takes.
_MAX_HOLDINGS = 100_000
#: The most blocks, tags or boxes read in one file: an hour of video as an animation has fewer.
_MAX_STEPS = 500_000
#: Values under one key are compared each with each, so only this many are compared with a tolerance.
_MAX_APPROXIMATE = 16


class TooLargeError(Exception):
    """A file has more structure, or more compressed text, than is read."""


@runtime_checkable
class Inexact(Protocol):
    """A value that another can stand for without being equal to it."""

    def matches(self, other: Hashable) -> bool: ...


class Approximate(NamedTuple):
    """Numbers that programs round when they rewrite them, and by how much each may differ."""

    numbers: tuple[float, ...]
    absolute: float = 0.0
    relative: float = 0.0

    def matches(self, other: Hashable) -> bool:
        """Whether `other` is the same numbers, within the tolerance."""
        return (
            isinstance(other, Approximate)
            and len(other.numbers) == len(self.numbers)
            and all(
                abs(ours - theirs) <= self.absolute + self.relative * min(abs(ours), abs(theirs))
                for ours, theirs in zip(self.numbers, other.numbers, strict=True)
            )
        )


class Fragment(NamedTuple):
    """What is left of a block that a program cut short. A file with the whole block has it."""

    data: bytes

    def matches(self, other: Hashable) -> bool:
        return isinstance(other, bytes) and self.data in other


class Either(frozenset[Hashable]):
    """Several forms of one value. A file that has any of them has the value."""


class Inventory:
    """Values under keys. A key says what a value means, whichever block of whichever format it came from."""

    def __init__(self) -> None:
        self._values: dict[Hashable, set[Hashable]] = {}
        self._holdings: list[tuple[str, Hashable, Hashable]] = []
        self._steps = 0

    def beyond(self, keeper: "Inventory") -> tuple[str, ...]:
        """Plain names for all that this file holds and `keeper` is not shown to, the weightiest first."""
        lacking = (name for name, key, value in self._holdings if not keeper._has(key, value))
        names = sorted(dict.fromkeys(lacking), key=lambda name: (name not in _FIRST, name in _LAST))
        return tuple(names if len(names) <= _MAX_NAMES else [*names[: _MAX_NAMES - 1], "other metadata"])

    def hold(self, name: str, key: Hashable, value: Hashable) -> None:
        """Record a value that must not be lost. `name` is for users, and never comes from the file."""
        if len(self._holdings) >= _MAX_HOLDINGS:
            raise TooLargeError
        self._holdings.append((name, key, value))
        for form in value if isinstance(value, Either) else (value,):
            self.show(key, form)

    def hold_bytes(self, name: str, key: Hashable, data: bytes) -> None:
        """Record bytes that are not interpreted, unless they are only padding."""
        if not is_padding(data):
            self.hold(name, key, digest(data.rstrip(b"\0")))

    def show(self, key: Hashable, value: Hashable) -> None:
        """Record a value that may be lost itself, but that vouches for the same value in another file."""
        self._values.setdefault(key, set()).add(value)

    def knows(self, key: Hashable) -> bool:
        """Whether any value has been recorded under `key`."""
        return key in self._values

    def step(self, count: int = 1) -> None:
        """Count blocks that were read, and stop at a number that no real file reaches."""
        self._steps += count
        if self._steps > _MAX_STEPS:
            raise TooLargeError

    def _has(self, key: Hashable, value: Hashable) -> bool:
        values = self._values.get(key, ())
        if isinstance(value, Either):
            return any(self._has(key, form) for form in value)
        if value in values:
            return True
        return (
            isinstance(value, Inexact) and len(values) <= _MAX_APPROXIMATE and any(map(value.matches, values))
        )


def digest(data: bytes) -> bytes:
    """Stands for `data`. It is a cryptographic hash, since a collision would lose a file."""
    return hashlib.sha256(data).digest()


def is_padding(data: bytes) -> bool:
    """Whether the bytes are only those that writers fill space with."""
    return not data.strip(b"\0\xff \r\n")


def text_of(data: bytes) -> str:
    """Text without the blanks around it. What is not UTF-8 is taken for Latin-1, which loses no byte."""
    data = data.strip(b"\0 \t\r\n")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def gaps(data: bytes, used: list[tuple[int, int]]) -> list[bytes]:
    """The stretches of `data` that lie outside all the `used` ranges."""
    found, at = [], 0
    for start, end in [*sorted(used), (len(data), len(data))]:
        if start > at:
            found.append(data[at:start])
        at = max(at, end)
    return found

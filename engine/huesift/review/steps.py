"""What clearing plans and reports."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from huesift.copies.dismissals import HashPair
from huesift.review.disk import Seen


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """What happens to one file, and why."""

    path: str
    action: str  #: "move" (planned), "moved", "stay", "restored" or "failed"
    reason: str
    keep: str = ""  #: the file that stays in its stead
    to: str = ""  #: its place in the folder of moved files
    size: int = 0  #: bytes
    holds: tuple[str, ...] = ()  #: what keeps it: all that it has and `keep` lacks, such as "GPS"
    partner_of: str = ""  #: the copy that it moves with


@dataclass(frozen=True, slots=True)
class Plan:
    """A step for each copy in a groups file, and for each partner that moves. Making a plan moves nothing."""

    folder: Path
    steps: tuple[Step, ...]
    dismissed: frozenset[HashPair]  #: to remember as "not a copy"
    seen: dict[str, Seen]  #: the files of the planned moves, as they were checked

    @property
    def freed(self) -> int:
        """The bytes that deleting the planned files would free."""
        return freed_bytes(self.steps, self.seen)


@dataclass(frozen=True, slots=True)
class Forecast:
    """What `apply` would do with the groups of a sweep, without a review."""

    steps: tuple[Step, ...]
    freed: int  #: bytes


def freed_bytes(steps: Iterable[Step], seen: Mapping[str, Seen]) -> int:
    """A file with hard links counts once, and only if all of its names move."""
    moving = [seen[step.path] for step in steps if step.action == "move"]
    names = Counter(file.identity for file in moving)
    return sum({file.identity: file.size for file in moving if names[file.identity] >= file.names}.values())

"""What clearing plans and reports."""

from dataclasses import dataclass
from pathlib import Path

from huesift.copies.dismissals import Pair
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


@dataclass(frozen=True, slots=True)
class Plan:
    """A step for each copy in a groups file. Making a plan changes nothing."""

    folder: Path
    steps: tuple[Step, ...]
    dismissed: frozenset[Pair]  #: pairs of hashes to remember as "not a copy"
    seen: dict[str, Seen]  #: the files of the planned moves, as they were checked

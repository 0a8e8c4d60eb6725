"""The outcome of checking one pair of images."""

from dataclasses import dataclass, field, replace

from huesift.copies.evidence import Evidence
from huesift.copies.transform import IDENTITY, Polygon, Transform


@dataclass(frozen=True, slots=True)
class Verdict:
    """How two images relate."""

    kind: str  #: "identical", "same", "edited", "similar", "different" or "unverified"
    score: float  #: agreement, from 0 to 1
    reason: str = ""  #: the evidence for `kind`, in words
    edits: tuple[str, ...] = ()
    warp: Transform = IDENTITY  #: takes points of the second image to the first
    better: int = 0  #: the one to keep: 1 the first, -1 the second, 0 either
    why: str = ""  #: what makes that one better
    detail: int = 0  #: which has more real detail: 1 the first, -1 the second, 0 neither
    #: The part that the two share, in shares of the first frame and of the second. Empty if no pixels were compared.
    regions: tuple[Polygon, Polygon] = ((), ())
    angle: float = 0.0  #: degrees by which the second is turned anticlockwise, after any left-right mirror
    #: Which of the two shows something that is no part of the shared picture, as a screenshot or a collage does.
    other_content: tuple[bool, bool] = (False, False)
    evidence: Evidence | None = field(default=None, compare=False, repr=False)  #: if it was asked for

    @property
    def is_copy(self) -> bool:
        """Whether both were made from one picture."""
        return self.kind in ("identical", "same", "edited")

    def swapped(self) -> "Verdict":
        """The same verdict, with the images the other way round."""
        return replace(
            self,
            warp=self.warp.inverse(),
            better=-self.better,
            detail=-self.detail,
            regions=self.regions[::-1],
            angle=self.angle if "mirror" in self.edits or self.angle == 180 else 0 - self.angle,
            other_content=self.other_content[::-1],
        )

"""The outcome of checking one pair of images."""

from dataclasses import dataclass, field, replace

from huesift.copies import transform
from huesift.copies.evidence import Evidence

#: (a, b, c, d, e, f): the point (x, y) of the second image lies at (ax + by + c, dx + ey + f) in the first.
#: Coordinates are shares of each whole, upright frame, from its top left corner.
Warp = tuple[float, float, float, float, float, float]
IDENTITY: Warp = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


def inverse(warp: Warp) -> Warp:
    """The way back. Here and in `chained`, the six terms may be arrays."""
    a, b, x, c, d, y = warp
    scale = 1 / ((a * d - b * c) + 1e-30)
    return d * scale, -b * scale, (b * y - d * x) * scale, -c * scale, a * scale, (c * x - a * y) * scale


def chained(after: Warp, before: Warp) -> Warp:
    """`before`, then `after`."""
    (a, b, x, c, d, y), (e, f, u, g, h, v) = after, before
    return a * e + b * g, a * f + b * h, a * u + b * v + x, c * e + d * g, c * f + d * h, c * u + d * v + y


def outline(warp: Warp) -> tuple[tuple[float, float], ...]:
    """The second image's corners in the first."""
    a, b, x, c, d, y = warp
    return tuple((a * u + b * v + x, c * u + d * v + y) for u, v in ((0, 0), (1, 0), (1, 1), (0, 1)))


@dataclass(frozen=True, slots=True)
class Verdict:
    """How two images relate."""

    kind: str  #: "identical", "same", "edited", "similar", "different" or "unverified"
    score: float  #: agreement, from 0 to 1
    reason: str = ""  #: the evidence for `kind`, in words
    edits: tuple[str, ...] = ()
    warp: transform.Transform = transform.IDENTITY  #: takes points of the second image to the first
    better: int = 0  #: the one to keep: 1 the first, -1 the second, 0 either
    why: str = ""  #: what makes that one better
    detail: int = 0  #: which has more real detail: 1 the first, -1 the second, 0 neither
    evidence: Evidence | None = field(default=None, compare=False, repr=False)  #: if it was asked for

    @property
    def is_copy(self) -> bool:
        """Whether both were made from one picture."""
        return self.kind in ("identical", "same", "edited")

    def swapped(self) -> "Verdict":
        """The same verdict, with the images the other way round."""
        return replace(
            self, warp=transform.Transform(*self.warp).inverse(), better=-self.better, detail=-self.detail
        )

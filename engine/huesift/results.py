"""What searches and sweeps return, and how long jobs report their progress."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from huesift.meta import LABEL, Meta

Level = Literal["identical", "same", "edited", "similar"]
#: Each level includes the ones before it.
LEVELS: tuple[Level, ...] = ("identical", "same", "edited", "similar")
#: What an audit looks for.
FAULTS = ("broken", "blank", "dark", "blurry", "tiny")

Result = TypeVar("Result")
#: Makes the HTML that shows some results as pictures.
Viewer = Callable[[Sequence[Any]], str]


class Viewable:
    """A result that a notebook shows as pictures, once an index has given it a viewer. That is not pickled."""

    __slots__ = ("_viewer",)

    def _repr_html_(self) -> str | None:
        return Results([self])._repr_html_()


class Results(list[Result]):
    """A list that a notebook shows as pictures, as it does a slice of it."""

    __slots__ = ()

    def __getitem__(self, at: Any) -> Any:
        found = list.__getitem__(self, at)
        return Results(found) if type(at) is slice else found

    def _repr_html_(self) -> str | None:
        images = (each for item in self for each in (item if isinstance(item, list) else [item]))
        viewer: Viewer | None = getattr(next(images, None), "_viewer", None)
        return None if viewer is None else viewer(self)


_set_viewer = vars(Viewable)["_viewer"].__set__  # results are frozen


def viewable(results: Sequence[Result], viewer: Viewer) -> list[Result]:
    for result in results:
        _set_viewer(result, viewer)
    return Results(results)


@dataclass(frozen=True, slots=True)
class Hit(Viewable):
    """One search result. `ranks` holds each voter's 1-based rank when the search was asked to explain."""

    key: str
    score: float
    id: int
    ranks: Mapping[str, int] = field(default_factory=dict)
    meta: Meta = field(default_factory=Meta)


@dataclass(frozen=True, slots=True, kw_only=True)
class Member(Viewable):
    """An indexed image, as it was when it was read."""

    key: str
    hash: str  #: XXH3-128 of the content, in hex
    size: int  #: bytes
    width: int
    height: int
    origin: str  #: "file", "archive", "url" or "caller"; only a "file" key is a local path
    reference: bool = False  #: on the `against` side
    meta: Meta = field(default_factory=Meta)


@dataclass(frozen=True, slots=True, kw_only=True)
class Copy(Member):
    """An image that was checked against a keeper or a query."""

    kind: str  #: one of `LEVELS`, or "unverified" when the pixels could not be read
    score: float
    edits: tuple[str, ...] = ()
    #: Key of the keeper, or of an earlier copy in the group, that this is identical to or the same as.
    same_as: str | None = None
    #: This image's four corners in the keeper's frame, as (x, y) shares of its width and height.
    outline: tuple[tuple[float, float], ...] = ()
    #: The part that the two share, as a polygon in this image's frame. Empty if no pixels were compared.
    region: tuple[tuple[float, float], ...] = ()
    keeper_region: tuple[tuple[float, float], ...] = ()  #: that part in the keeper's frame
    angle: float = 0.0  #: degrees by which this image is turned anticlockwise, after any left-right mirror
    #: Whether this image also shows something that is no part of the shared picture, as a collage or screenshot does.
    other_content: bool = False
    keeper_other_content: bool = False  #: the same, of the keeper
    #: Keys of the images outside its group that it shows too, such as the other photos of a collage.
    also_shows: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Audit(Member):
    """An image with a fault. The measures are None if its pixels could not be read."""

    faults: tuple[str, ...]  #: in the order of `FAULTS`
    reason: str = ""  #: what is wrong with a broken file
    brightness: float | None = None  #: of its brightest part, from 0 to 1
    contrast: float | None = None  #: between its most different parts, from 0 to 1
    sharpness: float | None = None  #: of its sharpest part; most photos have over 1


@dataclass(frozen=True, slots=True)
class Group(Viewable):
    """One image to keep, why, and its copies, each checked against it."""

    keeper: Member
    reason: str
    copies: tuple[Copy, ...]

    @property
    def keep(self) -> str:
        """The keeper's key."""
        return self.keeper.key

    @property
    def labels(self) -> tuple[str, ...]:
        """The distinct labels of the keeper and its copies, not counting pictures that are only similar."""
        members = (self.keeper, *(copy for copy in self.copies if copy.kind != "similar"))
        return tuple(dict.fromkeys(str(member.meta[LABEL]) for member in members if LABEL in member.meta))


@dataclass(frozen=True, slots=True)
class Admission:
    """What `add_if_new` did. It is true when the image was added."""

    added: bool
    copies: tuple[Copy, ...]

    def __bool__(self) -> bool:
        return self.added


#: Called with the stage's name, the items done so far, and their total once it is known.
Progress = Callable[[str, int, int | None], None]


def silent(stage: str, done: int, total: int | None) -> None:
    """The default: report nothing."""

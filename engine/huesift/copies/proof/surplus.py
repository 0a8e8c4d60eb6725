"""What one file holds that another is not shown to."""

from dataclasses import dataclass

#: The whole of `Surplus.picture` when nothing more is known than that the pixels differ.
OWN_PIXELS = ("pixels of its own",)
#: Among `Surplus.picture` of the file that the other was made from, though that one may hold more besides.
EARLIER = "the earlier generation"
#: The whole of `Surplus.picture` of a photo whose copy was only reduced, or only saved again.
MORE_PIXELS, FINER_DETAIL = ("more pixels",), ("finer detail",)


@dataclass(frozen=True, slots=True)
class Surplus:
    """What a file holds that the other is not shown to, in noun phrases that follow "has".

    An empty surplus is false, and means that the file can go if the other stays.
    """

    picture: tuple[str, ...] = ()
    """In its pixels: "more pixels", "other timing"."""
    extras: tuple[str, ...] = ()
    """Besides them: "GPS", "a second picture"."""

    def __bool__(self) -> bool:
        return bool(self.picture or self.extras)

"""How large an image may be, and the errors for one that is too large or cut short."""

from huesift.errors import ImageError

#: Above the 200 MP of the largest phone and medium-format cameras.
MAX_PIXELS = 250_000_000
#: Decoders pay for each row and column too, so a thin strip is not cheap.
MAX_SIDE = 1_000_000
#: Holds the largest picture as an uncompressed 16-bit RGBA TIFF.
MAX_BYTES = 2**31


def truncated(kind: str) -> ImageError:
    """The error for a file of this format that was cut short."""
    return ImageError(
        f"truncated {kind}: the data ends before the picture does; restore it from another copy"
    )


def is_damage(reason: str) -> bool:
    """Whether the reason for skipping a file says that it is broken, rather than too large or of a kind not read.

    Example:
        broken = [one.key for one in summary.skipped if huesift.is_damage(one.reason)]
    """
    return reason.startswith(
        ("damaged ", "truncated ", "the file is empty", "not a JPEG, PNG")
    ) or reason.endswith("has no pixels")


def check_size(width: int, height: int) -> None:
    """Refuse, before any pixel is decoded, an image with no pixels or too many."""
    if width <= 0 or height <= 0:
        raise ImageError(f"the image is {width}x{height} and so has no pixels")
    if width * height > MAX_PIXELS or width > MAX_SIDE or height > MAX_SIDE:
        raise ImageError(
            f"the image is {width}x{height}, over the limit of {MAX_PIXELS:,} pixels "
            f"or {MAX_SIDE:,} on a side: scale it down"
        )

"""Which directories of a TIFF file are its pages, and whether it is really a camera RAW file."""

from huesift.decode.limits import truncated
from huesift.decode.tags import Directory, Tags

_SUBFILE_TYPE, _COMPRESSION, _PHOTOMETRIC, _MAKE, _SUBDIRECTORIES, _DNG_VERSION = (
    254,
    259,
    262,
    271,
    330,
    50706,
)
#: Bits of the subfile type for a reduced copy and a mask, which are not pages.
_NOT_A_PAGE = 0b101
#: A colour filter array, and linear sensor data.
_RAW_PHOTOMETRICS = frozenset({32803, 34892})
#: Sony's, Samsung's, Nikon's, Kodak's and Pentax's own compressions.
_RAW_COMPRESSIONS = frozenset({32767, 32769, 32770, 32772, 34713, 65000, 65535})
#: RAW files keep the sensor data in one of their first few sub-directories.
_SEARCHED_SUBDIRECTORIES = 8


def directories(tags: Tags) -> list[Directory]:
    """The main chain of directories."""
    found: dict[int, Directory] = {}
    at = tags.first
    while at and at not in found:
        directory, following = tags.directory(at)
        if at >= len(tags.data):
            raise truncated("TIFF")
        found[at], at = directory, following
    chain = [directory for directory in found.values() if directory]
    if not chain:
        raise truncated("TIFF")
    return chain


def is_raw_file(data: bytes) -> bool:
    """Whether a file that starts as a TIFF does is a camera's RAW file."""
    tags = Tags(data)
    # The first directory is asked first: some RAW files have a chain that leads nowhere.
    return is_raw(tags, tags.directory(tags.first)[0]) or any(
        is_raw(tags, each) for each in directories(tags)[1:]
    )


def is_raw(tags: Tags, directory: Directory) -> bool:
    """Whether the directory holds or points to sensor data. Its own pixels may be a mere preview."""
    below = tags.numbers(directory, _SUBDIRECTORIES)[:_SEARCHED_SUBDIRECTORIES]
    if _DNG_VERSION in directory or (
        below and _MAKE in directory and tags.number(directory, _SUBFILE_TYPE) & 1
    ):
        return True
    return any(
        tags.number(each, _PHOTOMETRIC) in _RAW_PHOTOMETRICS
        or tags.number(each, _COMPRESSION) in _RAW_COMPRESSIONS
        for each in [directory, *(tags.directory(at)[0] for at in below)]
    )


def pages_of(tags: Tags, chain: list[Directory]) -> dict[int, Directory]:
    """The directories that are decoded as frames, by their place in the chain."""
    pages = {at: page for at, page in enumerate(chain) if not tags.number(page, _SUBFILE_TYPE) & _NOT_A_PAGE}
    return pages or {0: chain[0]}

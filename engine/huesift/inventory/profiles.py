"""Colour profiles, compared by what they do to colours, so that two spellings of Display P3 are equal."""

import functools
import io
from collections.abc import Hashable
from itertools import product

from huesift.inventory.holdings import Approximate, Inventory, digest

PROFILE = "a colour profile"

#: A collection has a handful of distinct profiles, and some are half a megabyte.
_CACHED_PROFILES = 32
#: Levels of 255 by which the editions of one profile differ, near the edge of the sRGB gamut.
_TOLERANCE = 4
#: The levels of each band in the colours that are tried.
_LEVELS = (24, 96, 128, 160, 232)
#: A larger profile stands for itself, so that the cache stays small.
_MAX_BYTES = 1 << 20
#: Trying a profile takes about as long as reading this many blocks.
_STEPS = 10_000
_MODES = {b"RGB ": "RGB", b"GRAY": "L"}
#: H.273 primaries that are sRGB's, unspecified, or those of standard video, which viewers treat alike.
_PLAIN_PRIMARIES = frozenset({0, 1, 2, 5, 6})
#: H.273 transfer curves that viewers treat as sRGB's.
_PLAIN_TRANSFERS = frozenset({0, 1, 2, 6, 13})


def hold_profile(found: Inventory, profile: bytes) -> None:
    """Record an ICC profile, unless it is sRGB, which is what a picture without one is taken for."""
    identity = digest(profile)
    if not profile or found.knows(identity):
        return
    found.show(identity, True)
    found.step(_STEPS)
    if (effect := _effect_of_profile(profile) if len(profile) <= _MAX_BYTES else identity) is not None:
        found.hold(PROFILE, PROFILE, effect)


def hold_code_points(found: Inventory, primaries: int, transfer: int) -> None:
    """Record a colour space that is given by its ITU-T H.273 numbers."""
    plain_curve = transfer in _PLAIN_TRANSFERS
    if not (plain_curve and primaries in _PLAIN_PRIMARIES):
        found.step(_STEPS)
        effect = _effect((primaries, 13), "RGB") if plain_curve else None
        found.hold(PROFILE, PROFILE, effect or (primaries, transfer))


@functools.lru_cache(_CACHED_PROFILES)
def _effect_of_profile(profile: bytes) -> Hashable:
    """None for sRGB. A profile that cannot be tried on colours stands for itself."""
    from PIL import ImageCms

    mode = _MODES.get(profile[16:20])
    if mode is None:
        return digest(profile)
    try:
        ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return digest(profile)
    return _effect(profile, mode)


@functools.lru_cache(_CACHED_PROFILES)
def _effect(profile: bytes | tuple[int, int], mode: str) -> Approximate | None:
    """The sRGB values of a grid of colours, or None if the profile leaves them as they are."""
    from PIL import Image

    from huesift.decode.colour import CodePoints, conversion

    convert = conversion(profile if isinstance(profile, bytes) else CodePoints(*profile), mode)
    if convert is None:
        return None
    grid = bytes(level for colour in product(_LEVELS, repeat=len(mode)) for level in colour)
    shown = convert(Image.frombytes(mode, (len(grid) // len(mode), 1), grid))
    return Approximate(tuple(shown.tobytes()), absolute=_TOLERANCE)

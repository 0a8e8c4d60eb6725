"""The header of a JPEG XL codestream (ISO/IEC 18181-1): size, orientation, depth, channels and colour space."""

import functools
from typing import NamedTuple

import imagecodecs

from huesift.decode.colour import PRIMARIES, CodePoints, Profile
from huesift.decode.limits import truncated

#: Width over height, by the number that stands in for the width.
_RATIOS = ((0, 0), (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_ALPHA, _SPOT_COLOUR, _BLACK, _FILTER_ARRAY = 0, 2, 4, 5
_GRAY, _XYB = 1, 2
#: A white point or primaries that are given as numbers.
_CUSTOM = 2
#: JPEG XL's P3 primaries, which with its default white are H.273's Display P3.
_P3, _DISPLAY_P3 = 11, 12
_D65, _LINEAR, _SRGB_CURVE = (0.3127, 0.3290), 8, 13
#: The power that stands in for the sRGB curve beside custom primaries.
_SRGB_GAMMA = 2.2


class Header(NamedTuple):
    """What is needed to show the samples that libjxl gives."""

    size: tuple[int, int]
    orientation: int = 1
    is_animated: bool = False
    bits: int = 8
    channels: int = 0  #: besides the colours
    alpha: str = ""  #: "A", "a" if it is premultiplied, or empty
    has_black: bool = False
    is_lossy: bool = True
    is_gray: bool = False
    profile: Profile = None


class _Bits:
    """Reads fields from the lowest bit up."""

    def __init__(self, data: bytes) -> None:
        self._number, self._left = int.from_bytes(data, "little"), 8 * len(data)

    def take(self, count: int = 1) -> int:
        if count > self._left:
            raise truncated("JPEG XL")
        value = self._number & (1 << count) - 1
        self._number, self._left = self._number >> count, self._left - count
        return value

    def choice(self, *codings: int | tuple[int, int]) -> int:
        """Two bits pick one of four codings: a constant, or a number of bits and what is added to them."""
        coding = codings[self.take(2)]
        return coding if isinstance(coding, int) else self.take(coding[0]) + coding[1]

    def enum(self) -> int:
        return self.choice(0, 1, (4, 2), (6, 18))


def read_header(stream: bytes) -> Header:
    """Parse the start of a codestream. A set bit before a group of fields means that all have their defaults."""
    bits = _Bits(stream[2:])
    header = Header(_size(bits))
    if bits.take():
        return header
    if bits.take():
        header = header._replace(orientation=bits.take(3) + 1, is_animated=_skip_to_depth(bits))
    depth = _depth(bits)
    bits.take()  # whether 16-bit buffers suffice
    channels = [_channel(bits) for _ in range(bits.choice(0, 1, (4, 2), (12, 1)))]
    alpha = next(("Aa"[premultiplied] for kind, premultiplied in channels if kind == _ALPHA), "")
    has_black, is_lossy = any(kind == _BLACK for kind, _ in channels), bool(bits.take())
    return Header(*header[:3], depth, len(channels), alpha, has_black, is_lossy, *_colour(bits, is_lossy))


def _size(bits: _Bits) -> tuple[int, int]:
    small = bits.take()

    def side() -> int:
        return 8 * (bits.take(5) + 1) if small else bits.choice((9, 1), (13, 1), (18, 1), (30, 1))

    height, (wide, high) = side(), _RATIOS[bits.take(3)]
    return height * wide // high if high else side(), height


def _skip_to_depth(bits: _Bits) -> bool:
    """Pass over the size to show it at, a preview's size and the clock. Returns whether it is animated."""
    if bits.take():
        _size(bits)
    if bits.take():
        eighths = bits.take()
        codings = (16, 32, (5, 1), (9, 33)) if eighths else ((6, 1), (8, 65), (10, 321), (12, 1345))
        bits.choice(*codings)
        if not bits.take(3):
            bits.choice(*codings)
    if not bits.take():
        return False
    bits.choice(100, 1000, (10, 1), (30, 1))  # ticks...
    bits.choice(1, 1001, (8, 1), (10, 1))  # ...in so many seconds
    bits.choice(0, (3, 0), (16, 0), (32, 0))  # plays
    bits.take()  # whether frames have time codes
    return True


def _depth(bits: _Bits) -> int:
    if not bits.take():
        return bits.choice(8, 10, 12, (6, 1))
    depth = bits.choice(32, 16, 24, (6, 1))
    bits.take(4)  # a float's exponent
    return depth


def _channel(bits: _Bits) -> tuple[int, int]:
    """The kind of a further channel, and whether it is premultiplied alpha."""
    if bits.take():
        return _ALPHA, 0
    kind = bits.enum()
    _depth(bits)
    bits.choice(0, 3, 4, (3, 1))  # subsampling
    bits.take(8 * bits.choice(0, (4, 0), (5, 16), (10, 48)))  # name
    if kind == _SPOT_COLOUR:
        bits.take(64)
    elif kind == _FILTER_ARRAY:
        bits.choice(1, (2, 0), (4, 3), (8, 19))
    return kind, bits.take() if kind == _ALPHA else 0


def _colour(bits: _Bits, is_lossy: bool) -> tuple[bool, Profile]:
    """Whether the picture is gray, and the colour space of the samples that libjxl gives."""
    if bits.take():
        return False, None
    has_icc, space = bits.take(), bits.enum()
    if has_icc or space == _XYB:
        # An ICC profile is entropy-coded, and is not read. libjxl gives a lossy picture in linear sRGB.
        return space == _GRAY, CodePoints(1, _LINEAR) if is_lossy else None
    white = _point(bits) if bits.enum() == _CUSTOM else _D65
    primaries = 1 if space == _GRAY else bits.enum()
    points = [_point(bits) for _ in range(3)] if primaries == _CUSTOM else None
    primaries = _DISPLAY_P3 if primaries == _P3 else primaries
    gamma, curve = (1e7 / bits.take(24), _SRGB_CURVE) if bits.take() else (0, bits.enum())
    if not points and (not gamma or abs(gamma - _SRGB_GAMMA) < 0.01):
        return space == _GRAY, CodePoints(primaries, curve)
    points = points or list(zip(*PRIMARIES.get(primaries, PRIMARIES[1]), strict=True))
    return space == _GRAY, _matrix_profile(
        white, sum(points, ()), gamma or (1 if curve == _LINEAR else _SRGB_GAMMA)
    )


def _point(bits: _Bits) -> tuple[float, float]:
    """A chromaticity. The lowest bit of each coordinate is its sign."""
    x, y = (bits.choice((19, 0), (19, 2**19), (20, 2**20), (21, 2**21)) for _ in range(2))
    return (x >> 1 ^ -(x & 1)) / 1e6, (y >> 1 ^ -(y & 1)) / 1e6


@functools.lru_cache(32)
def _matrix_profile(white: tuple[float, float], primaries: tuple[float, ...], gamma: float) -> bytes:
    """Cached, since each new profile holds the time and would need a colour transform of its own."""
    return imagecodecs.cms_profile("rgb", whitepoint=white, primaries=primaries, gamma=gamma)

"""A large JPEG at an eighth of its size, from its DC terms alone: several times faster than libjpeg-turbo.

Only plain files are taken: 8-bit Huffman-coded gray or YCbCr, whole and with no fault. Anything else is declined,
and the library then reads or refuses it.
"""

import functools
import struct
from typing import Any, NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from huesift.decode.picture import Pixels
from huesift.decode.segments import JPEG_END, jpeg_segments
from huesift_kernels.jpeg import tables
from huesift_kernels.jpeg.blocks import LANES, find_blocks
from huesift_kernels.jpeg.pixels import SPARE, read_differences, sum_differences, to_rgb
from huesift_kernels.jpeg.stream import PADDING, unstuff

_SEQUENTIAL, _PROGRESSIVE = (0xC0, 0xC1), 0xC2
_HUFFMAN, _SCAN, _QUANTISATION, _RESTART, _COMMENT = 0xC4, 0xDA, 0xDB, 0xDD, 0xFE
_APPLICATION = range(0xE0, 0xF0)
#: Luminance blocks across and down an MCU, as a frame header packs them: 4:4:4, 4:2:2, 4:4:0 and 4:2:0.
_SAMPLINGS = (0x11, 0x21, 0x12, 0x22)
#: Bit positions are kept in 32 bits.
_MAX_BYTES = 1 << 28
#: An 8-bit picture's DC terms are within this of 0 once dequantised, with room for the coarsest quantiser.
_MAX_TERM = 1024 + 256
#: The unwritten part of an interrupted copy. In a progressive file's later scans nothing else would notice it.
_HOLE = bytes(128)

#: The bodies of a DC and an AC Huffman table. A progressive scan of DC terms has no AC table.
_Tables = tuple[bytes, bytes | None]


class _Declined(Exception):
    """The file is not a plain one."""


def _require(condition: object) -> None:
    if not condition:
        raise _Declined


class _Component(NamedTuple):
    number: int
    across: int  #: blocks in an MCU
    down: int
    quantiser: int  #: which table


def mean_pixels(data: bytes) -> Pixels | None:
    """The RGB of each 8x8 block as stored, before any turn or profile; None if the file is declined."""
    try:
        _require(len(data) < _MAX_BYTES and simplejpeg.decode_jpeg_header(data)[2] in ("Gray", "YCbCr"))
        return _Reader(data).read()
    except (_Declined, LookupError, ValueError, struct.error):
        return None


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._huffman: dict[int, bytes] = {}
        self._quantisers: dict[int, int] = {}  # each table's DC step
        self._interval = 0
        self._scales = np.zeros((3, 2), np.int32)  # as `to_rgb` takes them
        self._components: dict[int, _Component] = {}
        self._unread: set[int] = set()

    def read(self) -> Pixels:
        data, at = self._data, 2
        while True:
            marker, start, end = next(jpeg_segments(data, at), (0, -1, 0))
            _require(start == at and end <= len(data))
            if marker == JPEG_END:
                break
            body, at = data[start + 4 : end], end
            if marker == _SCAN:
                at = self._scan(body, end)
            elif marker in (*_SEQUENTIAL, _PROGRESSIVE):
                self._frame(body, progressive=marker == _PROGRESSIVE)
            elif marker in (_HUFFMAN, _QUANTISATION):
                self._tables(body, marker)
            elif marker == _RESTART:
                (self._interval,) = struct.unpack(">H", body)
            else:
                _require(marker in _APPLICATION or marker == _COMMENT)
        _require(self._components and not self._unread)
        for plane, step in zip(self._planes, self._scales[:, 0].tolist(), strict=True):
            _require(max(int(plane.max()), -int(plane.min())) * step <= _MAX_TERM)
        rows, columns = self._blocks
        pixels = np.empty(3 * (rows * columns + SPARE), np.uint8)
        to_rgb(self._planes, self._scales, self._luma.across - 1, self._luma.down - 1, self._blocks, pixels)
        return pixels[: -3 * SPARE].reshape(rows, columns, 3)

    def _frame(self, body: bytes, *, progressive: bool) -> None:
        precision, height, width, count = struct.unpack_from(">BHHB", body)
        _require(precision == 8 and count in (1, 3) and len(body) == 6 + 3 * count and not self._components)
        for number, (name, sampling, quantiser) in enumerate(struct.iter_unpack("BBB", body[6:])):
            _require(sampling in _SAMPLINGS[: 1 if number else None])
            self._components[name] = _Component(number, sampling >> 4, sampling & 15, quantiser)
        _require(len(self._components) == count and width and height)
        self._progressive, self._unread = progressive, set(self._components)
        self._luma = luma = self._components[body[6]]
        self._blocks = -(-height // 8), -(-width // 8)
        self._mcus = rows, columns = -(-height // (8 * luma.down)), -(-width // (8 * luma.across))
        _require(rows * columns <= 8 * len(self._data))  # a block takes a bit at least
        self._planes = np.zeros((3, rows * luma.down + 1, max(columns * luma.across, SPARE)), np.int16)

    def _tables(self, body: bytes, marker: int) -> None:
        while body:
            if marker == _HUFFMAN:
                size = 17 + sum(body[1:17])
                self._huffman[body[0]] = body[1:size]
            else:
                size, self._quantisers[body[0]] = 65, body[1]
            _require(size <= len(body) and body[0] & ~(0x10 if marker == _HUFFMAN else 0) < 4)
            body = body[size:]

    def _scan(self, header: bytes, start: int) -> int:
        """Read a scan that holds the first bits of DC terms, and pass over any other. Returns where it ends."""
        _require(self._components and header[0] and len(header) == 4 + 2 * header[0])
        names, (first, last, bits) = header[1:-3:2], header[-3:]
        if self._progressive and (first or bits >> 4):
            end = next(jpeg_segments(self._data, start), (0, -1, 0))[1]
            _require(
                end >= start and self._unread.isdisjoint(names) and self._data.find(_HOLE, start, end) < 0
            )
            return end
        _require((last == 0 and bits <= 1) if self._progressive else (first, last, bits) == (0, 63, 0))
        _require(
            list(names) == [name for name in self._components if name in self._unread.intersection(names)]
        )
        self._unread.difference_update(names)

        components, grid = [self._components[name] for name in names], self._mcus
        if components == [self._luma]:  # a scan of one component takes its blocks row by row
            components, grid = [self._luma._replace(across=1, down=1)], self._blocks
        codes = [
            (self._huffman[both >> 4], None if self._progressive else self._huffman[0x10 | both & 15])
            for both, component in zip(header[2:-3:2], components, strict=True)
            for _ in range(component.across * component.down)
        ]
        interval = self._interval or grid[0] * grid[1]
        differences, end = _differences(self._data, start, codes, grid, interval)
        first = 0
        for number, across, down, quantiser in components:
            sum_differences(differences, first, across, down, interval, self._planes[number])
            first, step = first + across * down, self._quantisers[quantiser]
            self._scales[number] = (
                step << bits,
                4 + step * bits // 2,
            )  # a bit left to a later scan averages a half
        return end


def _differences(
    data: bytes, start: int, codes: list[_Tables], grid: tuple[int, int], interval: int
) -> tuple[NDArray[np.int16], int]:
    """A scan's DC differences as (MCU rows, MCU columns, blocks), and its end. Each block of an MCU has its `codes`."""
    distinct = tuple(dict.fromkeys(codes))
    pairs, mcus = tuple(map(distinct.index, codes)), grid[0] * grid[1]
    automaton = _automaton(distinct, pairs)
    stream, bounds = (
        np.empty(len(data) - start + PADDING, np.uint8),
        np.empty(-(-mcus // interval) + 1, np.int64),
    )
    end = unstuff(np.frombuffer(data, np.uint8), start, stream, bounds)
    _require(end >= 0)
    stream[bounds[-1] // 8 :][:PADDING] = 0
    starts, blocks = np.empty(1 + LANES * mcus * len(pairs), np.uint32), interval * len(pairs)
    _require(find_blocks(stream, automaton, bounds, blocks, len(pairs), starts[1:]))
    starts[::blocks][: len(bounds) - 1] = bounds[:-1]  # any other block starts where the one before it ends
    differences = np.empty((*grid, len(pairs)), np.int16)
    read_differences(stream, automaton[0], starts, np.array(pairs, np.int64), differences.ravel())
    return differences, end


@functools.lru_cache(maxsize=8)
def _automaton(
    pairs: tuple[_Tables, ...], components: tuple[int, ...]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The flat symbols, steps and states for some pairs of DC and AC tables. Cameras reuse a few."""
    symbols = np.zeros((len(pairs), 2, 1 << tables.LONGEST_CODE), np.uint32)
    for (dc, ac), out in zip(pairs, symbols, strict=True):
        _fill_symbols(dc, out[0], dc_passes=tables.END_OF_BLOCK if ac is None else 1)
        if ac is not None:
            _fill_symbols(ac, out[1])
    steps = np.empty((len(pairs), tables.KINDS, 1 << tables.WINDOW), np.uint16)
    states = np.empty((len(components), tables.BLOCK_STATES), np.uint32)
    tables.build_automaton(symbols, np.array(components, np.int64), steps, states)
    return symbols.ravel(), steps.ravel(), states.ravel()


def _fill_symbols(table: bytes, out: NDArray[np.uint32], dc_passes: int = 0) -> None:
    """For any 16 bits, the symbol that they start with. A table is 16 counts of codes, then its symbols."""
    lengths = np.repeat(np.arange(1, 17), list(table[:16]))
    runs, sizes = np.divmod(np.frombuffer(table, np.uint8, offset=16).astype(np.int64), 16)
    spans = 1 << tables.LONGEST_CODE - lengths
    _require(len(lengths) <= 256 and spans.sum() < len(out) and not (dc_passes and runs.any()))
    passed = dc_passes or np.where((sizes == 0) & (runs < 15), tables.END_OF_BLOCK, runs + 1)
    out[: spans.sum()] = np.repeat((lengths << 16 | passed << 8 | lengths + sizes).astype(np.uint32), spans)

"""Find the bit at which each block of a scan starts.

One decoder waits on its own chain of loads and shifts, so four run in one loop. They take four restart intervals, or
else the four quarters of the scan. Huffman codes resynchronise: a decoder that starts at a guess soon falls into step
with the true one, and from the first block on which they agree, its work is the true one's.

Every step uses 1 to MAX_STEP bits and ends at most one block. No step starts at or past a lane's last bit, or with
its list of blocks full, and that bounds every index.
"""

from typing import Any

import numpy as np

from huesift_kernels.jit import Array, inline, kernel, routine
from huesift_kernels.jpeg.stream import peek
from huesift_kernels.jpeg.tables import (
    AFTER_FAULT,
    AT_START,
    END_OF_BLOCK,
    ENDED_SHIFT,
    KINDS,
    LONGEST_CODE,
    MAX_STEP,
    NUMBER_MASK,
    TABLE_SHIFT,
    WINDOW,
)
from huesift_kernels.stack import local

LANES = 4
_FENCES = LANES + 1
#: Flat arrays: the stream, the symbols, the steps and the states of `tables`, and the bit at which each block ends.
Scan = tuple[Array, Array, Array, Array, Array]
#: A decoder: its bit, its state, and the place in the list of the block that it is reading.
Lane = tuple[int, Any, Any]
#: The bits before a scan's end that no guessing decoder reads, so that none takes the padding for a fault.
_TAIL = 64


@inline
def _step(scan: Scan, lane: Lane, faults: Array, number: int) -> Lane:
    """A fault ends the block, and its bit is left in `faults[number]`."""
    stream, symbols, steps, states, ends = scan
    position, state, block = lane
    step = np.int64(steps[np.uint64((state >> TABLE_SHIFT) + peek(stream, position, WINDOW))])
    if not step:  # a long code, or a fault
        pair, kind = divmod(state >> TABLE_SHIFT + WINDOW, KINDS)
        table = 2 * pair + (kind != AT_START)
        step = np.int64(symbols[table << LONGEST_CODE | peek(stream, position, LONGEST_CODE)] & 0xFFFF)
        if not step or kind == AFTER_FAULT:
            step, faults[number] = np.int64(END_OF_BLOCK << 8 | 1), position
    position += step & 0xFF  # type: ignore[assignment]
    state = np.int64(states[np.uint64((state & NUMBER_MASK) + (step >> 8))])
    ends[np.uint64(block)] = position
    return position, state, block + (state >> ENDED_SHIFT & 1)


@routine
def _walk(scan: Scan, lane: Lane, last_bit: int, last_block: int, faults: Array, number: int) -> Lane:
    while lane[0] < last_bit and lane[2] < last_block:
        lane = _step(scan, lane, faults, number)
    return lane


@routine
def _walk_together(scan: Scan, bits: Array, blocks: Array, faults: Array) -> tuple[Lane, Lane, Lane, Lane]:
    """Decode from each `bits[n]` to the next, or until the list is full from `blocks[n]` to the next."""
    state = np.int64(scan[3][0])
    a, b = (bits[0], state, blocks[0]), (bits[1], state, blocks[1])
    c, d = (bits[2], state, blocks[2]), (bits[3], state, blocks[3])
    faults[0] = faults[1] = faults[2] = faults[3] = -1
    while True:
        room = min(blocks[1] - a[2], blocks[2] - b[2], blocks[3] - c[2], blocks[4] - d[2])
        safe = min(room, min(bits[1] - a[0], bits[2] - b[0], bits[3] - c[0], bits[4] - d[0]) // MAX_STEP)
        if safe <= 0:
            break
        for _ in range(safe):
            a, b = _step(scan, a, faults, 0), _step(scan, b, faults, 1)
            c, d = _step(scan, c, faults, 2), _step(scan, d, faults, 3)
    a, b = _walk(scan, a, bits[1], blocks[1], faults, 0), _walk(scan, b, bits[2], blocks[2], faults, 1)
    return a, b, _walk(scan, c, bits[3], blocks[3], faults, 2), _walk(scan, d, bits[4], blocks[4], faults, 3)


@inline
def _is_whole(lane: Lane, last_bit: int, last_block: int, fault: int) -> bool:
    return fault < 0 and lane[2] == last_block and last_bit - 8 < lane[0] <= last_bit


@routine
def _by_intervals(scan: Scan, bounds: Array, interval: int, count: int) -> bool:
    bits, blocks, faults = local(np.int64, _FENCES), local(np.int64, _FENCES), local(np.int64, LANES)
    for first in range(0, len(bounds) - 1, LANES):
        for n in range(LANES + 1):
            bits[n], blocks[n] = bounds[min(first + n, len(bounds) - 1)], min((first + n) * interval, count)
        for n, lane in enumerate(_walk_together(scan, bits, blocks, faults)):
            if not _is_whole(lane, bits[n + 1], blocks[n + 1], faults[n]):
                return False
    return True


@routine
def _by_quarters(scan: Scan, length: int, mcu: int, count: int) -> bool:
    bits, blocks, faults = local(np.int64, _FENCES), local(np.int64, _FENCES), local(np.int64, LANES)
    for n in range(LANES + 1):
        bits[n], blocks[n] = max(length - _TAIL, 0) * n // LANES, n * count
    lanes, ends = _walk_together(scan, bits, blocks, faults), scan[4]
    true = lanes[0]
    for n in range(1, LANES):
        guess, at = lanes[n], blocks[n]
        while true[0] < bits[n + 1] and true[2] < count:
            true = _walk(scan, true, length, true[2] + 1, faults, 0)
            while at < guess[2] and ends[at] < true[0]:
                at += 1
            # Both have ended the same block of an MCU at one bit, and the guess met no fault from there on.
            if at < guess[2] and ends[at] == true[0] > faults[n] and (at + 1 - true[2]) % mcu == 0:
                gained = guess[2] - at - 1
                if true[2] + gained > count or not true[1] >> ENDED_SHIFT & 1:
                    return False
                for each in range(gained):
                    ends[true[2] + each] = ends[at + 1 + each]
                true = guess[0], guess[1], true[2] + gained
                break
    return _is_whole(_walk(scan, true, length, count, faults, 0), length, count, faults[0])


@kernel("ends")
def find_blocks(
    stream: Array, tables: tuple[Array, Array, Array], bounds: Array, interval: int, mcu: int, ends: Array
) -> bool:
    """Put the bit at which each block ends in the first of the LANES equal parts of uint32 `ends`.

    A part has one place for each block of the scan. A restart interval has `interval` blocks, an MCU has `mcu`, and
    `bounds` is from `unstuff`. Returns whether the data holds exactly those blocks, with no fault.
    """
    scan, count = (stream, tables[0], tables[1], tables[2], ends), len(ends) // LANES
    if len(bounds) > 2:
        return _by_intervals(scan, bounds, interval, count)
    return _by_quarters(scan, bounds[1], mcu, count)

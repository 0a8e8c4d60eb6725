"""Huffman decoding as an automaton that passes over several symbols a step.

A *step* is 16 bits: the bits that it uses, then above them the coefficients that it passes. A step of 0 is none.
A *state* says which block of the MCU is being read, and how far. It holds its own number, the offset of its table of
steps, and whether a block has just ended.
"""

from huesift_kernels.jit import Array, kernel

#: Tables of steps are indexed by this many bits, and tables of single symbols by the longest code's 16.
WINDOW, LONGEST_CODE = 12, 16
#: No step uses more bits: a code, and the 15 bits of value that a symbol can name.
MAX_STEP = LONGEST_CODE + 15
#: The coefficients that an end of block passes. With the at most 63 + 32 before it, that stays under 256.
END_OF_BLOCK = 128
#: Each block of an MCU has this many states.
BLOCK_STATES = 256
#: Steps of several symbols pass fewer coefficients than this before their last symbol.
_MAX_RUN = 16
#: A component's tables of steps: at the start of a block, in its midst, near its end, and after a fault.
AT_START, _MIDST, _NEAR_END, AFTER_FAULT, KINDS = range(5)
#: The fields of a state above its number.
NUMBER_MASK, ENDED_SHIFT, TABLE_SHIFT = 0xFFF, 12, 13


@kernel("steps", "states")
def build_automaton(symbols: Array, components: Array, steps: Array, states: Array) -> None:
    """Fill uint16 `steps` (pairs, KINDS, 2 ** WINDOW) and uint32 `states` (blocks, BLOCK_STATES).

    `symbols` (pairs, 2, 2 ** LONGEST_CODE) gives `step | code length << 16` of the DC and the AC symbol that some bits
    start with, or 0. `components` names the pair of tables for each block of the MCU, of which there are at most 16.
    `states[block, coefficient]` is the state on reaching that coefficient.
    """
    for pair in range(len(symbols)):
        for kind in range(KINDS):
            for window in range(1 << WINDOW):
                used = passed = 0
                while (
                    kind != AFTER_FAULT and used < WINDOW and passed < (1 if kind == _NEAR_END else _MAX_RUN)
                ):
                    code = window << LONGEST_CODE - WINDOW + used & (1 << LONGEST_CODE) - 1
                    symbol = symbols[pair, int(kind != AT_START or used > 0), code]
                    if not symbol or used + (symbol >> 16) > WINDOW:
                        break
                    used, passed = used + (symbol & 0xFF), passed + (symbol >> 8 & 0xFF)
                steps[pair, kind, window] = passed << 8 | used
    for block in range(len(components)):
        for reached in range(BLOCK_STATES):
            ended = reached == 64 or reached >= END_OF_BLOCK
            owner, coefficient = ((block + 1) % len(components), 0) if ended else (block, min(reached, 64))
            if coefficient == 64:  # a run went past the last coefficient
                kind = AFTER_FAULT
            else:
                kind = AT_START if not coefficient else _MIDST if coefficient + _MAX_RUN <= 64 else _NEAR_END
            table = components[owner] * KINDS + kind << WINDOW
            states[block, reached] = (
                table << TABLE_SHIFT | ended << ENDED_SHIFT | owner * BLOCK_STATES + coefficient
            )

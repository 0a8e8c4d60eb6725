"""GIF: the blocks are walked here, and Pillow expands each frame."""

import struct
from dataclasses import dataclass

from PIL import Image

from huesift.decode.frames import Contents, Disposal, Patch, animate
from huesift.decode.limits import truncated
from huesift.decode.picture import UNKNOWN_QUALITY
from huesift.decode.segments import GIF_IMAGE, gif_blocks, gif_palette_size

_GRAPHIC_CONTROL, _INTERLACED = 0xF9, 0x40
_DISPOSALS = {2: Disposal.CLEAR, 3: Disposal.RESTORE}
_GRAYS = bytes(level for level in range(256) for _ in "RGB")


@dataclass(frozen=True, slots=True)
class _Block:
    """One frame, still compressed."""

    corner: tuple[int, int]
    size: tuple[int, int]
    interlaced: bool
    palette: bytes
    control: bytes
    codes: memoryview


def read(data: bytes) -> Contents:
    """Find the frames."""
    try:
        width, height, flags = struct.unpack_from("<HHB", data, 6)
        blocks = _blocks(data, _palette(data, 13, flags))
        first = blocks[0]
    except (IndexError, struct.error):
        raise truncated("GIF") from None
    # Browsers grow the canvas for a first frame that overhangs it, and clip later ones.
    size = max(width, first.corner[0] + first.size[0]), max(height, first.corner[1] + first.size[1])
    largest = max([size, *(block.size for block in blocks)], key=lambda sides: sides[0] * sides[1])
    frames = animate(size, (_patch(block, len(blocks) > 1) for block in blocks))
    return Contents(largest, frames, len(blocks), 8, UNKNOWN_QUALITY)


def _palette(data: bytes, at: int, flags: int) -> bytes:
    return data[at : at + gif_palette_size(flags)]


def _blocks(data: bytes, shared_palette: bytes) -> list[_Block]:
    blocks, control = [], bytes(4)
    for kind, start, end in gif_blocks(data):
        if kind == _GRAPHIC_CONTROL:
            control = data[start + 1 : start + 5]
        elif kind == GIF_IMAGE:
            left, top, width, height, flags = struct.unpack_from("<HHHHB", data, start)
            own_palette = _palette(data, start + 9, flags)
            palette, codes = (
                own_palette or shared_palette or _GRAYS,
                memoryview(data)[start + 9 + len(own_palette) : end],
            )
            blocks.append(
                _Block((left, top), (width, height), bool(flags & _INTERLACED), palette, control, codes)
            )
            control = bytes(4)
    return blocks


def _patch(block: _Block, animated: bool) -> Patch:
    codes = block.codes
    image = Image.frombytes("P", block.size, bytes(codes[1:]), "gif", codes[0], block.interlaced, -1)
    image.putpalette(block.palette)
    flags, hundredths, clear_index = struct.unpack("<BHB", block.control)
    if flags & 1:
        image.info["transparency"] = clear_index
    disposal = _DISPOSALS.get(flags >> 2 & 7, Disposal.KEEP)
    return Patch(image, block.corner, True, disposal, 10 * hundredths if animated else None)

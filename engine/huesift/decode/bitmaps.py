"""BMP and TGA, through Pillow's plugins."""

import io

from PIL import BmpImagePlugin, Image, ImageFile, TgaImagePlugin

from huesift.decode.frames import Contents, Frame, Frames
from huesift.decode.limits import truncated
from huesift.decode.picture import LOSSLESS, UNKNOWN_QUALITY
from huesift.errors import ImageError


class _WholeFile(io.BytesIO):
    """Raises at the end of the data, where Pillow would stop quietly under LOAD_TRUNCATED_IMAGES."""

    def __init__(self, data: bytes, kind: str) -> None:
        super().__init__(data)
        self._length, self._kind = len(data), kind

    def read(self, size: int | None = -1, /) -> bytes:
        if self.tell() >= self._length:
            raise truncated(self._kind)
        return super().read(size)


def open_with(plugin: type[ImageFile.ImageFile], data: bytes, kind: str) -> ImageFile.ImageFile:
    """Read the header. `Image.open` is not used: it would apply the host's MAX_IMAGE_PIXELS."""
    try:
        return plugin(_WholeFile(data, kind))
    except (OSError, SyntaxError, NotImplementedError) as error:
        raise ImageError(f"the {kind} is damaged or of a rare kind ({error}): save it as PNG") from error


def read(data: bytes) -> Contents:
    """Read the header."""
    is_bmp = data.startswith(b"BM")
    if is_bmp:
        image = open_with(BmpImagePlugin.BmpImageFile, data, "BMP")
    else:
        image = open_with(TgaImagePlugin.TgaImageFile, data, "TGA")

    def frames() -> Frames:
        image.load()
        yield Frame(image if is_bmp or _uses_alpha(image, data) else image.convert("RGB"))

    quality = UNKNOWN_QUALITY if image.mode == "P" else LOSSLESS
    return Contents(image.size, frames(), 1, 1 if image.mode == "1" else 8, quality)


def _uses_alpha(image: Image.Image, tga: bytes) -> bool:
    """False if a TGA's fourth band is mere padding: all zero, or the spare bit of a 16-bit pixel."""
    if image.mode != "RGBA":
        return True
    depth, alpha_bits = tga[16], tga[17] & 15
    return bool((depth != 16 or alpha_bits) and image.getchannel("A").getbbox())

"""BMP, through Pillow's plugin."""

import io

from PIL import BmpImagePlugin

from huesift.decode.frames import Contents, Frame, Frames
from huesift.decode.limits import truncated
from huesift.decode.picture import LOSSLESS, UNKNOWN_QUALITY
from huesift.errors import ImageError


class _WholeFile(io.BytesIO):
    """Raises at the end of the data, where Pillow would stop quietly under LOAD_TRUNCATED_IMAGES."""

    def read(self, size: int | None = -1, /) -> bytes:
        if self.tell() >= len(self.getvalue()):
            raise truncated("BMP")
        return super().read(size)


def read(data: bytes) -> Contents:
    """Read the header. `Image.open` is not used: it would apply the host's MAX_IMAGE_PIXELS."""
    try:
        image = BmpImagePlugin.BmpImageFile(_WholeFile(data))
    except OSError as error:
        raise ImageError(f"the BMP is damaged or of a rare kind ({error}): save it as PNG") from error

    def frames() -> Frames:
        image.load()
        yield Frame(image)

    quality = UNKNOWN_QUALITY if image.mode == "P" else LOSSLESS
    return Contents(image.size, frames(), 1, 1 if image.mode == "1" else 8, quality)

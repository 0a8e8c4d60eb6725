"""What huesift's own PNG and EXIF readers gain over libraries: `python -m bench.decoding PHOTOS...`."""

import io
import sys
import timeit
from collections.abc import Callable

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

import huesift_kernels.jit  # noqa: F401  # as in an indexing run, where PNG rows are unfiltered by a kernel
from huesift.decode import decode
from huesift.decode.picture import reduction
from huesift.decode.tags import read_exif
from huesift.describe.columns import WORKING_SIDE


def _reduced(image: Image.Image) -> Image.Image:
    return image.reduce(reduction(*image.size, WORKING_SIDE))


def _pillow_exif(block: bytes) -> None:
    exif = Image.Exif()
    exif.load(block)
    exif.get_ifd(ExifTags.IFD.Exif)
    exif.get_ifd(ExifTags.IFD.GPSInfo)


def _report(name: str, read: Callable[[bytes], object], files: list[bytes]) -> None:
    if files:
        seconds = min(timeit.repeat(lambda: list(map(read, files)), number=1, repeat=5))
        print(f"{name:16}{1e6 * seconds / len(files):8.0f} µs")


def main() -> None:
    """Save each photo as PNG, and print the time that each reader takes for one."""
    pngs, blocks = [], []
    for path in sys.argv[1:]:
        with Image.open(path) as image:
            pngs.append(bytes(imagecodecs.png_encode(np.asarray(image.convert("RGB")))))
            blocks += [image.info["exif"]] if "exif" in image.info else []
    _report("PNG, huesift", lambda data: decode(data, side=WORKING_SIDE), pngs)
    _report("PNG, libpng", lambda data: _reduced(Image.fromarray(imagecodecs.png_decode(data))), pngs)
    _report("PNG, Pillow", lambda data: _reduced(Image.open(io.BytesIO(data))), pngs)
    _report("EXIF, huesift", read_exif, blocks)
    _report("EXIF, Pillow", _pillow_exif, blocks)


if __name__ == "__main__":
    main()

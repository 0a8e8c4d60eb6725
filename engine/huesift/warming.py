"""Compiling every kernel ahead of use."""

import io
import tempfile

import numpy as np
from PIL import ExifTags, Image

from huesift.copies.proof import prove
from huesift.decode.jpeg_means import mean_pixels
from huesift.describe.voters import METHODS
from huesift.index import Index


def warmup() -> None:
    """Compile or load every kernel now. A server calls it before it forks, so that no request waits for that."""
    coarse = np.random.default_rng(0).integers(0, 256, (24, 24, 3), np.uint8)
    picture = Image.fromarray(coarse).resize((300, 300), Image.Resampling.BICUBIC)
    files = {kind: io.BytesIO() for kind in ("PNG", "JPEG")}
    for kind, file in files.items():
        picture.save(file, kind)
    mean_pixels(files["JPEG"].getvalue())
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    turned = picture.resize((150, 150), Image.Resampling.BILINEAR).rotate(180)
    turned.save(smaller := io.BytesIO(), "JPEG", exif=exif)
    picture.resize((40, 40), Image.Resampling.BILINEAR).save(lossless := io.BytesIO(), "PNG")
    for copy in (smaller, lossless):
        prove(files["PNG"].getvalue(), copy.getvalue())
    with (
        tempfile.TemporaryDirectory(prefix="huesift-") as folder,
        Index.open(folder, create=True, loader=files.get, workers=1) as index,
    ):
        index.add(files.items())
        index.prefilter(picture)
        index.search_colours("red")
        index.copies_of(picture.crop((20, 20, 300, 300)))
        index.copies_of(picture)
        index.duplicates()
        for method in METHODS:
            index.search(picture, method=method)

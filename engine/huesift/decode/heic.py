"""HEIC, through pillow-heif."""

import importlib.util
import io
import math

import numpy as np

from huesift.decode.boxes import check_whole
from huesift.decode.colour import CodePoints
from huesift.decode.formats import MISSING_EXTRA
from huesift.decode.frames import Contents, Frame, Frames, Samples
from huesift.decode.picture import UNKNOWN_QUALITY
from huesift.decode.tags import read_exif
from huesift.errors import ImageError


def read(data: bytes) -> Contents:
    """List the top-level pictures, the primary one first."""
    check_whole(data, "HEIC")
    if not importlib.util.find_spec("pillow_heif"):
        raise ImageError(f"HEIC {MISSING_EXTRA}")
    import pillow_heif

    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    images = sorted(file, key=lambda image: not image.info["primary"])
    info = images[0].info

    def frames() -> Frames:
        while images:
            image = images.pop(0)
            points = image.info.get("nclx_profile")
            profile = image.info.get("icc_profile") or (
                points and CodePoints(points["color_primaries"], points["transfer_characteristics"])
            )
            samples = Samples.of(np.asarray(image)[:, : image.size[0]], image.info["bit_depth"])
            if image.premultiplied_alpha:
                samples = samples._replace(mode=samples.mode.replace("A", "a"))
            yield Frame(samples, profile)  # libheif has turned it upright

    largest = max((image.size for image in images), key=math.prod)
    return Contents(
        largest, frames(), len(images), info["bit_depth"], UNKNOWN_QUALITY, read_exif(info["exif"])
    )

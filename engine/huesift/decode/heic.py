"""HEIC, through pillow-heif."""

import dataclasses
import importlib.util
import io
import math
from typing import Any

import numpy as np

from huesift.decode.boxes import check_whole
from huesift.decode.colour import CodePoints, Profile
from huesift.decode.formats import MISSING_EXTRA
from huesift.decode.frames import Contents, Frame, Frames, Patch, Samples, animate
from huesift.decode.limits import check_size
from huesift.decode.picture import UNKNOWN_QUALITY, Colour, Picture
from huesift.decode.reading import first_picture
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
            samples = Samples.of(np.asarray(image)[:, : image.size[0]], image.info["bit_depth"])
            if image.premultiplied_alpha:
                samples = samples._replace(mode=samples.mode.replace("A", "a"))
            yield Frame(samples, _profile(image.info))  # libheif has turned it upright

    largest = max((image.size for image in images), key=math.prod)
    return Contents(
        largest, frames(), len(images), info["bit_depth"], UNKNOWN_QUALITY, read_exif(info["exif"])
    )


def from_thumbnail(data: bytes, side: int, ground: Colour | None) -> Picture | None:
    """The primary picture as its thumbnail shows it, if it has a sound one of at least `side` squared pixels."""
    contents = read(data)
    check_size(*contents.size)
    import pillow_heif

    # The plugin takes only a thumbnail that decodes, and has the picture's aspect, crop, turn, bands and profile.
    image = pillow_heif.HeifImageFile(io.BytesIO(data))
    (width, height), profile = image.size, _profile(image.info)
    scale = side / math.sqrt(width * height)
    if image.mode not in ("RGB", "RGBA") or not image.draft(None, (int(width * scale), int(height * scale))):
        return None
    image.load()
    frames = animate(image.size, [Patch(image)], profile)
    picture = first_picture(
        dataclasses.replace(contents, size=image.size, frames=frames), "HEIC", side, ground
    )
    # A mask's samples, and so its range, are not those of its thumbnail.
    return None if picture.is_data else dataclasses.replace(picture, width=width, height=height)


def _profile(info: dict[str, Any]) -> Profile:
    points = info.get("nclx_profile")
    profile: Profile = info.get("icc_profile")
    return profile or (
        CodePoints(points["color_primaries"], points["transfer_characteristics"]) if points else None
    )

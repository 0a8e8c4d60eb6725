"""The one declaration of a stored row."""

import functools

import numpy as np

from huesift.describe.classes import Classes

#: Every descriptor comes from one area resample to this many pixels a side.
WORKING_SIDE = 64
#: `hue` and `qualifier` hold share * SHARE_SCALE, which is exact for the working size's 4,096 pixels.
SHARE_SCALE = 32768
#: `embedding` is a unit vector times this scale.
EMBEDDING_SCALE = 256
EMBEDDING_SIZE = 96
#: The bytes of `condition`, which `describe.condition` names.
CONDITION_SIZE = 6
#: The most keypoints that a row holds.
KEYPOINTS = 128
#: The `keypoint_count` of a row whose picture was never searched for keypoints.
NOT_DESCRIBED = 255
#: A keypoint's scale byte b means a sigma of 2 ** (b / 24 - 10) times the square root of the frame's area.
SCALE_STEPS, SCALE_OCTAVES = 24, 10
_KEYPOINT_COLUMNS = [
    ("keypoint_codes", "<u8", (KEYPOINTS,)),  # strongest first, and zero past the count
    ("keypoint_places", "u1", (KEYPOINTS, 4)),  # see `keypoints.unpack_places`
    ("keypoint_count", "u1"),
]
#: The optional columns, and what a row reads as if it was never given them. Every column added after format 1 is
#: here. A default other than 0 must be a value that no picture gets: the next `index` describes such rows again.
DEFAULTS: dict[str, float] = {
    "background": 0,
    "condition": 0,
    "keypoint_codes": 0,
    "keypoint_places": 0,
    "keypoint_count": NOT_DESCRIBED,
}


@functools.lru_cache(maxsize=16)
def row_dtype(classes: Classes, keypoints: bool = False) -> np.dtype[np.void]:
    """A packed record with one field for each column. Wide fields come first, so each is aligned in a row."""
    hues, qualifiers = classes.shape
    return np.dtype(
        [
            # The file.
            ("digest", "<u8", (2,)),  # XXH3-128 of the content
            ("size", "<u8"),
            ("mtime", "<i8"),  # ns
            ("stamp", "<u8"),  # changes whenever the file may have
            ("place", "<i8"),  # offset in an archive
            # The picture.
            ("taken", "<i8"),
            ("width", "<u4"),
            ("height", "<u4"),
            ("frames", "<u2"),
            ("depth", "u1"),
            ("metadata", "u1"),
            ("quality", "u1"),
            ("alpha", "u1"),
            ("origin", "u1"),  # an index into `sources.entries.ORIGINS`
            ("broken", "u1"),  # 1: unreadable, and only the file's fields are valid
            # For finding copies, inside any uniform border.
            ("box", "<f4", (4,)),
            ("thumb", "u1", (32, 32)),
            ("shape", "i1", (64,)),
            ("palette", "i1", (64,)),
            # For ranking, on the whole frame. The network reads rgb to layout as one run of bytes.
            ("embedding", "i1", (EMBEDDING_SIZE,)),
            ("rgb", "u1", (64,)),  # 255 * sqrt(share)
            ("hsv", "u1", (256,)),  # 255 * sqrt(share)
            ("edges", "u1", (80,)),  # 5 kinds of edge by 4x4 regions; 255 * sqrt(share of the region)
            ("dominant", "u1", (8, 4)),  # red, green, blue and 255 * share, largest share first
            ("layout", "u1", (12,)),  # 6 Y, 3 Cb and 3 Cr coefficients
            ("hue", "<u2", (hues,)),
            ("qualifier", "<u2", (qualifiers,)),
            (
                "background",
                "u1",
                (5,),
            ),  # red, green, blue, HSV bin and 255 * share of a plain ground; or zeros
            # Quick indexing leaves out the rest, which need a larger decode.
            *([("condition", "u1", (CONDITION_SIZE,)), *_KEYPOINT_COLUMNS] if keypoints else []),
        ]
    )

"""Labels from the layout of a source: `SOURCE/cat/1.jpg`, or `SOURCE/train/cat/1.jpg`.

They are put on results and never stored, because the same file has another label, or none, under another source.
"""

import functools
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from huesift.decode import has_image_extension
from huesift.meta import LABEL, Meta
from huesift.results import Group, Member
from huesift.sources.bins import is_junk_folder

Image = TypeVar("Image", bound=Member)

_SPLITS = frozenset(("train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing"))
#: How people name folders of their own photos: by where those came from, or by date.
_ALBUM = re.compile(
    r"(?<![a-z0-9])(photos|pictures|dcim|backups?|shared|downloads?|cop(y|ies)|originals?|edited|exports?|imports?"
    r"|screenshots|whatsapp|i?phone|camera roll|holidays?|vacations?|trips?|family|(19|20)\d\d(\d{4})?)(?![a-z0-9])"
)
#: With this share of such names, the folders are albums. Among a hundred classes, one may be called `phone`.
_ALBUM_SHARE = 0.1


def with_folder_labels(groups: Sequence[Group], sources: Iterable[str]) -> list[Group]:
    """Each file that has no label and lies in a class folder of one of the `sources` gets that folder's name."""
    roots = set(sources)

    @functools.cache
    def holds_classes(folder: str) -> bool:
        above, name = os.path.split(folder)
        if folder not in roots and not (above in roots and name.lower() in _SPLITS):
            return False
        classes = set()
        try:
            with os.scandir(folder) as items:
                for item in items:
                    if not item.is_dir() and has_image_extension(item.name):
                        return False
                    if item.is_dir() and not item.name.startswith(".") and not is_junk_folder(item.name):
                        classes.add(item.name.lower())
        except OSError:
            return False
        albums = sum(_ALBUM.search(each) is not None for each in classes)
        is_personal = name == "Pictures" or (
            name.lower() not in _SPLITS and albums >= _ALBUM_SHARE * len(classes)
        )
        return len(classes) > 1 and not classes <= _SPLITS and not is_personal

    def labelled(image: Image) -> Image:
        folder, name = os.path.split(os.path.dirname(image.key))
        if image.origin != "file" or LABEL in image.meta or not holds_classes(folder):
            return image
        return replace(image, meta=Meta({**image.meta, LABEL: name}))

    return [replace(g, keeper=labelled(g.keeper), copies=tuple(map(labelled, g.copies))) for g in groups]

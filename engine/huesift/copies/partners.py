"""A photo and its partners: the RAW file, Live Photo video and sidecars that are named after it.

Together they are one *item*. Two ordinary pictures are in one item only if they share a partner.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

#: Ordinary pictures. Any other file that is named after a picture is its partner.
_PICTURES = (
    "jpg jpeg jpe jfif png apng gif bmp webp tif tiff avif heic heif hif jxl jp2 pbm pgm ppm pnm tga ico qoi"
)
_RAW = (
    "3fr ari arw cr2 cr3 crw dcr dng erf fff gpr iiq k25 kdc mef mos mrw nef nrw orf ori pef raf raw rw2 rwl "
    "sr2 srf srw x3f"
)
#: Partners that hold only notes on a picture: tags, captions, labels and an editor's settings.
_SIDECARS = "xmp json aae txt caption xml yaml yml pp3 dop on1 arp thm md5 sha256"
_ORDINARY_ENDS, _RAW_ENDS, _SIDECAR_ENDS = (
    tuple(f".{extension}" for extension in names.split()) for names in (_PICTURES, _RAW, _SIDECARS)
)
_IMAGE = rf"\.(?:{'|'.join(f'{_PICTURES} {_RAW}'.split())})"
#: `a.jpg.supplemental-metadata.json` belongs to `a.jpg`, and Google Takeout's `a.jpg(1).json` to `a(1).jpg`.
_NAMED_AFTER = re.compile(rf"(.*)({_IMAGE})(?=[.(])(?:.*\((\d+)\)\.json\Z)?", re.DOTALL)
#: Partners whose names differ from their picture's stem, each with the way to that stem.
_RENAMED = (
    (re.compile(r"(.*)_hevc\.mov"), r"\1"),  # a Live Photo from iCloud
    (re.compile(r"(.*)_o(\d+)\.aae"), r"\1_\2"),  # Apple's edits to an original
    (re.compile(rf"(.*)_\d\d{_IMAGE}\.xmp"), r"\1"),  # darktable's further versions
    (re.compile(r"(pxl_.*)\.raw-02\.original\.dng"), r"\1"),
)
#: Data sets keep pictures in a folder of the first kind, and files of the same stems in those of the second beside it.
_PICTURE_FOLDER = re.compile(r"(jpeg|png)?(images?|imgs?)(_\w+)?|img_dir", re.IGNORECASE)
_LABEL_FOLDER = re.compile(r"label|ann|mask|segmentation|ground.?truth|gt", re.IGNORECASE)
#: Google Takeout cuts a sidecar's name to this many characters and ".json".
_TAKEOUT_LENGTH = 46


def is_ordinary(path: str) -> bool:
    """Whether the name is that of an ordinary picture."""
    return path.lower().endswith(_ORDINARY_ENDS)


def is_raw(path: str) -> bool:
    """Whether the name is that of a camera's RAW file."""
    return path.lower().endswith(_RAW_ENDS)


def is_sidecar(path: str) -> bool:
    """Whether the name is that of notes on a picture."""
    return path.lower().endswith(_SIDECAR_ENDS)


class Partners:
    """Answers from one listing of each folder, however many files are asked about."""

    def __init__(self) -> None:
        self._items: dict[str, dict[str, list[str]] | None] = {}
        self._stems: dict[str, dict[str, list[str]]] = {}

    def labels(self, path: str) -> list[str]:
        """A data set's files on this picture, such as `labels/train/1.txt` for `images/train/1.jpg`."""
        folder, name = os.path.split(path)
        if folder not in self._stems:
            stems = self._stems[folder] = defaultdict(list)
            for beside in _label_folders(Path(folder)):
                for label in _listed(beside):
                    stems[label.stem].append(str(label))
        return self._stems[folder].get(os.path.splitext(name)[0], [])

    def item(self, path: str) -> list[str] | None:
        """The names in the item of `path`, its own among them, sorted. None if its folder cannot be listed."""
        folder, name = os.path.split(path)
        if folder not in self._items:
            try:
                with os.scandir(folder) as entries:
                    names = [entry.name for entry in entries if not entry.is_dir(follow_symlinks=False)]
                self._items[folder] = _items(names)
            except OSError:
                self._items[folder] = None
        items = self._items[folder]
        if items is None:
            return None
        return items.get(_folded(name), [name]) if items else [name]


def _label_folders(folder: Path) -> list[Path]:
    top = next((each for each in (folder, *folder.parents) if _PICTURE_FOLDER.fullmatch(each.name)), None)
    if top is None:
        return []
    return [each / folder.relative_to(top) for each in _listed(top.parent) if _LABEL_FOLDER.match(each.name)]


def _listed(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _items(names: list[str]) -> dict[str, list[str]]:
    """For each folded name that is in an item of several files, the names in that item."""
    claims = defaultdict(list)
    for name in names:
        if not is_ordinary(name):
            for owner in _owners(_folded(name)):
                claims[owner].append(name)
    linked: dict[str, list[str]] = defaultdict(list)
    for name in names if claims else ():
        for alias in _aliases(_folded(name)):
            # All that claim one name are linked to the first of them, which keeps the links linear.
            if alias in claims and name != (first := claims[alias][0]):
                for other in (name, *claims[alias][1:]):
                    linked[first].append(other)
                    linked[other].append(first)
                del claims[alias][1:]
    items: dict[str, list[str]] = {}
    while linked:
        members, waiting = set(), [next(iter(linked))]
        while waiting:
            members.add(name := waiting.pop())
            waiting += linked.pop(name, [])
        items.update(dict.fromkeys(map(_folded, members), sorted(members)))
    return items


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _aliases(name: str) -> Iterable[str]:
    """What a partner may call this file."""
    return {name, os.path.splitext(name)[0], name[:_TAKEOUT_LENGTH], name.partition(".raw-01.")[0]}


def _owners(partner: str) -> Iterable[str]:
    """The names and stems that a partner is named after."""
    owners = {os.path.splitext(partner)[0]}
    if match := _NAMED_AFTER.match(partner):
        stem, extension, number = match.groups()
        owners.add(f"{stem}({number}){extension}" if number else stem + extension)
    return owners | {
        match.expand(stem) for pattern, stem in _RENAMED if (match := pattern.fullmatch(partner))
    }

"""Which columns of a table hold the image, the label and the caption, and the metadata that their cells give."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from huesift.meta import LABEL, MAX_TEXT_CHARACTERS, Changes

PATH_TITLE = re.compile(r"(image|img|photo|picture|full|relative)?(file)?(path|name|url|key)?s?(?<=..)")
LABEL_TITLE = re.compile(r"(image|class)?(label|class|category|tag|target)(name|e?s)?")
CAPTION_TITLE = re.compile(r"captions?|text|txt")

#: Ends the reason given for a table whose image column is not clear.
NAME_THE_COLUMN = "name one with --image-column"
#: Ends the reason given for a table that lacks a column that the caller named.
CHECK_THE_NAME = "check the column's name"
#: Messages name so many columns at most.
_MOST_TITLES = 20


class Columns(NamedTuple):
    """The caller's choice. A column that is None is found by its title or its type."""

    image: str | None = None
    label: str | None = None
    #: The table was named as a source, and not met in a folder, so it is a fault if it holds no images.
    named: bool = False


def titled(titles: Sequence[str], pattern: re.Pattern[str]) -> list[int]:
    """The positions of the titles that match, whatever their case and punctuation."""
    return [
        at for at, title in enumerate(titles) if pattern.fullmatch(re.sub(r"[\W_]", "", title.casefold()))
    ]


def best_titled(titles: Sequence[str], found: Sequence[int], plain: str) -> int | None:
    """Among the positions `found`, the one with the `plain` title, or else the only one."""
    found = [at for at in found if titles[at].casefold() == plain] or found
    return found[0] if len(found) == 1 else None


def position(titles: Sequence[str], name: str) -> int:
    """Where a column that the caller named is. Raises OSError, as any table that cannot be read does."""
    alike = [at for at, title in enumerate(titles) if title.casefold() == name.strip().casefold()]
    if name not in titles and len(alike) != 1:
        raise OSError(f"it has no column {name!r}, only {listed(titles)}; {CHECK_THE_NAME}")
    return titles.index(name) if name in titles else alike[0]


def listed(titles: Sequence[str]) -> str:
    return ", ".join(map(repr, titles[:_MOST_TITLES])) + (" and more" if len(titles) > _MOST_TITLES else "")


def plain_label(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def fields(texts: dict[str, str]) -> Changes:
    """A label and a caption as metadata. An empty one takes the field away, and one too long is cut."""
    return {
        name: (plain_label(text) if name == LABEL else text.strip())[:MAX_TEXT_CHARACTERS] or None
        for name, text in texts.items()
    }

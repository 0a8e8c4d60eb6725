"""What scans pass over."""

import fnmatch
import os
import re
from collections.abc import Iterable

from huesift.sources.bins import JUNK_PREFIXES, is_junk_folder
from huesift.sources.entries import MEMBER, PathKeys, is_url


def _glob(pattern: str) -> str:
    """A regular expression for a run of whole path components."""
    return fnmatch.translate(pattern)[: -len(r"\Z")] + rf"(?:/|{MEMBER}|\Z)"


class Rules:
    """The user's exclude patterns and the built-in ones."""

    def __init__(self, exclude: str | Iterable[str] | None = ()) -> None:
        given = [exclude] if isinstance(exclude, str | os.PathLike) else exclude or ()
        self.patterns = tuple(os.fspath(p).replace(os.sep, "/").rstrip("/") for p in given if p)
        paths = [p if is_url(p) else PathKeys()(p).replace(os.sep, "/") for p in self.patterns if "/" in p]
        below = "|".join(map(_glob, self.patterns))
        self._below = re.compile(f"(?:^|/|{MEMBER})(?:{below})")
        self._whole = re.compile("|".join(map(_glob, paths)) or "(?!)")

    def excludes(self, key: str, start: int) -> bool:
        """Whether a pattern matches. `key[:start]` is the source, whose own name is not held against it."""
        if not self.patterns:
            return False
        key = key.replace(os.sep, "/")
        return bool(self._below.search("/" + key[start:].lstrip("/:")) or self._whole.match(key))

    def passes_over(self, key: str, start: int) -> bool:
        """Whether a file is excluded, is junk, or lies in a junk folder."""
        folder, _, name = key[start:].replace(os.sep, "/").rpartition("/")
        if name.startswith(JUNK_PREFIXES) or (folder and is_junk_folder(folder)):
            return True
        return self.excludes(key, start)

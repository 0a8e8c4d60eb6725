"""The file itself: the page in `page/`, then its images as they are made, then its data."""

import base64
import hashlib
import json
import string
from importlib import resources
from typing import Any, TextIO

_SCRIPTS = ("groups", "decisions", "plan", "text", "cards", "viewer", "list", "panels", "app")
#: Images in one script element. The page splits only those that it shows.
_CHUNK = 256


class Document:
    """Writes one page to `file`, and holds only a few images in memory at a time."""

    def __init__(self, file: TextIO) -> None:
        page = resources.files(__package__) / "page"
        style = (page / "report.css").read_text("utf-8")
        script = "\n".join((page / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
        self._fields = {
            "style": style,
            "script": script,
            "style_hash": _digest(style),
            "script_hash": _digest(script),
        }
        head, self._tail = (page / "report.html").read_text("utf-8").split("$images")
        file.write(string.Template(head).substitute(self._fields))
        self._file, self._count = file, 0
        self._waiting: list[bytes] = []

    def add_image(self, webp: bytes) -> int:
        """The number by which the page's data names this image."""
        if len(self._waiting) == _CHUNK:
            self._flush()
        self._waiting.append(base64.b64encode(webp))
        self._count += 1
        return self._count - 1

    def finish(self, data: dict[str, Any]) -> None:
        self._flush()
        # With "<" escaped, no name can end the element that holds it.
        text = json.dumps({**data, "chunk": _CHUNK}, separators=(",", ":")).replace("<", "\\u003c")
        self._file.write(string.Template(self._tail).substitute(self._fields, data=text))

    def _flush(self) -> None:
        number, text = (self._count - 1) // _CHUNK, b",".join(self._waiting).decode()
        self._file.write(f'<script type="text/plain" id="images-{number}">{text}</script>\n')
        self._waiting.clear()


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()

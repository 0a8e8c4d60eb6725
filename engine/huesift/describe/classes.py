"""The hue, saturation and lightness classes that pixels are counted into."""

import dataclasses
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from huesift.errors import InputError

#: A classes file is a few hundred bytes; anything this large is some other file.
MAX_FILE_BYTES = 1 << 20


def _check_level(name: str, value: object) -> None:
    if type(value) is not int or not 0 <= value <= 255:
        raise InputError(f"{name} holds {value!r}; give whole numbers from 0 to 255")


def _starts(name: str, values: Any, most: int) -> tuple[int, ...]:
    if not isinstance(values, list | tuple) or not 1 <= len(values) <= most:
        raise InputError(f"{name} is {values!r:.80}; give a list of 1 to {most} levels")
    for value in values:
        _check_level(name, value)
    return tuple(values)


def _rises(values: tuple[int, ...]) -> bool:
    return list(values) == sorted(set(values))


@dataclass(frozen=True, slots=True, kw_only=True)
class Classes:
    """The first level (0-255) of each class. A class ends where the next begins, and hue is a circle.

    A pixel is gray, and has no hue, when S < `saturation_min`, L < `lightness_min` or L > `lightness_max`.
    The defaults are the paper's hue classes, with saturation and lightness classes learned from photos.
    """

    #: The most classes of hue, and of saturation or lightness. A pixel's cell in the matrix then fits 16 bits,
    #: and a row stays near 2 KB.
    MAX_HUES: ClassVar[int] = 64
    MAX_SHADES: ClassVar[int] = 8

    hue_starts: tuple[int, ...] = (219, 7, 16, 22, 27, 35, 56, 142, 154)
    saturation_starts: tuple[int, ...] = (0, 53, 109)
    lightness_starts: tuple[int, ...] = (0, 76, 142)
    # Hue is noise beyond these three. Recall of edited copies is flat near them, and falls as more turns gray.
    saturation_min: int = 20
    lightness_min: int = 16
    lightness_max: int = 244

    def __post_init__(self) -> None:
        hues = _starts("hue_starts", self.hue_starts, self.MAX_HUES)
        object.__setattr__(self, "hue_starts", hues)
        lowest = hues.index(min(hues))
        if not _rises(hues[lowest:] + hues[:lowest]):
            raise InputError(f"hue_starts is {list(hues)}; list distinct hues, once round the circle")
        for name in ("saturation_starts", "lightness_starts"):
            starts = _starts(name, getattr(self, name), self.MAX_SHADES)
            object.__setattr__(self, name, starts)
            if starts[0] != 0 or not _rises(starts):
                raise InputError(f"{name} is {list(starts)}; list rising levels, from 0")
        for name in ("saturation_min", "lightness_min", "lightness_max"):
            _check_level(name, getattr(self, name))
        if self.lightness_min > self.lightness_max:
            raise InputError(
                f"lightness_min is {self.lightness_min}; give at most lightness_max, {self.lightness_max}"
            )

    @property
    def shape(self) -> tuple[int, int]:
        """Of the matrix: the hue classes and gray, by the qualifiers."""
        return len(self.hue_starts) + 1, len(self.saturation_starts) * len(self.lightness_starts)

    def to_json(self) -> dict[str, Any]:
        """The fields as JSON values."""
        fields = dataclasses.asdict(self)
        return {name: list(value) if isinstance(value, tuple) else value for name, value in fields.items()}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Classes":
        """Needs `hue_starts`; other fields have their defaults, and what `learn` adds is passed over."""
        if not isinstance(fields, Mapping) or "hue_starts" not in fields:
            raise InputError("the classes have no hue_starts; use a file that `huesift learn` wrote")
        return cls(
            **{each.name: fields[each.name] for each in dataclasses.fields(cls) if each.name in fields}
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Classes":
        """Read a JSON file. The strings "default" and "static" name the built-in classes instead."""
        if isinstance(path, str) and path in BUILT_IN:
            return BUILT_IN[path]
        try:
            with open(path, "rb") as file:
                return cls.from_json(json.loads(file.read(MAX_FILE_BYTES)))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(
                f"cannot read classes from {path} ({error}); give a JSON file that `huesift learn` wrote, "
                "or the name default or static"
            ) from None

    @classmethod
    def of(cls, given: "Classes | str | os.PathLike[str]") -> "Classes":
        """The classes that an argument holds or names."""
        if isinstance(given, str | os.PathLike):
            return cls.load(given)
        if not isinstance(given, Classes):
            raise InputError(
                f'classes is a {type(given).__name__}; give a file, "static" or `learn(...).classes`'
            )
        return given

    def save(self, path: str | os.PathLike[str], **notes: Any) -> None:
        """Write a JSON file, one field a line, with `notes` as further fields."""
        lines = (f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in (self.to_json() | notes).items())
        try:
            Path(path).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {path} ({error.strerror}); choose another path") from None


DEFAULT_CLASSES = Classes()
#: The named colours of Ait Younes et al. (the first paper's Table 1), and equal thirds of S and L.
STATIC_CLASSES = Classes(
    hue_starts=(246, 12, 32, 51, 111, 151, 181, 203, 222),
    saturation_starts=(0, 85, 170),
    lightness_starts=(0, 85, 170),
)
BUILT_IN = {"default": DEFAULT_CLASSES, "static": STATIC_CLASSES}

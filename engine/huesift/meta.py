"""The metadata of one image: its type, its limits, and changes to it."""

import numbers
from collections.abc import Mapping
from typing import Any, NoReturn

from huesift.errors import InputError

Value = str | int

LABEL, CAPTION = "label", "caption"
#: In a whole index. Each field is a column of every shard that has it.
MAX_FIELDS = 64
MAX_NAME_CHARACTERS = 64
#: Several times the longest captions of image-text data sets.
MAX_TEXT_CHARACTERS = 16_384

#: New values by field. None takes the field away.
Changes = Mapping[str, Value | None]


class Meta(dict[str, Value]):
    """Named strings and integers. It is read-only, and is a dict so that `json` and pandas take it as one."""

    __slots__ = ()

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "an image's metadata is read-only; change it with Index.set_meta, or copy it with dict()"
        )

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Meta, (dict(self),)


def checked_changes(meta: Any, what: str = "meta") -> Changes:
    """A caller's metadata as plain strings and integers within the limits. `what` names it in errors."""
    if meta is None:
        return {}
    if not hasattr(meta, "items"):
        raise InputError(f"{what} is {meta!r:.80}; give a dict, such as {{'seller': 7}}")
    if len(meta) > MAX_FIELDS:
        raise InputError(f"{what} has {len(meta):,} fields; give at most {MAX_FIELDS}")
    return {
        checked_name(name, what): None if value is None else checked_value(name, value, what)
        for name, value in meta.items()
    }


def checked_name(name: Any, what: str) -> str:
    if (
        not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable())
        or "=" in name
    ):
        raise InputError(
            f"{what} has a field named {name!r:.80}; give 1 to {MAX_NAME_CHARACTERS} printable characters, without ="
        )
    return str.__str__(name)  # `str` would give an enumeration member's name


def checked_value(name: str, value: Any, what: str) -> Value:
    if isinstance(value, str):
        if len(value) <= MAX_TEXT_CHARACTERS:
            return str.__str__(value)
        fault = f"has {len(value):,} characters; give at most {MAX_TEXT_CHARACTERS:,}"
    elif isinstance(value, numbers.Integral):
        if -(2**63) <= int(value) < 2**63:
            return int(value)
        fault = "does not fit a signed 64-bit integer; give it as a string"
    else:
        fault = f"is the {type(value).__name__} {value!r:.80}; give a string or a whole number"
    raise InputError(f"the field {name!r} of {what} {fault}")


def changed(meta: Meta, changes: Changes | None) -> Meta:
    if not changes:
        return meta
    return Meta({name: value for name, value in {**meta, **changes}.items() if value is not None})

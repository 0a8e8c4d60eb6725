"""Which rows `where` and `unless` allow."""

import difflib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from huesift.errors import InputError
from huesift.lazy import lazy
from huesift.meta import Value, checked_name, checked_value
from huesift.store.batch import Slots
from huesift.store.fields import FieldKinds, field_names, kind_of
from huesift.store.parts import Part
from huesift.store.segment import Segment

Result = TypeVar("Result")
#: For each field a value, or a list of which any will do.
Conditions = Mapping[str, Value | Iterable[Value]]
_Checked = frozenset[tuple[str, frozenset[Value]]]

#: Filters whose results are kept. Each takes a byte a row.
_CACHED_FILTERS = 16


class Filter(NamedTuple):
    """A row passes if it meets every condition of `where`, and does not meet every condition of `unless`."""

    where: _Checked
    unless: _Checked

    @classmethod
    def of(cls, where: Conditions | None, unless: Conditions | None) -> "Filter":
        return cls(_checked(where, "where"), _checked(unless, "unless"))

    def require_known(self, kinds: FieldKinds) -> None:
        """Raise for a field that no image has had, or a text where it only had integers, or the reverse."""
        for name, values in (*self.where, *self.unless):
            if any((name, kind_of(value)) in kinds for value in values):
                continue
            if name not in (names := field_names(kinds)):
                close = difflib.get_close_matches(name, names, 1)
                known = f"the fields are {', '.join(map(repr, names))}" if names else "none has metadata"
                raise InputError(
                    f"no image has the field {name!r}; " + (f"did you mean {close[0]!r}?" if close else known)
                )
            for value in values:
                kind = "whole numbers" if isinstance(value, str) else "strings"
                raise InputError(f"the field {name!r} holds {kind}, and {value!r:.80} is none; convert it")

    def passes(self, part: Part) -> NDArray[np.bool_]:
        """For each row of a part, removed and broken ones too."""
        passes = _meets(part, self.where)
        if self.unless:
            passes &= ~_meets(part, self.unless)
        return passes


class Allowed:
    """The live rows of a snapshot that pass a filter. Its arrays are read-only."""

    def __init__(self, mask: NDArray[np.bool_], rule: Filter | None = None) -> None:
        mask.flags.writeable = False
        self.mask = mask  #: by slot
        self.rule = rule  #: None if no rule alone gives these rows
        self.count = int(np.count_nonzero(mask))

    @classmethod
    def passing(cls, segments: Sequence[Segment], rule: Filter, *, broken: bool) -> "Allowed":
        mask = np.empty(sum(segment.count for segment in segments), bool)
        for segment in segments:
            own = mask[segment.start : segment.start + segment.count]
            # Kept with the part, so that a commit costs the next query no pass over the shards' fields.
            own[:] = cached(segment.cache.setdefault(Filter, {}), rule, rule.passes, segment.part)
            own[segment.removed] = False
            if segment.part.broken and not broken:
                own &= segment.column("broken") == 0
        return cls(mask, rule)

    def only(self, slots: Slots) -> "Allowed":
        """Those of these rows that are among `slots`, in which -1 stands for none."""
        mask, slots = np.zeros_like(self.mask), slots[slots >= 0]
        mask[slots] = self.mask[slots]
        return Allowed(mask)

    @lazy
    def slots(self) -> Slots:
        """In rising order."""
        slots = np.flatnonzero(self.mask)
        slots.flags.writeable = False
        return slots

    def hidden(self, segment: Segment) -> NDArray[np.uint8]:
        """Stands in for `segment.hidden`: 1 for each of its rows that is not allowed."""
        return self._hidden[segment.start : segment.start + segment.count]

    @lazy
    def _hidden(self) -> NDArray[np.uint8]:
        hidden = (~self.mask).view(np.uint8)
        hidden.flags.writeable = False
        return hidden


def cached(cache: dict[Any, Any], key: Hashable, make: Callable[..., Result], *arguments: Any) -> Result:
    """A full cache is emptied, which unlike dropping its oldest entry needs no lock among threads."""
    found: Result | None = cache.get(key)
    if found is None:
        if len(cache) >= _CACHED_FILTERS:
            cache.clear()
        found = cache[key] = make(*arguments)
    return found


def _meets(part: Part, conditions: _Checked) -> NDArray[np.bool_]:
    meets = np.ones(part.count, bool)
    for name, values in conditions:
        field = part.field(name)
        meets &= False if field is None else field.is_any_of(values)
    return meets


def _checked(conditions: Any, what: str) -> _Checked:
    if conditions is None:
        return frozenset()
    if not hasattr(conditions, "items"):
        raise InputError(f"{what} is {conditions!r:.80}; give a dict, such as {{'seller': [7, 9]}}")
    checked = []
    for name, given in conditions.items():
        many = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
        values = frozenset(checked_value(name, value, what) for value in (given if many else [given]))
        checked.append((checked_name(name, what), values))
    return frozenset(checked)

"""The call that looks for faulty images."""

import numbers
from collections.abc import Iterable

from numpy.typing import ArrayLike

from huesift.errors import InputError
from huesift.index.handle import Handle
from huesift.results import FAULTS, Audit, Progress, silent
from huesift.store import Conditions


class Audits(Handle):
    def audit(
        self,
        faults: str | Iterable[str] = FAULTS,
        *,
        tiny: int | None = None,
        ids: ArrayLike | None = None,
        where: Conditions | None = None,
        unless: Conditions | None = None,
        progress: Progress | None = None,
    ) -> list[Audit]:
        """The images that have a fault, by key.

        Args:
            faults: Which to look for, of "broken", "blank", "dark", "blurry" and "tiny".
            tiny: An image with a side shorter than this is tiny. By default that is 32 pixels, and an image within
                63x63 is tiny too among much larger ones.
            ids, where, unless, progress: As in `duplicates`.

        Example:
            blurry = [each.key for each in index.audit() if "blurry" in each.faults]
        """
        from huesift.auditing import audit

        names = list(faults) if isinstance(faults, Iterable) and not isinstance(faults, str) else [faults]
        if wrong := [name for name in names if name not in FAULTS]:
            raise InputError(f"a fault is {wrong[0]!r}; give any of {', '.join(FAULTS)}")
        if tiny is not None and (not isinstance(tiny, numbers.Integral) or tiny < 0):
            raise InputError(f"tiny is {tiny!r}; give a whole number of pixels from 0")
        rows = self._chosen(ids, where, unless)
        return self._shown(audit(rows, names, tiny=tiny, workers=self._workers, progress=progress or silent))

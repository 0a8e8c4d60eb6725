"""The rule for whether a file can go: only when all that it holds is shown to be in a file that stays.

The method is in docs/internals/proof.md.
"""

import logging

from huesift.copies.proof.surplus import Surplus
from huesift.errors import ImageError

__all__ = ["Surplus", "prove"]


def prove(first: bytes, second: bytes) -> tuple[Surplus, Surplus]:
    """What each of two files holds that the other is not shown to. Never raises on bad bytes."""
    if first == second:
        return Surplus(), Surplus()
    from huesift.copies.proof.pictures import picture_surplus
    from huesift.inventory import take_inventory

    try:
        ours, theirs = picture_surplus(first, second)
    except Exception as error:  # no pair may end a sweep, and what is not proved stays
        if not isinstance(error, ImageError):
            logging.getLogger(__name__).warning("a pair could not be compared, so both stay: %r", error)
        ours = theirs = ("pixels that could not be compared",)
    held = take_inventory(first), take_inventory(second)
    return Surplus(ours, held[0].beyond(held[1])), Surplus(theirs, held[1].beyond(held[0]))

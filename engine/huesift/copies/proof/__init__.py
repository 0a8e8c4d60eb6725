"""The rule for whether a file can go: only when all that it holds is shown to be in a file that stays."""

from huesift.copies.proof.surplus import Surplus

__all__ = ["Surplus", "prove"]


def prove(first: bytes, second: bytes) -> tuple[Surplus, Surplus]:
    """What each of two files holds that the other is not shown to. Never raises on bad bytes."""
    if first == second:
        return Surplus(), Surplus()
    unproved = Surplus(("pixels of its own",))
    return unproved, unproved

"""The check on real pixels that decides every pair. docs/internals/verification.md describes its steps."""

from huesift.copies.pixels.crowd import nearest_in_crowd, signature
from huesift.copies.pixels.judge import judge

__all__ = ["judge", "nearest_in_crowd", "signature"]

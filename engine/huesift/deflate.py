"""The fastest DEFLATE decoder at hand, behind the standard library's interface."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import gzip
    import zlib
else:
    try:
        from isal import igzip as gzip
        from isal import isal_zlib as zlib
    except ImportError:  # it has no wheel for Windows on ARM
        import gzip
        import zlib

__all__ = ["gzip", "zlib"]

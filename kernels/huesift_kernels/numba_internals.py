"""All that huesift needs of numba below its documented interface. Look here first when a new numba fails.

Numba's own cache will not do: it misses edits to imported modules, runs an older kernel after a failed write,
and raises on an empty file. So a dispatcher is given another, which keeps its code through `cache`.
"""

import logging
import pickle
import sys
from typing import Any

import llvmlite
import numba
import numpy
from numba.core import caching, compiler, config, serialize

from huesift_kernels import cache

#: Gets one INFO record for each kernel that has to be compiled.
log = logging.getLogger("huesift.compile")

#: No kernel allocates or is called from C, so none needs reference counts, numba's runtime or a C entry point.
LEAN_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True}


def use_cache(dispatcher: Any) -> None:
    """Make a dispatcher look in `cache` before it compiles, and save there afterwards."""
    dispatcher._cache = _Cache(dispatcher.py_func)


class _Cache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        self._function = function

    def _entry(self, signature: Any, codegen: Any) -> str | None:
        # NumPy computes the tables that are compiled in as constants.
        versions = numba.__version__, llvmlite.__version__, numpy.__version__, sys.version
        settings = config.OPT, config.BOUNDSCHECK, config.LOOP_VECTORIZE, config.DEBUGINFO_DEFAULT
        return cache.entry_name(self._function, repr((signature, codegen.magic_tuple(), versions, settings)))

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Unlike numba's cache, this does not refresh the context, which would triple the time to start.
        name = self._entry(signature, context.codegen())
        if name and (saved := cache.load(name)):
            return compiler.CompileResult._rebuild(context, *pickle.loads(saved))
        log.info("compiling %s", self._function.__name__)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        name = self._entry(signature, result.codegen)
        if name and not result.library.has_dynamic_globals:  # those are addresses in this process
            cache.save(name, serialize.dumps(result._reduce()))

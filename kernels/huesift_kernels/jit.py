"""How kernels are compiled: once, for one signature, without the GIL, cached on disk.

Nothing uses fastmath, so results are the same on every CPU. Loops that sum floats use `simd`.
"""

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable
from numpy.typing import NDArray

from huesift_kernels.numba_internals import LEAN_OPTIONS, use_cache

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", **LEAN_OPTIONS}
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}


def _signature(
    function: Callable[..., Any], args: tuple[Any, ...], writes: tuple[str, ...]
) -> tuple[Any, ...]:
    kinds = []
    for parameter, value in zip(inspect.signature(function).parameters.values(), args, strict=True):
        kind = _SCALARS.get(parameter.annotation) or numba.typeof(value)
        if isinstance(kind, numba.types.Array):
            kind = numba.types.Array(kind.dtype, kind.ndim, "C", readonly=parameter.name not in writes)
        kinds.append(kind)
    return tuple(kinds)


def kernel(*writes: str) -> Callable[[Function], Function]:
    """Declare a function that Python calls, with positional arguments. It must not allocate arrays.

    `writes` names the arrays it fills. All others are typed read-only, so mapped and ordinary arrays share
    one compilation. Arrays must be C-contiguous and have the same dtype and rank in every call.
    """

    def declare(function: Function) -> Function:
        dispatcher = numba.njit(**_OPTIONS)(function)
        use_cache(dispatcher)
        compiling, ready = threading.Lock(), False

        @functools.wraps(function)
        def call(*args: Any) -> Any:
            nonlocal ready
            if not ready:
                with compiling:
                    if not ready:
                        dispatcher.compile(_signature(function, args, writes))
                        dispatcher.disable_compile()
                        ready = True
            return dispatcher(*args)

        call.dispatcher = dispatcher  # type: ignore[attr-defined]
        return cast(Function, call)

    return declare


# `register_jitable` rather than `njit`, which would compile a function again for each constant passed to it.


def routine(function: Function) -> Function:
    """Declare a function that only kernels call."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Declare a small routine that is always merged into its caller."""
    return cast(Function, register_jitable(**_OPTIONS, forceinline=True)(function))

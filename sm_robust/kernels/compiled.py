"""How loops are compiled."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

from sm_robust.kernels.cache import SOURCE_KEY, KernelCache
from sm_robust.kernels.linking import Kernel, Pipeline

# Row 0. Numba would compile a kernel once more for a literal 0.
FIRST = cast(int, np.intp(0))

# Multiplications that one compiled call may do, so that Ctrl-C is heard.
CALL_WORK = 3e9

COMPILING = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. Infinities keep their meaning.
_OPTIONS: Any = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def _compiled(function: Function, options: Any) -> Function:
    if not COMPILING:
        return function
    options = options | {"nopython": True, "nogil": True}
    dispatcher: Any = Kernel(function, targetoptions=options, pipeline_class=Pipeline)
    if SOURCE_KEY:
        # With no folder that can be written to, each process compiles for itself.
        with contextlib.suppress(RuntimeError, OSError):
            dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. The machine code is cached on disk."""
    return _compiled(function, _OPTIONS | {"_nrt": True})


def leaf(function: Function) -> Function:
    """A kernel that makes no arrays.

    It skips reference counts, which cost more than the arithmetic on short rows. So a
    leaf and a kernel may lend each other arrays, but never return one to each other.
    """
    return _compiled(function, _OPTIONS | {"_nrt": False})


def interpreted(compiled: Function) -> Function:
    """A kernel's source, to run as Python. See `in_kernels`."""
    return getattr(compiled, "py_func", compiled)  # NUMBA_DISABLE_JIT leaves plain functions.


def jitable(function: Function) -> Function:
    """Let a function run as it stands from Python, and compiled from a kernel."""
    return cast(Function, register_jitable(pipeline_class=Pipeline, **_OPTIONS)(function))


def in_kernels(body: Callable[..., Any], as_leaf: bool = False) -> Callable[[Function], Function]:
    """Make kernels run `body` where they call the decorated Python function.

    A `jitable` algorithm is thereby written once. From Python its steps use
    threads and take any norm; from a kernel they cost no interpreter time.
    """

    def register(function: Function) -> Function:
        options = _OPTIONS | {"_nrt": not as_leaf, "pipeline_class": Pipeline}
        overload(function, jit_options=options, strict=False)(lambda *_: body)
        return function

    return register


def batches(count: int, work: float) -> list[slice]:
    """Cut `count` items, of so many multiplications each, into short compiled calls."""
    if count * work <= CALL_WORK:
        return [slice(0, count)]
    size = max(int(CALL_WORK / work), 1)
    return [slice(low, min(low + size, count)) for low in range(0, count, size)]


def interruptible(compiled: Function, work: float) -> Function:
    """A kernel, or its source if one call would take too long. Its steps must be kernels."""
    return compiled if work < CALL_WORK else interpreted(compiled)

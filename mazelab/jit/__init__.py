"""The decorators of every numba function. `compiler` makes them compile sooner, and `cache` keeps
the result on disk.
"""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba

from mazelab.errors import UsageError
from mazelab.jit.cache import KernelCache
from mazelab.jit.compiler import InnerCompiler, KernelCompiler, ignore_literals

if numba.config.DISABLE_JIT:
    raise UsageError("MazeLab's kernels run only when compiled. Unset NUMBA_DISABLE_JIT.")

F = TypeVar("F", bound=Callable[..., Any])

# Kernels never allocate, so they run without numba's reference counting, whose atomic
# updates would slow inner calls and make threads contend.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return _compile_kernel(function)


def bindable(function: F) -> F:
    """Like `kernel`, for a function that is called only as a `mazelab.bound.Bound`."""
    return _compile_kernel(function, no_cpython_wrapper=True)


def inner(function: F) -> F:
    """Compile a function that only kernels call."""
    # Unless it is given, `forceinline` is inherited from the first caller.
    return _compile(function, InnerCompiler, no_cpython_wrapper=True, forceinline=False)


def inlined(function: F) -> F:
    """Like `inner`, for small functions in hot loops."""
    return _compile(function, InnerCompiler, no_cpython_wrapper=True, forceinline=True)


def _compile_kernel(function: F, **options: bool) -> F:
    compiled = _compile(function, KernelCompiler, **options)
    with contextlib.suppress(RuntimeError):  # Nowhere to write: compile in each process.
        compiled._cache = KernelCache(compiled)
    return compiled


def _compile(function: Callable[..., Any], compiler: type, **options: bool) -> Any:
    return ignore_literals(numba.njit(**_OPTIONS, **options, pipeline_class=compiler)(function))

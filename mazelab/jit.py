"""How every numba kernel is compiled and cached."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs

F = TypeVar("F", bound=Callable[..., Any])

# Kernels never allocate, so they run without numba's reference counting, whose atomic
# updates would slow inner calls and make threads contend.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_INNER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder(function.__module__)
    with contextlib.suppress(RuntimeError):  # Nowhere to write: compile in each process.
        compiled.enable_caching()
    numba.config.CACHE_DIR = usual
    return compiled


def inner(function: F) -> F:
    """Compile a function that only other kernels call."""
    return numba.njit(**_INNER_OPTIONS)(function)


def inlined(function: F) -> F:
    """Like `inner`, for small functions in hot loops."""
    return numba.njit(**_INNER_OPTIONS, forceinline=True)(function)


@functools.cache
def _cache_folder(module: str) -> str:
    # numba misses edits to a callee in another file, so the folder is named after all that
    # this module's kernels may call.
    digest = hashlib.blake2b(digest_size=6)
    package = Path(__file__).parent
    draws = module.startswith("mazelab.render")
    for pattern in ("level/*.py", "sim/**/*.py", *("render/*.py", "render/cpu/*.py") * draws):
        for source in sorted(package.glob(pattern)):
            digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("mazelab")
    return os.path.join(root, "kernels", digest.hexdigest())

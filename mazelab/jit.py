"""How every numba kernel is compiled and cached."""

import contextlib
import functools
import hashlib
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import caching

from mazelab.errors import UsageError

if numba.config.DISABLE_JIT:
    raise UsageError("MazeLab's kernels run only when compiled. Unset NUMBA_DISABLE_JIT.")

log = logging.getLogger(__name__)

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
        compiled._cache = _SturdyCache(function)
    numba.config.CACHE_DIR = usual
    return compiled


def unchecked(compiled: F, *example: object) -> F:
    """A kernel for arguments of exactly the example's types, which it then takes on trust.

    Checking the types of some thirty arrays takes about as long as drawing a frame.
    """
    dispatcher: Any = compiled
    return dispatcher.compile(tuple(map(numba.typeof, example)))


def inner(function: F) -> F:
    """Compile a function that only other kernels call."""
    return numba.njit(**_INNER_OPTIONS)(function)


def inlined(function: F) -> F:
    """Like `inner`, for small functions in hot loops."""
    return numba.njit(**_INNER_OPTIONS, forceinline=True)(function)


class _SturdyCache(caching.FunctionCache):
    """Takes damage for a miss, and keeps an index for each signature and processor.

    numba updates its one index without a lock, and can hand a process another's machine code.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba would keep each installation's kernels apart, though their sources are the same.
        if os.path.dirname(self._cache_path) == numba.config.CACHE_DIR:
            folder = os.path.join(numba.config.CACHE_DIR, function.__module__)
            self._cache_path: str = folder
            self._impl.locator._cache_path = folder

    def load_overload(self, sig: object, target_context: Any) -> Any:
        with contextlib.suppress(Exception):  # A damaged file can raise anything.
            self._choose_index(sig, target_context.codegen())
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: object, data: Any) -> None:
        try:
            self._choose_index(sig, data.codegen)
            self._impl.locator.ensure_cache_path()
            self.flush()
            super().save_overload(sig, data)
        except OSError as error:
            _warn_once(error.strerror)

    def _choose_index(self, sig: object, codegen: object) -> None:
        stamp = self._impl.locator.get_source_stamp()
        identity = repr((self._index_key(sig, codegen), stamp, numba.__version__))
        name = f"{self._impl.filename_base}-{hashlib.blake2b(identity.encode()).hexdigest()[:16]}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, stamp)


@functools.cache
def _warn_once(reason: str) -> None:
    log.warning(
        "Compiled kernels cannot be kept (%s), so the next run will compile them again. "
        "NUMBA_CACHE_DIR chooses another folder.",
        reason,
        extra={"once": "kernels"},
    )


@functools.cache
def _cache_folder(module: str) -> str:
    # numba misses edits to a callee in another file, so the folder is named after all that
    # this module's kernels may call.
    digest = hashlib.blake2b(digest_size=6)
    package = Path(__file__).parent
    patterns = ["jit.py", "scene.py", "level/*.py", "sim/**/*.py"]
    if not module.startswith(("mazelab.level", "mazelab.sim")):
        patterns += "render/*.py", "render/cpu/**/*.py", "env/stepper.py"
    for pattern in patterns:
        for source in sorted(package.glob(pattern)):
            digest.update(source.read_bytes())
    if not module.startswith("mazelab."):  # The agent's kernels call those beside them.
        for source in sorted(Path(sys.modules[module].__file__ or "").parent.glob("*.py")):
            digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("mazelab")
    return os.path.join(root, "kernels", digest.hexdigest())

"""How every numba kernel is compiled and cached."""

import contextlib
import functools
import hashlib
import logging
import os
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import caching, codegen, compiler

from mazelab.errors import UsageError

if numba.config.DISABLE_JIT:
    raise UsageError("MazeLab's kernels run only when compiled. Unset NUMBA_DISABLE_JIT.")

log = logging.getLogger(__name__)

F = TypeVar("F", bound=Callable[..., Any])

# Kernels never allocate, so they run without numba's reference counting, whose atomic
# updates would slow inner calls and make threads contend.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INNER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return _cache(function, numba.njit(**_OPTIONS)(function))


def bindable(function: F) -> F:
    """Like `kernel`, for a function that is called only as a `mazelab.bound.Bound`."""
    return _cache(function, numba.njit(**_INNER_OPTIONS)(function))


def _cache(function: F, compiled: Any) -> F:
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder(function.__module__)
    with contextlib.suppress(RuntimeError):  # Nowhere to write: compile in each process.
        compiled._cache = _SturdyCache(function)
    numba.config.CACHE_DIR = usual
    return compiled


def inner(function: F) -> F:
    """Compile a function that only other kernels call."""
    return numba.njit(**_INNER_OPTIONS, pipeline_class=_InnerCompiler)(function)


def inlined(function: F) -> F:
    """Like `inner`, for small functions in hot loops."""
    return numba.njit(**_INNER_OPTIONS, pipeline_class=_InnerCompiler, forceinline=True)(function)


class _InnerLibrary(codegen.JITCodeLibrary):
    """Keeps a function as plain LLVM, for the kernels that call it to optimise.

    numba would optimise it and make machine code of it, with all that it calls, and do so again
    for each caller on the way up. That doubles the time of LLVM.
    """

    codegen = types.SimpleNamespace(set_env=lambda name, env: None)  # There is no machine code.

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _get_module_for_linking(self) -> Any:
        """This function and all that it calls, which only a kernel asks for."""
        if self._shared_module is None:
            whole, libraries = codegen.JITCodeLibrary(self._codegen, self.name), [self]
            for library in libraries:
                if isinstance(library, _InnerLibrary):
                    whole._final_module.link_in(library._final_module, preserve=True)
                    callees = dict.fromkeys(library._linking_libraries)
                    libraries += [callee for callee in callees if callee not in libraries]
            for library in libraries:  # numba's own functions link only after their callers.
                if not isinstance(library, _InnerLibrary):
                    whole._final_module.link_in(library._get_module_for_linking(), preserve=True)
            whole._finalized = True
            self._shared_module: Any = whole._get_module_for_linking()
        return self._shared_module


class _InnerCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _InnerLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()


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
    patterns = ["jit.py", "bound.py", "scene.py", "level/*.py", "sim/**/*.py"]
    if not module.startswith(("mazelab.level", "mazelab.sim")):
        patterns += "render/*.py", "render/[!l]*/**/*.py", "env/stepper.py"
    for pattern in patterns:
        for source in sorted(package.glob(pattern)):
            digest.update(source.read_bytes())
    if not module.startswith("mazelab."):  # The agent's kernels call those beside them.
        for source in sorted(Path(sys.modules[module].__file__ or "").parent.glob("*.py")):
            digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("mazelab")
    return os.path.join(root, "kernels", digest.hexdigest())

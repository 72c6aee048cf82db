"""Compiled kernels on disk, each under a digest of all the code and constants that it uses."""

import contextlib
import functools
import hashlib
import inspect
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import caching

log = logging.getLogger(__name__)


class KernelCache(caching.FunctionCache):
    """Takes damage for a miss, and keeps an index for each signature, processor and digest.

    numba misses edits to a callee in another file. It also updates its one index without a lock,
    and can hand a process another's machine code.
    """

    def __init__(self, dispatcher: Any) -> None:
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
        try:
            super().__init__(dispatcher.py_func)
        finally:
            folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, usual
        # numba would keep each installation's kernels apart, though their sources are the same.
        if os.path.dirname(self._cache_path) == folder:
            self._cache_path: str = os.path.join(folder, dispatcher.py_func.__module__)
            self._impl.locator._cache_path = self._cache_path
        self._dispatcher = dispatcher

    def load_overload(self, sig: object, target_context: Any) -> Any:
        self._choose_index(sig, target_context.codegen())
        with contextlib.suppress(Exception):  # A damaged file can raise anything.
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
        identity = self._index_key(sig, codegen), numba.__version__, _digest_folder(__file__)
        text = repr((identity, sys.version_info[:2], *_describe(self._dispatcher, (), set())))
        digest = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
        name = f"{self._dispatcher.py_func.__name__}-{digest}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, digest)


def _describe(value: Any, names: tuple[str, ...], seen: set[int]) -> Iterator[object]:
    """All that compiling takes from a value, in a function whose code mentions these `names`."""
    if isinstance(value, numba.core.dispatcher.Dispatcher):
        function = value.py_func
        yield function.__module__, function.__qualname__
        if id(value) not in seen:
            seen.add(id(value))
            names, scope = function.__code__.co_names, function.__globals__
            used = [scope[name] for name in names if name in scope]
            used += [cell.cell_contents for cell in function.__closure__ or ()]
            yield sorted(value.targetoptions.items())
            yield from _describe((function.__code__, function.__defaults__, *used), names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _describe(value.co_consts, names, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        parts = (vars(value).get(name) for name in names if value.__name__.startswith("mazelab"))
        yield from _describe(tuple(p for p in parts if not inspect.ismodule(p)), names, seen)
    elif isinstance(value, tuple):
        yield len(value), getattr(value, "_fields", ())
        for part in value:
            yield from _describe(part, names, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(getattr(value, "_defn", None), FunctionType):  # an intrinsic
        file = value._defn.__code__.co_filename
        # The operators on lanes, which no name leads to, are in the folder of their intrinsics.
        yield value._name, _digest_folder(file) if "lanes" in Path(file).parts else _digest(file)
    elif callable(value):
        yield getattr(value, "__name__", ""), getattr(value, "_fields", ())
    else:
        yield value


@functools.cache
def _digest(file: str | Path) -> str:
    return hashlib.blake2b(Path(file).read_bytes(), digest_size=8).hexdigest()


@functools.cache
def _digest_folder(file: str) -> list[str]:
    return [_digest(each) for each in sorted(Path(file).parent.glob("*.py"))]


@functools.cache
def _warn_once(reason: str) -> None:
    log.warning(
        "Compiled kernels cannot be kept (%s), so the next run will compile them again. "
        "NUMBA_CACHE_DIR chooses another folder.",
        reason,
        extra={"once": "kernels"},
    )


def _cache_folder() -> str:
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("mazelab")
    return os.path.join(root, "kernels")

"""An OpenGL context that is safe among other contexts, threads and forks."""

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import Any

from mazelab.errors import RendererError
from mazelab.render.egl.probe import open_context

_owner: int | None = None  # the process in which this module first opened a context
_lock = threading.RLock()  # Making a context current can fail silently if threads race.
# Each context that is destroyed leaks about 40 kB below moderngl, so one per device is kept.
_spares: dict[int, "Context"] = {}


def refuse_fork() -> None:
    if _owner not in (None, os.getpid()):
        raise RendererError(
            "This process was forked from one that had drawn with EGL, and drawing here would "
            'hang. Spawn it instead (AsyncVectorEnv takes context="spawn"), use '
            'gym.make_vec(..., num_workers=N), or pass renderer="cpu".'
        )


def context_on(device: int) -> "Context":
    refuse_fork()
    return _spares.pop(device, None) or Context(device)


class Context:
    def __init__(self, device: int) -> None:
        global _owner
        _owner, self._device = os.getpid(), device
        with _lock:
            override = os.environ.pop("GLCONTEXT_DEVICE_INDEX", None)  # It would beat `device`.
            try:
                self._gl = open_context(device)
            except Exception as error:
                raise RendererError(f"Cannot open EGL device {device}: {error}") from None
            finally:
                if override is not None:
                    os.environ["GLCONTEXT_DEVICE_INDEX"] = override
            self._resting_target = self._gl.simple_framebuffer((1, 1))
            self._gl.__exit__(None, None, None)  # A new context is current; free it for any thread.

    @contextlib.contextmanager
    def current(self) -> Iterator[Any]:
        """Wrap every use in this, never nested: GL calls reach whichever context is current."""
        refuse_fork()
        with _lock, self._gl:
            yield self._gl

    def free(self, objects: Any) -> None:
        """Release something that was made in this context, which must not be current."""
        with self.current():
            self._resting_target.use()  # moderngl rebinds the last one used, even if it is gone.
            objects.release()

    def put_aside(self) -> None:
        if _spares.setdefault(self._device, self) is not self:
            self.release()

    def release(self) -> None:
        """Free the context, and with it every object that was made in it."""
        if _owner == os.getpid():
            with _lock:
                self._gl.release()

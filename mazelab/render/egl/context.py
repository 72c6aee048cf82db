"""An OpenGL context with a thread of its own.

A thread has one current context, so this one disturbs neither the user's nor a window's, and they
do not disturb it. Ctrl-C never lands among its calls, and the caller is free while it waits.
"""

import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from mazelab.errors import RendererError
from mazelab.render.egl.probe import open_context
from mazelab.support.threads import ThreadPool

if TYPE_CHECKING:
    import moderngl

_owner: int | None = None  # the process in which this module first opened a context
_opening = threading.Lock()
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
    gl: "moderngl.Context"  # for use in `work` alone

    def __init__(self, device: int) -> None:
        global _owner
        _owner, self._device = os.getpid(), device
        self._helpers = ThreadPool(1)
        self.start(self._open)
        self.wait()

    def start(self, work: Callable[[], object]) -> None:
        refuse_fork()
        self._helpers.start(lambda _: work(), 1)

    def wait(self) -> None:
        refuse_fork()
        self._helpers.wait()

    def cancel(self) -> None:
        self._helpers.cancel()

    def put_aside(self) -> None:
        if _spares.setdefault(self._device, self) is not self:
            self.release()

    def release(self) -> None:
        """Free the context, and with it every object that was made in it."""
        if _owner != os.getpid():
            return
        if threading.current_thread() is self._thread:  # The garbage collector runs anywhere.
            self.gl.release()
        else:
            self.start(self.gl.release)
            self.wait()

    def _open(self) -> None:
        self._thread = threading.current_thread()
        with _opening:
            override = os.environ.pop("GLCONTEXT_DEVICE_INDEX", None)  # It would beat the device.
            try:
                self.gl = open_context(self._device)
            except Exception as error:
                raise RendererError(f"Cannot open EGL device {self._device}: {error}") from None
            finally:
                if override is not None:
                    os.environ["GLCONTEXT_DEVICE_INDEX"] = override

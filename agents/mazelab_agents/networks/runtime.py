"""Starting TensorFlow, and compiling functions for it. Importing this loads no TensorFlow."""

import contextlib
import contextvars
import functools
import glob
import logging
import math
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mazelab_agents.errors import require

log = logging.getLogger(__name__)

Tensor = Any  # TensorFlow's or NumPy's

is_in_tensorflow = contextvars.ContextVar("is_in_tensorflow", default=False)
traces = 0  # how often any compiled function has been traced


def start_tensorflow(threads: int = 1) -> Any:
    """Returns the module."""
    require("tensorflow")
    threadpool_limits(1, "blas")  # Acting's products are too small to share among threads.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if platform.machine() == "x86_64":  # TensorFlow leaves it off without AVX-512, and is slower.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    with _stderr_only_on_failure():
        import tensorflow as module

        # These are fixed once TensorFlow has run anything, as it has in a second run.
        with contextlib.suppress(RuntimeError):
            module.config.threading.set_intra_op_parallelism_threads(threads)
            module.config.threading.set_inter_op_parallelism_threads(min(threads, 1))
            for gpu in module.config.list_physical_devices("GPU"):
                module.config.experimental.set_memory_growth(gpu, True)
    module.get_logger().setLevel(logging.ERROR)
    module.config.experimental.enable_op_determinism()
    tf.module = module
    return module


class _LazyTensorFlow:
    """Stands for `tensorflow`, and starts it when it is first used."""

    @functools.cached_property
    def module(self) -> Any:
        return start_tensorflow()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Tools that inspect a module's globals ask for these.
            raise AttributeError(name)
        return getattr(self.module, name)


tf: Any = _LazyTensorFlow()


def find_device() -> str:
    """Where TensorFlow computes. It warns if the machine has a GPU that TensorFlow cannot use."""
    for gpu in tf.config.get_visible_devices("GPU"):
        return tf.config.experimental.get_device_details(gpu).get("device_name", "GPU")
    if glob.glob("/dev/nvidia[0-9]*") and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        log.warning(
            "This machine has an NVIDIA GPU, but TensorFlow cannot load CUDA, and so trains on "
            "the CPU. pip install 'tensorflow[and-cuda]' installs the libraries that it needs."
        )
    return "CPU"


def in_tensorflow(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function with its layers and `ops` computing in TensorFlow."""
    token = is_in_tensorflow.set(True)
    try:
        return function(*arguments)
    finally:
        is_in_tensorflow.reset(token)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """A graph of a function of arrays, or of dicts of them. It takes and returns NumPy's."""
    graphs: dict[tuple[object, ...], Callable[..., Any]] = {}

    def call(*arguments: Any) -> Any:
        global traces
        arrays = tf.nest.flatten(arguments)
        tensors = [tf.raw_ops.Identity(input=array) for array in arrays]  # tf.constant copies.
        shapes = tuple(array.shape for array in arrays)
        if shapes not in graphs:
            traces += 1
            graphs[shapes] = tf.function(
                lambda *flat: in_tensorflow(function, *tf.nest.pack_sequence_as(arguments, flat)),
                autograph=False,
            ).get_concrete_function(*tensors)
        return tf.nest.map_structure(lambda tensor: tensor.numpy(), graphs[shapes](*tensors))

    return call


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array that begins at a cache line, which TensorFlow reads in place instead of copying."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def take(array: Tensor, indices: Tensor) -> Tensor:
    """`tf.gather` along the first axis, for frames too: it has no GPU kernel for single bytes."""
    if array.dtype != tf.uint8:
        return tf.gather(array, indices)
    row_bytes = math.prod(array.shape[1:])
    if word := {8: tf.int64, 4: tf.float32, 2: tf.float16}.get(math.gcd(row_bytes, 8)):
        words = tf.bitcast(tf.reshape(array, (array.shape[0], -1, word.size)), word)
        taken = tf.bitcast(tf.gather(words, indices), tf.uint8)
        return tf.reshape(taken, (*indices.shape, *array.shape[1:]))
    return tf.cast(tf.gather(tf.cast(array, tf.float16), indices), tf.uint8)


@contextlib.contextmanager
def _stderr_only_on_failure() -> Iterator[None]:
    """TensorFlow's native code chatters as it loads, before it reads its log level."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held:
        saved = os.dup(2)
        os.dup2(held.fileno(), 2)
        try:
            yield
        except BaseException:
            held.seek(0)
            os.write(saved, held.read())
            raise
        finally:
            os.dup2(saved, 2)
            os.close(saved)

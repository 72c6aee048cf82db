"""Starting TensorFlow, and compiling functions in a way that can be counted."""

import contextlib
import logging
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mazelab_agents.errors import require

traces = 0  # how often any compiled function has been traced


def start_tensorflow(threads: int) -> None:
    """Call before importing any module that imports TensorFlow."""
    require("tensorflow", "threadpoolctl")
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # Acting's products are too small to share among threads.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if platform.machine() == "x86_64":  # TensorFlow leaves it off without AVX-512, and is slower.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    with _stderr_only_on_failure():
        import tensorflow as tf

        # These are fixed once TensorFlow has run anything, as it has in a second run.
        with contextlib.suppress(RuntimeError):
            tf.config.threading.set_intra_op_parallelism_threads(threads)
            tf.config.threading.set_inter_op_parallelism_threads(min(threads, 1))
            for gpu in tf.config.list_physical_devices("GPU"):
                tf.config.experimental.set_memory_growth(gpu, True)
    tf.get_logger().setLevel(logging.ERROR)
    tf.config.experimental.enable_op_determinism()


def compiled(function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    """A graph of `function` for NumPy arguments. It returns NumPy, so the device has finished."""
    import tensorflow as tf

    graphs: dict[tuple[object, ...], Callable[..., tf.Tensor]] = {}

    def call(*arrays: np.ndarray) -> np.ndarray:
        global traces
        tensors = [tf.raw_ops.Identity(input=array) for array in arrays]  # tf.constant copies.
        shapes = tuple(array.shape for array in arrays)
        if shapes not in graphs:
            traces += 1
            # Without the lambda, an optional parameter would send every call down a slow path.
            traceable = tf.function(lambda *given: function(*given), autograph=False)
            graphs[shapes] = traceable.get_concrete_function(*tensors)
        return graphs[shapes](*tensors).numpy()

    return call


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

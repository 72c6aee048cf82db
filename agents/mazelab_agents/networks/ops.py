"""Array functions for code that both acts and learns.

`ops.NAME` is NumPy's function while the agent acts, and that of `keras.ops`, which follows NumPy's
interface, while it learns. The few below are those that NumPy lacks.
"""

from typing import Any

import numpy as np

from mazelab_agents.networks.runtime import is_in_tensorflow


def _softmax(x: np.ndarray, axis: int = -1) -> np.ndarray:
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


_NUMPY = {
    "cast": lambda x, dtype: np.asarray(x, dtype),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    "softmax": _softmax,
    "softplus": lambda x: np.logaddexp(x, 0),
    "stop_gradient": lambda x: x,
}


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    if is_in_tensorflow.get():
        import keras

        return getattr(keras.ops, name)
    return _NUMPY.get(name) or getattr(np, name)

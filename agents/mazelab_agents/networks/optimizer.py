"""Layers that learn together: their optimiser, and their state as named arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from mazelab import UsageError

Arrays = dict[str, np.ndarray]
_BETA_1, _BETA_2 = 0.9, 0.999


class Model:
    """Trains built layers with Adam, as TensorFlow's fused operation: Keras's takes a dozen."""

    def __init__(self, layers: Sequence[Any], epsilon: float, max_norm: float | None) -> None:
        self._weights = [weight.value for layer in layers for weight in layer.weights]
        self._trained = [weight.value for layer in layers for weight in layer.trainable_weights]
        self._moments = [tf.Variable(tf.zeros_like(w)) for w in self._trained for _ in range(2)]
        self._step = tf.Variable(0.0, dtype=tf.float64)
        self._epsilon, self._max_norm = epsilon, max_norm
        self._reflections: Sequence[Sequence[np.ndarray]] = ()

    def tie(self, reflections: Sequence[Sequence[np.ndarray]]) -> None:
        """Make each weight equal to its reflection, which reorders its axes, and keep it so.

        Symmetric gradients give symmetric steps, so running the network costs nothing extra.
        """
        self._reflections = reflections
        for weight, orders in zip(self._trained, reflections, strict=True):
            weight.assign((weight + _reordered(weight, orders)) * 0.5**0.5)

    def descend(self, loss_of: Callable[[Any], Any], steps: int, rate: Any, figures: int) -> Any:
        """Take gradient steps in one loop, whose graph is the same for any number of them.

        `loss_of(step)` gives the loss, then other figures. Returns the mean of each.
        """

        def body(step: Any, totals: Any) -> tuple[Any, Any]:
            with tf.GradientTape() as tape:
                results = loss_of(step)
            self._apply(tape.gradient(results[0], self._trained), rate)
            return step + 1, totals + tf.stack(results)

        start = tf.constant(0), tf.zeros(figures)
        _, totals = tf.while_loop(lambda step, _: step < steps, body, start, parallel_iterations=1)
        return totals / steps

    def _apply(self, gradients: list[Any], rate: Any) -> None:
        for i, orders in enumerate(self._reflections):
            gradients[i] += _reordered(gradients[i], orders)
        if self._max_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._max_norm)
        step = tf.cast(self._step.assign_add(1), tf.float32)
        settings = {"beta1": _BETA_1, "beta2": _BETA_2, "epsilon": self._epsilon, "lr": rate}
        settings |= {"beta1_power": _BETA_1**step, "beta2_power": _BETA_2**step}
        moments = self._moments[0::2], self._moments[1::2]
        for weight, gradient, m, v in zip(self._trained, gradients, *moments, strict=True):
            handles = {"var": weight.handle, "m": m.handle, "v": v.handle}
            tf.raw_ops.ResourceApplyAdam(grad=gradient, **handles, **settings)

    def state(self) -> Arrays:
        return {name: variable.numpy() for name, variable in self._variables().items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """The optimiser's part is optional."""
        for name, variable in self._variables().items():
            if name in state and np.shape(state[name]) == tuple(variable.shape):
                variable.assign(state[name])
            elif name.startswith("weight"):
                raise UsageError("The saved network does not fit the network of these settings.")

    def _variables(self) -> dict[str, Any]:
        weights = {f"weight_{i}": weight for i, weight in enumerate(self._weights)}
        moments = {f"adam_{i}": moment for i, moment in enumerate([*self._moments, self._step])}
        return weights | moments


def _reordered(weight: Any, orders: Sequence[np.ndarray]) -> Any:
    for axis, order in enumerate(orders):
        is_reversal = (np.diff(order) == -1).all()  # Much quicker than gathering columns.
        weight = tf.reverse(weight, [axis]) if is_reversal else tf.gather(weight, order, axis=axis)
    return weight

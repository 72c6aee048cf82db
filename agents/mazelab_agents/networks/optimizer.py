"""Adam for a group of layers: gradients, their average over learners, and the step."""

from collections.abc import Callable, Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

from mazelab import UsageError
from mazelab_agents.core.protocols import ALONE, Arrays
from mazelab_agents.errors import DivergedError
from mazelab_agents.networks.architecture import Tensor
from mazelab_agents.networks.runtime import compiled

# From a gradient step's number and the data to the loss, followed by other metrics.
Loss = Callable[..., list[Tensor]]
Reflection = Sequence[np.ndarray]  # the order that mirroring gives each axis of a weight

_BETA_1, _BETA_2 = 0.9, 0.999


class Optimizer:
    """Trains built layers with TensorFlow's fused Adam operation: Keras's takes a dozen."""

    def __init__(
        self, name: str, layers: Sequence[keras.Layer], epsilon: float, max_norm: float | None
    ) -> None:
        self.team = ALONE
        self._name, self._epsilon, self._max_norm = name, epsilon, max_norm
        self._weights = [weight.value for layer in layers for weight in layer.weights]
        self._trained = [weight.value for layer in layers for weight in layer.trainable_weights]
        self._moments = [tf.Variable(tf.zeros_like(w)) for w in self._trained for _ in range(2)]
        self._step = tf.Variable(0.0, dtype=tf.float64)
        self._reflections: Sequence[Reflection] = ()

    def tie(self, reflections: Sequence[Reflection]) -> None:
        """Make each weight equal to its reflection, and keep it so.

        Symmetric gradients give symmetric steps, so running the network costs nothing extra.
        """
        self._reflections = reflections
        for weight, orders in zip(self._trained, reflections, strict=True):
            value = weight.read_value()  # Gathering from a variable makes every later read a copy.
            weight.assign((value + _reflected(value, orders)) * 0.5**0.5)

    def gradients(self, loss: Callable[[], list[Tensor]]) -> tuple[list[Tensor], Tensor]:
        """The gradients of the loss, which comes first among its metrics, and all the metrics."""
        with tf.GradientTape() as tape:
            metrics = loss()
        zero = tf.UnconnectedGradients.ZERO
        gradients = tape.gradient(metrics[0], self._trained, unconnected_gradients=zero)
        return [tf.convert_to_tensor(gradient) for gradient in gradients], tf.stack(metrics)

    def averaged(self, gradients: list[Tensor]) -> list[Tensor]:
        """Over the team's learners, in one exchange."""
        if self.team.size == 1:
            return gradients
        flat = tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], axis=0)
        mean = tf.numpy_function(self.team.mean, [flat], flat.dtype)
        parts = tf.split(mean, [gradient.shape.num_elements() for gradient in gradients])
        return [tf.reshape(part, g.shape) for part, g in zip(parts, gradients, strict=True)]

    def apply(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        gradients = list(gradients)
        for i, orders in enumerate(self._reflections):
            gradients[i] += _reflected(gradients[i], orders)
        if self._max_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._max_norm)
        step = tf.cast(self._step.assign_add(1), tf.float32)
        settings = {"beta1": _BETA_1, "beta2": _BETA_2, "epsilon": self._epsilon, "lr": rate}
        settings |= {"beta1_power": _BETA_1**step, "beta2_power": _BETA_2**step}
        moments = self._moments[0::2], self._moments[1::2]
        for weight, gradient, m, v in zip(self._trained, gradients, *moments, strict=True):
            handles = {"var": weight.handle, "m": m.handle, "v": v.handle}
            tf.raw_ops.ResourceApplyAdam(grad=gradient, **handles, **settings)

    def minimizer(self, loss: Loss, metric_count: int) -> Callable[..., np.ndarray]:
        """A function of `(rate, *data)` that returns the means of the loss's metrics.

        It takes a step on `loss(step, *data)` for each row of the first array, in one loop whose
        graph is the same for any number of them.
        """

        def graph(rate: Tensor, *data: Tensor) -> Tensor:
            def body(step: Tensor, totals: Tensor) -> tuple[Tensor, Tensor]:
                gradients, metrics = self.gradients(lambda: loss(step, *data))
                self.apply(self.averaged(gradients), rate)
                return step + 1, totals + metrics

            steps, start = data[0].shape[0], (tf.constant(0), tf.zeros(metric_count))
            _, totals = tf.while_loop(lambda i, _: i < steps, body, start, parallel_iterations=1)
            checksum = tf.add_n([tf.reduce_sum(weight) for weight in self._trained])
            return tf.concat([totals / steps, [checksum]], axis=0)

        run = compiled(graph)

        def minimize(rate: float, *arrays: np.ndarray) -> np.ndarray:
            results = run(np.float32(rate), *arrays)
            if not np.isfinite(results).all():
                raise DivergedError(f"The {self._name}'s loss or weights are no longer finite.")
            return results[:-1]

        return minimize

    def weights(self) -> list[np.ndarray]:
        return [weight.numpy() for weight in self._weights]

    def state(self) -> Arrays:
        return {name: variable.numpy() for name, variable in self._variables().items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Adam's part is optional."""
        variables = self._variables()
        saved, own = (
            {name: tuple(value.shape) for name, value in each.items() if name.startswith("weight")}
            for each in (state, variables)
        )
        if saved != own:
            raise UsageError(f"The saved {self._name} does not fit these settings.")
        for name in variables.keys() & state.keys():
            variables[name].assign(state[name])

    def _variables(self) -> dict[str, tf.Variable]:
        weights = {f"weight_{i}": weight for i, weight in enumerate(self._weights)}
        moments = {f"adam_{i}": moment for i, moment in enumerate([*self._moments, self._step])}
        return weights | moments


def _reflected(weight: Tensor, orders: Reflection) -> Tensor:
    for axis, order in enumerate(orders):
        is_reversal = (np.diff(order) == -1).all()  # Much quicker than gathering columns.
        weight = tf.reverse(weight, [axis]) if is_reversal else tf.gather(weight, order, axis=axis)
    return weight

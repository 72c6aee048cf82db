"""Adam, and Muon, for a module: its gradients, their average over learners, and the step."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mazelab import UsageError
from mazelab_agents import storage
from mazelab_agents.errors import DivergedError
from mazelab_agents.networks.layers import Module, Parameter
from mazelab_agents.networks.runtime import Tensor, compiled, tf
from mazelab_agents.storage import Arrays, Metrics
from mazelab_agents.team import ALONE, Team

# From a batch and what all batches share, to the loss and the metrics to log.
Loss = Callable[..., tuple[Tensor, dict[str, Tensor]]]

_BETA_1, _BETA_2 = 0.9, 0.999
_LEAST_SIDE = 32  # of a matrix that Muon steps. The heads are narrower.
_QUINTIC = 3.4445, -4.775, 2.0315  # Muon's, from Jordan et al. (2024)
_ITERATIONS = 4


def remaining_rate(progress: float) -> float:
    """The share of a learning rate that is left. It would reach 0 after 1.1 × the run."""
    return 1 - progress / 1.1


class Optimizer:
    """It steps with TensorFlow's fused Adam operation, where Keras's Adam takes a dozen."""

    def __init__(
        self,
        module: Module,
        loss: Loss,
        epsilon: float,
        max_norm: float | None,
        team: Team = ALONE,
        muon_scale: float = 0.0,
        weight_decay: float = 0.0,
    ) -> None:
        self.team, self._muon_scale, self._weight_decay = team, muon_scale, weight_decay
        self._module, self._loss, self._epsilon, self._max_norm = module, loss, epsilon, max_norm
        self._state = {"step": Parameter(0)}  # and "m/NAME" and "v/NAME" for each parameter
        self._trained: dict[str, Parameter] = {}
        self._metric_names: list[str] = []
        self._run = compiled(self._take_steps)

    def minimize(self, rate: float, batches: Any, *shared: Any) -> Metrics:
        """Take a step on `loss(batch, *shared)` for each batch, and return the metrics' means.

        `batches` is an array, or a tuple or dict of arrays, with a row for each step.
        """
        *metrics, checksum = self._run(np.float32(rate), batches, *shared).tolist()
        for parameter in (*self._trained.values(), *self._state.values()):
            parameter.refresh()
        if not np.isfinite([metrics[0], checksum]).all():
            name = type(self._module).__name__
            raise DivergedError(f"The {name}'s loss or weights are no longer finite.")
        return dict(zip(self._metric_names, metrics[1:], strict=True))

    def state(self) -> Arrays:
        return {name: parameter.array for name, parameter in self._state.items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for name, array in state.items():
            self._state.setdefault(name, Parameter()).assign(array)

    def _take_steps(self, rate: Tensor, batches: Any, *shared: Any) -> Tensor:
        """One loop, whose graph is the same for any number of steps."""

        def body(step: Tensor, totals: Tensor) -> tuple[Tensor, Tensor]:
            batch = tf.nest.map_structure(lambda array: array[step], batches)
            with tf.GradientTape() as tape:
                loss, metrics = self._loss(batch, *shared)
                loss = sum(self._module.penalties(), loss)
            self._metric_names = list(metrics)
            self._apply(self._average(self._gradients(tape, loss)), rate)
            return step + 1, totals + tf.stack([loss, *metrics.values()])

        steps, start = tf.nest.flatten(batches)[0].shape[0], (tf.constant(0), tf.zeros(1))
        shapes = tf.TensorShape(()), tf.TensorShape([None])
        _, totals = tf.while_loop(lambda i, _: i < steps, body, start, shapes, 1)
        checksum = tf.add_n([tf.reduce_sum(p.variable) for p in self._trained.values()])
        return tf.concat([totals / steps, [checksum]], axis=0)

    def _gradients(self, tape: Any, loss: Tensor) -> list[Tensor]:
        known = {name: p for name, p in self._module.parameters().items() if p.array is not None}
        self._trained = {name: p for name, p in known.items() if p.is_trained}
        if {id(v) for v in tape.watched_variables()} - {id(p.variable) for p in known.values()}:
            raise UsageError(
                "A loss uses a layer that would be neither trained nor saved. Make each layer in "
                "__init__, and keep it in an attribute."
            )
        variables = [parameter.variable for parameter in self._trained.values()]
        gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
        return [tf.convert_to_tensor(gradient) for gradient in gradients]

    def _average(self, gradients: list[Tensor]) -> list[Tensor]:
        """The mean over the team's learners, in one exchange."""
        if self.team.size == 1:
            return gradients
        flat = tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], axis=0)
        mean = tf.numpy_function(self.team.mean, [flat], flat.dtype)
        parts = tf.split(mean, [gradient.shape.num_elements() for gradient in gradients])
        return [tf.reshape(part, g.shape) for part, g in zip(parts, gradients, strict=True)]

    def _apply(self, gradients: list[Tensor], rate: Tensor) -> None:
        # Symmetric gradients give symmetric steps, which keep tied weights tied.
        for i, parameter in enumerate(self._trained.values()):
            if parameter.mirror:
                gradients[i] += _reflect(gradients[i], parameter)
        if self._max_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._max_norm)
        step = self._state["step"].variable.assign_add(1)
        settings = {"beta1": _BETA_1, "beta2": _BETA_2, "epsilon": self._epsilon, "lr": rate}
        settings |= {"beta1_power": _BETA_1**step, "beta2_power": _BETA_2**step}
        for (name, parameter), gradient in zip(self._trained.items(), gradients, strict=True):
            shape, variable = gradient.shape, parameter.variable
            mean = self._moment(f"m/{name}", shape)
            if self._muon_scale and len(shape) == 2 and min(shape) >= _LEAST_SIDE:
                ahead = gradient + _BETA_1 * mean.assign(_BETA_1 * mean + gradient)  # Nesterov's
                # At this size, the step's root mean square is about `muon_scale` times the rate.
                change = _orthogonalise(ahead, rate * self._muon_scale * max(shape) ** 0.5)
                if parameter.mirror:  # Rounding would slowly loosen the tie.
                    change = (change + _reflect(change, parameter)) / 2
                variable.assign_sub(
                    change + rate * self._muon_scale * self._weight_decay * variable
                )
            else:
                handles = {"m": mean.handle, "v": self._moment(f"v/{name}", shape).handle}
                tf.raw_ops.ResourceApplyAdam(
                    var=variable.handle, grad=gradient, **handles, **settings
                )

    def _moment(self, name: str, shape: tuple[int, ...]) -> Tensor:
        return self._state.setdefault(name, Parameter(np.zeros(shape))).variable


class Network(Module):
    """Layers that learn apart from the policy, by their own `loss` and optimiser.

    A part that keeps one in an attribute has it saved, and averaged over the run's learners.
    """

    trains_itself = True

    def __init__(
        self, epsilon: float = 1e-7, max_norm: float | None = None, muon_scale: float = 0.0
    ) -> None:
        self.optimizer = Optimizer(self, self.loss, epsilon, max_norm, ALONE, muon_scale)

    def loss(self, batch: Any, *shared: Any) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss of one of the batches that `optimizer.minimize` was given, and metrics."""
        raise NotImplementedError

    def state(self) -> Arrays:
        return self.weights() | storage.nested(adam=self.optimizer.state())

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.set_weights(state)
        self.optimizer.restore(storage.within("adam", state))


def _orthogonalise(matrix: Tensor, size: Tensor) -> Tensor:
    """The matrix with its singular values brought near `size`, by Newton-Schulz iteration.

    Only the Gram matrix of its shorter side is iterated, which takes half of the arithmetic.
    """
    is_tall, (a, b, c) = matrix.shape[0] >= matrix.shape[1], _QUINTIC
    gram = tf.matmul(matrix, matrix, transpose_a=is_tall, transpose_b=not is_tall)
    square = tf.norm(gram) + 1e-12  # The norm of a dead layer's underflows before its entries do.
    gram, identity, factors = gram / square, tf.eye(gram.shape[0]), []
    for _ in range(_ITERATIONS):
        factors.append(a * identity + b * gram + c * (gram @ gram))
        gram = factors[-1] @ gram @ factors[-1]
    product = functools.reduce(tf.matmul, factors) * (size * tf.math.rsqrt(square))
    return matrix @ product if is_tall else product @ matrix


def _reflect(gradient: Tensor, parameter: Parameter) -> Tensor:
    for axis, order in enumerate(parameter.mirror):
        if (np.diff(order) == -1).all():  # Reversing is much quicker than gathering columns.
            gradient = tf.reverse(gradient, [axis])
        else:
            gradient = tf.gather(gradient, order, axis=axis)
    return gradient

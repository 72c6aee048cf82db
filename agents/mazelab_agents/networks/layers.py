"""Parameters, and the layers that are made of them.

A layer is declared once. It computes in NumPy when it acts, where a call into TensorFlow would cost
more than a compact network's arithmetic, and in TensorFlow when it learns.
"""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mazelab import UsageError
from mazelab.support import one_of
from mazelab_agents.networks import ops
from mazelab_agents.networks.runtime import Tensor, is_in_tensorflow, tf
from mazelab_agents.storage import Arrays

_ACTIVATIONS = (None, "relu", "elu", "tanh", "sigmoid", "softplus")
_seeds = np.random.SeedSequence(0)


def seed_layers(seed: int) -> None:
    """Seed the layers that are declared from now on, Keras's among them."""
    global _seeds
    _seeds = np.random.SeedSequence(seed)
    if keras := sys.modules.get("keras"):
        keras.utils.set_random_seed(seed % 2**31)


class Parameter:
    """An array that is learned. `value` is what to compute with."""

    def __init__(self, initial: Any = None, variable: Any = None) -> None:
        self._array = None if initial is None else np.array(initial, np.float32)
        self._variable = variable
        self.is_trained = variable is None or variable.trainable
        self.mirror: Sequence[np.ndarray] = ()  # the order that mirroring gives each axis

    @property
    def value(self) -> Tensor:
        return self.variable if is_in_tensorflow.get() else self.array

    @property
    def array(self) -> Any:
        """None until the parameter's layer has been called, and so knows its size."""
        if self._array is None and self._variable is not None:
            with tf.init_scope():
                self._array = np.asarray(self._variable.numpy())
        return self._array

    @property
    def variable(self) -> Any:
        if self._variable is None:
            with tf.init_scope():
                self._variable = tf.Variable(self._array, trainable=self.is_trained)
        return self._variable

    def assign(self, array: np.ndarray) -> None:
        self._array = np.array(array)
        if self._variable is not None:
            self._variable.assign(array)

    def refresh(self) -> None:
        """Note that TensorFlow has changed the variable."""
        if self._variable is not None:
            self._array = None


class Module:
    """Whatever holds parameters or layers, Keras's too, in its attributes or in lists there.

    A parameter's name is its path of attributes, such as `encoder/image/dense/kernel`.
    """

    needs_tensorflow = False  # True where it cannot compute in NumPy
    trains_itself = False  # True where its parameters are not those of the module that holds it

    def parameters(self) -> dict[str, Parameter]:
        found = {}
        for name, member in _members(self):
            if isinstance(member, Parameter):
                found[name] = member
            elif not isinstance(member, Module):
                for number, weight in enumerate(member.weights):
                    found[f"{name}/{number}"] = Parameter(variable=weight.value)
                    found[f"{name}/{number}"].is_trained = weight.trainable
        return found

    def acts_in_numpy(self) -> bool:
        members = [self, *(each for _, each in _members(self) if not isinstance(each, Parameter))]
        return not any(getattr(each, "needs_tensorflow", True) for each in members)

    def penalties(self) -> list[Tensor]:
        """The regularisers of its Keras layers, and what they gave to `add_loss` in their call."""
        return [loss for _, each in _members(self) for loss in getattr(each, "losses", ())]

    def weights(self) -> Arrays:
        return {name: p.array for name, p in self.parameters().items() if p.array is not None}

    def set_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        for name, parameter in self.parameters().items():
            own, saved = parameter.array, weights.get(name)
            if own is not None and (saved is None or saved.shape != own.shape):
                raise UsageError(f"The saved weights have no {name} of shape {own.shape}.")
            if saved is not None:
                parameter.assign(saved)


class Dense(Module):
    """A dense layer on the last axis. Its first call tells it the size of its input."""

    def __init__(self, units: int, activation: str | None = None, gain: float | None = None):
        self.units, self._activation = units, one_of("activation", activation, _ACTIVATIONS)
        self.kernel, self.bias = Parameter(), Parameter(np.zeros(units))
        self._gain = gain or (math.sqrt(2) if activation in ("relu", "elu") else 1.0)
        self._seed = _seeds.spawn(1)[0]
        self._zeros = np.zeros(units, np.float32)  # NumPy's maximum with a scalar is slow.

    def build(self, *inputs: int) -> None:
        """Draw an orthogonal kernel for inputs of this shape, unless there is one already."""
        if self.kernel.array is None:
            sides = math.prod(inputs), self.units
            q, r = np.linalg.qr(np.random.default_rng(self._seed).normal(size=sorted(sides)[::-1]))
            q *= self._gain * np.sign(np.diag(r))
            kernel = (q if q.shape == sides else q.T).reshape(*inputs, -1)
            self.kernel.assign(kernel.astype(np.float32, order="C"))
        if (expected := self.kernel.array.shape[:-1]) != inputs:
            raise UsageError(f"A layer with weights for inputs of {expected} was given {inputs}.")

    def __call__(self, x: Tensor) -> Tensor:
        self.build(x.shape[-1])
        if is_in_tensorflow.get():
            rows = tf.reshape(x, (-1, x.shape[-1]))
            y = self._activate(tf.nn.bias_add(rows @ self.kernel.variable, self.bias.variable))
            return tf.reshape(y, (*x.shape[:-1], self.units))
        y = x @ self.kernel.array
        y += self.bias.array
        if self._activation == "relu":
            return np.maximum(y, self._zeros, out=y)
        return getattr(ops, self._activation)(y) if self._activation else y

    def tie(self, inputs: np.ndarray, outputs: np.ndarray | None = None) -> np.ndarray:
        """Make inputs in a mirrored order give outputs in one: by default, reversed.

        The optimiser keeps it so, and running the layer costs nothing extra. Returns `outputs`.
        """
        outputs = reversal(self.units) if outputs is None else outputs
        self.kernel.mirror, self.bias.mirror = (inputs, outputs), (outputs,)
        for parameter in (self.kernel, self.bias):
            reflected = parameter.array[np.ix_(*parameter.mirror)]
            parameter.assign((parameter.array + reflected) * 0.5**0.5)
        return outputs

    def _activate(self, x: Tensor) -> Tensor:
        return getattr(tf.nn, self._activation)(x) if self._activation else x


class Conv(Dense):
    """A convolution of (batch, height, width, channels) images."""

    needs_tensorflow = True

    def __init__(
        self, filters: int, size: int, stride: int, activation: str | None, pads: bool = False
    ) -> None:
        super().__init__(filters, activation)
        self._size, self._stride, self._pads = size, stride, pads

    def __call__(self, x: Tensor) -> Tensor:
        self.build(self._size, self._size, x.shape[-1])
        padding = "SAME" if self._pads or min(x.shape[1:3]) < self._size else "VALID"
        y = tf.nn.conv2d(x, self.kernel.variable, self._stride, padding)
        return self._activate(tf.nn.bias_add(y, self.bias.variable))


def reversal(size: int, outer: int = 1, inner: int = 1) -> np.ndarray:
    """The order of a flattened (outer, size, inner) array whose middle axis is reversed."""
    return np.arange(outer * size * inner).reshape(outer, size, inner)[:, ::-1].ravel()


def join_orders(*orders: np.ndarray) -> np.ndarray:
    """The order of a concatenation, from those of its pieces."""
    starts = np.cumsum([0, *map(len, orders[:-1])])
    return np.concatenate([start + order for start, order in zip(starts, orders, strict=True)])


def _members(module: Module) -> Iterator[tuple[str, Any]]:
    """The parameters, modules and Keras layers within a module, each once, with their names."""
    keras_layer, seen = getattr(sys.modules.get("keras"), "Layer", ()), {id(module)}

    def visit(prefix: str, items: Any) -> Iterator[tuple[str, Any]]:
        for key, value in items:
            name = f"{prefix}{str(key).lstrip('_')}"
            if id(value) in seen or (isinstance(value, Module) and value.trains_itself):
                continue
            seen.add(id(value))
            if isinstance(value, (Parameter, Module, keras_layer)):
                yield name, value
            inner = vars(value) if isinstance(value, Module) else value
            if isinstance(inner, dict | list | tuple):
                pairs = inner.items() if isinstance(inner, dict) else enumerate(inner)
                yield from visit(f"{name}/", pairs)

    return visit("", vars(module).items())

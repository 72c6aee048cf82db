"""The interface that every memory has."""

from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.networks import ops
from mazelab_agents.networks.layers import Dense, join_orders
from mazelab_agents.networks.runtime import Tensor, tf
from mazelab_agents.parts import Part
from mazelab_agents.storage import Arrays

Carry = dict[str, Tensor]  # arrays with a row for each env, which only their memory looks into
Inputs = Mapping[str, Tensor]  # observations, "last_action", "last_reward" and "is_first"
Step = Callable[[Tensor, Carry, Inputs], tuple[Tensor, Carry]]


class Memory(Part):
    """Override `initial` and `step`."""

    role = "memory"
    # The entries of the carry that `track` keeps. `step` never sees them, and nothing resets them.
    tracked: ClassVar[tuple[str, ...]] = ()

    def initial(self, count: int) -> Arrays:
        """The carry of `count` envs at the start of an episode."""
        return {}

    def step(self, features: Tensor, carry: Carry, inputs: Inputs) -> tuple[Tensor, Carry]:
        """One step of a batch: the features for the policy to act on, and the next carry."""
        raise UsageError(f"{type(self).__name__} must define step(features, carry, inputs).")

    def unroll(self, features: Tensor, carry: Carry, inputs: Inputs) -> Tensor:
        """`step`'s features for (steps, sequences, …) arrays. Override it with a quicker way."""
        return self.scan(self.step, features, carry, inputs)

    def scan(self, step: Step, features: Tensor, carry: Carry, inputs: Inputs) -> Tensor:
        """Run a step along sequences, and start the carry again where an episode begins."""
        initial, outputs = self.initial(1), []
        by_step = {name: tf.unstack(array) for name, array in inputs.items()}
        for t, given in enumerate(tf.unstack(features)):
            now = {name: arrays[t] for name, arrays in by_step.items()}
            carry = {name: _restart(carry[name], initial[name], now["is_first"]) for name in carry}
            output, carry = step(given, carry, now)
            outputs.append(output)
        return tf.stack(outputs)

    def track(self, carry: Arrays, inputs: Arrays) -> Arrays:
        """Bookkeeping without gradients, in NumPy, once for each new observation.

        It changes the `tracked` entries in place. What it returns joins the inputs, and is
        recorded, so that learning need not repeat the work.
        """
        return {}

    def tie(self, features: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Tie left to right, given the order that mirroring gives the features and the actions.

        Returns the order of its own features. A policy is tied only if all its parts override this.
        """
        raise NotImplementedError


class Reader(Memory):
    """A memory that `track` keeps. The policy joins its reading to the frame's features."""

    reads: ClassVar[str]  # the reading's name among what `track` returns

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self.read, self.join_features = (Dense(config.hidden_units, "relu") for _ in range(2))

    def step(self, features: Tensor, carry: Carry, inputs: Inputs) -> tuple[Tensor, Carry]:
        both = ops.concatenate([features, self.read(inputs[self.reads])], axis=-1)
        return self.join_features(both), carry

    def unroll(self, features: Tensor, carry: Carry, inputs: Inputs) -> Tensor:
        return self.step(features, carry, inputs)[0]

    def tie(self, features: np.ndarray, actions: np.ndarray) -> np.ndarray:
        reading = self.read.tie(self.mirror_order(actions))
        return self.join_features.tie(join_orders(features, reading))

    def mirror_order(self, actions: np.ndarray) -> np.ndarray:
        """The order that exchanging left and right gives a reading."""
        raise NotImplementedError


def _restart(value: Tensor, initial: np.ndarray, is_first: Tensor) -> Tensor:
    is_first = tf.reshape(is_first, (-1, *[1] * (initial.ndim - 1)))
    kept = value * (1 - is_first)
    return kept + is_first * initial.astype(np.float32) if initial.any() else kept

"""The policy: an encoder, its memories, and a head each for the actions and the value."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.encoders.base import Encoder
from mazelab_agents.errors import blaming_user_code
from mazelab_agents.memory.base import Carry, Memory
from mazelab_agents.networks.layers import Dense, Module
from mazelab_agents.networks.runtime import Tensor, compiled, tf
from mazelab_agents.parts import Part, merge_named
from mazelab_agents.registry import part_classes
from mazelab_agents.storage import Arrays

Carries = dict[str, Carry]  # by the memory's name: "map" or "recurrent"
# Actions are drawn by a linear congruential generator, with the constants of Knuth's MMIX.
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


class Policy(Module):
    def __init__(self, config: Config, action_count: int) -> None:
        self.config, self.action_count = config, action_count
        classes: dict[str, Any] = part_classes(config)
        with blaming_user_code():
            self.encoder: Encoder = classes["encoder"](config, action_count)
            # The map comes first, so that a recurrent memory remembers what it has read there.
            self.memories: dict[str, Memory] = {
                name: classes[name](config, action_count)
                for name in ("map", "recurrent")
                if name in classes
            }
            self.logits, self.value = Dense(action_count, gain=0.01), Dense(1)
            self.head = Dense(config.head_units, "relu") if config.head_units else None
            self.bonus: Part | None = None  # one whose own `loss` trains layers with these
            self._encode = _for_acting(self.encoder, self.encoder.encode)
            self._steps = {name: _for_acting(m, m.step) for name, m in self.memories.items()}
            self.example_inputs = self._build()

    @property
    def parts(self) -> dict[str, Part]:
        return {"encoder": self.encoder, **self.memories}

    def initial(self, count: int) -> Carries:
        return {name: memory.initial(count) for name, memory in self.memories.items()}

    def learned(self, carries: Carries) -> Carries:
        """The entries that `step` keeps, without those that `track` does."""
        return {
            name: {key: carries[name][key] for key in carries[name] if key not in memory.tracked}
            for name, memory in self.memories.items()
        }

    def predict(self, inputs: Arrays, carries: Carries) -> tuple[np.ndarray, np.ndarray, Carries]:
        """One step in NumPy: logits, values, and the learned entries of the next carries."""
        observations = {name: inputs[name] for name in self.config.observed}
        features = self._encode(self.encoder.preprocess(observations, for_learning=False))
        carries = self.learned(carries)
        for name, step in self._steps.items():
            stepped = step(features, carries[name], inputs)
            if not (isinstance(stepped, tuple | list) and isinstance(stepped[-1], dict)):
                raise UsageError(
                    f"The {name} memory's step must return the features and the carry."
                )
            features, carries[name] = stepped
        return *self._decide(features), carries

    def unroll(
        self, preprocessed: Mapping[str, Tensor], inputs: Mapping[str, Tensor], carries: Carries
    ) -> dict[str, Tensor]:
        """`predict` in TensorFlow, for (steps, sequences, …) inputs and their first carries."""
        shape = next(iter(inputs.values())).shape[:2]
        outputs = features = tf.reshape(self.encoder.encode(preprocessed), (*shape, -1))
        for name, memory in self.memories.items():
            outputs = memory.unroll(outputs, carries[name], inputs)
        logits, values = self._decide(outputs)
        return {"features": features, "outputs": outputs, "logits": logits, "values": values}

    def _decide(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.head(outputs) if self.head else outputs
        return self.logits(hidden), self.value(hidden)[..., 0]

    def tie(self, opposites: Any) -> None:
        """Make a mirrored view give mirrored actions. `opposites` has each action's mirror image.

        Where a maze is as likely as its mirror image, what is learnt about one side holds for the
        other. The tie also rules out always turning one way, which earns a bonus for nothing.
        """
        order: Any = self.encoder.tie()
        for memory in self.memories.values():
            order = memory.tie(order, opposites)
        order = self.head.tie(order) if self.head else order
        self.logits.tie(order, opposites)
        self.value.tie(order)

    def _build(self) -> Arrays:
        """Size the layers by a trial step, and check what each memory returns."""
        for name, carry in self.initial(2).items():
            if not isinstance(carry, dict) or any(len(array) != 2 for array in carry.values()):
                raise UsageError(f"The {name} memory's carry must be a dict of (count, …) arrays.")
        player, spaces = Player(self, 2, np.random.default_rng(0)), self.config.observed
        blank = {name: np.zeros((2, *shape), dtype) for name, (shape, dtype) in spaces.items()}
        player.observe(blank, np.zeros(2), np.ones(2, bool))
        before, after = self.learned(player.carries), self.predict(player.inputs, player.carries)[2]
        for name in before:
            given, returned = ({k: v.shape for k, v in c[name].items()} for c in (before, after))
            if given != returned or any(a.dtype.kind != "f" for a in before[name].values()):
                raise UsageError(
                    f"{type(self.memories[name]).__name__}.step must return floats in a carry "
                    f"like the one it was given, {given}, not {returned}."
                )
        return player.inputs


class Player:
    """A policy as it plays a batch of envs: it keeps their carries, and samples their actions."""

    def __init__(self, policy: Policy, count: int, random: np.random.Generator) -> None:
        self._policy, self._random = policy, random
        self.carries, self.inputs = policy.initial(count), dict[str, np.ndarray]()
        self._initial = policy.learned(policy.initial(1))
        self._one_hot = np.eye(policy.action_count, dtype=np.float32)
        self._actions = np.zeros(count, np.int64)
        # Each episode has a random stream of its own, so no score depends on the batch's size.
        self.streams = np.zeros(count, np.uint64)

    def observe(self, observations: Arrays, rewards: np.ndarray, is_first: np.ndarray) -> None:
        """Take in a step's outcome. Where an episode begins, the carry starts again."""
        self.inputs = self._inputs(observations, rewards, is_first)
        if count := np.count_nonzero(is_first):
            self.streams[is_first] = self._random.bit_generator.random_raw(count)
            for name, initial in self._initial.items():
                for key, value in initial.items():
                    self.carries[name][key][is_first] = value
        for name, memory in self._policy.memories.items():
            self.inputs = merge_named(self.inputs, memory.track(self.carries[name], self.inputs))

    def act(self, allowed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Actions, their log probabilities, and values. Actions count within any `allowed` ones."""
        logits, values, carries = self._policy.predict(self.inputs, self.carries)
        for name, carry in carries.items():
            self.carries[name] |= {key: np.array(a, np.float32) for key, a in carry.items()}
        self.streams = self.streams * _MULTIPLIER + _INCREMENT
        uniform = (self.streams >> np.uint64(11)) * 2.0**-53
        actions, log_probs = sample(logits if allowed is None else logits[:, allowed], uniform)
        self._actions = actions if allowed is None else allowed[actions]
        return actions, log_probs, values

    def value(self) -> np.ndarray:
        return self._policy.predict(self.inputs, self.carries)[1]

    def final_value(self, observations: Arrays, rewards: np.ndarray) -> np.ndarray:
        """The value of an episode's last observations, had it gone on. Nothing is tracked."""
        inputs = self.inputs | self._inputs(observations, rewards, np.zeros(len(rewards), bool))
        return self._policy.predict(inputs, self.carries)[1]

    def _inputs(self, observations: Arrays, rewards: np.ndarray, is_first: np.ndarray) -> Arrays:
        inputs = {name: observations[name] for name in self._policy.config.observed}
        if self.carries:
            inputs["is_first"] = is_first[:, None].astype(np.float32)
            goes_on = 1 - inputs["is_first"]
            inputs["last_action"] = self._one_hot[self._actions] * goes_on
            inputs["last_reward"] = rewards[:, None].astype(np.float32) * goes_on
        return inputs


def sample(logits: np.ndarray, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An action for each row of logits, given a number from 0 to 1, and its log probability."""
    logits = logits - logits.max(axis=1, keepdims=True)
    sums = np.exp(logits).cumsum(axis=1)
    actions = (sums > uniform[:, None] * sums[:, -1:]).argmax(axis=1)
    return actions, logits[np.arange(len(actions)), actions] - np.log(sums[:, -1])


def _for_acting(part: Part, method: Callable[..., Any]) -> Callable[..., Any]:
    if part.acts_in_numpy():
        return method
    graph = compiled(method)

    def call(*arguments: Any) -> Any:
        if len(tf.nest.flatten(arguments)[0]) > 1:
            return graph(*arguments)
        # On some processors, TensorFlow takes a hundred times as long for one row as for two.
        twice = tf.nest.map_structure(lambda array: np.repeat(array, 2, axis=0), arguments)
        return tf.nest.map_structure(lambda array: array[:1], graph(*twice))

    return call

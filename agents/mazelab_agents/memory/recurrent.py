"""The GRU (Cho et al., 2014) and the LSTM (Hochreiter and Schmidhuber, 1997)."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from mazelab.support import Schema
from mazelab_agents.config import Config, setting
from mazelab_agents.encoders.histogram import BINS, count_colours
from mazelab_agents.experience import Rollout
from mazelab_agents.memory.base import Carry, Inputs, Memory
from mazelab_agents.networks import ops
from mazelab_agents.networks.layers import Dense, join_orders, reversal
from mazelab_agents.networks.runtime import Tensor
from mazelab_agents.storage import Arrays

_LONGEST = 3.0  # the log of a unit's time to forget, in steps
_FADING = 0.05  # the share of the recent colours that each frame replaces
_LEAST_DEVIATION = 0.02  # keeps colours that hardly ever occur from filling the loss


class Gated(Memory):
    """A cell that is also fed the last action and reward. The policy reads it beside the frame."""

    class Settings(Schema):
        recall_weight: float = setting(0.0, "of a GRU's or LSTM's loss for recalling colours")

    transient = ("recent_colours",)
    gates: ClassVar[int]
    lasting_gates: ClassVar[tuple[int, ...]]  # the sign of each gate's bias that keeps the state
    entries: ClassVar[tuple[str, ...]]  # of the carry

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self.from_input = Dense(self.gates * config.memory_units)
        self.from_hidden = Dense(self.gates * config.memory_units)
        # Each unit starts with its own time to forget (Tallec and Ollivier, 2018).
        lasting = _LONGEST * abs(np.linspace(-1, 1, config.memory_units))
        self.from_input.bias.assign(np.outer(self.lasting_gates, lasting).ravel().astype("f4"))
        self.recall = Dense(BINS, gain=0.1) if self.settings.recall_weight else None
        self._recent_colours = np.zeros((config.num_env, BINS), np.float32)

    @classmethod
    def bytes_needed(cls, config: Config) -> dict[str, int]:
        rows = 32 * (config.hidden_units + config.memory_units) + 8 * config.batch_size
        return {"its memory (lower --memory_units)": cls.gates * config.memory_units * rows}

    def initial(self, count: int) -> Arrays:
        return {name: np.zeros((count, self.config.memory_units), "f4") for name in self.entries}

    def step(self, features: Tensor, carry: Carry, inputs: Inputs) -> tuple[Tensor, Carry]:
        hidden, carry = self.cell(self._project(features, inputs), carry, inputs)
        return ops.concatenate([features, hidden], axis=-1), carry

    def unroll(self, features: Tensor, carry: Carry, inputs: Inputs) -> Tensor:
        """One product projects the inputs of all steps, which leaves only the cell in the loop."""
        starts = {"is_first": inputs["is_first"]}
        hidden = self.scan(self.cell, self._project(features, inputs), carry, starts)
        return ops.concatenate([features, hidden], axis=-1)

    def cell(self, projected: Tensor, carry: Carry, inputs: Inputs) -> tuple[Tensor, Carry]:
        raise NotImplementedError

    def targets(self, rollout: Rollout) -> Arrays:
        """A fading mean of each episode's histograms, standardised so that rare colours count."""
        if not self.recall:
            return {}
        recent = np.stack([count_colours(frames) for frames in rollout.frames[:-1]])
        recent = _FADING * (recent[..., :BINS] + recent[..., BINS:])
        for t, is_first in enumerate(rollout.inputs["is_first"][:-1]):
            recent[t] += (1 - _FADING) * (1 - is_first) * self._recent_colours
            self._recent_colours = recent[t]
        deviations = recent.std(axis=(0, 1)) + _LEAST_DEVIATION
        return {"recent_colours": (recent - recent.mean(axis=(0, 1))) / deviations}

    def loss(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Rewards alone may never show that a cue is worth keeping, since they depend on it only
        together with a later frame. The units then saturate, and the cue is lost.
        """
        if not self.recall:
            return {}
        hidden = batch["outputs"][..., -self.config.memory_units :]
        errors = self.recall(hidden) - batch["recent_colours"]
        return {"recall_loss": self.settings.recall_weight * ops.mean(errors**2)}

    def state(self) -> Arrays:
        return {"recent_colours": self._recent_colours} if self.recall else {}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._recent_colours = state.get("recent_colours", self._recent_colours)

    def tie(self, features: np.ndarray, actions: np.ndarray) -> np.ndarray:
        hidden = reversal(self.config.memory_units)
        gates = join_orders(*[hidden] * self.gates)
        self.from_input.tie(join_orders(features, actions, reversal(1)), gates)
        self.from_hidden.tie(hidden, gates)
        return join_orders(features, hidden)

    def _project(self, features: Tensor, inputs: Inputs) -> Tensor:
        given = [features, inputs["last_action"], ops.clip(inputs["last_reward"], -1, 1)]
        return self.from_input(ops.concatenate(given, axis=-1))


class GRU(Gated):
    gates, entries, lasting_gates = 3, ("hidden",), (0, -1, 0)

    def cell(self, projected: Tensor, carry: Carry, inputs: Inputs) -> tuple[Tensor, Carry]:
        hidden = carry["hidden"]
        input_reset, input_update, input_new = ops.split(projected, 3, axis=1)
        held_reset, held_update, held_new = ops.split(self.from_hidden(hidden), 3, axis=1)
        candidate = ops.tanh(input_new + ops.sigmoid(input_reset + held_reset) * held_new)
        hidden = hidden + ops.sigmoid(input_update + held_update) * (candidate - hidden)
        return hidden, {"hidden": hidden}


class LSTM(Gated):
    gates, entries, lasting_gates = 4, ("hidden", "cell"), (-1, 1, 0, 0)

    def cell(self, projected: Tensor, carry: Carry, inputs: Inputs) -> tuple[Tensor, Carry]:
        gates = projected + self.from_hidden(carry["hidden"])
        write, keep, read, candidate = ops.split(gates, 4, axis=1)
        # The added 1 makes an untrained cell remember (Jozefowicz et al., 2015).
        cell = ops.sigmoid(keep + 1) * carry["cell"] + ops.sigmoid(write) * ops.tanh(candidate)
        hidden = ops.sigmoid(read) * ops.tanh(cell)
        return hidden, {"hidden": hidden, "cell": cell}

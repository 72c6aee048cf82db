"""`ppo_plus_map`: the policy reads an episodic map, and is paid for each cell that is new in it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mazelab import UsageError
from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.bonuses.memory.labels import History
from mazelab_agents.bonuses.memory.maps import Mapper
from mazelab_agents.bonuses.memory.network import Perception
from mazelab_agents.bonuses.memory.reading import NOVELTY
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.protocols import Arrays, Metrics, Team
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.settings import setting

_HISTORY_STEPS = 256
_BATCHES = 4  # in a round
_HASTE, _HASTE_STEPS = 6, 8_000  # extra rounds at first, and the steps per env that halve them


class MapNovelty(Bonus):
    @dataclass(frozen=True)
    class Settings:
        map_side: int = setting(
            32, "cells across the map, which wraps around: a power of 2", 16, 512
        )
        map_units: int = setting(128, "the dense layers of the network that perceives for it", 1)
        map_batch_size: int = setting(128, "steps in each of that network's batches", 1)
        map_learning_rate: float = setting(2e-3, "that network's, falling as the policy's does")

    transient = ("history/*", "network/adam_*", "updates")

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        side = self.settings.map_side
        if side & side - 1:
            raise UsageError(f"map_side must be a power of 2, not {side}.")
        self._network = Perception(config, action_count, self.settings.map_units)
        self.mapper: Mapper = Mapper(config, side, self._network.optimizer.weights())
        length = max(_HISTORY_STEPS, config.rollout_steps + 1)
        self._history = History(length, config.num_env, (config.height, config.width, 3))
        self._updates = 0

    def join(self, team: Team) -> None:
        super().join(team)
        self._network.optimizer.team = team

    def rewards(self, rollout: Rollout) -> np.ndarray:
        return rollout.readings[1:, :, NOVELTY] * ~rollout.ended

    def learn(self, rollout: Rollout) -> Metrics:
        config, settings = self.config, self.settings
        self._history.add(rollout)
        rate = settings.map_learning_rate * (1 - self._updates / config.updates / 1.1)
        extra = int(_HASTE * 0.5 ** (self._updates * config.rollout_steps / _HASTE_STEPS))
        size = _BATCHES * max(settings.map_batch_size // self.team.size, 1)
        for _ in range(1 + extra):
            examples = self._history.sample(size, self.mapper.slopes, self.random)
            metrics = self._network.learn(examples, _BATCHES, rate)
        self.mapper.use(self._network.optimizer.weights())
        self._updates += 1
        return metrics

    def state(self) -> Arrays:
        parts = storage.nested(
            network=self._network.optimizer.state(), history=self._history.state()
        )
        return parts | {"updates": np.array(self._updates)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._network.optimizer.restore(storage.within("network", state))
        self.mapper.use(self._network.optimizer.weights())
        if "updates" in state:
            self._history.restore(storage.within("history", state))
            self._updates = int(state["updates"])

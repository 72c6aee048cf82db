"""`ppo_plus_map`: the policy reads an episodic map, and is paid for each cell that is new in it."""

from collections.abc import Mapping

import numpy as np

from mazelab_agents.bonuses.learned import LearnedBonus
from mazelab_agents.bonuses.memory.labels import History
from mazelab_agents.bonuses.memory.maps import Mapper
from mazelab_agents.bonuses.memory.network import Perception
from mazelab_agents.bonuses.memory.reading import NOVELTY
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.protocols import Arrays, Metrics
from mazelab_agents.core.rollout import Rollout

_HISTORY_STEPS = 256
_BATCHES = 4  # in a round
_HASTE, _HASTE_STEPS = 6, 8_000  # extra rounds at first, and the steps per env that halve them


class MapNovelty(LearnedBonus):
    transient = ("history/*", "network/adam_*", "updates")

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self._network = Perception(config, action_count)
        self.optimizer = self._network.optimizer
        self.mapper: Mapper = Mapper(config, self.optimizer.weights())
        length = max(_HISTORY_STEPS, config.rollout_steps + 1)
        self._history = History(length, config.num_env, (config.height, config.width, 3))
        self._updates = 0

    def rewards(self, rollout: Rollout) -> np.ndarray:
        return rollout.readings[1:, :, NOVELTY] * ~rollout.ended

    def learn(self, rollout: Rollout) -> Metrics:
        config = self.config
        self._history.add(rollout)
        rate = config.map_learning_rate * (1 - self._updates / config.updates / 1.1)
        extra = int(_HASTE * 0.5 ** (self._updates * config.rollout_steps / _HASTE_STEPS))
        size = _BATCHES * max(config.map_batch_size // self.team.size, 1)
        for _ in range(1 + extra):
            examples = self._history.sample(size, self.mapper.slopes, self.random)
            metrics = self._network.learn(examples, _BATCHES, rate)
        self.mapper.use(self.optimizer.weights())
        self._updates += 1
        return metrics

    def state(self) -> Arrays:
        parts = storage.nested(network=self.optimizer.state(), history=self._history.state())
        return parts | {"updates": np.array(self._updates)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.optimizer.restore(storage.within("network", state))
        self.mapper.use(self.optimizer.weights())
        if "updates" in state:
            self._history.restore(storage.within("history", state))
            self._updates = int(state["updates"])

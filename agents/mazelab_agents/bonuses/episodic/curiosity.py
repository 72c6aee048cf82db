"""The bonus, with an R-network that learns online (ECO) or beforehand (EC)."""

import contextlib
import functools
import logging
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mazelab import UsageError
from mazelab_agents.bonuses.episodic.history import History
from mazelab_agents.bonuses.episodic.memory import EpisodicMemory
from mazelab_agents.bonuses.episodic.places import place_accuracy
from mazelab_agents.bonuses.episodic.r_network import RNetwork
from mazelab_agents.bonuses.learned import LearnedBonus
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.envs import make_envs, moves
from mazelab_agents.core.play import Scripted, play
from mazelab_agents.core.protocols import Arrays, Metrics, Saved
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.core.saved_files import R_NETWORK_FILE, find_r_network

log = logging.getLogger(__name__)

_STEPS_PER_VISIT = 32
_ASSESSED_BATCHES = 16
_R_PREFIX = "bonus/r_network"


class EpisodicCuriosity(LearnedBonus):
    """Pays for frames that the R-network finds far from most of the episode's memory."""

    transient = ("r_network/adam_*", "memory/*", "steps")

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self.network = RNetwork(config)
        self.optimizer = self.network.optimizer
        is_fifo = config.memory_replacement == "fifo"
        self.memory = EpisodicMemory(
            config.num_env, config.memory_size, config.embedding_size, is_fifo
        )
        if config.r_networks_path:
            self._load_network(find_r_network(config.r_networks_path))

    def rewards(self, rollout: Rollout) -> np.ndarray:
        def visit(frames: np.ndarray, is_first: np.ndarray) -> np.ndarray:
            embeddings = self.network.embed(frames)
            return self.memory.visit(embeddings, is_first, self.network.compare, self.random)

        if not self.memory.stored.any():  # The run's very first frames.
            visit(rollout.frames[:1], np.ones_like(rollout.ended[:1]))
        frames, ended, span = rollout.frames[1:], rollout.ended, _STEPS_PER_VISIT
        starts = range(0, len(ended), span)
        return np.concatenate([visit(frames[t : t + span], ended[t : t + span]) for t in starts])

    def assess(self, rollout: Rollout) -> Metrics:
        steps, envs = rollout.actions.shape
        history = History(steps, envs, rollout.frames.shape[2:])
        self._remember(history, rollout)
        loss, accuracy = self.network.test(history, _ASSESSED_BATCHES, np.random.default_rng(0))
        metrics = {"r_loss": float(loss), "r_accuracy": float(accuracy)}
        if self.config.network != "original":  # whose comparator would take minutes
            embeddings = self.network.embed(rollout.frames[1:]).swapaxes(0, 1)
            logits = self.network.compare(embeddings, embeddings)
            metrics["r_place_accuracy"] = place_accuracy(logits, rollout)
        return metrics

    def state(self) -> Arrays:
        memory: Arrays = {
            "entries": self.memory.entries,
            "stored": self.memory.stored,
        }
        return storage.nested(r_network=self.optimizer.state(), memory=memory)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.network.restore(storage.within("r_network", state))
        if memory := storage.within("memory", state):
            self.memory.entries, self.memory.stored = memory["entries"], memory["stored"]

    def _new_history(self) -> History:
        config, shape = self.config, (self.config.height, self.config.width, 3)
        return History(
            config.r_history, config.num_env, shape, config.r_reckoning, config.r_facing_share
        )

    def _remember(self, history: History, rollout: Rollout) -> None:
        moved = self._moves[rollout.actions]
        history.add(rollout.frames[1:], rollout.ended, moved, rollout.rewards)

    @functools.cached_property
    def _moves(self) -> np.ndarray:
        return moves(self.config)

    def _load_network(self, path: Path) -> Saved:
        saved = storage.load_arrays(path)
        try:
            self.network.restore(storage.within(_R_PREFIX, saved.arrays))
        except UsageError:
            raise UsageError(f"{path} holds no R-network that fits these settings.") from None
        return saved


class OnlineCuriosity(EpisodicCuriosity):
    """ECO: the R-network keeps learning from the policy's own recent frames."""

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self._history = self._new_history()
        self._steps = 0  # per env

    def rewards(self, rollout: Rollout) -> np.ndarray:
        return super().rewards(rollout) * (self._steps >= self.config.r_warmup)

    def learn(self, rollout: Rollout) -> Metrics:
        self._remember(self._history, rollout)
        before, self._steps = self._steps, self._steps + len(rollout.ended)
        rounds = self._steps // self.config.r_interval - before // self.config.r_interval
        loss, accuracy = self.network.train(
            self._history, rounds * self.config.r_batches, self.random
        )
        return {"r_loss": float(loss), "r_accuracy": float(accuracy)}

    def state(self) -> Arrays:
        return super().state() | {"steps": np.array(self._steps)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        self._steps = int(state.get("steps", self.config.r_warmup))


class OfflineCuriosity(EpisodicCuriosity):
    """EC: the R-network learns from a random policy first, and is then frozen."""

    def prepare(self, folder: Path) -> None:
        """Fill the history and train on it, round by round, saving after each."""
        config, path = self.config, folder / R_NETWORK_FILE
        if config.r_networks_path:
            return
        done = self._load_network(path).metadata["rounds"] if path.exists() else 0
        rounds = math.ceil(config.r_offline_steps / (config.r_history * config.num_env))
        for number in range(done, rounds):
            seed = config.seed_for(f"r_training/{number}") + self.team.rank * config.num_env
            random = np.random.default_rng(seed)
            batches = math.ceil(config.r_offline_batches / rounds)
            _, accuracy = self.network.train(
                self._random_walks(seed, rounds, random), batches, random
            )
            if self.team.rank == 0:
                log.info("R-network, round %d of %d: accuracy %.3f", number + 1, rounds, accuracy)
                arrays = storage.nested(**{_R_PREFIX: self.optimizer.state()})
                storage.save_arrays(path, {"rounds": number + 1}, arrays)

    def _random_walks(self, seed: int, rounds: int, random: np.random.Generator) -> History:
        config, history = self.config, self._new_history()
        steps = math.ceil(config.r_offline_steps / (rounds * config.num_env))
        player = Scripted(lambda: random.integers(self.action_count, size=config.num_env))
        with contextlib.closing(make_envs(config, config.num_env)) as envs:
            frames, _ = envs.reset(seed=seed)
            for step in play(envs, player, frames, steps):
                parts = step.frames, step.ended, self._moves[step.actions], step.rewards
                history.add(*(part[None] for part in parts))
        return history

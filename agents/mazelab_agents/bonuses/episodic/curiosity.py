"""The bonus, with an R-network that learns online (ECO) or beforehand (EC)."""

import contextlib
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np

from mazelab import UsageError
from mazelab.support import Schema
from mazelab_agents import storage
from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.bonuses.episodic.history import FrameHistory, place_accuracy
from mazelab_agents.bonuses.episodic.memory import EpisodicMemory
from mazelab_agents.bonuses.episodic.r_network import OriginalRNetwork, RNetwork
from mazelab_agents.config import Config, setting
from mazelab_agents.envs import as_dict, make_envs
from mazelab_agents.experience import Rollout
from mazelab_agents.saved import R_NETWORK_FILE, find_r_network, load_saved
from mazelab_agents.storage import Arrays, Json, Metrics

log = logging.getLogger(__name__)

_STEPS_PER_VISIT = 32
_ASSESSED_BATCHES = 16
_R_PREFIX = "bonus/r_network"


class EpisodicCuriosity(Bonus):
    """Pays for frames that the R-network finds far from most of the episode's memory."""

    class Settings(Schema):
        memory_size: int = setting(200, "embeddings in each env's episodic memory", 1)
        memory_replacement: Literal["random", "fifo"] = setting(
            "random", "which entry a full memory overwrites"
        )
        r_history: int = setting(192, "frames kept per env to train the R-network on", 64)
        r_interval: int = setting(64, "online: steps per env between rounds of training", 1)
        r_batches: int = setting(6, "online: batches per round", 1)
        r_warmup: int = setting(768, "online: steps per env before the bonus counts")
        r_batch_size: int = setting(128, "anchors per batch, each with a near and a far frame", 1)
        r_learning_rate: float = setting(3e-3, "the R-network's")
        r_offline_steps: int = setting(500_000, "offline: steps of the random policy", 1)
        r_offline_batches: int = setting(3000, "offline: batches in all", 1)
        r_networks_path: str = setting("", "a trained R-network, instead of a new one")

    transient = ("memory/*", "history/*", "steps")

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        network = RNetwork if config.bonus_network == "compact" else OriginalRNetwork
        self.r_network = network(config)
        shape = config.num_env, config.memory_size, config.embedding_size
        self.memory = EpisodicMemory(*shape, is_fifo=config.memory_replacement == "fifo")
        if path := config.sources.get("r_networks_path"):
            self._load_network(find_r_network(path))

    @classmethod
    def bytes_needed(cls, config: Config) -> dict[str, int]:
        frame, size = 3 * config.width * config.height, config.embedding_size
        keeps_history = cls is not OfflineCuriosity or not config.r_networks_path
        return {
            "its frame history (lower --r_history)": (
                frame * config.r_history * config.num_env * keeps_history
            ),
            "its episodic memory (lower --memory_size)": (
                4 * config.num_env * config.memory_size * (3 * size + 64)
            ),
            "its R-network (lower --embedding_size or --r_batch_size)": (
                8 * (frame + config.batch_size) * size + 80 * config.r_batch_size * frame
            ),
        }

    def rewards(self, rollout: Rollout) -> np.ndarray:
        def visit(frames: np.ndarray, is_first: np.ndarray) -> np.ndarray:
            embeddings = self.r_network.embed(frames)
            return self.memory.visit(embeddings, is_first, self.r_network.compare, self.random)

        if not self.memory.stored.any():  # These are the run's very first frames.
            visit(rollout.frames[:1], np.ones_like(rollout.ended[:1]))
        frames, ended, span = rollout.frames[1:], rollout.ended, _STEPS_PER_VISIT
        starts = range(0, len(ended), span)
        return np.concatenate([visit(frames[t : t + span], ended[t : t + span]) for t in starts])

    def assess(self, rollout: Rollout) -> Metrics:
        steps, envs = rollout.actions.shape
        history = FrameHistory(steps, envs, self.config.frame_shape)
        history.add(rollout.frames[1:], rollout.ended)
        metrics = self.r_network.test(history, _ASSESSED_BATCHES, np.random.default_rng(0))
        if self.config.bonus_network == "compact":  # The original comparator would take minutes.
            embeddings = self.r_network.embed(rollout.frames[1:]).swapaxes(0, 1)
            logits = self.r_network.compare(embeddings, embeddings)
            metrics["r_place_accuracy"] = place_accuracy(logits, rollout)
        return metrics

    def state(self) -> Arrays:
        return {"memory/entries": self.memory.entries, "memory/stored": self.memory.stored}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        if memory := storage.within("memory", state):
            self.memory.entries, self.memory.stored = memory["entries"], memory["stored"]

    def _new_history(self) -> FrameHistory:
        return FrameHistory(self.config.r_history, self.config.num_env, self.config.frame_shape)

    def _load_network(self, path: Path) -> Json:
        metadata, arrays = load_saved(path)
        try:
            self.r_network.restore(storage.within(_R_PREFIX, arrays))
            self.r_network.embed(np.zeros((1, *self.config.frame_shape), np.uint8))
        except UsageError:
            raise UsageError(f"{path} holds no R-network that fits these settings.") from None
        return metadata


class OnlineCuriosity(EpisodicCuriosity):
    """ECO: the R-network keeps learning from the policy's own recent frames."""

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self._history = self._new_history()
        self._steps = 0  # per env

    def rewards(self, rollout: Rollout) -> np.ndarray:
        return super().rewards(rollout) * (self._steps >= self.config.r_warmup)

    def learn(self, rollout: Rollout) -> Metrics:
        self._history.add(rollout.frames[1:], rollout.ended)
        before, self._steps = self._steps, self._steps + len(rollout.ended)
        rounds = self._steps // self.config.r_interval - before // self.config.r_interval
        return self.r_network.train(self._history, rounds * self.config.r_batches, self.random)

    def state(self) -> Arrays:
        history = storage.nested(history=self._history.state())
        return super().state() | history | {"steps": np.array(self._steps)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        self._steps = int(state.get("steps", self.config.r_warmup))
        if history := storage.within("history", state):
            self._history.restore(history)


class OfflineCuriosity(EpisodicCuriosity):
    """EC: the R-network learns from a random policy first, and is then frozen."""

    def prepare(self, folder: Path) -> None:
        """Fill the history and train on it, round by round, saving after each."""
        config, path = self.config, folder / R_NETWORK_FILE
        if config.r_networks_path:
            return
        done = self._load_network(path)["rounds"] if path.exists() else 0
        rounds = math.ceil(config.r_offline_steps / (config.r_history * config.num_env))
        for number in range(done, rounds):
            seed = config.seed_for(f"r_training/{number}") + self.team.rank * config.num_env
            random = np.random.default_rng(seed)
            history = self._walk_at_random(seed, rounds, random)
            batches = math.ceil(config.r_offline_batches / rounds)
            accuracy = self.r_network.train(history, batches, random)["r_accuracy"]
            if self.team.rank == 0:
                log.info("R-network, round %d of %d: accuracy %.3f", number + 1, rounds, accuracy)
                arrays = storage.nested(**{_R_PREFIX: self.r_network.state()})
                storage.save_arrays(path, {"rounds": number + 1}, arrays)

    def _walk_at_random(self, seed: int, rounds: int, random: np.random.Generator) -> FrameHistory:
        config, history = self.config, self._new_history()
        with contextlib.closing(make_envs(config, config.num_env)) as envs:
            envs.reset(seed=seed)
            for _ in range(math.ceil(config.r_offline_steps / (rounds * config.num_env))):
                actions = random.integers(self.action_count, size=config.num_env)
                seen, _, terminated, truncated, _ = envs.step(actions)
                frames = as_dict(seen)["rgb"][None, ..., -config.frame_shape[2] :]
                history.add(frames, (terminated | truncated)[None])
        return history

"""A trained agent, loaded from a run's folder or from one of its files."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.actions import positions
from mazelab_agents.core.envs import action_table, appearance
from mazelab_agents.core.evaluation import evaluate, sampling
from mazelab_agents.core.inputs import from_copies
from mazelab_agents.core.protocols import Actor, Arrays, Saved
from mazelab_agents.core.sampler import Sampler
from mazelab_agents.core.saved_files import find_agent, run_folder_of
from mazelab_agents.networks.acting import compact_actor
from mazelab_agents.networks.architecture import PatchGrid
from mazelab_agents.networks.runtime import start_tensorflow
from mazelab_agents.scenarios import canonical_scenario

BUNDLED = {
    None: Path(__file__).with_name("sparse_doors.npz"),
    "map": Path(__file__).with_name("sparse_doors_map.npz"),
    "map-lab": Path(__file__).with_name("sparse_doors_map_lab.npz"),
}


def load(run: str | os.PathLike[str] | None = None, *, seed: int | None = None) -> "Agent":
    """The agent in a run's folder or .npz file, or a bundled one. `seed` seeds its sampling."""
    return Agent(Trained(run), seed)


class Agent:
    """Plays a batch of envs, and keeps its own memory of each."""

    def __init__(self, trained: "Trained", seed: int | None) -> None:
        self._trained, self._random = trained, np.random.default_rng(seed)
        self._sampler: Sampler | None = None

    @property
    def env_options(self) -> dict[str, Any]:
        """For `gym.make_vec`: the frames and actions that it was trained with."""
        config = self._trained.with_copies("look")
        actions = config.action_set or self._trained.action_table.tolist()
        return appearance(config) | {"action_set": actions}

    @property
    def action_table(self) -> np.ndarray:
        """DeepMind Lab's 7 numbers for each action that `act` may return."""
        return self._trained.action_table

    def act(self, frames: np.ndarray, rewards: np.ndarray, is_first: np.ndarray) -> np.ndarray:
        """An action for each env. `rewards` came with the frames; `is_first` marks new episodes."""
        frames, config = np.asarray(frames), self._trained.config
        if frames.shape[1:] != (config.height, config.width, 3) or frames.dtype != np.uint8:
            raise UsageError(
                f"frames must be uint8 of shape (envs, {config.height}, {config.width}, 3), not "
                f"{frames.dtype} of {frames.shape}. Make the envs with the agent's env_options."
            )
        rewards, is_first = np.asarray(rewards, np.float32), np.asarray(is_first, bool)
        if not rewards.shape == is_first.shape == (len(frames),):
            raise UsageError(f"rewards and is_first must each have the shape ({len(frames)},).")
        if self._sampler and len(self._sampler.values) == len(frames):
            self._sampler.observe(rewards, is_first)
        elif self._sampler and not is_first.all():
            raise UsageError("The number of envs can change only when is_first is true for all.")
        else:
            self._sampler = Sampler(self._trained.actor, len(frames), self._random)
        return self._sampler.act(frames)


class Trained:
    """What a run has left: its settings, its policy, and its bonus's state."""

    def __init__(self, run: str | os.PathLike[str] | None) -> None:
        file, self.saved = find_agent(BUNDLED.get(run, run))  # type: ignore[arg-type]
        self._folder, self._inputs = run_folder_of(file), self.saved.metadata.get("inputs", {})
        # Where it trained says nothing about this machine's cache or GPU.
        recorded = Config(**self.saved.metadata["config"])
        self.config = dataclasses.replace(recorded, cache_dir="", renderer="cpu")
        self.actor = _actor(self.with_copies("network"), self.saved)

    @property
    def action_table(self) -> np.ndarray:
        if table := self.saved.metadata.get("action_table"):
            return np.array(table)
        return action_table(self.config)  # Format 1 has none.

    def blank(self, parts: Sequence[str]) -> None:
        """Have the policy read these parts of its map as zeros."""
        if not self.actor.mapper:
            raise UsageError(f"An agent of {self.config.method_name} has no map to blank.")
        self.actor.mapper.blank = tuple(parts)

    def with_copies(self, *settings: str) -> Config:
        return from_copies(self.config, self._inputs, self._folder, settings)

    def playing(self, **changes: Any) -> tuple[Config, np.ndarray]:
        """The settings of envs with these changes, and the policy's number for each action."""
        if "scenario" in changes:
            changes["scenario"] = canonical_scenario(changes["scenario"])
        config = self.with_copies(*{"scenario", "look"} - changes.keys())
        config = dataclasses.replace(config, **changes)
        own, theirs = self.action_table, action_table(config)
        if (choices := positions(theirs, own)) is not None:
            return config, choices
        if positions(own, theirs) is not None:  # It leaves the task's other actions unused.
            return dataclasses.replace(config, action_set=own.tolist()), np.arange(len(own))
        raise UsageError(
            f"{config.scenario_name} has other actions than {self.config.scenario_name}, where "
            "this agent trained. One set must be a part of the other."
        )

    def evaluate(self, config: Config, choices: np.ndarray, split: str, count: int) -> np.ndarray:
        """(tasks, count) scores, in the envs that `playing` described."""
        return evaluate(config, sampling(config, self.actor, split, choices), split, count)


def _actor(config: Config, saved: Saved) -> Actor:
    arrays = storage.within("policy", saved.arrays)
    weights = {name: array for name, array in arrays.items() if name.startswith("weight")}
    mapper = None
    if config.method == "ppo_plus_map":
        from mazelab_agents.bonuses.memory.maps import Mapper  # It loads numba.

        perception = _in_order(storage.within("bonus/network", saved.arrays))
        mapper = Mapper(config, perception)
    if config.network == "compact":
        return compact_actor(PatchGrid(config), _in_order(weights), mapper)
    start_tensorflow(threads=1)
    from mazelab_agents.networks.policy import Policy

    table = saved.metadata.get("action_table") or action_table(config)
    policy = Policy(config, len(table), None, mapper)
    policy.optimizer.restore(weights)
    return policy.actor()


def _in_order(arrays: Arrays) -> list[np.ndarray]:
    count = sum(name.startswith("weight") for name in arrays)
    return [arrays[f"weight_{i}"] for i in range(count)]

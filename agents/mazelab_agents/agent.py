"""A trained agent: loading it, playing with it, and scoring it."""

import contextlib
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

import mazelab
from mazelab import UsageError
from mazelab_agents import envs, storage
from mazelab_agents.config import Config
from mazelab_agents.inputs import find_copy, name_inputs
from mazelab_agents.parts import drop_transient, restore_part
from mazelab_agents.policy import Carries, Player, Policy
from mazelab_agents.presets import canonical_scenario, covering_map_side
from mazelab_agents.saved import find_agent, run_folder_of
from mazelab_agents.storage import Json

BUNDLED = {
    None: "sparse_doors",
    "map": "sparse_doors_map",
    "map-lab": "sparse_doors_map_lab",
    "memory-maze": "memory_maze_map",
}

_thread_pools = functools.cache(ThreadpoolController)


def load(run: str | os.PathLike[str] | None = None, *, seed: int | None = None) -> "Agent":
    """The agent in a run's folder or .npz file, or a bundled one. `seed` seeds its sampling."""
    return Agent(LoadedRun(run), seed)


class Agent:
    """Plays a batch of envs, and keeps its own memory of each."""

    def __init__(self, run: "LoadedRun", seed: int | None) -> None:
        self._run, self._actor = run, Actor(run.policy, seed)

    @property
    def env_options(self) -> dict[str, Any]:
        """For `gym.make_vec`: the frames and actions that it was trained with."""
        config = self._run.with_copies("look")
        actions = config.action_set or self.action_table.tolist()
        repeat = self._run.action_repeat
        return envs.env_options(config) | {"action_set": actions, "action_repeat": repeat}

    @property
    def action_table(self) -> np.ndarray:
        """DeepMind Lab's 7 numbers for each action that `act` may return."""
        return self._run.action_table

    @property
    def carry(self) -> Carries:
        """A copy of what it remembers after `act`: by memory, then by name, with a row an env."""
        carries = self._actor.player.carries if self._actor.player else {}
        return {name: {k: a.copy() for k, a in carry.items()} for name, carry in carries.items()}

    def act(self, frames: Any, rewards: ArrayLike, is_first: ArrayLike) -> np.ndarray:
        """An action for each env. `rewards` came with the frames; `is_first` marks new episodes."""
        return self._actor.act(frames, rewards, is_first)


class Actor:
    """A policy in the form that `mazelab.evaluate` takes. The envs may allow only some actions."""

    def __init__(self, policy: Policy, seed: int | None, allowed: np.ndarray | None = None) -> None:
        self._policy, self._random, self._allowed = policy, np.random.default_rng(seed), allowed
        self.player: Player | None = None

    def act(self, observations: Any, rewards: Any, is_first: Any) -> np.ndarray:
        named = {name: np.asarray(array) for name, array in envs.as_dict(observations).items()}
        rewards, is_first = np.asarray(rewards, np.float32), np.asarray(is_first, bool)
        for name, (shape, dtype) in self._policy.config.observed.items():
            found = named.get(name, np.empty(0))
            if found.shape[1:] != tuple(shape) or found.dtype != dtype:
                raise UsageError(
                    f"{name} must be {dtype} of shape {('envs', *shape)}, not {found.dtype} of "
                    f"{found.shape}. Make the envs with the agent's env_options, and its wrappers."
                )
            if not rewards.shape == is_first.shape == (count := len(found),):
                raise UsageError(f"rewards and is_first must each have the shape ({count},).")
        if not self.player or len(self.player.streams) != count:
            if self.player and not is_first.all():
                raise UsageError(
                    "The number of envs can change only when is_first is true for all."
                )
            self.player, is_first = Player(self._policy, count, self._random), np.ones(count, bool)
        # On a busy machine, BLAS's threads would wait for one another at each small product.
        with _thread_pools().limit(limits=1, user_api="blas"):
            self.player.observe(named, rewards, is_first)
            return self.player.act(self._allowed)[0]


def evaluate(
    config: Config,
    policy: Policy,
    split: str,
    episodes: int,
    allowed: np.ndarray | None = None,
    progress: bool = False,
) -> Json:
    """`mazelab.evaluate`'s record for the run's tasks. Its sampling is the same every time."""
    tasks = envs.load_tasks(config)
    if not config.wrapper:  # Only a wrapper could read the labels now.
        config = config.replace(labels=())
    options = envs.env_options(config) | envs.level_options(config)
    if split == "train":  # Episodes go round the levels that it trained on.
        options["num_levels"] = config.num_levels

    def make_envs(task: Any, count: int, **_: Any) -> Any:
        alone = config.replace(scenario=config.scenarios[tasks.index(task)])
        return envs.make_envs(alone, count, split)

    act, name = Actor(policy, config.seed_for(split), allowed).act, config.method_name
    record = mazelab.evaluate(
        act, tasks, episodes, split, name=name, progress=progress, make_envs=make_envs, **options
    )
    labels = record["tasks"] if not (config.generator or config.wrapper) else config.task_names
    return record | {"tasks": dict(zip(labels, record["tasks"].values(), strict=True))}


class LoadedRun:
    """What a run has left: its settings, its policy, and its parts' state."""

    def __init__(self, run: Any) -> None:
        bundled = run in BUNDLED and Path(__file__).with_name(f"{BUNDLED[run]}.npz")
        file, self.saved = find_agent(bundled or run)
        self.folder, record = run_folder_of(file), self.saved.metadata
        # Where it trained says nothing about this machine's cache or GPU.
        derived = {"spaces": record["spaces"], "labels": tuple(record["labels"])}
        self.config = Config.of(record["config"] | {"cache_dir": "", "renderer": "cpu"}, **derived)
        self.policy = self.load_policy(self.config)

    def load_policy(self, config: Config) -> Policy:
        weights = storage.within("policy", self.saved.arrays)
        sources = self.with_copies("network", "recurrent").sources
        actions = self.saved.metadata.get("action_table") or config.action_set
        policy = Policy(
            config.replace(sources=sources, action_set=actions), len(weights["logits/bias"])
        )
        policy.set_weights(weights)
        for name, part in policy.parts.items():
            restore_part(part, drop_transient(part, storage.within(name, self.saved.arrays)))
        return policy

    @property
    def action_table(self) -> np.ndarray:
        table = self.saved.metadata.get("action_table")  # Format 1 has none.
        return np.array(table) if table else envs.find_actions(self.with_copies("scenario"))

    @property
    def action_repeat(self) -> int | None:
        """None for an agent of format 1 or 2 whose task file is lost, as that alone held it."""
        with contextlib.suppress(UsageError):
            recorded = self.saved.metadata.get("action_repeat")
            return recorded or envs.load_tasks(self.with_copies("scenario"))[0].action_repeat
        return None

    def with_copies(self, *settings: str) -> Config:
        return with_copies(self.config, self.saved.metadata["inputs"], self.folder, settings)

    def playing(self, **changes: Any) -> tuple[Config, np.ndarray | None]:
        """The settings of envs with these changes, and the policy's number for each action."""
        if "scenario" in changes:
            changes |= {"scenario": canonical_scenario(changes["scenario"]), "generator": ""}
        config = self.with_copies(*{"scenario", "look", "generator", "wrapper"} - changes.keys())
        config = config.replace(**changes, action_repeat=self.action_repeat or 0)
        if config.map and (side := covering_map_side(config)) > config.map_side:
            self.policy = self.load_policy(config := config.replace(map_side=side))
        own, theirs = self.action_table, envs.find_actions(config)
        if np.array_equal(own, theirs):
            return config, None
        is_same = (theirs[:, None] == own).all(axis=2)
        if is_same.any(axis=1).all():
            return config, is_same.argmax(axis=1)
        if is_same.any(axis=0).all():  # It leaves the task's other actions unused.
            return config.replace(action_set=own.tolist()), None
        raise UsageError(
            f"{config.scenario_name} has other actions than {self.config.scenario_name}, where "
            "this agent trained. One set must be a part of the other."
        )


def with_copies(config: Config, inputs: Json, folder: Path, settings: Sequence[str]) -> Config:
    """The run's settings, reading its own copies of the inputs that these settings name."""
    originals = name_inputs(config.flat())
    keys = [key for key in inputs if key.partition("/")[0] in settings]
    return config.replace(sources={k: find_copy(k, originals[k], inputs[k], folder) for k in keys})

"""The envs that a configuration describes."""

import contextlib
from typing import TYPE_CHECKING, Any, cast

import gymnasium as gym
import numpy as np

import mazelab
from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.scenarios import is_file

if TYPE_CHECKING:
    from mazelab import MazeEnv, MazeVectorEnv

_TICKS_PER_SECOND, _DEGREES_PER_PIXEL = 60, 0.1056


def make_envs(config: Config, count: int, split: str = "train", **more: Any) -> "MazeVectorEnv":
    """Episodes end and restart in one step, and frames arrive in a buffer that is reused."""
    name, options = _described(config, split)
    options |= {"autoreset_mode": "SameStep", "copy": False, "num_threads": config.threads or None}
    return cast("MazeVectorEnv", gym.make_vec(name, count, **options | more))


def make_env(config: Config, split: str) -> "MazeEnv":
    name, options = _described(config, split)
    return cast("MazeEnv", gym.make(name, **options))


def action_table(config: Config) -> np.ndarray:
    with contextlib.closing(make_env(next(config.each_task()), "test")) as env:
        return discrete_actions(env)


def moves(config: Config) -> np.ndarray:
    """For each action: its turn in radians to the right, and strides rightward and forward."""
    with contextlib.closing(make_env(next(config.each_task()), "test")) as env:
        table, ticks = discrete_actions(env), _TICKS_PER_SECOND / env.metadata["render_fps"]
    return np.column_stack([np.radians(table[:, 0] * _DEGREES_PER_PIXEL * ticks), table[:, 2:4]])


def discrete_actions(env: "MazeEnv | MazeVectorEnv") -> np.ndarray:
    if env.action_table is None:
        raise UsageError("The agent needs a discrete action set: pass --action_set=default.")
    return env.action_table


def appearance(config: Config) -> dict[str, Any]:
    """The env options that decide what the policy sees, where they are not the env's defaults."""
    chosen = {name: getattr(config, name) for name in ("look", "sky", "noisy_tv")}
    unusual = {name: value for name, value in chosen.items() if value != getattr(Config, name)}
    return {"width": config.width, "height": config.height} | unusual


def _described(config: Config, split: str) -> tuple[str, dict[str, Any]]:
    options = appearance(config) | {
        "renderer": config.renderer,
        "split": split,
        "num_levels": config.num_levels if split == "train" else 1000,
        "action_set": config.action_set or None,
        "cache_dir": {"": None, "off": False}.get(config.cache_dir, config.cache_dir),
    }
    first, *others = config.scenarios
    if others:
        tasks = [{"level": {"map": name}} if _is_map(name) else name for name in config.scenarios]
        return "MazeLab-Custom-v0", options | {"task": tasks}
    if is_file(first):
        return "MazeLab-Custom-v0", options | {"map" if _is_map(first) else "task": first}
    return mazelab.task_id(first), options


def _is_map(scenario: str) -> bool:
    return scenario.lower().endswith(".txt")

"""The envs that a configuration describes."""

from typing import Any

import gymnasium as gym
import numpy as np

import mazelab
from mazelab_agents.config import Config, is_file


def make_envs(config: Config, count: int, split: str = "train", **more: Any) -> Any:
    """Episodes end and restart in one step, and frames arrive in a buffer that is reused."""
    name, options = _described(config, split)
    return gym.make_vec(name, count, autoreset_mode="SameStep", copy=False, **options | more)


def make_env(config: Config, split: str) -> Any:
    name, options = _described(config, split)
    return gym.make(name, **options)


def score_gained(config: Config, rewards: np.ndarray, info: dict[str, Any]) -> Any:
    """What a step adds to each env's score: its reward, or at the end the bins that it covered."""
    if not config.scores_coverage:
        return rewards
    return info["final_info"]["bins_visited"] if "final_info" in info else 0


def _described(config: Config, split: str) -> tuple[str, dict[str, Any]]:
    options: dict[str, Any] = {
        "width": config.width,
        "height": config.height,
        "renderer": config.renderer,
        "split": split,
        "num_levels": config.num_levels if split == "train" else 1000,
        "action_set": config.action_set or None,
        "noisy_tv": None if config.noisy_tv == "none" else config.noisy_tv,
        "cache_dir": {"": None, "off": False}.get(config.cache_dir, config.cache_dir),
    }
    if not is_file(config.scenario):
        return mazelab.task_id(config.scenario), options
    kind = "task" if config.scenario.lower().endswith(".toml") else "map"
    return "MazeLab-Custom-v0", options | {kind: config.scenario}

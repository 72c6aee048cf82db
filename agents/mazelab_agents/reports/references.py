"""What a random policy and the shortest-path agent score on the test levels."""

import contextlib
from pathlib import Path

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.envs import make_envs, score_gained

POLICIES = ("random", "shortest path")
_LEVELS = 200


def reference_scores(configs: dict[str, Config], file: Path) -> dict[str, dict[str, list[float]]]:
    """Mean and standard error by scenario and policy. Those in `file` are not measured again."""
    known = storage.read_json(file) if file.exists() else {}
    for name, config in configs.items():
        if name not in known:
            known[name] = {policy: measure(config, policy, _LEVELS) for policy in POLICIES}
            storage.write_json(file, known)
    return {name: known[name] for name in configs}


def measure(config: Config, policy: str, levels: int) -> list[float]:
    with contextlib.closing(make_envs(config, levels, "test", observations=("pose",))) as envs:
        envs.reset(seed=0, options={"level": range(levels)})
        envs.action_space.seed(0)
        act = envs.action_space.sample if policy == "random" else envs.shortest_path_action
        scores, is_playing = np.zeros(levels), np.ones(levels, bool)
        while is_playing.any():
            _, rewards, terminated, truncated, info = envs.step(act())
            scores += score_gained(config, rewards, info) * is_playing
            is_playing &= ~(terminated | truncated)
    return [round(scores.mean(), 2), round(scores.std(ddof=1) / np.sqrt(levels), 2)]

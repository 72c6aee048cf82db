"""What a random policy and the shortest-path agent score on the test levels."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.evaluation import evaluate, summary
from mazelab_agents.core.play import Scripted

if TYPE_CHECKING:
    from mazelab import MazeVectorEnv

References = dict[str, dict[str, list[float]]]  # mean and standard error, by scenario and policy

POLICIES = ("random", "shortest path")
_LEVELS = 200
_UNSEEN: Any = {"width": 8, "height": 8, "patch_width": 1, "patch_height": 1}  # Neither looks.


def reference_scores(configs: dict[str, Config], file: Path) -> References:
    """Those in `file` are not measured again."""
    known = storage.read_json(file) if file.exists() else {}
    for name, config in configs.items():
        if name not in known:
            known[name] = {policy: measure(config, policy, _LEVELS) for policy in POLICIES}
            storage.write_json(file, known)
    return {name: known[name] for name in configs}


def measure(config: Config, policy: str, levels: int) -> list[float]:
    def make_player(envs: "MazeVectorEnv", levels: range) -> Scripted:
        envs.action_space.seed(levels.start)
        is_random = policy == "random"
        return Scripted(envs.action_space.sample if is_random else envs.shortest_path_action)

    config = dataclasses.replace(config, **_UNSEEN)
    scores = summary(evaluate(config, make_player, "test", levels))
    return [round(scores["mean"], 2), round(scores["error"], 2)]

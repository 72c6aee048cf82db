"""Presets, and how a run's settings are put together from them and the user's own."""

import dataclasses
import difflib
from collections.abc import Mapping
from typing import Any

from mazelab import UsageError
from mazelab_agents.config import Config, canonical_scenario

_PAPER: dict[str, Any] = {
    "num_env": 12,
    "width": 160,
    "height": 120,
    "stagger": False,
    "network": "original",
    "hidden_units": 512,
    "memory_units": 256,
    "sequence_length": 64,
    "rollout_steps": 256,
    "epochs": 4,
    "minibatches": 4,
    "learning_rate": 2.5e-4,
    "gamma": 0.99,
    "clip": 0.1,
    "anneal_clip": True,
    "clip_value": True,
    "entropy_weight": 0.0020535,
    "task_scale": 1.0,
    "bonus_scale": 0.0301724,
    "embedding_size": 512,
    "r_history": 60_000,
    "r_interval": 60_000,
    "r_batches": 28_125,  # 10 epochs of a pair for every 4 frames of history
    "r_warmup": 60_000,
    "r_batch_size": 32,  # 64 pairs
    "r_learning_rate": 1e-3,
    "r_offline_steps": 2_500_000,
    "r_offline_batches": 200_000,
    "icm_batches": 16,
    "icm_batch_size": 768,
    "eval_interval": 76_800,
    "eval_episodes": 12,
    "final_episodes": 12,
    "threads": 0,
}
_PAPER_PPO = {"learning_rate": 1.9307e-4, "entropy_weight": 0.0010941}
# Those of `fast` were chosen on validation levels: see docs/results.md.
_BY_METHOD: dict[tuple[str, str], dict[str, Any]] = {
    ("fast", "ppo"): {"entropy_weight": 0.05},
    ("fast", "ppo_plus_ec"): {"r_history": 1024},
    ("fast", "ppo_plus_grid_oracle"): {"bonus_scale": 0.15},
    ("fast", "ppo_plus_icm"): {"bonus_scale": 0.02},
    ("paper", "ppo"): _PAPER_PPO,
    ("paper", "ppo_plus_ec"): {"r_learning_rate": 1e-4, "r_history": 10_000},
    ("paper", "ppo_plus_grid_oracle"): {"entropy_weight": 0.0066117, "bonus_scale": 0.0524691},
    ("paper", "ppo_plus_icm"): _PAPER_PPO | {"bonus_scale": 0.01},
}


def configure(overrides: Mapping[str, Any]) -> Config:
    names = [field.name for field in dataclasses.fields(Config)]
    for name in overrides:
        if name not in names:
            close = "".join(
                f" Did you mean {n!r}?" for n in difflib.get_close_matches(name, names, 1)
            )
            raise UsageError(f"Unknown setting {name!r}.{close} Valid choices: {', '.join(names)}.")
    basics = Config(**{key: overrides[key] for key in names[:4] if key in overrides})
    scenario = canonical_scenario(basics.scenario)
    values: dict[str, Any] = {
        "seed": basics.run_number,
        "overlap": bool(overrides.get("num_workers")),
    }
    if basics.preset == "paper":
        values |= _PAPER
        if scenario.startswith("noreward"):
            values["memory_replacement"] = "fifo"
    values |= _BY_METHOD.get((basics.preset, basics.method), {})
    values |= {**overrides, "scenario": scenario}
    return Config(**values)

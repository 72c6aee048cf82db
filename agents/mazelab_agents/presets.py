"""Presets, and how a run's settings are put together from them and the user's own."""

import math
from collections.abc import Mapping
from typing import Any

from mazelab import UsageError
from mazelab.support.checks import one_of
from mazelab_agents.config import FIELDS, Config
from mazelab_agents.core.inputs import from_copies
from mazelab_agents.core.saved_files import find_agent, run_folder_of
from mazelab_agents.scenarios import canonical_scenario, scores_coverage
from mazelab_agents.settings import checked, own_fields

Settings = dict[str, Any]  # by their flags' names

_PAPER: Settings = {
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
_BY_METHOD: dict[tuple[str, str], Settings] = {
    ("fast", "ppo"): {"entropy_weight": 0.05},
    ("fast", "ppo_plus_ec"): {"r_history": 1024},
    ("fast", "ppo_plus_eco"): {"r_reckoning": True, "bonus_scale": 0.15},
    ("fast", "ppo_plus_grid_oracle"): {"bonus_scale": 0.15},
    ("fast", "ppo_plus_icm"): {"bonus_scale": 0.02},
    ("fast", "ppo_plus_rnd"): {"bonus_scale": 0.1},
    ("fast", "ppo_plus_map"): {
        "gamma": 0.99,
        "bonus_scale": 0.07,
        "learning_rate": 1e-3,
        "entropy_weight": 0.012,
        "patch_features": 8,
        "num_env": 128,
        "minibatches": 16,
    },
    ("paper", "ppo"): _PAPER_PPO,
    ("paper", "ppo_plus_ec"): {"r_learning_rate": 1e-4, "r_history": 10_000},
    ("paper", "ppo_plus_grid_oracle"): {"entropy_weight": 0.0066117, "bonus_scale": 0.0524691},
    ("paper", "ppo_plus_icm"): _PAPER_PPO | {"bonus_scale": 0.01},
}


# What shapes a policy's weights or gives them their meaning, and so passes on with `init_from`.
_INHERITED = (
    *("network", "width", "height", "action_set", "patch_width", "patch_height", "patch_features"),
    *("hidden_units", "mirrored", "recurrent", "memory_units", "embedding_size"),
)
_NAMING = ("method", "scenario", "preset", "run_number")


def configure(given: Mapping[str, Any], bonus: type = object) -> Config:
    """A new run's settings. `bonus` may declare some of its own."""
    settings = checked_settings(given, bonus)
    return as_config(defaults(settings, bonus) | settings)


def checked_settings(given: Mapping[str, Any], bonus: type) -> Settings:
    own = {field.name: field for field in own_fields(bonus)}
    for name in own.keys() & {*FIELDS, "workdir", "ray_address", "config", "help"}:
        raise UsageError(f"{bonus.__name__}.Settings.{name} is taken. Give it another name.")
    fields = FIELDS | own
    settings = {
        name: checked(fields[one_of("setting", name, fields)], given[name]) for name in given
    }
    if "scenario" in settings:
        settings["scenario"] = canonical_scenario(settings["scenario"])
    return settings


def naming(settings: Settings) -> Config:
    """Only the settings that name a run's folder and choose its preset."""
    return Config(**{name: settings[name] for name in _NAMING if name in settings})


def defaults(settings: Settings, bonus: type) -> Settings:
    """Every setting's value for a new run that was given these, unless it is one of them."""
    named = naming(settings)
    values = Config().flat() | {"seed": named.run_number}
    values |= {"overlap": bool(settings.get("num_workers"))}
    if named.preset == "paper":
        values |= _PAPER
        if all(map(scores_coverage, named.scenarios)):
            values["memory_replacement"] = "fifo"
    values |= _BY_METHOD.get((named.preset, named.method), {})
    if (learners := settings.get("learners", 1)) > 1 and "num_env" not in settings:
        values |= _spread(values, learners)
    if source := settings.get("init_from"):
        file, (metadata, _) = find_agent(source)
        parent = Config(**metadata["config"])
        parent = from_copies(parent, metadata.get("inputs", {}), run_folder_of(file), ["network"])
        values |= {name: getattr(parent, name) for name in _INHERITED}
    return values | {field.name: checked(field, field.default) for field in own_fields(bonus)}


def _spread(values: Settings, learners: int) -> Settings:
    """Each learner has a lone one's envs, so updates are fewer, and take longer steps.

    A pair needs twice the policy's rate to keep up. Beyond that, the usual square root is safer.
    """
    return {
        "num_env": values["num_env"] * learners,
        "learning_rate": values["learning_rate"] * math.sqrt(2 * learners),
        "r_learning_rate": values["r_learning_rate"] * math.sqrt(learners),
        "r_warmup": max(values["r_warmup"] // learners, values["r_interval"]),
    }


def as_config(settings: Settings) -> Config:
    shared = {name: value for name, value in settings.items() if name in FIELDS}
    own = {name: value for name, value in settings.items() if name not in FIELDS}
    return Config(**shared, bonus_settings=own)

"""From a method's name to its bonus."""

import importlib

from mazelab import UsageError
from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.user_code import load_definition

_BUILT_IN = {
    "ppo": ("base", "Bonus"),
    "ppo_plus_ec": ("episodic.curiosity", "OfflineCuriosity"),
    "ppo_plus_eco": ("episodic.curiosity", "OnlineCuriosity"),
    "ppo_plus_grid_oracle": ("grid_oracle", "GridOracle"),
    "ppo_plus_icm": ("icm", "IntrinsicCuriosity"),
    "ppo_plus_rnd": ("rnd", "Distillation"),
    "ppo_plus_e3b": ("e3b", "EllipticalBonus"),
    "ppo_plus_map": ("memory.bonus", "MapNovelty"),
}


def bonus_class(method: str) -> type[Bonus]:
    if method in _BUILT_IN:
        module, name = _BUILT_IN[method]
        return getattr(importlib.import_module(f"{__package__}.{module}"), name)
    found = load_definition(method, "method")
    if not (isinstance(found, type) and issubclass(found, Bonus)):
        file, _, name = method.rpartition(":")
        raise UsageError(f"{file} defines no subclass of mazelab_agents.Bonus named {name!r}.")
    return found


def declaring_class(method: str) -> type[Bonus]:
    """For a method's own `Settings`. Built-in ones have none, and would load TensorFlow."""
    return bonus_class(method) if ":" in method else Bonus

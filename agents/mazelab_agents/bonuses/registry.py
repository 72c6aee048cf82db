"""From a method's name to its bonus."""

import importlib
import runpy
from pathlib import Path

from mazelab import UsageError
from mazelab_agents.bonuses.base import Bonus

_BUILT_IN = {
    "ppo": ("base", "Bonus"),
    "ppo_plus_ec": ("episodic.curiosity", "OfflineCuriosity"),
    "ppo_plus_eco": ("episodic.curiosity", "OnlineCuriosity"),
    "ppo_plus_grid_oracle": ("grid_oracle", "GridOracle"),
    "ppo_plus_icm": ("icm", "IntrinsicCuriosity"),
}


def bonus_class(method: str) -> type[Bonus]:
    if method in _BUILT_IN:
        module, name = _BUILT_IN[method]
        return getattr(importlib.import_module(f"{__package__}.{module}"), name)
    file, _, name = method.rpartition(":")
    if not Path(file).is_file():
        raise UsageError(f"The method's file {file!r} does not exist.")
    found = runpy.run_path(file).get(name)
    if not (isinstance(found, type) and issubclass(found, Bonus)):
        raise UsageError(f"{file} defines no subclass of mazelab_agents.Bonus named {name!r}.")
    return found

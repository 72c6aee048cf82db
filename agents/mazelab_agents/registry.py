"""From the names in a run's settings to the classes of its encoder, memories and bonus."""

import functools
import importlib
from collections.abc import Iterable
from typing import Any

from mazelab import UsageError
from mazelab.support import Schema
from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.config import FIELDS, Config
from mazelab_agents.encoders.base import Encoder
from mazelab_agents.inputs import load_definition
from mazelab_agents.memory.base import Memory
from mazelab_agents.parts import Part, settings_schema

# For each setting, where its choices are defined. They are imported only when they are needed.
BUILT_IN = {
    "method": {
        "ppo": "bonuses.base:Bonus",
        "ppo_plus_ec": "bonuses.episodic.curiosity:OfflineCuriosity",
        "ppo_plus_eco": "bonuses.episodic.curiosity:OnlineCuriosity",
        "ppo_plus_grid_oracle": "bonuses.novelty:GridOracle",
        "ppo_plus_icm": "bonuses.icm:ICM",
        "ppo_plus_rnd": "bonuses.rnd:RND",
        "ppo_plus_e3b": "bonuses.e3b:E3B",
        "ppo_plus_map": "bonuses.novelty:MapNovelty",
    },
    "network": {
        "compact": "encoders.images:Compact",
        "conv": "encoders.images:Convolutional",
        "original": "encoders.images:Original",
    },
    "recurrent": {
        "gru": "memory.recurrent:GRU",
        "lstm": "memory.recurrent:LSTM",
        "places": "memory.places.memory:Places",
    },
    "map": {"map": "memory.map.memory:Map"},
}
METHODS = tuple(BUILT_IN["method"])

_BASES: dict[str, type[Part]] = {"method": Bonus, "network": Encoder, "recurrent": Memory}
_FLAGS = ("workdir", "ray_address", "config", "help")
_SWEEP_FLAGS = ("methods", "scenarios", "seeds", "jobs", "retries")


def part_classes(config: Config) -> dict[str, type[Part]]:
    """The policy's parts, by their names."""
    chosen = {
        "encoder": ("network", config.network),
        "map": ("map", config.map and "map"),
        "recurrent": ("recurrent", config.recurrent),
    }
    return {name: _find_class(config, *choice) for name, choice in chosen.items() if choice[1]}


def all_classes(config: Config) -> dict[str, type[Part]]:
    return part_classes(config) | {"bonus": _find_class(config, "method", config.method)}


@functools.cache
def built_in_schemas() -> dict[str, type[Schema]]:
    """The schema that declares each setting of the built-in parts."""
    parts = [_import(place) for choices in BUILT_IN.values() for place in choices.values()]
    return {name: schema for schema in map(settings_schema, parts) for name in schema.model_fields}


def part_schemas(config: Config) -> dict[str, type[Schema]]:
    """The same, with the settings of the user's own parts."""
    return _add_schemas(built_in_schemas(), all_classes(config).values())


def find_schemas(setting: str, choice: str) -> dict[str, type[Schema]]:
    """The same, for one choice of a method, a network or a memory."""
    own = [_find_class(Config(), setting, choice)] if ":" in choice else []
    return _add_schemas(built_in_schemas(), own)


def _add_schemas(
    known: dict[str, type[Schema]], parts: Iterable[type[Part]]
) -> dict[str, type[Schema]]:
    schemas = dict(known)
    for part in parts:
        for name in (schema := settings_schema(part)).model_fields:
            other = schemas.get(name, schema)  # Classes may share a base's settings.
            if name in (*FIELDS, *_FLAGS, *_SWEEP_FLAGS) or not _declares_alike(
                name, schema, other
            ):
                raise UsageError(f"{part.__name__}.Settings.{name} is taken. Give it another name.")
            schemas[name] = schema
    return schemas


def _declares_alike(name: str, first: type[Schema], second: type[Schema]) -> bool:
    shared = set(first.__mro__) & set(second.__mro__)
    return any(issubclass(base, Schema) and name in base.model_fields for base in shared)


def _find_class(config: Config, setting: str, choice: Any) -> type[Part]:
    if choice in BUILT_IN[setting]:
        return _import(BUILT_IN[setting][choice])
    if ":" not in choice:
        raise UsageError(
            f"Unknown {setting} {choice!r}. "
            f"Valid choices: {', '.join(BUILT_IN[setting])}, or your own as FILE.py:Class."
        )
    found, base = load_definition(config.sources.get(setting, choice), setting), _BASES[setting]
    if isinstance(found, type) and issubclass(found, base):
        return found
    if setting == "network" and callable(found):
        base = _import("encoders.images:FromKeras")
        return type("FromKeras", (base,), {"make": staticmethod(found)})
    raise UsageError(f"The {setting} {choice} is no subclass of mazelab_agents.{base.__name__}.")


def _import(place: str) -> Any:
    module, _, name = place.partition(":")
    return getattr(importlib.import_module(f"mazelab_agents.{module}"), name)

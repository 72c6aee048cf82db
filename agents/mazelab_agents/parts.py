"""What encoders, memories and bonuses have in common, and checks on what they return."""

import dataclasses
import fnmatch
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pydantic

from mazelab import UsageError
from mazelab.support import Schema
from mazelab_agents import storage
from mazelab_agents.config import Config
from mazelab_agents.experience import Rollout
from mazelab_agents.networks.layers import Module, seed_layers
from mazelab_agents.networks.optimizer import Network
from mazelab_agents.networks.runtime import Tensor
from mazelab_agents.storage import Arrays, Metrics
from mazelab_agents.team import ALONE, Team


class Part(Module):
    """An encoder, a memory or a bonus. Every hook is optional."""

    # A dataclass or a `Schema` whose fields become flags. Their values are in `self.settings`.
    Settings: ClassVar[Any] = None
    # The env's observations and `info` keys that it learns from, though the policy has none.
    privileged: tuple[str, ...] = ()
    # Patterns for the names in `state` that only resuming needs, and that agent.npz leaves out.
    transient: ClassVar[tuple[str, ...]] = ()
    role: ClassVar[str]  # names its random streams
    team: Team = ALONE

    def __init__(self, config: Config, action_count: int) -> None:
        self.config, self.action_count = config, action_count
        self.random = np.random.default_rng(config.seed_for(self.role))  # saved in checkpoints
        seed_layers(config.seed_for(f"{self.role}/layers"))
        if self.Settings:
            names = settings_schema(type(self)).model_fields.keys() & config.part_settings.keys()
            self.settings = self.Settings(**{name: config.part_settings[name] for name in names})

    @classmethod
    def bytes_needed(cls, config: Config) -> dict[str, int]:
        """The memory that its settings can make large, by advice on how to need less."""
        return {}

    def join(self, team: Team) -> None:
        """Called first. Each of a run's learners has parts of its own, with their own `random`."""
        self.team = team
        own = np.random.PCG64(self.config.seed_for(f"{self.role}/{team.rank}"))
        self.random.bit_generator.state = own.state
        for network in _networks(self).values():
            network.optimizer.team = team

    def prepare(self, folder: Path) -> None:
        """Work to do before the policy trains. It is called again when a run resumes."""

    def targets(self, rollout: Rollout) -> Arrays:
        """More (T, N, …) arrays for `loss` to find in its batch, worked out from the rollout."""
        return {}

    def loss(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Terms to add to PPO's loss, by the names to log them under.

        The batch's arrays are (steps, sequences, …): the encoder's "features", the memories'
        "outputs", the "actions" taken, the policy's inputs, and the part's labels and targets.
        """
        return {}

    def learn(self, rollout: Rollout) -> Metrics:
        """Train apart from PPO on the rollout that was just collected. Returns metrics to log."""
        return {}

    def assess(self, rollout: Rollout) -> Metrics:
        """Metrics to log for a rollout on held-out levels. It must change no state."""
        return {}

    def state(self) -> Arrays:
        """What a checkpoint must hold besides the layers: arrays or numbers, by name."""
        return {}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Take back what `state` gave."""


def has_hook(part: Any, name: str) -> bool:
    """Whether a part, or its class, overrides the method that its interface declares."""
    classes = (part if isinstance(part, type) else type(part)).__mro__
    return sum(name in vars(each) for each in classes) > 1


def settings_schema(part: type[Part]) -> type[Schema]:
    if dataclasses.is_dataclass(declared := part.Settings or Schema):
        return _schema_of_dataclass(part.Settings)
    if not issubclass(declared, Schema):
        raise UsageError(f"{part.__name__}.Settings must be a dataclass: add @dataclass.")
    return declared


@functools.cache  # Classes that inherit one dataclass share its settings.
def _schema_of_dataclass(declared: Any) -> type[Schema]:
    fields: dict[str, Any] = {}
    for field in dataclasses.fields(declared):
        if type(field.default) not in (bool, int, float, str):
            what = f"{declared.__qualname__}.{field.name}"
            raise UsageError(f"{what} needs a default that is a number, text, True or False.")
        kind: Any = float if field.type in (float, "float") else type(field.default)
        fields[field.name] = kind, kind(field.default)
    return pydantic.create_model("Settings", __base__=Schema, **fields)


def save_part(part: Part) -> Arrays:
    networks = {name: network.state() for name, network in _networks(part).items()}
    return storage.nested(**networks) | check_arrays(part.state, part.state(), "biufcmMSUV")


def restore_part(part: Part, state: Mapping[str, np.ndarray]) -> None:
    networks = _networks(part)
    for name, network in networks.items():
        network.restore(storage.within(name, state))
    part.restore({key: state[key] for key in state if key.partition("/")[0] not in networks})


def drop_transient(part: Part, state: Arrays) -> Arrays:
    patterns = [*part.transient, *(f"{name}/adam/*" for name in _networks(part))]
    return {k: v for k, v in state.items() if not any(fnmatch.fnmatchcase(k, p) for p in patterns)}


def call_for_metrics(hook: Callable[[Rollout], Metrics], rollout: Rollout) -> Metrics:
    """Call a part's `learn` or `assess`."""
    arrays = check_arrays(hook, hook(rollout))
    for name, array in arrays.items():
        if array.size != 1:
            raise UsageError(f"{hook.__qualname__} must give one number for {name!r}, not many.")
    return {name: array.item() for name, array in arrays.items()}


def merge_named(*groups: Mapping[str, Any]) -> dict[str, Any]:
    """Join dicts, none of which may replace another's entry."""
    merged: dict[str, Any] = {}
    for group in groups:
        for name in merged.keys() & group.keys():
            raise UsageError(f"The run already uses the name {name!r}. Give yours another.")
        merged |= group
    return merged


def check_arrays(hook: Callable[..., Any], returned: object, kinds: str = "biuf") -> Arrays:
    """`kinds` are NumPy's. Objects are never among them: they could only be pickled."""
    if not isinstance(returned, Mapping | None):
        kind = type(returned).__name__
        raise UsageError(f"{hook.__qualname__} must return a dict, not a {kind}.")
    arrays = {}
    for name, value in (returned or {}).items():
        try:
            array = np.asarray(value)
        except ValueError:  # It is ragged.
            array = np.empty(0, object)
        if array.dtype.kind not in kinds or array.dtype.hasobject:
            raise UsageError(
                f"{hook.__qualname__} gave a {type(value).__name__} for {name!r}. "
                "It must give numbers or arrays of them, each under a name of its own."
            )
        arrays[str(name)] = array
    return arrays


def _networks(part: Part) -> dict[str, Network]:
    return {name: each for name, each in vars(part).items() if isinstance(each, Network)}

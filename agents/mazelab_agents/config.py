"""The settings that every run has. The defaults are those of the default run.

An encoder, a memory or a bonus declares more in its own `Settings`. `presets.py` holds what other
methods and presets change.
"""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import pydantic

from mazelab import UsageError
from mazelab.support import Schema

Settings = dict[str, Any]  # values, by their flags' names

# These may differ when a run resumes, since they do not change what it learns.
RESUMABLE = frozenset(
    {"eval_interval", "num_workers", "cache_dir", "checkpoint_seconds", "profile"}
)


def setting(default: Any, help: str, low: float = 0, high: float | None = None) -> Any:
    """A field of a `Schema`. `low` and `high` bound a number."""
    bounds: Any = {"ge": low, "le": high} if type(default) in (int, float) else {}
    return pydantic.Field(default, description=help, **bounds)


class Config(Schema):
    method: str = setting("ppo_plus_eco", "the bonus: ppo, ppo_plus_…, or your own FILE.py:Class")
    scenario: str | tuple[str, ...] = setting(
        "verysparse", "a task's name, or a .toml task or .txt map file; several make a mix"
    )
    generator: str = setting("", "your FILE.py:function, which makes the scenario's levels")
    wrapper: tuple[str, ...] = setting((), "your Gymnasium wrappers, as FILE.py:Class")
    preset: Literal["fast", "standard", "paper"] = setting("fast", "the other settings' defaults")
    run_number: int = setting(1, "names the run's folder")
    seed: int = setting(1, "the run number, unless it is given")
    num_timesteps: int = setting(20_000_000, "agent steps, summed over envs", 1)

    num_env: int = setting(64, "envs in the batch, over all learners", 1)
    width: int = setting(32, "frame width", 8, 2048)
    height: int = setting(24, "frame height", 8, 2048)
    observations: tuple[str, ...] = setting(("rgb",), "what the policy reads, of the env's")
    frame_stack: int = setting(1, "how many of the latest rgb frames the policy reads", 1, 64)
    action_set: str | tuple[tuple[float, ...], ...] = setting(
        "", "a discrete set's name, rows of 7 numbers or a file of them; else the task's own"
    )
    action_repeat: int = setting(0, "ticks per step; 0 is the task's own")
    look: str = setting("default", "default, lab, memory-maze, random, or a folder of pictures")
    sky: Literal["fixed", "turned", "plain"] = setting("fixed", "a fixed sky is a compass")
    noisy_tv: Literal["none", "image", "image_action", "noise", "noise_action"] = setting(
        "none", "a distraction on the screen"
    )
    jitter: float = setting(0.0, "vary the light and colour of training frames: try 1", 0, 1.5)
    num_levels: int = setting(100_000, "size of the training pool; 0 is endless")
    renderer: Literal["auto", "cpu", "egl"] = setting("auto", "what draws the frames")
    stagger: bool = setting(True, "spread episode ends evenly over time")

    network: str = setting("compact", "the encoder: compact, conv, original, or FILE.py:name")
    recurrent: bool | str = setting(
        False, "the memory: gru (or no word), lstm, places, or your own"
    )
    map: bool = setting(False, "the policy also reads an episodic map")
    mirrored: bool = setting(True, "treat left and right alike; on only for a symmetric task")
    forward_bias: float = setting(1.0, "a new policy's logits: + this forwards, and − it backwards")
    init_from: str = setting("", "a run's folder or .npz, whose networks this run starts from")
    hidden_units: int = setting(128, "the encoder's features", 1)
    head_units: int = setting(0, "a dense layer after the memory; 0 is none")
    memory_units: int = setting(64, "the recurrent memory's size", 1)
    sequence_length: int = setting(16, "steps that the memory's gradients reach back", 1)
    bonus_network: Literal["compact", "original"] = setting("compact", "a learned bonus's encoder")
    embedding_size: int = setting(32, "a learned bonus's features", 1)
    patch_width: int = setting(4, "compact networks: a patch's width", 1)
    patch_height: int = setting(6, "compact networks: a patch's height", 1)
    patch_features: int = setting(16, "compact networks: features per patch", 1)
    histogram: bool = setting(False, "the policy also reads which colours each half-frame has")

    rollout_steps: int = setting(64, "steps per env between updates", 1)
    epochs: int = setting(1, "passes over each rollout", 1)
    minibatches: int = setting(8, "gradient steps per pass", 1)
    learning_rate: float = setting(1e-3, "Adam's, falling to 0 over 1.1 × the run")
    muon_scale: float = setting(3.0, "Muon steps large matrices, at this × the rate; 0 is Adam")
    weight_decay: float = setting(0.1, "of the matrices that Muon steps, for each unit of its rate")
    gamma: float = setting(0.99, "discount", 0, 1)
    gae_lambda: float = setting(0.95, "of the advantage estimate", 0, 1)
    clip: float = setting(0.2, "PPO's clip range")
    anneal_clip: bool = setting(False, "let the clip range fall with the learning rate")
    clip_value: bool = setting(False, "clip changes of the value too")
    entropy_weight: float = setting(0.01, "of the policy's entropy in the loss")
    anneal_entropy: bool = setting(True, "let that weight fall with the learning rate")
    balance_weight: float = setting(0.3, "of the loss for favouring one side; for symmetric mazes")
    value_weight: float = setting(0.5, "of the value loss")
    max_grad_norm: float = setting(0.5, "global gradient norm", 1e-9)
    task_scale: float = setting(0.3, "of the task's reward in the training reward")
    penalty_scale: float = setting(1.0, "of its negative rewards, on top of that")
    bonus_scale: float = setting(0.03, "of the bonus in the training reward")

    eval_interval: int = setting(1_000_000, "steps between evaluations", 1)
    eval_episodes: int = setting(16, "levels per split in each evaluation", 1, 1_000_000)
    final_episodes: int = setting(200, "levels per split in the last evaluation", 1, 1_000_000)

    learners: int = setting(1, "processes that share the envs and average their gradients", 1)
    threads: int = setting(1, "TensorFlow's, within an operation; 0 takes every core")
    overlap: bool = setting(False, "simulate half of the envs while the network runs on the rest")
    num_workers: int = setting(0, "env worker processes")
    cache_dir: str = setting("", "the level cache or pack, or 'off'")
    checkpoint_seconds: float = setting(45.0, "time between checkpoints")
    profile: bool = setting(False, "write a TensorBoard trace of a few updates")

    # The rest are not settings, but follow from them.
    part_settings: Settings = pydantic.Field(default={})  # those of the parts' own `Settings`
    sources: Settings = pydantic.Field(default={})  # where each input is now: see `inputs.py`
    labels: tuple[str, ...] = ()  # the privileged labels that the parts have declared
    spaces: Settings = pydantic.Field(default={})  # each observation's shape and dtype

    @classmethod
    def of(cls, settings: Mapping[str, Any], **derived: Any) -> "Config":
        """From settings that were checked or recorded, the parts' own among them."""
        shared = {name: _tuples(value) for name, value in settings.items() if name in FIELDS}
        own = {name: value for name, value in settings.items() if name not in FIELDS}
        return cls.model_construct(**shared, part_settings=own, **derived)

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["part_settings"][name]
        except KeyError:
            raise AttributeError(f"There is no setting {name!r}.") from None

    def flat(self) -> Settings:
        return {name: getattr(self, name) for name in FIELDS} | self.part_settings

    def replace(self, **changes: Any) -> Self:
        own = {name: changes.pop(name) for name in changes.keys() - Config.model_fields.keys()}
        return self.model_copy(update=changes | {"part_settings": self.part_settings | own})

    def check(self) -> None:
        """Refuse settings that do not go together."""
        if self.wrapper and (self.overlap or self.num_workers):
            raise UsageError("Wrapped envs step in the learner: leave out overlap and num_workers.")
        if self.r_networks_path and ":" not in self.method and "_ec" not in self.method:
            raise UsageError("r_networks_path is for the methods ppo_plus_ec and ppo_plus_eco.")
        if self.map_side & self.map_side - 1:
            raise UsageError(f"map_side must be a power of 2, not {self.map_side}.")
        _check_divides("num_env", self.num_env, "learners", self.learners)
        _check_divides("rollout_steps", self.rollout_steps, "sequence_length", self.sequence)
        if self.overlap and self.num_env < 2 * self.learners:
            raise UsageError("overlap needs num_env of at least 2 for each learner.")
        if (sequences := self.batch_size // self.sequence // self.learners) < self.minibatches:
            raise UsageError(f"minibatches must be at most {sequences}, the samples of a rollout.")
        if self.method == "ppo_plus_map" and not self.map:
            raise UsageError("ppo_plus_map is paid by the map, so map cannot be false.")
        has_reader = self.map or self.recurrent == "places" or self.wrapper
        if "rgb" not in self.observations and (has_reader or self.frame_stack > 1 or self.jitter):
            raise UsageError(
                "map, places, frame_stack, wrapper and jitter need rgb among the observations."
            )
        is_colour = "rgb" in self.observations and self.frame_shape[2] == 3
        if self.histogram and (not is_colour or ":" in self.network):
            raise UsageError("histogram needs a built-in network, and rgb frames in colour.")
        if self.recall_weight and (not is_colour or self.recurrent not in ("gru", "lstm")):
            raise UsageError("recall_weight needs a GRU or an LSTM, and rgb frames in colour.")
        if not self.observations:
            raise UsageError("observations must name at least one, such as rgb.")

    @property
    def batch_size(self) -> int:
        return self.num_env * self.rollout_steps

    @property
    def updates(self) -> int:
        """Whole updates that fit in `num_timesteps`; at least one."""
        return max(self.num_timesteps // self.batch_size, 1)

    @property
    def sequence(self) -> int:
        """The consecutive steps that PPO learns from together."""
        return self.sequence_length if self.recurrent else 1

    @property
    def observed(self) -> dict[str, Any]:
        """`spaces`, or the plain frames that a run has unless it asks for more."""
        return self.spaces or {"rgb": ((self.height, self.width, 3 * self.frame_stack), "uint8")}

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        """The shape of one frame, without the older ones that are stacked with it."""
        height, width, channels = self.observed.get("rgb", [(self.height, self.width, 3)])[0]
        return height, width, max(channels // self.frame_stack, 1)

    @property
    def scenarios(self) -> tuple[str, ...]:
        return (self.scenario,) if isinstance(self.scenario, str) else self.scenario

    @property
    def task_names(self) -> list[str]:
        """A generator or a wrapper makes another task, and so is part of its name."""
        own = [address.rpartition(":")[2] for address in (self.generator, *self.wrapper)]
        return ["-".join(filter(None, [short_name(each), *own])) for each in self.scenarios]

    @property
    def scenario_name(self) -> str:
        return "+".join(self.task_names)

    @property
    def method_name(self) -> str:
        return self.method.rpartition(":")[2]

    def share(self) -> Self:
        """The settings of one learner, as though it ran alone."""
        envs, steps = self.num_env // self.learners, max(self.num_timesteps // self.learners, 1)
        return self.replace(learners=1, num_env=envs, num_timesteps=steps)

    def seed_for(self, purpose: str) -> int:
        """Hashed, because env i takes seed + i and so neighbouring seeds would share streams."""
        digest = hashlib.blake2b(f"{self.seed}/{purpose}".encode(), digest_size=7).digest()
        return int.from_bytes(digest, "little")


FIELDS = {name: field for name, field in Config.model_fields.items() if field.description}


def check_values(schema: type[Schema], given: Mapping[str, Any]) -> Settings:
    """Those of the given settings that the schema declares, checked and in its types."""
    values = {}
    for name in given.keys() & schema.model_fields.keys():
        value, kind = given[name], schema.model_fields[name].annotation
        if kind is int and isinstance(value, float) and value.is_integer():  # such as 3e6
            value = int(value)
        values[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    checked = schema.parse(values)
    return {name: getattr(checked, name) for name in values}


def is_task_file(scenario: str) -> bool:
    return scenario.lower().endswith((".toml", ".txt"))


def short_name(scenario: str) -> str:
    return Path(scenario).name.rpartition(".")[0] if is_task_file(scenario) else scenario


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _check_divides(whole_name: str, whole: int, part_name: str, part: int) -> None:
    if whole % part:
        raise UsageError(f"{whole_name} ({whole}) must be a multiple of {part_name} ({part}).")

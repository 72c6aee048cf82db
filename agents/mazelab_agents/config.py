"""Every setting of a run. The defaults are the `fast` preset."""

import dataclasses
import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mazelab
from mazelab import UsageError

METHODS = ("ppo", "ppo_plus_ec", "ppo_plus_eco", "ppo_plus_grid_oracle", "ppo_plus_icm")
_TVS = ("none", "image", "image_action", "noise", "noise_action")
_FILE_SUFFIXES = (".toml", ".txt")


def _setting(default: Any, help: str, low: float = 0, high: float = math.inf, **more: Any) -> Any:
    return dataclasses.field(default=default, metadata=dict(help=help, low=low, high=high, **more))


def _choice(help: str, *choices: str) -> Any:
    return _setting(choices[0], help, choices=choices)


@dataclass(frozen=True)
class Config:
    method: str = _setting("ppo_plus_eco", f"{', '.join(METHODS)}, or your bonus as FILE.py:Class")
    scenario: str = _setting("verysparse", "a task's name, or a .toml task or .txt map file")
    preset: str = _choice("the defaults of the other settings", "fast", "paper")
    run_number: int = _setting(1, "names the run's folder")
    seed: int = _setting(1, "the run number by default")
    num_timesteps: int = _setting(20_000_000, "agent steps, summed over envs", 1)

    num_env: int = _setting(64, "envs in the batch", 1)
    width: int = _setting(32, "frame width", 8, 2048)
    height: int = _setting(24, "frame height", 8, 2048)
    action_set: str = _setting("", "a discrete action set; the task's own by default")
    noisy_tv: str = _choice("a distraction on the screen", *_TVS)
    num_levels: int = _setting(100_000, "size of the training pool; 0 is endless")
    renderer: str = _choice("who draws the frames", "auto", "cpu", "egl")
    stagger: bool = _setting(True, "spread episode ends evenly over time")

    network: str = _choice("compact patch networks, or the original ones", "compact", "original")
    patch_width: int = _setting(4, "compact networks: a patch's width", 1)
    patch_height: int = _setting(6, "compact networks: a patch's height", 1)
    patch_features: int = _setting(16, "compact networks: features per patch", 1)
    hidden_units: int = _setting(128, "the policy's dense layer", 1)
    mirrored: bool = _setting(True, "compact policy: treat left and right alike")
    recurrent: bool = _setting(False, "add a GRU, fed the last action and reward too")
    memory_units: int = _setting(64, "the GRU's size", 1)
    sequence_length: int = _setting(16, "steps that the GRU's gradients reach back", 1)

    rollout_steps: int = _setting(64, "steps per env between updates", 1)
    epochs: int = _setting(2, "passes over each rollout", 1)
    minibatches: int = _setting(8, "gradient steps per pass", 1)
    learning_rate: float = _setting(1.5e-3, "Adam's, falling to 0 over 1.1 × the run")
    gamma: float = _setting(0.98, "discount", 0, 1)
    gae_lambda: float = _setting(0.95, "of the advantage estimate", 0, 1)
    clip: float = _setting(0.2, "PPO's clip range")
    anneal_clip: bool = _setting(False, "let the clip range fall with the learning rate")
    clip_value: bool = _setting(False, "clip changes of the value too")
    entropy_weight: float = _setting(0.015, "of the policy's entropy in the loss")
    value_weight: float = _setting(0.5, "of the value loss")
    max_grad_norm: float = _setting(0.5, "global gradient norm", 1e-9)
    task_scale: float = _setting(0.3, "of the task's reward in the training reward")
    bonus_scale: float = _setting(0.03, "of the bonus in the training reward")

    memory_size: int = _setting(200, "embeddings in each env's episodic memory", 1)
    memory_replacement: str = _choice("which entry a full memory overwrites", "random", "fifo")
    embedding_size: int = _setting(32, "the R-network's embedding, and the compact ICM's", 1)
    r_history: int = _setting(192, "frames kept per env to train the R-network on", 64)
    r_interval: int = _setting(64, "online: steps per env between rounds of training", 1)
    r_batches: int = _setting(6, "online: batches per round", 1)
    r_warmup: int = _setting(2560, "online: steps per env before the bonus counts")
    r_batch_size: int = _setting(128, "anchors per batch, each with a near and a far frame", 1)
    r_learning_rate: float = _setting(3e-3, "the R-network's")
    r_offline_steps: int = _setting(500_000, "offline: steps of the random policy", 1)
    r_offline_batches: int = _setting(3000, "offline: batches in all", 1)
    r_networks_path: str = _setting("", "offline: a trained R-network, instead of training one")
    icm_batches: int = _setting(4, "ICM: batches per update", 1)
    icm_batch_size: int = _setting(192, "ICM: transitions per batch", 1)
    icm_forward_share: float = _setting(0.2, "ICM: the forward model's share of its loss", 0, 1)

    eval_interval: int = _setting(1_000_000, "steps between evaluations", 1, resumable=True)
    eval_episodes: int = _setting(16, "levels per split in each evaluation", 1)
    final_episodes: int = _setting(200, "levels per split in the last evaluation", 1)

    threads: int = _setting(1, "TensorFlow's, within an operation; 0 takes every core")
    overlap: bool = _setting(False, "simulate half of the envs while the network runs on the rest")
    num_workers: int = _setting(0, "env worker processes", resumable=True)
    cache_dir: str = _setting("", "the level cache or pack, or 'off'", resumable=True)
    checkpoint_seconds: float = _setting(45.0, "time between checkpoints", resumable=True)
    profile: bool = _setting(False, "write a TensorBoard trace of a few updates", resumable=True)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            _check(field, getattr(self, field.name))
        if self.method not in METHODS and ".py:" not in self.method:
            raise UsageError(
                f"Unknown method {self.method!r}. "
                f"Valid choices: {', '.join(METHODS)}, or your own as FILE.py:Class."
            )
        if self.action_set == "continuous":
            raise UsageError("The agent needs a discrete action_set, not 'continuous'.")
        if self.r_networks_path and self.method not in ("ppo_plus_ec", "ppo_plus_eco"):
            raise UsageError("r_networks_path is for the methods ppo_plus_ec and ppo_plus_eco.")
        if self.overlap and self.num_env < 2:
            raise UsageError("overlap needs num_env of at least 2.")
        self._check_divides("rollout_steps", self.rollout_steps, "sequence_length", self.sequence)
        sequences = self.batch_size // self.sequence
        if sequences < self.minibatches:
            raise UsageError(f"minibatches must be at most {sequences}, the samples of a rollout.")
        if self.network == "compact":
            self._check_divides("width", self.width, "patch_width", self.patch_width)
            self._check_divides("height", self.height, "patch_height", self.patch_height)

    @staticmethod
    def _check_divides(whole_name: str, whole: int, part_name: str, part: int) -> None:
        if whole % part:
            raise UsageError(f"{whole_name} ({whole}) must be a multiple of {part_name} ({part}).")

    @property
    def batch_size(self) -> int:
        return self.num_env * self.rollout_steps

    @property
    def updates(self) -> int:
        """Whole updates that fit in `num_timesteps`; at least one."""
        return max(self.num_timesteps // self.batch_size, 1)

    @property
    def sequence(self) -> int:
        return self.sequence_length if self.recurrent else 1

    @property
    def method_name(self) -> str:
        return self.method.rpartition(":")[2]

    @property
    def scenario_name(self) -> str:
        return Path(self.scenario).stem if is_file(self.scenario) else self.scenario

    @property
    def scores_coverage(self) -> bool:
        """Without reward, the score is the number of bins visited."""
        return self.scenario.startswith("noreward") and not is_file(self.scenario)

    def seed_for(self, purpose: str) -> int:
        """Hashed, because env i takes seed + i and so neighbouring seeds would share streams."""
        digest = hashlib.blake2b(f"{self.seed}/{purpose}".encode(), digest_size=7).digest()
        return int.from_bytes(digest, "little")


def is_file(scenario: str) -> bool:
    return scenario.lower().endswith(_FILE_SUFFIXES)


def canonical_scenario(name: str) -> str:
    """The original launcher's name for a task; later versions of a task keep their suffix."""
    if is_file(name):
        return name
    short = mazelab.task_id(name).removeprefix("MazeLab-").removesuffix("-v0").lower()
    return "sparseplusdoors" if short == "sparsedoors" else short


def _check(field: dataclasses.Field[Any], value: Any) -> None:
    kinds = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
    if type(value) is not field.type and (field.type, type(value)) != (float, int):
        raise UsageError(f"{field.name} must be {kinds[field.type]}, not {value!r}.")  # type: ignore[index]
    low, high, choices = (field.metadata.get(key) for key in ("low", "high", "choices"))
    if choices and value not in choices:
        raise UsageError(f"Unknown {field.name} {value!r}. Valid choices: {', '.join(choices)}.")
    if field.type in (int, float) and not (low <= value <= high and math.isfinite(value)):
        bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise UsageError(f"{field.name} must be {bounds}, not {value!r}.")

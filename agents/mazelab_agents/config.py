"""Every setting of a run.

A default here is what a record that lacks the setting means, so none ever changes. They are the
first release's `fast` preset; `presets.py` holds whatever a new run does otherwise.
"""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mazelab import UsageError
from mazelab_agents.scenarios import Scenario, checked_scenario, short_name
from mazelab_agents.settings import ActionSet, checked, checked_action_set, choice, setting

METHODS = (
    "ppo",
    "ppo_plus_ec",
    "ppo_plus_eco",
    "ppo_plus_grid_oracle",
    "ppo_plus_icm",
    "ppo_plus_rnd",
    "ppo_plus_e3b",
    "ppo_plus_map",
)
_TVS = ("none", "image", "image_action", "noise", "noise_action")


@dataclass(frozen=True)
class Config:
    method: str = setting("ppo_plus_eco", f"{', '.join(METHODS)}, or your bonus as FILE.py:Class")
    scenario: Scenario = setting(  # noqa: RUF009
        "verysparse",
        "a task's name, or a .toml task or .txt map file; several make a mix",
        check=checked_scenario,
    )
    preset: str = choice("the defaults of the other settings", "fast", "paper")
    run_number: int = setting(1, "names the run's folder")
    seed: int = setting(1, "the run number by default")
    num_timesteps: int = setting(20_000_000, "agent steps, summed over envs", 1)

    num_env: int = setting(64, "envs in the batch, over all learners", 1)
    width: int = setting(32, "frame width", 8, 2048)
    height: int = setting(24, "frame height", 8, 2048)
    action_set: ActionSet = setting(  # noqa: RUF009
        "",
        "a discrete set's name, or rows of 7 numbers; the task's own by default",
        check=checked_action_set,
    )
    look: str = setting("default", "default, lab, random, or a folder of your pictures")
    sky: str = choice("a fixed sky is a compass", "fixed", "turned", "plain")
    noisy_tv: str = choice("a distraction on the screen", *_TVS)
    num_levels: int = setting(100_000, "size of the training pool; 0 is endless")
    renderer: str = choice("who draws the frames", "auto", "cpu", "egl")
    stagger: bool = setting(True, "spread episode ends evenly over time")

    network: str = setting("compact", "compact, original, or your encoder as FILE.py:function")
    init_from: str = setting("", "a run's folder or .npz, whose networks this run starts from")
    patch_width: int = setting(4, "compact networks: a patch's width", 1)
    patch_height: int = setting(6, "compact networks: a patch's height", 1)
    patch_features: int = setting(16, "compact networks: features per patch", 1)
    hidden_units: int = setting(128, "the policy's dense layer", 1)
    mirrored: bool = setting(True, "compact policy: treat left and right alike")
    recurrent: bool = setting(False, "add a GRU, fed the last action and reward too")
    memory_units: int = setting(64, "the GRU's size", 1)
    sequence_length: int = setting(16, "steps that the GRU's gradients reach back", 1)

    rollout_steps: int = setting(64, "steps per env between updates", 1)
    epochs: int = setting(2, "passes over each rollout", 1)
    minibatches: int = setting(8, "gradient steps per pass", 1)
    learning_rate: float = setting(1.5e-3, "Adam's, falling to 0 over 1.1 × the run")
    gamma: float = setting(0.98, "discount", 0, 1)
    gae_lambda: float = setting(0.95, "of the advantage estimate", 0, 1)
    clip: float = setting(0.2, "PPO's clip range")
    anneal_clip: bool = setting(False, "let the clip range fall with the learning rate")
    clip_value: bool = setting(False, "clip changes of the value too")
    entropy_weight: float = setting(0.015, "of the policy's entropy in the loss")
    value_weight: float = setting(0.5, "of the value loss")
    max_grad_norm: float = setting(0.5, "global gradient norm", 1e-9)
    task_scale: float = setting(0.3, "of the task's reward in the training reward")
    bonus_scale: float = setting(0.03, "of the bonus in the training reward")

    memory_size: int = setting(200, "embeddings in each env's episodic memory", 1)
    memory_replacement: str = choice("which entry a full memory overwrites", "random", "fifo")
    embedding_size: int = setting(32, "features of the R-network, ICM, RND or E3B", 1)
    r_history: int = setting(192, "frames kept per env to train the R-network on", 64)
    r_interval: int = setting(64, "online: steps per env between rounds of training", 1)
    r_batches: int = setting(6, "online: batches per round", 1)
    r_warmup: int = setting(2560, "online: steps per env before the bonus counts")
    r_batch_size: int = setting(128, "anchors per batch, each with a near and a far frame", 1)
    r_learning_rate: float = setting(3e-3, "the R-network's")
    r_reckoning: bool = setting(False, "tell near frames from far by the actions between them too")
    r_facing_share: float = setting(0.0, "of far frames, drawn to face as the near one does", 0, 1)
    r_offline_steps: int = setting(500_000, "offline: steps of the random policy", 1)
    r_offline_batches: int = setting(3000, "offline: batches in all", 1)
    r_networks_path: str = setting("", "offline: a trained R-network, instead of training one")
    icm_batches: int = setting(4, "ICM and E3B: batches per update", 1)
    icm_batch_size: int = setting(192, "ICM and E3B: transitions per batch", 1)
    icm_forward_share: float = setting(0.2, "ICM: the forward model's share of its loss", 0, 1)
    rnd_learning_rate: float = setting(3e-4, "RND: the predictor's")
    e3b_ridge: float = setting(0.1, "E3B: the covariance that an episode starts with", 1e-6)
    map_side: int = setting(32, "map: cells across, wrapping around; a power of 2", 16, 512)
    map_units: int = setting(128, "map: the dense layers of the network that perceives for it", 1)
    map_batch_size: int = setting(128, "map: steps in each of that network's batches", 1)
    map_learning_rate: float = setting(2e-3, "map: that network's, falling as the policy's does")

    eval_interval: int = setting(1_000_000, "steps between evaluations", 1, resumable=True)
    eval_episodes: int = setting(16, "levels per split in each evaluation", 1)
    final_episodes: int = setting(200, "levels per split in the last evaluation", 1)

    learners: int = setting(
        1, "processes that share the envs and average gradients; by default the free cores", 1
    )
    threads: int = setting(1, "TensorFlow's, within an operation; 0 takes every core")
    overlap: bool = setting(False, "simulate half of the envs while the network runs on the rest")
    num_workers: int = setting(0, "env worker processes", resumable=True)
    cache_dir: str = setting("", "the level cache or pack, or 'off'", resumable=True)
    checkpoint_seconds: float = setting(45.0, "time between checkpoints", resumable=True)
    profile: bool = setting(False, "write a TensorBoard trace of a few updates", resumable=True)

    # The values of the bonus's own `Settings`.
    bonus_settings: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for field in FIELDS.values():
            object.__setattr__(self, field.name, checked(field, getattr(self, field.name)))
        _check_name("method", self.method, METHODS, "Class")
        _check_name("network", self.network, ("compact", "original"), "function")
        if self.r_networks_path and self.method not in ("ppo_plus_ec", "ppo_plus_eco"):
            raise UsageError("r_networks_path is for the methods ppo_plus_ec and ppo_plus_eco.")
        if self.r_facing_share and not self.r_reckoning:
            raise UsageError("r_facing_share needs r_reckoning, which keeps the headings.")
        if self.map_side & self.map_side - 1:
            raise UsageError(f"map_side must be a power of 2, not {self.map_side}.")
        _check_divides("num_env", self.num_env, "learners", self.learners)
        if self.overlap and self.num_env < 2 * self.learners:
            raise UsageError("overlap needs num_env of at least 2 for each learner.")
        _check_divides("rollout_steps", self.rollout_steps, "sequence_length", self.sequence)
        sequences = self.batch_size // self.sequence // self.learners
        if sequences < self.minibatches:
            raise UsageError(f"minibatches must be at most {sequences}, the samples of a rollout.")
        if self.network != "original":
            _check_divides("width", self.width, "patch_width", self.patch_width)
            _check_divides("height", self.height, "patch_height", self.patch_height)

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
    def scenarios(self) -> tuple[str, ...]:
        return (self.scenario,) if isinstance(self.scenario, str) else self.scenario

    @property
    def scenario_name(self) -> str:
        return "+".join(map(short_name, self.scenarios))

    def share(self) -> "Config":
        """The settings of one learner, as though it ran alone."""
        count = self.learners
        steps = max(self.num_timesteps // count, 1)
        return dataclasses.replace(
            self, learners=1, num_env=self.num_env // count, num_timesteps=steps
        )

    def each_task(self) -> Iterator["Config"]:
        return (dataclasses.replace(self, scenario=name) for name in self.scenarios)

    def flat(self) -> dict[str, Any]:
        """Every setting by its flag's name, the bonus's own included."""
        return {name: getattr(self, name) for name in FIELDS} | dict(self.bonus_settings)

    def seed_for(self, purpose: str) -> int:
        """Hashed, because env i takes seed + i and so neighbouring seeds would share streams."""
        digest = hashlib.blake2b(f"{self.seed}/{purpose}".encode(), digest_size=7).digest()
        return int.from_bytes(digest, "little")


FIELDS = {field.name: field for field in dataclasses.fields(Config) if field.metadata}
RESUMABLE = frozenset(name for name, field in FIELDS.items() if field.metadata.get("resumable"))


def _check_name(what: str, value: str, built_in: tuple[str, ...], own: str) -> None:
    if value not in built_in and ":" not in value:
        raise UsageError(
            f"Unknown {what} {value!r}. "
            f"Valid choices: {', '.join(built_in)}, or your own as FILE.py:{own}."
        )


def _check_divides(whole_name: str, whole: int, part_name: str, part: int) -> None:
    if whole % part:
        raise UsageError(f"{whole_name} ({whole}) must be a multiple of {part_name} ({part}).")

"""The interface that every exploration bonus has."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.core.protocols import ALONE, Arrays, Mapper, Metrics, Team
from mazelab_agents.core.rollout import Rollout


class Bonus:
    """No bonus at all, which is plain PPO. Override `rewards`, and whatever else you need."""

    # A dataclass whose fields become settings of the run. Their values are in `self.settings`.
    Settings: ClassVar[Any] = None
    # Patterns for the names in `state` that only resuming needs, and that agent.npz leaves out.
    transient: ClassVar[tuple[str, ...]] = ()
    team: Team = ALONE
    mapper: Mapper | None = None  # of the episodic maps that the policy reads, if it reads any

    def __init__(self, config: Config, action_count: int) -> None:
        self.config, self.action_count = config, action_count
        self.random = np.random.default_rng(config.seed_for("bonus"))  # saved in checkpoints
        if dataclasses.is_dataclass(self.Settings) and callable(self.Settings):
            self.settings: Any = self.Settings(**config.bonus_settings)

    def join(self, team: Team) -> None:
        """Called first in a run of several learners, each of which has a bonus of its own."""
        self.team = team
        if team.rank:
            self.random = np.random.default_rng(self.config.seed_for(f"bonus/{team.rank}"))

    def prepare(self, folder: Path) -> None:
        """Work to do before the policy trains. It is called again when a run resumes."""

    def rewards(self, rollout: Rollout) -> np.ndarray:
        """The (T, N) bonus for each step, before `bonus_scale`. Rollouts arrive in order."""
        return np.zeros(rollout.actions.shape, np.float32)

    def learn(self, rollout: Rollout) -> Metrics:
        """Train on the rollout that was just rewarded. Returns metrics to log, by fixed names."""
        return {}

    def assess(self, rollout: Rollout) -> Metrics:
        """Metrics to log for a rollout on held-out levels. It must change no state."""
        return {}

    def state(self) -> Arrays:
        """What a checkpoint must hold: arrays or numbers, by name."""
        return {}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Take back what `state` gave."""

    def checked_rewards(self, rollout: Rollout) -> np.ndarray:
        what, shape = f"{type(self).__name__}.rewards", rollout.actions.shape
        returned = self.rewards(rollout)
        try:
            with np.errstate(over="ignore"):
                bonuses = np.asarray(returned, np.float32)
        except (TypeError, ValueError):
            kind = type(returned).__name__
            raise UsageError(f"{what} must return an array of numbers, not a {kind}.") from None
        if bonuses.shape != shape:
            found = None if returned is None else f"shape {bonuses.shape}"
            raise UsageError(f"{what} must return an array of shape {shape}, not {found}.")
        if count := np.count_nonzero(~np.isfinite(bonuses)):
            raise UsageError(
                f"{what} returned NaN or infinity for {count} of {bonuses.size} steps."
            )
        return bonuses

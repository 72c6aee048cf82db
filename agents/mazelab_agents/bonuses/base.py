"""The interface that every exploration bonus has."""

import numpy as np

from mazelab import UsageError
from mazelab_agents.experience import Rollout
from mazelab_agents.parts import Part


class Bonus(Part):
    """No bonus at all, which is plain PPO. Override `rewards`, and whatever else you need."""

    role = "bonus"

    def rewards(self, rollout: Rollout) -> np.ndarray:
        """The (T, N) bonus for each step, before `bonus_scale`. Rollouts arrive in order."""
        return np.zeros(rollout.actions.shape, np.float32)


def call_for_rewards(bonus: Bonus, rollout: Rollout) -> np.ndarray:
    what, shape = f"{type(bonus).__name__}.rewards", rollout.actions.shape
    returned = bonus.rewards(rollout)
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
        raise UsageError(f"{what} returned NaN or infinity for {count} of {bonuses.size} steps.")
    return bonuses

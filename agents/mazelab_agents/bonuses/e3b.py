"""Exploration via elliptical episodic bonuses (Henaff et al., 2022)."""

from collections.abc import Mapping

import numpy as np

from mazelab_agents.bonuses.learned import LearnedBonus
from mazelab_agents.bonuses.moments import Moments
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.protocols import Arrays, Metrics
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.networks.dynamics import Dynamics


class Ellipses:
    """For each env, the inverse M of `ridge` × I plus the outer products of its episode's φ."""

    def __init__(self, envs: int, size: int, ridge: float) -> None:
        self._empty = np.eye(size) / ridge
        self.inverses = np.tile(self._empty, (envs, 1, 1))

    def visit(self, features: np.ndarray, is_first: np.ndarray) -> np.ndarray:
        """φᵀMφ for (T, N) frames, each of which then joins M. An episode's first earns nothing."""
        bonuses = np.empty(is_first.shape)
        for t, phi in enumerate(features.astype(np.float64)[..., None]):
            self.inverses[is_first[t]] = self._empty
            u = self.inverses @ phi
            bonuses[t] = (phi * u).sum(axis=(1, 2))
            self.inverses -= u * (u.swapaxes(1, 2) / (1 + bonuses[t, :, None, None]))
        return bonuses * ~is_first


class EllipticalBonus(LearnedBonus):
    """Pays for features that point where the episode's earlier ones have not."""

    transient = ("network/adam_*", "inverses")

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self.dynamics = Dynamics("E3B", config, action_count, has_forward=False)
        self.optimizer = self.dynamics.optimizer
        self._ellipses = Ellipses(config.num_env, self.dynamics.size, config.e3b_ridge)
        self._paid = Moments()

    def rewards(self, rollout: Rollout) -> np.ndarray:
        features = self.dynamics.features(rollout.frames)
        if not self._paid.sums.any():  # The run's very first frames.
            self._ellipses.visit(features[:1], np.ones_like(rollout.ended[:1]))
        bonuses = self._ellipses.visit(features[1:], rollout.ended)
        self._paid.add(bonuses.ravel(), self.team)
        return bonuses / self._paid.deviation

    def learn(self, rollout: Rollout) -> Metrics:
        return {"inverse_loss": self.dynamics.learn(rollout, self.random)}

    def state(self) -> Arrays:
        network = storage.nested(network=self.optimizer.state())
        return network | {"paid": self._paid.sums, "inverses": self._ellipses.inverses}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.optimizer.restore(storage.within("network", state))
        self._paid.sums[:] = state["paid"]
        self._ellipses.inverses[:] = state.get("inverses", self._ellipses.inverses)

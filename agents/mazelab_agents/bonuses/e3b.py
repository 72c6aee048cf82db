"""Exploration via elliptical episodic bonuses (Henaff et al., 2022)."""

from collections.abc import Mapping

import numpy as np

from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.bonuses.dynamics import Dynamics, DynamicsSettings, dynamics_bytes
from mazelab_agents.bonuses.moments import RunningMeanStd
from mazelab_agents.config import Config, setting
from mazelab_agents.experience import Rollout
from mazelab_agents.storage import Arrays, Metrics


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


class E3B(Bonus):
    """Pays for features that point where the episode's earlier ones have not."""

    class Settings(DynamicsSettings):
        e3b_ridge: float = setting(0.1, "the covariance that an episode starts with", 1e-6)

    transient = ("inverses",)

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self.network = Dynamics(config, action_count, forward_share=None)
        self._ellipses = Ellipses(config.num_env, self.network.size, self.settings.e3b_ridge)
        self._paid = RunningMeanStd()

    @classmethod
    def bytes_needed(cls, config: Config) -> dict[str, int]:
        ellipses = 24 * config.num_env * config.embedding_size**2
        return dynamics_bytes(config) | {"its ellipses (lower --embedding_size)": ellipses}

    def rewards(self, rollout: Rollout) -> np.ndarray:
        features = self.network.features(rollout.frames)
        if not self._paid.sums.any():  # These are the run's very first frames.
            self._ellipses.visit(features[:1], np.ones_like(rollout.ended[:1]))
        bonuses = self._ellipses.visit(features[1:], rollout.ended)
        self._paid.add(bonuses.ravel(), self.team)
        return bonuses / self._paid.deviation

    def learn(self, rollout: Rollout) -> Metrics:
        return {"inverse_loss": self.network.learn(self, rollout)}

    def state(self) -> Arrays:
        return {"paid": self._paid.sums, "inverses": self._ellipses.inverses}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._paid.sums[:] = state["paid"]
        self._ellipses.inverses[:] = state.get("inverses", self._ellipses.inverses)

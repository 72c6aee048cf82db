"""How well the R-network tells places apart. Only this measurement reads the true pose."""

import math

import numpy as np

from mazelab_agents.bonuses.episodic.history import FAR
from mazelab_agents.core.rollout import Rollout

_NEAR_CELLS, _FAR_CELLS = 0.8, 1.7
_SAME_WAY = math.radians(23)


def place_accuracy(logits: np.ndarray, rollout: Rollout) -> float:
    """The chance that a frame is judged closer to a near one than to a far one; 0.5 is guessing.

    All three are of one episode and face the same way, and the near one is from another visit.
    `logits` is (N, T, T), of each env's frames against one another. NaN if there are no such three.
    """
    shares, steps = [], np.arange(logits.shape[1])
    for env, judged in enumerate(logits):
        places, yaws = rollout.positions[1:, env], rollout.yaws[1:, env]
        episodes = rollout.ended[:, env].cumsum()
        distances = np.linalg.norm(places[:, None] - places, axis=2)
        is_alike = np.cos(yaws[:, None] - yaws) > math.cos(_SAME_WAY)
        is_alike &= (episodes[:, None] == episodes) & (np.abs(steps[:, None] - steps) > FAR)
        for row, distance, alike in zip(judged, distances, is_alike, strict=True):
            near, far = row[alike & (distance < _NEAR_CELLS)], row[alike & (distance > _FAR_CELLS)]
            if len(near) and len(far):
                shares.append(0.5 + 0.5 * np.sign(near[:, None] - far).mean())
    return float(np.mean(shares)) if shares else np.nan

"""Episodes' scores: a task's reward, or where it has none, the bins that the agent covered."""

import collections
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mazelab_agents.core.play import Step
from mazelab_agents.core.protocols import Arrays
from mazelab_agents.scenarios import scores_coverage

_RECENT_EPISODES = 100


class Episode(NamedTuple):
    score: float
    length: int
    env: int  # among its learner's


class Scorer:
    """Adds up the episode that each env is playing. The scenarios are dealt to the envs in turn."""

    def __init__(self, scenarios: Sequence[str], count: int) -> None:
        self._scores_coverage = np.resize([scores_coverage(name) for name in scenarios], count)
        self._returns, self._lengths = np.zeros(count), np.zeros(count, np.int64)
        self.is_partial = np.zeros(count, bool)  # Such an episode began late, and is not scored.

    def add(self, step: Step) -> list[Episode]:
        """Returns the episodes that the step ended."""
        self._returns[step.envs] += step.rewards
        self._lengths[step.envs] += 1
        episodes = []
        for row in step.ended.nonzero()[0].tolist():
            env = step.envs.start + row
            score = self._returns[env]
            if self._scores_coverage[env]:
                score = step.info["final_info"]["bins_visited"][row]
            if not self.is_partial[env]:
                episodes.append(Episode(float(score), int(self._lengths[env]), env))
            self._returns[env], self._lengths[env], self.is_partial[env] = 0, 0, False
        return episodes

    def state(self) -> Arrays:
        return {"scores": self._returns, "lengths": self._lengths, "is_partial": self.is_partial}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._returns, self._lengths = state["scores"], state["lengths"]
        self.is_partial = state["is_partial"]


class TrainingScore:
    """The mean score and length of each task's latest episodes.

    Where success ends an episode, the first to end are the lucky ones. So there is no mean until an
    episode could have timed out, `time_limit` steps into the run. With staggered starts, episodes
    from then on are a fair sample, and earlier ones are left out.
    """

    def __init__(self, tasks: int, time_limit: int, is_staggered: bool) -> None:
        self._recent = [collections.deque[Episode](maxlen=_RECENT_EPISODES) for _ in range(tasks)]
        self._time_limit, self._is_staggered = time_limit, is_staggered

    def add(self, episodes: Iterable[Episode], steps_per_env: int) -> np.ndarray:
        """Returns (tasks, 2) scores and lengths, which are NaN while there are none."""
        is_early = steps_per_env < self._time_limit
        for episode in () if is_early and self._is_staggered else episodes:
            self._recent[episode.env % len(self._recent)].append(episode)
        means = [
            np.mean(recent, axis=0)[:2] if recent and not is_early else (math.nan, math.nan)
            for recent in self._recent
        ]
        return np.array(means)

    def state(self) -> Arrays:
        return {"recent": np.array([e for recent in self._recent for e in recent]).reshape(-1, 3)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        rows = ((*row, 0)[:3] for row in state["recent"].tolist())  # Format 1 has no env.
        episodes = (Episode(score, int(length), int(env)) for score, length, env in rows)
        self.add(episodes, self._time_limit)

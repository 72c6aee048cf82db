"""Run the policy in the training envs, and keep what PPO and the bonus learn from."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mazelab_agents.core import storage
from mazelab_agents.core.play import UNTIMED, Step, Timer, play
from mazelab_agents.core.protocols import Actor, Arrays
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.core.sampler import EVERY_ENV, Sampler
from mazelab_agents.core.scores import Episode, Scorer

if TYPE_CHECKING:
    from mazelab import MazeVectorEnv


class Predictions(NamedTuple):
    """What the policy made of a rollout of T steps of N envs, as it acted."""

    logits: np.ndarray  # (T, N, actions)
    values: np.ndarray  # (T + 1, N)
    final_values: np.ndarray  # (T, N): of the last frame where a time limit struck, else 0
    contexts: np.ndarray  # (T + 1, N, context)


class Collector:
    def __init__(self, envs: "MazeVectorEnv", sampler: Sampler, scorer: Scorer, steps: int) -> None:
        self._envs, self._sampler, self._scorer = envs, sampler, scorer
        count = envs.num_envs
        self.rollout = Rollout.empty(steps, count, envs.single_observation_space.shape or ())
        self.predictions = Predictions(
            np.zeros((steps, *sampler.logits.shape), np.float32),
            np.zeros((steps + 1, count), np.float32),
            np.zeros((steps, count), np.float32),
            np.zeros((steps + 1, *sampler.contexts.shape), np.float32),
        )
        self.rollout.readings = self.predictions.contexts[..., sampler.reading_start :]

    def begin(self, seed: int, **options: Any) -> None:
        """Reset the envs, with the options that `reset` takes."""
        self._scorer.is_partial |= options.get("elapsed_steps", 0) > 0
        self.rollout.see(-1, EVERY_ENV, *self._envs.reset(seed=seed, options=options))

    def collect(self, actor: Actor, simulating: Timer = UNTIMED) -> list[Episode]:
        """Fill the rollout and the predictions. Returns the whole episodes that ended."""
        rollout, predictions, sampler = self.rollout, self.predictions, self._sampler
        sampler.actor = actor
        rollout.roll_over()
        predictions.final_values[:] = 0
        episodes = []
        for step in play(self._envs, sampler, rollout.frames[0], len(rollout.ended), simulating):
            t, envs = step.t, step.envs
            with simulating:
                rollout.see(t + 1, envs, step.frames, step.info)
                rollout.actions[t, envs], rollout.rewards[t, envs] = step.actions, step.rewards
                rollout.ended[t, envs] = step.ended
                episodes += self._scorer.add(step)
            predictions.logits[t, envs] = sampler.logits[envs]
            predictions.values[t, envs] = sampler.values[envs]
            predictions.contexts[t, envs] = sampler.contexts[envs]
            if step.truncated.any():
                predictions.final_values[t, envs] = self._final_values(step)
        for envs in self._envs.groups:
            predictions.values[-1, envs] = sampler.predict(rollout.frames[-1, envs], envs)[1]
        predictions.contexts[-1] = sampler.contexts
        return episodes

    def state(self) -> Arrays:
        snapshot = np.frombuffer(self._envs.get_state(), np.uint8)
        maps = storage.nested(maps=self._sampler.maps.state() if self._sampler.maps else {})
        return {"envs": snapshot, "context": self._sampler.contexts, **self._scorer.state(), **maps}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.rollout.see(-1, EVERY_ENV, *self._envs.set_state(state["envs"].tobytes()))
        self._sampler.contexts = state["context"]
        self._scorer.restore(state)
        if self._sampler.maps:
            self._sampler.maps.restore(storage.within("maps", state))

    def _final_values(self, step: Step) -> np.ndarray:
        frames = step.frames.copy()  # A whole batch, so that nothing is retraced.
        frames[step.truncated] = np.stack(step.info["final_obs"][step.truncated])
        contexts = self._sampler.next_contexts(step.rewards, step.envs)
        return np.where(step.truncated, self._sampler.actor(frames, contexts)[1], 0)

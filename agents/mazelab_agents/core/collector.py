"""Run the policy in the training envs."""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.core.envs import score_gained
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.core.timing import Clock
from mazelab_agents.networks.optimizer import Arrays
from mazelab_agents.networks.policy import Policy, sample
from mazelab_agents.networks.ppo import Opinions

_EVERYONE = slice(None)


class Collector:
    """With two groups of envs, one simulates while the network runs on the other."""

    def __init__(self, config: Config, envs: Any, policy: Policy, clock: Clock) -> None:
        self._config, self._envs, self._policy, self._clock = config, envs, policy, clock
        steps, count = config.rollout_steps, config.num_env
        self.rollout = Rollout.empty(steps, count, envs.single_observation_space.shape)
        self._context = policy.new_context(count)
        self._memory = [np.empty(0)] * len(envs.groups)
        self.opinions = Opinions(
            np.zeros((steps, count, policy.action_count), np.float32),
            np.zeros((steps + 1, count), np.float32),
            np.zeros((steps, count), np.float32),
            np.zeros((steps, *self._context.shape), np.float32),
        )
        self.finished: list[tuple[float, int]] = []  # the last rollout's episodes: score, length
        self.recent: collections.deque[tuple[float, int]] = collections.deque(maxlen=100)
        self._scores, self._lengths = np.zeros(count), np.zeros(count, np.int64)
        self._is_partial = np.zeros(count, bool)  # Staggered first episodes are not scored.

    def begin(self) -> None:
        count = self._config.num_env
        elapsed = np.arange(count) * self._envs.max_episode_steps // count * self._config.stagger
        self._is_partial = elapsed > 0
        seed = self._config.seed_for("train")
        self.rollout.see(
            -1, _EVERYONE, *self._envs.reset(seed=seed, options={"elapsed_steps": elapsed})
        )

    def collect(self, random: np.random.Generator) -> None:
        rollout, groups = self.rollout, list(enumerate(self._envs.groups))
        with self._clock("simulation"):
            rollout.roll_over()
        with self._clock("inference"):
            self._actor = self._policy.actor()
        self.finished = []
        self.opinions.final_values[:] = 0
        for t in range(self._config.rollout_steps):
            for group, envs in groups:
                if t:
                    self._receive(t - 1, group, envs)
                self._act(t, group, envs, random)
        for group, envs in groups:
            self._receive(self._config.rollout_steps - 1, group, envs)
            with self._clock("inference"):
                _, values, _ = self._actor(rollout.frames[-1, envs], self._context[envs])
                self.opinions.values[-1, envs] = values
        self.recent.extend(self.finished)

    def state(self) -> Arrays:
        return {
            "envs": np.frombuffer(self._envs.get_state(), np.uint8),
            "context": self._context,
            "scores": self._scores,
            "lengths": self._lengths,
            "is_partial": self._is_partial,
            "recent": np.array(self.recent).reshape(-1, 2),
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.rollout.see(-1, _EVERYONE, *self._envs.set_state(state["envs"].tobytes()))
        self._context, self._is_partial = state["context"], state["is_partial"]
        self._scores, self._lengths = state["scores"], state["lengths"]
        self.recent.extend((score, int(length)) for score, length in state["recent"].tolist())

    def _act(self, t: int, group: int, envs: slice, random: np.random.Generator) -> None:
        with self._clock("inference"):
            opinions, context = self.opinions, self._context[envs]
            logits, values, self._memory[group] = self._actor(self.rollout.frames[t, envs], context)
            opinions.logits[t, envs], opinions.values[t, envs] = logits, values
            opinions.contexts[t, envs] = context
            self.rollout.actions[t, envs] = actions = sample(logits, random)
        with self._clock("simulation"):
            self._envs.send(actions, group)

    def _receive(self, t: int, group: int, envs: slice) -> None:
        rollout, context = self.rollout, self._context[envs]
        with self._clock("simulation"):
            frames, rewards, terminated, truncated, info = self._envs.recv(group)
            rollout.see(t + 1, envs, frames, info)
            rollout.rewards[t, envs] = rewards
            rollout.ended[t, envs] = ended = terminated | truncated
            self._scores[envs] += score_gained(self._config, rewards, info)
            self._lengths[envs] += 1
        with self._clock("inference"):
            step = self._memory[group], rollout.actions[t, envs], rewards
            if "final_obs" in info:
                self._close_episodes(envs.start + np.flatnonzero(ended))
                if truncated.any():
                    last_frames = frames.copy()  # A whole batch, so that nothing is retraced.
                    last_frames[truncated] = np.stack(info["final_obs"][truncated])
                    self._policy.advance(context, *step, np.zeros_like(ended))
                    _, values, _ = self._actor(last_frames, context)
                    self.opinions.final_values[t, envs] = np.where(truncated, values, 0)
            self._policy.advance(context, *step, ended)

    def _close_episodes(self, envs: np.ndarray) -> None:
        whole = envs[~self._is_partial[envs]]
        self.finished += zip(
            self._scores[whole].tolist(), self._lengths[whole].tolist(), strict=True
        )
        self._scores[envs], self._lengths[envs], self._is_partial[envs] = 0, 0, False

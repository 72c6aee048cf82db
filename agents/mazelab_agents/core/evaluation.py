"""Score a policy on held-out levels, with envs and random numbers of its own."""

import contextlib
from typing import NamedTuple

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.core.envs import make_envs, score_gained
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.networks.policy import Policy, sample

_MAX_BATCH = 256
_SAMPLE_ENVS, _SAMPLE_STEPS = 16, 512


class Evaluation(NamedTuple):
    scores: np.ndarray  # one per level
    sample: Rollout  # the start of the first few episodes

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def standard_error(self) -> float:
        count = len(self.scores)
        return float(self.scores.std(ddof=1) / np.sqrt(count)) if count > 1 else 0.0


def evaluate(config: Config, policy: Policy, split: str, episodes: int) -> Evaluation:
    """One episode on each of the split's first levels, with sampled actions and no bonus."""
    batches = [range(i, min(i + _MAX_BATCH, episodes)) for i in range(0, episodes, _MAX_BATCH)]
    played = [_play(config, policy, split, levels) for levels in batches]
    return Evaluation(np.concatenate([each.scores for each in played]), played[0].sample)


def _play(config: Config, policy: Policy, split: str, levels: range) -> Evaluation:
    count, few = len(levels), slice(_SAMPLE_ENVS)
    random = np.random.default_rng([config.seed_for(split), levels.start])
    actor, context = policy.actor(), policy.new_context(count)
    scores, is_playing = np.zeros(count), np.ones(count, bool)
    with contextlib.closing(
        make_envs(config, count, split, num_threads=config.threads or None)
    ) as envs:
        # Every run meets the same goals and spawns.
        frames, info = envs.reset(seed=levels.start, options={"level": levels})
        steps = min(_SAMPLE_STEPS, envs.max_episode_steps)
        kept = Rollout.empty(steps, len(frames[few]), frames.shape[1:])
        for t in range(envs.max_episode_steps):
            if t <= steps:
                facts = {key: info[key][few] for key in ("position", "bins_visited")}
                kept.see(t, few, frames[few], facts)
            logits, _, memory = actor(frames, context)
            actions = sample(logits, random)
            frames, rewards, terminated, truncated, info = envs.step(actions)
            ended = terminated | truncated
            policy.advance(context, memory, actions, rewards, ended)
            if t < steps:
                kept.actions[t], kept.rewards[t] = actions[few], rewards[few]
                kept.ended[t] = ended[few]
            scores += score_gained(config, rewards, info) * is_playing
            is_playing &= ~ended
            if t >= steps and not is_playing.any():
                break
    return Evaluation(scores, kept)

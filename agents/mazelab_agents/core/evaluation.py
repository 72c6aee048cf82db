"""Score a player on a split's first levels, with envs and random numbers of its own."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.core.collector import Collector
from mazelab_agents.core.envs import make_envs
from mazelab_agents.core.play import play
from mazelab_agents.core.protocols import Actor, Json, Player
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.core.sampler import Sampler
from mazelab_agents.core.scores import Scorer

if TYPE_CHECKING:
    from mazelab import MazeVectorEnv

PlayerMaker = Callable[["MazeVectorEnv", range], Player]  # from the envs and their levels

_MAX_BATCH = 256
_HELD_OUT_ENVS, _HELD_OUT_STEPS = 16, 512


def evaluate(config: Config, make_player: PlayerMaker, split: str, episodes: int) -> np.ndarray:
    """(tasks, episodes) scores: one episode of each task on each of the split's first levels."""
    scores = np.full((len(config.scenarios), episodes), np.nan)
    for task, single in enumerate(config.each_task()):
        for first in range(0, episodes, _MAX_BATCH):
            levels = range(first, min(first + _MAX_BATCH, episodes))
            with contextlib.closing(make_envs(single, len(levels), split)) as envs:
                # Every player meets the same goals and spawns.
                frames, _ = envs.reset(seed=first, options={"level": levels})
                scorer, playing = Scorer(single.scenarios, len(levels)), set(range(len(levels)))
                for step in play(envs, make_player(envs, levels), frames, envs.max_episode_steps):
                    for episode in scorer.add(step):
                        if episode.env in playing:
                            playing.remove(episode.env)
                            scores[task, first + episode.env] = episode.score
                    if not playing:
                        break
    return scores


def sampling(
    config: Config, actor: Actor, split: str, choices: np.ndarray | None = None
) -> PlayerMaker:
    """Makes players that sample the network's actions, the same way every time."""

    def make(envs: "MazeVectorEnv", levels: range) -> Player:
        random = np.random.default_rng([config.seed_for(split), levels.start])
        return Sampler(actor, len(levels), random, choices)

    return make


def summary(scores: np.ndarray) -> Json:
    """The mean and its standard error over levels, of one task's scores or of several tasks'."""
    by_level = np.atleast_2d(scores).mean(axis=0)
    count = len(by_level)
    error = by_level.std(ddof=1) / np.sqrt(count) if count > 1 else 0.0
    return {"mean": float(by_level.mean()), "error": float(error), "levels": count}


def held_out_rollout(config: Config, actor: Actor) -> Rollout:
    """The start of a few episodes on validation levels, for a bonus to assess itself on."""
    count = max(min(config.eval_episodes, _HELD_OUT_ENVS), len(config.scenarios))
    with contextlib.closing(make_envs(config, count, "valid")) as envs:
        sampler = Sampler(actor, count, np.random.default_rng(config.seed_for("held out")))
        steps = min(_HELD_OUT_STEPS, envs.max_episode_steps)
        collector = Collector(envs, sampler, Scorer(config.scenarios, count), steps)
        collector.begin(seed=0, level=range(count))
        collector.collect(actor)
    return collector.rollout

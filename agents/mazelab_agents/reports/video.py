"""A video of a trained agent, with its bonus or its map drawn live."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import mazelab
from mazelab_agents.agent import Trained
from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.bonuses.checked import lasting_state
from mazelab_agents.bonuses.memory.maps import Maps
from mazelab_agents.bonuses.memory.picture import BeliefPicture
from mazelab_agents.bonuses.registry import bonus_class
from mazelab_agents.config import METHODS, Config
from mazelab_agents.core import storage
from mazelab_agents.core.envs import make_env
from mazelab_agents.core.play import play
from mazelab_agents.core.protocols import Info
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.core.sampler import EVERY_ENV, Sampler
from mazelab_agents.networks.runtime import start_tensorflow

if TYPE_CHECKING:
    from mazelab import MazeEnv

_HEIGHT = 360


def film(
    trained: Trained,
    config: Config,
    choices: np.ndarray,
    path: Path,
    split: str,
    level: int,
    steps: int | None,
) -> None:
    """Record an episode of the first task. `config` and `choices` are from `Trained.playing`."""
    config = next(config.each_task())
    with make_env(config, split) as env, mazelab.Recorder(env, path, height=_HEIGHT) as video:
        frame, info = env.reset(seed=level, options={"level": level})
        bonus, latest = _bonus(trained), Rollout.empty(1, 1, frame.shape)
        latest.see(1, EVERY_ENV, frame, info)
        sampler = Sampler(trained.actor, 1, np.random.default_rng(level), choices)
        sampler.predict(frame[None], EVERY_ENV)
        belief = _belief(sampler, env)
        score, reach = 0.0, 1e-9
        video.add(info, "score 0", beside=belief(latest.positions[1, 0]))
        for step in play(_BatchOfOne(env), sampler, frame[None], steps or env.max_episode_steps):
            score += step.rewards[0]
            latest.roll_over()
            latest.see(1, EVERY_ENV, step.frames, step.info)
            if bonus:
                latest.actions[0], latest.rewards[0] = choices[step.actions], step.rewards
                earned = float(bonus.rewards(latest)[0, 0])
                reach = max(reach, abs(earned))
                video.add(step.info, f"score {score:g}   bonus {earned:+.2f}", earned / reach)
            else:
                video.add(step.info, f"score {score:g}", beside=belief(latest.positions[0, 0]))
            if step.ended[0]:
                break


def _belief(sampler: Sampler, env: "MazeEnv") -> Callable[[np.ndarray], np.ndarray | None]:
    """Draws the agent's map, if it has one, given where it truly was when it last acted."""
    if not isinstance(maps := sampler.maps, Maps):
        return lambda position: None
    picture = BeliefPicture(env.layout(), _HEIGHT)
    return lambda position: picture.draw(maps.places[0], position)


def _bonus(trained: Trained) -> Bonus | None:
    """A bonus from the user's own file is neither run nor drawn."""
    if trained.config.method in ("ppo", "ppo_plus_map") or trained.config.method not in METHODS:
        return None
    start_tensorflow(threads=1)
    one_env = {"num_env": 1, "learners": 1, "minibatches": 1, "overlap": False}
    first_task = next(trained.config.each_task())
    config = dataclasses.replace(first_task, r_networks_path="", **one_env)  # type: ignore[arg-type]
    bonus = bonus_class(config.method)(config, trained.actor.action_count)
    bonus.restore(lasting_state(bonus, storage.within("bonus", trained.saved.arrays)))
    return bonus


class _BatchOfOne:
    """A `Recorder` needs a single env, and `play` a batch."""

    groups = (slice(0, 1),)

    def __init__(self, env: "MazeEnv") -> None:
        self._env = env

    def send(self, actions: np.ndarray, group: int) -> None:
        self._stepped = self._env.step(int(actions[0]))

    def recv(self, group: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        frame, reward, terminated, truncated, info = self._stepped
        return frame[None], np.array([reward]), np.array([terminated]), np.array([truncated]), info

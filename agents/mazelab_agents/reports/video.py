"""A video of a trained agent, with its bonus or its map drawn live."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

import mazelab
from mazelab_agents import storage
from mazelab_agents.agent import Actor, LoadedRun
from mazelab_agents.config import Config
from mazelab_agents.envs import as_dict, make_envs
from mazelab_agents.experience import Rollout
from mazelab_agents.memory.map.picture import BeliefPicture
from mazelab_agents.parts import drop_transient, restore_part
from mazelab_agents.registry import METHODS, all_classes

_HEIGHT = 360


def record_video(
    run: LoadedRun,
    config: Config,
    allowed: Any,
    path: Path,
    split: str,
    level: int,
    steps: int | None,
) -> None:
    """Record an episode of the first task. `config` and `allowed` are from `LoadedRun.playing`."""
    config, actor = config.replace(scenario=config.scenarios[0]), Actor(run.policy, level, allowed)
    with contextlib.closing(make_envs(config, 1, split, one_by_one=True)) as envs:
        env, bonus = envs.unwrapped.cores[0], _load_bonus(run)
        seen, info = envs.reset(seed=level, options={"level": [level]})
        memory: Any = run.policy.memories.get("map")
        picture = memory and BeliefPicture(env.layout(), _HEIGHT, memory.cues)
        latest = Rollout.empty(1, 1, config.frame_shape)
        rewards, score, reach = np.zeros(1), 0.0, 1e-9
        with mazelab.Recorder(env, path, height=_HEIGHT) as video:
            for step in range((steps or env.max_episode_steps) + 1):
                for name, array in {"rgb": latest.frames, **latest.labels}.items():
                    array[0], array[1] = (
                        array[1],
                        (info | as_dict(seen))[name][..., -array.shape[-1] :],
                    )
                caption, gauge = f"score {score:g}", None
                if bonus and step:
                    earned = float(bonus.rewards(latest)[0, 0])
                    reach = max(reach, abs(earned))
                    caption, gauge = f"{caption}   bonus {earned:+.2f}", earned / reach
                actions = actor.act(seen, rewards, [step == 0])
                latest.actions[0] = actions if allowed is None else allowed[actions]
                own = {name: array[0] for name, array in info.items()}
                assert actor.player
                maps = actor.player.carries.get("map", {}).get("maps", ())
                belief = picture.draw(maps[0], own["position"], own["yaw"]) if picture else None
                video.add(own, caption, gauge, belief)
                seen, rewards, terminated, truncated, info = envs.step(actions)
                if terminated[0] or truncated[0]:
                    break
                score += rewards[0]


def _load_bonus(run: LoadedRun) -> Any:
    """A bonus from the user's own file is neither run nor drawn."""
    if run.config.method in ("ppo", "ppo_plus_map") or run.config.method not in METHODS:
        return None
    config = run.config.replace(num_env=1, learners=1, network="compact", recurrent=False)
    bonus = all_classes(config)["bonus"](config, run.policy.action_count)
    restore_part(bonus, drop_transient(bonus, storage.within("bonus", run.saved.arrays)))
    return bonus

"""Recent frames, labelled from the true pose. Only training sees these."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mazelab.jit import kernel
from mazelab_agents.bonuses.memory import percept
from mazelab_agents.bonuses.memory.odometry import bearing
from mazelab_agents.bonuses.memory.percept import ACTIONS_KEPT, REWARDS_KEPT
from mazelab_agents.core.protocols import Arrays
from mazelab_agents.core.rollout import Rollout

_JUMP = 0.6  # cells: more than any step
_EVENT_SHARE = 1 / 32  # of a batch is drawn from rewards and respawns, which are rare
_SIDE = 64
_STRIDE = 0.05


class Examples(NamedTuple):
    """B steps. A label that is not known is NaN. The first axis of 2 is before and after."""

    frames: np.ndarray  # (B, 2, height, width, 3)
    actions: np.ndarray  # (B, ACTIONS_KEPT)
    rewards: np.ndarray  # (B, REWARDS_KEPT)
    poses: np.ndarray  # (B, 2, POSE_SIZE)
    reaches: np.ndarray  # (B, 2, strips)
    motions: np.ndarray  # (B, 4)


class History:
    """A ring of each env's latest frames, with the step that led to each."""

    def __init__(self, length: int, envs: int, frame_shape: tuple[int, ...]) -> None:
        self._count = np.zeros((), np.int64)
        self._frames = np.zeros((length, envs, *frame_shape), np.uint8)
        step = [("pose", "f4", 3), ("episode", "i4"), ("is_jump", "?")]
        step += [("actions", "i4", ACTIONS_KEPT), ("rewards", "f4", REWARDS_KEPT)]
        self._steps = np.zeros((length, envs), np.dtype(step, align=True))
        self._walked = np.zeros((envs, _SIDE, _SIDE), bool)  # in the current episode

    def add(self, rollout: Rollout) -> None:
        slots = (self._count + np.arange(len(rollout.ended))) % len(self._frames)
        self._frames[slots] = rollout.frames[1:]
        taken = rollout.actions, rollout.rewards, rollout.ended
        poses = rollout.positions[1:], rollout.yaws[1:]
        _add(self._steps, self._walked, int(self._count), *taken, *poses)
        self._count += len(slots)

    def sample(self, count: int, slopes: np.ndarray, random: np.random.Generator) -> Examples:
        length, envs = self._steps.shape
        added = int(self._count)
        slots = np.arange(max(added - length, 0) + 1, added) % length
        drawn = random.integers(len(slots) * envs, size=count)
        steps = self._steps[slots]
        events = np.flatnonzero(steps["is_jump"] | (steps["rewards"] > 0).any(axis=2))
        if len(events):
            is_replaced = random.random(count) < _EVENT_SHARE
            drawn[is_replaced] = random.choice(events, is_replaced.sum())
        after, env = slots[drawn // envs], drawn % envs
        pair = np.stack([after - 1, after], axis=1), env[:, None]
        steps = self._steps[pair]
        labels = [
            np.full((count, *shape), np.nan, np.float32)
            for shape in ((2, percept.POSE_SIZE), (2, len(slopes)), (4,))
        ]
        episodes = self._steps["episode"][slots[-1]]
        _label(steps, env, self._walked, episodes, slopes, *labels)
        return Examples(self._frames[pair], steps["actions"][:, 1], steps["rewards"][:, 1], *labels)

    def state(self) -> Arrays:
        return {name: getattr(self, f"_{name}") for name in ("count", "frames", "steps", "walked")}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for name, array in self.state().items():
            array[...] = state[name]


@kernel
def _add(
    steps: np.ndarray,
    walked: np.ndarray,
    count: int,
    actions: np.ndarray,
    rewards: np.ndarray,
    ended: np.ndarray,
    positions: np.ndarray,
    yaws: np.ndarray,
) -> None:
    for t in range(len(actions)):
        for env in range(len(walked)):
            last, step = (
                steps[(count + t - 1) % len(steps), env],
                steps[(count + t) % len(steps), env],
            )
            x, y = positions[t, env]
            step["pose"][0], step["pose"][1], step["pose"][2] = x, y, yaws[t, env]
            step["episode"] = last["episode"] + ended[t, env]
            moved = math.hypot(x - last["pose"][0], y - last["pose"][1])
            step["is_jump"] = ended[t, env] or moved > _JUMP
            step["actions"][0], step["rewards"][0] = actions[t, env], rewards[t, env]
            for k in range(1, ACTIONS_KEPT):
                step["actions"][k] = -1 if last["is_jump"] else last["actions"][k - 1]
            for k in range(1, REWARDS_KEPT):
                step["rewards"][k] = 0 if last["is_jump"] else last["rewards"][k - 1]
            if ended[t, env]:
                walked[env] = False
            walked[env, int(y) % _SIDE, int(x) % _SIDE] = True


@kernel
def _label(
    pairs: np.ndarray,
    envs: np.ndarray,
    walked: np.ndarray,
    episodes: np.ndarray,
    slopes: np.ndarray,
    poses: np.ndarray,
    reaches: np.ndarray,
    motions: np.ndarray,
) -> None:
    for k, env in enumerate(envs):
        for frame in range(2):
            pose, out = pairs[k, frame]["pose"], poses[k, frame]
            x, y, yaw = pose
            cos, sin = math.cos(yaw), math.sin(yaw)
            out[percept.NORTH], out[percept.NORTH + 1] = cos, sin
            out[percept.AXES], out[percept.AXES + 1] = math.cos(4 * yaw), math.sin(4 * yaw)
            for axis in range(2):
                index, sign = bearing(yaw, axis)
                out[percept.PHASES + 2 * index] = math.cos(math.tau * pose[axis])
                out[percept.PHASES + 2 * index + 1] = sign * math.sin(math.tau * pose[axis])
            if pairs[k, frame]["episode"] != episodes[env]:
                continue
            # How far each ray runs over cells that were walked: at most as far as the floor does.
            for strip, slope in enumerate(slopes):
                dx, dy, depth = cos - slope * sin, sin + slope * cos, _STRIDE
                while depth < percept.MAX_REACH:
                    if not walked[env, int(y + depth * dy) % _SIDE, int(x + depth * dx) % _SIDE]:
                        break
                    depth += _STRIDE
                reaches[k, frame, strip] = math.log(depth - _STRIDE / 2)

        before, after = pairs[k, 0], pairs[k, 1]
        if before["episode"] == after["episode"]:
            motions[k, percept.RESPAWN] = after["is_jump"]
        if not after["is_jump"]:
            east, north = x - before["pose"][0], y - before["pose"][1]
            motions[k, percept.AHEAD] = (east * cos + north * sin) / percept.STEP_UNIT
            motions[k, percept.LEFT] = (north * cos - east * sin) / percept.STEP_UNIT
            turn = (yaw - before["pose"][2] + math.pi) % math.tau - math.pi
            motions[k, percept.TURN] = turn / percept.TURN_UNIT

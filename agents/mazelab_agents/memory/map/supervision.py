"""Recent frames, labelled from the true pose. This is the only reader of that pose."""

import math
from collections.abc import Mapping

import numpy as np

from mazelab.jit import kernel
from mazelab_agents.experience import Rollout
from mazelab_agents.memory.map import perception
from mazelab_agents.memory.map.mapping import bearing
from mazelab_agents.memory.map.perception import ACTIONS_KEPT, REWARDS_KEPT, Examples
from mazelab_agents.storage import Arrays

_EVENT_SHARE = 1 / 32  # of a batch is drawn from rewards and respawns, which are rare
_STRIDE = 0.05


class PoseHistory:
    """A ring of each env's latest frames, with the step that led to each."""

    def __init__(self, length: int, envs: int, frame_shape: tuple[int, ...], side: int) -> None:
        self._count = np.zeros((), np.int64)
        self._frames = np.zeros((length, envs, *frame_shape), np.uint8)
        step = [("pose", "f4", 3), ("episode", "i4"), ("is_jump", "?")]
        step += [("actions", "i4", ACTIONS_KEPT), ("rewards", "f4", REWARDS_KEPT)]
        self._steps = np.zeros((length, envs), np.dtype(step, align=True))
        self._walked = np.zeros((envs, side, side), bool)  # in the current episode

    def add(self, rollout: Rollout) -> None:
        slots = (self._count + np.arange(len(rollout.ended))) % len(self._frames)
        self._frames[slots] = rollout.frames[1:]
        taken = rollout.actions, rollout.rewards, rollout.ended, rollout.labels["respawned"][1:]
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
            for shape in ((2, perception.POSE_SIZE), (2, len(slopes)), (4,))
        ]
        episodes = self._steps["episode"][slots[-1]]
        _label(steps, env, self._walked, episodes, slopes, *labels)
        return Examples(self._frames[pair], steps["actions"][:, 1], steps["rewards"][:, 1], *labels)

    def state(self) -> Arrays:
        return {name: getattr(self, f"_{name}") for name in ("count", "frames", "steps", "walked")}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for name in self.state():
            setattr(self, f"_{name}", state[name])


@kernel
def _add(
    steps: np.ndarray,
    walked: np.ndarray,
    count: int,
    actions: np.ndarray,
    rewards: np.ndarray,
    ended: np.ndarray,
    respawned: np.ndarray,
    positions: np.ndarray,
    yaws: np.ndarray,
) -> None:
    side = walked.shape[1]
    for t in range(len(actions)):
        for env in range(len(walked)):
            last = steps[(count + t - 1) % len(steps), env]
            step = steps[(count + t) % len(steps), env]
            x, y = positions[t, env]
            step["pose"][0], step["pose"][1], step["pose"][2] = x, y, yaws[t, env]
            step["episode"] = last["episode"] + ended[t, env]
            step["is_jump"] = ended[t, env] or respawned[t, env]
            step["actions"][0], step["rewards"][0] = actions[t, env], rewards[t, env]
            for k in range(1, ACTIONS_KEPT):
                step["actions"][k] = -1 if last["is_jump"] else last["actions"][k - 1]
            for k in range(1, REWARDS_KEPT):
                step["rewards"][k] = 0 if last["is_jump"] else last["rewards"][k - 1]
            if ended[t, env]:
                walked[env] = False
            walked[env, int(y) % side, int(x) % side] = True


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
    side = walked.shape[1]
    for k, env in enumerate(envs):
        for frame in range(2):
            pose, out = pairs[k, frame]["pose"], poses[k, frame]
            x, y, yaw = pose
            cos, sin = math.cos(yaw), math.sin(yaw)
            out[perception.NORTH], out[perception.NORTH + 1] = cos, sin
            out[perception.AXES], out[perception.AXES + 1] = math.cos(4 * yaw), math.sin(4 * yaw)
            for axis in range(2):
                index, sign = bearing(yaw, axis)
                out[perception.PHASES + 2 * index] = math.cos(math.tau * pose[axis])
                out[perception.PHASES + 2 * index + 1] = sign * math.sin(math.tau * pose[axis])
            if pairs[k, frame]["episode"] != episodes[env]:
                continue
            # How far each ray runs over cells that were walked: at most as far as the floor does.
            for strip, slope in enumerate(slopes):
                dx, dy, depth = cos - slope * sin, sin + slope * cos, _STRIDE
                while depth < perception.MAX_REACH:
                    if not walked[env, int(y + depth * dy) % side, int(x + depth * dx) % side]:
                        break
                    depth += _STRIDE
                reaches[k, frame, strip] = math.log(depth - _STRIDE / 2)

        before, after = pairs[k, 0], pairs[k, 1]
        if before["episode"] == after["episode"]:
            motions[k, perception.RESPAWN] = after["is_jump"]
        if not after["is_jump"]:
            east, north = x - before["pose"][0], y - before["pose"][1]
            motions[k, perception.AHEAD] = (east * cos + north * sin) / perception.STEP_UNIT
            motions[k, perception.LEFT] = (north * cos - east * sin) / perception.STEP_UNIT
            turn = (yaw - before["pose"][2] + math.pi) % math.tau - math.pi
            motions[k, perception.TURN] = turn / perception.TURN_UNIT

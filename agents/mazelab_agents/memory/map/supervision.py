"""Recent frames, labelled from the true pose. This is the only reader of that pose."""

import cmath
import math
from collections.abc import Mapping

import numpy as np

from mazelab.jit import inner, kernel
from mazelab_agents.experience import Rollout
from mazelab_agents.memory.map import perception
from mazelab_agents.memory.map.perception import ACTIONS_KEPT, REWARDS_KEPT, Examples
from mazelab_agents.memory.map.state import CENTRE, corner
from mazelab_agents.memory.map.trail import bearing
from mazelab_agents.storage import Arrays, fill

_EVENT_SHARE = 1 / 32  # of a batch is drawn from rewards and respawns, which are rare
_STRIDE = 0.05
_ON_TARGET, _OFF_TARGET = 0.15, 0.4  # cells between a ray and a target's centre
_TARGET_REACH = 7.0

_STEP = np.dtype(
    [
        *(("pose", "f4", 3), ("episode", "i4"), ("is_jump", "?"), ("life", "u1")),
        *(("actions", "i4", ACTIONS_KEPT), ("rewards", "f4", REWARDS_KEPT)),
    ],
    align=True,
)


class PoseHistory:
    """A ring of each env's latest frames, with the step that led to each."""

    def __init__(
        self, length: int, envs: int, frame_shape: tuple[int, ...], side: int, colours: int
    ) -> None:
        self._count = np.zeros((), np.int64)
        self._frames = np.zeros((length, envs, *frame_shape), np.uint8)
        self._steps = np.zeros((length, envs), _STEP)
        self._walked = np.zeros((envs, side, side), np.uint32)  # a bit for each life of an episode
        self._targets = np.zeros((envs, colours), complex)  # where each has paid in it, or 0

    def add(self, rollout: Rollout, cues: np.ndarray) -> None:
        """`cues` is the (T, N) colour that each step was to be paid for."""
        slots = (self._count + np.arange(len(rollout.ended))) % len(self._frames)
        self._frames[slots] = rollout.frames[1:]
        taken = rollout.actions, rollout.rewards, rollout.ended, rollout.labels["respawned"][1:]
        poses = rollout.positions[1:], rollout.yaws[1:]
        _add(self._steps, self._walked, self._targets, int(self._count), cues, *taken, *poses)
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
        sights = 2, len(slopes), perception.COLOURS + self._targets.shape[1]
        labels = [
            np.full((count, *shape), np.nan, np.float32)
            for shape in ((2, perception.POSE_SIZE), sights, (4,))
        ]
        episodes = self._steps["episode"][slots[-1]]
        _label(steps, env, self._walked, self._targets, episodes, slopes, *labels)
        return Examples(self._frames[pair], steps["actions"][:, 1], steps["rewards"][:, 1], *labels)

    def state(self) -> Arrays:
        names = "count", "frames", "steps", "walked", "targets"
        return {name: getattr(self, f"_{name}") for name in names}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        fill(self._steps, state["steps"])
        for name in self.state().keys() - {"steps"}:
            setattr(self, f"_{name}", state[name])


@kernel
def _add(
    steps: np.ndarray,
    walked: np.ndarray,
    targets: np.ndarray,
    count: int,
    cues: np.ndarray,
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
            step["life"] = (last["life"] + step["is_jump"]) % 32
            step["actions"][0], step["rewards"][0] = actions[t, env], rewards[t, env]
            for k in range(1, ACTIONS_KEPT):
                step["actions"][k] = -1 if last["is_jump"] else last["actions"][k - 1]
            for k in range(1, REWARDS_KEPT):
                step["rewards"][k] = 0 if last["is_jump"] else last["rewards"][k - 1]
            if ended[t, env]:
                walked[env], targets[env] = 0, 0
            elif rewards[t, env] > 0 and count + t > 1 and not last["is_jump"]:
                earlier = steps[(count + t - 2) % len(steps), env]["pose"]
                place = complex(last["pose"][0], last["pose"][1])
                stride = place - complex(earlier[0], earlier[1])
                place += perception.TOUCH * stride / (abs(stride) + 0.01)
                targets[env, cues[t, env]] = corner(place) + CENTRE
            walked[env, int(y) % side, int(x) % side] |= 1 << step["life"]


@kernel
def _label(
    pairs: np.ndarray,
    envs: np.ndarray,
    walked: np.ndarray,
    targets: np.ndarray,
    episodes: np.ndarray,
    slopes: np.ndarray,
    poses: np.ndarray,
    sights: np.ndarray,
    motions: np.ndarray,
) -> None:
    for k, env in enumerate(envs):
        for frame in range(2):
            pose, out = pairs[k, frame]["pose"], poses[k, frame]
            x, y, yaw = pose
            cos, sin = math.cos(yaw), math.sin(yaw)
            out[perception.AXES], out[perception.AXES + 1] = math.cos(4 * yaw), math.sin(4 * yaw)
            for axis in range(2):
                index, sign = bearing(yaw, axis)
                out[perception.PHASES + 2 * index] = math.cos(math.tau * pose[axis])
                out[perception.PHASES + 2 * index + 1] = sign * math.sin(math.tau * pose[axis])
            if pairs[k, frame]["episode"] == episodes[env]:
                for strip, slope in enumerate(slopes):
                    ray = cmath.rect(1.0, yaw) * complex(1, slope)
                    reach = _trace(walked[env], pairs[k, frame]["life"], complex(x, y), ray)
                    _label_ray(targets[env], complex(x, y), ray, reach, sights[k, frame, strip])

        before, after = pairs[k, 0], pairs[k, 1]
        if before["episode"] == after["episode"]:
            motions[k, perception.RESPAWN] = after["is_jump"]
        if not after["is_jump"]:
            east, north = x - before["pose"][0], y - before["pose"][1]
            motions[k, perception.AHEAD] = (east * cos + north * sin) / perception.STEP_UNIT
            motions[k, perception.LEFT] = (north * cos - east * sin) / perception.STEP_UNIT
            turn = (yaw - before["pose"][2] + math.pi) % math.tau - math.pi
            motions[k, perception.TURN] = turn / perception.TURN_UNIT


@inner
def _trace(walked: np.ndarray, life: int, eye: complex, ray: complex) -> float:
    """How far a ray runs over cells that were walked, which is at most as far as the floor does.

    Negative if it ends in a passage that only other lives have walked: a door may be shut there.
    """
    last, reach = len(walked) - 1, _STRIDE
    while reach < _TARGET_REACH:
        point = eye + reach * ray
        row, column = math.floor(point.imag) & last, math.floor(point.real) & last
        if not walked[row, column]:
            break
        if not walked[row, column] >> life & 1:
            across = walked[row, column - 1] | walked[row, column + 1 & last]
            if not across or not walked[row - 1, column] | walked[row + 1 & last, column]:
                return -reach
        reach += _STRIDE
    return reach


@inner
def _label_ray(
    targets: np.ndarray, eye: complex, ray: complex, reach: float, out: np.ndarray
) -> None:
    if reach > 0 or -reach > perception.MAX_REACH:
        out[: perception.DEPTH] = math.log(min(abs(reach), perception.MAX_REACH) - _STRIDE / 2)
    for colour, target in enumerate(targets):
        if target != 0:
            offset = (target - eye) / ray
            depth, aside = offset.real, abs(offset.imag * ray)
            slack = depth / 32  # A strip is wider than its ray.
            if depth < -_OFF_TARGET or aside > _OFF_TARGET + slack:
                out[perception.COLOURS + colour] = 0
            elif perception.TOUCH < depth < abs(reach) and aside < _ON_TARGET + slack:
                out[perception.COLOURS + colour], out[perception.DEPTH] = 1, math.log(depth)

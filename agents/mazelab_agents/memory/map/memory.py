"""The map as a memory. It is kept from frames, actions and rewards; true pose is only a label."""

from collections.abc import Mapping

import numpy as np

from mazelab import UsageError
from mazelab.jit import kernel
from mazelab.support import Schema
from mazelab_agents import storage
from mazelab_agents.config import Config, setting
from mazelab_agents.experience import Rollout
from mazelab_agents.memory.base import Reader
from mazelab_agents.memory.map import features as reading
from mazelab_agents.memory.map import recall, routes, trail
from mazelab_agents.memory.map.perception import ACTIONS_KEPT, RESPAWN, REWARDS_KEPT, Perception
from mazelab_agents.memory.map.state import map_dtype
from mazelab_agents.memory.map.supervision import PoseHistory
from mazelab_agents.networks.optimizer import remaining_rate
from mazelab_agents.storage import Arrays, Metrics

PARTS = ("trail", "recall")

_SURE_RESPAWN = 1.0  # a logit above 0, as respawns are over-represented in training
_PLANNING_STEPS = 4  # between one search of the map and the next
_CUE_TOLERANCE = 4  # out of 255
_HISTORY_STEPS = 256
_BATCHES = 8  # in a round of training
_WARMUP_ROUNDS, _WARMUP_STEPS = 6, 8_000  # extra rounds at first, and steps per env that halve them


class Map(Reader):
    class Settings(Schema):
        map_side: int = setting(32, "cells across: a power of 2 that covers the maze", 16, 512)
        map_units: int = setting(128, "the dense layers of the network that perceives", 1)
        map_strip_units: int = setting(32, "its features for each strip of a frame", 1)
        map_field_of_view: float = setting(90.0, "the camera's, in degrees: the task's own", 1, 179)
        map_cues: str = setting("", "the colours that a border can show: the tasks' own")
        map_batch_size: int = setting(128, "steps in each of that network's batches", 1)
        map_learning_rate: float = setting(5e-3, "that network's, falling as the policy's does")

    role = reads = "map"
    privileged = ("position", "yaw", "respawned")
    tracked = ("maps", "actions", "rewards", "features")
    transient = ("history/*", "updates")

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self.cues = np.frombuffer(bytes.fromhex(self.settings.map_cues), "u1").reshape(-1, 3)
        self._colours = max(len(self.cues), 1)
        self.perception = Perception(config, action_count, self._colours)
        self.blank: tuple[str, ...] = ()  # the `PARTS` that the policy reads as zeros
        length = max(_HISTORY_STEPS, config.rollout_steps + 1)
        self._side, self._updates = self.settings.map_side, 0
        self._history = PoseHistory(
            length, config.num_env, config.frame_shape, self._side, self._colours
        )

    @classmethod
    def bytes_needed(cls, config: Config) -> dict[str, int]:
        maps = max(config.num_env, min(config.final_episodes, 256))
        frames = config.num_env * _HISTORY_STEPS + 80 * config.map_batch_size
        return {
            "its maps (lower --map_side or --num_env)": (
                2 * maps * map_dtype(config.map_side).itemsize
            ),
            "its map's network (lower --map_units or --map_batch_size)": (
                32 * config.map_units * (16 * config.width + config.map_units)
                + frames * 3 * config.width * config.height
            ),
        }

    def initial(self, count: int) -> Arrays:
        return {
            "maps": np.zeros(count, map_dtype(self._side, self._colours)),
            "actions": np.full((count, ACTIONS_KEPT), -1, np.int32),  # the latest first
            "rewards": np.zeros((count, REWARDS_KEPT), np.float32),
            "features": np.zeros((count, self.settings.map_units), np.float32),  # of the last frame
        }

    def track(self, carry: Arrays, inputs: Arrays) -> Arrays:
        actions, rewards, network = carry["actions"], carry["rewards"], self.perception
        actions[:, 1:], actions[:, 0] = actions[:, :-1], inputs["last_action"].argmax(axis=1)
        rewards[:, 1:], rewards[:, :1] = rewards[:, :-1], inputs["last_reward"]
        frames = inputs["rgb"][..., -self.config.frame_shape[2] :]
        features, poses, sights = network.see(frames)
        motions = network.move(carry["features"], features, network.encode_cues(actions, rewards))
        carry["features"][:] = features

        cues = self._read_cues(frames, carry["maps"]["cue"])
        seen = cues, poses, motions, network.slopes, sights
        reads = tuple(part not in self.blank for part in PARTS)
        out = np.empty((len(poses) + 1, reading.ROWS, reading.DIRECTIONS), np.float32)
        kept = carry["maps"], inputs["is_first"][:, 0] > 0, actions, rewards
        update_maps(*kept, *seen, reads, np.empty(self._side**2, np.int32), out[-1], out[:-1])
        return {"map": out[:-1].reshape(len(poses), -1), "cue": cues}

    def _read_cues(self, frames: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The colour of each frame's border, or the last one where the frame shows none."""
        if not len(self.cues):
            return last.copy()
        errors = np.abs(frames[:, :1, 0].astype(int) - self.cues).max(axis=2)
        return np.where(errors.min(axis=1) <= _CUE_TOLERANCE, errors.argmin(axis=1), last)

    def mirror_order(self, actions: np.ndarray) -> np.ndarray:
        return reading.mirror_order()

    def learn(self, rollout: Rollout) -> Metrics:
        config, settings = self.config, self.settings
        if config.generator and rollout.positions.max() > self._side + 1:
            raise UsageError(f"The generator's mazes outgrow map_side, {self._side}. Raise it.")
        self._history.add(rollout, rollout.inputs["cue"][:-1])
        rate = settings.map_learning_rate * remaining_rate(self._updates / config.updates)
        extra = int(_WARMUP_ROUNDS * 0.5 ** (self._updates * config.rollout_steps / _WARMUP_STEPS))
        size = _BATCHES * max(settings.map_batch_size // self.team.size, 1)
        for _ in range(1 + extra):
            examples = self._history.sample(size, self.perception.slopes, self.random)
            metrics = self.perception.learn(examples, _BATCHES, rate)
        self._updates += 1
        return metrics

    def state(self) -> Arrays:
        return storage.nested(history=self._history.state()) | {"updates": np.array(self._updates)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        if "updates" in state:
            self._history.restore(storage.within("history", state))
            self._updates = int(state["updates"])


@kernel
def update_maps(
    maps: np.ndarray,
    is_first: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    cues: np.ndarray,
    poses: np.ndarray,
    motions: np.ndarray,
    slopes: np.ndarray,
    sights: np.ndarray,
    reads: tuple[bool, ...],  # for each of PARTS
    queue: np.ndarray,  # to work in
    rays: np.ndarray,  # likewise
    readings: np.ndarray,
) -> None:
    for env in range(len(maps)):
        state, has_spawned = maps[env], is_first[env] or motions[env, RESPAWN] > _SURE_RESPAWN
        if rewards[env, 0] > 0 and not is_first[env]:
            trail.note_reward(state)
        if is_first[env]:
            recall.forget(state)
            state["distance"][:] = 0  # The first search must not read the last episode's.
        elif has_spawned or cues[env] != state["cue"]:
            recall.join(state, not has_spawned)
        if has_spawned or cues[env] != state["cue"]:
            trail.clear(state)
            state["cue"] = cues[env]
        if has_spawned:
            trail.spawn(state)
            actions[env], rewards[env] = -1, 0
        else:
            trail.move(state, motions[env])
        trail.align(state, poses[env])
        novelty = trail.walk(state)
        trail.integrate_depth(state, slopes, sights[env])
        trail.note_sightings(state, slopes, sights[env])
        if state["age"] % _PLANNING_STEPS == 1:
            if state["lives"]:
                recall.relocalise(state)
            routes.plan(state, state["confidence"] * reads[1], queue)

        rays[:] = 0
        if reads[0]:
            reading.read_trail(state, novelty, rays)
        reading.read_goal(state, state["confidence"] * reads[1], rays)
        reading.face(state, sights[env], rays, readings[env])

"""The map as a memory. It is kept from frames, actions and rewards; true pose is only a label."""

from collections.abc import Mapping

import numpy as np

from mazelab import UsageError
from mazelab.jit import kernel
from mazelab.support import Schema
from mazelab_agents import storage
from mazelab_agents.config import Config, setting
from mazelab_agents.experience import Rollout
from mazelab_agents.memory.base import Carry, Inputs, Memory
from mazelab_agents.memory.map import features as reading
from mazelab_agents.memory.map import mapping
from mazelab_agents.memory.map.perception import ACTIONS_KEPT, RESPAWN, REWARDS_KEPT, Perception
from mazelab_agents.memory.map.supervision import PoseHistory
from mazelab_agents.networks import ops
from mazelab_agents.networks.layers import Dense, join_orders
from mazelab_agents.networks.runtime import Tensor
from mazelab_agents.storage import Arrays, Metrics

PARTS = ("trail", "recall")

_SURE_RESPAWN = 1.0  # a logit above 0, as respawns are over-represented in training
_HISTORY_STEPS = 256
_BATCHES = 8  # in a round of training
_WARMUP_ROUNDS, _WARMUP_STEPS = 6, 8_000  # extra rounds at first, and steps per env that halve them


class Map(Memory):
    class Settings(Schema):
        map_side: int = setting(32, "cells across: a power of 2 that covers the maze", 16, 512)
        map_units: int = setting(128, "the dense layers of the network that perceives", 1)
        map_batch_size: int = setting(48, "steps in each of that network's batches", 1)
        map_learning_rate: float = setting(2e-3, "that network's, falling as the policy's does")

    role = "map"
    privileged = ("position", "yaw", "respawned")
    tracked = ("maps", "actions", "rewards", "features")
    transient = ("history/*", "updates")

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self.read, self.join_features = (Dense(config.hidden_units, "relu") for _ in range(2))
        self.perception = Perception(config.frame_shape, self.settings.map_units, action_count)
        self.blank: tuple[str, ...] = ()  # the `PARTS` that the policy reads as zeros
        length = max(_HISTORY_STEPS, config.rollout_steps + 1)
        self._side, self._updates = self.settings.map_side, 0
        self._history = PoseHistory(length, config.num_env, config.frame_shape, self._side)

    @classmethod
    def bytes_needed(cls, config: Config) -> dict[str, int]:
        maps = max(config.num_env, min(config.final_episodes, 256))
        frames = config.num_env * _HISTORY_STEPS + 80 * config.map_batch_size
        return {
            "its maps (lower --map_side or --num_env)": (
                2 * maps * mapping.map_dtype(config.map_side).itemsize
            ),
            "its map's network (lower --map_units or --map_batch_size)": (
                32 * config.map_units * (16 * config.width + config.map_units)
                + frames * 3 * config.width * config.height
            ),
        }

    def initial(self, count: int) -> Arrays:
        return {
            "maps": np.zeros(count, mapping.map_dtype(self._side)),
            "actions": np.full((count, ACTIONS_KEPT), -1, np.int32),  # the latest first
            "rewards": np.zeros((count, REWARDS_KEPT), np.float32),
            "features": np.zeros((count, self.settings.map_units), np.float32),  # of the last frame
        }

    def track(self, carry: Arrays, inputs: Arrays) -> Arrays:
        actions, rewards, network = carry["actions"], carry["rewards"], self.perception
        actions[:, 1:], actions[:, 0] = actions[:, :-1], inputs["last_action"].argmax(axis=1)
        rewards[:, 1:], rewards[:, :1] = rewards[:, :-1], inputs["last_reward"]
        features, poses, reaches = network.see(inputs["rgb"][..., -self.config.frame_shape[2] :])
        motions = network.move(carry["features"], features, network.encode_cues(actions, rewards))
        carry["features"][:] = features

        seen = poses, motions, network.slopes, reaches.reshape(len(poses), -1, 2)
        reads = tuple(part not in self.blank for part in PARTS)
        out = np.empty((len(poses) + 1, reading.ROWS, reading.DIRECTIONS), np.float32)
        kept = carry["maps"], inputs["is_first"][:, 0] > 0, actions, rewards
        update_maps(*kept, *seen, reads, out[-1], out[:-1])
        return {"map": out[:-1].reshape(len(poses), -1)}

    def step(self, features: Tensor, carry: Carry, inputs: Inputs) -> tuple[Tensor, Carry]:
        both = ops.concatenate([features, self.read(inputs["map"])], axis=-1)
        return self.join_features(both), carry

    def unroll(self, features: Tensor, carry: Carry, inputs: Inputs) -> Tensor:
        return self.step(features, carry, inputs)[0]

    def tie(self, features: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return self.join_features.tie(join_orders(features, self.read.tie(reading.mirror_order())))

    def learn(self, rollout: Rollout) -> Metrics:
        config, settings = self.config, self.settings
        if config.generator and rollout.positions.max() > self._side + 1:
            raise UsageError(f"The generator's mazes outgrow map_side, {self._side}. Raise it.")
        self._history.add(rollout)
        rate = settings.map_learning_rate * (1 - self._updates / config.updates / 1.1)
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
    poses: np.ndarray,
    motions: np.ndarray,
    slopes: np.ndarray,
    reaches: np.ndarray,
    reads: tuple[bool, ...],  # for each of PARTS
    rays: np.ndarray,  # to work in
    readings: np.ndarray,
) -> None:
    for env in range(len(maps)):
        state = maps[env]
        if rewards[env, 0] > 0 and not is_first[env]:
            mapping.note_reward(state)
        if is_first[env] or motions[env, RESPAWN] > _SURE_RESPAWN:
            if is_first[env]:
                mapping.clear_past(state)
            else:
                mapping.join(state)
            mapping.clear_trail(state)
            mapping.spawn(state)
            actions[env], rewards[env] = -1, 0
        mapping.locate(state, poses[env], motions[env])
        novelty = mapping.walk(state)
        mapping.integrate_depth(state, slopes, reaches[env])
        if state["lives"]:
            mapping.relocalise(state)

        rays[:] = 0
        if reads[0]:
            reading.read_trail(state, novelty, state["confidence"] * reads[1], rays)
        if reads[1] and state["lives"]:
            reading.read_past(state, rays)
        reading.face(state, reaches[env], rays, readings[env])

"""The episodic maps of a batch of envs, kept from frames, actions and rewards alone."""

from collections.abc import Mapping, Sequence

import numpy as np

from mazelab.jit import kernel
from mazelab_agents.bonuses.memory import odometry, percept, reading, recall, trail
from mazelab_agents.bonuses.memory.percept import ACTIONS_KEPT, RESPAWN, REWARDS_KEPT
from mazelab_agents.bonuses.memory.state import map_dtype
from mazelab_agents.config import Config
from mazelab_agents.core.protocols import Arrays
from mazelab_agents.networks import acting

PARTS = ("trail", "recall")

_SURE_RESPAWN = 1.0  # a logit above 0, as respawns are over-represented in training
_SEEN, _STEPPED, _BEGUN = range(3)


class Mapper:
    """Makes maps, and perceives for them with the latest weights. `blank` parts read as zeros."""

    mirror_order = reading.mirror_order()

    def __init__(self, config: Config, weights: Sequence[np.ndarray]) -> None:
        self.side, self.grid = config.map_side, percept.strip_grid(config)
        self.slopes = percept.strip_slopes(self.grid.count)
        self.blank: tuple[str, ...] = ()
        self.use(weights)

    def use(self, weights: Sequence[np.ndarray]) -> None:
        self.strips = acting.patch_layer(self.grid, *weights[:2])
        pairs = zip(weights[2::2], weights[3::2], percept.IS_RECTIFIED, strict=True)
        self.layers = [acting.dense(kernel, bias, relu=relu) for kernel, bias, relu in pairs]
        self.units = len(weights[9])
        self.action_count = (len(weights[-2]) - REWARDS_KEPT) // ACTIONS_KEPT

    def __call__(self, count: int) -> "Maps":
        return Maps(self, count)


class Maps:
    def __init__(self, mapper: Mapper, count: int) -> None:
        self._mapper = mapper
        self.places = np.zeros(count, map_dtype(mapper.side))
        self._events = np.full(count, _BEGUN, np.int8)
        self._actions = np.full((count, ACTIONS_KEPT), -1, np.int32)
        self._rewards = np.zeros((count, REWARDS_KEPT), np.float32)
        self._features = np.zeros((count, mapper.units), np.float32)
        self._readings = np.zeros((count, reading.ROWS, reading.DIRECTIONS), np.float32)

    def observe(
        self, actions: np.ndarray, rewards: np.ndarray, ended: np.ndarray, envs: slice
    ) -> None:
        for kept, latest in ((self._actions[envs], actions), (self._rewards[envs], rewards)):
            kept[:, 1:], kept[:, 0] = kept[:, :-1], latest
        self._events[envs] = np.where(ended, _BEGUN, _STEPPED)

    def read(self, frames: np.ndarray, envs: slice) -> np.ndarray:
        """Reading the same frames again changes nothing."""
        mapper, readings = self._mapper, self._readings[envs]
        if self._events[envs].any():
            actions, rewards = self._actions[envs], self._rewards[envs]
            sight = percept.see(acting.NUMPY, mapper.layers, mapper.strips(frames), mapper.grid)
            cues = percept.encode_cues(actions, rewards, mapper.action_count)
            before = self._features[envs]
            motion = percept.move(acting.NUMPY, mapper.layers, before, sight.features, cues)
            reach = sight.reach.reshape(len(frames), -1, 2)
            reads = tuple(part not in mapper.blank for part in PARTS)
            seen = sight.pose, motion, mapper.slopes, reach
            kept = self.places[envs], self._events[envs], actions, rewards
            _update(*kept, *seen, reads, np.empty_like(readings[0]), readings)
            self._features[envs], self._events[envs] = sight.features, _SEEN
        return readings.reshape(len(frames), -1)

    def state(self) -> Arrays:
        names = ("events", "actions", "rewards", "features", "readings")
        return {name: getattr(self, f"_{name}") for name in names} | {"places": self.places}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for name, array in self.state().items():
            array[:] = state[name]


@kernel
def _update(
    places: np.ndarray,
    events: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    poses: np.ndarray,
    motions: np.ndarray,
    slopes: np.ndarray,
    reaches: np.ndarray,
    reads: tuple[bool, ...],  # for each of PARTS
    rays: np.ndarray,
    readings: np.ndarray,
) -> None:
    for env in range(len(places)):
        place, has_begun = places[env], events[env] == _BEGUN
        if rewards[env, 0] > 0 and not has_begun:
            trail.note_reward(place)
        if has_begun or motions[env, RESPAWN] > _SURE_RESPAWN:
            if has_begun:
                recall.clear_past(place)
            else:
                recall.join(place)
            trail.clear_trail(place)
            odometry.spawn(place)
            actions[env], rewards[env] = -1, 0
        odometry.locate(place, poses[env], motions[env])
        novelty = trail.walk(place)
        trail.look(place, slopes, reaches[env])
        if place["lives"]:
            recall.recognise(place)

        rays[:] = 0
        if reads[0]:
            reading.read_trail(place, novelty, place["confidence"] * reads[1], rays)
        if reads[1] and place["lives"]:
            reading.read_past(place, rays)
        reading.face(place, reaches[env], rays, readings[env])

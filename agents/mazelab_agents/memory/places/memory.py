"""Slots that each keep a place, the last reward's place, and a trail.

Networks decide what is written and read. They learn apart from the policy, in hindsight, so no
gradient has to pass from one step to the next.
"""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np

from mazelab.support import Schema
from mazelab_agents.config import Config, setting
from mazelab_agents.experience import Rollout
from mazelab_agents.memory.base import Reader
from mazelab_agents.memory.places import hindsight
from mazelab_agents.memory.places.landmarks import Landmarks
from mazelab_agents.memory.places.odometry import POSE, Odometry
from mazelab_agents.memory.places.spotter import Spotter
from mazelab_agents.networks.layers import join_orders
from mazelab_agents.networks.optimizer import remaining_rate
from mazelab_agents.storage import Arrays, Metrics

_FADE = 0.985  # of a slot's weight in a step, since odometry drifts
_TOUCH_WEIGHT = 10.0  # where a near sighting has 1 for each strip
_SETTLING_STEPS = 20  # after a reward, in which the agent may be held or teleported

_TRAIL_SIDE, _TRAIL_CELL = 32, 0.75  # The trail's grid wraps around.
_TRAIL_STEPS = np.array([25, 250], "f4")  # in which the two readings of a footprint fade
_DIRECTIONS, _RADII = 12, np.array([[0.9], [1.8], [3.0]])
_AROUND = (_RADII * np.exp(1j * math.tau * np.arange(_DIRECTIONS) / _DIRECTIONS)).ravel()

_EXAMPLES = 8192  # are kept, since rewards are rare at first
_BATCHES, _BATCH_SIZE, _PAIRS = 4, 128, 64  # in a round of training


class Places(Reader):
    class Settings(Schema):
        places_slots: int = setting(12, "places that it can keep", 1, 1024)
        places_units: int = setting(32, "its features for each strip of a frame", 1, 1024)
        places_learning_rate: float = setting(3e-3, "its networks', falling as the policy's does")
        places_field_of_view: float = setting(
            90.0, "the camera's, in degrees: the task's own", 1, 179
        )
        places_movement: Literal["walk", "roll"] = setting("walk", "the body's: the task's own")
        places_ticks: int = setting(4, "ticks of movement in a step: the task's own", 1)

    reads = "places"
    tracked = ("pose", "slots", "weights", "picks", "home", "quiet", "trail", "age")
    transient = ("examples", "added", "updates")

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self.spotter, self.landmarks = Spotter(config), Landmarks(config)
        self._odometry = Odometry(config)
        example = [("frame", "u1", config.frame_shape), ("place", "c8"), ("is_direct", "?")]
        self._examples = np.zeros(_EXAMPLES, example)  # a ring
        self._added = self._updates = 0

    @classmethod
    def bytes_needed(cls, config: Config) -> dict[str, int]:
        size = _EXAMPLES * math.prod(config.frame_shape)
        return {"its places' examples (lower the frame's size)": size}

    def initial(self, count: int) -> Arrays:
        slots = count, self.settings.places_slots
        return {
            "pose": np.zeros(count, POSE),
            "slots": np.zeros(slots, np.complex64),  # the weighted mean of the points written
            "weights": np.zeros(slots, np.float32),
            "picks": np.zeros(slots, np.float32),
            "home": np.zeros((count, 1), np.complex64),  # the last reward's place, by the landmarks
            "quiet": np.full((count, 1), _SETTLING_STEPS, np.float32),  # steps since a reward
            "trail": np.full((count, _TRAIL_SIDE**2), -np.inf, np.float32),  # the age at each visit
            "age": np.zeros((count, 1), np.float32),
        }

    def track(self, carry: Arrays, inputs: Arrays) -> Arrays:
        pose, is_first = carry["pose"], inputs["is_first"][:, 0] > 0
        self._odometry.advance(pose, inputs["last_action"].argmax(axis=1))
        if is_first.any():
            for name, initial in self.initial(1).items():
                carry[name][is_first] = initial
        here, facing = pose["position"][:, None], np.exp(1j * pose["heading"])[:, None]
        frames = inputs["rgb"][..., -self.config.frame_shape[2] :]
        is_paid, is_settled = inputs["last_reward"] > 0, carry["quiet"] >= _SETTLING_STEPS
        carry["quiet"][:] = ~is_paid * (carry["quiet"] + 1)

        self._write(carry, frames, is_paid, here, facing)
        reading = _read_slots(carry, here, facing) + self._home(carry, frames, is_paid & is_settled)
        reading += [inputs["last_action"], _tread(carry, here, facing)]
        return {
            "places": np.hstack(reading, dtype=np.float32),
            "odometry": np.hstack([here, facing]).astype(np.complex64).view(np.float32),
            "is_settled": is_settled,
        }

    def mirror_order(self, actions: np.ndarray) -> np.ndarray:
        rings = [-np.arange(_DIRECTIONS) % _DIRECTIONS] * (len(_RADII) * len(_TRAIL_STEPS))
        return join_orders(*[np.array([0, 2, 1, 3, 4])] * 2, actions, *rings)

    def _write(
        self,
        carry: Arrays,
        frames: np.ndarray,
        is_paid: np.ndarray,
        here: np.ndarray,
        facing: np.ndarray,
    ) -> None:
        """Write what each strip shows, and after a reward the agent's place to what it sought."""
        log_depths, chances, picks = self.spotter.see(*self.spotter.split(frames))
        depths, sought = np.exp(log_depths), carry["picks"]
        seen = np.maximum(2 * chances - 1, 0) / (1 + depths**2 / 4)[..., None]
        sums = np.stack([np.ones_like(depths), depths, depths * self.spotter.slopes], 1) @ seen
        touched = _TOUCH_WEIGHT * is_paid * sought * (sought > 0.3 * sought.max(axis=1)[:, None])
        added = sums[:, 0] + touched
        offsets = sums[:, 1] + 1j * sums[:, 2] + hindsight.TOUCH * touched
        slots, weights = carry["slots"], carry["weights"]
        weights[:], sought[:] = _FADE * weights + added, picks
        slots += (added * (here - slots) + offsets * facing) / (weights + 1e-12)

    def _home(self, carry: Arrays, frames: np.ndarray, is_home: np.ndarray) -> list[np.ndarray]:
        """Note where the landmarks put a reward, and read the way back there."""
        place, facing = self.landmarks.locate(frames)
        np.copyto(carry["home"], place, where=is_home)
        has_home = carry["home"] != 0
        return [*_describe(has_home * (carry["home"] - place) * facing.conj()), has_home]

    def learn(self, rollout: Rollout) -> Metrics:
        found = hindsight.find_rewards(rollout)
        rows = np.arange(self._added, self._added + len(found[0])) % _EXAMPLES
        fields = [self._examples[name] for name in ("frame", "place", "is_direct")]
        for field, values in zip(fields, found, strict=True):
            field[rows] = values
        remaining = remaining_rate(self._updates / self.config.updates)
        rate = self.settings.places_learning_rate * remaining
        self._added, self._updates = self._added + len(rows), self._updates + 1

        pairs = hindsight.draw_pairs(rollout, _BATCHES * _PAIRS, self.random)
        metrics = self.landmarks.learn(*pairs, _BATCHES, rate / 2)
        # Learners step together or not at all.
        if self.team.mean(np.array([not self._added], np.float32)).any():
            return metrics | {"spotting_loss": np.nan}
        drawn = self.random.integers(min(self._added, _EXAMPLES), size=_BATCHES * _BATCH_SIZE)
        frames, places, is_direct = (field[drawn] for field in fields)
        return metrics | self.spotter.learn(frames, places, is_direct, _BATCHES, rate)

    def state(self) -> Arrays:
        counts = {"added": np.array(self._added), "updates": np.array(self._updates)}
        return {"examples": self._examples[: self._added]} | counts

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        if "updates" in state:
            self._added, self._updates = int(state["added"]), int(state["updates"])
            self._examples[: self._added] = state["examples"]


def _read_slots(carry: Arrays, here: np.ndarray, facing: np.ndarray) -> list[np.ndarray]:
    """The picked slots' mean place, and how much was written there."""
    picks = carry["picks"] ** 2
    shares = picks / picks.sum(axis=1, keepdims=True) * carry["weights"]
    weight = shares.sum(axis=1, keepdims=True) + 1e-3
    offset = np.sum(shares * (carry["slots"] - here), axis=1, keepdims=True) / weight / facing
    return [*_describe(offset), np.log(weight) / 4]


def _tread(carry: Arrays, here: np.ndarray, facing: np.ndarray) -> np.ndarray:
    """Leave a footprint, and read how fresh those around the agent are."""
    points = np.hstack([here, here + facing * _AROUND]) / _TRAIL_CELL
    columns, rows = (np.floor(v).astype(int) % _TRAIL_SIDE for v in (points.real, points.imag))
    cells = rows * _TRAIL_SIDE + columns
    carry["age"] += 1
    np.put_along_axis(carry["trail"], cells[:, :1], carry["age"], axis=1)
    ages = carry["age"] - np.take_along_axis(carry["trail"], cells[:, 1:], axis=1)
    return np.exp(ages[:, None] / -_TRAIL_STEPS[:, None]).reshape(len(ages), -1)


def _describe(offset: np.ndarray) -> list[np.ndarray]:
    """How far ahead, to the left and to the right its bearing is, and its distance."""
    distance = abs(offset) + 0.3
    bearing = 2 * offset / distance
    return [bearing.real, bearing.imag, -bearing.imag, np.log(distance)]

"""What an env reports: a table of observations, and the keys of `info`.

To add an observation, add a row to `OBSERVATIONS`. To add a key to `info`, add a field to
`mazelab.sim.state.OUTCOME`, fill it in where the step reports, and list it in `INFO_KEYS`.
"""

import copy
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box

from mazelab.env.frame_stack import rgb_shape
from mazelab.env.options import Options
from mazelab.errors import UsageError
from mazelab.level import layout
from mazelab.level.plan import CELL, MAX_SIDE
from mazelab.render.renderer import SEGMENTATION_CLASSES, SKY_DEPTH, Frames
from mazelab.render.top_down import draw_top_down
from mazelab.sim.actions import TURN
from mazelab.sim.movement.walking import TICK_SECONDS, TURN_PER_TICK
from mazelab.sim.simulation import Simulation
from mazelab.support import one_of
from mazelab.task.definition import Task

Info = dict[str, Any]
Spaces = Mapping[str, Box]  # of one env, by observation

INFO_KEYS = ("level", "task", "position", "yaw", "pitch", "bins_visited", "respawned")


class Readings:
    """Some envs' state as observations need it. Each part is worked out when it is first read.

    Memory Maze's probes measure in cells from the bottom left corner inside the outer wall.
    """

    def __init__(
        self, simulation: Simulation, tasks: Sequence[Task], envs: np.ndarray, spaces: Spaces
    ) -> None:
        self.simulation, self.envs, self.spaces, self._tasks = simulation, envs, spaces, tasks
        self.outcomes = simulation.outcomes.take(envs)

    def pose(self) -> np.ndarray:
        return np.concatenate([self.outcomes["position"], self.outcomes["yaw"][:, None]], axis=1)

    def top_down(self) -> np.ndarray:
        images = np.empty((len(self.envs), *self.spaces["top_down"].shape), np.uint8)
        draw_top_down(self.simulation, self.envs, images)
        return images

    def floor(self) -> np.ndarray:
        height, width = (side + 2 for side in self.spaces["maze_layout"].shape)
        levels = self.simulation.world.levels
        cells = levels[self.envs, layout.HEADER : layout.HEADER + width * height]
        return (cells & layout.KIND_MASK != layout.WALL).reshape(-1, height, width)[:, 1:-1, 1:-1]

    def position(self) -> np.ndarray:
        return self.outcomes["position"] - 1

    def heading(self) -> np.ndarray:
        yaw = self.outcomes["yaw"]
        return np.stack([np.cos(yaw), np.sin(yaw)], axis=1)

    @functools.cached_property
    def targets(self) -> "_Targets":
        """Where each target's first object stands. One that is absent reads as zeros."""
        world, numbers = self.simulation.world, self.outcomes["task"].tolist()
        agents, entities = world.agents.take(self.envs), world.entities.take(self.envs, axis=0)
        tasks, rows = np.unique(numbers, return_inverse=True)
        by_task = [self._tasks[number].targets for number in tasks]
        kinds = np.array([list(each) for each in by_task])[rows]
        colours = np.array([list(each.values()) for each in by_task])[rows] / 255

        exists = np.arange(entities.shape[1]) < agents["entity_count"][:, None]
        matches = exists[:, None] & (entities["kind"][:, None] == kinds[..., None])
        first = np.take_along_axis(entities, matches.argmax(axis=2), axis=1)
        is_there = matches.any(axis=2)[..., None]
        places = (np.stack([first["x"], first["y"]], axis=2) / CELL - 1) * is_there
        ahead = self.heading()
        axes = np.stack([ahead[:, ::-1] * (1, -1), ahead], axis=2)  # right and forward, as columns
        vectors = (places - self.position()[:, None]) @ axes * is_there
        return _Targets(places, vectors, colours, (kinds == agents["target"][:, None])[..., None])


class _Targets(NamedTuple):
    """Each array has a row for each env, and in that a row for each target."""

    places: np.ndarray
    vectors: np.ndarray  # to the right of the agent, and ahead of it
    colours: np.ndarray
    is_cued: np.ndarray


class Observation(NamedTuple):
    space: Callable[[Options, Task], Box]
    read: Callable[[Readings], np.ndarray] | None = None  # The renderer draws those without one.


def _image(high: float, dtype: Any, *channels: int) -> Callable[[Options, Task], Box]:
    return lambda options, _: Box(0, high, (options.height, options.width, *channels), dtype)


def _numbers(low: float, high: float, count: int) -> Callable[[Options, Task], Box]:
    return lambda *_: Box(low, high, (count,), np.float64)


def _pose_space(options: Options, task: Task) -> Box:
    return Box(*np.array([[0, 0, -math.pi], [MAX_SIDE, MAX_SIDE, math.pi]], np.float32))


def _velocity_space(options: Options, task: Task) -> Box:
    turn = np.abs(options.action_set.controls[:, TURN]).max(initial=1)
    top_rate = max(10, math.ceil(turn * TURN_PER_TICK / TICK_SECONDS))
    return Box(-top_rate, top_rate, (3,), np.float32)


def _layout_space(options: Options, task: Task) -> Box:
    if task.size is None or task.has_thin_walls:
        raise UsageError(
            f"it needs levels of one size whose walls are all whole cells, unlike {task.name}'s."
        )
    return Box(0, 1, (task.size[1] - 2, task.size[0] - 2), np.uint8)


def _of_targets(field: str, low: float, high: float, count: int, only_cued: bool) -> Observation:
    """A field of `_Targets`: for every target, or for the cued one (zeros while there is none)."""

    def space(options: Options, task: Task) -> Box:
        if not task.targets:
            raise UsageError(f"it needs targets, and {task.name} has none.")
        return Box(low, high, (count,) if only_cued else (len(task.targets), count), np.float64)

    def read(readings: Readings) -> np.ndarray:
        values = getattr(readings.targets, field)
        return (values * readings.targets.is_cued).sum(axis=1) if only_cued else values

    return Observation(space, read)


_FAR = 2 * MAX_SIDE
OBSERVATIONS = {
    "rgb": Observation(lambda options, _: Box(0, 255, rgb_shape(options), np.uint8)),
    "depth": Observation(_image(SKY_DEPTH, np.float32)),
    "segmentation": Observation(_image(len(SEGMENTATION_CLASSES) - 1, np.uint8)),
    "top_down": Observation(_image(255, np.uint8, 3), Readings.top_down),
    "pose": Observation(_pose_space, Readings.pose),
    "velocity": Observation(_velocity_space, lambda readings: readings.outcomes["velocity"]),
    # Memory Maze's probes.
    "agent_pos": Observation(_numbers(0, _FAR, 2), Readings.position),
    "agent_dir": Observation(_numbers(-1, 1, 2), Readings.heading),
    "targets_pos": _of_targets("places", 0, _FAR, 2, only_cued=False),
    "targets_vec": _of_targets("vectors", -_FAR, _FAR, 2, only_cued=False),
    "target_pos": _of_targets("places", 0, _FAR, 2, only_cued=True),
    "target_vec": _of_targets("vectors", -_FAR, _FAR, 2, only_cued=True),
    "target_color": _of_targets("colours", 0, 1, 3, only_cued=True),
    "maze_layout": Observation(_layout_space, Readings.floor),
}


def observation_spaces(options: Options, task: Task | None = None) -> dict[str, Box]:
    """What one env observes on this task, or on the first."""
    chosen = {one_of("observation", name, OBSERVATIONS) for name in options.observations or [()]}
    spaces = {}
    for name in filter(chosen.__contains__, OBSERVATIONS):
        try:
            spaces[name] = OBSERVATIONS[name].space(options, task or options.tasks[0])
        except UsageError as error:
            raise UsageError(f"There is no observation {name!r} here: {error}") from None
    return spaces


def new_frames(spaces: Spaces, count: int) -> Frames:
    return {name: np.empty((count, *box.shape), box.dtype) for name, box in spaces.items()}


def select_rows(frames: Frames, rows: slice | np.ndarray) -> Frames:
    return {name: array[rows] for name, array in frames.items()}


def batch_box(one: Box, count: int) -> Box:
    """Like Gymnasium's `batch_space`, but without four arrays as large as the batch itself."""
    box = copy.copy(one)
    box._shape = (count, *one.shape)
    for bound in ("low", "high", "bounded_below", "bounded_above"):
        setattr(box, bound, np.broadcast_to(getattr(one, bound), box.shape))
    return box


class SingleInfo(Info):
    """A single env's `info`. It stores "touched" only when something was, and otherwise gives "".

    Gymnasium's own vector envs gather every stored key into an array, and TorchRL cannot start
    from one that holds text.
    """

    __slots__ = ()

    def __missing__(self, key: str) -> str:
        if key != "touched":
            raise KeyError(key)
        return ""

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key == "touched" else super().get(key, default)


def single_info_reader(outcomes: np.ndarray, tasks: Sequence[Task]) -> Callable[[], Info]:
    """A function that gives the newest `info` of a batch of one. It runs at every step."""
    keys = [key for key in INFO_KEYS if outcomes[key].ndim == 1]
    arrays = [(key, outcomes[key][0]) for key in INFO_KEYS if key not in keys]
    numbers, touched = outcomes[keys], outcomes["touched"][0]
    words = touched.data

    def read() -> Info:
        info = SingleInfo(zip(keys, numbers.item(0)))  # noqa: B905
        for key, array in arrays:
            info[key] = array.copy()
        if words[0] or words[1]:
            info["touched"] = name_touched(tasks[info["task"]], touched)
        return info

    return read


_MASKS = tuple(f"_{key}" for key in (*INFO_KEYS, "touched_bits"))


def vector_info(outcomes: np.ndarray, mask: np.ndarray | bool = True) -> Info:
    """A vector env's `info` in Gymnasium's form: an array of numbers, and a mask, for each key."""
    info = {key: outcomes[key].copy() for key in INFO_KEYS}
    info["touched_bits"] = outcomes["touched"].astype("<u8").view(np.uint8)
    masks = np.empty((len(_MASKS), len(outcomes)), bool)
    masks[:] = mask
    info.update(zip(_MASKS, masks, strict=True))
    return info


def name_touched(task: Task, bits: np.ndarray) -> str:
    """The names of what a step touched, from the bits that it reported."""
    number = int.from_bytes(bits.tobytes(), "little")
    names = []
    while number:
        names.append(task.names[(number & -number).bit_length() - 1])  # the lowest bit's
        number &= number - 1
    return ",".join(names)

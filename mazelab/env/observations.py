"""What an env reports: a table of observations, and the keys of `info`.

To add an observation, add a row to `OBSERVATIONS`. To add a key to `info`, add a field to
`mazelab.sim.state.OUTCOME`, fill it in where the step reports, and list it in `INFO_KEYS`.
"""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box

from mazelab.env.frame_stack import rgb_shape
from mazelab.env.options import Options
from mazelab.errors import UsageError
from mazelab.jit import inner, kernel
from mazelab.level import layout
from mazelab.level.plan import CELL, MAX_SIDE
from mazelab.render.renderer import SEGMENTATION_CLASSES, SKY_DEPTH, Frames
from mazelab.render.top_down import draw_top_down
from mazelab.sim.actions import TURN
from mazelab.sim.cues import look_of
from mazelab.sim.movement.walking import TICK_SECONDS, TURN_PER_TICK
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import Record
from mazelab.support import one_of
from mazelab.task.definition import Task

Info = dict[str, Any]
Reported = tuple[float, bool, bool, Info]
Spaces = Mapping[str, Box]  # of one env, by observation

INFO_KEYS = ("level", "task", "position", "yaw", "pitch", "bins_visited", "respawned")
OUTCOME_KEYS = ("reward", "terminated", "truncated")


class Readings:
    """Some envs' state, as observations need it. Each method gives a row for each env.

    Memory Maze's probes measure in cells from the bottom left corner inside the outer wall.
    """

    _targets: np.ndarray | None = None

    def __init__(
        self, simulation: Simulation, tasks: Sequence[Task], envs: np.ndarray, spaces: Spaces
    ) -> None:
        self.simulation, self.envs, self.spaces, self.tasks = simulation, envs, spaces, tasks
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
        return np.array([np.cos(yaw), np.sin(yaw)]).T

    def targets(self) -> np.ndarray:
        """For each env: a row for the cued target, and then one for each target in turn."""
        if self._targets is None:
            rows = (self.spaces[name].shape[0] for name in _FOR_EACH_TARGET if name in self.spaces)
            self._targets = np.zeros((len(self.envs), 1 + next(rows, 0), 7))
            world, rules = self.simulation.world, self.simulation.rules
            _locate_targets(world.agents, world.entities, rules, self.envs, self._targets)
        return self._targets


_FOR_EACH_TARGET = ("targets_pos", "targets_vec")
# The parts of a target's row. Its vector is to the right of the agent, and ahead of it.
_PLACE, _VECTOR, _COLOUR = slice(0, 2), slice(2, 4), slice(4, 7)


@kernel
def _locate_targets(
    agents: np.ndarray, entities: np.ndarray, rules: np.ndarray, envs: np.ndarray, out: np.ndarray
) -> None:
    """Each target is described by its first object. One that has none keeps its zeros."""
    for k, env in enumerate(envs):
        agent, row = agents[env], 0
        own, cos, sin = rules[agent["task"]], math.cos(agent["yaw"]), math.sin(agent["yaw"])
        for kind in range(own["object_count"]):
            if not own["kinds"][kind]["is_target"]:
                continue
            row += 1
            for entity in entities[env, : agent["entity_count"]]:
                if entity["kind"] == kind:
                    if row < out.shape[1]:
                        _describe_target(agent, own, entity, cos, sin, out[k, row])
                    if kind == agent["target"]:
                        _describe_target(agent, own, entity, cos, sin, out[k, 0])
                    break


@inner
def _describe_target(
    agent: Record, rules: Record, entity: Record, cos: float, sin: float, row: np.ndarray
) -> None:
    x, y = (entity["x"] - agent["x"]) / CELL, (entity["y"] - agent["y"]) / CELL
    row[0], row[1] = entity["x"] / CELL - 1, entity["y"] / CELL - 1
    row[2], row[3] = x * sin - y * cos, x * cos + y * sin
    for channel in range(3):
        row[4 + channel] = (look_of(rules, entity)["colour"] >> 8 * channel & 255) / 255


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


def _of_targets(part: slice, low: float, high: float, only_cued: bool) -> Observation:
    """A part of every target's row, or of the cued one's, which is zeros while there is none."""

    def space(options: Options, task: Task) -> Box:
        if not task.targets:
            raise UsageError(f"it needs targets, and {task.name} has none.")
        size = part.stop - part.start
        return Box(low, high, (size,) if only_cued else (len(task.targets), size), np.float64)

    rows = 0 if only_cued else slice(1, None)
    return Observation(space, lambda readings: readings.targets()[:, rows, part])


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
    "targets_pos": _of_targets(_PLACE, 0, _FAR, only_cued=False),
    "targets_vec": _of_targets(_VECTOR, -_FAR, _FAR, only_cued=False),
    "target_pos": _of_targets(_PLACE, 0, _FAR, only_cued=True),
    "target_vec": _of_targets(_VECTOR, -_FAR, _FAR, only_cued=True),
    "target_color": _of_targets(_COLOUR, 0, 1, only_cued=True),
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
    """A single env's `info`. It holds only numbers, but also answers "touched" with text.

    Gymnasium's own vector envs gather every key that is held into an array, and neither TorchRL nor
    `NumpyToTorch` can take one of text.
    """

    touched = ""

    def __missing__(self, key: str) -> str:
        if key != "touched":
            raise KeyError(key)
        return self.touched

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key == "touched" else super().get(key, default)


def single_reader(outcomes: np.ndarray, tasks: Sequence[Task]) -> Callable[[bool], Reported]:
    """A function that gives the newest reward, flags and, if asked, info of a batch of one.

    It runs at every step, so it reads through memoryviews, which are quicker than arrays.
    """
    columns = {key: outcomes[key] for key in INFO_KEYS}
    numbers = [(key, column.data) for key, column in columns.items() if column.ndim == 1]
    arrays = [(key, column[0]) for key, column in columns.items() if column.ndim > 1]
    reward, terminated, truncated = (outcomes[key].data for key in OUTCOME_KEYS)
    touched = outcomes["touched"][0]
    arrays.append(("touched_bits", touched.view(np.uint8)))
    words = touched.data

    def read(with_info: bool) -> Any:
        if not with_info:
            return reward[0], terminated[0], truncated[0], None
        info = SingleInfo()
        for key, number in numbers:
            info[key] = number[0]
        for key, array in arrays:
            info[key] = array.copy()
        if words[0] or words[1]:
            info.touched = name_touched(tasks[info["task"]], touched)
        return reward[0], terminated[0], truncated[0], info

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

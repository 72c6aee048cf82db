"""Play an episode in one kernel, keeping each step's state, and then draw the states as a batch."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from mazelab.bound import Bound, call
from mazelab.data import explorers
from mazelab.data.camera import camera_poses, intrinsic_matrix
from mazelab.data.explorers import Explorer, Surroundings
from mazelab.env.actions import Actions
from mazelab.env.observations import OBSERVATIONS, Readings, Spaces, new_frames
from mazelab.env.options import Options
from mazelab.jit import inlined, kernel
from mazelab.level.layout import DOOR_COUNT, Level
from mazelab.render.choice import choose, make_renderer
from mazelab.render.renderer import Frames
from mazelab.sim import oracle
from mazelab.sim.actions import CONTROL_COUNT
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import NEVER, NONE, RUNNING, World
from mazelab.sim.step import Steps, step_env

_HISTORY_BYTES = 8 << 20  # A longer episode is played and drawn in parts.
_ONLY = np.zeros(1, np.int64)


class Start(NamedTuple):
    """An episode begins as after `env.reset(seed=seed, options={"level": level})`."""

    seed: int
    level: int


class Script(NamedTuple):
    """An episode's actions. Where a number is NONE, the explorer chooses, and fills both in."""

    numbers: np.ndarray
    controls: np.ndarray

    @classmethod
    def blank(cls, steps: int) -> "Script":
        return cls(np.full(steps, NONE), np.zeros((steps, CONTROL_COUNT), np.float32))


class Player:
    """Frame 0 is the episode's first, and action t leads to frame t + 1.

    When the task ends an episode, the next frame starts another on the same level.
    """

    def __init__(self, options: Options, spaces: Spaces) -> None:
        self._options, self._spaces = options, spaces
        self.actions = Actions(options.action_set)
        self._table = control_table(options)
        self._simulation, self._history = self._new_simulation(1), self._new_simulation(1)
        choice = choose(options.renderer, options.device, 0, 1)  # "auto" always gives the CPU.
        self._renderer = make_renderer(choice, 0, options.render_config)
        self._bound_to: tuple[object, object] = None, None

    def begin(self, start: Start, level: Level, script: Script) -> None:
        self._level, self._start, self.script, self.frame = level, start, script, 0
        self._simulation.seed(0, start.seed % (1 << 64))
        self._reset()
        self._explorer = _NO_EXPLORER
        self._is_history_loaded = False

    def use_explorer(self, policy: str, seed: int, is_branch: bool = False) -> None:
        """Have an explorer choose the actions that the script leaves open."""
        simulation, steps = self._simulation, len(self.script.numbers)
        self._explorer = explorers.new_explorer(
            policy, self._table, simulation.rules[0], simulation.ticks, self._level, steps
        )
        self._explorer.state["random"], self._explorer.state["is_branch"] = seed, is_branch

    def reference_action(self) -> np.ndarray:
        can_bend = self._options.action_set.can_bend
        wishes = oracle.steer(self._simulation, self.actions.finest_turn, can_bend=can_bend)
        return self.actions.closest_to(wishes)

    def skip_to(self, end: int) -> None:
        """Play the frames before `end` without drawing them."""
        self._advance(end, first_kept=end)

    def draw_to(self, end: int, names: Collection[str]) -> Frames:
        """Play the frames before `end`, and return these observations, "reward" and the flags."""
        first, spaces = self.frame, {n: box for n, box in self._spaces.items() if n in names}
        frames = new_frames(spaces, end - first)
        self._load_history(end - first)
        parts = []
        while (start := self.frame) < end:
            self._advance(stop := min(start + len(self._history.outcomes), end), first_kept=start)
            part = {name: array[start - first : stop - first] for name, array in frames.items()}
            parts.append(self._observe(stop - start, part, names))
        return frames | {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _observe(self, count: int, frames: Frames, names: Collection[str]) -> Frames:
        """Fill in the env's observations from the history, and return what only datasets have."""
        history, rows, config = self._history, np.arange(count), self._options.render_config
        self._renderer.draw(history, rows, frames)
        readings = Readings(history, self._options.tasks, rows, self._spaces)
        for name, array in frames.items():
            if read := OBSERVATIONS[name].read:
                array[:] = read(readings)
        agents, outcomes = history.world.agents[:count], readings.outcomes
        more = {"reward": outcomes["reward"].astype(np.float32), "reset": agents["tick"] == 0}
        more |= {"terminal": outcomes["terminated"], "respawned": outcomes["respawned"]}
        if "camera_pose" in names:
            more["camera_pose"] = camera_poses(agents, config)
        if "intrinsics" in names:
            more["intrinsics"] = np.tile(intrinsic_matrix(config), (count, 1, 1))
        return more

    def _advance(self, end: int, first_kept: int) -> None:
        simulation, history = self._simulation, self._history
        while self.frame < end:
            has_ended = simulation.world.agents["status"][0] != RUNNING
            if has_ended:
                self._reset()
                self._explorer.state["has_started"] = False
            self.frame = _play(
                self._bind_step(),
                simulation.world,
                simulation.steps,
                self._table,
                self.script,
                self._explorer,
                self.frame,
                end,
                bool(has_ended),
                history.world,
                history.outcomes,
                first_kept,
            )

    def _reset(self) -> None:
        self._simulation.start(_ONLY, [self._level], [self._start.level], [0], [None])

    def _bind_step(self) -> int:
        world, scratch = self._simulation.world, self._simulation.scratch
        if world is not self._bound_to[0] or scratch is not self._bound_to[1]:
            self._step = Bound(step_env, (world, self._simulation.steps, scratch), 0)
            self._bound_to = world, scratch
        return self._step.handle

    def _load_history(self, frames: int) -> None:
        """The history is a batch of envs on the same level, each holding one step's state."""
        row_bytes = sum(array[0].nbytes for array in self._simulation.world)
        rows = max(min(frames, _HISTORY_BYTES // row_bytes), 1)
        if not rows <= len(self._history.outcomes) <= max(2 * _HISTORY_BYTES // row_bytes, 1):
            self._history, self._is_history_loaded = self._new_simulation(rows), False
        if not self._is_history_loaded:
            self._history.load(0, self._level)
            self._history.world.levels[1:, : len(self._level)] = self._level
            self._history.level_loads[1:] += 1
            self._is_history_loaded = True

    def _new_simulation(self, count: int) -> Simulation:
        simulation = Simulation(count, self._options.action_repeat)
        simulation.add_task(self._options.tasks[0].ruleset, NEVER)
        return simulation


def control_table(options: Options) -> np.ndarray:
    """The controls among which explorers choose."""
    if options.action_set.rows:
        return options.action_set.controls
    moves = explorers.continuous_moves()
    return Actions(options.action_set).controls(moves, len(moves))


_NO_EXPLORER = Explorer(np.zeros(1, explorers.STATE), *np.zeros((4, 1), np.int32))


@kernel
def _play(
    step: int,
    world: World,
    steps: Steps,
    table: np.ndarray,
    script: Script,
    explorer: Explorer,
    first: int,
    end: int,
    was_reset: bool,
    history: World,
    outcomes: np.ndarray,
    first_kept: int,
) -> int:
    """Play from frame `first` until `end`, or until the episode ends. Returns the next frame."""
    agent, entities = world.agents[0], world.entities[0]
    around = Surroundings(
        agent, world.levels[0], entities[: agent["wall_count"]], world.openings[0]
    )
    for frame in range(first, end):
        if frame > 0:
            t, is_ignored = frame - 1, was_reset and frame == first
            if script.numbers[t] == NONE:
                left = len(script.numbers) - t
                script.numbers[t] = 0 if is_ignored else explorers.explore(explorer, around, left)
                _copy(table[script.numbers[t]], script.controls[t])
            if not is_ignored:
                _copy(script.controls[t], steps.controls[0])
                steps.is_due[0] = True
                call(step, np.int64(0))
        row = frame - first_kept
        if row >= 0:
            history.agents[row], outcomes[row] = agent, steps.outcomes[0]
            _copy(entities[: agent["entity_count"]], history.entities[row])
            _copy(world.openings[0, : world.levels[0, DOOR_COUNT]], history.openings[row])
        if agent["status"] != RUNNING:
            return frame + 1
    return end


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for k in range(len(source)):
        target[k] = source[k]

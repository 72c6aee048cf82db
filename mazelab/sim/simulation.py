"""A batch of simulated envs: the arrays, and the kernels that change them."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from mazelab.bound import Bound
from mazelab.errors import UsageError
from mazelab.jit import kernel
from mazelab.level import layout
from mazelab.level.layout import Level
from mazelab.level.plan import CELL, MAX_SIDE
from mazelab.scene import Sprite
from mazelab.sim import step
from mazelab.sim.actions import CONTROL_COUNT
from mazelab.sim.episode import begin, draw_objects, upcoming_levels
from mazelab.sim.movement.collision import RADIUS, WALL_TOLERANCE, depth_in_walls, has_room
from mazelab.sim.movement.rolling import BALL_RADIUS
from mazelab.sim.movement.walking import MAX_PITCH
from mazelab.sim.placement import SCRATCH_ROWS
from mazelab.sim.ruleset import MAX_POINTS, RULES, Ruleset
from mazelab.sim.state import NONE, OUTCOME, empty_world, visited_bytes, widen_world
from mazelab.support.checks import real_number

Offset = tuple[int, int]  # `Plan.offset`


class Simulation:
    def __init__(self, count: int, ticks: int) -> None:
        self.rules = np.zeros(1, RULES)  # a row for each task, and then spare ones
        self.sprites: list[Sprite] = []  # only grows
        self.world = empty_world(count)
        self.outcomes = np.zeros(count, OUTCOME)
        self.level_loads = np.zeros(count, np.int64)  # for renderers that keep copies of levels
        self.scratch = np.zeros((SCRATCH_ROWS, MAX_POINTS), np.int32)
        is_due, any_ended = np.zeros(count, bool), np.zeros(1, bool)
        controls = np.zeros((count, CONTROL_COUNT), np.float32)
        self.steps = step.Steps(
            is_due, controls, np.array([ticks]), self.rules, self.outcomes, any_ended, np.array([0])
        )
        # These are compiled when the first level that needs them is loaded.
        self._begin: Bound | None = None
        self._draw_objects: Bound | None = None
        self._has_objects, self._objects_handle = False, np.array([0])
        self._object_names: list[tuple[str, ...]] = []  # by task
        self._sprite_numbers: dict[Sprite, int] = {}
        self._unmarked_count = 0
        self._fitted: set[bytes] = set()

    @property
    def is_compiled(self) -> bool:
        return self._begin is not None

    @property
    def ticks(self) -> int:
        """In a step."""
        return self.steps.ticks.item()

    @ticks.setter
    def ticks(self, ticks: int) -> None:
        self.steps.ticks[0] = ticks

    def add_task(self, ruleset: Ruleset, tick_limit: int) -> None:
        task = len(self._object_names)
        if task == len(self.rules):
            self.rules = np.concatenate([self.rules, np.zeros(task, RULES)], dtype=RULES)
            self.steps = self.steps._replace(rules=self.rules)
        self.rules[task] = ruleset.rules[0]
        self.rules["tick_limit"][task] = tick_limit
        self._object_names.append(ruleset.object_names)
        self._has_objects |= bool(ruleset.rules["object_count"][0])

        for sprite in ruleset.sprites:
            if sprite not in self._sprite_numbers:
                self.sprites.append(sprite)
                self._sprite_numbers[sprite] = len(self.sprites)
        # Tasks share sprites. The first and last entries keep "its shape's own" and HIDDEN.
        numbers = np.array([0, *map(self._sprite_numbers.get, ruleset.sprites), NONE])
        self.rules["looks"]["sprite"][task] = numbers[ruleset.rules["looks"]["sprite"][0]]
        if (unmarked := int(ruleset.rules["unmarked_count"][0])) > self._unmarked_count:
            self._unmarked_count = unmarked
            self._fitted.clear()

    def seed(self, env: int, seed: int) -> None:
        agent = self.world.agents[env]
        agent["seed"], agent["episode"] = seed, 0

    def upcoming_levels(
        self, envs: np.ndarray, pool: int, listed: np.ndarray
    ) -> list[tuple[int, int]]:
        """Each env's next task and level, drawn from those `listed`, or else from 0…pool−1."""
        found = np.empty((len(envs), 2), np.int64)
        upcoming_levels(self.world.agents, envs, pool, listed, found)
        return [(task, level) for task, level in found.tolist()]

    def load(self, env: int, level: Level) -> None:
        self._bind_beginnings()
        if (header := level[: layout.HEADER].tobytes()) not in self._fitted:
            self._make_room(level)
            self._fitted.add(header)
        self.world.levels[env, : len(level)] = level
        self.world.agents["level_size"][env] = len(level)
        self.level_loads[env] += 1

    def _bind_beginnings(self) -> None:
        if self._has_objects and not self._draw_objects:
            bound = self._bind(draw_objects)
            self._objects_handle[0], self._draw_objects = bound.handle, bound
        if not self._begin:
            bound = self._bind(begin, self._objects_handle)
            self.steps.begin[0], self._begin = bound.handle, bound

    def _bind(self, function: Callable[..., int], *fixed: np.ndarray) -> Bound:
        return Bound(function, fixed, self.world, 0, self.rules[0], self.scratch, True)

    def _make_room(self, level: Level) -> None:
        width, height, doors, spots = level[: layout.HEADER].tolist()
        entities = spots + self._unmarked_count
        self.world = widen_world(
            self.world, len(level), entities, doors, visited_bytes(width, height)
        )
        if (needed := max(width * height, spots, doors)) > self.scratch.shape[1]:
            self.scratch = np.zeros((SCRATCH_ROWS, needed), np.int32)

    def start(
        self,
        envs: np.ndarray,
        levels: Sequence[Level],
        numbers: Sequence[int],
        ticks: Sequence[int],
        offsets: Sequence[Offset | None],
    ) -> None:
        """Begin each env's next task. A map that was given for this episode has an offset."""
        agents = self.world.agents
        agents["has_own_map"][envs], agents["map_offset"][envs] = False, 0
        for env, level, offset in zip(envs.tolist(), levels, offsets, strict=True):
            self.load(env, level)
            if offset is not None:
                agents["has_own_map"][env], agents["map_offset"][env] = True, offset
        table = np.array(list(zip(numbers, ticks, strict=True)), np.int64).reshape(-1, 2)
        env, kind = step.start_envs(self.world, self.steps, envs, table, self.scratch)
        if env != NONE:
            raise UsageError(
                f"Level {agents['level'][env]} has no room for every "
                f"{self._object_names[agents['task'][env]][kind]!r}, with a way left to everything "
                "else. Lower the objects' count or reach, or make the level larger."
            )

    def step(self, controls: np.ndarray) -> bool:
        """Step every env at once, and return whether any ended."""
        self.order_step(controls)
        self.catch_up()
        return self.steps.any_ended[0]

    def order_step(self, controls: np.ndarray, resting: np.ndarray | None = None) -> None:
        """Every env but those `resting` must be running. A stepper or `catch_up` steps them."""
        self.steps.controls[:] = controls
        self.steps.any_ended[0] = False
        self.steps.is_due.fill(True)
        if resting is not None:
            self.steps.is_due[resting] = False

    def catch_up(self) -> None:
        """Take the steps that are due, on this thread."""
        step.step_envs(self.world, self.steps, self.scratch)

    def report(self, envs: np.ndarray) -> None:
        step.report_envs(self.world, envs, self.outcomes)

    def level(self, env: int) -> Level:
        return self.world.levels[env, : self.world.agents["level_size"][env]]

    def rewards_on_arrival(self, env: int) -> np.ndarray:
        """What going to each of an env's entities would pay now."""
        rewards = np.empty(self.world.agents["entity_count"][env])
        step.rewards_on_arrival(self.world, env, self.rules, rewards)
        return rewards

    def set_pose(self, env: int, x: float, y: float, yaw: float, pitch: float = 0.0) -> None:
        x, y = real_number("x", x, 0, MAX_SIDE), real_number("y", y, 0, MAX_SIDE)
        yaw = math.remainder(real_number("yaw", yaw, -1e9, 1e9), math.tau)
        pitch = real_number("pitch", pitch, -MAX_PITCH - 1e-6, MAX_PITCH + 1e-6)
        agent, level, openings = self.world.agents[env], self.level(env), self.world.openings[env]
        rolls = self.rules["rolls"][agent["task"]]
        walls = self.world.entities[env, : agent["wall_count"]]
        radius = BALL_RADIUS if rolls else RADIUS
        # A position that was reported against a wall may have been rounded a little way into it.
        for place in ((x * CELL, y * CELL), (_snap(x * CELL), _snap(y * CELL))):
            if agent_fits(level, openings, rolls, *place) and _clears_walls(walls, *place, radius):
                break
        else:
            raise UsageError(
                f"There is no room for the agent at ({x:g}, {y:g}): it must be on the floor, "
                f"at least {0.1 if rolls else 0.17} cells from walls and doors."
            )
        agent["x"], agent["y"] = place
        agent["yaw"], agent["pitch"] = yaw, min(max(pitch, -MAX_PITCH), MAX_PITCH)
        for name in ("z", "vx", "vy", "vz", "turn_rate", "eye_lift", "crouch_ticks"):
            agent[name] = 0
        self.report(np.array([env]))


@kernel
def _clears_walls(walls: np.ndarray, x: float, y: float, radius: float) -> bool:
    return depth_in_walls(walls, x, y, radius) <= 2 * WALL_TOLERANCE


@kernel
def agent_fits(level: Level, openings: np.ndarray, rolls: bool, x: float, y: float) -> bool:
    return has_room(level, openings, x, y, BALL_RADIUS - RADIUS if rolls else 0.0)


def _snap(coordinate: float) -> float:
    """Walls stop the agent at multiples of an eighth of a unit."""
    nearest = round(coordinate * 8) / 8
    return nearest if abs(coordinate - nearest) < 0.005 else coordinate

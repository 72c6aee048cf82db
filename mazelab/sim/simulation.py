"""A batch of simulated envs: the arrays, and the kernels that change them."""

import math
from collections.abc import Sequence

import numpy as np

from mazelab.errors import UsageError
from mazelab.level import layout
from mazelab.level.layout import Level
from mazelab.level.plan import CELL, MAX_SIDE
from mazelab.scene import Sprite
from mazelab.sim import step
from mazelab.sim.actions import CONTROL_COUNT
from mazelab.sim.episode import upcoming_levels
from mazelab.sim.movement.collision import RADIUS, has_room
from mazelab.sim.movement.rolling import BALL_RADIUS
from mazelab.sim.movement.walking import MAX_PITCH
from mazelab.sim.rules.table import CATEGORY_SHAPES, RULES, Object, Rules, as_record
from mazelab.sim.state import OUTCOME, empty_world, visited_bytes, widened
from mazelab.support.checks import real_number

_SCRATCH_ROWS = 4


class Simulation:
    def __init__(self, count: int, ticks: int) -> None:
        self.ticks = ticks  # in a step
        self.rules = np.zeros(0, RULES)  # a row for each task
        self.sprites: list[Sprite] = []  # only grows
        self.world = empty_world(count)
        self.outcomes = np.zeros(count, OUTCOME)
        self.has_new_level = np.zeros(count, bool)  # a renderer that keeps copies clears this
        self.scratch = np.zeros((_SCRATCH_ROWS, len(CATEGORY_SHAPES)), np.int32)
        is_due, any_ended = np.zeros(count, bool), np.zeros(1, bool)
        controls = np.zeros((count, CONTROL_COUNT), np.float32)
        self.steps = step.Steps(is_due, controls, ticks, self.rules, self.outcomes, any_ended)
        self._fitted: set[bytes] = set()

    def add_task(self, rules: Rules, objects: Sequence[Object], tick_limit: int) -> None:
        for each in objects:
            if each.is_visible and each.sprite not in self.sprites:
                self.sprites.append(each.sprite)
        self._fitted.clear()  # It may place more entities.
        record = as_record(rules, objects, tick_limit, self.sprites)
        self.rules = np.concatenate([self.rules, record], dtype=RULES)
        self.steps = self.steps._replace(rules=self.rules)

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
        if (header := level[: layout.HEADER].tobytes()) not in self._fitted:
            self._make_room(level)
            self._fitted.add(header)
        self.world.levels[env, : len(level)] = level
        self.world.agents["level_size"][env] = len(level)
        self.has_new_level[env] = True

    def _make_room(self, level: Level) -> None:
        width, height, doors, spots = level[: layout.HEADER].tolist()
        entities = spots + int(self.rules["objects"]["count"].sum(axis=1).max())
        self.world = widened(self.world, len(level), entities, doors, visited_bytes(width, height))
        if (needed := max(width * height, spots, doors)) > self.scratch.shape[1]:
            self.scratch = np.zeros((_SCRATCH_ROWS, needed), np.int32)

    def start(
        self, envs: np.ndarray, levels: Sequence[Level], numbers: list[int], ticks: list[int]
    ) -> None:
        """Begin each env's next task, on these levels, from these ticks."""
        for env, level in zip(envs.tolist(), levels, strict=True):
            self.load(env, level)
        table = np.array(list(zip(numbers, ticks, strict=True)), np.int64).reshape(-1, 2)
        step.start_envs(self.world, self.rules, envs, table, self.outcomes, self.scratch)

    def step(self, controls: np.ndarray) -> bool:
        """Step every env at once, and return whether any ended."""
        self.order_step(controls)
        self.catch_up()
        return self.steps.any_ended[0]

    def order_step(self, controls: np.ndarray, resting: np.ndarray | None = None) -> None:
        """Every env but those `resting` must be running. A renderer or `catch_up` steps them."""
        if self.steps.ticks != self.ticks:
            self.steps = self.steps._replace(ticks=self.ticks)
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

    def set_pose(self, env: int, x: float, y: float, yaw: float, pitch: float = 0.0) -> None:
        x, y = real_number("x", x, 0, MAX_SIDE), real_number("y", y, 0, MAX_SIDE)
        yaw = math.remainder(real_number("yaw", yaw, -1e9, 1e9), math.tau)
        pitch = real_number("pitch", pitch, -MAX_PITCH, MAX_PITCH)
        agent, level, openings = self.world.agents[env], self.level(env), self.world.openings[env]
        rolls = self.rules["rolls"][agent["task"]]
        if not agent_fits(level, openings, rolls, x * CELL, y * CELL):
            raise UsageError(
                f"There is no room for the agent at ({x:g}, {y:g}): it must be on the floor, "
                f"at least {0.1 if rolls else 0.17} cells from walls and doors."
            )
        agent["x"], agent["y"], agent["yaw"], agent["pitch"] = x * CELL, y * CELL, yaw, pitch
        agent["vx"] = agent["vy"] = agent["turn_rate"] = 0
        self.report(np.array([env]))


def agent_fits(level: Level, openings: np.ndarray, rolls: bool, x: float, y: float) -> bool:
    return has_room(level, openings, x, y, BALL_RADIUS - RADIUS if rolls else 0.0)

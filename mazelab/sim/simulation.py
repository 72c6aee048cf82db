"""A batch of simulated envs: the arrays, and the kernels that change them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mazelab._common.checks import real_number
from mazelab.errors import UsageError
from mazelab.level import layout, plan
from mazelab.level.layout import Level
from mazelab.level.plan import CELL, MAX_SIDE
from mazelab.scene import Sprite
from mazelab.sim import step
from mazelab.sim.episode import upcoming_levels
from mazelab.sim.movement import has_room
from mazelab.sim.rules import CATEGORY_LOOKS, Rules
from mazelab.sim.state import OPEN, OUTCOME, empty_world, visited_bytes, widened


class Entity(NamedTuple):
    """An object or a shut door, at (x, y) in cells, and the reward for taking it."""

    name: str
    x: float
    y: float
    reward: float


class Simulation:
    def __init__(self, rules: Rules, count: int, action_repeat: int, frame_limit: int) -> None:
        self.rules = rules.as_array(action_repeat, frame_limit)
        self.world = empty_world(count)
        self.outcomes = np.zeros(count, OUTCOME)
        self.has_new_level = np.zeros(count, bool)  # a renderer that keeps copies clears this
        self.sprites: list[Sprite] = []  # only grows
        self._scratch = np.zeros((3, len(CATEGORY_LOOKS)), np.int32)
        self._fitted: set[bytes] = set()

    def seed(self, env: int, seed: int) -> None:
        agent = self.world.agents[env]
        agent["seed"], agent["episode"] = seed, 0

    def upcoming_levels(self, envs: np.ndarray, pool: int) -> list[int]:
        numbers = np.empty(len(envs), np.int64)
        upcoming_levels(self.world.agents, envs, pool, numbers)
        return numbers.tolist()

    def load(self, env: int, level: Level) -> None:
        if (header := level[: layout.HEADER].tobytes()) not in self._fitted:
            self._make_room(level)
            self._fitted.add(header)
        self.world.levels[env, : len(level)] = level
        self.world.agents["level_size"][env] = len(level)
        self.has_new_level[env] = True

    def _make_room(self, level: Level) -> None:
        width, height, doors, spots = level[: layout.HEADER].tolist()
        self.world = widened(self.world, len(level), spots, doors, visited_bytes(width, height))
        if (needed := max(width * height, spots, doors)) > self._scratch.shape[1]:
            self._scratch = np.zeros((3, needed), np.int32)

    def start(self, envs: np.ndarray, numbers: Sequence[int], levels: Sequence[Level]) -> None:
        for env, level in zip(envs.tolist(), levels, strict=True):
            self.load(env, level)
        self.world.agents["level"][envs] = numbers
        step.start_envs(self.world, self.rules, envs, self.outcomes, self._scratch)

    def step(self, controls: np.ndarray) -> int:
        """Step every running env, and return how many ended."""
        return step.step_envs(self.world, self.rules, controls, self.outcomes, self._scratch)

    def report(self) -> None:
        step.report_envs(self.world, self.outcomes)

    def level(self, env: int) -> Level:
        return self.world.levels[env, : self.world.agents["level_size"][env]]

    def set_pose(self, env: int, x: float, y: float, yaw: float) -> None:
        x, y = real_number("x", x, 0, MAX_SIDE), real_number("y", y, 0, MAX_SIDE)
        yaw = real_number("yaw", yaw, -1e9, 1e9)
        if not has_room(self.world.levels[env], self.world.openings[env], x * CELL, y * CELL, 0.0):
            raise UsageError(
                f"There is no room for the agent at ({x:g}, {y:g}): "
                "it must be on the floor, at least 0.17 cells from walls and doors."
            )
        agent = self.world.agents[env]
        agent["x"], agent["y"], agent["yaw"] = x * CELL, y * CELL, math.remainder(yaw, math.tau)
        agent["vx"] = agent["vy"] = agent["turn_rate"] = 0
        self.report()

    def entities(self, env: int) -> list[Entity]:
        things = self.world.things[env, : self.world.agents["thing_count"][env]]
        found = [
            Entity(
                plan.LOOKS[thing["look"]],
                float(thing["x"]) / CELL,
                float(thing["y"]) / CELL,
                float(step.reward_for.py_func(thing, self.rules[0])),  # type: ignore[attr-defined]
            )
            for thing in things[things["is_present"] == 1]
        ]
        cells, doors, _ = layout.sections(self.level(env))
        for (cell, style, _), opening in zip(
            doors.tolist(), self.world.openings[env], strict=False
        ):
            if opening < OPEN and style != plan.FENCE:
                row, column = divmod(cell, cells.shape[1])
                is_locked = style != plan.PLAIN
                name = f"{plan.DOOR_STYLES[style]} door" if is_locked else "door"
                reward = float(self.rules[0]["door_reward"]) if is_locked else 0.0
                found.append(Entity(name, column + 0.5, row + 0.5, reward))
        return found

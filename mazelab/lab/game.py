"""A batch of one env, played frame by frame and read in DeepMind Lab's units."""

import functools
import math

import numpy as np

from mazelab.env import inspector
from mazelab.env.batch import Batch
from mazelab.env.resets import Start
from mazelab.lab.settings import Settings
from mazelab.level.compile import as_text
from mazelab.level.plan import CELL
from mazelab.level.store.supply import LevelSupply
from mazelab.render.cpu.renderer import CpuRenderer
from mazelab.render.renderer import Frames
from mazelab.sim.actions import CONTROL_COUNT, LOOK_DOWN
from mazelab.sim.effects import RESPAWN_TICKS
from mazelab.sim.movement.walking import MAX_PITCH, TICK_SECONDS, TURN_PER_TICK
from mazelab.sim.state import RESPAWN

_BODY_HEIGHT = 25.125  # of the position that the original reports


class Game:
    def __init__(self, settings: Settings, planes: frozenset[str]) -> None:
        """`planes` has "rgb" and "depth" if they are to be drawn."""
        self.settings, self._planes = settings, planes
        options = settings.options
        self._size = 1, options.height, options.width
        self._batch = Batch(
            options, slice(0, 1), CpuRenderer(options.render_config), LevelSupply(None)
        )
        self.simulation = self._batch.simulation
        self._rewards = self._batch.outcomes["reward"]
        self._agent = self.simulation.world.agents[0]
        self._offset = options.level_source().plan(0).offset if settings.layout else (0, 0)
        self._control = np.zeros((1, CONTROL_COUNT), np.float32)
        self._tick_limit = options.tick_limit(options.tasks[0])

    def start(self, seed: int) -> None:
        self._batch.reset([Start(0, *self.settings.start_of(seed))])
        vars(self).pop("layers", None)

    def advance(self, control: np.ndarray, frames: int) -> tuple[float, bool]:
        """Returns the reward, and whether the episode goes on."""
        self._control = control
        self.simulation.ticks = frames * self.settings.ticks_per_frame
        has_ended = self.simulation.step(control)
        return self._rewards.item(), not has_ended

    def draw(self) -> Frames:
        frames = {}
        if "depth" in self._planes:
            frames["depth"] = np.empty(self._size, np.float32)
        if "rgb" in self._planes:
            frames["rgb"] = np.empty((*self._size, 3), np.uint8)
            self._batch.observer.observe(inspector.FIRST, frames)
        return frames

    def close(self) -> None:
        self._batch.close()

    @functools.cached_property
    def layers(self) -> tuple[str, str]:
        """This episode's entities and variations."""
        settings = self.settings
        if settings.layout or not settings.is_maze:
            return settings.layout, settings.variations
        plan = settings.options.level_source().plan(int(self._agent["level"]))
        return as_text(self.simulation.level(0)), "\n".join(plan.variations) + "\n"

    def position(self) -> list[float]:
        """On the user's own map, whether or not a wall was added around it."""
        x, y = self._agent["x"], self._agent["y"]
        return [x - CELL * self._offset[0], y - CELL * self._offset[1], _BODY_HEIGHT]

    def eye_position(self) -> list[float]:
        return [*self.position()[:2], CELL * self.settings.options.render_config.scene.eye_height]

    def angles(self) -> list[float]:
        return [0 - math.degrees(self._agent["pitch"]), math.degrees(self._agent["yaw"]), 0]

    def world_velocity(self) -> list[float]:
        return [self._agent["vx"], self._agent["vy"], 0]

    def own_velocity(self) -> list[float]:
        forward, left, _ = self._batch.outcomes["velocity"][0]
        return [CELL * forward, CELL * left, 0]

    def angular_velocity(self) -> list[float]:
        agent = self._agent
        is_still = abs(agent["pitch"]) == MAX_PITCH or agent["tick"] == agent["spawn_tick"]
        down = 0 if is_still else float(self._control[0, LOOK_DOWN]) * TURN_PER_TICK / TICK_SECONDS
        return [math.degrees(down), math.degrees(agent["turn_rate"]), 0]

    def frames_since_spawn(self) -> list[float]:
        """The original starts counting again at the goal, just before the agent is moved."""
        agent = self._agent
        ticks = agent["tick"] - agent["spawn_tick"] + RESPAWN_TICKS * (agent["spawn_tick"] > 0)
        if agent["pending"] == RESPAWN and agent["countdown"] < RESPAWN_TICKS:
            ticks = RESPAWN_TICKS - agent["countdown"]
        return [math.ceil(ticks / self.settings.ticks_per_frame)]

    def ticks_left(self) -> list[float]:
        return [self._tick_limit - self._agent["tick"]]

"""A batch of one env, played frame by frame and read in DeepMind Lab's units."""

import functools
import math
from typing import Any

import numpy as np

from mazelab.env.batch import Batch
from mazelab.env.observations import OUTCOME_KEYS
from mazelab.env.schedule import ResetRequest
from mazelab.lab.settings import Settings
from mazelab.level.compile import as_text
from mazelab.level.plan import CELL
from mazelab.level.store.supply import LevelSupply
from mazelab.render.choice import RendererChoice
from mazelab.render.renderer import Frames
from mazelab.sim.actions import CROUCH, JUMP, LOOK_DOWN
from mazelab.sim.effects import RESPAWN_TICKS
from mazelab.sim.movement.walking import (
    CROUCH_DEPTH,
    CROUCH_TICKS,
    MAX_PITCH,
    TICK_SECONDS,
    TURN_PER_TICK,
)
from mazelab.sim.state import RESPAWN

_EYE_ABOVE_BODY = 25.975  # The original reports the position of a point this far below the eye.
_ONLY_ENV = np.zeros(1, np.int64)


class Player:
    def __init__(self, settings: Settings, planes: frozenset[str]) -> None:
        """`planes` has "rgb" and "depth" if they are to be drawn."""
        self.settings = settings
        options = settings.options.for_one_env()
        size = 1, options.height, options.width
        layouts = ("rgb", (*size, 3), np.uint8), ("depth", size, np.float32)
        self._planes = [layout for layout in layouts if layout[0] in planes]
        self.batch = Batch(options, slice(0, 1), LevelSupply(None), RendererChoice("cpu", ""))
        self.simulation = self.batch.simulation
        self._outcome: Any = [self.batch.outcomes[key].data for key in OUTCOME_KEYS]
        self._agent = self.simulation.world.agents[0]
        self._origin = settings.find_origin()
        self._eye_height = CELL * options.render_config.scene.eye_height
        self._control = self.simulation.steps.controls[0]
        self._frames_in_a_step = 0
        self._tick_limit = options.tick_limit(options.tasks[0])

    def start(self, seed: int) -> None:
        self.batch.reset({0: ResetRequest(*self.settings.start_of(seed))})
        vars(self).pop("layers", None)

    def advance(self, control: bytes, frames: int) -> tuple[float, bool]:
        """Returns the reward, and whether the episode goes on."""
        if frames != self._frames_in_a_step:
            self.simulation.ticks = frames * self.settings.ticks_per_frame
            self._frames_in_a_step = frames
        self.batch.step_one(control, {})
        reward, terminated, truncated = self._outcome
        return reward[0], not (terminated[0] or truncated[0])

    def draw(self) -> Frames:
        frames = {}
        for name, shape, dtype in self._planes:
            frames[name] = np.empty(shape, dtype)
        if frames:
            self.batch.stepper.run(_ONLY_ENV, frames)
        return frames

    def close(self) -> None:
        self.batch.close()

    @functools.cached_property
    def layers(self) -> tuple[str, str]:
        """This episode's entities and variations."""
        settings = self.settings
        if settings.layout or not settings.is_maze:
            return settings.layout, settings.variations
        plan = settings.options.level_source().plan(int(self._agent["level"]))
        return as_text(self.simulation.level(0)), "\n".join(plan.variations) + "\n"

    def position(self) -> list[float]:
        agent, (left, bottom, floor) = self._agent, self._origin
        lift = agent["eye_lift"] + CROUCH_DEPTH * agent["crouch_ticks"] / CROUCH_TICKS
        z = round(floor + self._eye_height - _EYE_ABOVE_BODY + lift, 6)
        return [agent["x"] - left, agent["y"] - bottom, z]

    def eye_position(self) -> list[float]:
        """The original reports a crouch at once, though the picture sinks over several frames."""
        x, y, z = self.position()
        control = self._control
        is_crouching = self._agent["crouch_ticks"] and control[CROUCH] and not control[JUMP]
        return [x, y, z + _EYE_ABOVE_BODY - (CROUCH_DEPTH if is_crouching else 0)]

    def angles(self) -> list[float]:
        return [0 - math.degrees(self._agent["pitch"]), math.degrees(self._agent["yaw"]), 0]

    def world_velocity(self) -> list[float]:
        return [self._agent["vx"], self._agent["vy"], self._agent["vz"]]

    def own_velocity(self) -> list[float]:
        forward, left, _ = self.batch.outcomes["velocity"][0]
        return [CELL * forward, CELL * left, self._agent["vz"]]

    def angular_velocity(self) -> list[float]:
        agent = self._agent
        is_still = abs(agent["pitch"]) == MAX_PITCH or agent["tick"] == agent["spawn_tick"]
        down = 0 if is_still else float(self._control[LOOK_DOWN]) * TURN_PER_TICK / TICK_SECONDS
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

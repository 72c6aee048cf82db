"""Envs that live in this process: their simulation, their levels and their renderer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mazelab.env.options import Options
from mazelab.env.resets import Start
from mazelab.env.spaces import new_frames, observation_boxes
from mazelab.level.store.supply import LevelSupply
from mazelab.render.base import Frames, Renderer
from mazelab.render.overlays import Overlays
from mazelab.render.top_down import draw_top_down
from mazelab.sim import guide, snapshot
from mazelab.sim.snapshot import EnvState
from mazelab.sim.state import RUNNING

_DRAWN = {"rgb", "depth", "segmentation"}


class Finals(NamedTuple):
    """The last observations and outcomes of episodes that were reset in the same step."""

    envs: np.ndarray
    frames: Frames
    outcomes: np.ndarray


class Batch:
    """`first_env` is this batch's place among those that share the supply."""

    def __init__(
        self, options: Options, count: int, renderer: Renderer, supply: LevelSupply, first_env: int
    ) -> None:
        self.simulation = options.simulation(count)
        self.outcomes = self.simulation.outcomes
        self._options, self._renderer, self._supply = options, renderer, supply
        self._first_env = first_env
        self._overlays = Overlays(options.optics, options.noisy_tv)
        self.boxes = observation_boxes(options)
        self._everyone = np.arange(count)
        self._has_ended = False
        self._finals: Finals | None = None

    def reset(self, starts: Sequence[Start]) -> None:
        envs = np.array([start.env for start in starts], np.int64)
        for start in starts:
            if start.seed is not None:
                self.simulation.seed(start.env, start.seed % (1 << 64))
        drawn = self.simulation.upcoming_levels(envs, self._options.pool)
        numbers = [n if s.level is None else s.level for s, n in zip(starts, drawn, strict=True)]
        pairs = list(zip(starts, numbers, strict=True))
        supplied = iter(self._supply.take([n for start, n in pairs if not start.plan]))
        build = self._supply.source.build
        levels = [build(n, start.plan) if start.plan else next(supplied) for start, n in pairs]
        self.simulation.start(envs, numbers, levels)
        for start in starts:
            if start.elapsed_frames:
                self.simulation.world.agents["frame"][start.env] = start.elapsed_frames
        self._expect_next_levels(envs)

    def start_step(self, controls: np.ndarray, frames: Frames, resets_at_once: bool) -> None:
        """Step, and start drawing. Envs that ended in an earlier step are reset instead."""
        waiting = self._ended() if self._has_ended else None
        ended_now = self.simulation.step(controls)
        if waiting is not None and len(waiting):
            self._restart(waiting)
        self._has_ended = ended_now > 0
        if self._has_ended and resets_at_once:
            ended = self._ended()
            self._finals = Finals(ended, new_frames(self.boxes, len(ended)), self.outcomes[ended])
            self._start_drawing(ended, self._finals.frames)
            self._finish_drawing()
            self._restart(ended)
            self._has_ended = False
            for field in ("reward", "terminated", "truncated"):
                self.outcomes[field][ended] = self._finals.outcomes[field]
        self._start_drawing(self._everyone, frames)

    def finish_step(self) -> Finals | None:
        self._finish_drawing()
        finals, self._finals = self._finals, None
        return finals

    def observe(self, frames: Frames) -> None:
        self._start_drawing(self._everyone, frames)
        self._finish_drawing()

    def capture(self, envs: Sequence[int]) -> list[EnvState]:
        return [snapshot.capture(self.simulation, env) for env in envs]

    def restore(self, states: Sequence[tuple[int, EnvState]]) -> None:
        for env, saved in states:
            snapshot.restore(self.simulation, env, saved)
        self.simulation.report()
        self._has_ended = len(self._ended()) > 0
        self._expect_next_levels(np.array([env for env, _ in states], np.int64))

    def steer(self) -> np.ndarray:
        return guide.steer(self.simulation.world, self.simulation.rules)

    def close(self) -> None:
        self._renderer.close()

    def _ended(self) -> np.ndarray:
        return (self.simulation.world.agents["status"] != RUNNING).nonzero()[0]

    def _restart(self, envs: np.ndarray) -> None:
        numbers = self.simulation.upcoming_levels(envs, self._options.pool)
        self.simulation.start(envs, numbers, self._supply.take(numbers))
        self._expect_next_levels(envs)

    def _expect_next_levels(self, envs: np.ndarray) -> None:
        numbers = self.simulation.upcoming_levels(envs, self._options.pool)
        self._supply.expect([self._first_env + env for env in envs.tolist()], numbers)

    def _start_drawing(self, envs: np.ndarray, frames: Frames) -> None:
        self._drawing = envs, frames
        if not _DRAWN.isdisjoint(frames):
            self._renderer.start(self.simulation, envs, frames)

    def _finish_drawing(self) -> None:
        envs, frames = self._drawing
        del self._drawing
        if not _DRAWN.isdisjoint(frames):
            self._renderer.finish()
        if "rgb" in frames:
            self._overlays.draw(self.simulation.world.agents, envs, frames["rgb"])
        if "top_down" in frames:
            draw_top_down(self.simulation, envs, frames["top_down"])
        if "pose" in frames:
            frames["pose"][:, :2] = self.outcomes["position"][envs]
            frames["pose"][:, 2] = self.outcomes["yaw"][envs]
        if "velocity" in frames:
            frames["velocity"][:] = self.outcomes["velocity"][envs]

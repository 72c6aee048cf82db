"""Fill in a batch's observations from its state."""

from collections.abc import Sequence

import numpy as np

from mazelab.env import frame_stack
from mazelab.env.options import Options
from mazelab.env.probes import PROBES, fill_probes
from mazelab.env.spaces import observation_boxes
from mazelab.env.stepper import Stepper
from mazelab.render.renderer import Frames
from mazelab.render.top_down import draw_top_down
from mazelab.task.definition import Task


class Observer:
    def __init__(self, options: Options, stepper: Stepper, tasks: Sequence[Task]) -> None:
        self.boxes = observation_boxes(options)
        self._simulation, self._tasks, self.stepper = stepper.simulation, tasks, stepper
        self._has_probes = not self.boxes.keys().isdisjoint(PROBES)
        count = len(self._simulation.outcomes)
        self._stack = frame_stack.FrameStack(options, count) if options.reshapes_rgb else None
        self._job: tuple[np.ndarray, Frames, Frames] | None = None

    def observe(self, envs: np.ndarray, frames: Frames) -> None:
        self.start(envs, frames)
        self.finish()

    def start(self, envs: np.ndarray, frames: Frames) -> None:
        """Begin to take `envs[k]`'s step, if one is due, and observe it into row k."""
        drawn = frames | {"rgb": self._stack.drawn[: len(envs)]} if self._stack else frames
        self._job = envs, drawn, frames
        self.stepper.start(envs, drawn)

    def finish(self) -> None:
        assert self._job
        (envs, _, frames), self._job = self._job, None
        world, outcomes = self._simulation.world, self._simulation.outcomes
        self.stepper.finish()
        if self._stack:
            self._stack.push(envs, frames["rgb"])
        if "top_down" in frames:
            draw_top_down(self._simulation, envs, frames["top_down"])
        if "pose" in frames:
            frames["pose"][:, :2] = outcomes["position"][envs]
            frames["pose"][:, 2] = outcomes["yaw"][envs]
        if "velocity" in frames:
            frames["velocity"][:] = outcomes["velocity"][envs]
        if self._has_probes:
            fill_probes(world, self._tasks, envs, frames)

    def draw_rgb(self, envs: np.ndarray, rgb: np.ndarray) -> None:
        """Plain colour frames, whatever is observed."""
        self.stepper.run(envs, {"rgb": rgb})

    def note_step(self) -> None:
        if self._stack:
            self._stack.moves[:] = frame_stack.APPEND

    def note_reset(self, envs: np.ndarray) -> None:
        if self._stack:
            self._stack.moves[envs] = frame_stack.FILL

    def stack_of(self, env: int) -> np.ndarray | None:
        return self._stack.kept[env] if self._stack and len(self._stack.kept) else None

    def restore_stack(self, env: int, stack: np.ndarray | None) -> None:
        """Without one, the stack starts again from the next frame."""
        if self._stack:
            self._stack.moves[env] = (
                frame_stack.FILL if stack is None else frame_stack.REPLACE_NEWEST
            )
            if stack is not None:
                self._stack.kept[env] = stack

    def abandon(self) -> None:
        self.stepper.cancel()
        self._job = None

    def close(self) -> None:
        self.stepper.close()

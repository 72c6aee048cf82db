"""Envs that live in this process: their simulation, their levels and their observations."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from mazelab.env.first_start import compiling_ahead
from mazelab.env.frame_stack import APPEND, FILL, FrameStack
from mazelab.env.observations import (
    OBSERVATIONS,
    OUTCOME_KEYS,
    Readings,
    new_frames,
    observation_spaces,
    select_rows,
)
from mazelab.env.options import Options
from mazelab.env.schedule import ResetRequest
from mazelab.env.snapshot import Saved
from mazelab.env.stepper import Stepper
from mazelab.level.plan import Plan
from mazelab.level.store.supply import LevelSupply
from mazelab.render.choice import RendererChoice, make_renderer
from mazelab.render.cpu.renderer import CpuRenderer
from mazelab.render.renderer import Frames
from mazelab.sim import oracle, saved
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import NONE, RUNNING
from mazelab.task.definition import Task


class TerminalObs(NamedTuple):
    """The last observations and outcomes of episodes that were reset in the same step."""

    envs: np.ndarray  # as the whole vector env numbers them
    frames: Frames
    outcomes: np.ndarray


class Batch:
    """`envs` is its slice of the whole vector env. Its methods number those envs from 0."""

    def __init__(
        self,
        options: Options,
        envs: slice,
        supply: LevelSupply,
        choice: RendererChoice,
        worker: int = 0,
    ) -> None:
        self.options, self._supply, self._first_env = options, supply, envs.start
        self._all = np.arange(envs.stop - envs.start)
        self.simulation = Simulation(len(self._all), options.action_repeat)
        self.simulation.world.agents["next_task"] = (envs.start + self._all) % len(options.tasks)
        self.outcomes = self.simulation.outcomes
        threads = max(options.threads // max(options.workers, 1), 1)
        renderer = make_renderer(choice, worker, options.render_config)
        self.stepper = Stepper(self.simulation, renderer, threads)

        # Writing to a memoryview takes a fraction of the time that writing to an array does.
        self._control = self.simulation.steps.controls.data.cast("B")
        self._is_due = self.simulation.steps.is_due.data

        self.spaces = observation_spaces(options)
        self._readers = {name: read for name in self.spaces if (read := OBSERVATIONS[name].read)}
        self._stack = FrameStack(options, len(self._all)) if options.reshapes_rgb else None
        self._frames: Frames = {}  # of the step that is under way

        self.tasks: list[Task] = []
        self._listed_levels = np.array(options.levels, np.int64)
        self._next_plans: list[Plan | None] = [None] * len(self._all)
        self._any_ended = False
        self._is_consistent = True  # False while an env has a new level and its old state
        for task in options.tasks:
            self.add_task(task)

    def add_task(self, task: Task) -> None:
        self._supply.add_source(len(self.tasks), self.options.level_source(task))
        self.simulation.add_task(task.ruleset, self.options.tick_limit(task))
        self.tasks.append(task)

    def set_step_limit(self, steps: int | None) -> None:
        self.options = self.options.with_step_limit(steps)
        for number, task in enumerate(self.tasks):
            self.simulation.rules["tick_limit"][number] = self.options.tick_limit(task)

    def set_next(self, requests: Mapping[int, ResetRequest]) -> None:
        """Keep each request's task, level and plan for its env's next reset."""
        agents = self.simulation.world.agents
        for env, request in requests.items():
            agents["next_task"][env] = request.task
            agents["next_level"][env] = NONE if request.level is None else request.level
            self._next_plans[env] = request.plan
        self._prefetch_levels(np.fromiter(requests, np.int64))

    def reset(self, requests: Mapping[int, ResetRequest]) -> None:
        """The requests are not kept, so a reset that fails leaves no trace on the next."""
        if self.simulation.is_compiled:
            self._reset(requests)
            return
        on_cpu = isinstance(self.stepper.renderer, CpuRenderer)
        with compiling_ahead(self.options.render_config, self.spaces if on_cpu else ()):
            self._reset(requests)
            self.stepper.run(self._all[:0], {})  # Stepping no envs compiles the step.

    def _reset(self, requests: Mapping[int, ResetRequest]) -> None:
        simulation, supply, envs = self.simulation, self._supply, np.fromiter(requests, np.int64)
        for env, request in requests.items():
            if request.seed is not None:
                simulation.seed(env, request.seed % (1 << 64))
        ids, plans = [], []
        for (env, request), (task, drawn) in zip(
            requests.items(), self._upcoming(envs), strict=True
        ):
            ids.append((task, drawn if request.level is None else request.level))
            plans.append(request.plan or (self._next_plans[env] if request.level is None else None))
        pairs = list(zip(ids, plans, strict=True))
        supplied = iter(supply.take([level for level, plan in pairs if not plan]))
        levels = [supply.build(level, plan) if plan else next(supplied) for level, plan in pairs]

        self._is_consistent = False
        ticks = [request.elapsed_ticks for request in requests.values()]
        offsets = [plan.offset if plan else None for plan in plans]
        simulation.start(envs, levels, [number for _, number in ids], ticks, offsets)
        if self._stack:
            self._stack.moves[envs] = FILL
        for env in requests:
            self._next_plans[env] = None
        self._is_consistent = True
        self._prefetch_levels(envs)

    def start_step(self, controls: np.ndarray, frames: Frames) -> None:
        """Start to step and draw. Envs that ended in an earlier step are reset instead."""
        if self._stack:
            self._stack.moves[:] = APPEND
        ended = self._reset_ended() if self._any_ended else None
        self.simulation.order_step(controls, resting=ended)
        self._frames = frames
        self.stepper.start(self._all, self._to_draw(self._all, frames))

    def finish_step(self) -> TerminalObs | None:
        frames, self._frames = self._frames, {}
        self.stepper.finish()
        self._read(self._all, frames)
        self._any_ended = self.simulation.steps.any_ended[0]
        if self._any_ended and self.options.autoreset_mode is AutoresetMode.SAME_STEP:
            return self._swap_in_first_observations(frames)
        return None

    def step_one(self, control: bytes, frames: Frames) -> None:
        """For a batch of one running env: step it, and fill in these frames, on this thread."""
        self._control[:], self._is_due[0] = control, True
        if self._stack:
            self._stack.moves[0] = APPEND
            self.observe(frames)
            return
        self.stepper.run(self._all, frames)
        if self._readers:
            self._read(self._all, frames)

    def observe(self, frames: Frames, envs: np.ndarray | None = None) -> None:
        envs = self._all if envs is None else envs
        self._draw(envs, self._to_draw(envs, frames))
        self._read(envs, frames)

    def draw_rgb(self) -> np.ndarray:
        """Plain colour frames, whatever is observed."""
        rgb = np.empty((len(self._all), self.options.height, self.options.width, 3), np.uint8)
        self._draw(self._all, {"rgb": rgb})
        return rgb

    def capture(self, envs: Iterable[int]) -> list[Saved]:
        return [
            Saved(
                saved.capture(self.simulation, env),
                self._stack.capture(env) if self._stack else None,
                self._next_plans[env],
            )
            for env in envs
        ]

    def restore(self, states: Mapping[int, Saved]) -> None:
        self._is_consistent = False
        for env, (state, stack, next_plan) in states.items():
            saved.restore(self.simulation, env, state)
            if self._stack:
                self._stack.restore(env, stack)
            self._next_plans[env] = next_plan
        self.simulation.report(envs := np.fromiter(states, np.int64))
        self._is_consistent = self._any_ended = True
        self._prefetch_levels(envs)

    def steer(self, finest_turn: float, to: np.ndarray | None) -> np.ndarray:
        """`to` has a destination for each env of the whole vector env."""
        own = None if to is None else to[self._first_env + self._all]
        return oracle.steer(self.simulation, finest_turn, own, self.options.action_set.can_bend)

    def recover(self) -> bool:
        """Stop what an interruption left under way, and return whether the episodes can go on."""
        self.stepper.cancel()
        # An interrupted step has advanced either every env or none of them.
        self.simulation.steps.is_due.fill(False)
        self._frames, self._any_ended = {}, True
        return self._is_consistent

    def close(self) -> None:
        self.stepper.close()

    def _draw(self, envs: np.ndarray, frames: Frames) -> None:
        if len(envs) == 1:
            self.stepper.run(envs, frames)
        else:
            self.stepper.start(envs, frames)
            self.stepper.finish()

    def _to_draw(self, envs: np.ndarray, frames: Frames) -> Frames:
        return frames | {"rgb": self._stack.drawn[: len(envs)]} if self._stack else frames

    def _read(self, envs: np.ndarray, frames: Frames) -> None:
        """Fill in all that the renderer does not."""
        if self._stack:
            self._stack.push(envs, frames["rgb"])
        if self._readers:
            readings = Readings(self.simulation, self.tasks, envs, self.spaces)
            for name, read in self._readers.items():
                frames[name][...] = read(readings)

    def _reset_ended(self) -> np.ndarray:
        ended = (self.simulation.world.agents["status"] != RUNNING).nonzero()[0]
        if len(ended):
            self.reset(dict.fromkeys(ended.tolist(), ResetRequest()))
        self._any_ended = False
        return ended

    def _swap_in_first_observations(self, frames: Frames) -> TerminalObs:
        """Reset the envs that have just ended. Their rewards and flags stay in `outcomes`."""
        outcomes = self.outcomes.copy()
        ended = self._reset_ended()
        last = TerminalObs(self._first_env + ended, select_rows(frames, ended), outcomes[ended])
        self.observe(first := new_frames(self.spaces, len(ended)), ended)
        for name, array in frames.items():
            array[ended] = first[name]
        for field in OUTCOME_KEYS:
            self.outcomes[field][ended] = last.outcomes[field]
        return last

    def _upcoming(self, envs: np.ndarray) -> list[tuple[int, int]]:
        return self.simulation.upcoming_levels(envs, self.options.pool, self._listed_levels)

    def _prefetch_levels(self, envs: np.ndarray) -> None:
        self._supply.expect((self._first_env + envs).tolist(), self._upcoming(envs))

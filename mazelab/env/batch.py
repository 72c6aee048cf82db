"""Envs that live in this process: their simulation, their levels and their renderer."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from mazelab.env.observer import Observer
from mazelab.env.options import Options
from mazelab.env.resets import Start
from mazelab.env.snapshot import Saved
from mazelab.env.spaces import new_frames
from mazelab.env.stepper import Stepper
from mazelab.level.plan import Plan
from mazelab.level.store.supply import LevelSupply
from mazelab.render.renderer import Frames, Renderer
from mazelab.sim import oracle, saved
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import NONE, RUNNING
from mazelab.task.definition import Task


class Finals(NamedTuple):
    """The last observations and outcomes of episodes that were reset in the same step."""

    envs: np.ndarray
    frames: Frames
    outcomes: np.ndarray


class Group(Protocol):
    """Envs that step together, here or in workers. They are numbered from 0."""

    outcomes: np.ndarray  # OUTCOME

    def add_task(self, task: Task) -> None: ...

    def set_next(self, starts: Sequence[Start]) -> None:
        """Keep each one's task, level and plan for its env's next reset."""

    def reset(self, starts: Sequence[Start]) -> None: ...

    def start_step(self, controls: np.ndarray, frames: Frames, resets_at_once: bool) -> None:
        """Start to step and draw. Envs that ended in an earlier step are reset instead."""

    def finish_step(self) -> Finals | None: ...

    def observe(self, frames: Frames) -> None: ...

    def capture(self, envs: Sequence[int]) -> list[Saved]: ...

    def restore(self, states: Sequence[tuple[int, Saved]]) -> None: ...

    def steer(self, finest_turn: float) -> np.ndarray: ...


class Batch(Group):
    """`envs` is this batch's slice of the whole env, whose batches may share a supply."""

    def __init__(
        self,
        options: Options,
        envs: slice,
        renderer: Renderer,
        supply: LevelSupply,
        threads: int = 1,
    ) -> None:
        self._everyone = np.arange(envs.stop - envs.start)
        self.simulation = Simulation(len(self._everyone), options.action_repeat)
        self.outcomes = self.simulation.outcomes
        dealt = (envs.start + self._everyone) % len(options.tasks)
        self.simulation.world.agents["next_task"] = dealt
        self._tasks: list[Task] = []
        self.observer = Observer(options, Stepper(self.simulation, renderer, threads), self._tasks)
        self._options, self._supply, self._first_env = options, supply, envs.start
        self._listed = np.array(options.levels, np.int64)
        self._next_plans: list[Plan | None] = [None] * len(self._everyone)
        self._frames_to_mend: Frames | None = None  # of a step that resets at once
        self._has_ended = False
        self._is_whole = True  # False while an env has a new level and its old state
        for task in options.tasks:
            self.add_task(task)

    def add_task(self, task: Task) -> None:
        self._supply.add_source(len(self._tasks), self._options.level_source(task))
        self.simulation.add_task(task.ruleset, self._options.tick_limit(task))
        self._tasks.append(task)

    def set_next(self, starts: Sequence[Start]) -> None:
        agents = self.simulation.world.agents
        for start in starts:
            agents["next_level"][start.env] = NONE if start.level is None else start.level
            self._next_plans[start.env] = start.plan
            if start.task is not None:
                agents["next_task"][start.env] = start.task
        self._expect_next_levels(np.array([start.env for start in starts], np.int64))

    def reset(self, starts: Sequence[Start]) -> None:
        for start in starts:
            if start.seed is not None:
                self.simulation.seed(start.env, start.seed % (1 << 64))
        self._restart(np.array([start.env for start in starts], np.int64), starts)

    def start_step(self, controls: np.ndarray, frames: Frames, resets_at_once: bool) -> None:
        waiting = self._ended() if self._has_ended else None
        self.observer.note_step()
        if waiting is not None and len(waiting):
            self._restart(waiting)
        self._frames_to_mend = frames if resets_at_once else None
        self.simulation.order_step(controls, resting=waiting)
        self.observer.start(self._everyone, frames)

    def finish_step(self) -> Finals | None:
        frames, self._frames_to_mend = self._frames_to_mend, None
        self.observer.finish()
        self._has_ended = self.simulation.steps.any_ended[0]
        return self._restart_ended(frames) if frames and self._has_ended else None

    def observe(self, frames: Frames) -> None:
        self.observer.observe(self._everyone, frames)

    def capture(self, envs: Sequence[int]) -> list[Saved]:
        return [
            Saved(
                saved.capture(self.simulation, env),
                self.observer.stack_of(env),
                self._next_plans[env],
            )
            for env in envs
        ]

    def restore(self, states: Sequence[tuple[int, Saved]]) -> None:
        envs = np.array([env for env, _ in states], np.int64)
        self._is_whole = False
        for env, (state, stack, next_plan) in states:
            saved.restore(self.simulation, env, state)
            self.observer.restore_stack(env, stack)
            self._next_plans[env] = next_plan
        self.simulation.report(envs)
        self._is_whole, self._has_ended = True, len(self._ended()) > 0
        self._expect_next_levels(envs)

    def steer(self, finest_turn: float) -> np.ndarray:
        return oracle.steer(self.simulation, finest_turn)

    def abandon(self) -> bool:
        """Settle down after an interruption, and say whether the episodes can go on."""
        self.observer.abandon()
        self.simulation.steps.is_due.fill(False)  # Either all were taken, or none.
        self._frames_to_mend, self._has_ended = None, True
        return self._is_whole

    def close(self) -> None:
        self.observer.close()

    def _ended(self) -> np.ndarray:
        return (self.simulation.world.agents["status"] != RUNNING).nonzero()[0]

    def _restart_ended(self, frames: Frames) -> Finals:
        """Put the next episodes' first observations in place of the last ones."""
        ended = self._ended()
        last = {name: array[ended] for name, array in frames.items()}
        finals = Finals(ended, last, self.outcomes[ended])
        self._restart(ended)
        self._has_ended = False
        self.observer.observe(ended, first := new_frames(self.observer.boxes, len(ended)))
        for name, array in frames.items():
            array[ended] = first[name]
        for field in ("reward", "terminated", "truncated"):
            self.outcomes[field][ended] = finals.outcomes[field]
        return finals

    def _restart(self, envs: np.ndarray, starts: Sequence[Start] = ()) -> None:
        """What `starts` ask for is not kept, so a reset that fails leaves no trace on the next."""
        simulation, supply = self.simulation, self._supply
        starts = starts or [Start(env) for env in envs.tolist()]
        upcoming = simulation.upcoming_levels(envs, self._options.pool, self._listed)
        tickets = [
            (task, level if start.level is None else start.level)
            for start, (task, level) in zip(starts, upcoming, strict=True)
        ]
        plans = [s.plan or (self._next_plans[s.env] if s.level is None else None) for s in starts]
        pairs = list(zip(tickets, plans, strict=True))
        supplied = iter(supply.take([ticket for ticket, plan in pairs if not plan]))
        levels = [supply.build(ticket, plan) if plan else next(supplied) for ticket, plan in pairs]

        self._is_whole = False
        ticks = [start.elapsed_ticks for start in starts]
        offsets = [plan.offset if plan else None for plan in plans]
        simulation.start(envs, levels, [number for _, number in tickets], ticks, offsets)
        self.observer.note_reset(envs)
        for start in starts:
            self._next_plans[start.env] = None
        self._is_whole = True
        self._expect_next_levels(envs)

    def _expect_next_levels(self, envs: np.ndarray) -> None:
        wanted = self.simulation.upcoming_levels(envs, self._options.pool, self._listed)
        self._supply.expect([self._first_env + env for env in envs.tolist()], wanted)

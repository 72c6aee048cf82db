"""A group of envs that workers step as one batch."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from mazelab.env.batch import Finals, Group
from mazelab.env.lender import Lender
from mazelab.env.resets import Start
from mazelab.env.snapshot import Saved
from mazelab.env.workers.link import Links
from mazelab.env.workers.shared import Shared
from mazelab.env.workers.worker import Order, Part
from mazelab.render.renderer import Frames
from mazelab.task.definition import Task

T = TypeVar("T")


class RemoteBatch(Group):
    def __init__(
        self, links: Links, shared: Shared, lender: Lender, group: int, split: Sequence[slice]
    ) -> None:
        first, whole = split[0].start, slice(split[0].start, split[-1].stop)
        self._links, self._lender, self._group = links, lender, group
        self._parts = [slice(part.start - first, part.stop - first) for part in split]
        self._frames, self._controls = shared.frames(whole, 0), shared.array("controls")[whole]
        self.outcomes = shared.array("outcomes")[whole]
        self._copy_to: Frames = {}

    def add_task(self, task: Task) -> None:
        self._call(Part.add_task, [task] * len(self._parts))

    def set_next(self, starts: Sequence[Start]) -> None:
        self._call(Part.set_next, self._dealt_starts(starts))

    def reset(self, starts: Sequence[Start]) -> None:
        self._call(Part.reset, self._dealt_starts(starts))

    def start_step(self, controls: np.ndarray, frames: Frames, resets_at_once: bool) -> None:
        self._controls[:] = controls
        self._ask_to_draw(Part.step_into, frames, resets_at_once)

    def finish_step(self) -> Finals | None:
        found = [(p.start, f) for p, f in zip(self._parts, self._replies(), strict=True) if f]
        if not found:
            return None
        return Finals(
            np.concatenate([first + finals.envs for first, finals in found]),
            {
                name: np.concatenate([finals.frames[name] for _, finals in found])
                for name in self._frames
            },
            np.concatenate([finals.outcomes for _, finals in found]),
        )

    def observe(self, frames: Frames) -> None:
        self._ask_to_draw(Part.observe_into, frames)
        self._replies()

    def capture(self, envs: Sequence[int]) -> list[Saved]:
        dealt = self._dealt([(env, None) for env in envs])
        replies = self._call(Part.capture, [[env for env, _ in own] for own in dealt])
        return [state for states in replies for state in states]

    def restore(self, states: Sequence[tuple[int, Saved]]) -> None:
        self._call(Part.restore, self._dealt(states))

    def steer(self, finest_turn: float) -> np.ndarray:
        return np.concatenate(self._call(Part.steer, [finest_turn] * len(self._parts)))

    def _dealt(self, items: Sequence[tuple[int, T]]) -> list[list[tuple[int, T]]]:
        """For each worker, the items of its envs, numbered as it knows them."""
        return [
            [(env - part.start, item) for env, item in items if part.start <= env < part.stop]
            for part in self._parts
        ]

    def _dealt_starts(self, starts: Sequence[Start]) -> list[list[Start]]:
        dealt = self._dealt([(start.env, start) for start in starts])
        return [[start._replace(env=env) for env, start in own] for own in dealt]

    def _call(self, method: Callable[..., T], arguments: Sequence[object]) -> list[T]:
        """`arguments` has one for each worker."""
        self._ask([Order(self._group, method, [each]) for each in arguments])
        return self._replies()

    def _ask_to_draw(self, method: Callable[..., object], frames: Frames, *more: object) -> None:
        slot = self._lender.slot_of(frames)
        self._copy_to = {} if slot else frames
        self._ask([Order(self._group, method, (slot, *more))] * len(self._parts))

    def _ask(self, orders: list[Order]) -> None:
        with self._links.closing_on_error():
            for link, order in zip(self._links, orders, strict=True):
                link.ask(order)

    def _replies(self) -> list[Any]:
        frames, self._copy_to, replies = self._copy_to, {}, []
        with self._links.closing_on_error():
            for link, part in zip(self._links, self._parts, strict=True):
                replies.append(link.reply(self._group))
                for name, array in frames.items():
                    array[part] = self._frames[name][part]  # NumPy skips a copy onto itself.
        return replies

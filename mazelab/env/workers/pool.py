"""Worker processes, and a group of envs that they step as one batch."""

import contextlib
import multiprocessing
import os
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import cloudpickle
import numpy as np

from mazelab.env.batch import Finals
from mazelab.env.lender import SLOTS, Lender
from mazelab.env.options import Options
from mazelab.env.resets import Start
from mazelab.env.vector_options import VectorOptions, split_evenly
from mazelab.env.workers.link import Link
from mazelab.env.workers.logs import Relay
from mazelab.env.workers.shared import Shared
from mazelab.env.workers.worker import Assignment, warm_kernels
from mazelab.errors import UsageError, WorkerError
from mazelab.render.base import Frames
from mazelab.render.choice import Choice
from mazelab.sim.snapshot import EnvState


class WorkerPool:
    """Each worker takes a slice of every group, so all of them work on whichever is stepping."""

    def __init__(self, options: Options, vector: VectorOptions, choice: Choice) -> None:
        if multiprocessing.current_process().daemon:
            raise UsageError("A daemon process cannot start workers: pass num_workers=0.")
        warm_kernels(options)  # Once here, rather than in every worker at the same time.
        context = multiprocessing.get_context("spawn")
        shared = Shared(
            context, options, vector.count, vector.workers, 1 + vector.copy * len(SLOTS)
        )
        self.frames, self.lender = shared.frames(slice(None), 0), Lender(shared.frames)
        self._status = shared.array("status")
        self._crew = crew = _Crew()
        self._finalizer = weakref.finalize(self, crew.close)
        splits = [split_evenly(group, vector.workers) for group in vector.groups]
        shares = [[split[number] for split in splits] for number in range(vector.workers)]
        threads = max(vector.threads // vector.workers, 1)
        with crew.closing_on_error():
            for number, slices in enumerate(shares):
                crew.links.append(Link(context, number, shared, slices, vector.worker_timeout))
            crew.relay = Relay([link.logs for link in crew.links])
            for link, slices in zip(crew.links, shares, strict=True):
                link.introduce(cloudpickle.dumps(Assignment(options, choice, threads, slices)))
            for link in crew.links:
                link.wait_until_ready()
        self.batches = [
            RemoteBatch(crew, shared, self.lender, n, split) for n, split in enumerate(splits)
        ]

    @property
    def stats(self) -> dict[str, float]:
        hits, misses, wait_seconds = map(sum, list(zip(*self._status.tolist(), strict=True))[2:])
        return {"hits": hits, "misses": misses, "wait_seconds": wait_seconds}

    def close(self) -> None:
        self._finalizer()


class _Crew:
    def __init__(self) -> None:
        self.links: list[Link] = []
        self.relay: Relay | None = None
        self._owner = os.getpid()
        self._ending: str | None = None

    @contextlib.contextmanager
    def closing_on_error(self) -> Iterator[None]:
        """After a failure or a Ctrl-C, replies are out of step with orders: stop every worker."""
        if self._ending:
            raise WorkerError(f"The workers have stopped; make a new env. Cause: {self._ending}")
        try:
            yield
        except BaseException as error:
            self._ending = str(error) or type(error).__name__
            self.close()
            raise

    def close(self) -> None:
        if os.getpid() != self._owner:  # A fork inherits the object, but not the workers.
            return
        links, self.links = self.links, []
        for link in links:
            link.dismiss()
        for link in links:
            link.close()
        if self.relay:
            self.relay.close()


class RemoteBatch:
    """Has the methods of a `Batch`."""

    def __init__(
        self, crew: _Crew, shared: Shared, lender: Lender, group: int, split: Sequence[slice]
    ) -> None:
        first, whole = split[0].start, slice(split[0].start, split[-1].stop)
        self._crew, self._lender, self._group = crew, lender, group
        self._parts = [slice(part.start - first, part.stop - first) for part in split]
        self._frames, self._controls = shared.frames(whole, 0), shared.array("controls")[whole]
        self.outcomes = shared.array("outcomes")[whole]
        self._copy_to: Frames = {}

    def reset(self, starts: Sequence[Start]) -> None:
        dealt = self._dealt([(start.env, start) for start in starts])
        self._call("reset", [[start._replace(env=env) for env, start in own] for own in dealt])

    def start_step(self, controls: np.ndarray, frames: Frames, resets_at_once: bool) -> None:
        self._controls[:] = controls
        self._ask_to_draw("step", frames, resets_at_once)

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
        self._ask_to_draw("observe", frames)
        self._replies()

    def capture(self, envs: Sequence[int]) -> list[EnvState]:
        dealt = self._dealt([(env, None) for env in envs])
        replies = self._call("capture", [[env for env, _ in own] for own in dealt])
        return [state for states in replies for state in states]

    def restore(self, states: Sequence[tuple[int, EnvState]]) -> None:
        self._call("restore", self._dealt(states))

    def steer(self) -> np.ndarray:
        return np.concatenate(self._call("steer", None))

    def close(self) -> None:
        """The pool closes the workers, which all groups share."""

    def _dealt(self, items: Sequence[tuple[int, Any]]) -> list[list[tuple[int, Any]]]:
        """For each worker, the items of its envs, numbered as it knows them."""
        return [
            [(env - part.start, item) for env, item in items if part.start <= env < part.stop]
            for part in self._parts
        ]

    def _call(self, method: str, arguments: list[Any] | None) -> list[Any]:
        self._ask(
            [(method, each) for each in arguments] if arguments else [(method,)] * len(self._parts)
        )
        return self._replies()

    def _ask_to_draw(self, method: str, frames: Frames, *arguments: Any) -> None:
        slot = self._lender.slot_of(frames)
        self._copy_to = {} if slot else frames
        self._ask([(method, slot, *arguments)] * len(self._parts))

    def _ask(self, orders: list[tuple[Any, ...]]) -> None:
        with self._crew.closing_on_error():
            for link, order in zip(self._crew.links, orders, strict=True):
                link.ask(self._group, *order)

    def _replies(self) -> list[Any]:
        frames, self._copy_to, replies = self._copy_to, {}, []
        with self._crew.closing_on_error():
            for link, part in zip(self._crew.links, self._parts, strict=True):
                replies.append(link.reply(self._group))
                for name, array in frames.items():
                    array[part] = self._frames[name][part]  # NumPy skips a copy onto itself.
        return replies

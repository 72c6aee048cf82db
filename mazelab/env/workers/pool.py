"""The backend whose batches live in worker processes."""

import contextlib
import itertools
import multiprocessing
import os
from collections.abc import Callable, Iterator, Mapping
from multiprocessing import resource_tracker
from multiprocessing.util import Finalize
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from mazelab.env.backend import Backend
from mazelab.env.batch import TerminalObs
from mazelab.env.buffers import BufferPool
from mazelab.env.observations import select_rows
from mazelab.env.options import Options, split_evenly
from mazelab.env.workers.handle import WorkerHandle
from mazelab.env.workers.shared import LEVEL_STATS, SharedArrays
from mazelab.env.workers.worker import Command, Shard, warm_kernels
from mazelab.errors import UsageError, WorkerError
from mazelab.render.choice import RendererChoice
from mazelab.render.renderer import Frames
from mazelab.support.logs import Dispatcher
from mazelab.support.processes import interrupts_deferred

R = TypeVar("R")


class WorkerPool(Backend):
    """Each worker has a shard of every group, so all of them work on whichever is stepping."""

    def __init__(self, options: Options, choice: RendererChoice) -> None:
        if multiprocessing.current_process().daemon:
            raise UsageError("A daemon process cannot start workers: pass num_workers=0.")
        warm_kernels(options)  # Once here, rather than in every worker at the same time.
        # Workers are spawned, because the parent may have loaded GL or TensorFlow, and a fork of
        # either hangs.
        context = multiprocessing.get_context("spawn")
        self._shared = shared = SharedArrays(context, options)
        self._controls, self._outcomes = shared.array("controls"), shared.array("outcomes")
        self._status = shared.array("status")
        self.buffers = BufferPool(shared.frames, options, is_shared=True)
        self._groups, self._count = options.groups, options.workers
        self.shards = [each for envs in self._groups for each in split_evenly(envs, self._count)]
        self._copy_to: dict[int, Frames] = {}  # by group, for frames outside shared memory
        self._failure, self._owner = "", os.getpid()
        self._workers: list[WorkerHandle] = []
        # This runs before multiprocessing's own exit, whose SIGTERM workers would ignore.
        Finalize(self, _stop_workers, [self._workers], exitpriority=10)

        with self._closing_on_error():
            if os.name == "posix":  # Windows has no resource tracker.
                resource_tracker.ensure_running()  # Starting it lets interrupts through again.
            handler, timeout = Dispatcher(), options.worker_timeout
            with interrupts_deferred():
                for number in range(self._count):
                    own = self.shards[number :: self._count]
                    worker = WorkerHandle(context, number, shared, own, timeout, handler)
                    self._workers.append(worker)
            for worker in self._workers:
                worker.introduce(cloudpickle.dumps((options, choice, worker.shards)))
            for worker in self._workers:
                worker.wait_until_ready()

    def _run(self, method: Callable[..., R], arguments: Mapping[int, tuple[Any, ...]]) -> list[R]:
        replies = []
        with self._closing_on_error():
            # One group at a time, since a worker cannot read a command while it writes a reply.
            for group, shards in itertools.groupby(arguments, lambda shard: shard // self._count):
                asked = {self._workers[shard % self._count]: arguments[shard] for shard in shards}
                for worker, args in asked.items():
                    worker.send(Command(group, method, args))
                replies += [worker.receive(group) for worker in asked]
        return replies

    def start_step(self, group: int, controls: np.ndarray, frames: Frames) -> None:
        self._controls[self._groups[group]] = controls
        self._start_drawing(Shard.step_into, group, frames)

    def finish_step(self, group: int) -> list[TerminalObs | None]:
        with self._closing_on_error():
            replies = [worker.receive(group) for worker in self._workers]
        if frames := self._copy_to.pop(group, None):
            for name, drawn in self._shared.frames(self._groups[group], 0).items():
                frames[name][:] = drawn  # NumPy skips a copy onto itself.
        return replies

    def observe(self, frames: Frames) -> None:
        for group, envs in enumerate(self._groups):
            self._start_drawing(Shard.observe_into, group, select_rows(frames, envs))
            self.finish_step(group)

    def outcomes(self, group: int | None = None) -> np.ndarray:
        return self._outcomes if group is None else self._outcomes[self._groups[group]]

    def level_stats(self) -> dict[str, float]:
        return {key: sum(self._status[key].tolist()) for key in LEVEL_STATS}

    def recover(self) -> bool:
        """Replies are out of step with commands, so the workers must be replaced."""
        with self._closing_on_error():  # Workers that failed are not, and this says so.
            return False

    def close(self) -> None:
        if os.getpid() == self._owner:  # A fork inherits the object, but not the workers.
            _stop_workers(self._workers)

    def _start_drawing(self, method: Callable[..., object], group: int, frames: Frames) -> None:
        if not (slot := self.buffers.slot_of(frames)):
            self._copy_to[group] = frames
        with self._closing_on_error():
            for worker in self._workers:
                worker.send(Command(group, method, (slot,)))

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        if self._failure:
            raise WorkerError(f"The workers have stopped; make a new env. Cause: {self._failure}")
        try:
            yield
        except BaseException as error:
            self._failure = str(error) if isinstance(error, WorkerError) else ""
            self.close()
            raise


def _stop_workers(workers: list[WorkerHandle]) -> None:
    for worker in workers:
        worker.dismiss()
    while workers:
        workers.pop().close()

"""Inside a worker process: step a slice of each group, on the parent's orders."""

import contextlib
import dataclasses
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import NamedTuple

import cloudpickle
import numpy as np
from numba.core import event

from mazelab.env.batch import Batch, Finals
from mazelab.env.options import Options
from mazelab.env.probes import PROBES
from mazelab.env.resets import Start
from mazelab.env.spaces import new_frames
from mazelab.env.workers import logs
from mazelab.env.workers.shared import NOT_COMPILING, Shared
from mazelab.level.store.supply import BackgroundSupply, LevelSupply
from mazelab.render.choice import RendererChoice, make_renderer
from mazelab.sim.actions import CONTROL_COUNT, LOOK_DOWN
from mazelab.support.processes import follow_parent
from mazelab.task.load import load_task


class Assignment(NamedTuple):
    options: Options
    choice: RendererChoice
    threads: int
    slices: list[slice]  # of the whole vector env, one per group


class Order(NamedTuple):
    """Call a method of `Part` on this worker's part of a group."""

    group: int
    method: Callable[..., object]
    arguments: Sequence[object]


class Failure(NamedTuple):
    traceback: str


class Part(Batch):
    """A batch whose controls, outcomes and frames are in shared memory."""

    def share(self, shared: Shared, envs: slice) -> None:
        self._controls = shared.array("controls")[envs]
        self._shared = shared.array("outcomes")[envs]
        self._slots = [shared.frames(envs, slot) for slot in range(shared.slots)]

    def step_into(self, slot: int, resets_at_once: bool) -> Finals | None:
        self.start_step(self._controls, self._slots[slot], resets_at_once)
        return self.finish_step()

    def observe_into(self, slot: int) -> None:
        self.observe(self._slots[slot])

    def publish(self) -> None:
        self._shared.view(np.uint8)[:] = self.outcomes.view(np.uint8)  # Faster than by field.


def warm_kernels(options: Options) -> None:
    """Compile or load what stepping needs, without calling the user's generator."""
    seen = tuple(name for name in options.observations if name not in PROBES) or ("pose",)
    task = load_task({"scene": options.tasks[0].table.get("scene", {})})
    options = dataclasses.replace(options, tasks=(task,), observations=seen, width=16, height=16)
    renderer = make_renderer(RendererChoice("cpu", ""), 0, options.render_config)
    batch = Batch(options, slice(0, 1), renderer, LevelSupply(None))
    batch.reset([Start(0, seed=0)])
    frames = new_frames(batch.observer.boxes, 1)
    controls = np.zeros((1, CONTROL_COUNT), np.float32)
    controls[:, LOOK_DOWN] = options.action_set.can_pitch  # Pitched frames have their own kernel.
    batch.start_step(controls, frames, False)
    batch.finish_step()


def main(number: int, orders: Connection, log_end: Connection, level: int, shared: Shared) -> None:
    follow_parent()
    # Slurm signals the whole job, and the parent may need its workers to save a checkpoint.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    logs.send_to(log_end, number, level)
    sys.setswitchinterval(2e-4)  # Compiling ahead must hand the GIL back to stepping quickly.
    with contextlib.suppress(AttributeError, OSError):
        # On waking, do not push the parent off its core before it has woken the other workers.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        worker = _Worker(number, cloudpickle.loads(orders.recv()), shared)
        orders.send(None)
        while (order := orders.recv()) is not None:
            orders.send(worker.run(order))
        worker.close()
    except (EOFError, ConnectionError):
        pass  # The parent has gone.
    except Exception:
        orders.send(Failure(traceback.format_exc()))


class _Worker(event.Listener):
    """It listens to numba, whose compiling can take long and is no hang."""

    def __init__(self, number: int, assignment: Assignment, shared: Shared) -> None:
        options, choice, threads, slices = assignment
        self._status = shared.array("status")[number]
        event.register("numba:compiler_lock", self)
        warm_kernels(options)
        self._supply = BackgroundSupply(options.cache_dir, self._watch)
        self._parts = []
        for envs in slices:
            renderer = make_renderer(choice, number, options.render_config)
            self._parts.append(Part(options, envs, renderer, self._supply, threads))
            self._parts[-1].share(shared, envs)

    def run(self, order: Order) -> object:
        part = self._parts[order.group]
        reply = order.method(part, *order.arguments)
        part.publish()
        for key, value in self._supply.stats.items():
            self._status[key] = value
        return reply

    def close(self) -> None:
        self._supply.close()
        for part in self._parts:
            part.close()

    def on_start(self, _: event.Event) -> None:
        self._status["kernels"] += 1

    def on_end(self, _: event.Event) -> None:
        self._status["progress"] += 1
        self._status["kernels"] -= 1

    def _watch(self, level: int | None) -> None:
        self._status["compiling"] = NOT_COMPILING if level is None else level
        self._status["progress"] += 1

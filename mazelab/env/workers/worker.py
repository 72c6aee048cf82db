"""Inside a worker process: step a slice of each group, on the parent's orders."""

import contextlib
import dataclasses
import os
import sys
import traceback
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from mazelab._common.processes import follow_parent
from mazelab.env.batch import Batch
from mazelab.env.options import Options
from mazelab.env.resets import Start
from mazelab.env.spaces import new_frames
from mazelab.env.workers import logs
from mazelab.env.workers.shared import NOT_COMPILING, Shared
from mazelab.level.store.supply import BackgroundSupply, LevelSupply
from mazelab.render.choice import Choice, make_renderer
from mazelab.sim.actions import CONTROL_COUNT
from mazelab.task import Task


class Assignment(NamedTuple):
    options: Options
    choice: Choice
    threads: int
    slices: list[slice]  # of the whole vector env, one per group


class Failure(NamedTuple):
    traceback: str


def warm_kernels(options: Options) -> None:
    """Compile or load what stepping needs, without calling the user's generator."""
    options = dataclasses.replace(options, task=Task(), width=16, height=16)
    renderer = make_renderer(Choice("cpu", ""), 0, options.optics, threads=1)
    batch = Batch(options, 1, renderer, LevelSupply(options.level_source(), None), first_env=0)
    batch.reset([Start(0, seed=0)])
    batch.start_step(np.zeros((1, CONTROL_COUNT), np.float32), new_frames(batch.boxes, 1), False)
    batch.finish_step()


def main(
    number: int, orders: Connection, log_pipe: Connection, log_level: int, shared: Shared
) -> None:
    follow_parent()
    logs.send_to(log_pipe, number, log_level)
    sys.setswitchinterval(2e-4)  # Compiling ahead must hand the GIL back to stepping quickly.
    with contextlib.suppress(AttributeError, OSError):
        # On waking, do not push the parent off its core before it has woken the other workers.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        worker = _Worker(number, cloudpickle.loads(orders.recv()), shared)
        orders.send(None)
        while (order := orders.recv()) is not None:
            orders.send(worker.obey(*order))
        worker.close()
    except (EOFError, ConnectionError):
        pass  # The parent has gone.
    except Exception:
        orders.send(Failure(traceback.format_exc()))


class _Worker:
    def __init__(self, number: int, assignment: Assignment, shared: Shared) -> None:
        options, choice, threads, slices = assignment
        warm_kernels(options)
        self._status = shared.array("status")[number]
        self._supply = BackgroundSupply(options.level_source(), options.cache_dir, self._watch)
        self._parts = []
        for envs in slices:
            renderer = make_renderer(choice, number, options.optics, threads)
            batch = Batch(options, envs.stop - envs.start, renderer, self._supply, envs.start)
            controls, outcomes = shared.array("controls")[envs], shared.array("outcomes")[envs]
            slots = [shared.frames(envs, slot) for slot in range(shared.slots)]
            self._parts.append((batch, controls, outcomes, slots))

    def obey(self, group: int, method: str, *arguments: Any) -> Any:
        batch, controls, outcomes, slots = self._parts[group]
        if method == "step":
            batch.start_step(controls, slots[arguments[0]], arguments[1])
            reply = batch.finish_step()
        elif method == "observe":
            batch.observe(slots[arguments[0]])
            reply = None
        else:
            reply = getattr(batch, method)(*arguments)
        outcomes.view(np.uint8)[:] = batch.outcomes.view(np.uint8)  # Faster than field by field.
        for key, value in self._supply.stats.items():
            self._status[key] = value
        return reply

    def close(self) -> None:
        self._supply.close()
        for batch, *_ in self._parts:
            batch.close()

    def _watch(self, level: int | None) -> None:
        self._status["compiling"] = NOT_COMPILING if level is None else level
        self._status["progress"] += 1

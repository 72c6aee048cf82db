"""Inside a worker process: run the parent's commands on a shard of each group."""

import contextlib
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from typing import NamedTuple

import cloudpickle
import numpy as np
from numba.core import event

from mazelab.env.batch import Batch, TerminalObs
from mazelab.env.observations import OBSERVATIONS, new_frames
from mazelab.env.options import Options
from mazelab.env.schedule import ResetRequest
from mazelab.env.workers.shared import NOT_COMPILING, SharedArrays
from mazelab.level.store.supply import BackgroundSupply, LevelSupply
from mazelab.render.choice import RendererChoice
from mazelab.sim.actions import CONTROL_COUNT, LOOK_DOWN
from mazelab.support.logs import send_records_to
from mazelab.support.processes import follow_parent
from mazelab.task.load import load_task


class Command(NamedTuple):
    """Call a method of `Shard` on this worker's shard of a group."""

    group: int
    method: Callable[..., object]
    arguments: Sequence[object]


class Failure(NamedTuple):
    traceback: str


class Shard(Batch):
    """A worker's batch, whose controls, outcomes and frames are in shared memory."""

    def share(self, shared: SharedArrays, envs: slice) -> None:
        self._controls = shared.array("controls")[envs]
        self._shared = shared.array("outcomes")[envs]
        self._slots = [shared.frames(envs, slot) for slot in range(shared.slots)]

    def step_into(self, slot: int) -> TerminalObs | None:
        self.start_step(self._controls, self._slots[slot])
        return self.finish_step()

    def observe_into(self, slot: int) -> None:
        self.observe(self._slots[slot])

    def publish(self) -> None:
        self._shared.view(np.uint8)[:] = self.outcomes.view(np.uint8)  # Faster than by field.


class LogPipe:
    """A queue for one worker alone, so that one that is killed holds no lock that others need."""

    def __init__(self, end: Connection) -> None:
        self._end = end

    def put_nowait(self, record: logging.LogRecord) -> None:
        self._end.send(record)

    def get(self, block: bool = True) -> logging.LogRecord | None:
        """None, which stops a listener, once the worker has gone."""
        try:
            return self._end.recv()
        except (EOFError, OSError):
            self._end.close()
            return None


def warm_kernels(options: Options) -> None:
    """Compile or load what stepping needs, without calling the user's generator."""
    drawn = tuple(name for name in options.observations if not OBSERVATIONS[name].read)
    task = load_task({"scene": options.tasks[0].table.get("scene", {})})
    small = {"tasks": (task,), "observations": drawn or ("pose",), "width": 16, "height": 16}
    options = options.for_one_env().model_copy(update=small)
    batch = Batch(options, slice(0, 1), LevelSupply(None), RendererChoice("cpu", ""))
    batch.reset({0: ResetRequest(seed=0)})
    controls = np.zeros((1, CONTROL_COUNT), np.float32)
    controls[:, LOOK_DOWN] = options.action_set.can_pitch  # Pitched frames have their own kernel.
    batch.start_step(controls, new_frames(batch.spaces, 1))
    batch.finish_step()


def main(
    number: int, commands: Connection, logs: Connection, level: int, shared: SharedArrays
) -> None:
    follow_parent()
    # Slurm signals the whole job, and the parent may need its workers to save a checkpoint.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    handler = QueueHandler(LogPipe(logs))
    handler.setFormatter(logging.Formatter(f"[worker {number}] %(message)s"))
    send_records_to(handler, level)
    sys.setswitchinterval(2e-4)  # Compiling ahead must hand the GIL back to stepping quickly.
    with contextlib.suppress(AttributeError, OSError):
        # On waking, do not push the parent off its core before it has woken the other workers.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        worker = _Worker(number, shared, *cloudpickle.loads(commands.recv()))
        commands.send(None)
        while (command := commands.recv()) is not None:
            commands.send(worker.run(command))
        worker.close()
    except (EOFError, ConnectionError):
        pass  # The parent has gone.
    except Exception:
        commands.send(Failure(traceback.format_exc()))


class _Worker(event.Listener):
    """It listens to numba, whose compiling can take long and is no hang."""

    def __init__(
        self,
        number: int,
        shared: SharedArrays,
        options: Options,
        choice: RendererChoice,
        own: list[slice],
    ) -> None:
        self._status = shared.array("status")[number]
        event.register("numba:compiler_lock", self)
        warm_kernels(options)
        self._supply = BackgroundSupply(options.cache_dir, self._watch)
        self._shards = [Shard(options, envs, self._supply, choice, number) for envs in own]
        for shard, envs in zip(self._shards, own, strict=True):
            shard.share(shared, envs)

    def run(self, command: Command) -> object:
        shard = self._shards[command.group]
        reply = command.method(shard, *command.arguments)
        shard.publish()
        for key, value in self._supply.stats.items():
            self._status[key] = value
        return reply

    def close(self) -> None:
        self._supply.close()
        for shard in self._shards:
            shard.close()

    def on_start(self, _: event.Event) -> None:
        self._status["kernels"] += 1

    def on_end(self, _: event.Event) -> None:
        self._status["progress"] += 1
        self._status["kernels"] -= 1

    def _watch(self, level: int | None) -> None:
        self._status["compiling"] = NOT_COMPILING if level is None else level
        self._status["progress"] += 1

"""Start the worker processes, and divide the envs among them."""

import multiprocessing
import os
from multiprocessing import resource_tracker
from multiprocessing.util import Finalize

import cloudpickle

from mazelab.env.lender import SLOTS, Lender
from mazelab.env.options import Options
from mazelab.env.vector_options import VectorOptions, split_evenly
from mazelab.env.workers.link import Link, Links
from mazelab.env.workers.remote import RemoteBatch
from mazelab.env.workers.shared import LEVEL_STATS, Shared
from mazelab.env.workers.worker import Assignment, warm_kernels
from mazelab.errors import UsageError
from mazelab.render.choice import RendererChoice
from mazelab.support.logs import Dispatcher
from mazelab.support.processes import interrupts_deferred


class WorkerPool:
    """Each worker takes a slice of every group, so all of them work on whichever is stepping."""

    def __init__(self, options: Options, vector: VectorOptions, choice: RendererChoice) -> None:
        if multiprocessing.current_process().daemon:
            raise UsageError("A daemon process cannot start workers: pass num_workers=0.")
        warm_kernels(options)  # Once here, rather than in every worker at the same time.
        # The parent may have loaded GL or TensorFlow, and a fork of either hangs.
        context = multiprocessing.get_context("spawn")
        slots = 1 + vector.copy * len(SLOTS)
        shared = Shared(context, options, vector.count, vector.workers, slots)
        self.frames = shared.frames(slice(None), 0)
        self.lender = Lender(shared.frames, is_shared=True)
        self.is_spent = False
        self._status = shared.array("status")
        self._links = links = Links()
        # This runs before multiprocessing's own exit, whose SIGTERM workers would ignore.
        Finalize(self, links.close, exitpriority=10)

        splits = [split_evenly(group, vector.workers) for group in vector.groups]
        shares = [[split[number] for split in splits] for number in range(vector.workers)]
        threads, handler = max(vector.threads // vector.workers, 1), Dispatcher()
        with links.closing_on_error():
            if os.name == "posix":  # Windows has no resource tracker.
                resource_tracker.ensure_running()  # Starting it lets interrupts through again.
            with interrupts_deferred():
                for number, slices in enumerate(shares):
                    links.append(
                        Link(context, number, shared, slices, vector.worker_timeout, handler)
                    )
            for link, slices in zip(links, shares, strict=True):
                link.introduce(cloudpickle.dumps(Assignment(options, choice, threads, slices)))
            for link in links:
                link.wait_until_ready()
        self.groups = [RemoteBatch(links, shared, self.lender, *pair) for pair in enumerate(splits)]

    @property
    def stats(self) -> dict[str, float]:
        return {key: sum(self._status[key].tolist()) for key in LEVEL_STATS}

    def settle(self) -> bool:
        """Replies are out of step with orders, so the workers go. A failure is still reported."""
        self.is_spent = not self._links.failure
        self.close()
        return not self.is_spent

    def close(self) -> None:
        self._links.close()

"""A run's learners as actors on a Ray cluster."""

import contextlib
import logging
import os
import threading
import time
from pathlib import Path
from typing import Any

from mazelab import MazeLabError, WorkerError
from mazelab_agents.runs import cluster
from mazelab_agents.runs.learners import POLL_SECONDS, ShouldStop, Work, show_messages
from mazelab_agents.runs.plan import Run
from mazelab_agents.runs.team import MpiTeam

log = logging.getLogger(__name__)

_PLACING_SECONDS = 600
_NOTICE_SECONDS = 5


def on_ray(ray: Any, work: Work, run: Run, should_stop: ShouldStop) -> str | None:
    """An `Attempt`. All are placed at once, so that two runs cannot each hold half of a cluster."""
    from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

    count, nodes = run.config.learners, cluster.living_nodes(ray)
    needed = cluster.shared_out(cluster.reservation(run.config.share(), nodes), count, nodes)
    group, actors = ray.util.placement_group([needed] * count, strategy="PACK"), []
    try:
        started = time.monotonic()
        while not group.wait(_NOTICE_SECONDS):
            if should_stop() or cluster.living_nodes(ray) != nodes:
                return "The cluster has changed."
            if time.monotonic() > started + _PLACING_SECONDS:
                raise WorkerError(f"The cluster found no room for {count} learners in ten minutes.")
            log.info("Waiting for room on the cluster.")
        placed = PlacementGroupSchedulingStrategy(group)
        options = cluster.task_options(needed) | {"scheduling_strategy": placed}
        actor_class = ray.remote(max_concurrency=2, **options)(_Learner)
        actors = [actor_class.remote(rank, count) for rank in range(count)]
        port = actors[0].open_port.remote()
        pending = [actor.learn.remote(work, run, port, Path.cwd()) for actor in actors]
        while pending:
            if should_stop():
                actors[0].stop.remote()
            done, pending = ray.wait(pending, timeout=10 * POLL_SECONDS)
            for failure in filter(None, ray.get(done)):
                raise failure
    except (ray.exceptions.RayActorError, ray.exceptions.ObjectLostError):
        return "A learner or its node has died."
    except ray.exceptions.RayError as error:
        raise WorkerError(f"A learner failed: {error}") from None
    finally:
        for actor in actors:
            ray.kill(actor)
        ray.util.remove_placement_group(group)
    return None


class _Learner:
    def __init__(self, rank: int, size: int) -> None:
        import ray

        self._team = MpiTeam(rank, size, ray.util.get_node_ip_address())
        self._stop = threading.Event()

    def open_port(self) -> str:
        return self._team.open_port()

    def stop(self) -> None:
        self._stop.set()

    def learn(self, work: Work, run: Run, port: str, current_folder: Path) -> Exception | None:
        """Returns a refusal instead of raising it, which Ray would wrap in a traceback."""
        show_messages(self._team.rank)
        with contextlib.suppress(OSError):  # Only relative paths in the settings need it.
            os.chdir(current_folder)
        self._team.join(port)
        try:
            if self._team.rank == 0:
                run.folder.await_release()
            work(run, self._team, self._stop.is_set)
        except (MazeLabError, OSError) as error:
            return error
        self._team.wait_for_all()
        return None

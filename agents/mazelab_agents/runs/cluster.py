"""Placing learners on a Ray cluster: an actor reserves each one's room, and starts it there."""

import contextlib
import logging
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from mazelab import MazeLabError, UsageError, WorkerError
from mazelab_agents.runs import child
from mazelab_agents.runs.mpi import LOOPBACK

log = logging.getLogger(__name__)

Resources = dict[str, float]  # by Ray's names: CPU, GPU and memory

_PLACING_SECONDS = 600
_NOTICE_SECONDS = 5


class Needs(NamedTuple):
    """Of one learner."""

    cpus: int
    wants_gpu: bool
    memory: int


class Cluster:
    def __init__(self, address: str, shows_output: bool) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError:
            raise UsageError("--ray-address needs Ray. Install it with: pip install ray") from None
        try:  # Ray reports a missing or wrong token as a ConnectionError, with the remedy.
            ray.init(address, log_to_driver=shows_output, logging_level=logging.WARNING)
        except (ConnectionError, ValueError) as error:
            raise UsageError(f"Cannot reach a Ray cluster at {address!r}: {error}") from None
        self._ray, self.close = ray, ray.shutdown
        self._placed: list[Any] = []
        self.at_once = max(int(ray.cluster_resources().get("CPU", 0)), 1)

    @contextlib.contextmanager
    def place(
        self, count: int, needs: Needs, should_stop: Callable[[], bool]
    ) -> Iterator[Sequence]:
        """All are placed at once, so that two runs cannot each hold half of a cluster."""
        from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

        ray, group = self._ray, self._reserve(count, needs, should_stop)
        if group is None:
            yield []
            return
        self._placed.append(group)
        try:
            hosts = {node["NodeID"]: node["NodeManagerAddress"] for node in ray.nodes()}
            nodes = ray.util.placement_group_table(group)["bundles_to_node_id"]
            is_spread, share = len(set(nodes.values())) > 1, group.bundle_specs[0]
            gpus, actors = share.get("GPU", 0), []
            visible = None if gpus else ""  # Ray leaves GPUs visible where none is reserved.
            for rank in range(count):
                actor = ray.remote(child.Child).options(
                    scheduling_strategy=PlacementGroupSchedulingStrategy(group, rank),
                    num_cpus=share["CPU"],
                    num_gpus=gpus,
                    memory=share.get("memory"),
                )
                host = hosts.get(nodes[rank], "") if is_spread else LOOPBACK
                actors.append(actor.remote(host, visible))
            yield [_RemoteChild(ray, actor) for actor in actors]
        finally:
            self._placed.remove(group)
            ray.util.remove_placement_group(group)  # This ends its actors too.

    def _reserve(self, count: int, needs: Needs, should_stop: Callable[[], bool]) -> Any:
        """A placement group, or None if told to stop. Waiting for our own runs has no deadline."""
        since = time.monotonic()
        while not should_stop():
            nodes = self._list_nodes()
            share = choose_share(needs, count, nodes)
            group = self._ray.util.placement_group([share] * count, strategy="PACK")
            while not group.wait(_NOTICE_SECONDS):
                if self._placed:
                    since = time.monotonic()
                if should_stop() or self._list_nodes() != nodes:
                    break
                if time.monotonic() > since + _PLACING_SECONDS:
                    raise WorkerError(f"For ten minutes there was no room for {count} × {share}.")
                if not self._placed:
                    log.info("Waiting for room on the cluster.")
            else:
                return group
            self._ray.util.remove_placement_group(group)
        return None

    def _list_nodes(self) -> list[Resources]:
        living = (node["Resources"] for node in self._ray.nodes() if node["Alive"])
        return [{name: node.get(name, 0) for name in ("CPU", "GPU", "memory")} for node in living]


def choose_share(needs: Needs, count: int, nodes: list[Resources]) -> Resources:
    """What each learner reserves. In a cluster that is too small, they share CPUs and GPUs."""
    whole_node = min(filter(None, (node["CPU"] for node in nodes)), default=1)
    gpus = int(needs.wants_gpu and any(node["GPU"] for node in nodes))
    full: Resources = {"CPU": needs.cpus or whole_node, "GPU": gpus, "memory": needs.memory}
    for sharers in range(1, count + 1):
        share = full | {k: math.floor(1000 * full[k] / sharers) / 1000 for k in ("CPU", "GPU")}
        share["CPU"] = share["CPU"] // 1 or share["CPU"]  # Ray takes fractions only below 1.
        share = {name: amount for name, amount in share.items() if amount}
        if sum(min(node[name] // share[name] for name in share) for node in nodes) >= count:
            if sharers > 1:
                log.warning("The cluster is small, so up to %d learners share a CPU.", sharers)
            return share
    raise UsageError(
        f"The cluster is too small for {count} learners, each with {full['CPU']:g} CPUs, {gpus} "
        f"GPUs and {needs.memory / 1e9:.1f} GB on one node. Add a node, and repeat the command."
    )


class _RemoteChild:
    """A `Child` in an actor. If the actor is lost, `poll` gives Ray's account of why."""

    def __init__(self, ray: Any, actor: Any) -> None:
        self._ray, self._actor = ray, actor
        self._loss: tuple[int, str] | None = None

    def start(self, assignment: child.Assignment) -> None:
        self._call("start", assignment)

    def poll(self) -> tuple[int | None, str]:
        return self._call("poll")

    def terminate(self) -> None:
        self._call("terminate")

    def close(self) -> None:
        self._call("close")

    def _call(self, method: str, *arguments: object) -> Any:
        try:
            return self._loss or self._ray.get(getattr(self._actor, method).remote(*arguments))
        except self._ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), MazeLabError):
                raise cause from None
            reason = str(error).strip().rpartition("\n")[2]
            self._loss = child.LOST, f"Ray has lost it or its node: {reason}"
            return self._loss

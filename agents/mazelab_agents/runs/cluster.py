"""Reaching a Ray cluster, and what a learner reserves there."""

import contextlib
import logging
import math
import os
from collections.abc import Iterator
from typing import Any

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.runs.resources import bytes_needed

log = logging.getLogger(__name__)

Resources = dict[str, float]  # by Ray's names: CPU, GPU and memory


@contextlib.contextmanager
def connected(address: str, shows_output: bool = False) -> Iterator[Any]:
    """Gives the `ray` module."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise UsageError("--ray-address needs Ray. Install it with: pip install ray") from None
    try:
        ray.init(address, log_to_driver=shows_output, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as error:
        raise UsageError(f"Cannot reach a Ray cluster at {address!r}: {error}") from None
    try:
        yield ray
    finally:
        ray.shutdown()


def reservation(config: Config, nodes: list[Resources]) -> Resources:
    """For these learners on one node. Ray hides every GPU from a task that has reserved none."""
    whole_node = min(filter(None, (node.get("CPU") for node in nodes)), default=1)
    cores = (config.threads + config.num_workers) * config.learners
    wants_gpu = config.renderer == "egl" or config.network != "compact"
    needed: Resources = {
        "CPU": cores if config.threads else whole_node,
        "GPU": int(wants_gpu and any(node.get("GPU") for node in nodes)),
        "memory": bytes_needed(config),
    }
    if not any(all(node.get(name, 0) >= needed[name] for name in needed) for node in nodes):
        raise UsageError(
            f"No node of the cluster has the {needed['CPU']:g} CPUs, {needed['GPU']} GPUs and "
            f"{needed['memory'] / 1e9:.1f} GB of memory that this needs in one place."
        )
    return needed


def shared_out(needed: Resources, count: int, nodes: list[Resources]) -> Resources:
    """Where the cluster is too small, as after the loss of a node, learners share CPUs and GPUs."""

    def room(each: Resources) -> float:
        return sum(min(node.get(k, 0) // each[k] for k in each if each[k]) for node in nodes)

    for sharers in range(1, count + 1):
        shares = {name: math.floor(1000 * needed[name] / sharers) / 1000 for name in ("CPU", "GPU")}
        shares["CPU"] = shares["CPU"] // 1 or shares["CPU"]  # Ray takes fractions only below 1.
        if room(needed | shares) >= count:
            if sharers > 1:
                log.warning("The cluster is small, so up to %d learners share a CPU.", sharers)
            return needed | shares
    raise UsageError(
        f"The cluster has too little memory for {count} learners of "
        f"{needed['memory'] / 1e9:.1f} GB. Add a node, and repeat the command."
    )


def living_nodes(ray: Any) -> list[Resources]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def task_options(needed: Resources) -> Resources:
    return {"num_cpus": needed["CPU"], "num_gpus": needed["GPU"], "memory": needed["memory"]}

"""Many runs, as local processes or as Ray tasks. A run that dies resumes from its checkpoint."""

import contextlib
import dataclasses
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.networks import runtime
from mazelab_agents.runs.folder import RunFolder, RunInUseError
from mazelab_agents.train import launch, runs_that_fit

log = logging.getLogger(__name__)

_USAGE_STATUS = 2  # Trying again would fail in the same way.
_LOCK_PATIENCE = 30

Ending = tuple[Config, str | None]  # a run, and why it failed if it did


def run_sweep(
    workdir: Path, configs: list[Config], jobs: int, retries: int, ray_address: str | None
) -> bool:
    """Returns whether every run has finished."""
    runtime.require("tensorflow", "tensorboard", "filelock")
    configs = list(dict.fromkeys(configs))
    for config in configs:
        RunFolder.of(workdir, config).check(config)
    todo = [c for c in configs if not RunFolder.of(workdir, c).result_file.exists()]
    log.info("%d runs, of which %d have already finished.", len(configs), len(configs) - len(todo))
    if not todo:
        return True
    if ray_address:
        endings = _on_ray(workdir, todo, retries, ray_address)
    else:
        if (fitting := min(map(runs_that_fit, todo))) < min(jobs, len(todo)):
            log.warning("Running %d at a time, since the memory holds no more.", fitting)
        endings = _locally(workdir, todo, retries, min(jobs, fitting))

    failures = 0
    for number, (config, failure) in enumerate(endings, start=1):
        failures += failure is not None
        name = RunFolder.of(Path(), config).path
        outcome = f"failed: {failure}" if failure else "finished"
        log.info("[%d/%d] %s %s", number, len(todo), name, outcome)
    return not failures


def _locally(workdir: Path, configs: list[Config], retries: int, jobs: int) -> Iterator[Ending]:
    waiting = [(config, retries) for config in configs]
    running: dict[subprocess.Popen[bytes], tuple[Config, int, IO[bytes]]] = {}
    try:
        while waiting or running:
            if waiting and len(running) < jobs:
                config, left = waiting.pop(0)
                flags = [f"--{name}={value}" for name, value in dataclasses.asdict(config).items()]
                command = [sys.executable, "-m", "mazelab", "train", f"--workdir={workdir}", *flags]
                output: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
                process = subprocess.Popen(command, stdout=output, stderr=output)
                running[process] = config, left, output
                continue
            time.sleep(0.1)
            for process in [each for each in running if each.poll() is not None]:
                config, left, output = running.pop(process)
                with output:
                    output.seek(0)
                    last_words = output.read().decode(errors="replace").strip().rpartition("\n")[2]
                if process.returncode == 0:
                    yield config, None
                elif left and process.returncode != _USAGE_STATUS:
                    log.warning("A run died with status %d; resuming it.", process.returncode)
                    waiting.insert(0, (config, left - 1))
                else:
                    yield config, f"status {process.returncode}: {last_words}"
    finally:
        for process in running:
            process.terminate()
        for process in running:
            process.wait()


def _on_ray(workdir: Path, configs: list[Config], retries: int, address: str) -> Iterator[Ending]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise UsageError("--ray-address needs Ray. Install it with: pip install ray") from None
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as error:
        raise UsageError(f"Cannot reach a Ray cluster at {address!r}: {error}") from None

    # A fresh process for each run, because TensorFlow's thread counts are fixed once set.
    task = ray.remote(max_calls=1, max_retries=retries, retry_exceptions=True)(_train)
    whole_node = min(filter(None, (n["Resources"].get("CPU") for n in ray.nodes())), default=1)

    def start(config: Config) -> Any:
        cores = config.threads + config.num_workers if config.threads else whole_node
        return task.options(num_cpus=cores).remote(workdir, config, Path.cwd())

    pending = {start(config): config for config in configs}
    try:
        while pending:
            (done,), _ = ray.wait(list(pending))
            try:
                failure = ray.get(done)
            except ray.exceptions.RayError as error:
                failure = str(error).strip().rpartition("\n")[2]
            yield pending.pop(done), failure
    finally:
        ray.shutdown()


def _train(workdir: Path, config: Config, current_folder: Path) -> str | None:
    """Returns a refusal instead of raising it, so that Ray does not retry."""
    with contextlib.suppress(OSError):  # Only relative paths in the settings need it.
        os.chdir(current_folder)
    for seconds_left in reversed(range(_LOCK_PATIENCE)):
        try:
            launch(workdir, config)
            break
        except UsageError as error:
            # The run's last process may outlive its node by a moment.
            if not (isinstance(error, RunInUseError) and seconds_left):
                return str(error)
            time.sleep(1)
    return None

"""Start or resume one run: everything that can be refused is checked before anything is written."""

import contextlib
import dataclasses
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from mazelab import UsageError
from mazelab_agents.bonuses.registry import bonus_class
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.envs import make_envs
from mazelab_agents.networks import runtime
from mazelab_agents.reports.records import Record
from mazelab_agents.runs.folder import RunFolder

log = logging.getLogger(__name__)

_BASE_BYTES = {"compact": 1.0e9, "original": 3.5e9}  # TensorFlow, networks and activations


def launch(workdir: Path, config: Config) -> Record:
    """Train to the end. On Ctrl-C or SIGTERM, checkpoint and raise `SystemExit`."""
    runtime.require("tensorflow", "tensorboard", "filelock")
    folder = RunFolder.of(workdir, config)
    folder.check(config)
    if folder.result_file.exists():
        log.info("This run has already finished.")
        return storage.read_json(folder.result_file)
    runs_that_fit(config)

    drawn = dataclasses.replace(config, renderer=folder.resolved_renderer() or config.renderer)
    groups = 1 + config.overlap
    threads = max(config.threads, groups) if config.threads else None
    envs = make_envs(
        drawn,
        config.num_env,
        num_workers=config.num_workers,
        num_groups=groups,
        num_threads=threads,
    )
    with contextlib.closing(envs):
        if not envs.action_names:
            raise UsageError("The agent needs a discrete action set: pass --action_set=default.")
        runtime.start_tensorflow(config.threads)
        from mazelab_agents.trainer import Trainer

        drawn = dataclasses.replace(config, renderer=envs.renderer)
        bonus = bonus_class(config.method)(drawn, len(envs.action_names))
        with folder.claimed(config), _logging_to(folder.path / "log.txt"):
            folder.describe(config, envs.renderer)
            log.info("Training in %s, drawing with %s.", folder.path, envs.renderer)
            bonus.prepare(folder.path)
            with _catching_signals() as caught:
                record = Trainer(drawn, folder, envs, bonus).run(lambda: bool(caught()))
            if record is None:
                log.info("Stopped at a checkpoint. The same command resumes from it.")
                raise SystemExit(128 + caught())
    return record


def runs_that_fit(config: Config) -> int:
    """How many such runs the memory holds at once. Refuses if it holds none."""
    frame = config.width * config.height * 3
    rollout = 2 * frame * (config.rollout_steps + 1) * config.num_env  # and TensorFlow's copy
    keeps_history = config.method == "ppo_plus_eco" or (
        config.method == "ppo_plus_ec" and not config.r_networks_path
    )
    history = frame * config.r_history * config.num_env * keeps_history
    limits = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    if (needed := _BASE_BYTES[config.network] + rollout + history) > min(limits):
        raise UsageError(
            f"This run needs about {needed / 1e9:,.1f} GB of memory, and there are "
            f"{min(limits) / 1e9:,.1f} GB. Its frame history takes {history / 1e9:,.1f} GB "
            f"(lower --r_history) and its rollout {rollout / 1e9:,.1f} GB (lower --num_env)."
        )
    return int(min(limits) // needed)


@contextlib.contextmanager
def _catching_signals() -> Iterator[Callable[[], int]]:
    """Note the first Ctrl-C or SIGTERM; a second one acts at once."""
    caught = [0]
    is_main = threading.current_thread() is threading.main_thread()

    def note(number: int, frame: Any) -> None:
        caught[0] = number
        restore()

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler or signal.SIG_DFL)

    usual = {n: signal.signal(n, note) for n in (signal.SIGINT, signal.SIGTERM) if is_main}
    try:
        yield lambda: caught[0]
    finally:
        restore()


@contextlib.contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        handler.close()

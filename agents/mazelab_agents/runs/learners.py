"""Start a run's learners, and start them again from the checkpoint when one dies."""

import logging
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from mazelab import UsageError, WorkerError
from mazelab_agents.core import storage
from mazelab_agents.core.protocols import Team
from mazelab_agents.core.saved_files import checkpoints
from mazelab_agents.runs.child import USAGE_STATUS, Child
from mazelab_agents.runs.plan import Run
from mazelab_agents.runs.team import LOST_STATUS, MpiTeam

log = logging.getLogger(__name__)

ShouldStop = Callable[[], object]
Work = Callable[[Run, Team, ShouldStop], object]  # all that one learner does
Attempt = Callable[[Work, Run, ShouldStop], str | None]  # Returns what was lost, if anything.

POLL_SECONDS = 0.05
_RESTARTS = 3  # from one checkpoint


def supervise(attempt: Attempt, work: Work, run: Run, should_stop: ShouldStop) -> None:
    reached, restarts = None, 0
    while (loss := attempt(work, run, should_stop)) and not should_stop():
        if run.is_finished():
            return
        before, reached = reached, checkpoints(run.folder.path)
        restarts = restarts + 1 if reached == before else 1
        if restarts > _RESTARTS:
            raise WorkerError(f"{loss} It has failed {restarts} times with no new checkpoint.")
        log.warning("%s Resuming from the last checkpoint.", loss)


def locally(work: Work, run: Run, should_stop: ShouldStop) -> str | None:
    children: list[Child] = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            for rank in range(run.config.learners):
                arguments = work, run, rank, Path(folder, "port"), logging.root.hasHandlers()
                children.append(Child(_learn_here, *arguments, is_quiet=False))
            was_told = False
            while not any(statuses := [c.process.poll() for c in children]) and None in statuses:
                if should_stop() and not was_told:
                    children[0].process.terminate()
                    was_told = True
                time.sleep(POLL_SECONDS)
        finally:
            for child in children:
                child.process.kill()
            last_words = [child.close() for child in children]
    for rank, status in enumerate(statuses):
        if status == USAGE_STATUS:
            raise UsageError(last_words[rank])
        if status and status > 0 and status != LOST_STATUS:
            raise WorkerError(f"Learner {rank} failed: {last_words[rank] or f'status {status}'}")
    return "A learner has died." if any(statuses) else None


def show_messages(rank: int) -> None:
    """Every learner would say what the leader does."""
    handler = logging.StreamHandler()
    handler.setLevel(logging.ERROR if rank else logging.INFO)
    logging.basicConfig(format="%(message)s", handlers=[handler])


def _learn_here(work: Work, run: Run, rank: int, port_file: Path, is_verbose: bool) -> None:
    if is_verbose or rank:
        show_messages(rank)
    team = MpiTeam(rank, run.config.learners)
    if rank == 0:
        storage.write_text(port_file, team.open_port())
    while not port_file.exists():
        time.sleep(POLL_SECONDS)
    team.join(port_file.read_text())
    work(run, team, lambda: False)
    team.wait_for_all()

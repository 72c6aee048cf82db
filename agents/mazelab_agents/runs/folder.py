"""A run's folder: its description, its lock and its checkpoints."""

import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.core import saved_files, storage
from mazelab_agents.core.protocols import Arrays, Json, Saved
from mazelab_agents.errors import RunInUseError

_KEPT_CHECKPOINTS = 2
_LOCK_PATIENCE = 30  # seconds


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.json"
        self.result_file = path / "result.json"  # written last: the run is finished
        self.agent_file = path / saved_files.AGENT_FILE

    @classmethod
    def of(cls, workdir: Path, config: Config) -> "RunFolder":
        run = f"run_number_{config.run_number}"
        return cls(workdir / config.method_name / config.scenario_name / run)

    def description(self) -> Json | None:
        """What the run that began here recorded about itself."""
        for file in (self.config_file, self.result_file):
            if file.exists():
                return storage.read_json(file)
        if (self.path / "reward_train.csv").exists():
            raise UsageError(f"{self.path} holds another program's run. Choose another --workdir.")
        return None

    def describe(self, description: Json) -> None:
        storage.write_json(self.config_file, description)
        flags = (
            f"--{name}={json.dumps(value, separators=(',', ':'))}\n"
            if isinstance(value, tuple)
            else f"--{name}={value}\n"
            for name, value in Config(**description["config"]).flat().items()
        )
        storage.write_text(self.path / "flags.txt", "".join(flags))

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder. The system drops the lock when the process ends, however it ends."""
        import filelock

        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise RunInUseError(f"Another process is training in {self.path}.") from None
        try:
            yield
        finally:
            lock.release()

    def await_release(self) -> None:
        """On a cluster, the run's last process may outlive its node by a moment."""
        for _ in range(_LOCK_PATIENCE if self.path.exists() else 0):
            with contextlib.suppress(RunInUseError), self.claimed():
                return
            time.sleep(1)

    def reopen(self) -> None:
        """Remove what marks the run finished, and drafts that a killed process left."""
        for file in (self.result_file, self.agent_file, *self.path.rglob(".draft-*")):
            file.unlink(missing_ok=True)

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        return saved_files.checkpoints(self.path)

    def save_checkpoint(self, update: int, metadata: Json, arrays: Arrays) -> None:
        path = self.path / saved_files.CHECKPOINTS / f"{update:05d}.npz"
        storage.save_arrays(path, metadata, arrays)
        earlier = [each for each in saved_files.checkpoints(self.path) if int(each.stem) <= update]
        for old in earlier[:-_KEPT_CHECKPOINTS]:
            old.unlink()

    def newest_checkpoint(self) -> Saved | None:
        found = saved_files.newest_checkpoint(self.path)
        return found[1] if found else None

"""A run's folder: its description, its lock and its checkpoints."""

import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path

from mazelab import UsageError
from mazelab_agents import saved, storage
from mazelab_agents.config import Config
from mazelab_agents.errors import RunInUseError
from mazelab_agents.storage import Arrays, Json, Saved
from mazelab_agents.upgrade import upgrade

_KEPT_CHECKPOINTS = 2
_LOCK_PATIENCE = 30  # seconds


def read_record_file(path: Path) -> Json:
    """A config.json or a result.json, of any format."""
    return upgrade(storage.read_json(path))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.json"
        self.result_file = path / "result.json"  # written last: the run is finished
        self.agent_file = path / saved.AGENT_FILE

    @classmethod
    def of(cls, workdir: Path, config: Config) -> "RunFolder":
        run = f"run_number_{config.run_number}"
        return cls(workdir / config.method_name / config.scenario_name / run)

    def description(self) -> Json | None:
        """What the run that began here recorded about itself."""
        for file in (self.config_file, self.result_file):
            if file.exists():
                return read_record_file(file)
        if (self.path / "reward_train.csv").exists():
            raise UsageError(f"{self.path} holds another program's run. Choose another --workdir.")
        return None

    def describe(self, description: Json) -> None:
        storage.write_json(self.config_file, description)
        flags = (
            f"--{name}={json.dumps(value, separators=(',', ':'))}\n"
            if isinstance(value, tuple)
            else f"--{name}={value}\n"
            for name, value in Config.of(description["config"]).flat().items()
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
            for draft in self.path.rglob(".draft-*"):  # A killed process left these.
                draft.unlink()
            yield
        finally:
            lock.release()

    def await_release(self) -> None:
        """On a cluster, the run's last process may outlive its node by a moment."""
        for _ in range(_LOCK_PATIENCE if self.path.exists() else 0):
            with contextlib.suppress(RunInUseError), self.claimed():
                return
            time.sleep(1)

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        return saved.checkpoints(self.path)

    def save_checkpoint(self, update: int, metadata: Json, arrays: Arrays) -> None:
        path = self.path / saved.CHECKPOINTS / f"{update:05d}.npz"
        storage.save_arrays(path, metadata, arrays)
        earlier = [each for each in saved.checkpoints(self.path) if int(each.stem) <= update]
        for old in earlier[:-_KEPT_CHECKPOINTS]:
            old.unlink()

    def newest_checkpoint(self) -> Saved | None:
        found = saved.newest_checkpoint(self.path)
        return found[1] if found else None

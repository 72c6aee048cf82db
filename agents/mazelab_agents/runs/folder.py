"""A run's folder: its configuration, its lock and its checkpoints."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import mazelab
from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.storage import DamagedFileError, Saved

log = logging.getLogger(__name__)

_KEPT_CHECKPOINTS = 2


class RunInUseError(UsageError):
    pass


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.json"
        self.result_file = path / "result.json"  # written last: the run is finished
        self.agent_file = path / "agent.npz"

    @classmethod
    def of(cls, workdir: Path, config: Config) -> "RunFolder":
        run = f"run_number_{config.run_number}"
        return cls(workdir / config.method_name / config.scenario_name / run)

    def check(self, config: Config) -> None:
        """Refuse a folder that holds another run."""
        described = [file for file in (self.config_file, self.result_file) if file.exists()]
        if not described:
            if (self.path / "reward_train.csv").exists():
                raise UsageError(
                    f"{self.path} holds another program's run. Choose another --workdir."
                )
            return
        saved = Config(**storage.read_json(described[0])["config"])
        changes = [
            f"{field.name} was {getattr(saved, field.name)!r}, now {getattr(config, field.name)!r}"
            for field in dataclasses.fields(Config)
            if getattr(saved, field.name) != getattr(config, field.name)
            and not field.metadata.get("resumable")
        ]
        if changes:
            raise UsageError(
                f"{self.path} holds a run with other settings: {'; '.join(changes)}. "
                "Repeat its settings to resume it, or choose another --workdir or --run_number."
            )

    @contextlib.contextmanager
    def claimed(self, config: Config) -> Iterator[None]:
        """Hold the folder. The system drops the lock when the process ends, however it ends."""
        import filelock

        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise RunInUseError(f"Another process is training in {self.path}.") from None
        try:
            self.check(config)
            yield
        finally:
            lock.release()

    def resolved_renderer(self) -> str | None:
        """Pixels differ slightly between renderers, so a run keeps the one that it began with."""
        return (
            storage.read_json(self.config_file)["renderer"] if self.config_file.exists() else None
        )

    def describe(self, config: Config, renderer: str) -> None:
        settings = dataclasses.asdict(config)
        facts = {"mazelab": mazelab.__version__, "renderer": renderer, "config": settings}
        storage.write_json(self.config_file, facts)
        with storage.writing(self.path / "flags.txt") as file:
            file.write("".join(f"--{name}={value}\n" for name, value in settings.items()).encode())

    def save_checkpoint(
        self, update: int, facts: Mapping[str, Any], arrays: Mapping[str, Any]
    ) -> None:
        path = self.path / "checkpoints" / f"{update:05d}.npz"
        storage.save_arrays(path, facts, arrays)
        earlier = [each for each in self._checkpoints() if int(each.stem) <= update]
        for old in earlier[:-_KEPT_CHECKPOINTS]:
            old.unlink()

    def newest_checkpoint(self) -> Saved | None:
        paths = self._checkpoints()
        for path in reversed(paths):
            try:
                return storage.load_arrays(path)
            except DamagedFileError as error:
                log.warning("%s Trying the one before.", error)
        if paths:
            raise UsageError(
                f"Every checkpoint in {self.path} is damaged. Move the folder away to start again."
            )
        return None

    def _checkpoints(self) -> list[Path]:
        paths = (self.path / "checkpoints").glob("*.npz")
        return sorted((path for path in paths if path.stem.isdigit()), key=lambda p: int(p.stem))

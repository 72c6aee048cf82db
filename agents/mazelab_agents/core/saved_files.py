"""Where a run's folder keeps its networks, and finding them from a path that the user gives."""

import logging
from pathlib import Path

from mazelab import UsageError
from mazelab_agents.core import storage
from mazelab_agents.core.protocols import Saved
from mazelab_agents.errors import DamagedFileError

log = logging.getLogger(__name__)

AGENT_FILE = "agent.npz"
CHECKPOINTS = "checkpoints"
R_NETWORK_FILE = "r_networks/r_network.npz"


def checkpoints(folder: Path) -> list[Path]:
    """Oldest first."""
    paths = (folder / CHECKPOINTS).glob("*.npz")
    return sorted((path for path in paths if path.stem.isdigit()), key=lambda path: int(path.stem))


def newest_checkpoint(folder: Path) -> tuple[Path, Saved] | None:
    paths = checkpoints(folder)
    for path in reversed(paths):
        try:
            return path, storage.load_arrays(path)
        except DamagedFileError as error:
            log.warning("%s Trying the one before.", error)
    if paths:
        raise UsageError(
            f"Every checkpoint in {folder} is damaged. Move the folder away to start again."
        )
    return None


def find_agent(source: str | Path) -> tuple[Path, Saved]:
    """`source` is an agent's or a checkpoint's file, or a run's folder, finished or not."""
    path = Path(source).expanduser()
    file = path / AGENT_FILE if path.is_dir() else path
    is_unfinished = path.is_dir() and not file.exists()
    found = newest_checkpoint(path) if is_unfinished else (file, storage.load_arrays(file))
    if found is None or "config" not in found[1].metadata:
        runs = sorted(str(file.parent) for file in path.rglob("config.json"))
        hint = f" Runs below it: {', '.join(runs)}." if runs else ""
        raise UsageError(f"{path} holds no agent or checkpoint.{hint}")
    return found


def run_folder_of(file: Path) -> Path:
    return file.parent.parent if file.parent.name == CHECKPOINTS else file.parent


def find_r_network(source: str) -> Path:
    """`source` is the file itself, an `r_networks` folder, or the folder of a curiosity run."""
    path = Path(source).expanduser()
    for file in (path, path / Path(R_NETWORK_FILE).name, path / R_NETWORK_FILE, path / AGENT_FILE):
        if file.is_file():
            return file
    raise UsageError(f"There is no R-network at r_networks_path {source!r}.")

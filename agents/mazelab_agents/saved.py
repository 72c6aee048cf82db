"""Where a run's folder keeps its networks, and finding them from a path that the user gives."""

import logging
from pathlib import Path

from mazelab import UsageError
from mazelab_agents import storage
from mazelab_agents.errors import DamagedFileError
from mazelab_agents.storage import Saved
from mazelab_agents.upgrade import upgrade

log = logging.getLogger(__name__)

AGENT_FILE = "agent.npz"
CHECKPOINTS = "checkpoints"
R_NETWORK_FILE = "r_networks/r_network.npz"


def load_saved(path: Path) -> Saved:
    """An agent's or an R-network's file. Of a checkpoint, the first learner's part."""
    metadata, arrays = upgrade(storage.load_arrays(path))
    return Saved(metadata, storage.within("learner_0", arrays) or arrays)


def checkpoints(folder: Path) -> list[Path]:
    """Oldest first."""
    paths = (folder / CHECKPOINTS).glob("*.npz")
    return sorted((path for path in paths if path.stem.isdigit()), key=lambda path: int(path.stem))


def newest_checkpoint(folder: Path) -> tuple[Path, Saved] | None:
    paths = checkpoints(folder)
    for path in reversed(paths):
        try:
            return path, upgrade(storage.load_arrays(path))
        except DamagedFileError as error:
            log.warning("%s Trying the one before.", error)
    if paths:
        raise UsageError(
            f"Every checkpoint in {folder} is damaged. Move the folder away to start again."
        )
    return None


def find_agent(source: str | Path) -> tuple[Path, Saved]:
    """`source` is an agent's or a checkpoint's file, a run's folder, or its checkpoints folder."""
    file = path = Path(source).expanduser()
    if (path / AGENT_FILE).exists():
        file = path / AGENT_FILE
    elif newest := newest_checkpoint(run_folder_of(path.absolute() / AGENT_FILE)):
        file = newest[0]
    if file.is_dir() or "config" not in (saved := load_saved(file)).metadata:
        runs = sorted(str(file.parent) for file in path.rglob("config.json"))
        hint = f" Runs below it: {', '.join(runs)}." if runs else ""
        raise UsageError(f"{path} holds no agent or checkpoint.{hint}")
    return file, saved


def run_folder_of(file: Path) -> Path:
    return file.parent.parent if file.parent.name == CHECKPOINTS else file.parent


def find_r_network(source: str) -> Path:
    """`source` is the file itself, an `r_networks` folder, or the folder of a curiosity run."""
    path = Path(source).expanduser()
    for file in (path, path / Path(R_NETWORK_FILE).name, path / R_NETWORK_FILE, path / AGENT_FILE):
        if file.is_file():
            return file
    raise UsageError(f"There is no R-network at r_networks_path {source!r}.")

"""The built-in tasks' files. Light enough for `import mazelab`."""

from pathlib import Path

import mazelab_levels

PREFIX = "MazeLab-"
CUSTOM = "Custom-v0"
_FOLDER = Path(mazelab_levels.__file__).parent
EXAMPLE_MAP = _FOLDER / "maps" / "courtyards.txt"


def task_files() -> dict[str, Path]:
    """Each built-in task's versioned name, such as "Sparse-v0", and its file."""
    return {path.stem: path for path in sorted(_FOLDER.glob("*-v*.toml"))}

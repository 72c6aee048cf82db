"""Fast procedural first-person 3D mazes. Importing this package registers them with Gymnasium."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from mazelab import catalog
from mazelab.errors import MazeLabError, RendererError, UsageError, WorkerError

if TYPE_CHECKING:
    from mazelab.env.single import MazeEnv
    from mazelab.env.vector import MazeVectorEnv
    from mazelab.evaluation import evaluate
    from mazelab.render.looks.files import look_files
    from mazelab.render.renderer import SEGMENTATION_CLASSES
    from mazelab.task.load import load_task, save_task, task_id
    from mazelab.video.recorder import Recorder

__version__ = "0.3.0"
__all__ = [
    "SEGMENTATION_CLASSES",
    "MazeEnv",
    "MazeLabError",
    "MazeVectorEnv",
    "Recorder",
    "RendererError",
    "UsageError",
    "WorkerError",
    "evaluate",
    "load_task",
    "look_files",
    "save_task",
    "task_id",
]

# These need numba, which is loaded only once one of them is used.
_HOMES = {
    "SEGMENTATION_CLASSES": "mazelab.render.renderer",
    "MazeEnv": "mazelab.env.single",
    "MazeVectorEnv": "mazelab.env.vector",
    "Recorder": "mazelab.video.recorder",
    "evaluate": "mazelab.evaluation",
    "load_task": "mazelab.task.load",
    "look_files": "mazelab.render.looks.files",
    "save_task": "mazelab.task.load",
    "task_id": "mazelab.task.load",
}


def __getattr__(name: str) -> Any:
    if name == "data":
        return importlib.import_module("mazelab.data")
    if name not in _HOMES:
        raise AttributeError(f"module 'mazelab' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


for _name in (*catalog.task_files(), catalog.CUSTOM):
    gymnasium.register(
        catalog.PREFIX + _name,
        entry_point="mazelab.env.single:MazeEnv",
        vector_entry_point="mazelab.env.vector:MazeVectorEnv",
        kwargs={"name": _name},
        # The envs make both checks themselves, and set_state() may stand in for reset().
        order_enforce=False,
        disable_env_checker=True,
    )

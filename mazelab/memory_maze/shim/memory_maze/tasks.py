from mazelab.memory_maze.tasks import *  # noqa: F403

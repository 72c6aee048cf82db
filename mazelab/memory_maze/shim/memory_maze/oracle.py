from mazelab.memory_maze.oracle import *  # noqa: F403

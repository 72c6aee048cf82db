from mazelab.memory_maze.gym_wrappers import *  # noqa: F403

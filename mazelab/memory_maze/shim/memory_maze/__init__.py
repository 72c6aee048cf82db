"""`mazelab as-memory-maze` puts this package's parent on PYTHONPATH, so that holds nothing else."""

from mazelab.memory_maze import __getattr__  # noqa: F401
